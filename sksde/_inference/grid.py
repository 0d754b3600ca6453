"""The time grid on which the states are unknowns."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._numerics.arrays import Array
from .._numerics.sequences import Sequences


def informative_rows(data: Sequences) -> Array:
    """Rows that show a state or change a control. The others may as well be absent."""
    changes = np.diff(data.controls, axis=0, prepend=np.nan).any(1)
    return np.logical_or(data.has_values, changes)


@dataclass(frozen=True)
class Grid:
    """All sequences end to end, with unobserved nodes where a gap is too long for one step.

    Link ``k`` joins nodes ``k`` and ``k + 1``. A link of length zero is a break: what follows it
    is a new stretch, independent of what came before.
    """

    times: Array  # (nodes,)
    values: Array  # (nodes, observed states), NaN where unobserved
    controls: Array  # (nodes, controls)
    steps: Array  # (nodes - 1,)
    rows: Array  # the nodes that are rows of the data

    @classmethod
    def of(cls, data: Sequences, max_step: float, max_gap: float = np.inf) -> Grid:
        """Steps of at most ``max_step``, with a break at every gap longer than ``max_gap``."""
        gaps = np.diff(data.times)
        gaps[(np.diff(data.owner) != 0) | (gaps > max_gap)] = 0
        # The allowance keeps rounding from deciding the count when a gap is a whole multiple.
        parts = np.ceil(gaps / max_step - 1e-6).astype(int).clip(1)
        rows = np.concatenate([[0], np.cumsum(parts)])
        source = np.repeat(np.arange(len(rows)), np.append(parts, 1))
        steps = np.repeat(gaps / parts, parts)
        times = data.times[source] + (np.arange(len(source)) - rows[source]) * np.append(steps, 0)
        values = np.full((len(source), data.values.shape[1]), np.nan)
        values[rows] = data.values
        return cls(times, values, data.controls[source], steps, rows)

    def __len__(self) -> int:
        return len(self.times)

    def take(self, nodes: Array) -> Grid:
        """The given nodes, in increasing order, with a break wherever some are skipped."""
        steps = self.steps[nodes[:-1]] * (np.diff(nodes) == 1)
        is_row = np.zeros(len(self), bool)
        is_row[self.rows] = True
        rows = np.flatnonzero(is_row[nodes])
        return Grid(self.times[nodes], self.values[nodes], self.controls[nodes], steps, rows)

    @cached_property
    def seen(self) -> Array:
        return ~np.isnan(self.values)

    @cached_property
    def counts(self) -> Array:
        """How often each state is seen."""
        return self.seen.sum(0)

    @cached_property
    def linked(self) -> Array:
        return self.steps > 0

    @cached_property
    def first(self) -> Array:
        """Whether each node starts a stretch."""
        return np.concatenate([[True], ~self.linked])

    @cached_property
    def ends(self) -> Array | slice:
        """Which of the `points` each link ends at. Link ``k`` starts at point ``k``."""
        if not len(self._switches):
            return slice(1, len(self))
        ends = np.arange(1, len(self))
        ends[self._switches] = len(self) + np.arange(len(self._switches))
        return ends

    @cached_property
    def _switches(self) -> Array:
        return np.flatnonzero(np.diff(self.controls, axis=0).any(1))

    def points(self, states: Array) -> tuple[Array, Array, Array]:
        """States, times and controls at which the drift is needed.

        These are the nodes, then once more each node at which a control changes, with the old
        value, since that holds up to the very end of the link before it.
        """
        if not len(self._switches):
            return states, self.times, self.controls
        return (
            np.concatenate([states, states[self._switches + 1]]),
            np.concatenate([self.times, self.times[self._switches + 1]]),
            np.concatenate([self.controls, self.controls[self._switches]]),
        )

    def integrate(self, at_points: Array) -> Array:
        """The trapezoid integral over each link of something given at the `points`."""
        total = at_points[: len(self) - 1] + at_points[self.ends]
        total *= (self.steps / 2).reshape(-1, *[1] * (total.ndim - 1))
        return total

    def scatter(self, at_starts: Array, at_ends: Array) -> Array:
        """Sum what each link contributes to its two `points`, weighted as in `integrate`."""
        half = (self.steps / 2).reshape(-1, *[1] * (at_starts.ndim - 1))
        shape = (len(self) + len(self._switches), *at_starts.shape[1:])
        total = np.zeros_like(at_starts, shape=shape)
        total[: len(self) - 1] = half * at_starts
        total[self.ends] += half * at_ends
        return total

    def neighbours(self, seen: Array) -> tuple[Array, Array]:
        """For each entry the nearest ``seen`` node at or before it, and at or after it, or -1."""
        n, nodes = len(self), np.arange(len(self))[:, None]
        stretch = np.cumsum(self.first)
        before = np.maximum.accumulate(np.where(seen, nodes, 0))
        after = np.minimum.accumulate(np.where(seen, nodes, n - 1)[::-1])[::-1]
        columns = np.arange(seen.shape[1])
        before[(stretch[before] != stretch[:, None]) | ~seen[before, columns]] = -1
        after[(stretch[after] != stretch[:, None]) | ~seen[after, columns]] = -1
        return before, after

    def guess(self, fill: Array) -> Array:
        """States to start smoothing from: straight lines between observations, else ``fill``."""
        states = np.tile(np.asarray(fill, float), (len(self), 1))
        before, after = self.neighbours(self.seen)
        before, after = np.where(before < 0, after, before), np.where(after < 0, before, after)
        columns = np.arange(self.values.shape[1])
        span = self.times[after] - self.times[before]
        share = (self.times[:, None] - self.times[before]) / np.where(span > 0, span, np.inf)
        line = (1 - share) * self.values[before, columns] + share * self.values[after, columns]
        np.copyto(states[:, : len(columns)], line, where=before >= 0)
        return states
