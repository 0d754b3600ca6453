"""The log-likelihood of a stretch of data, expanded to second order in the drift's weights."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from ..._inference.curvature import Curvature
from ..._inference.filtering import Filter, Whitener
from ..._inference.outliers import reweighed
from ..._inference.smoothing import smooth
from ..._inference.trajectory import Trajectory
from ..._model.learned import LearnedModel
from ..._numerics import blocks
from ..._numerics.arrays import Array
from ..._numerics.basis import Basis
from .regression import Quadratic

_LARGE = 400_000  # numbers in the weights' effects on the data
_SETTLED = 0.15  # a move of the states this small leaves the linearisation good
_MAX_CURVED = 4  # columns, past which second derivatives cost more than the rest of a step
SLOPE_POINTS, _SLOPES = 400, 8000  # the most points, and slopes at them, that stand for all


def allows_for_curvature(model: LearnedModel) -> bool:
    return model.layout.n_positions <= _MAX_CURVED


class Expansion:
    """The model linearised along one trajectory. With ``reweigh`` its tails are found anew."""

    def __init__(
        self, model: LearnedModel, trajectory: Trajectory, *, reweigh: bool = False
    ) -> None:
        curved, settle = (
            allows_for_curvature(model),
            partial(smooth, model, max_iter=6, tol=_SETTLED),
        )
        fresh = trajectory.uncertainty is None and model.drift.force.weights.any()
        if reweigh or (fresh and curved):
            first = settle(trajectory)
            for _ in range(4 * reweigh):
                if (inflation := reweighed(first, masked=True)) is None:
                    break
                first = settle(replace(first.advanced(), inflation=inflation))
            trajectory = replace(
                first.advanced(),
                anchor=Filter(first).mean if model.diffusion.varies else None,
                uncertainty=first.uncertainty if curved else None,
            )
        self.smoothed = settle(trajectory, Curvature.of(model, trajectory))
        self.model, self.grid, self.trajectory = model, trajectory.grid, self.smoothed.trajectory
        self.forced = model.layout.forced
        self.inputs = model.drift.inputs(*self.smoothed.links.points)
        self._integrals: dict[int, tuple[Basis, Array]] = {}

    @cached_property
    def filter(self) -> Filter:
        return Filter(self.smoothed)

    @cached_property
    def increments(self) -> Array:
        """What the present force adds to the forced states over each link."""
        return self.grid.integrate(self.smoothed.links.drift[:, self.forced])

    def integrals(self, basis: Basis, features: Array | None = None) -> Array:
        """The features integrated over each link, (features, links)."""
        if id(basis) not in self._integrals:
            features = basis.features(self.inputs) if features is None else features
            self._integrals[id(basis)] = basis, self.grid.integrate(features.T).T
        return self._integrals[id(basis)][1]

    def quadratic(self, basis: Basis, joint: bool) -> Quadratic:
        """For the weights of any basis: all outputs in one block, or each in its own."""
        features, layout = basis.features(self.inputs), self.model.layout
        in_drift, in_jacobian = (score[:, self.forced] for score in self.smoothed.drift_score)
        slopes = basis.gradient(self.inputs, features)
        tilt = (slopes @ np.ascontiguousarray(in_jacobian.transpose(2, 0, 1)[: len(slopes)])).sum(0)
        gradient = basis.collect((features @ in_drift + tilt).T)

        white, whitener = basis.whiten(self.integrals(basis, features)), self.filter.whitener
        if joint:
            parts = [_information(whitener, self.forced, basis, white, self.increments)]
        else:
            own_force = slice(layout.order - 1, layout.order)
            parts = [
                _information(whitener.restricted(own), own_force, basis, white, increments[:, None])
                for own, increments in zip(layout.by_column, self.increments.T, strict=True)
            ]
        information, present = map(np.array, zip(*parts, strict=True))
        gradient = gradient.reshape(present.shape)
        self._add_slope_information(basis, slopes, information, present)
        return Quadratic(information, present + gradient, gradient)

    @cached_property
    def blur(self) -> Array:
        """Covariance of the moving states within each link."""
        smoothed, moving = self.smoothed, slice(self.model.layout.n_moving)
        step = smoothed.links.covariance * self.grid.linked[:, None, None]
        if self.trajectory.inflation is not None:
            blocks.diagonal(step)[:] -= self.trajectory.inflation.steps
        return (blocks.previous(smoothed.covariance) + step / 4)[:, moving, moving]

    def _add_slope_information(
        self, basis: Basis, slopes: Array, information: Array, present: Array
    ) -> None:
        """Add the curvature of the log-determinants, which come in through the drift's slopes.

        It is about what the slopes would be measured to if the states varied by their blur. Left
        out, rough features seem to gain evidence from what is only noise in that gradient.
        """
        stride = len(self.grid) // min(SLOPE_POINTS, _SLOPES // len(slopes)) + 1
        forced = self.forced
        starts, some = slice(0, len(self.grid) - 1, stride), slice(1, None, stride)
        of_links = self.smoothed.step_score_covariance[:, forced, forced]
        precision = np.einsum("n,nij->ij", self.grid.steps**2, of_links)
        own = (blocks.diagonal(of_links[some]) * self.grid.steps[some, None] ** 2).clip(0)
        shares, blur = (own / own.sum(0).clip(1e-300)).mean(1), self.blur[some]
        slopes, now = (
            slopes[..., starts],
            self.smoothed.links.jacobian[starts, forced, : len(slopes)].T,
        )
        if len(information) == 1 and self.model.diffusion.q.form == "full":
            root = blocks.symmetric_root(blur * shares[:, None, None])
            slopes, now = (np.einsum("nkj,jfn->kfn", root, part) for part in (slopes, now))
        else:
            root = np.sqrt(blocks.diagonal(blur).T.clip(0) * shares)[:, None]
            slopes, now, precision = slopes * root, now * root, np.diag(np.diag(precision).clip(0))
        slopes, now = (part.swapaxes(0, 1).reshape(part.shape[1], -1) for part in (slopes, now))
        present += basis.collect(precision @ now @ slopes.T).reshape(present.shape)
        basis.add_information(information, slopes @ slopes.T, precision)

    def shifts(self, basis: Basis, weights: Array) -> Array:
        """What (columns, channels, size) weights add to each link: (links, states, columns)."""
        coefficients = basis.expand(weights)
        forced = self.integrals(basis).T @ coefficients.T.reshape(coefficients.shape[2], -1)
        shifts = np.zeros((*self.smoothed.around.shape, len(weights)))
        shifts[:, self.forced] = forced.reshape(len(forced), -1, len(weights))
        return shifts

    def change(self, basis: Basis, weights: Array) -> Array:
        """The shift (links, states, 1) from the present force to the one with these weights."""
        shifts = self.shifts(basis, weights[None])
        shifts[:, self.forced, 0] -= self.increments
        return shifts

    def information_times(self, basis: Basis, shifts: Array) -> Array:
        """How much the gradient in the weights falls under one shift, with all outputs coupled."""
        score = self.smoothed.respond(shifts).step_score[:, self.forced, 0]
        return -basis.collect((self.integrals(basis) @ score).T)


def _information(
    whitener: Whitener, forced: slice, basis: Basis, white: Array, increments: Array
) -> tuple[Array, Array]:
    """The weights' information, and its product with the present force."""
    inlet = whitener.inlet[:, :, forced]
    present = whitener(blocks.apply(inlet, increments)[..., None])
    # Single precision is three times as fast here, and only shapes the step: the gradient is exact.
    kind = np.float32 if inlet[0].size * white.size > _LARGE else float
    effects = whitener(basis.design(white.astype(kind), inlet.astype(kind))).astype(float)
    return effects.T @ effects, present[:, 0] @ effects
