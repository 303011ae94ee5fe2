"""`find-geometry` on real rings, and on rings that pyFAI's geometry places."""

import json
import time
from pathlib import Path

import h5py
import numpy as np
import pytest
from harness import run
from PIL import Image
from stream import Series

pyfai = pytest.importorskip("pyFAI")
pytestmark = pytest.mark.slow

PIXEL_M = 172e-6
SHAPE = (1043, 981)
THEIR_NAMES = {"LaB6": "LaB6_SRM660c", "CeO2": "CeO2", "Si": "Si_SRM640e", "Al2O3": None, "AgBh": "AgBh"}


def angles_of(calibrant, wavelength_m):
    from pyFAI.calibrant import get_calibrant

    if calibrant == "Al2O3":  # pyFAI has not NIST's cell
        gemmi = pytest.importorskip("gemmi")
        cell = gemmi.UnitCell(4.759355, 4.759355, 12.99231, 90, 90, 120)
        spacings = np.unique(
            cell.calculate_d_array(gemmi.make_miller_array(cell, gemmi.SpaceGroup("R -3 c:H"), 0.5)).round(6)
        )[::-1]
    else:
        spacings = np.array(get_calibrant(THEIR_NAMES[calibrant]).dspacing)
    sines = wavelength_m * 1e10 / (2 * spacings)
    return 2 * np.arcsin(sines[sines < 0.95])


def scene(seed, calibrant=None, spotty=False):
    """A third have the centre off the detector, and a third a tilt of about 20°. All have gaps and a beam stop."""
    from pyFAI.detectors import Detector
    from pyFAI.geometry import Geometry

    random = np.random.default_rng(seed)
    calibrant = calibrant or list(THEIR_NAMES)[seed % 5]
    wavelength_m = random.uniform(0.9, 1.5) * 1e-10 if calibrant == "AgBh" else random.uniform(0.2, 1.0) * 1e-10
    rings = angles_of(calibrant, wavelength_m)
    turn = random.uniform(0, 2 * np.pi)
    away_px = random.uniform(750, 1100) if seed % 3 == 1 else random.uniform(0, 400)
    centre = np.array(SHAPE[::-1]) / 2 + away_px * np.array([np.cos(turn), np.sin(turn)])
    outermost = rings[min(random.integers(10, 16) if seed % 3 == 1 else random.integers(6, 12), len(rings) - 3)]
    geometry = Geometry(detector=Detector(PIXEL_M, PIXEL_M, max_shape=SHAPE), wavelength=wavelength_m)
    tilt_deg = random.uniform(18, 22) if seed % 3 == 2 or seed % 6 == 1 else random.uniform(0, 3)
    geometry.setFit2D(1e3 * PIXEL_M * (away_px + 550) / np.tan(outermost), *centre, tilt_deg, random.uniform(0, 360))

    two_theta = geometry.center_array(SHAPE, "2th_rad")
    chi = geometry.center_array(SHAPE, "chi_rad")
    width = random.uniform(0.7, 2.5) * np.median(np.hypot(*np.gradient(two_theta)))
    peak = 10 ** random.uniform(1.5, 3.5)
    counts = peak * 0.05 * (1 + np.exp(-two_theta / outermost))
    for ring in rings[rings < two_theta.max() + 5 * width]:
        near = np.abs(two_theta - ring) < 6 * width
        grains = (
            random.gamma(0.7, 1 / 0.7, 1500) if spotty else 1 + 0.3 * np.cos(np.linspace(0, 4 * np.pi, 1500) + turn)
        )
        height = peak * random.uniform(0.15, 1) * np.interp(chi[near], np.linspace(-np.pi, np.pi, 1500), grains)
        counts[near] += height * np.exp(-0.5 * ((two_theta[near] - ring) / width) ** 2)
    y, x = np.indices(SHAPE) - centre[::-1, None, None]
    counts[(np.hypot(x, y) < 25) | ((np.abs(y - 0.3 * x) < 6) & (x > 0))] *= 0.02
    image = random.poisson(counts).astype("int32")
    image.flat[random.integers(0, image.size, 50)] = 50 * peak
    image[np.arange(SHAPE[0]) % 212 >= 195] = image[:, 487:494] = -1
    return calibrant, geometry, image


def find(folder, image, calibrant, wavelength_m, code=0):
    for made in folder.glob("found.*"):
        made.unlink()
    with h5py.File(folder / "in.h5", "w") as file:
        file["data"] = image[None]
    arguments = [
        "--calibrant",
        calibrant,
        "--wavelength-A",
        1e10 * wavelength_m,
        "--set",
        "geometry.pixel_size_mm=0.172",
    ]
    return json.loads(
        run("find-geometry", folder / "in.h5", *arguments, "-o", folder / "found.poni", "--json", code=code).stdout
    )


def worst_miss_px(poni, truth, rings, shape):
    """How far any ring on the detector is from its true place."""
    true = truth.center_array(shape, "2th_rad")
    per_px = np.hypot(*np.gradient(true))
    on_a_ring = np.abs(true - rings[np.searchsorted((rings[1:] + rings[:-1]) / 2, true)]) < per_px
    return (np.abs(pyfai.load(str(poni)).center_array(shape, "2th_rad") - true) / per_px)[on_a_ring].max()


@pytest.mark.parametrize("first", range(0, 50, 10))
def test_fifty_geometries_are_found_to_a_tenth_of_a_pixel(first, tmp_path):
    for seed in range(first, first + 10):
        calibrant, truth, image = scene(seed)
        began = time.monotonic()
        found = find(tmp_path, image, calibrant, truth.wavelength)
        seconds = time.monotonic() - began
        miss_px = worst_miss_px(tmp_path / "found.poni", truth, angles_of(calibrant, truth.wavelength), SHAPE)
        print(f"{seed} {calibrant}: {miss_px:.3f} px in {seconds:.1f} s, {found['rings']} rings")
        assert miss_px < 0.1


def test_spotty_rings_are_found(tmp_path):
    for seed in (0, 2, 7):
        calibrant, truth, image = scene(seed, spotty=True)
        find(tmp_path, image, calibrant, truth.wavelength)
        assert worst_miss_px(tmp_path / "found.poni", truth, angles_of(calibrant, truth.wavelength), SHAPE) < 0.1


def test_real_ceria_is_where_pyfai_refined_it(real_data, tmp_path):
    truth = pyfai.load(str(real_data / "ceria-powder/ceria.poni"))
    arguments = [
        "--wavelength-A",
        1e10 * truth.wavelength,
        "--set",
        "geometry.pixel_size_mm=0.172",
        "-o",
        tmp_path / "found.poni",
    ]
    began = time.monotonic()
    print(
        run("find-geometry", real_data / "ceria-powder/ceria.hdf5", "--calibrant", "CeO2", *arguments).stdout,
        time.monotonic() - began,
    )
    miss_px = worst_miss_px(tmp_path / "found.poni", truth, angles_of("CeO2", truth.wavelength), truth.detector.shape)
    print(miss_px)
    assert miss_px < 0.1
    picture = np.array(Image.open(tmp_path / "found.png").convert("RGB"), int)
    assert picture.shape[:2] == truth.detector.shape
    assert (picture[..., 0] - picture[..., 1] > 150).sum() > 5000
    assert "there already" in run("find-geometry", "absent.h5", "--calibrant", "CeO2", *arguments, code=1).stderr
    arguments[-1] = tmp_path / "other.poni"
    for other in ("Si", "LaB6", "Al2O3", "AgBh"):
        run("find-geometry", real_data / "ceria-powder/ceria.hdf5", "--calibrant", other, *arguments, code=3)


@pytest.mark.parametrize(
    ("shown", "given"), [("Si", "CeO2"), ("CeO2", "LaB6"), ("LaB6", "Si"), ("AgBh", "LaB6"), ("LaB6", "Al2O3")]
)
def test_another_calibrant_is_refused(shown, given, tmp_path):
    _, truth, image = scene(3, shown)
    assert "calibrant" in find(tmp_path, image, given, truth.wavelength, code=3)["absent"]
    assert not (tmp_path / "found.poni").exists()


def test_noise_and_a_single_ring_are_refused(tmp_path):
    y, x = np.indices((600, 500))
    for counts in (0 * x, 20 + 0 * x, 20 + 500 * np.exp(-0.5 * (np.hypot(x - 240, y - 310) - 200) ** 2)):
        assert (
            find(tmp_path, np.random.default_rng(0).poisson(counts).astype("int32"), "LaB6", 1e-10, code=3)[
                "distance_mm"
            ]
            is None
        )


def test_a_file_of_spacings_serves_and_a_wrong_one_is_refused_by_its_line(tmp_path):
    calibrant, truth, image = scene(0)
    rings = angles_of(calibrant, truth.wavelength)
    lines = [f"{1e10 * truth.wavelength / (2 * np.sin(ring / 2)):.6f} # ring {i}" for i, ring in enumerate(rings[:30])]
    (tmp_path / "own.D").write_bytes("\r\n".join(["# spacings", *lines[::-1]]).encode("utf-8-sig"))
    assert find(tmp_path, image, tmp_path / "own.D", truth.wavelength)["calibrant"] == "own.D"
    assert worst_miss_px(tmp_path / "found.poni", truth, rings, SHAPE) < 0.1
    (tmp_path / "own.D").write_text("4.1\n2,9\n2.4\n")
    arguments = ["find-geometry", tmp_path / "in.h5", "-o", tmp_path / "x.poni", "--calibrant"]
    assert 'line 2: "2,9" is not a spacing' in run(*arguments, tmp_path / "own.D", code=1).stderr
    assert "not a file, nor one of" in run(*arguments, "LaB7", code=1).stderr
    assert "geometry.pixel_size_mm" in run(*arguments, "LaB6", "--wavelength-A", 1, code=1).stderr


def test_the_daemon_proposes_the_geometry_and_takes_it_when_told(start_daemon):
    calibrant, truth, image = scene(2)
    known = {
        "geometry.wavelength_A": 1e10 * truth.wavelength,
        "geometry.pixel_size_mm": 0.172,
        "geometry.distance_mm": 50,
    }
    daemon = start_daemon(known | {"analysis.spots.enabled": False, "analysis.azint.unit": "2theta"})
    assert "no series has given a geometry" in daemon.refusal("apply_calibration")
    assert "nor one of" in daemon.refusal("prepare", settings={"analysis": {"powder": {"calibrant": "absent"}}})
    daemon.do("prepare", settings={"analysis": {"powder": {"calibrant": calibrant}}})
    frames = np.where(image < 0, 2**32 - 1, image).astype("uint32")[None]
    verdict = daemon.record(Series(frames))
    assert verdict["calibration"]["distance_mm"] == pytest.approx(1e3 * truth.dist, rel=2e-4)
    rings = angles_of(calibrant, truth.wavelength)
    assert worst_miss_px(verdict["master_file"].replace("_master.h5", ".poni"), truth, rings, SHAPE) < 0.1
    assert Path(daemon.do("apply_calibration")["file"]).exists()
    with h5py.File(daemon.record(Series(frames))["master_file"]) as master:
        highest_deg = master["entry/azint/two_theta"][np.nanargmax(master["entry/azint/I"][0])]
        step_deg = np.diff(master["entry/azint/two_theta"][:2])[0]
    assert np.abs(np.degrees(rings) - highest_deg).min() < step_deg
