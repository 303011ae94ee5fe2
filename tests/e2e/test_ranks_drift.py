"""Ranks that are whole series apart in their shares of the stream."""

import os
import signal
import time

import pytest
from camera import frames_of, images
from harness import assert_rows, until
from ranks import pause
from stream import Series, numbered_frames
from stream_v1 import SeriesV1


def assert_all_whole(job, sent):
    """Each series must be longer than the one before."""
    until(lambda: job.status()["totals"]["series"] >= len(sent))
    verdicts = sorted(job.do("history")["history"], key=lambda verdict: verdict["written"])
    assert [verdict["verdict"] for verdict in verdicts] == ["complete"] * len(sent)
    assert job.status()["totals"]["stray_messages"] == 0
    for verdict, series in zip(verdicts, sent, strict=True):
        assert_rows(verdict, series.frames)


def test_short_series_follow_each_other_without_waiting(start_job):
    job = start_job({"input.end_grace_s": 600}, one_socket=True)
    sent = [Series(numbered_frames(number), number) for number in range(1, 9)]
    for series in sent:
        job.send(*series.messages())
    assert_all_whole(job, sent)


@pytest.mark.slow
@pytest.mark.parametrize("rank", [1, 2])
@pytest.mark.parametrize("make", [Series, SeriesV1])
def test_a_rank_may_fall_behind_by_many_series_and_more_than_the_grace_time(start_job, make, rank):
    job = start_job({"input.end_grace_s": 1})
    sent = [make(numbered_frames(5 + number), number) for number in range(1, 9)]
    pause(job.pids[rank])
    for series in sent:
        job.send(*series.messages())
    time.sleep(2.5)
    os.kill(job.pids[rank], signal.SIGCONT)
    assert_all_whole(job, sent)


@pytest.mark.slow
def test_frames_that_fill_their_ranks_wait_for_a_start_that_is_held_up(start_job):
    job = start_job({"input.end_grace_s": 1, "input.buffer_MB": 1})
    series = Series(numbered_frames(36, shape=(200, 400)), encoding="raw")
    pause(job.pids[1])
    job.send_to(1, series.start())
    job.deal(series, range(36))
    job.problem("buffer")
    time.sleep(2)
    os.kill(job.pids[1], signal.SIGCONT)
    assert_all_whole(job, [series])


@pytest.mark.slow
def test_a_stream_v1_id_can_be_used_again_and_its_start_can_be_late(start_job):
    job = start_job()
    sent = [SeriesV1(numbered_frames(count), 7) for count in (6, 7, 8)]
    for series in sent:
        job.deal(series, range(len(series.frames)))
        job.send_to(1, series.start())
        job.verdict()
        job.send_to(2, series.end())
    assert_all_whole(job, sent)


@pytest.mark.slow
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
        time.sleep(2.5)
        if paused:
            os.kill(job.pids[late], signal.SIGCONT)
        else:
            job.send_to(late, *messages[late::3])
        verdict = job.verdict()
        assert (verdict["verdict"], verdict["warnings"]) == ("complete", [])
        assert_rows(verdict, frames)
    assert job.status()["totals"]["stray_messages"] == 0
