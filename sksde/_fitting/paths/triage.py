"""Cheap tests of whether a Markov model in the measured states can be taken at its word."""

from __future__ import annotations

import numpy as np
from scipy.spatial import KDTree

from ..._numerics.arrays import Array
from ..._numerics.inducing import Recipe
from ..._numerics.kernels import SquaredExponential
from ..._numerics.sequences import Sequences
from ..evidence import Fit, Settings
from ..evidence.bases import MAX_MIXED

_POINTS = 1500
_NEIGHBOURS = 40
_VISIT = 2.0  # radians of the data's own rate, within which rows are one visit to a place


def typical_distance(n_variables: int) -> float:
    """Between two rows of standardised data: the lengthscale of a drift that is safely smooth."""
    return float(np.sqrt(2 * n_variables))


def has_coloured_noise(data: Sequences, settings: Settings) -> bool:
    """Whether the data follow a flow with coloured noise, as repeated movements do.

    The states then predict most of their velocity. What they miss persists from row to row, so
    it is no Brownian motion, and differs between visits to a place, so it is no finer drift.
    The evidence fit would spend a long time fitting it as one of the two.
    """
    # Observation noise can hide all this in the differences of adjacent rows.
    return any(_is_coloured_at(lag, data, settings) for lag in (1, 2, 4))


def _is_coloured_at(lag: int, data: Sequences, settings: Settings) -> bool:
    rows = np.flatnonzero(data.position >= 2 * lag)
    trios = rows[:: len(rows) // _POINTS + 1] - lag * np.arange(3)[:, None]
    apart = np.diff(data.times[trios], axis=0).all(0)
    trios = trios[:, apart & ~np.isnan(data.values[trios]).any((0, 2))]
    values, times = data.values[trios], data.times[trios]
    slopes = np.diff(values, axis=0) / np.diff(times, axis=0)[..., None]
    n_rows, n_states = values.shape[1:]
    if n_rows < 20 * n_states or np.median(times[0] - times[2]) > _VISIT:
        return False
    if _correlation(*slopes) < 0.5:
        return False

    places = [
        _places((values[i] + values[i + 1]) / 2, times[i], data.controls[trios[i + 1]], settings)
        for i in (0, 1)
    ]
    columns = np.arange(len(places[0]))
    recipe = Recipe(
        SquaredExponential, columns, columns, 0 * columns, columns < 0, min(60, n_rows // 4)
    )
    term = recipe.resolve(
        np.full(len(columns), np.log(typical_distance(n_states))), places[0], 1e-3
    )
    features = np.array([np.vstack([term.whitening @ term(at), at]).T for at in places])
    gram = features[0].T @ features[0] + 0.01 * np.eye(features.shape[2])
    missed = slopes - features @ np.linalg.solve(gram, features[0].T @ slopes[0])
    if n_states > MAX_MIXED:
        missed = _less_products(missed, np.array(places)[:, :n_states], features, gram)
    unexplained = np.mean(missed[0].var(0) / slopes[0].var(0).clip(1e-12))
    chance = 3 * np.sqrt(lag / missed[0].size)
    if not 0.01 < unexplained < 0.4 or _correlation(*missed) < max(0.1, chance):
        return False

    near = np.asarray(KDTree(places[0].T).query(places[0].T, min(_NEIGHBOURS, n_rows))[1])
    owner, now = data.owner[trios[0]], times[0]
    revisit = (owner[near] != owner[:, None]) | (np.abs(now[near] - now[:, None]) > _VISIT)
    found = revisit.any(1)
    other = near[found, revisit[found].argmax(1)]
    return bool(found.mean() > 0.5 and _correlation(missed[0][found], missed[0][other]) < 0.4)


def _less_products(missed: Array, states: Array, features: Array, gram: Array) -> Array:
    """What is left once each column has the few products of two states that suit it best.

    Among many states a kernel cannot stand in for them, but the evidence fit would find them.
    """
    left, x = missed.copy(), states[0]
    for j, own in enumerate(missed[0].T):
        scores = np.triu(((x * own) @ x.T) ** 2 / (x**2 @ x.T**2 + 1e-12))
        first, second = np.unravel_index(np.argsort(-scores, None)[:3], scores.shape)
        products = (states[:, first] * states[:, second]).swapaxes(1, 2)
        products -= features @ np.linalg.solve(gram, features[0].T @ products[0])
        left[..., j] -= products @ np.linalg.lstsq(products[0], own, rcond=None)[0]
    return left


def _places(x: Array, t: Array, u: Array, settings: Settings) -> Array:
    """Everything that the drift may depend on, (columns, n), on the scale of the states."""
    inputs = settings.inputs(x.shape[1], u.shape[1])
    if not inputs.timed:
        return inputs(x, t, u)
    places = inputs(x, t, u)
    scale = settings.time_lengthscale or np.ptp(t) / 4 or 1.0
    places[inputs.time_column] *= typical_distance(x.shape[1]) / scale
    return places


def _correlation(first: Array, second: Array) -> float:
    """About zero, for each column, then averaged."""
    sizes = np.sqrt((first**2).sum(0) * (second**2).sum(0))
    return float(np.mean((first * second).sum(0) / sizes.clip(1e-300)))


def leans_on_slack(fit: Fit) -> bool:
    """Whether an ODE needs more diffusion to pass through the data than its noise would hide."""
    model = fit.model
    return not model.diffusion.stochastic and bool(
        (model.diffusion.q.variances > 0.1 * model.observation.noise.variances + 1e-4).any()
    )
