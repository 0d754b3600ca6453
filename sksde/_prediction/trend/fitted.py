"""The trend model behind the `Predictive` protocol, with its components and its evidence."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax, logsumexp, ndtr, ndtri, softmax

from ..._inference.trend.copula import log_copula, normal_scores, ordinary_scores
from ..._inference.trend.posterior import Belief, Posterior
from ..._inference.trend.surprises import FIRST
from ..._numerics.arrays import Array
from ..._numerics.sequences import Sequences
from ..._numerics.threads import on_one_thread
from ..predictive import Draws, Moments, Weights
from ..running import RunningMoments
from .forecasts import forecasts
from .sampling import WORKSPACE
from .smoothing import Components, Smoother


class Evidence(NamedTuple):
    """The log density of some training rows, each given the earlier ones, under the prior."""

    rows: Array
    log_densities: Array


@dataclass(frozen=True)
class Trend(Posterior):
    sampled: Evidence  # of the rows that the draws were settled on

    @property
    def periods(self) -> tuple[float, ...]:
        """Of the seasons, in the data's units of time."""
        return tuple((self.layout.periods * self.layout.step).tolist())

    @property
    def noise(self) -> Array:
        draws, width = self.draws, self.channels.width[:, None]
        variances = draws["noise"] * draws["usual"] * (draws["unit"] * width) ** 2
        return np.sqrt(self._average(variances[..., None])[0])

    @on_one_thread
    def condition(self, data: Sequences, since: Belief | None = None) -> Belief:
        belief = self.begin(data) if since is None else Belief(since.filters.copy(), since.ends)
        size = max(1000, WORKSPACE // self.draws.size)
        for first in range(0, len(data.times), size):
            bounds = data.offsets.clip(first, first + size)
            belief = self.advance(belief, data.windows(bounds[:-1], bounds[1:]))[0]
        return belief

    @on_one_thread
    def sample(self, start: Belief, future: Sequences, n_paths: int, seed: int) -> Draws:
        paths, samples = np.empty((2, n_paths, len(future.times), len(self.noise)))
        for which, rows, part in forecasts(self, start, future, n_paths, seed):
            paths[which, rows], samples[which, rows] = part
        return Draws(paths, samples)

    @on_one_thread
    def moments(self, start: Belief, future: Sequences, n_paths: int, seed: int) -> Moments:
        running = RunningMoments(len(future.times), len(self.noise))
        for _, rows, draws in forecasts(self, start, future, n_paths, seed):
            running.add(rows, draws.samples)
        return Moments(running.mean, running.std)

    @on_one_thread
    def smooth(self, data: Sequences, *, noisy: bool = False) -> Moments:
        return Smoother(self, data).moments(noisy=noisy)

    @on_one_thread
    def components(self, data: Sequences) -> Components:
        return Smoother(self, data).components()

    @on_one_thread
    def weights(self, data: Sequences) -> Weights:
        return Smoother(self, data).weights()

    @on_one_thread
    def sample_given(self, data: Sequences, future: Sequences, n_paths: int, seed: int) -> Draws:
        order = np.argsort(np.r_[data.owner, future.owner], kind="stable")
        blank = np.full((len(future.times), data.values.shape[1]), np.nan)
        both = Sequences.join(
            [data.times, future.times], [data.values, blank], [data.controls, future.controls]
        ).take(order, data.offsets + future.offsets)
        leads = (future.times - data.times[data.offsets[1:] - 1][future.owner]) / self.layout.step
        leads = np.r_[np.full(len(data.times), -1), leads.clip(0)][order]
        paths, samples = Smoother(self, replace(both, phased=data.phased)).sample(
            leads, n_paths, seed
        )
        return Draws(paths[:, np.argsort(order)], samples[:, np.argsort(order)])

    @on_one_thread
    def log_densities(self, data: Sequences) -> Array:
        _, found, log_weights = self.advance(self.begin(data), data)
        log_weights, series = log_softmax(log_weights, 1), self.channels.split(data.values)
        own = logsumexp(log_weights + found.log_densities, 1)
        own[np.isnan(series) | (found.marks[:, 0] == FIRST)] = 0
        scores = ordinary_scores(found, self.draws["dof"], np.exp(log_weights), series)
        return own.sum(0) + log_copula(scores[~self.channels.is_indicator], self.correlation)

    @on_one_thread
    def residuals(self, data: Sequences) -> Array:
        _, found, log_weights = self.advance(self.begin(data), data)
        weights, channels = softmax(log_weights, 1), self.channels
        scores = (weights * normal_scores(found, self.draws["dof"])).sum(1)
        scores[np.isnan(channels.split(data.values)) | (found.marks[:, 0] == FIRST)] = np.nan
        scores = channels.by_column(scores, np.nan)[0]
        # A zero takes the middle of the share of zeros, and other values the rest.
        chance = channels.by_column((weights * np.exp(found.log_densities.clip(max=0))).sum(1), 1)[
            1
        ]
        below = np.where(data.values == 0, chance / 2, 1 - chance * ndtr(-scores.clip(-7, 7)))
        return np.where(channels.support.has_zeros, ndtri(below), scores)

    def _average(self, values: Array) -> Array:
        """(channels, draws, k) over the draws, as (k, columns)."""
        weights = softmax(self.log_weights, 1)[..., None]
        return self.channels.by_column((weights * values).sum(1), 0)[0]
