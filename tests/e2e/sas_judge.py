"""sasmodels and sasdata as judges. They come from Debian, so they run in its Python, a question to each process."""

import json
import os
import subprocess
import sys

import numpy as np

PYTHON = "/usr/bin/python3"


def ask(folder, question, *arguments):
    environment = os.environ | {"SAS_OPENCL": "none", "SAS_DLL_PATH": str(folder), "HOME": str(folder)}
    done = subprocess.run(
        [PYTHON, __file__, question], input=json.dumps(arguments), capture_output=True, text=True, env=environment
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def evaluator(points, name="ellipsoid"):
    from sasmodels.core import load_model
    from sasmodels.direct_model import call_kernel

    kernel = load_model(name, dtype="double").make_kernel([np.array(axis, float) for axis in points])
    return lambda parameters, cutoff=0: call_kernel(kernel, parameters, cutoff=cutoff).copy()


def intensity_for(request):
    name, parameters, cutoff = request.get("model", "ellipsoid"), request["parameters"], request["cutoff"]
    if "dq" not in request:
        return evaluator([request["q"]] if "q" in request else [request["qx"], request["qy"]], name)(parameters, cutoff)
    from sasmodels.resolution import Pinhole1D

    smearing = Pinhole1D(np.array(request["q"]), np.array(request["dq"]))
    return smearing.apply(evaluator([smearing.q_calc], name)(parameters, cutoff))


def intensities(requests):
    return [intensity_for(each).tolist() for each in requests]


def best_fit(points, intensity, error, fixed, starts):
    """The least chi-squared that SciPy reaches from any of the starts."""
    from scipy.optimize import least_squares

    model = evaluator(points)
    names = list(starts[0])
    least = [0 if name.startswith(("radius", "scale")) else -np.inf for name in names]

    def residuals(values):
        return (model(fixed | dict(zip(names, values, strict=True))) - intensity) / error

    fits = [least_squares(residuals, list(start.values()), bounds=(least, np.inf), x_scale="jac") for start in starts]
    best = min(fits, key=lambda fit: fit.cost)
    return {"chi2": 2 * best.cost, **dict(zip(names, best.x, strict=True))}


def load(path):
    from sasdata.dataloader.loader import Loader

    def described(data):
        names = ("x", "y", "dy") if hasattr(data, "x") else ("qx_data", "qy_data", "data", "err_data", "mask")
        fields = {name: np.asarray(getattr(data, name), float).tolist() for name in names}
        return fields | {"title": data.title, "errors": [str(error) for error in data.errors]}

    return [described(data) for data in Loader().load(path)]


if __name__ == "__main__":
    answer = {"intensities": intensities, "best_fit": best_fit, "load": load}[sys.argv[1]]
    print(json.dumps(answer(*json.load(sys.stdin))))
