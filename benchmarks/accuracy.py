"""Accuracy and fit time on known systems, beside the other tools that are installed.

Run ``python benchmarks/accuracy.py [--systems ...] [--peers ...] [--data-sets N]``.
"""

import argparse
import contextlib
import importlib.util
import sys
import warnings
from dataclasses import dataclass

import numpy as np
from measuring import print_table, timed
from peers import MAX_LAG, N_DRAWS, PEERS, Sksde
from systems import ToggleSwitch, drift_error
from threadpoolctl import threadpool_limits

from sksde._numerics.scoring_rules import crps
from sksde.datasets import CoxIngersollRoss, Lorenz, LotkaVolterra, Pendulum, System

N_ORIGINS, HORIZON = 60, 15


@dataclass
class Case:
    system: System
    n_sequences: int
    n_times: int
    noise: float
    irregular: bool = False
    missing: float = 0.0

    def training_frames(self, seed):
        flaws = {"noise": self.noise, "irregular": self.irregular, "missing": self.missing}
        return self.system.sample(self.n_sequences, self.n_times, random_state=seed, **flaws)


CASES = {
    "interest-rate": Case(CoxIngersollRoss(), 4, 400, 0.05),
    "toggle-switch": Case(ToggleSwitch(), 12, 120, 0.1),
    "pendulum": Case(Pendulum(), 8, 120, 0.08),
    "predator-prey": Case(LotkaVolterra(), 6, 160, 0.1, irregular=True, missing=0.2),
    "lorenz": Case(Lorenz(), 4, 300, 0.4),
}


class Examination:
    """Fresh paths of a system, each cut at a random origin, and the true model's CRPS on them."""

    def __init__(self, case, seed):
        rng = np.random.default_rng([seed, 1])
        self.system = system = case.system
        paths = np.array(system.sample(N_ORIGINS, case.n_times, random_state=rng))
        firsts = rng.integers(case.n_times - MAX_LAG - HORIZON, size=(N_ORIGINS, 1))
        windows = paths[np.arange(N_ORIGINS)[:, None], firsts + np.arange(MAX_LAG + HORIZON)]
        self.states, self.past = np.concatenate(paths[:, ::5]), windows[:, :MAX_LAG]
        self.future = rng.normal(windows[:, MAX_LAG:], case.noise)
        starts, times = np.tile(self.past[:, -1], (N_DRAWS, 1)), system.dt * np.arange(HORIZON + 1)
        ideal = rng.normal(system.simulate(starts, times, random_state=rng)[:, 1:], case.noise)
        self.ideal_crps = crps(ideal.reshape(N_DRAWS, *self.future.shape), self.future).mean()

    def marks(self, model):
        draws = model.observations(self.past, self.system.dt, HORIZON, np.random.default_rng(0))
        lower, upper = np.quantile(draws, [0.05, 0.95], axis=0, method="weibull")
        return (
            drift_error(model.drift, self.system, self.states) if model.drift else np.nan,
            crps(draws, self.future).mean() / self.ideal_crps,
            np.mean((lower <= self.future) & (self.future <= upper)),
        )


def measure(tool, case, seed):
    with contextlib.redirect_stdout(sys.stderr):
        model, seconds = timed(tool, case.training_frames(seed), case.noise)
    return *Examination(case, seed).marks(model), seconds


def main():
    installed = [name for name, peer in PEERS.items() if importlib.util.find_spec(peer.requires)]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--systems", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--peers", nargs="*", choices=installed, default=installed)
    parser.add_argument("--data-sets", type=int, default=1, help="to take medians over")
    arguments = parser.parse_args()
    tools = {"sksde": Sksde} | {name: PEERS[name] for name in arguments.peers}
    for tool in tools.values():
        importlib.import_module(tool.requires)  # so that no fit is charged for it
    rows = [["System", "Tool", "Drift error", "CRPS ratio", "Coverage", "Fit seconds"]]
    with threadpool_limits(1):
        for system in arguments.systems:
            for name, tool in tools.items():
                runs = [measure(tool, CASES[system], seed) for seed in range(arguments.data_sets)]
                error, ratio, coverage, seconds = np.median(runs, axis=0)
                row = [system if tool is Sksde else "", name]
                row += ["" if np.isnan(error) else f"{error:.2f}", f"{ratio:.2f}"]
                rows.append([*row, f"{coverage:.0%}", f"{seconds:.2f}"])
                print(*rows[-1], file=sys.stderr)
    print_table(rows)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", module="pysindy|sklearn.gaussian_process")
    main()
