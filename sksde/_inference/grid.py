"""The time grid on which the states are unknowns."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._numerics.arrays import Array
from .._numerics.sequences import Sequences


def informative_rows(data: Sequences, *, from_start: bool = False) -> Array:
    """Rows that show a value, change a control or have an event. Others may as well be absent.

    ``from_start`` leaves out the controls before a sequence's first value or event.
    """
    keep, changes = (
        data.has_values | data.events.any(1),
        np.diff(data.controls, axis=0, prepend=np.nan).any(1),
    )
    if from_start and changes.any():
        begun = np.append(0, np.cumsum(keep))
        changes &= begun[1:] > begun[data.offsets[:-1]][data.owner]
    return keep | changes


def spread_out(at_nodes: Array, parts: Array, between: float) -> Array:
    """What is given at a grid's nodes, on that grid with each link cut into ``parts``."""
    whole = np.full((parts.sum(), *at_nodes.shape[1:]), between)
    whole[np.cumsum(parts) - 1] = at_nodes
    return whole


@dataclass(frozen=True)
class Grid:
    """All sequences end to end, with unobserved nodes where a gap is too long for one step.

    Link ``k`` leads to node ``k``. It is either a step, along which the equation is followed, or a
    gap, across which the states are forgotten in part. An infinite gap starts a new sequence.
    """

    times: Array  # (nodes,)
    values: Array  # (nodes, columns), NaN where unobserved
    controls: Array  # (nodes, controls)
    events: Array  # (nodes, kinds)
    steps: Array  # (nodes,) zero for a gap, and between replicates
    gaps: Array  # (nodes,) zero for a step
    rows: Array  # the nodes that are rows of the data

    @classmethod
    def of(cls, data: Sequences, max_step: Array | float, max_gap: float = np.inf) -> Grid:
        """Steps of at most ``max_step``, or of that before each row, up to ``max_gap`` in all."""
        elapsed = np.where(data.position > 0, np.diff(data.times, prepend=0), np.inf)
        skipped = np.isinf(elapsed) | (elapsed > max_gap)
        steps, gaps = np.where(skipped, 0, elapsed), np.where(skipped, elapsed, 0)
        rows = cls(
            data.times, data.values, data.controls, data.events, steps, gaps, np.arange(len(gaps))
        )
        # The allowance keeps rounding from deciding the count when a gap is a whole multiple.
        return rows.subdivided(np.ceil(steps / max_step - 1e-6).astype(int).clip(1))

    def subdivided(self, parts: Array) -> Grid:
        """With each link cut into this many equal ones."""
        old, goal = np.cumsum(parts) - 1, np.repeat(np.arange(len(parts)), parts)
        to_go, steps = old[goal] - np.arange(len(goal)), (self.steps / parts)[goal]
        return Grid(
            self.times[goal] - to_go * steps,
            spread_out(self.values, parts, np.nan),
            self.controls[goal - (to_go > 0)],
            spread_out(self.events, parts, 0.0),
            steps,
            spread_out(self.gaps, parts, 0.0),
            old[self.rows],
        )

    def __len__(self) -> int:
        return len(self.times)

    def take(self, nodes: Array) -> Grid:
        """The given nodes, in increasing order, with a new sequence wherever some are skipped."""
        joined = np.diff(nodes, prepend=-2) == 1
        is_row = np.zeros(len(self), bool)
        is_row[self.rows] = True
        return Grid(
            self.times[nodes],
            self.values[nodes],
            self.controls[nodes],
            self.events[nodes],
            steps=self.steps[nodes] * joined,
            gaps=np.where(joined, self.gaps[nodes], np.inf),
            rows=np.flatnonzero(is_row[nodes]),
        )

    @cached_property
    def seen(self) -> Array:
        return ~np.isnan(self.values)

    @cached_property
    def counts(self) -> Array:
        """How often each column is seen."""
        return self.seen.sum(0)

    @cached_property
    def linked(self) -> Array:
        """Which links are steps."""
        return self.gaps == 0

    @cached_property
    def first(self) -> Array:
        """Which nodes start a sequence."""
        return np.isinf(self.gaps)

    @cached_property
    def owner(self) -> Array:
        """The sequence that each node is in."""
        return np.cumsum(self.first) - 1

    @cached_property
    def stretch(self) -> Array:
        """The number of the run of steps that each node is in."""
        return np.cumsum(~self.linked) - 1

    @cached_property
    def _switches(self) -> Array:
        changes = np.diff(self.controls, axis=0).any(1) | self.events[1:].any(1)
        return np.flatnonzero(changes) + 1

    @cached_property
    def ends(self) -> Array | slice:
        """Which of the `points` each link ends at. Link ``k`` starts at point ``k - 1``."""
        if not len(self._switches):
            return slice(len(self))
        ends = np.arange(len(self))
        ends[self._switches] = len(self) + np.arange(len(self._switches))
        return ends

    def points(self, states: Array, after: Array | None = None) -> tuple[Array, Array, Array]:
        """States, times and controls at which the drift is needed.

        These are the nodes, ``after`` their events, and then once more each node that has an event
        or a new control, as the link that ends there finds it.
        """
        switches, after = self._switches, states if after is None else after
        if not len(switches):
            return after, self.times, self.controls
        return (
            np.concatenate([after, states[switches]]),
            np.concatenate([self.times, self.times[switches]]),
            np.concatenate([self.controls, self.controls[switches - 1]]),
        )

    def integrate(self, at_points: Array) -> Array:
        """The trapezoid integral over each link of something given at the `points`."""
        total = at_points[self.ends].copy(order="K")
        total[1:] += at_points[: len(self) - 1]
        total *= (self.steps / 2).reshape(-1, *[1] * (total.ndim - 1))
        return total

    def scatter(self, at_starts: Array, at_ends: Array) -> Array:
        """Sum what each link contributes to its two `points`, weighted as in `integrate`."""
        half = (self.steps / 2).reshape(-1, *[1] * (at_starts.ndim - 1))
        shape = (len(self) + len(self._switches), *at_starts.shape[1:])
        total = np.zeros_like(at_starts, shape=shape)
        total[: len(self) - 1] = half[1:] * at_starts[1:]
        total[self.ends] += half * at_ends
        return total

    def neighbours(self, seen: Array) -> tuple[Array, Array]:
        """For each entry the nearest ``seen`` node at or before it, and at or after it, or -1."""
        n, nodes, stretch = len(self), np.arange(len(self))[:, None], self.stretch
        before = np.maximum.accumulate(np.where(seen, nodes, 0))
        after = np.minimum.accumulate(np.where(seen, nodes, n - 1)[::-1])[::-1]
        columns = np.arange(seen.shape[1])
        before[(stretch[before] != stretch[:, None]) | ~seen[before, columns]] = -1
        after[(stretch[after] != stretch[:, None]) | ~seen[after, columns]] = -1
        return before, after

    def guess(self, fill: Array, seen: Array | None = None) -> Array:
        """States to start from: straight lines between the ``seen`` values, or else ``fill``."""
        states = np.tile(np.asarray(fill, float), (len(self), 1))
        seen, columns = self.seen if seen is None else seen, np.arange(self.values.shape[1])
        if seen.all():
            states[:, : len(columns)] = self.values
            return states
        before, after = self.neighbours(seen)
        before, after = np.where(before < 0, after, before), np.where(after < 0, before, after)
        span = self.times[after] - self.times[before]
        share = (self.times[:, None] - self.times[before]) / np.where(span > 0, span, np.inf)
        line = (1 - share) * self.values[before, columns] + share * self.values[after, columns]
        np.copyto(states[:, : len(columns)], line, where=before >= 0)
        return states
