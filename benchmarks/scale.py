"""Fit time, peak memory and drift error as the data grow, on Linux.

Run ``python benchmarks/scale.py [CASE ...]``. Each fit has a process to itself.
"""

import argparse
import multiprocessing
import resource
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from measuring import print_table, timed
from systems import Ring, drift_error
from threadpoolctl import threadpool_limits

from sksde import GPSDERegressor

CASES = {  # sequences, rows in each, states
    "rows-1e4": (10, 1_000, 3),
    "rows-1e5": (10, 10_000, 3),
    "rows-1e6": (100, 10_000, 3),
    "one-state": (100, 10_000, 1),
    "one-sequence": (1, 40_000, 3),
    "many-sequences": (2_000, 20, 3),
    "states-20": (10, 500, 20),
    "states-50": (10, 500, 50),
}


def measure(n_sequences, n_times, n_states):
    system = Ring(n_states=n_states)
    frames = system.sample(n_sequences, n_times, noise=0.1, random_state=0)
    with threadpool_limits(1):
        model, seconds = timed(GPSDERegressor(random_state=0).fit, frames)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    states = np.concatenate(system.sample(20, 200, random_state=1))
    return f"{seconds:.1f}", f"{megabytes:.0f}", f"{drift_error(model.drift, system, states):.3f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    names = parser.parse_args().cases or CASES
    if unknown := [name for name in names if name not in CASES]:
        parser.error(f"no case named {unknown[0]}; choose from {', '.join(CASES)}")
    rows = [["Case", "Sequences", "Rows in each", "States", "Seconds", "Peak MB", "Drift error"]]
    for name in names:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            rows.append([name, *CASES[name], *process.submit(measure, *CASES[name]).result()])
    print_table(rows)


if __name__ == "__main__":
    main()
