"""Nothing is overwritten or written outside the data directory, and a failing disk costs no more than it must."""

import errno
import json
import os
import random
import shutil
import time
from pathlib import Path

import h5py
import numpy as np
import pytest
import zmq
from harness import assert_rows, open_socket, run, until
from stream import Series, kept_messages, numbered_frames


def test_a_name_is_never_used_twice_by_one_daemon_by_two_or_after_a_restart(start_daemon):
    one, other = start_daemon(), start_daemon()
    one.do("prepare", name="a")
    assert "another series holds it" in other.refusal("prepare", name="a")
    series = [Series(numbered_frames(count), user_data={"filename": "a"}) for count in (1, 2, 3)]
    verdicts = [other.record(series[0]), one.record(series[1])]
    assert "a_master.h5 exists" in one.refusal("prepare", name="a")
    one.stop()
    again = start_daemon()
    assert "a_master.h5 exists" in again.refusal("prepare", name="a")
    verdicts.append(again.record(series[2]))
    assert [Path(verdict["master_file"]).name for verdict in verdicts] == [
        "a_2_master.h5",
        "a_master.h5",
        "a_3_master.h5",
    ]
    assert verdicts[2]["warnings"] == ["the name a was taken, so it is a_3"]
    for verdict, each in zip(verdicts, series, strict=True):
        assert_rows(verdict, each.frames)


def test_no_name_leads_out_of_the_data_directory(daemon, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (daemon.data / "link").symlink_to(outside)
    (daemon.data / "planted_data_000001.h5").symlink_to(outside / "victim")
    names = {
        "../outside/a": '".."',
        f"{outside}/a": "outside the data directory",
        "link/deeper/a": "leads out",
        "a\nb\x1b": "control character",
        "a\u202eb": "control character",
        "planted": "exists",
        "x" * 300: "longer than",
    }
    series = Series(numbered_frames(2))
    for name, cause in names.items():
        assert cause in daemon.refusal("prepare", name=name)
        verdict = daemon.record(Series(series.frames, user_data={"filename": name}))
        assert (verdict["verdict"], Path(verdict["master_file"]).parent) == ("complete", daemon.data)
        assert "so it is" in verdict["warnings"][0]
        assert_rows(verdict, series.frames)
    assert list(outside.iterdir()) == []
    assert daemon.do("prepare", name=f"{daemon.data}/in/a")["master_file"] == f"{daemon.data}/in/a_master.h5"


@pytest.mark.parametrize(
    ("operation", "error", "word"),
    [
        ("create", errno.EACCES, "series_8"),
        ("create", errno.ENOSPC, "series_8_data"),
        ("write", errno.ENOSPC, "series_8"),
        ("write", errno.ENOSPC, "series_8_data_000002.h5"),
        ("write", errno.EIO, "series_8_results"),
        ("write", errno.ENOSPC, "series_8_master"),
        ("flush", errno.EIO, "series_8_data_000001.h5"),
    ],
)
def test_a_failing_disk_fails_one_series_with_path_and_reason(start_daemon, disk, operation, error, word):
    daemon = start_daemon({"writer.frames_per_file": 3}, env=disk.env)
    frames = numbered_frames(5)
    earlier = daemon.record(Series(frames, 7))
    with disk.failing(operation, error, word):
        verdict = daemon.record(Series(frames, 8))
    assert (verdict["verdict"], verdict["analysed"]) == ("failed", 5)
    assert f"{daemon.data}/{word}" in verdict["error"]
    assert os.strerror(error) in verdict["error"]
    assert daemon.status()["health"] == "degraded"
    assert verdict["stored"] == word.endswith("results")
    if operation == "flush":
        assert (verdict["flushed"], verdict["flushed_below"]) == (2, 0)
        closed = [event["frames"] for event in daemon.do("events")["events"] if "series_8" in event.get("file", "")]
        assert closed == [[3, 4]]
        done = run("recover", daemon.data, code=1)
        assert "check the frames" in done.stdout + done.stderr
        assert_rows(verdict, frames)
    assert_rows(earlier, frames)
    assert_rows(daemon.record(Series(frames, 9)), frames)
    assert daemon.status()["health"] != "degraded"


def test_a_frame_that_cannot_be_kept_with_its_series_goes_to_a_recovery_file(start_daemon, disk):
    daemon = start_daemon(env=disk.env)
    series = Series(numbered_frames(2))
    with disk.failing("create", errno.EACCES, "_rejected.cbor"):
        daemon.send(series.start(), *series.images([0, 0, 1]))
        assert daemon.verdict()["verdict"] == "failed"
    daemon.stop()
    assert kept_messages(next(daemon.data.glob("recovery_*")))[0]["message"] == series.image(0)


@pytest.mark.parametrize("ending", [".h5", ".*"])
def test_a_closed_file_that_is_moved_away_is_missed_and_not_made_again(start_daemon, tmp_path, ending):
    daemon = start_daemon({"writer.frames_per_file": 2})
    series = Series(numbered_frames(4))
    daemon.send(series.start(), *series.images([0, 1]))
    daemon.closed_file("series_7_data_000001.h5")
    daemon.do("wait", flushed=2)
    moved = [path.rename(tmp_path / path.name) for path in list(daemon.data.glob(f"*_data_000001{ending}"))]
    daemon.send(*series.images([2, 3]))
    verdict = daemon.verdict()
    assert (verdict["verdict"], verdict["stored"], verdict["missing"]) == ("failed", False, [[0, 1]])
    assert "series_7_data_000001.h5 had frames, but is gone" in verdict["error"]
    run("recover", daemon.data, code=1)
    assert not (daemon.data / "series_7_data_000001.h5").exists()
    for path in moved:
        path.rename(daemon.data / path.name)
    run("recover", daemon.data)
    assert_rows(verdict, series.frames)


def test_a_damaged_frame_costs_recovery_only_itself(daemon):
    series = Series(numbered_frames(10))
    daemon.send(series.start(), *series.images(range(4)))
    running = daemon.do("wait", series_id=7, flushed=4)["series"]
    daemon.kill()
    with (daemon.data / "series_7_data_000001.h5").open("r+b") as file:
        file.seek(file.read().index(series.frames[0].nbytes.to_bytes(8, "big")))
        file.write(b"\1")
    done = run("recover", daemon.data)
    assert "frames 0 were journalled" in done.stdout + done.stderr
    assert_rows(running, series.frames[:4], lost=[0])
    assert (daemon.data / "series_7_data_000001.journal.damaged").exists()


@pytest.mark.slow
def test_a_prepare_that_waits_for_the_disk_is_named_and_does_not_hold_up_abort(start_daemon, disk):
    daemon = start_daemon(env=disk.env)
    daemon.send(Series(numbered_frames(2)).start())
    daemon.do("wait", series_id=7, until="started")
    with open_socket(zmq.REQ) as client:
        client.connect(daemon.endpoint)
        with disk.stalling("flush", "slow_series"):
            client.send_json({"command": "prepare", "name": "slow"})
            daemon.problem("preparing a series in")
            assert len(daemon.do("abort")["aborted"]) == 1
            assert daemon.verdict()["aborted"]
        assert json.loads(client.recv())["ready"]


@pytest.mark.parametrize("request_", [{"name": "a"}, {}])
def test_prepare_is_refused_on_a_full_disk(start_daemon, disk, request_):
    daemon = start_daemon(env=disk.env)
    with disk.failing("write", errno.ENOSPC, daemon.data):
        assert "No space left on device" in daemon.refusal("prepare", **request_)
    assert list(daemon.data.iterdir()) == []
    assert daemon.do("prepare", **request_)["ready"]


def test_low_free_space_is_an_alarm(start_daemon, tmp_path):
    free_bytes = shutil.disk_usage(tmp_path).free
    daemon = start_daemon({"writer.low_space_GB": 2 * free_bytes / 1e9})
    assert str(daemon.data) in daemon.problem("free space is low")
    status = daemon.status()
    assert (status["health"], status["storage"]["free_bytes"]) == ("warning", pytest.approx(free_bytes, rel=0.5))


def test_the_verdict_waits_for_a_slow_disk(start_daemon, disk):
    daemon = start_daemon(env=disk.env)
    series = Series(numbered_frames(5))
    with disk.stalling("flush", "_data_"):
        daemon.send(*series.messages())
        waited = daemon.ask({"command": "wait", "series_id": 7, "until": "stored", "timeout_s": 1})
        assert (waited["timed_out"], waited["series"]["flushed"]) == (True, 0)
    assert_rows(daemon.do("wait", series_id=7)["series"], series.frames)


@pytest.mark.slow
def test_a_write_that_stalls_for_15_s_is_named_and_loses_nothing(start_daemon, disk):
    daemon = start_daemon({"writer.frames_per_file": 5}, env=disk.env)
    series = Series(numbered_frames(60))
    daemon.send(series.start(), *series.images(range(5)))
    running = daemon.do("wait", series_id=7, flushed=5)["series"]
    daemon.closed_file("series_7_data_000001.h5")
    with h5py.File(running["master_file"]), h5py.File(daemon.data / "series_7_data_000001.h5"):
        with disk.stalling("write", "data_000002"):
            daemon.send(*series.images(range(5, 60)), series.end())
            daemon.problem("series_7_data_000002.h5 has taken 15 s")
            waiting = daemon.status()["series"]
            assert (waiting["received"], waiting["analysed"], waiting["flushed_below"]) == (60, 60, 5)
        verdict = daemon.verdict()
    assert verdict["verdict"] == "complete"
    assert_rows(verdict, series.frames)
    until(lambda: daemon.status()["problems"] == [])


def test_the_daemon_notices_what_a_crash_left(start_daemon):
    daemon = start_daemon()
    series = Series(numbered_frames(5))
    master = daemon.do("prepare", name="deep/down/a")["master_file"]
    daemon.send(series.start(), *series.images(range(3)))
    daemon.do("wait", flushed=3)
    daemon.do("prepare", name="next")
    daemon.kill()

    daemon = start_daemon()
    assert f"beambroker recover {daemon.data}" in daemon.problem("1 unfinished series")
    assert daemon.status()["storage"]["to_recover"] == [master]
    daemon.do("prepare", name="next")
    run("recover", daemon.data)
    assert_rows({"master_file": master}, series.frames[:3])
    until(lambda: daemon.status()["problems"] == [])
    assert Path(daemon.record(series)["master_file"]).name == "next_master.h5"


@pytest.mark.slow
def test_20_sigkills_at_random_moments_lose_no_flushed_frame(start_daemon, disk):
    chance = random.Random(5)
    series = Series(numbered_frames(200))
    messages = [series.start(), *series.images(range(200))]
    flushed_counts = []
    for kill in range(20):
        daemon = start_daemon({"writer.frames_per_file": 16, "writer.flush_interval_s": 0.02}, env=disk.env)
        master = Path(daemon.do("prepare", name=f"{kill}/a")["master_file"])
        sent = chance.randint(1, 200)
        for message in messages[: sent + 1]:
            daemon.send(message)
            time.sleep(chance.random() * 0.002)
        reported = daemon.do("wait", flushed=chance.randint(0, sent))["series"]
        closed = [event for event in daemon.do("events")["events"] if event["event"] == "file_closed"]
        time.sleep(chance.random() * 0.005)
        daemon.kill()
        if kill % 2:
            disk.cut_power(master.parent.glob("a_data_*"))

        for event in closed:
            with h5py.File(event["file"]) as file:
                np.testing.assert_array_equal(
                    file["entry/data/data"], series.frames[event["frames"][0] : event["frames"][1] + 1]
                )
        run("recover", master.parent)
        assert not list(master.parent.glob("*.journal"))
        flushed_counts.append(reported["flushed"])
        if reported["flushed"] == 0:
            continue
        with h5py.File(master) as file:
            rows = file["entry/data/data"][()]
        exact = (rows == series.frames[: len(rows)]).all(axis=(1, 2))
        assert (exact | (rows == 65535).all(axis=(1, 2))).all()
        assert exact.sum() >= reported["flushed"]
        assert exact[: reported["flushed_below"]].sum() == reported["flushed_below"]
    print("frames reported as flushed at each kill:", flushed_counts)
    assert sum(count % 16 != 0 for count in flushed_counts) >= 5, "too few kills found an open file"
