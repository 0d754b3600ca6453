"""Last changes to the fitted drift, for what the top of the evidence is too sure of."""

from __future__ import annotations

from dataclasses import replace

from ..._inference.trajectory import Trajectory
from ..._model.learned import LearnedModel, with_force
from .assessment import pool_of
from .regression import Regression, best_monomials, regress
from .selection import entry_costs, hedge

_DOMINANT = 3.0  # mean square of the force, over the diffusion


def with_near_misses(
    model: LearnedModel, regression: Regression, trajectories: list[Trajectory]
) -> LearnedModel:
    """Let in the monomials that the drift's ``regression`` only just left out.

    Where the diffusion outweighs the drift, a missing term costs less than a spurious one.
    """
    force = model.drift.force
    strength = (force(pool_of(model, trajectories)) ** 2).mean()
    if strength < _DOMINANT * model.diffusion.q.variances.mean():
        return model
    quadratic, costs = regression.quadratic, entry_costs(force.basis, force.variances)
    variances = best_monomials(quadratic, force.basis, force.variances, costs, hedge)
    wider = regress(quadratic, force.basis, variances).process
    weights = force.weights + wider.weights - regression.process.weights
    return with_force(model, replace(wider, weights=weights))
