"""Negative pixels are left out where they mark gaps, and count where they are noise, whatever the format."""

import camera
import h5py
import numpy as np
import pytest
from harness import process
from stream import Series
from stream_v1 import SeriesV1
from test_commands import write_cbf
from test_inputs import write_hdf5, write_tiff

SHAPE = (96, 120)
GEOMETRY = {
    "geometry.wavelength_A": 1,
    "geometry.distance_mm": 5000,
    "geometry.pixel_size_mm": [0.172, 0.172],
    "geometry.beam_center_px": [60, 48],
    "analysis.spots.enabled": False,
}


def write_area_detector(path, frames):
    with h5py.File(path, "w") as file:
        file["entry/instrument/detector/data"] = frames
        file["entry/data/data"] = file["entry/instrument/detector/data"]
        file["entry/instrument/detector"].attrs["NX_class"] = "NXdetector"
    return path


def write_first_as_cbf(path, frames):
    return write_cbf(path, frames[0])


WRITERS = [write_area_detector, write_hdf5, write_tiff, write_first_as_cbf]


def assert_mean(folder, file, frame, valid):
    """Also of the master that comes of it."""
    for name in ("first", "again"):
        with process(folder / name, file, settings=GEOMETRY) as master:
            count, intensity = master["entry/azint/count"][0], master["entry/azint/I"][0]
            assert count.sum() == pytest.approx(valid.sum(), abs=20)
            assert np.nansum(count * intensity) / count.sum() == pytest.approx(frame[valid].mean(), abs=0.02)
            file = master.filename


@pytest.mark.parametrize("write", WRITERS)
@pytest.mark.parametrize("level", [100, 0.3])
def test_gaps_and_bad_pixels_are_left_out(tmp_path, write, level):
    frames = np.random.default_rng(0).poisson(level, (2, *SHAPE)).astype("int32")
    frames[:, 40:57] = frames[:, :, 30:37] = -1
    frames[:, 5:30:5, 70:100:5] = -2
    assert_mean(tmp_path, write(tmp_path / "in", frames), frames[0], frames[0] >= 0)


@pytest.mark.parametrize("write", WRITERS)
@pytest.mark.parametrize(("level", "noise"), [(2, 10), (1, 1), (-2, 0.6), (-40, 5)])
@pytest.mark.parametrize("gap", [None, -1])
def test_the_noise_of_a_dark_subtracted_frame_counts(tmp_path, write, level, noise, gap):
    frames = np.random.default_rng(0).normal(level, noise, (2, *SHAPE)).round().astype("int32")
    valid = np.ones(SHAPE, bool)
    if gap:
        valid[40:57] = False
        frames[:, ~valid] = gap
    assert_mean(tmp_path, write(tmp_path / "in", frames), frames[0], valid)


@pytest.mark.parametrize("level", [100, 2])
def test_gaps_among_floats_are_masked(tmp_path, level):
    frames = np.random.default_rng(0).normal(level, 10, (2, *SHAPE)).astype("float32")
    frames[:, 40:57] = -1
    with process(tmp_path / "out", write_tiff(tmp_path / "in", frames)) as master:
        np.testing.assert_array_equal(master["entry/instrument/detector/pixel_mask"], frames[0] == -1)


def test_a_mark_far_below_the_noise_is_left_out(tmp_path):
    frames = np.random.default_rng(0).normal(2, 10, (2, *SHAPE)).astype("int32")
    frames[:, ::9, ::7] = -9999
    assert_mean(tmp_path, write_tiff(tmp_path / "in", frames), frames[0], frames[0] != -9999)


def test_a_stated_least_value_holds(tmp_path):
    frames = np.random.default_rng(0).normal(2, 10, (2, *SHAPE)).astype("int32")
    with h5py.File(write_area_detector(tmp_path / "in", frames), "r+") as file:
        file["entry/instrument/detector/underload_value"] = -5
    assert_mean(tmp_path, tmp_path / "in", frames[0], frames[0] >= -5)


def mean_of(master, frame=0):
    count, intensity = master["entry/azint/count"][frame], master["entry/azint/I"][frame]
    return np.nansum(count * intensity) / count.sum()


def counted_frames():
    frames = np.random.default_rng(0).poisson(100, (3, *SHAPE)).astype("int32")
    frames[:, 40:57] = -1
    frames[:, 5:30:5, 70:100:5] = -2
    return frames


@pytest.mark.parametrize("sender", ["v1", "v2", "camera"])
def test_a_stream_without_a_mask_has_its_gaps_left_out(start_daemon, tmp_path, sender):
    frames = counted_frames()
    daemon = start_daemon(GEOMETRY)
    if sender == "camera":
        daemon.do("prepare", frames=3)
        daemon.send(*camera.images("adzmq", frames))
        verdict = daemon.verdict()
    else:
        verdict = daemon.record({"v1": SeriesV1, "v2": Series}[sender](frames))
    assert not any("settings changed" in warning for warning in verdict["warnings"])
    with h5py.File(verdict["master_file"], "r+") as master:
        assert [mean_of(master, frame) for frame in range(3)] == pytest.approx([100] * 3, abs=0.5)
        assert master["entry/instrument/detector/underload_value"][()] == 0
        master["entry/instrument/detector/underload_value"][()] = 1 - 2**31  # as after `recover`
    assert_mean(tmp_path, verdict["master_file"], frames[0], frames[0] >= 0)


def test_a_streams_negative_noise_counts_also_after_a_series_with_gaps(start_daemon):
    daemon = start_daemon(GEOMETRY)
    daemon.record(Series(counted_frames()))
    frames = np.random.default_rng(0).normal(2, 10, (2, *SHAPE)).round().astype("int32")
    with h5py.File(daemon.record(Series(frames, series_id=8))["master_file"]) as master:
        assert mean_of(master) == pytest.approx(frames[0].mean(), abs=0.02)


@pytest.mark.parametrize("gap", [-1, -9999])
def test_gaps_in_a_dark_subtracted_stream_are_masked_and_its_noise_counts(start_daemon, tmp_path, gap):
    frames = np.random.default_rng(0).normal(5, 10, (3, *SHAPE)).round().astype("int32")
    valid = np.ones(SHAPE, bool)
    valid[40:57] = valid[:, 80:87] = False
    frames[:, ~valid] = gap
    verdict = start_daemon(GEOMETRY).record(Series(frames))
    with h5py.File(verdict["master_file"]) as master:
        assert [mean_of(master, i) for i in range(3)] == pytest.approx(frames[:, valid].mean(axis=1), abs=0.02)
        assert np.array_equal(master["entry/instrument/detector/pixel_mask"][()] == 0, valid)
    assert_mean(tmp_path, verdict["master_file"], frames[0], valid)


def test_each_of_a_cameras_series_has_its_gaps_masked(start_daemon):
    frames = np.random.default_rng(0).normal(5, 10, (3, *SHAPE)).round().astype("int32")
    frames[:, 40:57] = -9999
    daemon = start_daemon(GEOMETRY)
    for _ in range(2):
        daemon.do("prepare", frames=3)
        daemon.send(*camera.images("adzmq", frames))
        with h5py.File(daemon.verdict()["master_file"]) as master:
            assert mean_of(master) == pytest.approx(frames[0][frames[0] > -9999].mean(), abs=0.02)


def test_a_small_block_of_marks_in_a_counting_stream_is_left_out(start_daemon):
    frames = np.random.default_rng(0).poisson(100, (2, *SHAPE)).astype("int32")
    frames[:, 10:50, 10:50] = -1
    with h5py.File(start_daemon(GEOMETRY).record(Series(frames))["master_file"]) as master:
        assert mean_of(master) == pytest.approx(100, abs=0.5)


def test_faint_frames_between_bright_ones_keep_their_noise(tmp_path):
    frames = np.random.default_rng(0).normal(1000, 10, (5, *SHAPE)).round().astype("int32")
    frames[1] -= 998
    with process(tmp_path / "out", write_tiff(tmp_path / "in", frames), settings=GEOMETRY) as master:
        assert mean_of(master, 1) == pytest.approx(frames[1].mean(), abs=0.02)


def test_a_few_stray_values_do_not_make_data_of_bad_pixels(tmp_path):
    frames = counted_frames()
    frames[:, 0, :6] = -np.arange(3, 9)
    assert_mean(tmp_path, write_tiff(tmp_path / "in", frames), frames[0], frames[0] >= 0)
