"""The controls and events of one sequence's future, on the times asked for and between them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._numerics.arrays import Array
from .arguments import read_controls, read_times
from .schema import Schema
from .stamps import is_default, is_row_numbers
from .tables import Table, eager


@dataclass(frozen=True)
class Doses:
    """The amounts of one kind of event: at times of their own, or else one for each time asked."""

    kind: int
    amounts: Array
    times: Array | None = None
    labels: Any = None  # the times as the user wrote them


@dataclass(frozen=True)
class Schedule:
    """Rows in order of time. Those that are not ``asked`` for change a control or add an event."""

    times: Array
    controls: Array
    events: Array
    asked: Array

    @classmethod
    def of(cls, times: Array, start: float, controls: Any, schema: Schema) -> Schedule:
        """``times``, and any after ``start`` at which timed controls have a row."""
        times, values, asked = _controlled(times, start, controls, schema)
        return cls(times, values, np.zeros((len(times), len(schema.event_labels))), asked)

    def with_doses(self, doses: Doses, start: float, held: Array, schema: Schema) -> Schedule:
        """``held`` are the controls from ``start`` until the first row."""
        label, events = schema.event_labels[doses.kind], self.events.copy()
        if doses.times is None:
            if len(doses.amounts) != self.asked.sum():
                raise ValueError(
                    f"events must have a row for each of the {self.asked.sum()} times, or times "
                    f"of its own as in {{{label!r}: {{time: amount}}}}; got {len(doses.amounts)}."
                )
            events[self.asked, doses.kind] += doses.amounts
            return Schedule(self.times, self.controls, events, self.asked)
        # No more than rounding: a dose just before a sample must not pass for one just after it.
        slack = 1e-6 * schema.clock.step + 4 * np.spacing(np.abs(self.times).max())
        if (early := doses.times < start - slack).any():
            raise ValueError(
                f"events has {label!r} at {doses.labels[early.argmax()]}, before the start. "
                "Earlier events belong in X."
            )
        acting = doses.times <= self.times[-1] + slack
        at = doses.times[acting].clip(start)
        matched = np.searchsorted(self.times, at - slack) < self.times.searchsorted(at + slack)
        new = np.unique(at[~matched])
        places = np.searchsorted(self.times, new)
        times, events = np.insert(self.times, places, new), np.insert(events, places, 0, axis=0)
        controls = np.insert(self.controls, places, np.vstack([held, self.controls])[places], 0)
        rows = np.searchsorted(times, at + slack * matched, "right") - 1
        np.add.at(events[:, doses.kind], rows, doses.amounts[acting])
        return Schedule(times, controls, events, np.insert(self.asked, places, False))


def read_events(events: Any, schema: Schema) -> list[Doses]:
    """A table, a Series, an array, or a dict of one of them or of ``{time: amount}`` by column."""
    if events is None:
        return []
    labels = schema.event_labels
    if not labels:
        raise ValueError("events= is given, but the model was fitted without events.")
    if isinstance(events, Mapping) and schema.time_label in events:
        events = pd.DataFrame(events)
    if not isinstance(events, Mapping):
        table = _table(events)
        return [_doses(table, j, kind, schema) for kind, j in _event_columns(table, schema).items()]
    if unknown := [key for key in events if key not in labels]:
        raise ValueError(
            f"events names {unknown}, but the model's events are {labels}. "
            f"Write them as {{{labels[0]!r}: {{time: amount}}}}."
        )
    tables = {labels.index(key): _table(own) for key, own in events.items()}
    if wide := [labels[kind] for kind, table in tables.items() if len(table.labels) != 1]:
        raise ValueError(f"events[{wide[0]!r}] must be one column of amounts.")
    return [_doses(table, 0, kind, schema) for kind, table in tables.items()]


def _table(events: Any) -> Table:
    if isinstance(events, Mapping):
        events = pd.Series(list(events.values()), pd.Index(list(events), name="time"), object)
    return Table([events] if np.isscalar(events) else events, "events")


def _event_columns(table: Table, schema: Schema) -> dict[int, int]:
    """Where each kind of event is in ``table``. A kind that it leaves out does not occur."""
    labels, columns = schema.event_labels, schema.columns
    if columns.named and table.named:
        found = {k: table.labels.index(own) for k, own in enumerate(labels) if own in table.labels}
        if len(found) == len(labels) or (found and set(table.labels) <= set(columns.labels)):
            return found
        if not table.container.flat:
            raise ValueError(f"events has the columns {table.labels}, but needs {labels}.")
    if len(table.labels) != len(labels):
        raise ValueError(
            f"events must have a column for each of {labels}, got {len(table.labels)}."
        )
    return {k: k for k in range(len(labels))}


def _doses(table: Table, j: int, kind: int, schema: Schema) -> Doses:
    amounts = table.numbers([j])[:, 0]
    if np.isinf(amounts).any():
        raise ValueError(f"events has an infinite amount of {schema.event_labels[kind]!r}.")
    amounts, stamps, scale = np.nan_to_num(amounts), _stamps(table, schema), 1.0
    if stamps is not None and is_row_numbers(stamps):
        # Whole numbers are times only in the place where the fit found its own.
        indexed = schema.columns.time is None and schema.clock.kind == "numbers"
        if is_default(stamps) or (
            not indexed and isinstance(stamps, pd.RangeIndex) and stamps.step == 1
        ):
            return Doses(kind, amounts)
        if not indexed:
            raise ValueError(
                "The index of events may hold times or row numbers. Name it if they are times, "
                "as with rename_axis('time'), or pass an array."
            )
        scale = schema.dt or 1.0
    if stamps is None:
        return Doses(kind, amounts)
    rows = np.flatnonzero(amounts)
    if not len(rows):
        return Doses(kind, amounts[rows], np.empty(0))
    if (untimed := stamps[rows].isna()).any():
        raise ValueError(
            f"The event {schema.event_labels[kind]!r} in row {rows[untimed][0]} of events has "
            "no time."
        )
    times, labels = read_times(stamps[rows], schema.clock, "events")
    return Doses(kind, amounts[rows], scale * times, labels)


def _stamps(table: Table, schema: Schema) -> pd.Index | None:
    """The times that come with a table: in the fit's time column, else in the index."""
    if schema.time_label is not None and schema.time_label in table.labels:
        return table.column(table.labels.index(schema.time_label))
    return table.index


def _controlled(
    times: Array, start: float, controls: Any, schema: Schema
) -> tuple[Array, Array, Array]:
    """The times, controls and ``asked`` of a `Schedule`."""
    controls, everywhere = eager(controls), np.ones(len(times), bool)
    if (stamps := _control_stamps(controls, schema)) is None:
        return times, read_controls(controls, schema, len(times)), everywhere
    own = read_times(stamps, schema.clock, "the times of controls")[0]
    numbered = is_row_numbers(stamps)
    if numbered:
        own = own * (schema.dt or 1)
    order, gaps = np.argsort(own, kind="stable"), np.diff(times)
    slack = 1e-3 * min(schema.clock.step, gaps[gaps > 0].min(initial=np.inf))
    low, high = own[order].searchsorted(times - slack), own[order].searchsorted(times + slack)
    absent = low == high
    if numbered and (absent.any() or len(own) != len(times)):
        return times, read_controls(controls, schema, len(times)), everywhere
    if absent.any():
        raise ValueError(
            f"The index of controls lacks {absent.sum()} of the {len(times)} times asked for. "
            "Index them by those times, or pass an array."
        )
    # Replicates take the rows at their time in turn.
    rows = order[np.minimum(low + np.arange(len(times)) - times.searchsorted(times), high - 1)]
    others = (own > start + slack) & (own <= own[rows[-1]]) | np.isin(own, own[rows])
    others[rows] = False
    rows = np.append(rows, np.flatnonzero(others))
    order = np.argsort(own[rows], kind="stable")
    rows, asked = rows[order], order < len(times)
    indexed = isinstance(controls, pd.DataFrame | pd.Series)
    values = read_controls(controls.iloc[rows] if indexed else controls[rows], schema, len(rows))
    spare = np.append(False, np.diff(own[rows]) == 0) & ~asked
    if np.diff(values, axis=0)[spare[1:]].any():
        raise ValueError("Times repeat in controls. Give each sequence a frame of its own.")
    merged = own[rows]
    merged[asked] = times
    return merged[~spare], values[~spare], asked[~spare]


def _control_stamps(controls: Any, schema: Schema) -> pd.Index | None:
    if not schema.control_labels or not getattr(controls, "shape", None) or len(controls) == 1:
        return None
    table = Table(controls, "controls")
    if table.container.flat and table.index is not None:
        named = schema.columns.named and table.index.isin(schema.control_labels).any()
        if named or len(schema.control_labels) > 1:
            return None  # one value for each control
    return _stamps(table, schema)
