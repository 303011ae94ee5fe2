"""Reads real data and outside results, independently of the product."""

import bz2
import gzip
import re

import h5py
import numpy as np


def read_cbf(path):
    raw = {".bz2": bz2.decompress, ".gz": gzip.decompress}.get(path.suffix, bytes)(path.read_bytes())
    start = raw.index(b"\x0c\x1a\x04\xd5") + 4
    size, width, height = (
        int(re.search(rb"X-Binary-%s: *(\d+)" % key, raw[:start])[1])
        for key in (b"Size", b"Size-Fastest-Dimension", b"Size-Second-Dimension")
    )
    data = raw[start : start + size]
    steps = np.frombuffer(data, np.int8).astype(np.int64)
    is_step = np.ones(size, bool)
    at = data.find(b"\x80")
    while at >= 0:
        first, end = (at + 3, at + 7) if data[at + 1 : at + 3] == b"\x00\x80" else (at + 1, at + 3)
        steps[at] = int.from_bytes(data[first:end], "little", signed=True)
        is_step[at + 1 : end] = False
        at = data.find(b"\x80", end)
    return np.cumsum(steps[is_step]).astype(np.int32).reshape(height, width)


def dials_spots(path):
    """DIALS's spots on a thaumatin file, as [n, 2] with the first pixel's centre at 0, and their counts."""
    table = np.genfromtxt(path.with_name("dials_spots.csv"), delimiter=",", names=True)
    listed = table[table["file_number"] == int(path.name.split(".")[0].split("_")[-1])]
    return np.column_stack([listed["x_px"], listed["y_px"]]) - 0.5, listed["counts"]


def spots_of(master, row):
    """[n, 2], with the first pixel's centre at 0."""
    group = master["entry/MX"]
    count = group["nPeaks"][row]
    return np.column_stack([group["peakXPosRaw"][row, :count], group["peakYPosRaw"][row, :count]])


def have_partner(spots, others, within_px):
    """For each spot, whether one of the others is that near."""
    if len(others) == 0:
        return np.zeros(len(spots), bool)
    return np.linalg.norm(spots[:, None] - others[None], axis=2).min(axis=1) <= within_px


def findings(master):
    """All results that do not depend on when or where they were worked out."""
    found = {}

    def take(name, item):
        if isinstance(item, h5py.Dataset) and name != "on_gpu":
            found[item.name] = item[()]

    for group in ("MX", "azint", "image", "roi"):
        if group in master["entry"]:
            master["entry"][group].visititems(take)
    return found


def assert_same_findings(master, other):
    ours, theirs = findings(master), findings(other)
    assert ours.keys() == theirs.keys()
    for name, values in ours.items():
        np.testing.assert_array_equal(values, theirs[name], err_msg=name)
