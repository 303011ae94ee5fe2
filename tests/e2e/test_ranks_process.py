"""`process` on several ranks, and who can read what they write."""

import h5py
import numpy as np
import pytest
from harness import assert_rows, process, run
from ranks import Job, assert_same_series, assert_shared_out, process_on_ranks, run_ranks
from spotty import stills
from stream import Series, numbered_frames

SPOTS = np.arange(40)


@pytest.fixture
def stack(tmp_path):
    with h5py.File(tmp_path / "stack.h5", "w") as file:
        file["data"] = stills(SPOTS)
    return tmp_path / "stack.h5"


def test_three_ranks_print_one_report_and_write_what_one_process_writes(stack, tmp_path):
    done = run_ranks("process", stack, "-o", tmp_path / "ranks", "--set", "writer.frames_per_file=16")
    assert done.stdout.count("40 of 40 frames") == 1
    with process(tmp_path / "alone", stack, settings={"writer.frames_per_file": 16}) as alone:
        assert alone["entry/MX/nPeaks"][()].tolist() == SPOTS.tolist()
        assert_same_series(tmp_path / "ranks/stack_master.h5", alone.filename)


@pytest.mark.slow
def test_process_takes_fewer_frames_than_ranks_and_vetoes_blanks(tmp_path):
    with h5py.File(tmp_path / "one.h5", "w") as file:
        file["data"] = stills([5])
    with process_on_ranks(tmp_path / "one", tmp_path / "one.h5") as master:
        np.testing.assert_array_equal(master["entry/data/data"], stills([5]))
        assert master["entry/MX/nPeaks"][()].tolist() == [5]

    # Each rank is dealt one of the first three frames, so those are hits; the others go to whichever is quickest.
    stack = tmp_path / "stack.h5"
    with h5py.File(stack, "w") as file:
        file["data"] = stills(SPOTS[::-1])
    drop = {"analysis.veto": {"mode": "drop", "blank_share": 0, "wait_s": 0.001}}
    with (
        process_on_ranks(tmp_path / "ranks", stack, settings=drop) as master,
        process(tmp_path / "alone", stack, settings=drop) as alone,
    ):
        assert 0 < master["entry/image/vetoed"][()].sum() < 20
        assert_same_series(master.filename, alone.filename)


@pytest.mark.slow
def test_a_frame_that_a_rank_cannot_read_gives_the_exit_code_and_the_account_of_one_process(tmp_path):
    frames = stills(SPOTS)
    with h5py.File(tmp_path / "torn.h5", "w") as file:
        data = file.create_dataset("data", data=frames, chunks=(1, *frames[0].shape), compression="gzip")
        for row in (20, 21, 22):
            data.id.write_direct_chunk((row, 0, 0), b"not gzip")
    run("process", tmp_path / "torn.h5", "-o", tmp_path / "alone", code=3)
    run_ranks("process", tmp_path / "torn.h5", "-o", tmp_path / "ranks", code=3)
    assert_rows({"master_file": tmp_path / "ranks/torn_master.h5"}, frames, lost=[20, 21, 22])
    with h5py.File(tmp_path / "ranks/torn_master.h5") as master:
        assert master["entry/beambroker/missing"][()].tolist() == [[20, 22]]


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """The master and the frames of a sweep in three files, which was moved after three ranks wrote it."""
    folder = tmp_path_factory.mktemp("recorded")
    series = Series(numbered_frames(10), goniometer={"omega": {"start": 5, "increment": 0.1}})
    with Job(folder, {"writer.frames_per_file": 4}) as job:
        assert_shared_out(job.record(series)["master_file"])
    return job.data.rename(folder / "moved") / "series_7_master.h5", series.frames


@pytest.mark.slow
def test_our_own_readers_take_the_master_of_ranks(recorded, serve_from, tmp_path):
    master_file, frames = recorded
    assert_rows(serve_from("replay", master_file).verdict(), frames)
    with process(tmp_path / "alone", master_file) as alone, process_on_ranks(tmp_path / "ranks", master_file) as again:
        np.testing.assert_array_equal(alone["entry/data/data"], frames, strict=True)
        assert_same_series(again.filename, alone.filename)


@pytest.mark.slow
def test_h5py_reads_the_frames_through_the_master_and_through_its_links(recorded):
    master_file, frames = recorded
    with h5py.File(master_file) as master:
        np.testing.assert_array_equal(master["entry/data/data"][3:9:2, 20:40], frames[3:9:2, 20:40], strict=True)
        blocks = [master[f"entry/data/data_{number:06}"] for number in (1, 2, 3)]
        np.testing.assert_array_equal(np.concatenate(blocks), frames, strict=True)


@pytest.mark.slow
def test_dials_reads_the_sweep(recorded):
    model = pytest.importorskip("dxtbx.model.experiment_list")
    master_file, frames = recorded
    (experiment,) = model.ExperimentListFactory.from_filenames([str(master_file)])
    assert experiment.scan.get_oscillation_range() == pytest.approx((5, 6))
    read = [experiment.imageset.get_raw_data(row)[0].as_numpy_array() for row in range(len(experiment.imageset))]
    np.testing.assert_array_equal(read, frames)


@pytest.mark.slow
def test_fabio_reads_the_frames(recorded):
    fabio = pytest.importorskip("fabio")
    master_file, frames = recorded
    for path in (f"{master_file}::/entry/data/data", str(master_file)):
        with fabio.open(path) as image:
            np.testing.assert_array_equal([image.getframe(row).data for row in range(len(frames))], frames)


@pytest.mark.slow
def test_silx_finds_the_frames_as_the_default_plot(recorded):
    silx_io = pytest.importorskip("silx.io")
    nxdata = pytest.importorskip("silx.io.nxdata")
    master_file, frames = recorded
    with silx_io.open(str(master_file)) as master:
        np.testing.assert_array_equal(nxdata.get_default(master).signal, frames)
