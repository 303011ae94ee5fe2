"""From simulated frames to merged data, while the series runs."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

import cbor2
import h5py
import numpy as np
import pytest
import zmq
from crystals import LYSOZYME, reflections_of
from harness import BINARY, free_endpoint, open_socket, process, run, until
from unmerged import agreement, columns_of, merge

pytestmark = pytest.mark.slow
INDEXING = {"analysis.index.enabled": True}
WITH_CELL = {"analysis.index.unit_cell": LYSOZYME}
BOTH_WAYS = [np.eye(3), np.array([[0, 1, 0], [1, 0, 0], [0, 0, -1]])]


def simulated(*options):
    """The messages of one series, decoded."""
    endpoint = free_endpoint()
    words = [BINARY, "simulate", *map(str, options), "--rate", "10000", "--endpoint", endpoint]
    with open_socket(zmq.PULL) as socket, subprocess.Popen(words) as sender:
        socket.connect(endpoint)
        messages = [dict(cbor2.loads(socket.recv()))]
        while messages[-1]["type"] != "end":
            messages.append(dict(cbor2.loads(socket.recv())))
        assert sender.wait(60) == 0
    return messages


def send(daemon, messages):
    daemon.send(*map(cbor2.dumps, messages))


def beside(verdict, ending):
    return Path(verdict["master_file"].replace("_master.h5", ending))


def judged(path, planted):
    truth = np.loadtxt(planted, delimiter=",", skiprows=1)
    return agreement(columns_of(path), truth[:, :3], truth[:, 3], BOTH_WAYS)


def test_a_decaying_sweep_is_merged_as_it_runs_and_comes_out_as_planted(start_daemon, tmp_path):
    planted = tmp_path / "planted.csv"
    messages = simulated(
        "--frames", 360, "--increment", 0.5, "--decay", 15, "--faintest", 0.02, "--true-intensities", planted
    )
    daemon = start_daemon(INDEXING)
    results = daemon.subscribe("results")
    send(daemon, messages[:120])
    early = daemon.do("wait", completeness=0.5, cc_half=0.9)["series"]
    assert (early["verdict"], early["merge"]["laue_group"]) == (None, "4/mmm")
    assert early["merge"]["overall"]["completeness"] >= 0.5
    assert daemon.ask({"command": "wait", "completeness": 0.99, "timeout_s": 0.3})["timed_out"]
    send(daemon, messages[120:])
    verdict = daemon.verdict()
    report = verdict["merge"]
    assert "ended with completeness 0.8" in daemon.refusal("wait", run_id=verdict["run_id"], completeness=0.99)
    published = results.until_end()
    assert any(message.get("merge", {}).get("overall") for message in published[:-1])
    assert published[-1]["merge"]["overall"] == report["overall"]

    assert ([report["space_group"], *report["other_space_groups"]], verdict["warnings"]) == (
        ["P 41 21 2", "P 43 21 2"],
        [],
    )
    assert report["b_increase_A2"] == pytest.approx(15, abs=0.5)
    assert report["flags"] == {"radiation_damage": True, "twinning": False, "ice": False}
    correlation, mean, width = judged(beside(verdict, "_merged.mtz"), planted)
    assert correlation.min() > 0.97
    np.testing.assert_allclose(mean, 0, atol=0.15)
    np.testing.assert_allclose(width, 1, atol=0.1)

    with h5py.File(verdict["master_file"]) as master:
        stored = master["entry/merge"]
        assert stored["space_group"][()].decode() == report["space_group"]
        assert {key: value[()] for key, value in stored["overall"].items()} == report["overall"]
        assert stored["shells/unique"][()].tolist() == [shell["unique"] for shell in report["shells"]]
        np.testing.assert_array_equal(stored["reflections/amplitude"], columns_of(beside(verdict, "_merged.mtz"))["F"])
    assert merge(tmp_path / "again", verdict["master_file"])["overall"] == pytest.approx(report["overall"], rel=1e-3)
    from_mtz = merge(tmp_path / "again", beside(verdict, ".mtz"))["overall"]
    assert from_mtz["r_meas"] == pytest.approx(report["overall"]["r_meas"], rel=0.03)


def test_ambiguous_stills_are_merged_across_series_and_by_label(start_daemon, tmp_path):
    planted = tmp_path / "planted.csv"
    start, *images, end = simulated(
        "--stills", "--ambiguous", "--decay", 10, "--frames", 400, "--faintest", 0.02, "--true-intensities", planted
    )
    daemon = start_daemon(WITH_CELL | {"analysis.merge.data_set": "lysozyme", "analysis.merge.split_by": "laser"})

    def record(number, frames):
        key = {"series_id": number, "series_unique_id": str(number)}
        labels = [{"laser": "on"}, json.dumps({"laser": "../off"})]
        send(daemon, [start | key | {"number_of_images": len(frames)}])
        send(daemon, [image | key | {"image_id": i, "user_data": labels[i % 2]} for i, image in enumerate(frames)])
        send(daemon, [end | key])
        return daemon.verdict()

    first, second = record(1, images[:200]), record(2, images[200:])
    report = second["merge"]
    assert (first["merge"]["crystals"], report["crystals"], second["warnings"]) == (200, 400, [])
    assert (report["space_group"], report["other_laue_groups"], report["flags"]["twinning"]) == ("P 41", [], False)
    assert 150 < report["crystals_reindexed"] <= 200
    assert sorted(report["labels"]) == ["___off", "on"]
    assert (
        sum(label["overall"]["observations"] for label in report["labels"].values())
        == report["overall"]["observations"]
    )
    for ending in ("_merged.mtz", "_on_merged.mtz", "____off_merged.mtz"):
        correlation, mean, width = judged(beside(second, ending), planted)
        assert correlation.min() > 0.94
        np.testing.assert_allclose(mean, 0, atol=0.15)
        np.testing.assert_allclose(width, 1, atol=0.15)
    again = merge(tmp_path / "again", first["master_file"], second["master_file"], "--split-by", "laser")
    assert again["labels"]["on"]["overall"] == pytest.approx(report["labels"]["on"]["overall"], rel=0.01, abs=0.01)

    with h5py.File(second["master_file"]) as master:
        limits = master["entry/MX/latticeResolution"][:, 0]
    assert 1.9 < limits.min() < limits.max() - 0.2
    assert f"or {limits[0]:.2f} A" in beside(second, ".stream").read_text()

    os.kill(daemon.status()["analysis_process"]["pid"], signal.SIGKILL)
    until(lambda: daemon.status()["analysis_process"]["restarts"] == 1 and daemon.status()["analysis_process"]["pid"])
    third = record(3, images[:2])
    assert any("lack 2 earlier series" in warning for warning in third["warnings"])


def test_observations_beyond_the_limit_are_left_out_with_a_warning(serve_from):
    settings = WITH_CELL | {"analysis.merge.max_observations": 5000}
    verdict = serve_from("simulate", "--stills", "--frames", 30, settings=settings).verdict()
    assert 3000 < verdict["merge"]["overall"]["observations"] <= 5000
    assert any("max_observations" in warning for warning in verdict["warnings"])


def test_a_crystal_that_slips_is_followed(serve_from, tmp_path):
    planted = tmp_path / "planted.csv"
    options = ["--frames", 160, "--increment", 0.5, "--drift", 1, "--faintest", 0.02, "--true-intensities", planted]
    verdict = serve_from("simulate", *options, "--rate", 40, settings=INDEXING).verdict()
    assert verdict["sweep"]["mosaicity_deg"] < 0.07
    assert verdict["merge"]["overall"]["r_meas"] < 0.05
    assert judged(beside(verdict, "_merged.mtz"), planted)[0].min() > 0.99


@pytest.mark.parametrize(("increment", "gap"), [(0.5, 89.5), (-1, 46)])
def test_two_screening_frames_are_indexed_together(serve_from, increment, gap):
    verdict = serve_from("simulate", "--frames", 2, "--increment", increment, "--gap", gap, settings=INDEXING).verdict()
    assert (verdict["sweep"]["bravais"], verdict["warnings"]) == ("tP", [])
    assert verdict["sweep"]["cell"] == pytest.approx(LYSOZYME, rel=0.002)
    assert verdict["sweep"]["share"] > 0.95
    with h5py.File(verdict["master_file"]) as master:
        assert master["entry/MX/indexedShare"][()].min() > 0.95
        found = reflections_of(master)
    np.testing.assert_array_equal(found["first_frame"], found["last_frame"])
    rows = columns_of(beside(verdict, ".mtz"))
    starts = np.sign(increment) * (increment + gap) * (rows["BATCH"] - 1)
    assert set(rows["BATCH"]) == {1, 2}
    assert np.abs(rows["ROT"] - starts - abs(increment) / 2).max() < abs(increment) / 2 + 0.01


def test_a_wedge_of_another_crystal_is_not_integrated_with_the_first_ones_lattice(start_daemon):
    options = ["--frames", 3, "--increment", 0.5, "--gap", 44.5]
    messages = simulated(*options)
    messages[3] = messages[3] | {"data": simulated(*options, "--seed", 2)[3]["data"]}
    daemon = start_daemon(WITH_CELL)
    send(daemon, messages)
    verdict = daemon.verdict()
    assert verdict["warnings"] == [
        "1 of the 3 wedges are not indexed or integrated: the others' lattice does not fit them"
    ]
    with h5py.File(verdict["master_file"]) as master:
        assert set(master["entry/reflections/first_frame"][()]) == {0, 1}


def test_the_wedges_of_an_inverse_beam_series_are_scaled_apart_and_merged(serve_from, tmp_path):
    source = serve_from("simulate", "--frames", 200, "--increment", 1, "--rate", 100).verdict()["master_file"]
    rows = [*range(10), *range(180, 190), *range(10, 20), *range(190, 200)]
    with h5py.File(source, "r+") as master:
        frames = master["entry/data/data"][()][rows]
        del master["entry/data"], master["entry/frames"]
        master.create_group("entry/data").attrs["NX_class"] = "NXdata"
        master["entry/data/data"] = frames
        for name in ("instrument/detector/detectorSpecific/nimages", "beambroker/expected"):
            master["entry"][name][()] = len(rows)
        for name in ("omega", "omega_end"):
            old = master["entry/sample/transformations"].pop(name)
            master["entry/sample/transformations"].create_dataset(name, data=old[()][rows]).attrs.update(old.attrs)
    with process(tmp_path / "out", source, settings=INDEXING) as master:
        merged = master["entry/merge"]
        assert (merged["laue_group"][()], merged["crystals"][()]) == (b"4/mmm", 4)
        assert merged["overall/r_meas"][()] < 0.04


def test_process_takes_files_as_stills_or_as_a_grid(serve_from, tmp_path):
    source = serve_from("simulate", "--frames", 6, "--increment", 0.05).verdict()["master_file"]
    assert "no intensities" in run("merge", source, "-o", tmp_path, code=1).stderr
    run("process", source, "-o", tmp_path / "stills", "--stills", "--set", f"analysis.index.unit_cell={LYSOZYME}")
    with h5py.File(next((tmp_path / "stills").glob("*_master.h5"))) as master:
        assert "sweep" not in master["entry"]
        assert master["entry/MX/imageIndexed"][()].tolist() == [1] * 6
    with process(tmp_path / "grid", source, "--grid", '{"size": [3, 2], "step_um": 10, "snake": true}') as master:
        np.testing.assert_array_equal(master["entry/grid/frame"], [[0, 1, 2], [5, 4, 3]])
        assert master["entry/grid/crystals/cells"][()].tolist() == [6]
    for grid, cause in [
        ('{"size": [3, 3], "step_um": 1}', "9 cells"),
        ("3x2", "--grid"),
        ('{"size": [3, 2]}', "step_um"),
    ]:
        assert cause in run("process", source, "-o", tmp_path / "no", "--grid", grid, code=1).stderr


@pytest.mark.alone
def test_the_statistics_are_renewed_at_least_every_two_seconds(start_daemon):
    start, *images, _ = simulated("--stills", "--frames", 120)
    daemon = start_daemon(WITH_CELL)
    send(daemon, [start, *images[:40]])
    daemon.do("wait", cc_half=0.5)
    for count in range(60, 120, 20):
        send(daemon, images[count - 20 : count])
        daemon.await_series(analysed=count)
        began = time.monotonic()
        until(lambda count=count: daemon.status()["series"]["merge"]["crystals"] == count)
        assert time.monotonic() - began < 2
    daemon.do("abort")
