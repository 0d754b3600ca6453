"""Cutting a long table into sequences."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from .stamps import as_stamps, instants
from .tables import Table, eager


def split_sequences(
    table: Any, by: Any, time: Hashable = None, *, relative: bool = False
) -> list[Any]:
    """Cut a long table, with one row for each subject and time, into a list of sequences.

    Parameters
    ----------
    table : DataFrame
        A pandas or Polars table.
    by : label or list of labels
        The columns, or levels of the index, that tell sequences apart. They are left out of the
        result.
    time : label, default=None
        The column or level that holds the times. It becomes the index of a pandas sequence, and
        stays a column of a Polars one, which the estimator's ``time`` must then name. By default
        an index of times is kept, and a default index is renumbered for each sequence.
    relative : bool, default=False
        Whether to count time from each sequence's start. Dates become durations.

    Returns
    -------
    sequences : list of DataFrame
        One for each subject, in order of first appearance, sorted by time. Rows with nothing in
        them are dropped.

    Examples
    --------
    >>> import pandas as pd
    >>> from sksde import split_sequences
    >>> visits = pd.DataFrame({"who": list("aba"), "day": [7, 2, 3], "mass": [61, 80, 60]})
    >>> split_sequences(visits, by="who", time="day", relative=True)[0]["mass"].to_dict()
    {0: 60, 4: 61}
    """
    keys = list(by) if isinstance(by, list | tuple) else [by]
    if time in keys:
        raise ValueError(f"{time!r} cannot be both the time and a part of by.")
    table = eager(table)
    if isinstance(table, pd.Series):
        table = table.to_frame()
    if isinstance(table, pd.DataFrame):
        return _split_pandas(table, keys, time, relative)
    return _split_other(nw.from_native(table), keys, time, relative)


def _split_pandas(table: pd.DataFrame, keys: list[Any], time: Any, relative: bool) -> list[Any]:
    wanted = keys if time is None else [*keys, time]
    if levels := [name for name in wanted if name not in table and name in table.index.names]:
        table = table.reset_index(levels)
    _check_present(wanted, list(table.columns))
    table = table.dropna(how="all")
    subjects = _subjects(table[keys])
    table = table.drop(columns=keys)
    if time is not None:
        table = table.set_index(time)
    elif table.index.name is None and table.index.dtype.kind in "iu":
        return [piece.reset_index(drop=True) for _, piece in table.groupby(subjects)]
    table = table.set_axis(as_stamps(table.index, "the table"))
    order, starts, stops = _order(subjects, table.index)
    table = table.take(order)
    if relative:
        stamps: Any = table.index
        stamps = stamps.to_timestamp() if isinstance(stamps, pd.PeriodIndex) else stamps
        table = table.set_axis(stamps - stamps[np.repeat(starts, stops - starts)])
    return [table.iloc[start:stop] for start, stop in zip(starts, stops, strict=True)]


def _split_other(table: Any, keys: list[Any], time: Any, relative: bool) -> list[Any]:
    _check_present(keys if time is None else [*keys, time], table.columns)
    table = table.filter(~nw.all_horizontal(nw.all().is_null(), ignore_nulls=False))
    subjects = _subjects(pd.DataFrame({key: table[key].to_list() for key in keys}))
    table = table.drop(keys)
    stamps: pd.Index = pd.RangeIndex(len(table))
    if time is not None:
        stamps = as_stamps(Table(table[time].to_native(), "the table").column(0), "the table")
    order, starts, stops = _order(subjects, stamps)
    table = table[order]
    if relative and time is not None:
        moments = instants(stamps)[order]
        elapsed = moments - moments[np.repeat(starts, stops - starts)]
        if elapsed.dtype.kind == "m":
            elapsed = elapsed + np.timedelta64(0, "us")  # Polars has no coarser durations
        table = table.with_columns(nw.new_series(time, elapsed, backend=table.implementation))
    return [table[int(a) : int(b)].to_native() for a, b in zip(starts, stops, strict=True)]


def _check_present(wanted: list[Any], columns: list[Any]) -> None:
    if missing := [name for name in wanted if name not in columns]:
        raise ValueError(f"The table has no columns {missing}; it has {columns}.")


def _subjects(keys: pd.DataFrame) -> Any:
    """A number for each row's sequence, in order of first appearance."""
    if (missing := keys.isna().any(axis=1)).any():
        raise ValueError(f"{list(keys)} is missing in {missing.sum()} rows that are not empty.")
    return keys.groupby(list(keys), sort=False, observed=True).ngroup().to_numpy()


def _order(subjects: Any, stamps: pd.Index) -> tuple[Any, Any, Any]:
    """The rows by sequence and time, and where each sequence starts and stops among them."""
    counts = np.bincount(subjects)
    stops = np.cumsum(counts)
    return np.lexsort((instants(stamps), subjects)), stops - counts, stops
