"""The diffusion of each state as a short sum of monomials.

The fit has its logarithm as a Gaussian process. The sum is the shortest that stays within that
posterior on the data, and its errors are those of the same fit to draws from it.
"""

from __future__ import annotations

import itertools

import numpy as np

from ..._model.learned import LearnedModel
from ..._numerics.arrays import Array
from ..._numerics.formula import UNIT
from .fit import Fit
from .notation import Notation
from .terms import Sum, Term

_MOST, _RIVALS = 3, 12  # terms in a sum, and candidates for them
_BETTER = 2.0  # factor by which one more term must cut the misfit
_DRAWS = 200


def diffusion_terms(fit: Fit, model: LearnedModel, notation: Notation) -> list[Sum]:
    """For each entry on the diagonal of ``G Gᵀ``."""
    diffusion, units, layout = model.diffusion, notation.units, model.layout
    points = fit.trajectory.some_points(300)
    levels = np.einsum("nii->in", diffusion(*points))[layout.forced]
    levels = levels * units.states.size[:, None] ** 2 * units.rate ** (2 * layout.order - 1)
    spreads = 2 * np.broadcast_to(diffusion.level_std, len(levels))
    if diffusion.log_scale is None:
        pairs = zip(levels.mean(1), spreads, strict=True)
        return [Sum([Term(UNIT, q, q * std)], 0.0) for q, std in pairs]
    monomials, values = fit.regression.process.basis.monomials, notation.values(*points)
    rows = sorted(
        np.flatnonzero(monomials.degrees <= 2).tolist(),
        key=lambda row: notation.rank(monomials, row),
    )
    formulas = [notation.monomial(monomials, row)[0] for row in rows]
    features = np.array([own.evaluate(values) + 0 * points[1] for own in formulas])

    process, rng = diffusion.log_scale, np.random.default_rng(0)
    drawn = (process.draw(_DRAWS, rng) - process.coefficients) @ process.basis.features(
        diffusion.inputs(*points)
    )
    drawn = drawn + spreads[:, None] * rng.standard_normal((_DRAWS, 1, 1))
    sums = []
    for mean, changes in zip(levels, drawn.swapaxes(0, 1), strict=True):
        # Relative errors, over their standard deviations.
        trust = 1 / changes.std(0).clip(1e-3)
        design = features / mean * trust
        sizes = np.linalg.norm(design, axis=1).clip(1e-300)
        chosen = _shortest(design / sizes[:, None], trust)
        solver = np.linalg.pinv(design[chosen] / sizes[chosen, None]) / sizes[chosen]
        fitted = zip(chosen, trust @ solver, (changes * trust @ solver).std(0), strict=True)
        sums.append(Sum.of([Term(formulas[i], *own) for i, *own in fitted], mean, values))
    return sums


def _shortest(design: Array, target: Array) -> list[int]:
    """The rows to fit ``target`` with. Row 0 is the constant, and a misfit of 1 is enough."""
    gram, pull = design @ design.T, design @ target
    beyond = (pull - gram[0] * pull[0]) ** 2 / (1 + 1e-9 - gram[0] ** 2)
    rivals = sorted({0, *np.argsort(-beyond, kind="stable")[:_RIVALS].tolist()})
    options = []
    for size in range(1, min(_MOST, len(rivals)) + 1):
        sets = np.array(list(itertools.combinations(rivals, size)))
        weights = np.linalg.solve(
            gram[sets[..., None], sets[:, None]] + 1e-9 * np.eye(size), pull[sets, None]
        )
        misfits = (target @ target - (weights[..., 0] * pull[sets]).sum(1)) / len(target)
        options.append((max(misfits.min(), 1) * _BETTER**size, sets[misfits.argmin()].tolist()))
    return min(options)[1]
