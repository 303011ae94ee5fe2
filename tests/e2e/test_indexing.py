"""Lattices from real frames, from real spot lists, and from none."""

import json
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pytest
from crystals import LYSOZYME, THAUMATIN, THAUMATIN_AS_MEASURED, cell_of
from harness import as_arguments, process, run

pytestmark = pytest.mark.slow

INDEXING = {"analysis.index.enabled": True}
CYSTEINE = [5.42, 8.14, 12.03, 90, 90, 90]
# The spots that ffbidx's best cell indexes, with every index within 0.15 of a whole number.
FFBIDX = {
    "local": [237, 238, 224, 232, 220],
    "radial": [418, 410, 393, 413, 415],
    "peakfinder8": [616, 525, 522, 626, 599],
}


def index(*arguments, settings=None, code=0):
    done = run("index", "--json", *arguments, *as_arguments(settings or {}), code=code)
    return [json.loads(line) for line in done.stdout.splitlines()]


def is_cell(found, wanted, share):
    """In any order of the axes."""
    lengths = np.allclose(sorted(found[:3]), sorted(wanted[:3]), rtol=share, atol=0)
    return lengths and np.allclose(found[3:], 90, atol=1)


@pytest.mark.parametrize("min_pixels", [3, None])
@pytest.mark.parametrize("finder", ["dispersion", "adaptive"])
def test_with_its_cell_every_thaumatin_hit_is_indexed_and_the_blank_is_not(thaumatin, tmp_path, finder, min_pixels):
    spots = {"analysis.spots.method": finder, "analysis.spots.min_pixels": min_pixels}
    mx = process(tmp_path, *thaumatin, settings=INDEXING | spots | {"analysis.index.unit_cell": THAUMATIN})["entry/MX"]
    print(*(f"{name} {mx[name][()]}" for name in ("indexedShare", "nLattices", "minPixels", "positionResidual")))
    assert mx["imageIndexed"][()].tolist() == [1] * 6 + [0]
    for row in range(6):
        axes = mx["latticeIndexed"][row].reshape(3, 3)
        assert np.linalg.det(axes) > 0
        np.testing.assert_allclose(cell_of(axes), THAUMATIN_AS_MEASURED, rtol=0.01)
        np.testing.assert_allclose(cell_of(axes), mx["cellIndexed"][row], rtol=1e-5)
        count = mx["nPeaks"][row]
        assert mx["peakNPix"][row, :count].min() == mx["minPixels"][row]
        clear = mx["peakInIceRing"][row, :count] == 0
        assert np.mean(mx["peakLattice"][row, :count][clear] >= 0) == pytest.approx(mx["indexedShare"][row], abs=0.01)
    # dials.ssx_index indexes 67 to 87% of its spots, which have three pixels or more. Smaller ones can be noise.
    assert np.all(mx["indexedShare"][:6] > (0.87 if min_pixels else 0.67))
    assert np.all(mx["positionResidual"][:6] < 3)
    assert np.all(np.isnan(mx["latticeIndexed"][6]))


def test_the_tails_of_a_mosaic_crystal_are_no_second_lattice(thaumatin, tmp_path):
    mx = process(tmp_path, *thaumatin, settings=INDEXING | {"analysis.index.unit_cell": THAUMATIN})["entry/MX"]
    assert mx["nLattices"][()].tolist() == [1] * 6 + [0]


def test_without_its_cell_thaumatin_gives_it(thaumatin, tmp_path):
    mx = process(tmp_path, *thaumatin, settings=INDEXING)["entry/MX"]
    print(mx["cellIndexed"][()].round(2), mx["bravaisLattice"][()])
    assert mx["imageIndexed"][()].tolist() == [1] * 6 + [0]
    for row in range(6):
        assert is_cell(mx["cellIndexed"][row], THAUMATIN_AS_MEASURED, 0.01)
        assert mx["indexedShare"][row] > 0.85
    symbols = mx["bravaisLattice"].attrs["description"].removeprefix("from 1: ").split()
    assert [symbols[number - 1] for number in mx["bravaisLattice"][:6]] == ["tP"] * 6


def test_every_lysozyme_list_is_indexed_as_fully_as_by_ffbidx(real_data):
    lists = [real_data / f"spot-lists/lysozyme-stills/image{i}_{finder}.txt" for finder in FFBIDX for i in range(5)]
    counts = []
    for path, found in zip(lists, index(*lists), strict=True):
        first = found["lattices"][0]
        assert is_cell(first["unit_cell"], [78.95, 78.95, 36.9], 0.03)
        indices = np.loadtxt(path, skiprows=1) @ np.transpose(first["lattice_A"])
        counts.append(int(np.sum(np.abs(indices - indices.round()).max(axis=1) < 0.15)))
    print(counts, np.mean(counts), np.mean(list(FFBIDX.values())))
    assert np.mean(counts) >= np.mean(list(FFBIDX.values()))

    for found in index("--find-cell", *lists):
        assert is_cell(found["lattices"][0]["unit_cell"], [78.95, 78.95, 36.9], 0.04)


def test_the_dna_spot_list_gives_its_cell(real_data):
    (found,) = index(real_data / "spot-lists/dna-rotation/SPOT.XDS")
    print(found)
    assert is_cell(found["lattices"][0]["unit_cell"], [42.21, 42.21, 39.69], 0.01)
    assert found["lattices"][0]["bravais"] == "tP"
    assert found["lattices"][0]["indexed_share"] > 0.9


@pytest.mark.parametrize("frames", [9, 10, 15])
def test_the_cysteine_sweep_gives_its_cell(real_data, tmp_path, frames):
    files = sorted((real_data / "cysteine-rotation").glob("*.cbf.gz"))[:frames]
    master = process(tmp_path, *files, settings=INDEXING)
    print(master["entry/MX/unitCell"][()])
    assert is_cell(master["entry/MX/unitCell"][()], CYSTEINE, 0.01)
    assert master["entry/MX/imageIndexed"][()].tolist() == [1] * frames


def random_list(random):
    """Of any length and resolution, spread over the detector or crowded towards its middle, at times in rings."""
    count = int(10 ** random.uniform(1, 3.2))
    two_theta = random.uniform(0.15, 0.8) * random.random(count) ** random.uniform(0.5, 1.5)
    if random.random() < 0.2:
        two_theta = random.choice(two_theta[:6], count) + random.normal(0, 3e-4, count)
    azimuth = random.uniform(0, 2 * np.pi, count)
    across = np.sin(two_theta)
    return np.column_stack([across * np.cos(azimuth), across * np.sin(azimuth), np.cos(two_theta) - 1])


@pytest.mark.parametrize("cell", [THAUMATIN, None], ids=["known", "unknown"])
def test_a_thousand_random_lists_give_no_lattice(tmp_path, cell):
    random = np.random.default_rng(1)
    lists = [tmp_path / f"{i}.txt" for i in range(1000)]
    for path in lists:
        np.savetxt(path, random_list(random))
    settings = {"analysis.index.unit_cell": cell}
    with ThreadPoolExecutor(2) as pool:
        batches = pool.map(lambda first: index(*lists[first::10], settings=settings, code=3), range(10))
    found = [each for batch in batches for each in batch]
    assert len(found) == 1000
    assert [each for each in found if each["lattices"]] == []


@pytest.mark.parametrize("cell", [THAUMATIN, None], ids=["known", "unknown"])
@pytest.mark.parametrize("off", [(2, 0), (-1.4, 1.4), (10, 0), (-7, -7)])
def test_a_wrong_beam_centre_gives_the_right_cell_or_none(thaumatin_master, tmp_path, cell, off):
    center = {"geometry.beam_center_px": [1261.61 + off[0], 1306.96 + off[1]]}
    settings = INDEXING | center | {"analysis.index.unit_cell": cell, "analysis.integrate.enabled": False}
    mx = process(tmp_path, thaumatin_master, settings=settings)["entry/MX"]
    indexed = mx["imageIndexed"][()] == 1
    print(
        indexed, mx["cellIndexed"][()].round(1), mx["beamCenterRefined"][()].round(1), mx["indexedShare"][()].round(2)
    )
    assert all(is_cell(found, THAUMATIN_AS_MEASURED, 0.02) for found in mx["cellIndexed"][()][indexed]), mx[
        "cellIndexed"
    ][()]
    if np.hypot(*off) < 3:
        assert indexed.sum() >= 5


@pytest.fixture(scope="module")
def thaumatin_master(thaumatin, tmp_path_factory):
    """It is read many times faster than the packed files."""
    with process(tmp_path_factory.mktemp("thaumatin"), *thaumatin) as master:
        return master.filename


def test_half_of_the_cell_is_refused_by_name(thaumatin_master, tmp_path):
    half = {"analysis.index.unit_cell": [57.8, 57.8, 75, 90, 90, 90]}
    with process(tmp_path, thaumatin_master, settings=INDEXING | half) as master:
        status = master["entry/MX/indexStatus"]
        print(status[()])
        assert not master["entry/MX/imageIndexed"][()].any()
        assert "3: the spots need a larger cell" in status.attrs["description"]
        assert status[:5].tolist() == [3] * 5
        assert isinstance(master["entry/reflections"], h5py.Group)


def test_twice_the_cell_is_refused_by_name(thaumatin_master, real_data, tmp_path):
    for axis, flag in ((150, 0), (300, 1)):
        cell = {"analysis.index.unit_cell": [57.8, 57.8, axis, 90, 90, 90], "analysis.integrate.enabled": False}
        with process(tmp_path / str(axis), thaumatin_master, settings=INDEXING | cell) as master:
            judged = master["entry/MX/cellTooLarge"][:5]
            assert set(judged.tolist()) - {-1} == {flag}
            assert master["entry/MX/imageIndexed"][:6].tolist() == [1 - flag] * 6
            assert ("smaller cell" in str(master["entry/beambroker/warnings"][()])) == (axis == 300)
    lysozyme = real_data / "spot-lists/lysozyme-stills/image0_local.txt"
    (found,) = index(lysozyme, settings={"analysis.index.unit_cell": [79, 79, 73.8, 90, 90, 90]}, code=3)
    assert "smaller cell" in found["absent"]


@pytest.mark.parametrize(("increment", "frames"), [(0.2, 30), (1.5, 8)])
def test_a_sweep_under_a_wrong_beam_centre_finds_the_true_one(serve_from, tmp_path, increment, frames):
    """Its spots are 17 pixels apart, so most of these lie nearer to another origin."""
    sweep = ("--detector", "500K", "--frames", frames, "--increment", increment, "--rate", 0)
    master_file = serve_from("simulate", *sweep).verdict()["master_file"]
    for number, (x, y) in enumerate([(0, 0), (2, 0), (7, 7), (0, 10), (-7, 7), (0, -10)]):
        cell = LYSOZYME if number % 2 else None
        wrong = {"geometry.beam_center_px": [526 + x, 287 + y], "analysis.index.unit_cell": cell}
        settings = INDEXING | wrong | {"analysis.integrate.enabled": False}
        with process(tmp_path / str(number), master_file, settings=settings) as master:
            assert is_cell(master["entry/sweep/cell"][()], LYSOZYME, 0.005), (x, y)
            assert master["entry/sweep/beam_center"][()] == pytest.approx([526, 287], abs=0.3), (x, y)
            assert master["entry/sweep/indexed_share"][()] > 0.9
