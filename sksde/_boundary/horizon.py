"""The future times that a forecast is asked for, and the controls that act until each."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from .._numerics.arrays import Array
from .._numerics.sequences import Sequences
from .arguments import read_controls, read_times
from .batch import Future, Style
from .clock import DateClock
from .ends import Ends
from .schema import Schema
from .stamps import is_row_numbers, kind_of
from .tables import Table, is_collection


def read_future(
    times: Any, controls: Any, schema: Schema, styles: list[Style], many: bool, name: str
) -> Future:
    """The given times, each sequence starting at the first of its own."""
    axes = _axes(times, schema, len(styles), many, name)
    return _future(axes, [counted[0] for counted, _ in axes], controls, schema, styles, many)


def _axes(
    times: Any, schema: Schema, n: int, many: bool, name: str
) -> list[tuple[Array, pd.Index]]:
    """The given times, which are shared by all ``n`` sequences or come as one array for each."""
    rows_are_sequences = isinstance(times, list | tuple | np.ndarray) and n > 1
    if is_collection(times) or (many and rows_are_sequences and np.ndim(times) == 2):
        axes = [read_times(own, schema.clock, name) for own in _each(times, n, name)]
    elif many and isinstance(times, list | tuple | np.ndarray) and np.shape(times)[:-1] == (1,):
        axes = [read_times(times[0], schema.clock, name)]
    else:
        axes = [read_times(times, schema.clock, name)] * n
    for i, (counted, _) in enumerate(axes):
        if (np.diff(counted) <= 0).any():
            raise ValueError(f"The times in {name} must increase, but do not for sequence {i}.")
    return axes


def future_after(ends: Ends, horizon: Any, controls: Any, schema: Schema) -> Future:
    """The times that ``horizon`` asks for, past each end."""
    if isinstance(horizon, int | np.integer):
        axes = [ends.following(i, int(horizon)) for i in range(len(ends.times))]
    else:
        axes = _axes(horizon, schema, len(ends.times), ends.many, "horizon")
        if isinstance(horizon, str) and kind_of(axes[0][1]) == "numbers":
            raise ValueError(
                f"horizon={horizon!r} is text. Give an int of steps, or a list of times."
            )
        for i, axis in enumerate(axes):
            _check_after(ends, i, *axis)
    return _future(axes, list(ends.times), controls, schema, ends.styles, ends.many)


def _check_after(ends: Ends, i: int, times: Array, labels: pd.Index) -> None:
    end = ends.moments[i]
    if times[0] < ends.times[i]:
        raise ValueError(
            f"horizon starts at {labels[0]}, before the end of sequence {i} at {end}. "
            "It holds future times, not offsets; use smooth for times within the data."
        )
    clock = ends.clock
    if isinstance(clock, DateClock) and clock.kind != "durations" and kind_of(labels) == "numbers":
        year = pd.Timestamp(end).year
        remote = times[0] > ends.times[i] + 100 * clock.step
        if remote and year <= times[0] <= year + 100 and not (times % 1).any():
            raise ValueError(
                f"horizon starts at {labels[0]}, which looks like a year, but numbers count "
                f"{clock.unit}s from time_origin_. Give dates, such as '{times[0]:.0f}-01-01'."
            )


def _future(
    axes: list[tuple[Array, pd.Index]],
    starts: list[float],
    controls: Any,
    schema: Schema,
    styles: list[Style],
    many: bool,
) -> Future:
    apart = many and is_collection(controls)
    each = _each(controls, len(axes), "controls") if apart else [controls] * len(axes)
    schedules = [
        _schedule(own, start, counted, schema)
        for own, start, (counted, _) in zip(each, starts, axes, strict=True)
    ]
    times, held = [own for own, _ in schedules], [own for _, own in schedules]
    blanks = [np.full((len(own), len(schema.style.labels)), np.nan) for own in times]
    data, asked = Sequences.join(times, blanks, held), None
    if len(data.times) > sum(len(counted) for counted, _ in axes):
        pairs = zip(times, axes, strict=True)
        asked = np.concatenate([np.isin(own, counted) for own, (counted, _) in pairs])
    return Future(data, [labels for _, labels in axes], styles, many, asked)


def _schedule(controls: Any, start: float, times: Array, schema: Schema) -> tuple[Array, Array]:
    """``times`` and any after ``start`` at which timed controls have a row, and their values."""
    if (stamps := _control_stamps(controls, schema)) is None:
        return times, read_controls(controls, schema, len(times))
    own = read_times(stamps, schema.clock, "the times of controls")[0]
    numbered = is_row_numbers(stamps)
    if numbered:
        own = own * (schema.dt or 1)
    order = np.argsort(own)
    slack = 1e-3 * min(schema.clock.step, np.diff(times).min(initial=np.inf))
    rows = order[np.searchsorted(own[order], times - slack).clip(max=len(own) - 1)]
    absent = np.abs(own[rows] - times) > slack
    if numbered and (absent.any() or len(own) != len(times)):
        return times, read_controls(controls, schema, len(times))
    if absent.any():
        raise ValueError(
            f"The index of controls lacks {absent.sum()} of the {len(times)} times asked for. "
            "Index them by those times, or pass an array."
        )
    between = (own > start + slack) & (own < times[-1])
    if len(np.unique(own[between])) < between.sum() or np.isin(own, own[rows]).sum() > len(rows):
        raise ValueError("Times repeat in controls. Give each sequence a frame of its own.")
    between[rows] = False
    times, rows = np.append(times, own[between]), np.append(rows, np.flatnonzero(between))
    order = np.argsort(times)
    indexed = isinstance(controls, pd.DataFrame | pd.Series)
    chosen = controls.iloc[rows[order]] if indexed else controls[rows[order]]
    return times[order], read_controls(chosen, schema, len(times))


def _control_stamps(controls: Any, schema: Schema) -> pd.Index | None:
    """The times that come with the controls: in the fit's time column, else in the index."""
    if not schema.control_labels or not getattr(controls, "shape", None) or len(controls) == 1:
        return None
    table, columns = Table(controls, "controls"), schema.columns
    if columns.named and columns.time is not None and columns.labels[columns.time] in table.labels:
        return table.column(table.labels.index(columns.labels[columns.time]))
    if table.container.flat and table.index is not None:
        named = columns.named and table.index.isin(schema.control_labels).any()
        if named or len(schema.control_labels) > 1:
            return None  # one value for each control
    return table.index


def _each(items: Any, n: int, name: str) -> list[Any]:
    if len(items) != n:
        raise ValueError(f"{name} has {len(items)} arrays, but there are {n} sequences.")
    return list(items)
