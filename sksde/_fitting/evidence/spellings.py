"""The ways to write a named term in the user's units, which differ only by monomials.

``x / (K + x)`` is one less ``K / (K + x)``, and a cosine is a sine with a phase. A constant may
also have a plain value, such as a phase of zero, at which it drops out.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..._numerics import shapes
from ..._numerics.formula import UNIT, ZERO, Formula, call, constant
from ..._numerics.named_terms import NamedTerm
from .notation import Notation
from .user_terms import UserTerm


class Constant(NamedTuple):
    value: float
    scale: float  # of a large change
    plain: float | None = None


class Spelling(NamedTuple):
    formula: Formula
    constants: dict[str, Constant]


def spellings(term: NamedTerm, notation: Notation, users: Sequence[UserTerm]) -> Iterator[Spelling]:
    """With each choice of the constants that are plain."""
    if isinstance(term.shape, shapes.Written):
        user = users[term.shape.source]
        values = user.values(term.constants).items()
        yield Spelling(
            user.formula,
            {name: Constant(v, abs(v) if user.starts[name] else 1) for name, v in values},
        )
        return
    for formula, constants in _of_shape(term, notation):
        if (i := term.multiplier) is not None:
            offset = notation.sizes[i] * (notation.origins[i] + np.tan(term.constants[-1]))
            formula = (notation.symbols[i] + constant("c")) * formula
            constants = constants | {"c": Constant(offset, notation.sizes[i] + abs(offset), 0)}
        choices = [[None, own.plain][: 1 + (own.plain is not None)] for own in constants.values()]
        for choice in itertools.product(*choices):
            fixed = {name: v for name, v in zip(constants, choice, strict=True) if v is not None}
            yield Spelling(
                formula.substitute({constant(name): value for name, value in fixed.items()}),
                {name: own for name, own in constants.items() if name not in fixed},
            )


def _of_shape(term: NamedTerm, notation: Notation) -> Iterator[Spelling]:
    shape, c, i = term.shape, term.constants, term.columns[0]
    x, size, origin = notation.symbols[i], notation.sizes[i], notation.origins[i]
    k, n = constant("K"), constant("n")
    if shape in (shapes.sine, shapes.logistic):
        yield from _of_line(term, notation)
    elif isinstance(shape, shapes.Exponential):
        rate = -shape.inwards / shape.length(c) / size
        yield Spelling(
            call("exp", constant("a") * x), {"a": Constant(rate, abs(rate), np.sign(rate))}
        )
    elif isinstance(shape, shapes.Hill):
        half, power = np.exp(c[0]) * size, 1 + np.exp(c[1])
        constants = {"K": Constant(half, half), "n": Constant(power, power - 1, round(power))}
        # An even power needs no absolute value, which the fit to the features will show.
        for base in (x, call("abs", x)):
            yield Spelling(base**n / (k**n + base**n), constants)
            yield Spelling(UNIT / (UNIT + (base / k) ** n), constants)
    else:
        assert isinstance(shape, shapes.OneSided)
        length = shape.length(c) * size
        constants = {"K": Constant(length - (shape.edge - origin) * size, length, 0)}
        if isinstance(shape, shapes.Logarithm):
            yield Spelling(call("log", k + x), constants)
        else:
            yield Spelling(x / (k + x), {"K": constants["K"]._replace(plain=None)})
            yield Spelling(UNIT / (k + x), constants)


def _of_line(term: NamedTerm, notation: Notation) -> Iterator[Spelling]:
    """Of a shape of ``a x + b y + p``."""
    columns = list(term.columns)
    slopes, sizes = term.constants[: len(columns)], notation.sizes[columns]
    offset = term.constants[len(columns)] + slopes @ notation.origins[columns]
    order = np.argsort(notation.places[columns])
    sign, waves = np.sign(slopes[order[0]]), term.shape is shapes.sine

    def line(factor: float, offset: float) -> Spelling:
        formula, constants = ZERO, {}
        for name, j in zip("ab", order, strict=False):
            slope = factor * slopes[j] / sizes[j]
            formula += constant(name) * notation.symbols[columns[j]]
            constants[name] = Constant(slope, 1 / sizes[j], np.sign(slope) if waves else None)
        return Spelling(formula + constant("p"), constants | {"p": Constant(offset, 1, 0)})

    if waves:
        quarters = round(sign * offset / (np.pi / 2))
        formula, constants = line(sign, sign * offset - quarters * np.pi / 2)
        yield Spelling(call("cos" if quarters % 2 else "sin", formula), constants)
        return
    for factor in (sign, -sign):
        formula, constants = line(factor, factor * offset)
        yield Spelling(UNIT / (UNIT + call("exp", formula)), constants)
    formula, constants = line(sign / 2, sign * offset / 2)
    yield Spelling(call("tanh", formula), constants)
