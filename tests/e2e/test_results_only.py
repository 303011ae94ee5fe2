"""`process --results-only` gives the results of `process`, and links to the frames instead of copying them."""

import shutil
import signal
import subprocess

import h5py
import hdf5plugin
import numpy as np
import pytest
from crystals import THAUMATIN
from harness import BINARY, as_arguments, process, run, until
from ranks import assert_same_group, process_on_ranks
from spotty import stills
from stream import Series, numbered_frames

ONLY = "--results-only"
SPOTS = np.arange(20)


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def assert_same_but_for_storage(linked, copied):
    np.testing.assert_array_equal(linked["entry/data/data"], copied["entry/data/data"], strict=True)
    assert linked["entry"].keys() == copied["entry"].keys()
    for group in linked["entry"].keys() & {"image", "MX", "azint", "frames", "channels", "sample", "tomography"}:
        assert_same_group(linked["entry"][group], copied["entry"][group], f"/entry/{group}")


def foreign_master(folder, parts, name="run", **storage):
    """As a detector writes it: links to numbered data files, of which a part that is None is absent."""
    folder.mkdir(exist_ok=True)
    with h5py.File(folder / f"{name}_master.h5", "w") as master:
        for number, part in enumerate(parts, 1):
            master[f"entry/data/data_{number:06}"] = h5py.ExternalLink(f"{name}_data_{number}.h5", "/entry/data/data")
            if part is None:
                continue
            with h5py.File(folder / f"{name}_data_{number}.h5", "w", **storage.get("file", {})) as file:
                chunks = (*[1] * (part.ndim - 2), *part.shape[-2:])
                file.create_dataset("entry/data/data", data=part, chunks=chunks, **storage.get("dataset", {}))
    return folder / f"{name}_master.h5"


@pytest.fixture
def recorded(start_daemon):
    daemon = start_daemon({"writer.frames_per_file": 8})
    return daemon.record(Series(stills(SPOTS), goniometer={"omega": {"start": 5, "increment": 0.1}}))["master_file"]


def test_the_results_are_those_of_a_copy_and_the_frames_stay_where_they_are(recorded, tmp_path):
    settings = {"analysis.spots.min_pixels": 2}
    with (
        process(tmp_path / "linked", recorded, ONLY, settings=settings) as linked,
        process(tmp_path / "copied", recorded, settings=settings) as copied,
    ):
        assert linked["entry/MX/nPeaks"][()].tolist() == SPOTS.tolist()
        assert_same_but_for_storage(linked, copied)
        assert [len(item) for item in linked["entry/data"].values()] == [20, 8, 8, 4]
        account = linked["entry/beambroker"]
        assert (account["verdict"][()], account["written"][()]) == (b"complete", 0)
        assert account["frames_from"].asstr()[()].tolist() == [recorded]
    assert names_in(tmp_path / "linked") == [name for name in names_in(tmp_path / "copied") if "_data_" not in name]


def test_dials_reads_the_frames_through_the_links(recorded, tmp_path):
    model = pytest.importorskip("dxtbx.model.experiment_list")
    run("process", recorded, ONLY, "-o", tmp_path / "linked")
    (experiment,) = model.ExperimentListFactory.from_filenames([str(tmp_path / "linked/series_7_master.h5")])
    np.testing.assert_array_equal(experiment.imageset.get_raw_data(19)[0].as_numpy_array(), stills(SPOTS)[19])


def test_the_folders_can_move_together_and_the_new_master_is_an_input_too(tmp_path):
    frames = stills(SPOTS)
    master = foreign_master(tmp_path / "100% raw", [frames[:12], frames[12:]], name="a%b")
    (tmp_path / "visit").mkdir()
    shutil.move(master.parent, tmp_path / "visit")
    run("process", "100% raw/a%b_master.h5", ONLY, "-o", "again", cwd=tmp_path / "visit")
    shutil.move(tmp_path / "visit", tmp_path / "archive")
    (moved,) = tmp_path.glob("archive/again/*_master.h5")
    with process(tmp_path / "third", moved, ONLY) as third:
        np.testing.assert_array_equal(third["entry/data/data"], frames)
        np.testing.assert_array_equal(third["entry/data/data_000002"], frames[12:])
        assert third["entry/MX/nPeaks"][()].tolist() == SPOTS.tolist()


def test_without_its_input_the_new_master_says_so_and_takes_no_namesake_for_it(tmp_path):
    for folder, spots in (("a", [1, 2]), ("b", [8, 9])):
        run("process", foreign_master(tmp_path / folder, [stills(spots)]), ONLY, "-o", tmp_path / "out")
    shutil.move(tmp_path / "b", tmp_path / "elsewhere")
    said = run("process", tmp_path / "out/run_2_master.h5", "-o", tmp_path / "again", code=3).stdout
    assert "the input that it links to, ../b/run_master.h5, is missing" in said
    assert " 0 analysed" in said


@pytest.mark.parametrize("data_beside_link", [True, False])
def test_a_master_that_is_a_symbolic_link_shows_the_frames_that_were_analysed(tmp_path, data_beside_link):
    target = foreign_master(tmp_path / "store", [stills([1, 2])])
    link = foreign_master(tmp_path / "visit", [stills([8, 9]) if data_beside_link else None])
    link.unlink()
    link.symlink_to(target)
    spots = [8, 9] if data_beside_link else [1, 2]
    with process(tmp_path / "linked", link, ONLY) as linked:
        assert linked["entry/MX/nPeaks"][()].tolist() == spots
        for name in ("data", "data_000001"):
            np.testing.assert_array_equal(linked["entry/data"][name], stills(spots))


@pytest.mark.parametrize(
    "storage",
    [
        {"dataset": hdf5plugin.Bitshuffle(cname="lz4")},
        {"dataset": hdf5plugin.Bitshuffle(cname="lz4"), "file": {"libver": ("v110", "v110")}},
        {"dataset": hdf5plugin.LZ4(), "file": {"userblock_size": 1024}},
        {"dataset": {"compression": "gzip"}},
    ],
    ids=["bitshuffle", "newer format", "user block", "gzip"],
)
def test_large_frames_in_two_channels_and_two_masters(tmp_path, storage):
    frames = np.random.default_rng(1).integers(0, 200, (7, 2, 300, 400), "uint16")
    masters = [
        foreign_master(tmp_path, [frames[:3], frames[3:5]], "one", **storage),
        foreign_master(tmp_path, [frames[5:]], "two", **storage),
    ]
    with process(tmp_path / "linked", *masters, ONLY) as linked:
        np.testing.assert_array_equal(linked["entry/data/data"], frames[:, 0])
        np.testing.assert_array_equal(linked["entry/channels/threshold_2"], frames[:, 1])
        np.testing.assert_array_equal(linked["entry/image/pixel_sum"], frames[:, 0].sum(axis=(1, 2)))


def test_frames_that_the_input_lacks_or_has_damaged_are_missing(tmp_path):
    frames = np.random.default_rng(2).integers(0, 200, (9, 300, 400), "uint16")
    master = foreign_master(tmp_path, [frames[:3], None, frames[6:]], dataset=hdf5plugin.Bitshuffle(cname="lz4"))
    with h5py.File(tmp_path / "run_data_3.h5", "r+") as file:
        data = file["entry/data/data"].id
        data.write_direct_chunk((1, 0, 0), data.read_direct_chunk((1, 0, 0))[1][:-9])
    said = run("process", master, ONLY, "-o", tmp_path / "linked", code=3).stdout
    assert "frame 7: " in said
    with h5py.File(tmp_path / "linked/run_master.h5") as linked:
        assert linked["entry/beambroker/missing"][()].tolist() == [[3, 5], [7, 7]]
        np.testing.assert_array_equal(linked["entry/data/data"][8], frames[8])
        assert (linked["entry/data/data"][4] == 65535).all()


def test_what_cannot_be_linked_to_is_refused_before_anything_is_written(recorded, tmp_path):
    with h5py.File(tmp_path / "plain.h5", "w") as file:
        file["data"] = numbered_frames(2)
    floats = foreign_master(tmp_path, [numbered_frames(2).astype("float64")])
    drop = as_arguments({"analysis.veto.mode": "drop"})
    for arguments, reason in [
        ([tmp_path / "plain.h5"], "plain.h5: it is not a master file"),
        ([floats], "its pixels are converted"),
        ([recorded, *drop], "analysis.veto.mode is drop"),
    ]:
        assert reason in run("process", *arguments, ONLY, "-o", tmp_path / "out", code=1).stderr
        assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_a_sweep_is_read_again_from_the_input(serve_from, tmp_path):
    recorded = serve_from("simulate", "--frames", 40).verdict()["master_file"]
    settings = {"analysis.index.enabled": True, "analysis.index.wedge_deg": 4}
    with process(tmp_path / "linked", recorded, ONLY, settings=settings) as linked:
        assert linked["entry/MX/imageIndexed"][()].tolist() == [1] * 40
        assert linked["entry/MX/nIntegrated"][()].min() > 100


@pytest.mark.slow
def test_real_stills_give_the_same_intensities(thaumatin, tmp_path):
    settings = {"analysis.index.unit_cell": THAUMATIN}
    with (
        process(tmp_path / "copied", *thaumatin[:2], settings=settings) as copied,
        process(tmp_path / "linked", copied.filename, ONLY) as linked,
    ):
        np.testing.assert_array_equal(linked["entry/data/data"][1], copied["entry/data/data"][1])
        sums = [np.sort(master["entry/reflections/int_sum"]) for master in (linked, copied)]
        assert len(sums[0]) > 3000
        np.testing.assert_array_equal(*sums)


@pytest.mark.slow
def test_several_ranks_link_as_one_process_does(recorded, tmp_path):
    with (
        process_on_ranks(tmp_path / "ranks", recorded, ONLY) as ranks,
        process(tmp_path / "alone", recorded, ONLY) as alone,
    ):
        assert_same_but_for_storage(ranks, alone)
    assert names_in(tmp_path / "ranks") == names_in(tmp_path / "alone")


@pytest.mark.slow
def test_a_run_that_is_killed_can_be_recovered(tmp_path):
    frames = np.tile(stills(SPOTS), (200, 1, 1))
    master = foreign_master(tmp_path, [frames], dataset=hdf5plugin.Bitshuffle(cname="lz4"))
    out = tmp_path / "out"
    with subprocess.Popen([BINARY, "process", master, ONLY, "-o", out, "--set", "input.buffer_MB=1"]) as running:
        until(lambda: any(journal.stat().st_size > 1000 for journal in out.glob("*_data_*.journal")))
        running.send_signal(signal.SIGKILL)
    assert "is incomplete" in run("recover", out).stdout
    with h5py.File(out / "run_master.h5") as recovered:
        rows = len(recovered["entry/data/data"])
        assert 0 < rows < len(frames)
        np.testing.assert_array_equal(recovered["entry/data/data"], frames[:rows])
        assert recovered["entry/MX/nPeaks"][()].tolist() == [SPOTS[row % 20] for row in range(rows)]
    assert not list(out.glob("*_data_*"))
