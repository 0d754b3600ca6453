"""The three parametric estimators on the four systems of Abbati et al. (2019).

Usage: python benchmarks/parametric.py [N_DATA_SETS]

Prints reST tables. Every fit starts from a theta of ones, and times are CPU seconds on one core.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from measuring import print_table
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from sksde import AReSRegressor, MaRSRegressor, ParametricSDERegressor

SUBSTEPS = 200


def ornstein_uhlenbeck(t, x, rate, level):
    return rate * (level - x)


def lotka_volterra(t, x, birth, predation, death, conversion):
    return [x[0] * (birth - predation * x[1]), x[1] * (conversion * x[0] - death)]


def double_well(t, x, steepness, width):
    return steepness * x * (width - x**2)


def lorenz(t, x, sigma, rho, beta):
    return [sigma * (x[1] - x[0]), x[0] * (rho - x[2]) - x[1], x[0] * x[1] - beta * x[2]]


@dataclass
class Setting:
    equation: Callable
    theta: tuple
    root: list  # G
    start: tuple
    n_times: int
    dt: float
    noise: float
    kernel: str
    diffusion_type: str = "full"  # of MaRS and AReS

    def data_sets(self, count):
        """Shaped (count, times, states). Data set i is the same whatever the count."""
        size, step = len(self.start), self.dt / SUBSTEPS
        generators = [np.random.default_rng([2019, i]) for i in range(count)]
        x, rows = np.outer(self.start, np.ones(count)), []
        for _ in range(self.n_times):
            normal = np.stack([g.standard_normal((SUBSTEPS + 1, size)) for g in generators], -1)
            rows.append(x + self.noise * normal[0])
            for kick in np.sqrt(step) * np.array(self.root) @ normal[1:]:
                x = x + step * np.array(self.equation(0, x, *self.theta)) + kick
        return np.transpose(rows, (2, 0, 1))

    def estimators(self):
        shared = {"theta0": np.ones(len(self.theta)), "dt": self.dt, "random_state": 0}
        own = {"kernel": self.kernel, "diffusion_type": self.diffusion_type}
        return {
            "Likelihood": ParametricSDERegressor(self.equation, **shared),
            "MaRS": MaRSRegressor(self.equation, **shared, **own),
            "AReS": AReSRegressor(self.equation, **shared, **own),
        }


SETTINGS = {
    "Ornstein–Uhlenbeck": Setting(
        ornstein_uhlenbeck, (0.5, 1), [[0.5]], (10,), 51, 0.4, 0, "sigmoid"
    ),
    "Lotka–Volterra": Setting(
        lotka_volterra, (2, 1, 4, 1), [[0.2, 0], [0.1, 0.3]], (5, 3), 51, 0.04, 0.1, "rbf"
    ),
    "Double well": Setting(double_well, (0.1, 4), [[0.5]], (0,), 51, 0.4, 0.1, "sigmoid"),
    "Lorenz 63": Setting(
        lorenz,
        (10, 28, 8 / 3),
        np.sqrt(10) * np.eye(3),
        (-7, -7, -7),
        201,
        0.025,
        1,
        "rbf",
        "scalar",
    ),
}


def centre_and_spread(values):
    """The median, and the interquartile range scaled to a normal's standard deviation."""
    lower, median, upper = np.quantile(values, [0.25, 0.5, 0.75], axis=0)
    return [f"{m:.2f} ± {s:.2f}" for m, s in zip(median, (upper - lower) / 1.349, strict=True)]


def measure(model, data_sets, truth, entries):
    """One column of a table."""
    thetas, diffusions, covered, start = [], [], [], time.process_time()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        for data in data_sets:
            thetas.append(model.fit(data).theta_)
            diffusions.append(model.diffusion_[entries])
            if hasattr(model, "confidence_intervals"):
                lower, upper = model.confidence_intervals().T
                covered.append((lower < truth) & (truth < upper))
    seconds = (time.process_time() - start) / len(data_sets)
    error = np.median(np.abs(np.array(thetas) / truth - 1), axis=0).mean()
    return [
        *centre_and_spread(thetas),
        *centre_and_spread(diffusions),
        f"{error:.1%}",
        f"{np.mean(covered):.0%}" if covered else "",
        str(len(caught)),
        f"{seconds:.2f}",
    ]


def report(name, setting, count):
    truth, root = np.array(setting.theta), np.array(setting.root)
    entries = np.triu_indices(1 if setting.diffusion_type == "scalar" else len(root))
    labels = [f"θ{chr(0x2080 + i)}" for i in range(len(truth))]
    labels += [f"H{chr(0x2081 + i)}{chr(0x2081 + j)}" for i, j in zip(*entries, strict=True)]
    labels += ["Error", "Coverage", "Warnings", "Seconds"]
    true = [f"{value:.3g}" for value in (*truth, *(root @ root.T)[entries])] + [""] * 4
    data_sets, columns = setting.data_sets(count), {"": labels, "Truth": true}
    for label, model in setting.estimators().items():
        columns[label] = measure(model, data_sets, truth, entries)
    print_table([list(columns), *zip(*columns.values(), strict=True)], name)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("n_data_sets", type=int, nargs="?", default=50)
    count = parser.parse_args().n_data_sets
    with threadpool_limits(1):
        for name, setting in SETTINGS.items():
            report(name, setting, count)
