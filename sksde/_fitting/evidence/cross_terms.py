"""Products of two variables, where there are too many for all to be candidates.

The slope of the log-likelihood in each takes one matrix product for an output. Those with the
steepest join the basis, and the selection then judges them as it does any monomial.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..._numerics.basis import PotentialBasis
from .assessment import Assessment
from .bases import MAX_MIXED
from .regression import Regression, regress
from .selection import cost_among

_NEW = 2  # for one output in one step


def with_cross_terms(regression: Regression, here: Assessment) -> Regression:
    """The regression in a basis with the most promising of ``x y`` and ``x² y`` too."""
    process, inputs = regression.process, here.model.drift.inputs
    basis, columns = process.basis, np.array(inputs.plain_variables, int)
    if inputs.time_column <= MAX_MIXED or isinstance(basis, PotentialBasis) or not here.held:
        return regression
    if (n := len(columns)) < 2:
        return regression
    local = here.held[0]
    x, known = local.inputs[columns], {tuple(sorted(own)) for own in basis.monomials.tuples}
    # Less its mean, a square no longer stands in for the other variable alone.
    firsts = np.vstack([x, x**2 - (x**2).mean(1, keepdims=True)])
    costs = cost_among(np.array([n * (n + 1) / 2, n * n]).repeat(n) + 1)[:, None]
    allowed, found = np.vstack([np.tri(n, k=-1), 1 - np.eye(n)]), {}
    for score in local.smoothed.drift_score[0][:, local.forced].T:
        squares = ((firsts * score) @ x.T) ** 2 / ((firsts * score) ** 2 @ (x**2).T + 1e-300)
        gains = (squares / 4 - costs) * allowed  # each link's score is counted at both its ends
        for i, j in zip(
            *np.unravel_index(np.argsort(-gains, None)[:_NEW], gains.shape), strict=True
        ):
            first, second = int(columns[i % n]), int(columns[j])
            if gains[i, j] > 0:
                found[tuple(sorted([first, second]))] = costs[0, 0]
                found[tuple(sorted([first] * (1 + i // n) + [second]))] = costs[i, 0]
    if not (new := sorted(found.keys() - known)):
        return regression
    monomials = basis.monomials.with_products(new, np.array([found[own] for own in new]))
    basis = replace(basis, monomials=monomials)
    return regress(here.expand(basis), basis, np.pad(process.variances, [(0, 0), (0, len(new))]))
