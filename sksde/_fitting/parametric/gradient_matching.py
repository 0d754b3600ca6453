"""A first estimate of theta, by least squares between the equation and the data's slopes."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy.optimize import least_squares

from ..._model.known.parameters import Parameters
from ..._numerics.arrays import Array

_N_STARTS = 15


def starting_points(parameters: Parameters, count: int = _N_STARTS) -> Array:
    """The user's start, a tenth of it, ten times it, then starts scattered between those."""
    powers = np.random.default_rng(0).uniform(-1.2, 1.2, (count, len(parameters.start)))
    powers[_N_STARTS::2] /= 2
    powers[:3] = [[0], [-1], [1]]
    return parameters.clip(parameters.start * 10**powers)


def match_gradients(misfit: Callable[[Array], Array], parameters: Parameters) -> Array:
    """Minimise the sum of squares of ``misfit``, which maps a batch of thetas to residuals.

    Other starts guard against a poor one. They win only by a margin, so that among equivalent
    optima the one nearest the user's start is kept.
    """
    size = parameters.size

    def residuals(scaled: Array) -> Array:
        return misfit(scaled[None] * size).ravel().clip(-1e50, 1e50)

    def jacobian(scaled: Array) -> Array:
        return parameters.differentiate(misfit, scaled * size).reshape(len(size), -1).T * size

    best, lowest, costs = parameters.start, np.inf, []
    # A parameter of the diffusion alone must keep its start.
    nearby = parameters.clip(best + size / 7)
    matters = jacobian(best / size).any(0) | jacobian(nearby / size).any(0)
    for start in np.where(matters, starting_points(parameters), best) / size:
        if not np.isfinite(residuals(start)).all():
            continue
        with np.errstate(all="ignore"):
            fit = least_squares(
                residuals,
                start,
                jacobian,
                bounds=(parameters.lower / size, parameters.upper / size),
                x_scale="jac",
                ftol=1e-6,
                gtol=1e-12,
                max_nfev=60,
            )
        if fit.cost < 0.99 * lowest:
            best, lowest = np.where(matters, fit.x * size, best), fit.cost
        costs.append(fit.cost)
        if len(costs) == 3 and max(costs) <= 1.001 * lowest:
            break
    return parameters.clip(best)
