"""What the build makes of tools that are old, broken or absent. Stand-ins play them, and nothing is compiled.

tests/bare_check.sh builds and runs the program on a system that really lacks the optional parts.
"""

import os
import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.slow


@pytest.fixture
def call(tmp_path):
    """Runs a command with shell scripts in place of the programs that are named."""

    def call_with(command, stand_ins):
        for name, body in stand_ins.items():
            (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
            (tmp_path / name).chmod(0o755)
        overriding = {"CUDAARCHS"} | ({"CUDA_HOME", "CUDACXX"} if "nvcc" in stand_ins else set())
        environment = {key: value for key, value in os.environ.items() if key not in overriding}
        environment |= {"PATH": f"{tmp_path}:{os.environ['PATH']}", "BEAMBROKER_BUILD_DIR": str(tmp_path / "build")}
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)
        return done.returncode, " ".join((done.stdout + done.stderr).split())

    return call_with


def configuring(tmp_path, *options):
    if not shutil.which("cmake"):
        pytest.skip("there is no cmake")
    return ["cmake", "-S", ROOT, "-B", tmp_path / "build", "-G", "Ninja", "-DBUILD_TESTING=OFF", *options]


def test_an_old_highway_is_named_before_anything_is_installed_or_compiled(call, tmp_path):
    ubuntu_22 = {
        "pkg-config": "exit 1",
        "dpkg-query": "exit 1",
        "sudo": '"$@"',
        "apt-get": f'echo "$@" >>{tmp_path}/asked',
        "apt-cache": "echo '  Candidate: 0.16.0-1'",
        "dpkg": 'test "$*" = "--compare-versions 0.16.0-1 lt 1.0.3"',
    }
    code, said = call([ROOT / "run", "demo"], ubuntu_22)
    assert code == 1
    assert "needs Highway 1.0.3 or later, and this system's libhwy-dev is 0.16.0-1" in said
    assert (tmp_path / "asked").read_text() == "-qq update\n"
    assert not (tmp_path / "build").exists()


@pytest.mark.parametrize(
    ("nvcc", "cause"),
    [
        ("echo 'Cuda compilation tools, release 11.8, V11.8.89'", "is of CUDA 11.8"),
        (
            """[ $1 = --version ] && exec echo 'release 12.0,'; echo 'error: unsupported GNU version' >&2; exit 1""",
            "does not work (error: unsupported GNU version)",
        ),
    ],
    ids=["too old", "refuses the compiler"],
)
def test_a_cuda_that_cannot_be_used_is_left_out_with_the_cause_unless_it_was_demanded(call, tmp_path, nvcc, cause):
    code, said = call(configuring(tmp_path), {"nvcc": nvcc})
    assert code == 0, said
    assert cause in (tmp_path / "build/left_out.txt").read_text()
    code, said = call(configuring(tmp_path, "-DBEAMBROKER_CUDA=ON"), {"nvcc": nvcc})
    assert code == 1 and "BEAMBROKER_CUDA is ON, but" in said and cause in said


def test_the_demo_compiles_only_for_the_cards_at_hand_and_other_builds_for_all(call, tmp_path):
    assert call(configuring(tmp_path), {})[0] == 0
    if "the GPU engines" in (tmp_path / "build/left_out.txt").read_text():
        pytest.skip("there is no GPU compiler")

    all_cards = {"75", "80", "90"}

    def cards_built_for(local_only, nvidia_smi):
        code, said = call(
            configuring(tmp_path, f"-DBEAMBROKER_LOCAL_GPU_ONLY={local_only}"), {"nvidia-smi": nvidia_smi}
        )
        assert code == 0, said
        cards = set(re.findall(r"arch=compute_(\d+)", (tmp_path / "build/compile_commands.json").read_text()))
        assert ("other cards" in (tmp_path / "build/left_out.txt").read_text()) == (cards != all_cards)
        return cards

    assert cards_built_for("ON", "echo 8.9; echo 7.0; echo 7.5; echo 8.9") == {"75", "89"}
    assert cards_built_for("OFF", "echo 8.9") == all_cards
    assert cards_built_for("ON", "echo 99.0") == all_cards
    assert cards_built_for("ON", "echo 'NVIDIA-SMI has failed with driver 580'; exit 9") == all_cards


def test_a_second_look_at_an_unchanged_machine_changes_no_flag(call, tmp_path):
    """./run looks before every build, so a difference would compile everything again."""
    commands = []
    for _ in range(2):
        assert call(configuring(tmp_path), {})[0] == 0
        commands.append((tmp_path / "build/compile_commands.json").read_text())
    assert commands[0] == commands[1]


def private_names(source):
    """What a file declares in its unnamed namespaces. clang-format puts just those at the start of a line."""
    names = set()
    unnamed = r"^(?:namespace (\w+) \{\n)?namespace \{\n(.*?)^\}  // namespace$"
    for around, block in re.findall(unnamed, source.read_text(), re.DOTALL | re.MULTILINE):
        scope = "" if around == "beambroker" else around
        for line in re.findall(r"^(?!template|using|static_assert|TEST_CASE)[a-zA-Z].*", block, re.MULTILINE):
            found = re.findall(r"(\w+) ?(?:final )?(?:[({=;\[]|: )", re.sub(r"<[^(]*>", "", line))[:1]
            names.update((scope, name) for name in found if name != "operator")
    return names


def test_no_two_files_that_are_compiled_as_one_unit_have_a_private_name_in_common(call, tmp_path):
    """Two functions of one name would be overloads there, and a call could change its meaning without a word."""
    assert call(configuring(tmp_path, "-DBUILD_TESTING=AUTO"), {})[0] == 0
    units = list((tmp_path / "build").rglob("unity_*.cxx"))
    sources = [re.findall(r'#include "(.*)"', unit.read_text()) for unit in units]
    counts = [Counter(name for source in unit for name in private_names(Path(source))) for unit in sources]
    assert sum(map(len, counts)) > 500
    assert [
        (unit.name, name) for unit, count in zip(units, counts, strict=True) for name in count if count[name] > 1
    ] == []
