"""States, times and controls that are given as arguments, apart from any sequence."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from .._numerics.arrays import Array
from .categories import Coding
from .clock import Clock
from .schema import Schema
from .stamps import as_stamps, instants, kind_of
from .tables import Table, eager


def read_points(
    points: Any, labels: list[Hashable], named: bool, name: str, coding: Coding | None = None
) -> Array:
    """Finite points with a value for each label. If ``named``, a frame's columns go by name."""
    points = eager(points)
    if isinstance(points, Mapping):
        points = pd.DataFrame(points if any(map(np.ndim, points.values())) else [points])
    if isinstance(points, pd.Series) and named and set(labels) & set(points.index):
        points = points.to_frame().T
    if np.isscalar(points) or getattr(points, "ndim", 1) == 0:
        points = [points]
    if isinstance(points, list | tuple) and coding is not None and not coding.numeric:
        points = np.array(points, object)  # or NumPy would make text of the numbers beside text
    table = Table(points, name)
    if table.container.flat and len(labels) > 1:
        table = Table(table.column(0).to_numpy()[None], name)
    places = list(range(len(table.labels)))
    if named and table.named and not table.container.flat:
        if missing := [label for label in labels if label not in table.labels]:
            raise ValueError(f"{name} lacks the columns {missing}.")
        places = [table.labels.index(label) for label in labels]
    if len(places) != len(labels) or not len(table):
        raise ValueError(
            f"{name} must have shape (n, {len(labels)}), with a value for each of {labels}, "
            f"got {len(table), len(places)}."
        )
    values = table.numbers(places) if coding is None else coding.encode(table, places)
    if not np.isfinite(values).all():
        raise ValueError(f"{name} has values that are NaN or infinite.")
    return values


def read_times(times: Any, clock: Clock, name: str) -> tuple[Array, pd.Index]:
    """Dates, or numbers in time units: as numbers, and as labels."""
    if not isinstance(times := eager(times), pd.Index):
        table = Table(times if hasattr(times, "__len__") and np.ndim(times) else [times], name)
        if len(table.labels) != 1:
            raise ValueError(f"{name} must be one column of times, got {len(table.labels)}.")
        times = table.column(0)
    if not len(times):
        raise ValueError(f"{name} has no times.")
    stamps = as_stamps(times, name, zoned=clock.kind == "dates with a time zone")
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
    labels, named = schema.control_labels, schema.columns.named
    values = read_points(controls, labels, named, "controls", schema.coding)
    return per_point(values, n, "controls")
