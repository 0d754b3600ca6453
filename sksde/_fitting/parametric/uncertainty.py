"""The covariance of the estimates.

In a short series the likelihood often peaks at a diffusion or a noise of zero, and its curvature
there gives intervals that are far too narrow. So the curvature is taken at more plausible
variances: theta is integrated out (restricted likelihood), and each standard deviation has a flat
prior, whose mode in the logarithm is never at zero.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..._model.known.draws import Territory
from ..._model.known.dynamics import ParametricDynamics, Posterior
from ..._numerics.arrays import Array
from .ascent import maximise
from .information import FLAT, covariance_root, spectrum
from .likelihood import Likelihood

_PRIOR_CURVATURE = 0.25
_PROBE = 0.05  # of a standard error


@dataclass(frozen=True)
class Uncertainty:
    dynamics: ParametricDynamics  # with their posterior
    covariance: Array  # of theta; infinite for what the data do not determine


def assess(
    top: Likelihood, estimate: ParametricDynamics, progress: Callable[[str], None]
) -> Uncertainty:
    """Give ``estimate`` the mean squared error of ``top``, which need not be the maximum."""
    n_theta = len(top.dynamics.theta)
    model, s = top.dynamics, top.smoothed
    try:
        with np.errstate(all="ignore"):
            start = _Restricted(model, top.free_noise, s, top.anchor, _basis(top)).at(
                _off_zero(top)
            )
            centre = maximise(start, 30, 0.01, lambda _: progress("error bars")).top
            root, flat = covariance_root(_observed_information(centre))
    except np.linalg.LinAlgError:  # too few rows to bound the variances at all
        centre, (root, flat) = top, covariance_root(top.information + _prior_curvature(top))
    size = n_theta + len(top.dynamics.shape)
    offset = np.where(np.arange(len(root)) < n_theta, centre.vector - top.vector, 0)
    spread = np.c_[root, offset * ~flat][:size]
    covariance = spread[:n_theta] @ spread[:n_theta].T
    covariance[flat[:n_theta], flat[:n_theta]] = np.inf
    territory = Territory.of(model.system, model.theta, s.mean, s.grid.times, s.grid.controls)
    # From here on, a state that a sequence's first row does not show is like those in the data.
    prior = s.mean.mean(0), np.full(len(model.noise), 4.0)
    # Variances that go with a very different theta would not suit this one.
    near = territory.shares(model.system, model.theta, offset[None, :n_theta]).item() == 1
    usual = centre.dynamics if near else estimate
    posterior = Posterior(usual.shape, usual.noise, spread, territory)
    return Uncertainty(replace(estimate, posterior=posterior, start_prior=prior), covariance)


@dataclass(frozen=True)
class _Restricted(Likelihood):
    """The likelihood with theta's volume and the prior on the variances added."""

    directions: Array  # in which theta shifts the increments, held still

    @cached_property
    def _theta_root(self) -> tuple[Array, float]:
        """A root of theta's covariance given the variances, and its log-determinant."""
        effects = self.filter.whiten(self.directions)
        levels, axes = np.linalg.eigh(effects.T @ effects)
        levels = levels.clip(1e-12)
        return axes / np.sqrt(levels), -np.log(levels).sum() / 2

    @cached_property
    def _prior(self) -> tuple[float, Array]:
        value, gradient = self.dynamics.form.log_prior(self.dynamics.shape)
        logs = np.log(self.dynamics.noise[self.free_noise])
        gradient = np.r_[np.zeros(len(self.dynamics.theta)), gradient, np.full(len(logs), 0.5)]
        return value + logs.sum() / 2, gradient

    def _value(self) -> float:
        return super()._value() + self._theta_root[1] + self._prior[0]

    def _squared_pulls(self) -> tuple[Array, Array]:
        of_steps, of_data = super()._squared_pulls()
        _, steps, data = self.smoothed.respond(self.directions @ self._theta_root[0])
        return of_steps + np.einsum("nip,njp->nij", steps, steps), of_data + (data**2).sum(-1)

    def _gradient(self) -> Array:
        return super()._gradient() + self._prior[1]

    def _information(self) -> Array:
        return super()._information() + _prior_curvature(self)


def _prior_curvature(point: Likelihood) -> Array:
    return np.diag(_PRIOR_CURVATURE * (np.arange(len(point.vector)) >= len(point.dynamics.theta)))


def _basis(top: Likelihood) -> Array:
    """Shifts of the increments that span those of theta, each one standard error long."""
    effects = top.filter.whiten(top.theta_shifts)
    levels, axes, scale = spectrum(effects.T @ effects)
    kept = levels > FLAT
    return top.theta_shifts @ (axes[:, kept] / np.sqrt(levels[kept]) / scale[:, None])


def _off_zero(top: Likelihood) -> Array:
    """The unknowns, with each variance raised to where the data begin to feel it."""
    vector, n_theta = top.vector.copy(), len(top.dynamics.theta)
    is_log = np.r_[top.dynamics.form.is_log, np.ones(len(top.free_noise), bool)]
    feel = np.diag(top.information)[n_theta:].clip(1e-30)
    vector[n_theta:] += is_log * np.clip(np.log(_PRIOR_CURVATURE / feel) / 2, 0, 12)
    return np.clip(vector, *top.bounds)


def _observed_information(point: Likelihood) -> Array:
    """The point's information, with theta's rows from differences of the gradient."""
    levels, axes, scale = spectrum(point.information)
    if levels.min() < FLAT:
        return point.information
    below, above = (bound - point.vector for bound in point.bounds)
    steps = (_PROBE / scale * np.where(above < -below, -1, 1)).clip(below, above)
    base = point.at(point.vector).gradient
    n_theta, observed = len(point.dynamics.theta), point.information.copy()
    for i, step in enumerate(np.diag(steps)[:n_theta]):
        observed[i] = (base - point.at(point.vector + step).gradient) / steps[i]
    observed[n_theta:, :n_theta] = observed[:n_theta, n_theta:].T
    observed = (observed + observed.T) / 2
    root = axes / np.sqrt(levels) / scale[:, None]
    ratios, turn = np.linalg.eigh(root.T @ observed @ root)
    # Far from a quadratic, differences can say anything.
    back = np.linalg.inv(root @ turn)
    return back.T * ratios.clip(0.25, 4) @ back
