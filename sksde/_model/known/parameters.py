"""The parameters of a known equation, and those of them that differ between sequences."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from ..._numerics.arrays import Array


@dataclass(frozen=True)
class Parameters:
    """Where theta starts and may go. It stays in the user's units throughout."""

    start: Array
    lower: Array
    upper: Array

    def clip(self, theta: Array) -> Array:
        return theta.clip(self.lower, self.upper)

    @property
    def size(self) -> Array:
        """A typical magnitude of each."""
        return np.where(self.start == 0, np.minimum(1, self.upper - self.lower), np.abs(self.start))

    def nudges(self, theta: Array) -> Array:
        """A small step in each, for differences, that stays within the bounds."""
        steps = 1e-5 * np.maximum(np.abs(theta), 1e-2 * self.size)
        return np.where(theta + steps > self.upper, -steps, steps)

    def differentiate(self, function: Callable[[Array], Array], theta: Array) -> Array:
        """Derivatives, (parameters, ...), of a function that takes a batch of thetas."""
        steps = np.diag(10 * np.abs(self.nudges(theta)))
        above, below = self.clip(theta + steps), self.clip(theta - steps)
        return quotients(function(np.vstack([above, below])), np.diag(above - below))


@dataclass(frozen=True)
class Effects:
    """Each random parameter, or its log, is ``centre + size b`` for a state ``b`` of its sequence.

    Theta has the population's value, and that sets the mean of ``b``.
    """

    which: Array = field(default_factory=lambda: np.empty(0, int))
    logged: Array = field(default_factory=lambda: np.empty(0, bool))
    centre: Array = field(default_factory=lambda: np.empty(0))
    size: Array = field(default_factory=lambda: np.empty(0))

    def __len__(self) -> int:
        return len(self.which)

    def linear(self, theta: Array) -> Array:
        """The random parameters of (..., parameters), or their logarithms."""
        own = theta[..., self.which]
        return np.log(own.clip(1e-300), out=own, where=self.logged)

    def standardise(self, theta: Array) -> Array:
        return (self.linear(theta) - self.centre) / self.size

    def restore(self, states: Array) -> Array:
        """The random parameters, from (..., effects)."""
        own = self.centre + self.size * states
        return np.exp(own.clip(max=300), out=own, where=self.logged)


def quotients(values: Array, widths: Array) -> Array:
    """Central differences from values above, then below. Zero at the edge of the domain."""
    with np.errstate(all="ignore"):
        change = values[: len(widths)] - values[len(widths) :]
        slopes = change / widths.reshape(widths.shape + (1,) * (change.ndim - widths.ndim))
    return slopes if np.isfinite(slopes.sum()) else np.where(np.isfinite(slopes), slopes, 0)
