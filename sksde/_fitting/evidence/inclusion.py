"""Uncertainty about which monomials belong, which the best selection alone would leave out."""

from __future__ import annotations

from dataclasses import replace

from ..._inference.trajectory import Trajectory
from ..._model.learned import LearnedModel, with_force
from .assessment import pool_of
from .regression import Regression, best_monomials, regress
from .selection import averaged, entry_costs

_DOMINANT = 3.0  # mean square of the force, over the diffusion


def with_likely_terms(
    model: LearnedModel, regression: Regression, trajectories: list[Trajectory]
) -> LearnedModel:
    """With the monomials that ``regression`` only just left out, as far as each may belong.

    Where the diffusion outweighs the drift, a missing term costs less than a spurious one.
    """
    force = model.drift.force
    strength = (force(pool_of(model, trajectories)) ** 2).mean()
    if strength < _DOMINANT * model.diffusion.q.variances.mean():
        return model
    quadratic, costs = regression.quadratic, entry_costs(force.basis, force.variances)
    variances = best_monomials(quadratic, force.basis, force.variances, costs, averaged)
    wider = regress(quadratic, force.basis, variances).process
    weights = force.weights + wider.weights - regression.process.weights
    return with_force(model, replace(wider, weights=weights))
