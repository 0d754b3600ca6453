"""Where the ascent starts: no drift, and the increments shared between diffusion and noise."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..._inference.first_guess import first_states, first_trajectory
from ..._inference.grid import Grid
from ..._inference.spikes import spikes_in
from ..._inference.trajectory import Trajectory
from ..._model.covariance import Covariance
from ..._model.effects import readout_of
from ..._model.families import Counts
from ..._model.layout import Layout
from ..._model.learned import LearnedModel
from ..._model.learned_diffusion import LearnedDiffusion
from ..._model.learned_drift import LearnedDrift
from ..._model.observation import Observation
from ..._model.start import Start
from ..._model.statespace import Events, StateSpace
from ..._model.tails import Tail
from ..._numerics.arrays import Array
from .bases import initial_drift
from .settings import Settings
from .steps import Estimate

_START_VARIANCE = 4.0


def first_trajectories(
    model: LearnedModel, grid: Grid, settings: Settings, n_chunks: int
) -> list[Trajectory]:
    spikes, chunks = _spikes(grid, settings), np.array_split(np.arange(len(grid)), n_chunks)
    return [first_trajectory(model, grid.take(nodes), spikes[nodes]) for nodes in chunks]


def _spikes(grid: Grid, settings: Settings) -> Array:
    return spikes_in(grid.values, grid.first, only_codes=not settings.spiky) & settings.robust


def first_estimate(grid: Grid, settings: Settings, order: int) -> Estimate:
    d, spikes = grid.values.shape[1], _spikes(grid, settings)
    layout = Layout.of(position=d, velocity=d * (order - 1), level=d * settings.levels)
    inputs = settings.inputs(layout.n_moving, grid.controls.shape[1])
    positions = grid.guess(np.zeros(d), grid.seen & ~spikes)
    events = None
    if settings.events is not None:
        events = Events.adding(np.pad(settings.events, [(0, 0), (0, layout.size - d)]))
    q, noise = _first_variances(grid, positions, settings, order)
    start = Start.of(np.zeros(layout.size), np.full(layout.size, _START_VARIANCE))
    start.turns.update(inputs.turns)
    start.forgetting[layout.n_moving :] = 0
    for j, family in settings.families.items():
        if isinstance(family, Counts):
            start.flat[j], noise[j] = False, 0.1 * family.has_noise
    if settings.levels:
        start.variance[layout["level"]] += positions.var(0)
        start.flat[:] = False  # or the positions would take up the levels before a drift forms
    observation = Observation(
        readout_of(layout), Covariance.independent(noise), settings.families, settings.robust
    )
    diffusion = LearnedDiffusion(layout, inputs, q, settings.stochastic)
    states = first_states(layout, start, grid, spikes)
    if order == 2:
        rates = np.diff(positions, axis=0) / np.where(grid.steps > 0, grid.steps, np.inf)[1:, None]
        states[:-1, layout["velocity"]] = rates.clip(-3, 3)
    pool = inputs(states, grid.times, grid.controls)[:, :: len(grid) // 1000 + 1]
    drift = LearnedDrift(layout, inputs, initial_drift(settings, inputs, d, pool))
    jumps = Tail() if settings.jumps else None
    model = StateSpace(layout, drift, diffusion, observation, start, jumps, events)
    return Estimate(model, [replace(first_trajectory(model, grid, spikes), states=states)])


def _first_variances(
    grid: Grid, positions: Array, settings: Settings, order: int
) -> tuple[Covariance, Array]:
    rows, d = grid.rows, positions.shape[1]
    joined = (np.diff(grid.stretch[rows]) == 0) & (grid.events[rows[:-1]] == 0).all(1)
    joined |= ~joined.any()
    increments, gap = (
        np.diff(positions[rows], axis=0),
        np.abs(np.diff(grid.times[rows])[joined]).mean(),
    )
    squares = (increments[joined] ** 2).mean(0).clip(1e-6)
    # In the data's own time no diffusion is much over 1, so any more of the increments is noise.
    q = np.minimum(squares / gap / 2, 0.5)
    noise = (squares - q * gap) / 2
    if order == 2:
        q = np.ones(d)
    form = settings.diffusion_type or "diag"
    if form == "scalar":
        q = np.full(d, q.mean())
    # Drift hardly shows in second differences. If they move together, a diagonal diffusion would
    # leave the drift to tie the states together with fast rates.
    kinks = np.diff(increments, axis=0)[joined[1:] & joined[:-1]]
    sizes = np.sqrt((kinks**2).sum(0)).clip(1e-12)
    correlation = np.eye(d)
    shown = 0.99 * (kinks / sizes).T @ (kinks / sizes) * (1 - correlation)
    tied = len(kinks) > 10 * d and np.abs(shown).max() > 0.7
    if tied and settings.stochastic and settings.diffusion_type in (None, "full"):
        form, correlation = "full", correlation + shown
    return Covariance(correlation * np.sqrt(np.outer(q, q)), form), noise
