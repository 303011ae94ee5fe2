"""A request to the status socket, and its reply."""

import json
import math
import os
from collections.abc import Mapping
from contextlib import closing
from typing import Any

import numpy as np
import zmq

from ._errors import Refused, ReplyLost, TokenNeeded, Unreachable
from ._replies import Error, series_in
from ._sockets import Deadline, Link
from ._token import Token

_READING = frozenset({"status", "settings", "proposals", "wait", "events", "history"})


class Requests:
    """Each request has a connection of its own, so threads can share this, and no late reply is taken for another."""

    def __init__(self, endpoint: str, token: Token, timeout_s: float) -> None:
        self.endpoint = endpoint
        self.timeout_s = timeout_s
        self._token = token

    def ask(
        self, command: str, keys: Mapping[str, Any], *, repeatable: bool = False, waits_s: float = 0
    ) -> dict[str, Any]:
        """The reply, even if it is a refusal. The daemon may hold it back for `waits_s`. A key of None is left out."""
        request = {"command": command} | {key: value for key, value in keys.items() if value is not None}
        overall = Deadline(self.timeout_s + waits_s)
        sent = False
        while not overall.passed():
            with closing(self._connect()) as link:
                if not link.await_handshake(Deadline(overall.left_s(at_most=self.timeout_s))):
                    break
                link.socket.send(self._encode(request))
                sent = True
                if (reply := link.receive(overall)) is not None:
                    return self._decode(reply)
            if not repeatable and command not in _READING:
                break
        if sent and command not in _READING:
            raise ReplyLost(f"{command}: no reply came from {self.endpoint}, so it may or may not have been done")
        raise Unreachable(
            f"{command}: no answer from {self.endpoint} in {self.timeout_s:g} s; "
            "is `beambroker serve` running, with that status.endpoint?"
        )

    def _connect(self) -> Link:
        # Heartbeats cut a link that has gone silent, in time to try another.
        beat_ms = math.ceil(min(self.timeout_s, 60) * 1000 / 4)
        return Link(zmq.REQ, self.endpoint, {zmq.HEARTBEAT_IVL: beat_ms, zmq.HEARTBEAT_TIMEOUT: 2 * beat_ms})

    def _encode(self, request: dict[str, Any]) -> bytes:
        text = json.dumps(request, default=_plain, allow_nan=False)
        # The token is added last, so that it is in no frame of a traceback from a value that JSON cannot hold.
        if request["command"] not in _READING and (token := self._token.reveal()):
            text = json.dumps(json.loads(text) | {"token": token})
        return text.encode()

    def _decode(self, text: bytes) -> dict[str, Any]:
        try:
            reply = json.loads(text)
        except ValueError:
            reply = None
        if not isinstance(reply, dict) or "ok" not in reply:
            raise Error(f"{self.endpoint} answers, but not as beambroker's status socket does")
        return reply


def refusal(command: str, reply: Mapping[str, Any]) -> Refused:
    text = f"{command}: " + reply["error"].removeprefix(f"{command}: ")
    if reply.get("needs_token"):
        return TokenNeeded(f"{text} (Client takes token, token_file or BEAMBROKER_TOKEN_FILE)")
    return Refused(text, series=series_in(reply))


def _plain(value: object) -> object:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"a {type(value).__name__} cannot be sent as JSON")
