"""A learned equation in the user's names and units."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True, repr=False, eq=False)
class Equations:
    """The monomials that survive in a learned drift. Printing shows them as equations.

    Attributes
    ----------
    terms : DataFrame
        One row per term, with the columns ``state``, ``term``, ``coefficient`` and ``std_error``.
    kernel_share : Series
        For each state, the share of the drift's mean square on the training data that the terms
        leave to the kernel. Near 0, the terms are the whole equation.
    order : int
        1 if the terms add up to each state's rate of change, 2 if to its acceleration.
    """

    terms: pd.DataFrame
    kernel_share: pd.Series
    order: int

    def __repr__(self) -> str:
        lines = []
        for state, share in self.kernel_share.items():
            own = self.terms[self.terms["state"] == state]
            parts = [
                f"{'-' if value < 0 else '+'} ({abs(value):.4g} ± {error:.2g})"
                + ("" if term == "1" else f" {term}")
                for term, value, error in zip(
                    own["term"], own["coefficient"], own["std_error"], strict=True
                )
            ]
            right = " ".join([*parts, f"+ kernel ({share:.1%})"]).removeprefix("+ ")
            lines.append(f"{state}{chr(39) * self.order} = {right}")
        return "\n".join(lines)


def monomial_name(factors: Sequence[str]) -> str:
    """``("x", "x", "y")`` is ``"x^2 y"``."""
    powers = [(name, len(list(run))) for name, run in itertools.groupby(factors)]
    return " ".join(name if power == 1 else f"{name}^{power}" for name, power in powers) or "1"
