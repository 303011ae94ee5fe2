"""Intensities, judged by DIALS and by what the simulator planted."""

import h5py
import numpy as np
import pytest
from crystals import LYSOZYME, THAUMATIN, cell_of, pairs_within, reflections_of
from harness import process

INDEXING = {"analysis.index.enabled": True}


def table(path):
    return np.genfromtxt(path, delimiter=",", names=True)


def places(reflections):
    return np.column_stack([reflections["predicted_px_x"], reflections["predicted_px_y"]])


@pytest.mark.slow
def test_thaumatin_intensities_follow_those_of_dials(thaumatin, tmp_path):
    master = process(tmp_path, *thaumatin, settings=INDEXING | {"analysis.index.unit_cell": THAUMATIN})
    found = reflections_of(master)
    dials = table(thaumatin[0].with_name("dials_integrated.csv"))
    ours, theirs, d_A, strong_kept = [], [], [], []
    for row, number in enumerate([1, 3, 5, 9, 13, 15]):
        on_frame = found["predicted_frame"] == row
        assert on_frame.sum() == master["entry/MX/nIntegrated"][row]
        their = dials[dials["file_number"] == number]
        mine, matched = pairs_within(places(found)[on_frame], np.column_stack([their["x_px"], their["y_px"]]), 2)
        ours.extend(found["int_sum"][on_frame][mine])
        theirs.extend(their["intensity"][matched])
        d_A.extend(their["d_A"][matched])
        strong_kept.extend(np.isin(np.flatnonzero(their["intensity"] > 3 * their["sigma"]), matched))
    correlation = np.corrcoef(ours, theirs)[0, 1]
    print(f"{len(ours)} of {len(dials)} matched, r = {correlation:.4f}, ratio {sum(ours) / sum(theirs):.3f}")
    assert len(ours) > 0.75 * len(dials)
    assert correlation >= 0.99
    edges_A = [1.9, 2.3, 2.8, 3.5, 5, 8, 100]
    scales = np.histogram(d_A, edges_A, weights=ours)[0] / np.histogram(d_A, edges_A, weights=theirs)[0]
    print("ours over DIALS's, from high resolution to low:", scales.round(3))
    np.testing.assert_allclose(scales, 1, atol=0.05)
    print(f"{np.mean(strong_kept):.3f} of DIALS's {len(strong_kept)} strong reflections are kept")
    assert np.mean(strong_kept) >= 0.8
    mx = master["entry/MX"]
    np.testing.assert_array_equal(mx["nPredicted"][:6], mx["nIntegrated"][:6] + mx["nRejected"][:6])


@pytest.mark.slow
def test_cysteine_intensities_follow_those_of_dials(real_data, tmp_path):
    folder = real_data / "cysteine-rotation"
    found = reflections_of(process(tmp_path, *sorted(folder.glob("*.cbf.gz"))[:10], settings=INDEXING))
    dials = table(folder / "dials_integrated.csv")
    mine, matched = pairs_within(places(found), np.column_stack([dials["x_px"], dials["y_px"]]), 3)
    ours, theirs = found["int_sum"][mine], dials["intensity"][matched]
    correlation = np.corrcoef(ours, theirs)[0, 1]
    print(f"{len(ours)} of {len(dials)} matched, r = {correlation:.4f}, ratio {sum(ours) / sum(theirs):.3f}")
    assert np.isin(np.flatnonzero(dials["partiality"] > 0.1), matched).mean() > 0.85
    assert correlation >= 0.99
    for shell in (dials["d_A"][matched] > 1, dials["d_A"][matched] <= 1):
        assert ours[shell].sum() == pytest.approx(theirs[shell].sum(), rel=0.06)
    np.testing.assert_allclose(found["d"][mine], dials["d_A"][matched], rtol=0.01)


def planted_sums(truth):
    """Each reflection's indices, its place on its strongest frame, and its counts on all."""
    indices = np.column_stack([truth["h"], truth["k"], truth["l"]])
    distinct, which = np.unique(indices, axis=0, return_inverse=True)
    strongest = np.zeros(len(distinct), int)
    order = np.argsort(truth["counts"])
    strongest[which.ravel()[order]] = order
    place = np.column_stack([truth["x_px"], truth["y_px"]])[strongest] + 0.5
    return distinct, place, truth["frame"][strongest], np.bincount(which.ravel(), truth["counts"])


@pytest.mark.slow
@pytest.mark.parametrize(("increment", "ice"), [(0.2, 0), (-0.2, 2)])
def test_a_live_sweep_is_indexed_with_the_right_hand_and_summed(serve_from, tmp_path, increment, ice):
    frames = 200
    options = ["--frames", frames, "--increment", increment, "--ice", ice, "--truth", tmp_path / "truth.csv"]
    wrong = {"geometry.distance_mm": 100.6, "analysis.index.wedge_deg": 3}
    if not ice:  # the background can follow the rings only round their true centre
        wrong["geometry.beam_center_px"] = [527.5, 561]
    daemon = serve_from("simulate", *options, "--rate", 20, settings=INDEXING | wrong)
    verdict = daemon.verdict()
    print(verdict["sweep"])
    assert (verdict["verdict"], verdict["analysed"], verdict["warnings"]) == ("complete", frames, [])
    assert verdict["sweep"]["beam_center_px"] == pytest.approx([526, 562], abs=0.1)
    assert verdict["sweep"]["distance_mm"] == pytest.approx(100, abs=0.1)
    assert verdict["statistics"]["indexing_rate"] == 1
    with h5py.File(verdict["master_file"]) as master:
        assert master["entry/MX/imageIndexed"][()].tolist() == [1] * frames
        np.testing.assert_allclose(master["entry/MX/unitCell"], [37.9, 79.1, 79.1, 90, 90, 90], rtol=0.002)
        np.testing.assert_allclose(cell_of(master["entry/MX/latticeIndexed"][0].reshape(3, 3)), LYSOZYME, rtol=0.005)
        found = reflections_of(master)

    our_indices = np.column_stack([found["h"], found["k"], found["l"]])
    assert len(np.unique(our_indices, axis=0)) > 0.995 * len(our_indices)
    indices, place, frame, counts = planted_sums(table(tmp_path / "truth.csv"))
    strong = np.flatnonzero((counts > 500) & (frame > 3) & (frame < frames - 4))[:500]
    ours = np.column_stack([places(found), found["predicted_frame"] / 4])
    mine, matched = pairs_within(ours, np.column_stack([place, frame / 4])[strong], 1)
    change = np.linalg.lstsq(our_indices[mine], indices[strong][matched], rcond=None)[0].round()
    assert np.linalg.det(change) == pytest.approx(1)

    planted = dict(zip(map(tuple, indices), counts, strict=True))
    true = np.array([planted.get(tuple(each), 0) for each in (our_indices @ change).astype(int)])
    pulls = (found["int_sum"] - true) / np.sqrt(found["int_sum_var"])
    whole = found["partiality"] > 0.99
    q = 2 * np.pi / found["d"]
    by_a_ring = np.abs(q[:, None] - 2 * np.pi / np.array([3.90, 3.67, 3.44, 2.67, 2.25])).min(axis=1) < 0.04
    for chosen in (whole, whole & by_a_ring, whole & (true > 1000), whole & (found["last_frame"] < 15)):
        print(f"{chosen.sum()} pulls: mean {pulls[chosen].mean():.3f}, width {pulls[chosen].std():.3f}")
        assert chosen.sum() > 500
        assert abs(pulls[chosen].mean()) < 0.1
        assert abs(pulls[chosen].std() - 1) < 0.1


def test_without_files_a_sweep_says_which_frames_it_could_not_go_back_to(serve_from):
    settings = INDEXING | {"writer.enabled": False, "analysis.index.unit_cell": LYSOZYME}
    verdict = serve_from("simulate", "--frames", 3, settings=settings).verdict()
    assert verdict["sweep"]["bravais"] == "tP"
    assert verdict["warnings"] == [
        "3 of the frames from before the lattice was found are not indexed or integrated: frames are not saved"
    ]


def test_a_short_sweep_goes_back_to_all_its_frames(serve_from):
    settings = INDEXING | {"analysis.index.unit_cell": LYSOZYME, "analysis.index.wedge_deg": 0.4}
    verdict = serve_from("simulate", "--frames", 6, settings=settings).verdict()
    assert (verdict["analysed"], verdict["warnings"]) == (6, [])
    with h5py.File(verdict["master_file"]) as master:
        assert master["entry/MX/imageIndexed"][()].tolist() == [1] * 6
        assert np.all(master["entry/MX/nIntegrated"][()] > 100)
        assert master["entry/reflections/first_frame"][()].min() == 0


@pytest.mark.slow
def test_a_beam_stop_that_is_not_masked_leaves_no_reflection_far_below_zero(serve_from):
    settings = INDEXING | {"analysis.index.unit_cell": LYSOZYME}
    verdict = serve_from(
        "simulate", "--frames", 60, "--beam-stop", "--ice", 4, "--rate", 20, settings=settings
    ).verdict()
    with h5py.File(verdict["master_file"]) as master:
        found = reflections_of(master)
    signal = found["int_sum"] / np.sqrt(found["int_sum_var"])
    print(len(signal), np.sort(signal)[:5])
    assert len(signal) > 3000
    assert signal.min() > -4
