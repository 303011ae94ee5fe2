"""What is worked out from a whole series, or set for it, is the same on three ranks as in one process."""

import h5py
import numpy as np
import pytest
import test_grids as grids
import test_saxs as saxs
import test_tomography as tomography
import test_veto as veto
from camera import images
from harness import assert_rows
from ranks import assert_same_series, rows_by_rank
from spotty import stills
from stream import Series, numbered_frames
from test_live_changes import rings_round

pytestmark = pytest.mark.slow


class Pair:
    """A job and a single daemon, which are told the same."""

    def __init__(self, job, daemon):
        self.job = job
        self.both = (job, daemon)

    def do(self, command, **arguments):
        return [each.do(command, **arguments) for each in self.both]

    def send(self, *messages):
        for each in self.both:
            each.send(*messages)

    def await_series(self, **counts):
        for each in self.both:
            each.await_series(**counts)

    def same_verdict(self):
        """The job's, once its files have proved equal to the daemon's."""
        verdict, alone = (each.verdict() for each in self.both)
        for key in ("beam", "grid", "veto", "flagged", "statistics", "flushed", "flushed_below"):
            assert verdict[key] == alone[key], key
        assert_same_series(verdict["master_file"], alone["master_file"])
        return verdict

    def record(self, messages, **preparation):
        self.do("prepare", **preparation)
        self.send(*messages)
        return self.same_verdict()


@pytest.fixture
def start_pair(start_job, start_daemon):
    return lambda settings=None: Pair(start_job(settings), start_daemon(settings))


def test_the_beam_centre_its_stop_and_hot_pixels_are_proposed_from_all_ranks_frames(start_pair):
    pair = start_pair({"analysis.beam.enabled": True})
    frames = rings_round(100, 90, 12)
    y, x = np.indices(frames[0].shape) + 0.5
    frames[:, (np.hypot(x - 100, y - 90) < 12) | ((abs(y - 90) < 4) & (x > 100))] = 0
    frames[:, 20, 200] = frames[:, 170, 30] = 5000
    beam = pair.record(Series(frames).messages(), name="rings")["beam"]
    assert (beam["frames"], beam["hot_pixels"]) == (12, 2)
    assert beam["center_px"] == pytest.approx([100, 90], abs=0.5)
    assert beam["shadow_pixels"] > 1000

    ours, theirs = pair.do("apply_proposals")
    assert ours["applied"] == theirs["applied"] == ["center", "shadow", "hot_pixels"]
    verdict = pair.record(
        Series(frames[:3], 8).messages(), name="masked", settings={"analysis": {"beam": {"enabled": False}}}
    )
    with h5py.File(verdict["master_file"]) as master:
        assert master["entry/image/masked_pixels"][()].tolist() == [beam["shadow_pixels"] + 2] * 3


def test_a_grid_finds_its_crystals_and_the_veto_drops_its_blanks(start_pair):
    pair = start_pair({"writer.frames_per_file": 4})
    grid = {"size": [5, 4], "step_um": 10}
    verdict = pair.record(grids.raster(grids.TWO_CRYSTALS).messages(), name="grid", grid=grid)
    assert [crystal["peak_cell"] for crystal in verdict["grid"]["crystals"]] == [[2, 1], [4, 0]]
    with h5py.File(verdict["master_file"]) as master:
        np.testing.assert_array_equal(master["entry/grid/score"], grids.TWO_CRYSTALS)

    frames = stills(veto.SPOTS)
    drop = {"analysis": {"veto": {"mode": "drop", "blank_share": 0, "wait_s": 60}}}
    verdict = pair.record(Series(frames, 8).messages(), name="hits", settings=drop)
    assert (verdict["verdict"], verdict["written"], verdict["veto"]["dropped"]) == ("complete", 3, 9)
    assert_rows(verdict, frames, lost=veto.BLANKS)


def test_a_buffer_and_a_sample_are_averaged_over_all_ranks(start_pair):
    pair = start_pair(saxs.SMALL | {"analysis.saxs.fit.frames": 4, "analysis.saxs.q_max_inv_A": 0.4})
    pair.record(Series(saxs.exposures([1] * 4, particles=0)).messages(), name="water", saxs={"role": "buffer"})
    found = pair.record(Series(saxs.exposures([1] * 8, seed=1), 8).messages(), name="spheres", saxs={})["saxs"]
    assert (found["buffer"], found["averaged"], found["fits"]) == ("water", 8, 2)
    assert found["average"]["guinier"]["rg_A"] == pytest.approx(12 * np.sqrt(0.6), rel=0.05)


def test_slices_come_from_all_ranks_frames_also_after_a_change_of_row(start_pair):
    """On the CPU, since a GPU's slices are not the same to the bit from run to run."""
    settings = {"compute.device": "cpu", "input.stalled_after_s": 600, "writer.frames_per_file": 50}
    pair = start_pair(tomography.ON | settings)
    messages = images("array-1.0", tomography.scan(np.arange(120) * 1.5, 60.6))
    plan = {"tomography": tomography.plan(120), "first_frame": 0}
    further = {"analysis": {"tomography": {"further_rows": [0]}}}
    found = tomography.results(pair.record(messages, name="steady", settings=further, **plan))
    assert found["rotation_axis_px"] == pytest.approx(60.6, abs=0.3)
    tomography.assert_discs(found["slice"])
    tomography.assert_discs(found["slices"][0], 0.5)

    pair.do("prepare", name="changed", **plan)
    pair.send(*messages[:100])
    pair.await_series(written=100, analysed=100)
    pair.do("set", settings={"analysis": {"tomography": {"row": 2}}})
    pair.send(*messages[100:])
    verdict = pair.same_verdict()
    assert verdict["tomography"]["projections"] == 120
    tomography.assert_discs(tomography.results(verdict)["slice"], 1.5)


def test_rank_0s_settings_and_their_changes_and_a_mask_file_reach_every_rank(start_job, start_daemon, tmp_path):
    settings = {"analysis.azint": {"bins": 30, "q_min_inv_A": 0, "q_max_inv_A": 0.6}}
    overruled = {"analysis.spots.enabled": False, "analysis.azint.bins": 7, "writer.directory": str(tmp_path / "not")}
    pair = Pair(start_job(own_settings={0: settings, 2: overruled}), start_daemon(settings))
    mask = np.zeros((67, 101), bool)
    mask[5:20, 60:90] = True
    np.save(tmp_path / "mask.npy", mask)
    changes = {
        "geometry": {"distance_mm": 60},
        "mask": {"files": [str(tmp_path / "mask.npy")]},
        "analysis": {"spots": {"min_pixels": 10}, "rois": {"a": {"box_px": [0, 0, 30, 30]}}},
    }
    messages = Series(numbered_frames(12)).messages()
    pair.send(*messages[:7])
    pair.await_series(analysed=6)
    pair.do("set", settings=changes)
    pair.send(*messages[7:])
    verdict = pair.same_verdict()
    assert rows_by_rank(verdict["master_file"]) == [[2, 5, 8, 11], [0, 3, 6, 9], [1, 4, 7, 10]]
    with h5py.File(verdict["master_file"]) as master:
        assert master["entry/image/settings_version"][()].tolist() == [1] * 6 + [2] * 6
        assert master["entry/image/masked_pixels"][()].tolist() == [0] * 6 + [mask.sum()] * 6
        assert master["entry/MX/nPeaks"][()].tolist() == [1] * 6 + [0] * 6
        assert master["entry/roi/a/pixels"][()].tolist() == [-1] * 6 + [900] * 6
    assert not (tmp_path / "not").exists()
