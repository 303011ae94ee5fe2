"""Ranks that share a GPU."""

import numpy as np
import pytest
import test_tomography as tomography
from camera import images
from crystals import THAUMATIN
from harness import process
from ranks import assert_same_series, process_on_ranks

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("gpu")]


def test_two_ranks_on_one_gpu_equal_one_process(thaumatin, tmp_path):
    settings = {
        "compute.device": "gpu",
        "compute.gpus": [0],
        "analysis.index.enabled": True,
        "analysis.index.unit_cell": THAUMATIN,
    }
    with (
        process_on_ranks(tmp_path / "ranks", *thaumatin, settings=settings, ranks=2) as master,
        process(tmp_path / "alone", *thaumatin, settings=settings) as alone,
    ):
        assert master["entry/image/on_gpu"][()].tolist() == alone["entry/image/on_gpu"][()].tolist() == [1] * 7
        assert master["entry/MX/imageIndexed"][()].tolist() == [1] * 6 + [0]
        assert_same_series(master.filename, alone.filename, ranks=2)


def test_their_slice_is_that_of_one_process_but_for_rounding(start_job, start_daemon):
    """The GPU adds onto the grid in no fixed order."""
    settings = tomography.ON | {"compute.device": "gpu", "compute.gpus": [0]}
    slices = []
    for each in (start_job(settings, ranks=2), start_daemon(settings)):
        each.do("prepare", tomography=tomography.plan(120), first_frame=0)
        each.send(*images("array-1.0", tomography.scan(np.arange(120) * 1.5, 60.6)))
        slices.append(tomography.results(each.verdict())["slice"])
    tomography.assert_discs(slices[0])
    np.testing.assert_allclose(*slices, rtol=0, atol=1e-5 * np.abs(slices[1]).max())
