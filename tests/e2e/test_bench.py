"""`bench` reports every part and checks what it times. No test here depends on a speed."""

import json
import math
import signal
import subprocess

import h5py
import numpy as np
import pytest
from harness import BINARY, run, until

QUICK = ("--seconds", 0.05, "--distinct", 2)


def bench(*arguments):
    report = json.loads(run("bench", "--json", *QUICK, *arguments).stdout)
    assert (report["wrong_results"], report["fallbacks"], report["failures"]) == (0, 0, [])
    assert report["checked_results"] > 0
    return report


@pytest.mark.slow
def test_the_typical_frame_is_the_standard_one():
    report = bench("--only", "engine")
    assert report["compressed_MB"] == pytest.approx(4.97, abs=0.05)
    assert report["frames_per_s"] > 0
    assert report["one_worker_stage_time_ms"].keys() >= {"decode", "pixels", "azint", "spots", "roi"}


@pytest.mark.slow
def test_every_part_is_held_against_a_limit_and_leaves_no_file(tmp_path):
    rows = bench("--detector", "1M", "--directory", tmp_path, "--write-MB", 20)["rows"]
    assert {row["part"] for row in rows} == {
        "engine",
        "serve",
        "writer",
        "latency",
        "small",
        "memory",
        "index",
        "chain",
        "saxs",
        "ncs",
        "nufft",
        "pages",
        "slice",
    }
    without_limit = ("engine", "index", "chain", "saxs", "ncs", "nufft", "slice")
    for row in rows:
        assert 0 < row["figure"] < math.inf, row
        if row["part"] not in without_limit:
            assert 0 < row["limit"] < math.inf and row["limit_name"], row
            assert row["ratio"] == pytest.approx(row["figure"] / row["limit"]), row
        if row["unit"] == "MB":
            assert row["figure"] > row["fullest_buffer_MB"] > 0, row
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
def test_the_open_pages_are_given_frames():
    (row,) = bench("--only", "pages")["rows"]
    assert row["frames_per_s_on_a_page"] > 0


def test_real_frames_go_through_both_finders_and_the_daemon(tmp_path):
    with h5py.File(tmp_path / "frames.h5", "w") as file:
        file["data"] = np.random.default_rng(1).poisson(2, (2, 90, 120)).astype("int32")
    geometry = '{"beam_center_px": [60, 40], "distance_mm": 20, "wavelength_A": 1, "pixel_size_mm": 0.172}'
    arguments = ("--only", "engine,serve", "--finder", "dispersion,adaptive", "--set", f"geometry={geometry}")
    rows = bench(*arguments, "--input", tmp_path / "frames.h5")["rows"]
    assert {row["frame"] for row in rows} == {"input"}
    assert {row["finder"] for row in rows if row["part"] == "engine"} == {"dispersion", "adaptive"}
    assert [row["name"] for row in rows if row["part"] == "serve"] == ["1 connection", "4 connections"]


@pytest.mark.slow
def test_process_is_timed_on_packed_files_and_on_their_contents(thaumatin, tmp_path):
    arguments = ("bench", "--json", "--seconds", 0.01, "--only", "process", "--directory", tmp_path)
    rows = json.loads(run(*arguments, "--input", *thaumatin[:2]).stdout)["rows"]
    assert [row["name"] for row in rows] == [".cbf files", "master, results only", ".cbf.bz2 files"]
    assert all(row["figure"] > 0 and row["limit"] > 0 and row["frames"] >= 2 for row in rows)
    assert not list(tmp_path.iterdir())
    assert "it needs --input" in run(*arguments, code=1).stdout


def test_a_part_that_fails_is_named_and_the_others_stand(tmp_path):
    missing = tmp_path / "missing"
    table = run("bench", *QUICK, "--detector", "1M", "--only", "engine,writer", "--directory", missing, code=1).stdout
    assert f"FAILED  writer: cannot write in {missing}" in table
    assert "all workers" in table


@pytest.mark.slow
def test_a_site_s_mask_and_connections_are_used_where_they_fit(tmp_path):
    np.save(tmp_path / "mask.npy", np.zeros((512, 1028), "uint8"))
    site = ("--detector", "500K", "--set", f'mask.files=["{tmp_path}/mask.npy"]', "--set", "input.connections=2")
    rows = bench(*site, "--only", "serve,small", "--directory", tmp_path, "--write-MB", 20)["rows"]
    assert [row["name"] for row in rows if row["part"] == "serve"] == ["1 connection", "2 connections"]
    assert "written" in [row["name"] for row in rows if row["part"] == "small"]


def test_an_interrupted_run_leaves_no_file(tmp_path):
    arguments = ["--detector", "500K", "--distinct", "2", "--only", "memory", "--seconds", "60"]
    with subprocess.Popen([BINARY, "bench", *arguments, "--directory", tmp_path]) as running:
        try:
            until(lambda: list(tmp_path.glob("*/*.h5")))
        finally:
            running.send_signal(signal.SIGINT)
        assert running.wait() == 3
    assert list(tmp_path.iterdir()) == []


def test_nonsense_is_refused_by_name():
    assert "nan is not a number" in run("bench", "--seconds", "nan", code=2).stderr
    assert "compute.gpus: GPU 15" in run("bench", "--set", "compute.gpus=[15]", code=1).stderr
