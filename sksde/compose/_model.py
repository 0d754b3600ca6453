"""A model of transformed states, seen from the original space."""

from __future__ import annotations

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import cast

import numpy as np

from .._numerics.arrays import Array
from .._numerics.sequences import Sequences
from .._prediction.predictive import Belief, Draws, Moments, Predictive, Simulator, Weights
from ._state_map import StateMap

_BLOCK = 4_000_000  # numbers in one working array
_STEP = 1e-6  # of finite differences, in standard deviations
_ROUNDING = 1e-9  # a smaller reconstruction error, in standard deviations, is none


class TransformedModel:
    """A `Predictive` by way of ``inner``, and a `Simulator` if that is one.

    An observation is the inverse transform of the inner model's, plus a Gaussian residual with the
    covariance of the reconstruction errors on ``data``.
    """

    def __init__(self, inner: Predictive, state_map: StateMap, data: Sequences) -> None:
        self.inner, self.map = inner, state_map
        states = state_map.forward(data.values)
        self.extent = np.nanmin(states, axis=0), np.nanmax(states, axis=0)
        self.residual_root = _root(data.values - state_map.backward(states), state_map.scale)
        self.residual_variance = (self.residual_root**2).sum(0)
        typical = state_map.forward(state_map.centre[None])
        self.noise = np.sqrt(self._spread(typical, inner.noise)[1][0] ** 2 + self.residual_variance)

    def around(self, inner: Predictive) -> TransformedModel:
        """The same transform around another model of the same states."""
        other = copy.copy(self)
        other.inner = inner
        return other

    @property
    def order(self) -> int:
        return cast(Simulator, self.inner).order

    def condition(self, data: Sequences, since: Belief | None = None) -> Belief:
        return self.inner.condition(self._encode(data), since)

    def belief_at(self, x: Array, velocity: Array | None, rows: Sequences) -> Belief:
        if velocity is not None:
            velocity = np.einsum("nij,nj->ni", self._jacobian(self.map.transform, x), velocity)
        return cast(Simulator, self.inner).belief_at(
            self.map.forward(x), velocity, self._encode(rows)
        )

    def sample(self, start: Belief, future: Sequences, n_paths: int, seed: int) -> Draws:
        return self._decode(self.inner.sample(start, self._encode(future), n_paths, seed), seed)

    def sample_given(self, data: Sequences, future: Sequences, n_paths: int, seed: int) -> Draws:
        draws = self.inner.sample_given(self._encode(data), self._encode(future), n_paths, seed)
        return self._decode(draws, seed)

    def moments(self, start: Belief, future: Sequences, n_paths: int, seed: int) -> Moments:
        """The moments of the inverted paths, which are not the inverted moments."""
        n_rows, future = len(future.times), self._encode(future)
        origin, total, squares = np.zeros((3, n_rows, len(self.map.labels)))
        group = max(1, _BLOCK // (n_rows * len(self.map.new_labels)))
        for done in range(0, n_paths, group):
            paths, samples = self.inner.sample(
                start, future, min(group, n_paths - done), seed + done
            )
            if not done:
                origin = self._backward(paths[0])
            size = max(1, _BLOCK // origin.size)
            # The noise and its mirror image cancel in the mean.
            for draws in (samples, 2 * paths - samples):
                for first in range(0, len(draws), size):
                    offsets = self._backward(draws[first : first + size]) - origin
                    total += offsets.sum(0)
                    squares += np.einsum("pij,pij->ij", offsets, offsets)
        mean = total / (2 * n_paths)
        variance = np.maximum(squares / (2 * n_paths) - mean**2, 0)
        return Moments(origin + mean, np.sqrt(variance + self.residual_variance))

    def smooth(self, data: Sequences, *, noisy: bool = False) -> Moments:
        mean, std = self._spread(*self.inner.smooth(self._encode(data), noisy=noisy))
        return Moments(mean, np.sqrt(std**2 + noisy * self.residual_variance))

    def residuals(self, data: Sequences) -> Array:
        """Of the transformed states, where the noise is Gaussian."""
        return self.inner.residuals(self._encode(data))

    def weights(self, data: Sequences) -> Weights:
        """A column counts no more than any transformed state that depends on it."""
        slopes = np.abs(
            self._jacobian(self.map.transform, self.map.centre[None])[0] * self.map.scale
        )
        depends, missing = slopes > 1e-6 * slopes.max(), np.isnan(data.values)
        least = (
            np.fmin.reduce(np.where(depends, part[..., None], 1), axis=1)
            for part in self.inner.weights(self._encode(data))
        )
        return Weights(*(np.where(missing, np.nan, part) for part in least))

    def log_densities(self, data: Sequences) -> Array:
        """The inner likelihood, the residual's, and the change of variables to both."""
        encoded, scale = self._encode(data), self.map.scale
        root = self.residual_root[: max(len(scale) - encoded.values.shape[1], 0)]
        whitening = np.linalg.pinv(root / scale) / scale[:, None]

        def coordinates(x: Array) -> Array:
            states = self.map.transform(x)
            return np.hstack([states, (x - self.map.backward(states)) @ whitening])

        shown = np.flatnonzero(encoded.has_values)
        owner, terms = data.owner, np.zeros(len(data.times))
        later = shown[1:][np.diff(owner[shown]) == 0]
        size = max(1, _BLOCK // len(scale) ** 2)
        for first in range(0, len(later), size):
            rows = later[first : first + size]
            x, whole = self.map.filled(data.values[rows]), ~np.isnan(data.values[rows]).any(1)
            counted = np.c_[~np.isnan(encoded.values[rows]), np.tile(whole[:, None], len(root))]
            jacobian = self._jacobian(coordinates, x) * counted[..., None]
            gram = jacobian @ jacobian.swapaxes(1, 2) + ~counted[..., None] * np.eye(len(counted.T))
            residuals = coordinates(x)[:, encoded.values.shape[1] :]
            misfit = whole * (residuals**2 + np.log(2 * np.pi)).sum(1)
            terms[rows] = (np.linalg.slogdet(gram)[1] - misfit) / 2
        return self.inner.log_densities(encoded) + terms

    def _encode(self, data: Sequences) -> Sequences:
        return replace(data, values=self.map.forward(data.values))

    def _decode(self, draws: Draws, seed: int) -> Draws:
        samples = self._backward(draws.samples)
        if len(root := self.residual_root):
            rng = np.random.default_rng([seed, 2])
            for sample in samples:
                sample += rng.standard_normal((len(sample), len(root))) @ root
        return Draws(self._backward(draws.paths), samples)

    def _backward(self, states: Array) -> Array:
        """States with no inverse, as Box-Cox has some, are held to the range of the data."""
        with np.errstate(all="ignore"):
            values = self.map.backward(states)
            if not np.isfinite(values).all():
                lost = ~np.isfinite(values).all(-1)
                values[lost] = self.map.backward(np.clip(states[lost], *self.extent))
                if not np.isfinite(values[lost]).all():
                    raise ValueError("The transformer's inverse is not finite within the data.")
        return values

    def _spread(self, mean: Array, std: Array) -> tuple[Array, Array]:
        """The inverse transform's moments for independent Gaussian states, to second order."""
        centre = self._backward(mean)
        bias, variance = np.zeros((2, *centre.shape))
        for axis in np.eye(mean.shape[1]):
            up, down = self._backward(mean + std * axis), self._backward(mean - std * axis)
            bias += (up + down) / 2 - centre
            variance += ((up - down) / 2) ** 2
        return centre + bias, np.sqrt(variance)

    def _jacobian(self, function: Callable[[Array], Array], x: Array) -> Array:
        """Of shape (rows, outputs, inputs). Steps go up, away from a logarithm's zero."""
        here, steps = function(x), _STEP * self.map.scale
        return np.stack([function(x + step) - here for step in np.diag(steps)], axis=-1) / steps


def _root(errors: Array, scale: Array) -> Array:
    """Rows ``R``, longest first, such that ``Rᵀ R`` is the second moment of ``errors``."""
    counts = np.maximum((~np.isnan(errors)).sum(0), 1)
    standard = np.nan_to_num(errors) / (scale * np.sqrt(counts))
    _, lengths, directions = np.linalg.svd(standard, full_matrices=False)
    return (lengths[:, None] * directions * scale)[lengths > _ROUNDING]
