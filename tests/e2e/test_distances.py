"""P(r) and the mass, of known bodies and beside freesas."""

import json

import numpy as np
import pytest
from harness import run
from test_ellipsoid import model

# Each with its Rg and its Dmax.
BODIES = [
    ("sphere", {"radius": 30}, 30 * np.sqrt(0.6), 60),
    ("sphere", {"radius": 110}, 110 * np.sqrt(0.6), 220),
    ("ellipsoid", {"radius_polar": 60, "radius_equatorial": 25}, np.sqrt((60**2 + 2 * 25**2) / 5), 120),
    ("ellipsoid", {"radius_polar": 15, "radius_equatorial": 50}, np.sqrt((15**2 + 2 * 50**2) / 5), 100),
    ("cylinder", {"radius": 15, "length": 150}, np.sqrt(15**2 / 2 + 150**2 / 12), np.hypot(30, 150)),
    ("cylinder", {"radius": 45, "length": 20}, np.sqrt(45**2 / 2 + 20**2 / 12), np.hypot(90, 20)),
    (
        "core_shell_sphere",
        {"radius": 40, "thickness": 20, "sld_core": 3},
        np.sqrt(0.6 * (60**5 - 40**5) / (60**3 - 40**3)),
        120,
    ),
]


def distances(*arguments):
    return json.loads(run("pr", "--json", *arguments).stdout)


def measured(path, name, parameters, noise=0.01, seed=0):
    q = np.linspace(0.005, 0.35, 500)
    (clean,) = model([{"model": name, "parameters": parameters | {"background": 0}, "q": q.tolist(), "nodes": 200}])
    error = noise * np.hypot(clean, 0.01 * clean.max())
    np.savetxt(path, np.column_stack([q, np.random.default_rng(seed).normal(clean, error), error]))
    return path


@pytest.mark.parametrize(("name", "parameters", "rg_A", "d_max_A"), BODIES)
def test_bodies_have_their_rg_and_dmax(name, parameters, rg_A, d_max_A, tmp_path):
    (i0,) = model([{"model": name, "parameters": parameters | {"background": 0}, "q": [0]}])[0]
    for seed, noise in enumerate([0.003, 0.01, 0.01, 0.02]):
        found = distances(measured(tmp_path / "curve.dat", name, parameters, noise, seed))
        print(f"{name}: Rg {found['rg_A'] / rg_A:.4f}, Dmax {found['d_max_A'] / d_max_A:.3f} of the truth")
        assert found["rg_A"] == pytest.approx(rg_A, rel=0.01)
        assert found["d_max_A"] == pytest.approx(d_max_A, rel=0.1)
        assert found["i0"] == pytest.approx(i0, rel=0.015)
        r, p = np.array(found["r_A"]), np.array(found["p"])
        assert 4 * np.pi * p.sum() * r[1] == pytest.approx(found["i0"], rel=0.002)
        assert np.sqrt((r**2 * p).sum() / (2 * p.sum())) == pytest.approx(found["rg_A"], rel=0.002)


def test_a_sphere_has_its_known_shape_and_its_masses(tmp_path):
    # A protein of 0.7425 cm³/g at 2 mg/mL, with its usual contrast.
    protein = {"radius": 30, "sld": 2.09 / 0.7425, "sld_solvent": 0, "scale": 0.002 * 0.7425}
    curve = measured(tmp_path / "curve.dat", "sphere", protein)
    found = distances(curve, "--concentration", 2, "-o", tmp_path / "p.dat")
    x = np.minimum(np.array(found["r_A"]) / 60, 1)
    shape = x**2 * (1 - 1.5 * x + 0.5 * x**3)
    np.testing.assert_allclose(np.array(found["p"]) / max(found["p"]), shape / shape.max(), atol=0.02)
    np.testing.assert_allclose(np.loadtxt(tmp_path / "p.dat")[:, 1], found["p"], rtol=1e-5)
    assert found["mass_from_i0_kDa"] == pytest.approx(4 / 3 * np.pi * 30**3 * 0.6022e-3 / 0.7425, rel=0.02)
    q = np.linspace(1e-4, 0.3, 3000)
    form = (3 * (np.sin(30 * q) - 30 * q * np.cos(30 * q)) / (30 * q) ** 3) ** 2
    ratio = 1 / ((q * form).sum() * (q[1] - q[0])) ** 2 / (30 * np.sqrt(0.6))
    assert found["mass_kDa"] == pytest.approx(ratio / 123.1, rel=0.02)
    assert distances(curve, "--rna")["mass_kDa"] == pytest.approx((ratio / 0.00934) ** 0.808 / 1000, rel=0.02)
    assert distances(curve, "--q-max", 0.1)["mass_kDa"] is None
    assert distances(curve, "--d-max", 70)["d_max_A"] == 70


def test_noise_has_no_distances(tmp_path):
    q = np.linspace(0.005, 0.3, 300)
    np.savetxt(tmp_path / "noise.dat", np.column_stack([q, np.random.default_rng(0).normal(1, 0.1, 300), 0.1 + 0 * q]))
    assert "shows no particle" in run("pr", tmp_path / "noise.dat", code=3).stderr


@pytest.mark.slow
def test_apoferritin_has_the_distances_that_freesas_finds(real_data):
    bift = pytest.importorskip("freesas.bift")
    path = real_data / "sas/apoferritin.txt"
    table = np.loadtxt(path, skiprows=5)[:, :3]
    found = distances(path)
    theirs = bift.auto_bift(table, npt=100).calc_stats()
    print(found["d_max_A"], theirs.Dmax_avg, found["rg_A"], theirs.Rg_avg, found["i0"], theirs.I0_avg)
    # Aggregates give it a long tail, whose end the data hardly show, and Rg and I(0) follow that end.
    assert found["rg_A"] == pytest.approx(theirs.Rg_avg, abs=2 * found["rg_uncertainty_A"])
    as_long = distances(path, "--d-max", theirs.Dmax_avg)
    assert as_long["rg_A"] == pytest.approx(theirs.Rg_avg, rel=0.02)
    assert as_long["i0"] == pytest.approx(theirs.I0_avg, rel=0.03)
    assert found["d_max_A"] == pytest.approx(theirs.Dmax_avg, rel=0.1)
    ours = np.interp(theirs.radius, found["r_A"], found["p"], right=0)
    np.testing.assert_allclose(ours / ours.max(), theirs.density_avg / theirs.density_avg.max(), atol=0.1)
