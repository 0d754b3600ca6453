"""The paper's model: point estimates of a kernel drift and of a scalar diffusion."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..._model.gp_dynamics import GPDynamics
from ..._numerics.arrays import Array
from ..._numerics.process import Process

_LEAST_SIGMA = 0.1  # for smoothing only, which needs some slack in every step


@dataclass(frozen=True)
class MapDynamics(GPDynamics):
    """``dx = f dt + σ(x) dW`` in plain Euler steps, with ``q`` the identity. An ODE has no σ."""

    sigma: Process | None = None
    corrector = False

    def signed_sigma(self, x: Array, t: Array, u: Array) -> Array:
        """``σ`` for each state, shaped like ``x``."""
        if self.sigma is None:
            return np.zeros_like(x)
        return self.sigma(self.inputs(x, t, u)).reshape(*x.shape[:-1], 1) * np.ones_like(x)

    def scale(self, x: Array, t: Array, u: Array) -> Array:
        return np.abs(self.signed_sigma(x, t, u))

    def step_scale(self, x: Array, t: Array, u: Array, h: Array) -> Array:
        return self.scale(x, t, u).clip(_LEAST_SIGMA) * np.sqrt(h)[:, None]

    def drift_covariance(self, x: Array, t: Array, u: Array) -> Array:
        return np.zeros((*x.shape, x.shape[1]))

    def draw(self, n_paths: int, rng: np.random.Generator) -> _SharedField:  # type: ignore[override]
        return _SharedField(self)


@dataclass(frozen=True)
class _SharedField:
    """The same equation for every path."""

    dynamics: MapDynamics

    def drift(self, x: Array, t: Array, u: Array) -> Array:
        return self.dynamics.force(self.dynamics.inputs(x, t, u)).T.reshape(x.shape)

    def kick(self, x: Array, t: Array, u: Array, increments: Array) -> Array:
        return self.dynamics.signed_sigma(x, t, u) * increments
