"""MaRS: the theta whose samples have the least maximum mean discrepancy from the data's."""

from __future__ import annotations

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.spatial.distance import cdist

from ..._fitting.progress import Progress
from ..._numerics.arrays import Array
from .slope_matching import Samples


def minimise_mmd(samples: Samples, max_iter: int, progress: Progress) -> tuple[Array, int, bool]:
    """The bandwidth is the median distance at the start. Were it to follow the misfit, the loss
    would be flat far from the optimum."""
    width = 2 * np.median(cdist(samples.data, samples.model, "sqeuclidean"))
    scale = np.linalg.norm(samples.natural_axes(np.ones(len(samples.theta), bool)), axis=1)
    scale[scale == 0] = 1
    n_values, parameters = samples.data.shape[1], samples.parameters

    def objective(change: Array) -> tuple[float, Array]:
        progress("maximum mean discrepancy")
        value, gradient = discrepancy(
            samples.data, samples.at(samples.theta + scale * change), width
        )
        return n_values * value, n_values * scale * samples.gradient(gradient)

    fit = minimize(
        objective,
        np.zeros(len(scale)),
        jac=True,
        method="L-BFGS-B",
        bounds=Bounds(
            *((bound - samples.theta) / scale for bound in (parameters.lower, parameters.upper))
        ),
        options={"maxiter": max_iter, "ftol": 1e-13, "gtol": 1e-4},
    )
    return (
        parameters.clip(samples.theta + scale * fit.x),
        fit.nit,
        fit.status == 0 or np.abs(fit.jac).max() < 1e-2,
    )


def discrepancy(data: Array, model: Array, width: float) -> tuple[float, Array]:
    """MMD² under the kernel ``1 / (1 + r² / width)``, and its gradient in ``model``.

    The term of the data with themselves is constant, and left out.
    """
    own, cross = (1 / (1 + cdist(model, other, "sqeuclidean") / width) for other in (model, data))
    # Sample i mirrors sample i + n/2, so that pair is no more independent than i with itself.
    n = len(model)
    own[np.arange(n), np.arange(n)] = own[np.arange(n), np.arange(n) - n // 2] = 0
    own_weight, cross_weight = own**2 / (n * (n - 2)), cross**2 / cross.size
    gradient = (cross_weight.sum(1) - own_weight.sum(1))[:, None] * model
    gradient += own_weight @ model - cross_weight @ data
    return own.sum() / (n * (n - 2)) - 2 * cross.mean(), 4 / width * gradient
