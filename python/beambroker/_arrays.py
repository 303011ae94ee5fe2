"""Stream V2's arrays."""

import io
from typing import Any

import cbor2
import numpy as np
import numpy.typing as npt

from ._replies import Error

_ROW_MAJOR_TAG = 40
_TYPES = {64: "u1", 69: "<u2", 70: "<u4", 72: "i1", 77: "<i2", 78: "<i4", 85: "<f4"}
# HDF5's filter number and options. The codec is bitshuffle's second option.
_FILTERS = {"bslz4": (32008, (0, 2)), "bszstd": (32008, (0, 3)), "lz4": (32004, (0,))}


def decode_array(array: cbor2.CBORTag) -> npt.NDArray[Any]:
    """A new, writable array of the sender's own type."""
    if array.tag != _ROW_MAJOR_TAG or array.value[1].tag not in _TYPES:
        raise Error("an image is of a kind that this version of the package does not know")
    shape, typed = array.value
    pixels = np.empty(shape, _TYPES[typed.tag])
    if isinstance(typed.value, bytes):
        _require_size(pixels, len(typed.value))
        pixels[...] = np.frombuffer(typed.value, pixels.dtype).reshape(shape)
    else:
        encoding, _, chunk = typed.value.value
        _decompress(chunk, encoding, pixels)
    return pixels


def _require_size(pixels: npt.NDArray[Any], size: int) -> None:
    if size != pixels.nbytes:
        raise Error(f"an image of {pixels.shape} {pixels.dtype} has {size} bytes instead of {pixels.nbytes}")


def _decompress(chunk: bytes, encoding: str, pixels: npt.NDArray[Any]) -> None:
    """A chunk is in the form of an HDF5 filter, so the reference filters read it from a file in memory."""
    # They take long to import, and a script that only sends commands does without them.
    import h5py
    import hdf5plugin  # noqa: F401 (registers the filters)

    if encoding not in _FILTERS:
        raise Error(f"an image has the encoding {encoding!r}, which this version of the package does not know")
    _require_size(pixels, int.from_bytes(chunk[:8], "big"))  # HDF5 would trust it
    number, options = _FILTERS[encoding]
    try:
        with h5py.File(io.BytesIO(), "w") as file:
            layout = {"chunks": pixels.shape, "compression": number, "compression_opts": options}
            dataset = file.create_dataset("image", pixels.shape, pixels.dtype, **layout)
            dataset.id.write_direct_chunk((0,) * pixels.ndim, chunk)
            dataset.id.close()  # Until it is opened anew, it may be read as if it had no filter.
            file["image"].read_direct(pixels)
    except (OSError, ValueError) as error:
        raise Error(f"cannot decode an image in {encoding}: {error}") from error
