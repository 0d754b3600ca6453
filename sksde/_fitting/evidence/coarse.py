"""The rate of return of a state that forgets much of itself from one row to the next.

A faster return with more diffusion then fits about as well as a slower one with more noise. Steps
that take the drift and the variances in turn creep along that ridge, and the drift's errors given
the variances are far too small. So the three are maximised together, on their exact curvature.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from ..._inference.smoothing import Smoothed
from ..._inference.trajectory import Trajectory
from ..._model.learned import LearnedModel, with_force
from ..._numerics.arrays import Array
from ..._numerics.basis import PotentialBasis
from ..variances import VariancePrior
from .assessment import pool_of
from .damping import SURE, damping_gradients
from .likelihood import allows_for_curvature

_COARSE = 0.25  # rate of return times the gap between rows, from which the ridge matters
_NUDGE = 0.02


def along_ridges(
    model: LearnedModel, trajectory: Trajectory, priors: list[VariancePrior]
) -> tuple[LearnedModel, Array]:
    """The model at the top of each state's ridge, and the variance that this adds to its rate."""
    grid, added = trajectory.grid, np.zeros(model.layout.n_positions)
    simple = model.layout.order == 1 and model.diffusion.stochastic
    simple = simple and not isinstance(model.drift.force.basis, PotentialBasis)
    if not (simple and allows_for_curvature(model)) or model.observation.families:
        return model, added
    for j, gradient in enumerate(damping_gradients(model, pool_of(model, [trajectory]))):
        force, gap = model.drift.force, grid.steps.sum() / grid.counts[j]
        rate, white = np.vdot(gradient, force.weights), force.whitened(gradient)
        # Where the drift bends, the likelihood at fixed states is no guide this far.
        slopes = model.drift.linearise(*trajectory.some_points(300))[1][:, j, j]
        if (
            rate * gap < _COARSE
            or slopes.std() > rate / 2
            or not 0 < white @ white < (rate / SURE) ** 2
        ):
            continue
        # Along the state's own linear term, which must be one that the fit kept.
        direction, monomials = np.zeros_like(force.weights), force.basis.monomials
        own = (monomials.degrees == 1) & (monomials.factors[:, 0] == j)
        direction[j, force.basis.parts[-1]] = -rate * own
        if not np.vdot(direction, force.variances):
            continue
        moved = partial(_moved, model, j, direction)
        least = np.log(
            np.broadcast_to(priors[1].least, len(added))[j] / model.observation.noise.variances[j]
        )

        def objective(logs: Array, moved: Callable[[Array], LearnedModel] = moved) -> float:
            prior = priors[0].lift * (logs[0] + logs[1]) + priors[1].lift * logs[2]
            return Smoothed(moved(logs), trajectory).log_likelihood + prior

        logs, covariance = _maximise(objective, np.array([-3, -9, least]))
        model = moved(logs)
        added[j] = max((rate * np.exp(logs[0])) ** 2 * covariance[0, 0] - white @ white, 0)
    return model, added


def _moved(model: LearnedModel, j: int, direction: Array, logs: Array) -> LearnedModel:
    """``logs`` are those of factors on the rate, on the state's variance, and on the noise."""
    force, own = model.drift.force, np.arange(model.layout.n_positions) == j
    q, noise = (
        replace(part, matrix=part.matrix * np.exp(np.add.outer(own, 1.0 * own) * log / 2))
        for part, log in (
            (model.diffusion.q, logs[0] + logs[1]),
            (model.observation.noise, logs[2]),
        )
    )
    if q.form == "scalar":
        q = replace(q, matrix=model.diffusion.q.matrix)
    return replace(
        with_force(model, replace(force, weights=force.weights + direction * np.expm1(logs[0]))),
        diffusion=replace(model.diffusion, q=q),
        observation=replace(model.observation, noise=noise),
    )


def _maximise(function: Callable[[Array], float], least: Array) -> tuple[Array, Array]:
    """Newton's method on differences, from zero: the top, and the inverse curvature there."""
    x, steps = np.zeros(len(least)), _NUDGE * np.eye(len(least))
    value = function(x)
    for _ in range(8):
        above, below = (np.array([function(x + sign * step) for step in steps]) for sign in (1, -1))
        curvature = np.diag(2 * value - above - below)
        for i, k in itertools.combinations(range(len(x)), 2):
            mixed = function(x + steps[i] + steps[k]) + function(x - steps[i] - steps[k])
            curvature[i, k] = curvature[k, i] = (
                (above + below)[[i, k]].sum() / 2 - value - mixed / 2
            )
        levels, axes = np.linalg.eigh(curvature / _NUDGE**2)
        covariance, slope = axes / np.abs(levels).clip(1) @ axes.T, (above - below) / (2 * _NUDGE)
        step = covariance @ slope
        if slope @ step < 0.05:
            break
        for share in 0.4 ** np.arange(4) / max(1, np.abs(step).max()):
            trial = np.maximum(x + share * step, np.minimum(least, 0))
            if (higher := function(trial)) > value:
                x, value = trial, higher
                break
        else:
            break
    return x, covariance
