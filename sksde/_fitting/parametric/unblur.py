"""A last correction of the estimates, for a drift that bends where the states are uncertain.

The Laplace likelihood sees the drift blurred by that uncertainty. That bias does not shrink with
more rows, so in a long series it outgrows the standard errors. The cure is a root of estimating
equations and not the maximum of anything, so it is sought from the maximum, with no line search.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ..._inference.curvature import Curvature
from ..._model.known.dynamics import ParametricDynamics
from ..._numerics.arrays import Array
from .ascent import newton_step
from .information import corrected
from .likelihood import Likelihood

_MAX_ITER = 12
_TOL = 2e-3
_STRAIGHT = 1e-3  # second derivatives this small are rounding


def unblur(top: Likelihood, progress: Callable[[str], None]) -> ParametricDynamics | None:
    """The corrected estimates, or None if there is nothing to correct or it does not settle."""
    recent: list[tuple[Array, Array]] = []
    with suppress(np.linalg.LinAlgError), np.errstate(all="ignore"):
        point = _bent(top, top.vector)
        assert point.curvature is not None
        if np.abs(point.curvature.turning).max() < _STRAIGHT:
            return None
        point = _bent(point, top.vector)
        # Along a curved ridge the steps can run off, which shows as a loss out of all proportion.
        promised = newton_step(point, point.information)[1]
        lowest = top.value - 1 - 5 * promised
        for _ in range(_MAX_ITER):
            progress("curvature")
            step, gain = newton_step(point, corrected(point.information, recent))
            if gain < _TOL:
                plain = replace(point, curvature=None).at(point.vector)
                return point.dynamics if plain.value > lowest else None
            following = _bent(point, np.clip(point.vector + step, *point.bounds))
            following = _bent(following, following.vector).anchored()
            recent = [*recent[-1:], (step, point.gradient - following.gradient)]
            point = following
    return None


def _bent(point: Likelihood, vector: Array) -> Likelihood:
    s = point.smoothed
    curvature = Curvature.of(s.model, replace(s.advanced(), uncertainty=s.uncertainty))
    return replace(point, curvature=curvature).at(vector)
