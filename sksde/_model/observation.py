"""How the states are seen: a readout ``h(x, t, u)``, and noise around it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from .._numerics.arrays import Array
from .covariance import Covariance
from .families import Family
from .tails import Tail

PathFunction = Callable[[Array, Array, Array], Array]


class Readout(Protocol):
    def linearise(self, x: Array, t: Array, u: Array) -> tuple[Array, Array | None]:
        """``h`` and its Jacobian, (n, columns, states). None if ``h`` is the leading states."""

    def draw(self, n_paths: int, seed: int) -> PathFunction:
        """From the posterior."""


@dataclass(frozen=True)
class Leading:
    """The first states themselves."""

    size: int

    def __call__(self, x: Array, t: Array, u: Array) -> Array:
        return x[..., : self.size]

    def linearise(self, x: Array, t: Array, u: Array) -> tuple[Array, None]:
        return self(x, t, u), None

    def draw(self, n_paths: int, seed: int) -> PathFunction:
        return self


@dataclass(frozen=True)
class Linear:
    matrix: Array  # (columns, states)

    def __call__(self, x: Array, t: Array, u: Array) -> Array:
        return x @ self.matrix.T

    def linearise(self, x: Array, t: Array, u: Array) -> tuple[Array, Array]:
        return self(x, t, u), np.broadcast_to(self.matrix, (len(x), *self.matrix.shape))

    def draw(self, n_paths: int, seed: int) -> PathFunction:
        return self


@dataclass(frozen=True)
class Misfit:
    """Variance that forecasts have beyond the noise, which sets in over the time ``onset``."""

    variance: Array | float = 0.0
    onset: float = 0.0

    def __call__(self, lead: Array) -> Array:
        share = -np.expm1(-lead.clip(0) / self.onset) if self.onset else np.ones(len(lead))
        return share[:, None] * self.variance


@dataclass(frozen=True)
class Observation:
    readout: Readout
    noise: Covariance
    families: dict[int, Family] = field(default_factory=dict)  # the columns that are not Gaussian
    robust: Array | bool = False  # which columns' noise has a heavy tail
    outliers: Tail = Tail()
    misfit: Misfit = Misfit()

    @classmethod
    def direct(cls, variances: Array) -> Observation:
        """The leading states, with independent Gaussian noise."""
        return cls(Leading(len(variances)), Covariance.independent(variances))
