"""Frames as beamlines and image programs save them: EDF, NeXus that is not NXmx, and the layouts of tomography."""

import gzip
import json

import h5py
import numpy as np
import pytest
from harness import process, run
from stream import numbered_frames
from test_inputs import assert_frames, write_hdf5, write_tiff
from test_tomography import DARKS, FLATS, plan, scan

ANGLES = np.arange(60) * 3.0
KEYS = [2] * DARKS + [1] * FLATS + [0] * len(ANGLES)
SLICES = {"analysis.tomography.enabled": True}


def edf_image(frame, **fields):
    kind = {"uint16": "UnsignedShort", "int32": "SignedInteger", "float32": "FloatValue"}[frame.dtype.name]
    fields |= {"ByteOrder": "HighByteFirst", "DataType": kind, "Dim_1": frame.shape[1], "Dim_2": frame.shape[0]}
    text = "{\n" + "".join(f"{key} = {value} ;\n" for key, value in (fields | {"Size": frame.nbytes}).items())
    return text.ljust(510).encode() + b"}\n" + frame.astype(frame.dtype.newbyteorder(">")).tobytes()


def group(parent, name, nx_class, **members):
    made = parent.create_group(name)
    made.attrs["NX_class"] = nx_class
    for key, value in members.items():
        made[key] = value[0] if isinstance(value, tuple) else value
        if isinstance(value, tuple):
            made[key].attrs["units"] = value[1]
    return made


def geometry_of(master):
    detector = master["entry/instrument/detector"]
    names = ("beam_center_x", "beam_center_y", "distance", "x_pixel_size")
    return [master["entry/instrument/beam/incident_wavelength"][()], *(detector[name][()] for name in names)]


def assert_scan(master, frames):
    np.testing.assert_array_equal(master["entry/data/data"], frames)
    assert master["entry/data/image_key"][()].tolist() == KEYS
    assert master["entry/data/rotation_angle"][DARKS + FLATS :] == pytest.approx(ANGLES)


def test_a_directory_of_edf_files_that_fabio_wrote(tmp_path):
    edf = pytest.importorskip("fabio.edfimage")
    frames = numbered_frames(4, "int32")
    edf.EdfImage(frames[0]).write(str(tmp_path / "a_9.edf"))
    several = edf.EdfImage(frames[1])
    several.append_frame(data=frames[2])
    several.write(str(tmp_path / "a_10.edf"))
    (tmp_path / "a_11.edf.gz").write_bytes(gzip.compress(edf_image(frames[3])))
    with process(tmp_path / "out", tmp_path) as master:
        assert master.filename.endswith("/a_master.h5")
        assert_frames(master, frames)


@pytest.mark.parametrize(("dtype", "dummy"), [("uint16", 77), ("float32", -10)])
def test_an_edf_brings_its_geometry_and_its_dummy(tmp_path, dtype, dummy):
    frame = np.full((67, 101), 5.5).astype(dtype)
    frame[3:60:7, 3] = dummy
    fields = {"WaveLength": 1.5e-10, "SampleDistance": "2 m", "PSize_1": 172e-6, "PSize_2": 172e-6, "Dummy": dummy}
    (tmp_path / "a.edf").write_bytes(edf_image(frame, **fields, Center_1=50, Center_2=40, Offset_2=10))
    with process(tmp_path / "out", tmp_path / "a.edf") as master:
        assert geometry_of(master) == pytest.approx([1.5, 50, 30, 2, 172e-6])
        if dtype == "float32":
            np.testing.assert_array_equal(master["entry/data/data"][0], np.where(frame == dummy, np.nan, frame))
        else:
            assert master["entry/image/error_pixels"][0] == (frame == dummy).sum()


def test_an_edf_that_is_cut_off_keeps_its_whole_images(tmp_path):
    frames = numbered_frames(3)
    (tmp_path / "a.edf").write_bytes(b"".join(map(edf_image, frames))[:-9])
    assert "cut off" in run("process", tmp_path / "a.edf", "-o", tmp_path, code=3).stdout
    with h5py.File(tmp_path / "a_master.h5") as master:
        np.testing.assert_array_equal(master["entry/data/data"][:2], frames[:2])


@pytest.mark.parametrize("shape", [(67, 101), (1, 67, 101)])
def test_a_detector_without_nxdata_brings_its_mask(tmp_path, shape):
    frames = numbered_frames(2, "int16")
    mask = np.zeros((67, 101), "uint32")
    mask[4], mask[5], mask[6] = 1, 1 << 31, 1 << 31 | 4
    with h5py.File(tmp_path / "a.nxs", "w") as file:
        instrument = group(group(file, "entry", "NXentry"), "instrument", "NXinstrument")
        size = (55.0, "micrometers")
        stored = mask.view("int32").reshape(shape)
        group(
            instrument, "detector", "NXdetector", data=frames, pixel_mask=stored, x_pixel_size=size, y_pixel_size=size
        )
    with process(tmp_path / "out", tmp_path / "a.nxs") as master:
        assert_frames(master, frames)
        np.testing.assert_array_equal(master["entry/instrument/detector/pixel_mask"], mask)
        assert master["entry/instrument/detector/x_pixel_size"][()] == pytest.approx(55e-6)


def write_nxsas(path, monochromator, **detector):
    with h5py.File(path, "w") as file:
        entry = group(file, "entry", "NXentry", definition="NXsas")
        instrument = group(entry, "instrument", "NXinstrument")
        group(instrument, "monochromator", "NXmonochromator", **monochromator)
        frame = group(instrument, "detector", "NXdetector", data=numbered_frames(1)[0], **detector)["data"]
        group(entry, "data", "NXdata", data=frame)
    return path


@pytest.mark.parametrize("monochromator", [{"wavelength": (0.1, "nm")}, {"energy": (12.39842, "keV")}])
def test_nxsas_has_its_wavelength_in_the_monochromator(tmp_path, monochromator):
    lengths = {"x_pixel_size": 0.1, "y_pixel_size": 0.1, "distance": 900, "beam_center_x": 4, "beam_center_y": 3}
    file = write_nxsas(tmp_path / "a.nxs", monochromator, **{key: (value, "mm") for key, value in lengths.items()})
    with process(tmp_path / "out", file) as master:
        assert geometry_of(master) == pytest.approx([1, 40, 30, 0.9, 1e-4])

    # Without units, the centre could be in pixels or in millimetres.
    with process(tmp_path / "bare", write_nxsas(tmp_path / "b.nxs", monochromator, **lengths)) as master:
        assert geometry_of(master) == pytest.approx([1, 0, 0, 0.9, 1e-4])
        assert "azint" not in master["entry"]


def test_frames_get_the_description_of_their_own_detector(tmp_path):
    frames = numbered_frames(4)
    with h5py.File(tmp_path / "a.nxs", "w") as file:
        entry = group(file, "entry", "NXentry")
        entry.attrs["default"] = "waxs"
        instrument = group(entry, "instrument", "NXinstrument")
        for name, stack, distance in (("saxs", frames[:2], 5.0), ("waxs", frames[2:], 0.2)):
            group(
                entry, name, "NXdata", data=group(instrument, name, "NXdetector", data=stack, distance=distance)["data"]
            )
    with process(tmp_path / "default", tmp_path / "a.nxs") as master:
        assert_frames(master, frames[2:])
        assert master["entry/instrument/detector/distance"][()] == pytest.approx(0.2)
        assert any(b"/entry/saxs" in warning for warning in master["entry/beambroker/warnings"])
    with process(tmp_path / "named", f"{tmp_path}/a.nxs::/entry/saxs") as master:
        assert_frames(master, frames[:2])
        assert master["entry/instrument/detector/distance"][()] == pytest.approx(5)


def test_a_scan_with_a_detector_that_has_no_data(tmp_path):
    frames = scan(ANGLES, 62)
    absent = h5py.ExternalLink("absent.h5", "/data")
    with h5py.File(tmp_path / "a.nxs", "w") as file:
        entry = group(file, "entry", "NXentry")
        entry.attrs["default"] = "Counters"
        instrument = group(entry, "instrument", "NXinstrument")
        theta = np.r_[np.zeros(DARKS + FLATS), ANGLES]
        for name, data, keys in (("Counters", absent, np.zeros(len(KEYS), int)), ("imaging", frames, KEYS)):
            group(instrument, name, "NXdetector", data=data, image_key=keys)
            plot = group(entry, name, "NXdata", data=data, theta_value=theta, theta_value_set=absent)
            plot.attrs.update(signal="data", axes=["theta_value_set", ".", "."])
    with process(tmp_path / "out", tmp_path / "a.nxs") as master:
        assert_scan(master, frames)


def test_frames_keys_and_angles_can_be_named(tmp_path):
    frames = scan(ANGLES, 62)
    file = write_hdf5(write_hdf5(write_hdf5(tmp_path / "a.h5", frames, "x"), frames[:2], "y"), KEYS, "keys")
    motors = write_hdf5(write_hdf5(tmp_path / "motors.h5", ANGLES, "turn"), ANGLES[1:], "short")
    arguments = [f"{file}::/x", "--image-keys", "/keys", "--angles"]
    with process(tmp_path / "out", *arguments, f"{motors}::/turn") as master:
        assert_scan(master, frames)
    for name, cause in (
        (f"{motors}::/short", "59 angles, but there are 65 frames"),
        ("/x", "no list of numbers at /x"),
    ):
        assert cause in run("process", *arguments, name, "-o", tmp_path / "bad", code=1).stderr


@pytest.mark.parametrize("write", [write_tiff, write_hdf5])
@pytest.mark.parametrize(("dtype", "offset"), [("float32", 0.25), ("float64", 0), ("int32", 0)])
def test_darks_and_flats_may_have_another_type_than_the_projections(tmp_path, write, dtype, offset):
    frames = scan(ANGLES, 62)
    references = frames[: DARKS + FLATS].astype(dtype) + offset
    files = write(tmp_path / "references", references), write(tmp_path / "projections", frames[DARKS + FLATS :])
    with process(tmp_path / "out", *files, "--scan-plan", json.dumps(plan(60)), settings=SLICES) as master:
        assert_scan(master, np.concatenate([references, frames[DARKS + FLATS :]]))


@pytest.mark.parametrize("rows", [1, 4])
@pytest.mark.parametrize("order", ["theta:y:x", "y:theta:x", "unnamed sinograms"])
def test_data_exchange_in_either_order_with_float_references(tmp_path, order, rows):
    frames = scan(ANGLES, 62, rows=rows).astype("float32")
    frames[: DARKS + FLATS] += 0.5
    dark, white, data = np.split(frames, [DARKS, DARKS + FLATS])
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for name, stack in {"data_dark": dark, "data_white": white, "data": data.astype("uint16")}.items():
            stored = stack if order == "theta:y:x" else stack.swapaxes(0, 1)
            dataset = file.create_dataset(f"exchange/{name}", data=stored, compression="gzip")
            if ":" in order:
                dataset.attrs["axes"] = order
        file["exchange/theta"] = ANGLES
    with process(tmp_path / "out", tmp_path / "a.h5") as master:
        assert_scan(master, frames)


def test_a_stack_of_one_row_is_found(tmp_path):
    frames = scan(ANGLES, 62, rows=1)
    file = write_hdf5(tmp_path / "a.h5", frames)
    with process(tmp_path / "out", file, "--scan-plan", json.dumps(plan(60)), settings=SLICES) as master:
        assert_scan(master, frames)


@pytest.mark.parametrize("description", ["ImageJ=1.54\nimages=4\n", '{"shape": [4, 67, 101], "truncated": true}'])
def test_a_tiff_that_describes_only_its_first_page_has_the_others_after_it(tmp_path, description):
    frames = numbered_frames(4)
    file = write_tiff(tmp_path / "a.tif", frames[:1], description, order=">")
    file.write_bytes(file.read_bytes() + frames[1:].astype(">u2").tobytes())
    with process(tmp_path / "out", file) as master:
        assert_frames(master, frames)
    file.write_bytes(file.read_bytes()[:-1])
    assert "cut off" in run("process", file, "-o", tmp_path / "cut", code=3).stdout


@pytest.mark.parametrize(
    ("file", "name"),
    [
        ("lyso_0.5M_0001.tif", "lyso_0_5M"),
        ("lyso_0.125.tif", "lyso_0_125"),
        ("lyso_1.5mg.ome.tif", "lyso_1_5mg"),
        ("scan.0001.tif", "scan"),
    ],
)
def test_a_point_in_a_files_name_does_not_end_it(tmp_path, file, name):
    with process(tmp_path / "out", write_tiff(tmp_path / file, numbered_frames(1))) as master:
        assert master.filename.endswith(f"/{name}_master.h5")
