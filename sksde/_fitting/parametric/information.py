"""Information matrices whose unknowns have very different scales, and may be undetermined."""

from __future__ import annotations

import numpy as np

from ..._numerics.arrays import Array
from ..variances import bounded_newton

FLAT = 1e-9  # relative curvature under which the data say nothing about a direction


def spectrum(information: Array) -> tuple[Array, Array, Array]:
    """Eigenvalues and eigenvectors once the diagonal is scaled to one, and that scale."""
    scale = np.sqrt(np.diag(information).clip(0))
    scale[scale == 0] = 1
    levels, axes = np.linalg.eigh(information / np.outer(scale, scale))
    return levels, axes, scale


def covariance_root(information: Array) -> tuple[Array, Array]:
    """A root of the covariance, and which unknowns take part in a flat direction.

    Flat directions get no spread, since they change no forecast.
    """
    levels, axes, scale = spectrum(information)
    kept = levels > FLAT
    # The symmetric root, because the signs of eigenvectors would make draws depend on units.
    root = axes[:, kept] / np.sqrt(levels[kept]) @ axes[:, kept].T / scale[:, None]
    return root, (axes[:, ~kept] ** 2).sum(1) > 1e-4


def newton_step(gradient: Array, information: Array, least: Array, most: Array) -> Array:
    """The maximum of the quadratic within the bounds. It does not move along a flat direction."""
    levels, axes, scale = spectrum(information)
    kept = levels > FLAT
    slope = axes[:, kept] @ (gradient / scale @ axes[:, kept])
    curvature = axes * levels.clip(10 * FLAT) @ axes.T
    return (bounded_newton(slope, curvature, least * scale, most * scale) / scale).clip(least, most)


def with_correlations_under(most: float, shared: Array, root: Array) -> Array:
    """The information that whitened unknowns share with others, whose covariance has this root."""
    left, correlations, _ = np.linalg.svd(shared @ root, full_matrices=False)
    return left * (most / np.maximum(correlations, most)) @ left.T @ shared
