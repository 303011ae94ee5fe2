"""Ranks that are whole series apart in their shares of the stream."""

import os
import signal

import pytest
from harness import assert_rows, until
from ranks import pause
from stream import Series, encode, kept_messages, numbered_frames
from stream_v1 import SeriesV1


def assert_all_whole(job, sent):
    """Each series must be longer than the one before."""
    until(lambda: job.status()["totals"]["series"] >= len(sent))
    verdicts = sorted(job.do("history")["history"], key=lambda verdict: verdict["written"])
    assert [verdict["verdict"] for verdict in verdicts] == ["complete"] * len(sent)
    assert job.status()["totals"]["stray_messages"] == 0
    for verdict, series in zip(verdicts, sent, strict=True):
        assert_rows(verdict, series.frames)


@pytest.mark.parametrize("connections", [1, pytest.param(3, marks=pytest.mark.slow)])
def test_short_series_follow_each_other_without_waiting(start_job, connections):
    job = start_job({"input.end_grace_s": 600, "input.connections": connections}, one_socket=True)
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
    job.await_silence(rank, 2)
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
    job.await_silence(1, 2)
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
def test_a_recording_can_be_played_again(start_job):
    job = start_job(one_socket=True)
    series = Series(numbered_frames(10))
    for played in range(1, 4):
        verdict = job.record(series)
        assert verdict["verdict"] == "complete"
        assert_rows(verdict, series.frames)
        # Once every rank has passed on what was sent behind the end, that has come too.
        job.send(*[b"no message"] * job.ranks)
        until(lambda played=played: job.status()["totals"]["stray_messages"] == played * job.ranks)


@pytest.mark.slow
def test_a_start_is_found_behind_more_frames_of_an_aborted_series_than_its_rank_can_hold(start_job):
    job = start_job({"input.end_grace_s": 1, "input.buffer_MB": 1})
    aborted, series = Series(numbered_frames(30, shape=(200, 400)), encoding="raw"), Series(numbered_frames(6), 8)
    job.send(aborted.start(), aborted.image(0))
    job.await_series(received=1)
    job.do("abort")
    job.verdict()
    job.send_to(2, *aborted.images(range(1, 25)), series.start())
    job.send_to(1, *series.images([0, 1, 2]))
    job.send_to(0, *series.images([3, 4, 5]), series.end())
    verdict = job.verdict()
    assert (verdict["verdict"], job.status()["totals"]["stray_messages"]) == ("complete", 24)
    assert_rows(verdict, series.frames)


@pytest.mark.slow
def test_calibrations_stay_with_their_series(start_job):
    job = start_job()
    sent = [Series(numbered_frames(5 + number), number) for number in (1, 2)]
    first, second = (encode({"type": "calibration", "of": number}) for number in (1, 2))
    job.send(sent[0].start(), first, *sent[0].images(range(3)))
    job.await_series(written=3)
    pause(job.pids[1])
    job.send(*sent[0].messages()[4:], sent[1].start(), *[second] * 3, *sent[1].messages()[1:])
    job.await_series(written=5)
    os.kill(job.pids[1], signal.SIGCONT)
    assert_all_whole(job, sent)
    for number, expected in ((1, [first]), (2, [second] * 3)):
        assert [entry["message"] for entry in kept_messages(job.data / f"series_{number}_extra.cbor")] == expected
