"""`calibrate` recovers a simulated sCMOS camera's maps, whatever the lamp and the bad pixels do."""

import re

import h5py
import numpy as np
import pytest
from harness import run

SHAPE = (24, 40)


class Camera:
    def __init__(self, folder):
        self.folder = folder
        self.random = np.random.default_rng(1)
        self.offset = self.random.uniform(95, 105, SHAPE)
        self.gain = self.random.uniform(1.5, 3, SHAPE)
        self.variance = 4 + self.random.exponential(6, SHAPE)
        self.sensitivity = self.random.uniform(0.7, 1.3, SHAPE)

    def frames(self, electrons, count, flicker=0):
        lamp = 1 + flicker * self.random.uniform(-1, 1, (count, 1, 1))
        photons = self.random.poisson(electrons * self.sensitivity * lamp)
        return self.offset + self.gain * photons + self.random.normal(0, np.sqrt(self.variance), photons.shape)

    def save(self, name, frames):
        with h5py.File(self.folder / f"{name}.h5", "w") as file:
            file["data"] = np.clip(frames.round(), 0, 65535).astype("uint16")
        return self.folder / f"{name}.h5"

    def run(self, dark, *flats, code=0):
        """Each flat is cut into two files."""
        words = ["--dark", self.save("dark", dark)]
        for i, flat in enumerate(flats):
            words += ["--flat", self.save(f"flat{i}a", flat[:5]), self.save(f"flat{i}b", flat[5:])]
        done = run("calibrate", *words, "-o", self.folder / "maps.h5", code=code)
        self.text = done.stdout + done.stderr
        if code != 0:
            assert not (self.folder / "maps.h5").exists()
            return None
        with h5py.File(self.folder / "maps.h5") as file:
            return {name: file[name][()] for name in file}

    def check_gain(self, maps, frames, where=...):
        """A variance from n frames is uncertain by √(2/n)."""
        error = (maps["gain"] / self.gain - 1)[where]
        expected = np.sqrt(2 / frames)
        assert abs(error.mean()) < 4 * expected / np.sqrt(error.size)
        assert error.std() < 1.2 * expected
        return error.std()


@pytest.fixture
def camera(tmp_path):
    return Camera(tmp_path)


@pytest.mark.parametrize("flicker", [0, 0.3])
def test_the_maps_are_the_cameras_even_if_the_lamp_flickers(camera, flicker):
    dark = camera.frames(0, 300).round()
    maps = camera.run(dark, *(camera.frames(level, 400, flicker) for level in (100, 1000, 8000)))
    assert maps["offset"] == pytest.approx(dark.mean(axis=0), rel=1e-6)
    assert maps["variance"] == pytest.approx(dark.var(axis=0, ddof=1), rel=1e-6)
    scatter = camera.check_gain(maps, 1200)
    assert not maps["flags"].any()
    assert float(re.search(r"uncertain by ([\d.]+)%", camera.text)[1]) == pytest.approx(100 * scatter, rel=0.1)
    found = [float(share) for share in re.findall(r"flicker ([\d.]+)%", camera.text)]
    assert found == pytest.approx([100 * flicker / np.sqrt(3)] * 3, rel=0.1, abs=0.5)


def test_one_level_is_enough_and_the_settings_can_read_the_maps(camera, tmp_path):
    flat = camera.frames(500, 200)
    camera.check_gain(maps := camera.run(camera.frames(0, 50), flat), 200)
    assert "take more flat frames" in camera.text
    for name in ("offset", "variance", "gain"):
        assert maps[name].shape == SHAPE
        run("check-config", "--set", f"analysis.azint.flat_file={tmp_path}/maps.h5::/{name}")


@pytest.mark.parametrize("ceiling", [4095, 65535])
def test_a_pixel_that_saturates_is_measured_at_the_other_levels(camera, ceiling):
    camera.sensitivity[5, 5] = 1000
    dim, bright = (np.minimum(camera.frames(level, 400, 0.05), ceiling) for level in (200, ceiling / 2.3))
    clipped = (bright == ceiling).any(axis=0)
    assert 0.3 < clipped.mean() < 0.7
    maps = camera.run(camera.frames(0, 100), dim, bright)
    assert np.argwhere(maps["flags"]).tolist() == [[5, 5]]
    assert maps["flags"][5, 5] == 1
    camera.check_gain(maps, 800, ~clipped)
    camera.check_gain(maps, 400, clipped & (maps["flags"] == 0))


def test_levels_that_are_dark_or_at_the_full_well_are_left_out(camera):
    full = camera.offset + camera.gain * np.minimum(camera.random.poisson(9000, (100, *SHAPE)), 8950)
    full += camera.random.normal(0, 3, full.shape)
    maps = camera.run(camera.frames(0, 100), full, camera.frames(0, 100), camera.frames(500, 400))
    assert "flat 1 is left out, as it is near saturation" in camera.text
    assert "flat 2 is left out, as it is no brighter than the dark" in camera.text
    camera.check_gain(maps, 400)


def test_dead_pixels_have_no_gain_and_unlit_ones_the_median(camera):
    flags = np.zeros(SHAPE, int)
    flags[:, 30:] = 1
    flags[10:13, 10:13] = flags[:, 20] = flags[0, 0] = 2
    camera.sensitivity[flags > 0] = 0
    dark, flat = camera.frames(0, 100), camera.frames(500, 400, 0.1)
    for frames in (dark, flat):
        frames[:, 3, 4], frames[:, 3, 35], frames[:, 20, 7] = 3000, 0, 65535
    flat[7] = 65535  # a lost frame
    flags[3, 4] = flags[3, 35] = flags[20, 7] = 2
    maps = camera.run(dark, flat)
    assert (maps["flags"] == flags).all()
    assert (np.isnan(maps["gain"]) == (flags == 2)).all()
    assert maps["gain"][flags == 1] == pytest.approx(np.median(maps["gain"][flags == 0]), rel=0.01)
    camera.check_gain(maps, 400, flags == 0)
    assert "1 of its frames cannot be used; frame 7: no pixel is valid" in camera.text


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda dark, flat: (dark[:15], flat), "dark: a variance needs at least 16 frames, but 15 can be used"),
        (lambda dark, flat: (dark, flat[:, :20]), "flat 1: its frames are 40 x 20, but the dark's are 40 x 24"),
        (lambda dark, flat: (flat, dark), "flat 1: it is no brighter than the dark"),
        (lambda dark, flat: (dark, np.minimum(flat, 300)), "flat 1: its pixels are saturated"),
    ],
)
def test_series_that_give_no_maps_are_refused(camera, change, message):
    camera.run(*change(camera.frames(0, 20), camera.frames(500, 20)), code=1)
    assert message in camera.text


def test_no_file_is_overwritten_and_a_missing_one_is_named(camera, tmp_path):
    dark = camera.save("dark", camera.frames(0, 20))
    assert "exists already" in run("calibrate", "--dark", dark, "--flat", dark, "-o", dark, code=1).stderr
    words = ("calibrate", "--dark", dark, "-o", tmp_path / "maps.h5")
    assert "none.h5" in run(*words, "--flat", tmp_path / "none.h5", code=1).stderr
    run(*words, code=2)
