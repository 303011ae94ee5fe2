"""Buffers and samples through the daemon."""

import json
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
import sas_judge
from harness import BINARY, free_endpoint, process, run, until
from stream import Series

EXAMPLE = Path(__file__).parents[2] / "config/examples/saxs.json"
SMALL = {"analysis.spots.enabled": False, "analysis.azint.bins": 60, "analysis.saxs.enabled": True}
Y, X = np.indices((67, 101))
Q = 4 * np.pi * np.sin(np.arctan(np.hypot(X + 0.5 - 40.25, Y + 0.5 - 20.5) * 75e-6 / 0.05) / 2)


def exposures(fluxes, particles=1.0, seed=0):
    """Spheres of 12 Å in a flat buffer. Ten pixels in the last row count the beam."""
    form = (3 * (np.sin(12 * Q) - 12 * Q * np.cos(12 * Q)) / (12 * Q) ** 3) ** 2
    counts = np.multiply.outer(fluxes, 20 + 400 * particles * form)
    frames = np.random.default_rng(seed).poisson(counts).astype("uint32")
    frames[:, -1, -10:] = np.multiply(fluxes, 1000)[:, None]
    return frames


def results(verdict, group="saxs"):
    with h5py.File(verdict["master_file"]) as master:
        return {name: each[()] for name, each in master["entry"][group].items() if isinstance(each, h5py.Dataset)}


@pytest.fixture
def simulated(start_daemon):
    """Gives a daemon with the example's settings, and a function that has the simulator send it a series."""

    def start(settings):
        endpoint = free_endpoint()
        daemon = start_daemon(settings, source=endpoint, arguments=("-c", EXAMPLE))

        def record(*options, rate=25, **preparation):
            daemon.do("prepare", **preparation)
            scene = ["--scene", "saxs", "--detector", "500K", "--endpoint", endpoint, "--rate", rate, *options]
            subprocess.run([BINARY, "simulate", *map(str, scene)], check=True, capture_output=True)
            return daemon.verdict()

        return daemon, record

    return start


@pytest.mark.slow
def test_a_simulated_sample_gives_back_its_radii_and_files_that_sasdata_loads(simulated, tmp_path):
    daemon, record = simulated({})
    assert record("--buffer", "--frames", 20, name="water", saxs={"role": "buffer"})["saxs"]["role"] == "buffer"
    subscriber = daemon.subscribe("results")
    options = ("--frames", 25, "--radii", "22,48", "--transmission", 0.6, "--damage-from", 20)
    verdict = record(*options, name="disc", sample="discs", saxs={"buffer": "water", "transmission": 0.6})
    saxs = verdict["saxs"]
    fit, guinier = saxs["average"]["fit"], saxs["average"]["guinier"]
    print(fit, guinier)
    assert (saxs["buffer"], saxs["unit"], saxs["averaged"], saxs["rejected"]) == ("water", "1/cm", 20, 5)
    assert verdict["warnings"] == ["the average curve leaves out frame 20-24: it differs from the first"]
    assert (fit["radius_polar_A"], fit["radius_equatorial_A"]) == pytest.approx((22, 48), rel=0.02)
    assert fit["parameters"]["scale"]["value"] == pytest.approx(0.005, rel=0.02)
    assert fit["reduced_chi2"] == pytest.approx(1, abs=0.25)
    assert guinier["rg_A"] == pytest.approx(np.sqrt((22**2 + 2 * 48**2) / 5), rel=0.03)
    assert guinier["i0"] == pytest.approx(0.005 * 9e-4 * 4 / 3 * np.pi * 22 * 48**2, rel=0.02)

    curves = [each for each in subscriber.until_end() if each["type"] == "curve"]
    groups = [each for each in curves if not each["whole_series"]]
    assert [each["frames"] for each in groups] == [[first, first + 4] for first in range(0, 25, 5)]
    assert (curves[-1]["whole_series"], curves[-1]["buffer"], curves[-1]["fit"]) == (True, "water", fit)
    by_frame = results(verdict, "saxs/fit")["radius_polar"]
    assert by_frame[:20].tolist() == np.repeat([each["fit"]["radius_polar_A"] for each in groups[:4]], 5).tolist()
    assert results(verdict)["status"].tolist() == [0] * 20 + [1] * 5

    average = results(verdict, "saxs/average")
    known = np.isfinite(average["I"])
    expected = [results(verdict)["q"][known], average["I"][known], average["I_errors"][known]]
    np.testing.assert_allclose(curves[-1]["I"], average["I"], rtol=1e-6)
    np.testing.assert_allclose(np.loadtxt(daemon.data / "disc_curve.dat").T, expected, rtol=1e-8)
    for name in ("disc_cansas.h5", "disc_curve.dat"):
        (loaded,) = sas_judge.ask(tmp_path, "load", str(daemon.data / name))
        assert loaded["errors"] == []
        np.testing.assert_allclose([loaded["x"], loaded["y"], loaded["dy"]], expected, rtol=1e-8)
        again = json.loads(run("fit", "--json", daemon.data / name).stdout)
        assert again["radius_polar_A"] == pytest.approx(fit["radius_polar_A"], rel=1e-5)
    assert "oblate" in run("status", "--endpoint", daemon.endpoint).stdout


def assert_honest(pulls):
    """Within three standard deviations of what so many normal pulls give."""
    print("pulls: mean", pulls.mean(axis=0), "width", pulls.std(axis=0))
    for sigmas, share in ((1, 0.683), (2, 0.954)):
        covered = np.mean(np.abs(pulls) < sigmas, axis=0)
        print(f"within {sigmas} sigma: {covered}")
        assert np.all(np.abs(covered - share) < 3 * np.sqrt(share * (1 - share) / len(pulls)))


@pytest.mark.slow
def test_the_uncertainties_of_live_fits_cover_the_truth_as_often_as_they_claim(simulated):
    """The buffer is long enough for its own error not to count."""
    _, record = simulated({"analysis.saxs.fit.frames": 1})
    record("--buffer", "--frames", 300, rate=100, saxs={"role": "buffer"})
    fits = results(record("--frames", 300, rate=25, saxs={}), "saxs/fit")
    done = fits["status"] == 0
    assert set(fits["status"]) <= {0, 6}
    assert done.sum() > 60
    radii = {"radius_polar": 60, "radius_equatorial": 25}.items()
    assert_honest(np.transpose([(fits[name] - true)[done] / fits[f"{name}_errors"][done] for name, true in radii]))


@pytest.mark.slow
def test_aligned_particles_are_fitted_in_two_dimensions(simulated, tmp_path):
    daemon, record = simulated({"analysis.azint.sectors": 120, "analysis.saxs.fit.dimensions": 2})
    record("--buffer", "--frames", 10, saxs={"role": "buffer"})
    fit = record("--frames", 10, "--axis-deg", 30, name="rods", saxs={})["saxs"]["average"]["fit"]
    print(fit)
    assert (fit["radius_polar_A"], fit["radius_equatorial_A"]) == pytest.approx((60, 25), rel=0.02)
    polar = fit["parameters"]["radius_polar"]
    assert polar["value"] == pytest.approx(60, abs=3 * polar["uncertainty"])
    assert fit["parameters"]["phi"]["value"] == pytest.approx(30, abs=0.3)
    curve, pattern = sas_judge.ask(tmp_path, "load", str(daemon.data / "rods_cansas.h5"))
    assert curve["errors"] == pattern["errors"] == []
    assert len(pattern["qx_data"]) == len(pattern["data"]) > 20000
    again = json.loads(run("fit", "--json", daemon.data / "rods_cansas.h5", "--dimensions", 2).stdout)
    assert again["chi2"] == pytest.approx(fit["chi2"])


@pytest.mark.parametrize("sectors", [4, 12, 120])
def test_the_width_of_a_sector_does_not_shift_the_radii(tmp_path, sectors):
    q = np.linspace(0.01, 0.2, 30)[:, None]
    azimuths = np.radians((np.arange(200 * sectors).reshape(sectors, 1, 200) + 0.5) * 1.8 / sectors - 180)
    size = q * np.hypot(60 * np.cos(azimuths - np.radians(30)), 25 * np.sin(azimuths - np.radians(30)))
    means = np.mean(100 * (3 * (np.sin(size) - size * np.cos(size)) / size**3) ** 2 + 0.01, axis=2)
    middles = azimuths.mean(axis=2)
    columns = [q.T * np.cos(middles), q.T * np.sin(middles), means, 0.01 * np.sqrt(means)]
    np.savetxt(tmp_path / "pattern.dat", np.stack(columns, axis=-1).reshape(-1, 4), header="Qx Qy I dI")
    fit = json.loads(run("fit", "--json", tmp_path / "pattern.dat").stdout)
    assert (fit["radius_polar_A"], fit["radius_equatorial_A"]) == pytest.approx((60, 25), rel=1e-4)


@pytest.mark.parametrize("source", ["none", "user_data", "command", "roi"])
def test_frames_are_divided_by_their_exposure_or_their_monitor(start_daemon, source):
    fluxes = np.array([1, 2, 0.5, 1.5])
    monitor = {"source": source, "name": "diode" if source == "roi" else "beam.i0", "wait_s": 30}
    daemon = start_daemon(
        SMALL
        | {"analysis.saxs.monitor": monitor, "analysis.saxs.absolute_scale": 3, "analysis.saxs.q_max_inv_A": 0.4}
        | {"analysis.rois.diode.box_px": [91, 66, 101, 67], "analysis.saxs.transmission": 0.5}
    )
    series = Series(exposures(fluxes))
    daemon.send(series.start())
    for number in (1, 0, 3, 2):
        values = {"beam": {"i0": 1e4 * fluxes[number]}}
        fields = {"real_time": [int(1e4 * fluxes[number]), 1], "user_data": json.dumps(values) if number else values}
        daemon.send(series.image(number, **fields))
    if source == "command":  # after the frames, as counters are read
        until(lambda: (daemon.status()["series"] or {}).get("analysed") == 4)
        daemon.do("monitor", values=(1e4 * fluxes[2:]).tolist(), first_frame=2)
        daemon.do("monitor", values=(1e4 * fluxes[:2]).tolist())
    verdict = daemon.verdict()
    assert (verdict["saxs"]["averaged"], verdict["warnings"]) == (4, [])
    raw = results(verdict, "azint")
    divisors = 1e4 * fluxes * 0.5 / 3
    np.testing.assert_allclose(results(verdict)["I"], raw["I"] / divisors[:, None], rtol=1e-6)
    average = results(verdict, "saxs/average")
    np.testing.assert_allclose(average["I"], raw["I"].sum(axis=0) / divisors.sum(), rtol=1e-6)
    np.testing.assert_allclose(average["I_errors"], np.linalg.norm(raw["I_errors"], axis=0) / divisors.sum(), rtol=1e-6)


def test_a_monitor_value_lasts_for_its_series_and_frames_without_one_are_named(start_daemon):
    daemon = start_daemon(SMALL | {"analysis.saxs.monitor": {"source": "command", "wait_s": 0.1}})
    assert "no such series" in daemon.refusal("monitor", value=2)
    daemon.do("prepare")
    assert "either a value" in daemon.refusal("monitor")
    daemon.do("monitor", value=2)
    assert results(daemon.record(Series(exposures([1, 1]))))["divisor"].tolist() == [2, 2]
    verdict = daemon.record(Series(exposures([1, 1]), series_id=8))
    assert (verdict["verdict"], verdict["saxs"]["unusable"], verdict["saxs"]["average"]) == ("complete", 2, None)
    assert "frame 0-1: it has no monitor value" in verdict["warnings"][0]
    assert np.all(np.isnan(results(verdict)["I"]))


def test_a_buffer_is_subtracted_even_if_it_ends_after_its_sample_and_is_found_after_a_restart(start_daemon, tmp_path):
    settings = SMALL | {"analysis.saxs.fit.frames": 2, "analysis.saxs.q_max_inv_A": 0.4, "input.end_grace_s": 1}
    daemon = start_daemon(settings)
    assert "no series has been prepared as a buffer" in daemon.refusal("prepare", saxs={})
    assert "buffer wter" in daemon.refusal("prepare", saxs={"buffer": "wter"})
    assert "sample, buffer, sec or water" in daemon.refusal("prepare", saxs={"role": "blank"})
    daemon.do("prepare", name="water", saxs={"role": "buffer"})
    water = Series(exposures([1] * 4, particles=0))
    daemon.send(water.start(), *water.images([0, 1, 3]))
    daemon.do("wait", name="water", until="started")
    daemon.do("prepare", name="one", saxs={})
    sample = Series(exposures([1] * 5, seed=1), series_id=8)
    daemon.send(sample.start(), *sample.images([0, 1, 3, 4]), sample.end())
    verdict, buffer = (daemon.do("wait", name=name)["series"] for name in ("one", "water"))
    assert (verdict["saxs"]["buffer"], verdict["saxs"]["averaged"], verdict["saxs"]["fits"]) == ("water", 4, 3)
    assert verdict["saxs"]["average"]["guinier"]["rg_A"] == pytest.approx(12 * np.sqrt(0.6), rel=0.05)
    assert results(verdict)["status"].tolist() == [0, 0, -1, 0, 0]
    raw, blank, average = results(verdict, "azint"), results(buffer, "saxs/average"), results(verdict, "saxs/average")
    np.testing.assert_allclose(average["I"], np.mean(raw["I"][[0, 1, 3, 4]], axis=0) / 0.009 - blank["I"], atol=0.02)
    own_errors = np.linalg.norm(raw["I_errors"][[0, 1, 3, 4]], axis=0) / 0.036
    np.testing.assert_allclose(average["I_errors"], np.hypot(own_errors, blank["I_errors"]), rtol=1e-6)

    daemon.verdicts_seen = 2
    assert daemon.record(Series(sample.frames, series_id=9))["saxs"]["buffer"] is None
    daemon.stop()
    daemon = start_daemon(settings)
    daemon.do("prepare", saxs={"buffer": "water"})
    daemon.send(sample.start(), *sample.images([0, 1, 3, 4]), sample.end())
    np.testing.assert_array_equal(results(daemon.verdict(), "saxs/average")["I"], average["I"])

    from_file = SMALL | {"analysis.saxs.buffer": str(daemon.data / "water_curve.dat")}
    daemon.do("prepare", name="whole")
    whole = daemon.record(Series(sample.frames, series_id=10))
    with process(tmp_path / "again", whole["master_file"], settings=from_file) as master:
        np.testing.assert_allclose(master["entry/saxs/I"][0], results(verdict)["I"][0], atol=0.01)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"azint": {"bins": 61}}, "not one of this series' bins"),
        ({"azint": {"solid_angle": False}}, "without solid"),
        ({"saxs": {"by_exposure": False}}, "the exposure"),
    ],
)
def test_a_buffer_that_does_not_suit_is_named_and_nothing_is_fitted(start_daemon, change, words):
    daemon = start_daemon(SMALL)
    daemon.do("prepare", saxs={"role": "buffer"})
    daemon.record(Series(exposures([1], particles=0)))
    daemon.do("prepare", saxs={}, settings={"analysis": change})
    verdict = daemon.record(Series(exposures([1]), series_id=8))
    assert words in verdict["warnings"][0]
    average = verdict["saxs"]["average"]
    assert (verdict["verdict"], verdict["saxs"]["buffer"]) == ("complete", None)
    assert (average["fit"]["status"], average["fit"]["radius_polar_A"], average["guinier"]) == ("no_buffer", None, None)


def test_a_blank_frame_or_a_masked_ring_costs_no_other_frame_its_fit(start_daemon):
    frames = exposures([1, 0, 1])
    frames[:, (Q > 0.1) & (Q < 0.13)] = 2**32 - 1
    frames[2] = frames[0]
    verdict = start_daemon(SMALL | {"analysis.saxs.q_max_inv_A": 0.4}).record(Series(frames))
    fits = results(verdict, "saxs/fit")
    assert fits["status"][1] == 2
    assert np.isnan(fits["radius_polar"][1])
    assert fits["radius_equatorial"][0] == fits["radius_equatorial"][2] == pytest.approx(12, rel=0.15)
    assert np.isnan(results(verdict)["I"][0]).any()


def test_a_fit_that_would_take_hours_does_not_hold_up_a_stop(start_daemon):
    spreads = dict.fromkeys(("radius_polar_pd", "radius_equatorial_pd"), 0.1) | {"theta_pd": 20, "phi_pd": 20}
    fit = {"dimensions": 2, "time_limit_s": 80000, "cutoff": 0, "parameters": spreads}
    settings = {"analysis.azint.sectors": 90, "analysis.saxs.fit": fit, "compute.device": "cpu"}
    daemon = start_daemon(SMALL | settings | {"shutdown.analysis_limit_s": 0.2})
    daemon.send(*Series(exposures([1])).messages())
    stored = daemon.do("wait", until="stored")["series"]
    daemon.stop()
    assert results(stored, "saxs/fit")["status"].tolist() == [6]
    assert np.isfinite(results(stored, "saxs/average")["I"]).any()


@pytest.mark.slow
def test_the_demo_shows_the_shape(tmp_path):
    shown = run("demo", "saxs", "--frames", 10, "--detector", "500K", "-o", tmp_path).stdout
    radii = shown.rsplit("average: ", 1)[1].split("prolate ")[1].split()
    assert (float(radii[0]), float(radii[4])) == pytest.approx((60, 25), rel=0.02)
    assert "_cansas.h5" in shown
    assert "--ice is not for the scene saxs" in run("demo", "saxs", "--ice", 1, code=1).stderr
