"""A model whose counts stay whole, and whose counts and floors of zeros are never negative."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .._model.support import Support, without_strays
from .._numerics.arrays import Array
from .._numerics.sequences import Sequences
from .predictive import Belief, Draws, Moments, Predictive, Weights


class SupportedBelief(NamedTuple):
    inner: Belief
    support: Support


@dataclass(frozen=True)
class Supported:
    """Later data that do go below zero overrule what the training data showed."""

    inner: Predictive
    support: Support

    @classmethod
    def if_needed(cls, inner: Predictive, support: Support) -> Predictive:
        floored = support.whole | support.has_zeros
        return cls(inner, replace(support, nonnegative=floored)) if floored.any() else inner

    @property
    def noise(self) -> Array:
        return self.inner.noise

    def condition(self, data: Sequences, since: SupportedBelief | None = None) -> SupportedBelief:
        support = _kept_by(data, since.support if since else self.support)
        return SupportedBelief(self.inner.condition(data, since and since.inner), support)

    def sample(self, start: SupportedBelief, future: Sequences, n_paths: int, seed: int) -> Draws:
        return _held(self.inner.sample(start.inner, future, n_paths, seed), start.support)

    def sample_given(self, data: Sequences, future: Sequences, n_paths: int, seed: int) -> Draws:
        draws = self.inner.sample_given(data, future, n_paths, seed)
        return _held(draws, _kept_by(data, self.support))

    def moments(
        self, start: SupportedBelief, future: Sequences, n_paths: int, seed: int
    ) -> Moments:
        return _floored(self.inner.moments(start.inner, future, n_paths, seed), start.support)

    def smooth(self, data: Sequences, *, noisy: bool = False) -> Moments:
        return _floored(self.inner.smooth(data, noisy=noisy), _kept_by(data, self.support))

    def log_densities(self, data: Sequences) -> Array:
        return self.inner.log_densities(data)

    def residuals(self, data: Sequences) -> Array:
        return self.inner.residuals(data)

    def weights(self, data: Sequences) -> Weights:
        return self.inner.weights(data)


def _kept_by(data: Sequences, support: Support) -> Support:
    nonnegative, whole = support.nonnegative.copy(), support.whole.copy()
    for j in np.flatnonzero(nonnegative):
        column = data.values[:, j]
        column = without_strays(column[~np.isnan(column)])
        nonnegative[j] = (column >= 0).all()
        whole[j] &= (column == np.rint(column)).all()
    return replace(support, nonnegative=nonnegative, whole=whole)


def _held(draws: Draws, support: Support) -> Draws:
    return Draws(support.hold(draws.paths, noisy=False), support.hold(draws.samples))


def _floored(moments: Moments, support: Support) -> Moments:
    return moments._replace(mean=support.hold(moments.mean, noisy=False))
