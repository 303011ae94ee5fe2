"""A lattice is the right one or absent, and a simulated sweep merges as its counts allow."""

import json

import h5py
import numpy as np
import pytest
from crystals import LYSOZYME, THAUMATIN, THAUMATIN_AS_MEASURED
from harness import process, run
from web import LISTEN, Web

pytestmark = pytest.mark.slow

INDEXING = {"analysis.index.enabled": True, "analysis.integrate.enabled": False}


def is_cell(found, wanted, share):
    lengths = np.allclose(sorted(found[:3]), sorted(wanted[:3]), rtol=share, atol=0)
    return lengths and np.allclose(found[3:], 90, atol=1)


@pytest.fixture(scope="module")
def loose_still(real_data, tmp_path_factory):
    """Its long axis shows clearly only among the innermost of its 1,290 spots."""
    with process(tmp_path_factory.mktemp("loose"), real_data / "hard-stills/thau_3_2_0002.cbf.bz2") as master:
        return master.filename


@pytest.mark.parametrize("finder", ["dispersion", "adaptive"])
def test_a_still_that_fits_loosely_is_indexed_with_its_cell(loose_still, tmp_path, finder):
    settings = INDEXING | {"analysis.index.unit_cell": THAUMATIN, "analysis.spots.method": finder}
    mx = process(tmp_path, loose_still, settings=settings)["entry/MX"]
    assert mx["imageIndexed"][0] == 1
    assert is_cell(mx["cellIndexed"][0], THAUMATIN_AS_MEASURED, 0.01)
    assert mx["indexedShare"][0] > 0.6


@pytest.mark.parametrize("long_axis_A", [None, 76, 101, 120, 180])
def test_without_the_right_cell_it_gets_no_false_lattice(loose_still, tmp_path, long_axis_A):
    cell = long_axis_A and [58, 58, long_axis_A, 90, 90, 90]
    mx = process(tmp_path, loose_still, settings=INDEXING | {"analysis.index.unit_cell": cell})["entry/MX"]
    assert mx["imageIndexed"][0] == 0 or is_cell(mx["cellIndexed"][0], THAUMATIN_AS_MEASURED, 0.01)


def mosaic_still(random, lengths_A, mosaic_deg, count, c_along_beam=False):
    """The reciprocal vectors of the strongest spots of an orthorhombic crystal, at a wavelength of 1 Å."""
    reach = 1 / 3.5
    turn = np.linalg.qr(random.normal(size=(3, 3)) + 15 * c_along_beam * np.eye(3))[0]
    rows = [np.arange(-int(length * reach), int(length * reach) + 1) / length for length in lengths_A]
    points = np.stack(np.meshgrid(*rows), axis=-1).reshape(-1, 3) @ turn
    inverse_d = np.linalg.norm(points, axis=1)
    width = 4e-4 + np.radians(mosaic_deg) * inverse_d
    rays = points + np.array([0, 0, 1])
    heights = np.exp(-0.5 * ((np.linalg.norm(rays, axis=1) - 1) / width) ** 2 - 3 * (inverse_d / reach) ** 2)
    heights *= random.exponential(size=len(rays)) * (inverse_d > 0) * (inverse_d < reach)
    seen = np.argsort(-heights)[:count]
    rays = rays[seen] + 0.25 * width[seen, None] * random.normal(size=(count, 3))
    return rays / np.linalg.norm(rays, axis=1)[:, None] - [0, 0, 1]


@pytest.mark.parametrize(("lengths_A", "count"), [([70, 90, 280], 1200), ([58, 58, 151], 45)], ids=["dense", "sparse"])
def test_mosaic_stills_get_their_own_cell_or_none(tmp_path, lengths_A, count):
    random = np.random.default_rng(1)
    lists = [tmp_path / f"{i}.txt" for i in range(16)]
    for path in lists:
        np.savetxt(path, mosaic_still(random, lengths_A, 0.45, count))
    for line in run("index", "--json", *lists, code=[0, 3]).stdout.splitlines():
        for lattice in json.loads(line)["lattices"]:
            np.testing.assert_allclose(sorted(lattice["unit_cell"][:3]), lengths_A, rtol=0.03)


def first_cells(lists, lengths_A):
    """The lengths that each list gets with this cell given, or why it gets none."""
    cell = f"analysis.index.unit_cell={[*lengths_A, 90, 90, 90]}"
    found = map(json.loads, run("index", "--json", *lists, "--set", cell, code=[0, 3]).stdout.splitlines())
    return [each.get("absent") or each["lattices"][0]["unit_cell"][:3] for each in found]


@pytest.mark.parametrize("lengths_A", [[79, 79, 38], [58, 66, 151]], ids=["short", "long"])
@pytest.mark.parametrize(("count", "c_along_beam"), [(120, True), (30, False)], ids=["along_the_beam", "sparse"])
def test_a_given_cell_with_one_wrong_axis_is_refused(tmp_path, lengths_A, count, c_along_beam):
    random = np.random.default_rng(2)
    lists = [tmp_path / f"{i}.txt" for i in range(20)]
    for path in lists:
        np.savetxt(path, mosaic_still(random, lengths_A, 0.15, count, c_along_beam))
    right = [cell for cell in first_cells(lists, lengths_A) if not isinstance(cell, str)]
    assert len(right) >= 18
    np.testing.assert_allclose(right, [lengths_A] * len(right), rtol=0.04)
    a, b, c = lengths_A
    wrong = [cell for factor in (0.66, 0.87, 1.15, 1.4, 2) for cell in first_cells(lists, [a, b, factor * c])]
    assert [cell for cell in wrong if not isinstance(cell, str)] == []
    assert "the spots fit another cell at least as well as the one given" in wrong


def test_a_few_spots_between_the_others_bear_out_the_larger_cell(tmp_path):
    """As where two molecules are related by nearly half of the axis."""
    spots = mosaic_still(np.random.default_rng(3), [58, 66, 151], 0.1, 900)
    axis = np.linalg.qr(np.random.default_rng(3).normal(size=(3, 3)))[0][2] * 151
    odd = np.flatnonzero(np.round(spots @ axis) % 2)
    lists = [tmp_path / "few.txt", tmp_path / "none.txt"]
    np.savetxt(lists[0], np.delete(spots, odd[20:], axis=0))
    np.savetxt(lists[1], np.delete(spots, odd, axis=0))
    few, none = first_cells(lists, [58, 66, 151])
    assert few == pytest.approx([58, 66, 151], rel=0.01)
    assert none == "the spots fit a smaller cell than the one given"


def test_a_sweep_is_not_indexed_with_twice_its_cell(serve_from):
    sweep = ("--detector", "500K", "--frames", 6, "--increment", 0.2, "--rate", 0)
    cell = {"analysis.index.unit_cell": [79.1, 79.1, 75.8, 90, 90, 90]}
    verdict = serve_from("simulate", *sweep, settings=INDEXING | cell).verdict()
    assert "the spots fit a smaller cell than the one given" in verdict["sweep"]["absent"]


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_one_frame_of_a_rotation_gives_its_cell_and_keeps_its_geometry(serve_from, seed):
    frame = ("--detector", "500K", "--frames", 1, "--increment", 0.05, "--seed", seed)
    verdict = serve_from("simulate", *frame, settings=INDEXING).verdict()
    sweep = verdict["sweep"]
    assert (sweep["bravais"], verdict["warnings"]) == ("tP", [])
    assert is_cell(sweep["cell"], LYSOZYME, 0.005)
    assert sweep["beam_center_px"] == pytest.approx([526, 287], abs=0.5)
    assert sweep["distance_mm"] == pytest.approx(100)
    assert sweep["share"] > 0.95


def test_a_simulated_sweep_merges_as_its_counts_allow(serve_from):
    gemmi = pytest.importorskip("gemmi")
    sweep = ("--detector", "500K", "--frames", 40, "--increment", 0.5, "--rate", 0)
    verdict = serve_from("simulate", *sweep, settings={"analysis.index.enabled": True}).verdict()
    mtz = gemmi.read_mtz_file(verdict["master_file"].replace("_master.h5", ".mtz"))
    intensity, sigma = (mtz.column_with_label(label).array for label in ("I", "SIGI"))
    indices = np.abs(mtz.make_miller_array())
    indices[:, :2].sort(axis=1)
    _, which, counts = np.unique(indices, axis=0, return_inverse=True, return_counts=True)
    which = which.ravel()
    deviation = intensity - (np.bincount(which, intensity / sigma**2) / np.bincount(which, 1 / sigma**2))[which]
    repeated = counts[which] > 1
    r_merge = np.abs(deviation[repeated]).sum() / intensity[repeated].sum()
    chi2 = np.sum((deviation / sigma) ** 2) / (len(which) - len(counts))
    print(f"{repeated.sum()} observations: Rmerge {r_merge:.3f}, chi2 {chi2:.2f}")
    assert repeated.sum() > 1500
    assert r_merge < 0.04
    assert chi2 == pytest.approx(1, abs=0.2)


def test_a_cell_turns_indexing_on_unless_it_is_turned_off_with_it(serve_from, tmp_path):
    cell = {"analysis.index.unit_cell": LYSOZYME}
    verdict = serve_from("simulate", "--detector", "500K", "--stills", "--frames", 1, settings=cell).verdict()
    assert verdict["statistics"]["indexing_rate"] == 1
    with process(tmp_path / "off", verdict["master_file"], settings={"analysis.index.enabled": False} | cell) as master:
        assert "imageIndexed" not in master["entry/MX"]


def test_frames_before_the_lattice_of_a_sweep_have_not_failed(serve_from):
    daemon = serve_from("simulate", "--detector", "500K", "--frames", 3, settings=INDEXING | LISTEN)
    verdict = daemon.verdict()
    trends = Web(daemon).get("live/trends?columns=indexed,index_status")["columns"]
    assert trends["index_status"]["mean"].tolist() == [8] * 3
    assert np.isnan(trends["indexed"]["mean"]).all()
    assert verdict["statistics"]["indexing_rate"] == 1
    with h5py.File(verdict["master_file"]) as master:
        assert master["entry/MX/imageIndexed"][()].tolist() == [1] * 3
