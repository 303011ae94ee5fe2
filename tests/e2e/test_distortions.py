"""Parallax and distortion splines, as a PONI file states them, with pyFAI as the judge."""

import json
import subprocess
import sys

import h5py
import numpy as np
import pytest
from harness import process, run

# 15 keV, where pyFAI's table of attenuation has an entry. Between two it interpolates linearly, which is too high.
POSE = "Distance: 0.02\nPoni1: 0.004\nPoni2: 0.003\nRot1: 0.1\nRot2: -0.05\nRot3: 0.3\nWavelength: 0.826561e-10\n"
SHAPE = (200, 260)
BINS = 400


def write_spline(path):
    """A pincushion of a few pixels, in Fit2D's fixed columns."""
    fitpack = pytest.importorskip("scipy.interpolate")
    x, y = np.linspace(0, SHAPE[1], 14), np.linspace(0, SHAPE[0], 9)
    across, down = np.meshgrid(x / 130 - 1, y / 100 - 1, indexing="ij")

    def block(numbers):
        return "\n".join("".join(f"{n:14.7E}" for n in numbers[at : at + 5]) for at in range(0, len(numbers), 5))

    parts = [
        "SPATIAL DISTORTION SPLINE INTERPOLATION COEFFICIENTS",
        "  VALID REGION\n" + block([0, 0, SHAPE[1], SHAPE[0]]),
        "  GRID SPACING, X-PIXEL SIZE, Y-PIXEL SIZE\n" + block([2000, 98, 102]),
    ]
    for title, shift in (("X", 3 * across * (1 + down**2)), ("Y", 1 - 2 * down * (across + down**2))):
        knots_x, knots_y, coefficients = fitpack.RectBivariateSpline(x, y, shift).tck
        sizes = f"{len(knots_x):6}{len(knots_y):6}"
        parts.append("\n".join([f"  {title}-DISTORTION", sizes, block(knots_x), block(knots_y), block(coefficients)]))
    path.write_text("\n\n".join(parts) + "\n\n")


def write_poni(path, detector, config, more=""):
    path.write_text(f"poni_version: 3\nDetector: {detector}\nDetector_config: {json.dumps(config)}\n{POSE}{more}")
    return path


def q_by_pyfai(poni):
    """In a process of its own, because pyFAI's splines give other values in one that has loaded dxtbx."""
    pytest.importorskip("pyFAI")
    script = f"import numpy, pyFAI; numpy.save('q', pyFAI.load('{poni.name}').array_from_unit({SHAPE}, unit='q_A^-1'))"
    subprocess.run([sys.executable, "-c", script], cwd=poni.parent, check=True, timeout=600)
    return np.load(poni.parent / "q.npy")


def mean_q_error(folder, poni, q):
    """The pixels hold their q, so that each bin's mean is its middle only if both programs place them alike."""
    folder.mkdir()
    with h5py.File(folder / "in.h5", "w") as file:
        file["data"] = np.uint32(1e6 * q)[None]
    bins = {"bins": BINS, "q_min_inv_A": 0, "q_max_inv_A": 8, "polarization_factor": None, "solid_angle": False}
    first = process(folder / "out", folder / "in.h5", settings={"geometry.file": str(poni), "analysis.azint": bins})
    ours = first["entry/azint/I"][0] * 1e-6
    np.testing.assert_array_equal(process(folder / "again", first.filename)["entry/azint/I"], first["entry/azint/I"])
    counts, sums = (np.histogram(q, BINS, (0, 8), weights=weights)[0] for weights in (None, q))
    return np.abs(ours - sums / np.maximum(counts, 1))[counts > 50].max()


def test_a_spline_moves_the_pixels_as_in_pyfai(tmp_path):
    write_spline(tmp_path / "a.spline")
    poni = write_poni(tmp_path / "a.poni", "FReLoN", {"splineFile": str(tmp_path / "a.spline")})
    q = q_by_pyfai(poni)
    assert mean_q_error(tmp_path / "with", poni, q) < 5e-4
    plain = write_poni(tmp_path / "b.poni", "Detector", {"pixel1": 102e-6, "pixel2": 98e-6})
    assert mean_q_error(tmp_path / "without", plain, q) > 0.02


def test_parallax_moves_the_pixels_as_in_pyfai(tmp_path):
    sensor = {"material": "Si", "thickness": 450e-6}
    config = {"pixel1": 1e-4, "pixel2": 1e-4, "max_shape": SHAPE, "sensor": sensor}
    poni = write_poni(tmp_path / "a.poni", "Detector", config, "Parallax: True\n")
    q = q_by_pyfai(poni)
    assert mean_q_error(tmp_path / "with", poni, q) < 1e-3
    assert mean_q_error(tmp_path / "without", write_poni(tmp_path / "b.poni", "Detector", config), q) > 0.02


def test_a_spline_that_is_missing_or_cut_off_is_named(tmp_path):
    poni = write_poni(tmp_path / "a.poni", "FReLoN", {"splineFile": "/moved/a.spline"})
    arguments = ("check-config", "--set", f"geometry.file={poni}")
    assert "there is no file /moved/a.spline" in run(*arguments, code=1).stderr
    write_spline(tmp_path / "a.spline")
    run(*arguments)
    (tmp_path / "a.spline").write_text((tmp_path / "a.spline").read_text()[:-300])
    assert "Y-DISTORTION" in run(*arguments, code=1).stderr
