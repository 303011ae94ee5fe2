"""The manual's tutorials do what they say, its generated tables are up to date, and its links lead somewhere."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
from harness import BINARY, in_own_network, run
from panels import Panel, geometry_text

ROOT = Path(__file__).parents[2]
PAGES = ["README.md", "CHANGELOG.md", *sorted(str(page.relative_to(ROOT)) for page in ROOT.glob("docs/**/*.md"))]


def follow(name, folder):
    """Runs a tutorial's commands, and gives the series that it waited for."""
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / f"docs/tutorials/{name}.md").read_text(), re.DOTALL)
    script = "set -e\ntrap 'kill $(jobs -p) 2>/dev/null || true' EXIT\n" + "".join(blocks)
    said = in_own_network(script, cwd=folder, env=os.environ | {"PATH": f"{BINARY.parent}:{os.environ['PATH']}"})
    replies = map(json.loads, re.findall(r"^\{\n.*?^\}$", said, re.DOTALL | re.MULTILINE))
    series = [reply["series"] for reply in replies if "series" in reply]
    assert {each["verdict"] for each in series} == {"complete"}
    return series


@pytest.mark.slow
def test_the_crystallography_tutorial(tmp_path):
    sweep, stills = follow("crystallography", tmp_path)
    assert sweep["sweep"]["bravais"] == "tP"
    assert sweep["sweep"]["cell"][:3] == pytest.approx([79.1, 79.1, 37.9], rel=0.01)
    assert stills["statistics"]["indexing_rate"] > 0.8
    assert stills["flagged"]["ice"] > 0
    assert {"sweep.mtz", "stills.stream"} <= {file.name for file in (tmp_path / "data/lyso").iterdir()}
    assert "Begin crystal" in (tmp_path / "again/stills.stream").read_text()


@pytest.mark.slow
def test_the_jungfrau_tutorial(tmp_path):
    dark, shot, stills, refined = follow("jungfrau", tmp_path)
    assert "no pedestal yet" in " ".join(dark["warnings"])
    assert "pedestal" not in " ".join(shot["warnings"])
    assert (tmp_path / "daemon.log").read_text().count("has a new pedestal") == 2
    assert stills["statistics"]["indexing_rate"] > 0.8
    assert "Begin crystal" in (tmp_path / "data/lyso/stills.stream").read_text()
    with h5py.File(tmp_path / "photons/stills_master.h5") as photons:
        assert photons["entry/definition"][()] == b"NXmx"
        panels = photons["entry/panels"]
        assert panels["moved"][:] == pytest.approx(2, abs=0.5)
        assert panels["residual"][()] < 0.5 * panels["residual_before"][()]
    with h5py.File(stills["master_file"]) as before, h5py.File(refined["master_file"]) as after:
        assert np.nanmean(after["entry/MX/positionResidual"]) < np.nanmean(before["entry/MX/positionResidual"])
        assert after["pedestal"].shape == (3, 1024, 1024)


@pytest.mark.slow
def test_the_saxs_tutorial(tmp_path):
    saxs = follow("saxs", tmp_path)[1]["saxs"]
    fit = saxs["average"]["fit"]
    assert (fit["radius_polar_A"], fit["radius_equatorial_A"]) == pytest.approx((60, 25), rel=0.02)
    assert saxs["rejected"] > 0
    assert (tmp_path / "protein.svg").exists()
    assert (tmp_path / "data/protein_cansas.h5").exists()


@pytest.mark.slow
def test_the_tomography_tutorial(tmp_path):
    (scan,) = follow("tomography", tmp_path)
    assert scan["tomography"]["rotation_axis_px"] == pytest.approx(270.4, abs=0.3)


def test_the_tables_of_settings_and_routes_are_up_to_date():
    command = [sys.executable, ROOT / "docs/generate_reference.py", "--check", BINARY]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr


def test_the_examples_of_settings_are_accepted(tmp_path):
    groups = json.loads(run("check-config", "--schema").stdout)["properties"].keys()
    blocks = [block for page in PAGES for block in re.findall(r"```json\n(.*?)```", (ROOT / page).read_text(), re.S)]
    examples = [block for block in blocks if json.loads(block).keys() & groups]
    assert examples
    (tmp_path / "detector.geom").write_text(geometry_text([Panel((0, 0, 9, 9), [-4, -4, 900], [1, 0, 0], [0, 1, 0])]))
    for example in examples:
        (tmp_path / "example.json").write_text(example)
        run("check-config", tmp_path / "example.json", cwd=tmp_path)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The manual as the package has it, from a project that compiles nothing."""
    if not shutil.which("cmake") or not shutil.which("ninja"):
        pytest.skip("there is no cmake or no ninja")
    folder = tmp_path_factory.mktemp("manual").resolve()
    (folder / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.20)
        project(manual NONE)
        set(PROJECT_SOURCE_DIR "{ROOT}")
        set(CMAKE_INSTALL_DOCDIR doc)
        include("{ROOT}/packaging/manual.cmake")
    """)
    for arguments in (["-S", folder, "-B", "build", "-G", "Ninja"], ["--install", "build", "--prefix", folder]):
        subprocess.run(["cmake", *arguments], cwd=folder, check=True, timeout=600)
    return folder / "doc"


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def links_in(page):
    """Each link as it is written, with the file and the anchor that it leads to."""
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        yield link, (page.parent / path).resolve() if path else page, anchor


def anchors_in(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES)
def test_every_link_in_the_installed_manual_leads_to_a_file_and_a_heading(installed, page):
    dead = [
        link
        for link, target, anchor in links_in(installed / page)
        if not (target.is_file() and target.is_relative_to(installed)) or (anchor and anchor not in anchors_in(target))
    ]
    assert dead == [], "only the manual is installed, so name any other file as code instead of linking to it"


def test_the_index_lists_every_page():
    listed = {target for _, target, _ in links_in(ROOT / "docs/README.md")}
    assert [page for page in PAGES if (ROOT / page).resolve() not in listed] == ["README.md", "docs/README.md"]
