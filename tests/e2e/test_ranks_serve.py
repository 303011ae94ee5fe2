"""A job of three ranks looks like one daemon, whatever it is sent and whichever rank gets it."""

import socket

import h5py
import numpy as np
import pytest
from camera import frames_of, images
from harness import assert_rows, run, until
from ranks import assert_same_series, endings, living, rows_by_rank
from spotty import stills
from stream import Series, array2d, decompress, kept_messages, numbered_frames
from stream_v1 import SeriesV1
from web import LISTEN, Web


def test_three_ranks_give_the_series_the_results_stream_and_the_totals_of_one_daemon(start_job, start_daemon):
    settings = {"writer.frames_per_file": 5}
    job, daemon = start_job(settings, one_socket=True), start_daemon(settings)
    results = job.subscribe("results")
    spots = np.arange(12) * 3
    series = Series(stills(spots))
    verdict, alone = job.record(series), daemon.record(series)
    assert (verdict["verdict"], verdict["warnings"]) == ("complete", [])
    assert_rows(verdict, series.frames)
    assert_same_series(verdict["master_file"], alone["master_file"])

    start, *bundles, end = results.until_end()
    assert (start["type"], {bundle["type"] for bundle in bundles}, end["analysed"]) == ("start", {"metadata"}, 12)
    published = [(image["image_id"], image["spot_count"]) for bundle in bundles for image in bundle["images"]]
    assert sorted(published) == list(enumerate(spots))

    until(lambda: job.of_ranks("written") == job.of_ranks("analysed") == job.of_ranks("received") == [4, 4, 4])
    assert job.status()["totals"] == daemon.status()["totals"]
    assert daemon.status()["ranks"] == []
    until(lambda: job.status()["queues"]["buffer"]["items"] == 0)


@pytest.mark.slow
def test_the_status_and_the_page_show_every_rank_and_the_preview_shows_rank_0(start_job):
    own = {1: {"compute.workers": 2, "input.buffer_MB": 100}, 2: {"input.buffer_MB": 200}}
    job = start_job(LISTEN | {"compute.device": "cpu", "compute.workers": 1, "input.buffer_MB": 400}, own_settings=own)
    preview = job.subscribe("preview")
    spots = [3, 0, 9, 5, 7, 1]
    series = Series(stills(spots))
    job.send_to(1, series.start())
    job.deal(series, range(6))
    job.verdict()

    status = job.status()
    assert [link["endpoint"] for link in status["input"]] == [push.last_endpoint.decode() for push in job.pushes]
    for number, (rank, workers, buffer_MB) in enumerate(zip(status["ranks"], [1, 2, 1], [400, 100, 200], strict=True)):
        expected = {"rank": number, "host": socket.gethostname(), "health": "ok", "problems": [], "device": "cpu"}
        assert rank.items() >= (expected | {"workers": workers, "gpus": []}).items()
        assert (rank["connected"], rank["buffer"]["capacity_bytes"]) == (True, buffer_MB * 10**6)
        assert rank["silent_s"] < 5
    assert status["queues"]["buffer"]["capacity_bytes"] == 700 * 10**6
    analysing = [rank["analysis_process"]["pid"] for rank in status["ranks"]]
    assert {job.process.pid, *job.pids, *analysing} == set(living(job.process))
    lines = run("status", "--endpoint", job.endpoint).stdout.splitlines()
    assert [line.split()[1] for line in lines if line.lstrip().startswith("rank ")] == ["0", "1", "2"]

    web = Web(job)
    assert b"<html" in web.get("/")
    assert [rank["pid"] for rank in web.get("status")["ranks"]] == job.pids
    np.testing.assert_array_equal(web.get("live/trends?columns=spot_count")["columns"]["spot_count"]["mean"], spots)
    shown = [message for message in preview.until_end() if message["type"] == "image"]
    assert {0, 3} >= {image["image_id"] for image in shown} != set()
    for image in shown:
        np.testing.assert_array_equal(decompress(image["data"]["threshold_1"]), series.frames[image["image_id"]])

    job.send_to(2, series.image(0)[:-9])
    assert job.problem("cut off").startswith(f"rank 2 ({socket.gethostname()}): ")
    assert [len(problems) for problems in job.of_ranks("problems")] == [0, 0, 1]
    assert (job.of_ranks("health"), job.status()["health"]) == (["ok", "ok", "warning"], "warning")
    job.pushes[1].close()
    until(lambda: job.of_ranks("connected") == [True, False, True])


@pytest.mark.slow
def test_prepare_names_and_divides_the_files_of_all_ranks_and_can_do_without_them(start_job):
    job = start_job()
    job.do("prepare", name="sample/a", settings={"writer": {"frames_per_file": 4}})
    series = Series(numbered_frames(10))
    job.send_to(2, series.start())
    job.deal(series, [0, 2, 3, 4])
    assert job.do("wait", name="sample/a", flushed=4)["series"]["flushed_below"] == 1
    job.deal(series, [1])
    closed = job.closed_file("a_data_000001.h5")
    assert closed["frames"] == [0, 3]
    with h5py.File(closed["file"]) as file:
        np.testing.assert_array_equal(file["entry/data/data"], series.frames[:4])
    assert job.do("wait", name="sample/a", flushed=5)["series"]["flushed_below"] == 5
    job.deal(series, range(5, 10))
    verdict = job.verdict()
    assert (verdict["master_file"], verdict["flushed"]) == (f"{job.data}/sample/a_master.h5", 10)
    assert_rows(verdict, series.frames)
    assert rows_by_rank(verdict["master_file"]) == [[0, 3, 6, 9], [1, 4, 7], [2, 5, 8]]
    events = job.do("events")["events"]
    assert sorted(each["frames"] for each in events if each["event"] == "file_closed") == [[0, 3], [4, 7], [8, 9]]
    flushed_below = [each["flushed_below"] for each in events if each["event"] == "flushed"]
    assert flushed_below == sorted(flushed_below)
    assert {1, 5} <= set(flushed_below)

    files = set(job.data.rglob("*"))
    job.do("prepare", settings={"writer": {"enabled": False}})
    verdict = job.record(Series(numbered_frames(6), 8))
    assert [verdict[key] for key in ("verdict", "analysed", "written", "master_file")] == ["complete", 6, 0, None]
    assert set(job.data.rglob("*")) == files


@pytest.mark.slow
def test_with_the_writer_off_every_rank_analyses_and_nothing_is_created(start_job):
    job = start_job({"writer.enabled": False})
    verdict = job.record(Series(stills([30, 0] * 3)))
    assert (verdict["verdict"], verdict["statistics"]["hits"], verdict["master_file"]) == ("complete", 3, None)
    until(lambda: job.of_ranks("analysed") == [2, 2, 2] and job.status()["queues"]["buffer"]["items"] == 0)
    assert not job.data.exists()


@pytest.mark.slow
def test_stream_v1_cameras_and_two_channels_are_stored_as_one_process_stores_them(start_job, daemon):
    job = start_job()
    frames, pictures = numbered_frames(6), frames_of(6)
    two = Series(frames, 2, channels=["threshold_1", "threshold_2"])
    both = [{"threshold_1": array2d(frame, "bslz4"), "threshold_2": array2d(frame // 2, "bslz4")} for frame in frames]
    streams = {
        "v1": (SeriesV1(frames, 1, "lz4").messages(), frames, {}),
        "channels": ([two.start(), *(two.image(row, data=data) for row, data in enumerate(both))], frames, {}),
        "array": (images("array-1.0", pictures), pictures, {"frames": 6}),
        "adzmq": (images("adzmq", pictures, 7001), pictures, {"frames": 6, "first_frame": 7001}),
    }
    for name, (messages, sent, preparation) in streams.items():
        for each in (job, daemon):
            each.do("prepare", name=name, **preparation)
            each.send(*messages)
        verdict, alone = job.verdict(), daemon.verdict()
        assert verdict["verdict"] == "complete", name
        assert_rows(verdict, sent)
        assert_same_series(verdict["master_file"], alone["master_file"])
    with h5py.File(job.data / "channels_master.h5") as master:
        np.testing.assert_array_equal(master["entry/channels/threshold_2"], frames // 2)


@pytest.mark.slow
def test_what_does_not_fit_is_kept_by_the_rank_that_got_it(start_job):
    job = start_job({"input.end_grace_s": 2})
    frames = numbered_frames(6)
    series = Series(frames)
    job.send_to(0, series.start())
    job.deal(series, [0, 1])
    job.await_series(written=2)
    duplicate = series.image(0, data={"threshold_1": array2d(frames[5], "bslz4")})
    misfit = series.image(2, data={"threshold_1": array2d(frames[2].T.copy(), "bslz4")})
    uncompressed = series.image(4, data={"threshold_1": array2d(frames[4])})
    garbage, stray = series.image(3)[:-9], Series(frames, 99).image(1)
    job.send_to(1, duplicate, garbage, uncompressed)
    job.send_to(2, misfit, stray)
    job.deal(series, [3, 5])
    job.send_to(2, series.end())
    verdict = job.verdict()
    assert (verdict["verdict"], verdict["missing"], verdict["unusable"]) == ("incomplete", [[2, 2]], [[2, 2]])
    assert (verdict["duplicates"], verdict["kept_aside"], verdict["analysed"]) == (1, 2, 5)
    assert any("frame 2: it has 67 x 101" in warning for warning in verdict["warnings"])
    assert_rows(verdict, frames, lost=[2])
    assert rows_by_rank(verdict["master_file"]) == [[0, 3], [1, 4], [5]]

    until(lambda: job.status()["totals"]["stray_messages"] == 2)
    job.problem("cut off")
    job.problem("start never came")
    job.stop()
    kept = {path.name: [entry["message"] for entry in kept_messages(path)] for path in job.data.glob("*.cbor")}
    assert kept.pop("series_7_rejected_rank1.cbor") == [duplicate]
    assert kept.pop("series_7_rejected_rank2.cbor") == [misfit]
    assert sorted(kept.values()) == sorted([[garbage], [stray]])
    assert all(name.startswith("recovery_") for name in kept)


@pytest.mark.slow
def test_a_series_may_have_fewer_frames_than_there_are_ranks(start_job):
    job = start_job({"input.end_grace_s": 1})
    one = Series(numbered_frames(1), 1)
    job.send_to(2, *one.messages())
    verdict = job.verdict()
    assert (verdict["verdict"], verdict["analysed"]) == ("complete", 1)
    assert_rows(verdict, one.frames)
    assert rows_by_rank(verdict["master_file"]) == [[], [], [0]]
    parts = {"_part_000001_rank0.h5", "_part_000001_rank2.h5"}
    assert endings(verdict["master_file"]) - {"_part_000001_rank1.h5"} == parts | {
        "_master.h5",
        "_data_000001.h5",
        "_results.h5",
        ".geom",
    }

    none = Series(numbered_frames(2), 2)
    job.send_to(1, none.start(), none.end())
    verdict = job.verdict()
    assert (verdict["verdict"], verdict["missing"]) == ("incomplete", [[0, 1]])
    assert_rows(verdict, none.frames[:0])


@pytest.mark.slow
def test_a_data_file_has_at_most_10000_frames(start_job):
    job = start_job({"writer.frames_per_file": 50000, "input.end_grace_s": 2})
    series = Series(numbered_frames(10003, "uint8", (32, 16)))
    job.send_to(0, series.start())
    job.deal(series, range(9997, 10003))
    job.await_series(written=6)
    job.send_to(1, series.end())
    verdict = job.verdict()
    assert "with several ranks a data file has at most 10000 frames" in verdict["warnings"]
    assert verdict["missing"] == [[0, 9996]]
    assert_rows(verdict, series.frames, lost=range(9997))
    with h5py.File(verdict["master_file"]) as master:
        assert [len(rows) for rows in master["entry/data"].values()] == [10003, 10000, 3]
