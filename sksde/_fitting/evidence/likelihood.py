"""The log-likelihood of a stretch of data, expanded to second order in the drift's weights."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from ..._inference.curvature import Curvature, Uncertainty
from ..._inference.filtering import Filter, Whitener
from ..._inference.grid import Grid
from ..._inference.outliers import without_outliers
from ..._inference.smoothing import smooth
from ..._model.gp_dynamics import GPDynamics
from ..._numerics import blocks
from ..._numerics.arrays import Array
from ..._numerics.basis import Basis
from .regression import Quadratic

_SETTLED = 0.15  # a move of the states this small leaves the linearisation good
_SCREENINGS = 4
_MAX_BENT = 4  # states, past which second derivatives cost more than the rest of a step
_SLOPE_POINTS = 400


@dataclass(frozen=True)
class Track:
    """A chunk of the grid with the latest estimate of its states."""

    grid: Grid
    states: Array
    anchor: Array | None = None
    uncertainty: Uncertainty | None = None

    def points(self, stride: int = 1) -> tuple[Array, Array, Array]:
        return self.states[::stride], self.grid.times[::stride], self.grid.controls[::stride]


def bends(dynamics: GPDynamics) -> bool:
    """Whether the drift's second derivatives are worth their cost."""
    return len(dynamics.q) <= _MAX_BENT


class Local:
    """The dynamics linearised along one track."""

    def __init__(self, dynamics: GPDynamics, track: Track, *, screen: bool = False) -> None:
        grid, bent = track.grid, bends(dynamics)
        settle = partial(smooth, dynamics, max_iter=6, tol=_SETTLED)
        fresh = track.uncertainty is None and dynamics.force.weights.any()
        if screen or (fresh and bent):
            first = settle(grid, track.states, track.anchor)
            for _ in range(_SCREENINGS * screen):
                if not (cleaned := without_outliers(first, fitting=True)):
                    break
                grid, first = cleaned, settle(cleaned, first.mean, track.anchor)
            anchor = None if dynamics.log_scale is None else Filter(first).mean
            track = Track(grid, first.mean, anchor, first.uncertainty if bent else None)
        curvature = None
        if bent and track.uncertainty:
            curvature = Curvature.of(dynamics, grid, track.states, track.uncertainty)
        self.smoothed = smoothed = settle(grid, track.states, track.anchor, curvature=curvature)
        self.dynamics, self.grid = dynamics, grid
        self.track = replace(track, states=smoothed.around)
        self.n_forced = len(dynamics.q)
        self._inputs = dynamics.inputs(*grid.points(smoothed.around))
        self._integrals: dict[int, tuple[Basis, Array]] = {}

    @cached_property
    def filter(self) -> Filter:
        return Filter(self.smoothed)

    @cached_property
    def pushes(self) -> Array:
        """What the present force adds to the forced states over each link."""
        return self.grid.integrate(self.smoothed.drift[:, -self.n_forced :])

    def integrals(self, basis: Basis, features: Array | None = None) -> Array:
        """The features integrated over each link, (features, links)."""
        if id(basis) not in self._integrals:
            features = basis.features(self._inputs) if features is None else features
            self._integrals[id(basis)] = basis, self.grid.integrate(features.T).T
        return self._integrals[id(basis)][1]

    def quadratic(self, basis: Basis, joint: bool) -> Quadratic:
        """For the weights of any basis: all outputs in one block, or each in its own."""
        features, d = basis.features(self._inputs), self.n_forced
        in_drift, in_jacobian = self.smoothed.drift_score
        slopes = basis.gradient(self._inputs, features)
        tilt = (slopes @ np.ascontiguousarray(in_jacobian[:, -d:].transpose(2, 0, 1))).sum(0)
        gradient = basis.collect((features @ in_drift[:, -d:] + tilt).T)

        # Node k is reached by link k - 1; the first row is a stand-in that the inlet zeroes.
        links = np.arange(-1, len(self.grid) - 1)
        white, pushes = basis.whiten(self.integrals(basis, features))[links], self.pushes[links]
        whitener = self.filter.whitener
        if joint:
            parts = [_information(whitener, basis, white, pushes)]
        else:
            states = np.arange(in_drift.shape[1]).reshape(-1, d).T
            parts = [
                _information(whitener.restricted(own), basis, white, pushes[:, [output]])
                for output, own in enumerate(states)
            ]
        information, present = map(np.array, zip(*parts, strict=True))
        gradient = gradient.reshape(present.shape)
        self._add_slope_information(basis, slopes, information, present)
        return Quadratic(information, present + gradient, gradient)

    @cached_property
    def blur(self) -> Array:
        """Variance of the states within each link around the track, (links, states)."""
        smoothed = self.smoothed
        own, step = smoothed.covariance[:-1], smoothed.step_covariance
        return blocks.diagonal(own) + blocks.diagonal(step) * self.grid.linked[:, None] / 4

    @cached_property
    def _slope_precision(self) -> Array:
        """What each link tells of the force, alone or as part of a stretch that errs together."""
        d, steps, smoothed = self.n_forced, self.grid.steps[:, None], self.smoothed
        alone = blocks.diagonal(smoothed.step_pull_covariance)[:, -d:] * steps
        shifts = np.zeros((*smoothed.residual.shape, 1))
        shifts[:, -d:, 0] = steps
        together = np.abs(smoothed.respond(shifts)[1][:, -d:, 0])
        return steps * np.maximum(alone, together / 2)

    def _add_slope_information(
        self, basis: Basis, slopes: Array, information: Array, present: Array
    ) -> None:
        """Add the curvature of the log-determinants, which come in through the drift's slopes.

        It is about what the slopes would be measured to if the states varied by their blur. Left
        out, rough features seem to gain evidence from what is only noise in that gradient.
        """
        d, n_links = self.n_forced, len(self.grid) - 1
        some = slice(0, n_links, n_links // _SLOPE_POINTS + 1)
        precision = self._slope_precision
        totals = precision.sum(0)
        shares = precision[some] @ (1 / precision[some].sum(0).clip(1e-300)) / d
        root = np.sqrt(self.blur[some].T.clip(0) * shares)
        flat = (slopes[..., some] * root[:, None]).swapaxes(0, 1).reshape(slopes.shape[1], -1)
        now = self.smoothed.jacobian[some, -d:].transpose(1, 2, 0) * root
        carried = basis.collect(totals[:, None] * (now.reshape(d, -1) @ flat.T))
        present += carried.reshape(present.shape)
        basis.add_information(information, flat @ flat.T, totals)

    def shifts(self, basis: Basis, weights: Array) -> Array:
        """What (columns, channels, size) weights add to each link: (links, states, columns)."""
        coefficients = basis.expand(weights)
        forced = self.integrals(basis).T @ coefficients.T.reshape(coefficients.shape[2], -1)
        shifts = np.zeros((len(forced), self.smoothed.around.shape[1], len(weights)))
        shifts[:, -self.n_forced :] = forced.reshape(len(forced), self.n_forced, -1)
        return shifts

    def change(self, basis: Basis, weights: Array) -> Array:
        """The shift (links, states, 1) from the present force to the one with these weights."""
        shifts = self.shifts(basis, weights[None])
        shifts[:, -self.n_forced :, 0] -= self.pushes
        return shifts

    def resistance(self, basis: Basis, shifts: Array) -> Array:
        """How much the gradient in the weights falls under one shift, with all outputs coupled."""
        pull = self.smoothed.respond(shifts)[1][:, -self.n_forced :, 0]
        return -basis.collect((self.integrals(basis) @ pull).T)


def _information(
    whitener: Whitener, basis: Basis, white: Array, pushes: Array
) -> tuple[Array, Array]:
    """The weights' information, and its product with the present force."""
    inlet = whitener.inlet[:, :, -pushes.shape[1] :]
    effects = whitener.whiten(whitener.propagate(basis.design(white, inlet)))
    present = whitener.whiten(whitener.propagate(blocks.apply(inlet, pushes)[..., None]))
    return effects.T @ effects, present[:, 0] @ effects
