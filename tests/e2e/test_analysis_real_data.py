"""Real stills come at a steady rate while the analysis is made to fail. Nothing may differ from a quiet series."""

import contextlib
import os
import re
import resource
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pytest
from crystals import THAUMATIN
from harness import BINARY, process, until
from ranks import sorted_rows
from reference import assert_same_findings
from stream import Series, array2d
from test_analysis_process import analysis_pid, replace_analysis

pytestmark = pytest.mark.slow

INDEXING = {"analysis.index.enabled": True, "analysis.index.unit_cell": THAUMATIN, "analysis.spots.min_pixels": 3}
FRAMES = 28
# The whole minute is for a check by hand. The daemon's own limits for these are under 10 s.
OUTAGE_S = float(os.environ.get("BEAMBROKER_TEST_OUTAGE_S", "10"))


class Stills:
    """The seven frames, again and again."""

    def __init__(self, master):
        detector = master["entry/instrument/detector"]
        self.frames = master["entry/data/data"][()]
        self.chunks = [master["entry/data/data_000001"].id.read_direct_chunk((row, 0, 0))[1] for row in range(7)]
        x, y, distance = (detector[name][()] for name in ("beam_center_x", "beam_center_y", "distance"))
        self.fields = {
            "number_of_images": FRAMES,
            "pixel_size_x": 172e-6,
            "pixel_size_y": 172e-6,
            "beam_center_x": float(x),
            "beam_center_y": float(y),
            "detector_translation": [float(x) * 172e-6, float(y) * 172e-6, -float(distance)],
            "incident_wavelength": float(master["entry/instrument/beam/incident_wavelength"][()]),
        }

    def image(self, series, number):
        return series.image(number, data={"threshold_1": array2d(self.frames[0], "bslz4", self.chunks[number % 7])})

    def send(self, daemon, series_id, seconds):
        """Gives the longest that a frame took to be written."""
        series = Series(self.frames, series_id, **self.fields)
        written = daemon.status()["totals"]["written"]
        daemon.send(series.start())
        began, longest_s = time.monotonic(), 0
        for number in range(FRAMES):
            time.sleep(max(began + seconds * number / (FRAMES - 1) - time.monotonic(), 0))
            sent = time.monotonic()
            daemon.send(self.image(series, number))
            until(lambda: daemon.status()["totals"]["written"] > written + number)  # noqa: B023
            longest_s = max(longest_s, time.monotonic() - sent)
        daemon.send(series.end())
        return longest_s


@pytest.fixture
def stills(thaumatin, tmp_path):
    with process(tmp_path / "source", *thaumatin, settings={"analysis.spots.enabled": False}) as master:
        return Stills(master)


def test_a_burst_at_three_times_the_cpus_rate_is_all_analysed_in_the_end(start_daemon, stills):
    daemon = start_daemon(INDEXING | {"compute.device": "cpu", "compute.workers": 1, "input.buffer_MB": 60})
    stills.send(daemon, 1, 0)
    with h5py.File(daemon.verdict()["master_file"]) as master:
        frame_s = float(np.mean(sum(step[7:] for step in master["entry/profiling"].values())))
    series = Series(stills.frames, 2, **stills.fields | {"number_of_images": 105})
    daemon.send(series.start())
    began = time.monotonic()
    for number in range(105):
        time.sleep(max(began + number * frame_s / 3 - time.monotonic(), 0))
        daemon.send(stills.image(series, number))
    print(f"{105 / (time.monotonic() - began):.1f} frames/s were sent, and the CPU takes {1 / frame_s:.1f}")
    daemon.problem("to be analysed later")
    verdict = daemon.verdict()
    assert [verdict[key] for key in ("verdict", "written", "analysed", "skipped")] == ["complete", 105, 105, 0]
    assert verdict["statistics"]["indexed"] == 90


def kill_20_times(daemon, disk):
    for _ in range(20):
        time.sleep(0.2)
        replace_analysis(daemon)


def await_analysis(daemon):
    until(lambda: "nothing is analysed" not in str(daemon.status()["problems"]))


def stop(daemon, disk):
    """Each successor is stopped too."""
    began = time.monotonic()
    while time.monotonic() - began < OUTAGE_S:
        await_analysis(daemon)
        replace_analysis(daemon, signal.SIGSTOP)


def refuse_memory(daemon, disk):
    """To a new process, since one that has its tables may need no more."""
    while not re.search("ran out of memory|could not map the memory", str(daemon.status()["problems"])):
        with contextlib.suppress(ProcessLookupError):
            replace_analysis(daemon)
            await_analysis(daemon)
            resource.prlimit(analysis_pid(daemon), resource.RLIMIT_AS, (1, 1))
        time.sleep(1)


def stall_results(daemon, disk):
    with disk.stalling("write", "_results.h5"):
        time.sleep(OUTAGE_S)


def test_whatever_befalls_the_analysis_the_frames_and_results_are_those_of_a_quiet_series(start_daemon, disk, stills):
    daemon = start_daemon(INDEXING, env=disk.env)
    stills.send(daemon, 1, 0)
    quiet = daemon.verdict()
    assert quiet["statistics"]["indexed"] == FRAMES * 6 // 7

    def check(name, verdict, longest_s):
        print(f"{name}: {verdict['verdict']}, {verdict['analysed']} analysed, written within {longest_s:.2f} s")
        assert [verdict[key] for key in ("verdict", "written", "analysed")] == ["complete", FRAMES, FRAMES]
        assert longest_s < 3  # a process that is stopped would cost 4 s
        with h5py.File(verdict["master_file"]) as master, h5py.File(quiet["master_file"]) as other:
            frames = master["entry/data/data_000001"].id
            for row in range(FRAMES):
                assert frames.read_direct_chunk((row, 0, 0))[1] == stills.chunks[row % 7]
            assert_same_findings(master, other)
            np.testing.assert_equal(sorted_rows(master["entry/reflections"]), sorted_rows(other["entry/reflections"]))

    for series_id, disturb in enumerate((kill_20_times, stop, refuse_memory, stall_results), 2):
        with ThreadPoolExecutor() as threads:
            disturbance = threads.submit(disturb, daemon, disk)
            longest_s = stills.send(daemon, series_id, OUTAGE_S if disturb in (stop, stall_results) else 10)
            disturbance.result()
        verdict = daemon.verdict()
        check(disturb.__name__, verdict, longest_s)
        assert verdict["warnings"] == quiet["warnings"]
    assert daemon.status()["analysis_process"]["restarts"] >= 24

    trapped = start_daemon(INDEXING, binary=BINARY.with_name("beambroker-example"), env=os.environ | {"TRAPS": "1"})
    longest_s = stills.send(trapped, 9, 3)
    verdict = trapped.verdict()
    check("an exception in the plan", verdict, longest_s)
    assert "the trap is off: this plan is a trap" in verdict["warnings"]
