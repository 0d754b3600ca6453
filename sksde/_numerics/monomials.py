"""Monomial features. Inputs are (columns, n) and results (monomials, n)."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .arrays import Array
from .box import Box

ONE = -1  # the factor that pads a monomial of lower degree


def products(columns: Iterable[int], degree: int, *, mixed: bool) -> list[tuple[int, ...]]:
    """Monomials of degree 1 and up, as tuples of factors: all of them, or only pure powers."""
    columns = list(columns)
    if not mixed:
        return [(column,) * power for power in range(1, degree + 1) for column in columns]
    return [
        factors
        for power in range(1, degree + 1)
        for factors in itertools.combinations_with_replacement(columns, power)
    ]


@dataclass(frozen=True)
class Monomials:
    """Products of input columns, which level off outside ``box`` so that they stay bounded."""

    factors: Array  # (monomials, degree) column numbers, padded with ONE
    box: Box | None = None

    @classmethod
    def of(cls, monomials: Sequence[tuple[int, ...]]) -> Monomials:
        degree = max(2, *map(len, monomials))
        return cls(
            np.array([[*factors, *[ONE] * (degree - len(factors))] for factors in monomials])
        )

    @property
    def size(self) -> int:
        return len(self.factors)

    @property
    def degrees(self) -> Array:
        return (self.factors != ONE).sum(1)

    @cached_property
    def divides(self) -> Array:
        """Whether the monomial of each row is a proper factor of that of each column."""
        powers = (self.factors[..., None] == np.arange(self.factors.max() + 1)).sum(1)
        return (powers[:, None] <= powers).all(2) & (self.degrees[:, None] < self.degrees)

    @cached_property
    def _derivatives(self) -> tuple[Array, Array, Array, Array]:
        """Each non-zero derivative: its column, its monomial, its power and the factors left."""
        rows = []
        for monomial, factors in enumerate(self.factors.tolist()):
            for column in sorted(set(factors) - {ONE}):
                left = list(factors)
                left.remove(column)
                rows.append([column, monomial, factors.count(column), *left])
        table = np.array(rows, int).reshape(-1, self.factors.shape[1] + 2)
        return table[:, 0], table[:, 1], table[:, 2], table[:, 3:]

    def _multiply(self, inputs: Array, factors: Array) -> tuple[Array, Array | None]:
        squashed, slope = (inputs, None) if self.box is None else self.box.squash(inputs)
        padded = np.ones((len(inputs) + 1, inputs.shape[1]), inputs.dtype)
        padded[:-1] = squashed
        product = padded[factors[:, 0]]
        for factor in factors.T[1:]:
            product *= padded[factor]
        return product, slope

    def __call__(self, inputs: Array) -> Array:
        return self._multiply(inputs, self.factors)[0]

    def gradient(self, inputs: Array, values: Array, n_columns: int) -> Array:
        """Derivatives in the first columns, shaped (columns, monomials, n)."""
        column, monomial, power, left = self._derivatives
        wanted = column < n_columns
        product, slope = self._multiply(inputs, left[wanted])
        gradient = np.zeros((n_columns, *values.shape), inputs.dtype)
        gradient[column[wanted], monomial[wanted]] = power[wanted, None] * product
        return gradient if slope is None else gradient * slope[:n_columns, None]

    def pull_back(self, inputs: Array, values: Array, cotangent: Array, n_columns: int) -> Array:
        """Gradient of ``sum(cotangent * values)`` in the first columns."""
        column, monomial, power, left = self._derivatives
        product, slope = self._multiply(inputs, left)
        gather = (power * (column == np.arange(n_columns)[:, None])).astype(inputs.dtype)
        pulled = gather @ (product * cotangent[monomial])
        return pulled if slope is None else pulled * slope[:n_columns]
