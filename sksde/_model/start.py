"""What is known of the state before a sequence's first row, and after a gap too long to follow."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from .._numerics.angles import arc
from .._numerics.arrays import Array


class Initial(Protocol):
    """States whose values at a sequence's first row are given, or follow from its effects."""

    @property
    def known(self) -> Array:
        """Flags of those states."""

    def linearise(self, x: Array, t: Array, u: Array) -> tuple[Array, Array]:
        """Their values among all states, and the Jacobian of those."""


@dataclass(frozen=True)
class Start:
    """Independent Gaussian states. Each array has one entry for each state.

    Across a long gap a state forgets its value as an Ornstein–Uhlenbeck process with this
    stationary distribution would. The first row is the limit of an endless gap.
    """

    mean: Array
    variance: Array
    forgetting: Array  # the rate of that process; zero for a random effect
    flat: Array  # whether state j has a flat prior instead, if the first row shows column j
    timed: bool = False  # whether it holds at the first row even if that shows nothing
    typical: Array | None = None  # some of the moving states that the training data visited
    turns: dict[int, float] = field(default_factory=dict)  # of the states that are angles
    initial: Initial | None = None

    @classmethod
    def of(cls, mean: Array, variance: Array) -> Start:
        """States with no memory across a long gap, which the first row alone sets if it can."""
        return cls(mean, variance, np.full(len(mean), np.inf), np.ones(len(mean), bool))

    def departure(self, x: Array, from_mean: Array | float = 0.0) -> Array:
        """Of states (n, states) from the mean plus ``from_mean``; the short way for an angle."""
        departure = x - self.mean - from_mean
        for j, turn in self.turns.items():
            departure[:, j] = arc(departure[:, j], turn)
        return departure

    def across(self, gaps: Array) -> tuple[Array, Array]:
        """The share of each state that outlasts each gap, and the variance that it gains."""
        ended = np.isinf(gaps)[:, None]
        kept = np.exp(-self.forgetting * np.where(ended, 1, gaps[:, None])) * ~ended
        return kept, self.variance * (1 - kept**2)
