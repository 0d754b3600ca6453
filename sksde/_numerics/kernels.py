"""Stationary kernels of unit variance. Inputs are (columns, n) and results (centres, n)."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from .arrays import Array


@dataclass(frozen=True)
class Kernel:
    """A function of the distance ``r`` between inputs, each column over its own scale.

    An angle counts by the chord between its two points on a circle, so the kernel is periodic.
    """

    centres: Array  # (centres, columns)
    scales: Array  # (columns,)
    # Of the columns that are angles: the radians in one unit.
    frequencies: dict[int, float] = field(default_factory=dict, kw_only=True)

    @cached_property
    def _in_plane(self) -> Kernel:
        scales = np.append(self.scales, self.scales[list(self.frequencies)])
        return Kernel(self._on_circles(self.centres.T).T, scales)

    def _on_circles(self, inputs: Array) -> Array:
        """Each angle as two coordinates, the second of which goes after all the columns."""
        angles, frequencies = (
            list(self.frequencies),
            np.array([*self.frequencies.values()])[:, None],
        )
        phases = frequencies * inputs[angles]
        lifted = np.vstack([inputs, (1 - np.cos(phases)) / frequencies])
        lifted[angles] = np.sin(phases) / frequencies
        return lifted

    @cached_property
    def _exponent(self) -> Array:
        z = self.centres / self.scales
        return np.column_stack([z / self.scales, -0.5 * (z**2).sum(1), np.full(len(z), -0.5)])

    def half_squares(self, inputs: Array) -> Array:
        """``-r² / 2``, by one matrix product."""
        if self.frequencies:
            return self._in_plane.half_squares(self._on_circles(inputs))
        lifted = np.empty((len(inputs) + 2, inputs.shape[1]), inputs.dtype)
        lifted[:-2], lifted[-2] = inputs, 1
        lifted[-1] = self.scales**-2.0 @ inputs**2
        return self._exponent.astype(inputs.dtype, copy=False) @ lifted

    def offsets(self, inputs: Array, n_columns: int) -> Array:
        """``centre - input``, or its sine, in the first columns: (columns, centres, n)."""
        offsets = self.centres.T[:n_columns, :, None] - inputs[:n_columns, None]
        for j, frequency in self.frequencies.items():
            offsets[j] = np.sin(frequency * offsets[j]) / frequency
        return offsets

    def __call__(self, inputs: Array) -> Array:
        raise NotImplementedError

    def slope(self, inputs: Array, values: Array) -> Array:
        """``-k'(r) / r``, given the kernel's ``values``."""
        raise NotImplementedError

    def gradient(self, inputs: Array, values: Array, n_columns: int) -> Array:
        """Derivatives in the first columns, shaped (columns, centres, n)."""
        gradient = self.offsets(inputs, n_columns)
        gradient *= self.slope(inputs, values)
        gradient *= self.scales[:n_columns, None, None] ** -2.0
        return gradient

    def slopes(self, inputs: Array, values: Array, coefficients: Array, n_columns: int) -> Array:
        """``coefficients @ gradient``, without that large array."""
        if self.frequencies or isinstance(self, SpectralMixture):
            return coefficients @ self.gradient(inputs, values, n_columns)
        slope, centres = self.slope(inputs, values), self.centres.T[:n_columns, None]
        slopes = (coefficients * centres) @ slope - inputs[:n_columns, None] * (
            coefficients @ slope
        )
        return slopes * self.scales[:n_columns, None, None] ** -2.0

    def pull_back(self, inputs: Array, values: Array, cotangent: Array, n_columns: int) -> Array:
        """Gradient of ``sum(cotangent * values)`` in the first columns."""
        if self.frequencies or isinstance(self, SpectralMixture):
            return np.einsum("jmn,mn->jn", self.gradient(inputs, values, n_columns), cotangent)
        weighted = cotangent * self.slope(inputs, values)
        centres = self.centres.T[:n_columns].astype(inputs.dtype)
        pulled = centres @ weighted - inputs[:n_columns] * weighted.sum(0)
        pulled *= self.scales[:n_columns, None] ** -2.0
        return pulled


class SquaredExponential(Kernel):
    """``exp(-r² / 2)``."""

    def __call__(self, inputs: Array) -> Array:
        exponent = self.half_squares(inputs)
        return np.exp(exponent, out=exponent)

    def slope(self, inputs: Array, values: Array) -> Array:
        return values


class Matern(Kernel):
    """``(1 + s + s² / 3) exp(-s)`` with ``s = √5 r``: Matérn 5/2, twice differentiable."""

    def _distance(self, inputs: Array) -> Array:
        return np.sqrt((-10 * self.half_squares(inputs)).clip(0))

    def __call__(self, inputs: Array) -> Array:
        s = self._distance(inputs)
        return (1 + s + s**2 / 3) * np.exp(-s)

    def slope(self, inputs: Array, values: Array) -> Array:
        s = self._distance(inputs)
        return 5 / 3 * (1 + s) / (1 + s + s**2 / 3) * values


@dataclass(frozen=True)
class SpectralMixture(Kernel):
    """``exp(-r² / 2) (1 + Σ cos(τ[j] / wavelengths[j])) / (1 + J)`` for the difference ``τ``.

    Its spectrum is a mixture of Gaussians: one at zero, and a pair on each of the first J axes.
    """

    wavelengths: Array  # per radian

    def _parts(self, inputs: Array) -> tuple[Array, Array]:
        n_waves = len(self.wavelengths)
        envelope = np.exp(self.half_squares(inputs)) / (1 + n_waves)
        return envelope, self.offsets(inputs, n_waves) / self.wavelengths[:, None, None]

    def __call__(self, inputs: Array) -> Array:
        envelope, phases = self._parts(inputs)
        return envelope * (1 + np.cos(phases).sum(0))

    def slope(self, inputs: Array, values: Array) -> Array:
        return values

    def gradient(self, inputs: Array, values: Array, n_columns: int) -> Array:
        envelope, phases = self._parts(inputs)
        waves = envelope * np.sin(phases[:n_columns]) / self.wavelengths[:n_columns, None, None]
        return super().gradient(inputs, values, n_columns) + waves
