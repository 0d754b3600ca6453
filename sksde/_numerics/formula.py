"""A formula as a tree, which can be evaluated on arrays or on symbols."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

ARITHMETIC: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "*": operator.mul,
    "/": operator.truediv,
    "^": operator.pow,
    "%": operator.mod,
    "neg": operator.neg,
}
FUNCTIONS = ("sin", "cos", "tan", "tanh", "exp", "log", "sqrt", "abs", "sign", "min", "max")
_NUMPY = {
    **{name: getattr(np, name) for name in FUNCTIONS},
    **ARITHMETIC,
    "min": np.minimum,
    "max": np.maximum,
    "number": np.float64,
    "pi": lambda: np.pi,
}
_SYMBOLS = ("variable", "rate", "constant", "time")


@dataclass(frozen=True)
class Formula:
    """An operation on ``parts``; or a ``"number"`` or a symbol, with its value or name there.

    Arithmetic on formulas leaves out what does nothing, such as a factor of one.
    """

    kind: str
    parts: tuple[Any, ...] = ()

    def __add__(self, other: Formula | float) -> Formula:
        other = as_formula(other)
        return other if self == ZERO else self if other == ZERO else Formula("+", (self, other))

    def __neg__(self) -> Formula:
        if self.kind == "number":
            return as_formula(-self.parts[0])
        if self.kind == "+":
            return -self.parts[0] - self.parts[1]
        return self.parts[0] if self.kind == "neg" else Formula("neg", (self,))

    def __sub__(self, other: Formula | float) -> Formula:
        return self + -as_formula(other)

    def __mul__(self, other: Formula | float) -> Formula:
        other = as_formula(other)
        if self.is_negative:
            return -(-self * other)
        if other.kind == "/":
            return self * other.parts[0] / other.parts[1]
        return other if self == UNIT else self if other == UNIT else Formula("*", (self, other))

    def __truediv__(self, other: Formula | float) -> Formula:
        return self if (other := as_formula(other)) == UNIT else Formula("/", (self, other))

    def __pow__(self, other: Formula | float) -> Formula:
        return self if (other := as_formula(other)) == UNIT else Formula("^", (self, other))

    @property
    def is_negative(self) -> bool:
        """Whether it is written with a leading minus."""
        return self.kind == "neg" or (self.kind == "number" and self.parts[0] < 0)

    @property
    def symbols(self) -> list[Formula]:
        """In order of appearance, each once."""
        if self.kind in (*_SYMBOLS, "number"):
            return [self] * (self.kind != "number")
        return list(dict.fromkeys(symbol for part in self.parts for symbol in part.symbols))

    def evaluate(
        self, values: Mapping[Formula, Any], operations: Mapping[str, Callable[..., Any]] = _NUMPY
    ) -> Any:
        if self.kind in _SYMBOLS:
            return values[self]
        if self.kind == "number":
            return operations["number"](*self.parts)
        return operations[self.kind](*(part.evaluate(values, operations) for part in self.parts))

    def substitute(self, values: Mapping[Formula, Formula | float]) -> Formula:
        if self.kind in (*_SYMBOLS, "number"):
            return as_formula(values.get(self, self))
        parts = [part.substitute(values) for part in self.parts]
        if self.kind in ARITHMETIC and self.kind != "%":
            return ARITHMETIC[self.kind](*parts)
        return call(self.kind, *parts)


def as_formula(value: Formula | float) -> Formula:
    return value if isinstance(value, Formula) else Formula("number", (float(value),))


def call(name: str, *parts: Formula | float) -> Formula:
    return Formula(name, tuple(map(as_formula, parts)))


def variable(name: str | int) -> Formula:
    return Formula("variable", (name,))


def rate_of(position: Formula) -> Formula:
    return Formula("rate", (position,))


def constant(name: str) -> Formula:
    return Formula("constant", (name,))


ZERO, UNIT, PI, TIME = as_formula(0), as_formula(1), Formula("pi"), Formula("time")
