"""Runs the real program and talks to it over its sockets. It shares no code with the product."""

import collections
import contextlib
import json
import os
import secrets
import shlex
import signal
import subprocess
import time
import uuid
from pathlib import Path
from socket import AF_UNIX, create_server

import cbor2
import h5py
import numpy as np
import pytest
import zmq

BINARY = Path(os.environ.get("BEAMBROKER_BINARY", Path(__file__).parents[2] / "build" / "beambroker")).absolute()
PATIENCE_S = 120


def run(*arguments, code=0, **options):
    """Runs a subcommand to its end, and checks its exit code, which may be one of several."""
    done = subprocess.run([BINARY, *map(str, arguments)], capture_output=True, text=True, timeout=600, **options)
    assert done.returncode in np.atleast_1d(code), done.stdout + done.stderr
    return done


def unshare(*namespaces):
    """The words before a command that is to be root in these new namespaces."""
    words = ["unshare", *([] if os.geteuid() == 0 else ["-r"]), *namespaces]
    if subprocess.run([*words, "true"], capture_output=True).returncode != 0:
        pytest.skip(f"namespaces are not allowed: {' '.join(words)}")
    return words


def wrapped(folder, namespaces, setup):
    """A program that runs ours in new namespaces, after that shell command."""
    script = folder / "wrapped"
    words = shlex.join([*unshare(*namespaces), "sh", "-c", f'{setup} && exec "$0" "$@"', str(BINARY)])
    script.write_text(f'#!/bin/sh\nexec {words} "$@"\n')
    script.chmod(0o755)
    return script


def in_own_network(script, **options):
    """Runs bash where the default ports, and every address, are only this test's. Gives its output.

    Whatever the script leaves running ends with it.
    """
    namespaces = unshare("--net", "--pid", "--mount-proc", "--kill-child")
    command = [*namespaces, "bash", "-c", f"ip link set lo up\n{script}", BINARY]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def as_arguments(settings):
    return [word for key, value in settings.items() for word in ("--set", f"{key}={json.dumps(value)}")]


def process(folder, *inputs, settings=None):
    """Runs `process` into a new folder, and opens the master."""
    run("process", *inputs, "-o", folder, *as_arguments(settings or {}))
    (master,) = folder.glob("*_master.h5")
    return h5py.File(master)


def assert_rows(verdict, frames, lost=()):
    expected = frames.copy()
    limits = np.iinfo(frames.dtype)
    expected[list(lost)] = limits.min or limits.max
    with h5py.File(verdict["master_file"]) as master:
        np.testing.assert_array_equal(master["entry/data/data"], expected, strict=True)


def until(condition):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return value


def monitor_of(socket, events):
    return socket.get_monitor_socket(events, f"inproc://{uuid.uuid4()}")


def open_socket(kind):
    socket = zmq.Context.instance().socket(kind)
    socket.linger = 0
    socket.rcvtimeo = socket.sndtimeo = PATIENCE_S * 1000
    return socket


# A port is free until its program has started. Meanwhile a name in the abstract namespace keeps other tests off it.
RESERVATIONS = collections.deque()


def free_endpoint():
    """Below the ports that the system gives out, since a client that retries one of those can connect to itself."""
    if len(RESERVATIONS) > 50:
        RESERVATIONS.popleft().close()
    while True:
        port = 10000 + secrets.randbelow(20000)
        with contextlib.suppress(OSError), create_server(("127.0.0.1", port)):
            RESERVATIONS.append(create_server(f"\0beambroker-test-port-{port}", family=AF_UNIX))
            return f"tcp://127.0.0.1:{port}"


class Subscriber:
    def __init__(self, endpoint, queue_messages=1000):
        self.socket = open_socket(zmq.SUB)
        self.socket.rcvhwm = queue_messages
        self.socket.subscribe(b"")
        with monitor_of(self.socket, zmq.EVENT_HANDSHAKE_SUCCEEDED) as monitor:
            self.socket.connect(endpoint)
            assert monitor.poll(PATIENCE_S * 1000)
            self.socket.disable_monitor()
        # The subscription follows the handshake, and a publisher does not acknowledge it.
        self.socket.poll(300)

    def next(self):
        (part,) = self.socket.recv_multipart()
        return cbor2.loads(part)

    def until_end(self):
        messages = [self.next()]
        while messages[-1]["type"] != "end":
            messages.append(self.next())
        return messages


class Daemon:
    """`beambroker serve`, with a PUSH socket of ours as its detector unless `source` names another."""

    def __init__(self, folder, settings=None, source=None, arguments=(), binary=BINARY, **options):
        self.data = folder / "data"
        self.log = folder / "serve.log"
        self.endpoint = free_endpoint()
        self.push = open_socket(zmq.PUSH)
        if source is None:
            self.push.bind("tcp://127.0.0.1:*")
        self.settings = self.usual_settings(source or self.push.last_endpoint.decode()) | (settings or {})
        self.verdicts_seen = 0
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [binary, "serve", *arguments, *as_arguments(self.settings)], stderr=log, **options
            )
        if source is None:
            until(lambda: all(link["connected"] for link in self.status()["input"]))

    def usual_settings(self, source):
        return {
            "input.endpoints": [source],
            "input.end_grace_s": 0.3,
            "status.endpoint": self.endpoint,
            "publish.results": "tcp://127.0.0.1:*",
            "publish.preview": "tcp://127.0.0.1:*",
            "writer.directory": str(self.data),
        }

    def ask(self, request):
        with open_socket(zmq.REQ) as socket:
            socket.reconnect_ivl = 10
            socket.connect(self.endpoint)
            socket.send(request if isinstance(request, bytes) else json.dumps(request).encode())
            until(lambda: socket.poll(200) or self.process.poll() is not None)
            assert self.process.poll() is None, self.log.read_text()
            return json.loads(socket.recv())

    def do(self, command, **arguments):
        """A command that must succeed."""
        reply = self.ask({"command": command, **arguments})
        assert reply["ok"], reply
        return reply

    def refusal(self, command, **arguments):
        reply = self.ask({"command": command, **arguments})
        assert not reply["ok"], reply
        return reply["error"]

    def problem(self, words):
        """Waits for a problem that has these words, and returns its line."""
        return until(lambda: next((line for line in self.status()["problems"] if words in line), None))

    def closed_file(self, name):
        """Waits for this data file's `file_closed` event, and returns it."""
        after = 0
        while True:
            reply = self.do("events", after=after, timeout_s=PATIENCE_S)
            assert reply["events"], "timed out"
            after = reply["last_event"]
            if found := [event for event in reply["events"] if event.get("file", "").endswith(name)]:
                return found[0]

    def status(self):
        return self.ask({"command": "status"})

    def send(self, *messages):
        for message in messages:
            self.push.send_multipart(message if isinstance(message, list) else [message])

    def await_series(self, **counts):
        """Waits until the open series has these values, and returns it."""
        return until(lambda: (series := self.status()["series"]) and series.items() >= counts.items() and series)

    def verdict(self):
        """Waits for the next series to finish."""
        self.verdicts_seen += 1
        until(lambda: self.status()["totals"]["series"] >= self.verdicts_seen)
        return self.status()["last_series"]

    def record(self, series):
        self.send(*series.messages())
        return self.verdict()

    def subscribe(self, name, **options):
        return Subscriber(self.status()["publish"][name], **options)

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        assert self.process.wait(PATIENCE_S) == 0, self.log.read_text()

    def kill(self):
        self.process.kill()
        self.process.wait()
