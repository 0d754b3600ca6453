"""A Gaussian process that is added to a known drift, for what the equation misses."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..._numerics import blocks
from ..._numerics.arrays import Array
from ..._numerics.path_functions import PathFunctions
from ..learned_drift import LearnedDrift
from ..observation import PathFunction


@dataclass(frozen=True)
class Correction:
    """Its kernels fade away from the data, where the equation alone holds, but is uncertain."""

    drift: LearnedDrift
    coupling: Array  # (parameters, rank) how theta makes up for each whitened weight
    unseen: Array  # (states,) the variance far from the data

    def covariance(self, x: Array, t: Array, u: Array, sensitivity: Array) -> Array:
        """Of it and of theta's response together, given the equation's ``df/dtheta``."""
        force, d = self.drift.force, len(self.unseen)
        features = force.basis.features(self.drift.inputs(x, t, u))
        roots = force.basis.expand(force.deviations(np.eye(force.rank)))
        spread = sensitivity @ self.coupling
        spread[:, :d] += np.tensordot(features, roots, (0, 2)).swapaxes(1, 2)
        covariance = blocks.gram(spread)
        blocks.diagonal(covariance)[:, :d] += self._novelty(features)[:, None] * self.unseen
        return covariance

    def theta_offsets(self, n_paths: int, seed: int) -> Array:
        """Those that go with the `draw` of this seed, whose first numbers are its weights'."""
        return (
            self.coupling @ _generator(seed).standard_normal((self.drift.force.rank, n_paths))
        ).T

    def draw(self, n_paths: int, seed: int) -> PathFunction:
        """Of the moving states."""
        rng = _generator(seed)
        forces = PathFunctions(self.drift.force, n_paths, rng)
        bias = rng.standard_normal((n_paths, 1, len(self.unseen))) * np.sqrt(self.unseen)

        def correction(x: Array, t: Array, u: Array) -> Array:
            features = forces.features(self.drift.inputs(x, t, u))
            return forces(features) + bias * np.sqrt(self._novelty(features)).reshape(
                n_paths, -1, 1
            )

        return correction

    def _novelty(self, features: Array) -> Array:
        """From 0 within a lengthscale of an inducing point, to 1 far from all."""
        return (1 - features[self.drift.force.basis.parts[0]].max(0) / np.exp(-0.5)).clip(0)


def _generator(seed: int) -> np.random.Generator:
    return np.random.default_rng([seed, 1])
