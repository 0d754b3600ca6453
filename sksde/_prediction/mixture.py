"""The average of several models: each path, and each sequence, is from one of them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr, logsumexp, ndtri_exp

from .._numerics.arrays import Array
from .._numerics.sequences import Sequences
from .predictive import Belief, Draws, Moments, Predictive, Weights


@dataclass(frozen=True)
class Mixture:
    members: tuple[Predictive, ...]
    shares: Array

    @property
    def noise(self) -> Array:
        return np.sqrt(self._mean(member.noise**2 for member in self.members))

    def condition(self, data: Sequences, since: list[Belief] | None = None) -> list[Belief]:
        earlier = since or [None] * len(self.members)
        return [own.condition(data, at) for own, at in zip(self.members, earlier, strict=True)]

    def sample(self, start: list[Belief], future: Sequences, n_paths: int, seed: int) -> Draws:
        draws = np.empty((2, n_paths, *future.values.shape))
        for i, paths in self._allotted(n_paths, seed):
            own = self.members[i].sample(start[i], future, len(paths), seed)
            draws[0, paths], draws[1, paths] = own
        return Draws(*draws)

    def sample_given(self, data: Sequences, future: Sequences, n_paths: int, seed: int) -> Draws:
        draws = np.empty((2, n_paths, len(data.times) + len(future.times), data.values.shape[1]))
        for i, paths in self._allotted(n_paths, seed):
            own = self.members[i].sample_given(data, future, len(paths), seed)
            draws[0, paths], draws[1, paths] = own
        return Draws(*draws)

    def moments(self, start: list[Belief], future: Sequences, n_paths: int, seed: int) -> Moments:
        counts = np.maximum(np.rint(n_paths * self.shares), min(n_paths, 8)).astype(int).tolist()
        own = zip(self.members, start, counts, strict=True)
        return self._pooled([member.moments(at, future, n, seed) for member, at, n in own])

    def smooth(self, data: Sequences, *, noisy: bool = False) -> Moments:
        return self._pooled([member.smooth(data, noisy=noisy) for member in self.members])

    def log_densities(self, data: Sequences) -> Array:
        totals = np.pad([own.log_densities(data) for own in self.members], [(0, 0), (1, 0)])
        totals = totals.cumsum(1)
        origin, shares = totals[:, data.offsets[data.owner]], self.shares[:, None]
        return logsumexp(totals[:, 1:] - origin, 0, shares) - logsumexp(
            totals[:, :-1] - origin, 0, shares
        )

    def residuals(self, data: Sequences) -> Array:
        """The normal scores of the averaged distribution function, from its nearer tail."""
        errors = np.array([member.residuals(data) for member in self.members])
        below, above = (
            logsumexp(log_ndtr(sign * errors), 0, self.shares[:, None, None]) for sign in (1, -1)
        )
        return np.sign(above - below) * ndtri_exp(np.minimum(below, above))

    def weights(self, data: Sequences) -> Weights:
        return Weights(*self._mean(np.array(member.weights(data)) for member in self.members))

    def _mean(self, parts: Iterable[Array]) -> Array:
        return np.tensordot(self.shares, np.array(list(parts)), 1)

    def _pooled(self, parts: list[Moments]) -> Moments:
        mean = self._mean(own.mean for own in parts)
        return Moments(mean, np.sqrt(self._mean((own - mean) ** 2 + s**2 for own, s in parts)))

    def _allotted(self, n_paths: int, seed: int) -> Iterator[tuple[int, Array]]:
        """Each member's paths, shuffled so that the first few are a fair sample too."""
        rng = np.random.default_rng([seed, 5])
        places = (rng.permutation(n_paths) + rng.random()) / n_paths
        owner = np.searchsorted(self.shares.cumsum()[:-1], places)
        for i in np.unique(owner):
            yield i, np.flatnonzero(owner == i)
