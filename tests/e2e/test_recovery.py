"""What `recover` gives back is what was sent, and it leaves alone what is still being written."""

import errno
import fcntl
import json
import os

import camera
import h5py
import numpy as np
import pytest
from harness import assert_rows, run, until, wrapped
from stream import Series, array2d, numbered_frames
from stream_v1 import SeriesV1

NOT_SUPPORTED = 524  # the kernel's own number, which Cray's DVS passes on


def noise(count):
    """It does not compress, so zeros in a chunk leave its framing sound."""
    return np.random.default_rng(1).integers(1, 60000, (count, 100, 120), "uint16")


@pytest.mark.parametrize("encoding", ["bslz4", "raw"])
@pytest.mark.parametrize("frames_per_file", [4, 100], ids=["closed file", "open file"])
def test_a_frame_with_zeros_in_its_chunk_is_missing_rather_than_wrong(start_daemon, encoding, frames_per_file):
    daemon = start_daemon({"writer.frames_per_file": frames_per_file})
    series = Series(noise(10), encoding=encoding)
    daemon.send(series.start(), *series.images(range(6)))
    running = daemon.do("wait", series_id=7, flushed=6)["series"]
    daemon.kill()
    inside = series.image(2)[1500:1600]
    with (daemon.data / "series_7_data_000001.h5").open("r+b") as file:
        file.seek(file.read().index(inside))
        file.write(bytes(4096))
    assert "frames 2 were journalled" in run("recover", daemon.data).stdout
    assert_rows(running, series.frames[:6], lost=[2])


@pytest.mark.parametrize("frames_per_file", [200, 1000], ids=["closed file", "open file"])
def test_zeros_in_a_journal_cost_only_the_entries_that_they_cover(start_daemon, frames_per_file):
    daemon = start_daemon({"writer.frames_per_file": frames_per_file})
    series = Series(numbered_frames(300))
    daemon.send(series.start(), *series.images(range(210)))
    running = daemon.do("wait", series_id=7, flushed=210)["series"]
    if frames_per_file == 200:
        daemon.closed_file("series_7_data_000001.h5")
    daemon.kill()
    with (daemon.data / "series_7_data_000001.journal").open("r+b") as file:
        file.seek(4096)
        file.write(bytes(4096))
    assert "a journal is damaged" in run("recover", daemon.data).stdout
    with h5py.File(running["master_file"]) as master:
        (first, last), _ = master["entry/beambroker/missing"][()].tolist()
    assert (first > 50, last < 130) == (True, True)
    assert_rows(running, series.frames[:210], lost=[] if frames_per_file == 200 else range(first, last + 1))
    assert (daemon.data / "series_7_data_000001.journal.damaged").exists()


def test_recovery_leaves_no_results_file_that_cannot_be_read(daemon):
    series = Series(numbered_frames(4))
    daemon.send(series.start(), *series.images(range(3)))
    daemon.do("wait", series_id=7, flushed=3)
    until((daemon.data / "series_7_results.h5").exists)
    daemon.kill()
    run("recover", daemon.data, "--no-results")
    assert sorted(os.listdir(daemon.data)) == ["series_7.geom", "series_7_data_000001.h5", "series_7_master.h5"]


def begin_30_frames(daemon):
    series = Series(numbered_frames(30))
    daemon.send(series.start(), *series.images(range(15)))
    daemon.do("wait", series_id=7, flushed=15)
    return series


def assert_ends_whole(daemon, series):
    daemon.send(*series.images(range(15, 30)))
    verdict = daemon.verdict()
    assert verdict["verdict"] == "complete"
    assert_rows(verdict, series.frames)


@pytest.mark.parametrize("force", [[], ["--force"]])
def test_a_live_series_is_left_alone_where_flock_is_local_to_a_node(start_daemon, disk, force):
    daemon = start_daemon({"writer.frames_per_file": 10})
    series = begin_30_frames(daemon)
    with disk.granting("flock", daemon.data):
        assert "no unfinished series" in run("recover", daemon.data, *force, env=disk.env).stdout
    assert_ends_whole(daemon, series)


def test_a_program_that_knows_only_flock_sees_that_a_series_is_live(daemon):
    begin_30_frames(daemon)
    with (daemon.data / "series_7_series.journal").open("r+b") as record, pytest.raises(BlockingIOError):
        fcntl.flock(record, fcntl.LOCK_EX | fcntl.LOCK_NB)


def test_another_hosts_series_is_left_alone_while_it_lives_even_where_no_lock_spans_nodes(start_daemon, disk, tmp_path):
    daemon = start_daemon({"writer.frames_per_file": 10}, binary=wrapped(tmp_path, ["--uts"], "hostname node12"))
    series = begin_30_frames(daemon)
    with disk.granting("lock", daemon.data):
        assert "being written on node12" in run("recover", daemon.data, env=disk.env, code=1).stderr
    assert_ends_whole(daemon, series)

    cut_short = Series(series.frames, 8)
    daemon.send(cut_short.start(), cut_short.image(0))
    running = daemon.do("wait", series_id=8, flushed=1)["series"]
    daemon.kill()
    run("recover", daemon.data)
    assert_rows(running, series.frames[:1])


@pytest.mark.parametrize("error", [NOT_SUPPORTED, errno.ENOLCK])
@pytest.mark.parametrize("kind", ["flock", "lock"])
def test_a_file_system_that_refuses_locks_is_written_and_read(start_daemon, disk, tmp_path, error, kind):
    env = disk.env | {"HDF5_USE_FILE_LOCKING": "TRUE"}
    series = Series(numbered_frames(5))
    with h5py.File(tmp_path / "mask.h5", "w") as file:
        file["mask"] = np.zeros(series.frames[0].shape, "uint8")
    with disk.failing(kind, error, tmp_path):
        daemon = start_daemon({"writer.frames_per_file": 2, "mask.files": [str(tmp_path / "mask.h5")]}, env=env)
        verdict = daemon.record(series)
        assert (verdict["verdict"], verdict["error"]) == ("complete", None)
        assert "complete: 5 of 5" in run("process", verdict["master_file"], "-o", tmp_path / "again", env=env).stdout
    assert_rows({"master_file": tmp_path / "again/series_7_master.h5"}, series.frames)


def test_a_file_that_another_program_is_writing_is_still_refused(tmp_path):
    with h5py.File(tmp_path / "open.h5", "w", locking=True) as file:
        file["data"] = numbered_frames(2)
        file.flush()
        assert "still writing it" in run("process", tmp_path / "open.h5", "-o", tmp_path / "out", code=1).stderr


def stop_with_strays(daemon, count):
    until(lambda: daemon.status()["totals"]["stray_messages"] == count)
    daemon.stop()
    (kept,) = daemon.data.glob("recovery_*.cbor")
    return kept


def masters_of(kept):
    return sorted(kept.parent.glob(f"{kept.stem}_*_master.h5"))


@pytest.mark.parametrize("named", ["file", "directory"])
def test_frames_without_a_start_become_series(daemon, named):
    one, other = Series(numbered_frames(5), 1), SeriesV1(numbered_frames(3, "uint32", (40, 90)), 2, "lz4")
    again = Series(one.frames + 1)
    again.key = one.key
    daemon.send(one.image(2), other.image(1), one.image(4), b"nonsense", other.image(2), again.image(2))
    kept = stop_with_strays(daemon, 6)
    as_it_was = kept.read_bytes()
    where = kept if named == "file" else daemon.data
    shown = run("recover", where).stdout
    assert "messages that cannot be read, and stay only there: 1" in shown
    assert shown.count("is incomplete") == 3
    masters = masters_of(kept)
    expected = [(one.frames, [0, 1, 3]), (other.frames, [0]), (again.frames[:3], [0, 1])]
    for master, (frames, lost) in zip(masters, expected, strict=True):
        assert_rows({"master_file": master}, frames, lost)
    assert run("recover", where).stdout.count("has been made into") == 3
    assert (masters_of(kept), kept.read_bytes()) == (masters, as_it_was)


def test_a_series_that_could_not_be_made_is_tried_again(daemon, disk):
    series = Series(numbered_frames(3))
    daemon.send(*series.images(range(3)))
    kept = stop_with_strays(daemon, 3)
    with disk.failing("write", errno.ENOSPC, "_data_000001"):
        run("recover", kept, env=disk.env, code=1)
    assert "3 written" in run("recover", kept).stdout
    assert_rows({"master_file": masters_of(kept)[-1]}, series.frames)


def test_a_cameras_frames_without_a_series_become_one(daemon):
    frames = camera.frames_of(4)
    daemon.send(*camera.images("adzmq", frames, first=5_000_000))
    kept = stop_with_strays(daemon, 4)
    run("recover", kept)
    (master,) = masters_of(kept)
    assert_rows({"master_file": master}, frames)


def test_rejected_frames_become_series_that_no_more_users_can_read(daemon):
    series, wide = Series(numbered_frames(2)), numbered_frames(1, shape=(67, 120))
    daemon.do("prepare", name="a", mode="0640")
    misfit = series.image(0, data={"threshold_1": array2d(wide[0], "bslz4")})
    daemon.send(series.start(), misfit, series.image(1, image_id=2**40), series.image(1))
    assert daemon.verdict()["kept_aside"] == 2
    kept = daemon.data / "a_rejected.cbor"
    run("recover", kept)
    first, second = masters_of(kept)
    assert_rows({"master_file": first}, wide)
    assert_rows({"master_file": second}, series.frames[1:])
    with h5py.File(second) as master:
        assert json.loads(master["entry/frames/other_fields"][0]) == {"image_id": 2**40}
    assert {path.stat().st_mode & 0o777 for path in daemon.data.iterdir()} == {0o640}


def test_a_file_that_has_no_messages_is_refused(tmp_path):
    (tmp_path / "notes.txt").write_text("no")
    assert "nor a file of kept messages" in run("recover", tmp_path / "notes.txt", code=1).stderr
