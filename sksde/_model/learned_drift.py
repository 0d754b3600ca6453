"""A drift whose force is a Gaussian process."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._numerics import blocks
from .._numerics.arrays import Array
from .._numerics.basis import PotentialBasis
from .._numerics.path_functions import PathFunctions
from .._numerics.process import Process
from .extrapolation import SPREAD, Extrapolation, stretch
from .inputs import Inputs
from .layout import Layout
from .observation import PathFunction


@dataclass(frozen=True)
class LearnedDrift:
    """``force`` is the rate of change of the positions or, if there are any, of the velocities."""

    layout: Layout
    inputs: Inputs
    force: Process
    extrapolation: Extrapolation | None = None

    def __call__(self, x: Array, t: Array, u: Array) -> Array:
        inputs = self.inputs(x, t, u)
        force = self.force(inputs)
        if self.extrapolation and (past := self._overshoot(inputs)) is not None:
            force = self._outside(force, inputs, past)
        return self._whole(x, force.T)

    def linearise(self, x: Array, t: Array, u: Array) -> tuple[Array, Array]:
        inputs, layout = self.inputs(x, t, u), self.layout
        force, slopes = self.force.linearise(inputs)
        if self.extrapolation and (past := self._overshoot(inputs)) is not None:
            slopes += self.extrapolation.pull_slopes(
                past
            )  # near enough without those of the excess
            force = self._outside(force, inputs, past)
        if layout.size == layout.n_positions:
            return force.T, slopes.T
        jacobian = np.zeros((layout.size, layout.size, len(x))).T
        jacobian[:, layout.forced, : layout.n_moving] = slopes.T
        if "velocity" in layout:
            blocks.diagonal(jacobian[:, layout["position"], layout["velocity"]])[:] = 1
        drift = self._whole(x, force.T)
        if "tempo" in layout:
            jacobian *= np.exp(x[:, layout["tempo"], None])
            jacobian[:, :, layout["tempo"]] = drift[..., None]
        return drift, jacobian

    def covariance(self, x: Array, t: Array, u: Array) -> Array:
        inputs, layout = self.inputs(x, t, u), self.layout
        whole = np.zeros((len(x), layout.size, layout.size))
        covariance = whole[:, layout.forced, layout.forced]
        covariance += self.force.covariance(inputs)
        if (unseen := self._unseen(inputs, self.force.basis.features(inputs))) is not None:
            blocks.diagonal(covariance)[:] += unseen.T
        if self.extrapolation and (past := self._overshoot(inputs)) is not None:
            pull = self.extrapolation.pull(past).T
            covariance += blocks.outer(pull, pull) * SPREAD**2 / 3
        return whole

    def draw(self, n_paths: int, seed: int) -> PathFunction:
        rng = np.random.default_rng([seed, 0])
        forces = PathFunctions(self.force, n_paths, rng)
        bias = rng.standard_normal((self.layout.n_positions, n_paths, 1))
        factors = rng.uniform(1 - SPREAD, 1 + SPREAD, n_paths)

        def drift(x: Array, t: Array, u: Array) -> Array:
            inputs = self.inputs(x, t, u)
            features = forces.features(inputs)
            # With the outputs first, like the terms added: NumPy is slow along a short last axis.
            force = np.ascontiguousarray(forces(features).transpose(2, 0, 1))
            if (unseen := self._unseen(inputs, features)) is not None:
                force += np.sqrt(unseen).reshape(force.shape) * bias
            if self.extrapolation and (past := self._overshoot(inputs)) is not None:
                flat, out = force.reshape(len(force), -1), np.flatnonzero(past.any(0))
                mean, past = self.force.coefficients @ features[:, out], past[:, out]
                deviation = flat[:, out] - mean
                deviation = self.extrapolation.shrunk(deviation, past)
                own = factors[out // x.shape[1]]
                flat[:, out] = deviation + self._outside(mean, inputs[:, out], past, own)
            return self._whole(x, force.transpose(1, 2, 0))

        return drift

    def potential(self, x: Array, t: Array, u: Array) -> Array:
        """Of a curl-free drift: its gradient times the basis's coupling is the drift."""
        basis, inputs = self.force.basis, self.inputs(x, t, u)
        assert isinstance(basis, PotentialBasis)
        potential = basis.potentials(inputs, self.force.weights)[0]
        if self.extrapolation and (past := self._overshoot(inputs)) is not None:
            stiffness = np.diag(self.extrapolation.stiffness) / np.diag(basis.coupling[..., 0])
            potential += stiffness @ stretch(past[: len(stiffness)]) ** 2 / 2
        return potential

    def _outside(
        self, force: Array, inputs: Array, past: Array, factor: Array | float = 1
    ) -> Array:
        assert self.extrapolation is not None
        return (
            force
            - self.extrapolation.excess(force, inputs, past)
            + factor * self.extrapolation.pull(past)
        )

    def _overshoot(self, inputs: Array) -> Array | None:
        return None if self.extrapolation is None else self.extrapolation.box.overshoot(inputs)

    def _unseen(self, inputs: Array, features: Array) -> Array | None:
        """Variance of the force beyond that of its weights, (forced, n), if there is any."""
        if self.extrapolation is None:
            return None
        return self.extrapolation.variance(self.force.basis.nearness(inputs, features))

    def _whole(self, x: Array, force: Array) -> Array:
        layout = self.layout
        if layout.size == layout.n_positions:
            return force
        drift = np.zeros_like(x)
        drift[..., layout.forced] = force
        if "velocity" in layout:
            drift[..., layout["position"]] = x[..., layout["velocity"]]
        return drift * np.exp(x[..., layout["tempo"]]) if "tempo" in layout else drift
