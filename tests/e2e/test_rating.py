"""Spots, ice and the beam on real frames."""

import h5py
import numpy as np
import pytest
from harness import process
from reference import assert_same_findings, dials_spots, have_partner, read_cbf, spots_of

pytestmark = pytest.mark.slow

ICE_D_A = [3.90, 3.67, 3.44, 2.67, 2.25, 2.07, 1.95, 1.92, 1.88]
ADAPTIVE = {"analysis.spots.method": "adaptive"}


@pytest.fixture(scope="module")
def adaptive(thaumatin, tmp_path_factory):
    settings = ADAPTIVE | {"analysis.beam.enabled": True}
    return process(tmp_path_factory.mktemp("adaptive"), *thaumatin, settings=settings)


def geometry_of(master):
    detector = master["entry/instrument/detector"]
    return {
        "wavelength_A": float(master["entry/instrument/beam/incident_wavelength"][()]),
        "distance_mm": 1e3 * detector["distance"][()],
        "pixel_size_mm": 1e3 * detector["x_pixel_size"][()],
        "beam_center_px": [detector["beam_center_x"][()], detector["beam_center_y"][()]],
    }


def test_the_adaptive_finder_agrees_with_dials_on_thaumatin(adaptive, thaumatin):
    for row, path in enumerate(thaumatin[:6]):
        theirs, counts = dials_spots(path)
        ours = spots_of(adaptive, row)
        found = have_partner(theirs[counts >= np.median(counts)], ours, 2).mean()
        confirmed = have_partner(ours, theirs, 2).mean()
        print(f"{path.name}: {found:.1%} of DIALS's stronger half; {confirmed:.1%} of our {len(ours)} are DIALS's")
        assert found >= 0.9
        assert confirmed >= 0.8
    print("on the blank:", adaptive["entry/MX/nPeaks"][6])
    assert adaptive["entry/MX/nPeaks"][6] <= 5
    assert adaptive["entry/image/hit"][()].tolist() == [1] * 6 + [0]


@pytest.mark.parametrize("method", ["adaptive", "dispersion"])
def test_faint_ice_is_seen_on_thaumatin_and_strong_spots_are_not_taken_for_it(adaptive, thaumatin, tmp_path, method):
    geometry = geometry_of(adaptive)
    clean = np.array([read_cbf(path) for path in thaumatin])
    y, x = np.indices(clean.shape[1:]) + 0.5
    radius_mm = (
        np.hypot(x - geometry["beam_center_px"][0], y - geometry["beam_center_px"][1]) * geometry["pixel_size_mm"]
    )
    q = 4 * np.pi / geometry["wavelength_A"] * np.sin(np.arctan(radius_mm / geometry["distance_mm"]) / 2)
    random = np.random.default_rng(1)

    # Rings whose peaks are a quarter of the background, and 3 x 3 spots of 5000 counts a pixel out to the third ring.
    rings = sum(np.exp(-0.5 * ((q - 2 * np.pi / d) / 0.008) ** 2) for d in ICE_D_A).astype("float32")
    icy, spotty = clean.copy(), clean.copy()
    for frame in icy:
        level = np.minimum(frame, 20)[(frame >= 0) & (rings > 0.5)].mean()
        where = (frame >= 0) & (rings > 1e-3)
        frame[where] += random.poisson(0.25 * level * rings[where]).astype("int32")
    for row, column in random.permutation(np.argwhere((q > 0.3) & (q < 1.9)))[:400]:
        spotty[:, row : row + 3, column : column + 3] = 5000
    with h5py.File(tmp_path / "in.h5", "w") as file:
        file["data"] = np.concatenate([clean, icy, spotty])

    settings = {"geometry": geometry, "analysis.spots.method": method, "writer.frames_per_file": 100}
    image = process(tmp_path / "out", tmp_path / "in.h5", settings=settings)["entry/image"]
    scores = image["ice_score"][()].reshape(3, 7)
    print("clean, icy, spotty:", scores, sep="\n")
    assert image["ice"][()].tolist() == [0] * 7 + [1] * 7 + [0] * 7
    np.testing.assert_allclose(scores[2], scores[0], atol=0.01)


def test_the_beam_and_its_stop_are_found_on_thaumatin(adaptive):
    beam = adaptive["entry/beam"]
    stated = np.array(geometry_of(adaptive)["beam_center_px"])
    miss = np.linalg.norm(beam["center"][()] - stated)
    shadow = beam["mask"][()] == 1
    print(f"centre {miss:.2f} pixels from the header's, +- {beam['center_uncertainty'][()]:.2f}; shadow {shadow.sum()}")
    assert miss < 15
    assert shadow[int(stated[1]), int(stated[0])]
    assert shadow.mean() < 0.02


def test_the_centre_of_ceria_is_found_with_no_geometry_at_all(real_data, tmp_path):
    # Where the beam meets the detector, from the PONI file's distance, point of normal incidence and rotations.
    lines = (real_data / "ceria-powder/ceria.poni").read_text().splitlines()
    poni = {key: float(value) for key, _, value in (line.partition(":") for line in lines[4:])}
    x = (poni["Poni2"] - poni["Distance"] * np.tan(poni["Rot1"])) / 172e-6
    y = (poni["Poni1"] + poni["Distance"] * np.tan(poni["Rot2"]) / np.cos(poni["Rot1"])) / 172e-6
    master = process(tmp_path, real_data / "ceria-powder/ceria.hdf5", settings={"analysis.beam.enabled": True})
    miss = np.linalg.norm(master["entry/beam/center"][()] - [x, y])
    print(f"centre {miss:.3f} pixels from the calibrated one")
    assert miss < 0.5


EVERYTHING = {
    "analysis.azint": {"sectors": 8, "error_model": "azimuthal", "clip": {"enabled": True}},
    "analysis.spots": {"d_min_A": 1.8, "d_max_A": 40},
    "analysis.beam.enabled": True,
    "analysis.rois": {
        "box": {"box_px": [100, 200, 900, 700]},
        "disc": {"circle_px": [700, 800, 300]},
        "ring": {"q_inv_A": [1, 2]},
        "fan": {"azimuth_deg": [-30, 45]},
    },
    "mask.shapes.arm.polygon_px": [[0, 1200], [1250, 1250], [0, 1300]],
}


@pytest.mark.parametrize(
    ("frames", "method", "fft"),
    [("thaumatin", "adaptive", "cufft"), ("thaumatin", "dispersion", "vkfft"), ("ceria", "adaptive", "vkfft")],
)
@pytest.mark.usefixtures("gpu")
def test_the_gpu_equals_the_cpu_in_every_stage(thaumatin, real_data, tmp_path, frames, method, fft):
    inputs, settings = thaumatin, EVERYTHING | {"analysis.spots.method": method}
    if frames == "ceria":
        inputs = [real_data / "ceria-powder/ceria.hdf5"]
        with h5py.File(inputs[0]) as file:
            shape = file["imageseries/images"].shape[1:]
        np.save(tmp_path / "map.npy", np.random.default_rng(1).uniform(0.5, 1.5, shape))
        settings |= {f"analysis.azint.{name}_file": str(tmp_path / "map.npy") for name in ("dark", "flat")}
        settings["geometry.poni_file"] = str(real_data / "ceria-powder/ceria.poni")
    on_cpu = process(tmp_path / "cpu", *inputs, settings=settings | {"compute.device": "cpu"})
    on_gpu = process(tmp_path / "gpu", *inputs, settings=settings | {"compute": {"device": "gpu", "fft_backend": fft}})
    assert on_gpu["entry/image/on_gpu"][()].all()
    assert_same_findings(on_gpu, on_cpu)
    np.testing.assert_array_equal(on_gpu["entry/beam/mask"], on_cpu["entry/beam/mask"])
    np.testing.assert_allclose(on_gpu["entry/beam/center"], on_cpu["entry/beam/center"], atol=0.01)
