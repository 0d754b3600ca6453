"""Kernels over time for the smooth part of a path, with their derivatives."""

from __future__ import annotations

from typing import Protocol

import autograd.numpy as anp
import numpy as np

from ..._numerics.arrays import Array


class TimeKernel(Protocol):
    """Times count from the start of a window."""

    name: str

    def value(self, s: Array, t: Array, *shape: Array) -> Array:
        """``k(s, t)``, which autograd can differentiate in ``shape``."""

    def derivatives(self, s: Array, t: Array, *shape: Array) -> tuple[Array, Array]:
        """``dk/ds`` and ``d²k/ds dt``."""

    def search(self, span: float, step: float) -> tuple[Array, Array]:
        """Starts, (starts, parameters), and bounds, (parameters, 2), for windows of this size."""


class SquaredExponential:
    """``variance exp(-(s - t)² / 2 length²)``."""

    name = "rbf"

    def value(self, s: Array, t: Array, *shape: Array) -> Array:
        variance, length = shape
        return variance * anp.exp((s - t) ** 2 * (-0.5 / length**2))

    def derivatives(self, s: Array, t: Array, *shape: Array) -> tuple[Array, Array]:
        value, curvature = self.value(s, t, *shape), shape[1] ** -2
        return (t - s) * curvature * value, (1 - (s - t) ** 2 * curvature) * curvature * value

    def search(self, span: float, step: float) -> tuple[Array, Array]:
        lengths = step * (span / step) ** np.array([0.35, 0.7])
        return np.c_[np.ones(2), lengths], np.array([[1e-2, 100], [step, 10 * span]])


class Sigmoid:
    """``variance arcsin((a + b s t) / sqrt((1 + a + b s²)(1 + a + b t²)))``."""

    name = "sigmoid"

    def value(self, s: Array, t: Array, *shape: Array) -> Array:
        variance, a, b = shape
        scales = (1 + a + b * s**2) ** -0.5 * (1 + a + b * t**2) ** -0.5
        return variance * anp.arcsin((a + b * (s * t)) * scales)

    def derivatives(self, s: Array, t: Array, *shape: Array) -> tuple[Array, Array]:
        variance, a, b = shape
        inner, p, q = a + b * s * t, 1 + a + b * s**2, 1 + a + b * t**2
        root = np.sqrt(p * q - inner**2)
        return variance * b * (t * p - s * inner) / (p * root), variance * b * (1 + 2 * a) / root**3

    def search(self, span: float, step: float) -> tuple[Array, Array]:
        starts = np.array([[1, 1, 12], [1, 10, 500]]) / [1, 1, span**2]
        return starts, np.array([[1e-2, 100], [1e-3, 100], [1e-2 / span**2, 1 / step**2]])


TIME_KERNELS: dict[str, TimeKernel] = {k.name: k for k in (SquaredExponential(), Sigmoid())}
