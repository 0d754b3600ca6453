"""The gradients of a family of potentials that is as rich as a cloud of points can pin down."""

from __future__ import annotations

import numpy as np

from ..._numerics.angles import Angles
from ..._numerics.arrays import Array
from ..._numerics.inducing import farthest_points
from ..._numerics.kernels import SquaredExponential
from ..._numerics.monomials import Monomials, products

VALUES_EACH = 20  # coordinates of points for each function, so that none can follow single points
_CENTRES = 100
_DEGREE = 4  # that of a cubic force's potential


def gradients(x: Array, turns: dict[int, float]) -> Array:
    """At the points ``x``, (n, states, functions). A potential must be periodic in an angle."""
    angles, nudges = Angles(turns), 1e-6 * np.eye(x.shape[1])[:, None]
    slopes = (angles.on_circles(x + nudges) - angles.on_circles(x - nudges)) / 2e-6
    return slopes.swapaxes(0, 1) @ _in_space(angles.on_circles(x), x.size // VALUES_EACH)


def _in_space(x: Array, most: int) -> Array:
    """Those of monomials and of Gaussian bumps."""
    d, scale = x.shape[1], x.std(0)
    x = (x - x.mean(0)) / scale
    terms = products(range(d), 2, mixed=True)
    powers = sorted({*terms, *products(range(d), _DEGREE, mixed=False)})
    for richer in powers, products(range(d), _DEGREE, mixed=True):
        terms = richer if len(richer) <= most else terms
    centres = x[farthest_points(x, int(np.clip(most - len(terms), 1, _CENTRES)))]
    spacing = 5 * len(centres) ** (-1 / d)  # the cloud is about five standard deviations wide
    parts = Monomials.of(terms), SquaredExponential(centres, np.full(d, spacing * d**0.5 / 2))
    slopes = np.concatenate([part.gradient(x.T, part(x.T), d) for part in parts], axis=1)
    return slopes.transpose(2, 0, 1) / scale[:, None]
