"""A Gaussian process in weight space: a basis with a Gaussian posterior over its weights."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .arrays import Array
from .basis import Basis
from .box import Box


@dataclass(frozen=True)
class Process:
    """Weights with a prior variance each; a variance of zero prunes its weight.

    The posterior is independent between ``blocks``. Each holds positions in the flat weights and a
    root ``R`` of their covariance ``R Rᵀ``.
    """

    basis: Basis
    weights: Array  # (channels, size)
    variances: Array  # (channels, size)
    blocks: tuple[tuple[Array, Array], ...] = ()

    @cached_property
    def coefficients(self) -> Array:
        """(outputs, features)."""
        return self.basis.expand(self.weights)

    @property
    def signals(self) -> Array:
        """Each kernel's prior variance, (channels, kernels). Zero where a channel lacks it."""
        return self.variances[:, [part.start for part in self.basis.parts[:-1]]]

    def __call__(self, inputs: Array) -> Array:
        """The posterior mean, (outputs, n)."""
        return self.coefficients @ self.basis.features(inputs)

    def linearise(self, inputs: Array) -> tuple[Array, Array]:
        """The mean and its derivatives in the states, (states, outputs, n)."""
        features = self.basis.features(inputs)
        slopes = self.basis.slopes(inputs, features, self.coefficients)
        return self.coefficients @ features, slopes

    def deviations(self, unit: Array) -> Array:
        """Deviations (columns, channels, size) of the weights, for whitened (rank, columns)."""
        flat, done = np.zeros((unit.shape[1], self.weights.size)), 0
        for positions, root in self.blocks:
            flat[:, positions] = (root @ unit[done : done + len(root)]).T
            done += len(root)
        return flat.reshape(-1, *self.weights.shape)

    def whitened(self, gradient: Array) -> Array:
        """The transpose of `deviations`, for one (channels, size) gradient."""
        return np.concatenate([gradient.ravel()[at] @ root for at, root in self.blocks])

    @property
    def rank(self) -> int:
        return sum(len(root) for _, root in self.blocks)

    def draw(self, n_draws: int, rng: np.random.Generator) -> Array:
        """Coefficients (draws, outputs, features) from the posterior, or all the estimate."""
        unit = rng.standard_normal((self.rank, n_draws))
        return self.basis.expand(self.weights + self.deviations(unit))

    def covariance(self, inputs: Array) -> Array:
        """Posterior covariance of the outputs, (n, outputs, outputs)."""
        white, n_outputs = self.basis.whiten(self.basis.features(inputs)), len(self.coefficients)
        covariance = np.zeros((len(white), n_outputs, n_outputs))
        for positions, root in self.blocks:
            outputs, spread = self.basis.effects(white, positions, root)
            covariance[:, outputs[:, None], outputs] += spread @ spread.swapaxes(1, 2)
        return covariance

    def confined(self, box: Box) -> Process:
        """The process without its pruned monomials, and with the rest level outside ``box``."""
        part = self.basis.parts[-1]
        keep = self.variances.max(0) > 0
        keep[: part.start + 1] = True
        monomials = replace(self.basis.monomials.only(keep[part]), box=box)
        position = np.cumsum(np.tile(keep, len(self.weights))) - 1
        return Process(
            replace(self.basis, monomials=monomials),
            self.weights[:, keep],
            self.variances[:, keep],
            tuple((position[at], root) for at, root in self.blocks),
        )
