"""One output's log-likelihood as a least-squares problem, in which any feature is cheap to try."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..._numerics import blocks
from ..._numerics.arrays import Array
from ..._numerics.process import Process
from .likelihood import SLOPE_POINTS, Expansion
from .regression import Quadratic, covariance_root

_NUDGE = 1e-5  # slopes are differences, so that a feature needs only its values


@dataclass(frozen=True)
class Screen:
    """``measure`` takes features (k, n) at the ``inputs`` to their effects (k, rows) and target.

    The information in their weights is the product of the effects with themselves.
    """

    inputs: Array
    measure: Callable[[Array], tuple[Array, Array]]

    @classmethod
    def of(cls, local: Expansion, output: int, joint: bool) -> Screen:
        """With the states integrated out and, if ``joint``, the other outputs' weights too.

        The likelihood depends on the drift's slopes as well, so the inputs are the points of the
        expansion and then two sets of points that are nudged from those.
        """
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
        points, n = local.inputs, local.inputs.shape[1]

        def nudged(steps: Array, at: Array | slice = slice(None)) -> Array:
            moved = points[:, at].copy()
            moved[: steps.shape[1]] += _NUDGE * steps.T
            return moved

        def linear(features: Array, channel: int) -> tuple[Array, Array]:
            """Of features at the points, and then at those nudged along the Jacobian's score."""
            integrals = np.ascontiguousarray(local.grid.integrate(features[:, :n].T))
            effects = whitener(inlet[:, :, channel, None] * integrals[:, None]).T
            tilt = (features[:, n : 2 * n] - features[:, :n]).sum(1) / _NUDGE
            return effects, effects @ present + scores[:, channel] @ integrals + tilt

        tilts = local.smoothed.drift_score[1][:, local.forced, : force.basis.n_states]
        some, blurs = _blurs(local, output)
        inputs = np.hstack([points, nudged(tilts[:, output]), nudged(blurs, some)])

        jacobian = local.smoothed.links.jacobian[some, local.forced]
        present_slopes = (jacobian[:, output, : blurs.shape[1]] * blurs).sum(1)

        def measure(features: Array) -> tuple[Array, Array]:
            effects, target = linear(features, own)
            slopes = (features[:, 2 * n :] - features[:, some]) / _NUDGE
            return np.hstack([effects, slopes]), target + slopes @ present_slopes

        screen, others = cls(inputs, measure), [j for j in range(inlet.shape[2]) if j != own]
        if not others:
            return screen
        priors = force.variances[others]
        parts = [
            linear(whitened_features(force, np.hstack([points, nudged(tilts[:, j])]))[on], j)
            for j, on in zip(others, priors > 0, strict=True)
        ]
        effects, target = map(np.concatenate, zip(*parts, strict=True))
        return screen.less(np.pad(effects, [(0, 0), (0, len(some))]), target, priors[priors > 0])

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


def _blurs(local: Expansion, output: int) -> tuple[Array, Array]:
    """Some points, each with a step in one state: the slopes along them are measured to unit error.

    This is the information that `Expansion` adds for the log-determinants, on the states in turn.
    """
    some = np.arange(0, len(local.grid) - 1, len(local.grid) // SLOPE_POINTS + 1)
    of_links = blocks.diagonal(local.smoothed.step_score_covariance)[:, local.forced][:, output]
    precisions = (of_links * local.grid.steps**2).clip(0)
    shares = precisions[some + 1] / precisions[some + 1].sum().clip(1e-300)
    variances = blocks.diagonal(local.blur[some + 1]).clip(0) * (shares * precisions.sum())[:, None]
    n_states = variances.shape[1]
    return some, np.sqrt(n_states * variances) * np.eye(n_states)[np.arange(len(some)) % n_states]


def whitened_features(process: Process, inputs: Array) -> Array:
    return process.basis.whiten(process.basis.features(inputs)).T


def quadratic_of(effects: Array, target: Array) -> Quadratic:
    return Quadratic((effects @ effects.T)[None], target[None], target[None])
