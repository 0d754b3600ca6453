"""Proper scoring rules for forecasts. Lower is better, and draws lie along axis 0."""

from __future__ import annotations

import numpy as np
from scipy.spatial.distance import pdist
from scipy.special import erf

from .angles import Angles, arc
from .arrays import Array


def crps(draws: Array, truth: Array) -> Array:
    """``E|X - y| - E|X - X'| / 2`` for each entry of ``truth``, unbiased for two draws or more."""
    n = len(draws)
    errors = np.sort(draws, axis=0) - truth
    return np.abs(errors).mean(0) - np.tensordot(_ranks(n), errors, 1) / max(n * (n - 1), 1)


def arc_crps(draws: Array, truth: Array, turn: float) -> Array:
    """The CRPS with distance along a circle.

    Two points are as far apart as the measure of the diameters that part them, so the sum over
    pairs takes one sweep of a diameter through half a turn.
    """
    n, (halves, places) = len(draws), np.divmod(draws % turn % turn, turn / 2)
    order = np.argsort(places, axis=0)
    places, halves = (np.take_along_axis(own, order, 0) for own in (places, halves))
    on_one_side = halves.sum(0) + np.cumsum(1 - 2 * halves, axis=0)
    widths = np.diff(places, axis=0, append=places[:1] + turn / 2)
    pairs = (widths * on_one_side * (n - on_one_side)).sum(0)
    return np.abs(arc(draws - truth, turn)).mean(0) - pairs / max(n * (n - 1), 1)


def column_crps(draws: Array, truth: Array, angles: Angles) -> Array:
    """For columns on the last axis, of which some may be angles."""
    scores = crps(draws, truth)
    for j, turn in angles.turns.items():
        scores[..., j] = arc_crps(draws[..., j], truth[..., j], turn)
    return scores


def energy_score(draws: Array, truth: Array) -> Array:
    """The CRPS with Euclidean distance along the last axis, which the result lacks."""
    n = len(draws)
    clouds = draws.reshape(n, -1, draws.shape[-1]).swapaxes(0, 1)
    spread = np.array([pdist(cloud).sum() for cloud in clouds]).reshape(draws.shape[1:-1])
    return np.linalg.norm(draws - truth, axis=-1).mean(0) - spread / max(n * (n - 1), 1)


def normal_crps(mean: Array, std: Array, truth: Array) -> Array:
    """The CRPS of a Gaussian forecast."""
    z = (truth - mean) / std
    return std * (z * erf(z / np.sqrt(2)) + (np.sqrt(2) * np.exp(-(z**2) / 2) - 1) / np.sqrt(np.pi))


def marginal_crps(population: Array, truth: Array) -> Array:
    """The CRPS of one shared set of draws for every entry of ``truth``, without pairing them."""
    n, centre = len(population), population.mean()
    ordered, truth = np.sort(population) - centre, truth - centre
    below = np.searchsorted(ordered, truth)
    sums = np.concatenate([[0], np.cumsum(ordered)])
    distance = (truth * (2 * below - n) + sums[-1] - 2 * sums[below]) / n
    return distance - _ranks(n) @ ordered / max(n * (n - 1), 1)


def _ranks(n: int) -> Array:
    """Weights that turn sorted values into the sum of their pairwise distances."""
    return np.arange(1.0 - n, n, 2)
