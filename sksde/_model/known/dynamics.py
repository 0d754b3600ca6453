"""The `Dynamics` of an equation with estimated parameters."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..._numerics.arrays import Array
from ..._numerics.blocks import diagonal, symmetric_root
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
    corrector = True

    @property
    def forecast_noise(self) -> Array:
        assert self.posterior is not None
        return self.posterior.noise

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

    def step_covariance(self, x: Array, t: Array, u: Array, h: Array) -> Array:
        diffusion = self.diffusion(x, t, u)
        variances, floor = diagonal(diffusion), FLOOR * np.ones(x.shape)
        if self.system.diffusion_function is not None:
            # A price may span decades, and the floor must not hide the diffusion of its lows.
            floor *= np.where(variances > 0, self.system.magnitude(x) ** 2, 1)
        variances += floor + FLOOR * variances
        return diffusion * h[:, None, None]

    def draw(self, n_paths: int, rng: np.random.Generator) -> DrawnEquations:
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
