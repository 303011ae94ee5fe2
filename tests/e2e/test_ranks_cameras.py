"""A camera's frames name no series, so they must reach rank 0's broker in order, and before later commands."""

import os
import signal

import pytest
from camera import frames_of, image, images
from harness import assert_rows, until
from ranks import pause

pytestmark = pytest.mark.slow


def marked(count, mark):
    frames = frames_of(count)
    frames[:, 0, 1] = mark
    return frames


def assert_complete(verdict, frames):
    assert verdict["verdict"] == "complete"
    assert_rows(verdict, frames)


def await_arrival(job, count):
    """At rank 0, from the other ranks. Its own count leaves out what waits."""
    until(lambda: sum(job.of_ranks("received")[1:]) == count)


@pytest.mark.parametrize(("paused", "grace_s"), [(True, 1), (False, 30)], ids=["paused", "behind a slow link"])
def test_a_cameras_frames_keep_their_series_when_their_rank_lags(start_job, paused, grace_s):
    """It must not look as if the camera had begun to count again."""
    job = start_job({"input.end_grace_s": grace_s, "analysis.azint.enabled": False})
    frames = frames_of(60)
    messages = images("array-1.0", frames)
    for late in (1, 2):
        job.do("prepare", frames=60, first_frame=0)
        if paused:
            pause(job.pids[late])
        for number, message in enumerate(messages):
            if paused or number % 3 != late:
                job.send_to(number % 3, message)
        if paused:
            job.await_silence(late, 2 * grace_s)
            os.kill(job.pids[late], signal.SIGCONT)
        else:
            until(lambda late=late: job.of_ranks("received")[3 - late] == 20 * late)
            job.send_to(late, *messages[late::3])
        verdict = job.verdict()
        assert (verdict["verdict"], verdict["warnings"]) == ("complete", [])
        assert_rows(verdict, frames)
    assert job.status()["totals"]["stray_messages"] == 0


@pytest.mark.parametrize("connections", [1, 2])
def test_series_of_any_length_follow_each_other_without_waiting(start_job, connections):
    job = start_job({"input.end_grace_s": 600, "input.connections": connections}, one_socket=True)
    for mark, count in enumerate([1, 1, 30, 300, 300] if connections > 1 else [1, 1, 2, 30, 300, 300]):
        frames = marked(count, mark)
        job.do("prepare", frames=count, first_frame=0)
        job.send(*images("array-1.0", frames))
        assert_complete(job.verdict(), frames)


def test_a_frame_that_comes_twice_holds_up_no_others(start_job):
    job = start_job({"input.end_grace_s": 600})
    frames = frames_of(24)
    messages = images("array-1.0", frames)
    job.do("prepare", frames=24, first_frame=0)
    job.send(*messages[:13], messages[11], *messages[13:])
    verdict = job.verdict()
    assert verdict["duplicates"] == 1
    assert_rows(verdict, frames)


def test_the_next_series_can_be_prepared_while_a_rank_lags(start_job):
    job = start_job({"input.end_grace_s": 1})
    sent = [marked(24, mark) for mark in (1, 2)]
    messages = images("array-1.0", sent[0])
    job.do("prepare", frames=24, first_frame=0)
    job.send(*messages[:9])
    job.await_series(written=9)
    pause(job.pids[1])
    job.send(*messages[9:])
    job.await_silence(1, 2)
    job.do("prepare", frames=24, first_frame=0)
    os.kill(job.pids[1], signal.SIGCONT)
    assert_complete(job.verdict(), sent[0])
    job.send(*images("array-1.0", sent[1]))
    assert_complete(job.verdict(), sent[1])


def test_frames_that_wait_for_other_ranks_count_as_having_come_before_a_command(start_job):
    job = start_job({"input.end_grace_s": 3})
    frames = frames_of(3)
    messages = images("adzmq", frames, 100)
    job.send_to(1, messages[0])
    await_arrival(job, 1)
    run_id = job.do("prepare")["run_id"]
    job.send_to(2, messages[1])
    job.send_to(1, messages[2])
    await_arrival(job, 3)
    assert job.do("end")["ended"] == [run_id]
    assert_rows(job.verdict(), frames[1:])
    assert job.status()["totals"]["stray_messages"] == 1


def test_a_series_can_be_aborted_while_the_camera_runs_on_and_loses_frames(start_job):
    job = start_job({"input.end_grace_s": 0.5})
    (frame,) = frames_of(1)
    numbers = iter(range(0, 10**9, 2))

    def runs_on():
        job.send_to(1, *(image("array-1.0", next(numbers), frame) for _ in range(5)))
        return job.status()

    job.do("prepare", first_frame=0)
    until(lambda: (runs_on()["series"] or {}).get("written"))
    assert len(job.do("abort")["aborted"]) == 1
    assert until(lambda: runs_on()["last_series"])["aborted"] is True
