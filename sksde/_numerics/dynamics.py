"""What smoothing, simulation and scoring know about a model.

The model is the Itô equation ``dx = f(x, t, u) dt + G(x, t, u) dW`` in standard units. Its first
``len(noise)`` states are observed with Gaussian noise; any others (velocities) are hidden.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from .arrays import Array


class Field(Protocol):
    """One equation per path, for the integrator.

    ``x`` is (paths, n, states), ``t`` is (n,) and ``u`` is (n, controls).
    """

    def drift(self, x: Array, t: Array, u: Array) -> Array:
        """``f``, shaped like ``x``."""

    def kick(self, x: Array, t: Array, u: Array, increments: Array) -> Array:
        """``G dW`` for Brownian increments shaped like ``x``.

        Points that all paths share may come as (1, n, states), and increments that all points
        share as (paths, 1, states). The result then only broadcasts to (paths, n, states).
        """


class Dynamics(Protocol):
    """A fitted model. ``x`` is (n, states), ``t`` and ``h`` are (n,), ``u`` is (n, controls)."""

    @property
    def noise(self) -> Array:
        """Variance of the observation noise, one per observed state."""

    @property
    def forecast_noise(self) -> Array:
        """Variance of observations around a simulated path: the noise, and what paths miss."""

    @property
    def start_prior(self) -> tuple[Array, Array]:
        """Mean and variance of each state, for those that a sequence's first row does not show."""

    @property
    def max_step(self) -> float:
        """The longest time step that resolves the drift."""

    @property
    def corrector(self) -> bool:
        """Whether a step averages the drift at both its ends, or is a plain Euler step."""

    def drift(self, x: Array, t: Array, u: Array) -> Array:
        """The estimate of ``f``, (n, states)."""

    def linearise(self, x: Array, t: Array, u: Array) -> tuple[Array, Array]:
        """``f`` and its Jacobian ``df_i/dx_j``, (n, states, states)."""

    def drift_covariance(self, x: Array, t: Array, u: Array) -> Array:
        """Posterior covariance of ``f``, (n, states, states)."""

    def diffusion(self, x: Array, t: Array, u: Array) -> Array:
        """``G Gᵀ``, (n, states, states)."""

    def step_covariance(self, x: Array, t: Array, u: Array, h: Array) -> Array:
        """Positive definite covariance of the trapezoid residual of a step ``h`` from ``x``."""

    def draw(self, n_paths: int, rng: np.random.Generator) -> Field:
        """One equation per path, drawn from the posterior."""


@dataclass(frozen=True)
class States:
    """A Gaussian belief about the state of each of several sequences, in standard units."""

    times: Array  # (sequences,)
    mean: Array  # (sequences, states)
    covariance: Array  # (sequences, states, states)
    controls: Array  # (sequences, controls), which hold from ``times`` on
