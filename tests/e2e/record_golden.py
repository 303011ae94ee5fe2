"""Records the golden cases of a release, from simulated frames.

    BEAMBROKER_BINARY=ITS_PROGRAM PYTHONPATH=ITS_PYTHON_FOLDER python3 tests/e2e/record_golden.py tests/golden/NAME

Each case becomes an archive: the case as golden.py describes it, `data/` as the daemon left it, `recovered/` if
`recover` had work there, and the replies and messages in `said.cbor`.
"""

import contextlib
import json
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import beambroker.bluesky
import camera
import cbor2
import golden
import h5py
import numpy as np
from harness import BINARY, Daemon, free_endpoint, run
from ranks import Job
from spotty import stills
from stream import Series, array2d, encode, kept_messages, numbered_frames
from stream_v1 import SeriesV1

LYSOZYME = [79.1, 79.1, 37.9, 90, 90, 90]
SMALL = {"analysis.azint.bins": 40, "writer.frames_per_file": 2, "writer.flush_interval_s": 0.05}
SAMPLE = {"name": "simulated", "description": "planted truth", "temperature_K": 100}
OMEGA = [{"name": "omega", "start_deg": 10, "increment_deg": 0.25}]


def simulated(*options):
    endpoint = free_endpoint()
    with tempfile.TemporaryDirectory() as folder:
        with subprocess.Popen([BINARY, "simulate", "--endpoint", endpoint, "--rate", "0", *map(str, options)]):
            run("replay", "--record", f"{folder}/all.cbor", "--endpoint", endpoint)
        return [entry["message"] for entry in kept_messages(Path(folder, "all.cbor"))]


def series(name, messages, prepare=None, **steps):
    return {"prepare": {"name": name} | (prepare or {}), "messages": messages, "first": 2} | steps


def crystallography(_):
    crystal = ("--detector", "500K", "--pixel-type", "uint8")
    sweep = simulated(*crystal, "--frames", 3, "--increment", 0.5)
    snapshots = simulated(*crystal, "--frames", 2, "--stills", "--series-id", 2)
    return {
        "settings": {"analysis.index": {"enabled": True, "unit_cell": LYSOZYME}, "analysis.integrate.d_min_A": 3.5},
        "series": [series("visit/sweep", sweep, {"sample": SAMPLE}), series("visit/stills", snapshots)],
    }


def beam(_):
    """A powder behind a beam stop, with a hot pixel, and the beam two pixels from where the detector says."""
    y, x = np.mgrid[:200, :240] + 0.5
    radius = np.hypot(x - 122, y - 98)
    level = 3 + sum(60 * np.exp(-(((radius - ring) / 2) ** 2)) for ring in (40, 62, 85))
    level[(radius < 14) | ((abs(y - 98) < 5) & (x > 122))] = 0
    frames = np.random.default_rng(1).poisson(level, (12, *level.shape)).astype("uint16")
    frames[:, 20, 30] = 5000
    sent = Series(frames, beam_center_x=120.0, beam_center_y=99.0)
    after = [{"command": "proposals"}, {"command": "apply_proposals"}, {"command": "reload"}]
    azint = {"unit": "2theta", "sectors": 4, "clip": {"enabled": True}}
    rois = {"box": {"box_px": [10, 10, 60, 40]}}
    return {
        "settings": {
            "writer.frames_per_file": 100,
            "analysis": {"beam": {"enabled": True}, "azint": azint | {"bins": 40}, "rois": rois},
            "analysis.statistics.enabled": True,
            "analysis.spots.method": "adaptive",
        },
        "series": [series("powder", sent.messages(), after=after)],
    }


def scattering(_):
    scene = ("--scene", "saxs", "--detector", "500K", "--pixel-type", "uint16", "--frames", 2)
    water, protein = simulated(*scene, "--buffer"), simulated(*scene, "--series-id", 2)
    saxs = {"enabled": True, "monitor": {"source": "user_data"}, "absolute_scale": 1e4}
    in_2d = {"fit": {"dimensions": 2}, "monitor": {"source": "command", "wait_s": 30}}
    pattern = {"analysis": {"azint": {"bins": 30, "sectors": 8}, "saxs": in_2d}}
    monitor = {"command": "monitor", "values": [1, 1], "first_frame": 0}
    return {
        "settings": {"analysis.spots.enabled": False, "analysis.azint.bins": 200, "analysis.saxs": saxs}
        | {"analysis.saxs.fit": {"time_limit_s": 60, "frames": 2}},
        "series": [
            series("water", water, {"saxs": {"role": "buffer"}}),
            series("protein", protein, {"saxs": {"buffer": "water"}}),
            series("pattern", protein, {"saxs": {"buffer": None}, "settings": pattern}, during=[monitor]),
        ],
    }


def tomography(_):
    plan = {"darks": 10, "flats": 20, "projections": 60, "range_deg": 180}
    scan = simulated("--scene", "tomography", "--camera", "64,8", "--frames", 60, "--protocol", "maxiv")
    return {
        "settings": {"analysis.spots.enabled": False, "analysis.azint.enabled": False, "writer.frames_per_file": 50}
        | {"analysis.tomography": {"enabled": True, "further_rows": [2]}},
        "series": [series("phantom", scan, {"tomography": plan})],
    }


def scmos(folder):
    chance = np.random.default_rng(2)
    with tempfile.TemporaryDirectory() as scratch:
        for name, electrons in (("dark", 0), ("flat", 200)):
            shape = (200, 32, 32)
            with h5py.File(f"{scratch}/{name}.h5", "w") as file:
                file["data"] = (2 * chance.poisson(electrons, shape) + chance.normal(100, 3, shape)).astype("uint16")
        run("calibrate", "--dark", f"{scratch}/dark.h5", "--flat", f"{scratch}/flat.h5", "-o", folder / "maps.h5")
    frames = (100 + 2 * chance.poisson(20, (3, 32, 32))).astype("uint16")
    ncs = {"enabled": True, "calibration_file": "maps.h5", "mask": {"kind": "gaussian"}}
    return {
        "settings": {"analysis.spots.enabled": False, "analysis.azint.enabled": False, "analysis.ncs": ncs},
        "series": [series("camera", Series(frames, encoding="raw").messages())],
    }


def grids(_):
    spots = [0, 0, 0, 0, 30, 40]
    grid = {"size": [3, 2], "step_um": 10, "angle_deg": 0}
    veto = {"analysis": {"veto": {"mode": "drop", "blank_share": 0, "wait_s": 60}}}
    turned = grid | {"angle_deg": 90, "pair_with": "grid_1"}
    return {
        "settings": {},
        "series": [
            series("grid_1", Series(stills(spots), 1).messages(), {"grid": grid}),
            series("grid_2", Series(stills(spots), 2).messages(), {"grid": turned}),
            series("vetoed", Series(stills([20, 0, 0, 30]), 3).messages(), {"settings": veto}),
        ],
    }


def mishaps(_):
    """Two channels, a lost frame, one that comes twice, one of another size, stray messages and a live change."""
    frames = numbered_frames(6, "uint32")
    mask = np.zeros(frames.shape[1:], "uint32")
    mask[5] = 1
    sent = Series(
        frames,
        channels=["threshold_1", "threshold_2"],
        pixel_mask={"threshold_1": array2d(mask)},
        user_data={"proposal": 7},
        flatfield={"threshold_1": array2d(np.ones(mask.shape, "float32"))},
    )

    def image(number, pixels):
        data = {"threshold_1": array2d(pixels, "bslz4"), "threshold_2": array2d(pixels // 2, "bslz4")}
        return sent.image(number, data=data, user_data={"number": number})

    images = [image(number, frames[number]) for number in (0, 1, 1, 4, 5)] + [image(3, frames[3, :10])]
    stray = [encode({"type": "calibration", "pedestal": 1}), b"no message"]
    change = {"command": "set", "settings": {"analysis": {"azint": {"bins": 30}}}}
    v1 = SeriesV1(numbered_frames(3, "uint16"), 8, "lz4")
    return {
        "settings": {},
        "series": [
            series(
                "lossy",
                [sent.start(), images[0], *stray, *images[1:], sent.end()],
                {"goniometer": OMEGA, "metadata": {"scan": 3}},
                during=[change],
            ),
            series("stream_v1", v1.messages()),
            series("aborted", Series(numbered_frames(3), 9).messages()[:2], during=[{"command": "abort"}]),
            series(
                "ended",
                Series(numbered_frames(1), 10, number_of_images=None).messages()[:2],
                during=[{"command": "end"}],
            ),
        ],
    }


def beamline(_):
    """A tilted detector at a named site, with a count-rate table, a relay, and no rings to find the beam by."""
    table = np.array([[0, 0], [1000, 1100]], "float32")
    heading = json.dumps({"htype": "dcountrate_table-1.0", "shape": [2, 2], "type": "float32"}).encode()
    sent = SeriesV1(np.zeros((2, 67, 101), "uint16"), detail="all", arrays=[heading, table.tobytes()])
    pose = {"corner_mm": [3, 1.5, 50], "fast_axis": [-0.8, 0, 0.6], "slow_axis": [0, -1, 0]}
    return {
        "settings": {"site": {"instrument": "MX1", "source": "Example Light Source"}, "geometry": pose}
        | {"publish.relay": "tcp://127.0.0.1:*", "analysis.beam.enabled": True},
        "restart": True,
        "series": [series("tilted", sent.messages())],
    }


def killed(_):
    """One data file is sealed and the next is open, with a frame missing in it."""
    sent = Series(numbered_frames(12))
    images = [sent.image(number, user_data={"number": number}) for number in (0, 1, 2, 3, 4, 6)]
    prepare = {"goniometer": OMEGA, "sample": SAMPLE, "metadata": {"scan": 4}}
    return {
        "settings": {"writer.frames_per_file": 4},
        "series": [series("visit/cut", [sent.start(), *images], prepare, killed=6)],
    }


def killed_with_veto(_):
    sent = Series(stills([20, 0, 0, 30, 25, 0]))
    return {
        "settings": {"writer.frames_per_file": 100, "analysis.veto": {"mode": "drop", "blank_share": 0, "wait_s": 60}},
        "series": [series("cut", sent.messages()[:6], killed=3)],
    }


def killed_camera(_):
    """Its journal has each frame's role and angle."""
    keys = [{"image_key": key, "rotation_angle": angle} for key, angle in ((2, 0), (1, 0), (0, 0), (0, 30), (0, 60))]
    frames = camera.frames_of(5)
    images = [camera.image("adzmq", row, frames[row], keys=keys[row]) for row in range(5)]
    return {
        "settings": {"writer.frames_per_file": 100, "input.end_grace_s": 60},
        "series": [series("cut", images, {"frames": 9, "first_frame": 0}, killed=5)],
    }


def two_ranks(_):
    whole = Series(numbered_frames(7))
    return {"settings": {"writer.frames_per_file": 4}, "ranks": 2, "series": [series("whole", whole.messages())]}


def killed_ranks(_):
    cut = Series(numbered_frames(12))
    return {
        "settings": {"writer.frames_per_file": 4},
        "ranks": 2,
        "series": [series("cut", cut.messages()[:7], killed=6)],
    }


CASES = [crystallography, beam, scattering, tomography, scmos, grids, mishaps, beamline, two_ranks]
CASES += [killed, killed_with_veto, killed_camera, killed_ranks]


def write_case(case, folder):
    case["settings"] = SMALL | case["settings"]
    for number, each in enumerate(case["series"]):
        entries = ({"message": message} for message in each["messages"])
        (folder / f"sent_{number}.cbor").write_bytes(b"".join(map(cbor2.dumps, entries)))
        each["messages"] = f"sent_{number}.cbor"
    (folder / "case.json").write_text(json.dumps(case, indent=2) + "\n")


def anonymous(member):
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


def record_case(make, archive):
    with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as running:
        folder = Path(name, "case")
        folder.mkdir()
        write_case(make(folder), folder)

        def start_daemon(settings, **options):
            daemon = Daemon(Path(name), settings, **options)
            running.callback(daemon.kill)
            return daemon

        def start_job(settings, **options):
            return running.enter_context(Job(Path(name), settings, **options))

        said, data = golden.play(folder, start_daemon, start_job)
        (folder / "said.cbor").write_bytes(cbor2.dumps(said))
        shutil.copytree(data, folder / "data")
        if golden.recover(data):
            shutil.copytree(data, folder / "recovered")
        for curve in data.glob("protein_curve.dat"):
            (folder / "fit.json").write_text(run("fit", "--json", curve).stdout)
        with tarfile.open(archive, "w:xz", preset=9) as file:
            file.add(folder, ".", filter=anonymous)


def choices(schema, path=()):
    """Each word that a setting takes."""
    for word in schema.get("enum", []):
        yield f"{'.'.join(path)}={json.dumps(word)}"
    for key, inner in schema.get("properties", {}).items():
        yield from choices(inner, (*path, key))


def is_accepted(assignment):
    return subprocess.run([BINARY, "check-config", "--set", assignment], capture_output=True).returncode == 0


def record(release):
    release.mkdir(parents=True)
    schema = json.loads(run("check-config", "--schema").stdout)
    for name, value in {
        "settings": golden.default_settings(),
        "choices": list(filter(is_accepted, choices(schema))),
        "commands": golden.command_line(),
        "python": {module.__name__: golden.python_api(module) for module in (beambroker, beambroker.bluesky)},
    }.items():
        (release / f"{name}.json").write_text(json.dumps(value, indent=1) + "\n")
    for make in CASES:
        print(make.__name__, flush=True)
        record_case(make, release / f"{make.__name__}.tar.xz")


if __name__ == "__main__":
    record(Path(sys.argv[1]))
