"""The posterior of the states of given sequences under a fixed model, in bounded memory."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from .._model.statespace import StateSpace
from .._numerics import blocks
from .._numerics.arrays import Array
from .._numerics.sequences import Sequences
from .filtering import Filter
from .first_guess import first_guess
from .grid import Grid, informative_rows
from .outliers import reweighed
from .smoothing import Smoothed, smooth
from .tangents import anchored, state_slopes
from .trajectory import Prior, Trajectory

_CHUNK = 150_000  # nodes times states² smoothed at once
_TOGETHER = 2000  # nodes of several sequences: one outlier has them all smoothed again
_LOOKAHEAD = 200  # nodes that a chunk sees past those that it answers for
_SCATTER_STEPS = 8  # for random effects in the diffusion
_RECENT = 300  # rows that a last state is first inferred from
_FORGOTTEN = 1e-3  # correlation with the state at the first of them


@dataclass(frozen=True)
class States:
    """A Gaussian belief about the state of each of several sequences, in standard units."""

    rows: Sequences  # one blank row each: its controls hold from there on, and its events are due
    mean: Array  # (sequences, states); or (paths, sequences, states), where each path has its own
    covariance: Array  # (sequences, states, states)
    slopes: Array | None = None  # (sequences, states, parameters) of the mean, in the parameters


def relevant_rows(model: StateSpace, data: Sequences) -> Array:
    """The informative rows from each sequence's start on, which is its first value or event."""
    keep = informative_rows(data, from_start=not model.start.timed)
    keep[data.offsets[:-1]] |= model.start.timed
    keep[data.offsets[1:] - 1] |= np.bincount(data.owner, keep, len(data)) == 0
    return keep


def grid_of(model: StateSpace, data: Sequences) -> Grid:
    """The smoother's rule is of higher order than the integrator's, so its steps can be longer."""
    return Grid.of(data, 2 * model.max_step, model.max_gap)


def posteriors(
    model: StateSpace,
    data: Sequences,
    since: States | None = None,
    *,
    robust: bool = True,
    whole: bool = False,
) -> Iterator[tuple[Smoothed, Array]]:
    """Smooth a chunk at a time, and give with each the nodes of the rows that it answers for.

    ``since`` is the belief at each sequence's first row. A sequence that is cut, unless it must
    stay ``whole``, hands its filtered state on to the next chunk, so no past is lost.
    """
    grid = grid_of(model, data)
    firsts, n_states = np.flatnonzero(grid.first), model.layout.size
    size, edges = max(_CHUNK // n_states**2, 4 * _LOOKAHEAD), np.append(firsts, len(grid))
    none = Prior(firsts[:0], np.empty((0, n_states)), np.empty((0, n_states, n_states)))
    known = none if since is None else Prior(firsts, since.mean, since.covariance)
    start, carried = 0, none
    while start < len(grid):
        edge = edges[np.searchsorted(edges, start + min(size, _TOGETHER)).clip(max=len(firsts))]
        cut = edge > start + size + _LOOKAHEAD and not whole
        stop, begin = start + size if cut else edge, start - len(carried.nodes)
        chunk = grid.take(np.arange(begin, stop + _LOOKAHEAD * cut))
        chunk.values[: start - begin] = np.nan
        own = (begin <= known.nodes) & (known.nodes < begin + len(chunk)) & (known.nodes >= start)
        prior = Prior(*(np.concatenate([a, b[own]]) for a, b in zip(carried, known, strict=True)))
        prior.nodes[:] -= begin
        smoothed = _posterior(model, first_guess(model, chunk, prior, robust=robust), robust)
        yield smoothed, chunk.rows[(start <= chunk.rows + begin) & (chunk.rows + begin < stop)]
        start, carried = stop, none
        if cut:
            filtered, last = Filter(smoothed), [stop - 1 - begin]
            carried = Prior(np.array([stop - 1]), filtered.mean[last], filtered.covariance[last])


def _posterior(model: StateSpace, trajectory: Trajectory, robust: bool) -> Smoothed:
    smoothed = smooth(model, trajectory, tol=model.tolerance)
    for _ in range(_SCATTER_STEPS * model.scatters):
        smoothed = smooth(model, anchored(smoothed, smoothed.mean), tol=model.tolerance)
    for _ in range(8 * robust):
        if (inflation := reweighed(smoothed)) is None:
            break
        smoothed = smooth(
            model, replace(smoothed.advanced(), inflation=inflation), tol=model.tolerance
        )
    return smoothed


def filters(model: StateSpace, data: Sequences, *, robust: bool) -> Iterator[tuple[Filter, Array]]:
    """The `posteriors` as filters, each with the numbers among its rows that it answers for."""
    for smoothed, nodes in posteriors(model, data, robust=robust):
        own = Filter(smoothed)
        if model.diffusion.varies:
            own = Filter(smooth(model, anchored(smoothed, own.mean), tol=model.tolerance / 3))
        yield own, np.searchsorted(smoothed.grid.rows, nodes)


def final_states(model: StateSpace, data: Sequences, since: States | None = None) -> States:
    """The state of each sequence at its last informative row.

    Early rows are left out only where the model is seen to have forgotten them.
    """
    if since is None:
        data = data.select(relevant_rows(model, data))
    else:
        data, is_new = since.rows.followed_by(data)
        data = data.select(~is_new | informative_rows(data))
    stops, length = data.offsets[1:], _RECENT
    while since is None and (is_long := data.lengths > 2 * length).any():
        recent = data.windows(np.where(is_long, stops - length, data.offsets[:-1]), stops)
        if not model.start.timed:
            states, memory = _last_states(model, recent, None, with_memory=True)
            if memory[is_long].max() < _FORGOTTEN:
                return states
        length *= 8
        if length * model.layout.size**2 > 10 * _CHUNK:
            break
    return _last_states(model, data, since, with_memory=False)[0]


def _last_states(
    model: StateSpace, data: Sequences, since: States | None, *, with_memory: bool
) -> tuple[States, Array]:
    """The states at the last rows, and the largest correlation of each with its first state."""
    means, covariances, slopes, memories, done = [], [], [], [], 0
    is_last = data.remaining == 0
    for smoothed, nodes in posteriors(model, data, since, whole=with_memory):
        last = nodes[is_last[done : done + len(nodes)]]
        means.append(smoothed.mean[last])
        covariances.append(smoothed.covariance[last])
        if model.parameter_posterior is not None:
            slopes.append(state_slopes(smoothed)[last])
        done += len(nodes)
        if with_memory:
            first, ends = smoothed.grid.first, np.zeros(smoothed.covariance.shape)
            spread = np.sqrt(blocks.diagonal(smoothed.covariance))
            blocks.diagonal(ends)[last] = 1 / spread[last]
            correlations = smoothed.chain.solve(ends)[first] / spread[first][..., None]
            memories.append(np.abs(correlations).max((1, 2)))
    states = States(data.last_rows().blanked(), np.concatenate(means), np.concatenate(covariances))
    states = replace(states, slopes=np.concatenate(slopes)) if slopes else states
    return states, np.concatenate(memories or [np.empty(0)])
