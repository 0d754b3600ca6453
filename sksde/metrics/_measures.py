"""Each measure on arrays: ``truth`` is (rows, states), and ``samples`` (draws, rows, states).

Errors in ``angles`` are taken the short way round.
"""

from __future__ import annotations

import numpy as np

from .._boundary.intervals import tails
from .._numerics import scoring_rules
from .._numerics.angles import Angles
from .._numerics.arrays import Array


def unrolled(truth: Array, samples: Array, angles: Angles) -> tuple[Array, Array]:
    """With each circle cut open opposite the forecast's mean."""
    mean = angles.mean(samples)
    return angles.nearest(truth, mean), angles.nearest(samples, mean)


def rmse(truth: Array, mean: Array, angles: Angles) -> float:
    return float(np.sqrt(np.nanmean((angles.nearest(truth, mean) - mean) ** 2)))


def crps(truth: Array, samples: Array, angles: Angles) -> float:
    return float(np.nanmean(scoring_rules.column_crps(samples, truth, angles)))


def energy_score(truth: Array, samples: Array, angles: Angles) -> float:
    (truth, samples), seen = unrolled(truth, samples, angles), ~np.isnan(truth)
    scores = scoring_rules.energy_score(samples * seen, np.nan_to_num(truth))
    return float(scores[seen.any(1)].mean())


def coverage(truth: Array, samples: Array, angles: Angles, level: float) -> float:
    truth, samples = unrolled(truth, samples, angles)
    lower, upper = np.quantile(samples, tails(level), axis=0)
    return float(((lower <= truth) & (truth <= upper))[~np.isnan(truth)].mean())


def log_likelihood(truth: Array, mean: Array, std: Array, angles: Angles) -> float:
    """A value that is forecast exactly, as a constant column's is, has no density."""
    truth, rounding = angles.nearest(truth, mean), 1e-12 * np.abs(mean)
    counted = ~np.isnan(truth) & ((std > rounding) | (np.abs(truth - mean) > rounding))
    if not counted.any():
        return np.inf
    if not (std := std[counted]).all():
        return -np.inf
    errors = (truth - mean)[counted] / std
    return float(-np.mean(errors**2 / 2 + np.log(std * np.sqrt(2 * np.pi))))
