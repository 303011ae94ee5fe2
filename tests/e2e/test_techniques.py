"""A technique is one folder, and the daemon knows none of them. web/tests has what the example shows on the page."""

import re
import shutil
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
from harness import BINARY, until
from ranks import run_each
from spotty import stills
from stream import Series

ROOT = Path(__file__).parents[2]
EXAMPLE = BINARY.with_name("beambroker-example")
FOLDERS = ["analysis", "app", "broker", "cmake", "config", "core", "gpu", "hdf5", "input", "packaging", "web", "writer"]
FRAMES = stills([0, 3, 10, 5])  # each spot is four pixels of 200


def test_the_examples_results_reach_the_file_the_sockets_and_the_status(start_daemon):
    daemon = start_daemon(binary=EXAMPLE)
    results = daemon.subscribe("results")
    verdict = daemon.record(Series(FRAMES))
    total = {"value": 72, "unit": "pixel", "description": "bright pixels in all frames"}
    assert verdict["values"] == {"bright/total": total}
    with h5py.File(verdict["master_file"]) as master:
        assert master["entry/bright/pixels"][()].tolist() == [0, 12, 40, 20]
        assert master["entry/bright/total"][()] == 72
        assert dict(master["entry/bright/total"].attrs) == {"units": "pixel", "description": total["description"]}
    *messages, end = results.until_end()
    images = [image for message in messages for image in message.get("images", [])]
    assert {image["image_id"]: image["bright_pixels"] for image in images} == {0: 0, 1: 12, 2: 40, 3: 20}
    assert end["values"] == verdict["values"]
    assert "bright_pixels" in daemon.status()["latest_frame"]


def test_the_examples_setting_is_checked_and_changes_live(start_daemon):
    daemon = start_daemon(binary=EXAMPLE)
    assert "at least 1" in daemon.refusal("set", settings={"analysis": {"bright": {"threshold": 0}}})
    series = Series(FRAMES)
    daemon.send(series.start(), *series.images([0, 1]))
    daemon.await_series(analysed=2)
    until(lambda: daemon.status()["series"]["values"]["bright/total"]["value"] == 12)
    daemon.do("set", settings={"analysis": {"bright": {"threshold": 201}}})
    daemon.send(*series.images([2, 3]), series.end())
    assert daemon.verdict()["values"]["bright/total"]["value"] == 12


@pytest.mark.slow
def test_the_example_works_on_several_ranks_and_is_printed(tmp_path):
    with h5py.File(tmp_path / "stack.h5", "w") as file:
        file["data"] = FRAMES
    done = run_each([[EXAMPLE, "process", tmp_path / "stack.h5", "-o", tmp_path / "out"]] * 2)
    assert "bright/total: 72 pixel" in done.stdout
    with h5py.File(tmp_path / "out/stack_master.h5") as master:
        np.testing.assert_array_equal(master["entry/bright/pixels"], [0, 12, 40, 20])


def test_the_daemon_and_the_core_name_no_technique():
    files = [file for folder in ("core", "broker") for file in (ROOT / folder).rglob("*") if file.is_file()]
    assert len(files) > 100
    assert [file for file in files if re.search("(?i)ellipsoid|tomograph|sweep|grid", file.read_text())] == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("library", "file", "header"),
    [
        ("bb_series", "broker/series/veto.cpp", "analysis/tomography/stage.hpp"),
        ("bb_series", "broker/series/veto.hpp", "broker/http/site.hpp"),
        ("bb_tomography", "analysis/tomography/stage_gpu.cu", "analysis/scmos/stage.hpp"),
        ("bb_core", "core/text.cpp", "../config/load.hpp"),
    ],
)
def test_a_wrong_include_fails_the_build(configured_copy, library, file, header):
    def check():
        stamp = f"{file.split('/')[0]}/{library}.includes"
        return subprocess.run(["ninja", "-C", configured_copy / "build", stamp], capture_output=True, text=True)

    source = configured_copy / file
    assert check().returncode == 0
    text = source.read_text()
    source.write_text(f'#include "{header}"\n{text}')
    refused = check()
    source.write_text(text)
    assert refused.returncode != 0
    assert f"includes {header}, but may include only" in " ".join(refused.stdout.split())


@pytest.fixture(scope="module")
def configured_copy(tmp_path_factory):
    if not shutil.which("cmake"):
        pytest.skip("there is no cmake")
    copy = tmp_path_factory.mktemp("copy")
    for folder in FOLDERS:
        shutil.copytree(ROOT / folder, copy / folder, ignore=shutil.ignore_patterns("node_modules"))
    shutil.copy(ROOT / "CMakeLists.txt", copy)
    options = ["-G", "Ninja", "-DBUILD_TESTING=OFF", "-DBEAMBROKER_CUDA=OFF", "-DBEAMBROKER_MPI=OFF"]
    subprocess.run(["cmake", "-S", copy, "-B", copy / "build", *options], check=True, capture_output=True)
    return copy
