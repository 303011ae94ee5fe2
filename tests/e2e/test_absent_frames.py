"""Frames that a file announces, or has rows for, but does not hold, are missing from what `process` makes of it."""

import subprocess

import h5py
import numpy as np
import pytest
from harness import BINARY, free_endpoint, run
from stream import FILTERS, Series, numbered_frames

SHAPE = (24, 32)
FRAMES = numbered_frames(12, shape=SHAPE)
CHUNKED = {"chunks": (1, *SHAPE), **FILTERS["bslz4"]}


@pytest.fixture
def check(tmp_path_factory):
    """Processes the inputs, and requires that just the ids in `missing` are, and that all others are in their rows."""

    def check_series(*inputs, count, missing=(), frames=FRAMES):
        folder = tmp_path_factory.mktemp("out")
        report = run("process", *inputs, "-o", folder, code=3 if missing else 0).stdout
        with h5py.File(next(folder.glob("*_master.h5"))) as master:
            account = master["entry/beambroker"]
            assert account["verdict"][()] == (b"incomplete" if missing else b"complete")
            assert account["expected"][()] == count
            assert [row for first, last in account["missing"] for row in range(first, last + 1)] == list(missing)
            for row in sorted(set(range(count)) - set(missing)):
                np.testing.assert_array_equal(master["entry/data/data"][row], frames[row])
        return report

    return check_series


def write(path, frames, name="data", written=None, **options):
    """Only the rows in `written` are, if that is given."""
    with h5py.File(path, "a") as file:
        dataset = file.create_dataset(name, frames.shape, frames.dtype, **options)
        for row in range(len(frames)) if written is None else written:
            dataset[row] = frames[row]
    return path


def dectris(folder, files, numbered_from=None, **specific):
    """Each of `files` is a range of ids, or None if it is absent."""
    with h5py.File(folder / "scan_master.h5", "w") as master:
        for number, ids in enumerate(files, 1):
            name = f"scan_data_{number:06}.h5"
            master[f"entry/data/data_{number:06}"] = h5py.ExternalLink(name, "/entry/data/data")
            if ids is None:
                continue
            write(folder / name, FRAMES[ids], "entry/data/data", maxshape=(None, *SHAPE), **CHUNKED)
            if numbered_from is not None:
                with h5py.File(folder / name, "a") as file:
                    file["entry/data/data"].attrs["image_nr_low"] = numbered_from + ids.start
        master.create_group("entry/instrument/detector/detectorSpecific").update(specific)
    return folder / "scan_master.h5"


@pytest.mark.parametrize(
    ("specific", "count"),
    [
        ({"nimages": 10}, 10),
        ({"nimages": 3, "ntrigger": 2, "trigger_mode": "exts"}, 6),
        ({"nimages": 50, "ntrigger": 5, "trigger_mode": "exte"}, 5),
        ({"nimages": 50, "ntrigger": 3, "trigger_mode": "inte"}, 3),
        ({"nimages": 2}, 3),
    ],
)
def test_a_dectris_master_announces_its_images_and_triggers(check, tmp_path, specific, count):
    report = check(dectris(tmp_path, [range(3)], **specific), count=count, missing=range(3, count))
    assert (f"announces {count} frames, but lacks all from frame 3 on" in report) == (count > 3)


def test_a_detector_armed_for_endless_triggers_takes_no_time(tmp_path):
    master = dectris(tmp_path, [range(3)], nimages=1, ntrigger=2 * 10**6)
    assert "3-1999999" in run("process", master, "-o", tmp_path / "out", code=3).stdout


@pytest.mark.parametrize("numbered_from", [None, 1, 101])
@pytest.mark.parametrize(
    "files",
    [
        [range(2), range(4, 8), range(8, 11)],
        [range(4), range(4, 5), range(8, 11)],
        [range(4), range(4, 4), range(8, 11)],
        [range(4), range(4, 8), range(8, 9)],
        [None, range(4, 8), range(8, 11)],
        [range(4), None, range(8, 11)],
        [range(4), range(4, 8), None],
        [None, None, range(8, 11)],
        [range(1), range(4, 6), range(8, 11)],
        [range(4), range(4, 8)],
        [range(0)],
        [range(3), range(3, 9), range(9, 11)],
    ],
    ids=str,
)
def test_a_short_or_absent_data_file_moves_no_other_frame(check, tmp_path, files, numbered_from):
    held = {row for ids in files for row in ids or ()}
    check(dectris(tmp_path, files, numbered_from, nimages=11), count=11, missing=sorted(set(range(11)) - held))


def test_the_numbers_in_data_files_place_them_where_nothing_else_could(check, tmp_path):
    check(dectris(tmp_path, [range(2), range(5, 7)], numbered_from=1), count=7, missing=[2, 3, 4])


def test_a_data_file_without_a_link_keeps_its_rows(check, tmp_path):
    master = dectris(tmp_path, [range(4), range(4, 8), range(8, 11)])
    with h5py.File(master, "a") as file:
        del file["entry/data/data_000002"]
    check(master, count=11, missing=range(4, 8))


def test_a_short_master_moves_no_frame_of_the_next(check, tmp_path):
    masters = []
    for name, ids in {"a": range(3), "b": range(5, 9)}.items():
        (tmp_path / name).mkdir()
        masters.append(dectris(tmp_path / name, [ids], nimages=5))
    check(*masters, count=10, missing=[3, 4, 9])


def test_replay_announces_the_frames_that_it_lacks(start_daemon, tmp_path):
    endpoint = free_endpoint()
    daemon = start_daemon(source=endpoint)
    master = dectris(tmp_path, [range(3)], nimages=10)
    assert subprocess.run([BINARY, "replay", master, "--endpoint", endpoint], timeout=120).returncode == 3
    series = daemon.verdict()
    assert (series["verdict"], series["missing"]) == ("incomplete", [[3, 9]])


@pytest.mark.parametrize(
    ("axis", "kind"), [("goniometer/omega", None), ("axes/t", "rotation"), ("axes/x", "translation")]
)
def test_a_scan_axis_announces_a_frame_for_each_value(check, tmp_path, axis, kind):
    master = write(tmp_path / "a.nxs", FRAMES[:3], "entry/data/data")
    with h5py.File(master, "a") as file:
        file[f"entry/sample/{axis}"] = np.arange(7.0)
        if kind:
            file["entry/sample/depends_on"] = axis
            file[f"entry/sample/{axis}"].attrs.update(transformation_type=kind, vector=[1, 0, 0], depends_on=".")
    check(master, count=7, missing=range(3, 7))


@pytest.mark.parametrize(("keys", "angles"), [(7, 7), (7, 4), (4, 7)])
def test_nxtomo_announces_a_frame_for_each_key_and_angle(check, tmp_path, keys, angles):
    path = write(tmp_path / "a.nx", FRAMES[:4], "entry/instrument/detector/data")
    with h5py.File(path, "a") as file:
        file["entry/instrument/detector/image_key"] = [0] * keys
        file["entry/sample/rotation_angle"] = np.arange(angles) * 10.0
    check(path, count=7, missing=range(4, 7))


@pytest.mark.parametrize(
    ("flats", "projections", "missing"),
    [(2, 3, [6, 7]), (1, 5, [2]), (0, 5, [1, 2]), (None, 5, [1, 2]), (2, 0, range(3, 8)), (2, None, range(3, 8))],
)
def test_data_exchange_announces_a_frame_for_each_angle(check, tmp_path, flats, projections, missing):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for name, first, held in [("data_dark", 0, 1), ("data_white", 1, flats), ("data", 3, projections)]:
            file[f"exchange/{name}"] = h5py.ExternalLink("gone.h5", "/x") if held is None else FRAMES[first:][:held]
        file["exchange/theta_white"] = [0.0, 0.0]
        file["exchange/theta"] = np.arange(5) * 36.0
    check(tmp_path / "a.h5", count=8, missing=missing)


def test_our_own_master_keeps_its_account(check, daemon):
    series = Series(FRAMES[:8])
    daemon.send(series.start(), *(series.image(row) for row in (0, 1, 3, 4)), series.end())
    master = daemon.verdict()["master_file"]
    check(master, count=8, missing=[2, 5, 6, 7])
    with h5py.File(master, "a") as file:
        del file["entry/beambroker/verdict"]
    check(master, count=8, missing=[2, 5, 6, 7])


def test_our_own_master_of_a_series_that_was_cut_off_asks_for_recovery(check, daemon, tmp_path):
    series = Series(FRAMES[:8])
    daemon.send(series.start(), series.image(0), series.image(1))
    master = daemon.await_series(flushed=2)["master_file"]
    daemon.kill()
    assert "needs `recover`" in run("process", master, "-o", tmp_path / "out", code=1).stderr
    run("recover", daemon.data)
    check(master, count=8, missing=range(2, 8))


@pytest.mark.parametrize("options", [{}, {"compression": "gzip"}], ids=str)
def test_a_frame_lacks_none_of_its_chunks(check, tmp_path, options):
    path = write(tmp_path / "a.h5", FRAMES[:4], written=[0, 3], chunks=(1, 10, 16), **options)
    with h5py.File(path, "a") as file:
        file["data"][1, :20] = FRAMES[1, :20]
    check(path, count=4, missing=[1, 2])


@pytest.mark.parametrize("chunks", [None, (3, 10, 16)], ids=str)
def test_frames_that_share_their_storage_are_told_by_a_fill_value_other_than_zero(check, tmp_path, chunks):
    check(write(tmp_path / "a.h5", FRAMES[:4], written=[0, 3], chunks=chunks, fillvalue=65535), count=4, missing=[1, 2])
    blank = np.zeros_like(FRAMES[:4])
    check(write(tmp_path / "b.h5", blank, chunks=chunks), count=4, frames=blank)


def test_a_contiguous_dataset_that_was_never_written_has_no_frames(check, tmp_path):
    check(
        write(tmp_path / "a.h5", FRAMES[:2]), write(tmp_path / "b.h5", FRAMES[:2], written=[]), count=4, missing=[2, 3]
    )


# The parts of a virtual dataset of 8 frames that its two sources fill.
LAYOUTS = {
    "blocks": [np.s_[:4], np.s_[4:]],
    "interleaved": [np.s_[::2], np.s_[1::2]],
    "scattered": [np.s_[[0, 1, 4, 6]], np.s_[[2, 3, 5, 7]]],
    "tiled": [np.s_[:, :12], np.s_[:, 12:]],
    "tiled with a gap": [np.s_[:, :, :14], np.s_[:, :, 18:]],
    "interlaced": [np.s_[:, ::2], np.s_[:, 1::2]],
}


def write_virtual(path, layout, name="entry/data/data"):
    with h5py.File(path, "a") as file:
        file.create_virtual_dataset(name, layout, fillvalue=7)
    return path


@pytest.mark.parametrize("nested", [False, True], ids=["direct", "nested"])
@pytest.mark.parametrize("fault", ["none", "unwritten", "short", "unmapped", "no file", "no dataset"])
@pytest.mark.parametrize("name", LAYOUTS)
def test_a_virtual_frame_needs_all_of_its_sources(check, tmp_path, name, fault, nested):
    layout = h5py.VirtualLayout((8, *SHAPE), "uint16")
    frames = np.full(layout.shape, 7, "uint16")
    for number, part in enumerate(LAYOUTS[name]):
        frames[part] = values = FRAMES[:8][part]
        rows = np.arange(8)[part[0] if isinstance(part, tuple) else part]
        here = fault if number == 1 else "none"
        missing = {"none": [], "unwritten": rows[1:2], "short": rows[-2:], "unmapped": rows[-2:]}.get(here, rows)
        if here == "unmapped":
            values, part = values[:-2], (list(rows[:-2]), *(part[1:] if isinstance(part, tuple) else ()))
        layout[part] = h5py.VirtualSource(f"{number}.h5", "data", values.shape)
        if here != "no file":
            write(
                tmp_path / f"{number}.h5",
                values[:-2] if here == "short" else values,
                "other" if here == "no dataset" else "data",
                set(range(len(values))) - {1} if here == "unwritten" else None,
                chunks=(1, *values.shape[1:]),
                **FILTERS["bslz4"],
            )
    master = write_virtual(tmp_path / "v.h5", layout)
    if nested:
        outer = h5py.VirtualLayout(layout.shape, "uint16")
        inner = h5py.VirtualSource("../v.h5", "entry/data/data", layout.shape)
        outer[:, :5], outer[:, 5:] = inner[:, :5], inner[:, 5:]
        (tmp_path / "above").mkdir()
        master = write_virtual(tmp_path / "above/outer.h5", outer)
    check(master, count=8, missing=list(missing), frames=frames)


def test_sources_of_another_rank_or_type_are_followed(check, tmp_path):
    layout = h5py.VirtualLayout((8, *SHAPE), "uint16")
    grid = write(tmp_path / "grid.h5", FRAMES[:6].reshape(3, 2, *SHAPE), written=[0, 2], chunks=(1, 1, *SHAPE))
    layout[:6] = h5py.VirtualSource(grid, "data", (3, 2, *SHAPE))
    layout[6] = h5py.VirtualSource(write(tmp_path / "6.h5", FRAMES[6].astype(">i4")), "data", SHAPE)
    layout[7] = h5py.VirtualSource(write(tmp_path / "7.h5", FRAMES[7], written=[]), "data", SHAPE)
    check(write_virtual(tmp_path / "v.h5", layout), count=8, missing=[2, 3, 7])


def test_a_virtual_dataset_behind_a_link_finds_its_sources_in_its_own_file(check, tmp_path):
    (tmp_path / "raw").mkdir()
    layout = h5py.VirtualLayout((4, *SHAPE), "uint16")
    layout[:] = h5py.VirtualSource(".", "data", layout.shape)
    write_virtual(write(tmp_path / "raw/a.h5", FRAMES[:4], written=[0, 1, 3], **CHUNKED), layout, "view")
    with h5py.File(tmp_path / "v.h5", "w") as file:
        file["entry/data/data"] = h5py.ExternalLink("raw/a.h5", "/view")
    check(tmp_path / "v.h5", count=4, missing=[2])


def endless(start, stride, block):
    space = h5py.h5s.create_simple((0, *SHAPE), (h5py.h5s.UNLIMITED, *SHAPE))
    space.select_hyperslab((start, 0, 0), (h5py.h5s.UNLIMITED, 1, 1), (stride, 1, 1), (block, *SHAPE))
    return space


def write_endless(path, mappings):
    properties = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    for part, name, source in mappings:
        properties.set_virtual(part, name.encode(), b"data", source)
    with h5py.File(path, "w") as file:
        h5py.h5d.create(file.id, b"frames", h5py.h5t.NATIVE_UINT16, endless(0, 1, 1), dcpl=properties)
    return path


def test_sources_that_grow_may_end_unevenly(check, tmp_path):
    for name, ids in {"0.h5": [0, 1, 4], "1.h5": [2, 3, 6, 7, 10]}.items():
        write(tmp_path / name, FRAMES[ids], maxshape=(None, *SHAPE), **CHUNKED)
    mappings = [(endless(2 * number, 4, 2), f"{number}.h5", endless(0, 1, 1)) for number in (0, 1)]
    check(write_endless(tmp_path / "v.h5", mappings), count=11, missing=[5, 8, 9])


def test_a_pattern_of_source_names_goes_on_after_one_that_is_absent(check, tmp_path):
    for number, written in {0: [0, 2], 2: None}.items():
        write(tmp_path / f"5%_{number}.h5", FRAMES[3 * number :][:3], written=written, **CHUNKED)
    mappings = [(endless(0, 3, 3), "5%%_%b.h5", h5py.h5s.create_simple((3, *SHAPE)))]
    check(write_endless(tmp_path / "v.h5", mappings), count=9, missing=[1, 3, 4, 5])


def test_virtual_datasets_in_a_circle_are_named(check, tmp_path):
    layout = h5py.VirtualLayout((2, *SHAPE), "uint16")
    layout[:] = h5py.VirtualSource(".", "entry/data/data", layout.shape)
    assert "in a circle" in check(write_virtual(tmp_path / "v.h5", layout), count=2, missing=[0, 1])
