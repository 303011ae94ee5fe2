"""One daemon, never restarted."""

import errno
import os
import shutil
import statistics
import subprocess
import tempfile
from pathlib import Path

import h5py
import numpy as np
import pytest
from harness import assert_rows, until
from stream import Series, array2d, kept_messages, numbered_frames
from stream_v1 import SeriesV1


def test_a_night_of_mishaps(start_daemon, disk):
    daemon = start_daemon({"writer.frames_per_file": 4}, env=disk.env)
    saved = []

    def check(name, verdict, missing, frames, lost=()):
        series = daemon.verdict()
        assert (Path(series["master_file"]).name, series["verdict"], series["missing"]) == (
            f"{name}_master.h5",
            verdict,
            missing,
        )
        saved.append((series, frames, lost))
        return series

    rotation = Series(numbered_frames(10, "uint32"), 1)
    daemon.do("prepare", name="rotation", goniometer=[{"name": "omega", "increment_deg": 0.1}])
    daemon.send(*rotation.messages())
    check("rotation", "complete", [], rotation.frames)

    aborted = Series(numbered_frames(6, "uint16"), 2, number_of_images=3600, goniometer={"omega": {"increment": 0.1}})
    daemon.do("prepare", name="aborted")
    daemon.send(aborted.start(), *aborted.images(range(6)))
    daemon.do("wait", flushed=6)
    daemon.do("abort")
    assert check("aborted", "incomplete", [[6, 3599]], aborted.frames)["aborted"]

    lossy = SeriesV1(numbered_frames(10, "uint8"), 3, "lz4")
    daemon.send(*(message for number, message in enumerate(lossy.messages(), -1) if number != 6))
    check("series_3", "incomplete", [[6, 6]], lossy.frames, [6])

    low = numbered_frames(5)
    two = Series(low, 4, channels=["threshold_1", "threshold_2"])
    images = [{"threshold_1": array2d(frame, "bslz4"), "threshold_2": array2d(frame // 2, "bslz4")} for frame in low]
    daemon.send(two.start(), *(two.image(number, data=data) for number, data in enumerate(images)), two.end())
    with h5py.File(check("series_4", "complete", [], low)["master_file"]) as master:
        np.testing.assert_array_equal(master["entry/channels/threshold_2"], low // 2)

    garbage = [np.random.default_rng(1).bytes(5000), two.image(0)[:50], [b"{", b"}"], b"the last"]
    daemon.send(*garbage)
    daemon.problem("a message of 8 bytes")
    assert [entry["message"] for entry in kept_messages(next(daemon.data.glob("recovery_*")))] == garbage

    unlucky = Series(numbered_frames(9), 5)
    daemon.send(unlucky.start(), *unlucky.images(range(4)))
    daemon.closed_file("series_5_data_000001.h5")
    with disk.failing("write", errno.ENOSPC, daemon.data):
        daemon.send(*unlucky.images(range(4, 9)), unlucky.end())
        verdict = daemon.verdict()
    assert (verdict["verdict"], verdict["missing"], "No space left" in verdict["error"]) == ("failed", [[4, 8]], True)
    with h5py.File(daemon.data / "series_5_data_000001.h5") as file:
        np.testing.assert_array_equal(file["entry/data/data"], unlucky.frames[:4])

    assert "exists" in daemon.refusal("prepare", name="rotation")
    namesake = Series(numbered_frames(3), 6, user_data={"filename": "rotation"})
    daemon.send(*namesake.messages())
    check("rotation_2", "complete", [], namesake.frames)

    normal = Series(numbered_frames(12), 7)
    daemon.send(*normal.messages())
    assert check("series_7", "complete", [], normal.frames)["analysed"] == 12
    for series, frames, lost in saved:
        assert_rows(series, frames, lost)
    assert [series["series_id"] for series in daemon.do("history")["history"]] == [7, 6, 5, 4, 3, 2, 1]


@pytest.fixture
def quick_folder(tmp_path):
    """In memory where that is possible, since every series is flushed several times."""
    with tempfile.TemporaryDirectory(dir="/dev/shm" if Path("/dev/shm").is_dir() else tmp_path) as folder:
        yield Path(folder)


def record_100_series(daemon, folder):
    """Returns the status when all are over, and removes their files."""
    frames = numbered_frames(1)
    # A new distance each time, so that nothing that is built for a series can be shared with the next.
    for number in range(100):
        fields = {"detector_distance": 0.05 + number * 1e-4, "user_data": f"{folder.name}/{number}"}
        daemon.send(*Series(frames, number, "raw", **fields).messages())
        # Memory follows the most series that were ever closing at once, so that must not be left to chance.
        if number % 4 == 3:
            assert daemon.do("wait", name=fields["user_data"])["series"]["verdict"] == "complete"
    status = until(lambda: (now := daemon.status())["state"] == "idle" and now)
    shutil.rmtree(folder)
    return status


def processor_seconds(daemon):
    """Unlike the time on the clock, these do not depend on what else the machine is doing."""
    pids = (daemon.process.pid, daemon.status()["analysis_process"]["pid"])
    stats = [Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in pids]
    return sum(int(fields[11]) + int(fields[12]) for fields in stats) / os.sysconf("SC_CLK_TCK")


@pytest.mark.slow
def test_10000_series_leave_nothing_behind(start_daemon, quick_folder):
    daemon = start_daemon({"writer.directory": str(quick_folder), "writer.low_space_GB": 0, "analysis.azint.bins": 50})
    samples = []
    for batch in range(100):
        began = processor_seconds(daemon)
        status = record_100_series(daemon, quick_folder / str(batch))
        samples.append(status["resources"] | {"processor_s": processor_seconds(daemon) - began})
    totals = daemon.status()["totals"]
    assert (totals["series"], totals["written"], totals["analysed"]) == (10000, 10000, 10000)

    # By then the history and the log of events are full.
    early, late = (
        {key: statistics.median(sample[key] for sample in part) for key in samples[0]}
        for part in (samples[25:35], samples[-10:])
    )
    print("MB after each 100:", [round(sample["memory_bytes"] / 1e6, 1) for sample in samples])
    print("after 3,000 series:", early, "after 10,000:", late)
    assert late["hdf5_ids"] == early["hdf5_ids"] == 0
    assert late["descriptors"] <= early["descriptors"] + 1  # the last client may not yet be gone
    assert late["memory_bytes"] < early["memory_bytes"] + 3e6
    # Work that grew with the number of earlier series would have trebled.
    assert late["processor_s"] < 1.5 * early["processor_s"]


@pytest.mark.slow
@pytest.mark.alone
@pytest.mark.usefixtures("gpu")
def test_1000_series_leave_the_gpus_memory_flat(start_daemon, quick_folder):
    daemon = start_daemon({"writer.directory": str(quick_folder), "compute.device": "gpu", "compute.workers": 2})
    query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    used_mib = []
    for batch in range(11):
        status = record_100_series(daemon, quick_folder / str(batch))
        used_mib.append(sum(map(int, subprocess.check_output(query, text=True).split())))
    print("GPU memory after each 100 series, MiB:", used_mib)
    assert (status["latest_frame"]["on_gpu"], sum(status["fallbacks"].values())) == (1, 0)
    assert used_mib[-1] <= used_mib[0]
