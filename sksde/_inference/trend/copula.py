"""The Gaussian copula that ties the channels' one-step errors together."""

from __future__ import annotations

import numpy as np

from ..._numerics.arrays import Array
from .filter_state import surprising
from .filtering import Innovations
from .surprises import FIRST


def normal_scores(found: Innovations, dof: Array) -> Array:
    """The errors' Student t quantiles as normal ones, by Wallace's approximation."""
    dof = dof[..., None]
    return np.sign(found.scores) * np.sqrt((dof - 0.5) * np.log1p(found.scores**2 / (dof - 2)))


def ordinary_scores(found: Innovations, dof: Array, weights: Array, series: Array) -> Array:
    """Averaged over the draws, (channels, rows). NaN where there is none, or it is a spike."""
    is_absent = np.isnan(series) | (found.marks[:, 0] == FIRST)
    is_absent |= (weights * (np.abs(found.scores) > surprising(dof)[..., None])).sum(1) > 0.5
    return np.where(is_absent, np.nan, (weights * normal_scores(found, dof)).sum(1))


def shrunk_correlation(scores: Array) -> Array:
    """Of (channels, rows) with gaps, shrunk towards none by as much as chance explains."""
    seen, scores = ~np.isnan(scores), np.nan_to_num(scores)
    unit = scores / np.sqrt((scores**2).sum(1, keepdims=True) + 1e-100)
    identity, counts = np.eye(len(scores)), seen.sum(1) + 1
    sample = unit @ unit.T * (1 - identity)
    by_chance = ((1 - sample**2) ** 2 * (1 - identity) / np.maximum.outer(counts, counts)).sum()
    return identity + sample * np.clip(1 - by_chance / ((sample**2).sum() + 1e-100), 0, 0.999)


def log_copula(scores: Array, correlation: Array) -> Array:
    """What the correlation of the first channels adds to each row's log density."""
    added, seen = np.zeros(scores.shape[1]), ~np.isnan(scores)
    if len(scores) > 1:
        order = np.lexsort(seen)
        changes = np.flatnonzero((seen[:, order[1:]] != seen[:, order[:-1]]).any(0)) + 1
        for rows in np.split(order, changes):
            which = np.flatnonzero(seen[:, rows[0]])
            own, matrix = scores[np.ix_(which, rows)], correlation[np.ix_(which, which)]
            squares = (own * (own - np.linalg.solve(matrix, own))).sum(0)
            added[rows] = (squares - np.linalg.slogdet(matrix)[1]) / 2
    return added
