"""What can go wrong. `Error` and `BadVerdict` are beside `Series`, which they hold and which raises them."""

from ._replies import Error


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


class ResultsLostWarning(RuntimeWarning):
    """The results of some frames did not reach a subscription. The series' files have them all."""
