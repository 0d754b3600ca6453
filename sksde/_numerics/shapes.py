"""The shapes of named terms. ``x`` is (columns, n), and ``c`` (constants, ..., 1).

One that grows without bound goes on along its tangent from a little past the data.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from .arrays import Array
from .formula import Formula, constant, variable


def sine(x: Array, c: Array) -> Array:
    """``sin(c · x + phase)``."""
    return np.sin(_affine(x, c))


def logistic(x: Array, c: Array) -> Array:
    """``1 / (1 + exp(-c · x - offset))``."""
    return expit(_affine(x, c))


def _affine(x: Array, c: Array) -> Array:
    return sum((slope * column for slope, column in zip(c, x, strict=False)), c[-1])


@dataclass(frozen=True)
class OneSided:
    """A shape that is steepest at one edge of the data, over a length ``least + exp(c)``."""

    edge: float
    inwards: float  # 1 if the data lie above the edge, and -1 if below
    least: float = 0.0

    def length(self, c: Array) -> Array:
        return self.least + np.exp(c[0])

    def depth(self, x: Array, c: Array) -> Array:
        return (x[0] - self.edge) * (self.inwards / self.length(c))


class Exponential(OneSided):
    def __call__(self, x: Array, c: Array) -> Array:
        held = np.maximum(depth := self.depth(x, c), -1)
        return np.exp(-held) * (1 + held - depth)


class Hyperbola(OneSided):
    def __call__(self, x: Array, c: Array) -> Array:
        held = np.maximum(distance := 1 + self.depth(x, c), 0.5)
        return (2 - distance / held) / held


class Logarithm(OneSided):
    def __call__(self, x: Array, c: Array) -> Array:
        held = np.maximum(distance := 1 + self.depth(x, c), 0.5)
        return np.log(held) + distance / held - 1


@dataclass(frozen=True)
class Hill:
    """``rⁿ / (Kⁿ + rⁿ)`` at the distance ``r`` from ``zero``, with ``c = log K, log(n - 1)``."""

    zero: float

    def __call__(self, x: Array, c: Array) -> Array:
        return expit((1 + np.exp(c[1])) * (np.log(np.abs(x[0] - self.zero) + 1e-300) - c[0]))


@dataclass(frozen=True)
class Written:
    """A formula in ``variable(column)`` and ``constant(str(i))``, which is zero where undefined."""

    formula: Formula
    floors: Array | float = -np.inf  # (columns, 1) under which it goes on along its tangent
    source: int = -1  # which of the user's terms it is

    @cached_property
    def columns(self) -> tuple[int, ...]:
        return tuple(own.parts[0] for own in self.formula.symbols if own.kind == "variable")

    def __call__(self, x: Array, c: Array) -> Array:
        values = self._at(held := np.maximum(x, self.floors), c)
        if (held != x).any():
            values += (values - self._at(held - 1e-3 * (x - held), c)) / 1e-3
        return values

    def _at(self, x: Array, c: Array) -> Array:
        symbols = {variable(column): own for column, own in zip(self.columns, x, strict=True)}
        symbols |= {constant(str(i)): own for i, own in enumerate(c)}
        with np.errstate(all="ignore"):
            values = self.formula.evaluate(symbols)
        return np.where(np.isfinite(values), values, 0.0)
