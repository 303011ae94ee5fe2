"""Each frame's role and angle, from keys, plans and files, and the NXtomo master that records them."""

import json

import h5py
import numpy as np
import pytest
from camera import announced, frames_of, image, images
from harness import free_endpoint, process, run
from stream import Series
from test_inputs import write_tiff
from test_tomography import ON, assert_discs, plan, results, scan

PLAN = {"darks": 1, "flats": 2, "projections": 4, "flats_after": 1, "start_deg": 10, "range_deg": 180}
KEYS = [2, 1, 1, 0, 0, 0, 0, 1]
ANGLES = [10, 10, 10, 10, 55, 100, 145, 145]


def assert_nxtomo(path, keys, angles, frames=None):
    with h5py.File(path) as master:
        entry = master["entry"]
        assert entry["definition"][()] == b"NXtomo"
        assert entry["instrument/detector/image_key"][()].tolist() == keys
        np.testing.assert_allclose(entry["sample/rotation_angle"], angles, rtol=1e-14)
        assert entry["sample/rotation_angle"].attrs["units"] == "degree"
        assert entry["sample/name"][()]
        for name in ("instrument/detector/data", "instrument/detector/image_key", "sample/rotation_angle"):
            assert entry[name] == entry["data"][name.rsplit("/")[-1]]
        if frames is not None:
            np.testing.assert_array_equal(entry["instrument/detector/data"], frames, strict=True)


def test_a_plan_in_prepare_gives_each_id_its_role_and_angle(daemon, tmp_path):
    frames = frames_of(8)
    daemon.do("prepare", tomography=PLAN)
    first, dark, *rest = images("array-1.0", frames, lost=[4])
    daemon.send(first, *rest[:2], dark, *rest[2:])
    series = daemon.verdict()
    assert series["missing"] == [[4, 4]]
    frames[4] = 65535
    keys = [2, 1, 1, 0, 3, 0, 0, 1]
    assert_nxtomo(series["master_file"], keys, ANGLES, frames)

    run("process", series["master_file"], "-o", tmp_path / "again", code=3)
    assert_nxtomo(next((tmp_path / "again").glob("*_master.h5")), keys, ANGLES, frames)


def test_a_plan_may_count_in_floats_and_leave_the_angles_to_the_frames(daemon):
    frames = frames_of(3)
    daemon.do("prepare", tomography={"darks": 1.0, "projections": 2.0})
    daemon.send(*(image("array-1.0", row, frames[row], rotation_angle=7 * row) for row in range(3)))
    assert_nxtomo(daemon.verdict()["master_file"], [2, 0, 0], [0, 7, 14], frames)


def test_a_plan_may_list_its_steps_and_a_frames_own_keys_come_first(daemon):
    steps = [
        {"role": "projection", "angles_deg": [0, 111.25]},
        {"role": "flat", "frames": 1, "start_deg": 90},
        {"role": "projection", "frames": 3, "start_deg": 30, "increment_deg": -2.5},
    ]
    frames = frames_of(6)
    messages = images("adzmq", frames)
    messages[3] = image("adzmq", 3, frames[3], keys={"rotation_angle": 29.75})
    messages[5] = image("adzmq", 5, frames[5], keys={"image_key": 2})
    daemon.do("prepare", tomography={"steps": steps})
    daemon.send(*messages)
    assert_nxtomo(daemon.verdict()["master_file"], [0, 0, 1, 0, 0, 2], [0, 111.25, 90, 29.75, 27.5, 25])


def test_keys_and_plans_are_found_in_every_stream(daemon):
    frames = frames_of(8)
    keys = [{"image_key": key, "rotation_angle": angle} for key, angle in zip(KEYS, ANGLES, strict=True)]
    keyed = Series(frames)
    for messages in (
        [image("array-1.0", row, frames[row], keys=keys[row]) for row in range(8)],
        [image("adzmq", row, frames[row], keys=keys[row]) for row in range(8)],
        [keyed.start(), *(keyed.image(row, user_data=keys[row]) for row in range(8))],
        Series(frames, user_data={"tomography": PLAN}, number_of_images=0).messages(),
        Series(frames, user_data=json.dumps({"tomography": PLAN})).messages(),
        announced(frames, metadata={"tomography": PLAN}),
    ):
        daemon.do("prepare", frames=8, settings={"analysis": {"veto": {"mode": "drop", "blank_share": 0}}})
        daemon.send(*messages)
        series = daemon.verdict()
        assert series["verdict"] == "complete"
        assert_nxtomo(series["master_file"], KEYS, ANGLES, frames)


def test_the_goniometer_gives_the_angles_that_nothing_else_does(daemon):
    frames = frames_of(3)
    daemon.do("prepare", frames=3, goniometer=[{"name": "theta", "start_deg": 5, "increment_deg": 2}])
    daemon.send(*(image("array-1.0", row, frames[row], image_key=key) for row, key in enumerate([1, 0, 7])))
    series = daemon.verdict()
    assert any("frame 2: its image_key, 7" in warning for warning in series["warnings"])
    assert_nxtomo(series["master_file"], [1, 0, 3], [5, 7, 9])


def test_an_angle_alone_leaves_a_detectors_series_nxmx_and_a_bad_plan_costs_a_warning(daemon):
    series = Series(frames_of(1), user_data={"tomography": {"projections": -1}})
    daemon.send(series.start(), series.image(0, user_data={"rotation_angle": 4}))
    verdict = daemon.verdict()
    assert verdict["verdict"] == "complete"
    assert "projections must be a whole number" in verdict["warnings"][0]
    with h5py.File(verdict["master_file"]) as master:
        assert master["entry/definition"][()] == b"NXmx"


def test_a_plan_that_makes_no_sense_is_refused(daemon):
    for given, cause in [
        ({"flat": 3, "projections": 2}, '"flat"'),
        ({"darks": 3}, "projections must be given"),
        ({"projections": 0}, "no frames"),
        ({"projections": 2.5}, "projections must be a whole number"),
        ({"projections": 2, "darks": -1.0}, "darks must be a whole number"),
        (PLAN | {"increment_deg": 1}, "either range_deg or increment_deg"),
        ({"projections": 3, "angles_deg": [1, 2]}, "angles_deg has 2 values"),
        ({"steps": [{"role": "white", "frames": 1}]}, "steps[0]: role must be"),
        ({"darks": 10**8, "projections": 1}, "at most"),
    ]:
        assert cause in daemon.refusal("prepare", tomography=given)
    assert "the scan has 8" in daemon.refusal("prepare", tomography=PLAN, frames=4)


def test_recovery_keeps_the_plan_the_keys_and_the_floats(daemon):
    frames = frames_of(6, "float32") / 3
    messages = images("array-1.0", frames, lost=[1])
    messages[-1] = image("array-1.0", 5, frames[5], image_key=1, rotation_angle=99.5)
    run_id = daemon.do("prepare", tomography=PLAN)["run_id"]
    daemon.send(*messages)
    running = daemon.do("wait", run_id=run_id, flushed=5)["series"]
    daemon.kill()
    run("recover", daemon.data)
    frames[1] = np.nan
    assert_nxtomo(running["master_file"], [2, 3, 1, 0, 0, 1], [10, 10, 10, 10, 55, 99.5], frames)


def write_exchange(path, darks, flats, projections, theta):
    with h5py.File(path, "w") as file:
        for name, values in {"data_dark": darks, "data_white": flats, "data": projections, "theta": theta}.items():
            file["exchange/" + name] = values
    return path


@pytest.mark.parametrize(("fraction", "dtype"), [(0, "int32"), (0.5, "float32")])
def test_data_exchange_of_mixed_types_loses_no_frame(tmp_path, fraction, dtype):
    frames = frames_of(40, dtype)
    frames[1, 2, 3] += fraction
    whole = frames.astype("uint16")
    file = write_exchange(tmp_path / "a.h5", whole[0], frames[1:2].astype("float32"), whole[2:], np.arange(38.0))
    with process(tmp_path / "out", file) as master:
        assert_nxtomo(master.filename, [2, 1] + [0] * 38, [0, 0, *range(38)], frames)


@pytest.mark.parametrize("entry", ["entry0000", "entry1/tomo_entry"])
def test_nxtomo_is_read_in_its_own_order_and_units(tmp_path, entry):
    frames = frames_of(8, "float32") / 7
    frames[3, 4, 5] = np.nan
    with h5py.File(tmp_path / "scan.nx", "w") as file:
        group = file.create_group(entry)
        group["definition"] = "NXtomo"
        group.create_dataset("instrument/detector/data", data=frames, compression="gzip")
        group["instrument/detector/image_key"] = KEYS
        group["instrument/detector/image_key_control"] = [2, 1, 1, 0, 0, 0, -1, 1]
        group["sample/rotation_angle"] = np.radians(ANGLES)
        group["sample/rotation_angle"].attrs["units"] = "rad"
        group.attrs["NX_class"] = "NXsubentry"
        file[entry.split("/")[0]].attrs["NX_class"] = "NXentry"
    keys = [2, 1, 1, 0, 0, 0, 3, 1]
    with process(tmp_path / "out", tmp_path / "scan.nx") as master:
        assert_nxtomo(master.filename, keys, ANGLES, frames)
        with process(tmp_path / "twice", master.filename, master.filename) as joined:
            assert_nxtomo(joined.filename, keys * 2, ANGLES * 2, np.concatenate([frames, frames]))


@pytest.mark.parametrize("form", ["exchange", "nxtomo"])
@pytest.mark.parametrize(
    ("span", "unit", "in_radians"),
    [(np.pi, None, True), (2 * np.pi, None, True), (np.pi, "°", False), (180, None, False), (4.5, None, False)],
)
def test_angles_without_a_unit_are_radians_if_they_span_half_a_turn_or_one(tmp_path, form, span, unit, in_radians):
    frames = frames_of(42)
    keys = [2, 1] + [0] * 40
    angles = 1 + np.arange(40) * span / 40
    path = tmp_path / "scan.h5"
    if form == "exchange":
        write_exchange(path, frames[0], frames[1], frames[2:], angles)
    with h5py.File(path, "a") as file:
        if form == "nxtomo":
            file.create_group("entry").attrs["NX_class"] = "NXentry"
            file["entry/instrument/detector/data"] = frames
            file["entry/instrument/detector/image_key"] = keys
            file["entry/sample/rotation_angle"] = [0, 0, *angles]
        if unit:
            file["exchange/theta" if form == "exchange" else "entry/sample/rotation_angle"].attrs["units"] = unit
    report = run("process", path, "-o", tmp_path / "out").stdout
    assert ("taken to be in radians" in report) == in_radians
    with h5py.File(tmp_path / "out/scan_master.h5") as master:
        np.testing.assert_allclose(
            master["entry/sample/rotation_angle"][2:], np.degrees(angles) if in_radians else angles
        )


@pytest.mark.parametrize("dtype", ["uint16", "float32"])
def test_a_tiff_stack_with_a_given_plan_becomes_a_slice(tmp_path, serve_from, dtype):
    frames = scan(np.arange(180), 61.4, dtype=dtype)
    arguments = [write_tiff(tmp_path / "stack.tif", frames), "--scan-plan", json.dumps(plan(180))]
    with process(tmp_path / "out", *arguments, settings=ON) as master:
        offline = {"master_file": master.filename}
    for series in (offline, serve_from("replay", *arguments, settings=ON).verdict()):
        assert_nxtomo(series["master_file"], [2] * 2 + [1] * 3 + [0] * 180, [0] * 5 + list(range(180)), frames)
        assert results(series)["rotation_axis_px"] == pytest.approx(61.4, abs=0.3)
        assert_discs(results(series)["slice"])


@pytest.mark.parametrize("protocol", ["v2", "v1", "maxiv"])
def test_a_given_plan_overrides_the_files_own_and_its_frames_keys(daemon, tmp_path, serve_from, protocol):
    frames = frames_of(8)
    keys = {"image_key": 0, "rotation_angle": 3}
    daemon.do("prepare", frames=8)
    daemon.send(*(image(["array-1.0", "adzmq"][row % 2], row, frames[row], keys=keys) for row in range(8)))
    arguments = [daemon.verdict()["master_file"], "--scan-plan", json.dumps(PLAN)]
    with process(tmp_path / "out", *arguments) as master:
        assert_nxtomo(master.filename, KEYS, ANGLES, frames)
    replayed = serve_from("replay", *arguments, "--protocol", protocol).verdict()
    assert_nxtomo(replayed["master_file"], KEYS, ANGLES, frames)


def test_a_given_plan_that_does_not_fit_stops_the_command(tmp_path):
    stack = write_tiff(tmp_path / "stack.tif", frames_of(7))
    for command in (["process", stack, "-o", tmp_path / "out"], ["replay", stack, "--endpoint", free_endpoint()]):
        for text, cause in [
            (json.dumps(PLAN), "has 8 frames (1 darks, 3 flats and 4 projections), but the input has 7"),
            ('{"projection": 7}', '--scan-plan: tomography does not take "projection"'),
            ("[7]", "--scan-plan: tomography must be an object"),
            ("{darks", "--scan-plan: "),
        ]:
            assert cause in run(*command, "--scan-plan", text, code=1).stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("protocol", ["v2", "v1", "maxiv"])
def test_the_tooth_comes_through_a_plain_daemon_with_its_plan(serve_from, real_data, protocol):
    path = real_data / "tomography/tooth.h5"
    with h5py.File(path) as file:
        frames = np.concatenate([file["exchange"][name] for name in ("data_dark", "data_white", "data")])
        angles = [0] * 20 + file["exchange/theta"][()].tolist()
    series = serve_from("replay", path, "--protocol", protocol).verdict()
    assert (series["verdict"], series["expected"]) == ("complete", 201)
    assert_nxtomo(series["master_file"], [2] * 10 + [1] * 10 + [0] * 181, angles, frames)
