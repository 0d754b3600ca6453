"""Approximate maximum likelihood: a rough fit of a forgiving model, then the model asked for."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from ..._inference.grid import Grid
from ..._model.known.dynamics import FLOOR, ParametricDynamics
from ..._numerics.arrays import Array
from .ascent import Ascent, maximise
from .gradient_matching import match_gradients, starting_points
from .likelihood import Likelihood
from .problem import UNSTABLE, Problem

Progress = Callable[[str], None]
T = TypeVar("T")

_ROUGH_STEP = 0.25
_ROUGH_ITERATIONS, _ROUGH_TOL = 25, 0.3
_HIDDEN_STARTS = 5
_HIDDEN_SLACKS = 1e-4, 1.0  # hidden states that follow the equation, and that follow the data
_MARGIN = 2.0  # in log-likelihood, under which two fits count as equal
_TRIAL_ROWS = 400  # on which starts are compared


def fit_likelihood(problem: Problem, max_iter: int, tol: float, progress: Progress) -> Ascent:
    """The rough fit has a constant diagonal diffusion, which absorbs what a poor theta misses."""
    system = replace(problem.system, diffusion_function=None)
    forgiving = replace(problem, system=system, diffusion_type="diag")
    if not problem.hidden.any():
        starts = [_match_increments(forgiving)]
        roughs = attempts(lambda theta: rough_fit(forgiving, theta, 1.0, progress), starts)
    else:
        roughs = attempts(lambda slack: _compete(forgiving, slack, progress), _HIDDEN_SLACKS)
    fits = attempts(lambda rough: _refine(problem, rough, max_iter, tol, progress), roughs)
    if not fits:
        raise ValueError(UNSTABLE)
    best = max(fits, key=lambda fit: fit.top.value + _MARGIN * fit.converged)
    model, s, vector = best.top.dynamics, best.top.smoothed, best.top.vector.copy()
    vector[: len(model.theta)] = model.system.with_start_signs(model.theta, *s.grid.points(s.mean))
    return replace(best, top=best.top.at(vector))


def attempts(function: Callable[[Any], T], starts: Iterable[Any]) -> list[T]:
    """The results of those starts from which the states can be smoothed."""
    results = []
    for start in starts:
        with suppress(np.linalg.LinAlgError), np.errstate(all="ignore"):
            results.append(function(start))
    return results


def _refine(
    problem: Problem, rough: Likelihood, max_iter: int, tol: float, progress: Progress
) -> Ascent:
    coarse, states = rough.smoothed.grid, rough.smoothed.mean
    variances = np.diag(rough.dynamics.constant_diffusion)

    if problem.hidden.any():
        old, hidden = problem.system.units, problem.hidden
        values = old.states.linear(states)
        scale = np.maximum(values.std(0), 1e-3 * old.states.size)
        problem = problem.with_hidden_units(values.mean(0)[hidden], scale[hidden])
        states = problem.system.units.states.standardise(values)
        variances = variances * (old.states.size / problem.system.units.states.size) ** 2

    # A variance that the rough fit drove to zero would be slow to come back.
    noise = rough.dynamics.noise
    variances = variances.clip(0.01 * np.where(problem.hidden, 1e-4, noise))
    noise = noise.clip(0.01 * variances * problem.typical_gap)
    model = problem.dynamics(rough.dynamics.theta, problem.form.parameters(variances), noise)
    model = _match_diffusion(model, variances, coarse.points(states))
    fit = _climb(problem, model, coarse, states, max_iter, tol, progress)
    top = fit.top.smoothed
    needed = fit.top.dynamics.resolving(*top.grid.points(top.mean)).max_step
    if needed < 0.6 * fit.top.dynamics.max_step:
        again = _climb(problem, fit.top.dynamics, top.grid, top.mean, max_iter, tol, progress)
        return replace(again, n_iter=fit.n_iter + again.n_iter)
    return fit


def _climb(
    problem: Problem,
    model: ParametricDynamics,
    old: Grid,
    states: Array,
    max_iter: int,
    tol: float,
    progress: Progress,
) -> Ascent:
    """Maximise on a grid that resolves ``model``, from ``states`` on an older one."""
    model = model.resolving(*old.points(states))
    if problem.hidden.any():
        # Noise reaches an observed state through a hidden one only over several steps.
        model = replace(model, max_step=min(model.max_step, problem.typical_gap / 6))
    grid = problem.grid(model.max_step)
    start = Likelihood.of(model, problem.free_noise, grid, _transfer(states, old, grid))
    return maximise(start, max_iter, tol, progress)


def _match_increments(problem: Problem) -> Array:
    """Gradient matching on the slopes between rows."""
    data, system = problem.data, problem.system
    grid = Grid.of(data, np.inf)
    links = np.flatnonzero(grid.steps[1:])
    links = links[:: len(links) // 2000 + 1]
    x, h = grid.guess(np.zeros(data.values.shape[1])), grid.steps[links + 1, None]
    change = x[links + 1] - x[links]
    weight = 1 / (h + problem.typical_gap)
    weight = weight / np.sqrt(((weight * change) ** 2).mean(0) + FLOOR)
    # At a step's middle a stationary diffusion shows no drift. At its start an oscillation shows
    # a damping that is not there. Between the two, neither is far off.
    at = x[links] + change / 4, grid.times[links] + h[:, 0] / 4, grid.controls[links]
    return match_gradients(
        lambda theta: weight * (h * system.drift(theta, *at) - change), system.parameters
    )


def rough_fit(problem: Problem, theta: Array, slack: float, progress: Progress) -> Likelihood:
    """``slack`` is the hidden states' first diffusion, as a share of the observed ones'."""
    grid = problem.grid(_ROUGH_STEP)
    states = grid.guess(np.zeros(len(problem.hidden)))
    linked = np.diff(problem.data.owner) == 0
    jumps = (np.diff(states[grid.rows], axis=0)[linked] ** 2).mean(0).clip(1e-6)
    jumps[problem.hidden] = slack * jumps[~problem.hidden].mean()
    shape = problem.form.parameters(jumps / (2 * problem.typical_gap))
    start = Likelihood.of(
        problem.dynamics(theta, shape, jumps / 8), problem.free_noise, grid, states
    )
    return maximise(start, _ROUGH_ITERATIONS, _ROUGH_TOL, progress).top


def _compete(problem: Problem, slack: float, progress: Progress) -> Likelihood:
    """Hidden states have no slopes to match, so several starts compete on the first rows."""
    raw = problem.raw.select(np.arange(len(problem.raw.times)) < _TRIAL_ROWS)
    trial = replace(problem, raw=raw.without_empty())
    if (trial.hidden != problem.hidden).any() or (trial.raw.lengths < 2).all():
        trial = problem
    starts = starting_points(problem.system.parameters)[:_HIDDEN_STARTS]
    fits = attempts(lambda theta: rough_fit(trial, theta, slack, progress), starts)
    if not fits:
        return rough_fit(problem, starts[0], slack, progress)
    highest = max(fit.value for fit in fits)
    best = next(fit for fit in fits if not fit.value < highest - _MARGIN)
    if len(trial.raw.times) == len(problem.raw.times):
        return best
    return rough_fit(problem, best.dynamics.theta, slack, progress)


def _match_diffusion(
    model: ParametricDynamics, variances: Array, points: tuple[Array, Array, Array]
) -> ParametricDynamics:
    """Set the parameters of the user's diffusion alone so that it has about these variances."""
    system = model.system
    if system.diffusion_function is None:
        return model
    free = ~system.sensitivity(model.theta, *points).any((1, 2))

    def misfit(theta: Array) -> Array:
        theta = np.where(free, theta, model.theta)
        level = np.einsum("pnii->pi", system.diffusion(theta, *points)) / len(points[0])
        # The second part picks the nearest of the many solutions.
        departure = 0.05 * (theta - model.theta) / system.parameters.size
        return np.hstack([np.log((level + FLOOR) / variances), departure])

    theta = match_gradients(misfit, replace(system.parameters, start=model.theta))
    return replace(model, theta=np.where(free, theta, model.theta))


def _transfer(states: Array, old: Grid, new: Grid) -> Array:
    """States on another grid of the same rows, by straight lines."""
    position = np.interp(np.arange(len(new)), new.rows, old.rows)
    return np.stack([np.interp(position, np.arange(len(old)), x) for x in states.T], axis=1)
