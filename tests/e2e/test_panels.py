"""Detectors of several flat panels, from the geometry file to the results and the files."""

import h5py
import numpy as np
import pytest
from crystals import LYSOZYME, cell_of
from harness import assert_rows, process, run
from panels import Panel, corners_by_dxtbx, geometry_text, panels_in
from stream import Series, numbered_frames
from web import LISTEN, Web

SHAPE = (80, 120)
INDEXING = {"analysis.index": {"enabled": True, "unit_cell": LYSOZYME}}


def pinwheel():
    """Four panels about the beam, each a quarter turn on from the last and leaning towards the sample."""
    panels = []
    for number in range(4):
        turn, lean = number * np.pi / 2 + 0.01, 0.1 * number
        fast = np.array([np.cos(turn) * np.cos(lean), np.sin(turn) * np.cos(lean), -np.sin(lean)])
        slow = np.array([-np.sin(turn), np.cos(turn), 0])
        window = (number % 2 * 60, number // 2 * 40, 60, 40)
        panels.append(Panel(window, 3.3 * fast + 5.7 * slow + [0, 0, 300 + number], fast, slow))
    return panels


PANELS = pinwheel()
GEOMETRY = geometry_text(PANELS)
CORNERS = np.array([panel.corners() for panel in PANELS])


def with_file(folder, contents=GEOMETRY):
    (folder / "a.geom").write_bytes(contents if isinstance(contents, bytes) else contents.encode())
    return {"geometry.file": str(folder / "a.geom")}


def processed(folder, image, settings):
    folder.mkdir(exist_ok=True)
    with h5py.File(folder / "in.h5", "w") as file:
        file["data"] = image[None]
    return process(folder / "out", folder / "in.h5", settings=settings)


def corners_written(folder):
    (file,) = (folder / "out").glob("*.geom")
    return np.array([panel.corners() for panel in panels_in(file.read_text())])


@pytest.mark.slow
def test_dxtbx_reads_the_files_corners_from_our_master(tmp_path):
    dxtbx = pytest.importorskip("dxtbx")
    image = numbered_frames(1, shape=SHAPE)[0]
    settings = with_file(tmp_path) | {"detector.sensor_thickness_mm": 0.32}
    theirs = dxtbx.load(processed(tmp_path, image, settings).filename)
    np.testing.assert_allclose(corners_by_dxtbx(theirs.get_detector()), CORNERS, atol=1e-4)
    for panel, pixels in zip(PANELS, theirs.get_raw_data(0), strict=True):
        np.testing.assert_array_equal(pixels.as_numpy_array(), image[panel.rows_and_columns()])


def test_our_master_and_our_geometry_file_have_all_panels(tmp_path):
    image = np.ones(SHAPE, "uint16")
    first = processed(tmp_path, image, with_file(tmp_path))
    np.testing.assert_allclose(corners_written(tmp_path), CORNERS, atol=1e-3)
    processed(tmp_path / "again", image, {"geometry.file": first.filename})
    np.testing.assert_allclose(corners_written(tmp_path / "again"), CORNERS, atol=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("skew", [0.002, -0.002])
def test_skewed_panels_are_rectangles_to_dxtbx_and_stay_true_for_us(tmp_path, skew):
    dxtbx = pytest.importorskip("dxtbx")
    skewed = [Panel(each.window, each.origin, each.fast, each.slow + skew * each.fast) for each in PANELS]
    corners = np.array([panel.corners() for panel in skewed])
    settings = with_file(tmp_path, geometry_text(skewed)) | {"detector.sensor_thickness_mm": 0.32}
    master = processed(tmp_path, np.ones(SHAPE, "uint16"), settings).filename
    apart = np.linalg.norm(corners_by_dxtbx(dxtbx.load(master).get_detector()) - corners, axis=2)
    np.testing.assert_allclose(apart, 20 * abs(skew), atol=1e-4)
    process(tmp_path / "again" / "out", master)
    np.testing.assert_allclose(corners_written(tmp_path / "again"), corners, atol=1e-3)


def test_the_profile_has_each_pixel_at_its_own_panels_angle(tmp_path):
    q, solid_angle = np.empty(SHAPE), np.empty(SHAPE)
    for panel in PANELS:
        at = panel.middles()
        path = np.linalg.norm(at, axis=2)
        q[panel.rows_and_columns()] = 4 * np.pi * np.sin(np.arccos(at[..., 2] / path) / 2)
        solid_angle[panel.rows_and_columns()] = np.abs(at @ np.cross(panel.fast, panel.slow)) / path**3
    image = np.uint32(1e6 * solid_angle / solid_angle.max())
    bins = {"bins": 30, "q_min_inv_A": 0, "q_max_inv_A": 1.8, "polarization_factor": None}
    profile = processed(tmp_path, image, with_file(tmp_path) | {"analysis.azint": bins})["entry/azint"]
    counts = np.histogram(q, 30, (0, 1.8))[0]
    np.testing.assert_allclose(profile["count"][0], counts, atol=1)
    level = profile["I"][0][counts > 1]
    np.testing.assert_allclose(level, level[0], rtol=1e-4)


def test_a_spot_ends_at_its_panels_edge_and_has_that_panels_resolution(tmp_path):
    image = np.ones(SHAPE, "uint16")
    image[20:22, 58:62] = 500
    spots = processed(tmp_path, image, with_file(tmp_path))["entry/MX"]
    assert spots["nPeaks"][0] == 2
    order = np.argsort(spots["peakXPosRaw"][0, :2])
    for panel, x, index in zip(PANELS, (59, 1), order, strict=False):
        at = panel.origin + x * panel.fast + 21 * panel.slow
        d_A = 1 / (2 * np.sin(np.arccos(at[2] / np.linalg.norm(at)) / 2))
        assert spots["peakResolution"][0, index] == pytest.approx(d_A, rel=1e-4)


def test_bad_regions_and_pixels_on_no_panel_are_masked(tmp_path):
    bad = "bad_a/min_fs = 2\nbad_a/max_fs = 4\nbad_a/min_ss = 1\nbad_a/max_ss = 2\nbad_a/panel = p0\n"
    settings = with_file(tmp_path, geometry_text(PANELS[:3]) + bad)
    expected = np.zeros(SHAPE, bool)
    expected[1:3, 2:5] = expected[PANELS[3].rows_and_columns()] = True
    master = processed(tmp_path, np.ones(SHAPE, "uint16"), settings)
    np.testing.assert_array_equal(master["entry/instrument/detector/pixel_mask"][()] != 0, expected)


SAME_GEOMETRY = {
    "Windows": ("\ufeff" + GEOMETRY.replace("\n", "\r\n")).encode(),
    "UTF-16": GEOMETRY.encode("utf-16"),
    "tabs and remarks": GEOMETRY.replace(" = ", "\t=").replace("\n", "  ; as measured, in µm\n\n"),
    "no last line end": GEOMETRY.rstrip(),
    "groups": GEOMETRY + "group_all = p0,p1,p2,p3\nrigid_group_a = p0,p1\nrigid_group_collection_b = a\n",
    "metres": GEOMETRY.replace("0 mm", "0.0").replace("1.0 A", "1e-10"),
}


@pytest.mark.parametrize("saved", SAME_GEOMETRY)
def test_a_geometry_as_it_is_typed_or_saved_is_the_clean_one(tmp_path, saved):
    processed(tmp_path, np.ones(SHAPE, "uint16"), with_file(tmp_path, SAME_GEOMETRY[saved]))
    np.testing.assert_allclose(corners_written(tmp_path), CORNERS, atol=1e-3)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("p1/min_fs = 60", "p1/min_fs = 59", "p0 and p1"),
        ("p1/corner_x", "p1/corner_z", '"corner_z" is an unknown key'),
        ("p2/fs", "; p2/fs", "the panel p2: it has no fs"),
        ("p3/max_ss = 79", "p3/max_ss = 7", "max_ss is below min_ss"),
        ("clen = 0 mm", "clen = 95", "write the unit"),
        ("clen = 0 mm", "clen = 0,5 mm", '"0,5 mm" is not a number'),
        ("wavelength = 1.0 A", "electron_voltage = 300 kV", "only X-rays"),
    ],
)
def test_a_geometry_that_cannot_be_used_is_refused_by_name(tmp_path, old, new, cause):
    file = with_file(tmp_path, GEOMETRY.replace(old, new))["geometry.file"]
    assert cause in run("check-config", "--set", f"geometry.file={file}", code=1).stderr


@pytest.mark.parametrize(
    ("text", "shape", "cause"),
    [
        (GEOMETRY.replace("p1/min_fs = 60", "p1/min_fs = 59"), SHAPE, "overlap"),
        (GEOMETRY, (67, 101), "the panels reach over 120 x 80 pixels"),
    ],
    ids=["overlap", "size"],
)
def test_frames_are_saved_whatever_is_wrong_with_the_geometry(start_daemon, tmp_path, text, shape, cause):
    frames = numbered_frames(2, shape=shape)
    verdict = start_daemon(with_file(tmp_path, text)).record(Series(frames))
    assert_rows(verdict, frames)
    assert any(cause in warning for warning in verdict["warnings"])
    with h5py.File(verdict["master_file"]) as master:
        assert "azint" not in master["entry"]


def test_the_page_gets_the_assembled_picture(start_daemon, tmp_path):
    daemon = start_daemon(with_file(tmp_path) | LISTEN)
    frames = np.zeros((1, *SHAPE), "uint16")
    for number, panel in enumerate(PANELS):
        frames[0][panel.rows_and_columns()] = number + 1
    daemon.record(Series(frames))
    part = Web(daemon).get("live/frame")
    assert [panel["window"] for panel in part["panels"]] == [list(panel.window) for panel in PANELS]
    # Seen from the sample, the laboratory's x runs to the left and its y upwards.
    rows, columns = part["data"].shape
    quarters = [(1, 1), (1, 3), (3, 3), (3, 1)]
    assert [part["data"][rows * y // 4, columns * x // 4] for y, x in quarters] == [1, 2, 3, 4]


@pytest.mark.slow
def test_stills_on_tilted_panels_are_indexed_and_predicted_where_they_were_planted(serve_from, tmp_path):
    arguments = ("--stills", "--tilt", 8, "--frames", 6, "--truth", tmp_path / "truth.csv")
    verdict = serve_from("simulate", "--detector", "4M", *arguments, settings=INDEXING).verdict()
    truth = np.genfromtxt(tmp_path / "truth.csv", delimiter=",", names=True)
    truth = truth[truth["counts"] > 200]
    with h5py.File(verdict["master_file"]) as master:
        assert "module_0007" in master["entry/instrument/detector"]
        assert master["entry/MX/imageIndexed"][()].all()
        for axes in master["entry/MX/latticeIndexed"]:
            np.testing.assert_allclose(cell_of(axes.reshape(3, 3)), LYSOZYME, rtol=3e-3)
        found = master["entry/reflections"]
        ours = np.column_stack([found["predicted_px_x"], found["predicted_px_y"], 100 * found["first_frame"][()]])
    planted = np.column_stack([truth["x_px"] + 0.5, truth["y_px"] + 0.5, 100 * truth["frame"]])
    apart = np.linalg.norm(planted[:, None] - ours[None], axis=2).min(axis=1)
    assert len(apart) > 100
    assert np.mean(apart < 0.3) > 0.8


@pytest.mark.slow
def test_displaced_panels_are_put_back(serve_from, tmp_path):
    files = ("--geometry", tmp_path / "said.geom", "--true-geometry", tmp_path / "true.geom")
    stills = ("--detector", "4M", "--stills", "--displace", 2, "--frames", 40, "--rate", 0)
    master = serve_from("simulate", *stills, *files).verdict()["master_file"]
    run("process", master, "-o", tmp_path / "out", "--refine-panels", "--set", f"analysis.index.unit_cell={LYSOZYME}")
    (refined,) = (tmp_path / "out").glob("*_refined.geom")
    said, true, found = (
        np.array([panel.corners() for panel in panels_in(file.read_text())]) for file in (files[1], files[3], refined)
    )
    assert np.linalg.norm(said - true, axis=2).min() > 1.9
    print("worst corner:", worst := np.linalg.norm(found - true, axis=2).max())
    assert worst < 0.2
