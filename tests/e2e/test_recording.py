"""What the detector sends is what the files hold."""

import gzip
import json
import shutil
from pathlib import Path

import cbor2
import h5py
import numpy as np
import pytest
from reference import spots_of
from stream import Series, array2d, compress, decompress, numbered_frames, spot_x


@pytest.mark.parametrize("encoding", ["bslz4", "bszstd", "lz4", "raw"])
def test_every_pixel_type_reads_back_exactly_from_one_daemon(daemon, encoding):
    for dtype in ["uint32", "uint16", "uint8", "int8", "int16", "int32"]:
        frames = numbered_frames(3, dtype)
        frames[:, 1, 1] = np.iinfo(dtype).min
        frames[:, 1, 2] = np.iinfo(dtype).max
        verdict = daemon.record(Series(frames, encoding=encoding))
        assert verdict["verdict"] == "complete"
        with h5py.File(verdict["master_file"]) as master:
            assert master["entry/data/data"].dtype == dtype
            np.testing.assert_array_equal(master["entry/data/data"], frames)
            sent = frames[2].tobytes() if encoding == "raw" else compress(frames[2], encoding)
            assert master["entry/data/data_000001"].id.read_direct_chunk((2, 0, 0)) == (0, sent)
            assert [spot_x(2), 30] in spots_of(master, 2).tolist()
    assert set(daemon.status()["fallbacks"].values()) == {0}


def test_files_roll_and_can_be_moved_together(start_daemon, tmp_path):
    daemon = start_daemon({"writer.frames_per_file": 4, "input.connections": 3, "compute.workers": 3})
    frames = numbered_frames(10)
    verdict = daemon.record(Series(frames))
    expected = {"series_id": 7, "verdict": "complete", "expected": 10, "received": 10, "written": 10, "analysed": 10}
    assert expected.items() <= verdict.items()
    assert verdict["missing"] == verdict["warnings"] == []
    assert sorted(path.name for path in daemon.data.iterdir()) == [
        "series_7.geom",
        *(f"series_7_data_00000{number}.h5" for number in (1, 2, 3)),
        "series_7_master.h5",
        "series_7_results.h5",
    ]

    with h5py.File(Path(shutil.move(daemon.data, tmp_path / "moved")) / "series_7_master.h5") as master:
        np.testing.assert_array_equal(master["entry/data/data"], frames)
        np.testing.assert_array_equal(master["entry/data/data_000003"], frames[8:])
        np.testing.assert_array_equal(master["entry/image/pixel_sum"], frames.sum(axis=(1, 2)))
        assert all([spot_x(row), 30] in spots_of(master, row).tolist() for row in range(10))
        for name in ("I", "I_errors", "I_std", "count"):
            assert master["entry/azint"][name].shape == (10, 1000)
        assert np.isnan(master["entry/azint/I"][0][master["entry/azint/count"][0] == 0]).all()
        assert (master["entry/profiling/decode"][()] > 0).all()


def test_the_master_describes_the_experiment(daemon):
    frames = numbered_frames(4)
    mask = np.zeros(frames[0].shape, "uint32")
    mask[5, :] = 1
    series = Series(
        frames,
        pixel_mask={"threshold_1": array2d(mask, "bslz4")},
        goniometer={"phi": {"start": 10, "increment": -0.5}, "omega": {"start": 90.0, "increment": 0}},
        saturation_value=99,
        user_data={"proposal": "a<b>"},
        a_future_key=[1, 2],
    )
    daemon.send(series.start(), series.image(0, user_data={"monitor": 2.5}), *series.images([1, 2, 3]))
    with h5py.File(daemon.verdict()["master_file"]) as master:
        entry = master["entry"]
        assert entry["definition"][()] == b"NXmx"
        assert entry["start_time"][()] == b"2024-05-06T07:08:09.000Z"
        assert [name for name, item in entry.items() if item.attrs.get("NX_class") == "NXdata"] == ["data"]
        detector = entry["instrument/detector"]
        assert detector["distance"][()] == pytest.approx(0.05)
        assert detector["beam_center_x"][()] == pytest.approx(40.25)
        np.testing.assert_array_equal(detector["pixel_mask"], mask)
        assert entry["sample/depends_on"][()].endswith(b"/phi")
        assert entry["sample/transformations/phi"][()].tolist() == [10, 9.5, 9, 8.5]
        assert entry["frames/start_time"][()].tolist() == [0, 0.01, 0.02, 0.03]
        assert json.loads(entry["frames/user_data"][0]) == {"monitor": 2.5}
        assert entry["image/masked_pixels"][0] == 101
        assert entry["image/saturated_pixels"][0] == 9
        own = entry["beambroker"]
        assert json.loads(own["user_data"][()]) == {"proposal": "a<b>"}
        assert json.loads(own["other_start_fields"][()]) == {"a_future_key": [1, 2]}
        assert json.loads(own["settings"][()])["analysis"]["azint"]["bins"] == 1000
        assert own["layout_version"][()] == 1


def test_every_channel_is_stored_and_the_first_is_analysed(daemon):
    low = numbered_frames(2)
    high = low // 2
    series = Series(low, channels=["threshold_1", "threshold_2"])
    daemon.send(series.start())
    for row in range(2):
        data = {"threshold_2": array2d(high[row], "bslz4"), "threshold_1": array2d(low[row], "bslz4")}
        daemon.send(series.image(row, data=data))
    with h5py.File(daemon.verdict()["master_file"]) as master:
        np.testing.assert_array_equal(master["entry/data/data"], low)
        np.testing.assert_array_equal(master["entry/channels/threshold_2"], high)
        assert master["entry/image/pixel_sum"][1] == low[1].sum()


def test_a_small_buffer_holds_the_sender_back_and_loses_nothing(start_daemon):
    daemon = start_daemon({"input.buffer_MB": 1})
    frames = numbered_frames(60, "uint32", (200, 300))
    verdict = daemon.record(Series(frames, encoding="raw"))
    assert (verdict["verdict"], verdict["written"]) == ("complete", 60)
    assert verdict["analysed"] + verdict["skipped"] == 60
    with h5py.File(verdict["master_file"]) as master:
        np.testing.assert_array_equal(master["entry/data/data"], frames)
        assert (master["entry/MX/nPeaks"][()] < 0).sum() == verdict["skipped"]


def test_with_the_writer_off_frames_are_analysed_and_nothing_is_created(start_daemon):
    daemon = start_daemon({"writer.enabled": False})
    verdict = daemon.record(Series(numbered_frames(3)))
    assert (verdict["verdict"], verdict["analysed"], verdict["master_file"]) == ("complete", 3, None)
    assert not daemon.data.exists()


@pytest.mark.parametrize(
    ("name", "count", "warning"),
    [("v2-eiger1m", 10, "the detector distance is 0"), ("v2-eiger2-16m", 1, "pixel_mask is ignored")],
)
def test_a_recorded_series_is_saved_as_it_came(daemon, real_data, name, count, warning):
    paths = sorted((real_data / "streams" / name).iterdir())
    messages = [gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes() for path in paths]
    daemon.send(*messages)
    verdict = daemon.verdict()
    assert (verdict["verdict"], verdict["written"], verdict["analysed"]) == ("complete", count, count)
    assert any(warning in text for text in verdict["warnings"])

    start = cbor2.loads(messages[0])
    with h5py.File(verdict["master_file"]) as master:
        assert ("azint" in master["entry"]) == (start["beam_center_x"] != 0)
        for row in range(count):
            pixels = decompress(cbor2.loads(messages[row + 1])["data"]["threshold_1"])
            np.testing.assert_array_equal(master["entry/data/data"][row], pixels)
            valid = pixels <= start["saturation_value"]
            valid &= master["entry/instrument/detector/pixel_mask"][()] == 0
            assert master["entry/image/pixel_sum"][row] == pixels[valid].sum()
