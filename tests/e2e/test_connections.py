"""One process puts the messages of several connections back in order, and never waits for one for ever."""

import contextlib
import time

import camera
import numpy as np
import pytest
import zmq
from harness import assert_rows, open_socket, until
from stream import Series, numbered_frames


@pytest.fixture
def two_senders(start_daemon):
    """Gives a daemon with two endpoints, and the socket behind each."""
    with contextlib.ExitStack() as stack:
        senders = [stack.enter_context(open_socket(zmq.PUSH)) for _ in range(2)]
        for sender in senders:
            sender.bind("tcp://127.0.0.1:*")
        endpoints = [sender.last_endpoint.decode() for sender in senders]
        yield lambda settings: (start_daemon({"input.endpoints": endpoints} | settings), *senders)


def test_frames_wait_for_their_start_while_its_connection_is_busy_with_the_series_before(two_senders):
    daemon, slow, quick = two_senders({"input.end_grace_s": 1})
    first, second = Series(numbered_frames(25)), Series(numbered_frames(2), series_id=8)
    slow.send(first.start())
    quick.send(second.image(0))
    for message in first.images(range(25)):
        time.sleep(0.1)
        slow.send(message)
    for message in (first.end(), second.start(), second.image(1), second.end()):
        slow.send(message)
    until(lambda: daemon.status()["totals"]["series"] == 2)
    assert_rows(daemon.status()["last_series"], second.frames)
    assert daemon.status()["totals"]["stray_messages"] == 0


def test_a_second_senders_series_is_saved_while_the_first_goes_on(two_senders):
    daemon, one, other = two_senders({"input.end_grace_s": 1})
    long, short = Series(numbered_frames(1000)), Series(numbered_frames(2), series_id=3)
    one.send(long.start())
    daemon.await_series(series_id=7)
    for message in short.messages():
        other.send(message)
    for number in range(999):
        one.send(long.image(number))
        time.sleep(0.02)
        if verdict := daemon.status()["last_series"]:
            break
    assert verdict["series_id"] == 3
    assert_rows(verdict, short.frames)


def test_frames_that_wait_for_an_idle_connection_do_not_jam_the_buffer(two_senders):
    daemon, busy, _ = two_senders({"input.buffer_MB": 1, "input.end_grace_s": 2})
    frames = np.random.default_rng(0).integers(0, 60000, (20, 300, 400), "uint16")
    daemon.do("prepare", frames=20, first_frame=0)
    for message in camera.images("array-1.0", frames, lost=[1]):
        busy.send_multipart(message)
    assert_rows(daemon.verdict(), frames, lost=[1])
