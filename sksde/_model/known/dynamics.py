"""The model of an equation with estimated parameters."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..._numerics.arrays import Array
from ..._numerics.blocks import diagonal, symmetric_root
from ..layout import Layout
from ..observation import Misfit, Observation, PathFunction
from ..start import Start
from ..statespace import Kick, StateSpace
from .diffusion import ConstantDiffusion
from .draws import DrawnEquations, Territory
from .system import System, where_defined

FLOOR = 1e-8  # of the diffusion in standard units, so that an ODE's chain can be factorised
NOISE_FLOOR = 1e-13
_STEP_ANGLES = 0.03, 0.15  # radians a step, at which forecasts drift in phase by 0.015% and 0.4%


@dataclass(frozen=True)
class Posterior:
    """What forecasts draw from. Its variances, unlike the most likely ones, are never zero."""

    shape: Array
    noise: Array
    spread: Array  # a root of the covariance of theta and shape, stacked
    territory: Territory


@dataclass(frozen=True)
class ParametricDynamics:
    """The diffusion is the system's own function if it has one, else ``form(shape)``."""

    system: System
    theta: Array
    form: ConstantDiffusion
    shape: Array
    noise: Array
    start_prior: tuple[Array, Array]
    max_step: float = 0.5
    posterior: Posterior | None = None  # set once the fit is done

    @cached_property
    def model(self) -> StateSpace:
        observation = Observation.direct(self.noise)
        if self.posterior is not None:
            observation = replace(observation, misfit=Misfit(self.posterior.noise - self.noise))
        layout, start = Layout.of(position=len(self.noise)), Start.of(*self.start_prior)
        parts = _Drift(self), _Diffusion(self)
        return StateSpace(layout, *parts, observation, start, max_step=self.max_step)

    @cached_property
    def constant_diffusion(self) -> Array:
        return self.form(self.shape)

    def drift(self, x: Array, t: Array, u: Array) -> Array:
        return where_defined(self.system.drift(self.theta, x, t, u)[0], x)

    def linearise(self, x: Array, t: Array, u: Array) -> tuple[Array, Array]:
        drift, jacobian = self.system.linearise(self.theta, x, t, u)
        return where_defined(drift, x), jacobian

    def drift_covariance(self, x: Array, t: Array, u: Array) -> Array:
        assert self.posterior is not None
        slopes = self.system.sensitivity(self.theta, x, t, u).transpose(1, 2, 0)
        root = slopes @ self.posterior.spread[: len(self.theta)]
        return root @ root.swapaxes(1, 2)

    def diffusion(self, x: Array, t: Array, u: Array) -> Array:
        if self.system.diffusion_function is None:
            return np.tile(self.constant_diffusion, (len(x), 1, 1))
        return self.system.diffusion(self.theta, x, t, u)[0]

    def with_slack(self, x: Array, t: Array, u: Array) -> Array:
        diffusion = self.diffusion(x, t, u)
        variances, floor = diagonal(diffusion), FLOOR * np.ones(x.shape)
        if self.system.diffusion_function is not None:
            # A price may span decades, and the floor must not hide the diffusion of its lows.
            floor *= np.where(variances > 0, self.system.magnitude(x) ** 2, 1)
        variances += floor + FLOOR * variances
        return diffusion

    def draw(self, n_paths: int, seed: int) -> DrawnEquations:
        rng = np.random.default_rng(seed)
        assert self.posterior is not None
        spread, territory = self.posterior.spread, self.posterior.territory
        half = rng.standard_normal(((n_paths + 1) // 2, spread.shape[1])) @ spread.T
        theta, shape = np.split(np.concatenate([half, -half])[:n_paths], [len(self.theta)], axis=1)
        shares = territory.shares(self.system, self.theta, theta)
        thetas = self.system.parameters.clip(self.theta + shares * theta)
        # A variance near zero is known only on a log scale too wide to draw from.
        roots = symmetric_root(self.form(self.posterior.shape + (shares * shape).clip(-1.5, 1.5)))
        return DrawnEquations(self.system, self.theta, thetas, roots, territory, self.max_step)

    def resolving(self, x: Array, t: Array, u: Array) -> ParametricDynamics:
        """The same model, with a step short enough for its fastest motion among these states."""
        rows = slice(None, None, len(x) // 200 + 1)
        speeds = np.abs(np.linalg.eigvals(self.linearise(x[rows], t[rows], u[rows])[1])).max(1)
        speed = max(1.0, float(np.quantile(speeds, 0.9)))
        # The less noise there is, the smaller the integrator's error must be to hide in it.
        level = np.einsum("nii->", self.diffusion(x[rows], t[rows], u[rows])) / len(speeds)
        angle = np.clip((level / speed) ** 0.25 / 2, *_STEP_ANGLES)
        return replace(self, max_step=angle / speed)


@dataclass(frozen=True)
class _Drift:
    of: ParametricDynamics

    def __call__(self, x: Array, t: Array, u: Array) -> Array:
        return self.of.drift(x, t, u)

    def linearise(self, x: Array, t: Array, u: Array) -> tuple[Array, Array]:
        return self.of.linearise(x, t, u)

    def covariance(self, x: Array, t: Array, u: Array) -> Array:
        return self.of.drift_covariance(x, t, u)

    def draw(self, n_paths: int, seed: int) -> PathFunction:
        return self.of.draw(n_paths, seed).drift


@dataclass(frozen=True)
class _Diffusion:
    of: ParametricDynamics

    def __call__(self, x: Array, t: Array, u: Array) -> Array:
        return self.of.diffusion(x, t, u)

    def with_slack(self, x: Array, t: Array, u: Array) -> Array:
        return self.of.with_slack(x, t, u)

    def draw(self, n_paths: int, seed: int) -> Kick:
        return self.of.draw(n_paths, seed).kick
