"""Recording survives whatever the analysis does, and every frame is analysed in the end."""

import os
import resource
import signal
import threading
import time
from pathlib import Path

import h5py
import numpy as np
import pytest
from harness import BINARY, assert_rows, run, until
from reference import assert_same_findings
from spotty import stills
from stream import Series, array2d, compress, numbered_frames
from test_live_changes import rings_round
from test_saxs import SMALL, exposures, results

FRAMES = numbered_frames(60)
DROP = {"analysis.veto.mode": "drop", "analysis.veto.blank_share": 0, "analysis.veto.wait_s": 60}
SLOW = 1020  # in a frame's second pixel, it takes the traps 20 ms


def analysis_pid(daemon):
    return daemon.status()["analysis_process"]["pid"]


def replace_analysis(daemon, number=signal.SIGKILL, pid_of=analysis_pid):
    pid = pid_of(daemon)
    os.kill(pid, number)
    until(lambda: pid_of(daemon) != pid)


def assert_as_undisturbed(daemon, verdict, frames=FRAMES):
    assert [verdict[key] for key in ("verdict", "written", "analysed", "skipped")] == [
        "complete",
        *[len(frames)] * 2,
        0,
    ]
    assert_rows(verdict, frames)
    undisturbed = daemon.record(Series(frames, series_id=99))
    assert (verdict["warnings"], verdict["flagged"]) == (undisturbed["warnings"], undisturbed["flagged"])
    assert verdict["statistics"]["hits"] == undisturbed["statistics"]["hits"]
    with h5py.File(verdict["master_file"]) as master, h5py.File(undisturbed["master_file"]) as other:
        assert_same_findings(master, other)
    assert not list(daemon.data.glob("*.journal"))


@pytest.fixture
def start_trapped(start_daemon):
    def start(settings=None):
        settings = {"compute.device": "cpu", "compute.workers": 1} | (settings or {})
        return start_daemon(settings, binary=BINARY.with_name("beambroker-example"), env=os.environ | {"TRAPS": "1"})

    return start


def test_the_analysis_is_a_child_that_goes_first_when_memory_runs_out_and_ends_with_the_daemon(daemon):
    pid = analysis_pid(daemon)
    assert daemon.status()["analysis_process"]["restarts"] == 0
    assert f"PPid:\t{daemon.process.pid}\n" in Path(f"/proc/{pid}/status").read_text()
    assert Path(f"/proc/{pid}/oom_score_adj").read_text() == "1000\n"
    daemon.record(Series(FRAMES))
    assert "libcuda" not in Path(f"/proc/{daemon.process.pid}/maps").read_text()

    os.kill(pid, signal.SIGSTOP)
    daemon.kill()
    status = Path(f"/proc/{pid}/status")
    until(lambda: not status.exists() or "zombie" in status.read_text())


def test_twenty_kills_cost_no_frame_and_no_result_and_each_result_is_published_once(daemon):
    subscriber = daemon.subscribe("results")
    series = Series(FRAMES)
    daemon.send(series.start())
    for first in range(0, 60, 3):
        daemon.send(*series.images(range(first, first + 3))[:2])
        if first % 2:
            daemon.await_series(analysed=first + 2)
        replace_analysis(daemon)
        daemon.send(series.image(first + 2))
    verdict = daemon.verdict()
    assert daemon.status()["analysis_process"]["restarts"] == 20
    assert "was killed" in daemon.problem("the analysis process is replaced")
    messages = subscriber.until_end()
    assert [message["type"] for message in messages].count("start") == 1
    assert sorted(image["image_id"] for message in messages for image in message.get("images", [])) == list(range(60))
    assert_as_undisturbed(daemon, verdict)


def test_a_stopped_analysis_holds_up_neither_frames_nor_prepare_and_is_replaced(start_daemon):
    daemon = start_daemon({"input.buffer_MB": 1})
    frames = numbered_frames(300)
    os.kill(analysis_pid(daemon), signal.SIGSTOP)
    daemon.send(*Series(frames, encoding="raw").messages())
    stored = daemon.do("wait", until="stored")["series"]
    assert (stored["written"], stored["analysed"], stored["verdict"]) == (300, 0, None)
    assert_rows(stored, frames)
    daemon.do("abort", run_id=daemon.do("prepare", name="next")["run_id"])
    daemon.problem("it stopped answering")
    assert_as_undisturbed(daemon, daemon.verdict(), frames)


def test_memory_that_is_refused_to_the_analysis_costs_nothing(daemon):
    frames = numbered_frames(6, shape=(1500, 1500))
    resource.prlimit(analysis_pid(daemon), resource.RLIMIT_AS, (1, 1))
    verdict = daemon.record(Series(frames))
    daemon.problem("the analysis process is replaced")
    assert_as_undisturbed(daemon, verdict, frames)


@pytest.mark.parametrize("file", ["_results.h5", "_results.journal"])
def test_results_that_stall_hold_up_no_frame_of_their_series_or_the_next(start_daemon, disk, file):
    daemon = start_daemon({"writer.frames_per_file": 7}, env=disk.env)
    with disk.stalling("write", file):
        for series_id in (1, 2):
            daemon.send(*Series(FRAMES, series_id).messages())
            until(lambda: daemon.status()["totals"]["written"] == 60 * series_id)  # noqa: B023
            assert_rows(daemon.do("wait", series_id=series_id, until="stored")["series"], FRAMES)
        assert daemon.status()["totals"]["series"] == 0
    daemon.verdict()
    assert_as_undisturbed(daemon, daemon.verdict())
    assert daemon.status()["analysis_process"]["restarts"] == 0


@pytest.mark.slow
def test_results_that_stall_give_way_when_too_many_series_wait_for_them(start_daemon, disk):
    daemon = start_daemon(env=disk.env)
    with disk.stalling("write", "_results.h5"):
        for series_id in range(160):
            daemon.send(*Series(FRAMES[:2], series_id).messages())
        began = time.monotonic()
        until(lambda: daemon.status()["totals"]["written"] == 320)
        assert time.monotonic() - began < 30  # it would be 96 s if each had its own time
        first = daemon.do("wait", series_id=0)["series"]
    assert first["verdict"] == "complete"
    assert any("too many series were waiting" in warning for warning in first["warnings"])
    assert_rows(first, FRAMES[:2])


@pytest.mark.slow
def test_a_stop_waits_once_for_results_that_stall_however_many_series_they_are_of(start_daemon, disk):
    daemon = start_daemon({"shutdown.analysis_limit_s": 0}, env=disk.env)
    with disk.stalling("write", "_results.h5"):
        for series_id in range(4):
            daemon.send(*Series(FRAMES[:2], series_id).messages())
        until(lambda: daemon.status()["totals"]["written"] == 8)
        daemon.process.terminate()
        assert daemon.process.wait(35) == 0
    assert daemon.log.read_text().count("is complete") == 4


def test_no_frame_waits_for_the_mask_which_recovery_has_all_the_same(start_daemon):
    shapes = {f"ring{number}": {"circle_px": [2000, 2000, 1500 + number]} for number in range(20)}
    daemon = start_daemon({"mask.shapes": shapes, "analysis.spots.enabled": False, "analysis.azint.enabled": False})
    series = Series(np.zeros((1, 4096, 4096), "uint8"), number_of_images=2)
    daemon.send(series.start(), series.image(0))
    record = daemon.data / "series_7_series.journal"
    daemon.await_series(written=1)
    without_mask = record.stat().st_size
    until(lambda: record.stat().st_size > without_mask)
    daemon.await_series(flushed=1, analysed=1)
    daemon.kill()
    run("recover", daemon.data, "--no-results")
    with h5py.File(daemon.data / "series_7_master.h5") as master:
        assert (master["entry/instrument/detector/pixel_mask"][2000, ::1000] & 256).tolist() == [0, 256, 256, 256, 0]


def test_restarts_and_recovery_leave_other_programs_files_alone_and_hold_no_old_ones(daemon):
    series = Series(FRAMES, number_of_images=61)
    daemon.send(series.start(), *series.images(range(60)))
    daemon.await_series(analysed=60, flushed=60)
    foreign = [daemon.data / f"series_7{ending}" for ending in (".mtz", ".stream", "_curve.dat")]
    for path in foreign:
        path.write_text("another program's")
    for _ in range(5):
        replace_analysis(daemon)
        time.sleep(0.3)
    held = [str(path.resolve()) for path in Path(f"/proc/{daemon.process.pid}/fd").iterdir()]
    assert sum("_results" in path for path in held) <= 2
    daemon.kill()
    assert "60 analysed" in run("recover", daemon.data).stdout
    assert [path.read_text() for path in foreign] == ["another program's"] * 3


def test_a_crash_at_the_end_of_one_series_costs_the_next_nothing(start_trapped):
    daemon = start_trapped()
    daemon.do("prepare", name="crashes_at_the_end")
    frames = FRAMES.copy()
    frames[:, 0, 1] = SLOW
    series = Series(frames, 2)
    daemon.send(*Series(FRAMES, 1).messages(), series.start(), *series.images(range(30)))
    daemon.verdict()
    daemon.send(*series.images(range(30, 60)))
    assert_as_undisturbed(daemon, daemon.verdict(), frames)


def test_a_frame_for_which_the_analysis_is_always_killed_is_passed_over(start_trapped):
    daemon = start_trapped()
    frames = FRAMES.copy()
    frames[5, 0, 1] = 9999
    verdict = daemon.record(Series(frames))
    assert [verdict[key] for key in ("verdict", "written", "analysed")] == ["complete", 60, 59]
    assert any(warning.startswith("frame 5: the analysis process kept ending") for warning in verdict["warnings"])


def test_a_frame_that_ends_the_analysis_twice_is_passed_over_and_its_neighbours_are_not(start_trapped):
    daemon = start_trapped()
    frames = FRAMES.copy()
    frames[[5, 40], 0, 1] = 6666
    verdict = daemon.record(Series(frames))
    assert [verdict[key] for key in ("verdict", "written", "analysed", "skipped")] == ["complete", 60, 58, 2]
    assert "frame 5: the analysis process ended twice at this frame: it crashed (Aborted)" in verdict["warnings"]
    assert_rows(verdict, frames)
    assert np.flatnonzero(results(verdict, "image")["outcome"]).tolist() == [5, 40]
    assert results(verdict, "image")["outcome"][5] == 4
    assert verdict["statistics"]["frames"] == 58


def test_an_exception_in_a_plan_costs_only_the_results_of_its_stage(start_trapped, start_daemon):
    frames = numbered_frames(10, shape=(66, 101))
    verdict = start_trapped({"compute.workers": 2}).record(Series(frames))
    assert [verdict[key] for key in ("verdict", "written", "analysed", "skipped")] == ["complete", 10, 10, 0]
    assert "the trap is off: this plan is a trap" in verdict["warnings"]
    assert_rows(verdict, frames)
    undisturbed = start_daemon({"compute.device": "cpu"}).record(Series(frames, 8))
    with h5py.File(verdict["master_file"]) as master, h5py.File(undisturbed["master_file"]) as other:
        assert_same_findings(master, other)


def test_an_exception_in_setting_a_series_up_costs_only_its_results(start_trapped):
    daemon = start_trapped()
    subscriber = daemon.subscribe("results")
    frames = numbered_frames(10, shape=(65, 101))
    verdict = daemon.record(Series(frames))
    assert [verdict[key] for key in ("verdict", "written", "analysed", "skipped")] == ["complete", 10, 0, 10]
    assert any("no results are saved: std::bad_alloc" in warning for warning in verdict["warnings"])
    assert_rows(verdict, frames)
    assert subscriber.until_end()[0]["type"] == "start"
    assert daemon.record(Series(FRAMES, 8))["analysed"] == 60


def test_a_crash_in_the_work_on_the_whole_series_leaves_the_results_of_its_frames(start_trapped):
    daemon = start_trapped()
    daemon.do("prepare", name="crashes_at_the_end")
    verdict = daemon.record(Series(FRAMES))
    assert [verdict[key] for key in ("verdict", "analysed")] == ["complete", 60]
    assert any("the results of the whole series are absent" in warning for warning in verdict["warnings"])
    with (
        h5py.File(verdict["master_file"]) as master,
        h5py.File(daemon.record(Series(FRAMES, 8))["master_file"]) as other,
    ):
        assert_same_findings(master, other)


def burst(frames, damaged=()):
    """The messages of frames that the traps are slow at. A damaged chunk has sound framing, and nonsense inside."""
    frames[:, 0, 1] = SLOW
    series = Series(frames, encoding="raw" if not damaged else "bslz4")
    messages = series.messages()
    for number in damaged:
        chunk = bytearray(compress(frames[number], "bslz4"))
        chunk[16:60] = b"\xff" * 44
        messages[1 + number] = series.image(
            number, data={"threshold_1": array2d(frames[number], "bslz4", bytes(chunk))}
        )
    return messages


def test_a_burst_is_caught_up_with_after_it_is_stored(start_trapped):
    daemon = start_trapped({"input.buffer_MB": 1})
    frames = numbered_frames(200)
    daemon.send(*burst(frames))
    stored = daemon.do("wait", until="stored")["series"]
    assert stored["skipped"] > 50
    daemon.problem("to be analysed later")
    verdict = daemon.verdict()
    assert [verdict[key] for key in ("verdict", "written", "analysed", "skipped")] == ["complete", 200, 200, 0]
    assert results(verdict, "image")["pixel_sum"].tolist() == frames.sum(axis=(1, 2)).tolist()


@pytest.mark.parametrize("catch_up_s", [0, 0.3])
def test_frames_that_are_never_analysed_are_still_decoded(start_trapped, catch_up_s):
    daemon = start_trapped({"input.buffer_MB": 1, "analysis.catch_up_s": catch_up_s})
    frames = numbered_frames(200, shape=(100, 400))
    daemon.send(*burst(frames, damaged=[150, 199]))
    verdict = daemon.verdict()
    assert (verdict["verdict"], verdict["unusable"]) == ("incomplete", [[150, 150], [199, 199]])
    assert verdict["skipped"] > 50
    assert verdict["analysed"] + verdict["skipped"] == 198
    assert np.bincount(results(verdict, "image")["outcome"]).tolist() == [verdict["analysed"], verdict["skipped"], 0, 2]


def test_curves_are_those_of_an_undisturbed_run_with_their_buffer_and_monitor_values(start_daemon):
    daemon = start_daemon(SMALL | {"analysis.saxs.fit.frames": 2, "analysis.saxs.monitor.source": "command"})

    def record(frames, series_id, disturb, **saxs):
        daemon.do("prepare", saxs=saxs)
        series = Series(frames, series_id)
        daemon.send(series.start())
        for number in range(len(frames)):
            daemon.do("monitor", value=1 + number % 2)
            daemon.send(series.image(number))
            daemon.await_series(received=number + 1) if number + 1 < len(frames) else None
            if disturb and number in (2, 5):
                replace_analysis(daemon)
        return daemon.verdict()

    record(exposures([1, 2] * 2, particles=0), 1, False, role="buffer")
    frames = exposures([1, 2] * 4, seed=1)
    undisturbed = record(frames, 2, False)
    replace_analysis(daemon)
    disturbed = record(frames, 3, True)
    assert (disturbed["saxs"]["averaged"], disturbed["saxs"]["fits"]) == (8, 4)
    for group in ("saxs", "saxs/average", "saxs/fit"):
        expected = results(undisturbed, group)
        for name, values in results(disturbed, group).items():
            if "time" not in name and name != "analysis":
                np.testing.assert_array_equal(values, expected[name], err_msg=f"{group}/{name}")


def test_a_sample_keeps_its_buffer_though_another_is_measured_before_it_is_caught_up_with(start_daemon):
    daemon = start_daemon(SMALL | {"analysis.saxs.buffer": "latest"})
    daemon.do("prepare", name="before", saxs={"role": "buffer"})
    daemon.record(Series(exposures([1] * 4, particles=0), 1))
    series = Series(exposures([1] * 8, seed=1), 2)
    daemon.send(series.start(), *series.images(range(4)))
    daemon.await_series(analysed=4)
    replace_analysis(daemon)
    daemon.do("prepare", name="after", saxs={"role": "buffer"})
    daemon.send(*Series(exposures([3] * 4, particles=0), 3).messages())
    daemon.do("wait", series_id=3)
    daemon.send(*series.images(range(4, 8)))
    assert daemon.do("wait", series_id=2)["series"]["saxs"]["buffer"] == "before"


def test_frames_from_before_the_detector_moved_stay_out_of_the_beams_sums(start_daemon):
    daemon = start_daemon({"analysis.beam.enabled": True})
    series = Series(np.concatenate([rings_round(100, 90, 6), rings_round(130, 90, 2)]))
    daemon.send(series.start(), *series.images(range(6)))
    daemon.await_series(analysed=6)
    daemon.do("set", settings={"geometry": {"beam_center_px": [128, 91]}})
    replace_analysis(daemon)
    daemon.send(*series.images([6, 7]))
    beam = daemon.verdict()["beam"]
    assert (beam["frames"], beam["center_px"]) == (2, pytest.approx([130, 90], abs=0.2))


def test_a_grid_gets_its_answer_and_can_be_paired_across_kills(daemon):
    spots = np.array([[0, 0, 0], [0, 40, 30]])
    grid = {"size": [3, 2], "step_um": 10}
    first = daemon.do("prepare", grid=grid | {"angle_deg": 0})["run_id"]
    series = Series(stills(spots.ravel()))
    daemon.send(series.start(), *series.images(range(5)))
    daemon.await_series(analysed=5)
    replace_analysis(daemon)
    daemon.send(series.image(5))
    assert len(daemon.verdict()["grid"]["crystals"]) == 1
    replace_analysis(daemon)
    daemon.do("prepare", grid=grid | {"angle_deg": 90, "pair_with": first})
    assert daemon.record(Series(series.frames, 8))["grid"]["result"] == "crystal"


@pytest.mark.parametrize("beam", [False, True])
def test_the_results_of_frames_that_the_veto_dropped_outlast_a_kill(start_daemon, beam):
    daemon = start_daemon(DROP | {"analysis.beam.enabled": beam})
    series = Series(stills([0, 30, 0, 0, 30, 0]))
    daemon.send(series.start(), *series.images(range(4)))
    daemon.await_series(analysed=4)
    time.sleep(0.3)  # in which they reach the journal
    replace_analysis(daemon)
    daemon.send(*series.images([4, 5]))
    verdict = daemon.verdict()
    assert (verdict["analysed"], verdict["written"], verdict["statistics"]["frames"]) == (6, 2, 6)
    assert results(verdict, "image")["vetoed"].tolist() == [1, 0, 1, 1, 0, 1]
    assert any("the beam's sums lack 3 frames" in warning for warning in verdict["warnings"]) == beam


def test_a_series_that_is_not_saved_says_what_a_kill_has_cost(start_daemon):
    daemon = start_daemon({"writer.enabled": False})
    series = Series(FRAMES[:6])
    daemon.send(series.start(), *series.images(range(4)))
    daemon.await_series(analysed=4)
    replace_analysis(daemon)
    daemon.send(*series.images([4, 5]))
    verdict = daemon.verdict()
    assert (verdict["verdict"], verdict["analysed"], verdict["skipped"]) == ("complete", 2, 4)
    assert any("the results of 4 frames were lost" in warning for warning in verdict["warnings"])


@pytest.mark.parametrize("options", [[], ["--no-results"]])
def test_recover_makes_the_results_again(start_daemon, options):
    daemon = start_daemon({"analysis.spots.min_pixels": 4})
    undisturbed = daemon.record(Series(FRAMES, 1))
    series = Series(FRAMES, 2, number_of_images=61)
    daemon.send(series.start(), *series.images(range(60)))
    daemon.await_series(flushed=60)
    daemon.kill()
    said = run("recover", daemon.data, *options).stdout
    assert not list(daemon.data.glob("*.journal"))
    with h5py.File(daemon.data / "series_2_master.h5") as master, h5py.File(undisturbed["master_file"]) as other:
        if options:
            assert "without results" in said
            assert "MX" not in master["entry"]
        else:
            assert "60 analysed" in said
            assert_same_findings(master, other)


def test_recover_marks_the_vetoed_frames_and_says_that_the_rates_lack_them(start_daemon):
    daemon = start_daemon(DROP)
    series = Series(stills([0, 30, 0, 0, 30, 0]), number_of_images=7)
    daemon.send(series.start(), *series.images(range(6)))
    daemon.do("wait", flushed=6)
    daemon.kill()
    assert "the 4 vetoed frames have no results" in run("recover", daemon.data).stdout
    with h5py.File(daemon.data / "series_7_master.h5") as master:
        assert master["entry/image/vetoed"][()].tolist() == [1, 0, 1, 1, 0, 1]


def test_sums_that_a_rank_has_lost_are_named(start_job):
    job = start_job({"analysis.beam.enabled": True})
    series = Series(rings_round(100, 90, 12))
    job.send_to(0, series.start())
    job.deal(series, range(11))
    job.await_series(analysed=11)
    replace_analysis(job, pid_of=lambda job: job.of_ranks("analysis_process")[1]["pid"])
    job.deal(series, [11])
    assert any("the beam's sums lack 4 frames" in warning for warning in job.verdict()["warnings"])


@pytest.mark.parametrize("rank", [0, 1])
def test_a_ranks_analysis_can_be_killed_while_frames_come(start_job, rank):
    job = start_job()
    frames = numbered_frames(120)
    messages = Series(frames).messages()

    def send_steadily():
        for message in messages:
            job.send(message)
            time.sleep(0.015)

    sender = threading.Thread(target=send_steadily)
    sender.start()
    for _ in range(3):
        time.sleep(0.3)
        replace_analysis(job, pid_of=lambda job: job.of_ranks("analysis_process")[rank]["pid"])
    sender.join()
    assert_as_undisturbed(job, job.verdict(), frames)
