"""Where the smoothing of given sequences starts."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from .._model.layout import Layout
from .._model.start import Start
from .._model.statespace import Equations, StateSpace
from .._numerics.arrays import Array
from .._numerics.integrator import Schedule, integrate
from .._numerics.sequences import Sequences
from .grid import Grid
from .levels import prior_near
from .marching import STRAIGHT_GAP, InvertibleReadout, marched, smoothed_with_slack
from .smoothing import smooth
from .spikes import standard_spikes_in
from .trajectory import Inflation, Prior, Trajectory


def first_states(layout: Layout, start: Start, grid: Grid, spikes: Array) -> Array:
    """Straight lines between the values that are not ``spikes``, less each sequence's level."""
    states = grid.guess(start.mean, grid.seen & ~spikes)
    if "level" in layout:
        position, level, owner = layout["position"], layout["level"], grid.owner
        sums = np.add.reduceat(states[:, position], np.flatnonzero(grid.first))
        shrunk = np.bincount(owner)[:, None] + start.variance[position] / start.variance[level]
        states[:, level] = (sums / shrunk)[owner]
        states[:, position] -= states[:, level]
    return states


def first_trajectory(
    model: StateSpace, grid: Grid, spikes: Array, prior: Prior | None = None
) -> Trajectory:
    """The `first_states`, with the ``spikes`` in the tail."""
    spikes = spikes & model.observation.robust
    if isinstance(readout := model.observation.readout, InvertibleReadout):
        states = marched(
            model, grid, readout.states_in(np.where(spikes, np.nan, grid.values)), prior
        )
    else:
        states = first_states(model.layout, model.start, grid, spikes)
    inflation = Inflation(np.where(spikes, 1 + grid.values**2, 0), np.zeros(states.shape))
    return Trajectory(grid, states, inflation=inflation if spikes.any() else None, prior=prior)


def first_guess(model: StateSpace, grid: Grid, prior: Prior, *, robust: bool) -> Trajectory:
    """Straight lines between observations, but across a long gap the flow from its start."""
    spikes = standard_spikes_in(grid.values, grid.first) & robust
    if isinstance(readout := model.observation.readout, InvertibleReadout):
        spikes &= np.abs(grid.values) > 2 * readout.reach
        return smoothed_with_slack(model, first_trajectory(model, grid, spikes, prior))
    trajectory = first_trajectory(model, grid, spikes)
    own = np.setdiff1d(np.flatnonzero(grid.first), prior.nodes)
    if "level" in model.layout and model.start.typical is not None:
        values = np.where(spikes, np.nan, grid.values)[own]
        prior = Prior(*map(np.concatenate, zip(prior, prior_near(model, own, values), strict=True)))
    trajectory = replace(trajectory, prior=prior)
    trajectory.states[prior.nodes] = prior.mean
    shows = np.any(grid.seen & ~spikes, axis=1)
    shows[prior.nodes] = True
    if shows.all():
        return trajectory
    before = grid.neighbours(shows[:, None])[0][:, 0]
    blind = np.flatnonzero(~shows & (before >= 0))
    far = blind[grid.times[blind] - grid.times[before[blind]] > STRAIGHT_GAP]
    if len(far):
        blind = blind[np.isin(before[blind], before[far])]
        trajectory.states[blind] = _flow(model, trajectory, blind, before[blind])
    return trajectory


def _flow(model: StateSpace, trajectory: Trajectory, blind: Array, origins: Array) -> Array:
    """The states at the ``blind`` nodes, by the drift alone from the origin of each."""
    grid, (origins, lengths) = trajectory.grid, np.unique(origins, return_counts=True)
    steps, gaps = grid.steps.copy(), grid.gaps.copy()
    steps[blind], gaps[blind] = 0, np.inf
    cut = replace(trajectory, grid=replace(grid, steps=steps, gaps=gaps))
    start = smooth(model, cut, tol=0.1).mean[origins]
    nodes = Sequences(grid.times, grid.values, grid.controls, np.array([0, len(grid)]), grid.events)
    ahead = nodes.take(blind, np.append(0, np.cumsum(lengths)))
    schedule = Schedule.of(nodes.windows(origins, origins + 1), ahead, model.max_step)
    plan = schedule.steps(np.arange(len(ahead)), 0, int(schedule.totals.max()))
    mean_flow = Equations(lambda x, t, u: model.drift(x[0], t, u)[None], lambda *_: np.zeros(1))
    calm = np.zeros((len(plan.times), 1, 1, 1))
    flow = integrate(
        mean_flow, start[None], plan, calm, model.corrector, None, model.impulses(plan)
    )
    origin = start[ahead.owner]
    return flow[schedule.arrivals, 0, ahead.owner].clip(origin - 1e3, origin + 1e3)
