"""First states of a known equation, which is followed from row to row where no column shows it."""

from __future__ import annotations

from dataclasses import replace
from typing import Protocol, cast, runtime_checkable

import numpy as np

from .._model.statespace import Flowing, StateSpace
from .._numerics.arrays import Array
from .grid import Grid
from .smoothing import smooth
from .trajectory import Inflation, Prior, Trajectory

STRAIGHT_GAP = 1.5  # in standard time, up to which a straight line is good enough
_FAR = 1e6  # standard deviations, past which a path has exploded
# Nodes that are followed in turn before a new piece starts beside them: if the data can pull the
# states into place, and if not.
_PIECE, _DETERMINED_PIECE = 40, 400
_SLACKS = 1e-2, 1e-4, 1e-6  # variances of each link, by way of which a tight one is met


@runtime_checkable
class InvertibleReadout(Protocol):
    """The readout of a `Flowing` drift, whose columns need not be its leading states."""

    @property
    def reach(self) -> Array | float:
        """Up to where each column's values are known to be within what the equation does."""

    def states_in(self, values: Array) -> Array:
        """The states that the columns' ``values`` show, and NaN for the others."""


def is_determined(model: StateSpace) -> bool:
    """Whether its parameters and random effects alone set the whole course of the states."""
    initial, moving = model.start.initial, slice(model.layout.n_moving)
    return not model.stochastic and initial is not None and bool(initial.known[moving].all())


def determined_states(model: StateSpace, grid: Grid, effects: Array) -> Array:
    """Those of a model that `is_determined`, given the random effects at each node."""
    states = np.c_[np.full((len(grid), model.layout.n_moving), np.nan), effects]
    return marched(model, grid, states, None)


def marched(model: StateSpace, grid: Grid, shown: Array, prior: Prior | None) -> Array:
    """Lines between the ``shown`` states, and the flow for hidden ones and across long gaps."""
    moving = model.layout.is_moving
    lines = replace(grid, values=np.where(moving & is_determined(model), np.nan, shown))
    x, first = model.hold(lines.guess(model.start.mean)), np.flatnonzero(grid.first)
    if (initial := model.start.initial) is not None:
        values = initial.linearise(x[first], grid.times[first], grid.controls[first])[0]
        x[first] = np.where(initial.known, values, x[first])
    if prior is not None and len(prior.nodes):
        x[prior.nodes] = prior.mean
        x[:, ~moving] = x[first][:, ~moving][grid.owner]
    if lines.seen[:, moving].all():
        return x
    before, after = lines.neighbours(lines.seen)
    apart = np.where((before < 0) | (after < 0), np.inf, grid.times[after] - grid.times[before])
    free: Array = (apart > STRAIGHT_GAP) & grid.linked[:, None] & moving
    free &= (before >= 0) | (after < 0) | model.start.timed

    nodes, starts = np.arange(len(x)), np.count_nonzero(free, axis=1) == 0
    depth, rows = (
        nodes - np.maximum.accumulate(nodes * starts),
        np.flatnonzero(grid.seen.any(1) | starts),
    )
    pieces = depth[rows] // (_DETERMINED_PIECE if is_determined(model) else _PIECE)
    starts[rows[1:][np.diff(pieces) > 0]] = True
    going, follows = np.flatnonzero(starts), np.append(~starts[1:], False)
    while len(going := going[follows[going]]):
        kept, added = model.events.effect(grid.events[going]) if model.events else (1, 0)
        at = grid.times[going], grid.steps[going + 1], grid.controls[going]
        ends, going = cast(Flowing, model.drift).carry(x[going] * kept + added, *at), going + 1
        x[going] = np.where(
            free[going] & (np.abs(ends).max(1, keepdims=True) < _FAR), ends, x[going]
        )
    return x


def smoothed_with_slack(model: StateSpace, trajectory: Trajectory) -> Trajectory:
    """Links with little slack would be met first, however far from the data that leads."""
    grid, moving = trajectory.grid, model.layout.is_moving
    shows_all = model.start.flat[moving].all() and grid.counts.all()
    is_exact = is_determined(model) and moving.all() and len(grid) < _DETERMINED_PIECE
    if (shows_all and not model.shoots) or is_exact or not grid.seen.any():
        return trajectory
    own = trajectory.inflation
    values = np.zeros(grid.values.shape) if own is None else own.values
    for slack in _SLACKS:
        inflation = Inflation(values, slack * np.outer(grid.steps > 0, moving))
        trajectory = smooth(
            model, replace(trajectory, inflation=inflation), max_iter=10, tol=0.03
        ).advanced()
    return replace(trajectory, inflation=own)
