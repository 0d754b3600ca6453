"""A rough fit as the start of another model's."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..._inference.conditioning import grid_of
from ..._inference.marching import determined_states, is_determined
from ..._model.covariance import Covariance
from ..._model.families import Counts
from ..._model.known.parameters import Effects
from ..._numerics import blocks
from ..._numerics.arrays import Array
from .gradient_matching import match_gradients
from .likelihood import Likelihood
from .mesh import carried_to, meshed, typical_points
from .problem import Problem

_FIRST_DISPERSION, _FIRST_DIFFUSION = 0.1, 0.03


def handed_over(
    problem: Problem, old: Likelihood, effects: Effects, *, rough: bool = False
) -> tuple[Problem, Likelihood]:
    """The problem in units that suit the hidden states that were found, and its first point."""
    units, trajectory, d = (
        old.model.drift.system.units,
        old.smoothed.advanced(),
        len(problem.hidden),
    )
    x, mean, size = (
        units.states.linear(trajectory.states[:, :d]),
        units.states.mean,
        units.states.size,
    )
    variance = blocks.diagonal(old.smoothed.covariance)[:, :d].mean(0) * size**2
    spread = np.sqrt(x.var(0) + variance + (x.mean(0) / 10) ** 2)
    mean, size = np.where(
        problem.hidden, [x.mean(0), size.clip(spread / 5, 5 * spread)], [mean, size]
    )
    problem = problem.in_units(mean, size, effects)
    system, kind = problem.system, problem.request.diffusion_type
    states, spreads = system.padded(system.units.states.standardise(x)), np.ones(len(effects))
    if "effect" in old.model.layout:
        states[:, d:], spreads = trajectory.states[:, d:], old.model.start.variance[d:]
    inflation = trajectory.inflation and trajectory.inflation._replace(steps=0 * states)
    trajectory = replace(trajectory, states=states, sites=None, inflation=inflation)

    noise = (
        old.model.observation.noise.variances
        * (units.columns.size / system.units.columns.size) ** 2
    )
    noise[[j for j, own in problem.request.families.items() if isinstance(own, Counts)]] = (
        _FIRST_DISPERSION
    )
    q = np.full(d, _FIRST_DIFFUSION)
    if old.model.diffusion.q is not None:
        q = old.model.diffusion.q.variances * (units.states.size / size) ** 2
    if kind == "scalar":
        q = np.exp(np.log(q * size**2).mean()) / size**2
    theta = _match_diffusion(problem, old.theta, q, typical_points(trajectory))
    model = problem.model(
        theta, None if kind == "none" else Covariance(np.diag(q), kind), noise, spreads
    )
    model = meshed(model, trajectory, problem.data, rough=rough)
    trajectory = carried_to(grid_of(model, problem.data), trajectory, model)
    if is_determined(model):
        states = determined_states(model, trajectory.grid, trajectory.states[:, d:])
        trajectory = replace(trajectory, states=states)
    return problem, Likelihood.of(model, trajectory, max_iter=30)


def remeshed(problem: Problem, point: Likelihood) -> Likelihood:
    """The point itself, if its mesh is fine enough."""
    trajectory, old = point.smoothed.advanced(), point.model
    model = meshed(old, trajectory, problem.data)
    if old.shoots > model.shoots or (
        old.shoots == model.shoots and model.max_step > 0.6 * old.max_step
    ):
        return point
    return Likelihood.of(model, carried_to(grid_of(model, problem.data), trajectory, model))


def _match_diffusion(
    problem: Problem, theta: Array, variances: Array, points: tuple[Array, Array, Array]
) -> Array:
    """Set the parameters of the user's diffusion alone so that it has about these variances."""
    system = replace(problem.system, effects=Effects())
    if system.diffusion_function is None:
        return theta
    points = points[0][:, : len(variances)], *points[1:]
    free = ~system.parameters.differentiate(lambda p: system.drift(p, *points), theta).any((1, 2))

    def misfit(thetas: Array) -> Array:
        thetas = np.where(free, thetas, theta)
        level = np.einsum("pnii->pi", system.diffusion(thetas, *points)) / len(points[0])
        # The second part picks the nearest of the many solutions.
        departure = 0.05 * (thetas - theta) / system.parameters.size
        return np.hstack([np.log((level + 1e-8) / variances), departure])

    found = match_gradients(misfit, replace(system.parameters, start=theta))
    return np.where(free, found, theta)
