"""The terms of a fit as `Equations`, and the user's own terms as formulas."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from .._boundary.equations import Equations
from .._boundary.formulas import read_formula
from .._fitting.evidence import Fit
from .._fitting.evidence.diffusion_terms import diffusion_terms
from .._fitting.evidence.notation import Notation
from .._fitting.evidence.terms import Sum, Term, drift_terms
from .._fitting.evidence.user_terms import UserTerm
from .._model.learned import LearnedModel
from .._model.units import Units
from .._numerics.arrays import Array
from .._numerics.formula import Formula, constant, rate_of, variable
from .._numerics.sequences import Sequences
from .checks import is_auto

MAX_TERMS = 100


@dataclass(frozen=True)
class Law:
    """What was found, in the order of the user's columns. Formulas hold the columns' numbers."""

    positions: list[Formula]  # a column, or its logarithm
    drift: list[Sum]
    diffusion: list[Sum]  # none for an ODE
    correlation: Array
    loading: Array  # (positions, columns) how each column, or its logarithm, follows from them
    order: int
    names: list[str]  # of the states, and then of the controls

    @classmethod
    def of(
        cls,
        fit: Fit,
        model: LearnedModel,
        units: Units,
        names: list[str],
        users: Sequence[UserTerm],
    ) -> Law:
        notation, order = Notation(units, model.drift.inputs), units.states.kept.argsort()
        drift, taken = drift_terms(fit, model, notation, users), {*names}
        diffusion = diffusion_terms(fit, model, notation) if model.diffusion.stochastic else []
        q, scale = model.diffusion.q, units.states
        return cls(
            [notation.positions[i] for i in order],
            [
                replace(drift[i], terms=[_renamed(own, taken) for own in drift[i].terms])
                for i in order
            ],
            [diffusion[i] for i in order if diffusion],
            (q.matrix / np.sqrt(np.outer(q.variances, q.variances)))[np.ix_(order, order)],
            (scale.loading / scale.size[:, None])[order],
            model.layout.order,
            names,
        )

    def named(self, formula: Formula) -> Formula:
        names = {variable(j): variable(name) for j, name in enumerate(self.names)}
        rates = {rate_of(own): rate_of(own.substitute(names)) for own in [*names, *self.positions]}
        return formula.substitute(names | rates)

    def equations(self) -> Equations:
        drift, diffusion = (
            {
                self.named(state): replace(
                    own, terms=[replace(t, formula=self.named(t.formula)) for t in own.terms]
                )
                for state, own in zip(self.positions, sums, strict=False)
            }
            for sums in (self.drift, self.diffusion)
        )
        return Equations(drift, diffusion, self.correlation, self.order)


def _renamed(term: Term, taken: set[str]) -> Term:
    """With a number after each constant whose name is ``taken``, to which its own are added."""
    names = {}
    for name in term.constants:
        numbered = itertools.chain([name], (f"{name}{i}" for i in itertools.count(2)))
        names[name] = next(own for own in numbered if own not in taken)
        taken.add(names[name])
    formula = term.formula.substitute({constant(old): constant(new) for old, new in names.items()})
    return replace(
        term, formula=formula, constants={names[n]: c for n, c in term.constants.items()}
    )


def read_terms(
    terms: Any, names: list[str], data: Sequences, order: Any
) -> tuple[UserTerm, ...] | None:
    """The ``terms`` parameter. ``names`` are those of the states, and then of the controls."""
    if terms is None or is_auto(terms):
        return None if terms is None else ()
    if not isinstance(terms, list):
        raise TypeError(f"terms must be 'auto', None or a list of formulas; got {terms!r}.")
    if len(terms) > MAX_TERMS:
        raise ValueError(f"terms has {len(terms)} entries, and the limit is {MAX_TERMS}.")
    return tuple(_read_term(entry, names, data, order) for entry in terms)


def _read_term(entry: Any, names: list[str], data: Sequences, order: Any) -> UserTerm:
    match entry:
        case str(text):
            starts = {}
        case [str(text), Mapping() as given] if all(
            isinstance(v, Real) and math.isfinite(v) for v in given.values()
        ):
            starts = {str(name): float(value) for name, value in given.items()}
        case _:
            raise TypeError(
                "A term is a formula such as 'v * abs(v)', or a formula with a finite rough value "
                f"of each constant, such as ('x / (K + x)', {{'K': 2.0}}); got {entry!r}."
            )
    columns = {name: variable(j) for j, name in enumerate(names)}
    formula = read_formula(text, columns | {name: constant(name) for name in starts})
    for name in starts:
        if name in columns or constant(name) not in formula.symbols:
            raise ValueError(
                f"The constant {name!r} must be in the term {text!r}, and not be a column."
            )
    rates = {own for own in formula.symbols if own.kind == "rate"}
    if rates - {rate_of(variable(j)) for j in range(data.values.shape[1] * (order == 2))}:
        raise ValueError(
            f"The term {text!r} has a rate of change. Only states have one, with order=2."
        )
    values = dict(
        zip(columns.values(), np.hstack([data.held_values(), data.controls]).T, strict=True)
    )
    if not (used := [values[own] for own in formula.symbols if own in values]) and not rates:
        raise ValueError(f"The term {text!r} has none of the columns {names}.")
    with np.errstate(all="ignore"):
        seen = (
            np.nan
            if rates
            else formula.evaluate(values | {constant(n): v for n, v in starts.items()})
        )
    if not rates and np.isfinite(seen).sum() < np.isfinite(used).all(0).sum() / 2:
        raise ValueError(f"The term {text!r} is NaN or infinite on most of the data.")
    return UserTerm(formula, starts)
