"""What happens between the detector and the daemon: silence, thieves, lost links, the relay and SIMPLON."""

import ctypes
import json
import socket
import struct
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import h5py
import pytest
import zmq
from harness import PATIENCE_S, assert_rows, monitor_of, open_socket, run, until
from stream import Series, accept_as_push, kept_messages, numbered_frames, on_the_wire
from stream_v1 import SeriesV1
from zmq.utils.monitor import recv_monitor_message


def next_event(monitor):
    assert monitor.poll(PATIENCE_S * 1000)
    return recv_monitor_message(monitor)


def test_a_lost_frame_is_named_everywhere_and_the_next_keeps_its_angle(daemon):
    results = daemon.subscribe("results")
    series = Series(numbered_frames(10), goniometer={"omega": {"start": 20, "increment": 2}})
    daemon.send(series.start(), *series.images([0, 1, 2, 3, 4, 5, 7, 8, 9]), series.end())
    end = results.until_end()[-1]
    assert end["missing"] == daemon.status()["last_series"]["missing"] == [[6, 6]]
    assert (end["verdict"], end["missing_frames"], end["warnings"]) == ("incomplete", 1, [])
    assert_rows(end, series.frames, lost=[6])
    with h5py.File(end["master_file"]) as master:
        assert master["entry/sample/transformations/omega"][7] == 34


def test_interleaved_series_with_one_number_are_never_mixed(start_daemon):
    daemon = start_daemon({"input.end_grace_s": 60})
    one, other = Series(numbered_frames(4), user_data="one"), Series(numbered_frames(5), user_data="other")
    daemon.send(one.start(), other.start(), other.image(4))
    for number in range(4):
        daemon.send(other.image(number), one.image(3 - number))
    assert_rows(daemon.do("wait", name="one")["series"], one.frames)
    assert_rows(daemon.do("wait", name="other")["series"], other.frames)


def test_a_new_start_ends_a_stuck_series_and_its_late_frames_are_saved(start_daemon):
    daemon = start_daemon({"input.end_grace_s": 1})
    old, new = Series(numbered_frames(10), 7), Series(numbered_frames(3), 8)
    daemon.send(old.start(), *old.images(range(3)), new.start(), old.image(3), *new.images(range(3)), new.end())
    assert_rows(daemon.do("wait", series_id=8)["series"], new.frames)
    verdict = daemon.do("wait", series_id=7)["series"]
    assert (verdict["verdict"], verdict["missing"]) == ("incomplete", [[4, 9]])
    assert_rows(verdict, old.frames[:4])
    daemon.send(old.image(4))
    daemon.problem("its series had closed")
    assert kept_messages(next(daemon.data.glob("recovery_*")))[0]["message"] == old.image(4)


def test_one_start_too_many_closes_the_oldest_series(start_daemon):
    daemon = start_daemon({"input.end_grace_s": 3600})
    daemon.send(*(Series(numbered_frames(1), number).start() for number in range(33)))
    assert daemon.verdict()["series_id"] == 0
    until(lambda: daemon.status()["unfinished_series"] == 32)


def test_silence_is_shown_as_a_stall_and_the_series_stays_open(start_daemon):
    daemon = start_daemon({"input.stalled_after_s": 0.2})
    series = Series(numbered_frames(4))
    daemon.send(series.start(), *series.images([0, 2]))
    assert "missing so far: 1" in daemon.problem("after 2 frames of 4")
    until(lambda: daemon.status()["state"] == "stalled")
    daemon.send(*series.images([1, 3]))
    assert daemon.verdict()["verdict"] == "complete"
    until(lambda: (daemon.status()["state"], daemon.status()["problems"]) == ("idle", []))

    daemon.send(Series(series.frames, 8, frame_time=600).start())
    assert daemon.ask({"command": "wait", "series_id": 8, "timeout_s": 0.6})["timed_out"]
    assert daemon.status()["state"] == "receiving"


def test_a_second_consumer_is_suspected(daemon):
    series = Series(numbered_frames(20))
    daemon.send(series.start())
    with open_socket(zmq.PULL) as thief:
        thief.connect(daemon.push.last_endpoint)
        while not thief.poll(20):
            daemon.send(series.start())
        daemon.send(*series.images(range(20)), series.end(), series.end())
        verdict = daemon.verdict()
    assert (verdict["verdict"], verdict["received"], len(verdict["missing"])) == ("incomplete", 10, 10)
    assert "a second consumer may be connected" in verdict["warnings"][0]
    assert "series 7" in daemon.problem("second consumer")


@pytest.mark.parametrize("large", ["start", "frame", "nonsense"])
def test_a_message_past_the_limit_costs_nothing_that_is_queued_behind_it(start_daemon, large):
    daemon = start_daemon({"input.max_message_MB": 1})
    padding = "x" * 2_000_000
    series = Series(numbered_frames(4), user_data={"note": padding} if large == "start" else None)
    messages = series.messages()
    if large == "frame":
        messages[2] = series.image(1, user_data=padding)
    if large == "nonsense":
        messages.insert(0, padding.encode())
    daemon.send(*messages)
    verdict = daemon.verdict()
    assert (verdict["verdict"], verdict["skipped"]) == ("complete", large == "frame")
    assert_rows(verdict, series.frames)
    daemon.problem("is larger than input.max_message_MB")
    daemon.stop()
    kept = [entry["message"] for path in daemon.data.glob("recovery_*") for entry in kept_messages(path)]
    assert kept == ([padding.encode()] if large == "nonsense" else [])


def test_a_peer_that_announces_an_impossible_message_is_alarmed_and_connected_to_again(start_daemon):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(PATIENCE_S)
        daemon = start_daemon(source=f"tcp://127.0.0.1:{server.getsockname()[1]}")
        with accept_as_push(server) as peer:
            peer.sendall(b"\2" + struct.pack(">Q", 2**40))
            daemon.problem("was cut off")
        series = Series(numbered_frames(2))
        with accept_as_push(server) as peer:
            peer.sendall(b"".join(map(on_the_wire, series.messages())))
            assert daemon.verdict()["verdict"] == "complete"


@pytest.mark.slow
def test_a_peer_that_vanishes_without_closing_is_connected_to_again(start_daemon):
    with open_socket(zmq.PUSH) as push, monitor_of(push, zmq.EVENT_ACCEPTED | zmq.EVENT_DISCONNECTED) as monitor:
        push.bind("tcp://127.0.0.1:*")
        daemon = start_daemon(source=push.last_endpoint.decode())
        series = Series(numbered_frames(4))
        for message in series.messages()[:3]:
            push.send(message)
        daemon.do("wait", series_id=7, flushed=2)

        # A filter that takes no packet makes our end of this one connection deaf, as a pulled cable would.
        with socket.fromfd(next_event(monitor)["value"], socket.AF_INET, socket.SOCK_STREAM) as ours:
            take_nothing = ctypes.create_string_buffer(struct.pack("HBBI", 0x06, 0, 0, 0))
            attach_filter = 26
            ours.setsockopt(socket.SOL_SOCKET, attach_filter, struct.pack("HP", 1, ctypes.addressof(take_nothing)))
            daemon.problem("series 7 is stalled")
            assert next_event(monitor)["event"] == zmq.EVENT_ACCEPTED
            ours.shutdown(socket.SHUT_RDWR)
        assert next_event(monitor)["event"] == zmq.EVENT_DISCONNECTED
        push.disable_monitor()
        until(lambda: daemon.status()["input"][0]["connected"])
        for message in series.messages()[3:]:
            push.send(message)
        assert_rows(daemon.verdict(), series.frames)


def test_the_relay_passes_every_message_on_unchanged(start_daemon):
    daemon = start_daemon({"publish.relay": "tcp://127.0.0.1:*"})
    frames = numbered_frames(30)
    messages = [
        *SeriesV1(frames, encoding="lz4").messages(),
        [b"noise"],
        *([whole] for whole in Series(frames).messages()),
    ]
    with open_socket(zmq.PULL) as consumer:
        consumer.connect(daemon.status()["relay"]["endpoint"])
        daemon.send(*messages)
        assert [consumer.recv_multipart() for _ in messages] == messages
    until(lambda: daemon.status()["relay"]["sent"] == len(messages))
    assert daemon.status()["relay"]["left_out"] == 0


def test_a_relay_that_nobody_reads_holds_nothing_up_and_keeps_start_and_end(start_daemon):
    daemon = start_daemon({"publish.relay": "tcp://127.0.0.1:*", "publish.relay_queue_MB": 1, "input.buffer_MB": 1})
    series = Series(numbered_frames(300), encoding="raw")
    assert_rows(daemon.record(series), series.frames)
    relay = daemon.status()["relay"]
    assert (relay["sent"], relay["left_out"] > 200, relay["queued_bytes"] <= 1e6) == (0, True, True)
    daemon.problem("the relay's consumer is slow or absent")
    with open_socket(zmq.PULL) as consumer:
        consumer.connect(relay["endpoint"])
        received = list(iter(consumer.recv, series.end()))
    assert received == [series.start(), *series.images(range(301 - len(received), 300))]


@pytest.fixture
def simplon():
    """Stands in for a detector's control unit."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = json.dumps({"value": server.dropped, "value_type": "uint"}).encode()
            self.send_response(200 if self.path == f"/stream/api/{server.version}/status/dropped" else 404)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            server.methods.add(self.command)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.dropped, server.version, server.methods = 0, "1.8.0", set()
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_the_verdict_says_where_frames_were_lost(start_daemon, simplon):
    daemon = start_daemon({"input.simplon_url": simplon.url})

    def lose_three(series_id, dropped):
        series = Series(numbered_frames(6), series_id)
        simplon.dropped = 0
        daemon.send(series.start(), *series.images([0, 1, 5]))
        simplon.dropped = dropped
        daemon.send(series.end())
        return daemon.verdict()

    accounts = {3: "dropped 3 frames that were not fetched", 1: "the other 2 were never taken", 0: "dropped no frames"}
    for dropped, account in accounts.items():
        verdict = lose_three(dropped, dropped)
        assert (verdict["detector_dropped"], account in verdict["warnings"][0]) == (dropped, True)
        with h5py.File(verdict["master_file"]) as master:
            assert master["entry/beambroker/detector_dropped"][()] == dropped

    uncounted = SeriesV1(numbered_frames(2), 8, detail="none")
    daemon.send(*uncounted.messages()[:-1])
    simplon.dropped = 3
    daemon.send(uncounted.end())
    verdict = daemon.verdict()
    assert (verdict["verdict"], verdict["missing"], verdict["detector_dropped"]) == ("incomplete", [], 3)

    simplon.dropped = "many"
    daemon.problem("gives no count")
    verdict = lose_three(9, "many")
    assert (verdict["detector_dropped"], "could not be read" in verdict["warnings"][0]) == (None, True)
    simplon.dropped, simplon.version = 0, "1.6.0"
    until(lambda: not any("cannot be read" in line for line in daemon.status()["problems"]))
    assert simplon.methods == {"GET"}


def test_a_control_unit_that_never_answers_costs_only_the_count(start_daemon):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        daemon = start_daemon({"input.simplon_url": f"http://127.0.0.1:{silent.getsockname()[1]}"})
        verdict = daemon.record(Series(numbered_frames(2)))
        assert (verdict["verdict"], verdict["detector_dropped"]) == ("complete", None)
        daemon.problem("there is no answer")
    words = [
        word
        for key in ("status.endpoint", "publish.results", "publish.preview")
        for word in ("--set", f"{key}=tcp://127.0.0.1:*")
    ]
    error = run("serve", *words, "--set", "input.simplon_url=127.0.0.1:80", code=1, cwd=daemon.data).stderr
    assert "is not of the form http://HOST" in error
