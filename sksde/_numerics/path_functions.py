"""Draws from a Gaussian process, one for each simulated path."""

from __future__ import annotations

import numpy as np

from .arrays import Array
from .process import Process


class PathFunctions:
    def __init__(self, process: Process, n_paths: int, rng: np.random.Generator) -> None:
        self.features = process.basis.features
        self.by_path = np.ascontiguousarray(process.draw(n_paths, rng).swapaxes(1, 2))
        self.by_output = np.ascontiguousarray(self.by_path.T)

    def at_shared_points(self, features: Array) -> Array:
        """(paths, n, outputs), where every path is at the same ``n`` points."""
        return np.tensordot(self.by_output, features, (1, 0)).transpose(1, 2, 0)

    def __call__(self, features: Array) -> Array:
        """(paths, n, outputs)."""
        n_paths = len(self.by_path)
        if features.shape[1] == n_paths:  # one point a path is too little for a BLAS call each
            return np.einsum("ofp,fp->op", self.by_output, features).T[:, None]
        return features.reshape(len(features), n_paths, -1).transpose(1, 2, 0) @ self.by_path
