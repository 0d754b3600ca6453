"""Dynamics whose drift and log-diffusion are Gaussian processes."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._numerics import blocks
from .._numerics.arrays import Array
from .._numerics.basis import PotentialBasis
from .._numerics.process import Process
from .outskirts import SPREAD, Outskirts, stretch

N_HARMONICS = 3
_JITTER = 1e-10  # on a step's variance, so that the shortest steps keep the chain well conditioned
_START_VARIANCE = 4.0


@dataclass(frozen=True)
class Inputs:
    """The columns that the processes see: states, controls, then time and seasons if they count."""

    n_states: int
    n_controls: int
    timed: bool
    frequency: float  # of the season, in radians; zero if there is none

    @property
    def time_column(self) -> int:
        return self.n_states + self.n_controls

    @property
    def season_columns(self) -> range:
        """Cosine and sine of each harmonic in turn."""
        start = self.time_column + self.timed
        return range(start, start + (2 * N_HARMONICS if self.frequency else 0))

    def __call__(self, x: Array, t: Array, u: Array) -> Array:
        """(columns, points), for ``x`` (..., n, states), ``t`` (n,) and ``u`` (n, controls)."""
        seasons = self.season_columns
        columns = np.empty((seasons.stop, x.size // self.n_states), x.dtype)
        columns[: self.n_states] = x.reshape(-1, self.n_states).T
        if seasons.stop > self.n_states and len(t):
            known = columns.reshape(seasons.stop, -1, len(t))
            known[self.n_states : self.time_column] = u.T[:, None]
            if self.timed:
                known[self.time_column] = t
            if seasons:
                phases = self.frequency * np.arange(1, N_HARMONICS + 1)[:, None, None] * t
                known[seasons.start :: 2], known[seasons.start + 1 :: 2] = (
                    np.cos(phases),
                    np.sin(phases),
                )
        return columns


@dataclass(frozen=True)
class GPDynamics:
    """``force`` is the drift, or for order 2 the acceleration; the states are then (x, velocity).

    The forced states have the diffusion ``S q S``, where ``log S² = log_scale``. An ODE keeps ``q``
    as slack for smoothing, and is simulated without it.
    """

    inputs: Inputs
    force: Process
    q: Array  # (forced, forced)
    noise: Array  # (forced,)
    stochastic: bool
    log_scale: Process | None = None  # one output for all forced states, or one for each
    level_doubt: Array | float = 0.0  # standard deviation of the log of the diffusion's level
    misfit: Array | float = 0.0  # variance of what forecasts miss beyond the noise
    outskirts: Outskirts | None = None
    max_step: float = 0.25
    scale_range: tuple[float, float] = (-15.0, 15.0)  # of log_scale
    corrector = True

    @property
    def order(self) -> int:
        return self.inputs.n_states // len(self.q)

    @property
    def forecast_noise(self) -> Array:
        return self.noise + self.misfit

    @property
    def start_prior(self) -> tuple[Array, Array]:
        return np.zeros(self.inputs.n_states), np.full(self.inputs.n_states, _START_VARIANCE)

    @cached_property
    def root(self) -> Array:
        """A root of the simulated ``q``."""
        return np.linalg.cholesky(self.q) * self.stochastic

    def overshoot(self, inputs: Array) -> Array | None:
        return None if self.outskirts is None else self.outskirts.box.overshoot(inputs)

    def doubt(self, inputs: Array, features: Array) -> Array | None:
        """Variance of the force beyond that of its weights, (forced, n), if there is any."""
        nearness = self.force.basis.nearness(inputs, features)
        return None if self.outskirts is None else self.outskirts.variance(nearness)

    def potential(self, x: Array, t: Array, u: Array) -> Array:
        """Of a curl-free drift: its gradient times the basis's coupling is the drift."""
        basis, inputs = self.force.basis, self.inputs(x, t, u)
        assert isinstance(basis, PotentialBasis)
        potential = basis.potentials(inputs, self.force.weights)[0]
        if self.outskirts and (past := self.overshoot(inputs)) is not None:
            stiffness = np.diag(self.outskirts.spring) / np.diag(basis.coupling[..., 0])
            potential += stiffness @ stretch(past[: x.shape[1]]) ** 2 / 2
        return potential

    def with_velocity(self, x: Array, force: Array) -> Array:
        """The whole drift, from the force shaped like the forced part of ``x``."""
        return force if self.order == 1 else np.concatenate([x[..., len(self.q) :], force], -1)

    def drift(self, x: Array, t: Array, u: Array) -> Array:
        inputs = self.inputs(x, t, u)
        force = self.force(inputs)
        if self.outskirts and (past := self.overshoot(inputs)) is not None:
            force += self.outskirts.pull(past) - self.outskirts.excess(force, inputs, past)
        return self.with_velocity(x, force.T)

    def linearise(self, x: Array, t: Array, u: Array) -> tuple[Array, Array]:
        inputs = self.inputs(x, t, u)
        force, slopes = self.force.linearise(inputs)
        if self.outskirts and (past := self.overshoot(inputs)) is not None:
            force += self.outskirts.pull(past) - self.outskirts.excess(force, inputs, past)
            slopes += self.outskirts.pull_slopes(past)  # near enough without those of the excess
        if self.order == 2:
            kinematic = np.eye(x.shape[1], len(self.q), -len(self.q))[..., None]
            slopes = np.concatenate([np.broadcast_to(kinematic, slopes.shape), slopes], axis=1)
        return self.with_velocity(x, force.T), slopes.T

    def drift_covariance(self, x: Array, t: Array, u: Array) -> Array:
        inputs = self.inputs(x, t, u)
        covariance = self.force.covariance(inputs)
        if (doubt := self.doubt(inputs, self.force.basis.features(inputs))) is not None:
            blocks.diagonal(covariance)[:] += doubt.T
        if self.outskirts and (past := self.overshoot(inputs)) is not None:
            pull = self.outskirts.pull(past).T
            covariance += blocks.outer(pull, pull) * SPREAD**2 / 3
        return self._on_forced(covariance)

    def _on_forced(self, covariance: Array) -> Array:
        free = self.inputs.n_states - len(self.q)
        return np.pad(covariance, [(0, 0), (free, 0), (free, 0)])

    def bounded_scale(self, log_scale: Array) -> Array:
        return np.exp(
            np.minimum(np.maximum(log_scale, self.scale_range[0]), self.scale_range[1]) / 2
        )

    def scale(self, x: Array, t: Array, u: Array) -> Array:
        """``S``, (n, forced)."""
        scale = np.ones((len(self.q), len(x)))
        if self.log_scale is not None:
            scale *= self.bounded_scale(self.log_scale(self.inputs(x, t, u)))
        return scale.T

    def diffusion(self, x: Array, t: Array, u: Array) -> Array:
        scale = self.scale(x, t, u)
        return self._on_forced(blocks.outer(scale, scale) * (self.q * self.stochastic))

    def step_scale(self, x: Array, t: Array, u: Array, h: Array) -> Array:
        """What each state's residual is scaled by, (n, states).

        A position's residual is the integral of a Brownian bridge in its velocity: it has the
        variance ``q h³ / 12`` and is independent of the velocity's own.
        """
        forced = self.scale(x, t, u) * np.sqrt(h)[:, None]
        if self.order == 1:
            return forced
        return np.concatenate([forced * (h[:, None] / np.sqrt(12)), forced], axis=1)

    def step_covariance(self, x: Array, t: Array, u: Array, h: Array) -> Array:
        scale = self.step_scale(x, t, u, h)
        covariance = blocks.outer(scale, scale)
        covariance *= self.q if self.order == 1 else np.kron(np.eye(2), self.q)
        blocks.diagonal(covariance)[:] += _JITTER
        return covariance

    def draw(self, n_paths: int, rng: np.random.Generator) -> GPField:
        return GPField(self, n_paths, rng)


class _PathFunctions:
    """A function of its own for each path, drawn from a process."""

    def __init__(self, process: Process, n_paths: int, rng: np.random.Generator) -> None:
        self.features = process.basis.features
        self.by_path = np.ascontiguousarray(process.draw(n_paths, rng).swapaxes(1, 2))
        self.by_output = np.ascontiguousarray(self.by_path.T)

    def at_shared_points(self, features: Array) -> Array:
        """(paths, n, outputs), where every path is at the same ``n`` points."""
        return np.tensordot(self.by_output, features, (1, 0)).transpose(1, 2, 0)

    def __call__(self, features: Array) -> Array:
        """(paths, n, outputs)."""
        n_paths = len(self.by_path)
        if features.shape[1] == n_paths:  # one point a path is too little for a BLAS call each
            return np.einsum("ofp,fp->op", self.by_output, features).T[:, None]
        return features.reshape(len(features), n_paths, -1).transpose(1, 2, 0) @ self.by_path


class GPField:
    """One equation per path, drawn from the posterior of a `GPDynamics`."""

    def __init__(self, dynamics: GPDynamics, n_paths: int, rng: np.random.Generator) -> None:
        self.dynamics, shape = dynamics, (n_paths, 1, len(dynamics.q))
        self.force = _PathFunctions(dynamics.force, n_paths, rng)
        self.log_scale = dynamics.log_scale and _PathFunctions(dynamics.log_scale, n_paths, rng)
        self.bias = rng.standard_normal(shape).transpose(2, 0, 1).copy()
        self.pull = rng.uniform(1 - SPREAD, 1 + SPREAD, (n_paths, 1))
        doubt = np.asarray(dynamics.level_doubt)
        self.level = np.exp(doubt * rng.standard_normal((n_paths, 1, doubt.size)))

    def drift(self, x: Array, t: Array, u: Array) -> Array:
        dynamics = self.dynamics
        inputs = dynamics.inputs(x, t, u)
        features = self.force.features(inputs)
        # With the outputs first, like the terms added to it: NumPy is slow along a short last axis.
        force = np.ascontiguousarray(self.force(features).transpose(2, 0, 1))
        if dynamics.outskirts and (past := dynamics.overshoot(inputs)) is not None:
            flat = force.reshape(len(force), -1)
            flat -= dynamics.outskirts.excess(flat, inputs, past)
            force += dynamics.outskirts.pull(past).reshape(force.shape) * self.pull
        if (doubt := dynamics.doubt(inputs, features)) is not None:
            force += np.sqrt(doubt).reshape(force.shape) * self.bias
        return dynamics.with_velocity(x, force.transpose(1, 2, 0))

    def kick(self, x: Array, t: Array, u: Array, increments: Array) -> Array:
        dynamics, n_forced = self.dynamics, len(self.dynamics.q)
        flat = increments[..., -n_forced:].reshape(-1, n_forced) @ dynamics.root.T
        kick = flat.reshape(*increments.shape[:2], n_forced) * self.level
        if self.log_scale:
            evaluate = self.log_scale if len(x) == len(kick) else self.log_scale.at_shared_points
            features = self.log_scale.features(dynamics.inputs(x, t, u))
            kick = kick * dynamics.bounded_scale(evaluate(features))
        return kick if dynamics.order == 1 else np.concatenate([np.zeros_like(kick), kick], -1)
