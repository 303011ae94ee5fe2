"""The live sockets, the status socket, and systemd's."""

import json
import os
import socket
import subprocess

import h5py
import numpy as np
import pytest
from harness import BINARY, as_arguments, free_endpoint, run, until
from stream import Series, decompress, numbered_frames, spot_x


def test_results_cover_every_frame_and_equal_the_file(daemon):
    results = daemon.subscribe("results")
    series = Series(numbered_frames(50))
    daemon.send(series.start(), *series.images(range(49)), series.image(49, data={}), series.end())
    start, *bundles, end = results.until_end()
    assert (start["type"], start["series_id"], start["image_size_x"]) == ("start", 7, 101)
    assert {bundle["type"] for bundle in bundles} == {"metadata"}
    images = sorted((image for bundle in bundles for image in bundle["images"]), key=lambda image: image["image_id"])
    assert [image["image_id"] for image in images] == list(range(50))
    assert images[49]["outcome"] == "corrupt"
    assert "spot_count" not in images[49]
    assert (end["verdict"], end["missing"]) == ("incomplete", [[49, 49]])
    assert daemon.status()["last_series"]["master_file"] == end["master_file"]

    with h5py.File(end["master_file"]) as master:
        np.testing.assert_array_equal(master["entry/azint/q"], start["az_int_bin_to_q"])
        assert {"spot_count", "az_int_profile"} < {column["name"] for column in start["columns"]}
        for column in start["columns"]:
            absent = np.nan if column["type"] == "float32" else -1
            live = np.atleast_1d(images[20].get(column["name"], absent))
            np.testing.assert_array_equal(np.atleast_1d(master[column["path"]][20])[: len(live)], live)


def test_a_late_viewer_gets_the_start_and_then_frames_with_their_results(start_daemon):
    daemon = start_daemon({"publish.preview_rate_Hz": 10000})
    series = Series(numbered_frames(3))
    early = daemon.subscribe("preview")
    daemon.send(series.start(), series.image(0))
    until(lambda: early.next()["type"] == "image")
    preview = daemon.subscribe("preview")
    daemon.send(series.image(1), series.end())
    start, image, end = preview.until_end()
    assert (start["type"], start["number_of_images"], start["beam_center_x"]) == ("start", 3, pytest.approx(40.25))
    assert (image["type"], image["image_id"], end["series_id"]) == ("image", 1, 7)
    assert spot_x(1) in image["spot_x_px"]
    np.testing.assert_array_equal(decompress(image["data"]["threshold_1"]), series.frames[1])


def test_the_preview_keeps_to_its_rate(start_daemon):
    daemon = start_daemon({"publish.preview_rate_Hz": 0.001})
    preview = daemon.subscribe("preview")
    daemon.record(Series(numbered_frames(30)))
    assert [message["type"] for message in preview.until_end()].count("image") == 1


def test_subscribers_that_never_read_hold_nothing_up(start_daemon):
    daemon = start_daemon({"publish.preview_rate_Hz": 10000})
    idle = [daemon.subscribe("results"), daemon.subscribe("preview")]
    assert daemon.record(Series(numbered_frames(1500), encoding="raw"))["analysed"] == 1500
    assert all(subscriber.socket.poll(0) for subscriber in idle)


@pytest.mark.slow
def test_a_viewer_that_never_reads_costs_bounded_memory_and_the_others_nothing(start_daemon):
    daemon = start_daemon({"publish.preview_rate_Hz": 10000, "input.buffer_MB": 20, "writer.enabled": False})
    idle, live = daemon.subscribe("preview", queue_messages=1), daemon.subscribe("preview")
    frames = numbered_frames(1, shape=(700, 720))
    series = Series(frames, encoding="raw", number_of_images=1000)
    daemon.send(series.start())
    memory_bytes = []
    for number in range(500):
        daemon.send(series.image(0, image_id=number))
        while live.socket.poll(0 if number < 499 else 2000):
            latest = live.next()
        until(lambda number=number: daemon.status()["totals"]["analysed"] > number)
        memory_bytes.append(daemon.status()["resources"]["memory_bytes"])
    assert latest["image_id"] >= 490
    assert idle.socket.poll(0)
    assert memory_bytes[-1] < memory_bytes[100] + 40e6  # the 400 frames in between have 400 MB


def test_status_before_during_and_after_a_series(daemon):
    idle = {"ok": True, "state": "idle", "health": "ok", "problems": [], "series": None, "last_series": None}
    assert idle.items() <= daemon.status().items()
    series = Series(numbered_frames(4))
    daemon.send(series.start(), *series.images([0, 1]))
    status = until(lambda: (now := daemon.status())["rates"]["analysed_Hz"] > 0 and now["latest_frame"] and now)
    assert (status["state"], status["series"]["verdict"], status["series"]["expected"]) == ("receiving", None, 4)
    assert list(status["stage_time_ms"]) == ["decode", "pixels", "azint", "spots", "figures"]
    assert status["queues"]["buffer"]["capacity_bytes"] == 3_000_000_000

    daemon.send(*series.images([2, 3]))
    daemon.verdict()
    table = run("status", "--endpoint", daemon.endpoint).stdout
    for part in ("idle", "7 complete: 4 of 4 received", "series_7_master.h5", "stage time", "fallbacks    decode 0"):
        assert part in table
    reply = run("status", "--json", "--set", f"status.endpoint={daemon.endpoint}").stdout
    assert json.loads(reply)["last_series"]["verdict"] == "complete"


def test_watch_keeps_reporting(daemon):
    command = [BINARY, "status", "--watch", "--json", "--endpoint", daemon.endpoint]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as watcher:
        try:
            first, second = (json.loads(watcher.stdout.readline()) for _ in range(2))
        finally:
            watcher.kill()
    assert second["uptime_s"] > first["uptime_s"]


@pytest.mark.parametrize(
    "request_", [b"", b"\xff", b"[]", b"[" * 100_000, b'{"command": 3}', b'{"command": "x"}'], ids=len
)
def test_a_bad_request_is_refused(daemon, request_):
    reply = daemon.ask(request_)
    assert reply["ok"] is False
    assert "command" in reply["error"]
    assert daemon.status()["ok"]


def test_ctl_prints_the_reply_and_fails_when_it_is_refused(daemon):
    reply = json.loads(run("ctl", "settings", "--endpoint", daemon.endpoint).stdout)
    assert reply["settings"]["writer"]["directory"] == str(daemon.data)
    assert "unknown command" in run("ctl", "dance", "--endpoint", daemon.endpoint, code=1).stdout
    assert "no answer" in run("status", "--endpoint", free_endpoint(), "--timeout", 0.1, code=1).stderr


def test_a_second_daemon_with_the_same_settings_names_the_clash(daemon):
    error = run("serve", *as_arguments(daemon.settings), code=1).stderr
    assert f"status.endpoint: cannot listen on {daemon.endpoint}" in error


def test_an_ipc_path_is_not_taken_from_a_running_daemon(start_daemon, tmp_path_factory):
    endpoint = f"ipc://{tmp_path_factory.mktemp('ipc')}/results"
    first = start_daemon({"publish.results": endpoint})
    second = first.settings | {"status.endpoint": free_endpoint()}
    assert "publish.results: cannot listen" in run("serve", *as_arguments(second), code=1).stderr


def test_on_the_preview_one_series_ends_before_the_next_starts(start_daemon):
    daemon = start_daemon({"publish.preview_rate_Hz": 10000, "input.end_grace_s": 2})
    preview = daemon.subscribe("preview")
    old, new = Series(numbered_frames(3), 1), Series(numbered_frames(1), 2)
    daemon.send(old.start(), old.image(0))
    assert [preview.next()["type"] for _ in range(2)] == ["start", "image"]
    daemon.send(*new.messages())
    heard = [(message["type"], message["series_id"]) for _ in range(2) for message in preview.until_end()]
    assert heard == [("end", 1), ("start", 2), ("image", 2), ("end", 2)]


def test_systemd_hears_of_readiness_life_and_stopping(start_daemon):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        name = f"beambroker-test-{os.getpid()}"
        systemd.bind("\0" + name)
        systemd.settimeout(60)
        daemon = start_daemon(env=os.environ | {"NOTIFY_SOCKET": "@" + name, "WATCHDOG_USEC": "1500000"})
        assert systemd.recv(999) == b"READY=1"
        assert all(systemd.recv(999).startswith(b"WATCHDOG=1") for _ in range(2))
        daemon.stop()
        until(lambda: systemd.recv(999) == b"STOPPING=1")
