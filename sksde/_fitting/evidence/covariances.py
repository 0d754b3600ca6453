"""The covariances of a learned model: of its diffusion, its noise and its random effects."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..._inference.links import diffusion_factors
from ..._inference.smoothing import Smoothed
from ..._model.covariance import Covariance
from ..._model.families import Counts
from ..._model.learned import LearnedModel
from ..._numerics.arrays import Array
from ..variances import FLOOR, Component, VariancePrior

# Slope of the diffusion's log prior in its log: flat in its root, or for an ODE pressed down.
_SDE_LIFT, _ODE_LIFT = 0.5, -0.5


def covariances_of(model: LearnedModel) -> list[Covariance]:
    effects = model.start.variance[model.layout.n_moving :]
    own = [Covariance.independent(effects)] if len(effects) else []
    return [model.diffusion.q, model.observation.noise, *own]


def with_covariances(model: LearnedModel, covariances: Sequence[Covariance]) -> LearnedModel:
    q, noise, *effects = covariances
    variance = model.start.variance.copy()
    variance[model.layout.n_moving :] = effects[0].variances if effects else ()
    return replace(
        model,
        diffusion=replace(model.diffusion, q=q),
        observation=replace(model.observation, noise=noise),
        start=replace(model.start, variance=variance),
    )


def components_of(smoothed: Smoothed) -> list[Component]:
    model, grid = smoothed.model, smoothed.grid
    q, _, *effects = covariances_of(model)
    factor = model.diffusion.factor(*smoothed.trajectory.anchors)
    at_starts = np.eye(model.layout.size)[:, model.layout.n_moving :]
    return [
        Component(q, diffusion_factors(grid.steps, smoothed.links.jacobian, factor)),
        Component.noise(smoothed),
        *(Component(own, [grid.first[:, None, None] * at_starts]) for own in effects),
    ]


def variance_priors(model: LearnedModel, values: Array) -> list[VariancePrior]:
    least, free = _rounding_variance(values), np.ones(values.shape[1], bool)
    for j, family in model.observation.families.items():
        free[j] = family.has_noise
        least[j] = FLOOR if isinstance(family, Counts) else least[j]
    diffusion = VariancePrior(_SDE_LIFT if model.diffusion.stochastic else _ODE_LIFT)
    priors = [diffusion, VariancePrior(least=least, free=free), VariancePrior()]
    return priors[: len(covariances_of(model))]


def _rounding_variance(values: Array) -> Array:
    """The least noise that each column can have: that of rounding, if its values repeat."""
    variances = np.full(values.shape[1], FLOOR)
    for i, column in enumerate(values.T):
        levels = np.unique(seen := column[~np.isnan(column)])
        if 1 < len(levels) < len(seen) / 2:
            variances[i] += np.diff(levels).min() ** 2 / 12
    return variances
