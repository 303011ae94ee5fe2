"""A DECTRIS Stream V2 sender. Chunks are compressed by the reference HDF5 plugins."""

import datetime
import io
import struct
import uuid

import cbor2
import h5py
import hdf5plugin
import numpy as np
import pytest

TAGS = {"uint8": 64, "uint16": 69, "uint32": 70, "int8": 72, "int16": 77, "int32": 78, "float32": 85}
FILTERS = {
    "bslz4": {"compression": hdf5plugin.BSHUF_ID, "compression_opts": (0, 2)},
    "bszstd": {"compression": hdf5plugin.BSHUF_ID, "compression_opts": (0, 3, 3)},
    "lz4": {"compression": hdf5plugin.LZ4_ID, "compression_opts": (0,)},
}


def compress(pixels, encoding):
    if not h5py.h5z.filter_avail(FILTERS[encoding]["compression"]):
        pytest.skip(f"this h5py has no {encoding} plugin")
    with h5py.File(io.BytesIO(), "w") as file:
        dataset = file.create_dataset("x", data=pixels, chunks=pixels.shape, **FILTERS[encoding])
        skipped, chunk = dataset.id.read_direct_chunk((0, 0))
    if skipped or (encoding == "bszstd" and chunk[16:20] != b"\x28\xb5\x2f\xfd"):
        pytest.skip(f"this h5py's plugin has no {encoding}")
    return chunk


def decompress(array):
    """The pixels of a bslz4 array in a message."""
    shape, typed = array.value
    dtype = next(name for name, tag in TAGS.items() if tag == typed.tag)
    with h5py.File(io.BytesIO(), "w") as file:
        dataset = file.create_dataset("x", shape, dtype, chunks=tuple(shape), **FILTERS["bslz4"])
        dataset.id.write_direct_chunk((0, 0), typed.value.value[2])
        dataset.id.close()
        return file["x"][()]


def array2d(pixels, encoding="raw", chunk=None):
    if encoding == "raw":
        payload = pixels.tobytes()
    else:
        modifier = 0 if encoding == "lz4" else pixels.itemsize
        payload = cbor2.CBORTag(56500, [encoding, modifier, chunk or compress(pixels, encoding)])
    return cbor2.CBORTag(40, [list(pixels.shape), cbor2.CBORTag(TAGS[pixels.dtype.name], payload)])


def encode(fields):
    return b"\xd9\xd9\xf7" + cbor2.dumps({key: value for key, value in fields.items() if value is not None})


def numbered_frames(count, dtype="uint16", shape=(67, 101)):
    """Noise, with the frame's number in its first pixel and one spot that moves with it."""
    frames = np.random.default_rng(count).poisson(1.0, (count, *shape)).astype(dtype)
    for number, frame in enumerate(frames):
        frame[0, 0] = number % 100
        x = spot_x(number)
        frame[29:32, x - 1 : x + 2] = 100
    return frames


def spot_x(number):
    return 10 + number % 80


class Series:
    def __init__(self, frames, series_id=7, encoding="bslz4", **start_fields):
        self.frames = frames
        self.encoding = encoding
        self.key = {"series_id": series_id, "series_unique_id": uuid.uuid4().hex}
        self.start_fields = start_fields

    def start(self):
        height, width = self.frames[0].shape
        fields = {
            "arm_date": datetime.datetime(2024, 5, 6, 7, 8, 9, tzinfo=datetime.timezone.utc),
            "number_of_images": len(self.frames),
            "image_size_x": width,
            "image_size_y": height,
            "image_dtype": self.frames[0].dtype.name,
            "channels": ["threshold_1"],
            "beam_center_x": 40.25,
            "beam_center_y": 20.5,
            "detector_translation": [0.003, 0.0015, -0.05],
            "pixel_size_x": 75e-6,
            "pixel_size_y": 75e-6,
            "sensor_material": "Si",
            "sensor_thickness": 450e-6,
            "incident_wavelength": 1,
            "count_time": 0.009,
            "frame_time": 0.01,
        }
        return encode({"type": "start", **self.key, **fields, **self.start_fields})

    def image(self, number, **fields):
        usual = {"image_id": number, "start_time": [number, 100], "real_time": [9, 1000]}
        if "data" not in fields:
            usual["data"] = {"threshold_1": array2d(self.frames[number], self.encoding)}
        return encode({"type": "image", **self.key, **usual, **fields})

    def images(self, numbers):
        return [self.image(number) for number in numbers]

    def end(self):
        return encode({"type": "end", **self.key})

    def messages(self):
        return [self.start(), *self.images(range(len(self.frames))), self.end()]


def accept_as_push(server):
    """A plain connection that has greeted as ZeroMQ's PUSH does, for sending what that would not."""
    peer, _ = server.accept()
    ready = b"\5READY\x0bSocket-Type\0\0\0\4PUSH"
    peer.sendall(b"\xff" + bytes(8) + b"\x7f\3\0" + b"NULL".ljust(52, b"\0"))
    heard = b""
    while b"PULL" not in heard:
        heard += peer.recv(1000)
    peer.sendall(bytes([4, len(ready)]) + ready)
    return peer


def on_the_wire(message):
    return b"\2" + struct.pack(">Q", len(message)) + message


def kept_messages(path):
    """The entries of a rejected or recovery file."""
    return cbor2.loads(b"\x9f" + path.read_bytes() + b"\xff")
