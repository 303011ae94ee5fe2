"""Each acquisition gets one verdict of its own, whenever its messages come and however often its ids are used."""

import datetime
import socket
import time

import numpy as np
import pytest
import zmq
from harness import PATIENCE_S, assert_rows, free_endpoint, until
from stream import Series, accept_as_push, numbered_frames, on_the_wire
from stream_v1 import SeriesV1

LATER = datetime.datetime(2024, 5, 6, 7, 9, 0, tzinfo=datetime.timezone.utc)
RESTART_CODE = 75


def two_with_the_same_ids(**fields):
    first = Series(numbered_frames(2), user_data={"filename": "a"})
    second = Series(first.frames + 1, **first.start_fields | fields)
    second.key = first.key
    return first, second


def last_two(daemon):
    daemon.verdict()
    daemon.verdict()
    return daemon.do("history")["history"][1::-1]


@pytest.mark.parametrize(
    "fields",
    [
        {"user_data": {"filename": "b"}, "arm_date": LATER},
        {"user_data": {"filename": "b"}},
        {"arm_date": LATER},
        {"user_data": {"filename": "a", "sample": "another"}},
        {"count_time": 0.005},
        {"goniometer": {"omega": {"start": 90, "increment": 0.1}}},
        {},
    ],
    ids=lambda fields: " and ".join(fields) or "nothing but the pixels",
)
def test_a_sender_that_begins_again_with_the_same_ids_makes_two_series(daemon, fields):
    first, second = two_with_the_same_ids(**fields)
    daemon.send(first.start(), first.image(0), *second.messages())
    cut_short, whole = last_two(daemon)
    assert (cut_short["verdict"], cut_short["missing"], whole["verdict"]) == ("incomplete", [[1, 1]], "complete")
    assert_rows(cut_short, first.frames[:1])
    assert_rows(whole, second.frames)


def test_on_several_ranks_too(start_job):
    job = start_job()
    first, second = two_with_the_same_ids(arm_date=LATER)
    job.send_to(1, first.start(), first.image(0), *second.messages())
    cut_short, whole = last_two(job)
    assert_rows(cut_short, first.frames[:1])
    assert_rows(whole, second.frames)


def test_a_start_that_each_output_repeats_with_its_own_number_is_one_series(daemon):
    first, copy = two_with_the_same_ids(user_data={"filename": "a", "socket_number": 1})
    first.start_fields["user_data"] = {"filename": "a", "socket_number": 0}
    daemon.send(first.start(), first.image(0), copy.start(), first.image(0), first.image(1))
    verdict = daemon.verdict()
    assert (verdict["verdict"], verdict["duplicates"], daemon.status()["series"]) == ("complete", 1, None)


def test_another_start_with_a_closed_series_ids_gets_a_verdict_even_without_frames(daemon):
    first, second = two_with_the_same_ids(arm_date=LATER)
    daemon.record(first)
    daemon.send(second.start(), second.end())
    assert daemon.verdict()["missing"] == [[0, 1]]


@pytest.mark.parametrize("kind", [Series, SeriesV1])
def test_an_end_that_is_seconds_ahead_of_its_start_still_ends_the_series(daemon, kind):
    series = kind(numbered_frames(3))
    daemon.send(series.end())
    time.sleep(2)
    daemon.send(series.start(), series.image(0), series.image(2))
    verdict = daemon.verdict()
    assert (verdict["verdict"], verdict["missing"]) == ("incomplete", [[1, 1]])


@pytest.mark.parametrize("kind", [Series, SeriesV1])
def test_also_if_the_ids_were_used_before(daemon, kind):
    series = kind(numbered_frames(3))
    daemon.record(series)
    daemon.send(series.end())
    time.sleep(2)
    daemon.send(series.start(), series.image(0), series.image(2))
    assert daemon.verdict()["missing"] == [[1, 1]]


@pytest.mark.parametrize("kind", [Series, SeriesV1])
def test_an_old_end_does_not_close_a_series_that_waits_for_its_trigger(daemon, kind):
    series = kind(numbered_frames(3))
    daemon.send(series.end())
    time.sleep(1)
    daemon.send(series.start())
    time.sleep(1.5)
    daemon.send(*series.messages()[1:])
    assert daemon.verdict()["verdict"] == "complete"


def test_the_end_of_a_series_whose_start_was_missed_does_not_end_the_next_with_its_number(daemon):
    series = SeriesV1(numbered_frames(3))
    daemon.send(series.image(2), series.end())
    daemon.problem("start never came")
    time.sleep(0.2)
    daemon.send(series.start(), series.image(0))
    time.sleep(1)
    daemon.send(series.image(1), series.image(2))
    assert daemon.verdict()["verdict"] == "complete"


@pytest.mark.parametrize("bind", [False, True])
def test_a_series_that_starts_as_the_daemon_goes_is_whole_in_the_next_process(start_daemon, bind):
    settings = {"input.bind": bind}
    endpoint = free_endpoint()
    leaving = start_daemon(settings, source=endpoint)
    push = leaving.push
    push.connect(endpoint) if bind else push.bind(endpoint)
    until(lambda: leaving.status()["input"][0]["connected"])
    series = Series(numbered_frames(3))
    waiting = series.messages()
    leaving.do("restart")
    until(lambda: "stopping" in leaving.log.read_text())
    if push.poll(0, zmq.POLLOUT):
        push.send(waiting.pop(0))
    assert leaving.process.wait(PATIENCE_S) == RESTART_CODE

    daemon = start_daemon(settings, source=endpoint)
    until(lambda: daemon.status()["input"][0]["connected"])
    leaving.send(*waiting)
    assert list(daemon.data.glob("series_7_2*")) == []
    assert_rows(daemon.do("wait", series_id=7, timeout_s=10)["series"], series.frames)


def test_a_restart_waits_for_a_start_that_is_still_on_the_wire(start_daemon):
    series = Series(numbered_frames(3))
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(PATIENCE_S)
        daemon = start_daemon(source=f"tcp://127.0.0.1:{server.getsockname()[1]}")
        with accept_as_push(server) as peer:
            peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            daemon.do("restart")
            for piece in np.array_split(np.frombuffer(on_the_wire(series.start()), "uint8"), 300):
                peer.sendall(piece)
                time.sleep(0.01)
            peer.sendall(b"".join(map(on_the_wire, series.messages()[1:])))
            verdict = daemon.verdict()
            assert daemon.process.wait(PATIENCE_S) == RESTART_CODE
    assert verdict["verdict"] == "complete"
    assert_rows(verdict, series.frames)
