"""Last changes to the fitted drift, for what the top of the evidence is too sure of."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..._inference.trajectory import Trajectory
from ..._model.learned import LearnedModel, with_force
from .assessment import pool_of
from .regression import Regression, best_monomials, regress
from .selection import entry_costs, hedge

_MOST_UNDONE = 0.6  # share of the damping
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


def less_damped(model: LearnedModel, trajectories: list[Trajectory]) -> LearnedModel:
    """Undo the excess of damping that fitting a series to its own past brings.

    Over a time ``T`` a rate of return ``λ`` comes out too high by about ``4 / T``, which is twice
    its variance over itself. On a short series that makes forecasts too narrow.
    """
    force, pool = model.drift.force, pool_of(model, trajectories)
    slopes = force.basis.gradient(pool, force.basis.features(pool))[-model.layout.n_positions :]
    in_weights = force.basis.collect(slopes.mean(2))
    damping = -float(np.vdot(in_weights, force.weights))
    white = force.whitened(in_weights)
    if damping <= 0 or (variance := white @ white) < 1e-12:
        return model
    excess = min(2 * variance / damping, _MOST_UNDONE * damping)
    weights = force.weights + force.deviations(white[:, None])[0] * excess / variance
    return with_force(model, replace(force, weights=weights))
