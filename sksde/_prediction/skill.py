"""Forecast skill: one minus the CRPS over that of a naive forecast.

The origins, the horizon and the naive forecast depend on the data alone, so every model that is
scored on the same data meets the same test.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .._numerics.arrays import Array
from .._numerics.scoring_rules import crps, marginal_crps, normal_crps
from .._numerics.sequences import Sequences

_ORIGINS = 100
_CONTEXT = 10
_MAX_HORIZON = 100
_MAX_PAIRS = 20_000  # for each lag of the autocorrelation
_BREAK = 1_000  # typical gaps; no forecast is asked to cross a longer one


def forecast_skill(
    data: Sequences, draw: Callable[[Sequences, Sequences], Array], weights: Array
) -> float:
    """The skill of ``draw``, averaged over the states that vary.

    ``draw(past, future)`` returns observations of shape (draws, rows of future, states).
    ``weights`` has one entry per row of ``data``.
    """
    data = _broken_at_long_gaps(data)
    starts, origins, stops = _trials(data)
    past, future = data.windows(starts, origins), data.windows(origins, stops)
    weights = weights[origins[future.owner] + future.position]
    errors = crps(draw(past, future.blanked()), future.values)
    skills = []
    for j, column in enumerate(data.values.T):
        seen = ~np.isnan(future.values[:, j]) & (weights > 0)
        if seen.any() and np.nanmax(column) > np.nanmin(column):
            naive = min(
                weights[seen] @ error[seen] for error in _naive_errors(data, past, future, j)
            )
            if naive > 0:
                skills.append(1 - weights[seen] @ errors[seen, j] / naive)
    if not skills:
        raise ValueError(
            "X cannot be scored: none of its states varies in rows of positive weight."
        )
    return float(np.mean(skills))


def skill_horizon(data: Sequences) -> int:
    """Twice the lag, in rows, at which the mean autocorrelation first falls under 1/e."""
    seen = ~np.isnan(data.values)
    centred = data.values - np.nansum(data.values, 0) / seen.sum(0).clip(1)
    variance = np.nansum(centred**2, 0) / seen.sum(0).clip(1)
    varying = np.fmax.reduce(data.values) > np.fmin.reduce(data.values)
    standard = centred[:, varying] / np.sqrt(variance[varying])
    ahead = data.remaining
    rows = np.flatnonzero(ahead)
    rows = rows[:: len(rows) // _MAX_PAIRS + 1]
    for lag in range(1, _MAX_HORIZON // 2):
        rows = rows[ahead[rows] >= lag]
        products = standard[rows] * standard[rows + lag]
        products = products[~np.isnan(products)]
        if not len(rows) or (len(products) and products.mean() < 1 / np.e):
            return 2 * lag
    return _MAX_HORIZON


def _broken_at_long_gaps(data: Sequences) -> Sequences:
    later = np.flatnonzero(data.position)
    if not len(later):
        raise ValueError("X cannot be scored: no sequence has two rows with values.")
    gaps = data.times[later] - data.times[later - 1]
    return replace(data, offsets=np.union1d(data.offsets, later[gaps > _BREAK * np.median(gaps)]))


def _trials(data: Sequences) -> tuple[Array, Array, Array]:
    """Each forecast is given rows ``start:origin``, and asked for rows ``origin:stop``."""
    candidates = np.flatnonzero(data.position)
    n = min(_ORIGINS, len(candidates))
    origins = candidates[((np.arange(n) + 0.5) * len(candidates) / n).astype(int)]
    owner = data.owner[origins]
    return (
        np.maximum(origins - _CONTEXT, data.offsets[owner]),
        origins,
        np.minimum(origins + skill_horizon(data), data.offsets[owner + 1]),
    )


def _naive_errors(data: Sequences, past: Sequences, future: Sequences, j: int) -> list[Array]:
    """The CRPS of state ``j``'s marginal distribution, and of a random walk from its last value."""
    known = data.select(~np.isnan(data.values[:, j]))
    truth, column = future.values[:, j], known.values[:, j]
    marginal = marginal_crps(column, truth)
    inner = known.position[1:] > 0
    squares = np.sum(np.diff(column)[inner] ** 2)
    past = past.select(~np.isnan(past.values[:, j]))
    if not squares or not len(past.times):
        return [marginal]
    rate = squares / np.sum(np.diff(known.times)[inner])
    started = past.lengths[future.owner] > 0
    last = past.offsets[1:][future.owner][started] - 1
    walk = marginal.copy()
    spread = np.sqrt(rate * (future.times[started] - past.times[last]))
    walk[started] = normal_crps(past.values[last, j], spread, truth[started])
    return [marginal, walk]
