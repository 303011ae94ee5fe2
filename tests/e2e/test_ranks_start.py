"""A job that cannot work says why, once, and a single process needs no MPI."""

import os
import shutil
import subprocess

import h5py
import numpy as np
import pytest
from harness import BINARY, as_arguments, free_endpoint, run, unshare
from ranks import MODULE, mpi_environment, run_each
from stream import numbered_frames

FRAMES = numbered_frames(4)


@pytest.fixture
def process_words(tmp_path):
    """Gives the words of `process`, for a stack and an output folder of these names."""

    def words(name="in.h5", output="out"):
        with h5py.File(tmp_path / name, "w") as file:
            file["data"] = FRAMES
        return ["process", tmp_path / name, "-o", tmp_path / output]

    return words


@pytest.fixture
def serve_words(tmp_path):
    usual = {
        "input.endpoints": [f"ipc://{tmp_path}/in"],
        "status.endpoint": free_endpoint(),
        "publish": {"results": None, "preview": None},
        "writer.directory": str(tmp_path / "out"),
    }
    return lambda settings=None: ["serve", *as_arguments(usual | (settings or {}))]


def refusal(commands, words):
    """The job's one line that has these words."""
    done = run_each(commands, code=1)
    lines = [line for line in (done.stdout + done.stderr).splitlines() if words in line]
    assert len(lines) == 1, done.stdout + done.stderr
    return lines[0]


def assert_processed_alone(folder):
    with h5py.File(folder / "in_master.h5") as master:
        np.testing.assert_array_equal(master["entry/data/data"], FRAMES)
    assert list(folder.glob("*rank*")) == []


def test_only_several_ranks_need_the_module(process_words, tmp_path):
    assert "libmpi" not in subprocess.check_output(["ldd", BINARY], text=True)
    (tmp_path / "bin").mkdir()
    command = [shutil.copy(BINARY, tmp_path / "bin"), *process_words()]
    for variable in ("OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS", "PMI_SIZE"):
        done = subprocess.run(
            command, capture_output=True, text=True, env=os.environ | {variable: "2", "PMIX_RANK": "0"}
        )
        assert done.returncode == 1
        assert MODULE.name in done.stderr
    subprocess.run(command, check=True, env=os.environ | {"OMPI_COMM_WORLD_SIZE": "1"})
    assert_processed_alone(tmp_path / "out")


@pytest.mark.slow
def test_tasks_that_mpi_cannot_join_are_told_how_to_launch(process_words, tmp_path):
    done = run(*process_words(), code=1, env=mpi_environment() | {"SLURM_STEP_NUM_TASKS": "3"})
    assert "--mpi=pmix" in done.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_with_no_mpi_each_process_runs_alone(process_words, start_daemon, tmp_path):
    run_each([[BINARY, *process_words(output=name), "--no-mpi"] for name in "abc"])
    for name in "abc":
        assert_processed_alone(tmp_path / name)
    daemon = start_daemon(arguments=["--no-mpi"], env=os.environ | {"SLURM_STEP_NUM_TASKS": "3"})
    assert daemon.status()["ranks"] == []


@pytest.mark.slow
def test_a_bad_setting_is_reported_once_with_its_rank(serve_words, process_words):
    good, bad = [BINARY, *serve_words()], [BINARY, *serve_words({"compute.wokrers": 1})]
    assert "rank 2" in refusal([good, good, bad], 'did you mean "workers"')
    everywhere = [BINARY, *process_words(), "--set", "compute.wokrers=1"]
    assert "compute.wokrers" in refusal([everywhere] * 3, 'did you mean "workers"')


@pytest.mark.slow
@pytest.mark.parametrize(("key", "value"), [("publish.relay", "tcp://127.0.0.1:*"), ("input.socket", "sub")])
def test_a_setting_that_needs_a_single_process_is_refused(serve_words, key, value):
    assert "ranks" in refusal([[BINARY, *serve_words({key: value})]] * 3, key)


@pytest.mark.slow
def test_ranks_that_were_given_different_work_are_refused(serve_words, process_words, tmp_path):
    usual = [BINARY, *process_words()]
    assert "rank 1" in refusal([usual, [BINARY, *process_words("other.h5")], usual], "--no-mpi")
    assert "rank 2" in refusal([usual, usual, [BINARY, *serve_words()]], "--no-mpi")
    assert list(tmp_path.glob("out/*")) == []


@pytest.mark.slow
def test_a_rank_that_does_not_see_the_data_directory_is_named(serve_words, tmp_path):
    (tmp_path / "out").mkdir()
    usual = [BINARY, *serve_words()]
    own_disk = [*unshare("--mount"), "sh", "-c", 'mount -t tmpfs own "$0" && exec "$@"', tmp_path / "out"]
    if os.geteuid() != 0:  # MPI lets only the launcher's user join
        own_disk += ["unshare", f"--map-user={os.geteuid()}", f"--map-group={os.getegid()}"]
    assert "rank 1" in refusal([usual, [*own_disk, *usual], usual], "shared")
    assert list(tmp_path.glob("out/*")) == []
