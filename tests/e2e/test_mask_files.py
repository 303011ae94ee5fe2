"""A mask file masks the pixels that its author marked, or is refused with the cause."""

import h5py
import numpy as np
import pytest
from harness import as_arguments, process, run
from stream import numbered_frames
from test_commands import write_cbf

Image = pytest.importorskip("PIL.Image")

DETECTOR = "entry/instrument/detector"
MASK = np.random.default_rng(1).random((67, 101)) < 0.1
BITS = MASK.astype("uint8")
PHOTOMETRIC, DESCRIPTION, SOFTWARE = 262, 270, 305


def masked_by(folder, source):
    frames = write_cbf(folder / "frame.cbf", numbered_frames(1, "int32")[0])
    return process(folder / "out", frames, settings={"mask.files": [str(source)]})[DETECTOR]["pixel_mask"][()] != 0


def with_palette(indices, *colours):
    image = Image.fromarray(indices)
    image.putpalette([component for colour in colours for component in colour])
    return image


def coloured(masked, other):
    return Image.fromarray(np.where(MASK[..., None], masked, other).astype("uint8"))


def white_is_zero(stored, **tags):
    """Pillow inverts what it saves so."""
    return Image.fromarray(255 - stored), {"tiffinfo": {PHOTOMETRIC: 0}, **tags}


BLACK, WHITE, RED, BLUE = (0, 0, 0), (255, 255, 255), (255, 0, 0), (0, 0, 255)
IMAGEJ = {"description": "ImageJ=1.54f\n"}
PICTURES = {
    "inverted palette.tif": (with_palette(1 - BITS, WHITE, BLACK), {}),
    "inverted ramp.tif": (with_palette(255 * (1 - BITS), *[(255 - i,) * 3 for i in range(256)]), {}),
    "red on black.tif": (with_palette(BITS, BLACK, RED), {}),
    "ImageJ's colours.tif": (with_palette(BITS, BLUE, RED), IMAGEJ),
    "ImageJ's inverting table.tif": white_is_zero(255 * BITS, **IMAGEJ),
    "tifffile's white-is-zero.tif": white_is_zero(255 * BITS, software="tifffile.py"),
    "white-is-zero that stores 0 and 1.tif": white_is_zero(BITS),
    "white-is-zero that shows 0 and 1.tif": white_is_zero(255 - BITS),
    "1 bit.png": (Image.fromarray(MASK), {}),
    "8 bits.png": (Image.fromarray(BITS), {}),
    "16 bits.png": (Image.fromarray(MASK.astype("uint16")), {}),
    "inverted palette.png": (with_palette(1 - BITS, WHITE, BLACK), {}),
    "blue on black.png": (coloured(BLUE, BLACK), {}),
    "opaque.png": (coloured((*WHITE, 255), (*BLACK, 255)), {}),
    "grey and alpha.png": (coloured((255, 255), (0, 0)), {}),
}
AMBIGUOUS = {
    "white-is-zero.tif": (*white_is_zero(255 * BITS), "white-is-zero"),
    "no black.tif": (with_palette(BITS, BLUE, RED), {}, "its palette does not show"),
    "no black.png": (coloured(RED, BLUE), {}, "its colours do not show"),
    "black on transparent.png": (coloured((*BLACK, 255), (*BLACK, 0)), {}, "transparency"),
}


@pytest.mark.parametrize("name", PICTURES)
def test_a_picture_masks_what_its_author_marked(tmp_path, name):
    image, options = PICTURES[name]
    image.save(tmp_path / name, **options)
    np.testing.assert_array_equal(masked_by(tmp_path, tmp_path / name), MASK)


@pytest.mark.parametrize("name", AMBIGUOUS)
def test_a_picture_that_can_be_read_two_ways_is_refused(tmp_path, name):
    image, options, cause = AMBIGUOUS[name]
    image.save(tmp_path / name, **options)
    message = run("check-config", *as_arguments({"mask.files": [str(tmp_path / name)]}), code=1).stderr
    assert cause in message.partition(f"{name}: ")[2]


@pytest.mark.parametrize(("kind", "name"), [("fit2dmask", "a.msk"), ("cbf", "a.cbf"), ("cbf", "a.cbf.gz")])
def test_a_mask_is_read_as_fabio_wrote_it(tmp_path, kind, name):
    image = pytest.importorskip("fabio").factory(f"{kind}image")
    image.data = MASK.astype("int32")
    image.write(str(tmp_path / name))
    np.testing.assert_array_equal(masked_by(tmp_path, tmp_path / name), MASK)


@pytest.mark.parametrize("dtype", ["uint32", "int32", "int64", "uint64"])
def test_a_pixel_mask_masks_the_same_pixels_in_its_series_and_as_a_file(tmp_path, dtype):
    bits = np.zeros((2, *MASK.shape), "uint32")
    bits[0, 5, :4] = [1, 1 << 31, 1 << 31 | 4, 1 << 16]
    bits[1, 6, :2] = [256, 1 << 30]
    with h5py.File(tmp_path / "in.nxs", "w") as file:
        file["entry/data/data"] = numbered_frames(1)
        file[f"{DETECTOR}/pixel_mask"], file[f"{DETECTOR}/pixel_mask_2"] = bits.astype(dtype)
    assert process(tmp_path / "own", tmp_path / "in.nxs")["entry/image/masked_pixels"][0] == 3
    assert np.argwhere(masked_by(tmp_path, tmp_path / "in.nxs")).tolist() == [[5, 0], [5, 2], [6, 0]]
