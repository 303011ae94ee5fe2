"""A subscription to the results or the preview socket."""

from __future__ import annotations

import warnings
from collections import deque
from collections.abc import Iterator
from contextlib import closing
from typing import Generic, Literal, Protocol, TypeVar

import zmq

from ._decoder import Decoder, Key, key_of
from ._errors import ResultsLostWarning, TimedOut, Unreachable
from ._messages import End, Frame, Message
from ._replies import Series, Status
from ._sockets import Deadline, Link

FrameT = TypeVar("FrameT", bound=Frame)

# After this long with no message, the daemon is asked whether the open series are over: their ends may have been lost.
_QUIET_S = 1.0
_MOST_REMEMBERED = 1000
# A machine that is switched off closes no connection. ZeroMQ's own heartbeats would cut off a reader that is behind.
_KEEP_ALIVE: dict[int, int | bytes] = {
    zmq.TCP_KEEPALIVE: 1,
    zmq.TCP_KEEPALIVE_IDLE: 10,
    zmq.TCP_KEEPALIVE_INTVL: 5,
    zmq.TCP_KEEPALIVE_CNT: 3,
}


class Commands(Protocol):
    """What a subscription asks of the client that made it."""

    @property
    def timeout_s(self) -> float: ...
    def status(self) -> Status: ...
    def history(self, count: int) -> list[Series]: ...
    def wait(self, run_id: str, *, until: Literal["started"], timeout_s: float | None) -> Series: ...


class Subscription(Generic[FrameT]):
    """The messages from the moment that `Client.results` or `Client.previews` returned. It is for one thread at a time.

    Iterating over it gives every message, without end. Reading raises `Unreachable` once the daemon has gone.
    """

    def __init__(self, client: Commands, endpoint: str, kind: type[FrameT], backlog: int) -> None:
        if backlog < 1:
            raise ValueError(f"backlog must be at least 1, not {backlog}")
        self.endpoint = endpoint
        self._client = client
        self._kind = kind
        self._decoder = Decoder(has_every_frame=kind is Frame, earlier=client.status().last_series)
        self._unread: deque[Message] = deque()
        self._over: dict[Key, Series] = {}
        self._quiet = Deadline(_QUIET_S)
        self._link = Link(zmq.SUB, endpoint, {**_KEEP_ALIVE, zmq.RCVHWM: backlog, zmq.SUBSCRIBE: b""})
        try:
            self._await_handshake(self._link)
            # The subscription leaves with the end of that handshake, and is never acknowledged. But a second handshake
            # takes several round trips through the publisher's one network thread, which has read it by then.
            with closing(Link(zmq.SUB, endpoint, {})) as second:
                self._await_handshake(second)
        except BaseException:
            self.close()
            raise

    def receive(self, timeout_s: float | None = None) -> Message:
        """The next message, of any series. Raises `TimedOut` if none comes in time."""
        deadline = Deadline(timeout_s)
        while not self._unread:
            if self._link.socket.closed:
                raise ValueError("the subscription is closed")
            if (data := self._link.receive(Deadline(deadline.left_s(at_most=self._quiet.left_s())))) is not None:
                self._quiet = Deadline(_QUIET_S)
                self._over.clear()
                self._take(self._decoder.decode(data))
            elif self._link.cut:
                raise Unreachable(f"the daemon at {self.endpoint} has gone; subscribe again once it is back")
            elif self._quiet.passed():
                self._make_up_for_lost_ends()
                self._quiet = Deadline(_QUIET_S)
            elif deadline.passed():
                raise TimedOut(f"no message came from {self.endpoint} in {timeout_s:g} s")
        return self._unread.popleft()

    def series(self, run_id: str | None = None, *, timeout_s: float | None = None) -> Iterator[Message]:
        """The messages of one series, up to its `End`: that run's, or else the series of the next message.

        Those of other series are dropped until it begins, and from then on kept for the next call. `timeout_s` is the
        longest wait for a message.
        """
        wanted = None
        if run_id is not None:
            wanted = key_of(self._client.wait(run_id, until="started", timeout_s=timeout_s))
            if not any(key_of(message) == wanted for message in self._unread):
                self._decoder.expect(wanted)
        begun = False
        others: list[Message] = []
        try:
            while True:
                message = self.receive(timeout_s)
                wanted = wanted or key_of(message)
                if key_of(message) == wanted:
                    begun = True
                    yield message
                    if isinstance(message, End):
                        return
                elif begun:
                    others.append(message)
        finally:
            self._unread.extendleft(reversed(others))

    def frames(self, run_id: str | None = None, *, timeout_s: float | None = None) -> Iterator[FrameT]:
        """Of what `series` gives, only the frames. They come as they are finished, which is not always by id."""
        return (message for message in self.series(run_id, timeout_s=timeout_s) if isinstance(message, self._kind))

    def close(self) -> None:
        self._link.close()

    def __iter__(self) -> Iterator[Message]:
        return self

    def __next__(self) -> Message:
        return self.receive()

    def __enter__(self) -> Subscription[FrameT]:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Subscription({self.endpoint!r})"

    def _await_handshake(self, link: Link) -> None:
        if not link.await_handshake(Deadline(self._client.timeout_s)):
            raise Unreachable(f"no publisher answered at {self.endpoint} in {self._client.timeout_s:g} s")

    def _take(self, messages: list[Message]) -> None:
        self._unread.extend(messages)
        for end in messages:
            if isinstance(end, End) and end.series and end.lost:
                text = (
                    f"the results of {end.lost} of the {end.series.received} frames of run {end.series.run_id} were "
                    "lost: the subscription began late, or was read too slowly"
                )
                warnings.warn(text, ResultsLostWarning, stacklevel=3)

    def _make_up_for_lost_ends(self) -> None:
        """An end is taken for lost if its series was over at the last look, and still nothing has come."""
        over, self._over = self._over, {}
        self._take([self._decoder.end(series) for series in over.values()])
        if not self._decoder.open:
            return
        status = self._client.status()
        running = {key_of(status.series)} if status.series else set()
        if unexplained := self._decoder.open.keys() - running:
            # Ids may recur, so the newest series that has them is the one.
            past = {key_of(series): series for series in reversed(self._client.history(_MOST_REMEMBERED))}
            self._over = {key: past[key] for key in self._decoder.open if key in unexplained and key in past}
