"""Real frames and their files, judged by DIALS."""

import json
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
from crystals import pairs_within, reflections_of
from harness import process, run
from reference import assert_same_findings, dials_spots, have_partner, read_cbf, spots_of

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def thaumatin_on_cpu(thaumatin, tmp_path_factory):
    folder = tmp_path_factory.mktemp("thaumatin")
    run("process", *thaumatin, "-o", folder, "--set", "compute.device=cpu", "--set", "writer.frames_per_file=3")
    return folder / "thau_3_2_master.h5"


def check_against_dials_spots(master, thaumatin):
    ours_matched, theirs_matched = [], []
    for row, path in enumerate(thaumatin):
        theirs, _ = dials_spots(path)
        ours_matched.extend(have_partner(spots_of(master, row), theirs, 0.3))
        theirs_matched.extend(have_partner(theirs, spots_of(master, row), 0.3))
    print(f"ours in DIALS's: {sum(ours_matched)}/{len(ours_matched)}")
    print(f"DIALS's in ours: {sum(theirs_matched)}/{len(theirs_matched)}")
    assert np.mean(ours_matched) >= 0.99
    assert np.mean(theirs_matched) >= 0.99


@pytest.mark.parametrize("device", ["cpu", "gpu"])
def test_thaumatin_goes_from_replay_through_serve_into_a_master(
    serve_from, thaumatin, thaumatin_on_cpu, request, device
):
    if device == "gpu":
        request.getfixturevalue("gpu")
    daemon = serve_from("replay", *thaumatin, settings={"compute.device": device})
    verdict = daemon.verdict()
    assert (verdict["verdict"], verdict["analysed"], verdict["warnings"]) == ("complete", 7, [])
    assert set(daemon.status()["fallbacks"].values()) == {0}
    print(daemon.status()["compute"], daemon.status()["fallbacks"])
    with h5py.File(verdict["master_file"]) as master, h5py.File(thaumatin_on_cpu) as on_cpu:
        assert master["entry/image/on_gpu"][()].tolist() == [int(device == "gpu")] * 7
        for row, path in enumerate(thaumatin):
            np.testing.assert_array_equal(master["entry/data/data"][row], read_cbf(path))
        assert_same_findings(master, on_cpu)
        check_against_dials_spots(master, thaumatin)


@pytest.fixture
def dials(tmp_path):
    program = Path(sys.executable).with_name("dials.import")
    if not program.exists():
        pytest.skip("this Python has no DIALS")

    def command(name, *arguments):
        done = subprocess.run([program.with_name(name), *arguments], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return command


def imported(dials, folder, *files):
    dials("dials.import", *files)
    return json.loads((folder / "imported.expt").read_text())


def strong_spots(folder):
    from dials.array_family import flex

    return flex.reflection_table.from_file(str(folder / "strong.refl"))["xyzobs.px.value"].as_numpy_array()


def assert_same_geometry(ours, theirs):
    (panel,), (their_panel,) = ours["detector"][0]["panels"], theirs["detector"][0]["panels"]
    for key in ("origin", "fast_axis", "slow_axis", "pixel_size", "image_size", "thickness", "mu"):
        np.testing.assert_allclose(panel[key], their_panel[key], atol=1e-6, err_msg=key)
    for key in ("material", "px_mm_strategy"):
        assert panel[key] == their_panel[key]
    for key in ("wavelength", "direction"):
        np.testing.assert_allclose(ours["beam"][0][key], theirs["beam"][0][key], atol=1e-9, err_msg=key)
    for key in theirs["goniometer"][0].keys() - {"names", "angles"}:
        np.testing.assert_allclose(ours["goniometer"][0][key], theirs["goniometer"][0][key], atol=1e-4, err_msg=key)
    first_angles = [np.ravel(each["scan"][0]["properties"]["oscillation"])[:2] for each in (ours, theirs)]
    np.testing.assert_allclose(first_angles[0][: len(first_angles[1])], first_angles[1], atol=1e-6)


def test_dials_sees_the_thaumatin_master_as_it_sees_the_cbf_files(dials, thaumatin, thaumatin_on_cpu, tmp_path):
    theirs = imported(dials, tmp_path, thaumatin[0])
    ours = imported(dials, tmp_path, thaumatin_on_cpu)
    assert_same_geometry(ours, theirs)
    assert ours["detector"][0]["panels"][0]["trusted_range"] == theirs["detector"][0]["panels"][0]["trusted_range"]

    options = ["threshold.algorithm=dispersion", "min_spot_size=3", "max_spot_size=1000", "filter.max_separation=None"]
    dials("dials.find_spots", "imported.expt", *options)
    centroids = strong_spots(tmp_path)
    with h5py.File(thaumatin_on_cpu) as master:
        for row in range(7):
            found = centroids[centroids[:, 2].astype(int) == row, :2] - 0.5
            assert len(found) == master["entry/MX/nPeaks"][row]
            assert have_partner(found, spots_of(master, row), 0.01).all()


def test_dials_sees_a_replayed_swung_out_sweep_as_it_sees_the_cbf_files(dials, serve_from, real_data, tmp_path):
    files = sorted((real_data / "cysteine-rotation").glob("*.cbf.gz"))[:4]
    ours = imported(dials, tmp_path, serve_from("replay", *files).verdict()["master_file"])
    assert_same_geometry(ours, imported(dials, tmp_path, *files))
    assert ours["scan"][0]["image_range"] == [1, 4]


@pytest.mark.parametrize("mode", [[], ["--stills"]], ids=["rotation", "stills"])
def test_dials_finds_spots_in_a_simulated_series(dials, serve_from, tmp_path, mode):
    master = serve_from("simulate", "--frames", 3, "--rate", 0, *mode).verdict()["master_file"]
    assert len(imported(dials, tmp_path, master)["experiment"]) == (3 if mode else 1)
    dials("dials.find_spots", "imported.expt")
    assert len(strong_spots(tmp_path)) > 100


def test_cysteine_profiles_follow_those_that_dials_fits(real_data, dials, tmp_path):
    from dials.array_family import flex

    frames = sorted((real_data / "cysteine-rotation").glob("*.cbf.gz"))
    dials("dials.import", *frames)
    dials("dials.find_spots", "imported.expt", "nproc=1")
    dials("dials.index", "imported.expt", "strong.refl")
    few_spots = ["profile.gaussian_rs.min_spots.overall=10", "profile.gaussian_rs.min_spots.per_degree=1"]
    dials("dials.integrate", "indexed.expt", "indexed.refl", "nproc=1", *few_spots)
    table = flex.reflection_table.from_file(str(tmp_path / "integrated.refl"))
    table = table.select(table.get_flags(table.flags.integrated_prf) & (table["partiality"] > 0.97))

    found = reflections_of(process(tmp_path / "ours", *frames, settings={"analysis.index.enabled": True}))
    places = np.column_stack([found["predicted_px_x"], found["predicted_px_y"]])
    mine, matched = pairs_within(places, table["xyzcal.px"].as_numpy_array()[:, :2], 3)
    ours, theirs = found["int_prf"][mine], table["intensity.prf.value"].as_numpy_array()[matched]
    print(f"{len(ours)} of {len(table)} matched, r = {np.corrcoef(ours, theirs)[0, 1]:.5f}")
    assert len(ours) >= 25
    for third in np.array_split(np.argsort(theirs), 3):
        print(
            f"up to {theirs[third].max():.0f} counts, ours over DIALS's: {ours[third].sum() / theirs[third].sum():.3f}"
        )
        assert ours[third].sum() == pytest.approx(theirs[third].sum(), rel=0.04)
    assert np.all(np.abs(ours - theirs) < 1.5 * np.sqrt(found["int_prf_var"][mine]) + 0.03 * theirs)
