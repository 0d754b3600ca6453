"""The Kalman recursions over a block of rows at once, in many independent filters.

With ``D_j`` the decay from the block's start to row ``j`` and ``P_j`` the states' covariance there,

    U_j = D_j h_j        V_j = P_j h_j / D_j        cov(z_i, z_j) = U_i · V_j    for i ≥ j,

so one product gives the rows' covariance, and its Cholesky factor gives every one-step error.
"""

from __future__ import annotations

import numpy as np
from scipy.linalg.blas import dtrsm
from scipy.linalg.lapack import dpotrf

from ..._model.trend.parts import FADING, GOAL, SLOPE, e_foldings, step_covariance
from ..._numerics.arrays import Array
from ..._numerics.blocks import diagonal, transpose

MOST_ROWS = 64
_WORKSPACE = 200_000  # numbers; more would not stay in the processor's cache


def filters_at_once(n_states: int, n_rows: int) -> int:
    return max(8, _WORKSPACE // (n_states + n_rows) ** 2)


class Block:
    """``loadings`` is (filters, states, rows). ``gaps`` lead to each row; ``noise`` is on it."""

    def __init__(
        self, draws: Array, covariance: Array, loadings: Array, gaps: Array, noise: Array
    ) -> None:
        self.draws, self.covariance, self.elapsed = draws, covariance, gaps.cumsum(1)
        self.decay = np.exp(-e_foldings(draws, gaps).cumsum(2))
        self.u = loadings.copy()
        self.u[:, FADING] *= self.decay

        # The part of V that is owed to the steps within the block.
        self.gained, coupling = step_covariance(draws, self.elapsed, self.decay)
        self.gained *= loadings
        self.gained[:, GOAL] += coupling
        self.gained[:, SLOPE] += coupling
        self.gained[:, FADING] /= self.decay
        self.v = covariance @ self.u
        self.v += self.gained

        # Only the lower triangle has meaning. Rounding must not cost it its definiteness.
        self._factor = transpose(self.u) @ self.v
        bound = (np.abs(diagonal(covariance))[:, None] @ self.u**2)[:, 0]
        diagonal(self._factor)[:] += noise + 1e-13 * (bound + diagonal(self._factor))
        for matrix in transpose(self._factor):
            if dpotrf(matrix, 0, 0, 1)[1]:
                raise np.linalg.LinAlgError("The covariance of the rows is not positive definite.")
        self.std = diagonal(self._factor)

    def whiten(self, *arrays: Array) -> Array:
        """``L⁻¹`` along the last axis of arrays (filters, any, rows), joined along the second."""
        joined = np.ascontiguousarray(np.concatenate(arrays, axis=1))
        for factor, right in zip(transpose(self._factor), transpose(joined), strict=True):
            dtrsm(1.0, factor, right, 0, 0, 1, 0, 1)
        return joined

    def until(self, last: Array) -> tuple[Array, Array]:
        """The decay up to row ``last`` of each filter, and the covariance there given no row."""
        filters = np.arange(len(last))
        decay = np.ones(self.u.shape[:2])
        decay[:, FADING] = self.decay[filters, :, last]
        gap = self.elapsed[filters, last, None]
        variances, coupling = step_covariance(self.draws, gap, decay[:, FADING, None])
        covariance = self.covariance * decay[:, :, None] * decay[:, None]
        diagonal(covariance)[:] += variances[..., 0]
        covariance[:, GOAL, SLOPE] += coupling[:, 0]
        covariance[:, SLOPE, GOAL] += coupling[:, 0]
        return decay, covariance
