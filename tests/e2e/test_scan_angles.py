"""A rotation axis is given only if the projections support it."""

import json

import h5py
import numpy as np
import pytest
from harness import as_arguments, run

WIDTH, AXIS, COUNT = 128, 60.3, 120
SETTINGS = {
    "analysis.tomography": {"enabled": True, "input": "attenuation"},
    "analysis.spots.enabled": False,
    "analysis.azint.enabled": False,
}
# x, y, radius and attenuation per pixel
SAMPLES = {
    "rod with grains": [(4, -3, 45, 0.016), (15, 10, 8, 0.02), (-20, 5, 5, 0.04), (0, -25, 10, -0.01)],
    "plain cylinder": [(12, 5, 25, 0.02)],
}


def reconstruct(folder, sample, true_deg, declared_deg, stripes=0, plan_in_file=False):
    angles = np.radians(20 + np.arange(COUNT) * true_deg / COUNT)[:, None]
    columns = np.arange(WIDTH) - AXIS
    depth = stripes + sum(
        2 * density * np.sqrt(np.maximum(radius**2 - (columns - x * np.cos(angles) - y * np.sin(angles)) ** 2, 0))
        for x, y, radius, density in SAMPLES[sample]
    )
    with h5py.File(folder / "scan.h5", "w") as file:
        file["data"] = np.random.default_rng(0).normal(depth, 0.005)[:, None].repeat(2, 1).astype("float32")
    plan = json.dumps({"projections": COUNT, "range_deg": declared_deg}, indent=2)
    (folder / "plan.json").write_text(plan, encoding="utf-8-sig", newline="\r\n")
    options = ("--scan-plan", folder / "plan.json" if plan_in_file else plan, *as_arguments(SETTINGS))
    shown = run("process", folder / "scan.h5", "-o", folder / "out", *options).stdout
    with h5py.File(folder / "out/scan_master.h5") as master:
        return shown, {name: dataset[()] for name, dataset in master["entry/tomography"].items()}


@pytest.mark.parametrize("sample", SAMPLES)
@pytest.mark.parametrize("range_deg", [180, 360])
def test_right_angles_give_the_axis_and_the_range_is_printed(tmp_path, sample, range_deg):
    shown, results = reconstruct(tmp_path, sample, range_deg, range_deg)
    assert results["rotation_axis_px"] == pytest.approx(AXIS, abs=0.3)
    assert f"from {range_deg} deg" in shown


@pytest.mark.parametrize("sample", SAMPLES)
@pytest.mark.parametrize(("true_deg", "declared_deg"), [(180, 360), (270, 360), (360, 180)])
def test_wrong_angles_give_no_axis(tmp_path, sample, true_deg, declared_deg):
    _, results = reconstruct(tmp_path, sample, true_deg, declared_deg)
    assert list(results) == ["absent"]
    assert b"check the scan's angles" in results["absent"]


@pytest.mark.parametrize("range_deg", [180, 360])
def test_stripes_that_mirror_each_other_are_not_taken_for_the_sample(tmp_path, range_deg):
    stripes = np.zeros(WIDTH)
    stripes[106:] = 0.8 * np.cos(np.linspace(-3 * np.pi, 3 * np.pi, WIDTH - 106))
    _, results = reconstruct(tmp_path, "plain cylinder", range_deg, range_deg, stripes)
    assert "absent" in results or results["rotation_axis_px"] == pytest.approx(AXIS, abs=0.5)


def test_the_plan_may_be_in_a_file_as_notepad_saves_it(tmp_path):
    _, results = reconstruct(tmp_path, "rod with grains", 180, 180, plan_in_file=True)
    assert results["projections"] == COUNT


def test_a_plan_that_is_neither_json_nor_a_file_is_named(tmp_path):
    assert "plan.jsn" in run("process", "a.h5", "-o", tmp_path, "--scan-plan", "plan.jsn", code=1).stderr
