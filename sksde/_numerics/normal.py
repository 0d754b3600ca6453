"""The normal distribution: its density, expectations and draws."""

from __future__ import annotations

from functools import cache

import numpy as np

from .arrays import Array


@cache
def normal_nodes() -> tuple[Array, Array]:
    """Gauss–Hermite points, and weights that add up to one."""
    points, weights = np.polynomial.hermite_e.hermegauss(15)
    return points, weights / weights.sum()


def normal_log_density(x: Array, mean: Array | float, variance: Array) -> Array:
    return -((x - mean) ** 2 / variance + np.log(2 * np.pi * variance)) / 2


def gain_of_own_variance(squares: Array) -> Array:
    """Log-likelihood gained by adding the likeliest variance to what has this squared z-score."""
    squares = squares.clip(1)
    return (squares - 1 - np.log(squares)) / 2


def antithetic(rng: np.random.Generator, shape: tuple[int, ...], axis: int = 0) -> Array:
    """Standard normal numbers, whose second half along ``axis`` is minus the first."""
    n = shape[axis]
    half = rng.standard_normal((*shape[:axis], (n + 1) // 2, *shape[axis + 1 :]))
    return np.concatenate([half, -half], axis)[(slice(None),) * axis + (slice(n),)]
