"""The rows of all sequences, checked, sorted and end to end, with their times not yet counted."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from .._numerics.arrays import Array
from .._numerics.sequences import Sequences
from .categories import Coding
from .columns import Columns
from .replicates import check_one_run, is_repeat
from .stamps import instants, kind_of
from .tables import Table


@dataclass(frozen=True)
class Rows:
    """``data.times`` holds floats or datetime64, and row numbers where a table has no stamps."""

    data: Sequences
    tables: list[Table]
    places: list[list[int]]  # of the fitted columns, in each table
    stamps: list[pd.Index | None]  # of each table, in its own order
    source: Array  # each row's number in its table

    @classmethod
    def of(
        cls, tables: list[Table], columns: Columns, coding: Coding, targets: Array | None = None
    ) -> Rows:
        """Read ``tables``. The states are ``targets`` if given."""
        places = [columns.locate(table) for table in tables]
        stamps = [columns.stamps(*pair) for pair in zip(tables, places, strict=True)]
        _check_alike(tables, stamps)
        wanted, n_states = columns.states + columns.events, len(columns.states)
        moments, numbers, controls = [], [], []
        for table, place, stamp in zip(tables, places, stamps, strict=True):
            moments.append(np.arange(float(len(table))) if stamp is None else instants(stamp))
            numbers.append(table.numbers([place[j] for j in wanted]))
            controls.append(coding.encode(table, [place[j] for j in columns.controls]))
        data = Sequences.join(moments, numbers, controls)
        values, events = data.values[:, :n_states], data.values[:, n_states:]
        events = np.where(np.isnan(events), 0, events)
        data = replace(data, values=values if targets is None else targets, events=events)
        rows = cls(data, tables, places, stamps, data.position)
        rows._check_finite()
        rows._check_events_timed(columns)
        ordered = rows._without_blanks()._sorted()
        if columns.states:
            ordered._check_runs(data)
        return ordered._with_held_controls()

    def sorted_stamps(self, i: int) -> pd.Index | None:
        stamps = self.stamps[i]
        source = self.source[self.data.offsets[i] : self.data.offsets[i + 1]]
        if stamps is None or (len(source) == len(stamps) and (np.diff(source) == 1).all()):
            return stamps
        return stamps[source]

    def _where(self, flags: Array) -> str:
        row = flags.argmax()
        return f"row {self.source[row]} of {self.tables[self.data.owner[row]].name}"

    def _check_finite(self) -> None:
        for what, cells in (
            ("value", self.data.values),
            ("control", self.data.controls),
            ("event", self.data.events),
            ("time", self.data.times[:, None]),
        ):
            if (infinite := np.isinf(cells)).any():
                raise ValueError(
                    f"There is an infinite {what} in {self._where(np.any(infinite, axis=1))}. "
                    "Use NaN for what is missing."
                )

    def _check_events_timed(self, columns: Columns) -> None:
        for label, amounts in zip(
            columns.labels_of(columns.events), self.data.events.T, strict=True
        ):
            if (lost := np.isnan(self.data.times) & (amounts != 0)).any():
                raise ValueError(f"The event {label!r} in {self._where(lost)} has no time.")

    def _without_blanks(self) -> Rows:
        untimed = np.isnan(self.data.times)
        if not untimed.any():
            return self
        if (lost := untimed & (self.data.has_values | (not self.data.values.size))).any():
            raise ValueError(f"The time is missing (NaN) in {self._where(lost)}.")
        data = self.data.select(~untimed)
        if not data.lengths.all():
            raise ValueError(
                f"There are only empty rows in {self.tables[data.lengths.argmin()].name}."
            )
        return replace(self, data=data, source=self.source[~untimed])

    def _sorted(self) -> Rows:
        """Rows at one time keep their order."""
        data, inner = self.data, self.data.position[1:] > 0
        if (data.times[1:] >= data.times[:-1])[inner].all():
            return self
        order = np.lexsort((data.times, data.owner))
        return replace(self, data=data.take(order, data.offsets), source=self.source[order])

    def _check_runs(self, given: Sequences) -> None:
        """``given`` has the rows in the tables' own order."""
        if not (repeats := is_repeat(self.data)).any():
            return
        owner, moved = self.data.owner, self.source != self.data.position
        for i in np.intersect1d(owner[repeats], owner[moved]):
            rows = slice(*given.offsets[i : i + 2])
            check_one_run(given.times[rows], given.values[rows], self.tables[i].name)

    def _with_held_controls(self) -> Rows:
        """A missing control keeps its last value."""
        data = self.data
        if not np.isnan(data.controls).any():
            return self
        held = pd.DataFrame(data.controls).groupby(data.owner).ffill()
        unknown = held.isna().to_numpy().any(1)
        filled = held.groupby(data.owner).bfill().to_numpy()
        if (needed := unknown & data.has_values | np.isnan(filled).any(1)).any():
            raise ValueError(
                f"A control is missing (NaN) in {self._where(needed)}, and has no earlier value."
            )
        return replace(self, data=replace(data, controls=filled))


def _check_alike(tables: list[Table], stamps: list[pd.Index | None]) -> None:
    kinds = ["numbers" if stamp is None else kind_of(stamp) for stamp in stamps]
    for table, kind in zip(tables, kinds, strict=True):
        if kind != kinds[0]:
            raise ValueError(
                f"The times of {table.name} are {kind}, "
                f"but those of {tables[0].name} are {kinds[0]}."
            )
