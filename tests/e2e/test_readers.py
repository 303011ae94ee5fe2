"""The files open unedited in other programs, and mean there what they mean here."""

import re
from pathlib import Path

import h5py
import numpy as np
import pytest
from harness import run, until
from stream import Series, array2d, numbered_frames

HEIGHT, WIDTH = numbered_frames(1)[0].shape
CORNERS_PX = [(0, 0), (WIDTH, 0), (0, HEIGHT), (WIDTH, HEIGHT)]
TO_DIALS = np.array([-1, 1, -1])  # from the NeXus frame
SWEEP = {"omega": {"start": 5, "increment": 0.1}}

# The start message's fields, and the first pixel's corner (m) and the two steps of one pixel (m) that they mean.
UPRIGHT = (-75e-6, 0, 0), (0, -75e-6, 0)
POSES = {
    "off centre": ({}, (40.25 * 75e-6, 20.5 * 75e-6, 0.05), *UPRIGHT),
    "beam beside it": ({"beam_center_x": -30, "beam_center_y": 400}, (-30 * 75e-6, 400 * 75e-6, 0.05), *UPRIGHT),
    "oblong pixels": ({"pixel_size_y": 225e-6}, (40.25 * 75e-6, 20.5 * 225e-6, 0.05), UPRIGHT[0], (0, -225e-6, 0)),
    "swung and turned": (
        {"detector_pose": {"corner": [0.02, -0.004, 0.04], "fast": [0, 1, 0], "slow": [-0.8, 0, 0.6]}},
        (0.02, -0.004, 0.04),
        (0, 75e-6, 0),
        (-60e-6, 0, 45e-6),
    ),
}


def corners_m(corner, fast, slow):
    return [np.add(corner, np.multiply(x, fast) + np.multiply(y, slow)) for x, y in CORNERS_PX]


@pytest.fixture
def dials_import():
    """The experiments that `dials.import` makes of a master."""
    model = pytest.importorskip("dxtbx.model.experiment_list")
    return lambda verdict: model.ExperimentListFactory.from_filenames([verdict["master_file"]])


def geom_path(master_file):
    return Path(master_file.removesuffix("_master.h5") + ".geom")


def read_geom(master_file):
    lines = (line.partition(";")[0] for line in geom_path(master_file).read_text().splitlines())
    return dict(line.split(" = ") for line in lines if line)


def test_dials_imports_as_many_images_as_a_short_series_has(start_daemon, dials_import):
    daemon = start_daemon({"writer.frames_per_file": 100})
    frames = numbered_frames(250)
    verdict = daemon.record(Series(frames, number_of_images=3600, goniometer=SWEEP))
    assert (verdict["verdict"], verdict["missing"]) == ("incomplete", [[250, 3599]])
    assert len(list(daemon.data.glob("*_data_*"))) == 3
    with h5py.File(verdict["master_file"]) as master:
        assert [len(item) for item in master["entry/data"].values()] == [250, 100, 100, 50]
        assert None not in master["entry"].values()
        np.testing.assert_allclose(master["entry/sample/transformations/omega"], 5 + 0.1 * np.arange(250))
    (experiment,) = dials_import(verdict)
    assert experiment.scan.get_image_range() == (1, 250)
    assert experiment.scan.get_oscillation_range() == pytest.approx((5, 30))
    for row in (0, 100, 249):
        np.testing.assert_array_equal(experiment.imageset.get_raw_data(row)[0].as_numpy_array(), frames[row])


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "uint32", "int16", "int32"])
def test_dials_trusts_the_pixels_that_we_do(start_daemon, dials_import, dtype):
    daemon = start_daemon({"mask.runs": [[7, 10, 19]]})
    frames = numbered_frames(3, dtype)
    frames[:, 1, 1] = np.iinfo(dtype).max
    frames[:, 1, 2] = np.iinfo(dtype).min or 121
    mask = np.zeros((HEIGHT, WIDTH), "uint32")
    mask[5] = 1
    series = Series(frames, goniometer=SWEEP, saturation_value=120, pixel_mask={"threshold_1": array2d(mask)})
    daemon.send(series.start(), *series.images([0, 2]), series.end())
    verdict = daemon.verdict()
    images = dials_import(verdict)[0].imageset
    trusted = [images.get_mask(row)[0].as_numpy_array() for row in range(3)]
    assert [each.sum() for each in trusted] == [mask.size - WIDTH - 10 - 2, 0, mask.size - WIDTH - 10 - 2]
    with h5py.File(verdict["master_file"]) as master:
        assert images.get_raw_data(2)[0].as_numpy_array()[trusted[2]].sum() == master["entry/image/pixel_sum"][2]


@pytest.mark.parametrize("pose", POSES)
def test_dials_puts_the_corners_and_the_spots_where_we_do(daemon, dials_import, pose):
    fields, *placed = POSES[pose]
    verdict = daemon.record(Series(numbered_frames(2), goniometer=SWEEP, **fields))
    (experiment,) = dials_import(verdict)
    (panel,) = experiment.detector
    size_mm = np.array(panel.get_pixel_size())
    assert panel.get_image_size() == (WIDTH, HEIGHT)
    theirs_mm = [panel.get_lab_coord(size_mm * corner) for corner in CORNERS_PX]
    np.testing.assert_allclose(theirs_mm, 1e3 * TO_DIALS * corners_m(*placed), atol=1e-9)

    with h5py.File(verdict["master_file"]) as master:
        x, y, d_A = (master["entry/MX"][name][1, 0] for name in ("peakXPosRaw", "peakYPosRaw", "peakResolution"))
    ray = np.array(panel.get_lab_coord(size_mm * (x + 0.5, y + 0.5)))
    s0 = np.array(experiment.beam.get_s0())
    assert 1 / np.linalg.norm(ray / np.linalg.norm(ray) * np.linalg.norm(s0) - s0) == pytest.approx(d_A, rel=1e-5)


def axis(start, increment, direction):
    return {"start": start, "increment": increment, "direction": direction}


@pytest.mark.parametrize(
    ("count", "goniometer"),
    [
        pytest.param(4, {"omega": axis(10, 0.5, [-1, 0, 0])}, id="usual sense"),
        pytest.param(4, {"omega": axis(10, 0.5, [1, 0, 0])}, id="other sense"),
        pytest.param(4, {"omega": axis(10, 0.5, [0, -1, 0])}, id="vertical"),
        pytest.param(1, {"omega": axis(10, 0.5, [-1, 0, 0])}, id="one frame"),
        pytest.param(4, {"omega": axis(10, -0.5, [-1, 0, 0])}, id="negative step"),
        pytest.param(1, {"omega": axis(10, -0.5, [-1, 0, 0])}, id="one frame backwards"),
        pytest.param(4, {"omega": axis(90, 0, [-1, 0, 0]), "phi": axis(10, 0.5, [-0.6, 0, 0.8])}, id="phi"),
        pytest.param(4, {"omega": axis(90, 0, [-1, 0, 0]), "phi": axis(10, -0.5, [-0.6, 0, 0.8])}, id="phi backwards"),
        pytest.param(4, {"omega": axis(10, 0.5, [-1, 0, 0]), "phi": axis(40, 0, [-0.6, 0, 0.8])}, id="phi fixed"),
    ],
)
def test_dials_turns_the_sample_as_the_goniometer_did(daemon, dials_import, count, goniometer):
    (experiment,) = dials_import(daemon.record(Series(numbered_frames(count), goniometer=goniometer)))
    rotation = pytest.importorskip("scipy.spatial.transform").Rotation

    def turn(direction, angle_deg):
        return rotation.from_rotvec(np.multiply(direction, angle_deg), degrees=True).as_matrix()

    assert not experiment.is_still()
    assert experiment.scan.get_image_range() == (1, count)
    model = experiment.goniometer
    setting, fixed = (np.reshape(each, (3, 3)) for each in (model.get_setting_rotation(), model.get_fixed_rotation()))
    for row, angle_deg in zip((0, count), experiment.scan.get_oscillation_range(), strict=True):
        ours = np.eye(3)
        for each in goniometer.values():
            ours = ours @ turn(TO_DIALS * each["direction"], each["start"] + row * each["increment"])
        np.testing.assert_allclose(setting @ turn(model.get_rotation_axis_datum(), angle_deg) @ fixed, ours, atol=1e-9)


@pytest.mark.parametrize("goniometer", [None, {"omega": {"start": 30, "increment": 0}}], ids=["none", "at rest"])
def test_dials_sees_stills_as_stills(daemon, dials_import, goniometer):
    frames = numbered_frames(3)
    experiments = dials_import(daemon.record(Series(frames, goniometer=goniometer)))
    assert experiments.all_stills()
    images = [imageset.get_raw_data(row)[0] for imageset in experiments.imagesets() for row in range(len(imageset))]
    np.testing.assert_array_equal([image.as_numpy_array() for image in images], frames)


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"detector_translation": [0, 0, 0]}, "detector distance is 0"),
        ({"beam_center_x": 0, "beam_center_y": 0}, "beam centre is 0"),
        ({"incident_wavelength": 0}, "wavelength is 0"),
    ],
)
def test_unset_geometry_is_named_and_costs_only_what_needs_it(daemon, fields, named):
    frames = numbered_frames(2)
    verdict = daemon.record(Series(frames, **fields))
    assert verdict["verdict"] == "complete"
    assert any(named in warning for warning in verdict["warnings"])
    assert not geom_path(verdict["master_file"]).exists()
    with h5py.File(verdict["master_file"]) as master:
        np.testing.assert_array_equal(master["entry/data/data"], frames)
        assert "azint" not in master["entry"]
        assert master["entry/MX/nPeaks"][1] > 0
        assert "peakResolution" not in master["entry/MX"]


def test_a_sensor_thickness_in_the_wrong_unit_is_named_and_not_passed_on(daemon):
    frames = numbered_frames(2)
    verdict = daemon.record(Series(frames, goniometer=SWEEP, sensor_thickness=0.45))
    assert verdict["verdict"] == "complete"
    assert any("sensor_thickness" in warning for warning in verdict["warnings"])
    with h5py.File(verdict["master_file"]) as master:
        assert master["entry/instrument/detector/sensor_thickness"][()] == 0
        np.testing.assert_array_equal(master["entry/data/data"], frames)

    daemon.do("set", settings={"detector": {"sensor_thickness_mm": 0.75, "sensor_material": "CdTe"}})
    with h5py.File(daemon.record(Series(frames, sensor_thickness=0.45))["master_file"]) as master:
        detector = master["entry/instrument/detector"]
        assert (detector["sensor_thickness"][()], detector["sensor_material"][()]) == (pytest.approx(750e-6), b"CdTe")


@pytest.mark.parametrize("pose", POSES)
def test_the_crystfel_geometry_has_the_same_corners(daemon, pose):
    fields, *placed = POSES[pose]
    master_file = daemon.record(Series(numbered_frames(2), incident_wavelength=0.9762, **fields))["master_file"]
    geom = read_geom(master_file)
    pitch_m = 1 / float(geom["res"])
    corner = [float(geom[f"p0/corner_{name}"]) * pitch_m for name in "xy"] + [float(geom["clen"].removesuffix(" m"))]
    steps = [re.fullmatch(r"([-+.\d]+)x ([-+.\d]+)y ([-+.\d]+)z", geom[key]).groups() for key in ("p0/fs", "p0/ss")]
    np.testing.assert_allclose(corners_m(corner, *np.array(steps, float) * pitch_m), corners_m(*placed), atol=1e-9)
    assert float(geom["wavelength"].removesuffix(" A")) == 0.9762
    with h5py.File(master_file) as master:
        assert master[geom["data"]].shape == (2, int(geom["p0/max_ss"]) + 1, int(geom["p0/max_fs"]) + 1)
        assert master[geom["mask0_data"]].shape == (HEIGHT, WIDTH)
        assert {"nPeaks", "peakXPosRaw", "peakYPosRaw", "peakTotalIntensity"} <= set(master[geom["peak_list"]])


@pytest.mark.parametrize(
    ("dtype", "fields", "flags"),
    [
        ("uint16", {"saturation_value": 9000}, {"lessthan": 0, "morethan": 9000}),
        ("uint32", {}, {"lessthan": 0, "morethan": 2**31 - 128}),
        ("int16", {"error_value": -9}, {"lessthan": -32767, "morethan": 32766, "equal": -9}),
    ],
)
def test_the_crystfel_geometry_flags_invalid_values(daemon, dtype, fields, flags):
    geom = read_geom(daemon.record(Series(numbered_frames(1, dtype), **fields))["master_file"])
    assert {key[5:]: int(value) for key, value in geom.items() if key.startswith("flag_")} == flags


def test_recovery_gives_the_same_geometry_and_mask_as_closing(daemon):
    mask = np.eye(HEIGHT, WIDTH, dtype="uint32")
    closed, cut = (Series(numbered_frames(3), number, pixel_mask={"threshold_1": array2d(mask)}) for number in (1, 2))
    daemon.record(closed)
    daemon.send(cut.start(), *cut.images([0, 1]))
    until(lambda: (daemon.status()["series"] or {}).get("written") == 2)
    daemon.kill()
    run("recover", daemon.data)
    assert (daemon.data / "series_2.geom").read_text() == (daemon.data / "series_1.geom").read_text()
    with h5py.File(daemon.data / "series_2_master.h5") as master:
        np.testing.assert_array_equal(master["entry/instrument/detector/pixel_mask"], mask)


def test_the_files_keep_the_rules_of_the_xds_plugins(start_daemon):
    daemon = start_daemon({"writer.frames_per_file": 2, "mask.runs": [[0, 6, 7]]})
    sent = np.zeros((HEIGHT, WIDTH), "uint32")
    sent[0, :7] = [1, 4, 16, 1 << 6, 1 << 8, 1 << 31, 1]
    expected = sent.copy()
    expected[0, :8] = [1, 4, 16, 1 << 6 | 2, 1 << 8 | 2, 1 << 31, 1 << 8 | 1, 1 << 8 | 2]
    verdict = daemon.record(Series(numbered_frames(5), pixel_mask={"threshold_1": array2d(sent)}))
    with h5py.File(verdict["master_file"]) as master:
        detector = master["entry/instrument/detector"]
        specific = detector["detectorSpecific"]
        assert specific["pixel_mask"] == detector["pixel_mask"]
        assert isinstance(specific.get("pixel_mask", getlink=True), h5py.HardLink)
        offset = specific["pixel_mask"].id.get_offset()  # Neggia reads it with no HDF5 library
        stored = np.fromfile(verdict["master_file"], "<u4", sent.size, offset=offset)
        np.testing.assert_array_equal(stored, expected.ravel())
        assert (specific["nimages"][()], specific["ntrigger"][()]) == (5, 1)
        assert detector["x_pixel_size"][()] == detector["y_pixel_size"][()] == 75e-6
        assert not {"data", "data_000001"} & set(detector)
        assert "eiger_fw_version" not in specific
        names = []
        master.visit(names.append)
        groups = [master[name] for name in names if isinstance(master[name], h5py.Group)]
        assert {group.attrs.get_id("NX_class").get_type().get_cset() for group in groups} == {h5py.h5t.CSET_ASCII}
        for number, rows in ((1, 2), (2, 2), (3, 1)):
            data = master[f"entry/data/data_{number:06}"]
            assert (data.shape, data.maxshape, data.chunks) == ((rows, HEIGHT, WIDTH),) * 2 + ((1, HEIGHT, WIDTH),)
            filter_id, _, values, _ = data.id.get_create_plist().get_filter(0)
            assert (filter_id, values[2:]) == (32008, (2, 0, 2))
    assert {path.read_bytes()[8] for path in daemon.data.glob("*_data_*.h5")} == {0}  # the superblock's version


@pytest.mark.parametrize("masked", [[], [0, 65535, 65536, 2_000_000, 2068 * 2162 - 1]], ids=["none sent", "a few"])
def test_a_large_mask_is_always_there_and_its_zeros_take_no_room(start_daemon, masked):
    daemon = start_daemon({"analysis.azint.enabled": False, "analysis.spots.enabled": False})
    mask = np.zeros((2162, 2068), "uint32")
    mask.flat[masked] = 1
    sent = {"threshold_1": array2d(mask, "bslz4")} if masked else None
    master_file = Path(daemon.record(Series(np.ones((1, *mask.shape), "uint8"), pixel_mask=sent))["master_file"])
    assert master_file.stat().st_blocks * 512 < mask.nbytes / 8
    with h5py.File(master_file) as master:
        stored = master["entry/instrument/detector/detectorSpecific/pixel_mask"]
        assert stored.id.get_storage_size() == mask.nbytes
        np.testing.assert_array_equal(stored, mask, strict=True)


def test_fabio_reads_the_frames(start_daemon):
    fabio = pytest.importorskip("fabio")
    frames = numbered_frames(5)
    master_file = start_daemon({"writer.frames_per_file": 2}).record(Series(frames))["master_file"]
    with fabio.open(f"{master_file}::/entry/data/data") as image:
        np.testing.assert_array_equal([image.getframe(row).data for row in range(image.nframes)], frames)
    with fabio.open(master_file) as image:  # it goes on from the virtual dataset to the links, so counts them twice
        np.testing.assert_array_equal([image.getframe(row).data for row in range(5)], frames)


def test_silx_finds_the_frames_as_the_default_plot(start_daemon):
    silx_io = pytest.importorskip("silx.io")
    nxdata = pytest.importorskip("silx.io.nxdata")
    frames = numbered_frames(5)
    with silx_io.open(start_daemon({"writer.frames_per_file": 2}).record(Series(frames))["master_file"]) as master:
        plot = nxdata.get_default(master)
        assert plot.is_stack
        np.testing.assert_array_equal(plot.signal, frames)
        assert master["entry/azint/I"].shape == (5, 1000)


def test_a_start_that_says_little_still_gives_every_field_that_nxmx_requires(daemon):
    unstated = dict.fromkeys(["arm_date", "sensor_material", "sensor_thickness", "count_time", "frame_time"])
    required = {
        "": ("NXentry", "definition start_time end_time_estimated"),
        "data": ("NXdata", "data"),
        "sample": ("NXsample", "name depends_on"),
        "source": ("NXsource", "name"),
        "instrument": ("NXinstrument", "name"),
        "instrument/beam": ("NXbeam", "incident_wavelength"),
        "instrument/detector": ("NXdetector", "sensor_material sensor_thickness"),
        "instrument/detector/module": (
            "NXdetector_module",
            "data_origin data_size fast_pixel_direction slow_pixel_direction",
        ),
    }
    with h5py.File(daemon.record(Series(numbered_frames(2), goniometer=SWEEP, **unstated))["master_file"]) as master:
        for path, (nx_class, names) in required.items():
            assert master[f"entry/{path}"].attrs["NX_class"] == nx_class
            assert set(names.split()) <= set(master[f"entry/{path}"])
        for name in ("start_time", "end_time_estimated"):
            assert re.fullmatch(rb"\d{4}-\d\d-\d\dT[\d:.]+Z", master["entry"][name][()])
        detector = master["entry/instrument/detector"]
        assert detector["sensor_thickness"].attrs["units"] == "m"
        assert master["entry/instrument/beam/incident_wavelength"].attrs["units"] == "angstrom"
        assert detector["module/data_size"][()].tolist() == [HEIGHT, WIDTH]
        ends = [detector[f"module/{name}_pixel_direction"].name for name in ("fast", "slow")]
        for path in [*ends, master["entry/sample/depends_on"].asstr()[()]]:
            while path != ".":
                attributes = master[path].attrs
                assert {"transformation_type", "units", "offset"} <= set(attributes)
                assert np.linalg.norm(attributes["vector"]) == pytest.approx(1)
                path = attributes["depends_on"]
