"""What the tests of indexing and integration share."""

import numpy as np

THAUMATIN = [57.8, 57.8, 150, 90, 90, 90]
THAUMATIN_AS_MEASURED = [58.4, 58.4, 152.3, 90, 90, 90]  # by DIALS, with the distance in the frames' headers
LYSOZYME = [79.1, 79.1, 37.9, 90, 90, 90]


def cell_of(axes):
    lengths = np.linalg.norm(axes, axis=1)
    a, b, c = axes / lengths[:, None]
    return [*lengths, *np.degrees(np.arccos([b @ c, a @ c, a @ b]))]


def reflections_of(master):
    return {name: values[()] for name, values in master["entry/reflections"].items()}


def pairs_within(ours, theirs, distance):
    """For those of `theirs` that have one, the nearest of `ours`: both as row numbers."""
    apart = np.linalg.norm(np.float32(theirs)[:, None] - np.float32(ours)[None], axis=2)
    matched = np.flatnonzero(apart.min(axis=1) < distance)
    return apart.argmin(axis=1)[matched], matched
