"""One model for sequences that have barely begun, and another for those that fill a memory."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from .._numerics.arrays import Array
from .._numerics.sequences import Sequences
from .predictive import Belief, Draws, Moments, Predictive, Weights

_COLD = 2  # rows with values, up to which a start is cold

Pair = TypeVar("Pair", Draws, Moments)


class ContextBelief(NamedTuple):
    counts: Array  # of each sequence's rows with values
    cold: Belief  # None once no sequence is cold
    warm: Belief


@dataclass(frozen=True)
class ByContext:
    """What is computed row by row, such as the residuals, is the warm model's throughout."""

    cold: Predictive
    warm: Predictive

    @property
    def noise(self) -> Array:
        return self.warm.noise

    def condition(self, data: Sequences, since: ContextBelief | None = None) -> ContextBelief:
        counts = _counts(data) + (since.counts if since else 0)
        cold = self.cold.condition(data, since and since.cold) if counts.min() <= _COLD else None
        return ContextBelief(counts, cold, self.warm.condition(data, since and since.warm))

    def sample(self, start: ContextBelief, future: Sequences, n_paths: int, seed: int) -> Draws:
        return _either(
            start.counts[future.owner],
            lambda: self.cold.sample(start.cold, future, n_paths, seed),
            lambda: self.warm.sample(start.warm, future, n_paths, seed),
        )

    def moments(self, start: ContextBelief, future: Sequences, n_paths: int, seed: int) -> Moments:
        return _either(
            start.counts[future.owner],
            lambda: self.cold.moments(start.cold, future, n_paths, seed),
            lambda: self.warm.moments(start.warm, future, n_paths, seed),
        )

    def sample_given(self, data: Sequences, future: Sequences, n_paths: int, seed: int) -> Draws:
        return _either(
            _counts(data)[np.append(data.owner, future.owner)],
            lambda: self.cold.sample_given(data, future, n_paths, seed),
            lambda: self.warm.sample_given(data, future, n_paths, seed),
        )

    def smooth(self, data: Sequences, *, noisy: bool = False) -> Moments:
        return _either(
            _counts(data)[data.owner],
            lambda: self.cold.smooth(data, noisy=noisy),
            lambda: self.warm.smooth(data, noisy=noisy),
        )

    def log_densities(self, data: Sequences) -> Array:
        return self.warm.log_densities(data)

    def residuals(self, data: Sequences) -> Array:
        return self.warm.residuals(data)

    def weights(self, data: Sequences) -> Weights:
        return self.warm.weights(data)


def _counts(data: Sequences) -> Array:
    return data.select(data.has_values).lengths


def _either(counts: Array, cold: Callable[[], Pair], warm: Callable[[], Pair]) -> Pair:
    """Row by row, by the ``counts`` of each row's sequence."""
    is_cold = counts <= _COLD
    if not is_cold.any():
        return warm()
    found = cold()
    if is_cold.all():
        return found
    return type(found)(
        *(np.where(is_cold[:, None], *own) for own in zip(found, warm(), strict=True))
    )
