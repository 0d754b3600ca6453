"""A constant ``G Gᵀ`` in standard units, as a function of unconstrained numbers."""

from __future__ import annotations

from dataclasses import dataclass

import autograd.numpy as anp
import numpy as np

from ..._numerics.arrays import Array

_SMALLEST = 1e-9


@dataclass(frozen=True)
class ConstantDiffusion:
    """Log variances, then for ``"full"`` the entries that mix each state's noise with the earlier.

    ``"scalar"`` is ``g² I`` in the user's units.
    """

    kind: str
    scale: Array  # of each state, in the user's units

    def __call__(self, parameters: Array) -> Array:
        """``G Gᵀ`` for each row of ``parameters``. autograd can differentiate it."""
        d = len(self.scale)
        if self.kind != "full":
            shares = (self.scale.min() / self.scale) ** 2 if self.kind == "scalar" else np.ones(d)
            return anp.exp(parameters)[..., None] * np.diag(shares)
        place = np.zeros((d, d), int)
        place[np.tri(d, k=-1, dtype=bool)] = np.arange(d, parameters.shape[-1])
        mixing = np.eye(d) + parameters[..., place] * np.tri(d, k=-1)
        scales = anp.sqrt(anp.exp(parameters[..., :d]) / anp.sum(mixing**2, axis=-1))
        root = mixing * scales[..., None]
        return anp.matmul(root, anp.swapaxes(root, -1, -2))

    def parameters(self, variances: Array) -> Array:
        """Those that come nearest to independent noises of these variances."""
        d, logs = len(self.scale), np.log(variances.clip(_SMALLEST))
        if self.kind == "scalar":
            return np.mean(logs + 2 * np.log(self.scale / self.scale.min()), keepdims=True)
        return np.r_[logs, np.zeros(d * d)][: len(self.is_log)]

    @property
    def is_log(self) -> Array:
        """Which parameters are log variances."""
        d = len(self.scale)
        size = {"scalar": 1, "diag": d, "full": d * (d + 1) // 2}[self.kind]
        return np.arange(size) < d

    @property
    def bounds(self) -> tuple[Array, Array]:
        is_log = self.is_log
        return np.where(is_log, np.log(_SMALLEST), -10), np.where(is_log, np.log(1e3), 10)
