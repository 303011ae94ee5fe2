"""Ranks that are stopped, paused or killed."""

import os
import signal
import subprocess

import h5py
import pytest
from harness import PATIENCE_S, assert_rows, run, until
from ranks import assert_shared_out, pause, state_and_session
from stream import Series, kept_messages, numbered_frames

pytestmark = pytest.mark.slow


def begin(job, count, announced):
    """A series of which `count` frames are written."""
    series = Series(numbered_frames(announced))
    job.send_to(0, series.start())
    job.deal(series, range(count))
    return series, job.await_series(written=count)


def unfinished_files(job):
    return sorted(path.name for path in job.data.iterdir() if path.suffix in (".journal", ".lock"))


def hand_over(job, rank, messages):
    """Sends them, and waits until the rank has read them. For when there is no status to ask."""
    push = job.pushes[rank]
    push.copy_threshold = 0
    for message in messages:
        push.send(message, copy=False, track=True).wait(PATIENCE_S)
    port = push.last_endpoint.decode().rpartition(":")[2]
    link = ["ss", "-Htn", "state", "established", f"sport = :{port} or dport = :{port}"]
    until(lambda: {size for end in subprocess.check_output(link).splitlines() for size in end.split()[:2]} == {b"0"})


@pytest.mark.parametrize("rank", [None, 0, 2], ids=["SIGUSR1 to mpirun", "SIGTERM to rank 0", "SIGTERM to rank 2"])
def test_a_stop_within_a_series_gives_it_its_verdict(start_job, rank):
    job = start_job({"writer.frames_per_file": 8})
    results = job.subscribe("results")
    series = Series(numbered_frames(30), number_of_images=100)
    job.send_to(1, series.start())
    job.deal(series, range(30))
    job.await_series(received=30)
    if rank is None:
        job.process.send_signal(signal.SIGUSR1)
    else:
        os.kill(job.pids[rank], signal.SIGTERM)
    assert job.exit_code() == 0, job.log.read_text()
    end = results.until_end()[-1]
    assert (end["verdict"], end["written"], end["analysed"], end["missing"]) == ("incomplete", 30, 30, [[30, 99]])
    assert_rows(end, series.frames)
    assert_shared_out(end["master_file"])
    assert unfinished_files(job) == []


def test_a_paused_rank_is_named_and_loses_nothing(start_job):
    job = start_job({"writer.frames_per_file": 4, "input.stalled_after_s": 600})
    series, _ = begin(job, 3, 12)
    pause(job.pids[1])
    job.deal(series, range(3, 12))
    job.await_series(written=9)
    assert job.problem("silent").startswith("rank 1 (")
    assert [seconds >= 5 for seconds in job.of_ranks("silent_s")] == [False, True, False]

    os.kill(job.pids[1], signal.SIGCONT)
    verdict = job.verdict()
    assert (verdict["verdict"], verdict["analysed"]) == ("complete", 12)
    assert_rows(verdict, series.frames)
    until(lambda: job.status()["problems"] == [])


def test_when_rank_0_dies_the_others_save_what_they_hold_and_recovery_finishes_the_series(start_job):
    job = start_job({"writer.frames_per_file": 4})
    series, running = begin(job, 9, 20)
    pause(job.pids[0])
    held = {1: series.images([10, 13]), 2: series.images([11])}
    for rank, messages in held.items():
        hand_over(job, rank, messages)
    os.kill(job.pids[0], signal.SIGKILL)
    assert job.exit_code() != 0
    saved = [[entry["message"] for entry in kept_messages(path)] for path in job.data.glob("recovery_*.cbor")]
    assert sorted(map(sorted, saved)) == sorted(map(sorted, held.values()))

    assert "9 written" in run("recover", job.data).stdout
    assert_rows(running, series.frames[:9])
    assert_shared_out(running["master_file"])
    with h5py.File(running["master_file"]) as master:
        assert master["entry/beambroker/missing"][()].tolist() == [[9, 19]]
    assert unfinished_files(job) == []


def test_recovery_leaves_a_series_alone_while_any_rank_lives(start_job):
    job = start_job()
    series, running = begin(job, 6, 10)
    unfinished = unfinished_files(job)
    assert {"series_7_part_000001_rank2.journal", "series_7_rank2.lock"} <= set(unfinished)
    for pid in (job.process.pid, *job.pids):  # the launcher, so that it does not end the last rank
        pause(pid)
    for pid in job.pids[:2]:
        os.kill(pid, signal.SIGKILL)
    until(
        lambda: all(
            os.listdir(f"/proc/{pid}/task") == [str(pid)] and state_and_session(pid)[0] == "Z" for pid in job.pids[:2]
        )
    )
    assert "still being written by rank 2" in run("recover", job.data, code=1).stderr
    assert unfinished_files(job) == unfinished

    os.kill(job.pids[2], signal.SIGKILL)
    job.process.send_signal(signal.SIGCONT)
    assert job.exit_code() != 0
    assert "6 written" in run("recover", job.data).stdout
    assert_rows(running, series.frames[:6])
