"""Many unrelated series, in the forms that users keep them in."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd


def named_series(X: Any, by: Hashable) -> dict[Hashable, Any]:
    """From a dict, a list, a wide table or, with ``by``, a long one."""
    if isinstance(X, Mapping):
        series = dict(X)
    elif isinstance(X, list | tuple) or (isinstance(X, np.ndarray) and X.ndim == 3):
        series = dict(enumerate(X))
    elif by is not None:
        series = _from_long(X, by)
    elif isinstance(X, pd.DataFrame | np.ndarray) and X.ndim == 2:
        series = _from_wide(pd.DataFrame(X))
    else:
        raise TypeError(
            "X must be a dict or a list of series, a table with one in each column, or with by= "
            f"a long table; got {type(X).__name__}."
        )
    if not series:
        raise ValueError("X holds no series.")
    return series


def _from_wide(table: pd.DataFrame) -> dict[Hashable, Any]:
    if table.columns.has_duplicates:
        raise ValueError(f"Two columns are named {table.columns[table.columns.duplicated()][0]!r}.")
    if len(others := table.select_dtypes(["datetime", "datetimetz"]).columns):
        raise ValueError(
            f"Each column is a series, and {others[0]!r} holds dates. Make it the index, or name "
            "the column that tells the series apart with by=."
        )
    return dict(table.items())


def _from_long(table: Any, by: Any) -> dict[Hashable, Any]:
    if not isinstance(table, pd.DataFrame | pd.Series):
        raise TypeError(f"With by=, X must be a pandas table; got {type(table).__name__}.")
    if by in table.index.names:
        names, rest = table.index.get_level_values(by), table.reset_index(by, drop=True)
    elif by in getattr(table, "columns", ()):
        names, rest = pd.Index(table[by]), table.drop(columns=by)
    else:
        raise ValueError(f"by={by!r} is neither a column nor an index level of X.")
    if names.hasnans:
        raise ValueError(f"{by!r} is missing in some rows, so their series is unknown.")
    # Unnamed row numbers count the whole table's rows, and are no times of any one series.
    numbered = rest.index.name is None and rest.index.dtype.kind in "iu" and rest.index.is_unique
    return {
        name: own.reset_index(drop=True) if numbered else own
        for name, own in rest.groupby(names, sort=False, observed=True)
    }
