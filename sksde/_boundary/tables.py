"""One sequence in the user's container: its columns on the way in, its likeness on the way out."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy.sparse import issparse

from .._numerics.arrays import Array

_NUMERIC = "fiub"


@dataclass(frozen=True)
class Container:
    """A kind of container, and how to build one."""

    library: str = "numpy"
    flat: bool = False  # a 1-D array or a Series

    def build(self, values: Array, labels: Sequence[Hashable] | pd.Index, index: Any = None) -> Any:
        if self.library == "numpy":
            return values[:, 0] if self.flat else values
        if self.library == "pandas":
            if self.flat:
                return pd.Series(values[:, 0], index, name=labels[0])
            return pd.DataFrame(
                values, index, labels if isinstance(labels, pd.Index) else list(labels)
            )
        columns = {str(label): values[:, j] for j, label in enumerate(labels)}
        frame = nw.from_dict(columns, backend=import_module(self.library))
        return (frame.get_column(frame.columns[0]) if self.flat else frame).to_native()


class Table:
    """An array, a pandas object or any frame that Narwhals reads, seen as labelled columns."""

    def __init__(self, source: Any, name: str) -> None:
        self.name = name  # what errors call it
        self.index: pd.Index | None = None
        self.labels: list[Hashable]
        self._cells: Any
        self.source = source = pd.Series(source) if isinstance(source, pd.Index) else eager(source)
        if isinstance(source, pd.DataFrame):
            self.container, self.labels = Container("pandas"), [*source.columns.tolist()]
            self.index, self._cells = source.index, source
        elif isinstance(source, pd.Series):
            self.container, self.labels = Container("pandas", flat=True), [source.name]
            self.index, self._cells = source.index, source
        elif (frame := _foreign(source)) is not None:
            flat = isinstance(frame, nw.Series)
            self._cells = frame.to_frame() if flat else frame
            self.container = Container(str(frame.implementation), flat)
            self.labels = list(self._cells.columns)
        else:
            array = _array(source, name)
            self.container = Container(flat=array.ndim == 1)
            self._cells = array[:, None] if array.ndim == 1 else array
            self.labels = list(range(self._cells.shape[1]))
        if len(set(self.labels)) < len(self.labels):
            raise ValueError(f"{name} has repeated column names: {self.labels}.")

    def __len__(self) -> int:
        return len(self._cells)

    @property
    def named(self) -> bool:
        """Whether the labels say more than the columns' positions."""
        return self.labels not in ([None], [""], list(range(len(self.labels))))

    def column(self, j: int) -> pd.Index:
        """One column in its own dtype, time zone included."""
        if self.container.library == "numpy":
            return pd.Index(self._cells[:, j])
        if self.container.library == "pandas":
            return pd.Index(self._cells if self.container.flat else self._cells[self.labels[j]])
        series = self._cells.get_column(self.labels[j])
        index = pd.Index(series.to_numpy(), name=self.labels[j])
        if zone := getattr(series.dtype, "time_zone", None):
            return pd.DatetimeIndex(index).tz_localize("UTC").tz_convert(zone)
        if isinstance(series.dtype, nw.Enum):
            return pd.CategoricalIndex(index, list(series.dtype.categories))
        return index

    def numbers(self, columns: list[int]) -> Array:
        """Those columns as floats, with NaN for what is missing."""
        if not columns:
            return np.empty((len(self), 0))
        if self.container.library == "numpy":
            whole = self._cells
        elif self.container.library == "pandas" and len(columns) == len(self.labels):
            whole = self._cells.to_numpy().reshape(len(self), len(columns))
        else:
            whole = None
        if whole is not None and whole.dtype.kind in _NUMERIC:
            return whole[:, columns].astype(float, copy=False)
        return np.column_stack([self._numeric_column(j) for j in columns])

    def _numeric_column(self, j: int) -> Array:
        column = self.column(j)
        if isinstance(column.dtype, np.dtype) and column.dtype.kind in _NUMERIC:
            return column.to_numpy(float)
        where = f"Column {self.labels[j]!r} of {self.name}"
        if column.dtype.kind == "c":
            raise ValueError(f"Complex data not supported. {where} must hold real numbers.")
        if column.dtype.kind in "mM" or column.inferred_type in ("date", "datetime", "period"):
            raise ValueError(
                f"{where} holds dates or durations, not numbers. "
                f"Pass time={self.labels[j]!r}, or drop it."
            )
        blank = np.asarray(column.isna())
        if column.inferred_type in ("string", "mixed", "mixed-integer"):
            blank = blank | [isinstance(cell, str) and not cell.strip() for cell in column]
        try:
            return np.where(blank, np.nan, column.to_numpy(object)).astype(float)
        except ValueError as error:
            raise ValueError(
                f"{where} holds text, not numbers ({error}). Drop it, name it with time= if it "
                "holds dates or with controls= if it is a category, or use split_sequences if it "
                "tells sequences apart."
            ) from None

    def with_columns(self, columns: list[int], values: Array, rows: Array | None) -> Any:
        """A copy of ``rows`` (by default all) in which ``columns`` are replaced by ``values``."""
        if len(columns) == len(self.labels):
            index = self.index if self.index is None or rows is None else self.index[rows]
            # Copying a frame's index of columns is much faster than building one from labels.
            own = (
                self._cells.columns.copy() if isinstance(self._cells, pd.DataFrame) else self.labels
            )
            return self.container.build(values[:, np.argsort(columns)], own, index)
        if self.container.library == "pandas":
            frame = self._cells.copy() if rows is None else self._cells.take(rows)
            for j, column in zip(columns, values.T, strict=True):
                frame.isetitem(j, column)
            return frame
        cells = self._cells if rows is None else self._cells[rows]
        if self.container.library == "numpy":
            cells = cells.astype(float if cells.dtype.kind in _NUMERIC else object)
            cells[:, columns] = values
            return cells
        return cells.with_columns(
            nw.new_series(str(self.labels[j]), column, backend=cells.implementation)
            for j, column in zip(columns, values.T, strict=True)
        ).to_native()


def is_collection(X: Any) -> bool:
    """Whether ``X`` holds several sequences. Nested lists of numbers are one table."""
    if isinstance(X, np.ndarray):
        ragged = X.ndim == 1 and X.dtype == object and len(X) > 0 and np.ndim(X[0]) > 0
        return X.ndim == 3 or ragged
    if not isinstance(X, list | tuple) or not X:
        return False
    if isinstance(X[0], list | tuple):
        lengths = {len(item) if hasattr(item, "__len__") else -1 for item in X}
        return len(lengths) > 1 or (len(X[0]) > 0 and np.ndim(X[0][0]) > 0)
    if hasattr(X[0], "to_native") or len(getattr(X[0], "shape", ())):
        return True
    return isinstance(nw.from_native(X[0], pass_through=True), nw.LazyFrame)


def tables_of(X: Any) -> list[Table]:
    """Every sequence of ``X``, none of them empty."""
    if is_collection(X):
        tables = [Table(item, f"sequence {i}") for i, item in enumerate(X)]
    else:
        tables = [Table(X, "X")]
    if not tables:
        raise ValueError("X has no sequences.")
    for table in tables:
        if not len(table):
            raise ValueError(f"There are no rows in {table.name}.")
        if not table.labels:
            raise ValueError(
                f"{table.name} has 0 feature(s) (shape=({len(table)}, 0)) "
                "while a minimum of 1 is required."
            )
    return tables


def eager(source: Any) -> Any:
    """``source`` in memory and out of any wrapper, as pandas if its rows have labels."""
    if source is None or isinstance(source, np.ndarray | pd.DataFrame | pd.Series | list | tuple):
        return source
    if hasattr(source, "to_native"):  # from any of Narwhals' namespaces
        source = source.to_native()
    if hasattr(source, "__dask_graph__"):
        source = source.compute()
    frame = nw.from_native(source, pass_through=True, allow_series=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, nw.DataFrame | nw.Series):
        return source.to_pandas() if hasattr(source, "to_pandas") else source  # such as xarray
    return frame.to_pandas() if frame.implementation.is_pandas_like() else frame.to_native()


def _foreign(source: Any) -> Any:
    """The Narwhals view of a frame or series from another library, else None."""
    if isinstance(source, np.ndarray | list | tuple):
        return None
    frame = nw.from_native(source, pass_through=True, allow_series=True)
    return frame if isinstance(frame, nw.DataFrame | nw.Series) else None


def _array(source: Any, name: str) -> Array:
    if issparse(source):
        raise TypeError(f"{name} is sparse, which is not supported. Use toarray().")
    if isinstance(source, np.ma.MaskedArray):
        source = np.ma.filled(source.astype(float), np.nan)
    try:
        array = np.asarray(source)
    except ValueError:
        array = np.array(None)  # ragged
    if array.ndim not in (1, 2):
        got = f"shape {array.shape}" if array.ndim else f"a {type(source).__name__}"
        raise ValueError(
            f"Expected {name} to be a table of rows by columns, got {got}."
            " Several sequences go in a list."
        )
    return array
