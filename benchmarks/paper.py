"""The default method beside the paper's estimator with its search, on one file and one core.

Run ``python benchmarks/paper.py walks.npz``. The file holds the arrays ``train``, ``validation``
and ``test``, each (sequences, frames, channels). Both methods see three principal components of
the first two, and simulate each test sequence from its first frame. The search takes minutes.
"""

import argparse

import numpy as np
from measuring import print_table, timed
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_limits

from sksde import GPSDERegressor
from sksde.compose import TransformedStateRegressor
from sksde.metrics import get_scorer


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    with np.load(parser.parse_args().file) as arrays:
        train, test = [*arrays["train"], *arrays["validation"]], list(arrays["test"])
    neg_rmse = get_scorer("neg_rmse")
    default, paper = (
        TransformedStateRegressor(GPSDERegressor(method=method, random_state=0), PCA(3))
        for method in ("auto", "map")
    )
    grid = {"regressor__lengthscale": [1.0, 2.0, 4.0]}
    contenders = {
        "Default": default,
        '``"map"``, 3 lengthscales, 2 folds': GridSearchCV(paper, grid, scoring=neg_rmse, cv=2),
    }
    rows = [["Method", "Test RMSE", "Seconds"]]
    for name, model in contenders.items():
        _, seconds = timed(model.fit, train)
        error = -neg_rmse(getattr(model, "best_estimator_", model), test)
        rows.append([name, f"{error:.2f}", f"{seconds:.1f}"])
    print_table(rows)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
