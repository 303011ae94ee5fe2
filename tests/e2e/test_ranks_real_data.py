"""On real frames, three ranks give what one process gives."""

import subprocess

import h5py
import pytest
import zmq
from crystals import THAUMATIN
from harness import BINARY, PATIENCE_S, free_endpoint, open_socket, process
from ranks import assert_same_series, process_on_ranks

pytestmark = pytest.mark.slow

INDEXING = {"analysis.index.enabled": True, "writer.frames_per_file": 4}


@pytest.fixture(params=["thaumatin", "cysteine"])
def experiment(request, thaumatin, real_data):
    """The files, the settings, and which frames have a lattice."""
    if request.param == "thaumatin":
        return thaumatin, INDEXING | {"analysis.index.unit_cell": THAUMATIN}, [1] * 6 + [0]
    # With a narrower wedge, which frames the first lattice comes from would depend on timing.
    files = sorted((real_data / "cysteine-rotation").glob("*.cbf.gz"))
    return files, INDEXING | {"analysis.index.wedge_deg": 90}, [1] * 15


def replayed(files):
    """The messages of a detector that sends these files."""
    endpoint = free_endpoint()
    with open_socket(zmq.PULL) as pull, subprocess.Popen([BINARY, "replay", *files, "--endpoint", endpoint]) as sender:
        try:
            pull.connect(endpoint)
            messages = [pull.recv() for _ in range(len(files) + 2)]
            assert sender.wait(PATIENCE_S) == 0
        finally:
            sender.kill()
    return messages


def assert_integrated(master, indexed):
    assert master["entry/MX/imageIndexed"][()].tolist() == indexed
    assert len(master["entry/reflections/int_sum"]) > 20


def test_process_on_three_ranks_equals_one_process(experiment, tmp_path):
    files, settings, indexed = experiment
    with (
        process_on_ranks(tmp_path / "ranks", *files, settings=settings) as master,
        process(tmp_path / "alone", *files, settings=settings) as alone,
    ):
        assert_integrated(master, indexed)
        assert_same_series(master.filename, alone.filename)


def test_serve_on_three_ranks_equals_one_process(experiment, start_job, start_daemon):
    files, settings, indexed = experiment
    job, daemon = start_job(settings, one_socket=True), start_daemon(settings)
    messages = replayed(files)
    for each in (job, daemon):
        each.send(*messages)
    verdict, alone = job.verdict(), daemon.verdict()
    assert (verdict["verdict"], verdict["analysed"]) == ("complete", len(files))
    assert (verdict["warnings"], verdict["sweep"]) == (alone["warnings"], alone["sweep"])
    with h5py.File(verdict["master_file"]) as master:
        assert_integrated(master, indexed)
    assert_same_series(verdict["master_file"], alone["master_file"])
