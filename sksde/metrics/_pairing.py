"""Matching observations with the forecasts of them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from .._boundary.forecast import Forecast
from .._boundary.matching import columns_for, stamps_for
from .._boundary.replicates import check_one_run
from .._boundary.stamps import instants, is_row_numbers, kind_of
from .._boundary.tables import Table, tables_of
from .._estimators.reading import read_states, unseen_values
from .._numerics.angles import Angles
from .._numerics.arrays import Array
from .._wrappers import last_step

Forecasts = Forecast | Sequence[Forecast]


def paired(y_true: Any, forecast: Forecasts) -> tuple[Array, Array, Angles]:
    """Observations (rows, states) and samples (draws, rows, states), end to end; and the angles."""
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
    values, samples = zip(*map(_aligned, tables, forecasts), strict=True)
    truth = np.concatenate(values)
    if np.isinf(truth).any():
        raise ValueError("y_true has an infinite value. Use NaN for what is missing.")
    return _some(truth), np.concatenate(samples, axis=1), forecasts[0].angles


def held_out(estimator: Any, X: Any, y: Any = None) -> tuple[Any, Any, Array]:
    """The last step, ``X`` as it receives it, and the values that its ``predict`` does not see."""
    estimator, X = last_step(estimator, X)
    return estimator, X, _some(unseen_values(estimator, X, y))


def moments_at_rows(estimator: Any, X: Any, y: Any) -> list[Array]:
    """The mean and the standard deviation for the rows of `held_out`."""
    batch = read_states(estimator, X, y)
    return [batch.read_back(part) for part in estimator.predict(X, return_std=True)]


def samples_at_rows(estimator: Any, X: Any) -> Array:
    """Draws for the rows of `held_out`."""
    forecast = estimator.predict_distribution(X)
    forecasts = forecast if isinstance(forecast, list) else [forecast]
    return np.concatenate([one.samples for one in forecasts], axis=1)


def _aligned(table: Table, forecast: Forecast) -> tuple[Array, Array]:
    """The observations at the forecast's times, and its samples for each."""
    values = table.numbers(columns_for(table, forecast.columns))
    stamps, times = stamps_for(table, forecast.times, forecast.columns), pd.Index(forecast.times)
    numbered = stamps is not None and is_row_numbers(stamps)
    if numbered and forecast.row_numbers is not None:
        times = forecast.row_numbers
    # Row numbers are not the times of a model that multiplies them by dt.
    if stamps is not None and not (numbered and times.dtype.kind == "f"):
        rows, steps = _find(times, stamps)
        if (found := np.isin(instants(times), instants(times)[steps])).all():
            check_one_run(instants(stamps), values, table.name)
            return values[rows], forecast.samples[:, steps]
        if not numbered or len(stamps) != len(times):
            raise ValueError(
                f"{table.name} has no row at {times[found.argmin()]}, a forecast time."
            )
    if len(values) != len(times):
        raise ValueError(f"{table.name} has {len(values)} rows, but the forecast {len(times)}.")
    return values if stamps is None else values[stamps.argsort(kind="stable")], forecast.samples


def _find(times: pd.Index, stamps: pd.Index) -> tuple[Array, Array]:
    """The rows of ``stamps`` that are at one of ``times``, give or take rounding, and at which.

    Replicates pair up in turn, and those left over share the last of their time.
    """
    if kind_of(times) != kind_of(stamps):
        return np.empty(0, int), np.empty(0, int)
    asked, known = instants(times), instants(stamps)
    rows = np.argsort(known, kind="stable")[: stamps.notna().sum()]
    known, order = known[rows], np.argsort(asked, kind="stable")
    distinct, first, counts = np.unique(asked[order], return_index=True, return_counts=True)
    gaps = np.concatenate([np.diff(np.unique(known)), np.diff(distinct)])
    slack = gaps.min() / 100 if len(gaps) else None
    if slack is None and kind_of(times) == "numbers":
        slack = 1e-12 * np.abs(distinct).max()
    places = pd.Index(distinct).get_indexer(
        pd.Index(known), "nearest" if slack else None, tolerance=slack or None
    )
    turns = np.arange(len(known)) - np.searchsorted(known, known)
    steps = order[first[places] + np.minimum(turns, counts[places] - 1)]
    return rows[places >= 0], steps[places >= 0]


def _some(truth: Array) -> Array:
    if np.isnan(truth).all():
        raise ValueError("There are no observed values to compare the forecast with.")
    return truth
