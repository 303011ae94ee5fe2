"""Stills with a known number of spots. At this size and distance, none of them lies in an ice ring."""

import numpy as np

SHAPE = (67, 101)
PLACES = [(y, x) for y in range(6, 62, 11) for x in range(6, 96, 11)]


def stills(spot_counts, seed=0):
    """Noise, with the frame's number in its first pixel."""
    frames = np.random.default_rng(seed).poisson(0.2, (len(spot_counts), *SHAPE)).astype("uint16")
    for number, (frame, count) in enumerate(zip(frames, spot_counts, strict=True)):
        assert count <= len(PLACES)
        frame[0, 0] = number % 100
        for y, x in PLACES[:count]:
            frame[y : y + 2, x : x + 2] = 200
    return frames


def add_hot_pixels(frames, count=50):
    """Single ones, at the same places in every frame."""
    for y, x in PLACES[:count]:
        frames[:, y + 3, x + 3] = 5000
    return frames
