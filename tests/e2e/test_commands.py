"""`process`, `replay`, `simulate`, `demo`, `bench` and `check-config`, on files made here."""

import base64
import bz2
import gzip
import hashlib
import json

import h5py
import numpy as np
import pytest
from harness import run
from reference import assert_same_findings, have_partner, spots_of
from stream import FILTERS, Series, numbered_frames


def write_cbf(path, pixels, start_deg=0.0, distance_m=0.1, more=""):
    data = b""
    for step in np.diff(pixels.astype(np.int64).ravel(), prepend=0).tolist():
        escape, width = (b"", 1) if abs(step) < 128 else (b"\x80", 2) if abs(step) < 32768 else (b"\x80\x00\x80", 4)
        data += escape + step.to_bytes(width, "little", signed=True)
    text = f"""###CBF: VERSION 1.5
# Pixel_size 172e-6 m x 172e-6 m
# Silicon sensor, thickness 0.000450 m
# Count_cutoff 1000000 counts
# Wavelength 1.0 A
# Detector_distance {distance_m} m
# Beam_xy (40.5, 30.25) pixels
# Start_angle {start_deg} deg.
# Angle_increment 0.5 deg.
{more}
--CIF-BINARY-FORMAT-SECTION--
Content-Type: application/octet-stream; conversions="x-CBF_BYTE_OFFSET"
X-Binary-Size: {len(data)}
Content-MD5: {base64.b64encode(hashlib.md5(data).digest()).decode()}
X-Binary-Element-Type: "signed 32-bit integer"
X-Binary-Size-Fastest-Dimension: {pixels.shape[1]}
X-Binary-Size-Second-Dimension: {pixels.shape[0]}

"""
    pack = {".gz": gzip.compress, ".bz2": bz2.compress}.get(path.suffix, bytes)
    path.write_bytes(pack(text.encode() + b"\x0c\x1a\x04\xd5" + data))
    return path


def write_dectris_master(folder, frames, per_file):
    """The legacy layout: linked data files, and geometry in plain fields."""
    with h5py.File(folder / "scan_master.h5", "w") as master:
        for number, first in enumerate(range(0, len(frames), per_file), 1):
            name = f"scan_data_{number:06}.h5"
            with h5py.File(folder / name, "w") as file:
                part = frames[first : first + per_file]
                file.create_dataset("entry/data/data", data=part, chunks=(1, *part.shape[1:]), **FILTERS["bslz4"])
            master[f"entry/data/data_{number:06}"] = h5py.ExternalLink(name, "/entry/data/data")
        master["entry/instrument/beam/incident_wavelength"] = 0.98
        master["entry/sample/goniometer/omega"] = 5 + 0.25 * np.arange(len(frames))
        detector = master.create_group("entry/instrument/detector")
        detector.update(beam_center_x=40.0, beam_center_y=30.0, x_pixel_size=75e-6, y_pixel_size=75e-6)
        detector.create_dataset("detector_distance", data=150.0).attrs["units"] = np.bytes_("mm")
        detector.update(sensor_material=np.bytes_("CdTe"), sensor_thickness=750e-6)
        detector["detectorSpecific/nimages"] = len(frames)
        mask = np.eye(*frames.shape[1:], dtype="uint32")
        detector.create_dataset("detectorSpecific/pixel_mask", data=mask, chunks=(20, 30), **FILTERS["bslz4"])
    return folder / "scan_master.h5"


def test_process_reads_plain_and_packed_cbf_in_the_order_given(tmp_path):
    frames = numbered_frames(3, "int32")
    frames[:, 3, 3:7] = [-1, -2, 500, 900_000]
    names = ["x_3.cbf", "x_2.cbf.gz", "x_1.cbf.bz2"]
    files = [write_cbf(tmp_path / name, frames[row], 10 + row / 2) for row, name in enumerate(names)]
    done = run("process", *files, "-o", tmp_path / "out")
    assert "3/3 frames" in done.stderr
    assert "warning" not in done.stdout
    with h5py.File(tmp_path / "out/x_master.h5") as master:
        np.testing.assert_array_equal(master["entry/data/data"], frames)
        assert master["entry/image/error_pixels"][()].tolist() == [2, 2, 2]
        assert master["entry/sample/transformations/omega"][()].tolist() == [10, 10.5, 11]


def test_a_file_that_cannot_be_used_costs_only_its_own_frame(tmp_path):
    frames = numbered_frames(6, "int32")
    files = [write_cbf(tmp_path / f"x_{row}.cbf.gz", frame, row / 2) for row, frame in enumerate(frames)]
    files[0].write_bytes(files[0].read_bytes()[:-100])
    files[2].write_text("notes")
    write_cbf(files[3], frames[3], distance_m=0.2)
    write_cbf(files[5], frames[5], start_deg=77)
    report = run("process", tmp_path, "-o", tmp_path / "out", code=3).stdout
    for cause in ("x_0.cbf.gz: the gzip data is cut off", "x_2.cbf.gz: it is neither", "200.00 mm", "omega is 77"):
        assert cause in report
    with h5py.File(tmp_path / "out/x_master.h5") as master:
        np.testing.assert_array_equal(master["entry/data/data"][[1, 4, 5]], frames[[1, 4, 5]])
        assert (master["entry/data/data"][2] == -1).all()
        assert master["entry/sample/transformations/omega"][1] == 0.5
    assert "nowhere.cbf: no such file" in run("process", tmp_path / "nowhere.cbf", "-o", tmp_path, code=1).stderr


def test_one_flipped_bit_in_a_cbf_is_noticed(tmp_path):
    file = write_cbf(tmp_path / "x.cbf", numbered_frames(1, "int32")[0])
    damaged = bytearray(file.read_bytes())
    damaged[-1000] ^= 2
    file.write_bytes(damaged)
    assert "Content-MD5" in run("process", file, "-o", tmp_path, code=3).stdout


@pytest.mark.parametrize("mapping", ["blocks", "interleaved"])
def test_frames_that_a_virtual_datasets_sources_lack_are_missing_and_not_blank(tmp_path, mapping):
    frames = numbered_frames(6)
    layout = h5py.VirtualLayout((7, *frames.shape[1:]), frames.dtype)
    rows = {"blocks": [np.s_[0:3], np.s_[3:6]], "interleaved": [np.s_[0:6:2], np.s_[1:6:2]]}[mapping]
    for number, part in enumerate(rows):
        with h5py.File(tmp_path / f"{number}.h5", "w") as file:
            stored = file.create_dataset("data", (4, 67, 101), "uint16", chunks=(1, 67, 101), **FILTERS["bslz4"])
            written = 2 if (mapping, number) == ("blocks", 1) else 3
            stored[1 : 1 + written] = frames[part][:written]
        layout[part] = h5py.VirtualSource(f"{number}.h5", "data", (4, 67, 101))[1:]
    with h5py.File(tmp_path / "v_master.h5", "w") as master:
        master.create_virtual_dataset("entry/data/data", layout)
    run("process", tmp_path / "v_master.h5", "-o", tmp_path / "out", code=3)
    whole = 5 if mapping == "blocks" else 6
    with h5py.File(tmp_path / "out/v_master.h5") as master:
        np.testing.assert_array_equal(master["entry/data/data"][:whole], frames[:whole])
        assert master["entry/beambroker/missing"][()].tolist() == [[whole, 6]]


def test_masters_are_joined_unless_their_masks_differ(tmp_path):
    frames = numbered_frames(2)
    masters = []
    for name in "abc":
        (tmp_path / name).mkdir()
        masters.append(write_dectris_master(tmp_path / name, frames, per_file=2))
    with h5py.File(masters[2], "r+") as master:
        master["entry/instrument/detector/detectorSpecific/pixel_mask"][0, 5] = 1
    report = run("process", *masters, "-o", tmp_path / "out", code=3).stdout
    assert "4 written" in report
    assert "another pixel mask" in report


def test_a_detector_swung_about_an_unknown_axis_gets_no_profile(tmp_path):
    file = write_cbf(tmp_path / "x.cbf", numbered_frames(1, "int32")[0], more="# Detector_2theta 20.0 deg.")
    assert "swung out by 20" in run("process", file, "-o", tmp_path).stdout
    with h5py.File(tmp_path / "x_master.h5") as master:
        assert "azint" not in master["entry"]


def test_process_reads_a_dectris_master_and_names_a_missing_data_file(tmp_path):
    frames = numbered_frames(5, "uint32")
    source = write_dectris_master(tmp_path, frames, per_file=2)
    run("process", source, "-o", tmp_path / "out")
    with h5py.File(tmp_path / "out/scan_master.h5") as master:
        np.testing.assert_array_equal(master["entry/data/data"], frames)
        assert master["entry/instrument/detector/distance"][()] == pytest.approx(0.15)
        assert master["entry/instrument/detector/sensor_material"][()] == b"CdTe"
        assert master["entry/sample/transformations/omega"][4] == 6
        assert master["entry/image/masked_pixels"][0] == 67

    (tmp_path / "scan_data_000002.h5").unlink()
    assert "cannot open scan_data_000002.h5" in run("process", source, "-o", tmp_path / "less", code=3).stdout
    with h5py.File(tmp_path / "less/scan_master.h5") as master:
        np.testing.assert_array_equal(master["entry/data/data"][4], frames[4])


def test_process_reads_a_virtual_dataset_with_a_channel_axis(tmp_path):
    frames = np.stack([numbered_frames(4), numbered_frames(4) // 2], axis=1)
    layout = h5py.VirtualLayout(frames.shape, frames.dtype)
    for first in (0, 2):
        with h5py.File(tmp_path / f"part{first}.h5", "w") as file:
            file.create_dataset("data", data=frames[first : first + 2], chunks=(1, 1, 67, 101), **FILTERS["bslz4"])
        layout[first : first + 2] = h5py.VirtualSource(f"part{first}.h5", "data", (2, *frames.shape[1:]))
    with h5py.File(tmp_path / "v_master.h5", "w") as master:
        master.create_virtual_dataset("entry/data/data", layout)
        master["entry/data/channel"] = ["threshold_1", "difference"]
    (tmp_path / "part0.h5").unlink()
    assert "part0.h5, is missing" in run("process", tmp_path / "v_master.h5", "-o", tmp_path / "out", code=3).stdout
    with h5py.File(tmp_path / "out/v_master.h5") as master:
        np.testing.assert_array_equal(master["entry/data/data"][2:], frames[2:, 0])
        np.testing.assert_array_equal(master["entry/channels/difference"][2:], frames[2:, 1])


def test_process_and_replay_of_our_own_master_give_the_same_series_again(daemon, serve_from, tmp_path):
    series = Series(numbered_frames(5, "int16"), goniometer={"omega": {"start": 3, "increment": 0.1}})
    original = daemon.record(series)["master_file"]
    run("process", original, "-o", tmp_path / "again")
    replayed = serve_from("replay", original).verdict()["master_file"]
    for copy in (tmp_path / "again/series_7_master.h5", replayed):
        with h5py.File(original) as first, h5py.File(copy) as second:
            np.testing.assert_array_equal(second["entry/data/data"], series.frames)
            np.testing.assert_array_equal(second["entry/MX/peakXPosRaw"], first["entry/MX/peakXPosRaw"])
            for path in ("azint/I", "sample/transformations/omega", "frames/start_time"):
                np.testing.assert_allclose(second["entry"][path], first["entry"][path], rtol=1e-6)


def test_process_never_skips_and_agrees_with_any_number_of_workers(tmp_path):
    source = write_dectris_master(tmp_path, numbered_frames(40, "uint32", (300, 400)), per_file=40)
    for workers in (1, 3):
        settings = ["--set", f"compute.workers={workers}", "--set", "input.buffer_MB=1"]
        assert "40 analysed" in run("process", source, "-o", tmp_path / str(workers), *settings).stdout
    with h5py.File(tmp_path / "1/scan_master.h5") as one, h5py.File(tmp_path / "3/scan_master.h5") as three:
        assert_same_findings(one, three)


@pytest.mark.parametrize("mode", [[], ["--stills", "--pixel-type", "int32", "--compression", "raw"]], ids=len)
def test_the_spots_found_in_simulated_frames_are_those_planted(serve_from, tmp_path, mode):
    daemon = serve_from("simulate", "--frames", 2, "--rate", 0, "--truth", tmp_path / "truth.csv", *mode)
    truth = np.genfromtxt(tmp_path / "truth.csv", delimiter=",", names=True)
    with h5py.File(daemon.verdict()["master_file"]) as master:
        planted = truth[truth["frame"] == 1]
        positions = np.column_stack([planted["x_px"], planted["y_px"]])
        found = spots_of(master, 1)
        assert len(found) > 50
        assert have_partner(found, positions, 1).mean() > 0.97
        clear_of_gap = np.abs(planted["y_px"] - 531) > 23
        assert have_partner(positions[clear_of_gap & (planted["counts"] > 150)], found, 0.5).mean() > 0.97

        # Each reflection lies at the Bragg angle of its indices in lysozyme's cell.
        detector = master["entry/instrument/detector"]
        center = np.array([detector["beam_center_x"][()], detector["beam_center_y"][()]])
        two_theta = np.arctan(np.linalg.norm(positions + 0.5 - center, axis=1) * 75e-6 / detector["distance"][()])
        inverse_d = np.sqrt((planted["h"] ** 2 + planted["k"] ** 2) / 79.1**2 + planted["l"] ** 2 / 37.9**2)
        np.testing.assert_allclose(2 * np.sin(two_theta / 2), inverse_d, atol=1e-3)

        assert master["entry/image/masked_pixels"][1] == 38 * 1028
        q, profile = master["entry/azint/q"][()], master["entry/azint/I"][1]
        # The planted counts that reach each bin, from spots that are about 0.005 1/A wide.
        spilled = np.exp(-0.5 * ((q[:, None] - 2 * np.pi * inverse_d) / 0.005) ** 2) @ planted["counts"]
        for ring_q, background in ((1, 0.37), (2, 1.5)):
            near = np.flatnonzero(np.abs(q - ring_q) < 0.05)
            clearest = near[np.argsort(spilled[near])[: len(near) // 5]]
            assert np.median(profile[clearest]) == pytest.approx(background, rel=0.08)


def test_demo_shows_status_and_ends_by_naming_its_files(tmp_path):
    output = run("demo", "--frames", 3, "--detector", "500K", cwd=tmp_path).stdout
    assert "health       ok" in output
    assert "complete: 3 of 3 frames received, 3 written, 3 analysed" in output
    assert [line.split()[0] for line in output.splitlines()[-3:]] == [
        str(tmp_path / "demo-data" / f"series_1_{name}.h5") for name in ("master", "data_000001", "results")
    ]


def test_check_config(tmp_path):
    file = tmp_path / "beamline.json"
    file.write_text('{"analysis": {"spots": {"min_pixles": 2}}}')
    message = 'beamline.json: analysis.spots.min_pixles: unknown key (did you mean "min_pixels"?)'
    assert message in run("check-config", "-c", file, code=1).stderr
    assert message in run("serve", "-c", file, code=1).stderr
    file.write_text("{}")
    printed = json.loads(run("check-config", file, "--set", "compute.device=cpu", "--print").stdout)
    assert printed["compute"]["device"] == "cpu"
    assert printed.keys() == json.loads(run("check-config", "--schema").stdout)["properties"].keys() - {"$schema"}
    assert (
        "writer.directory: cannot create"
        in run("process", write_cbf(tmp_path / "x.cbf", np.ones((2, 2))), "-o", file, code=1).stderr
    )
