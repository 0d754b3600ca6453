"""Kernel features through inducing points, chosen and whitened by one pivoted Cholesky factor."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.linalg.lapack import dtrtri

from .arrays import Array
from .kernels import Kernel, SpectralMixture


@dataclass(frozen=True)
class Recipe:
    """A kernel on some input columns, and the scales that it still needs.

    ``groups`` names the scale of each column, then of each wave of a spectral mixture.
    """

    family: type[Kernel]
    columns: Array
    groups: Array
    typical: Array  # the log of each scale, before any data
    free: Array  # whether each scale is to be learned
    limit: int  # of inducing points
    fill: bool = False  # whether to add points up to the limit even once the kernel is resolved
    frequencies: dict[int, float] = field(default_factory=dict)  # as for the kernel
    room: int = 0  # by which the limit may grow

    def grown(self) -> Recipe:
        more = min(self.room, 2 * self.limit)
        return replace(self, limit=self.limit + more, room=self.room - more)

    def kernel(self, centres: Array, log_scales: Array) -> Kernel:
        scales, waves = np.split(np.exp(log_scales)[self.groups], [len(self.columns)])
        if len(waves):
            return SpectralMixture(centres, scales, waves)
        return self.family(centres, scales, frequencies=self.frequencies)

    def resolve(self, log_scales: Array, pool: Array, tolerance: float) -> KernelTerm:
        """Pick points from ``pool`` (columns, n) until no variance over ``tolerance`` is left."""
        points = pool[self.columns]
        everywhere = self.kernel(points.T, log_scales)
        left, factor = np.ones(points.shape[1]), np.empty((self.limit, points.shape[1]))
        picked: list[int] = []
        pivot = int(((points - points.mean(1, keepdims=True)) ** 2).sum(0).argmin())
        while len(picked) < self.limit and left[pivot] > (1e-10 if self.fill else tolerance):
            m = len(picked)
            column = everywhere(points[:, pivot, None])[:, 0] - factor[:m, pivot] @ factor[:m]
            factor[m] = column / np.sqrt(left[pivot])
            left -= factor[m] ** 2
            picked.append(pivot)
            pivot = int(left.argmax())
        whitening = dtrtri(np.tril(factor[: len(picked), picked].T), lower=1)[0]
        kernel = self.kernel(points.T[picked], log_scales)
        return KernelTerm(self, log_scales, kernel, whitening, tolerance, float(left.mean()))


@dataclass(frozen=True)
class KernelTerm:
    """Features ``k(Z, x)``. Times ``whitening``, their weights are independent a priori."""

    recipe: Recipe
    log_scales: Array
    kernel: Kernel
    whitening: Array
    tolerance: float
    unresolved: float  # mean share of the kernel's variance that the points miss

    @property
    def size(self) -> int:
        return len(self.whitening)

    def __call__(self, inputs: Array) -> Array:
        return self.kernel(inputs[self.recipe.columns])

    def gradient(self, inputs: Array, values: Array, n_columns: int) -> Array:
        return self.kernel.gradient(inputs[self.recipe.columns], values, n_columns)

    def slopes(self, inputs: Array, values: Array, coefficients: Array, n_columns: int) -> Array:
        return self.kernel.slopes(inputs[self.recipe.columns], values, coefficients, n_columns)

    def pull_back(self, inputs: Array, values: Array, cotangent: Array, n_columns: int) -> Array:
        return self.kernel.pull_back(inputs[self.recipe.columns], values, cotangent, n_columns)

    def prior_slopes(self) -> Array:
        """Derivative of the whitened weights' prior covariance in each free log scale."""
        centres, nudge = self.kernel.centres, 1e-4
        slopes = [
            self.recipe.kernel(centres, self.log_scales + step)(centres.T)
            - self.recipe.kernel(centres, self.log_scales - step)(centres.T)
            for step in nudge * np.eye(len(self.log_scales))[self.recipe.free]
        ]
        return self.whitening @ np.array(slopes) @ self.whitening.T / (2 * nudge)


def farthest_points(points: Array, count: int) -> list[int]:
    """The most central point, then each time the one farthest from those already picked."""
    picked = [int(((points - points.mean(0)) ** 2).sum(1).argmin())]
    distances = np.full(len(points), np.inf)
    while len(picked) < count:
        distances = np.minimum(distances, ((points - points[picked[-1]]) ** 2).sum(1))
        distances[picked[-1]] = -1
        picked.append(int(distances.argmax()))
    return picked
