"""The start of a sequence that has a level of its own.

Its first row is a position plus that level. Positions lie where the training data's did, often on a
thin cycle, so what the first row is off that set is mostly level.
"""

from __future__ import annotations

import numpy as np
from scipy.special import softmax

from .._model.statespace import StateSpace
from .._numerics.arrays import Array
from .trajectory import Prior

_NEAR = 0.05  # a variance within which typical states count as neighbours, whatever the levels


def prior_near(model: StateSpace, nodes: Array, values: Array) -> Prior:
    """At ``nodes`` with these first ``values``: the moments of the typical states around each."""
    layout, start, typical = model.layout, model.start, model.start.typical
    assert typical is not None
    reach = 2 * (start.variance[layout["level"]] + model.observation.noise.variances) + _NEAR
    position, precision = typical[:, layout["position"]], ~np.isnan(values) / reach
    weights = softmax(
        (np.nan_to_num(values) * precision) @ position.T - precision @ position.T**2 / 2, axis=1
    )
    mean, covariance = (
        np.tile(start.mean, (len(nodes), 1)),
        np.tile(np.diag(start.variance), (len(nodes), 1, 1)),
    )
    moving = slice(layout.n_moving)
    mean[:, moving] = centre = weights @ typical
    squares = np.tensordot(weights, typical[:, :, None] * typical[:, None], 1)
    covariance[:, moving, moving] = (
        squares - centre[:, :, None] * centre[:, None] + _NEAR / 10 * np.eye(layout.n_moving)
    )
    return Prior(nodes, mean, covariance)
