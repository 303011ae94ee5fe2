"""The daemon's memory is bounded in bytes, whatever its messages hold and however many come."""

import json
import re
import time
from pathlib import Path

import h5py
import numpy as np
import pytest
from harness import until
from stream import Series, array2d, numbered_frames

pytestmark = pytest.mark.slow
ONLY_SAVE = {"analysis.azint.enabled": False, "analysis.spots.enabled": False, "compute.device": "cpu"}


def peak_mb(daemon):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{daemon.process.pid}/status").read_text())[1]) / 1e3


def send_copies(daemon, series, numbers, fields=lambda _: {}):
    data = {"threshold_1": array2d(series.frames[0], series.encoding)}
    for number in numbers:
        daemon.send(series.image(number, data=data, **fields(number)))


@pytest.mark.parametrize(("key", "dataset"), [("user_data", "user_data"), ("note", "other_fields")])
def test_3000_frames_with_100_kb_of_text_each(start_daemon, key, dataset):
    daemon = start_daemon(ONLY_SAVE | {"input.buffer_MB": 100})
    at_rest = peak_mb(daemon)
    series = Series(numbered_frames(1), number_of_images=3000)
    daemon.send(series.start())
    send_copies(daemon, series, range(3000), lambda number: {key: f"{number:04}" * 25_000})
    verdict = daemon.verdict()
    assert verdict["verdict"] == "complete"
    assert peak_mb(daemon) - at_rest < 200
    with h5py.File(verdict["master_file"]) as master:
        for number in (0, 1234, 2999):
            text = json.loads(master["entry/frames"][dataset][number])
            assert (text if key == "user_data" else text[key]) == f"{number:04}" * 25_000


def test_memory_does_not_grow_with_the_frames_of_a_series(start_daemon):
    daemon = start_daemon(ONLY_SAVE | {"input.buffer_MB": 2})
    peaks = []
    for count in (100_000, 400_000):
        series = Series(
            np.ones((1, 4, 4), "uint8"),
            count,
            "raw",
            number_of_images=count,
            goniometer={"omega": {"start": 1, "increment": 0.5}},
        )
        daemon.send(series.start())
        send_copies(daemon, series, range(count), lambda number: {"user_data": {"image_key": number % 3}})
        verdict = daemon.verdict()
        peaks.append(peak_mb(daemon))
    with h5py.File(verdict["master_file"]) as master:
        rows = np.arange(count)
        np.testing.assert_array_equal(master["entry/frames/start_time"], rows / 100)
        np.testing.assert_array_equal(master["entry/sample/transformations/omega_end"], 1.5 + rows / 2)
        np.testing.assert_array_equal(master["entry/data/image_key"], rows % 3)
        assert master["entry/frames/user_data"][-1] == b'{"image_key":0}'
    assert peaks[1] - peaks[0] < 15, peaks


def test_mask_changes_while_the_analysis_is_behind(start_daemon):
    daemon = start_daemon({"compute.device": "cpu", "compute.workers": 1, "analysis.azint.enabled": False})
    frames = np.random.default_rng(1).poisson(0.02, (1, 4362, 4148)).astype("uint16")
    series = Series(frames, number_of_images=600)
    data = {"threshold_1": array2d(frames[0], "bslz4")}
    daemon.send(series.start())
    for change in range(30):
        daemon.do("set", settings={"mask": {"runs": [[change, 0, 10]]}})
        daemon.send(*(series.image(20 * change + number, data=data) for number in range(20)))
        daemon.await_series(received=20 * change + 20)
    frames_mb = 600 * len(series.image(0, data=data)) / 1e6
    verdict = daemon.verdict()
    assert (verdict["verdict"], verdict["analysed"] + verdict["skipped"]) == ("complete", 600)
    assert peak_mb(daemon) - frames_mb < 1100


def test_large_frames_wait_at_their_sender_rather_than_in_the_socket(start_daemon, disk):
    daemon = start_daemon(ONLY_SAVE | {"input.buffer_MB": 50, "compute.workers": 1}, env=disk.env)
    at_rest = peak_mb(daemon)
    series = Series(np.zeros((1, 2500, 4000), "uint16"), encoding="raw", number_of_images=40)
    daemon.send(series.start())
    with disk.stalling("write", "_data_"):
        send_copies(daemon, series, range(40))
        daemon.problem("the buffer (50")
        time.sleep(2)
        assert peak_mb(daemon) - at_rest < 300
    assert daemon.verdict()["verdict"] == "complete"


def test_large_results_do_not_pile_up_for_a_subscriber_that_never_reads(start_daemon):
    settings = {"analysis.azint.bins": 1000, "analysis.azint.sectors": 60, "writer.enabled": False}
    daemon = start_daemon(settings | {"compute.device": "cpu"})
    at_rest = peak_mb(daemon)
    stuck, live = daemon.subscribe("results", queue_messages=1), daemon.subscribe("results")
    series = Series(numbered_frames(1), number_of_images=1000)
    daemon.send(series.start())
    live.socket.recv()
    for first in range(0, 1000, 10):
        send_copies(daemon, series, range(first, first + 10))
        assert min(len(live.socket.recv()) for _ in range(10)) > 900_000
    assert daemon.verdict()["analysed"] == 1000
    assert peak_mb(daemon) - at_rest < 450
    until(lambda: stuck.socket.recv() and not stuck.socket.poll(500))
