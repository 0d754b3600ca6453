"""The `Dynamics` of an equation with estimated parameters."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..._numerics.arrays import Array
from .diffusion import ConstantDiffusion
from .system import System

FLOOR = 1e-8  # of any variance in standard units, so that an ODE's chain can be factorised
_STEP_ANGLES = 0.03, 0.15  # radians a step, at which forecasts drift in phase by 0.015% and 0.4%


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
    spread: Array | None = None  # a root of the covariance of theta and shape, stacked
    reach: float = np.inf  # the largest state in the data
    corrector = True

    @property
    def forecast_noise(self) -> Array:
        return self.noise

    @cached_property
    def constant_diffusion(self) -> Array:
        return self.form(self.shape)

    def drift(self, x: Array, t: Array, u: Array) -> Array:
        return _defined(self.system.drift(self.theta, x, t, u)[0], x)

    def linearise(self, x: Array, t: Array, u: Array) -> tuple[Array, Array]:
        drift, jacobian = self.system.linearise(self.theta, x, t, u)
        return _defined(drift, x), jacobian

    def drift_covariance(self, x: Array, t: Array, u: Array) -> Array:
        assert self.spread is not None
        slopes = self.system.sensitivity(self.theta, x, t, u).transpose(1, 2, 0)
        root = slopes @ self.spread[: len(self.theta)]
        return root @ root.swapaxes(1, 2)

    def diffusion(self, x: Array, t: Array, u: Array) -> Array:
        if self.system.diffusion_function is None:
            return np.tile(self.constant_diffusion, (len(x), 1, 1))
        return self.system.diffusion(self.theta, x, t, u)[0]

    def step_covariance(self, x: Array, t: Array, u: Array, h: Array) -> Array:
        diffusion = self.diffusion(x, t, u)
        np.einsum("nii->ni", diffusion)[:] += FLOOR * (1 + np.einsum("nii->ni", diffusion))
        return diffusion * h[:, None, None]

    def draw(self, n_paths: int, rng: np.random.Generator) -> DrawnEquations:
        assert self.spread is not None
        half = rng.standard_normal(((n_paths + 1) // 2, self.spread.shape[1])) @ self.spread.T
        theta, shape = np.split(np.concatenate([half, -half])[:n_paths], [len(self.theta)], axis=1)
        diffusions = self.form(np.clip(self.shape + shape, *self.form.bounds))
        thetas = self.system.parameters.clip(self.theta + theta)
        return DrawnEquations(self, thetas, _symmetric_root(diffusions))

    def resolving(self, x: Array, t: Array, u: Array) -> ParametricDynamics:
        """The same model, with a step short enough for its fastest motion among these states."""
        rows = slice(None, None, len(x) // 200 + 1)
        speeds = np.abs(np.linalg.eigvals(self.linearise(x[rows], t[rows], u[rows])[1])).max(1)
        speed = max(1.0, float(np.quantile(speeds, 0.9)))
        # The less noise there is, the smaller the integrator's error must be to hide in it.
        level = np.einsum("nii->", self.diffusion(x[rows], t[rows], u[rows])) / len(speeds)
        angle = np.clip((level / speed) ** 0.25 / 2, *_STEP_ANGLES)
        return replace(self, max_step=angle / speed, reach=max(3.0, np.abs(x).max()))


@dataclass(frozen=True)
class DrawnEquations:
    """One theta and one diffusion per path."""

    model: ParametricDynamics
    thetas: Array
    roots: Array

    def drift(self, x: Array, t: Array, u: Array) -> Array:
        model, system = self.model, self.model.system
        size = np.abs(x).max(initial=0)
        if size <= model.reach:
            drift = system.drift(self.thetas, x, t, u)
        else:
            # Beyond the data a draw departs from the estimate no faster than linearly. Else the
            # Gaussian's tail would flip a cubic's sign, and one path would swamp the mean.
            stretch = np.maximum(np.abs(x).max(-1, keepdims=True) / model.reach, 1)
            drawn, estimate = (
                system.drift(p, x / stretch, t, u) for p in (self.thetas, model.theta)
            )
            drift = system.drift(model.theta, x, t, u) + stretch * (drawn - estimate)
        if not np.abs(drift).max(initial=0) < model.reach / model.max_step:
            # An explicit step must not overshoot where the equation is stiffer than on the data.
            limit = (model.reach + np.abs(x).max(-1, keepdims=True)) / model.max_step
            drift = _defined(drift, x).clip(-limit, limit)
        return drift

    def kick(self, x: Array, t: Array, u: Array, increments: Array) -> Array:
        system = self.model.system
        if system.diffusion_function is None:
            return increments @ self.roots
        root = system.diffusion_root(self.thetas, x, t, u)
        if root.shape[-1] > x.shape[-1]:
            root = _symmetric_root(root @ root.swapaxes(-1, -2))
        return np.einsum("pnij,pnj->pni", root, increments[..., : root.shape[-1]])


def _defined(drift: Array, x: Array) -> Array:
    """Outside the equation's domain, a pull back towards the data."""
    return np.where(np.isfinite(drift), drift, -x)


def _symmetric_root(matrices: Array) -> Array:
    levels, axes = np.linalg.eigh(matrices)
    return axes * np.sqrt(levels.clip(0))[..., None, :] @ axes.swapaxes(-1, -2)
