"""Detectors of several panels, worked out by CrystFEL's convention. It shares no code with the product."""

import re
from dataclasses import dataclass

import numpy as np


@dataclass
class Panel:
    window: tuple  # x, y, width, height
    origin: np.ndarray  # in pixels, as are the two steps
    fast: np.ndarray
    slow: np.ndarray

    def corners(self):
        _, _, width, height = self.window
        return np.array([self.origin + x * self.fast + y * self.slow for x in (0, width) for y in (0, height)])

    def middles(self):
        y, x = np.indices(self.window[:1:-1])[..., None] + 0.5
        return self.origin + x * self.fast + y * self.slow

    def rows_and_columns(self):
        x, y, width, height = self.window
        return np.s_[y : y + height, x : x + width]


def geometry_text(panels, pixel_m=1e-4, wavelength_A=1.0):
    lines = [f"wavelength = {wavelength_A} A", f"res = {1 / pixel_m}", "clen = 0 mm", "data = /entry/data/data"]
    for number, panel in enumerate(panels):
        x, y, width, height = panel.window
        keys = {"min_fs": x, "max_fs": x + width - 1, "min_ss": y, "max_ss": y + height - 1}
        keys |= {"corner_x": panel.origin[0], "corner_y": panel.origin[1], "coffset": panel.origin[2] * pixel_m}
        for key, step in (("fs", panel.fast), ("ss", panel.slow)):
            keys[key] = " ".join(f"{part:+.12f}{axis}" for part, axis in zip(step, "xyz", strict=True))
        lines += [f"p{number}/{key} = {value}" for key, value in keys.items()]
    return "\n".join(lines) + "\n"


def panels_in(text):
    """Of a file whose panels state everything but `res` and `clen` themselves."""
    usual, own = {}, {}
    for name, key, value in re.findall(r"^(?:([^/=;\n]+)/)?(\w+)\s*=\s*([^;\n]+)", text, re.MULTILINE):
        (own.setdefault(name, dict(usual)) if name else usual)[key] = value.strip()

    def direction(words):
        parts = {axis: float(factor) for factor, axis in re.findall(r"([-+.\de]+)([xyz])", words)}
        return np.array([parts.get(axis, 0) for axis in "xyz"])

    def panel(keys):
        x, right, y, bottom = (int(keys[key]) for key in ("min_fs", "max_fs", "min_ss", "max_ss"))
        camera_m = float(keys["clen"].split()[0]) * (1e-3 if keys["clen"].endswith("mm") else 1)
        z = (camera_m + float(keys.get("coffset", 0))) * float(keys["res"])
        origin = np.array([float(keys["corner_x"]), float(keys["corner_y"]), z])
        return Panel((x, y, right - x + 1, bottom - y + 1), origin, direction(keys["fs"]), direction(keys["ss"]))

    return [panel(keys) for name, keys in own.items() if not name.startswith("bad")]


def corners_by_dxtbx(detector):
    """In pixels, and turned into CrystFEL's frame."""
    return np.array(
        [
            [
                np.multiply(panel.get_lab_coord((x, y)), [-1, 1, -1]) / panel.get_pixel_size()[0]
                for x in (0, panel.get_image_size_mm()[0])
                for y in (0, panel.get_image_size_mm()[1])
            ]
            for panel in detector
        ]
    )
