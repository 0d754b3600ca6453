"""Which values and steps are in the heavy tails, and with what variance.

Each is judged against what all the others predict, which the disturbance smoother gives at once:
a score ``s`` of variance ``v`` stands for an error ``s / v`` of variance ``1 / v``.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d

from .._model.families import Counts
from .._model.statespace import StateSpace
from .._model.tails import Tail
from .._numerics import blocks
from .._numerics.arrays import Array
from .._numerics.normal import gain_of_own_variance
from .grid import Grid
from .smoothing import Smoothed
from .spikes import FAR, are_codes
from .trajectory import Inflation, Trajectory

_UPPER_QUARTILE = 1.323  # of a squared standard normal


class _TailTest(NamedTuple):
    gain: Array  # in log posterior, from being in the tail
    variance: Array  # to add if so


def reweighed(smoothed: Smoothed, *, masked: bool = False) -> Inflation | None:
    """A better inflation of the variances, or None if the present one will do.

    One error also spoils the tests near it, so only the worst of a neighbourhood enters the
    tail at a time. If errors may have ``masked`` themselves by inflating the model's variances,
    they are measured against the bulk of the others.
    """
    model, grid, shape = smoothed.model, smoothed.grid, smoothed.around.shape
    of_values, of_steps = _score_variances(smoothed)
    outliers, old = model.observation.outliers, smoothed.trajectory.inflation
    tests = (smoothed.data_score, of_values, outliers), (smoothed.step_score, of_steps, model.jumps)
    # Half the squared error is more than the gain, and quicker to compute.
    if not (old or masked) and all(
        tail is None or (score**2 <= 2 * np.min(tail.cost) * variance).all()
        for score, variance, tail in tests
    ):
        return None
    old = old or Inflation(np.zeros(grid.values.shape), np.zeros(shape))
    # A count is too skewed for this test, and stays in the tail or out as it started.
    counts = [j for j, own in model.observation.families.items() if isinstance(own, Counts)]
    judged = grid.seen & model.observation.robust
    judged[:, counts] = False
    bulk = np.ones(judged.shape[1])
    for j in np.flatnonzero(masked & judged.any(0)):
        squares = (smoothed.data_score[:, j] ** 2 / of_values[:, j].clip(1e-300))[judged[:, j]]
        bulk[j] = np.clip(np.quantile(squares, 0.75) / _UPPER_QUARTILE, 0.05, 1)
    values = _tail_test(smoothed.data_score, of_values, old.values, judged, outliers, bulk)
    bulk = np.where(_states_behind(smoothed), bulk[:, None], 1).min(0)
    values.gain[:, counts] = np.where(old.values[:, counts] > 0, 1, -1)
    values.variance[:, counts] = old.values[:, counts]
    moving = (grid.steps[:, None] > 0) & model.layout.is_moving
    steps = _tail_test(smoothed.step_score, of_steps, old.steps, moving, model.jumps, bulk)
    if smoothed.trajectory.inflation is None and max(values.gain.max(), steps.gain.max()) <= 0:
        return None

    _break_ties(model, grid, values.gain, old)
    pairs = (values, old.values), (steps, old.steps)
    entering = [np.where(before > 0, -np.inf, test.gain) for test, before in pairs]
    starts = np.append(0, grid.rows[:-1] + 1)  # a row has the links that lead to it
    by_row = np.maximum.reduceat(np.maximum(*(gain.max(1) for gain in entering)), starts)
    worst = np.repeat(maximum_filter1d(by_row, 3), np.diff(starts, append=len(grid)))[:, None]
    new = Inflation(
        *(
            np.where((test.gain > 0) & ((before > 0) | (gain >= worst)), test.variance, 0)
            for (test, before), gain in zip(pairs, entering, strict=True)
        )
    )
    settled = all(np.allclose(a, b, rtol=0.5, atol=0) for a, b in zip(new, old, strict=True))
    return None if settled else new


def _score_variances(smoothed: Smoothed) -> tuple[Array, Array]:
    """Of the values and of the steps. Each is a difference, held above its rounding error."""
    of_values = smoothed.predictor.variance / smoothed.measurements.variances**2
    of_steps = blocks.diagonal(smoothed.covariance) * blocks.diagonal(smoothed.step_precision) ** 2
    return (
        np.maximum(blocks.diagonal(smoothed.data_score_covariance), 1e-13 * of_values),
        np.maximum(blocks.diagonal(smoothed.step_score_covariance), 1e-13 * of_steps),
    )


def _tail_test(
    score: Array, precision: Array, added: Array, judged: Array, tail: Tail | None, bulk: Array
) -> _TailTest:
    if tail is None or not judged.any():
        return _TailTest(np.full(score.shape, -np.inf), added.copy())
    precision = np.maximum(precision, 1e-9 / (1 + added))
    squares = (score / precision) ** 2
    usual = np.maximum(1 / precision - added, 1e-12 * added) * bulk
    return _TailTest(
        np.where(judged, gain_of_own_variance(squares / usual) - tail.cost, -np.inf),
        squares - usual,
    )


def _break_ties(model: StateSpace, grid: Grid, values: Array, old: Inflation) -> None:
    """At an end of a sequence a spike cannot be told from a jump, so the commoner one is taken.

    If neither is, the first value is a spike, and the last one counts.
    """
    if model.jumps is None:
        return
    before, after = grid.neighbours(grid.seen)
    inner = grid.linked[:, None]
    is_first = grid.seen & ~(inner & (np.roll(before, 1, axis=0) >= 0))
    is_last = grid.seen & ~np.roll(inner & (after >= 0), -1, axis=0)
    spiky = np.max(model.observation.outliers.chance) - np.max(model.jumps.chance)
    if spiky >= 0:
        values[is_first & (values > 0)] *= 2
    values[is_last & (values > 0) & (old.values == 0)] *= 2 if spiky > 0 else -1


def tail_costs(model: StateSpace, trajectory: Trajectory) -> Array | float:
    """At each node, minus the log prior odds of what is in the tails there."""
    if trajectory.inflation is None:
        return 0.0
    pairs = zip((model.observation.outliers, model.jumps), trajectory.inflation, strict=True)
    return sum(((added > 0) * tail.cost).sum(1) for tail, added in pairs if tail is not None)


def with_chances(model: StateSpace, trajectories: list[Trajectory]) -> StateSpace:
    """The model whose tails are as likely as they are common in the ``trajectories``."""
    inflations = [own.inflation for own in trajectories if own.inflation is not None]
    n_values = sum(own.grid.counts for own in trajectories)
    n_steps = sum(np.count_nonzero(own.grid.steps[own.grid.rows]) for own in trajectories)
    outliers = sum(np.count_nonzero(own.values, axis=0) for own in inflations) / np.maximum(
        n_values, 1
    )
    jumps = sum(np.count_nonzero(own.steps, axis=0) for own in inflations) / max(n_steps, 1)
    observation = model.observation
    return replace(
        model,
        observation=replace(observation, outliers=Tail(outliers)),
        jumps=model.jumps and Tail(jumps),
    )


class Excesses(NamedTuple):
    """What is in the tails of one posterior."""

    values: Array  # (rows with an outlier, columns)
    errors: Array  # the same shape, and zero for the ordinary values
    jumps: Array  # (links with a jump, states)

    @classmethod
    def of(cls, smoothed: Smoothed) -> list[Excesses]:
        if (inflation := smoothed.trajectory.inflation) is None:
            return []
        rows, links = inflation.values.any(1), inflation.steps.any(1)
        errors = np.where(inflation.values > 0, smoothed.data_error, 0)
        jumps = np.where(inflation.steps > 0, smoothed.step_error, 0)
        return [cls(smoothed.grid.values[rows], errors[rows], jumps[links])]


def with_sizes(
    model: StateSpace, excesses: list[Excesses], grids: list[Grid], *, jumping: bool
) -> StateSpace:
    """The model whose forecasts draw the ``excesses`` of these grids again, but for codes."""
    if not excesses:
        return model
    values, errors, jumps = map(np.vstack, zip(*excesses, strict=True))
    for column, error in zip(values.T, errors.T, strict=True):
        far = np.flatnonzero((error != 0) & (np.abs(column) > FAR))
        error[far[are_codes(column[far])]] = 0
    outliers = _drawing(model.observation.outliers, errors, sum(len(own.rows) for own in grids))
    return replace(
        model,
        observation=replace(model.observation, outliers=outliers),
        jumps=model.jumps
        and _drawing(model.jumps, jumps * jumping, sum(own.steps.sum() for own in grids)),
    )


def _drawing(tail: Tail, sizes: Array, exposure: float) -> Tail:
    sizes = sizes[sizes.any(1)]
    order = np.argsort(sizes.sum(1), kind="stable")
    return Tail(tail.chance, len(sizes) / exposure, sizes[order])


def tail_weights(smoothed: Smoothed, nodes: Array) -> tuple[Array, Array]:
    """At these rows, the share of each value's variance that is the usual one; and of each step's.

    A step's weight is the least of any link since the row before, in the states behind a column.
    """
    grid, inflation = smoothed.grid, smoothed.trajectory.inflation
    if inflation is None:
        return np.ones(grid.values.shape)[nodes], np.ones(grid.values.shape)[nodes]
    values = 1 - inflation.values * blocks.diagonal(smoothed.data_score_covariance)
    steps = 1 - inflation.steps * blocks.diagonal(smoothed.step_score_covariance)
    steps = np.minimum.reduceat(steps, np.append(0, grid.rows[:-1] + 1))[
        np.searchsorted(grid.rows, nodes)
    ]
    return values[nodes].clip(0), np.where(_states_behind(smoothed), steps[:, None], 1).min(2).clip(
        0
    )


def _states_behind(smoothed: Smoothed) -> Array:
    """Which states each column shows, or shows the integral of: (columns, states)."""
    layout, slope = smoothed.model.layout, smoothed.measurements.slope
    behind = np.eye(smoothed.grid.values.shape[1], layout.size, dtype=bool)
    if slope is not None:
        behind = np.any(slope, axis=0)
    if "velocity" in layout:
        behind[:, layout["velocity"]] = behind[:, layout["position"]]
    return behind
