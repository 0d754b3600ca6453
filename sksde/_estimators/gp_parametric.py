"""A law that a GP estimator found, as the arguments of `ParametricSDERegressor`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._boundary.formulas import as_text
from .._fitting.evidence.terms import Sum
from .._numerics.arrays import Array
from .._numerics.formula import TIME, ZERO, Formula, as_formula, call, constant, rate_of, variable
from .gp_equations import Law


@dataclass(frozen=True, repr=False)
class FormulaFunction:
    """``function(t, x, theta)``, with the controls after those if there are any."""

    formulas: list[Formula] | list[list[Formula]]
    symbols: list[Formula]  # for the entries of x, of theta and of the controls in turn

    def __call__(self, t: Any, x: Array, theta: Array, u: Any = ()) -> list[Any]:
        values = {TIME: t, **dict(zip(self.symbols, [*x, *np.asarray(theta), *u], strict=False))}
        return [
            own.evaluate(values) if isinstance(own, Formula) else [f.evaluate(values) for f in own]
            for own in self.formulas
        ]

    def __repr__(self) -> str:
        return f"<function of {len(self.formulas)} formulas>"


def parametric_arguments(law: Law) -> dict[str, Any]:
    """The states are the columns and, at order 2, the rates of the law's positions after them."""
    theta0: dict[str, float] = {}
    n_columns, names = law.loading.shape[1], [as_text(law.named(own)) for own in law.positions]
    logged = [own.parts[0] for own in law.positions if own.kind == "log"]
    columns = [variable(j) for j in range(n_columns)]
    rates = [rate_of(own) for own in law.positions] * (law.order - 1)
    varying = any(term.formula.symbols for own in law.diffusion for term in own.terms)
    by_function = bool(law.diffusion) and (varying or bool(logged or rates))

    def total(own: Sum, label: str) -> Formula:
        formula = ZERO
        for term in own.terms:
            theta0[name := f"{label}: {as_text(law.named(term.formula), 1)}"] = float(
                term.coefficient
            )
            theta0.update({name: float(value) for name, (value, _) in term.constants.items()})
            formula += constant(name) * term.formula
        return formula

    def of_columns(changes: list[Formula]) -> list[Formula]:
        sums = [
            sum((as_formula(w) * own for w, own in zip(row, changes, strict=True) if w), ZERO)
            for row in law.loading.T
        ]
        return [x * own if x in logged else own for x, own in zip(columns, sums, strict=True)]

    drift = [total(own, name) for own, name in zip(law.drift, names, strict=True)]
    variances = [
        total(own, f"Var {name}")
        for own, name in zip(law.diffusion, names, strict=False)
        if by_function
    ]
    if rates:  # a velocity's own formula in the user's terms is that of the column, not of its log
        own_rates = dict(zip(map(rate_of, columns), of_columns(rates), strict=True))
        drift = [*of_columns(rates), *(own.substitute(own_rates) for own in drift)]
    else:
        for i, variance in enumerate(variances):  # Itô's lemma
            drift[i] += variance / 2 if law.positions[i].kind == "log" else ZERO
        drift = of_columns(drift)
    controls = [variable(j) for j in range(n_columns, len(law.names))]
    symbols = [*columns, *rates, *map(constant, theta0), *controls]
    arguments = {"equation": FormulaFunction(drift, symbols), "theta0": theta0}
    if by_function:
        sizes = [call("sqrt", call("max", own, 0)) for own in variances]
        kicks = [
            [as_formula(w) * size for w, size in zip(row, sizes, strict=True)]
            for row in np.linalg.cholesky(law.correlation).T
        ]
        kicks = [[ZERO] * n_columns + own if rates else of_columns(own) for own in kicks]
        arguments["diffusion_function"] = FormulaFunction(
            list(map(list, zip(*kicks, strict=True))), symbols
        )
    else:
        correlated = np.count_nonzero(law.correlation) > len(names) or n_columns > len(names)
        arguments["diffusion_type"] = (
            ("full" if correlated else "diag") if law.diffusion else "none"
        )
    if rates:
        arguments["states"] = [*law.names[:n_columns], *(f"{name}'" for name in names)]
        arguments["observation_function"] = FormulaFunction(columns, symbols)
    return arguments
