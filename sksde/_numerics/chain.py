"""A Gaussian Markov chain, held as the banded Cholesky factor of its precision."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from scipy.linalg.lapack import dpbtrf, dpbtrs, dtbtrs

from . import blocks
from .arrays import Array
from .blocks import multiply, transpose


class Chain:
    """Factorise a block-tridiagonal precision: LAPACK does the Kalman recursions.

    ``own`` holds the (n, d, d) diagonal blocks and ``below`` the (n - 1, d, d) ones under them.
    """

    def __init__(self, own: Array, below: Array) -> None:
        self.n, self.size, _ = own.shape
        d = self.size
        band = np.zeros((self.n, d, 2 * d))
        for column in range(d):
            band[:, column, : d - column] = own[:, column:, column]
            band[:-1, column, d - column : 2 * d - column] = below[:, :, column]
        band[:, :, 0] *= 1 + 1e-14  # rounding must not cost a stiff chain its definiteness
        self._band, failed = dpbtrf(band.reshape(-1, 2 * d).T, lower=1, overwrite_ab=1)
        if failed or not np.isfinite(self._band[0]).all():
            raise np.linalg.LinAlgError("The precision of the states is not positive definite.")

    @property
    def log_det(self) -> float:
        """Log-determinant of the precision."""
        return 2 * float(np.log(self._band[0]).sum())

    def solve(self, right: Array) -> Array:
        """``precision⁻¹ @ right``, for ``right`` shaped (n, d) or (n, d, columns)."""
        flat = right.reshape(self.n * self.size, -1)
        return np.ascontiguousarray(dpbtrs(self._band, flat, lower=1)[0]).reshape(right.shape)

    def colour(self, normal: Array) -> Array:
        """Draws with the inverse precision as covariance, from standard normal (n, d, draws)."""
        flat = normal.reshape(self.n * self.size, -1)
        return dtbtrs(self._band, flat, uplo="L", trans="T")[0].reshape(normal.shape)

    def _factor(self) -> tuple[Array, Array]:
        """The factor's diagonal blocks, and the blocks under them (the last one is zero)."""
        d = self.size
        band = self._band.T.reshape(self.n, d, 2 * d)
        own, below = blocks.identity(self.n, d), blocks.identity(self.n, d)
        for column in range(d):
            own[:, column:, column] = band[:, column, : d - column]
            below[:, :, column] = band[:, column, d - column : 2 * d - column]
        return own, below

    def forward_precisions(self) -> Array:
        """Precision of each node given the next one, with all earlier nodes integrated out."""
        own = self._factor()[0]
        return multiply(own, transpose(own))

    @cached_property
    def covariances(self) -> tuple[Array, Array]:
        """``cov(x[k], x[k])`` and ``cov(x[k - 1], x[k])``."""
        own, below = self._factor()
        root = transpose(blocks.invert(own))
        gains = -multiply(root, transpose(below))
        marginal = multiply(root, transpose(root))
        blocks.accumulate(gains[::-1], marginal[::-1], two_sided=True)
        return marginal, multiply(blocks.previous(gains), marginal)
