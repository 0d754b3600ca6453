"""The starts of a fit, which compete in rough fits."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..._inference.first_guess import first_trajectory
from ..._inference.grid import Grid
from ..._inference.marching import determined_states
from ..._model.families import Counts, Normal
from ..._model.known.flow import ROUGH_TOLERANCE
from ..._model.known.parameters import Effects
from ..._numerics.arrays import Array
from ..progress import Progress
from .ascent import attempts
from .gradient_matching import match_gradients, starting_points
from .likelihood import Likelihood
from .problem import Problem
from .rough import forgiving, rough_fit

MARGIN = 2.0  # in log-likelihood, under which two fits count as equal
_WINDOW = 20.0  # the same, within which a rough fit from the user's start is followed up
_N_STARTS = 5
_N_SCREENED, _N_KEPT = 100, 2
_TRIAL_ROWS = 400  # on which starts are compared


def rough_fits(problem: Problem, progress: Progress) -> list[Likelihood]:
    """One or two to follow up. Hidden states have no slopes to match, so several starts compete."""
    problem = replace(problem, system=replace(problem.system, tolerance=ROUGH_TOLERANCE / 3))
    loose, parameters = forgiving(problem), problem.system.parameters

    def fits(problem: Problem, starts: list[Array], rival: float = -np.inf) -> list[Likelihood]:
        return attempts(lambda theta: rough_fit(problem, theta, progress, rival), starts)

    if not problem.hidden.any():
        return fits(loose, [_match_increments(loose)]) or fits(loose, [parameters.start])
    others = list(starting_points(parameters)[1:_N_STARTS])
    if problem.is_determined:
        # Diffusion frees the hidden states from the start that gives them their scale, so it only
        # suggests a theta.
        others = [own.theta for own in fits(_first_rows(loose), [parameters.start])]
        loose = _with_logged_counts(problem)
        others += list(_screened(_first_rows(loose)))
    trial, found = _first_rows(loose), list[Likelihood]()
    # Without its random effects a model ranks its optima poorly.
    window = _WINDOW + bool(len(problem.request.random)) * np.isfinite(trial.raw.values).sum() / 4
    own = [] if problem.is_determined else fits(trial, [parameters.start])
    for theta in others:
        found += fits(trial, [theta], _highest(own + found))
    if problem.is_determined:
        own = fits(trial, [parameters.start], _highest(found) - window)
    best = _highest(own + found)
    top = [fit for fit in own + found if fit.value > best - MARGIN][:1]
    finalists = [fit for fit in own if best - window < fit.value <= best - MARGIN] + top
    return finalists if trial is loose else fits(loose, [fit.theta for fit in finalists])


def _highest(fits: list[Likelihood]) -> float:
    return np.fmax.reduce([-np.inf, *(own.value for own in fits)])


def _with_logged_counts(problem: Problem) -> Problem:
    """Their own likelihood is far from a quadratic where their mean is off by orders."""
    families, logs = problem.request.families.items(), Normal(logarithmic=True)
    return problem.with_families(
        {j: logs if isinstance(own, Counts) else own for j, own in families}
    )


def _screened(problem: Problem) -> Array:
    """The best few of many starts, whose courses are all followed at once, as random effects."""
    parameters, data, states = problem.system.parameters, problem.data, problem.system.units.states
    thetas, size = starting_points(parameters, _N_SCREENED), len(parameters.start)
    every = Effects(np.arange(size), np.zeros(size, bool), np.zeros(size), np.ones(size))
    noise = np.ones(data.values.shape[1])
    model = problem.in_units(states.mean, states.size, every).model(
        thetas[0], None, noise, np.ones(size)
    )
    starts, stops = (np.tile(own, len(thetas)) for own in (data.offsets[:-1], data.offsets[1:]))
    grid = Grid.of(data.windows(starts, stops), np.inf)
    x = determined_states(model, grid, thetas.repeat(len(data.times), axis=0))
    predictor = model.observation.readout.linearise(x, grid.times, grid.controls)[0]
    misses = np.abs(predictor - grid.values).reshape(len(thetas), *data.values.shape)
    seen = ~np.isnan(data.values) & ~problem.spikes
    costs = np.log(np.sum(misses, 1, where=seen) + 1e-12) @ seen.sum(0)
    return thetas[np.argsort(costs)[:_N_KEPT]]


def _first_rows(problem: Problem) -> Problem:
    rows = np.arange(len(problem.raw.times)) < _TRIAL_ROWS
    some = problem.with_rows(rows)
    shows_all = (np.isnan(some.raw.values).all(0) == np.isnan(problem.raw.values).all(0)).all()
    return some if shows_all and not rows.all() and len(some.raw.gaps()) else problem


def _match_increments(problem: Problem) -> Array:
    """Gradient matching on the slopes between rows."""
    system, rows = problem.system, Grid.of(problem.data, np.inf)
    model = problem.model(system.parameters.start, None, np.ones(rows.values.shape[1]))
    trajectory = first_trajectory(model, rows, problem.spikes)
    links = np.flatnonzero(rows.steps[1:])
    links = links[:: len(links) // 2000 + 1]
    x, h = trajectory.after_events(model.events)[links], rows.steps[links + 1, None]
    change = trajectory.states[links + 1] - x
    weight = 1 / (h + problem.typical_gap)
    weight = weight / np.sqrt(((weight * change) ** 2).mean(0) + 1e-8)
    # At a step's middle a stationary diffusion shows no drift. At its start an oscillation shows
    # a damping that is not there. Between the two, neither is far off.
    at = x + change / 4, rows.times[links] + h[:, 0] / 4, rows.controls[links]
    return match_gradients(
        lambda theta: weight * (h * system.drift(theta, *at) - change), system.parameters
    )
