"""Settings that change while the daemon runs."""

import json
import os
import signal

import h5py
import numpy as np
import pytest
import zmq
from harness import open_socket, run, until
from reference import findings
from stream import Series, numbered_frames

AXIS = {"analysis.azint": {"bins": 30, "q_min_inv_A": 0, "q_max_inv_A": 0.6}}


def change(daemon, settings):
    return daemon.ask({"command": "set", "settings": settings})


def send_first(daemon, series, count):
    daemon.send(series.start(), *series.images(range(count)))
    until(lambda: (daemon.status()["series"] or {}).get("received") == count)


def send_rest(daemon, series, first):
    daemon.send(*series.images(range(first, len(series.frames))), series.end())
    return h5py.File(daemon.verdict()["master_file"])


def assert_same_rows(master, rows, fresh):
    ours = findings(master)
    for path, values in findings(fresh).items():
        if path.endswith("/q"):
            np.testing.assert_array_equal(ours[path], values)
        elif not path.endswith("settings_version"):
            width = (slice(values.shape[1]),) if values.ndim == 2 else ()
            np.testing.assert_array_equal(ours[path][(rows, *width)], values[rows], err_msg=path)


@pytest.mark.parametrize("method", ["dispersion", "adaptive"])
def test_a_change_within_a_series_gives_what_a_fresh_daemon_gives(start_daemon, tmp_path, method):
    mask = np.zeros((67, 101), bool)
    mask[5:20, 60:90] = True
    np.save(tmp_path / "mask.npy", mask)
    before = AXIS | {"analysis.spots.method": method, "analysis.rois": {"a": {"box_px": [0, 0, 30, 30]}}}
    changes = {
        "geometry": {"wavelength_A": 1.2, "distance_mm": 60, "beam_center_px": [50, 30]},
        "mask": {"files": [str(tmp_path / "mask.npy")], "shapes": {"stop": {"circle_px": [50, 30, 4]}}},
        "analysis": {
            "spots": {"min_pixels": 1, "d_max_A": 25, "sigma_strong": 2, "ring_sigma": 2, "false_pixel_rate": 0.01},
            "rois": {"a": {"circle_px": [20, 20, 9]}, "b": {"q_inv_A": [0.1, 0.3]}},
        },
    }
    frames = numbered_frames(8)
    daemon = start_daemon(before)
    unchanged = h5py.File(daemon.record(Series(frames, 1))["master_file"])
    results = daemon.subscribe("results")
    series = Series(frames, 2)
    send_first(daemon, series, 3)
    assert change(daemon, changes) == {"ok": True, "settings_version": 2, "warnings": []}
    changed = send_rest(daemon, series, 3)
    messages = results.until_end()
    following = h5py.File(daemon.record(Series(frames, 3))["master_file"])
    fresh = h5py.File(start_daemon(before | changes).record(Series(frames, 4))["master_file"])

    assert changed["entry/image/settings_version"][()].tolist() == [1] * 3 + [2] * 5
    assert_same_rows(changed, slice(3), unchanged)
    assert_same_rows(changed, slice(3, 8), fresh)
    assert_same_rows(following, slice(8), fresh)
    assert changed["entry/roi/b/pixels"][:3].tolist() == [-1] * 3
    assert changed["entry/MX/nPeaks"][3:].tolist() != unchanged["entry/MX/nPeaks"][3:].tolist()
    assert json.loads(changed["entry/settings/version_2"][()])["geometry"]["distance_mm"] == 60
    assert (following["entry/instrument/detector/pixel_mask"][()][mask] == 256 + 2).all()

    (announced,) = [index for index, message in enumerate(messages) if message["type"] == "settings"]
    assert "roi_b_sum" in [column["name"] for column in messages[announced]["columns"]]
    later = {image["image_id"]: image for message in messages[announced:] for image in message.get("images", [])}
    assert [later[row]["roi_b_sum"] for row in range(3, 8)] == fresh["entry/roi/b/sum"][3:].tolist()
    assert daemon.status()["latest_frame"]["roi_b_pixels"] == fresh["entry/roi/b/pixels"][0]


def test_a_series_keeps_its_axis_through_a_new_geometry_and_gets_a_new_group_for_a_new_axis(start_daemon):
    daemon = start_daemon({"analysis.azint.bins": 20})
    series = Series(numbered_frames(3))
    preview = daemon.subscribe("preview")
    send_first(daemon, series, 1)
    assert change(daemon, {"geometry": {"distance_mm": 55}})["ok"]
    daemon.send(series.image(1))
    until(lambda: daemon.status()["series"]["received"] == 2)
    assert change(daemon, {"analysis": {"azint": {"bins": 10, "sectors": 4}}})["ok"]
    entry = send_rest(daemon, series, 2)["entry"]
    assert np.isfinite(entry["azint/I"][:, 5]).tolist() == [True, True, False]
    assert np.isfinite(entry["azint_2/I"][:, 5]).tolist() == [False, False, True]
    assert entry["azint_2/sectors/I"].shape == (3, 4, 10)
    np.testing.assert_array_equal(entry["azint_2/sectors/count"][2].sum(axis=0), entry["azint_2/count"][2])
    assert preview.until_end()[-1]["verdict"] == "complete"


def test_a_bad_change_is_refused_whole(daemon, tmp_path):
    np.save(tmp_path / "small.npy", np.zeros((5, 5)))
    series = Series(numbered_frames(2))
    send_first(daemon, series, 1)
    before = daemon.ask({"command": "settings"})
    good = {"detector": {"saturation_value": 50}}
    for bad, cause in [
        ({"analysis": {"spots": {"min_pixles": 2}}}, 'did you mean "min_pixels"'),
        ({"analysis": {"spots": {"min_pixels": 2000}}}, "must not exceed max_pixels"),
        ({"analysis": {"azint": {"q_min_inv_A": 50}}}, "no range to bin"),
        ({"mask": {"files": [str(tmp_path / "none.tif")]}}, "none.tif"),
        ({"mask": {"files": [str(tmp_path / "small.npy")]}}, "has 5 x 5 pixels, but the frames have 101 x 67"),
        ({"writer": {"directory": "elsewhere"}}, "writer.directory: only a restart"),
    ]:
        reply = change(daemon, good | bad)
        assert not reply["ok"]
        assert cause in reply["error"]
    assert "takes the changes" in daemon.ask({"command": "set"})["error"]
    assert '"setings"' in daemon.ask({"command": "set", "setings": {}})["error"]
    assert daemon.ask({"command": "settings"}) == before
    assert send_rest(daemon, series, 1)["entry/image/saturated_pixels"][()].tolist() == [0, 0]

    # Between series the detector may be about to change, so a misfit is only a warning.
    (*_, warning) = change(daemon, {"mask": {"files": [str(tmp_path / "small.npy")]}})["warnings"]
    assert "has 5 x 5 pixels" in warning


def test_sighup_reads_the_files_again_and_a_broken_one_changes_nothing(start_daemon, tmp_path):
    file = tmp_path / "beamline.json"
    file.write_text("{}")
    daemon = start_daemon(arguments=["-c", file])
    series = Series(numbered_frames(2))
    send_first(daemon, series, 1)
    file.write_text('{"analysis": {"spots": {"min_pixels": 10}},')
    daemon.process.send_signal(signal.SIGHUP)
    (problem,) = until(lambda: daemon.status()["problems"])
    assert "beamline.json: not valid JSON" in problem
    assert daemon.status()["settings_version"] == 1

    file.write_text('{"analysis": {"spots": {"min_pixels": 10}}}')
    daemon.process.send_signal(signal.SIGHUP)
    until(lambda: daemon.status()["settings_version"] == 2 and daemon.status()["health"] == "ok")
    assert send_rest(daemon, series, 1)["entry/MX/nPeaks"][()].tolist() == [1, 0]


def test_ctl_sets_several_keys_at_once(daemon):
    ctl = ("ctl", "--endpoint", daemon.endpoint)
    run(*ctl, "set", "analysis.spots.method=adaptive", "analysis.rois.beam.circle_px=[40,20,5]")
    daemon.record(Series(numbered_frames(1)))
    assert "beam " in run("status", "--endpoint", daemon.endpoint).stdout.split("ROI sums")[1]
    assert "must be" in run(*ctl, "set", "analysis.spots.method=best", code=1).stdout
    run(*ctl, "reload")
    assert daemon.ask({"command": "settings"})["settings"]["analysis"]["rois"] == {}


def test_status_answers_while_a_change_waits_for_its_file(daemon, tmp_path):
    os.mkfifo(tmp_path / "slow.poni")
    with open_socket(zmq.REQ) as waiting:
        waiting.connect(daemon.endpoint)
        waiting.send_json({"command": "set", "settings": {"geometry": {"poni_file": str(tmp_path / "slow.poni")}}})
        with (tmp_path / "slow.poni").open("w") as file:  # returns once the daemon has opened it
            assert daemon.status()["settings_version"] == 1
            file.write("Distance: 0.1\nPoni1: 0.001\nPoni2: 0.001\nRot1: 0\nRot2: 0\nRot3: 0\n")
        assert waiting.recv_json()["settings_version"] == 2


@pytest.mark.slow
def test_one_command_applies_the_proposed_centre_and_mask(serve_from):
    settings = {"analysis.beam.enabled": True, "geometry.beam_center_px": [100, 100]}
    flaws = ("--beam-stop", "--hot-pixels", 20, "--ice", 1)
    daemon = serve_from("simulate", "--frames", 12, "--stills", "--rate", 0, *flaws, settings=settings)
    verdict = daemon.verdict()
    assert verdict["beam"]["hot_pixels"] == 20
    assert daemon.ask({"command": "settings"})["settings"]["geometry"]["beam_center_px"] == [100, 100]
    assert "not a part" in daemon.ask({"command": "apply_proposals", "parts": ["centre"]})["error"]

    assert daemon.ask({"command": "apply_proposals"})["applied"] == ["center", "shadow", "hot_pixels"]
    applied = daemon.ask({"command": "settings"})["settings"]
    assert np.linalg.norm(np.array(applied["geometry"]["beam_center_px"]) - [1028 / 2 + 12, 1062 / 2 + 31]) < 0.5
    masked = np.zeros((1062, 1028), bool)
    for y, first, last in applied["mask"]["runs"]:
        masked[y, first : last + 1] = True
    with h5py.File(verdict["master_file"]) as master:
        np.testing.assert_array_equal(masked, master["entry/beam/mask"][()] != 0)
    assert masked.sum() == verdict["beam"]["shadow_pixels"] + 20


def rings_round(x, y, frames):
    rows, columns = np.indices((200, 240)) + 0.5
    radius = np.hypot(columns - x, rows - y)
    level = 5 + 40 * sum(np.exp(-0.5 * ((radius - ring) / 2) ** 2) for ring in (30, 55, 75))
    return np.random.default_rng(x).poisson(level, (frames, 200, 240)).astype("uint16")


def test_frames_from_before_the_detector_moved_do_not_count_towards_the_proposals(start_daemon):
    daemon = start_daemon({"analysis.beam.enabled": True})
    series = Series(np.concatenate([rings_round(100, 90, 4), rings_round(130, 90, 2)]))
    send_first(daemon, series, 4)
    until(lambda: daemon.status()["series"]["analysed"] == 4)
    assert daemon.ask({"command": "apply_proposals", "parts": ["center"]})["ok"]
    assert daemon.ask({"command": "proposals"})["beam"]["frames"] == 4
    assert change(daemon, {"geometry": {"beam_center_px": [128, 91]}})["ok"]
    beam = send_rest(daemon, series, 4)["entry/beam"]
    assert beam["frames"][()] == 2
    np.testing.assert_allclose(beam["center"], [130, 90], atol=0.3)


def test_a_burst_of_series_does_not_queue_up_for_proposals(start_daemon):
    daemon = start_daemon({"analysis.beam.enabled": True, "writer.enabled": False})
    results = daemon.subscribe("results")
    frames = rings_round(100, 90, 1)
    burst = [message for number in range(30) for message in Series(frames, number).messages()]
    daemon.send(*burst)
    ends = [results.until_end()[-1] for _ in range(30)]
    assert {end["verdict"] for end in ends} == {"complete"}
    without = [end for end in ends if end["beam"] is None]
    assert 0 < len(without) <= 28
    assert all("earlier series" in end["warnings"][-1] for end in without)


def test_the_adaptive_finder_sees_the_whole_detector_after_it_has_moved_closer(start_daemon):
    daemon = start_daemon({"analysis": {"spots": {"method": "adaptive"}, "azint": {"bins": 5}}})
    series = Series(numbered_frames(2))
    send_first(daemon, series, 1)
    assert change(daemon, {"geometry": {"distance_mm": 10}})["ok"]
    assert send_rest(daemon, series, 1)["entry/MX/nPeaks"][()].tolist() == [1, 1]


def test_proposals_without_frames_say_what_to_do(daemon):
    assert "analysis.beam.enabled" in daemon.ask({"command": "proposals"})["error"]


def test_the_environment_chooses_the_fft_and_one_that_cannot_run_falls_back(start_daemon):
    settings = {"compute": {"device": "cpu", "fft_backend": "FFTW"}}
    daemon = start_daemon(settings, env=os.environ | {"BEAMBROKER_FFT_BACKEND": "VkFFT"})
    status = daemon.status()
    assert (status["fft"]["wanted"], status["fft"]["backend"], status["fft"]["available"]) == (
        "vkfft",
        "fftw",
        ["fftw"],
    )
    assert "vkfft" in status["problems"][0].lower()
    assert "cufft" in run("check-config", "--set", "compute.fft_backend=mkl", code=1).stderr


@pytest.mark.usefixtures("gpu")
def test_the_status_lists_both_ffts_of_the_gpu(start_daemon):
    daemon = start_daemon({"compute.fft_backend": "vkfft"})
    until(lambda: not daemon.status()["fft"]["probing"])
    fft = daemon.status()["fft"]
    assert (fft["backend"], sorted(fft["available"])) == ("vkfft", ["cufft", "fftw", "vkfft"])
