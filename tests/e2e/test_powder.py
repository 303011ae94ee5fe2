"""The profile of a real powder image, judged by pyFAI."""

import time
from types import SimpleNamespace

import h5py
import numpy as np
import pytest
from harness import process

pytestmark = pytest.mark.slow

AS_OURS = {"method": ("no", "histogram", "cython"), "error_model": "poisson", "polarization_factor": 0.99}
Q_RANGE = {"analysis.azint.q_min_inv_A": 0.5, "analysis.azint.q_max_inv_A": 7}


@pytest.fixture
def pyfai():
    return pytest.importorskip("pyFAI")


@pytest.fixture
def ceria(real_data):
    with h5py.File(real_data / "ceria-powder/ceria.hdf5") as file:
        return file["imageseries/images"][0].astype("int32")


def integrate(folder, image, poni, settings):
    """pyFAI gives a pixel of 0 counts a variance of 1, so those are left out on both sides."""
    with h5py.File(folder / "in.h5", "w") as file:
        file["data"] = image[None]
    usual = {"geometry.poni_file": str(poni), "detector.underload_value": 1, "analysis.spots.enabled": False}
    return process(folder / "out", folder / "in.h5", settings=usual | settings)["entry/azint"]


def assert_agree(ours, theirs, names=("I", "I_errors", "I_std")):
    for name in names:
        values = getattr(theirs, {"I": "intensity", "I_errors": "sigma", "I_std": "std"}[name])
        share = np.isclose(np.nan_to_num(ours[name][0]), np.nan_to_num(values), rtol=2e-3, atol=0).mean()
        print(f"{name}: {share:.2%} of bins agree")
        assert share >= 0.99, name


@pytest.mark.parametrize("flipped", [True, False], ids=["stored to match", "stored as it is"])
@pytest.mark.parametrize("orientation", [1, 2, 3, 4])
def test_the_profile_is_pyfais_in_every_orientation(pyfai, ceria, real_data, tmp_path, orientation, flipped):
    image = np.flip(ceria, {1: (0, 1), 2: (0,), 3: (), 4: (1,)}[orientation] if flipped else ()).copy()
    poni = tmp_path / "ceria.poni"
    text = (real_data / "ceria-powder/ceria.poni").read_text().replace("Rot3: 0", "Rot3: 0.3")
    poni.write_text(text.replace('"orientation": 3', f'"orientation": {orientation}'))
    ours = integrate(tmp_path, image, poni, Q_RANGE)
    theirs = pyfai.load(str(poni)).integrate1d(
        image, 1000, unit="q_A^-1", radial_range=(0.5, 7), mask=image < 1, **AS_OURS
    )
    np.testing.assert_allclose(ours["q"], theirs.radial, rtol=1e-5)
    assert_agree(ours, theirs)


def test_dark_flat_mask_and_two_theta_are_pyfais(pyfai, ceria, real_data, tmp_path):
    poni = real_data / "ceria-powder/ceria.poni"
    random = np.random.default_rng(1)
    maps = {
        "dark": random.uniform(0, 3, ceria.shape).astype("float32"),
        "flat": random.uniform(0.8, 1.2, ceria.shape).astype("float32"),
        "mask": random.random(ceria.shape) < 0.1,
    }
    for name, values in maps.items():
        np.save(tmp_path / name, values)
    settings = {
        "mask.files": [str(tmp_path / "mask.npy")],
        "analysis.azint": {
            "unit": "2theta",
            "two_theta_min_deg": 1,
            "two_theta_max_deg": 13,
            "dark_file": str(tmp_path / "dark.npy"),
            "flat_file": str(tmp_path / "flat.npy"),
        },
    }
    ours = integrate(tmp_path, ceria, poni, settings)
    maps["mask"] |= ceria < 1
    options = AS_OURS | maps | {"error_model": "variance", "variance": ceria.astype("float32")}
    theirs = pyfai.load(str(poni)).integrate1d(ceria, 1000, unit="2th_deg", radial_range=(1, 13), **options)
    np.testing.assert_allclose(ours["two_theta"], theirs.radial, rtol=1e-5)
    assert_agree(ours, theirs)


@pytest.mark.parametrize("orientation", [1, 2, 3, 4])
def test_sectors_are_pyfais(pyfai, ceria, real_data, tmp_path, orientation):
    poni = tmp_path / "ceria.poni"
    text = (real_data / "ceria-powder/ceria.poni").read_text()
    poni.write_text(text.replace('"orientation": 3', f'"orientation": {orientation}'))
    ours = integrate(tmp_path, ceria, poni, Q_RANGE | {"analysis.azint.bins": 200, "analysis.azint.sectors": 12})
    theirs = pyfai.load(str(poni)).integrate2d(
        ceria, 200, 12, unit="q_A^-1", radial_range=(0.5, 7), azimuth_range=(-180, 180), mask=ceria < 1, **AS_OURS
    )
    np.testing.assert_allclose(ours["sectors/azimuth"], theirs.azimuthal, atol=1e-3)
    assert_agree(ours["sectors"], theirs, ["I", "I_errors"])


def test_the_scatter_and_the_clipped_profile_are_pyfais(pyfai, ceria, real_data, tmp_path):
    poni = real_data / "ceria-powder/ceria.poni"
    settings = {"analysis.azint": {"error_model": "azimuthal", "clip": {"enabled": True, "error_model": "azimuthal"}}}
    ours = integrate(tmp_path, ceria, poni, settings | Q_RANGE)
    options = AS_OURS | {"method": ("no", "csr", "cython"), "error_model": "azimuthal"}
    options |= {"npt": 1000, "unit": "q_A^-1", "radial_range": (0.5, 7), "mask": ceria < 1}
    integrator = pyfai.load(str(poni))
    assert_agree(ours, integrator.integrate1d(ceria, **options))
    assert_agree(ours["clipped"], integrator.sigma_clip(ceria, thres=5, max_iter=5, **options), ["I"])


def split_as(split):
    return AS_OURS | {"method": (split, "csr", "cython")}


@pytest.mark.parametrize("split", ["bbox", "full"])
@pytest.mark.parametrize("orientation", [1, 2, 3, 4])
def test_the_split_profile_is_pyfais_in_every_orientation(pyfai, ceria, real_data, tmp_path, orientation, split):
    image = np.flip(ceria, {1: (0, 1), 2: (0,), 3: (), 4: (1,)}[orientation]).copy()
    poni = tmp_path / "ceria.poni"
    poni.write_text(
        (real_data / "ceria-powder/ceria.poni").read_text().replace('"orientation": 3', f'"orientation": {orientation}')
    )
    ours = integrate(tmp_path, image, poni, Q_RANGE | {"analysis.azint.split": split})
    theirs = pyfai.load(str(poni)).integrate1d(
        image, 1000, unit="q_A^-1", radial_range=(0.5, 7), mask=image < 1, **split_as(split)
    )
    for name, values in (("I", theirs.intensity), ("I_errors", theirs.sigma)):
        print(f"{name}: at most {np.abs(ours[name][0] / values - 1)[1:-1].max():.2g}")
        # pyFAI gives the whole of a pixel that reaches past an end to the last bin.
        np.testing.assert_allclose(ours[name][0][1:-1], values[1:-1], rtol=2e-3)


def mean_of_cell(integrator, image, q_inv_A, chi_deg):
    def within(values, ends, margin=0):
        return (values > ends[0] - margin) & (values < ends[1] + margin)

    near = within(integrator.center_array(unit="q_A^-1"), q_inv_A, 0.01) & within(
        integrator.center_array(unit="chi_deg"), chi_deg, 1
    )
    rows, columns = np.nonzero(near & (image > 0) & (integrator.detector.mask == 0))
    down, across = (np.indices((100, 100)).reshape(2, -1) + 0.5) / 100 - 0.5
    y, x = (rows[:, None] + down).ravel(), (columns[:, None] + across).ravel()
    inside = within(integrator.qFunction(y, x) / 10, q_inv_A) & within(np.degrees(integrator.chi(y, x)), chi_deg)
    shares = inside.reshape(len(rows), -1).mean(axis=1)
    return shares @ image[rows, columns] / (shares @ corrections_of(integrator)[rows, columns])


def corrections_of(integrator):
    return integrator.solidAngleArray() * integrator.polarization(factor=0.99)


@pytest.mark.parametrize("split", ["bbox", "full"])
def test_split_sectors_are_pyfais(pyfai, ceria, real_data, tmp_path, split):
    poni = real_data / "ceria-powder/ceria.poni"
    ours = integrate(tmp_path, ceria, poni, Q_RANGE | {"analysis.azint": {"split": split, "sectors": 36, "bins": 400}})
    theirs = pyfai.load(str(poni)).integrate2d(
        ceria,
        400,
        36,
        unit="q_A^-1",
        radial_range=(0.5, 7),
        azimuth_range=(-180, 180),
        mask=ceria < 1,
        **split_as(split),
    )
    # It does not carry a pixel across 180°.
    inner = (slice(1, -1), slice(1, -1))
    filled = ours["sectors/count"][0][inner] > 5
    misses = np.where(filled, np.abs(ours["sectors/I"][0][inner] / theirs.intensity[inner] - 1), 0)
    assert (misses > 2e-3).sum() <= (0 if split == "bbox" else 1e-3 * filled.sum())
    if split == "full":
        # Its polygons are approximate in two dimensions. Where it differs most, pixels cut into 100 x 100 decide.
        for sector, ring in np.argwhere(misses >= np.sort(misses, axis=None)[-3]) + 1:
            expected = mean_of_cell(
                pyfai.load(str(poni)),
                ceria,
                0.5 + (ring + np.arange(2)) * 6.5 / 400,
                -180 + 10 * (sector + np.arange(2)),
            )
            assert ours["sectors/I"][0][sector, ring] == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("split", ["no", "full"])
def test_a_frame_of_floats_has_pyfais_profile_and_its_sums(pyfai, ceria, real_data, tmp_path, split):
    poni = real_data / "ceria-powder/ceria.poni"
    image = np.where(ceria < 1, np.nan, ceria * 1.37e-3).astype("float32")
    settings = {
        "analysis.azint.split": split.replace("no", "none"),
        "analysis.rois": {"box": {"box_px": [100, 200, 300, 400]}},
    }
    ours = integrate(tmp_path, image, poni, Q_RANGE | settings | {"analysis.azint.error_model": "azimuthal"})
    integrator = pyfai.load(str(poni))
    theirs = integrator.integrate1d(
        np.nan_to_num(image), 1000, unit="q_A^-1", radial_range=(0.5, 7), mask=ceria < 1, **split_as(split)
    )
    assert_agree(ours, theirs, ["I"])
    # pyFAI's running variance is exact only for equal weights, so the scatter is summed here from its shares.
    shares, pixels, starts = integrator.engines[theirs.method].engine.lut
    bins, corrections = np.repeat(np.arange(1000), np.diff(starts)), corrections_of(integrator).ravel()[pixels]
    squares = np.bincount(bins, (shares * (image.ravel()[pixels] - corrections * theirs.intensity[bins])) ** 2)
    assert_agree(ours, SimpleNamespace(sigma=np.sqrt(squares) / np.bincount(bins, shares * corrections)), ["I_errors"])
    entry = ours.parent
    assert entry["image/pixel_sum"][0] == pytest.approx(np.nansum(image, dtype=float), rel=1e-12)
    assert (entry["image/max_value"][0], entry["image/error_pixels"][0]) == (
        np.nanmax(image),
        ((ceria < 1) & (integrator.detector.mask == 0)).sum(),
    )
    assert entry["roi/box/sum"][0] == pytest.approx(np.nansum(image[200:400, 100:300], dtype=float), rel=1e-12)


@pytest.mark.alone
def test_on_a_core_the_split_profile_is_five_times_as_fast_as_pyfais(pyfai, ceria, real_data, tmp_path):
    threadpoolctl = pytest.importorskip("threadpoolctl")
    poni = real_data / "ceria-powder/ceria.poni"
    with h5py.File(tmp_path / "in.h5", "w") as file:
        file["data"] = np.repeat(np.where(ceria < 1, -1, ceria)[None], 12, axis=0)
    settings = {
        "geometry.poni_file": str(poni),
        "analysis.spots.enabled": False,
        "analysis.azint.split": "bbox",
        "compute": {"device": "cpu", "workers": 1},
    }
    ours_s = process(tmp_path / "out", tmp_path / "in.h5", settings=Q_RANGE | settings)["entry/profiling/azint"][
        1:
    ].min()
    integrator, mask, theirs_s = pyfai.load(str(poni)), ceria < 1, []
    for _ in range(6):
        with threadpoolctl.threadpool_limits(1):
            began = time.perf_counter()
            integrator.integrate1d(ceria, 1000, unit="q_A^-1", radial_range=(0.5, 7), mask=mask, **split_as("bbox"))
            theirs_s.append(time.perf_counter() - began)
    print(f"{1e3 * ours_s:.1f} ms against {1e3 * min(theirs_s):.1f}")
    assert 5 * ours_s < min(theirs_s)


def test_profiles_are_exported_against_two_theta(pyfai, ceria, real_data, tmp_path):
    poni = real_data / "ceria-powder/ceria.poni"
    with h5py.File(tmp_path / "in.h5", "w") as file:
        file["data"] = np.stack([ceria, 3 * ceria])
    settings = {
        "geometry.poni_file": str(poni),
        "detector.underload_value": 1,
        "analysis.spots.enabled": False,
        "analysis.powder.xye": "frames",
    }
    process(tmp_path / "out", tmp_path / "in.h5", settings=Q_RANGE | settings)
    theirs = pyfai.load(str(poni)).integrate1d(
        ceria, 1000, unit="q_A^-1", radial_range=(0.5, 7), mask=ceria < 1, **AS_OURS
    )
    two_theta = np.degrees(2 * np.arcsin(theirs.radial * 0.20215254 / (4 * np.pi)))
    for name, factor, error in (
        ("in_xye/in_000000.xye", 1, 1),
        ("in_xye/in_000001.xye", 3, np.sqrt(3)),
        ("in.xye", 2, 1),
    ):
        expected = np.column_stack([two_theta, factor * theirs.intensity, error * theirs.sigma])
        assert np.isclose(np.loadtxt(tmp_path / "out" / name, comments=None), expected, rtol=2e-3).mean() > 0.99
