"""The Laplace likelihood of a parametric model at one point, and its derivatives there.

The unknowns form one vector: theta, the constant diffusion's shape, then the log of each noise
variance that is not known.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..._inference.curvature import Curvature
from ..._inference.filtering import Filter
from ..._inference.grid import Grid
from ..._inference.links import diffusion_factors
from ..._inference.smoothing import Smoothed, smooth
from ..._inference.trajectory import Trajectory
from ..._model.known.dynamics import NOISE_FLOOR, ParametricDynamics
from ..._numerics.arrays import Array
from ..._numerics.blocks import apply, diagonal, identity, outer, sandwich, transpose

_STATE_TOL = 2e-3
_SHAPE_STEP = 1e-5


@dataclass(frozen=True)
class Likelihood:
    dynamics: ParametricDynamics
    free_noise: Array  # the states whose noise is estimated
    smoothed: Smoothed
    anchor: Array  # where the diffusion is evaluated
    curvature: Curvature | None = field(default=None, kw_only=True)

    @classmethod
    def of(
        cls, dynamics: ParametricDynamics, free_noise: Array, grid: Grid, states: Array
    ) -> Likelihood:
        smoothed = smooth(dynamics.model, Trajectory(grid, states, states), tol=_STATE_TOL)
        return cls(dynamics, free_noise, smoothed, states).anchored()

    def anchored(self) -> Likelihood:
        """With a diffusion that depends on the state evaluated at this model's filtered states."""
        if self.dynamics.system.diffusion_function is None:
            return self
        return replace(self, anchor=self.filter.mean).at(self.vector)

    def at(self, vector: Array, states: Array | None = None) -> Likelihood:
        """The same data under other unknowns, smoothed from ``states``."""
        model = self.dynamics
        theta, shape, logs = np.split(vector, np.cumsum([len(model.theta), len(model.shape)]))
        noise = model.noise.copy()
        noise[self.free_noise] = np.exp(logs)
        model = replace(model, theta=theta, shape=shape, noise=noise)
        states = self.smoothed.mean if states is None else states
        smoothed = smooth(
            model.model,
            Trajectory(self.smoothed.grid, states, self.anchor),
            self.curvature,
            tol=_STATE_TOL,
            max_iter=12,
        )
        return replace(self, dynamics=model, smoothed=smoothed)

    @cached_property
    def value(self) -> float:
        return self._value()

    @cached_property
    def gradient(self) -> Array:
        """With the trajectory that the model is linearised around held still."""
        return self._gradient()

    @cached_property
    def information(self) -> Array:
        """Gauss–Newton information in the drift, and average information in the variances."""
        return self._information()

    @cached_property
    def filter(self) -> Filter:
        return Filter(self.smoothed)

    @cached_property
    def vector(self) -> Array:
        model = self.dynamics
        return np.concatenate([model.theta, model.shape, np.log(model.noise[self.free_noise])])

    @property
    def bounds(self) -> tuple[Array, Array]:
        parameters, (lower, upper) = self.dynamics.system.parameters, self.dynamics.form.bounds
        each = np.ones(len(self.free_noise))
        return (
            np.concatenate([parameters.lower, lower, np.log(NOISE_FLOOR) * each]),
            np.concatenate([parameters.upper, upper, np.log(4) * each]),
        )

    @cached_property
    def drift_slopes(self) -> Array:
        """``df/dtheta`` at the grid's points, (parameters, points, states)."""
        model, s = self.dynamics, self.smoothed
        return model.system.sensitivity(model.theta, *s.grid.points(s.around))

    @cached_property
    def theta_shifts(self) -> Array:
        """Derivative of each link's increment in theta, (links, states, parameters)."""
        return self.smoothed.grid.integrate(self.drift_slopes.transpose(1, 2, 0))

    @cached_property
    def diffusion_slopes(self) -> Array:
        """Derivatives of ``G Gᵀ`` in theta and shape, (unknowns, links or 1, states, states)."""
        model, grid = self.dynamics, self.smoothed.grid
        system = model.system
        if system.diffusion_function is not None:
            at = [np.roll(part, 1, axis=0) for part in (self.anchor, grid.times, grid.controls)]
            return system.parameters.differentiate(lambda p: system.diffusion(p, *at), model.theta)
        steps = _SHAPE_STEP * np.eye(len(model.shape))
        above, below = model.form(model.shape + np.stack([steps, -steps]))
        flat = np.zeros((len(model.theta), *above.shape[1:]))
        return np.concatenate([flat, (above - below) / (2 * _SHAPE_STEP)])[:, None]

    @cached_property
    def _factors(self) -> tuple[Array, Array]:
        s = self.smoothed
        return diffusion_factors(s.grid.steps, s.links.jacobian, identity(*s.around.shape))

    def _value(self) -> float:
        return self.smoothed.log_likelihood

    def _squared_pulls(self) -> tuple[Array, Array]:
        s = self.smoothed
        return outer(s.step_score, s.step_score), s.data_score**2

    def _gradient(self) -> Array:
        model, s = self.dynamics, self.smoothed
        system, points = model.system, s.grid.points(s.around)
        in_drift, in_jacobian = s.drift_gradient if self.curvature is None else s.drift_score
        of_steps, of_data = self._squared_pulls()
        in_diffusion = (
            sum(sandwich(transpose(f), of_steps - s.step_score_covariance) for f in self._factors)
            / 2
        )
        gradient = np.einsum("pnij,nij->p", self.diffusion_slopes, in_diffusion)
        gradient[: len(model.theta)] += np.einsum("pni,ni->p", self.drift_slopes, in_drift)
        gradient[: len(model.theta)] += system.parameters.differentiate(
            lambda p: system.slope_along(p, *points, in_jacobian), model.theta
        )
        in_log_noise = (of_data - diagonal(s.data_score_covariance)).sum(0) * model.noise / 2
        return np.concatenate([gradient, in_log_noise[self.free_noise]])

    def _information(self) -> Array:
        s, n_theta, size = self.smoothed, len(self.dynamics.theta), len(self.vector)
        steps = np.zeros((*s.step_score.shape, n_theta + size))
        data = np.zeros((*s.data_score.shape, n_theta + size))
        steps[..., :n_theta] = self.theta_shifts
        through_diffusion: Array = sum(  # type: ignore[assignment]
            f @ np.einsum("pnij,nj->nip", self.diffusion_slopes, apply(transpose(f), s.step_score))
            for f in self._factors
        )
        first_noise = n_theta + through_diffusion.shape[-1]
        steps[..., n_theta:first_noise] = through_diffusion
        columns = first_noise + np.arange(len(self.free_noise))
        data[:, self.free_noise, columns] = (s.data_score * self.dynamics.noise)[:, self.free_noise]
        drift, variances = np.hsplit(self.filter.whiten(steps, data), [n_theta])
        information = variances.T @ variances / 2
        information[:n_theta, :n_theta] += drift.T @ drift
        return information
