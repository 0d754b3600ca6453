"""Forecast skill: one minus the CRPS over that of a naive forecast.

The origins, the horizon and the naive forecast depend on the data alone, so every model that is
scored on the same data meets the same test. Rows at one time are replicates: they count as one
step, and are all given or all asked for.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from .._inference.grid import informative_rows
from .._numerics.angles import Angles
from .._numerics.arrays import Array
from .._numerics.scoring_rules import arc_crps, column_crps, marginal_crps, normal_crps
from .._numerics.sequences import Sequences
from .circular import Circular
from .predictive import Predictive
from .winding import Winding

_ORIGINS = 100
_CONTEXT = 10
_PATHS = 100
_MAX_HORIZON = 100
_MAX_PAIRS = 20_000  # for each lag of the autocorrelation
_BREAK = 1_000  # typical gaps; no forecast is asked to cross a longer one


def model_skill(
    model: Predictive, data: Sequences, weights: Array | None = None, *, timed: bool = False
) -> float:
    """The `forecast_skill` of a model's paths, with the same random numbers for every model."""
    keep = informative_rows(data, from_start=not timed) | (timed & (data.position == 0))

    def draw(past: Sequences, future: Sequences) -> Array:
        return model.sample(model.condition(past), future, _PATHS, 0).samples

    angles = model.angles if isinstance(model, Circular) else None
    weights = 1.0 * keep if weights is None else weights
    return forecast_skill(data.select(keep), draw, weights[keep], angles, timed=timed)


def forecast_skill(
    data: Sequences,
    draw: Callable[[Sequences, Sequences], Array],
    weights: Array,
    angles: Angles | None = None,
    *,
    timed: bool = False,
) -> float:
    """The skill of ``draw``, averaged over the states that vary.

    ``draw(past, future)`` returns observations of shape (draws, rows of future, states).
    ``weights`` has one entry per row of ``data``. A ``timed`` model knows the state at a sequence's
    first row, so its past always starts there.
    """
    broken, angles = _broken_at_long_gaps(data), angles or Angles()
    data, n_context = (data, len(data.times)) if timed else (broken, _CONTEXT)
    for j, turn in angles.turns.items():
        data = Winding.of(data, j, turn, 0).unwrapped(data)
    means, edges = _averaged(data)
    trials = _trials(replace(means, values=angles.on_circles(means.values)), n_context)
    starts, origins, stops = (edges[part] for part in trials)
    past, future = data.windows(starts, origins), data.windows(origins, stops)
    scatter = data.values - np.repeat(means.values, np.diff(edges), axis=0)
    recent = means.windows(*trials[:2])
    weights = weights[origins[future.owner] + future.position]
    errors = column_crps(draw(past, future.blanked()), future.values, angles)
    skills = []
    for j, column in enumerate(data.values.T):
        seen = ~np.isnan(future.values[:, j]) & (weights > 0)
        if seen.any() and np.nanmax(column) > np.nanmin(column):
            population, truth = column[~np.isnan(column)], future.values[:, j]
            last, spread = _walk(means, recent, future, j, np.nanmean(scatter[:, j] ** 2))
            if j in angles.turns:
                levels = (np.arange(_PATHS)[:, None] + 0.5) / _PATHS
                some = np.quantile(population % angles.turns[j], levels)
                marginal = arc_crps(some, truth, angles.turns[j])
                walk = arc_crps(last + spread * ndtri(levels), truth, angles.turns[j])
            else:
                marginal, walk = marginal_crps(population, truth), normal_crps(last, spread, truth)
            walk = np.where(np.isnan(walk), marginal, walk)
            naive = min(weights[seen] @ marginal[seen], weights[seen] @ walk[seen])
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
    later = np.flatnonzero(_is_new_time(data) & (data.position > 0))
    if not len(later):
        raise ValueError(
            "X cannot be scored: no sequence has two rows with values at different times."
        )
    gaps = data.times[later] - data.times[later - 1]
    return replace(data, offsets=np.union1d(data.offsets, later[gaps > _BREAK * np.median(gaps)]))


def _is_new_time(data: Sequences) -> Array:
    return (np.diff(data.times, prepend=np.nan) != 0) | (data.position == 0)


def _averaged(data: Sequences) -> tuple[Sequences, Array]:
    """One row for each time. Row ``k`` is the mean of rows ``edges[k]:edges[k + 1]``."""
    new, seen = _is_new_time(data), ~np.isnan(data.values)
    first = np.flatnonzero(new)
    counts = np.add.reduceat(seen.astype(float), first)
    totals = np.add.reduceat(np.where(seen, data.values, 0), first)
    means = totals / np.where(counts > 0, counts, np.nan)
    return replace(data.select(new), values=means), np.append(first, len(new))


def _trials(data: Sequences, n_context: int) -> tuple[Array, Array, Array]:
    """Each forecast is given rows ``start:origin``, and asked for rows ``origin:stop``."""
    candidates = np.flatnonzero(data.position)
    n = min(_ORIGINS, len(candidates))
    origins = candidates[((np.arange(n) + 0.5) * len(candidates) / n).astype(int)]
    owner = data.owner[origins]
    return (
        np.maximum(origins - n_context, data.offsets[owner]),
        origins,
        np.minimum(origins + skill_horizon(data), data.offsets[owner + 1]),
    )


def _walk(means: Sequences, past: Sequences, future: Sequences, j: int, scatter: float) -> Array:
    """The mean and the spread of a random walk from state ``j``'s last value, or NaN if none.

    ``scatter`` is the variance of replicates about their mean.
    """
    walk = np.full((2, len(future.times)), np.nan)
    known = means.select(~np.isnan(means.values[:, j]))
    inner = known.position[1:] > 0
    squares = np.sum(np.diff(known.values[:, j])[inner] ** 2)
    past = past.select(~np.isnan(past.values[:, j]))
    if not squares or not len(past.times):
        return walk
    rate = squares / np.sum(np.diff(known.times)[inner])
    started = past.lengths[future.owner] > 0
    last = past.offsets[1:][future.owner][started] - 1
    spread = np.sqrt(rate * (future.times[started] - past.times[last]) + scatter)
    walk[:, started] = past.values[last, j], spread
    return walk
