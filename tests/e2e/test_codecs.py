"""The daemon's codecs against HDF5's plugins. A series has one encoding, so its first frame decides whether the
daemon must decode the others or encode them."""

import io
import os

import h5py
import numpy as np
import pytest
from harness import until
from stream import FILTERS, Series, array2d, compress

SEED = int(os.environ.get("BEAMBROKER_TEST_SEED", "1"))


def compress_in_blocks(pixels, encoding, block_pixels):
    options = FILTERS[encoding]
    block = block_pixels * pixels.itemsize if encoding == "lz4" else block_pixels
    options = options | {"compression_opts": (block, *options["compression_opts"][1:])}
    with h5py.File(io.BytesIO(), "w") as file:
        dataset = file.create_dataset("x", data=pixels, chunks=pixels.shape, **options)
        skipped, chunk = dataset.id.read_direct_chunk((0, 0))
    assert not skipped
    return chunk


def frames_of(random, shape, dtype):
    """Constant, detector-like and incompressible, twice over."""
    limits = np.iinfo(dtype)
    noise = random.integers(limits.min, limits.max, (2, *shape), dtype, endpoint=True)
    counts = random.poisson(0.3, (2, *shape)).astype(dtype)
    return np.concatenate([np.full_like(noise, random.integers(100)), counts, noise])


@pytest.mark.parametrize("encoding", FILTERS)
def test_the_daemon_and_the_plugins_read_each_others_chunks(start_daemon, encoding):
    compress(np.zeros((8, 8), "uint8"), encoding)  # skips if there is no such plugin
    daemon = start_daemon({"analysis.azint.enabled": False, "analysis.spots.enabled": False})
    random = np.random.default_rng(SEED)
    sent = []
    for dtypes in (["uint8", "int8"], ["uint16", "int16"], ["uint32", "int32"]):
        block = 8192 // np.dtype(dtypes[0]).itemsize
        edges = [(1, count) for count in (1, 7, 8, 9, 81, block - 1, block, block + 1)]
        for shape in [*edges, tuple(random.integers(50, 200, 2).tolist())]:
            frames = frames_of(random, shape, str(random.choice(dtypes)))
            blocks = [block, 8 * int(random.integers(1, 2000))] * 3
            by_plugin = [
                array2d(frame, encoding, compress_in_blocks(frame, encoding, size))
                for frame, size in zip(frames, blocks, strict=True)
            ]
            plain = [array2d(frame) for frame in frames]
            for stored, arrays in (("raw", plain[:1] + by_plugin[1:]), (encoding, by_plugin[:1] + plain[1:])):
                series = Series(frames, len(sent))
                images = [series.image(number, data={"threshold_1": array}) for number, array in enumerate(arrays)]
                daemon.send(series.start(), *images, series.end())
                sent.append((frames, stored))

    until(lambda: daemon.status()["totals"]["series"] == len(sent))
    for number, (frames, stored) in enumerate(sent):
        with h5py.File(daemon.data / f"series_{number}_master.h5") as master:
            data = master["entry/data/data_000001"]
            np.testing.assert_array_equal(data, frames, strict=True, err_msg=f"stored as {stored}, seed {SEED}")
            assert data.id.get_create_plist().get_nfilters() == (0 if stored == "raw" else 1)
