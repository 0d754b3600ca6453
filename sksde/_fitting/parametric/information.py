"""Information matrices whose unknowns have very different scales, and may be undetermined."""

from __future__ import annotations

import numpy as np

from ..._numerics.arrays import Array

FLAT = 1e-10  # relative curvature under which the data say nothing about a direction


def spectrum(information: Array) -> tuple[Array, Array, Array]:
    """Eigenvalues and eigenvectors once the diagonal is scaled to one, and that scale."""
    scale = np.sqrt(np.diag(information).clip(0))
    scale[scale == 0] = 1
    levels, axes = np.linalg.eigh(information / np.outer(scale, scale))
    return levels, axes, scale


def corrected(information: Array, recent: list[tuple[Array, Array]]) -> Array:
    """BFGS updates, for the curvature of the log-determinants that the information leaves out."""
    for step, change in recent:
        expected = information @ step
        if step @ change > 0.1 * (step @ expected) > 0:
            information = (
                information
                + np.outer(change, change) / (step @ change)
                - np.outer(expected, expected) / (step @ expected)
            )
    return information


def covariance_root(information: Array) -> tuple[Array, Array]:
    """A root of the covariance, and which unknowns take part in a flat direction.

    Flat directions get no spread, since they change no forecast.
    """
    levels, axes, scale = spectrum(information)
    kept = levels > FLAT
    # The symmetric root, because the signs of eigenvectors would make draws depend on units.
    root = axes[:, kept] / np.sqrt(levels[kept]) @ axes[:, kept].T / scale[:, None]
    return root, (axes[:, ~kept] ** 2).sum(1) > 1e-6
