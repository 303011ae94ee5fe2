"""A named detector's gaps are masked, and what needs the geometry is withheld where that cannot be known."""

import json

import h5py
import numpy as np
import pytest
from harness import process, run
from stream import Series, numbered_frames
from test_commands import write_cbf

DETECTOR = "entry/instrument/detector"
POSE = "Distance: 0.2\nPoni1: 0.011\nPoni2: 0.023\nRot1: 0.1\nRot2: -0.05\nRot3: 0.3\nWavelength: 1e-10\n"
PROFILE = {"analysis.azint": {"bins": 200, "q_min_inv_A": 0, "q_max_inv_A": 6}, "analysis.spots.enabled": False}


def write_poni(folder, name, config):
    (folder / "a.poni").write_text(f"poni_version: 2\nDetector: {name}\nDetector_config: {json.dumps(config)}\n{POSE}")
    return {"geometry.poni_file": str(folder / "a.poni")}


def write_frame(folder, pixels):
    with h5py.File(folder / "in.h5", "w") as file:
        file["data"] = pixels[None]
    return folder / "in.h5"


def assert_withheld(folder, source, frames, cause, *arguments):
    """Also when the master is processed again."""
    report = run("process", source, "-o", folder / "out", *arguments)
    assert cause in report.stdout + report.stderr
    (first,) = (folder / "out").glob("*_master.h5")
    assert not list((folder / "out").glob("*.geom"))
    for master in (h5py.File(first), process(folder / "again", first)):
        np.testing.assert_array_equal(master["entry/data/data"], frames)
        assert "azint" not in master["entry"]
        assert "peakResolution" not in master["entry/MX"]
        assert master[DETECTOR]["distance"][()] == pytest.approx(0)
    return first


@pytest.mark.parametrize(
    ("name", "config"),
    [
        ("Pilatus300kw", {}),
        ("Pilatus300k", {"orientation": 2}),
        ("PilatusCdTe300k", {}),
        ("Pilatus4_CdTe_260kw", {}),
        ("Pilatus", {"max_shape": [407, 981]}),
        ("Eiger1M", {}),
        ("Eiger2CdTe_1M", {"binning": 2}),
        ("Jungfrau1M", {}),
        ("Lambda250k", {}),
        ("Maxipix5x1", {}),
        ("RayonixSx165", {"pixel1": 316e-6, "pixel2": 316e-6}),
    ],
)
def test_gaps_that_are_stored_as_0_are_left_out_as_pyfai_does(tmp_path, name, config):
    pyfai = pytest.importorskip("pyFAI")
    settings = write_poni(tmp_path, name, config)
    theirs = pyfai.load(settings["geometry.poni_file"])
    gaps = theirs.detector.mask != 0
    assert gaps.any()
    image = np.where(gaps, 0, 100).astype("uint16")
    master = process(tmp_path / "out", write_frame(tmp_path, image), settings=settings | PROFILE)
    np.testing.assert_array_equal(master[DETECTOR]["pixel_mask"], gaps)
    options = {"method": ("no", "histogram", "cython"), "polarization_factor": 0.99, "radial_range": (0, 6)}
    profile = theirs.integrate1d(image, 200, unit="q_A^-1", **options)
    np.testing.assert_allclose(np.nan_to_num(master["entry/azint/I"][0]), profile.intensity, rtol=1e-3)


def test_a_named_detectors_gaps_are_added_to_the_other_masks(tmp_path):
    settings = write_poni(tmp_path, "Pilatus200k", {}) | {"mask.runs": [[0, 0, 9]]}
    master = process(tmp_path / "out", write_frame(tmp_path, np.ones((407, 487), "uint8")), settings=settings)
    assert master["entry/image/masked_pixels"][0] == 17 * 487 + 10


@pytest.mark.parametrize(
    ("name", "config", "shape", "cause"),
    [
        ("Cirpad", {}, (11200, 120), "is curved"),
        ("Rapid", {"pixel1": 1e-3, "pixel2": 1e-3, "radius": 0.127}, (256, 470), "is curved"),
        ("Xpad_flat", {}, (960, 560), "separately placed modules"),
        ("ImXPadS70", {}, (120, 560), "unevenly spaced pixels"),
        ("Jungfrau", {}, (512, 1024), "unevenly spaced pixels"),
        ("Pixirad1", {}, (476, 512), "unevenly spaced pixels"),
        ("/calibration/detector.h5", {"pixel1": 1e-4, "pixel2": 1e-4}, (50, 60), "unevenly spaced pixels"),
        ("Pilatus100k", {"x_offset_file": "x.cbf", "y_offset_file": "y.cbf"}, (195, 487), "unevenly spaced pixels"),
        ("Pilatus1M", {}, (619, 487), "has 981 x 1043 pixels"),
        ("Dexela2923", {}, (972, 768), "has 3072 x 3888 pixels"),
        ("Perkin", {"pixel1": 2e-4, "pixel2": 2e-4}, (1024, 1024), "has 2048 x 2048 pixels"),
    ],
)
def test_a_poni_file_that_cannot_place_the_pixels_gives_no_angles(tmp_path, name, config, shape, cause):
    frames = numbered_frames(1, shape=shape)
    poni = write_poni(tmp_path, name, config)["geometry.poni_file"]
    assert_withheld(tmp_path, write_frame(tmp_path, frames[0]), frames, cause, "--set", f"geometry.poni_file={poni}")


def test_a_part_of_the_curved_pilatus_stays_curved_whatever_distance_is_set(tmp_path):
    frames = numbered_frames(1, "int32")
    file = write_cbf(tmp_path / "a.cbf", frames[0], distance_m=0.01, more="# Detector: PILATUS 12M, S/N 120-0100")
    assert_withheld(tmp_path, file, frames, "the detector is curved", "--set", "geometry.distance_mm=250")


TWO_PANELS = """data_a
loop_
_axis.id _axis.type _axis.equipment _axis.depends_on
_axis.vector[1] _axis.vector[2] _axis.vector[3] _axis.offset[1] _axis.offset[2] _axis.offset[3]
X1 translation detector . 1 0 0 -9 9 -100
Y1 translation detector X1 0 -1 0 0 0 0
X2 translation detector . 0 1 0 20 9 -120
Y2 translation detector X2 1 0 0 0 0 0
loop_
_array_structure_list.precedence _array_structure_list.axis_set_id _array_structure_list.direction
1 X1 increasing 2 Y1 increasing 1 X2 increasing 2 Y2 increasing
loop_
_array_structure_list_axis.axis_set_id _array_structure_list_axis.axis_id
X1 X1 Y1 Y1 X2 X2 Y2 Y2
_array_data.data
;"""


def test_imgcif_axes_of_several_panels_are_not_taken_for_one(tmp_path):
    frames = numbered_frames(1, "int32")
    assert_withheld(tmp_path, write_cbf(tmp_path / "a.cbf", frames[0], more=TWO_PANELS), frames, "separately placed")


def test_a_cbf_with_a_section_for_each_panel_keeps_them_all(tmp_path):
    panels = numbered_frames(2, "int32")
    (tmp_path / "a.cbf").write_bytes(b"\n".join(write_cbf(tmp_path / "b", panel).read_bytes() for panel in panels))
    assert_withheld(tmp_path, tmp_path / "a.cbf", [np.vstack(panels)], "separately placed modules")


def write_master(folder, frames, module_shifts_m=(), **fields):
    """Each module has an equal share of the rows, and is shifted from its place on a flat grid."""
    with h5py.File(folder / "in.nxs", "w") as file:
        file["entry/data/data"] = frames
        file["entry/instrument/beam/incident_wavelength"] = 1.0
        detector = file.create_group(DETECTOR)
        usual = {"x_pixel_size": 1e-4, "y_pixel_size": 1e-4, "distance": 0.1, "beam_center_x": 40, "beam_center_y": 20}
        detector.update(usual | fields)
        for number, shift in enumerate(module_shifts_m):
            rows = frames.shape[1] // len(module_shifts_m)
            module = detector.create_group(f"module{number}")
            module.attrs["NX_class"] = "NXdetector_module"
            module.update({"data_origin": [number * rows, 0], "data_size": [rows, frames.shape[2]]})
            corner = np.add([40e-4, (20 - number * rows) * 1e-4, 0.1], shift)
            for name, value, vector, parent in [
                ("module_offset", 1.0, corner, "."),
                ("fast_pixel_direction", 1e-4, [-1, 0, 0], "module_offset"),
                ("slow_pixel_direction", 1e-4, [0, -1, 0], "module_offset"),
            ]:
                module[name] = value
                module[name].attrs.update(transformation_type="translation", vector=vector, depends_on=parent)
    return folder / "in.nxs"


def test_modules_on_one_grid_give_the_profile_of_one_panel(tmp_path):
    frames = numbered_frames(1, shape=(66, 101))
    whole = process(tmp_path / "whole", write_master(tmp_path, frames))
    parts = process(tmp_path / "parts", write_master(tmp_path, frames, [0, 0, 0]))
    np.testing.assert_allclose(parts["entry/azint/q"], whole["entry/azint/q"], rtol=1e-6)
    assert np.abs(parts["entry/azint/count"][0] - whole["entry/azint/count"][0].astype(int)).sum() < 10


def test_modules_off_the_grid_stay_so_in_our_master_and_its_replay(tmp_path, serve_from):
    frames = numbered_frames(1, shape=(66, 101))
    ours = process(tmp_path / "out", write_master(tmp_path, frames, [0, [0, -5e-4, 0]]))
    with h5py.File(serve_from("replay", ours.filename).verdict()["master_file"]) as replayed:
        for master in (ours, replayed):
            offset = master[DETECTOR]["module_0001/module_offset"]
            np.testing.assert_allclose(offset[()] * offset.attrs["vector"], [0, -38e-4, 0], atol=1e-9)
        np.testing.assert_array_equal(replayed["entry/azint/count"], ours["entry/azint/count"])


def test_a_poni_file_does_not_flatten_modules_that_are_off_the_grid(tmp_path):
    frames = numbered_frames(1, shape=(66, 101))
    poni = write_poni(tmp_path, "Detector", {"pixel1": 1e-4, "pixel2": 1e-4})["geometry.poni_file"]
    source = write_master(tmp_path, frames, [0, [0, -5e-4, 0]])
    assert_withheld(tmp_path, source, frames, "separately placed modules", "--set", f"geometry.poni_file={poni}")


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"z_pixel_offset": np.tile((np.arange(101) - 50) ** 2 * 1e-6, (67, 1))}, "is curved"),
        ({"x_pixel_offset": (np.arange(101) + 3 * (np.arange(101) > 50)) * 1e-4}, "unevenly spaced"),
        ({"distance": 376.565}, "376.565 m"),
    ],
    ids=["curved", "uneven", "millimetres"],
)
def test_a_nexus_detector_that_cannot_be_placed_gives_no_angles(tmp_path, fields, cause):
    frames = numbered_frames(1)
    assert_withheld(tmp_path, write_master(tmp_path, frames, **fields), frames, cause)


def test_evenly_spaced_pixel_offsets_are_a_flat_grid(tmp_path):
    offsets = {"x_pixel_offset": np.arange(101) * 1e-4, "z_pixel_offset": np.zeros((67, 101))}
    assert "azint" in process(tmp_path / "out", write_master(tmp_path, numbered_frames(1), **offsets))["entry"]


TILTED = {"corner": [0.003, 0.0015, 376.565], "fast": [-0.8, 0, 0.6], "slow": [0, -1, 0]}


@pytest.mark.parametrize(
    ("fields", "cause", "remedy"),
    [
        ({"detector_distance": 376.565}, "distance is stated as 376.565 m", {"distance_mm": 376.565}),
        ({"detector_translation": [0, 0, -150]}, "distance is stated as 150 m", {"distance_mm": 150}),
        ({"detector_pose": TILTED}, "distance is stated as 301.25", {"distance_mm": 300, "beam_center_px": [9, 9]}),
        ({"detector_distance": 0.00025}, "distance is stated as 0.00025 m", {"distance_mm": 250}),
        ({"pixel_size_x": 0.075, "pixel_size_y": 0.075}, "pixel size is stated as 0.075 m", {"pixel_size_mm": 0.075}),
        ({"incident_wavelength": 1e-10}, "wavelength is stated as 1e-10 A", {"wavelength_A": 1}),
    ],
)
def test_a_length_in_the_wrong_unit_is_not_used_until_a_setting_replaces_it(daemon, fields, cause, remedy):
    frames = numbered_frames(1)
    verdict = daemon.record(Series(frames, **fields))
    assert verdict["verdict"] == "complete"
    assert any(cause in warning and f"geometry.{next(iter(remedy))}" in warning for warning in verdict["warnings"])
    with h5py.File(verdict["master_file"]) as master:
        np.testing.assert_array_equal(master["entry/data/data"], frames)
        assert "azint" not in master["entry"]

    daemon.do("set", settings={"geometry": remedy})
    with h5py.File(daemon.record(Series(frames, 8, **fields))["master_file"]) as master:
        assert "azint" in master["entry"]
        assert master[DETECTOR]["beam_center_x"][()] == pytest.approx(remedy.get("beam_center_px", [40.25])[0])


def test_a_long_flight_tube_is_believed(daemon):
    with h5py.File(daemon.record(Series(numbered_frames(1), detector_distance=31))["master_file"]) as master:
        assert master[DETECTOR]["distance"][()] == pytest.approx(31)
        assert "azint" in master["entry"]
