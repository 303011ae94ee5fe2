"""Every stream that a detector sends gives the same files."""

import gzip
import json
import subprocess
from pathlib import Path

import cbor2
import h5py
import numpy as np
import pytest
import zmq
from harness import BINARY, assert_rows, free_endpoint, open_socket, run
from stream import TAGS, Series, array2d, encode, kept_messages, numbered_frames
from stream_v1 import SeriesV1, array_parts, part

DETECTOR = "entry/instrument/detector"


@pytest.mark.parametrize("encoding", ["bslz4", "bszstd", "lz4", "raw", "big-endian", "shuffled", "framed lz4"])
def test_every_v1_type_and_encoding_reads_back_exactly(daemon, encoding):
    for number, dtype in enumerate(["uint32", "uint16", "uint8", "int8", "int16", "int32"]):
        series = SeriesV1(numbered_frames(2, dtype), number, encoding)
        verdict = daemon.record(series)
        assert (verdict["verdict"], verdict["analysed"], verdict["warnings"]) == ("complete", 2, [])
        assert_rows(verdict, series.frames)


def test_v1_lz4_that_is_longer_than_its_pixels_reads_back(daemon):
    series = SeriesV1(np.random.default_rng(1).integers(0, 65000, (2, 30, 50), "uint16"), encoding="lz4")
    assert len(series.image(0)[2]) > series.frames[0].nbytes
    assert_rows(daemon.record(series), series.frames)


def test_types_sizes_and_protocols_change_between_series_with_no_settings(daemon):
    kinds = [(SeriesV1, "uint32", (67, 101)), (Series, "uint16", (67, 101)), (SeriesV1, "uint8", (67, 101))]
    for number, (kind, dtype, shape) in enumerate(
        [*kinds, (Series, "uint32", (67, 101)), (SeriesV1, "uint32", (90, 40))]
    ):
        series = kind(numbered_frames(3, dtype, shape), number)
        assert_rows(daemon.record(series), series.frames)


def test_a_v1_header_with_all_details_reaches_the_master(daemon):
    frames = numbered_frames(6)
    mask = np.zeros(frames[0].shape, "uint32")
    mask[3, 5:9] = 2
    flat = np.random.default_rng(2).random(mask.shape, "float32")
    table = np.arange(20, dtype="float32").reshape(10, 2)
    arrays = [
        *array_parts("dflatfield-1.0", flat),
        *array_parts("dpixelmask-1.0", mask),
        *array_parts("dcountrate_table-1.0", table),
    ]
    settings = {"nimages": 3, "ntrigger": 2, "pixel_mask_applied": 1, "countrate_correction_count_cutoff": 5000}
    axes = {"omega_start": 10.0, "omega_increment": 0.5, "chi_start": 0.0, "chi_increment": 0.0}
    series = SeriesV1(frames, detail="all", arrays=arrays, appendix=b'{"filename": "lyso_$id"}', **settings, **axes)
    daemon.send(series.start(), *([*series.image(number), b"note"] for number in range(6)), series.end())
    verdict = daemon.verdict()
    assert (verdict["verdict"], verdict["expected"], verdict["warnings"]) == ("complete", 6, [])
    assert Path(verdict["master_file"]).name == "lyso_7_master.h5"
    with h5py.File(verdict["master_file"]) as master:
        detector = master[DETECTOR]
        np.testing.assert_array_equal(detector["pixel_mask"], mask)
        np.testing.assert_array_equal(detector["flatfield"], flat)
        np.testing.assert_array_equal(detector["detectorSpecific/countrate_correction_table"], table)
        assert (detector["saturation_value"][()], detector["pixel_mask_applied"][()]) == (5000, 1)
        assert detector["beam_center_x"][()] == pytest.approx(40.25)
        assert master["entry/sample/transformations/omega"][()].tolist() == [10, 10.5, 11, 11.5, 12, 12.5]
        assert "chi" not in master["entry/sample/transformations"]
        np.testing.assert_allclose(master["entry/frames/start_time"], np.arange(6) / 100, atol=1e-9)
        assert json.loads(master["entry/frames/user_data"][0]) == "note"
        assert master["entry/image/masked_pixels"][0] == 4


def test_in_the_enable_modes_a_trigger_makes_one_image(daemon):
    verdict = daemon.record(SeriesV1(numbered_frames(3), trigger_mode="exte", nimages=50, ntrigger=3))
    assert (verdict["verdict"], verdict["expected"]) == ("complete", 3)


def test_a_v1_header_without_details_takes_the_size_from_the_first_frame(daemon):
    series = SeriesV1(numbered_frames(3), detail="none", appendix=b"bare")
    daemon.send(series.start())
    assert daemon.do("wait", series_id=7, until="started")["series"]["phase"] == "receiving"
    daemon.send(*series.messages()[1:])
    verdict = daemon.verdict()
    assert (verdict["verdict"], verdict["expected"], verdict["name"]) == ("complete", None, "bare")
    assert_rows(verdict, series.frames)

    daemon.do("prepare", frames=5)
    daemon.send(SeriesV1(series.frames, 8, detail="none").start(), SeriesV1(series.frames, 8).end())
    verdict = daemon.verdict()
    assert (verdict["verdict"], verdict["missing"]) == ("incomplete", [[0, 4]])


def test_what_is_wrong_in_v1_is_named_and_kept(daemon):
    stub = array_parts("dpixelmask-1.0", np.zeros((2, 2), "uint32"))
    series = SeriesV1(numbered_frames(6), detail="all", arrays=stub, x_pixel_size="big")
    misfits = [
        series.image(1, encoding="bs32-lz4<"),
        series.image(2, size=3),
        series.image(3, shape=[101, 67, 2]),
        series.image(4)[:2],
    ]
    daemon.send(series.start(), series.image(0), *misfits, series.image(5))
    verdict = daemon.verdict()
    assert verdict["unusable"] == [[1, 4]]
    for cause in ("dpixelmask", "x_pixel_size", "not an encoding of uint16", "3 were announced", "2 planes", "2 parts"):
        assert any(cause in warning for warning in verdict["warnings"]), cause
    assert_rows(verdict, series.frames, lost=[1, 2, 3, 4])
    assert [entry["message"] for entry in kept_messages(daemon.data / "series_7_rejected.cbor")] == misfits


def test_a_protocol_that_is_set_refuses_the_other(start_daemon):
    daemon = start_daemon({"input.protocol": "v1"})
    daemon.send(Series(numbered_frames(1)).start())
    assert "Stream V2" in daemon.problem("input.protocol is v1")
    assert daemon.record(SeriesV1(numbered_frames(1)))["verdict"] == "complete"


@pytest.mark.parametrize("chosen", [None, "threshold_2"])
def test_thresholds_with_their_own_compressed_masks_are_all_stored(start_daemon, chosen):
    daemon = start_daemon({"detector.channel": chosen})
    low = numbered_frames(2)
    frames = {"threshold_1": low, "threshold_2": low // 2, "difference": low - low // 2}
    masks = {name: np.zeros(low[0].shape, "uint32") for name in frames}
    for count, mask in enumerate(masks.values(), 1):
        mask[50, :count] = 1
    flats = {name: np.full(low[0].shape, count, "float32") for count, name in enumerate(frames, 1)}
    series = Series(
        low,
        channels=list(frames),
        image_dtype=None,
        pixel_mask={name: array2d(mask, "bslz4") for name, mask in masks.items()},
        flatfield={name: array2d(flat, "lz4") for name, flat in flats.items()},
    )
    images = [series.image(i, data={name: array2d(each[i], "bslz4") for name, each in frames.items()}) for i in (0, 1)]
    daemon.send(series.start(), *images)
    verdict = daemon.verdict()
    assert (verdict["verdict"], verdict["warnings"]) == ("complete", [])
    first = chosen or "threshold_1"
    assert_rows(verdict, frames.pop(first))
    with h5py.File(verdict["master_file"]) as master:
        np.testing.assert_array_equal(master[DETECTOR]["pixel_mask"], masks[first])
        np.testing.assert_array_equal(master[DETECTOR]["flatfield"], flats[first])
        assert master["entry/image/masked_pixels"][0] == masks[first].sum()
        for name, expected in frames.items():
            np.testing.assert_array_equal(master["entry/channels"][name], expected)


def test_jungfraujochs_dialect(daemon):
    frames = numbered_frames(3, "int16") - np.int16(2)
    frames[:, 5, 5] = -32768
    frames[:, 6, 6] = 32767
    series = Series(
        frames,
        channels=["default"],
        magic_number=0x52320001,
        detector_translation=None,
        detector_distance=0.08,
        error_value=-32768,
        saturation_value=32766,
        goniometer={"omega": {"start": 0, "increment": 1, "axis": [0, 1, 0]}},
        user_data=json.dumps({"file_prefix": "run1/lyso", "sample_name": "lysozyme"}),
    )
    calibration = encode({"type": "calibration", "data": {"pedestal_G0": array2d(frames[0])}})
    images = [series.image(i, data={"default": array2d(frames[i], "bszstd")}) for i in range(3)]
    daemon.send(series.start(), calibration, *images, series.end())
    verdict = daemon.verdict()
    assert (verdict["verdict"], verdict["warnings"], daemon.status()["problems"]) == ("complete", [], [])
    assert_rows(verdict, frames)
    assert kept_messages(daemon.data / "run1/lyso_extra.cbor")[0]["message"] == calibration
    with h5py.File(daemon.data / "run1/lyso_master.h5") as master:
        assert master["entry/sample/name"][()] == b"lysozyme"
        assert master["entry/sample/transformations/omega"].attrs["vector"].tolist() == [0, 1, 0]
        assert master[DETECTOR]["distance"][()] == pytest.approx(0.08)
        assert [master["entry/image"][key][0] for key in ("min_value", "error_pixels", "saturated_pixels")] == [
            -2,
            1,
            1,
        ]


@pytest.mark.parametrize(
    ("protocol", "detail", "encoding"),
    [
        ("v1", "all", "lz4"),
        ("v1", "basic", "bszstd"),
        ("v1", "none", "raw"),
        ("jungfraujoch", "all", "lz4"),
        ("v2", "basic", "bslz4"),
    ],
)
def test_replay_speaks_each_dialect(daemon, serve_from, protocol, detail, encoding):
    frames = numbered_frames(3, "int16")
    mask = np.zeros(frames[0].shape, "uint32")
    mask[40, :7] = 1
    axes = {"omega": {"start": 5, "increment": 0.25}}
    original = daemon.record(
        Series(frames, encoding=encoding, pixel_mask={"threshold_1": array2d(mask)}, goniometer=axes)
    )
    verdict = serve_from("replay", original["master_file"], "--protocol", protocol, "--header-detail", detail).verdict()
    assert verdict["verdict"] == "complete"
    assert_rows(verdict, frames)
    with h5py.File(verdict["master_file"]) as master:
        assert master["entry/image/masked_pixels"][0] == (7 if detail == "all" else 0)
        if detail != "none":
            assert master["entry/sample/transformations/omega"][()].tolist() == [5, 5.25, 5.5]
            assert master[DETECTOR]["beam_center_y"][()] == pytest.approx(20.5)


def replayed(count, *inputs):
    endpoint = free_endpoint()
    with open_socket(zmq.PULL) as pull, subprocess.Popen([BINARY, "replay", *inputs, "--endpoint", endpoint]) as sender:
        pull.connect(endpoint)
        messages = [pull.recv_multipart() for _ in range(count)]
    assert sender.returncode == 0
    return messages


def test_raw_messages_are_recorded_and_replayed_unchanged(tmp_path):
    frames = numbered_frames(2)
    messages = [*SeriesV1(frames).messages(), [b"noise", b""], *([whole] for whole in Series(frames).messages())]
    recording = tmp_path / "night.cbor"
    with open_socket(zmq.PUSH) as push:
        push.bind("tcp://127.0.0.1:*")
        command = [BINARY, "replay", "--record", recording, "--series", "2", "--endpoint", push.last_endpoint.decode()]
        with subprocess.Popen(command) as recorder:
            for message in messages:
                push.send_multipart(message)
        assert recorder.returncode == 0
        assert "exists" in run(*command[1:], code=1).stderr
    assert replayed(len(messages), recording) == messages
    recording.write_bytes(recording.read_bytes()[:-3])
    assert replayed(len(messages) - 1, recording) == messages[:-1]
    assert "do not apply" in run("replay", recording, "--protocol", "v1", code=1).stderr


def test_the_recorded_v1_series_is_saved_as_it_came(serve_from, real_data):
    folder = real_data / "streams/v1-eiger1m"
    daemon = serve_from("replay", folder)
    daemon.do("wait", series_id=14, flushed=9)
    daemon.do("abort")
    verdict = daemon.verdict()
    assert (verdict["verdict"], verdict["analysed"], verdict["missing"]) == ("incomplete", 9, [[9, 99999]])
    with h5py.File(verdict["master_file"]) as master:
        assert master["entry/data/data"].shape == (9, 1065, 1030)
        for row in range(9):
            chunk = master["entry/data/data_000001"].id.read_direct_chunk((row, 0, 0))[1]
            assert chunk == (folder / f"msg{row + 1:02}_part2").read_bytes()
        assert master[DETECTOR]["pixel_mask"][()].tobytes() == gzip.decompress((folder / "msg00_part5.gz").read_bytes())
        assert master["entry/instrument/beam/incident_wavelength"][()] == pytest.approx(1.5498025)


def test_the_recorded_v2_series_replays_from_its_directory(serve_from, real_data):
    verdict = serve_from("replay", real_data / "streams/v2-eiger1m").verdict()
    assert (verdict["verdict"], verdict["analysed"]) == ("complete", 10)


def test_sizes_past_the_limits_are_refused_without_taking_memory(daemon):
    series = Series(numbered_frames(1))
    before = daemon.status()["resources"]["memory_bytes"]
    nested = b"\x81" * 100 + b"\x00"
    refused = {
        "outside the limits": Series(series.frames, 1, image_size_x=60000, image_size_y=60000).start(),
        "nested more than 64": series.start()[:3] + b"\xa1\x61a" + nested,
        "nested at most 32": b'{"a":' + b"[" * 5000,
        "at most 1000000 bytes": part(htype="dheader-1.0", padding="x" * 10**6),
        "more than 16 parts": [part(htype="dheader-1.0", series=1), *[b""] * 16],
    }
    for cause, message in refused.items():
        daemon.send(message)
        daemon.problem(cause)

    size = 16000 * 16000 * 4
    chunk = size.to_bytes(8, "big") + size.to_bytes(4, "big") + b"\0\0\0\1\0"
    huge = cbor2.CBORTag(40, [[16000, 16000], cbor2.CBORTag(TAGS["uint32"], cbor2.CBORTag(56500, ["lz4", 0, chunk]))])
    fields = {"number_of_images": 2**60, "channels": [str(number) for number in range(17)]}
    daemon.send(Series(series.frames, 2, **fields).start())
    daemon.do("wait", series_id=2, until="started")
    daemon.do("abort")
    warnings = daemon.verdict()["warnings"]
    assert any("at most 100000000 frames" in warning for warning in warnings)
    assert any("more than 16" in warning for warning in warnings)
    daemon.send(series.start(), series.image(0, data={"threshold_1": huge}))
    assert "it has 16000 x 16000 pixels" in daemon.verdict()["warnings"][0]
    assert daemon.status()["resources"]["memory_bytes"] < before + 300e6
