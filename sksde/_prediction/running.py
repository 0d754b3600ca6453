"""The mean and the variance of paths that come in batches, without keeping them."""

from __future__ import annotations

import numpy as np

from .._numerics.arrays import Array


class RunningMoments:
    """Chan, Golub and LeVeque's update. Each array has one entry for each row and column."""

    def __init__(self, n_rows: int, n_columns: int) -> None:
        self.mean, self._squares, self._noise = np.zeros((3, n_rows, n_columns))
        self._count = np.zeros((n_rows, 1))

    def add(self, rows: Array, values: Array, noise: Array | float = 0.0) -> None:
        """``values`` is (paths, rows, columns), and ``noise`` the mean variance around them."""
        centre, before = values.mean(0), self._count[rows]
        share, shift = len(values) / (before + len(values)), centre - self.mean[rows]
        self._squares[rows] += ((values - centre) ** 2).sum(0) + before * share * shift**2
        self.mean[rows] += share * shift
        self._noise[rows] += share * (noise - self._noise[rows])
        self._count[rows] += len(values)

    @property
    def std(self) -> Array:
        return np.sqrt(self._squares / (self._count - 1).clip(1) + self._noise)
