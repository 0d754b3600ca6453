"""Validation on one long series: cutting it into sequences, and forecasting along it."""

from __future__ import annotations

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import TimeSeriesSplit
from sklearn.utils import Bunch, check_scalar
from sklearn.utils.parallel import Parallel, delayed

from ._boundary.batch import Style
from ._boundary.columns import Columns
from ._boundary.forecast import Forecast, tails
from ._boundary.stamps import instants
from ._boundary.tables import Table, is_collection
from ._numerics.arrays import Array
from ._wrappers import last_step, time_parameter, tracks_time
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
        Rows in each piece, at least 2. The last has what is left; a single row left over joins
        the piece before.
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
    X = _in_order(X, time)
    starts = range(0, max(len(X) - 1, 1), length)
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
        An array, a DataFrame or a Series. The future of any controls is taken as known.
    horizon : int, default=None
        Rows to forecast from each origin. By default ``TimeSeriesSplit`` chooses.
    cv : int or splitter, default=5
        The number of origins, which lie ``horizon`` rows apart at the end of ``X``. Or, in place
        of both, a splitter such as ``TimeSeriesSplit(test_size=12, max_train_size=120)``.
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
    X = _in_order(X, time_parameter(estimator))
    table = Table(X, "X")
    bare = table.index is None and time_parameter(estimator) is None and tracks_time(estimator)
    if bare:  # slices of a frame keep their place in time
        X = pd.DataFrame(table.numbers(list(range(len(table.labels)))), columns=table.labels)
    folds = _folds(len(X), horizon, cv)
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
        style = Style(table.container, forecasts[0].columns)
        forecasts = [style.forecast(own.times, own.paths, own.samples) for own in forecasts]
    origins = pd.Index([forecast.times[0] for forecast in forecasts], name="origin")
    scores = pd.DataFrame([_scores(level, *outcome) for outcome in outcomes], origins)
    return Bunch(scores=scores, forecasts=forecasts, observed=observed)


def _folds(n_rows: int, horizon: int | None, cv: Any) -> list[tuple[slice, Array]]:
    if isinstance(cv, Integral):
        if horizon is not None:
            check_scalar(horizon, "horizon", Integral, min_val=1)
        cv = TimeSeriesSplit(cv, test_size=horizon)
    elif horizon is not None:
        raise ValueError("Give either horizon or a splitter, whose test rows are the horizon.")
    folds = list(cv.split(np.arange(n_rows)))
    for train, test in folds:
        if (np.diff(train) != 1).any() or max(train[-1], folds[0][0][-1]) >= test.min():
            raise ValueError(
                "cv must train on consecutive rows before those that it tests, in order of time, "
                "as TimeSeriesSplit does."
            )
    return [(slice(int(train[0]), int(train[-1]) + 1), np.sort(test)) for train, test in folds]


def _forecast(
    estimator: Any, X: Any, train: slice, test: Array, refit: bool
) -> tuple[Forecast, Array, Array]:
    """The forecast of the test rows, their values, and each state's last value before."""
    if refit:
        estimator = clone(estimator).fit(_rows(X, train))
    model, past = last_step(estimator, _rows(X, train))
    batch = model._read(last_step(estimator, _rows(X, slice(train.start, int(test[-1]) + 1)))[1])
    data, rows = batch.data, test - train.start
    times, controls = batch.times()[0], None
    if data.controls.size:
        # With their times, so that those in a gap before the test rows act too.
        labels = model._schema.control_labels
        controls = pd.DataFrame(data.controls, pd.Index(data.times), labels)
        controls = controls.iloc[len(past) :]
    forecast = model.forecast(times[rows], past, controls=controls)
    last = pd.DataFrame(data.values[: len(past)]).ffill().to_numpy()[-1]
    return forecast, data.values[rows], last


def _scores(level: float, forecast: Forecast, truth: Array, last: Array) -> dict[str, float]:
    return {
        "rmse": _measures.rmse(truth, forecast.samples.mean(0)),
        "crps": _measures.crps(truth, forecast.samples),
        "coverage": _measures.coverage(truth, forecast.samples, level),
        "naive_rmse": _measures.rmse(truth, last),
    }


def _in_order(X: Any, time: Any) -> Any:
    """One sequence sorted by time, without the empty rows that have none."""
    if is_collection(X):
        raise ValueError("X must be one sequence, not a collection. For those, use cross_validate.")
    X = np.asarray(X) if isinstance(X, list | tuple) else X
    table = Table(X, "X")
    columns = Columns.of(table, time)
    stamps = columns.stamps(table, columns.locate(table))
    if stamps is None:
        return X
    untimed = np.isnan(instants(stamps))
    if untimed.any() and not np.isnan(table.numbers(columns.states)[untimed]).all():
        raise ValueError("The time is missing (NaN) in a row of X that has values.")
    return _rows(X, np.argsort(instants(stamps), kind="stable")[: len(X) - untimed.sum()])


def _rows(X: Any, rows: slice | Array) -> Any:
    return X.iloc[rows] if isinstance(X, pd.DataFrame | pd.Series) else X[rows]
