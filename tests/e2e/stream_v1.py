"""A DECTRIS Stream V1 sender. A message is a list of parts."""

import json

import numpy as np
from stream import compress


def part(**fields):
    return json.dumps(fields, sort_keys=True).encode()


def array_parts(htype, values):
    return [part(htype=htype, shape=values.shape[::-1], type=values.dtype.name), values.tobytes()]


def literal_block(data):
    """Any bytes as one LZ4 block."""
    extra = len(data) - 15
    return b"\xf0" + b"\xff" * (extra // 255) + bytes([extra % 255]) + data


def shuffled(pixels):
    """bitshuffle with its usual block, and no compression."""
    elements = pixels.reshape(-1, 1).view("uint8")
    whole = elements[: len(elements) // 8 * 8]
    step = 8192 // pixels.itemsize
    blocks = (np.unpackbits(whole[at : at + step], axis=1, bitorder="little") for at in range(0, len(whole), step))
    planes = b"".join(np.packbits(bits.T, axis=1, bitorder="little").tobytes() for bits in blocks)
    return planes + elements[len(whole) :].tobytes()


def blob(pixels, encoding):
    """The encoding's name in V1, and the bytes."""
    bits = 8 * pixels.itemsize
    if encoding in ("bslz4", "bszstd"):
        return f"bs{bits}-{encoding[2:]}<", compress(pixels, encoding)
    if encoding == "lz4":
        block = compress(pixels, "lz4")[16:]
        return "lz4<", literal_block(block) if len(block) == pixels.nbytes else block
    return {
        "raw": lambda: ("<", pixels.tobytes()),
        "big-endian": lambda: (">", pixels.byteswap().tobytes()),
        "shuffled": lambda: (f"bs{bits}<", shuffled(pixels)),
        "framed lz4": lambda: ("lz4<", compress(pixels, "lz4")),
    }[encoding]()


class SeriesV1:
    def __init__(self, frames, series_id=7, encoding="bslz4", detail="basic", arrays=(), appendix=None, **settings):
        self.frames = frames
        self.id = series_id
        self.encoding = encoding
        self.detail = detail
        self.extra_parts = [*arrays, *([] if appendix is None else [appendix])]
        self.settings = settings

    def start(self):
        height, width = self.frames[0].shape
        usual = {
            "x_pixels_in_detector": width,
            "y_pixels_in_detector": height,
            "nimages": len(self.frames),
            "ntrigger": 1,
            "trigger_mode": "ints",
            "beam_center_x": 40.25,
            "beam_center_y": 20.5,
            "detector_distance": 0.05,
            "x_pixel_size": 75e-6,
            "y_pixel_size": 75e-6,
            "sensor_material": "Si",
            "sensor_thickness": 450e-6,
            "wavelength": 1.0,
            "count_time": 0.009,
            "frame_time": 0.01,
        }
        settings = [] if self.detail == "none" else [part(**usual | self.settings)]
        return [part(htype="dheader-1.0", series=self.id, header_detail=self.detail), *settings, *self.extra_parts]

    def image(self, number, **description):
        pixels = self.frames[number]
        encoding, data = blob(pixels, self.encoding)
        usual = {"shape": pixels.shape[::-1], "type": pixels.dtype.name, "encoding": encoding, "size": len(data)}
        start_ns = 10**14 + number * 10**7
        return [
            part(htype="dimage-1.0", series=self.id, frame=number, hash=""),
            part(htype="dimage_d-1.0", **usual | description),
            data,
            part(htype="dconfig-1.0", start_time=start_ns, stop_time=start_ns + 9 * 10**6, real_time=9 * 10**6),
        ]

    def end(self):
        return [part(htype="dseries_end-1.0", series=self.id)]

    def messages(self):
        return [self.start(), *map(self.image, range(len(self.frames))), self.end()]
