"""The messages of cameras, as their senders word them."""

import json

import numpy as np

FORMS = ["array-1.0", "chunk-1.0", "adzmq", "old adzmq", "maxiv"]


def text(fields):
    return json.dumps(fields).encode()


def frames_of(count, dtype="uint16", shape=(23, 37)):
    """Noise, with the frame's number in its first pixel."""
    frames = np.random.default_rng(count).poisson(50.0, (count, *shape)).astype(dtype)
    frames[:, 0, 0] = np.arange(count)
    return frames


def image(form, number, pixels, blob=None, keys=None, **fields):
    """`keys` go where the form has room for them."""
    shape = list(pixels.shape)
    head = {"htype": "array-1.0", "type": pixels.dtype.name, "shape": shape, "frame": number}
    head |= {
        "array-1.0": keys or {},
        "chunk-1.0": {"htype": "chunk-1.0", "shape": shape[::-1], **(keys or {})},
        "adzmq": {"timeStamp": 1e9 + number / 4, "encoding": "", "ndattr": keys or {}},
        "old adzmq": {"htype": ["array-1.0"], "shape": shape[::-1], "ndattr": keys or {}},
        "maxiv": {"htype": "image", "compression": "none", **(keys or {})},
    }[form]
    return [text(head | fields), pixels.tobytes() if blob is None else blob]


def images(form, frames, first=0, lost=()):
    return [image(form, first + row, pixels) for row, pixels in enumerate(frames) if row not in lost]


def announced(frames, name="", metadata=None, first=0, first_message=0):
    """A series in MAX IV's form."""
    header = [text({"htype": "header", "msg_number": first_message, "filename": name})]
    return [
        header + ([] if metadata is None else [text(metadata)]),
        *(image("maxiv", first + row, pixels, msg_number=first_message + 1 + row) for row, pixels in enumerate(frames)),
        [text({"htype": "series_end", "msg_number": first_message + len(frames) + 1})],
    ]


def printed_by_adzmq(number, pixels, attributes=None, packed=None, encoding="", htype=b'"array-1.0"'):
    """A frame with ADZMQ's own spacing. Each attribute is the bytes that it prints, or None where it prints nothing.

    It always sends as many bytes as the pixels have, so packed ones are followed by what was in the buffer before.
    """
    listed = (
        b"" if value is None else b'"%s":%s' % (name.encode(), value) for name, value in (attributes or {}).items()
    )
    shape = pixels.shape[::-1] if htype.startswith(b"[") else pixels.shape
    head = b'{"htype":%s, "type":"%s", "shape":[%d,%d], ' % (htype, pixels.dtype.name.encode(), *shape)
    head += b'"frame":%d, "timeStamp":%.17g, "encoding":"%s", ' % (number, 1e9 + number / 10, encoding.encode())
    stale = np.random.default_rng(number).bytes(pixels.nbytes)
    blob = pixels.tobytes() if packed is None else (packed + stale)[: pixels.nbytes]
    return [head + b'"ndattr":{%s}}' % b",".join(listed), blob]
