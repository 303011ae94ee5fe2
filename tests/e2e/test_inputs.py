"""`process` and `replay` on TIFF and plain HDF5, and PONI files as pyFAI writes them."""

import struct

import h5py
import numpy as np
import pytest
from harness import as_arguments, run
from stream import FILTERS, numbered_frames

PILATUS_HEADER = """# Detector: PILATUS 100K, S/N 1-0001\r
# Pixel_size 172e-6 m x 172e-6 m\r
# Silicon sensor, thickness 0.000320 m\r
# Wavelength 0.9 A\r
# Detector_distance 0.25 m\r
# Beam_xy (40.5, 30.25) pixels\r
"""


def write_tiff(path, pages, description="", order="<"):
    """Each page is a directory, the description and one strip."""
    text = description.encode().ljust(7) + b"\0"
    data = (b"II" if order == "<" else b"MM") + struct.pack(order + "HI", 42, 8)
    for number, page in enumerate(pages, 1):
        text_at = len(data) + 2 + 8 * 12 + 4
        strip_at = text_at + len(text)
        tags = {256: page.shape[1], 257: page.shape[0], 258: 8 * page.itemsize, 262: 1, 270: text_at, 273: strip_at}
        tags |= {279: page.nbytes, 339: " uif".index(page.dtype.kind)}
        data += struct.pack(order + "H", len(tags))
        for tag, value in tags.items():
            data += struct.pack(order + "HHII", tag, *((2, len(text)) if tag == 270 else (4, 1)), value)
        data += struct.pack(order + "I", 0 if number == len(pages) else strip_at + page.nbytes)
        data += text + page.astype(page.dtype.newbyteorder(order)).tobytes()
    path.write_bytes(data)
    return path


def write_hdf5(path, frames, name="scan/frames", **options):
    with h5py.File(path, "a") as file:
        file.create_dataset(name, data=frames, **options)
    return path


@pytest.fixture
def process(tmp_path_factory):
    """Returns the report and the open master, or for exit code 1 the error."""
    masters = []

    def run_process(*inputs, settings=None, code=0):
        folder = tmp_path_factory.mktemp("out")
        done = run("process", *inputs, "-o", folder, *as_arguments(settings or {}), code=code)
        assert "TIFFRead" not in done.stderr
        if code == 1:
            assert not list(folder.iterdir())
            return done.stderr
        (name,) = folder.glob("*_master.h5")
        masters.append(h5py.File(name))
        return done.stdout, masters[-1]

    yield run_process
    for master in masters:
        master.close()


def assert_frames(master, frames, rows=slice(None)):
    assert master["entry/data/data"].dtype == frames.dtype
    assert master["entry/data/data"].shape == frames.shape
    np.testing.assert_array_equal(master["entry/data/data"][()][rows], frames[rows])


@pytest.mark.parametrize(("dtype", "order"), [("uint8", "<"), ("uint16", ">"), ("int32", ">")])
def test_a_directory_of_tiffs_is_read_in_natural_order_page_by_page(process, tmp_path, dtype, order):
    frames = numbered_frames(5, dtype)
    for name, pages in {"img_2.tif": frames[:1], "img_10.TIFF": frames[1:4], "img_11.tif": frames[4:]}.items():
        write_tiff(tmp_path / name, pages, order=order)
    (tmp_path / "._img_2.tif").write_text("left by macOS")
    report, master = process(tmp_path)
    assert_frames(master, frames)
    assert master.filename.endswith("/img_master.h5")
    assert "azimuthal integration is off" in report


def test_a_pilatus_tiff_brings_its_geometry(process, tmp_path):
    frames = numbered_frames(1, "int32")
    frames[0, 3, 3:5] = [-1, -2]
    report, master = process(write_tiff(tmp_path / "a.tif", frames, PILATUS_HEADER))
    assert "warning" not in report
    detector = master["entry/instrument/detector"]
    found = [detector[name][()] for name in ("beam_center_x", "beam_center_y", "distance", "x_pixel_size")]
    assert found == pytest.approx([40.5, 30.25, 0.25, 172e-6])
    assert master["entry/instrument/beam/incident_wavelength"][()] == pytest.approx(0.9)
    assert master["entry/image/error_pixels"][0] == 2


def test_a_bad_tiff_or_page_costs_only_its_own_frame(process, tmp_path):
    frames = numbered_frames(9)
    (tmp_path / "a_0.tif").touch()
    write_tiff(tmp_path / "a_1.tif", [frames[1], frames[2, :50], frames[3].astype("uint32"), frames[4]])
    cut = write_tiff(tmp_path / "a_2.tif", frames[5:8])
    cut.write_bytes(cut.read_bytes()[: cut.stat().st_size // 2])
    write_tiff(tmp_path / "a_3.tif", frames[8:])
    report, master = process(tmp_path, code=3)
    for cause in (
        "a_0.tif: the file is empty",
        "a_1.tif: it has 101 x 50",
        "are uint32",
        "a_2.tif: the file is cut off",
    ):
        assert cause in report
    assert_frames(master, frames, [1, 4, 5, 8])
    assert master["entry/beambroker/missing"][()].tolist() == [[0, 0], [2, 3], [6, 7]]


def test_a_stack_that_holds_only_its_first_page_is_refused(process, tmp_path):
    file = write_tiff(tmp_path / "a.tif", numbered_frames(1), "ImageJ=1.54\nimages=40\n")
    assert "only 1 of its 40" in process(file, code=1)
    write_tiff(file, numbered_frames(1), '{"shape": [40, 67, 101], "truncated": true}')
    assert "only 1 of its 40" in process(file, code=1)


def test_hdf5_stacks_and_single_images_follow_each_other_however_they_are_stored(process, tmp_path):
    frames = numbered_frames(11)
    files = [
        write_hdf5(tmp_path / "a.h5", frames[:2], chunks=(1, 67, 101), **FILTERS["lz4"]),
        write_hdf5(tmp_path / "b.h5", frames[2]),
        write_hdf5(tmp_path / "c.h5", frames[3], chunks=(67, 101), **FILTERS["bslz4"]),
        write_hdf5(tmp_path / "d.h5", frames[4:9], chunks=(3, 20, 30), compression="gzip", shuffle=True),
        write_hdf5(tmp_path / "e.h5", frames[9:].astype(">u2"), chunks=(1, 67, 101)),
    ]
    _, master = process(*files)
    assert_frames(master, frames)
    with h5py.File(files[0]) as source:
        chunk = source["scan/frames"].id.read_direct_chunk((1, 0, 0))
    assert master["entry/data/data_000001"].id.read_direct_chunk((1, 0, 0)) == chunk


def test_the_frames_of_an_hdf5_file_are_found_or_named(process, tmp_path):
    frames = numbered_frames(2)
    file = write_hdf5(write_hdf5(tmp_path / "a.h5", frames), frames[0], "mask")
    assert_frames(process(file)[1], frames)
    write_hdf5(file, frames[::-1], "darks")
    assert "/darks [2, 67, 101], /mask [67, 101], /scan/frames [2, 67, 101]" in process(file, code=1)
    assert_frames(process(f"{file}::/darks")[1], frames[::-1])
    assert "no dataset /scan; its images are /darks" in process(f"{file}::/scan", code=1)
    write_hdf5(file, frames[:1], "entry/data/data")
    assert_frames(process(file)[1], frames[:1])


def test_the_mask_of_a_master_without_frames_is_not_taken_for_one(process, tmp_path):
    file = write_hdf5(tmp_path / "a.h5", np.eye(9, dtype="uint32"), "entry/instrument/detector/pixel_mask")
    assert "no frames" in process(file, code=1)


def test_a_bad_hdf5_frame_costs_only_itself(process, tmp_path):
    frames = numbered_frames(6)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        stack = file.create_dataset("x", (4, 67, 101), "uint16", chunks=(1, 67, 101), compression="gzip")
        stack[0], stack[3] = frames[0], frames[3]
        stack.id.write_direct_chunk((1, 0, 0), b"not gzip")
    others = write_hdf5(tmp_path / "b.h5", frames[4, 1:]), write_hdf5(tmp_path / "c.h5", frames[5])
    report, master = process(tmp_path / "a.h5", *others, code=3)
    for cause in ("a.h5: cannot read the pixels", "never written", "b.h5: it has 101 x 66"):
        assert cause in report
    assert_frames(master, frames, [0, 3, 5])


def test_a_missing_hdf5_filter_is_named(process, tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        stack = file.create_dataset(
            "x", (1, 9, 9), "uint16", chunks=(1, 9, 9), compression=300, allow_unknown_filter=True
        )
        stack.id.write_direct_chunk((0, 0, 0), b"packed")
    assert "its HDF5 filter, 300" in run("process", tmp_path / "a.h5", "-o", tmp_path / "out", code=3).stdout


@pytest.mark.parametrize("write", [write_tiff, write_hdf5])
def test_negative_pixels_are_invalid_unless_a_setting_allows_them(process, tmp_path, write):
    frames = numbered_frames(1, "int16")
    frames[0, 3, 3:6] = [-1, -2, -30]
    file = write(tmp_path / "frames", frames)
    assert process(file)[1]["entry/image/error_pixels"][0] == 3
    assert process(file, settings={"detector.underload_value": -10})[1]["entry/image/error_pixels"][0] == 1


@pytest.mark.parametrize("write", [write_tiff, write_hdf5])
@pytest.mark.parametrize(
    ("stored", "extreme", "dtype"),
    [("float32", -5, "int32"), ("int64", 2**31 - 9, "int32"), ("float64", 2**32 - 1, "uint32")],
)
def test_whole_numbers_of_a_wider_type_are_converted_without_loss(process, tmp_path, write, stored, extreme, dtype):
    frames = numbered_frames(2, dtype)
    frames[0, 5, 5] = extreme
    files = [write(tmp_path / name, frame[None].astype(stored)) for name, frame in zip("ab", frames, strict=True)]
    assert_frames(process(*files)[1], frames)


@pytest.mark.parametrize("write", [write_tiff, write_hdf5])
@pytest.mark.parametrize(
    ("value", "cause"), [(0.5, "whole numbers"), (np.nan, "whole numbers"), (2**32, "cannot hold")]
)
def test_nothing_is_rounded_to_fit_a_series_of_integers(process, tmp_path, write, value, cause):
    frames = numbered_frames(3, "float64")
    frames[0, 5, 7] = value
    report, master = process(write(tmp_path / "among", frames), code=3)
    assert "among: the pixel at x 7, y 5" in report
    assert cause in report
    assert_frames(master, numbered_frames(3, "int32"), [1, 2])


@pytest.mark.parametrize("write", [write_tiff, write_hdf5])
def test_an_integer_of_more_than_32_bits_is_refused(process, tmp_path, write):
    error = process(write(tmp_path / "alone", np.full((1, 8, 9), 2**32)), code=1)
    assert "alone: the pixel at x 0, y 0 is 4294967296, which int32 cannot hold" in error


@pytest.mark.parametrize("write", [write_tiff, write_hdf5])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_frames_with_fractions_stay_floats_and_are_not_taken_for_integers(process, tmp_path, write, dtype):
    frames = numbered_frames(3, dtype) / 3
    frames[0] = 0
    frames[1, 5, 5:8] = [np.nan, -np.inf, -0.0]
    files = [write(tmp_path / name, frame[None]) for name, frame in zip("abc", frames, strict=True)]
    report, master = process(*files)
    assert master["entry/data/data"][()].tobytes() == frames.astype("float32").tobytes()
    assert "spot finding is off: it needs integer pixels" in report
    assert ("are rounded" in report) == (dtype == "float64")
    assert "MX" not in master["entry"]


def test_replay_sends_tiff_and_plain_hdf5(serve_from, tmp_path):
    frames = numbered_frames(4)
    files = write_tiff(tmp_path / "a.tif", frames[:2]), write_hdf5(tmp_path / "b.h5", frames[2:])
    verdict = serve_from("replay", files[0], f"{files[1]}::/scan/frames").verdict()
    assert verdict["verdict"] == "complete"
    with h5py.File(verdict["master_file"]) as master:
        assert_frames(master, frames)


@pytest.mark.parametrize("name", ["Pilatus100k", "Pilatus4_260k", "Eiger2_250k", "Lambda60k"])
def test_every_version_of_a_poni_file_gives_pyfais_geometry(process, tmp_path, name):
    pyfai = pytest.importorskip("pyFAI")
    from pyFAI.geometry import Geometry

    detector = pyfai.detector_factory(name)
    theirs = Geometry(0.2, 0.004, 0.007, 0.1, -0.05, 0.3, detector=detector, wavelength=1e-10)
    theirs.save(str(tmp_path / "saved.poni"))
    saved = (tmp_path / "saved.poni").read_text()
    pose = saved[saved.index("Distance:") :]
    older = [
        f"poni_version: 2\nDetector: {name}\nDetector_config: {{}}\n{pose}",
        f"PixelSize1: {detector.pixel1}\nPixelSize2: {detector.pixel2}\n{pose}",
    ]
    q = theirs.center_array(unit="q_A^-1")
    image = write_hdf5(tmp_path / "q.h5", np.ones(q.shape, "uint8"))
    for text in [saved, *older]:
        (tmp_path / "a.poni").write_text(text)
        settings = {"geometry.poni_file": str(tmp_path / "a.poni"), "analysis.spots.enabled": False}
        profile = process(image, settings=settings)[1]["entry/azint"]
        centres = profile["q"][()].astype(float)
        step = (centres[-1] - centres[0]) / (len(centres) - 1)
        counted = q[detector.mask == 0] if "Detector:" in text else q
        expected, _ = np.histogram(counted, len(centres), (centres[0] - step / 2, centres[-1] + step / 2))
        assert profile["count"][0].sum() > 0.99 * counted.size
        assert np.abs(profile["count"][0] - expected).sum() < 0.002 * q.size


@pytest.mark.parametrize("dataset", ["", "::/imageseries/images"])
def test_ceria_is_read_from_its_own_file(process, real_data, dataset):
    folder = real_data / "ceria-powder"
    report, master = process(
        f"{folder}/ceria.hdf5{dataset}", settings={"geometry.poni_file": str(folder / "ceria.poni")}
    )
    assert "is off" not in report
    with h5py.File(folder / "ceria.hdf5") as file:
        np.testing.assert_array_equal(master["entry/data/data"], file["imageseries/images"])
    strongest_q = master["entry/azint/q"][np.nanargmax(master["entry/azint/I"][0])]
    assert strongest_q == pytest.approx(2 * np.pi * np.sqrt(3) / 5.4116, abs=0.01)  # the 111 ring
