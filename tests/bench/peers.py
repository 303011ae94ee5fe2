"""Times the CPU engines and their peers (bitshuffle, DIALS's threshold, pyFAI) on one core, in one run.

Run it with a Python that has DIALS, pyFAI and hdf5plugin. Each figure is the best of several rounds.
"""

import argparse
import io
import json
import os
import platform
import re
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import h5py
import hdf5plugin
import numpy as np
from dials.algorithms.image.threshold import DispersionThreshold
from dials.array_family import flex
from pyFAI.detectors import Detector
from pyFAI.integrator.azimuthal import AzimuthalIntegrator

WIDTH, HEIGHT = 4148, 4362
NO_DATA = 65535
BACKGROUNDS = {"light": 0.05, "typical": 0.5, "heavy": 5.0}
FINDERS = ("dispersion", "adaptive")

Work = Callable[[], object]


def standard_frame(background: float) -> np.ndarray:
    """Of the kind that `beambroker bench` makes: an EIGER2 16M's, with 1000 spots on a flat background."""
    random = np.random.default_rng(0)
    image = random.poisson(background, (HEIGHT, WIDTH))
    totals = random.poisson(random.exponential(300, 1000))
    photons = random.normal(np.repeat(random.uniform(0, (HEIGHT, WIDTH), (1000, 2)), totals, axis=0), 1)
    np.add.at(image, tuple(photons.clip(0, (HEIGHT - 1, WIDTH - 1)).astype(int).T), 1)
    image[np.arange(HEIGHT) % (512 + 38) >= 512] = NO_DATA
    image[:, np.arange(WIDTH) % (1028 + 12) >= 1028] = NO_DATA
    return image.astype(np.uint16)


def bitshuffle(image: np.ndarray) -> Work:
    file = h5py.File(io.BytesIO(), "w", rdcc_nbytes=0)
    data = file.create_dataset("data", data=image, chunks=image.shape, **hdf5plugin.Bitshuffle(4096, "lz4"))
    decoded = np.empty_like(image)
    return lambda: data.read_direct(decoded)


def dials_threshold(image: np.ndarray) -> Work:
    pixels = flex.double(image.astype(float))
    valid = flex.bool(image != NO_DATA)
    strong = flex.bool(flex.grid(image.shape))
    threshold = DispersionThreshold(image.shape, (3, 3), 6.0, 3.0, 0.0, 2)
    return lambda: threshold(pixels, valid, strong)


def pyfai_profile(image: np.ndarray) -> Work:
    pixel_m = 75e-6
    detector = Detector(pixel_m, pixel_m, max_shape=image.shape)
    detector.mask = image == NO_DATA
    integrator = AzimuthalIntegrator(
        dist=0.4,
        poni1=(HEIGHT / 2 + 31) * pixel_m,
        poni2=(WIDTH / 2 + 12) * pixel_m,
        detector=detector,
        wavelength=1e-10,
    )
    options = {"method": ("no", "csr", "cython"), "error_model": "poisson", "polarization_factor": 0.99}
    return lambda: integrator.integrate1d(image, 1000, unit="q_A^-1", **options)


def best_ms(work: Work, rounds: int) -> float:
    work()
    times = []
    for _ in range(rounds):
        began = time.perf_counter()
        work()
        times.append(1e3 * (time.perf_counter() - began))
    return min(times)


def bench(binary: Path, frame: str, finder: str) -> dict:
    command = [str(binary), "bench", "--json", "--only", "engine", "--frame", frame, "--distinct", "4"]
    for setting in ("compute.device=cpu", "compute.workers=1", f"analysis.spots.method={finder}"):
        command += ["--set", setting]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != 0:
        raise SystemExit(f"{' '.join(command)} failed:\n{done.stderr}")
    return json.loads(done.stdout)


def processor() -> str:
    named = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return named[1] if named else platform.machine()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=Path(__file__).resolve().parents[2] / "build/beambroker")
    parser.add_argument("--frame", choices=BACKGROUNDS, default="typical")
    parser.add_argument("--rounds", type=int, choices=range(1, 21), default=3, metavar="1..20")
    arguments = parser.parse_args()
    if not arguments.binary.is_file():
        parser.error(f"there is no program at {arguments.binary}")

    if len(cores := os.sched_getaffinity(0)) > 1:
        # Afresh, since the peers' thread pools counted the cores when they were loaded.
        os.sched_setaffinity(0, {max(cores)})
        os.execv(sys.executable, [sys.executable, *sys.argv])

    print(f"One core of {processor()}, {arguments.frame} frame")
    image = standard_frame(BACKGROUNDS[arguments.frame])
    peers_ms = 0.0
    for name, peer in (("bitshuffle", bitshuffle), ("DIALS threshold", dials_threshold), ("pyFAI CSR", pyfai_profile)):
        peer_ms = best_ms(peer(image), arguments.rounds)
        peers_ms += peer_ms
        print(f"{name:24}{peer_ms:7.1f} ms")
    print(f"{'the three together':24}{peers_ms:7.1f} ms")

    for finder in FINDERS:
        runs = [bench(arguments.binary, arguments.frame, finder) for _ in range(arguments.rounds)]
        best = max(runs, key=lambda run: run["one_worker_frames_per_s"])
        ours_ms = 1e3 / best["one_worker_frames_per_s"]
        stages = ", ".join(f"{stage} {ms:.1f}" for stage, ms in best["one_worker_stage_time_ms"].items())
        print(f"{'beambroker, ' + finder:24}{ours_ms:7.1f} ms, {peers_ms / ours_ms:.1f} times as fast ({stages})")


if __name__ == "__main__":
    main()
