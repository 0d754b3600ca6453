"""Replacing the states of tables, while their other columns pass through."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import replace
from importlib import import_module
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from .._boundary.columns import Columns
from .._boundary.stamps import is_default
from .._boundary.tables import Container, Table, is_collection, tables_of
from .._numerics.arrays import Array


def passed_through(columns: Columns) -> list[int]:
    """The positions of the time, the controls and the events."""
    return ([] if columns.time is None else [columns.time]) + columns.controls + columns.events


def arrangement(old: Columns, names: list[Hashable]) -> Columns:
    """The columns once the states are replaced by ``names``."""
    passed = passed_through(old)
    labels: list[Hashable] = list(range(len(passed) + len(names)))
    new = replace(old, labels=labels)
    if len(names) != len(old.states):
        new = replace(
            new,
            time=None if old.time is None else 0,
            controls=[passed.index(j) for j in old.controls],
            events=[passed.index(j) for j in old.events],
            states=list(range(len(passed), len(labels))),
        )
    if old.named:
        for place, label in zip(
            passed_through(new) + new.states, old.labels_of(passed) + names, strict=True
        ):
            labels[place] = label
        if len(set(labels)) < len(labels):
            raise ValueError(f"The transformed columns would have repeated names: {labels}.")
    return new


def states_of(tables: list[Table], columns: Columns) -> Array:
    """The states of all tables, end to end."""
    pieces = []
    for table in tables:
        places = columns.locate(table)
        pieces.append(table.numbers([places[j] for j in columns.states]))
        if np.isinf(pieces[-1]).any():
            raise ValueError(f"There is an infinite value in {table.name}. Use NaN for a gap.")
    return np.concatenate(pieces)


def convert(X: Any, old: Columns, new: Columns, function: Callable[[Array], Array]) -> Any:
    tables = tables_of(X)
    values, cuts = states_of(tables, old), np.cumsum(list(map(len, tables)))[:-1]
    try:
        pieces = np.split(function(values), cuts)
    except ValueError:
        for table, own in zip(tables, np.split(values, cuts), strict=True):
            try:
                function(own)
            except ValueError as error:
                raise ValueError(f"Cannot transform {table.name}. {error}") from None
        raise
    if not is_collection(X):
        return _rebuild(tables[0], pieces[0], old, new)
    results = [_rebuild(*own, old, new) for own in zip(tables, pieces, strict=True)]
    return np.stack(results) if getattr(X, "ndim", None) == 3 else results


def as_frame(table: Table, library: str, names: Array) -> Any:
    if table.container == Container(library) and table.named:
        return table.source
    frame = pd.DataFrame({name: table.column(j) for j, name in enumerate(names)})
    if library == "pandas":
        return frame if table.index is None else frame.set_axis(table.index)
    if table.index is not None and not is_default(table.index):
        raise ValueError(
            f"Polars has no index to keep the times of {table.name} in. Move them to a column, "
            "and name it with time=."
        )
    return import_module("polars").from_pandas(frame)


def _rebuild(table: Table, values: Array, old: Columns, new: Columns) -> Any:
    """A container like ``table``, with ``values`` as its states."""
    library, places = table.container.library, old.locate(table)
    passed = [places[j] for j in passed_through(old)]
    container = Container(library, table.container.flat and len(new.labels) == 1)
    states = container.build(values, new.labels_of(new.states), table.index)
    if not passed:
        return states
    order = np.argsort(new.states + passed_through(new)).tolist()
    if library == "numpy":
        return np.hstack([states, np.asarray(table.source)[:, passed]])[:, order]
    if library == "pandas":
        for place, j in zip(passed_through(new), passed, strict=True):
            states[new.labels[place]] = table.column(j).array
        return states[new.labels]
    kept = nw.from_native(table.source)[:, passed]
    return nw.concat([nw.from_native(states), kept], how="horizontal")[:, order].to_native()
