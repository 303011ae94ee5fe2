"""What can go wrong."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._replies import Series


class Error(Exception):
    """The base of this package's exceptions. `series` is the one concerned, as last seen, if there is one."""

    def __init__(self, message: str, *, series: Series | None = None) -> None:
        super().__init__(message)
        self.series = series


class Refused(Error):
    """The daemon refused a command. The message has its reason."""


class TokenNeeded(Refused):
    """The command changes something, and the token is absent or wrong."""


class Unreachable(Error, ConnectionError):
    """The daemon is not there, or has gone."""


class ReplyLost(Unreachable):
    """A command was sent but not answered, so it may or may not have been carried out."""


class TimedOut(Error, TimeoutError):
    """The daemon is there, but what was waited for did not happen in time."""


class SeriesLost(Error):
    """The daemon does not know the run: it was restarted, or the run is too long ago."""


class BadVerdict(Error):
    """A series that had to be complete is not."""


class ResultsLostWarning(RuntimeWarning):
    """The results of some frames did not reach a subscription. The series' files have them all."""
