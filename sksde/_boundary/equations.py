"""A learned equation in the user's names and units."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from .._fitting.evidence.terms import Sum, Term
from .._numerics.formula import UNIT, ZERO, Formula, as_formula, constant
from .formulas import as_latex, as_sympy, as_text


@dataclass(frozen=True, repr=False, eq=False)
class Equations:
    """The terms of a learned drift and diffusion. Printing shows them as equations.

    Read more in :doc:`/laws`.

    Attributes
    ----------
    terms : DataFrame
        The drift, with one row per term and the columns ``state``, ``term``, ``coefficient`` and
        ``std_error``.
    constants : DataFrame
        The ``value`` and ``std_error`` of each constant within a term, such as ``K`` in
        ``x/(K + x)``, by its name.
    kernel_share : Series
        For each state, the share of the drift's mean square on the training data that the terms
        leave to the kernel. Near 0, the terms are the whole equation.
    diffusion : DataFrame
        Like ``terms``, for each state's variance per unit of time: the diagonal of ``G Gᵀ``.
        It is empty for an ODE.
    correlation : DataFrame
        That of the states' random increments.
    order : int
        1 if the terms add up to each state's rate of change, 2 if to its acceleration.
    weight : float
        The equation's share of the forecasts. It is printed if other candidates have any.
    """

    _drift: Mapping[Formula, Sum]
    _diffusion: Mapping[Formula, Sum]
    _correlation: Any
    order: int
    weight: float = 1.0

    @property
    def terms(self) -> pd.DataFrame:
        return _table(self._drift)

    @property
    def diffusion(self) -> pd.DataFrame:
        return _table(self._diffusion)

    @property
    def constants(self) -> pd.DataFrame:
        rows = {
            n: c for own in self._drift.values() for t in own.terms for n, c in t.constants.items()
        }
        return pd.DataFrame(list(rows.values()), list(rows), ["value", "std_error"], float)

    @property
    def kernel_share(self) -> pd.Series:
        return pd.Series({as_text(state): own.left for state, own in self._drift.items()})

    @property
    def correlation(self) -> pd.DataFrame:
        names = list(map(as_text, self._drift))
        return pd.DataFrame(self._correlation, names, names)

    def to_sympy(self, *, diffusion: bool = False) -> dict[str, Any]:
        """The sum of each state's terms as a SymPy expression. Needs SymPy.

        Parameters
        ----------
        diffusion : bool, default=False
            Whether to give the variances per unit of time, in place of the drift.

        Returns
        -------
        expressions : dict
            By the state's name. Each column is the ``Symbol`` of its name, with a ``'`` after it
            for a velocity. The time is ``Symbol("t", real=True)``.
        """
        sums = self._diffusion if diffusion else self._drift
        return {as_text(state): as_sympy(_total(own, 17)) for state, own in sums.items()}

    def to_latex(self) -> str:
        """The equations as an ``aligned`` environment, for LaTeX's maths mode.

        Returns
        -------
        latex : str
            Coefficients have four digits. It needs the package ``amsmath``.
        """
        lines = []
        for i, (state, own) in enumerate(self._drift.items(), start=1):
            name, drift = as_latex(state), _total(own, 4)
            if not self._diffusion:
                lines.append(rf"\{'d' * self.order}ot{{{name}}} &= {as_latex(drift)}")
                continue
            left = rf"\dot{{{name}}}" if self.order == 2 else name
            noise = rf"\sqrt{{{as_latex(_total(self._diffusion[state], 4))}}} \, dW_{{{i}}}"
            lines.append(rf"d{{{left}}} &= {as_latex(drift, 1)} \, dt + {noise}")
        lines += [rf"dW_{{{i + 1}}} \, dW_{{{j + 1}}} &= {r:.2f} \, dt" for i, j, r in self._pairs]
        return "\\begin{aligned}\n" + " \\\\\n".join(lines) + "\n\\end{aligned}"

    def __repr__(self) -> str:
        names = [as_text(state) + "'" * (self.order - 1) for state in self._drift]
        lines = [
            f"{name}' = {_line(own)}" for name, own in zip(names, self._drift.values(), strict=True)
        ]
        for name, own in zip(names, self._diffusion.values(), strict=False):
            lines.append(f"Var(d{name})/dt = {_line(own, exact=not own.left)}")
        lines += [f"Corr(d{names[i]}, d{names[j]}) = {r:.2f}" for i, j, r in self._pairs]
        if self.weight < 1:
            lines.append(f"This equation has weight {self.weight:.2g} in the forecasts.")
        return "\n".join(lines)

    @property
    def _pairs(self) -> list[tuple[int, int, float]]:
        """The correlations that are not zero."""
        every = ((i, j, r) for i, row in enumerate(self._correlation) for j, r in enumerate(row))
        return [(i, j, r) for i, j, r in every if i < j and r and self._diffusion]


def _table(sums: Mapping[Formula, Sum]) -> pd.DataFrame:
    rows = [
        (as_text(state), as_text(term.formula, 1), term.coefficient, term.std_error)
        for state, own in sums.items()
        for term in own.terms
    ]
    return pd.DataFrame(rows, columns=["state", "term", "coefficient", "std_error"])


def _total(own: Sum, digits: int) -> Formula:
    def rounded(value: float) -> Formula:
        return as_formula(float(f"{value:.{digits}g}"))

    def whole(term: Term) -> Formula:
        values = {constant(name): rounded(value) for name, (value, _) in term.constants.items()}
        return rounded(term.coefficient) * term.formula.substitute(values)

    return sum(map(whole, own.terms), ZERO)


def _line(own: Sum, *, exact: bool = False) -> str:
    parts = [
        f"{'-' if t.coefficient < 0 else '+'} ({abs(t.coefficient):.4g} ± {t.std_error:.2g})"
        + ("" if t.formula == UNIT else f" {as_text(t.formula, 1)}")
        for t in own.terms
    ]
    right = " ".join(parts if exact else [*parts, f"+ kernel ({own.left:.1%})"]).removeprefix("+ ")
    constants = [f"{n} = {v:.4g} ± {e:.2g}" for t in own.terms for n, (v, e) in t.constants.items()]
    return ", ".join([right, *constants])
