"""CPU milliseconds of every public method of every estimator, on a small and a large input.

Run ``python benchmarks/methods.py [ESTIMATOR ...]``. The models that answer are all fitted to the
small input, so the two tables differ in the size of the question alone.
"""

import argparse
import subprocess
import sys
import warnings
from functools import partial

import numpy as np
from measuring import milliseconds, print_table
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from sksde import (
    AReSRegressor,
    GPODERegressor,
    GPSDERegressor,
    MaRSRegressor,
    ParametricSDERegressor,
)
from sksde.compose import TransformedStateRegressor
from sksde.datasets import Pendulum

SIZES = {"Small": (2, 100), "Large": (20, 400)}  # sequences, rows in each
SYSTEM = Pendulum(friction=0.8, sigma=0.8)


def pendulum(t, x, gravity, friction):
    return [x[1], -gravity * np.sin(x[0]) - friction * x[1]]


GP = GPSDERegressor(random_state=0)
ESTIMATORS = {
    "GPSDE": GP,
    "GPODE": GPODERegressor(random_state=0),
    "Parametric": ParametricSDERegressor(pendulum, [1, 1], random_state=0),
    "MaRS": MaRSRegressor(pendulum, [1, 1], random_state=0),
    "AReS": AReSRegressor(pendulum, [1, 1], random_state=0),
    "Transformed": TransformedStateRegressor(GP, StandardScaler()),
}


def calls(frames):
    """Each row's label, with its method and arguments."""
    points, times = np.concatenate(frames), frames[0].index.to_numpy()
    std = {"return_std": True}
    on_sequences = [
        "fit",
        "predict",
        "predict_distribution",
        "smooth",
        "log_likelihood",
        "residuals",
        "score",
    ]
    return {
        **{name: (name, [frames], {}) for name in on_sequences},
        "forecast, 20 steps, given X": ("forecast", [20, frames], {}),
        "simulate": ("simulate", [points[0], times], {}),
        "drift": ("drift", [points], {}),
        "drift, with std": ("drift", [points], std),
        "diffusion": ("diffusion", [points], {}),
        "diffusion, with std": ("diffusion", [points], std),
        "potential": ("potential", [points], {}),
    }


WITHOUT_INPUT = {
    "forecast, 1 step": ("forecast", [1], {}),
    "forecast, 20 steps": ("forecast", [20], {}),
    "first_passage": ("first_passage", [[0, 0], lambda x: x[:, 0] > 0.5, 20], {}),
    "stationary_distribution": ("stationary_distribution", [], {}),
    **{
        name: (name, [], {})
        for name in ("fixed_points", "bistability", "equations", "confidence_intervals", "summary")
    },
}


def cell(model, training, method, args, kwargs):
    if not hasattr(model, method) or (method == "potential" and not hasattr(model, "order")):
        return ""
    if method == "fit":
        model = clone(model)
    elif method == "potential":
        model = clone(model).set_params(kernel="curl_free", method="evidence").fit(training)
    run = partial(getattr(model, method), *args, **kwargs)
    time = milliseconds(run, budget=0.1)
    return f"{time:.1f}" if time < 20 else f"{time:.0f}"


def report(title, models, training, table):
    rows = [["Method", *models]]
    for label, call in table.items():
        rows.append([label, *(cell(model, training, *call) for model in models.values())])
    print_table(rows, title)


def import_milliseconds(before, module):
    clock = "time.process_time()"
    code = f"import time, {before}; start = {clock}; import {module}; print({clock} - start)"
    runs = [float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(2)]
    return f"{1000 * min(runs):.0f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("estimators", nargs="*", metavar="ESTIMATOR", help=", ".join(ESTIMATORS))
    names = parser.parse_args().estimators or ESTIMATORS
    if unknown := [name for name in names if name not in ESTIMATORS]:
        parser.error(f"no estimator named {unknown[0]}; choose from {', '.join(ESTIMATORS)}")
    inputs = {size: SYSTEM.sample(*n, noise=0.1, random_state=0) for size, n in SIZES.items()}
    small = inputs["Small"]
    models = {name: clone(ESTIMATORS[name]).fit(small) for name in names}
    for size, frames in inputs.items():
        title = "{}: {} sequences of {} rows".format(size, *SIZES[size])
        report(title, models, small, calls(frames))
    alone = {name: clone(ESTIMATORS[name]).fit(small[0]) for name in names}
    report("Fitted to one sequence of 100 rows", alone, small, WITHOUT_INPUT)
    rows = [["Already imported", "import sksde"], ["Nothing", import_milliseconds("sys", "sksde")]]
    rows.append(["scikit-learn and pandas", import_milliseconds("sklearn.base, pandas", "sksde")])
    print_table(rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore", ConvergenceWarning)
    with threadpool_limits(1):
        main()
