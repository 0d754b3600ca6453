"""States, times and controls that are given as arguments, apart from any sequence."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from .._numerics.arrays import Array
from .._numerics.sequences import Sequences
from .batch import Future, Style
from .clock import Clock
from .ends import Ends
from .schema import Schema
from .stamps import as_stamps, instants, is_row_numbers, kind_of
from .tables import Table, is_collection


def read_points(points: Any, labels: list[Hashable], named: bool, name: str) -> Array:
    """Finite points of shape (n, len(labels)). If ``named``, a frame's columns go by name."""
    if isinstance(points, Mapping):
        points = pd.DataFrame(points if any(map(np.ndim, points.values())) else [points])
    if isinstance(points, pd.Series) and named and set(labels) & set(points.index):
        points = points.to_frame().T
    table = Table(
        [points] if np.isscalar(points) or getattr(points, "ndim", 1) == 0 else points, name
    )
    if named and table.named and not table.container.flat:
        if missing := [label for label in labels if label not in table.labels]:
            raise ValueError(f"{name} lacks the columns {missing}.")
        values = table.numbers([table.labels.index(label) for label in labels])
    else:
        values = table.numbers(list(range(len(table.labels))))
        if table.container.flat and len(labels) > 1:
            values = values.T
    if values.shape[1] != len(labels) or not len(values):
        raise ValueError(
            f"{name} must have shape (n, {len(labels)}), with a value for each of {labels}, "
            f"got {values.shape}."
        )
    if not np.isfinite(values).all():
        raise ValueError(f"{name} has values that are NaN or infinite.")
    return values


def read_times(times: Any, clock: Clock, name: str) -> tuple[Array, pd.Index]:
    """Dates, or numbers in time units: as numbers, and as labels."""
    if not isinstance(times, pd.Index):
        table = Table(times if hasattr(times, "__len__") and np.ndim(times) else [times], name)
        if len(table.labels) != 1:
            raise ValueError(f"{name} must be one column of times, got {len(table.labels)}.")
        times = table.column(0)
    if not len(times):
        raise ValueError(f"{name} has no times.")
    stamps = as_stamps(times, name)
    if kind_of(stamps) not in ("numbers", clock.kind):
        raise ValueError(
            f"{name} holds {kind_of(stamps)}, but the model was fitted on {clock.kind}."
        )
    moments = instants(stamps)
    if not np.isfinite(moments).all():
        raise ValueError(f"{name} has times that are missing or infinite.")
    return (moments if kind_of(stamps) == "numbers" else clock.count(moments)), stamps


def per_point(values: Array, n: int, name: str) -> Array:
    """``values`` with ``n`` rows; a single one stands for all."""
    if len(values) not in (1, n):
        raise ValueError(f"{name} must have 1 or {n} rows, got {len(values)}.")
    return values if len(values) == n else np.repeat(values, n, axis=0)


def read_controls(controls: Any, schema: Schema, n: int) -> Array:
    """The controls at ``n`` times or points."""
    if not schema.control_labels:
        if controls is not None:
            raise ValueError("controls= is given, but the model was fitted without controls.")
        return np.empty((n, 0))
    if controls is None:
        raise ValueError(
            f"The model has the controls {schema.control_labels}. Pass their values as controls=, "
            f"in {n} rows, or in one to hold them constant."
        )
    values = read_points(controls, schema.control_labels, schema.columns.named, "controls")
    return per_point(values, n, "controls")


def read_future(
    times: Any, controls: Any, schema: Schema, styles: list[Style], many: bool, name: str
) -> Future:
    """The given times, which are shared by all sequences or come as one array for each."""
    rows_are_sequences = isinstance(times, list | tuple | np.ndarray) and len(styles) > 1
    if is_collection(times) or (many and rows_are_sequences and np.ndim(times) == 2):
        axes = [read_times(own, schema.clock, name) for own in _each(times, len(styles), name)]
    elif many and isinstance(times, list | tuple | np.ndarray) and np.shape(times)[:-1] == (1,):
        axes = [read_times(times[0], schema.clock, name)]
    else:
        axes = [read_times(times, schema.clock, name)] * len(styles)
    for i, (counted, _) in enumerate(axes):
        if (np.diff(counted) <= 0).any():
            raise ValueError(f"The times in {name} must increase, but do not for sequence {i}.")
    return _future(axes, controls, schema, styles, many)


def future_after(ends: Ends, horizon: Any, controls: Any, schema: Schema) -> Future:
    """The times that ``horizon`` asks for, past each end."""
    if isinstance(horizon, int | np.integer):
        axes = [ends.following(i, int(horizon)) for i in range(len(ends.times))]
        return _future(axes, controls, schema, ends.styles, ends.many)
    future = read_future(horizon, controls, schema, ends.styles, ends.many, "horizon")
    if (early := future.data.times[future.data.offsets[:-1]] < ends.times).any():
        i = early.argmax()
        end = ends.moments[i]
        raise ValueError(
            f"horizon starts at {future.times[i][0]}, before the end of sequence {i} at {end}. "
            "It holds future times, not offsets; use smooth for times within the data."
        )
    return future


def _future(
    axes: list[tuple[Array, pd.Index]],
    controls: Any,
    schema: Schema,
    styles: list[Style],
    many: bool,
) -> Future:
    times, labels = [axis[0] for axis in axes], [axis[1] for axis in axes]
    each = _each(controls, len(axes), "controls") if many and is_collection(controls) else None
    held = [
        read_controls(
            _aligned(controls if each is None else each[i], own, schema), schema, len(own)
        )
        for i, own in enumerate(times)
    ]
    blanks = [np.full((len(own), len(schema.style.labels)), np.nan) for own in times]
    return Future(Sequences.join(times, blanks, held), labels, styles, many)


def _aligned(controls: Any, times: Array, schema: Schema) -> Any:
    """The rows at ``times``, if the controls come with times of their own."""
    if not isinstance(controls, pd.DataFrame | pd.Series) or len(controls) == 1:
        return controls
    if is_row_numbers(controls.index) or controls.index.isin(schema.control_labels).any():
        return controls
    own = read_times(controls.index, schema.clock, "the index of controls")[0]
    order = np.argsort(own)
    slack = 1e-3 * min(schema.clock.step, np.diff(times).min(initial=np.inf))
    rows = order[np.searchsorted(own[order], times - slack).clip(max=len(own) - 1)]
    if (absent := np.abs(own[rows] - times) > slack).any():
        raise ValueError(
            f"The index of controls lacks {absent.sum()} of the {len(times)} times asked for. "
            "Index them by those times, or pass an array."
        )
    return controls.iloc[rows]


def _each(items: Any, n: int, name: str) -> list[Any]:
    if len(items) != n:
        raise ValueError(f"{name} has {len(items)} arrays, but there are {n} sequences.")
    return list(items)
