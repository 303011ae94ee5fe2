"""Bad input and bad luck get a named cause, never end the daemon, and never cost another frame."""

import resource
import signal
from pathlib import Path

import h5py
import numpy as np
import pytest
from harness import assert_rows, run, until
from stream import Series, array2d, compress, encode, kept_messages, numbered_frames


def test_a_lost_frame_is_named_and_leaves_the_others_in_place(start_daemon):
    daemon = start_daemon({"writer.frames_per_file": 2})
    series = Series(numbered_frames(10))
    daemon.send(series.start(), *series.images([0, 1, 4, 5, 7, 8, 9]), series.end())
    verdict = daemon.verdict()
    assert (verdict["verdict"], verdict["received"], verdict["missing"]) == ("incomplete", 7, [[2, 3], [6, 6]])
    assert_rows(verdict, series.frames, lost=[2, 3, 6])
    with h5py.File(verdict["master_file"]) as master:
        assert master["entry/data/data_000004"].id.read_direct_chunk((0, 0, 0))[1]
        assert master["entry/beambroker/missing"][()].tolist() == [[2, 3], [6, 6]]
        assert master["entry/beambroker/verdict"][()] == b"incomplete"
        assert master["entry/MX/nPeaks"][6] == -1
        assert np.isnan(master["entry/azint/I"][6]).all()
        assert master["entry/image/outcome"][()].tolist() == [0, 0, 2, 2, 0, 0, 2, 0, 0, 0]


@pytest.mark.parametrize("sent", [0, 5])
def test_a_series_that_ends_early_has_only_the_rows_it_got(start_daemon, sent):
    daemon = start_daemon({"writer.frames_per_file": 2})
    series = Series(numbered_frames(5), number_of_images=3600)
    daemon.send(series.start(), *series.images(range(sent)), series.end())
    verdict = daemon.verdict()
    assert (verdict["verdict"], verdict["missing"]) == ("incomplete", [[sent, 3599]])
    assert len(list(daemon.data.glob("*_data_*"))) == (sent + 1) // 2
    with h5py.File(verdict["master_file"]) as master:
        assert master["entry/data/data"].shape == (sent, 67, 101)
        assert master["entry/MX/nPeaks"].shape == (sent,)


def test_a_series_of_unstated_length_is_complete_at_its_end(daemon):
    series = Series(numbered_frames(3), number_of_images=None, image_dtype=None, channels=None)
    verdict = daemon.record(series)
    assert (verdict["verdict"], verdict["expected"]) == ("complete", None)
    assert_rows(verdict, series.frames)


def test_any_order_and_a_duplicate_give_a_complete_series(start_daemon):
    daemon = start_daemon({"input.end_grace_s": 60})
    series = Series(numbered_frames(5))
    daemon.send(series.image(2), series.start(), *series.images([0, 3, 3, 1]), series.end(), series.image(4))
    verdict = daemon.verdict()
    assert (verdict["verdict"], verdict["duplicates"]) == ("complete", 1)
    assert_rows(verdict, series.frames)


def test_garbage_is_kept_and_named_and_the_series_round_it_is_whole(daemon):
    series = Series(numbered_frames(2))
    garbage = [b"", b"\xff\x00", series.image(0)[:-9], encode({"type": "start", "series_id": 1}), b'{"htype": 1}']
    daemon.send(series.start(), series.image(0), *garbage, series.image(1))
    assert daemon.verdict()["verdict"] == "complete"
    until(lambda: any("Stream V1" in line for line in daemon.status()["problems"]))
    (recovery,) = daemon.data.glob("recovery_*.cbor")
    entries = kept_messages(recovery)
    assert [entry["message"] for entry in entries] == garbage
    assert "cut off" in entries[2]["reason"]
    assert "image_size_x" in entries[3]["reason"]


def test_frames_without_a_start_go_to_a_recovery_file(daemon):
    orphan = Series(numbered_frames(2), series_id=3).image(1)
    daemon.send(orphan)
    until(lambda: any("start never came" in line for line in daemon.status()["problems"]))
    assert kept_messages(next(daemon.data.glob("recovery_*")))[0]["message"] == orphan


def test_a_recovery_file_and_a_start_make_a_series_again(daemon, serve_from, tmp_path):
    series = Series(numbered_frames(3))
    daemon.send(*series.messages()[1:])
    until(lambda: daemon.status()["totals"]["stray_messages"] == 3)
    daemon.stop()
    (tmp_path / "start.cbor").write_bytes(series.start())
    verdict = serve_from("replay", tmp_path / "start.cbor", *daemon.data.glob("recovery_*")).verdict()
    assert_rows(verdict, series.frames)


def test_frames_that_do_not_fit_are_kept_aside(daemon):
    frames = numbered_frames(6)
    series = Series(frames)
    misfits = [
        series.image(1, data={"threshold_1": array2d(frames[1], "bslz4", compress(frames[1], "bslz4")[:-5])}),
        series.image(2, data={"threshold_1": array2d(frames[2].T.copy(), "bslz4")}),
        series.image(3, data={"threshold_1": array2d(frames[3].astype("uint32"), "bslz4")}),
        series.image(4, data={"threshold_1": array2d(frames[4].astype("float32"))}),
        series.image(0, image_id=2**63),
    ]
    daemon.send(series.start(), series.image(0), *misfits, series.image(5))
    verdict = daemon.verdict()
    assert (verdict["verdict"], verdict["missing"], verdict["unusable"]) == ("incomplete", [[1, 4]], [[1, 4]])
    for cause in (
        "frame 1: 9 bytes follow",
        "frame 2: it has 67 x 101",
        "frame 3: its pixels are uint32",
        "are float32",
    ):
        assert any(cause in warning for warning in verdict["warnings"])
    assert_rows(verdict, frames, lost=[1, 2, 3, 4])
    assert [entry["message"] for entry in kept_messages(daemon.data / "series_7_rejected.cbor")] == misfits


def test_a_chunk_that_does_not_decode_is_stored_and_flagged(daemon):
    series = Series(numbered_frames(3))
    chunk = compress(series.frames[1], "bslz4")
    chunk = chunk[:16] + b"\x0f" * 40 + chunk[56:]
    corrupt = series.image(1, data={"threshold_1": array2d(series.frames[1], "bslz4", chunk)})
    daemon.send(series.start(), series.image(0), corrupt, series.image(2))
    verdict = daemon.verdict()
    assert (verdict["verdict"], verdict["unusable"], verdict["analysed"]) == ("incomplete", [[1, 1]], 2)
    assert "does not decode" in verdict["warnings"][0]
    with h5py.File(verdict["master_file"]) as master:
        assert master["entry/data/data_000001"].id.read_direct_chunk((1, 0, 0))[1] == chunk
        np.testing.assert_array_equal(master["entry/data/data"][2], series.frames[2])
        assert master["entry/image/outcome"][()].tolist() == [0, 3, 0]


def test_invalid_optional_fields_cost_warnings(daemon):
    series = Series(numbered_frames(2), sensor_thickness=0.45, goniometer=3, beam_center_y=float("nan"))
    verdict = daemon.record(series)
    assert verdict["verdict"] == "complete"
    for cause in ("sensor_thickness", "goniometer", "beam_center_y", "azimuthal integration is off"):
        assert any(cause in warning for warning in verdict["warnings"])


def test_a_repeated_series_number_overwrites_nothing(daemon):
    first, second = Series(numbered_frames(2)), Series(numbered_frames(3))
    verdicts = [daemon.record(first), daemon.record(second)]
    assert Path(verdicts[1]["master_file"]).name == "series_7_2_master.h5"
    assert_rows(verdicts[0], first.frames)
    assert_rows(verdicts[1], second.frames)


def test_a_failed_write_fails_that_series_only(daemon):
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (300_000, resource.RLIM_INFINITY))
    series = Series(numbered_frames(40), encoding="raw")
    verdict = daemon.record(series)
    assert verdict["verdict"] == "failed"
    assert f"{daemon.data}/series_7_" in verdict["error"]
    assert "File too large" in verdict["error"]
    assert daemon.status()["health"] == "degraded"

    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    assert daemon.record(Series(numbered_frames(2), series_id=8))["verdict"] == "complete"
    assert daemon.status()["health"] == "warning"  # for a minute, of the frames that went to a recovery file
    run("recover", daemon.data)
    assert_rows(verdict, series.frames[:20])


def test_a_frame_that_its_data_file_cannot_take_is_kept_and_recovery_keeps_the_account(start_daemon):
    daemon = start_daemon({"writer.frames_per_file": 2})
    series = Series(numbered_frames(4))
    chunk = compress(series.frames[1], "bslz4")
    corrupt = array2d(series.frames[1], "bslz4", chunk[:16] + b"\x0f" * 40 + chunk[56:])
    daemon.send(series.start())
    until(lambda: (daemon.status()["series"] or {}).get("master_file"))
    obstacle = daemon.data / "series_7_data_000002.h5"
    obstacle.mkdir()
    daemon.send(series.image(0), series.image(1, data={"threshold_1": corrupt}), *series.images([2, 3]))
    verdict = daemon.verdict()
    assert (verdict["verdict"], verdict["written"], verdict["missing"]) == ("failed", 2, [[1, 3]])
    daemon.stop()
    assert [entry["message"] for entry in kept_messages(next(daemon.data.glob("recovery_*")))] == series.images([2, 3])

    obstacle.rmdir()
    assert "missing 1-3 (arrived but unusable: 1)" in run("recover", daemon.data).stdout
    with h5py.File(verdict["master_file"]) as master:
        assert master["entry/MX/nPeaks"][0] > 0


def test_a_series_whose_directory_is_gone_lists_all_its_frames_as_missing(daemon):
    daemon.data.rmdir()
    daemon.data.touch()
    verdict = daemon.record(Series(numbered_frames(3)))
    assert (verdict["verdict"], verdict["written"], verdict["missing"]) == ("failed", 0, [[0, 2]])
    daemon.data.unlink()
    assert daemon.record(Series(numbered_frames(3)))["verdict"] == "complete"


def test_a_burst_of_short_series_is_saved_with_few_descriptors(daemon):
    resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE, (500, 500))
    frames = numbered_frames(1)
    daemon.send(*(message for number in range(400) for message in Series(frames, number, "raw").messages()))
    for _ in range(400):
        daemon.verdict()
    assert daemon.status()["totals"]["written"] == 400
    assert not list(daemon.data.glob("*.journal"))


def test_channels_that_the_start_does_not_list_are_kept_aside_and_the_first_is_saved(daemon):
    series = Series(numbered_frames(1), channels=None)
    image = series.image(0, data={"a": array2d(series.frames[0]), "b": array2d(series.frames[0] // 2)})
    daemon.send(series.start(), image)
    assert_rows(daemon.verdict(), series.frames)
    assert kept_messages(daemon.data / "series_7_rejected.cbor")[0]["message"] == image


def test_a_pixel_size_from_the_settings_completes_the_streams_geometry(start_daemon):
    daemon = start_daemon({"geometry.pixel_size_mm": 0.075})
    verdict = daemon.record(Series(numbered_frames(1), pixel_size_x=None, pixel_size_y=None))
    assert verdict["warnings"] == []
    with h5py.File(verdict["master_file"]) as master:
        assert master["entry/instrument/detector/beam_center_x"][()] == pytest.approx(40.25)


def test_sigterm_writes_out_what_has_arrived(daemon):
    series = Series(numbered_frames(30), number_of_images=100)
    results = daemon.subscribe("results")
    daemon.send(series.start(), *series.images(range(30)))
    until(lambda: daemon.status()["series"])
    daemon.stop()
    end = results.until_end()[-1]
    assert (end["verdict"], end["written"], end["analysed"], end["missing"]) == ("incomplete", 30, 30, [[30, 99]])
    assert_rows(end, series.frames)


@pytest.mark.parametrize("cut_off", [False, True])
def test_frames_reported_as_written_outlive_sigkill(start_daemon, cut_off):
    daemon = start_daemon({"writer.frames_per_file": 4})
    series = Series(numbered_frames(7), number_of_images=100)
    daemon.send(series.start(), *series.images(range(7)))
    running = until(lambda: (now := daemon.status()["series"]) and now["written"] == 7 and now)
    with h5py.File(running["master_file"]) as master:
        assert master["entry/definition"][()] == b"NXmx"
    assert "no unfinished series" in run("recover", daemon.data).stdout
    daemon.process.send_signal(signal.SIGKILL)
    daemon.process.wait()

    if cut_off:  # as a power cut can leave an open file
        last = daemon.data / "series_7_data_000002.h5"
        last.write_bytes(last.read_bytes()[:-100])
    (daemon.data / "barely_begun_series.journal").touch()
    assert f"{7 - cut_off} written" in run("recover", daemon.data).stdout
    assert_rows(running, series.frames[: 7 - cut_off])
    assert not list(daemon.data.glob("*.journal"))
