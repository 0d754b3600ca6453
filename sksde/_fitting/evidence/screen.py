"""One output's log-likelihood as a least-squares problem, in which any feature is cheap to try."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..._numerics import blocks
from ..._numerics.arrays import Array
from ..._numerics.process import Process
from .likelihood import Expansion
from .regression import Quadratic, covariance_root


@dataclass(frozen=True)
class Screen:
    """``measure`` takes features (k, n) at the ``inputs`` to their effects (k, rows) and target.

    The information in their weights is the product of the effects with themselves.
    """

    inputs: Array
    measure: Callable[[Array], tuple[Array, Array]]

    @classmethod
    def of(cls, local: Expansion, output: int, joint: bool) -> Screen:
        """With the states integrated out and, if ``joint``, the other outputs' weights too."""
        layout, force, whitener = local.model.layout, local.model.drift.force, local.filter.whitener
        scores, increments, own = (
            local.smoothed.step_score[:, local.forced],
            local.increments,
            output,
        )
        inlet = whitener.inlet[:, :, local.forced]
        if not joint:
            whitener, own = whitener.restricted(layout.by_column[output]), 0
            inlet = whitener.inlet[:, :, layout.order - 1, None]
            scores, increments = scores[:, [output]], increments[:, [output]]
        present = whitener(blocks.apply(inlet, increments)[..., None])[:, 0]

        def measure(features: Array, channel: int = own) -> tuple[Array, Array]:
            integrals = np.ascontiguousarray(local.grid.integrate(features.T))
            effects = whitener(inlet[:, :, channel, None] * integrals[:, None]).T
            return effects, effects @ present + scores[:, channel] @ integrals

        screen, others = cls(local.inputs, measure), [j for j in range(inlet.shape[2]) if j != own]
        if not others:
            return screen
        white, priors = whitened_features(force, local.inputs), force.variances[others]
        parts = [measure(white[on], j) for j, on in zip(others, priors > 0, strict=True)]
        effects, target = map(np.concatenate, zip(*parts, strict=True))
        return screen.less(effects, target, priors[priors > 0])

    @classmethod
    def of_values(cls, inputs: Array, values: Array) -> Screen:
        """A plain fit to a function's ``values``."""
        return cls(inputs, lambda features: (features, features @ values))

    def less(self, effects: Array, target: Array, variances: Array) -> Screen:
        """With weights of these effects integrated out."""
        root = covariance_root(effects @ effects.T, variances)
        white, explained = root.T @ effects, target @ root
        shares, axes = np.linalg.eigh(white @ white.T)
        axes, shares = axes[:, shares > 1e-6], shares[shares > 1e-6].clip(max=1)
        white, explained = axes.T @ white, explained @ axes
        removed = white / (1 + np.sqrt(1 - shares))[:, None]

        def measure(features: Array) -> tuple[Array, Array]:
            own, own_target = self.measure(features)
            shared = own @ white.T
            return own - shared @ removed, own_target - shared @ explained

        return replace(self, measure=measure)


def whitened_features(process: Process, inputs: Array) -> Array:
    return process.basis.whiten(process.basis.features(inputs)).T


def quadratic_of(effects: Array, target: Array) -> Quadratic:
    return Quadratic((effects @ effects.T)[None], target[None], target[None])
