"""Each frame keeps the angle that its file states."""

import h5py
import numpy as np
import pytest
from harness import process, run
from stream import numbered_frames
from test_commands import write_cbf, write_dectris_master

INDEXING = {"analysis.index.enabled": True}


def master_with(folder, omega, **others):
    path = write_dectris_master(folder, numbered_frames(len(omega)), per_file=10)
    with h5py.File(path, "r+") as master:
        del master["entry/sample/goniometer/omega"]
        master["entry/sample/goniometer"].update(omega=np.array(omega, float), **others)
    return path


def angles(master, name="omega"):
    return master["entry/sample/transformations"][name][()]


def is_withheld(master):
    return any(b"not one sweep" in warning for warning in master["entry/beambroker/warnings"])


@pytest.mark.parametrize(
    ("omega", "others", "width", "withheld"),
    [
        ([0, 1, 2, 0, 1, 2], {}, 1, False),
        ([0, 1, 2, 4, 5], {}, 1, False),
        ([0, 45, 90], {"omega_end": [0.5, 45.5, 90.5]}, 0.5, False),
        ([0, 45, 90], {"omega_range_average": 0.5}, 0.5, False),
        ([0, 1, 2, 3], {"phi": [0.0, 0, 90, 90]}, 1, True),
        ([0, 1.02, 1.97, 3], {"phi": [5, 5.0004, 4.9998, 5.0003]}, 1, False),
    ],
)
def test_a_masters_angles_are_kept_also_when_it_is_processed_again(tmp_path, omega, others, width, withheld):
    source = master_with(tmp_path, omega, **others)
    for name in ("first", "again"):
        with process(tmp_path / name, source, settings=INDEXING) as master:
            assert angles(master) == pytest.approx(omega)
            assert angles(master, "omega_end") - omega == pytest.approx(width, abs=0.03)
            if "phi" in others:
                assert angles(master, "phi") == pytest.approx(others["phi"], abs=1e-3)
            assert is_withheld(master) == withheld
            source = master.filename


def test_a_sweep_through_zero_goes_on_counting(tmp_path):
    with process(tmp_path / "out", master_with(tmp_path, [358, 359, 0, 1]), settings=INDEXING) as master:
        assert angles(master).tolist() == [358, 359, 360, 361]
        assert not is_withheld(master)


def test_uneven_angles_pass_through_stream_v2_and_are_refused_in_v1(serve_from, tmp_path):
    source = master_with(tmp_path, [0, 1, 2, 0, 1, 2])
    with h5py.File(serve_from("replay", source).verdict()["master_file"]) as master:
        assert angles(master).tolist() == [0, 1, 2, 0, 1, 2]
    refusal = run("replay", source, "--protocol", "v1", "--endpoint", f"ipc://{tmp_path}/out", code=1)
    assert "even steps" in refusal.stderr


@pytest.mark.parametrize("suffix", ["cbf", "cbf.gz", "cbf.bz2"])
def test_a_file_that_is_absent_from_a_sweep_is_a_missing_frame(tmp_path, suffix):
    frames = numbered_frames(6, "int32")
    kept = [0, 1, 3, 5]
    for row in kept:
        write_cbf(tmp_path / f"x_{row + 1:04}.{suffix}", frames[row], 10 + row / 2)
    assert "no file has this frame" in run("process", tmp_path, "-o", tmp_path / "out", code=3).stdout
    with h5py.File(tmp_path / "out/x_master.h5") as master:
        assert angles(master).tolist() == [10, 10.5, 11, 11.5, 12, 12.5]
        np.testing.assert_array_equal(master["entry/data/data"][kept], frames[kept])
        assert master["entry/beambroker/missing"][()].tolist() == [[2, 2], [4, 4]]


def test_named_angles_may_count_a_file_that_is_absent(tmp_path):
    frames = numbered_frames(4, "int32")
    for row in (0, 1, 3):
        write_cbf(tmp_path / f"x_{row + 1:04}.cbf", frames[row], 10 + row / 2)
    with h5py.File(tmp_path / "motors.h5", "w") as file:
        file["angles"] = [0, 45, 90, 135]
    inputs = sorted(tmp_path.glob("*.cbf"))
    run("process", *inputs, "--angles", f"{tmp_path}/motors.h5::/angles", "-o", tmp_path / "out", code=3)
    with h5py.File(tmp_path / "out/x_master.h5") as master:
        assert master["entry/sample/rotation_angle"][()].tolist() == [0, 45, 90, 135]


@pytest.mark.parametrize(("numbers", "starts"), [([1, 2, 3], [0, 45, 90]), ([1, 181], [0, 90]), ([1, 2, 3], [7, 7, 7])])
def test_files_that_are_no_sweep_keep_their_own_angles(tmp_path, numbers, starts):
    for number, start in zip(numbers, starts, strict=True):
        write_cbf(tmp_path / f"x_{number}.cbf", numbered_frames(1, "int32")[0], start)
    with process(tmp_path / "out", tmp_path, settings=INDEXING) as master:
        assert angles(master).tolist() == starts
        assert angles(master, "omega_end") == pytest.approx(np.add(starts, 0.5))
        assert not is_withheld(master)


def test_dials_reads_a_single_frame_as_a_rotation_about_the_axis_that_turned(tmp_path):
    model = pytest.importorskip("dxtbx.model.experiment_list")
    rotation = pytest.importorskip("scipy.spatial.transform").Rotation
    source = master_with(tmp_path, [20], omega_end=[20.5], chi=[30.0], phi=[40.0])
    process(tmp_path / "out", source).close()
    (experiment,) = model.ExperimentListFactory.from_filenames([str(tmp_path / "out/scan_master.h5")])
    assert experiment.scan.get_oscillation() == pytest.approx((20, 0.5))
    goniometer = experiment.goniometer
    assert goniometer.get_rotation_axis() == pytest.approx((1, 0, 0))

    def turn(direction, angle_deg):
        return rotation.from_rotvec(np.multiply(direction, angle_deg), degrees=True).as_matrix()

    setting, fixed = np.reshape([goniometer.get_setting_rotation(), goniometer.get_fixed_rotation()], (2, 3, 3))
    theirs = setting @ turn(goniometer.get_rotation_axis_datum(), 20) @ fixed
    np.testing.assert_allclose(theirs, turn((1, 0, 0), 20) @ turn((0, 0, -1), 30) @ turn((1, 0, 0), 40), atol=1e-9)
