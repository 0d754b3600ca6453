"""Adaptive importance sampling under a standard normal prior, for many channels at once.

Each round draws from a Gaussian fitted to the weighted points so far. The points of all rounds are
weighed against the mixture of those Gaussians.
"""

from __future__ import annotations

import numpy as np
from scipy.special import softmax

from ..._numerics.arrays import Array
from ..._numerics.blocks import diagonal, transpose


class Sampler:
    """``points`` is (channels, points, coordinates)."""

    def __init__(self, n_channels: int, size: int) -> None:
        self._rng = np.random.default_rng(0)
        self._mean, self._root = (
            np.zeros((n_channels, 1, size)),
            np.tile(np.eye(size), (n_channels, 1, 1)),
        )
        self.forget()

    def forget(self) -> None:
        """Drop the points, as when the likelihood changes, and keep the proposal."""
        self.points, self.log_likelihoods = self._mean[:, :0], self._mean[:, :0, 0]
        self._proposals: list[tuple[Array, Array]] = []

    def propose(self, n: int) -> Array:
        """New points, with exactly the proposal's mean and covariance if they are enough."""
        normal = self._rng.standard_normal((n, self._mean.shape[2]))
        left, _, right = np.linalg.svd(normal - normal.mean(0), full_matrices=False)
        return self._mean + np.sqrt(max(normal.shape)) * left @ right @ transpose(self._root)

    def add(self, points: Array, log_likelihoods: Array) -> None:
        self.points = np.concatenate([self.points, points], axis=1)
        self.log_likelihoods = np.concatenate([self.log_likelihoods, log_likelihoods], axis=1)
        self._proposals.append((self._mean, np.linalg.inv(self._root)))
        densities = [
            np.log(diagonal(whiten)).sum(1, keepdims=True)
            - (((self.points - mean) @ transpose(whiten)) ** 2).sum(2) / 2
            for mean, whiten in self._proposals
        ]
        # Each point's share of the prior. They sum to 1 if the proposals cover it.
        self.log_shares = -(self.points**2).sum(2) / 2 - np.logaddexp.reduce(densities)
        self.log_shares -= np.log(points.shape[1])

    def n_effective(self, temper: float) -> float:
        """The effective number of points, in the channel that has the fewest."""
        return float(1 / (self.weights(temper) ** 2).sum(1).max())

    def weights(self, temper: float, n_effective: float = 0) -> Array:
        """Under the tempered likelihood, and flattened until so many points are in effect."""
        powers = 0.8 ** np.arange(80 if n_effective else 1)[:, None, None]
        weights = softmax(powers * (self.log_shares + temper * self.log_likelihoods), axis=2)
        choice = ((weights**2).sum(2) * n_effective <= 1).argmax(0)
        return weights[choice, np.arange(len(choice))]

    def adapt(self, temper: float) -> None:
        """Move the proposal towards the posterior, as far as the best few points vouch for."""
        weights = self.weights(temper, 8)[:, None]
        self._mean = weights @ self.points
        offsets = self.points - self._mean
        # So few points span only some directions. The last covariance supplies the others.
        covariance = transpose(offsets) * weights @ offsets + self._root @ transpose(self._root)
        self._root = np.linalg.cholesky(covariance / 2)
