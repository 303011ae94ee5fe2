"""The hit veto drops the pixels of blanks, and nothing else; each frame is still accounted for."""

from pathlib import Path

import h5py
import numpy as np
from harness import assert_rows, process, run, until
from spotty import stills
from stream import Series

SPOTS = np.array([0, 30, 0, 0, 0, 0, 0, 0, 30, 30, 2, 0])
BLANKS = np.flatnonzero(SPOTS < 30)
BLANK_RANGES = [[0, 0], [2, 7], [10, 11]]
DROP = {"analysis.veto.mode": "drop", "analysis.veto.blank_share": 0, "analysis.veto.wait_s": 60}


def test_nothing_is_vetoed_by_default_and_the_hit_rate_is_published(daemon):
    results = daemon.subscribe("results")
    series = Series(stills(SPOTS))
    daemon.send(series.start(), series.image(1))
    bundle = until(lambda: (message := results.next())["type"] == "metadata" and message)
    assert bundle["statistics"]["hit_rate"] == 1 == daemon.status()["series"]["statistics"]["hit_rate"]
    daemon.send(*series.images([0, *range(2, 12)]))
    verdict = daemon.verdict()
    assert (verdict["veto"], verdict["written"]) == (None, 12)
    assert (verdict["statistics"]["hit_rate"], verdict["statistics"]["indexing_rate"]) == (0.25, None)
    assert results.until_end()[-1]["statistics"] == verdict["statistics"]
    assert_rows(verdict, series.frames)


def test_dropped_blanks_keep_their_rows_and_results_and_the_series_is_complete(start_daemon):
    daemon = start_daemon(DROP | {"writer.frames_per_file": 4})
    results = daemon.subscribe("results")
    series = Series(stills(SPOTS))
    verdict = daemon.record(series)
    assert (verdict["verdict"], verdict["missing"], verdict["warnings"]) == ("complete", [], [])
    assert [verdict[key] for key in ("received", "written", "flushed", "flushed_below")] == [12, 3, 3, 12]
    assert verdict["veto"] == {"dropped": 9, "marked": 0, "blanks_kept": 0, "unjudged": 0}
    assert daemon.do("wait", flushed=12)["series"]["run_id"] == verdict["run_id"]
    assert_rows(verdict, series.frames, lost=BLANKS)
    with h5py.File(verdict["master_file"]) as master:
        assert master["entry/beambroker/vetoed"][()].tolist() == BLANK_RANGES
        np.testing.assert_array_equal(master["entry/image/vetoed"], SPOTS < 30)
        np.testing.assert_array_equal(master["entry/MX/nPeaks"], SPOTS)
        np.testing.assert_allclose(master["entry/frames/start_time"], np.arange(12) / 100)
    start, *rest = results.until_end()
    assert "vetoed" in [column["name"] for column in start["columns"]]
    flagged = [image["image_id"] for message in rest for image in message.get("images", []) if image["vetoed"]]
    assert sorted(flagged) == BLANKS.tolist()
    closed = [event["frames"] for event in daemon.do("events")["events"] if event["event"] == "file_closed"]
    assert sorted(closed) == [[0, 3], [4, 7], [8, 11]]


def test_marking_flags_the_frames_that_dropping_takes_and_a_share_of_blanks_stays(start_daemon):
    daemon = start_daemon(DROP | {"analysis.veto.blank_share": 0.1})
    frames = stills([0] * 200)
    dropped = daemon.record(Series(frames, encoding="raw"))
    daemon.do("set", settings={"analysis": {"veto": {"mode": "mark"}}})
    marked = daemon.record(Series(frames, 8, encoding="raw"))
    assert abs(dropped["written"] - 20) <= 1
    assert dropped["veto"]["blanks_kept"] == dropped["written"]
    assert marked["veto"] == dropped["veto"] | {"dropped": 0, "marked": dropped["veto"]["dropped"]}
    assert_rows(marked, frames)
    with h5py.File(marked["master_file"]) as master:
        assert_rows(dropped, frames, lost=np.flatnonzero(master["entry/image/vetoed"]))
    sizes = [Path(each["master_file"].replace("master", "data_000001")).stat().st_size for each in (dropped, marked)]
    assert sizes[0] < 0.15 * sizes[1]


def test_frames_that_cannot_be_judged_are_kept_and_a_lost_one_is_still_missing(start_daemon):
    daemon = start_daemon(DROP | {"analysis.spots.max_strong_pixels": 100})
    series = Series(stills([0, 50, 0, 0]))
    daemon.send(series.start(), *series.images([0, 1, 3]), series.end())
    verdict = daemon.verdict()
    assert (verdict["verdict"], verdict["missing"]) == ("incomplete", [[2, 2]])
    assert (verdict["veto"]["dropped"], verdict["veto"]["unjudged"]) == (2, 1)
    assert_rows(verdict, series.frames, lost=[0, 2, 3])


def test_every_frame_is_kept_of_a_rotation_series_and_without_spot_finding(start_daemon):
    daemon = start_daemon(DROP)
    frames = stills(SPOTS)
    rotation = daemon.record(Series(frames, goniometer={"omega": {"start": 0, "increment": 0.1}}))
    daemon.do("set", settings={"analysis": {"spots": {"enabled": False}}})
    blind = daemon.record(Series(frames, 8))
    for verdict, reason in [(rotation, "this is a rotation series"), (blind, "spot finding is off")]:
        assert verdict["warnings"] == [f"the hit veto keeps every frame: {reason}"]
        assert_rows(verdict, frames)


def test_the_veto_can_be_turned_on_within_a_series(daemon):
    series = Series(stills(SPOTS))
    daemon.send(series.start(), *series.images(range(6)))
    until(lambda: daemon.status()["totals"]["analysed"] == 6)
    daemon.do("set", settings={"analysis": {"veto": {"mode": "drop", "blank_share": 0, "wait_s": 60}}})
    daemon.send(*series.images(range(6, 12)))
    verdict = daemon.verdict()
    assert_rows(verdict, series.frames, lost=[6, 7, 10, 11])
    with h5py.File(verdict["master_file"]) as master:
        assert master["entry/image/vetoed"][()].tolist() == [-1] * 6 + [1, 1, 0, 0, 1, 1]


def test_recovery_tells_vetoed_frames_from_lost_ones(start_daemon):
    daemon = start_daemon(DROP | {"writer.frames_per_file": 5})
    series = Series(stills(SPOTS), number_of_images=14)
    daemon.send(series.start(), *series.images(range(12)))
    running = daemon.do("wait", flushed=12)["series"]
    daemon.kill()
    assert (
        "12 of 14 frames received, 3 written, 3 analysed, 9 vetoed; missing 12-13" in run("recover", daemon.data).stdout
    )
    assert_rows(running, series.frames, lost=BLANKS)
    with h5py.File(running["master_file"]) as master:
        assert master["entry/beambroker/vetoed"][()].tolist() == BLANK_RANGES


def test_process_judges_every_frame_however_short_the_wait(tmp_path):
    frames = stills(SPOTS)
    with h5py.File(tmp_path / "in.h5", "w") as file:
        file["data"] = frames
    with process(tmp_path / "out", tmp_path / "in.h5", settings=DROP | {"analysis.veto.wait_s": 0.001}) as master:
        assert master["entry/beambroker/vetoed"][()].tolist() == BLANK_RANGES
        np.testing.assert_array_equal(master["entry/data/data"][8], frames[8])
