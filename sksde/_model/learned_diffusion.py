"""The diffusion ``F q Fᵀ`` of the forced states, with ``F = (I + L) S``.

``S`` is diagonal and sets the sizes. ``L`` is strictly lower triangular: it passes a share of one
state's kicks on to another, and so sets the correlations. Both may vary: ``log S²``
and ``L`` are Gaussian processes.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._numerics import blocks
from .._numerics.arrays import Array
from .._numerics.path_functions import PathFunctions
from .._numerics.process import Process
from .covariance import Covariance
from .extrapolation import Extrapolation, outwards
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
    shear: Process | None = None  # the entries of L, row by row
    level_std: Array | float = 0.0  # posterior standard deviation of the log of the root of q
    scale_range: tuple[float, float] = (-15.0, 15.0)  # of log_scale
    extrapolation: Extrapolation | None = None  # where a large S fades to a typical one
    typical_scale: Array | float = 0.0  # the log of the mean of S² on the data

    def __call__(self, x: Array, t: Array, u: Array) -> Array:
        return self.with_slack(x, t, u) * self.stochastic

    def with_slack(self, x: Array, t: Array, u: Array) -> Array:
        if self.shear is not None:
            factor = self.factor(x, t, u)
            return blocks.gram(factor @ self.q.root)
        forced, scale = self.layout.forced, self.scale(x, t, u)
        diffusion = blocks.zeros(len(x), self.layout.size)
        diffusion[:, forced, forced] = blocks.outer(scale, scale) * self.q.matrix
        return diffusion

    def scale(self, x: Array, t: Array, u: Array) -> Array:
        """``S``, (n, forced)."""
        scale = np.ones((len(self.q), len(x)))
        if self.log_scale is not None:
            inputs = self.inputs(x, t, u)
            scale *= self._bounded(self.log_scale(inputs).T, inputs).T
        return scale.T

    def factor(self, x: Array, t: Array, u: Array) -> Array:
        """``F`` such that the diffusion is ``F q Fᵀ``, (n, states, forced)."""
        factor = blocks.zeros(len(x), self.layout.size)[:, :, : len(self.q)]
        own, scale = factor[:, self.layout.forced], self.scale(x, t, u)
        blocks.diagonal(own)[:] = scale
        if self.shear is not None:
            own[:, *self.pairs] = self.shear(self.inputs(x, t, u)).T * scale[:, self.pairs[1]]
        return factor

    @property
    def pairs(self) -> tuple[Array, Array]:
        """The rows and the columns of the entries of ``L``."""
        return np.tril_indices(len(self.q), -1)

    @property
    def varies(self) -> bool:
        return self.log_scale is not None or self.shear is not None

    @property
    def root(self) -> Array:
        """Of the ``q`` that is simulated."""
        return self.q.root * self.stochastic

    def draw(self, n_paths: int, seed: int) -> Kick:
        rng, layout, root = np.random.default_rng([seed, 1]), self.layout, self.root
        scales, shears = (
            own and PathFunctions(own, n_paths, rng) for own in (self.log_scale, self.shear)
        )
        rows, columns = self.pairs
        forced, std, d = layout.forced, np.asarray(self.level_std), len(root)
        if self.q.form == "full":  # nearly a Wishart draw, whose correlations are uncertain too
            normal = rng.standard_normal((n_paths, d, d))
            roots = (np.eye(d) + std * (normal + blocks.transpose(normal)) / 2) @ root.T
        else:
            roots = np.exp(std * rng.standard_normal((n_paths, 1, std.size))) * np.diag(root)

        def kick(x: Array, t: Array, u: Array, increments: Array) -> Array:
            own = increments[..., forced]
            kicks = own @ roots if self.q.form == "full" else own * roots

            def drawn(functions: PathFunctions) -> Array:
                evaluate = functions if len(x) == len(kicks) else functions.at_shared_points
                return evaluate(functions.features(inputs))

            if self.varies:
                inputs = self.inputs(x, t, u)
            if scales:
                kicks = kicks * self._bounded(drawn(scales), inputs)
            if shears:
                kicks = kicks + (drawn(shears) * kicks[..., columns]) @ np.eye(len(root))[rows]
            if layout.size == len(root):
                return kicks
            whole = np.zeros((*kicks.shape[:2], layout.size))
            whole[..., forced] = kicks
            return whole

        return kick

    def _bounded(self, log_scale: Array, inputs: Array) -> Array:
        """``S`` from the process's values, (..., n, outputs), at these inputs."""
        log_scale = np.minimum(np.maximum(log_scale, self.scale_range[0]), self.scale_range[1])
        if self.extrapolation and (past := self.extrapolation.box.overshoot(inputs)) is not None:
            outside = (
                np.abs(outwards(self.extrapolation.returning, past))
                .max(0)
                .reshape(-1, log_scale.shape[-2], 1)
            )
            # Only downwards: a diffusion that dies out towards a boundary must stay so.
            excess = (log_scale - self.typical_scale).clip(0)
            log_scale = log_scale - (excess * outside).reshape(log_scale.shape)
        return np.exp(log_scale / 2)
