"""Fitted dynamics with their units: everything that an estimator asks, in the user's units."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from .._inference import conditioning
from .._model.units import Units
from .._numerics.arrays import Array
from .._numerics.dynamics import Dynamics, States
from .._numerics.sequences import Sequences
from .._numerics.threads import on_one_thread
from .sampling import sample_paths

_ONSET = 2.0  # radians of the data's own rate
_N_DRAWS = 256  # of the diffusion, for its standard deviation
_N_FEATURES = 256  # of a typical drift
_BLOCK = 2_000_000  # numbers in the working arrays of one block of points


@dataclass(frozen=True)
class Fitted:
    """Arguments and results are in the user's units, except `States`, which are opaque."""

    dynamics: Dynamics
    units: Units

    @property
    def _n_observed(self) -> int:
        return len(self.units.kept)

    @property
    def order(self) -> int:
        return len(self.dynamics.start_prior[0]) // self._n_observed

    @property
    def noise(self) -> Array:
        """Standard deviation of the observation noise."""
        return self.units.user_std(np.diag(self.dynamics.noise))

    @on_one_thread
    def smooth(self, data: Sequences) -> tuple[Array, Array]:
        """Mean and standard deviation of the states at every row."""
        d, standard = self._n_observed, self.units.standardise(data)
        blocks = [
            (self.units.user_values(mean), self.units.user_std(covariance[:, :d, :d]))
            for mean, covariance in conditioning.states_at_rows(self.dynamics, standard)
        ]
        means, stds = zip(*blocks, strict=True)
        return np.concatenate(means), np.concatenate(stds)

    @on_one_thread
    def final_states(self, data: Sequences) -> States:
        """Where each sequence stands after all of its rows."""
        return conditioning.final_states(self.dynamics, self.units.standardise(data))

    def exact_states(self, x: Array, t: Array, u: Array, velocity: Array | None) -> States:
        states, times, controls = self._standard_points(x, t, u, velocity)
        return States(times, states, np.zeros((*states.shape, states.shape[1])), controls)

    @on_one_thread
    def log_likelihood(self, data: Sequences) -> Array:
        """One value per sequence, given its first observed row."""
        terms, counted = conditioning.log_likelihoods(self.dynamics, self.units.standardise(data))
        return np.bincount(data.owner, terms - counted @ np.log(self.units.scale), len(data))

    @on_one_thread
    def innovations(self, data: Sequences) -> Array:
        """Standardised one-step errors. A column that is not modelled has none."""
        errors = np.full(data.values.shape, np.nan)
        standard = self.units.standardise(data)
        errors[:, self.units.kept] = conditioning.innovations(self.dynamics, standard)
        return errors

    @on_one_thread
    def paths(
        self, start: States, future: Sequences, n_paths: int, seed: int
    ) -> tuple[Array, Array]:
        """States and noisy observations at the rows of ``future``, each (paths, rows, columns)."""
        paths = np.empty((n_paths, len(future.times), len(self.units.mean)))
        for which, rows, states in self._sample(start, future, n_paths, seed, for_moments=False):
            paths[which, rows] = self.units.user_values(states)
        rng = np.random.default_rng([seed, n_paths, 1])
        noise = rng.standard_normal((*paths.shape[:2], self._n_observed))
        noise *= np.sqrt(self._forecast_noise(start, future))
        samples = (noise.reshape(-1, self._n_observed) @ self.units.loading).reshape(paths.shape)
        samples += paths
        return paths, samples

    @on_one_thread
    def moments(
        self, start: States, future: Sequences, n_paths: int, seed: int
    ) -> tuple[Array, Array]:
        """Mean and standard deviation of the observations, without holding all paths."""
        count = np.zeros((len(future.times), 1))
        mean, squares = np.zeros((2, len(count), len(self.units.mean)))
        for _, rows, states in self._sample(start, future, n_paths, seed, for_moments=True):
            values = states[..., : self._n_observed] @ self.units.loading
            centre, before = values.mean(0), count[rows]
            share = len(values) / (before + len(values))
            shift = centre - mean[rows]
            squares[rows] += ((values - centre) ** 2).sum(0) + before * share * shift**2
            mean[rows] += share * shift
            count[rows] += len(values)
        noise = self._forecast_noise(start, future) @ self.units.loading**2
        return self.units.mean + mean, np.sqrt(squares / max(n_paths - 1, 1) + noise)

    def _forecast_noise(self, start: States, future: Sequences) -> Array:
        """(rows, observed). What paths miss was measured on long windows, and sets in gradually."""
        lead = self.units.standard_times(future.times) - start.times[future.owner]
        misfit = self.dynamics.forecast_noise - self.dynamics.noise
        return self.dynamics.noise - np.expm1(-lead.clip(0)[:, None] / _ONSET) * misfit

    def _sample(
        self, start: States, future: Sequences, n_paths: int, seed: int, *, for_moments: bool
    ) -> Iterator[tuple[slice, Array, Array]]:
        units = self.units
        times, controls = (
            units.standard_times(future.times),
            units.standard_controls(future.controls),
        )
        standard = Sequences(times, future.values, controls, future.offsets)
        return sample_paths(self.dynamics, start, standard, n_paths, seed, for_moments=for_moments)

    def drift(self, x: Array, t: Array, u: Array, velocity: Array | None) -> Array:
        """The drift, or for order 2 the acceleration."""
        drift = self._in_blocks(self.dynamics.drift, x, t, u, velocity)
        return drift[:, -self._n_observed :] @ self.units.loading * self.units.rate**self.order

    def drift_std(self, x: Array, t: Array, u: Array, velocity: Array | None) -> Array:
        d = self._n_observed
        covariance = self._in_blocks(self.dynamics.drift_covariance, x, t, u, velocity)
        return self.units.user_std(covariance[:, -d:, -d:]) * self.units.rate**self.order

    def diffusion(self, x: Array, t: Array, u: Array, velocity: Array | None) -> Array:
        """``G Gᵀ`` of the states, or for order 2 of their velocities."""
        return self._user_diffusion(self._in_blocks(self.dynamics.diffusion, x, t, u, velocity))

    def diffusion_std(self, x: Array, t: Array, u: Array, velocity: Array | None) -> Array:
        field = self.dynamics.draw(_N_DRAWS, np.random.default_rng(0))
        d, loading = self._n_observed, self.units.loading

        def spread(x: Array, t: Array, u: Array) -> Array:
            increments = np.tile(np.eye(x.shape[1])[:, None, None], (1, _N_DRAWS, 1, 1))
            kicks = [field.kick(x[None], t, u, unit)[..., -d:] for unit in increments]
            roots = np.array([np.tensordot(loading, kick.T, (0, 0)) for kick in kicks])
            # A diffusion that is the same everywhere has one point here, and is worked out once.
            std = np.einsum("kinp,kjnp->ijnp", roots, roots).std(-1).T
            return np.broadcast_to(std, (len(x), *std.shape[1:]))

        std = self._in_blocks(spread, x, t, u, velocity, depth=_N_DRAWS)
        return std * self._diffusion_rate

    @property
    def _diffusion_rate(self) -> float:
        return self.units.rate ** (2 * self.order - 1)

    def _user_diffusion(self, diffusion: Array) -> Array:
        d = self._n_observed
        return self.units.user_covariance(diffusion[..., -d:, -d:]) * self._diffusion_rate

    def _standard_points(
        self, x: Array, t: Array, u: Array, velocity: Array | None
    ) -> tuple[Array, Array, Array]:
        units = self.units
        states = units.standard_values(x)
        if velocity is not None:
            states = np.hstack([states, velocity[:, units.kept] / (units.scale * units.rate)])
        return states, units.standard_times(t), units.standard_controls(u)

    @on_one_thread
    def _in_blocks(
        self,
        function: Callable[[Array, Array, Array], Array],
        *points: Array | None,
        depth: int = 1,
    ) -> Array:
        """``function`` may work on ``depth`` matrices for each point."""
        x, t, u = self._standard_points(*points)  # type: ignore[arg-type]
        size = max(1, _BLOCK // (x.shape[1] * max(_N_FEATURES, depth * x.shape[1])))
        cuts = [slice(start, start + size) for start in range(0, len(x), size)]
        return np.concatenate([function(x[cut], t[cut], u[cut]) for cut in cuts])
