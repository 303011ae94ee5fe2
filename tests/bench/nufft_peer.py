"""Gives the error and the time of `beambroker nufft` and of FINUFFT, on the same input and one core each.

Run it with a Python that has finufft and h5py. Errors are relative L2 over every result, against FINUFFT in double
precision at 1e-12. Each program is judged at the nodes that it was given: FINUFFT's are in radians, and so round anew.
"""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path

import finufft
import h5py
import numpy as np

CASES = {1024: 1_000_000, 2048: 3_700_000}
TYPES = {"float": ("float32", "complex64"), "double": ("float64", "complex128")}


def theirs(direction, length, radians, data, tolerance, repeats=1):
    kind, sign = (2, -1) if direction == "forward" else (1, +1)
    plan = finufft.Plan(kind, (length, length), eps=tolerance, isign=sign, dtype=data.dtype, nthreads=1, upsampfac=2.0)
    plan.setpts(*np.ascontiguousarray(radians.T))
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        result = plan.execute(data)
        times.append(time.perf_counter() - began)
    return result, 1e3 * np.median(times)


def ours(program, direction, length, nodes, data, options):
    with tempfile.TemporaryDirectory() as name:
        given, output = Path(name, "in.h5"), Path(name, "out.h5")
        with h5py.File(given, "w") as file:
            file.update(nodes=nodes, data=data)
        command = [program, "nufft", direction, given, "-o", output, "--data", "data", "--shape", f"{length},{length}"]
        printed = subprocess.check_output([*command, "--set", "compute.device=cpu", "--repeat=3", "--json", *options])
        with h5py.File(output) as file:
            (result,) = file.values()
            return result[()], json.loads(printed)["time_ms"]["transform"]


def compare(program, direction, length, precision):
    real, dtype = TYPES[precision]
    random = np.random.default_rng(1)
    nodes = random.uniform(-0.5, 0.5, (CASES[length], 2)).astype(real)
    shape = (length, length) if direction == "forward" else CASES[length]
    data = (random.uniform(-1, 1, shape) + 1j * random.uniform(-1, 1, shape)).astype(dtype)

    def exact_at(radians):
        return theirs(direction, length, radians.astype("float64"), data.astype("complex128"), 1e-12)[0]

    def show(name, exact, result, time_ms):
        error = np.linalg.norm(result - exact) / np.linalg.norm(exact)
        print(f"{length}^2 {precision:6} {direction} {name:32} error {error:.1e} {time_ms:7.0f} ms", flush=True)

    radians = 2 * np.pi * nodes.astype("float64")
    rounded = radians.astype(real)
    show(f"FINUFFT {finufft.__version__} 1e-5", exact_at(rounded), *theirs(direction, length, rounded, data, 1e-5, 3))
    exact = exact_at(radians)
    for options in ("--tolerance 1e-5", "-m 3.5 --sigma 1.5"):
        show(f"beambroker {options}", exact, *ours(program, direction, length, nodes, data, options.split()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", default=Path(__file__).parents[2] / "build/beambroker")
    parser.add_argument("--length", type=int, choices=CASES, nargs="+", default=list(CASES))
    parser.add_argument("--precision", choices=TYPES, nargs="+", default=list(TYPES))
    arguments = parser.parse_args()
    for length in arguments.length:
        for precision in arguments.precision:
            for direction in ("adjoint", "forward"):
                compare(arguments.program, direction, length, precision)


if __name__ == "__main__":
    main()
