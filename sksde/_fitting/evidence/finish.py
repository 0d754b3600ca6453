"""From a fit to dynamics that are safe to simulate anywhere."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..._model.gp_dynamics import GPDynamics
from ..._model.outskirts import REACH, Outskirts, stable_part
from ..._numerics.arrays import Array
from ..._numerics.basis import PotentialBasis
from ..._numerics.box import Box
from ..._numerics.process import Process
from .assessment import pool_of
from .likelihood import Track

_MARGIN = 1.0  # standard deviations past the data within which a polynomial is left as it is
_SCALE_MARGIN = 1.5  # by which the log of the diffusion may pass its range on the data
_COVERED = 0.6  # the kernel's value one lengthscale from an inducing point
_RETURNS = 10.0  # times of return within the data that show a state to be stationary
_TREND = 0.5  # mean rate of change, over its spread, from which a state has a trend
_POINTS = 300


def speed(dynamics: GPDynamics, track: Track) -> Array:
    """About the largest modulus of the Jacobian's eigenvalues, at a sample of the states."""
    power = dynamics.linearise(*track.points(len(track.grid) // _POINTS + 1))[1]
    for _ in range(3):
        power = power @ power
    return (power**2).sum((1, 2)) ** (1 / 16)


def finish(dynamics: GPDynamics, tracks: list[Track], link: float) -> GPDynamics:
    """Tame the drift outside the tracks, and set the integrator's step. ``link`` is the fit's."""
    columns, pool = dynamics.inputs, pool_of(dynamics, tracks)
    share = _kernel_share(dynamics.force, pool)
    # Monomials extrapolate, and kernels hardly do.
    box = _box(dynamics, tracks, _MARGIN * (1 - 0.9 * share))
    duration = sum(track.grid.steps.sum() for track in tracks)
    if dynamics.log_scale is not None:
        seen = dynamics.log_scale(pool).clip(*dynamics.scale_range)
        dynamics = replace(
            dynamics,
            log_scale=dynamics.log_scale.confined(box),
            scale_range=(seen.min() - _SCALE_MARGIN, seen.max() + _SCALE_MARGIN),
        )
    # The integrator's error in phase, (step * speed)² / 6, should be lost in the diffusion.
    speeds = speed(dynamics, tracks[0])
    angle = np.clip(0.45 * (np.diag(dynamics.q).max() * dynamics.stochastic) ** 0.25, 0.08, 0.3)
    typical = max(np.quantile(speeds, 0.75), float(columns.timed), columns.frequency, 0.5)
    max_step = min(angle / typical, 1 / max(speeds.max(), 1e-9), link)
    return replace(
        dynamics,
        force=dynamics.force.confined(box),
        outskirts=_outskirts(dynamics, pool, box, share, duration),
        max_step=float(max_step),
    )


def _kernel_share(force: Process, pool: Array) -> float:
    """How much of the force's variance over the data is the kernels'."""
    kernels = force.weights.copy()
    kernels[:, force.basis.parts[-1]] = 0
    share = replace(force, weights=kernels)(pool).var(1).sum() / (force(pool).var(1).sum() + 1e-12)
    return min(share, 1)


def _box(dynamics: GPDynamics, tracks: list[Track], margin: float) -> Box:
    columns = dynamics.inputs
    inputs = [columns(*track.points()) for track in tracks]
    low = np.min([each.min(1) for each in inputs], axis=0)[:, None]
    high = np.max([each.max(1) for each in inputs], axis=0)[:, None]
    low[: columns.time_column] -= margin
    high[: columns.time_column] += margin
    low[columns.season_columns], high[columns.season_columns] = -2, 2
    return Box(low, high)


def _line(dynamics: GPDynamics, pool: Array, force: Array) -> tuple[Array, Array]:
    """The force's regression on its inputs but time, and only the stable part of it in the states.

    The mean Jacobian would not do: among several wells it is the stiffness within one.
    """
    columns, centre = dynamics.inputs, pool.mean(1)
    centred = pool - centre[:, None]
    centred[columns.time_column : columns.season_columns.start] = 0
    gram = centred @ centred.T + 0.01 * pool.shape[1] * np.eye(len(pool))
    slopes = np.linalg.solve(gram, centred @ force.T).T
    slopes[:, : columns.n_states] = stable_part(slopes[:, : columns.n_states])
    return slopes, force.mean(1) - slopes @ centre


def _outskirts(
    dynamics: GPDynamics, pool: Array, box: Box, kernel_share: float, duration: float
) -> Outskirts:
    process, n_forced, n_states = dynamics.force, len(dynamics.q), dynamics.inputs.n_states
    basis, force = process.basis, process(pool)
    line, intercept = _line(dynamics, pool, force)
    stiffness = np.clip(np.abs(force).max() / REACH, 0.01, 0.5)
    spring = -stiffness * np.tile(np.eye(n_forced), n_states // n_forced)
    if isinstance(basis, PotentialBasis):
        line[:] = 0  # it would break the field's structure
    rates = force if dynamics.order == 1 else pool[n_forced:n_states]
    steady = np.abs(rates.mean(1)) < _TREND * rates.std(1)
    # A polynomial flow may swing far out by rights, so there a state must be seen to return.
    stationary = -np.diag(line[:, :n_forced]) * duration > _RETURNS
    if kernel_share > 0.3 and not (dynamics.inputs.timed or isinstance(basis, PotentialBasis)):
        stationary |= steady

    nearness = basis.nearness(pool, basis.features(pool))
    covered = np.minimum(nearness.min(1, keepdims=True), _COVERED).clip(1e-6)
    signals = process.variances[:, [part.start for part in basis.parts[:-1]]]
    if isinstance(basis, PotentialBasis):
        signals = signals.mean(0) * np.ones((n_forced, 1))
    # A long lengthscale comes with a huge prior variance, which no drift in the data came near.
    doubt = np.minimum(signals, np.maximum((force**2).mean(1, keepdims=True), 1e-2))
    return Outskirts(box, line, intercept, stationary, spring, covered, doubt)
