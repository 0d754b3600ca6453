"""The diffusion ``S q S`` of the forced states, where ``log S²`` is a Gaussian process."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._numerics import blocks
from .._numerics.arrays import Array
from .._numerics.path_functions import PathFunctions
from .._numerics.process import Process
from .covariance import Covariance
from .inputs import Inputs
from .layout import Layout
from .statespace import Kick


@dataclass(frozen=True)
class LearnedDiffusion:
    """An ODE keeps ``q`` as slack for smoothing, and is simulated without it."""

    layout: Layout
    inputs: Inputs
    q: Covariance
    stochastic: bool
    log_scale: Process | None = None  # one output for all forced states, or one for each
    level_std: Array | float = 0.0  # posterior standard deviation of the log of the root of q
    scale_range: tuple[float, float] = (-15.0, 15.0)  # of log_scale

    def __call__(self, x: Array, t: Array, u: Array) -> Array:
        return self.with_slack(x, t, u) * self.stochastic

    def with_slack(self, x: Array, t: Array, u: Array) -> Array:
        forced, scale = self.layout.forced, self.scale(x, t, u)
        diffusion = blocks.zeros(len(x), self.layout.size)
        diffusion[:, forced, forced] = blocks.outer(scale, scale) * self.q.matrix
        return diffusion

    def scale(self, x: Array, t: Array, u: Array) -> Array:
        """``S``, (n, forced)."""
        scale = np.ones((len(self.q), len(x)))
        if self.log_scale is not None:
            scale *= self._bounded(self.log_scale(self.inputs(x, t, u)))
        return scale.T

    def factor(self, x: Array, t: Array, u: Array) -> Array:
        """``F`` such that the diffusion is ``F q Fᵀ``, (n, states, forced)."""
        factor = blocks.zeros(len(x), self.layout.size)[:, :, : len(self.q)]
        blocks.diagonal(factor[:, self.layout.forced])[:] = self.scale(x, t, u)
        return factor

    @property
    def root(self) -> Array:
        """Of the ``q`` that is simulated."""
        return self.q.root * self.stochastic

    def draw(self, n_paths: int, seed: int) -> Kick:
        rng, layout, root = np.random.default_rng([seed, 1]), self.layout, self.root
        scales = self.log_scale and PathFunctions(self.log_scale, n_paths, rng)
        std = np.asarray(self.level_std)
        level, forced = np.exp(std * rng.standard_normal((n_paths, 1, std.size))), layout.forced

        def kick(x: Array, t: Array, u: Array, increments: Array) -> Array:
            flat = increments[..., forced].reshape(-1, len(root)) @ root.T
            kicks = flat.reshape(*increments.shape[:2], -1) * level
            if scales:
                evaluate = scales if len(x) == len(kicks) else scales.at_shared_points
                kicks = kicks * self._bounded(evaluate(scales.features(self.inputs(x, t, u))))
            if layout.size == len(root):
                return kicks
            whole = np.zeros((*kicks.shape[:2], layout.size))
            whole[..., forced] = kicks
            return whole

        return kick

    def _bounded(self, log_scale: Array) -> Array:
        low, high = self.scale_range
        return np.exp(np.minimum(np.maximum(log_scale, low), high) / 2)
