"""Formulas in the user's units, as named terms of the standard inputs.

In them ``variable(j)`` is the user's column ``j``, with the controls numbered after the states.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..._model.inputs import Inputs
from ..._model.scale import Scale
from ..._model.units import Units
from ..._numerics.arrays import Array
from ..._numerics.formula import ZERO, Formula, as_formula, call, constant, rate_of, variable
from ..._numerics.named_terms import NamedTerm
from ..._numerics.shapes import Written

_ODDS = 2.0  # log prior odds against a term that the user thought of


@dataclass(frozen=True)
class UserTerm:
    formula: Formula
    starts: dict[str, float]  # a rough value of each constant, which keeps its sign

    def values(self, learned: Array) -> dict[str, float]:
        """The constants, from those of the named term."""
        formulas = self._constants()
        symbols = {constant(str(i)): own for i, own in enumerate(learned)}
        return {name: float(formulas[constant(name)].evaluate(symbols)) for name in self.starts}

    def reduced(self, scale: Scale) -> UserTerm:
        """With the variables of a reduction in place of its columns."""
        (k, d), symbols = scale.loading.shape, {}
        for j, (mean, loading) in enumerate(zip(scale.mean, scale.loading.T, strict=True)):
            symbols[variable(j)] = _combination(loading, 0) + mean
            rates = (as_formula(w) * rate_of(variable(i)) for i, w in enumerate(loading) if w)
            symbols[rate_of(variable(j))] = sum(rates, ZERO)
        for own in self.formula.symbols:
            if own.kind == "variable" and own not in symbols:
                symbols[own] = variable(own.parts[0] - d + k)
        return UserTerm(self.formula.substitute(symbols), self.starts)

    def _constants(self) -> dict[Formula, Formula]:
        return {
            constant(name): call("exp", constant(str(i))) * start if start else constant(str(i))
            for i, (name, start) in enumerate(self.starts.items())
        }


def named_terms(
    terms: Sequence[UserTerm], units: Units, inputs: Inputs, pool: Array
) -> list[NamedTerm]:
    """With unit variance over the ``pool``, and each trusted only on the data's side of zero.

    One of a velocity that the model lacks is left out, as is one of constant columns.
    """
    symbols, zeros, named = user_symbols(units, inputs), user_zeros(units, inputs), []
    positive = np.quantile(pool, 0.1, axis=1) > zeros - 0.1
    positive[list(inputs.turns)] = False
    floors = np.where(positive, zeros + np.maximum((pool.min(1) - zeros) / 2, 0.01), -np.inf)
    for source, term in enumerate(terms):
        formula = term.formula.substitute({**symbols, **term._constants()})
        columns = Written(formula).columns
        if columns and not any(own.kind == "rate" for own in formula.symbols):
            least, start = floors[list(columns), None], np.zeros(len(term.starts))
            seen = Written(formula, least)(pool[list(columns)], start)
            shape = Written((formula - seen.mean()) / (seen.std() or 1), least, source)
            named.append(NamedTerm(shape, columns, start, _ODDS))
    return named


def user_symbols(units: Units, inputs: Inputs) -> Mapping[Formula, Formula]:
    """Each of the user's columns and velocities as a formula of the input columns."""
    states, controls, symbols = units.states, units.controls, {}
    for j, (mean, loading) in enumerate(zip(states.mean, states.loading.T, strict=True)):
        value = _combination(loading, 0) + mean
        value = call("exp", value) if j in states.logged else value
        symbols[variable(j)] = value
        if inputs.n_states > len(loading):
            rate = _combination(loading * units.rate, len(loading))
            symbols[rate_of(variable(j))] = rate * value if j in states.logged else rate
            if j in states.logged:
                symbols[rate_of(call("log", variable(j)))] = rate
    for j, (mean, loading) in enumerate(zip(controls.mean, controls.loading.T, strict=True)):
        symbols[variable(len(states.mean) + j)] = _combination(loading, inputs.n_states) + mean
    return symbols


def _combination(weights: Array, first: int) -> Formula:
    return sum((as_formula(w) * variable(first + i) for i, w in enumerate(weights) if w), ZERO)


def input_units(units: Units, inputs: Inputs) -> tuple[Array, Array]:
    """The mean and the size of each input column in the user's units; 0 and 1 for a time."""
    states, controls, d = units.states, units.controls, len(units.states.kept)
    means, sizes = np.zeros(inputs.size), np.ones(inputs.size)
    means[:d], sizes[:d] = states.mean[states.kept], states.size
    sizes[d : inputs.n_states] = (states.size * units.rate)[: inputs.n_states - d]
    known = slice(inputs.n_states, inputs.time_column)
    means[known], sizes[known] = controls.mean[controls.kept], controls.size
    return means, sizes


def user_zeros(units: Units, inputs: Inputs) -> Array:
    """Where the user's zero of each input column lies. NaN for a logarithm."""
    means, sizes = input_units(units, inputs)
    means[np.flatnonzero(np.isin(units.states.kept, list(units.states.logged)))] = np.nan
    return -means / sizes
