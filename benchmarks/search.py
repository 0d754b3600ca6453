"""Time a grid search in one process and in two: python benchmarks/search.py

Run it on an idle machine with at least two cores.
"""

import time

import numpy as np
from measuring import print_table
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_limits

from sksde import GPSDERegressor
from sksde.datasets import VanDerPol

GRID = {"lengthscale": [0.7, 1, 1.5, 2, 3, 4], "diffusion_type": ["diag", "full"]}
N_FOLDS = 4


def search(trials, n_jobs):
    """Seconds, and each candidate's score on each fold."""
    model = GPSDERegressor(random_state=0)
    start = time.perf_counter()
    fitted = GridSearchCV(model, GRID, cv=N_FOLDS, n_jobs=n_jobs, error_score="raise").fit(trials)
    seconds = time.perf_counter() - start
    return seconds, [fitted.cv_results_[f"split{k}_test_score"] for k in range(N_FOLDS)]


def main():
    trials = VanDerPol().sample(8, 1000, noise=0.1, irregular=True, random_state=0)
    with threadpool_limits(1):
        runs = {"1": search(trials, 1), "2, starting": search(trials, 2), "2": search(trials, 2)}
    alone, expected = runs["1"]
    rows = [["n_jobs", "Seconds", "Speed-up", "Identical scores"]]
    for name, (seconds, scores) in runs.items():
        same = "yes" if np.array_equal(scores, expected) else "no"
        rows.append([name, f"{seconds:.1f}", f"{alone / seconds:.2f}", same])
    print_table(rows, f"{np.size(expected)} fits and a refit, on 8 sequences of 1,000 rows")


if __name__ == "__main__":
    main()
