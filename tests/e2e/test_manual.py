"""The manual's links lead somewhere, and its tutorials do what they say."""

import json
import os
import re
from pathlib import Path

import pytest
from harness import BINARY, in_own_network

ROOT = Path(__file__).parents[2]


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


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def test_every_link_leads_to_a_file_and_a_heading_and_the_readme_lists_every_page():
    pages = [ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/**/*.md")]
    broken = []
    for page in pages:
        for link in re.findall(r"\]\((?!http)([^)\s]+)\)", prose(page)):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            headings = re.findall(r"^#+ (.*)", prose(target), re.MULTILINE) if anchor and target.exists() else []
            anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
            if not target.exists() or (anchor and anchor not in anchors):
                broken.append(f"{page.name}: {link}")
    assert broken == []
    assert [page.name for page in pages[1:] if f"({page.relative_to(ROOT)})" not in prose(pages[0])] == []
