"""Runs clang-tidy on a build's C++ units: `tidy.py CLANG_TIDY BUILD_DIRECTORY [FILE_OUTSIDE_THE_BUILD]...`.

A unit that was clean is not read again until the tool, its settings, the unit's flags or one of its files has changed.
"""

import functools
import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CLEAN_UNITS = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "beambroker/tidy")


def in_any_checkout(text: str) -> bytes:
    return text.replace(str(ROOT), "").encode()


@functools.cache
def digest(path: str) -> bytes:
    return hashlib.sha256(in_any_checkout(path + Path(path).read_text(errors="replace"))).digest()


def fingerprint(version: str, file: str, flags: list[str]) -> str:
    rule = subprocess.run(["c++", *flags, "-M", file], check=True, capture_output=True, text=True).stdout
    files = shlex.split(rule.replace("\\\n", ""))[1:] + [str(ROOT / each / ".clang-tidy") for each in (".", "tests")]
    return hashlib.sha256(in_any_checkout(" ".join([version, *flags])) + b"".join(map(digest, files))).hexdigest()


def is_clean(tidy: str, version: str, file: str, flags: list[str]) -> bool:
    mark = CLEAN_UNITS / fingerprint(version, file, flags)
    if mark.exists():
        return True
    # A unity file lies in the build's folder, so it would not find the settings of the tests that it includes.
    is_test = "/tests/" in file.removeprefix(str(ROOT))
    settings = [f"--config-file={ROOT}/tests/.clang-tidy"] if is_test else []
    done = subprocess.run([tidy, "--quiet", *settings, file, "--", *flags], capture_output=True, text=True)
    if done.returncode == 0:
        mark.touch()
    else:
        print(done.stdout + done.stderr, flush=True)
    return done.returncode == 0


def units_of(build: Path) -> dict[str, list[str]]:
    """clang-tidy cannot read CUDA's device headers; nvcc checks the .cu files, with warnings as errors."""
    units = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        if not entry["file"].endswith((".cu", "web_assets.cpp")):
            units[entry["file"]] = words[1 : words.index("-o")]
    return units


def main(tidy: str, build: str, *others: str) -> int:
    CLEAN_UNITS.mkdir(parents=True, exist_ok=True)
    version = subprocess.run([tidy, "--version"], check=True, capture_output=True, text=True).stdout
    units = {str(ROOT / file): ["-std=c++20", f"-I{ROOT}", "-DBEAMBROKER_WITH_CUDA=0"] for file in others} | units_of(
        Path(build)
    )
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        clean = list(pool.map(functools.partial(is_clean, tidy, version), units, units.values()))
    print(f"clang-tidy: {sum(clean)} of {len(clean)} units are clean")
    return 0 if all(clean) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
