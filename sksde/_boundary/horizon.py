"""The future times that a forecast is asked for, and the controls and events on the way."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from .._numerics.arrays import Array
from .._numerics.sequences import Sequences
from .arguments import read_times
from .batch import Future, Style
from .clock import DateClock
from .ends import Ends
from .schedules import Schedule, read_events
from .schema import Schema
from .stamps import kind_of
from .tables import is_collection


def read_future(
    times: Any,
    controls: Any,
    schema: Schema,
    styles: list[Style],
    many: bool,
    name: str,
    events: Any = None,
) -> Future:
    """The given times, each sequence starting at the first of its own."""
    axes = _axes(times, schema, len(styles), many, name)
    return _future(axes, None, controls, events, schema, styles, many)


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
        if (np.diff(counted) < 0).any():
            raise ValueError(f"The times in {name} must increase, but do not for sequence {i}.")
    return axes


def future_after(
    ends: Ends, horizon: Any, controls: Any, schema: Schema, events: Any = None
) -> Future:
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
    return _future(axes, ends, controls, events, schema, ends.styles, ends.many)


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
    ends: Ends | None,
    controls: Any,
    events: Any,
    schema: Schema,
    styles: list[Style],
    many: bool,
) -> Future:
    """Without ``ends``, each sequence starts at its first time."""
    n, schedules = len(axes), []
    inputs = _each(controls, n, "controls") if many and _is_several(controls) else [controls] * n
    if many and _is_several(events):
        plans = [read_events(own, schema) for own in _each(events, n, "events")]
    else:
        plans = [read_events(events, schema)] * n
    for i, (times, _) in enumerate(axes):
        start = times[0] if ends is None else ends.times[i]
        schedule = Schedule.of(times, start, inputs[i], schema)
        held = schedule.controls[0] if ends is None else ends.controls[i]
        for doses in plans[i]:
            schedule = schedule.with_doses(doses, start, held, schema)
        schedules.append(schedule)
    data = Sequences.join(
        [own.times for own in schedules],
        [np.full((len(own.times), len(schema.style.labels)), np.nan) for own in schedules],
        [own.controls for own in schedules],
        [own.events for own in schedules],
    )
    asked = np.concatenate([own.asked for own in schedules])
    labels = [own for _, own in axes]
    return Future(schema.closed(data, asked), labels, styles, many, None if asked.all() else asked)


def _is_several(plans: Any) -> bool:
    """Whether each sequence has its own."""
    if isinstance(plans, list | tuple):
        given = [own for own in plans if own is not None]
        return not given or isinstance(given[0], Mapping) or is_collection(given)
    return is_collection(plans)


def _each(items: Any, n: int, name: str) -> list[Any]:
    if len(items) != n:
        raise ValueError(f"{name} has {len(items)} arrays, but there are {n} sequences.")
    return list(items)
