"""The log posterior of the inducing values and the noise, by simulation."""

from __future__ import annotations

from dataclasses import replace

import autograd.numpy as anp
import numpy as np
from autograd.builtins import tuple as traced_tuple
from autograd.tracer import getval

from ..._model.observation import Observation
from ..._model.taped import TapedGP
from ..._numerics.adjoint import rollout
from ..._numerics.arrays import Array
from ..._numerics.integrator import Schedule
from ..._numerics.sequences import Sequences
from .diffusion import MapModel

N_PATHS = 16
MAX_TAPE = 250_000_000  # kernel values kept for one gradient, four bytes each
_SINGLE = np.float32


class Posterior:
    """``log N(u_f | 0, K) N(u_σ | 0, K) Π_i mean_s N(y_i | x_i^(s), Ω)``.

    Its argument is flat: the whitened inducing values of ``f`` and of ``σ``, then ``log ω``.
    """

    def __init__(self, model: MapModel, data: Sequences, start: Array) -> None:
        self.model, first, sigma = model, data.offsets[:-1], model.diffusion.sigma
        self.processes = [model.drift.force, *([sigma] if sigma else [])]
        self.edges = np.cumsum([process.weights.size for process in self.processes])
        n_paths = N_PATHS if sigma else 1
        schedule = Schedule.of(data.windows(first, first + 1), data, model.max_step)
        n_steps = schedule.totals.max()
        size = n_steps * n_paths * len(data) * sum(p.basis.size for p in self.processes)
        if size > MAX_TAPE:
            raise ValueError(
                f"method='map' simulates whole sequences, which here takes {size:.3g} kernel "
                f"values a gradient, and the limit is {MAX_TAPE:,}. Use method='auto', or fewer "
                "or shorter sequences."
            )
        self.steps = schedule.steps(np.arange(len(data)), 0, int(n_steps))
        self.start = np.tile(start, (n_paths, 1, 1)).astype(_SINGLE)
        self.arrivals, self.owner = schedule.arrivals, data.owner
        self.seen = ~np.isnan(data.values)
        self.values = np.nan_to_num(data.values)
        scale = None if sigma is None else sigma.basis
        self.field = TapedGP(model.drift.inputs, model.drift.force.basis, scale, logarithmic=False)

    def initial(self, noise: Array) -> Array:
        """The model's weights, and half the noise that their paths need, as it will fall."""
        weights = np.concatenate([process.weights.ravel() for process in self.processes])
        squares = (self._misses(weights, noise) ** 2).mean(1).sum(0) / self.seen.sum(0).clip(1)
        return np.append(weights, np.log(squares.clip(1e-4, 1) / 4) / 2)

    def draw_noise(self, rng: np.random.Generator) -> Array:
        return rng.standard_normal((len(self.steps.times), *self.start.shape), _SINGLE)

    def __call__(self, flat: Array, noise: Array) -> Array:
        weights, log_omega = flat[: self.edges[-1]], flat[self.edges[-1] :]
        exponents = -0.5 * anp.dot(self._misses(flat, noise) ** 2, anp.exp(-2 * log_omega))
        peak = getval(exponents).max(1, keepdims=True)
        mixture = anp.sum(anp.log(anp.mean(anp.exp(exponents - peak), axis=1))) + peak.sum()
        likelihood = mixture - anp.dot(self.seen.sum(0), log_omega + np.log(2 * np.pi) / 2)
        # The density of the values u = L w is that of the whitened w over the determinant of L.
        volume = sum(
            len(p.weights) * np.log(np.diag(p.basis.whitening)).sum() for p in self.processes
        )
        return likelihood + volume - 0.5 * anp.sum(weights**2 + np.log(2 * np.pi))

    def _weights(self, flat: Array) -> list[Array]:
        return [
            flat[stop - process.weights.size : stop].reshape(process.weights.shape)
            for process, stop in zip(self.processes, self.edges, strict=True)
        ]

    def _misses(self, flat: Array, noise: Array) -> Array:
        """Simulated less observed states, (rows, paths, states), and zero where unobserved."""
        force, *sigma = (
            anp.dot(weights, process.basis.whitening)[None].astype(_SINGLE)
            for process, weights in zip(self.processes, self._weights(flat), strict=True)
        )
        root = np.eye(self.values.shape[1], dtype=_SINGLE)[None] * len(sigma)
        parameters = traced_tuple([force, root, *sigma])
        states = rollout(parameters, self.start, self.field, self.steps, noise, False)
        return (states[self.arrivals, :, self.owner] - self.values[:, None]) * self.seen[:, None]

    def model_at(self, flat: Array) -> MapModel:
        force, *sigma = (
            replace(process, weights=weights)
            for process, weights in zip(self.processes, self._weights(flat), strict=True)
        )
        noise = np.exp(2 * flat[self.edges[-1] :])
        return replace(
            self.model,
            drift=replace(self.model.drift, force=force),
            diffusion=replace(self.model.diffusion, sigma=sigma[0] if sigma else None),
            observation=Observation.direct(noise),
        )
