"""The mean rates at which the states return, which a Gaussian posterior describes badly."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..._inference.trajectory import Trajectory
from ..._model.learned import LearnedModel, with_force
from ..._numerics.arrays import Array
from ..._numerics.process import Process
from .assessment import pool_of

RETURNS = 10.0  # times of return within the data that show a state to be stationary
SURE = 3.0  # standard deviations by which such a state's rate is above zero
_MOST_UNDONE = 0.6  # share of the damping


def damping_gradients(model: LearnedModel, pool: Array) -> Array:
    """Of each forced state's mean rate of return, in the weights: (forced, channels, size)."""
    basis, n_forced = model.drift.force.basis, model.layout.n_positions
    slopes = basis.gradient(pool, basis.features(pool))[model.layout.forced].mean(2)
    return -basis.collect(np.eye(n_forced)[:, :, None] * slopes)


def with_sound_damping(
    model: LearnedModel, trajectories: list[Trajectory], added: Array
) -> LearnedModel:
    """The posterior of the rates with the variances ``added``, less its bias and its worst tail.

    Over a time ``T`` a rate ``λ`` comes out too high by about ``4 / T``, which is twice its
    variance over itself. On a short series that makes forecasts too narrow. And the likelihood
    rules out a rate near zero for a state that has returned many times, so no draw may have one.
    """
    force, duration = model.drift.force, sum(own.grid.steps.sum() for own in trajectories)
    gradients = damping_gradients(model, pool_of(model, trajectories))
    total, white = np.vdot(gradients.sum(0), force.weights), force.whitened(gradients.sum(0))
    if total > 0 and (variance := white @ white) > 1e-12:
        excess = min(2 * variance / total, _MOST_UNDONE * total)
        weights = force.weights - force.deviations(white[:, None])[0] * excess / variance
        force = replace(force, weights=weights)
    for gradient, variance in zip(gradients, added, strict=True):
        rate, white = np.vdot(gradient, force.weights), force.whitened(gradient)
        if variance or rate * duration > RETURNS:
            variance = min(variance, (rate / SURE) ** 2 - white @ white)
        if variance:
            force = _stretched(force, white, variance)
    return with_force(model, force)


def _stretched(process: Process, white: Array, variance: float) -> Process:
    """With this much more variance in what has the whitened gradient ``white``."""
    size = white @ white + 1e-300
    factor, pieces = np.sqrt(1 + variance / size) - 1, []
    for positions, root in process.blocks:
        own, white = white[: len(root)], white[len(root) :]
        pieces.append((positions, root + np.outer(root @ own, own) * factor / size))
    return replace(process, blocks=tuple(pieces))
