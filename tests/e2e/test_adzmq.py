"""areaDetector's ADZMQ, which escapes nothing in its header, and pads compressed arrays to their full length."""

import io
import json
import zlib

import h5py
import hdf5plugin
import numpy as np
import pytest
from camera import frames_of, image, printed_by_adzmq
from harness import assert_rows
from stream import compress, kept_messages

TEXTS = [
    r"D:\data\scan",
    r"D:\new\table",
    r"\\server\u00e9\b",
    "D:\\data\\",
    '5" disk',
    'say "a","b" twice',
    '"',
    '""',
    ",",
    "}}",
    "",
    "nan",
    "line\nbreak\ttab\x01",
    "5 µm, 1 Å",
    '{"x":"y","z":"w"}',
    '["a",{"b":1,"c":"d\\""}]',
    '"ndattr":{}}',
]


def record(daemon, messages):
    run_id = daemon.do("prepare", frames=len(messages))["run_id"]
    daemon.send(*messages)
    return daemon.do("wait", run_id=run_id, timeout_s=20)["series"]


def headers_kept(daemon, attributes, **options):
    """Records a frame for each set of attributes, and gives what the master has of each header."""
    frames = frames_of(len(attributes))
    series = record(daemon, [printed_by_adzmq(i + 1, frames[i], each, **options) for i, each in enumerate(attributes)])
    assert series["verdict"] == "complete"
    assert_rows(series, frames)
    with h5py.File(series["master_file"]) as master:
        return [json.loads(text) for text in master["entry/frames/user_data"]]


def quoted(text, encoding="utf-8"):
    return b'"%s"' % text.encode(encoding)


def test_texts_keep_their_values_wherever_they_stand(daemon):
    sent = [{"first": text, "between": "x", "last": text} for text in TEXTS]
    sent.append({f"text{number}": text for number, text in enumerate(TEXTS)})
    kept = headers_kept(daemon, [{name: quoted(text) for name, text in each.items()} for each in sent])
    assert [header["ndattr"] for header in kept] == sent


def test_a_backslash_is_no_escape_even_where_it_could_be_one(daemon):
    (header,) = headers_kept(daemon, [{"FilePath": rb'"D:\new\table"'}])
    assert header["ndattr"] == {"FilePath": r"D:\new\table"}


def test_a_sender_of_real_json_keeps_its_escapes(daemon):
    keys = {"FilePath": r"D:\new", "note": 'a "b"\n', "nested": {"a": [1]}}
    series = record(daemon, [image("adzmq", 1, frames_of(1)[0], keys=keys)])
    with h5py.File(series["master_file"]) as master:
        assert json.loads(master["entry/frames/user_data"][0])["ndattr"] == keys


def test_an_attribute_of_8_bits_is_its_byte(daemon):
    values = [value for value in range(256) if not bytes([value]).isdigit()]
    kept = headers_kept(daemon, [{"a": bytes([value]), "b": b'"x"', "c": bytes([value])} for value in values])
    assert [header["ndattr"] for header in kept] == [{"a": value, "b": "x", "c": value} for value in values]


def test_text_that_is_not_utf8_is_latin1(daemon):
    (header,) = headers_kept(daemon, [{"unit": quoted("5 µm ÿ", "latin-1")}])
    assert header["ndattr"] == {"unit": "5 µm ÿ"}


def test_numbers_are_exact_and_those_that_json_lacks_are_named(daemon):
    finite = {"a": 7, "b": -(2**63), "c": 2**64 - 1, "d": 0.1, "e": -1e-300}
    words = {"nan": "nan", "-nan": "nan", "-nan(ind)": "nan", "1.#QNAN": "nan", "-1.#IND": "nan"}
    words |= {"inf": "inf", "-inf": "-inf", "-1.#INF": "-inf"}
    printed = {name: repr(value).encode() for name, value in finite.items()} | {word: word.encode() for word in words}
    (header,) = headers_kept(daemon, [printed])
    assert header["ndattr"] == finite | dict.fromkeys(words)
    assert header["ndattr_not_finite"] == words


def test_old_versions_leave_out_attributes_but_not_their_commas(daemon):
    sent = [{"a": None, "b": b"1", "c": None, "d": rb'"C:\"', "e": None}, {"a": None}, {}]
    kept = headers_kept(daemon, sent, htype=b'["array-1.0"]')
    assert [header["ndattr"] for header in kept] == [{"b": 1, "d": "C:\\"}, {}, {}]


def test_attributes_that_cannot_be_parted_are_kept_as_one_text(daemon):
    (header,) = headers_kept(daemon, [{'a"b': b"12x"}])
    assert header["ndattr"] == '"a"b":12x'


def test_an_image_key_of_8_bits_gives_the_role(daemon):
    frames = frames_of(3)
    keys = [{"image_key": bytes([key]), "rotation_angle": b"1.5", "path": rb'"D:\data"'} for key in (2, 1, 0)]
    series = record(daemon, [printed_by_adzmq(i + 1, frames[i], keys[i]) for i in range(3)])
    with h5py.File(series["master_file"]) as master:
        assert master["entry/data/image_key"][()].tolist() == [2, 1, 0]


def blosc(pixels, name="lz4", shuffle=1):
    with h5py.File(io.BytesIO(), "w") as file:
        options = {"compression": hdf5plugin.BLOSC_ID, "compression_opts": (0, 0, 0, 0, 5, shuffle, BLOSC[name])}
        skipped, chunk = file.create_dataset("x", data=pixels, chunks=pixels.shape, **options).id.read_direct_chunk(
            (0, 0)
        )
    assert not skipped
    return chunk


BLOSC = {"blosclz": 0, "lz4": 1, "lz4hc": 2, "snappy": 3, "zlib": 4, "zstd": 5}
CODECS = {
    "bslz4": lambda pixels: compress(pixels, "bslz4")[12:],
    "lz4": lambda pixels: compress(pixels, "lz4")[16:],
    "lz4hdf5": lambda pixels: compress(pixels, "lz4"),
    "zlib": lambda pixels: zlib.compress(pixels.tobytes()),
    "blosc": blosc,
}


def compressible(count, dtype):
    """Several blocks of bitshuffle, a shorter one, and a few pixels after it."""
    frames = frames_of(count, "uint8", (131, 163)) // 32
    frames[:, 40:80] = 0
    return frames.astype(dtype)


@pytest.mark.parametrize("codec", CODECS)
def test_compressed_arrays_decode_despite_their_padding(daemon, codec):
    stored = {"int64": "int32", "float64": "float32"}
    for turn, dtype in enumerate(["uint8", "int16", "uint32", "float32", *stored]):
        frames = compressible(2, dtype)
        if frames.itemsize == 8:
            frames[:, 1, :2] = [-3, 2**30]
        packed = [CODECS[codec](pixels) for pixels in frames]
        assert max(map(len, packed)) < frames[0].nbytes
        series = record(daemon, [printed_by_adzmq(2 * turn + i, frames[i], {}, packed[i], codec) for i in range(2)])
        assert (series["verdict"], series["analysed"]) == ("complete", 2), series["warnings"]
        with h5py.File(series["master_file"]) as master:
            np.testing.assert_array_equal(
                master["entry/data/data"], frames.astype(stored.get(dtype, dtype)), strict=True
            )
            assert master["entry/data/data_000001"].id.get_storage_size() < frames.nbytes / 2


def test_every_compressor_and_shuffle_of_blosc_decodes(daemon):
    ways = [(name, shuffle) for name in BLOSC for shuffle in (0, 1, 2)]
    frames = compressible(len(ways), "uint16")
    messages = [printed_by_adzmq(i, frames[i], {}, blosc(frames[i], *way), "blosc") for i, way in enumerate(ways)]
    assert_rows(record(daemon, messages), frames)


def test_jpeg_gives_the_pixels_that_its_own_library_does(daemon):
    pictures = pytest.importorskip("PIL.Image")
    pixels = compressible(1, "uint8")[0] * 50
    packed = io.BytesIO()
    pictures.fromarray(pixels).save(packed, "JPEG", quality=80)
    series = record(daemon, [printed_by_adzmq(1, pixels, {}, packed.getvalue(), "jpeg")])
    assert_rows(series, np.asarray(pictures.open(packed))[None])


@pytest.mark.parametrize("codec", ["bslz4", "lz4", "lz4hdf5", "zlib"])
def test_an_array_that_adzmq_cut_off_is_named_and_kept_aside(daemon, codec):
    frames = frames_of(3)
    frames[2] = np.random.default_rng(1).integers(0, 2**16, frames[2].shape)
    messages = [printed_by_adzmq(i, frames[i]) for i in range(2)]
    messages.append(printed_by_adzmq(2, frames[2], {}, CODECS[codec](frames[2]), codec))
    series = record(daemon, messages)
    assert series["unusable"] == [[2, 2]]
    assert any("ADZMQ cuts off" in warning for warning in series["warnings"])
    assert [entry["message"] for entry in kept_messages(next(daemon.data.glob("*_rejected.cbor")))] == messages[2:]
