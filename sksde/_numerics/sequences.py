"""Any number of sequences, end to end in flat arrays."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from .arrays import Array

_PARTS = "times", "values", "controls", "events"


@dataclass(frozen=True)
class Sequences:
    """Rows of several sequences; sequence ``i`` is rows ``offsets[i]:offsets[i + 1]``.

    Times never decrease within a sequence, and rows at one time are replicates. A missing value
    is NaN. Controls have no gaps, and each row's controls hold until the next row. An event is
    added to a state just after its row is observed, and zero is none.
    """

    times: Array  # (rows,)
    values: Array  # (rows, states)
    controls: Array  # (rows, controls), often with no columns
    offsets: Array  # (sequences + 1,)
    events: Array = field(default_factory=lambda: np.empty((0, 0)))  # (rows, kinds)
    phased: bool = True  # whether the times tell the phase of a season, and are not just counted

    def __post_init__(self) -> None:
        if not self.events.shape[1]:
            object.__setattr__(self, "events", np.empty((len(self.times), 0)))

    @classmethod
    def join(
        cls,
        times: Sequence[Array],
        values: Sequence[Array],
        controls: Sequence[Array] | None = None,
        events: Sequence[Array] | None = None,
    ) -> Sequences:
        """Put one array per sequence end to end."""
        offsets = np.cumsum([0, *map(len, times)])
        held, added = (
            np.empty((offsets[-1], 0)) if parts is None else np.concatenate(parts)
            for parts in (controls, events)
        )
        return cls(np.concatenate(times), np.concatenate(values), held, offsets, added)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> Array:
        return np.diff(self.offsets)

    @property
    def owner(self) -> Array:
        """The sequence that each row belongs to."""
        return np.repeat(np.arange(len(self)), self.lengths)

    @property
    def position(self) -> Array:
        """Each row's number within its sequence."""
        return np.arange(len(self.times)) - np.repeat(self.offsets[:-1], self.lengths)

    @property
    def remaining(self) -> Array:
        """How many rows follow each one in its sequence."""
        return np.repeat(self.offsets[1:], self.lengths) - np.arange(len(self.times)) - 1

    @property
    def elapsed(self) -> Array:
        """Each row's time on one clock, which stands still from one sequence to the next."""
        return np.cumsum(np.diff(self.times, prepend=0) * (self.position > 0))

    @property
    def has_values(self) -> Array:
        """Which rows show at least one state."""
        return ~np.all(np.isnan(self.values), axis=1)

    def held_values(self) -> Array:
        """The values, each missing one replaced by the last before it in its sequence, if any."""
        rows = np.arange(len(self.times))[:, None]
        stops = ~np.isnan(self.values) | (self.position == 0)[:, None]
        return np.take_along_axis(self.values, np.maximum.accumulate(rows * stops), axis=0)

    def last_rows(self) -> Sequences:
        return self.windows(self.offsets[1:] - 1, self.offsets[1:])

    def first_rows(self, n_rows: int) -> Sequences:
        """At most so many rows in all: the first ten or more of each of the first sequences."""
        starts, stops = self.offsets[:-1][: n_rows // 10], self.offsets[1:][: n_rows // 10]
        return self.windows(starts, np.minimum(stops, starts + n_rows // len(starts)))

    def followed_by(self, later: Sequences) -> tuple[Sequences, Array]:
        """Each sequence with its own one of ``later`` appended, and flags of the appended rows."""
        both = Sequences.join(*([getattr(part, name) for part in (self, later)] for name in _PARTS))
        order = np.argsort(np.concatenate([self.owner, later.owner]), kind="stable")
        both = replace(both, phased=self.phased)
        return both.take(order, self.offsets + later.offsets), order >= len(self.times)

    def neighbours(self) -> tuple[Array, Array]:
        """The earlier and the later time of each pair of consecutive rows of a sequence."""
        later = np.flatnonzero(self.position)
        return self.times[later - 1], self.times[later]

    def gaps(self) -> Array:
        """The times between consecutive rows of a sequence, but for those between replicates."""
        earlier, later = self.neighbours()
        return (later - earlier)[later > earlier]

    def blanked(self) -> Sequences:
        """The same times and controls, with every value missing."""
        return replace(self, values=np.full_like(self.values, np.nan))

    def without_empty(self) -> Sequences:
        """Only the sequences that have rows."""
        return replace(self, offsets=np.unique(self.offsets))

    def split(self, rows: Array, axis: int = 0) -> list[Array]:
        """Cut an array with one entry per row into one array per sequence."""
        return np.split(rows, self.offsets[1:-1], axis=axis)

    def select(self, keep: Array) -> Sequences:
        """The rows where ``keep`` is true. A sequence may end up with none."""
        return self.take(keep, np.concatenate([[0], np.cumsum(keep)])[self.offsets])

    def windows(self, starts: Array, stops: Array) -> Sequences:
        """Rows ``starts[i]:stops[i]``, which must lie in one sequence, as new sequence ``i``."""
        lengths = stops - starts
        offsets = np.concatenate([[0], np.cumsum(lengths)])
        rows = np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths)
        return self.take(rows, offsets)

    def take(self, rows: Array, offsets: Array) -> Sequences:
        """The given rows, as sequences that start at ``offsets`` among them."""
        return replace(
            self, offsets=offsets, **{name: getattr(self, name)[rows] for name in _PARTS}
        )
