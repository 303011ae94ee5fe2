"""The daemon's replies."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Iterator, Mapping
from typing import Any, Literal


@functools.cache
def _attributes(kind: type) -> tuple[str, ...]:
    names = (name for base in reversed(kind.__mro__) for name in inspect.get_annotations(base))
    return tuple(dict.fromkeys(name for name in names if not name.startswith("_")))


class Record(Mapping[str, Any]):
    """A read-only mapping of all that the daemon sent. The keys that a subclass declares are also attributes."""

    _shown: tuple[str, ...] = ()

    def __init__(self, fields: Mapping[str, Any], **attributes: Any) -> None:
        self._fields = fields
        for name in _attributes(self.__class__):
            setattr(self, name, attributes[name] if name in attributes else fields.get(name))

    def __getitem__(self, key: str) -> Any:
        return self._fields[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)

    def __repr__(self) -> str:
        shown = ", ".join(f"{name}={getattr(self, name)!r}" for name in self._shown or _attributes(self.__class__))
        return f"{type(self).__name__}({shown})"


class Series(Record):
    """The account of a series. `missing` and `unusable` are inclusive ranges of frame ids."""

    run_id: str
    name: str | None
    series_id: int | None
    series_unique_id: str | None
    phase: Literal["prepared", "receiving", "closing", "finished", "withdrawn"]
    verdict: Literal["complete", "incomplete", "failed"] | None
    master_file: str | None
    expected: int | None
    received: int
    written: int
    flushed: int
    analysed: int
    skipped: int
    missing: list[list[int]]
    missing_frames: int
    unusable: list[list[int]]
    stored: bool
    aborted: bool
    flagged: dict[str, int]
    statistics: dict[str, Any] | None
    beam: dict[str, Any] | None
    sweep: dict[str, Any] | None
    merge: dict[str, Any] | None
    grid: dict[str, Any] | None
    veto: dict[str, Any] | None
    saxs: dict[str, Any] | None
    tomography: dict[str, Any] | None
    error: str | None
    warnings: list[str]

    _shown = ("run_id", "phase", "verdict", "received", "expected", "master_file")

    @property
    def results(self) -> dict[str, dict[str, Any]]:
        """The key `values`, whose name is a method of every mapping: each number's value, unit and description."""
        return self.get("values") or {}

    @property
    def partial(self) -> list[list[int]]:
        """Inclusive ranges of the frames that lack a module or some packets."""
        return self.get("partial") or []

    def require_complete(self) -> None:
        """Raises `BadVerdict`, with the cause, unless the verdict is `complete`."""
        if self.verdict == "complete":
            return
        causes = [self.error] if self.error else []
        if self.aborted:
            causes.append("it was aborted")
        for kind, listed in (("missing", self.missing), ("partial", self.partial)):
            ranges = [str(first) if first == last else f"{first}-{last}" for first, last in listed[:10]]
            if ranges:
                causes.append(f"{kind} frames: {', '.join(ranges)}{', ...' if len(listed) > len(ranges) else ''}")
        state = f"{self.master_file or self.run_id} is {self.verdict or self.phase}"
        raise BadVerdict("; ".join([state, *(causes or self.warnings)]), series=self)


class Error(Exception):
    """The base of this package's exceptions. `series` is the one concerned, as last seen, if there is one."""

    def __init__(self, message: str, *, series: Series | None = None) -> None:
        super().__init__(message)
        self.series = series


class BadVerdict(Error):
    """A series that had to be complete is not."""


def series_in(reply: Mapping[str, Any], key: str = "series") -> Series | None:
    return Series(reply[key]) if reply.get(key) else None


class Status(Record):
    """What the daemon is doing, and how it is."""

    state: Literal["idle", "ready", "receiving", "stalled", "closing", "stopping"]
    health: Literal["ok", "warning", "degraded"]
    problems: list[str]
    series: Series | None
    last_series: Series | None
    prepared: Series | None
    last_event: int
    latest_frame: dict[str, float | None] | None
    rates: dict[str, float]
    totals: dict[str, int]
    settings_version: int
    version: str
    uptime_s: float

    _shown = ("state", "health", "problems", "series")

    def __init__(self, fields: Mapping[str, Any]) -> None:
        super().__init__(fields, **{key: series_in(fields, key) for key in ("series", "last_series", "prepared")})


class Prepared(Record):
    """A series that is ready for the detector. `master_file` is None if it has no name yet, or no files."""

    run_id: str
    master_file: str | None


class Settings(Record):
    """The settings in use."""

    settings_version: int
    settings: dict[str, Any]


class Change(Record):
    """A change of the settings. `warnings` are about stages that are off."""

    settings_version: int
    warnings: list[str]


class Proposals(Record):
    """The beam centre, shadow and hot pixels that a series suggests. `applied` is None unless they were."""

    series_id: int
    beam: dict[str, Any]
    applied: list[str] | None


class Calibration(Record):
    """The geometry that a calibrant gave, and the PONI file in which it is kept."""

    file: str
    calibration: dict[str, Any]


class Event(Record):
    """A step in the life of a series."""

    number: int
    time: str
    event: Literal["prepared", "withdrawn", "started", "flushed", "file_closed", "stored", "grid", "verdict"]
    run_id: str
    series_id: int | None


class Events(Record):
    """Some events. `last_event` is the next call's `after`, and `missed` says that some in between are gone."""

    events: list[Event]
    last_event: int
    missed: bool

    def __init__(self, fields: Mapping[str, Any]) -> None:
        super().__init__(fields, events=[Event(event) for event in fields["events"]])
