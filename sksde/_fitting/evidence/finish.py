"""From a fit to dynamics that are safe to simulate anywhere."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..._inference.trajectory import Trajectory
from ..._model.extrapolation import REACH, Extrapolation, stable_part
from ..._model.learned import LearnedModel
from ..._model.start import Start
from ..._numerics import blocks
from ..._numerics.arrays import Array
from ..._numerics.basis import PotentialBasis
from ..._numerics.box import Box
from ..._numerics.process import Process
from .assessment import pool_of
from .damping import RETURNS

_MARGIN = 1.0  # standard deviations past the data within which a polynomial is left as it is
_SCALE_MARGIN = 1.5  # by which the log of the diffusion may pass its range on the data
_COVERED = 0.6  # the kernel's value one lengthscale from an inducing point
_TREND = 0.5  # mean rate of change, over its spread, from which a state has a trend
_POINTS = 300
_MULTISTEP = 0.4  # step times the greatest speed, well within that rule's limit of stability


def finish(model: LearnedModel, trajectories: list[Trajectory], link: float) -> LearnedModel:
    """Set the drift's extrapolation, and the integrator's step. ``link`` is the fit's."""
    columns, pool = model.drift.inputs, pool_of(model, trajectories)
    share = _kernel_share(model.drift.force, pool)
    # Monomials extrapolate, and kernels hardly do.
    box = _box(model, trajectories, _MARGIN * (1 - 0.9 * share))
    diffusion, extrapolation = model.diffusion, extrapolation_of(model, trajectories, box)
    if diffusion.log_scale is not None:
        seen = diffusion.log_scale(pool).clip(*diffusion.scale_range)
        diffusion = replace(
            diffusion,
            log_scale=diffusion.log_scale.confined(box),
            extrapolation=extrapolation,
            typical_scale=np.log(np.exp(seen).mean(1)),
            scale_range=(seen.min() - _SCALE_MARGIN, np.quantile(seen, 0.99) + _SCALE_MARGIN / 2),
        )
    diffusion = replace(diffusion, shear=diffusion.shear and diffusion.shear.confined(box))
    # The integrator's error in phase, (step * speed)² / 6, should be lost in the diffusion.
    some = trajectories[0].some_points(_POINTS)
    speeds = blocks.spectral_radius(model.drift.linearise(*some)[1])
    angle = np.clip(
        0.45 * (model.diffusion.q.variances.max() * model.diffusion.stochastic) ** 0.25, 0.08, 0.3
    )
    typical = max(np.quantile(speeds, 0.75), float(columns.timed), columns.frequency, 0.5)
    max_step = min(angle / typical, 1 / max(speeds.max(), 1e-9), link)
    drift = replace(model.drift, force=model.drift.force.confined(box), extrapolation=extrapolation)
    start = _start(model, trajectories[0])
    interrupted = model.events is not None or columns.time_column > columns.n_states
    return replace(
        model,
        drift=drift,
        diffusion=diffusion,
        start=start,
        max_step=float(max_step),
        multistep=bool(max_step * speeds.max() < _MULTISTEP and not interrupted),
    )


def _start(model: LearnedModel, trajectory: Trajectory) -> Start:
    """Each state forgets as fast as its drift and its diffusion carry it across its range."""
    points, start = trajectory.some_points(_POINTS), model.start
    spread = start.departure(points[0]).std(0).clip(1e-3)
    diffusion = blocks.diagonal(model.diffusion.with_slack(*points)).mean(0)
    forgetting = np.sqrt((model.drift(*points) ** 2).mean(0)) / spread + diffusion / (
        2 * start.variance
    )
    return replace(
        start, forgetting=forgetting, typical=points[0][:, : model.layout.n_moving].copy()
    )


def _kernel_share(force: Process, pool: Array) -> float:
    """How much of the force's variance over the data is the kernels'."""
    kernels = force.weights.copy()
    kernels[:, force.basis.parts[-1]] = 0
    share = replace(force, weights=kernels)(pool).var(1).sum() / (force(pool).var(1).sum() + 1e-12)
    return min(share, 1)


def _box(model: LearnedModel, trajectories: list[Trajectory], margin: float) -> Box:
    columns = model.drift.inputs
    inputs = [columns(*trajectory.points()) for trajectory in trajectories]
    low = np.min([each.min(1) for each in inputs], axis=0)[:, None]
    high = np.max([each.max(1) for each in inputs], axis=0)[:, None]
    low[: columns.time_column] -= margin
    high[: columns.time_column] += margin
    low[columns.season_columns], high[columns.season_columns] = -2, 2
    low[list(columns.turns)], high[list(columns.turns)] = -np.inf, np.inf
    return Box(low, high)


def _line(model: LearnedModel, pool: Array, trajectory: Trajectory) -> tuple[Array, Array]:
    """The force's regression on its inputs but time, and only the stable part of it in the states.

    The mean Jacobian would not do: among several wells it is the stiffness within one. It stands
    in only for the variation that smoothing has taken out of the states.
    """
    columns, centre = model.drift.inputs, pool.mean(1)
    centred = pool - centre[:, None]
    centred[columns.time_column : columns.season_columns.start] = 0
    angles, d = list(columns.turns), model.layout.n_positions
    centred[angles] = 0
    force, jacobian = model.drift.force.linearise(pool)
    blur, cross = np.full(len(pool), 0.01), centred @ force.T / pool.shape[1]
    if trajectory.uncertainty is not None:
        variances = blocks.diagonal(trajectory.uncertainty.covariance)
        blur[: len(jacobian)] += np.median(variances, axis=0)[: len(jacobian)]
    cross[: len(jacobian)] += blur[: len(jacobian), None] * jacobian.mean(2)
    slopes = np.linalg.solve(centred @ centred.T / pool.shape[1] + np.diag(blur), cross).T
    # An angle may turn as fast as the other positions drive it, and nothing grows with an angle.
    driven, slopes[angles, :d], slopes[:, angles] = slopes[angles, :d], 0, 0
    slopes[:, : columns.n_states] = stable_part(slopes[:, : columns.n_states])
    slopes[angles, :d], slopes[:, angles] = driven, 0
    return slopes, force.mean(1) - slopes @ centre


def extrapolation_of(
    model: LearnedModel, trajectories: list[Trajectory], box: Box
) -> Extrapolation:
    pool, duration = pool_of(model, trajectories), sum(own.grid.steps.sum() for own in trajectories)
    process, layout = model.drift.force, model.layout
    basis, force, n_forced = process.basis, process(pool), layout.n_positions
    line, intercept = _line(model, pool, trajectories[0])
    rates = force if layout.order == 1 else pool[layout["velocity"]]
    steady = np.abs(rates.mean(1)) < _TREND * rates.std(1)
    # A polynomial or a driven flow may swing far out by rights, so it must be seen to return.
    returning = -np.diag(line[:, layout.forced]) * duration > RETURNS
    returning, bounded = (
        np.hstack([np.diag(own & steady), np.diag(own | ~steady)])
        if layout.order == 2
        else np.diag(own)
        for own in (returning, steady)
    )
    bounded = bounded | np.eye(n_forced, layout.n_moving, n_forced, bool)  # a velocity always is
    stiffness = -np.clip(np.abs(force).max() / REACH, 0.01, 0.5) * bounded
    if isinstance(basis, PotentialBasis):
        line[:] = returning[:] = 0  # they would break the field's structure

    nearness = basis.nearness(pool, basis.features(pool))
    covered = np.minimum(nearness.min(1, keepdims=True), _COVERED).clip(1e-6)
    signals = process.signals
    if isinstance(basis, PotentialBasis):
        signals = signals.mean(0) * np.ones((n_forced, 1))
    # A long lengthscale comes with a huge prior variance, which no drift in the data came near.
    unseen = np.minimum(signals, np.maximum((force**2).mean(1, keepdims=True), 1e-2))
    return Extrapolation(
        box, line, intercept, 1.0 * returning, 1.0 * bounded, stiffness, covered, unseen
    )
