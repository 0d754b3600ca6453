"""Heavy tails: a rare value or step has a variance of its own, added to the usual one.

It is a spike-and-slab prior whose slab has no scale. A value or a step that all the other data put
``z`` standard deviations off is likeliest with the variance that makes ``z`` one, and then gains
``(z² - 1 - log z²) / 2`` in log-likelihood. It is in the tail if that beats the odds against it.
"""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from .._numerics.arrays import Array

_UNSEEN = 1.5e-4  # the chance of a tail where the data showed none: it takes 5 standard deviations
_SLAB = 1.5  # what the slab loses, in log density, by not knowing the size in advance


@dataclass(frozen=True)
class Tail:
    """How often the data were in the tail, and by how much. Forecasts draw those sizes again."""

    chance: Array | float = 0.0  # for a value of each column, or for a step of each state
    rate: float = 0.0  # of the sizes: for each row if of values, per unit of time if of steps
    sizes: Array = field(default_factory=lambda: np.empty((0, 0)))  # (events, columns or states)

    @property
    def cost(self) -> Array:
        """Minus the log prior odds of being in the tail."""
        return _SLAB - np.log(np.clip(self.chance, _UNSEEN, 0.5))

    def draw(self, uniform: Array, exposure: Array | float = 1.0) -> Array:
        """One size, or zeros, for each ``uniform`` number. Even numbers give even quantiles."""
        chance = np.clip(self.rate * exposure, 1e-300, 1)
        pick = np.minimum(uniform / chance, 1) * len(self.sizes)
        return np.vstack([self.sizes, np.zeros(self.sizes.shape[1])])[pick.astype(int)]

    @property
    def moments(self) -> tuple[Array | float, Array | float]:
        """The mean and variance of one draw."""
        if not self.rate:
            return 0.0, 0.0
        mean = self.rate * self.sizes.mean(0)
        return mean, self.rate * (self.sizes**2).mean(0) - mean**2
