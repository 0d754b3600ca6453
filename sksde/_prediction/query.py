"""Which rows a prediction may see, and how what it sees and what it forecasts are put together."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._inference.grid import informative_rows
from .._numerics.arrays import Array
from .._numerics.dynamics import States
from .._numerics.sequences import Sequences
from .fitted import Fitted

_MEMORY = 2_000  # rows that are handed on: more than a model reads, as a transform may blank some


def informative(data: Sequences) -> Array:
    """The `informative_rows` from each sequence's first value on."""
    keep = informative_rows(data)
    if data.controls.size:
        seen = np.concatenate([[0], np.cumsum(data.has_values)])
        keep &= seen[1:] > seen[data.offsets[:-1]][data.owner]
    return keep


def final_states(model: Fitted, data: Sequences) -> States:
    """The belief about each sequence's state at its last row."""
    keep = informative(data)
    keep[data.offsets[1:] - 1] = True
    data = data.select(keep)
    stops = data.offsets[1:]
    return model.final_states(data.windows(np.maximum(data.offsets[:-1], stops - _MEMORY), stops))


@dataclass(frozen=True)
class Query:
    """Rows to predict: those within the ``known`` rows are smoothed, the others forecast."""

    known: Sequences
    within: Array  # a flag for each row asked for
    places: Array  # of the rows within, among the known ones
    future: Sequences  # the other rows
    repeats: Array | slice  # the result's rows, if some times were asked for twice

    @classmethod
    def after_context(cls, data: Sequences, n_context: int) -> Query:
        """All rows, given the first ``n_context`` from each sequence's first value on."""
        observed = np.flatnonzero(data.has_values)
        first = observed[np.searchsorted(observed, data.offsets[:-1])]
        stops = np.minimum(first + n_context, data.offsets[1:])
        known = data.windows(data.offsets[:-1], stops)
        # Paths start at the context's last row, so that they are continuous from there.
        within = np.arange(len(data.times)) < (stops - 1)[data.owner]
        places = np.delete(np.arange(len(known.times)), known.offsets[1:] - 1)
        return cls(known, within, places, data.select(~within).blanked(), slice(None))

    @classmethod
    def around(cls, training: Sequences, asked: Sequences) -> Query:
        """Any times of the one sequence that the model was fitted on."""
        times, first, repeats = np.unique(asked.times, return_index=True, return_inverse=True)
        controls, within = asked.controls[first], times < training.times[-1]
        blank = np.full((len(times), training.values.shape[1]), np.nan)
        merged, source = np.unique(
            np.concatenate([training.times, times[within]]), return_index=True
        )
        known = Sequences.join(
            [merged],
            [np.concatenate([training.values, blank[within]])[source]],
            [np.concatenate([training.controls, controls[within]])[source]],
        )
        future = Sequences.join([times[~within]], [blank[~within]], [controls[~within]])
        return cls(known, within, np.searchsorted(merged, times[within]), future, repeats)

    def moments(self, model: Fitted, n_paths: int, seed: int) -> tuple[Array, Array]:
        """The mean and standard deviation of an observation at each row."""
        mean, std = np.empty((2, len(self.within), self.known.values.shape[1]))
        if self.within.any():
            mean[self.within], spread = self._smoothed(model)
            std[self.within] = np.hypot(spread, model.noise)
        if not self.within.all():
            start = final_states(model, self.known)
            mean[~self.within], std[~self.within] = model.moments(start, self.future, n_paths, seed)
        return mean[self.repeats], std[self.repeats]

    def draws(self, model: Fitted, n_paths: int, seed: int) -> tuple[Array, Array]:
        """Paths and noisy samples. Rows within the known ones are drawn one by one."""
        if not self.within.any():
            ahead = model.paths(final_states(model, self.known), self.future, n_paths, seed)
            return ahead[0][:, self.repeats], ahead[1][:, self.repeats]
        paths, samples = np.empty((2, n_paths, len(self.within), self.known.values.shape[1]))
        mean, spread = self._smoothed(model)
        normal = np.random.default_rng([seed, 1]).standard_normal((2, n_paths, *mean.shape))
        paths[:, self.within] = mean + spread * normal[0]
        samples[:, self.within] = paths[:, self.within] + model.noise * normal[1]
        if not self.within.all():
            ahead = model.paths(final_states(model, self.known), self.future, n_paths, seed)
            paths[:, ~self.within], samples[:, ~self.within] = ahead
        return paths[:, self.repeats], samples[:, self.repeats]

    def _smoothed(self, model: Fitted) -> tuple[Array, Array]:
        mean, std = model.smooth(self.known)
        return mean[self.places], std[self.places]
