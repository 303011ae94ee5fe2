"""What comes from the results and preview sockets."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
import numpy.typing as npt

from ._replies import Record, Series

_MASKING_BITS = 0xFFFF  # NXmx's higher bits only describe a pixel


class Message(Record):
    """Any message. The two ids together name its series."""

    series_id: int
    series_unique_id: str

    _shown: tuple[str, ...] = ("series_id",)


class Start(Message):
    """A series begins. `columns` describes each result by name. Only the preview's start has the `mask`."""

    number_of_images: int
    image_size_x: int
    image_size_y: int
    settings_version: int
    columns: dict[str, dict[str, Any]]
    mask: npt.NDArray[np.uint32] | None

    _shown = ("series_id", "number_of_images", "image_size_x", "image_size_y")


class SettingsChange(Message):
    """The settings changed within a series. It has the new `columns` and axes."""

    settings_version: int
    columns: dict[str, dict[str, Any]]

    _shown = ("series_id", "settings_version")


class Frame(Message):
    """One frame's results, by their keys: `frame["spot_count"]`. Only an analysed frame has any.

    `axes` has the axes that go with them, such as `az_int_bin_to_q`. It is empty if the start was not seen.
    """

    image_id: int
    outcome: Literal["analysed", "skipped", "corrupt", "failed"]
    error: str | None
    axes: dict[str, npt.NDArray[np.float64]]

    _shown = ("series_id", "image_id", "outcome")


class Slice(Record):
    """A tomographic slice, [y, x], in attenuation per pixel unless `relative` says why not."""

    data: npt.NDArray[np.float32]
    row: int
    binning: int
    projections: int
    rotation_axis_px: float | None
    relative: str | None

    _shown = ("row", "projections", "rotation_axis_px")


class Image(Frame):
    """A frame with its pixels, [y, x]. `pixels` and `mask` are those of the first of its `channels`."""

    pixels: npt.NDArray[Any]
    channels: dict[str, npt.NDArray[Any]]
    mask: npt.NDArray[np.uint32] | None
    slice: Slice | None
    start: Start | None

    def masked(self) -> np.ma.MaskedArray[Any, np.dtype[Any]]:
        """The pixels, with those hidden that are masked or have no data. Saturated ones stay."""
        limits: Mapping[str, Any] = self.start or {}
        if self.pixels.dtype.kind == "f":
            hidden = ~np.isfinite(self.pixels)
        else:
            span = np.iinfo(self.pixels.dtype)
            hidden = self.pixels == (span.min or span.max)
        if limits.get("error_value") is not None:
            hidden |= self.pixels == limits["error_value"]
        if limits.get("underload_value") is not None:
            hidden |= self.pixels < limits["underload_value"]
        if self.mask is not None:
            hidden |= (self.mask & _MASKING_BITS) != 0
        return np.ma.MaskedArray(self.pixels, hidden)


class Statistics(Message):
    """A series' rates so far. The cell and the shells are among its keys."""

    frames: int
    hits: int
    hit_rate: float | None
    indexing_rate: float | None

    _shown = ("series_id", "frames", "hit_rate", "indexing_rate")


class Merge(Message):
    """The merged data so far. If there are too few, `absent` says so and the others are None."""

    space_group: str | None
    d_min_A: float | None
    overall: dict[str, float | None] | None
    shells: list[dict[str, float | None]] | None
    absent: str | None

    _shown = ("series_id", "space_group", "d_min_A")


class Grid(Message):
    """A grid scan's map, [y, x], in which a cell without a score is negative. The answer is None until it is known."""

    scores: npt.NDArray[np.int32]
    result: Literal["crystal", "no_crystal", "inconclusive"] | None
    crystals: list[dict[str, Any]] | None

    _shown = ("series_id", "result")


class Curve(Message):
    """A small-angle curve: the average of some frames, or with `whole_series` of all so far."""

    q_inv_A: npt.NDArray[np.float32]
    I: npt.NDArray[np.float32]  # noqa: E741 (the daemon's key)
    I_errors: npt.NDArray[np.float32]
    unit: str
    whole_series: bool
    frames: list[int]
    guinier: dict[str, Any] | None
    fit: dict[str, Any] | None

    _shown = ("series_id", "frames", "whole_series")


class End(Message):
    """A series is over. `series` is None if the preview went on to the next before the verdict.

    `lost` counts the frames whose results did not reach this subscription. Previews are a sample, and lose none.
    """

    series: Series | None
    lost: int
    slice: Slice | None

    _shown = ("series_id", "series", "lost")
