"""What the drift's second derivatives add to a linearised model.

Linearising ignores that the states are uncertain where the drift bends. A fit then learns the drift
blurred by that uncertainty: by a fifth, for a double well under moderate noise.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._numerics import blocks
from .._numerics.arrays import Array
from .._numerics.dynamics import Dynamics
from .grid import Grid

_WIDEST = 0.25  # variance of a state past which a quadratic no longer describes the drift


@dataclass(frozen=True)
class Uncertainty:
    """What an earlier linearisation of the same grid found."""

    covariance: Array  # of the states, at the nodes
    in_jacobian: Array  # gradient of the log-likelihood in the Jacobian, at the grid's points


@dataclass(frozen=True)
class Curvature:
    offset: Array  # (points, states) the drift's mean over the states, less its value at theirs
    tilt: Array  # (nodes, states) the log-determinants' gradient, which moves the mode to the mean
    turning: Array  # (points, states, states) the Jacobian's rate of change along the flow

    @classmethod
    def of(cls, dynamics: Dynamics, grid: Grid, states: Array, known: Uncertainty) -> Curvature:
        x, t, u = grid.points(states)
        nodes = grid.points(np.arange(len(grid)))[0]
        variances = blocks.diagonal(known.covariance)
        shrink = np.sqrt(_WIDEST / np.maximum(variances, _WIDEST))
        covariance = known.covariance * blocks.outer(shrink, shrink)
        covariance = covariance if len(nodes) == len(grid) else covariance[nodes]
        drift, jacobian = dynamics.linearise(x, t, u)
        offset, turning = np.zeros_like(drift), np.zeros_like(jacobian)
        tilt, nudge = np.empty(states.shape), 1e-5
        for j, step in enumerate(nudge * np.eye(x.shape[1])):
            change = (dynamics.linearise(x + step, t, u)[1] - jacobian) / nudge
            offset += blocks.apply(change, covariance[:, j]) / 2
            turning += change * drift[:, j, None, None]
            tilt[:, j] = np.bincount(nodes, np.einsum("nij,nij->n", change, known.in_jacobian))
        # A correction that would move a state by more than its uncertainty is no longer one.
        reach = 1 / np.sqrt(variances.clip(1e-12))
        return cls(offset, tilt.clip(-reach, reach), turning)
