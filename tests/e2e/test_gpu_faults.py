"""Real CUDA errors in the running daemon. tests/gpu/faults.cu says how they are caused."""

import os
import signal
import time

import h5py
import pytest
from harness import BINARY, PATIENCE_S, assert_rows, until
from reference import assert_same_findings
from stream import Series, numbered_frames

pytestmark = pytest.mark.usefixtures("gpu")

RECOVERABLE, STICKY = signal.SIGUSR1, signal.SIGUSR2
FRAMES = numbered_frames(20)
ON_GPU = {"compute.device": "gpu", "compute.workers": 2, "compute.fft_backend": "fftw"}


@pytest.fixture
def start_faulty(start_daemon):
    return lambda settings=None: start_daemon(ON_GPU | (settings or {}), binary=BINARY.with_name("beambroker-faulty"))


def analyse(daemon, series, numbers):
    """Sends these frames, and waits for their results."""
    wanted = daemon.status()["totals"]["analysed"] + len(numbers)
    daemon.send(*series.images(numbers))
    until(lambda: daemon.status()["totals"]["analysed"] == wanted)


def fail_at_frame_5(daemon, series, fault):
    daemon.send(series.start())
    analyse(daemon, series, range(5))
    os.kill(daemon.status()["analysis_process"]["pid"], fault)
    analyse(daemon, series, [5])


def assert_whole(verdict, on_gpu):
    assert [verdict[key] for key in ("verdict", "written", "analysed")] == ["complete", 20, 20]
    assert_rows(verdict, FRAMES)
    with h5py.File(verdict["master_file"]) as master:
        assert master["entry/image/on_gpu"][()].tolist() == on_gpu


def test_a_recoverable_and_then_a_sticky_error_cost_no_frame_and_no_result(start_faulty):
    daemon = start_faulty()
    sound = daemon.record(Series(FRAMES, 1))
    assert_whole(sound, [1] * 20)
    assert daemon.status()["health"] == "ok"

    series = Series(FRAMES, 2)
    fail_at_frame_5(daemon, series, RECOVERABLE)
    assert "out of memory" in daemon.problem("a frame was analysed on the CPU")
    status = daemon.status()
    assert (status["health"], status["compute"]["device"]) == ("warning", "gpu")
    daemon.send(*series.images(range(6, 20)), series.end())
    recovered = daemon.verdict()
    assert_whole(recovered, [1] * 5 + [0] + [1] * 14)
    # An error that was left pending would make a later frame fall back too.
    assert {name: count for name, count in daemon.status()["fallbacks"].items() if count} == {"analysis": 1}

    series = Series(FRAMES, 3)
    fail_at_frame_5(daemon, series, STICKY)
    began = time.monotonic()
    assert "illegal memory access" in daemon.problem("the analysis process is replaced")
    analyse(daemon, series, [6])
    back_s = time.monotonic() - began
    print(f"back on the GPU after {back_s:.2f} s")
    assert back_s < 5
    daemon.send(*series.images(range(7, 20)), series.end())
    replaced = daemon.verdict()
    with h5py.File(replaced["master_file"]) as master:
        at_fault = master["entry/image/on_gpu"][5]  # the CPU may have been quicker than the end of the process
    assert_whole(replaced, [1] * 5 + [at_fault] + [1] * 14)
    status = daemon.status()
    assert (status["health"], status["compute"]["device"], status["analysis_process"]["restarts"]) == (
        "warning",
        "gpu",
        1,
    )
    for verdict in (recovered, replaced):
        with h5py.File(verdict["master_file"]) as master, h5py.File(sound["master_file"]) as other:
            assert_same_findings(master, other)


@pytest.mark.parametrize("by_itself", [False, True], ids=["command", "setting"])
def test_a_gpu_that_keeps_failing_is_given_up_until_a_restart_that_waits_for_the_open_series(start_faulty, by_itself):
    daemon = start_faulty({"compute.restart_on_gpu_loss": by_itself})
    for restarts in range(1, 6):
        if restarts == 5:
            series = Series(FRAMES, 1)
            daemon.send(series.start())
        daemon.do("set", settings={"analysis": {"spots": {"min_pixels": 2}}})  # which waits for the process
        os.kill(daemon.status()["analysis_process"]["pid"], signal.SIGSEGV)
        until(lambda: daemon.status()["analysis_process"]["restarts"] == restarts)  # noqa: B023
    daemon.problem("the GPU is lost")
    assert daemon.status()["health"] == "degraded"
    if not by_itself:
        assert not daemon.status()["restart_pending"]
        assert daemon.do("restart")["waiting_for_series"]
    until(lambda: daemon.status()["restart_pending"])
    assert "about to restart" in daemon.refusal("prepare", name="next")

    analyse(daemon, series, range(19))
    time.sleep(3 * daemon.settings["input.end_grace_s"])  # in which nothing may happen
    assert daemon.status()["state"] == "receiving"
    daemon.send(series.image(19))  # no end follows: there may be nobody left to take it
    assert daemon.process.wait(PATIENCE_S) == 75, daemon.log.read_text()

    (path,) = daemon.data.glob("*_master.h5")
    assert_rows({"master_file": path}, FRAMES)
    with h5py.File(path) as master:
        assert master["entry/image/on_gpu"][()].tolist() == [0] * 20
    again = start_faulty()
    assert_whole(again.record(Series(FRAMES, 2)), [1] * 20)
    assert again.status()["health"] == "ok"
