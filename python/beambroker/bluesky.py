"""The daemon as a Bluesky device."""

from __future__ import annotations

import math
import statistics
import threading
import time
import uuid
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

from bluesky.protocols import Asset, Hints, Reading, Status
from event_model.documents.datum import Datum
from event_model.documents.event import PartialEvent
from event_model.documents.event_descriptor import DataKey, Dtype
from event_model.documents.resource import PartialResource

from ._acquisition import Acquisition
from ._client import Client
from ._replies import Series

__all__ = ["Recorder"]

_SERIES_KEYS: dict[str, Dtype] = {"run_id": "string", "master_file": "string"}
_VERDICT_KEYS: dict[str, Dtype] = {"verdict": "string", "received": "integer", "missing_frames": "integer"}


class _Task:
    """A Bluesky status, for work that is done in a thread."""

    def __init__(self, work: Callable[[], object] | None = None) -> None:
        self._future: Future[object] = Future()
        if work is None:
            self._future.set_result(None)
        else:
            threading.Thread(target=self._run, args=(work,), name="beambroker-status", daemon=True).start()

    def _run(self, work: Callable[[], object]) -> None:
        try:
            self._future.set_result(work())
        except Exception as error:
            self._future.set_exception(error)

    def add_callback(self, callback: Callable[[Status], None]) -> None:
        self._future.add_done_callback(lambda _: callback(self))

    def exception(self, timeout: float | None = 0.0) -> BaseException | None:
        return self._future.exception(timeout)

    @property
    def done(self) -> bool:
        return self._future.done()

    @property
    def success(self) -> bool:
        return self.done and self.exception() is None

    def __repr__(self) -> str:
        return f"<beambroker: {(self.exception() or 'done') if self.done else 'waiting'}>"


@dataclass
class _Point:
    """What one event says."""

    data: dict[str, Any]
    shape: list[int | None]
    time: float


class Recorder:
    """Records what a detector sends during a plan. It does not command the detector: list it before that device.

    Each trigger, and each kickoff, is one series. With `frames_per_point`, the detector is instead armed once, when it
    is staged, and the whole scan is one series.

    `series` has the arguments of `Client.prepare`; its name may contain `{uid}` and `{point}`. `results` names the
    per-frame numbers to read. `timeout_s` is the longest wait for the series' start, or for a further frame.
    """

    parent = None

    def __init__(
        self,
        client: Client,
        *,
        name: str = "beambroker",
        series: Mapping[str, Any] | None = None,
        results: Sequence[str] = (),
        frames_per_point: int | None = None,
        require_complete: bool = True,
        timeout_s: float | None = 60.0,
    ) -> None:
        if frames_per_point is not None and frames_per_point < 1:
            raise ValueError(f"frames_per_point must be at least 1, not {frames_per_point}")
        if isinstance(results, str):
            raise TypeError(f"results is a list of names, such as [{results!r}]")
        self.name = name
        self.series = dict(series or {})
        self.require_complete = require_complete
        self.timeout_s = timeout_s
        self._client = client
        self._results = tuple(results)
        self._frames_per_point = frames_per_point
        self._scan_uid: str | None = None  # while it is staged
        self._points = 0
        self._acquisition: Acquisition | None = None
        self._point: _Point | None = None
        self._assets: deque[Asset] = deque()
        self._resource = ("", "")  # the run id that last got one, and its uid
        self._uncollected: tuple[_Point, dict[int, list[float]]] | None = None

    def __repr__(self) -> str:
        return f"Recorder({self._client!r}, name={self.name!r})"

    @property
    def hints(self) -> Hints:
        return {"fields": [f"{self.name}_{key}" for key in self._results]}

    def prepare(self, value: Mapping[str, Any]) -> Status:
        """Replaces `series`, from within a plan."""
        self.series = dict(value)
        return _Task()

    def stage(self) -> Status:
        self._abandon()
        self._scan_uid, self._points, self._point = _new_uid(), 0, None
        if self._frames_per_point:
            self._begin()
        return _Task()

    def unstage(self) -> Status:
        acquisition, self._scan_uid = self._acquisition, None
        if not (acquisition and self._frames_per_point and self._points) or acquisition.abandoned:
            self._abandon()
            return _Task()
        self._acquisition = None
        acquisition.close()
        triggered = self._points * self._frames_per_point

        def judge() -> None:
            series = acquisition.await_verdict(self.timeout_s)
            # A device is not told why a plan stopped early, and an exception here would replace the one that did it.
            if series.verdict == "incomplete" and series.missing and series.missing[0][0] >= triggered:
                text = f"run {series.run_id} is incomplete: the scan took {triggered} of {series.expected} frames"
                warnings.warn(text, RuntimeWarning, stacklevel=1)
            else:
                self._judge(series)

        return _Task(judge)

    def trigger(self) -> Status:
        if not self._frames_per_point:
            acquisition = self._begin()
            self._points += 1
            return self._watch(acquisition, lambda: self._finish(acquisition, flown=False))
        if self._acquisition is None or self._scan_uid is None:
            raise RuntimeError(f"{self.name} has frames_per_point, so it must be staged before it is triggered")
        acquisition, number = self._acquisition, self._points
        ids = range(number * self._frames_per_point, (number + 1) * self._frames_per_point)
        self._points += 1

        def await_point() -> None:
            series = acquisition.await_frames(ids, self.timeout_s)
            if ids.stop == self._points * len(ids):  # After a pause, the point is triggered again.
                self._point = self._make_point(acquisition, series, ids, {"first_frame": ids.start})

        return self._watch(acquisition, await_point)

    def describe(self) -> dict[str, DataKey]:
        own: dict[str, Dtype] = {"first_frame": "integer"} if self._frames_per_point else _VERDICT_KEYS
        return self._describe_point(own)

    def read(self) -> dict[str, Reading[Any]]:
        if (point := self._point) is None:
            raise RuntimeError(f"{self.name} has nothing to read before it is triggered")
        return {f"{self.name}_{key}": {"value": value, "timestamp": point.time} for key, value in point.data.items()}

    def kickoff(self) -> Status:
        """It is done when the daemon is ready, so that the detector can be kicked off next."""
        if not (self._frames_per_point and self._scan_uid and self._points == 0):
            self._begin()
        self._points += 1
        self._point = None
        return _Task()

    def complete(self) -> Status:
        if (acquisition := self._acquisition) is None:
            raise RuntimeError(f"{self.name} has nothing to complete before it is kicked off")
        return self._watch(acquisition, lambda: self._finish(acquisition, flown=True))

    def describe_collect(self) -> dict[str, dict[str, DataKey]]:
        keys = self._describe_point(_VERDICT_KEYS)
        per_frame = {name: keys.pop(name) for name in self.hints["fields"]}
        if not per_frame:
            return {self.name: keys}
        return {self.name: keys, f"{self.name}_frames": self._data_keys({"image_id": "integer"}) | per_frame}

    def collect(self) -> Iterator[PartialEvent]:
        if self._uncollected is None or self._assets:  # An event must not overtake its datum.
            return
        (point, values), self._uncollected = self._uncollected, None
        yield self._event({key: value for key, value in point.data.items() if key not in self._results}, point.time)
        for image_id in sorted(values) if self._results else ():
            yield self._event(
                {"image_id": image_id, **dict(zip(self._results, values[image_id], strict=True))}, point.time
            )

    def collect_asset_docs(self) -> Iterator[Asset]:
        while self._assets:
            yield self._assets.popleft()

    def _begin(self) -> Acquisition:
        """It blocks, for the detector's turn comes as soon as it returns."""
        self._abandon()
        self._assets.clear()
        self._uncollected = None
        if self._scan_uid is None:
            self._points = 0
        keys = dict(self.series)
        if keys.get("name") is not None:
            keys["name"] = str(keys["name"]).format(uid=self._scan_uid or _new_uid(), point=self._points)
        if self._scan_uid is None and self.timeout_s is not None:
            # A plan that does not stage gives no sign when it fails, and a preparation left over would block others.
            keys.setdefault("expires_s", 2 * self.timeout_s)
        self._acquisition = Acquisition(self._client, keys, self._results, by_frame=bool(self._frames_per_point))
        return self._acquisition

    def _abandon(self) -> None:
        acquisition, self._acquisition = self._acquisition, None
        if acquisition:
            acquisition.abandon()

    def _watch(self, acquisition: Acquisition, work: Callable[[], None]) -> Status:
        def watch() -> None:
            try:
                work()
            except Exception:
                if not acquisition.abandoned:  # Otherwise the plan has gone on without it.
                    acquisition.abandon()
                    raise

        return _Task(watch)

    def _finish(self, acquisition: Acquisition, flown: bool) -> None:
        series = acquisition.await_verdict(self.timeout_s)
        if acquisition.abandoned:
            return
        unusable = sum(last - first + 1 for first, last in series.unusable)
        ids = range(series.received - unusable + series.missing_frames)
        self._point = self._make_point(acquisition, series, ids, {key: series[key] for key in _VERDICT_KEYS})
        if flown:
            self._uncollected = (self._point, acquisition.values)
        self._judge(series)

    def _judge(self, series: Series) -> None:
        if self.require_complete:
            series.require_complete()

    def _make_point(self, acquisition: Acquisition, series: Series, ids: range, own: dict[str, Any]) -> _Point:
        data: dict[str, Any] = {"run_id": series.run_id, "master_file": series.master_file or "", **own}
        rows = [acquisition.values[each] for each in ids if each in acquisition.values] if self._results else []
        for place, key in enumerate(self._results):
            known = [row[place] for row in rows if not math.isnan(row[place])]
            data[key] = statistics.fmean(known) if known else math.nan
        if series.master_file:
            data["image"] = self._refer_to(series.run_id, series.master_file, ids)
        start = acquisition.start
        size = (start.image_size_y, start.image_size_x) if start else (None, None)
        return _Point(data, [len(ids), *size], time.time())

    def _refer_to(self, run_id: str, master_file: str, ids: range) -> str:
        """The master has its frames where areaDetector's files do, so the handler that every site has can read them."""
        if self._resource[0] != run_id:
            self._resource = (run_id, str(uuid.uuid4()))
            resource: PartialResource = {
                "uid": self._resource[1],
                "spec": "AD_HDF5",
                "root": "/",
                "resource_path": master_file.lstrip("/"),
                "resource_kwargs": {"frame_per_point": len(ids)},
            }
            self._assets.append(("resource", resource))
        uid, number = self._resource[1], ids.start // max(len(ids), 1)
        datum_id = f"{uid}/{number}"
        datum: Datum = {"resource": uid, "datum_id": datum_id, "datum_kwargs": {"point_number": number}}
        self._assets.append(("datum", datum))
        return datum_id

    def _data_keys(self, types: Mapping[str, Dtype]) -> dict[str, DataKey]:
        source = f"beambroker:{self._client.endpoint}"
        return {f"{self.name}_{key}": {"source": source, "dtype": dtype, "shape": []} for key, dtype in types.items()}

    def _describe_point(self, own: Mapping[str, Dtype]) -> dict[str, DataKey]:
        keys = self._data_keys({**_SERIES_KEYS, **own, **dict.fromkeys(self._results, "number")})
        if self._point is None or "image" in self._point.data:
            keys |= self._data_keys({"image": "array"})
            image = keys[f"{self.name}_image"]
            image["shape"] = self._point.shape if self._point else [None, None, None]
            image["external"] = "FILESTORE:"
        return keys

    def _event(self, data: Mapping[str, Any], stamp: float) -> PartialEvent:
        named = {f"{self.name}_{key}": value for key, value in data.items()}
        filled: dict[str, bool | str] = {f"{self.name}_image": False} if "image" in data else {}
        return {"time": stamp, "data": named, "timestamps": dict.fromkeys(named, stamp), "filled": filled}


def _new_uid() -> str:
    return uuid.uuid4().hex[:8]
