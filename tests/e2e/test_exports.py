"""The CrystFEL stream, the MTZ file and the statistics say what the results file says, in their own conventions."""

import errno
import os
import re

import h5py
import numpy as np
import pytest
from crystals import LYSOZYME, reflections_of
from harness import run
from spotty import stills
from stream import Series

INDEXING = {"analysis.index.enabled": True, "analysis.index.unit_cell": LYSOZYME}


def parts(text, begin, end):
    return re.findall(f"^{begin}\n(.*?)^{end}\n", text, re.DOTALL | re.MULTILINE)


def rows(table):
    """Without its heading, and without the panel's name."""
    return np.array([line.split()[:-1] for line in table.splitlines()[1:]], float)


def numbers(text, key):
    return np.array(re.search(rf"^{key} = ([-+.\de ]+)", text, re.MULTILINE)[1].split(), float)


def scattering_vectors_inv_nm(geometry, chunk, fs, ss):
    """By CrystFEL's manual: a panel's corner and its two steps are in pixels, and z is the beam."""
    fields = dict(line.split(" = ") for line in re.sub(";.*", "", geometry).splitlines() if " = " in line)

    def step(name):
        terms = {axis: float(factor) for factor, axis in re.findall(r"([-+][\d.e-]+) ?([xyz])", fields[f"p0/{name}"])}
        return np.array([terms.get(axis, 0) for axis in "xyz"])

    def value(key):
        return float(fields.get(f"p0/{key}", fields.get(key)).split()[0])

    corner = [value("corner_x"), value("corner_y"), value("clen") * value("res")]
    rays = corner + np.outer(fs, step("fs")) + np.outer(ss, step("ss"))
    wavelength_nm = 1239.8419843 / numbers(chunk, "photon_energy_eV")
    return (rays / np.linalg.norm(rays, axis=1)[:, None] - [0, 0, 1]) / wavelength_nm


def test_stills_give_a_stream_and_statistics_that_agree_with_the_results(serve_from):
    daemon = serve_from("simulate", "--stills", "--frames", 4, settings=INDEXING)
    verdict = daemon.verdict()
    assert (verdict["verdict"], verdict["warnings"]) == ("complete", [])
    with h5py.File(verdict["master_file"]) as master:
        found = reflections_of(master)
        peaks_x = master["entry/MX/peakXPosRaw"][()]
        cells = master["entry/MX/cellIndexed"][()]

    (path,) = daemon.data.glob("*.stream")
    text = path.read_text()
    assert text.startswith("CrystFEL stream format 2.3\n")
    (geometry,) = parts(text, "----- Begin geometry file -----", "----- End geometry file -----")
    assert geometry == path.with_suffix(".geom").read_text()
    chunks = parts(text, "----- Begin chunk -----", "----- End chunk -----")
    assert len(chunks) == 4
    for chunk in chunks:
        frame = int(re.match(f"Image filename: {re.escape(verdict['master_file'])}\nEvent: //(\\d+)\n", chunk)[1])
        peaks = rows(*parts(chunk, "Peaks from peak search", "End of peak list"))
        np.testing.assert_allclose(peaks[:, 0], peaks_x[frame, : len(peaks)] + 0.5, atol=0.006)
        (crystal,) = parts(chunk, "--- Begin crystal", "--- End crystal")
        listed = rows(*parts(crystal, "Reflections measured after indexing", "End of reflections"))
        assert len(listed) == numbers(crystal, "num_reflections") > 100
        np.testing.assert_allclose(listed[:, 3], found["int_sum"][found["predicted_frame"] == frame], atol=0.01)
        reciprocal = np.array([numbers(crystal, f"{axis}star") for axis in "abc"])
        assert np.linalg.det(reciprocal) > 0
        indices = scattering_vectors_inv_nm(geometry, chunk, listed[:, 7], listed[:, 8]) @ np.linalg.inv(reciprocal)
        np.testing.assert_array_equal(indices.round(), listed[:, :3])

    statistics = verdict["statistics"]
    assert (statistics["hit_rate"], statistics["indexing_rate"], statistics["crystals"]) == (1, 1, 4)
    assert [each["mean"] for each in statistics["cell"].values()] == pytest.approx(cells.mean(axis=0))
    assert sum(statistics["cell"]["c_A"]["counts"]) == 4
    assert sum(shell["reflections"] for shell in statistics["shells"]) == len(found["d"])
    shell = statistics["shells"][3]
    within = (found["d"] > shell["d_min_A"]) & (found["d"] <= shell["d_max_A"])
    ratios = found["int_sum"] / np.sqrt(found["int_sum_var"])
    assert shell["mean_i_over_sigma"] == pytest.approx(ratios[within].mean(), rel=1e-4)
    shown = run("status", "--endpoint", daemon.endpoint).stdout
    assert "hit rate 100.0%, indexing rate 100.0%" in shown
    assert "cell 79." in shown


def test_gemmi_reads_the_mtz_file_of_a_sweep(serve_from):
    gemmi = pytest.importorskip("gemmi")
    settings = INDEXING | {"analysis.index.space_group": "P 43 21 2"}
    daemon = serve_from("simulate", "--frames", 10, "--increment", 0.2, settings=settings)
    verdict = daemon.verdict()
    assert (verdict["verdict"], verdict["warnings"]) == ("complete", [])
    assert "lattice tP 79." in run("status", "--endpoint", daemon.endpoint).stdout
    with h5py.File(verdict["master_file"]) as master:
        found = reflections_of(master)
        assert master["entry/sweep/beam_center"][()].tolist() == verdict["sweep"]["beam_center_px"]
        assert master["entry/MX/unitCell"][()].tolist() == verdict["sweep"]["reduced_cell"]
    assert sum(shell["reflections"] for shell in verdict["statistics"]["shells"]) == len(found["d"])

    mtz = gemmi.read_mtz_file(verdict["master_file"].replace("_master.h5", ".mtz"))
    assert mtz.spacegroup.hm == "P 43 21 2"
    assert mtz.cell.parameters == pytest.approx(LYSOZYME, rel=0.01)
    assert [batch.number for batch in mtz.batches] == list(range(1, 11))
    assert mtz.datasets[-1].wavelength == pytest.approx(1)
    listed = found["partiality"] >= 0.5
    assert mtz.nreflections == listed.sum() > 500
    np.testing.assert_allclose(mtz.make_d_array(), found["d"][listed], rtol=0.01)
    # 450 micrometres of silicon, in which 12.4 keV go 245 on average.
    absorbed = 1 - np.exp(-450 / 245 / np.cos(2 * np.arcsin(0.5 / found["d"])))
    np.testing.assert_allclose(mtz.column_with_label("QE").array, absorbed[listed], rtol=0.02)
    corrected = found["int_sum"] * found["lp"] / found["partiality"]
    corrected[listed] /= mtz.column_with_label("QE").array
    np.testing.assert_allclose(mtz.column_with_label("I").array, corrected[listed], rtol=1e-5)

    merged = gemmi.Intensities()
    merged.import_mtz(mtz, gemmi.DataType.Unmerged)
    merged.merge_in_place(gemmi.DataType.Mean)
    assert 0 < len(merged) < mtz.nreflections
    mtz.switch_to_original_hkl()
    np.testing.assert_array_equal(mtz.make_miller_array(), np.column_stack([found[name] for name in "hkl"])[listed])


def test_a_stream_that_cannot_be_written_costs_a_warning_and_not_the_verdict(start_daemon, disk):
    daemon = start_daemon(INDEXING, env=disk.env)
    with disk.failing("write", errno.ENOSPC, "series_7.stream"):
        verdict = daemon.record(Series(stills([0, 30])))
    assert (verdict["verdict"], verdict["analysed"]) == ("complete", 2)
    (warning,) = verdict["warnings"]
    assert warning.startswith("the CrystFEL stream was not written: ")
    assert os.strerror(errno.ENOSPC) in warning
    daemon.record(Series(stills([0, 30]), 8))
    assert [path.name for path in daemon.data.glob("*.stream")] == ["series_8.stream"]
