"""A state-space model with its units, as a `Simulator`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .._inference import conditioning
from .._inference.conditioning import States
from .._inference.outliers import tail_costs, tail_weights
from .._inference.smoothing import Smoothed
from .._inference.tangents import state_slopes
from .._model.statespace import StateSpace
from .._model.units import Units
from .._numerics import blocks
from .._numerics.arrays import Array
from .._numerics.sequences import Sequences
from .._numerics.threads import on_one_thread
from .equation import Equation
from .observing import Observer
from .predictive import Draws, Moments, Weights
from .running import RunningMoments
from .sampling import Block, path_blocks, sample_paths

_BLOCK = 4_000_000  # numbers in one block of joint draws


@dataclass(frozen=True)
class Fitted:
    model: StateSpace
    units: Units

    @property
    def equation(self) -> Equation:
        return Equation(self.model, self.units)

    @property
    def order(self) -> int:
        return self.model.layout.order

    @property
    def noise(self) -> Array:
        return self._observer.noise

    @property
    def _observer(self) -> Observer:
        return Observer(self.model.observation, self.units.columns)

    @on_one_thread
    def condition(self, data: Sequences, since: States | None = None) -> States:
        return conditioning.final_states(self.model, self.units.standardise(data), since)

    def belief_at(self, x: Array, velocity: Array | None, rows: Sequences) -> States:
        """Random effects are drawn from the population."""
        layout, start = self.model.layout, self.model.start
        root = np.diag(np.sqrt(start.variance * ~layout.is_moving))
        if "level" in layout:
            root[layout["position"]] -= root[layout["level"]]
        mean = self.equation.standard_states(x, velocity)
        covariance = np.tile(root @ root.T, (len(x), 1, 1))
        return States(self.units.standardise(rows), mean, covariance)

    @on_one_thread
    def sample(self, start: States, future: Sequences, n_paths: int, seed: int) -> Draws:
        future = self.units.standardise(future)
        predictor = np.empty((n_paths, *future.values.shape))
        for block, own in self._predictors(start, future, n_paths, seed, for_moments=False):
            predictor[block.paths, block.rows] = own
        return self._draws(predictor, self._misfit(start, future), [seed, 1])

    @on_one_thread
    def moments(self, start: States, future: Sequences, n_paths: int, seed: int) -> Moments:
        future = self.units.standardise(future)
        misfit = self._misfit(start, future)
        running = RunningMoments(len(future.times), len(self.units.columns.mean))
        for block, own in self._predictors(start, future, n_paths, seed, for_moments=True):
            running.add(block.rows, *self._observer.given(own, misfit[block.rows]))
        return Moments(running.mean, running.std)

    @on_one_thread
    def smooth(self, data: Sequences, *, noisy: bool = False) -> Moments:
        parts = [
            self._observer.moments(
                own.predictor_mean[at], _total_covariance(own, of_states=False)[at], noisy=noisy
            )
            for own, at in conditioning.posteriors(self.model, self.units.standardise(data))
        ]
        return Moments(*map(np.concatenate, zip(*parts, strict=True)))

    @on_one_thread
    def smooth_states(self, data: Sequences) -> Moments:
        """Of all the states, in standard units."""
        parts = [
            (
                own.mean[at],
                np.sqrt(blocks.diagonal(_total_covariance(own, of_states=True))[at].clip(0)),
            )
            for own, at in conditioning.posteriors(self.model, self.units.standardise(data))
        ]
        return Moments(*map(np.concatenate, zip(*parts, strict=True)))

    @on_one_thread
    def sample_given(self, data: Sequences, future: Sequences, n_paths: int, seed: int) -> Draws:
        standard, rng = self.units.standardise(data), np.random.default_rng([seed, 2])
        states, done = np.empty((n_paths, len(data.times), self.model.layout.size)), 0
        for own, at in conditioning.posteriors(self.model, standard, whole=True):
            size = max(1, _BLOCK // own.mean.size)
            for block in np.split(states[:, done : done + len(at)], range(size, n_paths, size)):
                normal = rng.standard_normal((len(block), *own.mean.shape)).transpose(1, 2, 0)
                block[:] = own.mean[at] + own.chain.colour(normal)[at].transpose(2, 0, 1)
            if (posterior := self.model.parameter_posterior) is not None:
                slopes = state_slopes(own)[at]
                for paths, own_seed, _ in path_blocks(n_paths, seed):
                    offsets = posterior.offsets(paths.stop - paths.start, own_seed)
                    states[paths, done : done + len(at)] += np.tensordot(offsets, slopes, (1, 2))
            done += len(at)
        last, size = data.offsets[1:] - 1, states.shape[2]
        start = States(standard.last_rows(), states[:, last], np.zeros((len(data), size, size)))
        predictor = np.empty((n_paths, *standard.values.shape))
        for paths, own_seed, _ in path_blocks(n_paths, seed):
            readout = self.model.observation.readout.draw(paths.stop - paths.start, own_seed)
            predictor[paths] = readout(states[paths], standard.times, standard.controls)
        within = self._draws(predictor, np.zeros(standard.values.shape), [seed, 3])
        ahead = self.sample(start, future, n_paths, seed)
        return Draws(*(np.concatenate(pair, axis=1) for pair in zip(within, ahead, strict=True)))

    @on_one_thread
    def log_densities(self, data: Sequences) -> Array:
        standard, densities = self.units.standardise(data), np.zeros(len(data.times))
        keep, parts = conditioning.relevant_rows(self.model, standard), []
        for own, rows in conditioning.filters(self.model, standard.select(keep), robust=True):
            grid, trajectory = own.smoothed.grid, own.smoothed.trajectory
            costs = np.cumsum(np.broadcast_to(tail_costs(self.model, trajectory), len(grid)))
            terms = own.log_densities - np.diff(costs[grid.rows], prepend=0)
            terms -= own.counted @ np.log(self.units.columns.size)
            parts.append(terms[rows])
        densities[keep] = np.concatenate(parts)
        if not self.model.start.timed:
            shown = np.flatnonzero(standard.has_values)
            densities[shown[np.diff(data.owner[shown], prepend=-1) > 0]] = 0
        return densities

    @on_one_thread
    def residuals(self, data: Sequences) -> Array:
        """Nothing is put in the tails, so that it shows."""
        standard, errors = self.units.standardise(data), np.full(data.values.shape, np.nan)
        keep = conditioning.relevant_rows(self.model, standard)
        filters = conditioning.filters(self.model, standard.select(keep), robust=False)
        found = np.concatenate([own.innovations[rows] for own, rows in filters])
        errors[np.ix_(keep, self.units.columns.kept)] = found
        return np.where(np.isnan(data.values), np.nan, errors)

    @on_one_thread
    def weights(self, data: Sequences) -> Weights:
        scale = self.units.columns
        parts = [
            tail_weights(own, at)
            for own, at in conditioning.posteriors(self.model, self.units.standardise(data))
        ]
        # A column counts no more than any variable that it is made of.
        values, steps = (
            np.where(scale.loading != 0, np.concatenate(part)[..., None], 1).min(1)
            for part in zip(*parts, strict=True)
        )
        missing = np.isnan(data.values)
        return Weights(np.where(missing, np.nan, values), np.where(missing, np.nan, steps))

    def _predictors(
        self, start: States, future: Sequences, n_paths: int, seed: int, *, for_moments: bool
    ) -> Iterator[tuple[Block, Array]]:
        for block in sample_paths(
            self.model, start, future, n_paths, seed, for_moments=for_moments
        ):
            readout = self.model.observation.readout.draw(len(block.states), block.seed)
            yield (
                block,
                readout(block.states, future.times[block.rows], future.controls[block.rows]),
            )

    def _misfit(self, start: States, future: Sequences) -> Array:
        misfit = self.model.observation.misfit(future.times - start.rows.times[future.owner])
        return np.broadcast_to(misfit, future.values.shape)

    def _draws(self, predictor: Array, misfit: Array, seed: list[int]) -> Draws:
        samples = self._observer.samples(predictor, misfit, np.random.default_rng(seed))
        return Draws(self.units.columns.restore(predictor, overwrite=True), samples)


def _total_covariance(smoothed: Smoothed, *, of_states: bool) -> Array:
    """The covariance of the states or of the predictors, with what uncertain parameters add."""
    own, model = smoothed.covariance if of_states else smoothed.predictor_covariance, smoothed.model
    if model.parameter_posterior is None:
        return own
    return own + blocks.gram(
        state_slopes(smoothed, of_states=of_states) @ model.parameter_posterior.root
    )
