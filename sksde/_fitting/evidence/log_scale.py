"""How the diffusion varies with state and time: a gamma regression of the squared residuals."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..._model.learned_diffusion import LearnedDiffusion
from ..._numerics import blocks
from ..._numerics.arrays import Array
from ..._numerics.basis import Basis
from ..._numerics.process import Process
from ..variances import Component, Residuals
from .regression import Quadratic, Regression

_LONGEST_STEP = 1.5  # in the log of a variance


@dataclass(frozen=True)
class ScaleScore:
    """Slope and Fisher information of the log-likelihood in each link's log scale or shear."""

    inputs: Array  # (columns, links)
    slope: Array  # (links, channels)
    information: Array  # (links, channels)

    @classmethod
    def of(
        cls, residuals: Residuals, diffusion: Component, inputs: Array, factor: Array | None
    ) -> dict[str, ScaleScore]:
        """For the log scale and, if each link's ``factor`` is given, for the shear."""
        (scores, expected), q = diffusion.scores(residuals), diffusion.covariance.matrix
        squares = np.sum([score * (score @ q) for score in scores], axis=0)
        freedom = np.einsum("nij,ij->ni", expected, q)
        information = (freedom + blocks.diagonal(expected) * np.diag(q)).clip(0) / 4
        if diffusion.covariance.form == "scalar":
            squares, freedom = squares.sum(1, keepdims=True), freedom.sum(1, keepdims=True)
            information = freedom.clip(0) / 2
        # The overall level has its own update, so only the shape is left to fit here.
        level = squares.sum(0).clip(1e-12) / freedom.sum(0).clip(1e-12)
        found = {"log_scale": cls._tempered(inputs, (squares / level - freedom) / 2, information)}
        if factor is not None:
            rows, columns = np.tril_indices(len(q), -1)
            back, ahead = (
                blocks.transpose(blocks.invert(factor)),
                blocks.diagonal(factor)[..., None] * q,
            )
            excess = sum(blocks.outer(score, score) for score in scores) - expected
            slope = blocks.multiply(blocks.multiply(back, excess), blocks.transpose(ahead))
            taker, giver = (blocks.diagonal(blocks.sandwich(a, expected)) for a in (back, ahead))
            information = (taker[:, rows] * giver[:, columns]).clip(0)
            slope = slope[:, rows, columns]
            slope -= information * slope.sum(0) / information.sum(0).clip(1e-12)
            found["shear"] = cls._tempered(inputs, slope, information)
        return found

    @classmethod
    def _tempered(cls, inputs: Array, slope: Array, information: Array) -> ScaleScore:
        """Tails heavier than Gaussian make each residual say less about its variance."""
        dispersion = ((slope**2).sum(0) / information.sum(0).clip(1e-12)).clip(1)
        return cls(inputs, slope / dispersion, information / dispersion)

    def quadratic(self, basis: Basis, present: Process) -> Quadratic:
        white = basis.whiten(basis.features(self.inputs))
        information = np.array([(white.T * weight) @ white for weight in self.information.T])
        gradient = self.slope.T @ white
        return Quadratic(
            information, gradient + (self.information.T * present(self.inputs)) @ white, gradient
        )


def stepped(regression: Regression, old: Process, pool: Array, rate: float) -> Process:
    """A safe step from ``old`` towards the regression."""
    change = np.abs(regression.process(pool) - old(pool)).max()
    return regression.shortened(rate * min(1, _LONGEST_STEP / max(change, 1e-12)))


def with_log_scale(diffusion: LearnedDiffusion, new: Process) -> LearnedDiffusion:
    """Its constant term is moved into ``q``."""
    constant, weights, q = new.basis.parts[-1].start, new.weights.copy(), diffusion.q
    scale = np.exp(weights[:, constant].clip(-_LONGEST_STEP, _LONGEST_STEP) / 2)
    weights[:, constant] = 0
    q = replace(q, matrix=q.matrix * np.outer(scale, scale))
    return replace(diffusion, log_scale=replace(new, weights=weights), q=q)
