"""The profile of a real powder image, judged by pyFAI."""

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
