"""Each measure on arrays: ``truth`` is (rows, states), and ``samples`` (draws, rows, states).

Errors in ``angles`` are taken the short way round.
"""

from __future__ import annotations

import numpy as np
from scipy import stats

from .._boundary.intervals import tails
from .._numerics import scoring_rules
from .._numerics.angles import Angles
from .._numerics.arrays import Array

_SKEWED = 0.02  # log density that samples gain, on average, by being taken as log-normal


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


def log_likelihood(truth: Array, mean: Array, std: Array, samples: Array, angles: Angles) -> float:
    """Of a Gaussian with this mean and spread, or of the family that a column's samples show.

    A value that is forecast exactly, as a constant column's is, has no density.
    """
    truth, rounding = angles.nearest(truth, mean), 1e-12 * np.abs(mean)
    counted = ~np.isnan(truth) & ((std > rounding) | (np.abs(truth - mean) > rounding))
    if not counted.any():
        return np.inf
    with np.errstate(all="ignore"):
        logs = np.where(std > 0, stats.norm.logpdf(truth, mean, std), -np.inf)
        for j in set(np.flatnonzero(counted.any(0))) - angles.turns.keys():
            rows = counted[:, j] & (std[:, j] > 0)
            own = truth[rows, j], mean[rows, j], std[rows, j], samples[:, rows, j]
            logs[rows, j] = _family_logs(*own, logs[rows, j])
    return float(logs[counted].mean())


def _family_logs(truth: Array, mean: Array, std: Array, samples: Array, gaussian: Array) -> Array:
    """Counts are negative binomial, and skewed positive values log-normal.

    A value that many samples equal, such as a limit of detection, has their share as its chance.
    """
    if not (truth % 1).any() and not (samples % 1).any() and (samples >= 0).all():
        if (std**2).sum() < mean.sum() / 2:  # too narrow for counts
            return gaussian
        mean = mean.clip(0.5 / len(samples))
        size = mean**2 / (std**2 - mean).clip(1e-6 * mean)
        return stats.nbinom.logpmf(truth, size, size / (size + mean))
    logs = np.log(samples)
    centre, spread = logs.mean(0), logs.std(0)
    gains = (np.log(samples.std(0) / spread) - centre)[spread > 0]
    if np.isfinite(centre).all() and gains.sum() > _SKEWED * len(gains):
        gaussian = np.where(
            spread > 0, stats.lognorm.logpdf(truth, spread, scale=np.exp(centre)), gaussian
        )
    ties = np.count_nonzero(samples == truth, axis=0)
    return np.where(ties > 1, np.log(ties / len(samples)), gaussian)
