"""What fixed dynamics say about given sequences: their states, errors and likelihood."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from .._numerics.arrays import Array
from .._numerics.dynamics import Dynamics, States
from .._numerics.integrator import Schedule, integrate
from .._numerics.sequences import Sequences
from .filtering import Filter
from .grid import Grid, informative_rows
from .outliers import without_outliers
from .smoothing import Smoothed, smooth

_HISTORY = 300  # rows that a sequence's last state is inferred from
_MAX_GAP = 100.0  # in standard time; nothing is remembered across a longer gap
_STRAIGHT_GAP = 1.5  # up to which a straight line is a good enough first guess
_CHUNK = 150_000  # nodes times states² smoothed at once
_OVERLAP = 200  # nodes that a chunk sees on either side of those that it answers for


def states_at_rows(dynamics: Dynamics, data: Sequences) -> Iterator[tuple[Array, Array]]:
    """Mean and covariance of the states at the rows, a block of rows at a time."""
    for smoothed, own in _chunks(dynamics, _grid(dynamics, data), robust=True):
        rows = smoothed.grid.rows[own[smoothed.grid.rows]]
        yield smoothed.mean[rows], smoothed.covariance[rows]


def final_states(dynamics: Dynamics, data: Sequences) -> States:
    """The state of each sequence at its last informative row."""
    keep = informative_rows(data)
    keep[data.offsets[:-1]] |= np.bincount(data.owner, keep, len(data)) == 0
    data = data.select(keep)
    stops = data.offsets[1:]
    data = data.windows(np.maximum(data.offsets[:-1], stops - _HISTORY), stops)
    last = data.offsets[1:] - 1
    means, covariances, done = [], [], 0
    for mean, covariance in states_at_rows(dynamics, data):
        rows = last[(done <= last) & (last < done + len(mean))] - done
        means.append(mean[rows])
        covariances.append(covariance[rows])
        done += len(mean)
    mean, covariance = np.concatenate(means), np.concatenate(covariances)
    return States(data.times[last], mean, covariance, data.controls[last])


def innovations(dynamics: Dynamics, data: Sequences) -> Array:
    """Standardised one-step errors at the rows."""
    keep, errors = informative_rows(data), np.full(data.values.shape, np.nan)
    if keep.any():
        chunks = _chunks(dynamics, _grid(dynamics, data.select(keep)), robust=False)
        errors[keep] = np.concatenate(
            [Filter(s).innovations[own[s.grid.rows]] for s, own in chunks]
        )
    return errors


def log_likelihoods(dynamics: Dynamics, data: Sequences) -> tuple[Array, Array]:
    """Each row's log density given the rows before it, and which of its entries that is of."""
    keep = informative_rows(data)
    terms, counted = np.zeros(len(keep)), np.zeros(data.values.shape, bool)
    if keep.any():
        grid = _grid(dynamics, data.select(keep))
        chunks = _chunks(dynamics, grid, robust=False)
        terms[keep] = np.concatenate(
            [Filter(s).log_densities[own[s.grid.rows]] for s, own in chunks]
        )
        counted[keep] = (grid.seen & ~grid.first[:, None])[grid.rows]
    return terms, counted


def _grid(dynamics: Dynamics, data: Sequences) -> Grid:
    # The smoother's rule is of higher order than the integrator's, so its steps can be longer.
    return Grid.of(data, 2 * dynamics.max_step, _MAX_GAP)


def _chunks(dynamics: Dynamics, grid: Grid, *, robust: bool) -> Iterator[tuple[Smoothed, Array]]:
    """Smooth overlapping chunks, each with a mask of the nodes that it answers for."""
    size = max(_CHUNK // len(dynamics.start_prior[0]) ** 2, 4 * _OVERLAP)
    for start in range(0, len(grid), size):
        nodes = np.arange(max(start - _OVERLAP, 0), min(start + size + _OVERLAP, len(grid)))
        chunk = grid if len(nodes) == len(grid) else grid.take(nodes)
        smoothed = smooth(dynamics, chunk, _first_guess(dynamics, chunk), tol=0.03)
        if not robust:
            smoothed = smooth(dynamics, chunk, smoothed.mean, Filter(smoothed).mean)
        elif cleaned := without_outliers(smoothed, fitting=False):
            smoothed = smooth(dynamics, cleaned, _first_guess(dynamics, cleaned), tol=0.03)
        yield smoothed, (start <= nodes) & (nodes < start + size)


def _first_guess(dynamics: Dynamics, grid: Grid) -> Array:
    """Straight lines between observations, but across a long gap the flow from its start."""
    states, seen = grid.guess(dynamics.start_prior[0]), grid.seen.sum(1) > 0
    if seen.all():
        return states
    before = grid.neighbours(seen[:, None])[0][:, 0]
    blind = np.flatnonzero(~seen & (before >= 0))
    far = blind[grid.times[blind] - grid.times[before[blind]] > _STRAIGHT_GAP]
    if not len(far):
        return states
    blind = blind[np.isin(before[blind], before[far])]
    origins, lengths = np.unique(before[blind], return_counts=True)
    steps = grid.steps.copy()
    steps[blind - 1] = 0
    start = smooth(dynamics, replace(grid, steps=steps), states, tol=0.1).mean[origins]
    offsets = np.concatenate([[0], np.cumsum(lengths)])
    gaps = Sequences(grid.times[blind], states[blind], grid.controls[blind], offsets)
    schedule = Schedule.of(grid.times[origins], grid.controls[origins], gaps, dynamics.max_step)
    n_steps = int(schedule.totals.max())
    plan, calm = schedule.steps(np.arange(len(gaps)), 0, n_steps), np.zeros((n_steps, 1, 1, 1))
    flow = integrate(_MeanFlow(dynamics), start[None], plan, calm, dynamics.corrector)
    states[blind] = flow[schedule.arrivals, 0, gaps.owner].clip(-1e3, 1e3)
    return states


class _MeanFlow:
    """The estimated drift alone, as a field with one path."""

    def __init__(self, dynamics: Dynamics) -> None:
        self.dynamics = dynamics

    def drift(self, x: Array, t: Array, u: Array) -> Array:
        return self.dynamics.drift(x[0], t, u)[None]

    def kick(self, x: Array, t: Array, u: Array, increments: Array) -> Array:
        return increments
