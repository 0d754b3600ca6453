"""Which rows a prediction may see, and how what it sees and what it forecasts are put together."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from .._numerics.arrays import Array
from .._numerics.sequences import Sequences
from .predictive import Draws, Moments, Predictive


@dataclass(frozen=True)
class Query:
    """Rows to predict: those within the ``known`` rows are smoothed, the others forecast."""

    known: Sequences
    future: Sequences
    places: Array  # of the rows asked for, among the known rows followed by the future ones

    @classmethod
    def after_context(cls, data: Sequences, n_context: int) -> Query:
        """All rows, given the first ``n_context`` from each sequence's first value on."""
        observed = np.append(np.flatnonzero(data.has_values), len(data.times))
        first = observed[np.searchsorted(observed, data.offsets[:-1])]
        # A sequence with no values is forecast from its first row, on the model's own start.
        stops = np.where(first < data.offsets[1:], first + n_context, data.offsets[:-1] + 1)
        within = np.arange(len(data.times)) < stops[data.owner]
        places = np.argsort(np.argsort(~within, kind="stable"))
        return cls(data.select(within), data.select(~within).blanked(), places)

    @classmethod
    def around(cls, training: Sequences, asked: Sequences) -> Query:
        """Any times of the one sequence that the model was fitted on."""
        times, first, repeats = np.unique(asked.times, return_index=True, return_inverse=True)
        places = np.searchsorted(training.times, times)
        is_new = training.times[places.clip(max=len(training.times) - 1)] != times
        new = asked.take(first[is_new], np.array([0, is_new.sum()]))
        blank = np.full((len(new.times), training.values.shape[1]), np.nan)
        merged = training.followed_by(replace(new, values=blank))[0]
        merged = merged.take(np.argsort(merged.times, kind="stable"), merged.offsets)
        within = merged.times <= training.times[-1]
        places = np.searchsorted(merged.times, times)[repeats]
        return cls(merged.select(within), merged.select(~within), places)

    @property
    def _looks_back(self) -> bool:
        return bool((self.places < len(self.known.times)).any())

    def moments(self, model: Predictive, n_paths: int, seed: int) -> Moments:
        """The mean and standard deviation of an observation at each row."""
        known, future = self.known, self.future
        parts = [model.smooth(known, noisy=True) if self._looks_back else (known.values,) * 2]
        if len(future.times):
            parts.append(model.moments(model.condition(known), future, n_paths, seed))
        return Moments(*(np.concatenate(own)[self.places] for own in zip(*parts, strict=True)))

    def draws(self, model: Predictive, n_paths: int, seed: int) -> Draws:
        """Paths and noisy samples, which are joint draws within the known rows too."""
        places = self.places
        if self._looks_back:
            draws = model.sample_given(self.known, self.future, n_paths, seed)
        else:
            draws = model.sample(model.condition(self.known), self.future, n_paths, seed)
            places = places - len(self.known.times)
        in_order = np.array_equal(places, np.arange(draws.paths.shape[1]))
        return draws if in_order else Draws(draws.paths[:, places], draws.samples[:, places])
