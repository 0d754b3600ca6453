"""Any model of angles that run on past a full turn, as a model of the angles that are recorded."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from .._numerics.angles import Angles
from .._numerics.arrays import Array
from .._numerics.sequences import Sequences
from .predictive import Belief, Draws, Moments, Predictive, Weights
from .winding import Track, Winding

_CONTEXT = 10  # rows before a gap from which the model forecasts across it
_PATHS = 32  # of that forecast
_BLOCK = 4_000_000  # numbers in one block of draws


@dataclass(frozen=True)
class Circular:
    """Data are unwrapped on their way to ``inner``, and its answers are wrapped."""

    inner: Predictive
    angles: Angles
    windings: list[Winding]

    @classmethod
    def fitted(
        cls, fit: Callable[[Sequences], Predictive], data: Sequences, angles: Angles
    ) -> Circular:
        """Fitted again if the first model counts other turns across some gap than were guessed."""
        windings = [Winding.of(data, j, turn, angles.lows[j]) for j, turn in angles.turns.items()]
        for winding in windings:
            data = winding.unwrapped(data)
        model = cls(fit(data), angles, windings)
        mended = model._mended(data)
        return model if mended is data else replace(model, inner=fit(mended))

    @property
    def noise(self) -> Array:
        return self.inner.noise

    def condition(self, data: Sequences, since: Belief | None = None) -> Belief:
        data = self.unwrapped(data)
        return self.inner.condition(data if since is None else self._following(since, data), since)

    def sample(self, start: Belief, future: Sequences, n_paths: int, seed: int) -> Draws:
        return Draws(*map(self.angles.wrapped, self.inner.sample(start, future, n_paths, seed)))

    def moments(self, start: Belief, future: Sequences, n_paths: int, seed: int) -> Moments:
        """Paths may end whole turns apart, so an angle's moments are those of unit vectors."""
        mean = std = np.zeros(future.values.shape)
        if len(self.windings) < future.values.shape[-1]:
            mean, std = self.inner.moments(start, future, n_paths, seed)
        size, resultants = max(1, _BLOCK // mean.size), np.zeros((2, *mean.shape), complex)
        for done in range(0, n_paths, size):
            draws = self.inner.sample(start, future, min(size, n_paths - done), seed + done)
            resultants += [len(own) / n_paths * self.angles.resultant(own) for own in draws]
        return Moments(
            self.angles.direction(resultants[0], mean), self.angles.spread(resultants[1], std)
        )

    def smooth(self, data: Sequences, *, noisy: bool = False) -> Moments:
        mean, std = self.inner.smooth(self.unwrapped(data), noisy=noisy)
        return Moments(self.angles.wrapped(mean), std)

    def sample_given(self, data: Sequences, future: Sequences, n_paths: int, seed: int) -> Draws:
        draws = self.inner.sample_given(self.unwrapped(data), future, n_paths, seed)
        return Draws(*map(self.angles.wrapped, draws))

    def log_densities(self, data: Sequences) -> Array:
        return self.inner.log_densities(self.unwrapped(data))

    def residuals(self, data: Sequences) -> Array:
        return self.inner.residuals(self.unwrapped(data))

    def weights(self, data: Sequences) -> Weights:
        return self.inner.weights(self.unwrapped(data))

    def unwrapped(self, data: Sequences) -> Sequences:
        for winding in self.windings:
            data = winding.unwrapped(data)
        return self._mended(data)

    def _mended(self, data: Sequences) -> Sequences:
        """With other turns across each gap where the model's forecast rules out the present ones.

        One gap may lie in the context of the next, so this is repeated.
        """
        for _ in range(3):
            before = data
            for winding in self.windings:
                data = self._across_gaps(data, winding)
            if data is before:
                break
        return data

    def _across_gaps(self, data: Sequences, winding: Winding) -> Sequences:
        j, track = winding.column, Track.of(data, winding.column, winding.turn)
        if not len(links := winding.doubtful(track)):
            return data
        after = track.rows[links]
        first = np.maximum(track.rows[links - 1] - _CONTEXT, data.offsets[track.owner[links]])
        start = self.inner.condition(data.windows(first, after))
        mean, std = self.inner.moments(start, data.windows(after, after + 1), _PATHS, 0)
        miss, laps = mean[:, j] - data.values[after, j], np.zeros(len(track.rows))
        laps[links] = np.where(np.abs(miss) > 3 * std[:, j], np.round(miss / winding.turn), 0)
        if not laps.any():
            return data
        values = data.values.copy()
        values[track.rows, j] += winding.turn * track.totals(laps)
        return replace(data, values=values)

    def _following(self, since: Belief, data: Sequences) -> Sequences:
        """With each angle on the turn that the belief leads to."""
        values = data.values.copy()
        for j, turn in self.angles.turns.items():
            track = Track.of(data, j, turn)
            first, last = track.rows[np.unique(track.starts)], np.full(len(data), -1)
            last[data.owner[first]] = first
            if len(first):
                ahead = data.select(np.arange(len(values)) <= last[data.owner])
                mean = self.inner.moments(since, ahead, _PATHS, 0).mean[:, j]
                miss = mean[ahead.offsets[1:][track.owner] - 1] - values[last[track.owner], j]
                values[track.rows, j] += turn * np.round(miss / turn)
        return replace(data, values=values)
