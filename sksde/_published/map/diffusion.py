"""The paper's diffusion: a point estimate of one function ``σ(x)`` for all states."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..._model.inputs import Inputs
from ..._model.learned_drift import LearnedDrift
from ..._model.statespace import Kick, StateSpace
from ..._numerics.arrays import Array
from ..._numerics.process import Process

_LEAST_SIGMA = 0.1  # for smoothing only, which needs some slack in every step


@dataclass(frozen=True)
class ScalarDiffusion:
    inputs: Inputs
    sigma: Process | None  # an ODE has none
    varies = True

    def __call__(self, x: Array, t: Array, u: Array) -> Array:
        return self._signed(x, t, u)[..., None] ** 2 * np.eye(x.shape[1])

    def with_slack(self, x: Array, t: Array, u: Array) -> Array:
        return np.maximum(self(x, t, u), _LEAST_SIGMA**2 * np.eye(x.shape[1]))

    def draw(self, n_paths: int, seed: int) -> Kick:
        return lambda x, t, u, increments: self._signed(x, t, u) * increments

    def _signed(self, x: Array, t: Array, u: Array) -> Array:
        shape = *x.shape[:-1], 1
        return (
            np.zeros(shape)
            if self.sigma is None
            else self.sigma(self.inputs(x, t, u)).reshape(shape)
        )


MapModel = StateSpace[LearnedDrift, ScalarDiffusion]
