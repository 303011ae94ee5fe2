"""Ranks that share a GPU."""

import pytest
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
