"""Matching observations with the forecasts of them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from .._boundary.forecast import Forecast
from .._boundary.stamps import as_stamps, instants, is_row_numbers, kind_of
from .._boundary.tables import Table, tables_of
from .._numerics.arrays import Array
from .._wrappers import last_step

Forecasts = Forecast | Sequence[Forecast]


def paired(y_true: Any, forecast: Forecasts) -> tuple[Array, Array]:
    """Observations (rows, states) and samples (draws, rows, states), all sequences end to end."""
    forecasts: list[Any] = list(forecast) if isinstance(forecast, list | tuple) else [forecast]
    for one in forecasts:
        if not isinstance(one, Forecast):
            raise TypeError(
                "Expected a Forecast or a list of them, as forecast and predict_distribution "
                f"give, but got {type(one).__name__}."
            )
    tables = tables_of(y_true)
    if len(tables) != len(forecasts):
        raise ValueError(f"There are {len(tables)} sequences, but {len(forecasts)} forecasts.")
    truth = np.concatenate([_aligned(*pair) for pair in zip(tables, forecasts, strict=True)])
    if np.isinf(truth).any():
        raise ValueError("y_true has an infinite value. Use NaN for what is missing.")
    return _some(truth), np.concatenate([one.samples for one in forecasts], axis=1)


def held_out(estimator: Any, X: Any, y: Any = None) -> tuple[Any, Any, Array]:
    """The last step, ``X`` as it receives it, and the values that its ``predict`` does not see."""
    estimator, X = last_step(estimator, X)
    data = estimator._read_states(X, y).data
    if y is not None:
        return estimator, X, _some(data.values)
    context = estimator._query(X)[1].known.lengths
    later = data.position >= context[data.owner]
    return estimator, X, _some(np.where(later[:, None], data.values, np.nan))


def samples_at_rows(estimator: Any, X: Any) -> Array:
    """Draws for the rows of `held_out`."""
    forecast = estimator.predict_distribution(X)
    forecasts = forecast if isinstance(forecast, list) else [forecast]
    return np.concatenate([one.samples for one in forecasts], axis=1)


def columns_for(table: Table, forecast: Forecast) -> list[int]:
    """Where the forecast's states are in ``table``: by name if both have names."""
    labels, n = forecast.columns, len(forecast.columns)
    if all(label in table.labels for label in labels):
        return [table.labels.index(label) for label in labels]
    named = any(isinstance(label, str) and label for label in labels)
    if len(table.labels) != n or (named and table.named):
        raise ValueError(f"The forecast is of {labels}, but {table.name} has {table.labels}.")
    return list(range(n))


def stamps_for(table: Table, forecast: Forecast) -> pd.Index | None:
    """The times of ``table``: the column named as the forecast's times are, else the index."""
    name = getattr(forecast.times, "name", None)
    zoned = getattr(forecast.times, "tz", None) is not None
    if name is not None and name in table.labels and name not in forecast.columns:
        return as_stamps(table.column(table.labels.index(name)), table.name, zoned)
    return None if table.index is None else as_stamps(table.index, table.name, zoned)


def _aligned(table: Table, forecast: Forecast) -> Array:
    values, stamps = table.numbers(columns_for(table, forecast)), stamps_for(table, forecast)
    times = pd.Index(forecast.times)
    # Row numbers are not the times of a model that multiplies them by dt.
    if stamps is not None and not (is_row_numbers(stamps) and times.dtype.kind == "f"):
        rows = _find(times, stamps)
        if (rows >= 0).all():
            return values[rows]
        if not is_row_numbers(stamps) or len(stamps) != len(times):
            raise ValueError(f"{table.name} has no row at {times[rows.argmin()]}, a forecast time.")
    if len(values) != len(times):
        raise ValueError(f"{table.name} has {len(values)} rows, but the forecast {len(times)}.")
    return values if stamps is None else values[stamps.argsort(kind="stable")]


def _find(times: pd.Index, stamps: pd.Index) -> Array:
    """The row of ``stamps`` at each time, give or take rounding, or -1."""
    if kind_of(times) != kind_of(stamps):
        return np.full(len(times), -1)
    known = pd.Series(np.arange(len(stamps)), instants(stamps))
    known = known[known.index.notna()].sort_index()
    if known.index.has_duplicates:
        raise ValueError("Times repeat in y_true.")
    slack = np.diff(known.index).min() / 100 if len(known) > 1 else None
    if slack is None and kind_of(times) == "numbers":
        slack = 1e-12 * np.abs(known.index).max()
    found = known.reindex(
        instants(times), method="nearest" if slack else None, tolerance=slack or None
    )
    return found.fillna(-1).to_numpy(int)


def _some(truth: Array) -> Array:
    if np.isnan(truth).all():
        raise ValueError("There are no observed values to compare the forecast with.")
    return truth
