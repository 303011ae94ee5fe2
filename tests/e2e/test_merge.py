"""`merge`, judged by DIALS, gemmi, cctbx and planted intensities."""

import gzip
import importlib.util
import subprocess
import sys

import numpy as np
import pytest
from harness import run
from unmerged import Crystal, agreement, codes_of, columns_of, gemmi, merge, rotations_of

SQUARE = (44, 44, 33, 90, 90, 90)
HEXAGONAL = (46, 46, 38, 90, 90, 120)
BOX = (31, 39, 47, 90, 90, 90)
CUBE = (48, 48, 48, 90, 90, 90)
TWIN_LAW = np.array([[0, 1, 0], [1, 0, 0], [0, 0, -1]])


def in_common(ours, theirs):
    _, mine, other = np.intersect1d(codes_of(ours["hkl"]), codes_of(theirs["hkl"]), return_indices=True)
    return ({key: values[rows] for key, values in side.items()} for side, rows in ((ours, mine), (theirs, other)))


def gemmi_statistics(mtz, d_max=1e4, d_min=0):
    d = mtz.make_d_array().astype(float)
    part = mtz.filtered((d <= d_max * (1 + 1e-6)) & (d >= d_min * (1 - 1e-6)))
    intensities = gemmi.Intensities()
    intensities.import_mtz(part, gemmi.DataType.Unmerged)
    intensities.prepare_for_merging(gemmi.DataType.Mean)
    return intensities.calculate_merging_stats(None)[0]


@pytest.mark.parametrize(("sweep", "dials_r_meas"), [(20, 0.023), (25, 0.038)])
def test_cysteine_comes_out_as_with_dials(real_data, tmp_path, sweep, dials_r_meas):
    report = merge(tmp_path, real_data / f"unmerged/cysteine_{sweep}.mtz.gz")
    print(report["overall"])
    assert (report["space_group"], report["other_space_groups"], report["other_laue_groups"]) == ("P 21 21 21", [], [])
    assert report["overall"]["r_meas"] <= 1.15 * dials_r_meas
    ours, theirs = in_common(
        columns_of(tmp_path / f"cysteine_{sweep}_merged.mtz"),
        columns_of(real_data / f"unmerged/cysteine_{sweep}_dials_merged.mtz"),
    )
    assert len(ours["d"]) == report["overall"]["unique"]
    for label in ("IMEAN", "F"):
        scale = ours[label].sum() / theirs[label].sum()
        for shell in np.array_split(np.argsort(ours["d"]), 5):
            assert np.corrcoef(ours[label][shell], theirs[label][shell])[0, 1] > 0.995
            assert ours[label][shell].sum() / theirs[label][shell].sum() == pytest.approx(scale, rel=0.05)


@pytest.mark.parametrize("name", ["cysteine_20", "cysteine_25", "lysozyme"])
def test_real_equivalents_scatter_by_their_sigmas_at_every_intensity(real_data, tmp_path, name):
    merge(tmp_path, real_data / f"unmerged/{name}.mtz.gz")
    rows = columns_of(tmp_path / f"{name}_scaled.mtz")
    # In a random order, since neighbours in time share some of their errors.
    order = np.lexsort([np.random.default_rng(1).random(len(rows["I"])), codes_of(rows["hkl"])])
    intensity, sigma = rows["I"][order], rows["SIGI"][order]
    pairs = np.flatnonzero(np.diff(codes_of(rows["hkl"])[order]) == 0)
    deviations = np.diff(intensity)[pairs] / np.hypot(sigma[pairs], sigma[pairs + 1])
    parts = np.array_split(np.argsort(intensity[pairs] + intensity[pairs + 1]), 4)
    widths = [np.percentile(np.abs(deviations[part]), 68.3) for part in parts]
    print(np.round(widths, 2))
    np.testing.assert_allclose(widths, 1, atol=0.2)


def test_lysozyme_in_p1_gets_its_symmetry_back(real_data, tmp_path):
    mtz = gemmi.read_mtz_file(str(real_data / "unmerged/lysozyme.mtz.gz"))
    mtz.switch_to_original_hkl()
    mtz.column_with_label("M/ISYM").array[:] = 1
    mtz.spacegroup = gemmi.SpaceGroup("P 1")
    mtz.write_to_file(str(tmp_path / "p1.mtz"))
    report = merge(tmp_path, tmp_path / "p1.mtz")
    assert (report["laue_group"], report["other_laue_groups"]) == ("4/mmm", [])
    assert [report["space_group"], *report["other_space_groups"]] == ["P 41 21 2", "P 43 21 2"]
    assert report["overall"]["r_meas"] < 0.7 * 0.207
    assert report["flags"] == {"radiation_damage": False, "twinning": False, "ice": False}
    assert merge(tmp_path, real_data / "unmerged/lysozyme.mtz.gz")["space_group"] == "P 43 21 2"


@pytest.mark.parametrize("name", ["cysteine_25", "lysozyme"])
def test_gemmi_gets_our_statistics_from_the_scaled_file(real_data, tmp_path, name):
    report = merge(tmp_path, real_data / f"unmerged/{name}.mtz.gz")
    scaled = gemmi.read_mtz_file(str(tmp_path / f"{name}_scaled.mtz"))
    for shell in [report["overall"], *report["shells"]]:
        theirs = gemmi_statistics(scaled, shell["d_max_A"], shell["d_min_A"])
        assert (shell["observations"], shell["unique"]) == (theirs.all_refl, theirs.unique_refl)
        ours = [shell["r_meas"], shell["r_pim"], shell["cc_half"]]
        assert ours == pytest.approx([theirs.r_meas(), theirs.r_pim(), theirs.cc_half()], rel=1e-4)
        limits = shell["d_min_A"] * (1 - 1e-6), shell["d_max_A"] * (1 + 1e-6)
        possible = gemmi.count_reflections(scaled.cell, scaled.spacegroup, *limits)
        assert shell["completeness"] == pytest.approx(shell["unique"] / possible)

    intensities = gemmi.Intensities()
    intensities.import_mtz(scaled, gemmi.DataType.Unmerged)
    for kind, labels in [
        (gemmi.DataType.Anomalous, ["I(+)", "SIGI(+)", "I(-)"]),
        (gemmi.DataType.Mean, ["IMEAN", "SIGIMEAN"]),
    ]:
        merged = intensities.clone()
        merged.merge_in_place(kind)
        merged.prepare_merged_mtz(False).write_to_file(str(tmp_path / "gemmi.mtz"))
        ours, theirs = in_common(columns_of(tmp_path / f"{name}_merged.mtz"), columns_of(tmp_path / "gemmi.mtz"))
        acentric = ~scaled.spacegroup.operations().centric_flag_array(ours["hkl"])
        for label in labels:
            np.testing.assert_allclose(ours[label][acentric], theirs[label][acentric], rtol=1e-4, atol=1e-3)
    assert report["overall"]["i_over_sigma"] == pytest.approx(np.mean(ours["IMEAN"] / ours["SIGIMEAN"]), rel=1e-5)


def test_the_mmcif_file_has_what_the_mtz_file_has(real_data, tmp_path):
    merge(tmp_path, real_data / "unmerged/lysozyme.mtz.gz")
    (block,) = gemmi.as_refln_blocks(gemmi.cif.read(str(tmp_path / "lysozyme_merged.cif")))
    gemmi.CifToMtz().convert_block_to_mtz(block).write_to_file(str(tmp_path / "back.mtz"))
    back, ours = columns_of(tmp_path / "back.mtz"), columns_of(tmp_path / "lysozyme_merged.mtz")
    assert block.spacegroup.hm == "P 43 21 2"
    for label in ("hkl", "d", "IMEAN", "SIGIMEAN", "I(+)", "SIGI(-)", "F(+)", "FreeR_flag"):
        np.testing.assert_allclose(back[label], ours[label], rtol=1e-5)
    np.testing.assert_allclose(back["FP"], ours["F"], rtol=1e-5)
    assert np.mean(ours["FreeR_flag"] == 0) == pytest.approx(0.05, abs=0.01)


CCTBX = """
import io, sys, numpy
from iotbx import mtz
from mmtbx.scaling import absolute_scaling
arrays = {array.info().labels[0]: array for array in mtz.object(sys.argv[1]).as_miller_arrays()}
amplitudes = arrays["IMEAN"].french_wilson(log=io.StringIO())
ours, theirs = arrays["F"].common_sets(amplitudes)
b = absolute_scaling.ml_iso_absolute_scaling(miller_array=amplitudes, n_residues=129).b_wilson
numpy.savez(sys.argv[2], ours=[ours.data(), ours.sigmas()], theirs=[theirs.data(), theirs.sigmas()], b=b)
"""


def by_cctbx(path):
    subprocess.run([sys.executable, "-c", CCTBX, path, path.with_suffix(".npz")], check=True)
    return np.load(path.with_suffix(".npz"))


@pytest.mark.slow
def test_amplitudes_and_wilson_b_are_those_of_cctbx(real_data, tmp_path):
    if importlib.util.find_spec("mmtbx") is None:
        pytest.skip("cctbx is not installed")
    report = merge(tmp_path, real_data / "unmerged/lysozyme.mtz.gz")
    assert report["wilson_b_A2"] == pytest.approx(by_cctbx(tmp_path / "lysozyme_merged.mtz")["b"], abs=3)

    weak = Crystal("P 2 2 2", (50, 60, 70, 90, 90, 90), b=70)
    merge(tmp_path, weak.write(tmp_path / "weak.mtz", weak.sweep(90)))
    assert (columns_of(tmp_path / "weak_merged.mtz")["IMEAN"] < 0).sum() > 300
    judged = by_cctbx(tmp_path / "weak_merged.mtz")
    for part in np.array_split(np.argsort(judged["theirs"][0]), 5):
        ratios = (judged["ours"] / judged["theirs"])[:, part]
        print(np.percentile(ratios, [5, 50, 95], axis=1).T.round(3))
        np.testing.assert_allclose(np.median(ratios, axis=1), 1, atol=0.03)
        np.testing.assert_allclose(np.percentile(ratios, [5, 95], axis=1), 1, atol=0.1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "cell", "others"),
    [
        ("P 1", (30, 35, 41, 81, 75, 68), []),
        ("P 1", BOX, []),
        ("P 1 21 1", (31, 39, 47, 90, 104, 90), []),
        ("P 1 21 1", BOX, []),
        ("C 1 2 1", (71, 39, 37, 90, 107, 90), []),
        ("P 2 21 21", BOX, []),
        ("P 21 21 21", SQUARE, []),
        ("C 2 2 21", (40, 61, 45, 90, 90, 90), []),
        ("I 2 2 2", (40, 51, 62, 90, 90, 90), ["I 21 21 21"]),
        ("F 2 2 2", (50, 62, 77, 90, 90, 90), []),
        ("P 42", SQUARE, []),
        ("I 41", (56, 56, 47, 90, 90, 90), []),
        ("P 4 21 2", SQUARE, []),
        ("P 31", HEXAGONAL, ["P 32"]),
        ("P 3 1 2", HEXAGONAL, []),
        ("P 31 2 1", HEXAGONAL, ["P 32 2 1"]),
        ("R 3:H", (66, 66, 59, 90, 90, 120), []),
        ("R 3 2:H", (66, 66, 59, 90, 90, 120), []),
        ("P 63", HEXAGONAL, []),
        ("P 61 2 2", (46, 46, 68, 90, 90, 120), ["P 65 2 2"]),
        ("P 21 3", CUBE, []),
        ("I 2 3", (60, 60, 60, 90, 90, 90), ["I 21 3"]),
        ("F 41 3 2", (80, 80, 80, 90, 90, 90), []),
    ],
)
def test_a_planted_space_group_is_found_from_a_reduced_cell(tmp_path, name, cell, others):
    crystal = Crystal(name, cell, d_min=2)
    report = merge(tmp_path, crystal.write(tmp_path / "a.mtz", crystal.sweep(200, decay=5)))
    assert [report["space_group"], *report["other_space_groups"]] == [name, *others]
    assert report["other_laue_groups"] == []
    assert gemmi.UnitCell(*report["cell"]).volume == pytest.approx(crystal.cell.volume, rel=1e-4)
    assert report["overall"]["cc_half"] > 0.99
    assert report["flags"]["twinning"] is not True


def test_decay_absorption_and_outliers_are_taken_out(tmp_path):
    crystal = Crystal("P 21 21 21", (50, 60, 70, 90, 90, 90))
    rows = crystal.sweep(360, decay=12, absorption=0.3)
    rows[::200, 4] += 20_000
    report = merge(tmp_path, crystal.write(tmp_path / "a.mtz", rows, reduced=False))
    assert report["outliers"] == pytest.approx(len(rows) / 200, rel=0.1)
    assert report["isa"] == pytest.approx(1 / 0.03, rel=0.1)
    assert report["b_increase_A2"] == pytest.approx(12, abs=0.5)
    assert report["flags"] == {"radiation_damage": True, "twinning": False, "ice": False}
    assert report["frames"][-1]["completeness"] == pytest.approx(report["overall"]["completeness"])
    assert report["frames"][-1]["last_frame"] == 719
    overall = report["overall"]
    assert overall["r_split"] == pytest.approx(np.sqrt(2) * overall["r_pim"], rel=0.15)
    assert abs(overall["cc_anomalous"]) < 0.1
    correlation, mean, width = agreement(
        columns_of(tmp_path / "a_merged.mtz"), crystal.hkl, crystal.intensity * crystal.falloff
    )
    assert correlation.min() > 0.999
    np.testing.assert_allclose(mean, 0, atol=0.25)
    np.testing.assert_allclose(width, 1, atol=0.15)


def test_an_anomalous_signal_is_kept_with_its_sign(tmp_path):
    crystal = Crystal("P 1 21 1", (31, 39, 47, 90, 104, 90))
    mates = np.array(
        [
            np.max([codes_of(sign * crystal.hkl @ one) for one in rotations_of(crystal.group)], axis=0)
            for sign in (1, -1)
        ]
    )
    planted = 0.1 * np.sign(mates[0] - mates[1]) * np.sin(mates.max(axis=0))
    crystal.intensity *= 1 + planted
    report = merge(tmp_path, crystal.write(tmp_path / "a.mtz", crystal.sweep(720), reduced=False))
    assert report["overall"]["cc_anomalous"] > 0.8
    found, truth = in_common(
        columns_of(tmp_path / "a_merged.mtz"),
        {"hkl": crystal.hkl, "difference": planted * crystal.intensity * crystal.falloff},
    )
    known = np.isfinite(found["I(+)"] - found["I(-)"])
    assert np.corrcoef((found["I(+)"] - found["I(-)"])[known], truth["difference"][known])[0, 1] > 0.9


def test_the_limit_is_where_cc_half_falls_to_0_3_unless_one_is_given(tmp_path):
    crystal = Crystal("P 2 2 2", (50, 60, 70, 90, 90, 90), d_min=2, b=70)
    path = crystal.write(tmp_path / "a.mtz", crystal.sweep())
    limit = merge(tmp_path, path)["d_min_A"]
    assert merge(tmp_path, path, "--d-min-A", 2)["d_min_A"] == 2
    everything = gemmi.read_mtz_file(str(tmp_path / "a_2_scaled.mtz"))
    assert gemmi_statistics(everything, limit + 0.05, limit - 0.05).cc_half() == pytest.approx(0.3, abs=0.06)


def test_a_twofold_axis_that_is_only_nearly_there_is_not_used(tmp_path):
    crystal = Crystal("P 4", (60, 60, 45, 90, 90, 90))
    crystal.intensity = 0.35 * crystal.intensity + 0.65 * crystal.wilson(rotations_of(gemmi.SpaceGroup("P 4 2 2")))
    assert merge(tmp_path, crystal.write(tmp_path / "a.mtz", crystal.sweep()))["laue_group"] == "4/m"


def test_twins_and_ice_are_flagged(tmp_path):
    crystal = Crystal("P 4", (90, 90, 65, 90, 90, 90))
    _, own, twin = np.intersect1d(codes_of(crystal.hkl), codes_of(crystal.hkl @ TWIN_LAW), return_indices=True)
    crystal.intensity[own] = (crystal.intensity[own] + crystal.intensity[twin]) / 2
    crystal.intensity += 0.7 * (np.abs(np.sqrt(crystal.s2) - 1 / 3.661) < 0.002)
    path = crystal.write(tmp_path / "a.mtz", crystal.sweep(60))
    report = merge(tmp_path, path)
    assert report["l_statistic"] == pytest.approx(0.375, abs=0.015)
    assert report["flags"] == {"radiation_damage": False, "twinning": True, "ice": True}
    assert "signs of twinning" in run("merge", path, "-o", tmp_path).stdout


def test_what_the_data_cannot_tell_is_named(tmp_path):
    crystal = Crystal("P 21 21 21", BOX)
    rows = crystal.sweep(360)
    report = merge(tmp_path, crystal.write(tmp_path / "a.mtz", rows[(rows[:, 0] != 0) | (rows[:, 1] != 0)]))
    assert [report["space_group"], *report["other_space_groups"]] == ["P 21 21 2", "P 21 21 21"]
    report = merge(tmp_path, crystal.write(tmp_path / "b.mtz", rows[np.abs(np.sign(rows[:, :3]).sum(axis=1)) == 3]))
    assert report["laue_group"] == "mmm"
    assert sorted(report["other_laue_groups"]) == ["P 1", "P 1 2 1"]


def test_sweeps_are_brought_to_one_indexing_and_another_cell_is_left_out(tmp_path):
    crystal, other = Crystal("P 41", SQUARE), Crystal("P 41", (44, 44, 36, 90, 90, 90), seed=2)
    sweeps = [crystal.sweep(60) for _ in range(3)]
    sweeps[1][:, :3] = sweeps[1][:, :3] @ TWIN_LAW
    sweeps[2][:, 4:6] *= 30
    files = [crystal.write(tmp_path / f"{i}.mtz", rows, reduced=i == 2) for i, rows in enumerate(sweeps)]
    report = merge(tmp_path, *files, other.write(tmp_path / "other.mtz", other.sweep(60)))
    assert (report["laue_group"], report["crystals"], report["crystals_left_out"]) == ("4/m", 3, 1)
    merged = columns_of(tmp_path / "0_merged.mtz")
    assert agreement(merged, crystal.hkl, crystal.intensity * crystal.falloff, [np.eye(3), TWIN_LAW])[0].min() > 0.99


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "cell", "lattice"),
    [("P 3", HEXAGONAL, "P 6 2 2"), ("P 2 3", CUBE, "P 4 3 2"), ("P 4 2 2", SQUARE, "P 4 2 2")],
)
def test_stills_are_told_apart_in_up_to_four_indexings(tmp_path, name, cell, lattice):
    crystal = Crystal(name, cell)
    indexings = rotations_of(gemmi.SpaceGroup(lattice))
    report = merge(tmp_path, crystal.write(tmp_path / "a.mtz", crystal.stills(300, 250, indexings), False, step=0))
    assert (report["space_group"], report["other_laue_groups"], report["crystals"]) == (name, [], 300)
    correlation, _, width = agreement(
        columns_of(tmp_path / "a_merged.mtz"), crystal.hkl, crystal.intensity * crystal.falloff, indexings
    )
    assert correlation.min() > 0.995
    np.testing.assert_allclose(width, 1, atol=0.2)


def test_a_given_group_is_used_if_the_lattice_allows_it(tmp_path):
    crystal = Crystal("P 43 21 2", SQUARE)
    path = crystal.write(tmp_path / "a.mtz", crystal.sweep())
    for name in ("P43212", "P 21 21 21", "C 2 2 21", "1"):
        assert merge(tmp_path, path, "--space-group", name)["space_group"] == gemmi.SpaceGroup(name).xhm()
    assert "does not have the symmetry of P 6" in merge(tmp_path, path, "--space-group", "P6", code=3)["absent"]
    assert "no space group" in run("merge", path, "-o", tmp_path, "--space-group", "Q", code=1).stderr


def test_a_given_group_has_its_screws_where_the_absences_are(tmp_path):
    crystal = Crystal("P 21 21 2", (70, 50, 40, 90, 90, 90))
    report = merge(tmp_path, crystal.write(tmp_path / "a.mtz", crystal.sweep(360)), "--space-group", "P 21 21 2")
    assert (report["space_group"], report["cell"][:3], report["other_space_groups"]) == ("P 2 21 21", [40, 50, 70], [])


@pytest.mark.parametrize(("first", "last"), [(0, 40), (70, 100), (120, 180)])
def test_frames_on_which_the_crystal_was_out_of_the_beam_are_left_out(tmp_path, first, last):
    crystal = Crystal("P 21 21 21", (50, 60, 70, 90, 90, 90))
    rows = crystal.sweep()
    blank = (rows[:, 6] >= first) & (rows[:, 6] < last)
    without = merge(tmp_path, crystal.write(tmp_path / "without.mtz", rows[~blank]))
    rows[blank, 4], rows[blank, 5] = crystal.random.normal(0, 6, blank.sum()), 6
    report = merge(tmp_path, crystal.write(tmp_path / "a.mtz", rows))
    assert (without["blank_frames"], report["blank_frames"]) == (0, pytest.approx(2 * (last - first), abs=2))
    for key in ("completeness", "r_meas", "cc_half"):
        assert report["overall"][key] == pytest.approx(without["overall"][key], rel=0.01)
    assert report["flags"]["radiation_damage"] is False
    assert (
        agreement(columns_of(tmp_path / "a_merged.mtz"), crystal.hkl, crystal.intensity * crystal.falloff)[0].min()
        > 0.999
    )


def test_one_files_sweeps_are_told_apart_by_their_angles_and_cells(tmp_path):
    crystal = Crystal("P 43", SQUARE)
    sweeps = [crystal.sweep(360) for _ in range(3)]
    sweeps[1][:, :3] = sweeps[1][:, :3] @ TWIN_LAW
    for number, rows in enumerate(sweeps):
        rows[:, 3] += 720 * number
    mtz = gemmi.read_mtz_file(str(crystal.write(tmp_path / "a.mtz", np.concatenate(sweeps), reduced=False)))
    for batch in mtz.batches:
        batch.floats[36], batch.floats[37] = (batch.number - 1) % 720 / 2, ((batch.number - 1) % 720 + 1) / 2
        batch.floats[2] *= 1.1 if batch.number > 1440 else 1
    mtz.write_to_file(str(tmp_path / "a.mtz"))
    report = merge(tmp_path, tmp_path / "a.mtz")
    assert (report["laue_group"], report["crystals"], report["crystals_left_out"]) == ("4/m", 2, 1)
    sparse = crystal.write(tmp_path / "fine.mtz", crystal.sweep(90, step=0.01), step=0.01)
    assert merge(tmp_path, sparse)["crystals"] == 1


def test_too_few_data_and_noise_give_no_statistics_and_say_why(tmp_path):
    crystal = Crystal("P 1 2 1", (31, 39, 47, 90, 104, 90))
    rows = crystal.sweep(360)
    for count in (1, 60):
        report = merge(tmp_path / "out", crystal.write(tmp_path / "few.mtz", rows[:count]), code=3)
        assert (report["overall"], report["space_group"], report["files"]) == (None, None, [])
        assert "too few data" in report["absent"]
    rows[:, 4] = crystal.random.normal(0, rows[:, 5])
    assert "do not agree" in merge(tmp_path / "out", crystal.write(tmp_path / "noise.mtz", rows), code=3)["absent"]
    assert not list((tmp_path / "out").iterdir())


def test_files_that_cannot_be_merged_are_refused_with_the_cause(tmp_path):
    crystal = Crystal("P 2 2 2", BOX)
    good = crystal.write(tmp_path / "good.mtz", crystal.sweep())
    stills = crystal.write(tmp_path / "stills.mtz", crystal.stills(9, 99, [np.eye(3)]), step=0)
    report = merge(tmp_path, good)
    (tmp_path / "packed").write_bytes(gzip.compress(good.read_bytes()))
    assert merge(tmp_path, tmp_path / "packed")["shells"] == report["shells"]
    for name, contents in [("cut", good.read_bytes()[:5000]), ("text", b"h k l\n"), ("empty", b"")]:
        (tmp_path / name).write_bytes(contents)
    for names, cause in [
        (["cut"], "cut short"),
        (["text"], "neither a master nor an MTZ file"),
        (["empty"], "neither a master nor an MTZ file"),
        (["absent"], "No such file"),
        (["good_merged.mtz"], "merged already"),
        (["good.mtz", "good.mtz"], "given twice"),
    ]:
        refusal = run("merge", *(tmp_path / name for name in names), "-o", tmp_path, code=1).stderr
        assert cause in refusal
        assert names[0] in refusal
    assert "cannot be merged with each other" in merge(tmp_path, good, stills, code=3)["absent"]
