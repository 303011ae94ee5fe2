"""A JUNGFRAU's raw modules: joining them, their pedestals, and their conversion to photons."""

from pathlib import Path

import h5py
import hdf5plugin  # noqa: F401
import numpy as np
import pytest
from harness import assert_rows, process, run
from jungfrau import NO_DATA, SATURATED, Jungfrau
from panels import panels_in

MASK = "entry/instrument/detector/pixel_mask"


@pytest.fixture
def connect(start_daemon, tmp_path):
    detectors = []

    def start(settings=None, **size):
        detectors.append(detector := Jungfrau(tmp_path, **size))
        daemon = start_daemon(detector.settings() | (settings or {}), source="unused")
        detector.await_subscribers()
        return detector, daemon

    yield start
    for socket in (socket for detector in detectors for socket in detector.sockets):
        socket.close()


def assert_photons(master, photons):
    """A step of the reading in G2 is 0.7 photons, and the pedestal there is rounded too."""
    valid = master[MASK][()] == 0
    assert valid.mean() > 0.98
    error = np.abs(master["entry/data/data"][()].astype(int) - photons)
    assert (error <= (np.asarray(photons) >= 600))[:, valid].all()


@pytest.mark.parametrize("ports_each", [1, 2])
def test_raw_words_are_kept_and_process_makes_photons_of_them(connect, tmp_path, ports_each):
    detector, daemon = connect(modules=2, ports_each=ports_each)
    detector.dark_run()
    assert daemon.verdict()["verdict"] == "complete"
    photons = np.array([detector.photons() for _ in range(2)])
    words = np.array([detector.words(each) for each in photons])
    detector.run(words)
    verdict = daemon.verdict()
    assert verdict["verdict"] == "complete"
    assert_rows(verdict, words)

    for file in detector.gain_files:
        Path(file).unlink()
    converted = process(tmp_path / "out", verdict["master_file"])
    assert_photons(converted, photons)
    with h5py.File(verdict["master_file"]) as raw:
        valid = converted[MASK][()] == 0
        np.testing.assert_array_equal(raw["entry/image/pixel_sum"], converted["entry/data/data"][()][:, valid].sum(1))


def test_photons_are_saved_if_asked_for_with_marks_for_errors_and_saturation(connect):
    detector, daemon = connect({"jungfrau.save": "photons"})
    detector.dark_run()
    daemon.verdict()
    photons = detector.photons()
    words = detector.words(photons)
    words[7, 10:14] = [0xC000, 0xFFFF, 0x4000, 0x8123]
    photons[7, 10:14] = [SATURATED, NO_DATA, NO_DATA, NO_DATA]
    detector.run([words])
    with h5py.File(daemon.verdict()["master_file"]) as master:
        assert_photons(master, [photons])
        assert master["entry/data/data"][0, 7, 10:14].tolist() == [SATURATED, NO_DATA, NO_DATA, NO_DATA]
        assert (master["entry/image/saturated_pixels"][0], master["entry/image/error_pixels"][0]) == (1, 3)


def test_every_gap_is_accounted_for(connect):
    detector, daemon = connect(modules=2)
    words = np.array([detector.words() for _ in range(6)])
    detector.run(words, lost=[(1, 1), (0, 3), (1, 3), (0, 5), (1, 5)])
    verdict = daemon.verdict()
    assert verdict["verdict"] == "incomplete"
    assert (verdict["partial_frames"], verdict["partial"]) == (1, [[1, 1]])
    assert (verdict["missing_frames"], verdict["missing"]) == (2, [[3, 3], [5, 5]])
    words[1, 512:] = 0xFFFF
    assert_rows(verdict, words[:5], lost=[3])


def test_missing_packets_and_a_silent_module_make_frames_partial(connect):
    detector, daemon = connect(modules=2)
    words = np.array([detector.words() for _ in range(2)])
    words[0, 8:16] = 0xFFFF
    detector.send(0, 0, words[0], 2, completeImage=0, packetNumber=126)
    detector.send(1, 0, words[0], 2)
    detector.send(0, 1, words[1], 2)
    detector.sockets[0].send(b'{"data": 0}')
    verdict = daemon.verdict()
    assert (verdict["verdict"], verdict["partial_frames"]) == ("incomplete", 2)
    words[1, 512:] = 0xFFFF
    assert_rows(verdict, words)


def test_a_run_whose_end_was_dropped_is_parted_from_the_next(connect):
    detector, daemon = connect()
    words = np.array([detector.words() for _ in range(2)])
    for index in range(2):
        detector.send(0, index, words[index], 2)
    detector.first_number += 2
    detector.run(words[:1])
    daemon.verdict()
    daemon.verdict()
    series = sorted(daemon.do("history")["history"], key=lambda each: each["series_id"])
    assert [each["verdict"] for each in series] == ["complete", "complete"]
    assert_rows(series[0], words)
    assert_rows(series[1], words[:1])


def test_a_port_that_is_a_run_behind_does_not_spoil_the_next(connect):
    detector, daemon = connect(modules=2)
    first, second = (np.array([detector.words() for _ in range(2)]) for _ in range(2))
    for port in (0, 1):
        for index in range(2):
            detector.send(port, index, first[index], 2)
        detector.sockets[port].send(b'{"data": 0}')
        if port == 0:
            assert daemon.verdict()["partial_frames"] == 2
    daemon.problem("came after that frame was handed on")
    detector.first_number += 2
    detector.run(second)
    verdict = daemon.verdict()
    assert (verdict["series_id"], verdict["verdict"]) == (2, "complete")
    assert_rows(verdict, second)


def test_a_part_that_comes_twice_does_not_split_the_run(connect):
    detector, daemon = connect()
    words = np.array([detector.words() for _ in range(3)])
    for index in (0, 1, 1, 2):
        detector.send(0, index, words[index], 3)
    detector.end(3)
    assert_rows(daemon.verdict(), words)
    daemon.problem("came twice")


def test_recovery_knows_the_partial_frames(connect):
    detector, daemon = connect(modules=2)
    for port, index in [(0, 0), (0, 1), (1, 1)]:
        detector.send(port, index, detector.words(), 3)
    file = Path(daemon.await_series(flushed=2)["master_file"])
    daemon.kill()
    run("recover", file.parent)
    with h5py.File(file) as master:
        assert master["entry/beambroker/partial"][()].tolist() == [[0, 0]]


def test_process_lifts_a_mask_that_came_from_the_calibration(connect, tmp_path):
    detector, daemon = connect()
    detector.dark_run(lambda words: np.where(np.arange(1024) == 30, 0xFFFF, words).astype("uint16"))
    daemon.verdict()
    detector.run([detector.words(photons := detector.photons())])
    with h5py.File(tmp_path / "good.h5", "w") as file:
        file["pedestal"] = detector.pedestal
    settings = {"jungfrau": {"pedestal_file": str(tmp_path / "good.h5"), "double_pixels": "keep"}}
    converted = process(tmp_path / "out", daemon.verdict()["master_file"], settings=settings)
    assert not converted[MASK][()].any()
    assert_photons(converted, [photons])


def test_a_pedestal_file_of_another_gain_mode_is_not_used(connect, tmp_path):
    with h5py.File(tmp_path / "high.h5", "w") as file:
        file["pedestal"] = np.full((3, 512, 1024), 3000, "float32")
        file["entry/instrument/detector/calibration/high_gain"] = 1
    detector, daemon = connect({"jungfrau.pedestal_file": str(tmp_path / "high.h5")})
    detector.run([detector.words()])
    assert any("not in high gain" in warning for warning in daemon.verdict()["warnings"])


def test_a_lone_modules_beam_centre_is_a_pixel_of_the_raw_array(connect, tmp_path):
    settings = {"geometry": {"distance_mm": 80, "beam_center_px": [800, 300]}}
    detector, daemon = connect(settings | {"jungfrau.save": "photons"})
    detector.dark_run()
    daemon.verdict()
    detector.run([detector.words()])
    file = Path(daemon.verdict()["master_file"])
    process(tmp_path / "out", file, settings=settings)
    for folder in (file.parent, tmp_path / "out"):
        chip = panels_in(max(folder.glob("*.geom")).read_text())[7]
        np.testing.assert_allclose((chip.origin + 32 * chip.fast + 44 * chip.slow)[:2], 0, atol=1e-3)


def test_a_dark_run_masks_bad_pixels_and_serves_later_as_a_file(connect, tmp_path):
    detector, daemon = connect()

    def spoil(words):
        words[20, 30] = 0x4000 | 9000  # never in G0
        words[21, 30] &= 0x3FFF  # never switches
        return words

    detector.dark_run(spoil)
    daemon.verdict()
    detector.run([detector.words(photons := detector.photons())])
    calibrated = daemon.verdict()["master_file"]
    with h5py.File(calibrated) as master:
        masked = master[MASK][()] != 0
    expected = np.zeros_like(masked)
    expected[20:22, 30] = expected[255:257] = expected[:, [255, 256, 511, 512, 767, 768]] = True
    np.testing.assert_array_equal(masked, expected)

    with h5py.File(tmp_path / "raw.h5", "w") as file:
        file["data"] = detector.words(photons)[None]
    settings = {key: value for key, value in detector.settings().items() if key.startswith("jungfrau")}
    settings["jungfrau.pedestal_file"] = calibrated
    assert_photons(process(tmp_path / "out", tmp_path / "raw.h5", settings=settings), [photons])


def test_the_pedestal_is_followed_as_it_drifts(connect, tmp_path):
    detector, daemon = connect()
    detector.dark_run()
    daemon.verdict()
    frames = []
    for _ in range(40):  # by 0.63 photons in all
        detector.pedestal[0] += 8
        frames.append(detector.words())
    detector.run([*frames, detector.words(photons := detector.photons())])
    converted = process(tmp_path / "out", daemon.verdict()["master_file"])
    valid = (converted[MASK][()] == 0) & (photons < 600)
    np.testing.assert_array_equal(converted["entry/data/data"][40][valid], photons[valid])


@pytest.mark.parametrize("fault", ["no pedestal", "short gain file", "too few gain files"])
def test_raw_words_are_saved_whatever_is_wrong_with_the_calibration(connect, tmp_path, fault):
    (tmp_path / "short.bin").write_bytes(bytes(1000))
    settings, cause = {
        "no pedestal": ({}, "no pedestal yet"),
        "short gain file": ({"jungfrau.gain_files": [str(tmp_path / "short.bin")] * 2}, "it has 1000 bytes"),
        "too few gain files": (
            {"jungfrau.gain_files": [str(tmp_path / "gain_0.bin")]},
            "names 1, but the frames have 2",
        ),
    }[fault]
    detector, daemon = connect(settings | {"jungfrau.save": "photons"}, modules=2)
    words = detector.words(detector.photons())[None]
    detector.run(words)
    verdict = daemon.verdict()
    assert_rows(verdict, words)
    assert any(cause in warning for warning in verdict["warnings"])
    with h5py.File(verdict["master_file"]) as master:
        assert "azint" not in master["entry"]


def test_a_gain_file_of_the_wrong_size_fails_the_check(tmp_path):
    (tmp_path / "short.bin").write_bytes(bytes(1000))
    assert (
        "1000 bytes" in run("check-config", "--set", 'jungfrau.gain_files=["short.bin"]', code=1, cwd=tmp_path).stderr
    )


def test_another_detectors_message_is_kept_and_named(connect):
    detector, daemon = connect()
    detector.send(0, 0, detector.words(), 1, detType=1)
    assert "only a JUNGFRAU's" in daemon.problem("detType")


@pytest.mark.slow
def test_dxtbx_reads_the_converted_frames_chip_by_chip(connect, tmp_path):
    dxtbx = pytest.importorskip("dxtbx")
    detector, daemon = connect(
        {"geometry": {"distance_mm": 80, "beam_center_px": [500, 250]}, "detector.sensor_thickness_mm": 0.32}
    )
    detector.dark_run()
    daemon.verdict()
    detector.run([detector.words(photons := detector.photons())])
    theirs = dxtbx.load(process(tmp_path / "out", daemon.verdict()["master_file"]).filename)
    first, second = (np.array(chip.get_origin()) for chip in list(theirs.get_detector())[:2])
    assert np.linalg.norm(second - first) == pytest.approx(258 * 0.075)
    np.testing.assert_array_equal(theirs.get_raw_data(0)[0].as_numpy_array()[:255, :255], photons[:255, :255])
