"""Real CUDA errors in the running daemon. tests/gpu/faults.cu says how they are caused."""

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
LOST_AT_5 = [1] * 5 + [0] * 15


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
    daemon.process.send_signal(fault)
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
    status = daemon.status()
    assert (status["health"], status["compute"]["device"]) == ("warning", "gpu")
    assert "out of memory" in daemon.problem("a frame was analysed on the CPU")
    daemon.send(*series.images(range(6, 20)), series.end())
    recovered = daemon.verdict()
    assert_whole(recovered, [1] * 5 + [0] + [1] * 14)
    # An error that was left pending would make a later frame fall back too.
    assert {name: count for name, count in daemon.status()["fallbacks"].items() if count} == {"analysis": 1}

    series = Series(FRAMES, 3)
    fail_at_frame_5(daemon, series, STICKY)
    status = daemon.status()
    assert (status["health"], status["compute"]["device"]) == ("degraded", "cpu")
    assert "illegal memory access" in daemon.problem("the GPU is lost")
    daemon.send(*series.images(range(6, 20)), series.end())
    lost = daemon.verdict()
    assert_whole(lost, LOST_AT_5)

    after = daemon.record(Series(FRAMES, 4))
    assert_whole(after, [0] * 20)
    status = daemon.status()
    assert (status["health"], status["restart_pending"]) == ("degraded", False)
    for verdict in (recovered, lost, after):
        with h5py.File(verdict["master_file"]) as master, h5py.File(sound["master_file"]) as other:
            assert_same_findings(master, other)


@pytest.mark.parametrize("by_itself", [False, True], ids=["command", "setting"])
def test_a_lost_gpu_comes_back_by_a_restart_that_waits_for_the_open_series(start_faulty, by_itself):
    daemon = start_faulty({"compute.restart_on_gpu_loss": by_itself})
    series = Series(FRAMES, 1)
    fail_at_frame_5(daemon, series, STICKY)
    daemon.problem("illegal memory access")
    if not by_itself:
        assert not daemon.status()["restart_pending"]
        assert daemon.do("restart")["waiting_for_series"]
    until(lambda: daemon.status()["restart_pending"])
    assert "about to restart" in daemon.refusal("prepare", name="next")

    analyse(daemon, series, range(6, 19))
    time.sleep(3 * daemon.settings["input.end_grace_s"])  # in which nothing may happen
    assert daemon.status()["state"] == "receiving"
    daemon.send(series.image(19))  # no end follows: there may be nobody left to take it
    assert daemon.process.wait(PATIENCE_S) == 75, daemon.log.read_text()

    (path,) = daemon.data.glob("*_master.h5")
    assert_rows({"master_file": path}, FRAMES)
    with h5py.File(path) as master:
        assert master["entry/image/on_gpu"][()].tolist() == LOST_AT_5
        again = start_faulty()
        sound = again.record(Series(FRAMES, 2))
        assert_whole(sound, [1] * 20)
        assert again.status()["health"] == "ok"
        with h5py.File(sound["master_file"]) as other:
            assert_same_findings(master, other)
