"""Cameras that stream over ZeroMQ, and the series that are made of their frames."""

import json
import subprocess
import zlib

import h5py
import numpy as np
import pytest
import zmq
from camera import FORMS, announced, frames_of, image, images
from harness import BINARY, assert_rows, free_endpoint, open_socket, run, until
from stream import compress, kept_messages


def record(daemon, messages, **preparation):
    run_id = daemon.do("prepare", **preparation)["run_id"]
    daemon.send(*messages)
    return daemon.do("wait", run_id=run_id, timeout_s=60)["series"]


def rows_of(series):
    with h5py.File(series["master_file"]) as master:
        return master["entry/data/data"][()]


def test_every_form_is_recognised_and_stored_compressed(daemon):
    frames = frames_of(4)
    for form, first in zip(FORMS, [0, 0, 7001, 1, 0], strict=True):
        series = record(daemon, images(form, frames, first), name=form, frames=4)
        assert (series["verdict"], series["analysed"]) == ("complete", 4), form
        assert_rows(series, frames)
        with h5py.File(series["master_file"]) as master:
            assert master["entry/data/data_000001"].id.get_storage_size() < 0.7 * frames.nbytes
            numbers = [json.loads(text)["frame"] for text in master["entry/frames/user_data"]]
            assert numbers == list(range(first, first + 4))
            if form == "adzmq":
                assert master["entry/frames/start_time"][()].tolist() == [0, 0.25, 0.5, 0.75]
    assert daemon.status()["totals"]["stray_messages"] == 0
    until(lambda: daemon.status()["queues"]["buffer"]["bytes"] == 0)


def test_every_type_is_kept_exactly_in_both_byte_orders(daemon):
    stored = {"int64": "int32", "uint64": "uint32", "float16": "float32", "float64": "float32"}
    for dtype in ["uint8", "int8", "uint16", "int16", "uint32", "int32", "float32", *stored]:
        frames = frames_of(3, dtype)
        if frames.dtype.kind == "f":
            frames[:, 1, :4] = [0.375, -2.5, np.nan, np.inf]
        swapped = frames.byteswap()
        messages = [
            image("array-1.0", 0, frames[0], endianness="little"),
            image("array-1.0", 1, swapped[1], endianness="big"),
            image("array-1.0", 2, swapped[2], endianess="big", tags=["a"], shape=[1, *frames[0].shape]),
        ]
        series = record(daemon, messages, frames=3)
        assert (series["verdict"], series["analysed"]) == ("complete", 3), dtype
        np.testing.assert_array_equal(rows_of(series), frames.astype(stored.get(dtype, dtype)), strict=True)
        withheld = "spot finding is off: it needs integer pixels, and these are floats"
        assert (withheld in series["warnings"]) == (frames.dtype.kind == "f")


def test_compressed_frames_are_read(daemon):
    frames = frames_of(6, shape=(70, 90))
    frames[3] //= 32
    shuffled = frames[5].view("uint8").reshape(-1, 2).T.tobytes()
    messages = [
        image("adzmq", 0, frames[0], compress(frames[0], "bslz4"), encoding="bslz4"),
        image("adzmq", 1, frames[1], compress(frames[1], "bslz4")[12:], encoding="bslz4"),
        image("adzmq", 2, frames[2], compress(frames[2], "lz4"), encoding="lz4"),
        image("adzmq", 3, frames[3], compress(frames[3], "lz4")[16:], encoding="lz4"),
        image("chunk-1.0", 4, frames[4], zlib.compress(frames[4].tobytes()), cmpr="zlib6"),
        image("chunk-1.0", 5, frames[5], zlib.compress(shuffled), cmpr="s-zlib"),
    ]
    assert_rows(record(daemon, messages, frames=6), frames)


def test_frames_that_cannot_have_a_row_are_kept_as_they_came(daemon):
    frames = frames_of(8, "float32")
    misfits = {
        "its shape and type need 3404": image("array-1.0", 1, frames[1], frames[1].tobytes()[:-4]),
        'compression, "blosc"': image("adzmq", 2, frames[2], encoding="blosc"),
        "float32 cannot hold": image("array-1.0", 3, frames[3].astype("float64") + 0.1),
        "one grey image": image("array-1.0", 4, frames[:3]),
        "it has 23 x 37 pixels": image("array-1.0", 5, frames[5].T),
        "it has 1 parts": image("array-1.0", 6, frames[6])[:1],
    }
    odd = image("adzmq", 7, frames[7], keys={"gain": float("nan"), "note": "nan"})
    series = record(daemon, [image("array-1.0", 0, frames[0]), *misfits.values(), odd], name="a", frames=8)
    assert (series["verdict"], series["unusable"]) == ("incomplete", [[1, 6]])
    for cause in misfits:
        assert any(cause in warning for warning in series["warnings"]), cause
    frames[1:7] = np.nan
    np.testing.assert_array_equal(rows_of(series), frames)
    kept = [entry["message"] for entry in kept_messages(daemon.data / "a_rejected.cbor")]
    assert [parts if isinstance(parts, list) else [parts] for parts in kept] == list(misfits.values())


def test_a_lost_frame_shifts_no_other_even_if_it_is_the_first(daemon):
    frames = frames_of(6)
    for form, first, given in [("array-1.0", 0, {}), ("adzmq", 500, {"first_frame": 500}), ("adzmq", 506, {})]:
        series = record(daemon, images(form, frames, first, lost=[0, 3]), frames=6, **given)
        assert (series["verdict"], series["missing"]) == ("incomplete", [[0, 0], [3, 3]])
        assert_rows(series, frames, lost=[0, 3])


@pytest.mark.parametrize(
    "spoil", [lambda pixels: pixels[:2], lambda pixels: pixels.astype("uint8"), lambda pixels: pixels.astype("bool")]
)
def test_a_first_frame_that_differs_costs_only_its_own_row(daemon, spoil):
    frames = frames_of(6)
    odd = image("array-1.0", 0, spoil(frames[0]))
    series = record(daemon, [odd, *images("array-1.0", frames, lost=[0])], name="a", frames=6)
    assert (series["received"], series["unusable"]) == (6, [[0, 0]])
    assert_rows(series, frames, lost=[0])
    assert [entry["message"] for entry in kept_messages(daemon.data / "a_rejected.cbor")] == [odd]


@pytest.mark.parametrize(
    ("dtype", "encoding", "cause"),
    [("float64", "", "set the camera to send float32"), ("float32", "blosc", 'compression, "blosc"')],
)
def test_a_series_of_which_nothing_decodes_names_the_cause_and_keeps_the_messages(daemon, dtype, encoding, cause):
    messages = [image("adzmq", row, pixels * 1.1, encoding=encoding) for row, pixels in enumerate(frames_of(6, dtype))]
    series = record(daemon, messages, frames=6)
    (warning,) = (warning for warning in series["warnings"] if cause in warning)
    assert "no frame could be decoded" in warning
    assert "recovery file" in warning
    daemon.stop()
    assert [entry["message"] for entry in kept_messages(next(daemon.data.glob("recovery_*")))] == messages


def test_many_frames_lost_at_the_start_shift_no_other(daemon):
    frames = frames_of(30)
    series = record(daemon, images("array-1.0", frames, lost=range(9)), frames=30)
    assert series["missing"] == [[0, 8]]
    assert any("taken to be lost" in warning for warning in series["warnings"])
    assert_rows(series, frames, lost=range(9))


def test_a_late_frame_does_not_begin_the_series_that_is_prepared(start_daemon):
    daemon = start_daemon({"input.end_grace_s": 60})
    frames = frames_of(50)
    messages = images("array-1.0", frames)
    first = daemon.do("prepare", frames=50)["run_id"]
    daemon.send(*messages[:10], *messages[11:30])
    daemon.do("wait", run_id=first, until="started")
    second = record(daemon, [messages[10], *messages[30:], *images("array-1.0", frames_of(4))], frames=4)
    assert_rows(second, frames_of(4))
    assert_rows(daemon.do("wait", run_id=first)["series"], frames)


def test_frames_without_a_prepared_series_go_to_a_recovery_file(daemon):
    frames = frames_of(7)
    messages = images("adzmq", frames, 40)
    daemon.send(*messages[:2])
    daemon.problem("no series was prepared")
    until(lambda: daemon.status()["totals"]["stray_messages"] == 2)
    assert_rows(record(daemon, messages[2:], frames=3), frames[2:5])
    until(lambda: daemon.status()["totals"]["stray_messages"] == 4)
    daemon.stop()
    kept = kept_messages(next(daemon.data.glob("recovery_*")))
    assert [entry["message"] for entry in kept] == messages[:2] + messages[5:]


@pytest.mark.parametrize(("ending", "verdict"), [("end", "complete"), ("abort", "incomplete"), (None, "complete")])
def test_a_series_without_a_count_ends_by_command_or_with_the_next(daemon, ending, verdict):
    frames = frames_of(5)
    messages = images("array-1.0", frames)
    first = daemon.do("prepare")["run_id"]
    daemon.send(*messages[:3])
    daemon.do("wait", run_id=first, flushed=3)
    if ending:
        assert daemon.do(ending)[ending + "ed"] == [first]
    assert_rows(record(daemon, messages[3:], frames=2), frames[3:])
    series = daemon.do("wait", run_id=first)["series"]
    assert (series["verdict"], series["aborted"]) == (verdict, ending == "abort")
    assert_rows(series, frames[:3])


def test_a_stream_with_a_header_and_an_end_needs_no_prepare(daemon):
    frames = frames_of(5)
    daemon.send(*announced(frames, "visit/scan_1.h5", {"sample_name": "tooth"}))
    series = daemon.verdict()
    assert (series["verdict"], series["expected"]) == ("complete", 5)
    assert series["master_file"] == str(daemon.data / "visit/scan_1_master.h5")
    assert_rows(series, frames)
    with h5py.File(series["master_file"]) as master:
        assert master["entry/sample/name"][()] == b"tooth"

    header, _, *middle, _, end = announced(frames, first=300, first_message=7)
    daemon.send(header, *middle, end)
    series = daemon.verdict()
    assert (series["verdict"], series["missing"]) == ("incomplete", [[0, 0], [4, 4]])
    assert_rows(series, frames[:4], lost=[0])


@pytest.mark.parametrize(("kind", "bind"), [("pull", True), ("sub", False), ("sub", True)])
def test_either_end_may_bind_and_the_camera_may_publish(start_daemon, kind, bind):
    endpoint = free_endpoint()
    settings = {"input.socket": kind, "input.bind": bind, "input.protocol": "camera"}
    daemon = start_daemon(settings, source=endpoint)
    assert not daemon.status()["input"][0]["connected"]
    frames = frames_of(3)
    for _ in range(2):
        with open_socket(zmq.XPUB if kind == "sub" else zmq.PUSH) as socket:
            until(lambda: connect(socket, endpoint, bind))
            if kind == "sub":
                assert socket.recv() == b"\1"
            run_id = daemon.do("prepare", frames=3)["run_id"]
            for message in images("array-1.0", frames):
                socket.send_multipart(message)
            assert_rows(daemon.do("wait", run_id=run_id)["series"], frames)
            until(lambda: daemon.status()["input"][0]["connected"])
        until(lambda: not daemon.status()["input"][0]["connected"])


def connect(socket, endpoint, daemon_binds):
    """A port that was just closed takes a moment to be free."""
    try:
        return (socket.connect if daemon_binds else socket.bind)(endpoint)
    except zmq.ZMQError:
        return None


def test_a_sender_that_a_bound_socket_cuts_off_is_named(start_daemon):
    endpoint = free_endpoint()
    daemon = start_daemon({"input.bind": True}, source=endpoint)
    with open_socket(zmq.PUB) as wrong_kind:
        wrong_kind.connect(endpoint)
        assert "not a ZeroMQ PUSH socket" in daemon.problem("a sender has left")


@pytest.mark.parametrize(
    ("setting", "cause"),
    [("input.socket=sub", "every frame"), ("input.bind=true", "input.bind"), ("input.first_frame=one", '"received"')],
)
def test_settings_that_cannot_work_are_refused(setting, cause):
    assert cause in run("check-config", "--set", setting, "--set", "input.connections=2", code=1).stderr


def test_replay_speaks_every_form(start_daemon, tmp_path):
    frames = frames_of(3)
    with h5py.File(tmp_path / "frames.h5", "w") as file:
        file["data"] = frames
    endpoint = free_endpoint()
    with open_socket(zmq.PULL) as socket:
        socket.connect(endpoint)
        for form, htype, count in [
            ("array-1.0", "array-1.0", 3),
            ("chunk-1.0", "chunk-1.0", 3),
            ("adzmq", "array-1.0", 3),
            ("maxiv", "image", 5),
        ]:
            arguments = ["replay", tmp_path / "frames.h5", "--protocol", form, "--endpoint", endpoint]
            with subprocess.Popen([BINARY, *arguments]) as sender:
                messages = [socket.recv_multipart() for _ in range(count)]
            assert sender.returncode == 0
            text, blob = messages[count // 2]
            head = json.loads(text)
            assert (head["htype"], head["type"], "ndattr" in head) == (htype, "uint16", form == "adzmq")
            assert head["shape"] == ([37, 23] if form == "chunk-1.0" else [23, 37])
            assert form == "maxiv" or blob == frames[1].tobytes()
    daemon = start_daemon()
    daemon.send(*messages)
    assert_rows(daemon.verdict(), frames)
