"""What a sender said of a frame, and at the end, is in the files."""

import datetime
import json

import camera
import cbor2
import h5py
import numpy as np
import pytest
from harness import process, run, until
from stream import Series, encode, kept_messages, numbered_frames
from stream_v1 import SeriesV1, part

PULSE = 2**63 + 11
TEN_MINUTES_AFTER_ARMING = datetime.datetime(2024, 5, 6, 7, 18, 9, tzinfo=datetime.timezone.utc)


def other_fields(master):
    return [json.loads(text or "null") for text in master["entry/frames/other_fields"]]


def end_fields(master):
    return json.loads(master["entry/beambroker/other_end_fields"][()])


def end_with(series, **fields):
    return encode({"type": "end", **series.key, **fields})


def with_pulses(series):
    times = {"series_date": TEN_MINUTES_AFTER_ARMING, "stop_time": [1, 8]}
    images = [series.image(number, xfel_pulse_id=PULSE + number, **times) for number in range(len(series.frames))]
    return [series.start(), *images, end_with(series, max_image_number=3)]


def assert_says_all(master):
    assert other_fields(master) == [{"xfel_pulse_id": PULSE + number} for number in range(3)]
    assert end_fields(master) == {"max_image_number": 3}
    assert master["entry/start_time"][()] == b"2024-05-06T07:18:09.000Z"
    assert master["entry/end_time_estimated"][()] == b"2024-05-06T07:18:09.030Z"
    assert master["entry/beambroker/arm_date"][()] == b"2024-05-06T07:08:09.000Z"
    np.testing.assert_array_equal(master["entry/frames/start_time"], [0, 0.01, 0.02])
    np.testing.assert_array_equal(master["entry/frames/stop_time"], [0.125] * 3)


def test_unknown_fields_and_the_series_date_outlive_process_and_replay(daemon, serve_from, tmp_path):
    daemon.send(*with_pulses(Series(numbered_frames(3))))
    path = daemon.verdict()["master_file"]
    assert_says_all(h5py.File(path))
    assert_says_all(process(tmp_path / "again", path))
    assert_says_all(h5py.File(serve_from("replay", path).verdict()["master_file"]))


def test_on_several_ranks_too(start_job):
    job = start_job()
    for number, message in enumerate(with_pulses(Series(numbered_frames(3)))):
        job.send_to(number % 3, message)
    assert_says_all(h5py.File(job.verdict()["master_file"]))


def test_they_outlive_a_crash_and_keep_their_rows(daemon):
    series = Series(numbered_frames(5))
    blob = bytes(range(250)) * 20
    date = {"series_date": TEN_MINUTES_AFTER_ARMING}
    daemon.send(series.start(), series.image(3, blob=blob, real_time="soon", **date), series.image(1, **date))
    running = daemon.do("wait", series_id=7, flushed=2)["series"]
    daemon.kill()
    run("recover", daemon.data)
    with h5py.File(running["master_file"]) as master:
        assert other_fields(master) == [None, None, None, {"real_time": "soon", "blob": list(blob)}]
        assert master["entry/start_time"][()] == b"2024-05-06T07:18:09.000Z"


def test_typed_arrays_keep_their_values_and_a_date_may_be_a_number(daemon):
    series = Series(numbered_frames(1))
    arrays = {
        "profile": cbor2.CBORTag(85, np.array([1.5, -2], "<f4").tobytes()),
        "counts": cbor2.CBORTag(73, b"\xff\xfe"),
    }
    date = cbor2.CBORTag(1, TEN_MINUTES_AFTER_ARMING.timestamp())
    daemon.send(series.start(), series.image(0, series_date=date, odd=cbor2.CBORTag(999, b"a"), **arrays))
    with h5py.File(daemon.verdict()["master_file"]) as master:
        assert other_fields(master) == [{"profile": [1.5, -2], "counts": [-2], "odd": {"tag": 999, "bytes": [97]}}]
        assert master["entry/start_time"][()] == b"2024-05-06T07:18:09.000Z"


def test_times_that_count_from_different_dates_are_brought_to_one(daemon):
    series = Series(numbered_frames(2))
    dates = [TEN_MINUTES_AFTER_ARMING + datetime.timedelta(seconds=seconds) for seconds in (0, 5)]
    daemon.send(series.start(), series.image(1, series_date=dates[1]), series.image(0, series_date=dates[0]))
    with h5py.File(daemon.verdict()["master_file"]) as master:
        np.testing.assert_allclose(master["entry/frames/start_time"], [0, 5.01])


def test_stream_v1_keeps_them_from_every_part(daemon):
    series = SeriesV1(numbered_frames(1))
    image = series.image(0)
    for index, name in [(0, "pulse"), (1, "gain"), (3, "gate")]:
        image[index] = part(**json.loads(image[index]), **{name: index})
    daemon.send(series.start(), [*image, b"appendix", b"more"], [part(htype="dseries_end-1.0", series=7, sent=1)])
    with h5py.File(daemon.verdict()["master_file"]) as master:
        assert other_fields(master) == [{"pulse": 0, "gain": 1, "gate": 3, "part_6": "more"}]
        assert end_fields(master) == {"sent": 1}


def test_a_cameras_end_is_kept_too(daemon):
    *messages, (end,) = camera.announced(camera.frames_of(2))
    daemon.send(*messages, [camera.text(json.loads(end) | {"dropped": 0})])
    assert end_fields(h5py.File(daemon.verdict()["master_file"])) == {"dropped": 0}


@pytest.mark.parametrize("when", ["before the start", "after the verdict"])
def test_an_end_that_comes_out_of_turn_is_kept_too(daemon, when):
    series = Series(numbered_frames(2))
    end = end_with(series, efficiency=0.5)
    if when == "before the start":
        daemon.send(end, *series.messages()[:-1])
        assert end_fields(h5py.File(daemon.verdict()["master_file"])) == {"efficiency": 0.5}
        return
    daemon.send(*series.messages()[:-1])
    daemon.verdict()
    daemon.send(end)
    until((daemon.data / "series_7_extra.cbor").exists)
    daemon.stop()
    (entry,) = kept_messages(daemon.data / "series_7_extra.cbor")
    assert (entry["reason"], cbor2.loads(entry["message"])["efficiency"]) == ("end", 0.5)
