"""How the diffusion varies with state and time: a gamma regression of the squared residuals."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..._model.covariance import Covariance
from ..._numerics import blocks
from ..._numerics.arrays import Array
from ..._numerics.basis import Basis
from ..._numerics.process import Process
from ..variances import Component, Residuals
from .regression import Quadratic, Regression

_LONGEST_STEP = 1.5  # in the log of a variance


@dataclass(frozen=True)
class ScaleScore:
    """Slope and Fisher information of the log-likelihood in each link's log variances."""

    inputs: Array  # (columns, links)
    slope: Array  # (links, channels)
    information: Array  # (links, channels)

    @classmethod
    def of(cls, residuals: Residuals, diffusion: Component, inputs: Array) -> ScaleScore:
        (scores, expected), q = diffusion.scores(residuals), diffusion.covariance.matrix
        squares = np.sum([score * (score @ q) for score in scores], axis=0)
        freedom = np.einsum("nij,ij->ni", expected, q)
        information = (freedom + blocks.diagonal(expected) * np.diag(q)).clip(0) / 4
        if diffusion.covariance.form == "scalar":
            squares, freedom = squares.sum(1, keepdims=True), freedom.sum(1, keepdims=True)
            information = freedom.clip(0) / 2
        # The overall level has its own update, so only the shape is left to fit here.
        level = squares.sum(0).clip(1e-12) / freedom.sum(0).clip(1e-12)
        slope = (squares / level - freedom) / 2
        # Tails heavier than Gaussian make each residual say less about its variance.
        dispersion = ((slope**2).sum(0) / information.sum(0).clip(1e-12)).clip(1)
        return cls(inputs, slope / dispersion, information / dispersion)

    def quadratic(self, basis: Basis, present: Process) -> Quadratic:
        white = basis.whiten(basis.features(self.inputs))
        information = np.array([(white.T * weight) @ white for weight in self.information.T])
        gradient = self.slope.T @ white
        return Quadratic(
            information, gradient + (self.information.T * present(self.inputs)) @ white, gradient
        )


def stepped(
    regression: Regression, old: Process, q: Covariance, pool: Array, rate: float
) -> tuple[Process, Covariance]:
    """A safe step from ``old`` towards the regression, with its constant term moved into ``q``."""
    change = np.abs(regression.process(pool) - old(pool)).max()
    new = regression.shortened(rate * min(1, _LONGEST_STEP / max(change, 1e-12)))
    constant, weights = new.basis.parts[-1].start, new.weights.copy()
    scale = np.exp(weights[:, constant].clip(-_LONGEST_STEP, _LONGEST_STEP) / 2)
    weights[:, constant] = 0
    return replace(new, weights=weights), replace(q, matrix=q.matrix * np.outer(scale, scale))
