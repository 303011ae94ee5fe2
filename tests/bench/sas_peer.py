"""Times the ellipsoid's CPU engine and sasmodels on one core, in one run, on the cases of `bench --only saxs`.

Run it with a Python that has sasmodels. Each figure is the best of several rounds.
"""

import argparse
import json
import os
import subprocess
import time
from pathlib import Path

import numpy as np

SPREAD = {"radius_polar_pd": 0.1, "radius_polar_pd_n": 35, "radius_equatorial_pd": 0.1, "radius_equatorial_pd_n": 35}
AXIS = np.linspace(-0.2, 0.2, 128)
CASES = {"1000 q": [np.linspace(0.005, 0.3, 1000)], "128 x 128": [each.ravel() for each in np.meshgrid(AXIS, AXIS)]}


def theirs(points: list[np.ndarray]) -> float:
    from sasmodels.core import load_model
    from sasmodels.direct_model import call_kernel

    kernel = load_model("ellipsoid", dtype="double", platform="dll").make_kernel(points)
    began = time.perf_counter()
    call_kernel(kernel, SPREAD | {"theta": 60, "phi": 60}, cutoff=0)
    return time.perf_counter() - began


def ours(program: Path) -> dict[tuple[str, str], float]:
    command = [program, "bench", "--only", "saxs", "--set", "compute.device=cpu", "--seconds", "3", "--json"]
    rows = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["rows"]
    return {(row["frame"], row["name"]): 1 / row["figure"] for row in rows if row["unit"] == "models/s"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=Path(__file__).parents[2] / "build" / "beambroker")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    rounds = [
        ours(options.program) | {(case, "sasmodels"): theirs(points) for case, points in CASES.items()}
        for _ in range(options.rounds)
    ]
    best = {key: min(each[key] for each in rounds) for key in rounds[0]}
    for (case, name), seconds in sorted(best.items()):
        print(f"{case:10} {name:10} {1e3 * seconds:8.1f} ms {best[case, 'sasmodels'] / seconds:6.1f} x")


if __name__ == "__main__":
    main()
