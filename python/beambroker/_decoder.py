"""Turns the live sockets' CBOR into messages. What a message means depends on its series' start."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import cbor2
import numpy as np

from ._arrays import decode_array
from ._messages import Curve, End, Frame, Grid, Image, Merge, Message, SettingsChange, Slice, Start, Statistics
from ._replies import Error, Series

Key = tuple[int, str]

_SELF_DESCRIBED = b"\xd9\xd9\xf7"
_NOT_RESULTS = ("user_data", "start_time", "stop_time", "real_time")


def key_of(fields: Mapping[str, Any]) -> Key:
    return fields["series_id"], fields["series_unique_id"]


@dataclass
class _Layout:
    columns: dict[str, dict[str, Any]] = field(default_factory=dict)
    axes: dict[str, Any] = field(default_factory=dict)


@dataclass
class _OpenSeries:
    start: Start | None = None
    layouts: dict[int, _Layout] = field(default_factory=dict)
    frames: int = 0


class Decoder:
    """`earlier` is the series that was over before the subscription. Its last messages may still be on their way."""

    def __init__(self, has_every_frame: bool, earlier: Series | None) -> None:
        self._earlier = earlier
        self.open: dict[Key, _OpenSeries] = {}
        self._has_every_frame = has_every_frame
        self._last_start = b""

    def expect(self, key: Key) -> _OpenSeries:
        return self.open.setdefault(key, _OpenSeries())

    def decode(self, data: bytes) -> list[Message]:
        if data == self._last_start:  # The preview repeats it for those who join late.
            return []
        try:
            fields = cbor2.loads(data.removeprefix(_SELF_DESCRIBED))
            kind, key = fields["type"], key_of(fields)
        except (cbor2.CBORDecodeError, KeyError, TypeError) as error:
            raise Error("a message is not one of beambroker's results or previews") from error
        if self._earlier and key == key_of(self._earlier):
            if kind != "start" and fields.get("run_id", self._earlier.run_id) == self._earlier.run_id:
                return []
            self._earlier = None  # The detector uses its ids again.
        series = self.expect(key)
        match kind:
            case "start":
                self._last_start = data
                return [_start(fields, series)]
            case "settings":
                return [SettingsChange(fields, columns=_add_layout(fields, series).columns)]
            case "metadata":
                return _bundle(fields, series)
            case "image":
                return [_image(fields, series)]
            case "grid":
                width, height = fields["size"]
                return [Grid(fields | {"scores": np.array(fields["scores"], np.int32).reshape(height, width)})]
            case "curve":
                arrays = {name: np.array(fields[name], np.float32) for name in ("q_inv_A", "I", "I_errors")}
                return [Curve(fields | arrays)]
            case "end":
                return [self.end(fields)]
        return []  # a kind that a later daemon has

    def end(self, fields: Mapping[str, Any]) -> End:
        seen = self.open.pop(key_of(fields)).frames
        self._last_start = b""
        account = {key: value for key, value in fields.items() if key not in ("type", "slice")}
        series = Series(account | {"phase": "finished"}) if fields.get("verdict") else None
        lost = max(0, series.received - seen) if series and self._has_every_frame else 0
        return End(account, series=series, lost=lost, slice=_slice(fields))


def _add_layout(fields: dict[str, Any], series: _OpenSeries) -> _Layout:
    axes = {
        name: np.array(value, np.float64)
        for name, value in fields.items()
        if isinstance(value, list) and name not in ("columns", "channels", "detector_translation", "user_data")
        if all(isinstance(each, int | float) for each in value)
    }
    fields.update(axes)
    layout = _Layout({column["name"]: column for column in fields["columns"]}, axes)
    series.layouts[fields["settings_version"]] = layout
    return layout


def _start(fields: dict[str, Any], series: _OpenSeries) -> Start:
    masks = {channel: decode_array(mask) for channel, mask in fields.get("pixel_mask", {}).items()}
    if masks:
        fields["pixel_mask"] = masks
    mask = masks.get(next(iter(fields["channels"]), None))
    series.start = Start(fields, columns=_add_layout(fields, series).columns, mask=mask)
    return series.start


def _make_arrays(results: dict[str, Any], series: _OpenSeries) -> _Layout:
    layout = series.layouts.get(results.get("settings_version", -1)) or _Layout()
    for name, value in results.items():
        if isinstance(value, list) and name not in _NOT_RESULTS:
            column = layout.columns.get(name, {})
            array = np.array(value, column.get("type"))
            results[name] = array.reshape(column["planes"], -1) if column.get("planes") and value else array
    return layout


def _bundle(fields: dict[str, Any], series: _OpenSeries) -> list[Message]:
    ids = {name: fields[name] for name in ("series_id", "series_unique_id")}
    messages: list[Message] = []
    for results in fields["images"]:
        layout = _make_arrays(results, series)
        messages.append(Frame(ids | results, axes=layout.axes))
    series.frames += len(messages)
    if fields.get("statistics"):
        messages.append(Statistics(ids | fields["statistics"]))
    if fields.get("merge"):
        messages.append(Merge(ids | fields["merge"]))
    return messages


def _image(fields: dict[str, Any], series: _OpenSeries) -> Image:
    layout = _make_arrays(fields, series)
    channels = fields["data"] = {channel: decode_array(array) for channel, array in fields["data"].items()}
    return Image(
        fields,
        axes=layout.axes,
        pixels=next(iter(channels.values())),
        channels=channels,
        mask=series.start.mask if series.start else None,
        slice=_slice(fields),
        start=series.start,
    )


def _slice(fields: Mapping[str, Any]) -> Slice | None:
    found = fields.get("slice")
    return Slice(found | {"data": decode_array(found["data"])}) if found else None
