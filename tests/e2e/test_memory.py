"""The daemon's memory is bounded in bytes, whatever its messages hold and however many come."""

import json
import os
import re
import signal
import time
from pathlib import Path

import h5py
import numpy as np
import pytest
from stream import Series, array2d, encode, numbered_frames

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

    def with_key(number):
        return {"user_data": {"image_key": number % 3}}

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
        send_copies(daemon, series, range(count - 1), with_key)
        if peaks:
            # The worst case: the analysis is late, so the master is written twice, and by two threads.
            daemon.await_series(received=count - 1)
            analysis = daemon.status()["analysis_process"]["pid"]
            os.kill(analysis, signal.SIGSTOP)
        send_copies(daemon, series, [count - 1], with_key)
        if peaks:
            daemon.do("wait", series_id=count, until="stored")
            os.kill(analysis, signal.SIGCONT)
        verdict = daemon.verdict()
        peaks.append(peak_mb(daemon))
    with h5py.File(verdict["master_file"]) as master:
        rows = np.arange(count)
        np.testing.assert_array_equal(master["entry/frames/start_time"], rows / 100)
        np.testing.assert_array_equal(master["entry/sample/transformations/omega_end"], 1.5 + rows / 2)
        np.testing.assert_array_equal(master["entry/data/image_key"], rows % 3)
        assert master["entry/frames/user_data"][-1] == b'{"image_key":0}'
    print(peaks)
    assert peaks[1] - peaks[0] < 15, peaks


def test_nor_with_their_results(start_daemon):
    daemon = start_daemon({"compute.device": "cpu", "analysis.azint.bins": 4})
    series = Series(np.ones((1, 8, 8), "uint8"), encoding="raw", number_of_images=160_001)
    daemon.send(series.start())
    peaks = []
    for first in range(0, 160_000, 2000):
        send_copies(daemon, series, range(first, first + 2000))
        daemon.await_series(analysed=first + 2000)
        peaks.append(peak_mb(daemon))
    assert peaks[-1] - peaks[19] < 6, peaks


def test_starts_and_ends_with_large_fields(start_daemon):
    daemon = start_daemon(ONLY_SAVE | {"input.buffer_MB": 50, "writer.enabled": False, "input.end_grace_s": 30})
    at_rest = peak_mb(daemon)
    frames = np.zeros((2, 2000, 2000), "uint8")
    mask = {"threshold_1": array2d(np.ones((2000, 2000), "uint32"), "bslz4")}
    for number in range(100):
        series = Series(frames, number, pixel_mask=mask)
        daemon.send(series.start(), encode({"type": "end", **series.key, "blob": bytes(range(250)) * 3600}))
    daemon.do("wait", series_id=99, until="started")
    assert peak_mb(daemon) - at_rest < 300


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
    assert "behind are disconnected: 1" in daemon.log.read_text()
    stuck.socket.close()
