"""A grid scan that is declared with `prepare` ends in crystals, or in the word that there is none."""

import h5py
import numpy as np
import pytest
from harness import run, until
from spotty import add_hot_pixels, stills
from stream import Series, array2d

# Spots in each cell, as the grid is seen.
TWO_CRYSTALS = np.array(
    [
        [0, 0, 0, 0, 45],
        [0, 30, 40, 0, 0],
        [0, 12, 30, 0, 0],
        [0, 0, 0, 0, 0],
    ]
)
BLANK = np.zeros_like(TWO_CRYSTALS)


def prepare(daemon, spots=TWO_CRYSTALS, **grid):
    return daemon.do("prepare", grid={"size": list(spots.shape[::-1]), "step_um": 10} | grid)["run_id"]


def raster(spots, series_id=7, **fields):
    return Series(stills(spots.ravel()), series_id, **fields)


def answer(daemon, run_id):
    return daemon.do("wait", run_id=run_id, until="grid")["series"]["grid"]


def test_a_snake_from_the_bottom_gives_the_planted_map_and_ranked_crystals_everywhere(daemon):
    results = daemon.subscribe("results")
    run_id = prepare(daemon, step_um=[10, 20], origin_um=[100, -50], start="bottom_left", snake=True)
    assert daemon.status()["prepared"]["grid"]["unanalysed"] == {"pending": 20}
    frame_of = np.arange(20).reshape(4, 5)
    frame_of[1::2] = frame_of[1::2, ::-1]
    frame_of = frame_of[::-1]
    verdict = daemon.record(Series(stills(TWO_CRYSTALS.ravel()[np.argsort(frame_of.ravel())])))
    grid = verdict["grid"]
    assert (verdict["verdict"], grid["result"], grid["analysed"], grid["unanalysed"]) == ("complete", "crystal", 20, {})
    best, other = grid["crystals"]
    assert best["center_um"] == pytest.approx([100 + 10 * 1.7, -50 + 20 * 1.3])
    assert (best["total"], best["peak_cell"], best["box"]) == (100, [2, 1], [1, 1, 2, 2])
    assert (other["center_um"], other["peak_frame"]) == ([140, -50], frame_of[0, 4])

    messages = results.until_end()
    last_map = [message for message in messages if message["type"] == "grid"][-1]
    assert last_map["scores"] == TWO_CRYSTALS.ravel().tolist()
    assert last_map["crystals"] == grid["crystals"]
    assert messages[-1]["grid"] == grid == answer(daemon, run_id)
    assert [event["run_id"] for event in daemon.do("events")["events"] if event["event"] == "grid"] == [run_id]
    with h5py.File(verdict["master_file"]) as master:
        stored = master["entry/grid"]
        np.testing.assert_array_equal(stored["score"], TWO_CRYSTALS)
        np.testing.assert_array_equal(stored["frame"], frame_of)
        np.testing.assert_array_equal(stored["crystals/center"], [best["center_um"], other["center_um"]])
        assert stored["result"].asstr()[()] == "crystal"
    assert "crystals: 2, the best at 117.00, -24.00 um" in run("status", "--endpoint", daemon.endpoint).stdout


def test_the_map_is_published_while_it_fills(daemon):
    results = daemon.subscribe("results")
    prepare(daemon)
    series = raster(TWO_CRYSTALS)
    daemon.send(series.start(), *series.images(range(8)))
    partial = until(lambda: (message := results.next()).get("analysed") == 8 and message)
    assert (partial["type"], partial["result"], partial["unanalysed"]) == ("grid", None, {"pending": 12})
    assert partial["scores"] == [*TWO_CRYSTALS.ravel()[:8], *[-1] * 12]


def test_a_strong_grid_and_at_once_a_blank_one_each_get_their_own_answer(daemon):
    strong, blank = raster(TWO_CRYSTALS, 7), raster(BLANK, 8)
    first = prepare(daemon)
    daemon.send(strong.start())
    daemon.do("wait", run_id=first, until="started")
    second = prepare(daemon)
    daemon.send(*strong.messages()[1:], *blank.messages())
    later = daemon.do("wait", run_id=second, until="grid")["series"]
    assert (later["series_id"], later["grid"]["result"], later["grid"]["crystals"]) == (8, "no_crystal", [])
    assert answer(daemon, first)["crystals_found"] == 2
    with h5py.File(daemon.do("wait", run_id=second)["series"]["master_file"]) as master:
        assert master["entry/grid/result"].asstr()[()] == "no_crystal"
        assert "crystals" not in master["entry/grid"]
    daemon.verdicts_seen = 2
    assert daemon.record(raster(TWO_CRYSTALS, 9))["grid"] is None


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"analysis.spots.method": "adaptive", "analysis.azint.bins": 20},
        pytest.param({"analysis.spots.min_pixels": None, "analysis.index.enabled": True}, marks=pytest.mark.slow),
    ],
    ids=["dispersion", "adaptive", "smallest spots too"],
)
def test_blanks_with_50_unmasked_hot_pixels_have_no_hit_and_no_crystal(start_daemon, settings):
    daemon = start_daemon(settings)
    prepare(daemon)
    verdict = daemon.record(Series(add_hot_pixels(stills([0] * 20))))
    assert (verdict["statistics"]["frames"], verdict["statistics"]["hits"]) == (20, 0)
    assert verdict["grid"]["result"] == "no_crystal"


def test_spots_in_ice_rings_make_no_crystal(daemon):
    rings = {"rings_d_A": [20], "half_width_inv_A": 0.5}
    daemon.do("prepare", grid={"size": [5, 4], "step_um": 1}, settings={"analysis": {"ice": rings}})
    verdict = daemon.record(raster(TWO_CRYSTALS))
    assert verdict["grid"]["result"] == "no_crystal"
    with h5py.File(verdict["master_file"]) as master:
        np.testing.assert_array_equal(master["entry/MX/nPeaksInIceRings"], TWO_CRYSTALS.ravel())


def test_cells_that_were_not_analysed_are_marked_and_are_not_blanks(start_daemon):
    daemon = start_daemon({"analysis.spots.max_strong_pixels": 100})
    spots = BLANK.copy()
    spots[0, 3] = 50
    prepare(daemon)
    series = raster(spots)
    wrong_shape = series.image(2, data={"threshold_1": array2d(np.zeros((3, 3), "uint16"))})
    daemon.send(series.start(), series.image(0), wrong_shape, *series.images(range(3, 20)), series.end())
    verdict = daemon.verdict()
    assert verdict["grid"]["result"] == "inconclusive"
    assert verdict["grid"]["unanalysed"] == {"missing": 1, "corrupt": 1, "overflow": 1}
    with h5py.File(verdict["master_file"]) as master:
        assert master["entry/grid/score"][0].tolist() == [0, -2, -4, -6, 0]


@pytest.mark.parametrize("first_is_over", [False, True])
def test_two_grids_at_a_right_angle_place_the_crystals_in_space(daemon, first_is_over):
    # A quarter turn about +x takes z, along the beam, to -y, which is up.
    side = np.zeros((6, 5), int)
    side[1, 1:3] = 30, 45
    side[5, 4] = 25
    front = raster(TWO_CRYSTALS)
    first = prepare(daemon, angle_deg=10, origin_um=[0, -15])
    daemon.send(*(front.messages() if first_is_over else [front.start()]))
    daemon.do("wait", run_id=first, until="verdict" if first_is_over else "started")
    second = prepare(daemon, side, angle_deg=100, origin_um=[0, -25], pair_with=first)
    daemon.send(*([] if first_is_over else front.messages()[1:]), *raster(side, 8).messages())
    pair = answer(daemon, second)["pair"]
    expected_um = [[(17 + 16) / 2, -2, 15], [40, -15, -25]]
    np.testing.assert_allclose([crystal["center_um"] for crystal in pair["crystals"]], expected_um, atol=1e-9)
    with h5py.File(daemon.do("wait", run_id=second)["series"]["master_file"]) as master:
        np.testing.assert_allclose(master["entry/grid/pair/center"], expected_um, atol=1e-9)


def test_the_answer_comes_with_the_last_frame_and_waits_for_neither_the_end_nor_the_disk(start_daemon, disk):
    daemon = start_daemon({"input.end_grace_s": 600}, env=disk.env)
    spots = np.kron(TWO_CRYSTALS, np.ones((5, 5), int))
    run_id = prepare(daemon, spots)
    start, *images, last, _ = raster(spots).messages()
    with disk.stalling("write", "series_7_data"):
        daemon.send(start, *images)
        until(lambda: (series := daemon.status()["series"]) and series["analysed"] == len(images))
        assert daemon.status()["series"]["grid"]["result"] is None
        daemon.send(last)
        series = daemon.do("wait", run_id=run_id, until="grid", timeout_s=60)["series"]
    assert (series["written"], series["stored"], series["verdict"]) == (0, False, None)
    assert (series["grid"]["analysed"], series["grid"]["crystals"][0]["total"]) == (spots.size, 2500)
    assert daemon.verdict()["verdict"] == "complete"


def test_dials_sees_a_grid_as_stills_though_the_detector_still_has_an_increment(daemon):
    model = pytest.importorskip("dxtbx.model.experiment_list")
    prepare(daemon)
    verdict = daemon.record(raster(TWO_CRYSTALS, goniometer={"omega": {"start": 30, "increment": 0.1}}))
    assert verdict["warnings"] == [
        "the detector has omega turn by 0.1 degrees a frame, but a grid is recorded as stills"
    ]
    experiments = model.ExperimentListFactory.from_filenames([verdict["master_file"]])
    assert experiments.all_stills()
    assert sum(map(len, experiments.imagesets())) == 20


def test_a_grid_that_could_give_no_answer_is_refused_with_the_reason(daemon):
    grid = {"size": [5, 4], "step_um": 10, "angle_deg": 0}
    assert "has 20 cells" in daemon.refusal("prepare", grid=grid, frames=21)
    assert "stills" in daemon.refusal("prepare", grid=grid, goniometer=[{"name": "omega", "increment_deg": 1}])
    no_spots = {"analysis": {"spots": {"enabled": False}}}
    assert "analysis.spots.enabled" in daemon.refusal("prepare", grid=grid, settings=no_spots)
    assert "no such series" in daemon.refusal("prepare", grid=grid | {"pair_with": "run-0-0"})

    plain = daemon.record(raster(BLANK))["run_id"]
    assert "not a grid scan" in daemon.refusal("prepare", grid=grid | {"pair_with": plain})
    assert "not prepared with a grid" in daemon.refusal("wait", run_id=plain, until="grid")
    withdrawn = prepare(daemon, angle_deg=90)
    daemon.do("abort")
    assert "never scanned" in daemon.refusal("prepare", grid=grid | {"pair_with": withdrawn})
    assert "withdrawn" in daemon.refusal("wait", run_id=withdrawn, until="grid")
    same_side = prepare(daemon, angle_deg=180)
    daemon.record(raster(BLANK))
    assert "from a right angle" in daemon.refusal("prepare", grid=grid | {"pair_with": same_side})
    assert daemon.status()["prepared"] is None
