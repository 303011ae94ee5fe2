"""`nufft`, judged by FINUFFT and by direct sums."""

import json

import h5py
import numpy as np
import pytest
from harness import run


def transform(folder, direction, nodes, data, *arguments):
    """The result, and the report."""
    given, result = ("modes", "values") if direction == "forward" else ("values", "modes")
    with h5py.File(folder / "in.h5", "w") as file:
        file["nodes"], file[given] = nodes, data
    done = run("nufft", direction, folder / "in.h5", "-o", folder / "out.h5", "--force", "--json", *arguments)
    with h5py.File(folder / "out.h5") as file:
        return file[result][()], json.loads(done.stdout)


def listed(numbers):
    return ",".join(map(str, numbers))


def random_complex(random, shape, dtype="complex128"):
    return (random.normal(size=shape) + 1j * random.normal(size=shape)).astype(dtype)


def error(found, exact):
    assert found.shape == exact.shape
    return np.linalg.norm(found - exact) / np.linalg.norm(exact)


def phases(nodes, length):
    """[node, mode], as in the forward transform."""
    return np.exp(-2j * np.pi * np.outer(nodes, np.arange(length) - length // 2))


@pytest.mark.slow
@pytest.mark.parametrize("shape", [(301,), (64, 45), (12, 17, 10)])
@pytest.mark.parametrize(("real", "dtype", "tolerance"), [("f4", "complex64", 1e-5), ("f8", "complex128", 1e-12)])
def test_both_directions_agree_with_finufft(tmp_path, shape, real, dtype, tolerance):
    finufft = pytest.importorskip("finufft")
    random = np.random.default_rng(len(shape))
    nodes = random.uniform(-0.5, 0.5, (2000, len(shape))).astype(real)
    nodes[:2] = [[-0.5], [0.5]]

    def judge(kind, sign, data):
        plan = finufft.Plan(kind, shape, eps=1e-14, isign=sign, nthreads=1)
        plan.setpts(*np.ascontiguousarray(2 * np.pi * nodes.T.astype("f8")))
        return plan.execute(data.astype("complex128"))

    modes, values = random_complex(random, shape, dtype), random_complex(random, len(nodes), dtype)
    found, _ = transform(tmp_path, "forward", nodes, modes, "--tolerance", tolerance)
    assert found.dtype == dtype
    assert error(found, judge(2, -1, modes)) < tolerance
    found, _ = transform(tmp_path, "adjoint", nodes, values, "--tolerance", tolerance, "--shape", listed(shape))
    assert error(found, judge(1, +1, values)) < tolerance


def test_the_options_reach_the_plan_and_the_report_gives_the_error_and_the_times(tmp_path):
    random = np.random.default_rng(1)
    nodes, modes = random.uniform(-0.5, 0.5, (50, 2)), random_complex(random, (3, 20, 2, 15))
    options = "--axes=-1,1 -m 4 --sigma 1.5 --window gauss --precompute tensor --block 4,6 --check 300 --repeat 2"
    found, report = transform(tmp_path, "forward", nodes, modes, *options.split())
    exact = np.einsum("aybx,jx,jy->ajb", modes, phases(nodes[:, 0], 15), phases(nodes[:, 1], 20))
    assert 1e-6 < error(found, exact) < report["error_bound"] < 0.1
    assert report["measured_error"] == pytest.approx(error(found, exact))
    expected = {"axes": [3, 1], "m": 4, "fine_shape": [24, 30], "window": "gauss", "precompute": "tensor"}
    assert report.items() >= (expected | {"block": [4, 6], "values_shape": [3, 50, 2], "warnings": []}).items()
    assert report["time_ms"].keys() == {"plan", "nodes", "convolve", "fft", "deconvolve", "transform"}
    assert min(report["time_ms"].values()) > 0


def test_real_data_a_plain_list_of_nodes_and_no_nodes_are_taken(tmp_path):
    nodes, counts = np.array([-0.5, 0.1, 0.37]), np.array([3, 1, 2], "uint16")
    exact = counts @ phases(nodes, 9).conj()
    found, report = transform(tmp_path, "adjoint", nodes, counts, "--shape", 9)
    assert report["precision"] == "double"
    assert error(found, exact) < 1e-9
    text = run("nufft", "adjoint", tmp_path / "in.h5", "-o", tmp_path / "b.h5", "--shape", 9, "--precision", "float")
    assert "modes [9], values [3], in float" in text.stdout

    found, _ = transform(tmp_path, "adjoint", np.empty((0, 2)), np.empty(0, complex), "--shape", "4,5")
    assert np.array_equal(found, np.zeros((4, 5)))
    found, _ = transform(tmp_path, "forward", np.empty((0, 2)), np.ones((4, 5)))
    assert found.shape == (0,)


def test_what_does_not_fit_is_named_and_nothing_is_written(tmp_path):
    given, output = tmp_path / "in.h5", tmp_path / "out.h5"
    with h5py.File(given, "w") as file:
        file.update(nodes=np.zeros((5, 2)), modes=np.ones((8, 6), complex), values=np.ones(4), words=["a"], one=1.0)
        file.update(far=[[0, 0], [0.25, 0.75]], turned=np.zeros((2, 5)), gap=[[1, np.nan]])
        file.create_dataset("vast", (2**25, 2**25), "complex64", chunks=(1, 8))
    for arguments, message in {
        "forward --shape 6,8": "shape [8, 6], but the plan takes [6, 8]",
        "adjoint --shape 8,6": "shape [4], but the plan takes [5]",
        "adjoint": "--shape",
        "forward --nodes far": "node 1 is (0.25, 0.75)",
        "forward --nodes turned": "shape [2, 5], but a plan over 2 of the axes of [8, 6] takes [count, 2]",
        "forward --nodes modes": "must be real",
        "forward --data absent": "no dataset absent; it has: /far",
        "forward --data words": "neither real numbers",
        "forward --data vast": "too large for the memory",
        "forward --data one": "not an array",
        "forward --data gap": "element 1 of gap is not finite",
        "forward --precision float --tolerance 1e-9": "out of reach",
        "forward --window hann": "kaiser_bessel",
    }.items():
        direction, *options = arguments.split()
        assert message in run("nufft", direction, given, "-o", output, *options, code=1).stderr
        assert not output.exists()
    assert "replace the input" in run("nufft", "forward", given, "-o", given, "--force", code=1).stderr
    output.write_text("kept")
    assert "--force" in run("nufft", "forward", given, "-o", output, code=1).stderr
    assert output.read_text() == "kept"
