"""A model of transformed states, seen from the original space."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._numerics.arrays import Array
from .._numerics.dynamics import States
from .._numerics.sequences import Sequences
from .._prediction.fitted import Fitted
from .._prediction.query import Query
from ._state_map import StateMap

_BLOCK = 4_000_000  # numbers in one working array
_STEP = 1e-6  # of finite differences, in standard deviations
_ROUNDING = 1e-9  # a smaller reconstruction error, in standard deviations, is none


class TransformedModel:
    """Answers what `Fitted` does about forecasts, by way of ``inner``.

    An observation is the inverse transform of the inner model's, plus a Gaussian residual with the
    covariance of the reconstruction errors on ``data``.
    """

    def __init__(self, inner: Fitted, state_map: StateMap, data: Sequences) -> None:
        self.inner, self.map, self.order = inner, state_map, inner.order
        states = state_map.forward(data.values)
        self.extent = np.nanmin(states, axis=0), np.nanmax(states, axis=0)
        self.residual_root = _root(data.values - state_map.backward(states), state_map.scale)
        self.residual_variance = (self.residual_root**2).sum(0)
        typical = state_map.forward(state_map.centre[None])
        self.noise = np.sqrt(self._spread(typical, inner.noise)[1][0] ** 2 + self.residual_variance)

    def encode(self, data: Sequences) -> Sequences:
        return replace(data, values=self.map.forward(data.values))

    def decode(self, paths: Array, samples: Array, seed: int) -> tuple[Array, Array]:
        samples = self._backward(samples)
        if len(root := self.residual_root):
            rng = np.random.default_rng([seed, 2])
            for sample in samples:
                sample += rng.standard_normal((len(sample), len(root))) @ root
        return self._backward(paths), samples

    def final_states(self, data: Sequences) -> States:
        return self.inner.final_states(self.encode(data))

    def exact_states(self, x: Array, t: Array, u: Array, velocity: Array | None) -> States:
        if velocity is not None:
            velocity = np.einsum("nij,nj->ni", self._jacobian(self.map.transform, x), velocity)
        return self.inner.exact_states(self.map.forward(x), t, u, velocity)

    def paths(
        self, start: States, future: Sequences, n_paths: int, seed: int
    ) -> tuple[Array, Array]:
        return self.decode(*self.inner.paths(start, future, n_paths, seed), seed)

    def moments(
        self, start: States, future: Sequences, n_paths: int, seed: int
    ) -> tuple[Array, Array]:
        """The moments of the inverted paths, which are not the inverted moments."""
        n_rows = len(future.times)
        origin, total, squares = np.zeros((3, n_rows, len(self.map.labels)))
        group = max(1, _BLOCK // (n_rows * len(self.map.new_labels)))
        for done in range(0, n_paths, group):
            paths, samples = self.inner.paths(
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
        return origin + mean, np.sqrt(variance + self.residual_variance)

    def smooth(self, data: Sequences) -> tuple[Array, Array]:
        return self._spread(*self.inner.smooth(self.encode(data)))

    def log_likelihood(self, data: Sequences) -> Array:
        """The inner likelihood, the residual's, and the change of variables to both."""
        encoded, scale = self.encode(data), self.map.scale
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
        return self.inner.log_likelihood(encoded) + np.bincount(owner, terms, len(data))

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


@dataclass(frozen=True)
class TransformedQuery(Query):
    """Draws the smoothed rows in the transformed space too, so that all keep to its range."""

    def draws(self, model: Any, n_paths: int, seed: int) -> tuple[Array, Array]:
        inner = replace(self, known=model.encode(self.known))
        return model.decode(*Query.draws(inner, model.inner, n_paths, seed), seed)


def _root(errors: Array, scale: Array) -> Array:
    """Rows ``R``, longest first, such that ``Rᵀ R`` is the second moment of ``errors``."""
    counts = np.maximum((~np.isnan(errors)).sum(0), 1)
    standard = np.nan_to_num(errors) / (scale * np.sqrt(counts))
    _, lengths, directions = np.linalg.svd(standard, full_matrices=False)
    return (lengths[:, None] * directions * scale)[lengths > _ROUNDING]
