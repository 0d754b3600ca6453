"""Monomial features. Inputs are (columns, n) and results (monomials, n)."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .arrays import Array
from .box import Box
from .harmonics import Harmonics
from .named_terms import NamedTerm

ONE = -1  # the factor that pads a monomial of lower degree
NAMED = 4  # the degree that a named term counts as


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


def extra(row: int | Array) -> int | Array:
    """The factor that stands for a row of the harmonics and named terms, and the other way."""
    return ONE - 1 - row


@dataclass(frozen=True)
class Monomials:
    """Products of input columns, which level off outside ``box`` so that they stay bounded.

    One factor of each may instead be a row of the ``harmonics`` or, after those, of the ``terms``.
    """

    factors: Array  # (monomials, degree) column numbers, padded with ONE
    box: Box | None = None
    harmonics: Harmonics | None = None
    terms: tuple[NamedTerm, ...] = ()
    # Log prior odds against each one that a search brought in; zero for the standing candidates.
    odds: Array | float = 0.0

    @classmethod
    def of(
        cls, monomials: Sequence[tuple[int, ...]], harmonics: Harmonics | None = None
    ) -> Monomials:
        return cls(_padded(monomials, max(2, *map(len, monomials))), harmonics=harmonics)

    def only(self, keep: Array) -> Monomials:
        odds = np.broadcast_to(self.odds, self.size)[keep]
        return replace(self, factors=self.factors[keep], odds=odds)

    def with_products(self, monomials: Sequence[tuple[int, ...]], odds: Array) -> Monomials:
        factors = np.vstack([self.factors, _padded(monomials, self.factors.shape[1])])
        odds = np.append(np.broadcast_to(self.odds, self.size), odds)
        return replace(self, factors=factors, odds=odds)

    def with_terms(self, terms: Sequence[NamedTerm]) -> Monomials:
        first, rows = len(self._extra_degrees), range(sum(term.size for term in terms))
        odds = [term.odds * (row == 0) for term in terms for row in range(term.size)]
        grown = self.with_products([(int(extra(first + row)),) for row in rows], np.array(odds))
        return replace(grown, terms=(*self.terms, *terms))

    @property
    def size(self) -> int:
        return len(self.factors)

    @cached_property
    def tuples(self) -> list[tuple[int, ...]]:
        return [tuple(f for f in row if f != ONE) for row in self.factors.tolist()]

    @cached_property
    def degrees(self) -> Array:
        each = np.concatenate(
            [np.ones(self.factors.max(initial=0) + 1, int), self._extra_degrees[::-1], [0]]
        )
        return each[self.factors].sum(1)

    @property
    def plain(self) -> Array:
        """Those made of input columns alone."""
        return self.factors.min(1) >= ONE

    @property
    def mixed(self) -> Array:
        """Those with two different factors."""
        return ((self.factors != self.factors[:, :1]) & (self.factors != ONE)).any(1)

    @cached_property
    def term_rows(self) -> list[Array]:
        """Where the features of each named term are."""
        first = len(self._extra_degrees) - sum(term.size for term in self.terms)
        edges = first + np.cumsum([0, *(term.size for term in self.terms)])
        rows = extra(self.factors[:, 0])
        return [np.flatnonzero((a <= rows) & (rows < b)) for a, b in itertools.pairwise(edges)]

    @cached_property
    def grouped(self) -> Array:
        """The features of the terms with constants, which are in or out all together."""
        grouped = np.zeros(self.size, bool)
        for rows in self.term_rows:
            grouped[rows] = len(rows) > 1
        return grouped

    @cached_property
    def divides(self) -> Array:
        """Whether the monomial of each row is a proper factor of that of each column."""
        number = {tuple(sorted(own)): row for row, own in enumerate(self.tuples)}
        divides = np.zeros((self.size, self.size), bool)
        for own, column in number.items():
            for length in range(len(own)):
                for part in number.keys() & itertools.combinations(own, length):
                    divides[number[part], column] = True
        return divides

    @property
    def _extras(self) -> tuple[Harmonics | NamedTerm, ...]:
        return self.terms if self.harmonics is None else (self.harmonics, *self.terms)

    @cached_property
    def _extra_degrees(self) -> Array:
        named = np.full(sum(term.size for term in self.terms), NAMED)
        return named if self.harmonics is None else np.append(self.harmonics.degrees, named)

    @cached_property
    def _derivatives(self) -> tuple[Array, Array, Array, Array]:
        """Each non-zero derivative: its factor, its monomial, its power and the factors left."""
        rows = []
        for monomial, factors in enumerate(self.factors.tolist()):
            for column in sorted(set(factors) - {ONE}):
                left = list(factors)
                left.remove(column)
                rows.append([column, monomial, factors.count(column), *left])
        table = np.array(rows, int).reshape(-1, self.factors.shape[1] + 2)
        return table[:, 0], table[:, 1], table[:, 2], table[:, 3:]

    def _squash(self, inputs: Array) -> tuple[Array, Array | None]:
        return (inputs, None) if self.box is None else self.box.squash(inputs)

    def _multiply(self, inputs: Array, factors: Array) -> Array:
        extras = [own(inputs)[::-1] for own in self._extras[::-1]]
        ones = np.ones((1, inputs.shape[1]), inputs.dtype)
        padded = np.concatenate([inputs, *extras, ones], dtype=inputs.dtype)
        product = padded[factors[:, 0]]
        for factor in factors.T[1:]:
            product *= padded[factor]
        return product

    def __call__(self, inputs: Array) -> Array:
        return self._multiply(self._squash(inputs)[0], self.factors)

    def gradient(self, inputs: Array, values: Array, n_columns: int) -> Array:
        """Derivatives in the first columns, shaped (columns, monomials, n)."""
        (column, monomial, power, left), (inputs, slope) = self._derivatives, self._squash(inputs)
        product, plain = self._multiply(inputs, left), (column >= 0) & (column < n_columns)
        gradient = np.zeros((n_columns, *values.shape), inputs.dtype)
        gradient[column[plain], monomial[plain]] = power[plain, None] * product[plain]
        if self._extras:
            inner = np.concatenate([own.gradient(inputs, n_columns) for own in self._extras], 1)
            chained = column < 0
            gradient[:, monomial[chained]] += inner[:, extra(column[chained])] * product[chained]
        return gradient if slope is None else gradient * slope[:n_columns, None]

    def slopes(self, inputs: Array, values: Array, coefficients: Array, n_columns: int) -> Array:
        """``coefficients @ gradient``, from the derivatives that are not zero."""
        if self._extras:
            return coefficients @ self.gradient(inputs, values, n_columns)
        (column, monomial, power, left), (inputs, slope) = self._derivatives, self._squash(inputs)
        product, weighted = self._multiply(inputs, left), coefficients[:, monomial] * power
        by_column = column == np.arange(n_columns)[:, None]
        slopes = np.array([weighted[:, own] @ product[own] for own in by_column])
        return slopes if slope is None else slopes * slope[:n_columns, None]

    def pull_back(self, inputs: Array, values: Array, cotangent: Array, n_columns: int) -> Array:
        """Gradient of ``sum(cotangent * values)`` in the first columns."""
        if self._extras:
            return np.einsum("jmn,mn->jn", self.gradient(inputs, values, n_columns), cotangent)
        (column, monomial, power, left), (inputs, slope) = self._derivatives, self._squash(inputs)
        gather = (power * (column == np.arange(n_columns)[:, None])).astype(inputs.dtype)
        pulled = gather @ (self._multiply(inputs, left) * cotangent[monomial])
        return pulled if slope is None else pulled * slope[:n_columns]


def _padded(monomials: Sequence[tuple[int, ...]], degree: int) -> Array:
    rows = [[*factors, *[ONE] * (degree - len(factors))] for factors in monomials]
    return np.array(rows, int).reshape(-1, degree)
