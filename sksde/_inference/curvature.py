"""What the drift's second derivatives add to a linearised model.

Linearising ignores that the states are uncertain where the drift bends. A fit then learns the drift
blurred by that uncertainty: by a fifth, for a double well under moderate noise.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._model.statespace import StateSpace
from .._numerics import blocks
from .._numerics.arrays import Array
from .trajectory import Trajectory

_WIDEST = 0.25  # variance of a state past which a quadratic no longer describes the drift


@dataclass(frozen=True)
class Curvature:
    offset: Array  # (points, states) the drift's mean over the states, less its value at theirs
    tilt: Array  # (nodes, states) the log-determinants' gradient, which moves the mode to the mean
    turning: Array  # (points, states, states) the Jacobian's rate of change along the flow

    @classmethod
    def of(cls, model: StateSpace, trajectory: Trajectory) -> Curvature | None:
        if (known := trajectory.uncertainty) is None:
            return None
        grid, states = trajectory.grid, trajectory.states
        x, t, u = grid.points(states, trajectory.after_events(model.events))
        nodes = grid.points(np.arange(len(grid)))[0]
        variances = blocks.diagonal(known.covariance)
        shrink = np.sqrt(_WIDEST / np.maximum(variances, _WIDEST))
        covariance = known.covariance * blocks.outer(shrink, shrink)
        covariance = covariance if len(nodes) == len(grid) else covariance[nodes]
        drift, jacobian = model.drift.linearise(x, t, u)
        offset, turning = np.zeros_like(drift), np.zeros_like(jacobian)
        tilt, nudge = np.zeros(states.shape), 1e-5
        for j, step in enumerate(nudge * np.eye(model.layout.n_moving, x.shape[1])):
            change = (model.drift.linearise(x + step, t, u)[1] - jacobian) / nudge
            offset += blocks.apply(change, covariance[:, j]) / 2
            turning += change * drift[:, j, None, None]
            tilt[:, j] = np.bincount(nodes, np.einsum("nij,nij->n", change, known.in_jacobian))
        # A correction that would move a state by more than its uncertainty is no longer one.
        reach = 1 / np.sqrt(variances.clip(1e-12))
        return cls(offset, tilt.clip(-reach, reach), turning)
