"""Classic systems."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._numerics.arrays import Array
from ._system import System


@dataclass(frozen=True, kw_only=True)
class OrnsteinUhlenbeck(System):
    """Linear return to a mean: ``dx = rate (mean - x) dt + sigma dW``."""

    rate: float = 1.0
    mean: float = 0.0
    sigma: float = 1.0
    names = ("x",)

    def _rates(self, x: Array) -> list[Array]:
        return [self.rate * (self.mean - x[0])]

    def _starts(self, n: int, rng: np.random.Generator) -> Array:
        return rng.normal(self.mean, 1.0, (n, 1))


@dataclass(frozen=True, kw_only=True)
class CoxIngersollRoss(System):
    """An interest rate: ``dx = rate (mean - x) dt + sigma √x dW``."""

    rate: float = 1.0
    mean: float = 1.0
    sigma: float = 0.7
    names = ("x",)

    def _rates(self, x: Array) -> list[Array]:
        return [self.rate * (self.mean - x[0])]

    def _spread(self, x: Array) -> Array:
        return self.sigma * np.sqrt(np.maximum(x, 0))

    def _starts(self, n: int, rng: np.random.Generator) -> Array:
        return self.mean * rng.uniform(0.5, 1.5, (n, 1))


@dataclass(frozen=True, kw_only=True)
class DoubleWell(System):
    """Jumps between stable points at ±1: ``dx = rate (x - x³) dt + sigma dW``."""

    rate: float = 1.0
    sigma: float = 0.7
    names = ("x",)

    def _rates(self, x: Array) -> list[Array]:
        return [self.rate * (x[0] - x[0] ** 3)]

    def _starts(self, n: int, rng: np.random.Generator) -> Array:
        return rng.uniform(-1.5, 1.5, (n, 1))


@dataclass(frozen=True, kw_only=True)
class VanDerPol(System):
    """A limit cycle: ``x' = v``, ``v' = damping (1 - x²) v - x``, each plus ``sigma dW``.

    Examples
    --------
    >>> from sksde.datasets import VanDerPol
    >>> system = VanDerPol(sigma=0.2)
    >>> trials = system.sample(3, 50, noise=0.1, irregular=True, missing=0.2, random_state=0)
    >>> len(trials), trials[0].shape
    (3, (50, 2))
    >>> system.drift([[2.0, 1.0]])
    array([[ 1., -5.]])
    """

    damping: float = 1.0
    sigma: float = 0.25
    names = ("position", "velocity")

    def _rates(self, x: Array) -> list[Array]:
        position, velocity = x
        return [velocity, self.damping * (1 - position**2) * velocity - position]

    def _starts(self, n: int, rng: np.random.Generator) -> Array:
        return rng.uniform(-2.5, 2.5, (n, 2))


@dataclass(frozen=True, kw_only=True)
class Pendulum(System):
    """A damped swing: ``x' = v``, ``v' = -gravity sin x - friction v``, plus ``sigma dW`` on v."""

    gravity: float = 4.0
    friction: float = 0.25
    sigma: float = 0.3
    names = ("angle", "velocity")

    def _rates(self, x: Array) -> list[Array]:
        angle, velocity = x
        return [velocity, -self.gravity * np.sin(angle) - self.friction * velocity]

    def _spread(self, x: Array) -> Array:
        return np.array([[0.0], [self.sigma]])

    def _starts(self, n: int, rng: np.random.Generator) -> Array:
        return rng.uniform(-2, 2, (n, 2))


@dataclass(frozen=True, kw_only=True)
class LotkaVolterra(System):
    """Prey and predator: ``x' = (growth - predation y) x``, ``y' = (conversion x - death) y``.

    The noise on each is ``sigma`` times its population, which therefore stays positive.
    """

    growth: float = 1.0
    predation: float = 0.5
    death: float = 1.5
    conversion: float = 0.5
    sigma: float = 0.05
    names = ("prey", "predator")

    def _rates(self, x: Array) -> list[Array]:
        prey, predator = x
        return [
            (self.growth - self.predation * predator) * prey,
            (self.conversion * prey - self.death) * predator,
        ]

    def _spread(self, x: Array) -> Array:
        return self.sigma * x

    def _starts(self, n: int, rng: np.random.Generator) -> Array:
        return rng.uniform(1, 4, (n, 2))


@dataclass(frozen=True, kw_only=True)
class Lorenz(System):
    """Chaos: ``x' = prandtl (y - x)``, ``y' = x (rho - z) - y``, ``z' = x y - beta z``.

    Each state also receives ``sigma dW``.
    """

    prandtl: float = 10.0
    rho: float = 28.0
    beta: float = 8 / 3
    sigma: float = 1.5
    names = ("x", "y", "z")
    dt = 0.02

    def _rates(self, x: Array) -> list[Array]:
        return [
            self.prandtl * (x[1] - x[0]),
            x[0] * (self.rho - x[2]) - x[1],
            x[0] * x[1] - self.beta * x[2],
        ]

    def _starts(self, n: int, rng: np.random.Generator) -> Array:
        return rng.uniform((-10, -10, 15), (10, 10, 35), (n, 3))
