"""The drift's monomials as an equation, sparse around the user's own origin.

The fit centres the states, so that no result depends on where their zero lies. But ``x z`` around
the data's mean is four terms, so the equation is selected again around the user's zero.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag

from ..._model.learned import LearnedModel
from ..._numerics.arrays import Array
from ..._numerics.basis import Basis, PotentialBasis
from ..._numerics.monomials import ONE, Monomials
from .fit import Fit
from .regression import Quadratic, best_monomials, regress

# Log prior odds against a term of each degree. A printed term is a claim, so they are longer
# than the fit's own.
_COSTS = np.array([3.0, 2.5, 4.5, 4.5])


@dataclass(frozen=True)
class Terms:
    """The force's output ``i`` is ``Σ coefficients[i, m] Π (input - origin)[factors[m]]``."""

    factors: list[tuple[int, ...]]
    coefficients: Array  # (outputs, monomials)
    errors: Array
    kernel_share: Array  # (outputs,) of the force's mean square, which the terms leave


def sparse_terms(fit: Fit, model: LearnedModel, origin: Array) -> Terms:
    """``origin`` has one entry per input column; ``dynamics`` is the final model."""
    process, quadratic = fit.regression.process, fit.regression.quadratic
    basis, part = process.basis, process.basis.parts[-1]
    factors = [tuple(f for f in row if f != ONE) for row in basis.monomials.factors.tolist()]
    shift = _shift(factors, origin)
    per_block = len(process.weights) // len(quadratic.target)
    change = block_diag(*[np.eye(part.start), shift] * per_block)
    moved = Quadratic(
        change @ quadratic.information @ change.T,
        quadratic.target @ change.T,
        quadratic.gradient @ change.T,
    )
    variances = process.variances.copy()
    start = np.linalg.solve(shift.T, process.weights[:, part].T).T
    variances[:, part] = np.where(np.abs(start) > 1e-9, start**2, 0)
    costs = _COSTS[basis.monomials.degrees - isinstance(basis, PotentialBasis)]
    chosen = regress(moved, basis, best_monomials(moved, basis, variances, costs)).process

    readout = _readout(basis, factors, model.layout.n_positions)
    coefficients = readout(chosen.weights[None, :, part])[0]
    spread = sum(
        (
            readout(replace(chosen, blocks=(block,)).deviations(np.eye(len(block[1])))[..., part])
            ** 2
        ).sum(0)
        for block in chosen.blocks
    )
    points = fit.trajectory.points(len(fit.trajectory.grid) // 1000 + 1)
    force = replace(model.drift, layout=fit.model.layout)(*points)[:, model.layout.forced].T
    monomials = Monomials(basis.monomials.factors)(model.drift.inputs(*points) - origin[:, None])
    left = ((force - coefficients @ monomials) ** 2).mean(1) / (force**2).mean(1).clip(1e-300)
    return Terms(factors, coefficients, np.sqrt(spread), left.clip(0, 1))


def _shift(factors: list[tuple[int, ...]], origin: Array) -> Array:
    """Row ``m`` writes monomial ``m`` of ``input - origin`` in the monomials of ``input``."""
    number = {monomial: i for i, monomial in enumerate(factors)}
    shift, zeros = np.zeros((len(factors),) * 2), (-origin).tolist()
    for row, monomial in zip(shift, factors, strict=True):
        for stays in itertools.product((True, False), repeat=len(monomial)):
            # Only a potential lacks some lower monomials: those that give no force.
            if (rest := tuple(itertools.compress(monomial, stays))) in number:
                gone = (zeros[f] for f, stay in zip(monomial, stays, strict=True) if not stay)
                row[number[rest]] += math.prod(gone)
    return shift


def _readout(
    basis: Basis, factors: list[tuple[int, ...]], n_outputs: int
) -> Callable[[Array], Array]:
    """From (n, channels, monomials) weights to (n, outputs, monomials) coefficients."""
    if not isinstance(basis, PotentialBasis):
        return lambda weights: weights
    slopes = np.zeros((n_outputs, len(factors), len(factors)))
    for m, monomial in enumerate(factors):
        for i, state in enumerate(monomial):
            if state < n_outputs and (rest := monomial[:i] + monomial[i + 1 :]) in factors:
                slopes[state, m, factors.index(rest)] += 1
    return lambda weights: np.einsum(
        "ijc,ncm,jmk->nik", basis.coupling, weights, slopes, optimize=True
    )
