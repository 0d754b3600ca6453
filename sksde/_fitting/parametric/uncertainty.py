"""The covariance of the estimates, and the model that forecasts draw from.

In a short series the likelihood often peaks at a diffusion or a noise of zero, and its curvature
there gives intervals that are far too narrow. So the curvature is taken at more plausible
variances: theta is integrated out (restricted likelihood), and each standard deviation has a flat
prior, whose mode in the logarithm is never at zero.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from ..._inference.outliers import Excesses, with_sizes
from ..._inference.smoothing import Smoothed
from ..._model.known.draws import Posterior
from ..._model.known.parts import KnownModel, KnownReadout, ThetaPosterior, with_parts
from ..._model.known.region import DataRegion
from ..._model.observation import Misfit
from ..._model.start import Start
from ..._numerics import blocks
from ..._numerics.arrays import Array
from .ascent import Climb, moved
from .fit import Fit
from .information import FLAT, covariance_root, spectrum, with_correlations_under
from .likelihood import Likelihood, covariances_of
from .mesh import typical_points

_PROBE = 0.05  # of a standard error
_REACH, _TRIALS = 3.0, 6  # standard errors within which draws fall, and tries to find a cliff
_START_VARIANCE = 4.0  # over that of the states in the data


class Uncertainty(NamedTuple):
    model: KnownModel  # with its posterior
    covariance: Array  # of theta, without the directions that the data do not determine
    flat: Array  # flags of the parameters that take part in those


def assess(fit: Fit) -> Uncertainty:
    """Give the estimate its mean squared error, from the top of the restricted likelihood."""
    top, centre, model, s = fit.top, fit.centre, fit.top.model, fit.top.smoothed
    system, theta, correction = model.drift.system, top.theta, model.drift.correction
    root, flat = covariance_root(_information(centre))
    root = np.c_[root, (centre.top.theta - theta) * ~flat]
    covariance = root @ root.T + (correction.coupling @ correction.coupling.T if correction else 0)

    slopes, points = s.respond(*top.shifts).mean, (s.mean, s.grid.times, s.grid.controls)
    region = DataRegion.of(system, points, slopes, model.max_step, trusted=fit.trusted)
    # Variances that go with a very different theta would not suit this one.
    near = region.shares(system, theta, root[:, -1:].T).item() == 1
    noise, _, *q = usual = covariances_of(centre.top.model if near else model)
    level_std = centre.step.score.level_std(usual, 2) if q else np.empty(0)
    spread = region.straightened(system, theta, root)
    room = _room(centre, spread) if fit.trusted else np.outer([-np.inf, np.inf], 1 + 0 * theta)
    posterior = Posterior(
        system, theta, root, spread, room, q[0] if q else None, level_std, region, correction
    )

    observation, floors = model.observation, region.floors(system, theta, s.mean)
    readout = replace(
        cast(KnownReadout, observation.readout), reach=np.abs(s.predictor_mean).max(0)
    )
    misfit = Misfit(noise.variances - observation.noise.variances)
    model = replace(
        model,
        observation=replace(observation, readout=readout, misfit=misfit),
        start=_start(top, slopes @ root),
        floors=floors if np.isfinite(floors).any() else None,
        parameter_posterior=ThetaPosterior(posterior),
    )
    model = with_sizes(model, Excesses.of(s), [s.grid], jumping=not model.diffusion.is_slack)
    return Uncertainty(with_parts(model, posterior=posterior), covariance, flat)


def _room(centre: Climb, spread: Array) -> Array:
    """How far down and up each parameter may be drawn, (2, parameters).

    The likelihood of a weak one can be flat on one side and a cliff on the other: a rate too fast
    for the samples may be infinite, but not zero. Its Gaussian reaches over the cliff.
    """
    point, objective = centre.top, centre.stepper.objective
    theta, parameters, covariance = point.theta, objective.parameters, spread @ spread.T
    reaches, room = _REACH * np.sqrt(np.diag(covariance)), np.full((2, len(theta)), np.inf)
    gaps = np.abs([parameters.lower, parameters.upper] - theta)
    for i in np.flatnonzero(reaches > np.minimum(np.abs(theta), gaps.min(0))):
        for side, sign in enumerate((-1, 1)):
            step = min(reaches[i], gaps[side, i])
            for _ in range(_TRIALS):
                goal = parameters.clip(theta + sign * step * covariance[i] / covariance[i, i])
                there = moved(point, goal - theta, objective.curved)
                if there is not None and there.value > point.value - _REACH**2:
                    break
                room[side, i] = step = 0.7 * min(step, 3 * max(abs(theta[i]), parameters.size[i]))
    return room * [[-1], [1]]


def _information(centre: Climb) -> Array:
    """In theta, with the variances integrated out.

    Gauss and Newton's form misses much of it where a diffusion leaves the states uncertain, so
    there it is taken from differences of the gradient.
    """
    point, objective, expected = (
        centre.top,
        centre.stepper.objective,
        centre.top.sensitivities.information,
    )
    if not point.model.stochastic:
        return expected
    s, parameters, (levels, axes, scale) = point.smoothed, objective.parameters, spectrum(expected)

    def gradient(s: Smoothed) -> Array:
        in_theta = [own.score(s) for own in point.tangents]
        return np.concatenate([in_theta, *(own.slopes(s) for own in point.components)])

    steps = np.minimum(_PROBE / scale, 1e3 * np.abs(parameters.nudges(point.theta)))
    steps = np.where(point.theta + steps > parameters.upper, -steps, steps)
    models = (with_parts(point.model, theta=point.theta + step) for step in np.diag(steps))
    slopes = [gradient(Smoothed(model, s.trajectory, s.curvature)) for model in models]
    observed, shared = np.hsplit((gradient(s) - slopes) / steps[:, None], [len(steps)])
    root = axes[:, levels > FLAT] / np.sqrt(levels[levels > FLAT]) / scale[:, None]
    ratios, turn = np.linalg.eigh(root.T @ (observed + observed.T) @ root / 2)
    # Far from a quadratic, differences can say anything.
    ratios, own = ratios.clip(0.25, 4), objective.variance_root(point.model, centre.step.score)
    shared = with_correlations_under(0.98, (root @ turn / np.sqrt(ratios)).T @ shared, own) @ own
    back = expected @ root @ turn * np.sqrt(ratios)
    return back @ (np.eye(len(ratios)) - shared @ shared.T) @ back.T


def _start(top: Likelihood, theta_errors: Array) -> Start:
    """From here on, a state that a sequence's first row does not show is like those in the data.

    It forgets as fast as its drift and its diffusion carry it across its range.
    """
    model, s, start = top.model, top.smoothed, top.model.start
    moving, points = (
        model.layout.is_moving,
        typical_points(s.trajectory),
    )
    spread = s.mean.var(0) + (blocks.diagonal(s.covariance) + (theta_errors**2).sum(-1)).mean(0)
    diffusion = blocks.diagonal(model.diffusion(*points)).mean(0)
    variance = _START_VARIANCE * spread
    forgetting = np.sqrt((model.drift(*points) ** 2).mean(0) / spread) + diffusion / (2 * variance)
    mean, variance = np.where(moving, [s.mean.mean(0), variance], [start.mean, start.variance])
    return replace(start, mean=mean, variance=variance, forgetting=forgetting)
