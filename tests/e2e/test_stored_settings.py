"""`process` makes the results of a master of ours again, from what it has stored."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from harness import process, run
from stream import Series
from test_saxs import SMALL, exposures

SETTINGS = SMALL | {"analysis.saxs.q_max_inv_A": 0.4, "analysis.saxs.fit.frames": 100}


def curves(path):
    with h5py.File(path) as master:
        return master["entry/saxs/I"][()]


def curves_again(folder, *masters, **settings):
    with process(folder, *masters, settings=settings) as master:
        return master["entry/saxs/I"][()]


@pytest.mark.parametrize("buffer_name", [{"name": "blanks/water"}, {}])
def test_transmission_monitor_and_buffer_are_those_of_the_live_run(start_daemon, tmp_path, buffer_name):
    monitor = {"analysis.saxs.monitor.source": "command", "analysis.saxs.by_exposure": True}
    daemon = start_daemon(SETTINGS | monitor | {"analysis.saxs.absolute_scale": 3})
    daemon.do("prepare", saxs={"role": "buffer"}, **buffer_name)
    daemon.do("monitor", value=5)
    water = daemon.record(Series(exposures([1, 1], particles=0)))
    daemon.do("prepare", name="protein", saxs={"transmission": 0.8})
    daemon.do("monitor", values=[5, 10, 2.5])
    daemon.record(Series(exposures([0.8, 1.6, 0.4], seed=1), series_id=8))
    daemon.stop()
    moved = shutil.move(daemon.data, tmp_path / "moved")
    master = moved / "protein_master.h5"
    np.testing.assert_allclose(curves_again(tmp_path / "1", master), curves(master), rtol=1e-6)
    twice = curves_again(tmp_path / "2", tmp_path / "1/protein_master.h5")
    np.testing.assert_allclose(twice, curves(master), rtol=1e-6)
    buffer = moved / Path(water["master_file"]).relative_to(daemon.data)
    assert "buffer: 2 frames averaged" in run("process", buffer, "-o", tmp_path / "3").stdout

    for kind in ("cansas.h5", "curve.dat"):
        buffer.with_name(buffer.name.replace("master.h5", kind)).unlink()
    assert "set analysis.saxs.buffer" in run("process", master, "-o", tmp_path / "4", code=1).stderr
    overrides = {"analysis.saxs.buffer": None, "analysis.saxs.transmission": 0.4}
    with process(tmp_path / "5", master, settings=overrides) as again, h5py.File(master) as live:
        np.testing.assert_allclose(again["entry/saxs/divisor"], live["entry/saxs/divisor"][()] / 2)
        assert again["entry/saxs/buffer"][()] == b""


def test_each_frame_keeps_its_own_transmission(start_daemon, tmp_path):
    daemon = start_daemon(SETTINGS)
    series = Series(exposures([1, 1, 0.5, 0.5]))
    daemon.send(series.start(), *series.images([0, 1]))
    daemon.await_series(analysed=2)
    daemon.do("set", settings={"analysis": {"saxs": {"transmission": 0.5}}})
    daemon.send(*series.images([2, 3]), series.end())
    first = daemon.verdict()["master_file"]
    daemon.do("set", settings={"analysis": {"saxs": {"transmission": 0.25}}})
    second = daemon.record(Series(exposures([0.25]), series_id=8))["master_file"]
    live = np.concatenate([curves(first), curves(second)])
    np.testing.assert_allclose(curves_again(tmp_path / "out", first, second), live, rtol=1e-6)


def test_nothing_of_the_recording_machine_is_taken_over(start_daemon, tmp_path):
    mask = np.zeros((67, 101), "uint8")
    mask[:3] = 1
    np.save(tmp_path / "mask.npy", mask)
    own = {"compute.workers": 1, "writer.frames_per_file": 2, "analysis.veto.mode": "drop", "analysis.azint.bins": 33}
    daemon = start_daemon(own | {"mask.files": [str(tmp_path / "mask.npy")]})
    master = daemon.record(Series(exposures([1, 1, 1])))["master_file"]
    (tmp_path / "mask.npy").unlink()
    defaults = json.loads(run("check-config", "--print").stdout)
    with process(tmp_path / "out", master) as again:
        used = json.loads(again["entry/beambroker/settings"][()])
        assert again["entry/image/masked_pixels"][0] == mask.sum()
    defaults["writer"]["directory"] = str(tmp_path / "out")
    defaults["jungfrau"]["save"] = "photons"
    defaults["analysis"]["azint"]["bins"] = 33
    assert used == defaults
    with process(tmp_path / "afresh", master, "--no-stored-settings") as again:
        assert len(again["entry/azint/q"]) == 1000


def test_a_curve_without_a_buffer_says_so_beside_its_radius(start_daemon, tmp_path):
    daemon = start_daemon(SETTINGS)
    daemon.do("prepare", name="bare")
    master = daemon.record(Series(exposures([1, 1])))["master_file"]
    with h5py.File(daemon.data / "bare_cansas.h5") as cansas:
        note = cansas["sasentry01/sasprocess/guinier"].asstr()[()]
    for shown in (
        note,
        (daemon.data / "bare_curve.dat").read_text(),
        run("status", "--endpoint", daemon.endpoint).stdout,
        run("process", master, "-o", tmp_path / "out").stdout,
        run("fit", daemon.data / "bare_curve.dat").stdout,
    ):
        lines = [line for line in shown.splitlines() if "Rg " in line]
        assert lines
        assert all("no buffer subtracted" in line for line in lines)


def test_a_frame_whose_analysis_was_skipped_keeps_its_monitor_value(start_daemon, tmp_path):
    daemon = start_daemon(SETTINGS | {"analysis.saxs.monitor.source": "command", "input.max_message_MB": 1})
    daemon.do("prepare")
    daemon.do("monitor", values=[1, 2, 3])
    series = Series(exposures([1, 2, 3]))
    daemon.send(series.start(), series.image(0), series.image(1, user_data="x" * 2_000_000), series.image(2))
    verdict = daemon.verdict()
    assert verdict["skipped"] == 1
    assert np.isnan(curves(verdict["master_file"])[1]).all()
    with process(tmp_path / "out", verdict["master_file"]) as again:
        assert again["entry/saxs/divisor"][()].tolist() == [1, 2, 3]
        assert np.isfinite(again["entry/saxs/I"][1]).any()


def profile(path):
    with h5py.File(path) as master:
        return master["entry/azint/I"][()]


def test_a_stored_file_is_the_one_that_was_used_whatever_the_current_folder(start_daemon, tmp_path):
    for folder, level in (("beamline", 1), ("home", 50)):
        (tmp_path / folder).mkdir()
        np.save(tmp_path / folder / "dark.npy", np.full((67, 101), level))
    daemon = start_daemon({"analysis.azint.dark_file": "dark.npy"}, cwd=tmp_path / "beamline")
    master = daemon.record(Series(exposures([1, 1])))["master_file"]
    run("process", master, "-o", "1", cwd=tmp_path / "home")
    np.testing.assert_array_equal(profile(tmp_path / "home/1" / Path(master).name), profile(master))

    shutil.copy(tmp_path / "home/dark.npy", tmp_path / "beamline")
    assert "has other values" in run("process", master, "-o", tmp_path / "2", code=1).stderr
    run("process", master, "-o", tmp_path / "3", "--set", f"analysis.azint.dark_file={tmp_path}/beamline/dark.npy")
    with h5py.File(master, "r+") as file:
        del file["entry/beambroker/named_files"]
    assert "home/dark.npy is used, but" in run("process", master, "-o", "4", cwd=tmp_path / "home").stdout


@pytest.mark.parametrize("distance_mm", [8, 45_000])
def test_an_unusual_distance_that_a_setting_gave_still_holds(start_daemon, tmp_path, distance_mm):
    daemon = start_daemon({"geometry.distance_mm": distance_mm, "geometry.pixel_size_mm": [2, 2]})
    live = master = daemon.record(Series(exposures([1])))["master_file"]
    for folder in "12":
        with process(tmp_path / folder, master) as again:
            np.testing.assert_allclose(again["entry/azint/I"], profile(live), rtol=1e-6)
            master = again.filename
    with process(tmp_path / "3", live, settings={"geometry.corner_mm": [10, 10, 200]}) as again:
        assert again["entry/instrument/detector/distance"][()] == pytest.approx(0.2)


def record_with_change(daemon, change):
    series = Series(exposures([1, 1]))
    daemon.send(series.start(), series.image(0))
    daemon.await_series(analysed=1)
    daemon.do("set", settings=change)
    daemon.send(series.image(1), series.end())
    return daemon.verdict()["master_file"]


def test_a_mask_that_grew_is_made_again_without_its_first_file(start_daemon, tmp_path):
    np.save(tmp_path / "mask.npy", np.eye(67, 101, dtype="uint8"))
    daemon = start_daemon({"mask.files": [str(tmp_path / "mask.npy")]})
    master = record_with_change(daemon, {"mask": {"shapes": {"top": {"box_px": [0, 0, 100, 9]}}}})
    (tmp_path / "mask.npy").unlink()
    with process(tmp_path / "out", master) as again:
        np.testing.assert_array_equal(again["entry/azint/I"], profile(master))


@pytest.mark.parametrize(
    ("key", "value", "change"),
    [
        ("mask.shapes", {"top": {"box_px": [0, 0, 100, 9]}}, {"mask": {"shapes": None}}),
        ("geometry.distance_mm", 70, {"geometry": {"distance_mm": None}}),
    ],
)
def test_a_setting_that_was_taken_back_in_mid_series_is_not_guessed(start_daemon, tmp_path, key, value, change):
    master = record_with_change(start_daemon({key: value}), change)
    assert f"{key} was taken back" in run("process", master, "-o", tmp_path / "out", code=1).stderr


def test_a_cell_beside_indexing_that_is_off_is_remarked_on(start_daemon):
    daemon = start_daemon({"analysis.index": {"unit_cell": [58, 58, 150, 90, 90, 90], "enabled": False}})
    assert any("nothing is indexed" in text for text in daemon.record(Series(exposures([1])))["warnings"])
