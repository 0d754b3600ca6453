"""With many states the weights are solved for one output at a time. This restores the coupling."""

from __future__ import annotations

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from ..._numerics.arrays import Array
from ..._numerics.process import Process
from .likelihood import Expansion


def coupled_weights(process: Process, gradient: Array, held: list[Expansion], rate: float) -> Array:
    """The joint Gauss–Newton weights, by conjugate gradients from those of ``process``.

    Its posterior is the preconditioner, and ``rate`` shortens the step as in `Quadratic.damped`.
    """
    basis, shape = process.basis, process.weights.shape
    precision = np.divide(1, process.variances, where=process.variances > 0, out=np.zeros(shape))

    def curvature(unit: Array) -> Array:
        change = process.deviations(unit[:, None])
        data = sum(local.information_times(basis, local.shifts(basis, change)) for local in held)
        return process.whitened(data / rate + precision * change[0])

    spent = sum(
        local.information_times(basis, local.change(basis, process.weights)) for local in held
    )
    left = process.whitened(gradient.reshape(shape) - spent / rate - precision * process.weights)
    operator = LinearOperator((process.rank,) * 2, curvature, dtype=float)
    unit = cg(operator, left, rtol=0.1, atol=0.3, maxiter=15)[0]
    return process.weights + process.deviations(unit[:, None])[0]
