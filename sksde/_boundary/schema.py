"""What a fit learns about the form of its data, and the reading of later data in that form."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from .._numerics.arrays import Array
from .._numerics.sequences import Sequences
from .batch import Batch, Style
from .categories import Coding
from .clock import Clock, DateClock, NumberClock
from .columns import Columns
from .replicates import is_repeat, without_copies
from .rows import Rows
from .stamps import is_default, is_row_numbers, kind_of
from .suspects import check_numeric_times, check_single_precision, check_states
from .tables import Table, is_collection, tables_of


@dataclass(frozen=True)
class Schema:
    """The columns and the time axis of a fit. It holds none of the rows."""

    columns: Columns
    coding: Coding
    clock: Clock
    dt: float | None
    numbered: bool  # whether the times were row numbers, of arrays or in an index
    timed: bool  # whether any were more than a count from zero
    state_columns: Columns  # those of y if there was one, else the same as ``columns``
    style: Style  # of the first sequence, or of y
    trials: bool  # whether there were several sequences, which without times all start alike
    closes_rows: bool = False  # whether one more kind of event, the last, follows each row

    @classmethod
    def learn(
        cls,
        X: Any,
        y: Any = None,
        *,
        time: Any = None,
        dt: float | None = None,
        time_unit: Any = "auto",
        controls: Any = None,
        events: Any = None,
    ) -> tuple[Schema, Batch]:
        """The form of the training data, and the data read in that form.

        ``controls`` and ``events`` name columns: one, or any iterable of them.
        """
        tables = tables_of(X)
        if y is None:
            columns = state_columns = Columns.of_all(tables, time, controls, events)
            first, targets = tables[0], None
        else:
            columns, first = _time_columns(X, tables[0], time, controls, events), Table(y, "y")
            state_columns = Columns.of(first)
            targets = _targets(first, state_columns, tables[0])
        if not state_columns.states:
            raise ValueError("No column is left as a state, beside time, controls and events.")
        places = [[own[j] for j in columns.controls] for own in map(columns.locate, tables)]
        coding = Coding.of(tables, places)
        rows = Rows.of(tables, columns, coding, targets)
        rows = replace(rows, data=without_copies(rows.data))
        earlier, later = rows.data.neighbours()
        if not len(later):
            raise ValueError(
                "Too few rows: every sequence has only 1 sample. Rows are times and columns are "
                "states, and a sequence needs two rows to show a change."
            )
        if not (apart := later > earlier).any():
            raise ValueError("Too few times: all rows of each sequence are at the same one.")
        if getattr(rows.stamps[0], "dtype", None) == np.float32:
            check_single_precision(earlier, later)
        earlier, later = earlier[apart], later[apart]
        numbered = all(stamps is None or is_row_numbers(stamps) for stamps in rows.stamps)
        if numbered:
            gaps = later - earlier
            numbered = gaps.min() == 1 and (dt is not None or bool(np.median(gaps) <= 2))
        timed = not all(stamps is None or is_default(stamps) for stamps in rows.stamps)
        if dt is not None and not numbered:
            raise ValueError(
                f"dt={dt} is given, but X has times of its own. Leave dt out, or drop the times."
            )
        if not numbered:
            _check_all_timed(rows)
        clock = _clock(rows, earlier, later, dt, time_unit)
        columns = replace(columns, zoned=clock.kind == "dates with a time zone")
        style = Style(first.container, state_columns.labels_of(state_columns.states))
        schema = cls(
            columns, coding, clock, dt, numbered, timed, state_columns, style, len(tables) > 1
        )
        batch = schema._batch(X, rows)
        if y is None:
            check_states(batch.data, columns, timed and not numbered)
        return schema, batch

    @property
    def has_target(self) -> bool:
        """Whether the states came as ``y``."""
        return not self.columns.states

    @property
    def state_names(self) -> list[str]:
        return self.state_columns.names_of(self.state_columns.states, "x")

    @property
    def control_names(self) -> list[str]:
        """One for each column of ``Sequences.controls``: a category has several."""
        return self.coding.names(self.columns.names_of(self.columns.controls, "u"))

    @property
    def control_labels(self) -> list[Hashable]:
        return self.columns.labels_of(self.columns.controls)

    @property
    def event_labels(self) -> list[Hashable]:
        """One for each column of ``Sequences.events``."""
        return self.columns.labels_of(self.columns.events)

    @property
    def time_label(self) -> Hashable:
        """The name of the column of times, if there is one."""
        columns = self.columns
        return columns.labels[columns.time] if columns.named and columns.time is not None else None

    def read(self, X: Any, y: Any = None, *, needs_times: bool = False) -> Batch:
        """Later data. With ``needs_times`` it must say where on the time axis it lies."""
        tables, targets = tables_of(X), None
        if self.has_target and is_collection(X):
            raise ValueError("The model was fitted with y, so X must be one table of times.")
        if y is not None:
            if not self.has_target:
                raise ValueError("The model was fitted on sequences, without y, so y must be None.")
            targets = _targets(Table(y, "y"), self.state_columns, tables[0])
        rows = Rows.of(tables, self.columns, self.coding, targets)
        for table, stamps in zip(tables, rows.stamps, strict=True):
            self._check_times(table.name, stamps, needs_times)
        return self._batch(X, rows)

    def read_after(self, X: Any, y: Any, ends: Array, strides: Array) -> Batch:
        """New rows of sequences that stop at ``ends``. Rows with no times follow at ``strides``."""
        batch = self.read(X, y)
        data = batch.data
        if len(data) != len(ends):
            raise ValueError(
                f"X must continue each of the fit's {len(ends)} sequences, and has {len(data)}."
            )
        bare = np.array([self._is_bare(stamps) for stamps in batch.rows.stamps])[data.owner]
        following = ends[data.owner] + strides[data.owner] * (data.position + 1)
        data = replace(data, times=np.where(bare, following, data.times))
        if (early := data.times <= ends[data.owner]).any():
            raise ValueError(
                f"{batch.name(int(data.owner[early][0]))} has a row that is not after the last one "
                "that the model has seen. Give only the new rows."
            )
        return replace(batch, data=data)

    def closed(self, data: Sequences, asked: Array | None = None) -> Sequences:
        """With that event after each of the ``asked`` rows, and once only after replicates."""
        if not self.closes_rows:
            return data
        asked = np.ones(len(data.times), bool) if asked is None else asked
        closing = np.zeros(len(asked))
        closing[asked] = ~np.roll(is_repeat(data.select(asked)), -1)
        return replace(data, events=np.column_stack([data.events, closing]))

    def _is_bare(self, stamps: pd.Index | None) -> bool:
        return stamps is None or (not self.numbered and is_default(stamps))

    def _check_times(self, name: str, stamps: pd.Index | None, needs_times: bool) -> None:
        if stamps is None or self._is_bare(stamps):
            if needs_times or not self.clock.regular:
                reason = "depends on time" if needs_times else "was fitted on irregular times"
                raise ValueError(
                    f"The model {reason}, but {name} has no times, so its phase and spacing are "
                    "unknown. Give it a time index; in a pipeline, keep the index with "
                    "set_output(transform='pandas')."
                )
        elif self.numbered and (self.dt or not self.timed) and not is_row_numbers(stamps):
            how = f"with dt={self.dt}" if self.dt else "without times"
            raise ValueError(
                f"The model was fitted {how}, but {name} has times of its own. "
                "Give times to both fit and this call, or to neither."
            )
        elif kind_of(stamps) != self.clock.kind:
            raise ValueError(
                f"The times of {name} are {kind_of(stamps)}, but the model was fitted on "
                f"{self.clock.kind}."
            )

    def _batch(self, X: Any, rows: Rows) -> Batch:
        data, bare = rows.data, np.array([self._is_bare(stamps) for stamps in rows.stamps])
        if data.times.dtype.kind == "M":
            times = self.clock.count(data.times)
            distinct = (data.position[1:] > 0) & (data.times[1:] > data.times[:-1])
            if (np.diff(times)[distinct] <= 0).any():
                raise ValueError(
                    "Times repeat on the local clock, which the model follows through daylight "
                    "saving. Convert the dates to UTC, here and in fit."
                )
        else:
            scale = np.where(bare, self.dt or self.clock.step, self.dt or 1.0)
            times = data.times * np.repeat(scale, data.lengths)
        counted = any(stamps is None or is_default(stamps) for stamps in rows.stamps)
        phased = not counted or (self.trials and not self.timed)
        return Batch(
            self.closed(replace(data, times=times, phased=phased)),
            rows,
            self.coding,
            self.columns.states,
            (~bare & (self.dt is None)).tolist(),
            is_collection(X),
            isinstance(X, np.ndarray) and X.ndim == 3,
            self.style if self.has_target else None,
        )


def _time_columns(X: Any, table: Table, time: Any, controls: Any, events: Any) -> Columns:
    """The columns of an X that comes with y."""
    lone = time is None and controls is None and events is None and len(table.labels) == 1
    columns = Columns.of(table, 0 if lone else time, controls, events)
    indexed = table.index is not None and not is_row_numbers(table.index)
    if is_collection(X) or columns.states or (columns.time is None and not indexed):
        raise ValueError(
            "With y, X holds the times of one series: a single column, or columns that time=, "
            "controls= and events= all name. To fit sequences of states, leave y out."
        )
    if lone and isinstance(table.index, pd.DatetimeIndex | pd.PeriodIndex):
        column = table.column(0)[table.index.argsort()]
        if column.dtype.kind in "fiub" and not column.dropna().is_monotonic_increasing:
            label = table.labels[0]
            raise ValueError(
                f"With y, the one column of X holds the times, but {label!r} does not rise with "
                f"the dates of the index. Pass controls={label!r} if it is an input, or "
                f"time={label!r} if it is the time."
            )
    # A lone column of times cannot be mistaken, whatever it is called later.
    return replace(columns, named=columns.named and bool(columns.controls + columns.events))


def _targets(y: Table, columns: Columns, X: Table) -> Array:
    if len(y) != len(X):
        raise ValueError(f"X and y have inconsistent numbers of samples: {len(X)} and {len(y)}.")
    same_width = len(y.labels) == len(columns.labels)
    return y.numbers(columns.states if same_width and not y.named else columns.locate(y))


def _check_all_timed(rows: Rows) -> None:
    for table, stamps in zip(rows.tables, rows.stamps, strict=True):
        if stamps is None:
            raise ValueError(f"Other sequences have times, but {table.name} has none.")


def _clock(rows: Rows, earlier: Array, later: Array, dt: float | None, time_unit: Any) -> Clock:
    example = rows.stamps[0]
    if example is not None and kind_of(example) != "numbers":
        return DateClock.of(earlier, later, example, time_unit)
    if not (isinstance(time_unit, str) and time_unit == "auto"):
        raise ValueError(f"time_unit={time_unit!r} is for dates, but the times of X are numbers.")
    check_numeric_times(earlier, later)
    clock = NumberClock.of(earlier, later)
    return replace(clock, step=clock.step * (dt or 1))
