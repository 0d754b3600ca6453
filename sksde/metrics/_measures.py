"""Each measure on arrays: ``truth`` is (rows, states), and ``samples`` (draws, rows, states)."""

from __future__ import annotations

import numpy as np

from .._boundary.intervals import tails
from .._numerics import scoring_rules
from .._numerics.arrays import Array


def rmse(truth: Array, mean: Array) -> float:
    return float(np.sqrt(np.nanmean((truth - mean) ** 2)))


def crps(truth: Array, samples: Array) -> float:
    return float(np.nanmean(scoring_rules.crps(samples, truth)))


def energy_score(truth: Array, samples: Array) -> float:
    seen = ~np.isnan(truth)
    scores = scoring_rules.energy_score(samples * seen, np.nan_to_num(truth))
    return float(scores[seen.any(1)].mean())


def coverage(truth: Array, samples: Array, level: float) -> float:
    lower, upper = np.quantile(samples, tails(level), axis=0)
    return float(((lower <= truth) & (truth <= upper))[~np.isnan(truth)].mean())


def log_likelihood(truth: Array, mean: Array, std: Array) -> float:
    """A value that is forecast exactly, as a constant column's is, has no density."""
    rounding = 1e-12 * np.abs(mean)
    counted = ~np.isnan(truth) & ((std > rounding) | (np.abs(truth - mean) > rounding))
    if not counted.any():
        return np.inf
    if not (std := std[counted]).all():
        return -np.inf
    errors = (truth - mean)[counted] / std
    return float(-np.mean(errors**2 / 2 + np.log(std * np.sqrt(2 * np.pi))))
