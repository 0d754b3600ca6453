"""Sequences that have crossed the boundary, with what it takes to send results back."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from .._numerics.angles import Angles
from .._numerics.arrays import Array
from .._numerics.sequences import Sequences
from .categories import Coding
from .forecast import Forecast
from .rows import Rows
from .tables import Container, Table, tables_of


@dataclass(frozen=True)
class Style:
    """How the results for one sequence are presented."""

    container: Container
    labels: list[Hashable]

    def forecast(self, times: Any, paths: Array, samples: Array, angles: Angles) -> Forecast:
        if self.container.library != "pandas" and times.dtype.kind in "fiu":
            times = np.asarray(times)
        paths, samples = angles.wrapped(paths), angles.wrapped(samples)
        return Forecast(times, paths, samples, self.labels, self.container, angles=angles)


@dataclass(frozen=True)
class Batch:
    """``data`` is sorted by time, in time units, with the states in the order of the fit."""

    data: Sequences
    rows: Rows
    coding: Coding  # of the controls
    states: list[int]  # positions among the fitted columns
    stamped: list[bool]  # whether each sequence's own labels are its times
    many: bool
    stacked: bool  # whether it came as a 3-D array
    target: Style | None  # of y, if the states came apart from the times

    def name(self, i: int) -> str:
        return self.rows.tables[i].name

    def style(self, i: int) -> Style:
        table, place = self.rows.tables[i], self.rows.places[i]
        return self.target or Style(table.container, [table.labels[place[j]] for j in self.states])

    def write(self, values: Array) -> Any:
        """One row of ``values`` per row of ``data``, in the containers and order that came in."""
        results = []
        pieces = zip(self.data.split(values), self.data.split(self.rows.source), strict=True)
        for i, (piece, source) in enumerate(pieces):
            table, order = self.rows.tables[i], np.argsort(source, kind="stable")
            kept = None if len(source) == len(table) else source[order]
            if self.target is None:
                columns = [self.rows.places[i][j] for j in self.states]
                results.append(table.with_columns(columns, piece[order], kept))
            else:
                index = table.index if table.index is None or kept is None else table.index[kept]
                results.append(self.target.container.build(piece[order], self.target.labels, index))
        if self.stacked and len({len(result) for result in results}) == 1:
            return np.stack(results)
        return results if self.many else results[0]

    def labelled(self, labels: list[Hashable]) -> Batch:
        """The batch whose results have these columns alone, in place of those that came in."""
        container = self.style(0).container
        container = replace(container, flat=container.flat and len(labels) == 1)
        return replace(self, states=[], target=Style(container, labels))

    def read_back(self, result: Any) -> Array:
        """The inverse of `write`."""
        tables, pieces = tables_of(result) if self.many else [Table(result, "the result")], []
        for i, source in enumerate(self.data.split(self.rows.source)):
            table, labels = tables[i], self.style(i).labels
            places = [self.rows.places[i][j] for j in self.states] or list(range(len(labels)))
            pieces.append(table.numbers(places)[np.argsort(np.argsort(source))])
        return np.concatenate(pieces)

    def times(self) -> list[Any]:
        """The sorted times of each sequence, as an index of the user's own labels."""
        return [
            self.rows.sorted_stamps(i) if self.stamped[i] else pd.Index(own)
            for i, own in enumerate(self.data.split(self.data.times))
        ]

    def forecasts(self, paths: Array, samples: Array, angles: Angles) -> Forecast | list[Forecast]:
        """Draws of shape (n_samples, rows, states) as one `Forecast` for each sequence."""
        results = []
        parts = self.times(), self.data.split(paths, 1), self.data.split(samples, 1)
        for i, own in enumerate(zip(*parts, strict=True)):
            numbers = None if self.stamped[i] else self.rows.sorted_stamps(i)
            results.append(
                replace(self.style(i).forecast(*own, angles=angles), row_numbers=numbers)
            )
        return results if self.many else results[0]


@dataclass(frozen=True)
class Future:
    """The times to forecast at, as numbers in ``data`` and as the user would write them."""

    data: Sequences
    times: list[Any]
    styles: list[Style]
    many: bool
    asked: Array | None = (
        None  # flags, if other rows of ``data`` are there for a control or an event
    )

    def forecasts(self, paths: Array, samples: Array, angles: Angles) -> Forecast | list[Forecast]:
        data = self.data
        if self.asked is not None:
            data = data.select(self.asked)
            paths, samples = paths[:, self.asked], samples[:, self.asked]
        parts = self.styles, self.times, data.split(paths, 1), data.split(samples, 1)
        results = [style.forecast(t, x, y, angles) for style, t, x, y in zip(*parts, strict=True)]
        return results if self.many else results[0]
