"""Expectations under a standard normal distribution."""

from __future__ import annotations

from functools import cache

import numpy as np

from .arrays import Array


@cache
def normal_nodes() -> tuple[Array, Array]:
    """Gauss–Hermite points, and weights that add up to one."""
    points, weights = np.polynomial.hermite_e.hermegauss(15)
    return points, weights / weights.sum()
