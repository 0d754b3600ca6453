"""The rows of all sequences, checked, sorted and end to end, with their times not yet counted."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from .._numerics.arrays import Array
from .._numerics.sequences import Sequences
from .columns import Columns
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
        cls, tables: list[Table], columns: Columns, targets: Array | None = None, ties: bool = False
    ) -> Rows:
        """Read ``tables``. The states are ``targets`` if given; ``ties`` lets times repeat."""
        places = [columns.locate(table) for table in tables]
        stamps = [columns.stamps(*pair) for pair in zip(tables, places, strict=True)]
        _check_alike(tables, stamps)
        wanted, n_states = columns.states + columns.controls, len(columns.states)
        moments, numbers = [], []
        for table, place, stamp in zip(tables, places, stamps, strict=True):
            moments.append(np.arange(float(len(table))) if stamp is None else instants(stamp))
            numbers.append(table.numbers([place[j] for j in wanted]))
        data = Sequences.join(moments, numbers)
        values = data.values[:, :n_states] if targets is None else targets
        data = replace(data, values=values, controls=data.values[:, n_states:])
        rows = cls(data, tables, places, stamps, data.position)
        rows._check_finite()
        return rows._without_blanks()._sorted(ties)._with_held_controls()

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
            ("time", self.data.times[:, None]),
        ):
            if (infinite := np.isinf(cells)).any():
                raise ValueError(
                    f"There is an infinite {what} in {self._where(np.any(infinite, axis=1))}. "
                    "Use NaN for what is missing."
                )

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

    def _sorted(self, ties: bool) -> Rows:
        data, inner = self.data, self.data.position[1:] > 0
        if (data.times[1:] > data.times[:-1])[inner].all():
            return self
        order = np.lexsort((data.times, data.owner))
        data = Sequences(data.times[order], data.values[order], data.controls[order], data.offsets)
        rows = replace(self, data=data, source=self.source[order])
        repeated = inner & (data.times[1:] == data.times[:-1])
        if repeated.any() and not ties:
            row = repeated.argmax()
            i, first, second = data.owner[row], *rows.source[row : row + 2]
            raise ValueError(
                f"Times repeat in {self.tables[i].name}: rows {first} and {second} are both at "
                f"{pd.Index(self.stamps[i])[first]}. Average such rows, or use split_sequences if "
                "the table holds several sequences."
            )
        return rows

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
