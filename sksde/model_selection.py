"""Validation on one long series: cutting it into sequences, and forecasting along it."""

from __future__ import annotations

from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils import Bunch, check_scalar
from sklearn.utils.parallel import Parallel, delayed

from ._boundary.columns import Columns
from ._boundary.forecast import Forecast
from ._boundary.intervals import tails
from ._boundary.replicates import check_one_run
from ._boundary.stamps import instants
from ._boundary.tables import Table, is_collection
from ._estimators.reading import read_states
from ._numerics.arrays import Array
from ._wrappers import last_step, time_parameter
from .metrics import _measures

__all__ = ["backtest", "cut_sequence"]


def cut_sequence(X: Any, length: int, *, time: Any = None) -> list[Any]:
    """Cut one long sequence into consecutive short ones, which splitters then keep whole.

    The pieces do not overlap, so no row is in two folds. Use ``TimeSeriesSplit`` on them to train
    on the past alone, or ``KFold`` if the dynamics do not change.

    Parameters
    ----------
    X : sequence
        An array, a DataFrame or a Series. Its rows are sorted by time, and keep their index. Pieces
        of an array have none, so give a periodic or time-varying model a frame.
    length : int
        Rows in each piece, at least 2; replicates count as one. The last has what is left; a
        single row left over joins the piece before.
    time : label or int, default=None
        The column that holds the times, if the index does not.

    Returns
    -------
    sequences : list
        In order of time.

    Examples
    --------
    >>> from sksde.datasets import load_sunspots
    >>> from sksde.model_selection import cut_sequence
    >>> [len(piece) for piece in cut_sequence(load_sunspots(), 100)]
    [100, 100, 100, 9]
    """
    check_scalar(length, "length", Integral, min_val=2)
    X, _, edges = _in_order(X, time)
    starts = edges[: max(len(edges) - 2, 1) : length].tolist()
    return [_rows(X, slice(a, b)) for a, b in zip(starts, [*starts[1:], None], strict=True)]


def backtest(
    estimator: Any,
    X: Any,
    horizon: int | None = None,
    *,
    cv: Any = 5,
    refit: bool = True,
    level: float = 0.9,
    n_jobs: int | None = None,
) -> Bunch:
    """Forecast one series from several origins, each time from its past alone.

    Parameters
    ----------
    estimator : estimator
        One of sksde's, or a pipeline or search that ends in one. It is cloned. A pipeline is
        measured on the states that its last step sees.
    X : sequence
        An array, a DataFrame or a Series. The future of any controls and events is taken as known.
    horizon : int, default=None
        Rows to forecast from each origin; replicates count as one. By default as many as leave
        the first fit at least as long, as with ``TimeSeriesSplit``.
    cv : int, splitter or iterable, default=5
        The number of origins, which lie ``horizon`` rows apart at the end of ``X``. Or, in place
        of both, a splitter such as ``TimeSeriesSplit(test_size=12, max_train_size=120)``, or
        pairs of the positions in ``X`` of the rows to train and to test on.
    refit : bool, default=True
        Whether to fit again at each origin. If not, the first fit serves all, and each forecast
        still starts from all rows before its origin.
    level : float, default=0.9
        The probability of the intervals whose coverage is measured.
    n_jobs : int, default=None
        Origins to work on at once, as in scikit-learn.

    Returns
    -------
    result : Bunch
        ``scores`` is a DataFrame indexed by each forecast's first time, with the columns ``rmse``,
        ``crps``, ``coverage`` and ``naive_rmse``, the error of repeating the last value.
        ``forecasts`` has a :class:`~sksde.Forecast` for each origin, and ``observed`` an array of
        the values that it is measured against. An origin with none is left out.

    Examples
    --------
    >>> from sksde import GPSDERegressor
    >>> from sksde.datasets import load_sunspots
    >>> from sksde.model_selection import backtest
    >>> result = backtest(GPSDERegressor(random_state=0), load_sunspots(), 10, cv=3, refit=False)
    >>> list(result.scores.index), list(result.scores.columns)
    ([1979, 1989, 1999], ['rmse', 'crps', 'coverage', 'naive_rmse'])
    """
    tails(level)
    given, order, edges = _in_order(X, time := time_parameter(estimator))
    folds, table = _folds(order, edges, horizon, cv), Table(given, "X")
    bare = table.index is None and time is None
    X = _numbered(table) if bare else given
    if not refit:
        estimator = clone(estimator).fit(_rows(X, folds[0][0]))
    outcomes = Parallel(n_jobs=n_jobs)(
        delayed(_forecast)(estimator, X, train, test, refit) for train, test in folds
    )
    outcomes = [outcome for outcome in outcomes if not np.isnan(outcome[1]).all()]
    if not outcomes:
        raise ValueError("There are no observed values after any origin.")
    forecasts, observed, _ = map(list, zip(*outcomes, strict=True))
    if bare:
        forecasts = [
            replace(own, times=np.asarray(own.times), container=table.container)
            for own in forecasts
        ]
    origins = pd.Index([forecast.times[0] for forecast in forecasts], name="origin")
    scores = pd.DataFrame([_scores(level, *outcome) for outcome in outcomes], origins)
    return Bunch(scores=scores, forecasts=forecasts, observed=observed)


def _folds(order: Array, edges: Array, horizon: int | None, cv: Any) -> list[tuple[slice, Array]]:
    """The rows to train and to test on, once sorted. ``order`` and ``edges`` are `_in_order`'s."""
    moments = np.repeat(np.arange(len(edges) - 1), np.diff(edges))
    if isinstance(cv, Integral):
        splits = _last_origins(len(edges) - 1, horizon, int(cv))
    elif horizon is not None:
        raise ValueError("Give either horizon or a splitter, whose test rows are the horizon.")
    else:
        splits = cv.split(np.arange(len(edges) - 1)) if hasattr(cv, "split") else cv
    if isinstance(cv, Integral) or hasattr(cv, "split"):
        folds = [[np.flatnonzero(np.isin(moments, part)) for part in pair] for pair in splits]
    else:
        folds = [[_places(order, part) for part in pair] for pair in splits]
    if not folds or not all(len(part) for pair in folds for part in pair):
        raise ValueError("cv must give one split or more, each with rows to train and to test on.")
    for train, test in folds:
        last = max(train[-1], folds[0][0][-1])
        if (np.diff(train) != 1).any() or moments[last] >= moments[test[0]]:
            raise ValueError(
                "cv must train on consecutive rows before those that it tests, in order of time, "
                "as TimeSeriesSplit does."
            )
    return [(slice(int(train[0]), int(train[-1]) + 1), test) for train, test in folds]


def _places(order: Array, rows: Any) -> Array:
    """Where the given rows of ``X`` are once it is sorted."""
    rows = np.asarray(rows)
    rows = np.flatnonzero(rows) if rows.dtype == bool else rows
    if (lacking := np.setdiff1d(rows, order)).size:
        raise ValueError(f"cv names the row {lacking[0]}, but X has no row with a time there.")
    return np.flatnonzero(np.isin(order, rows))


def _last_origins(n_times: int, horizon: int | None, n_origins: int) -> list[tuple[range, range]]:
    """As ``TimeSeriesSplit``, which refuses a single origin."""
    check_scalar(n_origins, "cv", Integral, min_val=1)
    if horizon is None:
        horizon = max(n_times // (n_origins + 1), 1)
    check_scalar(horizon, "horizon", Integral, min_val=1)
    if (first := n_times - n_origins * horizon) < 2:
        raise ValueError(
            f"X has {n_times} times, which are too few for cv={n_origins} forecasts of "
            f"horizon={horizon} and a fit before them."
        )
    return [(range(at), range(at, at + horizon)) for at in range(first, n_times, horizon)]


def _forecast(
    estimator: Any, X: Any, train: slice, test: Array, refit: bool
) -> tuple[Forecast, Array, Array]:
    """The forecast of the test rows, their values, and each state's last value before."""
    if refit:
        estimator = clone(estimator).fit(_rows(X, train))
    model, past = last_step(estimator, _rows(X, train))
    whole = last_step(estimator, _rows(X, slice(train.start, int(test[-1]) + 1)))[1]
    batch, n_past = read_states(model, whole), train.stop - train.start
    data, inputs = batch.data, {}
    if batch.coding.levels:
        inputs["controls"] = batch.coding.decode(data.controls[n_past:])
    if data.events.size and model.events:  # an accumulator's are not the user's to give
        inputs["events"] = data.events[n_past:, : len(model.events)]
    # At every row, so that the controls and events in a gap before the test rows act too.
    forecast, rows = model.forecast(batch.times()[0][n_past:], past, **inputs), test - train.stop
    times = forecast.times[rows]
    if batch.rows.stamps[0] is None:  # a step of a pipeline has dropped the index
        times = times + train.start * model.dt_
    forecast = replace(
        forecast, times=times, paths=forecast.paths[:, rows], samples=forecast.samples[:, rows]
    )
    last = pd.DataFrame(data.values[:n_past]).ffill().to_numpy()[-1]
    return forecast, data.values[n_past + rows], last


def _scores(level: float, forecast: Forecast, truth: Array, last: Array) -> dict[str, float]:
    samples, angles = forecast.samples, forecast.angles
    return {
        "rmse": _measures.rmse(truth, angles.mean(samples), angles),
        "crps": _measures.crps(truth, samples, angles),
        "coverage": _measures.coverage(truth, samples, angles, level),
        "naive_rmse": _measures.rmse(truth, last, angles),
    }


def _in_order(X: Any, time: Any) -> tuple[Any, Array, Array]:
    """One sequence sorted by time, without the empty rows that have none.

    With it come each row's position in ``X``, and ``edges``: time ``k`` has the sorted rows
    ``edges[k]:edges[k + 1]``.
    """
    if is_collection(X):
        raise ValueError("X must be one sequence, not a collection. For those, use cross_validate.")
    table = Table(np.asarray(X) if isinstance(X, list | tuple) else X, "X")
    columns = Columns.of(table, time)
    stamps = columns.stamps(table, columns.locate(table))
    if stamps is None:
        return table.source, np.arange(len(table)), np.arange(len(table) + 1)
    times = instants(stamps)
    untimed, order = np.isnan(times), np.argsort(times, kind="stable")
    seen = np.column_stack([table.column(j).notna() for j in columns.states])
    if seen[untimed].any():
        raise ValueError("The time is missing (NaN) in a row of X that has values.")
    order = order[: len(order) - untimed.sum()]
    first = np.unique(times[order], return_index=True)[1]
    if len(first) < len(order):  # once sorted, stacked runs would pass for replicates
        # Among the rows that fill the same columns, since a list of doses may follow the samples.
        kinds = np.unique(seen, axis=0, return_inverse=True)[1].reshape(-1, 1)
        check_one_run(times, np.where(kinds == np.bincount(kinds[:, 0]).argmax(), 0, np.nan), "X")
    return _rows(table.source, order), order, np.append(first, len(order))


def _numbered(table: Table) -> Any:
    """``table`` in pandas, whose slices keep their row numbers and so their place in time."""
    frame = pd.DataFrame({label: table.column(j) for j, label in enumerate(table.labels)})
    return frame.iloc[:, 0] if table.container.flat else frame


def _rows(X: Any, rows: slice | Array) -> Any:
    return X.iloc[rows] if isinstance(X, pd.DataFrame | pd.Series) else X[rows]
