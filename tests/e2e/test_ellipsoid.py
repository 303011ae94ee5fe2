"""`model` and `fit`, judged by sasmodels."""

import itertools
import json
from xml.etree import ElementTree

import numpy as np
import pytest
import sas_judge
from harness import run

RADII = ("radius_polar", "radius_equatorial")


def model(requests):
    lines = run("model", input="\n".join(map(json.dumps, requests))).stdout.splitlines()
    return [np.array(json.loads(line)["I"]) for line in lines]


def fit(*arguments, code=0):
    return json.loads(run("fit", "--json", *arguments, code=code).stdout)


def random_requests(seed=1, count=200):
    """Each set as a curve and as a pattern."""
    random = np.random.default_rng(seed)
    for _ in range(count):
        parameters = {
            "scale": 10 ** random.uniform(-3, 0),
            "background": 10 ** random.uniform(-3, 0),
            "sld": random.uniform(-0.5, 12),
            "sld_solvent": random.uniform(-0.5, 12),
        }
        for name in (*RADII, "theta", "phi"):
            parameters[name] = 10 ** random.uniform(0.7, 3) if name in RADII else random.uniform(-180, 180)
            if random.random() < 0.6:
                parameters[f"{name}_pd"] = random.uniform(0, 0.5 if name in RADII else 40)
                parameters[f"{name}_pd_n"] = int(random.integers(1, 13))
                parameters[f"{name}_pd_nsigma"] = random.uniform(1, 4)
        common = {"parameters": parameters, "cutoff": float(random.choice([0, 1e-5, 1e-3]))}
        qx, qy = random.uniform(-0.3, 0.3, (2, 60)) * 10 ** random.uniform(-2, 0, 60)
        yield common | {"q": [0, *10 ** random.uniform(-4, -0.3, 60)]}
        yield common | {"qx": [0, *qx], "qy": [0, *qy]}


def worst_error(ours, theirs):
    return np.max([np.abs(mine / np.array(other) - 1).max() for mine, other in zip(ours, theirs, strict=True)])


@pytest.mark.slow
def test_the_model_is_that_of_sasmodels(tmp_path):
    requests = list(random_requests())
    expected = sas_judge.ask(tmp_path, "intensities", requests)
    for precision, bound in (("double", 1e-8), ("float", 1e-3)):
        error = worst_error(model([each | {"precision": precision} for each in requests]), expected)
        print(f"{precision}: largest error {error:.2g}")
        assert error < bound


def sum_of_2014(given, qx, qy, cutoff):
    def weights(name):
        sigma = given[f"{name}_pd"] * (given[name] if name.startswith("radius") else 1)
        values = given[name] + sigma * np.linspace(-3, 3, given[f"{name}_pd_n"])
        if name.startswith("radius"):
            values = values[(values >= 0) & (values <= 10000)]
        peaked = np.exp(-((values - given[name]) ** 2) / (2 * sigma**2))
        return zip(values, peaked / peaked.max(), strict=True)

    total = norm = volumes = volume_weights = 0
    for (a, wa), (b, wb), (theta, wt), (phi, wp) in itertools.product(
        *map(weights, ("radius_a", "radius_b", "axis_theta", "axis_phi"))
    ):
        if (weight := wa * wb * wt * wp) <= cutoff:
            continue
        along = qx * np.cos(np.radians(theta)) * np.cos(np.radians(phi)) + qy * np.sin(np.radians(theta))
        x = np.sqrt(b**2 * (qx**2 + qy**2 - along**2) + a**2 * along**2)
        volume = 4 / 3 * np.pi * a * b * b
        total += weight * (3 * (np.sin(x) - x * np.cos(x)) / x**3 * volume) ** 2
        norm += weight
        volumes += wa * wb * volume
        volume_weights += wa * wb
    contrast = given["sldEll"] - given["sldSolv"]
    return given["scale"] * 1e8 * contrast**2 * total / (norm * volumes / volume_weights) + given["background"]


def test_the_form_of_2014_is_the_direct_sum_of_its_definition():
    random = np.random.default_rng(2)
    requests, expected = [], []
    for cutoff in [0, 1e-5, 1e-2] * 4:
        given = {"scale": 0.03, "background": 0.2, "sldEll": 3e-6, "sldSolv": 6.3e-6}
        for name in ("radius_a", "radius_b", "axis_theta", "axis_phi"):
            radius = name.startswith("radius")
            given[name] = 10 ** random.uniform(1.3, 3.9) if radius else random.uniform(-180, 180)
            given[f"{name}_pd"] = random.uniform(0.05, 0.5) if radius else random.uniform(1, 30)
            given[f"{name}_pd_n"] = int(random.integers(3, 8))
        qx, qy = random.uniform(-0.1, 0.1, (2, 40))
        requests.append({"parameters": given, "cutoff": cutoff, "qx": list(qx), "qy": list(qy)})
        expected.append(sum_of_2014(given, qx, qy, cutoff))
    error = worst_error(model(requests), expected)
    print(f"largest error {error:.2g}")
    assert error < 1e-8


@pytest.mark.slow
def test_apoferritin_is_fitted_no_worse_than_with_sasmodels(real_data, tmp_path):
    path = real_data / "sas/apoferritin.txt"
    q, intensity, error, _ = np.loadtxt(path, skiprows=5).T.tolist()
    starts = [
        {"radius_polar": polar, "radius_equatorial": equatorial, "scale": 0.001, "background": 0}
        for polar, equatorial in itertools.product((20, 45, 70, 150), (30, 60, 90))
    ]
    theirs = sas_judge.ask(tmp_path, "best_fit", [q], intensity, error, {}, starts)
    ours = fit(path, "--no-smearing")
    print(theirs, {key: ours[key] for key in ("chi2", "reduced_chi2", "radius_polar_A", "radius_equatorial_A")})
    assert (ours["points"], ours["poor"]) == (len(q), True)  # it is a hollow sphere
    assert ours["chi2"] <= theirs["chi2"] * (1 + 1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("spread", [{}, {"theta_pd": 15, "theta_pd_n": 7, "phi_pd": 15, "phi_pd_n": 7}])
def test_the_oriented_pattern_is_fitted_no_worse_than_with_sasmodels(real_data, tmp_path, spread):
    path = real_data / "sas/DEC07267.DAT"
    qx, qy, intensity, error = np.loadtxt(path, skiprows=19, usecols=range(4)).T
    used = (np.hypot(qx, qy) >= 0.004) & ((qy < -0.0189) | (qy > -0.0185)) & (error > 0)
    shapes = [(800, 150), (150, 500)] if spread else itertools.product((100, 400, 1000), (80, 200, 500))
    starts = [
        {"radius_polar": polar, "radius_equatorial": equatorial, "phi": phi, "scale": 0.05, "background": 10}
        for (polar, equatorial), phi in itertools.product(shapes, (5, 85))
    ]
    points = [qx[used].tolist(), qy[used].tolist()]
    fixed = {"theta": 90} | spread
    theirs = sas_judge.ask(tmp_path, "best_fit", points, intensity[used].tolist(), error[used].tolist(), fixed, starts)
    held = [word for name, value in spread.items() for word in ("--fix", f"{name}={value}")]
    masks = ("--q-min", 0.004, "--exclude", "qy=-0.0189:-0.0185")
    ours = fit(path, *masks, *held, "--set", "analysis.saxs.fit.cutoff=0", "--svg", tmp_path / "fit.svg")
    print(theirs, {key: ours[key] for key in ("chi2", "reduced_chi2", "radius_polar_A", "radius_equatorial_A")})
    assert (ours["dimensions"], ours["points"]) == (2, used.sum())
    assert ours["chi2"] <= theirs["chi2"] * (1 + 1e-6)
    assert all(len(part) > 1000 for part in plotted(tmp_path / "fit.svg"))


@pytest.mark.slow
def test_another_program_s_nxcansas_file_gives_what_its_numbers_do(real_data, tmp_path):
    (path,) = real_data.glob("sas/*NXcanSAS*.h5")
    (data,) = sas_judge.ask(tmp_path, "load", str(path))
    np.savetxt(tmp_path / "same.txt", np.transpose([data["x"], data["y"], data["dy"]]))
    assert fit(path)["chi2"] == pytest.approx(fit(tmp_path / "same.txt")["chi2"], rel=1e-9)


def plotted(path):
    parts = {element.get("id"): element for element in ElementTree.parse(path).iter()}
    return parts["data"], parts["fit"], parts["residuals"]


@pytest.fixture
def curve(tmp_path):
    q = np.linspace(0.005, 0.3, 120)
    (truth,) = model([{"q": list(q), "parameters": {"radius_polar": 60, "radius_equatorial": 25, "scale": 0.01}}])
    error = 0.01 * truth
    np.savetxt(tmp_path / "a<&b.dat", np.transpose([q, np.random.default_rng(3).normal(truth, error), error]))
    return tmp_path / "a<&b.dat"


def test_a_fit_is_printed_and_drawn(curve, tmp_path):
    found = fit(curve, "--svg", tmp_path / "fit.svg")
    assert (found["radius_polar_A"], found["radius_equatorial_A"]) == pytest.approx((60, 25), rel=0.01)
    assert found["reduced_chi2"] == pytest.approx(1, abs=0.4)
    assert found["guinier"]["rg_A"] == pytest.approx(31.1, rel=0.05)
    data, line, residuals = plotted(tmp_path / "fit.svg")
    assert data.get("d").count("M") == len(line.get("points").split()) == residuals.get("d").count("M") == 120
    table = run("fit", curve, "--fix", "background=0.001", "--limits", "radius_polar=:55").stdout
    assert [line.split()[1:] for line in table.splitlines() if "background" in line] == [["0.001", "fixed"]]
    assert "55  at its limit" in table

    old = fit(curve, "--fix", "sldEll=4e-6", "--free", "radius_a=70")
    assert old["parameters"]["radius_a"]["value"] == pytest.approx(found["radius_polar_A"], rel=1e-4)


def test_a_curve_in_inverse_nanometres_or_without_errors_is_fitted_and_says_so(curve, tmp_path):
    rows = np.loadtxt(curve) * [10, 1, 1]
    rows[7, 1] = np.nan
    np.savetxt(tmp_path / "nm.csv", rows, delimiter=",")
    assert "--q-unit" in run("fit", tmp_path / "nm.csv", code=1).stderr
    found = fit(tmp_path / "nm.csv", "--q-unit", "1/nm")
    assert found["radius_polar_A"] == pytest.approx(60, rel=0.01)
    assert "1 points are left out" in found["warnings"][0]

    np.savetxt(tmp_path / "two.txt", rows[:, :2], header="q (1/nm)  I")
    found = fit(tmp_path / "two.txt")
    assert abs(found["radius_polar_A"] - 60) < 4 * found["radius_polar_uncertainty_A"] < 2
    assert "1/nm" in found["warnings"][0]
    assert "no errors" in found["warnings"][1]


def test_what_cannot_be_fitted_is_refused_by_name(curve, tmp_path):
    np.savetxt(tmp_path / "zeros.txt", np.loadtxt(curve) * [1, 0, 0])
    found = fit(tmp_path / "zeros.txt", "--svg", tmp_path / "zeros.svg", code=3)
    assert (found["status"], found["radius_polar_A"], found["reduced_chi2"]) == ("no_signal", None, None)
    assert len(plotted(tmp_path / "zeros.svg")) == 3
    before = curve.read_bytes()
    for arguments, words in {
        ("--fix", "radius_polr=3"): 'did you mean "radius_polar"',
        ("--fix", "radius_polar=-3"): "radius_polar: it cannot be negative",
        ("--fix", "radius_polar"): "NAME=VALUE",
        ("--fix", "radius_a=3", "--free", "sld"): "use the names of one",
        ("--fix", "sld=3", "--free", "sld"): "both fixed and free",
        ("--limits", "scale=2:1"): "must be below max",
        ("--free", "theta_pd_n"): "cannot be fitted",
        ("--exclude", "qy=0:1"): "only a pattern has qy",
        ("--svg", curve): "would replace the curve",
    }.items():
        assert words in run("fit", curve, *arguments, code=1).stderr
    assert curve.read_bytes() == before
    assert "No such file" in run("fit", tmp_path / "absent.txt", code=1).stderr
    assert "line 2" in run("model", input='{"q": [1]}\n{"q": [1], "nodes": 2}', code=1).stderr
