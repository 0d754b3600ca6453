"""
The experiment of Yildiz, Heinonen and Lähdesmäki
=================================================

Four models of motion capture are compared: an ODE and an SDE, each with a time-invariant and a
time-varying drift. The joint angles are reduced to three principal components, lengthscales are
chosen on holdout sequences, the model is refitted on training and holdout sequences together,
and each test sequence is simulated from its first frame.

**The figures on this page are from a small run on generated swings, not from recordings.** For the
full protocol, name the data::

    python examples/plot_paper.py golf          # downloads CMU subject 64, trials 1 to 10
    python examples/plot_paper.py my_folder     # AMC files, split 4 : 3 : 3 in order of name
    python examples/plot_paper.py walks.npz     # arrays train, validation and test
"""

import argparse
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from sksde import GPODERegressor, GPSDERegressor
from sksde.compose import TransformedStateRegressor
from sksde.datasets import fetch_cmu_mocap, read_amc
from sksde.metrics import get_scorer

parser = argparse.ArgumentParser(description="The paper's protocol, on the given data.")
parser.add_argument("data", nargs="?", help="'golf', a folder of AMC files, or an .npz file")
parser.add_argument("--inducing", type=int, nargs="+", help="numbers of inducing points")
parser.add_argument("--jobs", type=int, default=1, help="processes for the search")
parser.add_argument("--save", type=Path, help="a folder for the figures, instead of the screen")
options = parser.parse_args()

# %%
# The data
# --------
# A generated swing goes up, waits, and comes down through the same poses. Its state alone does not
# say which way it is moving, which is what a time-varying drift is for.


def generated_swings(n_trials):
    rng, t = np.random.default_rng(0), np.arange(40) / 20
    channels, trials = rng.normal(0, 10, (3, 12)), []
    for _ in range(n_trials):
        lift = rng.normal(1, 0.04) * np.sin(np.pi / 2 * rng.normal(1, 0.02) * t) ** 2
        pose = np.column_stack([2 * lift, np.sin(3 * lift), 0.6 * np.cos(5 * lift)])
        trials.append(pd.DataFrame(pose @ channels + rng.normal(0, 0.5, (len(t), 12)), index=t))
    return trials


def load(source):
    """Training, holdout and test sequences."""
    if source is None:
        trials = generated_swings(10)
    elif source == "golf":
        trials = fetch_cmu_mocap(64, range(1, 11))
    elif Path(source).is_dir():
        trials = [read_amc(path) for path in sorted(Path(source).glob("*.amc"))]
    else:
        with np.load(source) as arrays:
            splits = [arrays[name] for name in ("train", "validation", "test")]
        return [[pd.DataFrame(x, index=np.arange(len(x)) / 120) for x in xs] for xs in splits]
    if len(trials) < 3:
        parser.error(f"{source} has {len(trials)} AMC files, and the three splits need 3 or more")
    n_out = max(1, int(0.3 * len(trials)))
    return trials[: -2 * n_out], trials[-2 * n_out : -n_out], trials[-n_out:]


def first_frames(sequences):
    return [sequence.iloc[:350] for sequence in sequences]


train, holdout, test = load(options.data)
label = Path(options.data).name if options.data else "generated swings"
sizes = options.inducing or ([5, 10, 20, 40, 80, 160] if options.data else [4, 10, 20, 40])
duration = first_frames(train)[0].index[-1]

# %%
# The search
# ----------
# The small run stops each fit after 60 steps of Adam, well short of convergence.

if not options.data:
    warnings.simplefilter("ignore", ConvergenceWarning)

MODELS = {
    "ODE": (GPODERegressor, [np.inf]),
    "ODE, time-varying": (GPODERegressor, [duration / 8, duration / 2]),
    "SDE": (GPSDERegressor, [np.inf]),
    "SDE, time-varying": (GPSDERegressor, [duration / 8, duration / 2]),
}
split = PredefinedSplit([-1] * len(train) + [0] * len(holdout))
neg_rmse, searches = get_scorer("neg_rmse"), {}
for name, (kind, time_lengthscales) in MODELS.items():
    dynamics = kind(
        method="map", n_inducing=40, max_iter=100 if options.data else 3, random_state=0
    )
    pipeline = Pipeline(
        [
            ("trim", FunctionTransformer(first_frames)),
            ("model", TransformedStateRegressor(dynamics, PCA(3))),
        ]
    )
    grid = {
        "model__regressor__lengthscale": [1.0, 2.0],
        "model__regressor__time_lengthscale": time_lengthscales,
    }
    search = GridSearchCV(pipeline, grid, scoring=neg_rmse, cv=split, n_jobs=options.jobs)
    searches[name] = search.fit(train + holdout)

# %%
# Paths of the four models
# ------------------------
# Each column simulates the first test sequence from its first frame.

clouds, axes = plt.subplots(3, 4, figsize=(12, 6), sharex=True, sharey="row", layout="constrained")
for column, (name, search) in zip(axes.T, searches.items(), strict=True):
    model = search.best_estimator_["model"]
    (observed,) = model.transformer_.transform(first_frames(test[:1]))
    start = observed.iloc[0].to_numpy()
    paths = model.regressor_.simulate(start, observed.index.to_numpy(), n_samples=40).paths
    for i, ax in enumerate(column):
        lines = ax.plot(observed.index, paths[..., i].T, color="#0072B2", alpha=0.25, lw=0.8)
        lines += ax.plot(observed.index, observed.iloc[:, i], color="black")
        axes[i, 0].set_ylabel(f"Component {i + 1}")
    column[0].set_title(name)
    column[-1].set_xlabel("Seconds")
clouds.legend(lines[-2:], ["Simulated paths", "Test sequence"], loc="outside lower center", ncols=2)
title = clouds.suptitle(f"Paths from the first frame ({label})", parse_math=False)

# %%
# The number of inducing points
# -----------------------------
# Each model keeps the lengthscales that its search chose.

rows = []
for name, search in searches.items():
    for size in sizes:
        pipeline = search.best_estimator_
        if size != pipeline["model"].regressor.n_inducing:
            pipeline = clone(pipeline).set_params(model__regressor__n_inducing=size)
            pipeline.fit(train + holdout)
        fitted = pipeline["model"].regressor_
        rows.append((name, size, fitted.log_posterior_, -neg_rmse(pipeline, test)))
results = pd.DataFrame(rows, columns=["Model", "Inducing points", "Log posterior", "Test RMSE"])
print(results.pivot(index="Model", columns="Inducing points").round(2).to_string())

curves, axes = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
for ax, measure in zip(axes, ["Log posterior", "Test RMSE"], strict=True):
    for name, part in results.groupby("Model"):
        color, style = "#D55E00" if "SDE" in name else "#0072B2", "o-" if "," in name else "s--"
        ax.plot(part["Inducing points"], part[measure], style, color=color, label=name)
    ax.set(xscale="log", xlabel="Inducing points", ylabel=measure)
    ax.set_xticks(sizes, map(str, sizes))
    ax.minorticks_off()
axes[0].legend()
curves.suptitle(f"Fit and forecast against model size ({label})", parse_math=False)

if options.save:
    options.save.mkdir(parents=True, exist_ok=True)
    clouds.savefig(options.save / "paths.png")
    curves.savefig(options.save / "inducing_points.png")
else:
    plt.show()
