"""How a known equation is followed between rows: by short collocated links, or along its flow."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..._inference.grid import Grid
from ..._inference.trajectory import Inflation, Trajectory
from ..._model.known.parts import KnownModel
from ..._numerics import blocks
from ..._numerics.arrays import Array
from ..._numerics.sequences import Sequences

_STEP_ANGLES = 0.03, 0.15  # radians a step, at which forecasts drift in phase by 0.015% and 0.4%
_ROUGH_ANGLE = 0.25
_MOST_LINKS = 1000  # across one gap, after which the states are forgotten
_STIFF = {True: 10, False: 40}  # links across a usual gap past which a (non)linear equation shoots
_LONGEST_LEAP = 20.0  # in standard time, unless the data have longer gaps
_NODES_PER_ROW = 4  # of a stiff nonlinear equation, whose noise is linearised over each link
_POINTS = 100


def typical_points(trajectory: Trajectory) -> tuple[Array, Array, Array]:
    return trajectory.some_points(_POINTS)


def is_linear(model: KnownModel, trajectory: Trajectory) -> bool:
    """Whether the Jacobian in the moving states depends neither on them nor on time."""
    (x, t, u), d = typical_points(trajectory), model.layout.n_moving
    elsewhere = np.c_[np.roll(x[:, :d], 1, axis=0)[::-1] + 0.1, x[:, d:]]
    here, there = (
        model.drift.linearise(*at, u)[1][:, :d, :d]
        for at in ((x, t), (model.hold(elsewhere), t[::-1]))
    )
    return bool(np.abs(here - there).max() <= 1e-6 * np.abs(here).max())


def collocated(model: KnownModel, trajectory: Trajectory, *, rough: bool = False) -> KnownModel:
    """The model with links that are short beside its motion along the ``trajectory``."""
    x, t, u = typical_points(trajectory)
    speeds = np.abs(np.linalg.eigvals(model.drift.linearise(x, t, u)[1])).max(1)
    speed = max(1.0, float(np.quantile(speeds, 0.9)))
    # The less noise there is, the smaller the integrator's error must be to hide in it.
    level = blocks.diagonal(model.diffusion(x, t, u)).sum() / len(x)
    step = (_ROUGH_ANGLE if rough else np.clip((level / speed) ** 0.25 / 2, *_STEP_ANGLES)) / speed
    return replace(model, shoots=False, max_step=step, max_gap=2 * step * _MOST_LINKS)


def meshed(
    model: KnownModel, trajectory: Trajectory, data: Sequences, *, rough: bool = False
) -> KnownModel:
    """The model with steps that suit its motion along the ``trajectory`` of these data."""
    gaps, short = data.gaps(), collocated(model, trajectory, rough=rough)
    n_links = np.quantile(gaps, 0.9) / (2 * short.max_step)
    if model.stochastic and n_links < min(_STIFF.values()):
        return short
    linear = is_linear(model, trajectory) and model.drift.system.diffusion_function is None
    if model.stochastic and n_links < _STIFF[linear]:
        return short

    rows, grid = trajectory.grid.rows, Grid.of(data, np.inf)
    starts = trajectory.after_events(model.events)[np.roll(rows, 1)]
    at = np.roll(grid.times, 1), grid.steps, np.roll(grid.controls, 1, axis=0)
    lost = model.drift.flows([model.drift], starts[None], *at)[0].lost
    lost &= grid.steps > max(_LONGEST_LEAP, 10 * np.median(gaps))
    max_gap = 0.99 * grid.steps[lost].min(initial=np.inf)
    followed = gaps[gaps < max_gap]
    step = max(_LONGEST_LEAP, followed.max())
    if model.stochastic and not linear:
        step = max(_STEP_ANGLES[1], followed.mean() / (2 * _NODES_PER_ROW))
    return replace(model, shoots=True, max_step=step, max_gap=min(max_gap, 2 * step * _MOST_LINKS))


def carried_to(grid: Grid, trajectory: Trajectory, model: KnownModel) -> Trajectory:
    """The trajectory on another grid of the same rows, by straight lines."""
    old, inflation = trajectory.grid, trajectory.inflation
    if np.array_equal(grid.rows, old.rows):
        return replace(trajectory, grid=grid, uncertainty=None)
    position = np.interp(np.arange(len(grid)), grid.rows, old.rows)
    before = position.astype(int)
    share, x = (position - before)[:, None], trajectory.states
    between = (1 - share) * trajectory.after_events(model.events)[before]
    between += share * x[(before + 1).clip(max=len(x) - 1)]
    between[grid.rows] = x[old.rows]
    if inflation is not None:
        values, steps = np.zeros(grid.values.shape), np.zeros(between.shape)
        values[grid.rows] = inflation.values[old.rows]
        steps[grid.rows] = np.add.reduceat(inflation.steps, np.append(0, old.rows[:-1] + 1))
        inflation = Inflation(values, steps)
    return Trajectory(grid, between, inflation=inflation)
