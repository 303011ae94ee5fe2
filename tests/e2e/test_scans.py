"""The scan system's protocol. No test here sleeps or polls, as no client should need to."""

import grp
import json
import os
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import h5py
import numpy as np
import pytest
import zmq
from harness import PATIENCE_S, assert_rows, open_socket, run
from stream import Series, kept_messages, numbered_frames


def follow(daemon, after, last_kind):
    events = []
    while not events or events[-1]["event"] != last_kind:
        reply = daemon.do("events", after=after, timeout_s=PATIENCE_S)
        assert not reply["missed"]
        events += reply["events"]
        after = reply["last_event"]
    return events


def test_a_prepared_series_from_start_to_verdict(start_daemon):
    daemon = start_daemon({"writer.flush_interval_s": 0.05, "geometry.rotation_axis": [1, 0, 0]})
    request = {
        "name": "visit 1/lyso_a",
        "sample": {"name": "lysozyme", "description": "pin 3", "temperature_K": 100},
        "goniometer": [{"name": "omega", "start_deg": 30, "increment_deg": -0.5, "direction": [0, 2, 0]}],
        "metadata": {"proposal": 2024, "note": "Å"},
        "settings": {"writer": {"frames_per_file": 4}, "analysis": {"spots": {"enabled": False}}},
    }
    first_event = daemon.status()["last_event"]
    ready = daemon.do("prepare", **request)
    assert ready["master_file"] == str(daemon.data / "visit 1/lyso_a_master.h5")
    assert daemon.do("prepare", **request) == ready
    status = daemon.status()
    assert (status["state"], status["prepared"]["run_id"]) == ("ready", ready["run_id"])

    series = Series(numbered_frames(10))
    daemon.send(series.start(), *series.images(range(6)))
    running = daemon.do("wait", run_id=ready["run_id"], flushed=6)["series"]
    assert (running["phase"], running["flushed"], running["flushed_below"]) == ("receiving", 6, 6)
    closed = daemon.closed_file("lyso_a_data_000001.h5")
    with h5py.File(closed["file"]) as file:
        np.testing.assert_array_equal(file["entry/data/data"], series.frames[:4])

    daemon.send(*series.images(range(6, 10)), series.end())
    assert_rows(daemon.do("wait", run_id=ready["run_id"], until="stored")["series"], series.frames)
    verdict = daemon.do("wait", name="visit 1/lyso_a")["series"]
    assert (verdict["verdict"], verdict["flushed"], verdict["warnings"]) == ("complete", 10, [])
    assert (
        daemon.do("wait")["series"] == verdict == daemon.status()["last_series"] == daemon.do("history")["history"][0]
    )

    events = follow(daemon, first_event, "verdict")
    assert [event["number"] - first_event for event in events] == list(range(1, len(events) + 1))
    assert {event["run_id"] for event in events} == {ready["run_id"]}
    steps = [event["event"] for event in events if event["event"] != "flushed"]
    assert steps == ["prepared", "started", *["file_closed"] * 3, "stored", "verdict"]
    assert sorted(event["frames"] for event in events if "file" in event) == [[0, 3], [4, 7], [8, 9]]
    flushed = [event["flushed"] for event in events if "flushed" in event]
    assert (flushed, flushed[-1]) == (sorted(set(flushed)), 10)

    with h5py.File(ready["master_file"]) as master:
        sample = master["entry/sample"]
        assert [sample[key][()] for key in ("name", "description", "temperature")] == [b"lysozyme", b"pin 3", 100]
        assert sample["transformations/omega"][-1] == 25.5
        assert sample["transformations/omega"].attrs["vector"].tolist() == [0, 1, 0]
        assert json.loads(master["entry/beambroker/metadata"][()]) == request["metadata"]
        assert "MX" not in master["entry"]
    daemon.send(*Series(series.frames, 8).messages())
    with h5py.File(daemon.do("wait", series_id=8)["series"]["master_file"]) as master:
        assert ("MX" in master["entry"], "data_000002" in master["entry/data"]) == (True, False)


def test_group_and_mode_hold_for_every_file_and_new_folder(daemon):
    group = 4242 if os.geteuid() == 0 else os.getgid()
    daemon.do("prepare", name="private/a", group=group, mode="0660")
    daemon.record(Series(numbered_frames(2)))
    folder = daemon.data / "private"
    assert {(path.stat().st_gid, stat.S_IMODE(path.stat().st_mode)) for path in folder.iterdir()} == {(group, 0o660)}
    assert (folder.stat().st_gid, folder.stat().st_mode & 0o777) == (group, 0o770)
    assert daemon.do("prepare", group=grp.getgrgid(os.getgid()).gr_name)["master_file"] is None


def test_a_bad_prepare_is_refused_with_its_cause_and_leaves_nothing(daemon):
    requests = {
        'does not take "nmae"': {"nmae": "a"},
        "name must be a text": {"name": 3},
        "no group": {"group": "nobody has this name"},
        "mode must be": {"mode": 400},
        "frames must be": {"frames": 0},
        'sample does not take "temp"': {"sample": {"temp": 1}},
        "direction must be": {"goniometer": [{"name": "omega", "direction": [0, 0, 0]}]},
        "two axes": {"goniometer": [{"name": "phi"}, {"name": "phi"}]},
        'did you mean "min_pixels"': {"name": "a", "settings": {"analysis": {"spots": {"min_pixles": 2}}}},
        "writer.directory": {"settings": {"writer": {"directory": "elsewhere"}}},
    }
    for cause, request in requests.items():
        assert cause in daemon.refusal("prepare", **request)
    assert (daemon.status()["state"], list(daemon.data.iterdir())) == ("idle", [])


def test_one_series_is_prepared_at_a_time_and_abort_frees_its_name(daemon):
    run_id = daemon.do("prepare", name="a")["run_id"]
    assert run_id in daemon.refusal("prepare", name="b")
    assert daemon.do("abort", name="b")["aborted"] == []
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(daemon.refusal, "wait", run_id=run_id)
        assert daemon.do("abort")["aborted"] == [run_id]
        assert "aborted before it started" in waiting.result()
    assert daemon.do("abort")["aborted"] == []
    assert daemon.do("prepare", name="a")["run_id"] != run_id
    daemon.stop()
    assert list(daemon.data.iterdir()) == []


def test_abort_ends_a_series_and_later_frames_are_still_kept(daemon):
    series = Series(numbered_frames(10))
    daemon.send(series.start(), *series.images(range(4)))
    run_id = daemon.do("wait", series_id=7, flushed=4)["series"]["run_id"]
    assert daemon.do("abort", run_id=run_id)["aborted"] == [run_id]
    verdict = daemon.do("wait", run_id=run_id)["series"]
    assert (verdict["verdict"], verdict["aborted"], verdict["missing"]) == ("incomplete", True, [[4, 9]])
    assert "ended with 4 frames flushed" in daemon.refusal("wait", run_id=run_id, flushed=5)
    daemon.send(series.image(4))
    daemon.stop()
    assert kept_messages(next(daemon.data.glob("recovery_*")))[0]["message"] == series.image(4)


def test_a_preparation_waits_for_the_series_that_it_names(daemon):
    frames = numbered_frames(2)
    daemon.record(Series(frames, 9))
    run_id = daemon.do("prepare", name="nine", series_id=9, frames=3)["run_id"]
    assert daemon.record(Series(frames, 8))["name"] is None
    assert daemon.ask({"command": "wait", "series_id": 9, "timeout_s": 0})["series"]["run_id"] == run_id
    verdict = daemon.record(Series(frames, 9))
    assert (verdict["run_id"], verdict["verdict"]) == (run_id, "complete")
    assert verdict["warnings"] == ["3 frames were prepared for, but the detector announces 2"]
    assert [series["series_id"] for series in daemon.do("history", count=2)["history"]] == [9, 8]


def test_analysis_without_writing_is_a_choice_for_one_series(daemon):
    daemon.do("prepare", name="alignment", settings={"writer": {"enabled": False}})
    verdict = daemon.record(Series(numbered_frames(3)))
    assert (verdict["verdict"], verdict["analysed"], verdict["master_file"]) == ("complete", 3, None)
    assert verdict["warnings"] == ["nothing is saved, as it was prepared"]
    assert "the writer was off" in daemon.refusal("wait", until="stored")
    assert list(daemon.data.iterdir()) == []
    assert daemon.record(Series(numbered_frames(3)))["written"] == 3


def test_a_preparation_that_is_left_over_expires(daemon):
    run_id = daemon.do("prepare", expires_s=0.1, settings={"writer": {"enabled": False}})["run_id"]
    assert "did not start in time" in daemon.refusal("wait", run_id=run_id)
    assert daemon.record(Series(numbered_frames(3)))["written"] == 3


def test_a_request_with_an_id_can_be_repeated_after_its_series(daemon):
    request = {"request_id": "scan 1", "name": "a_master.h5"}
    ready = daemon.do("prepare", **request)
    daemon.send(*Series(numbered_frames(1)).messages())
    assert daemon.do("wait", name="a")["series"]["run_id"] == ready["run_id"]
    assert (daemon.do("prepare", **request), daemon.status()["prepared"]) == (ready, None)


def test_a_repeated_start_neither_splits_a_series_nor_takes_the_next_ones_place(start_daemon):
    daemon = start_daemon({"input.end_grace_s": 60})
    series = Series(numbered_frames(4))
    for half in ([0, 2], [1, 3]):
        daemon.send(series.start(), *series.images(half), series.end())
    assert_rows(daemon.verdict(), series.frames)
    daemon.do("prepare", name="next")
    daemon.send(series.start(), series.end())
    verdict = daemon.record(Series(series.frames, 9))
    assert (verdict["series_id"], verdict["name"]) == (9, "next")
    assert_rows(daemon.record(series), series.frames)


def test_a_series_own_settings_outlast_changes_to_the_daemons(daemon):
    box = {"box_px": [0, 0, 5, 5]}
    daemon.do("prepare", settings={"analysis": {"spots": {"min_pixels": 10}}})
    assert "prepared with" not in str(daemon.do("set", settings={"analysis": {"rois": {"before": box}}}))
    series = Series(numbered_frames(2))
    daemon.send(series.start(), series.image(0))
    daemon.do("wait", flushed=1)
    changed = daemon.do("set", settings={"analysis": {"spots": {"min_pixels": 2}, "rois": {"during": box}}})
    assert changed["warnings"][-1].endswith("keeps the analysis.spots.min_pixels that it was prepared with")
    daemon.send(series.image(1))
    with h5py.File(daemon.verdict()["master_file"]) as master:
        assert master["entry/MX/nPeaks"][()].tolist() == [0, 0]
        assert master["entry/roi/before/pixels"][()].tolist() == [25, 25]
        assert master["entry/roi/during/pixels"][()].tolist() == [-1, 25]
        assert len({*master["entry/image/settings_version"][()].tolist(), changed["settings_version"]}) == 3
    with h5py.File(daemon.record(Series(series.frames))["master_file"]) as master:
        assert master["entry/MX/nPeaks"][()].min() >= 1


def test_waiting_clients_hold_up_nobody_and_are_answered_at_the_stop(daemon):
    reply = daemon.ask({"command": "wait", "name": "never", "timeout_s": 0.05})
    assert (reply["ok"], reply["timed_out"], reply["series"]) == (False, True, None)
    assert "there is no series" in daemon.refusal("wait", run_id="from-before")
    assert "until must be" in daemon.refusal("wait", until="done")
    with open_socket(zmq.DEALER) as client:
        client.connect(daemon.endpoint)
        for request in [{"command": "wait", "name": "never"}] * 100 + [{"command": "status"}]:
            client.send_multipart([b"", json.dumps(request).encode()])
        assert json.loads(client.recv_multipart()[1])["state"] == "idle"
        daemon.stop()
        assert {json.loads(client.recv_multipart()[1])["error"] for _ in range(100)} == {"the daemon is stopping"}


def test_restart_waits_for_what_is_prepared_and_events_tell_of_the_gap(start_daemon):
    daemon = start_daemon()
    daemon.do("prepare", name="a")
    last_event = daemon.status()["last_event"]
    assert daemon.do("restart")["waiting_for_series"]
    series = Series(numbered_frames(2))
    daemon.send(series.start(), series.image(0))
    daemon.do("wait", flushed=1)
    assert "about to restart" in daemon.refusal("prepare", name="b")
    daemon.send(series.image(1))
    assert daemon.process.wait(PATIENCE_S) == 75
    assert_rows({"master_file": daemon.data / "a_master.h5"}, series.frames)
    assert start_daemon().do("events", after=last_event)["missed"]


def test_a_shell_script_can_run_a_scan(daemon):
    def ctl(*words, code=0):
        return json.loads(run("ctl", *words, "--endpoint", daemon.endpoint, code=code).stdout)

    ready = ctl("prepare", "name=0042", "mode=0644", "sample.name=insulin", "settings.analysis.spots.min_pixels=2")
    assert Path(ready["master_file"]).name == "0042_master.h5"
    assert "prepared     0042" in run("status", "--endpoint", daemon.endpoint).stdout
    series = Series(numbered_frames(3))
    daemon.send(series.start(), series.image(0), series.end())
    assert ctl("wait", f"run_id={ready['run_id']}", code=3)["series"]["missing"] == [[1, 2]]


@pytest.mark.parametrize(
    ("user_data", "name"),
    [
        ({"filename": "a/b_master.h5"}, "a/b"),
        ('{"name_pattern": "scan_$id"}', "scan_7"),
        ("thau-1", "thau-1"),
        ("just a remark", "series_7"),
        ({"filename": ""}, "series_7"),
    ],
)
def test_an_unprepared_series_is_named_from_its_user_data(daemon, user_data, name):
    verdict = daemon.record(Series(numbered_frames(1), user_data=user_data))
    assert (verdict["master_file"], verdict["warnings"]) == (f"{daemon.data}/{name}_master.h5", [])
