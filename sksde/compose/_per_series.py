"""One model for each of many unrelated series."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Hashable, Mapping
from typing import Any, Self

import pandas as pd
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.exceptions import FitFailedWarning
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted

from .._boundary.forecast import Forecast
from .._boundary.panels import named_series
from .._estimators.gp import GPSDERegressor
from .._estimators.progress import progress_bar


class PerSeriesRegressor(MetaEstimatorMixin, BaseEstimator):
    """Give each of many unrelated series a model of its own, over joblib workers.

    A series that fails is named in a warning and in ``errors_``, and the others go on. To fit *one*
    model to many runs of the same system, give the list to the regressor itself.

    Parameters
    ----------
    regressor : estimator, default=None
        Cloned for each series. By default a :class:`~sksde.GPSDERegressor`.
    by : str, default=None
        The column or index level that names each row's series, in a long table.
    n_jobs : int, default=None
        The number of joblib workers. Inside ``joblib.parallel_config(backend="dask")`` they are
        those of the cluster.
    verbose : int, default=0
        Whether to show a progress bar.

    Attributes
    ----------
    regressors_ : dict
        The fitted model of each series, by its name.
    errors_ : dict
        The exception of each series that could not be fitted.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> from sksde.compose import PerSeriesRegressor
    >>> steps = np.random.default_rng(0).normal(size=(40, 2))
    >>> table = pd.DataFrame(steps.cumsum(0), columns=["north", "south"])
    >>> model = PerSeriesRegressor().fit(table)
    >>> list(model.forecast(3))
    ['north', 'south']
    >>> model.forecast_frame(3).shape
    (6, 4)
    """

    def __init__(
        self,
        regressor: Any = None,
        *,
        by: Hashable = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.regressor = regressor
        self.by = by
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: None = None) -> Self:
        """Fit each series.

        Parameters
        ----------
        X : dict, list or DataFrame
            Sequences by name or in a list, a table with one series in each column, or with ``by``
            a long table.
        y : None
            Not used.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        regressor = GPSDERegressor() if self.regressor is None else self.regressor
        series = named_series(X, self.by)
        jobs = {name: (clone(regressor), own) for name, own in series.items()}
        self.regressors_, self.errors_ = self._run(_fit, jobs, "fit")
        return self

    def update(self, X: Any) -> Self:
        """Move the start of the forecasts past new rows, as each regressor's ``update`` does.

        Parameters
        ----------
        X : dict, list or DataFrame
            The new rows of any of the series, in the form given to :meth:`fit`.

        Returns
        -------
        self : object
            The estimator. A series whose rows are refused stays as it was.
        """
        jobs = {name: (self.regressors_[name], own) for name, own in self._known(X).items()}
        self.regressors_ |= self._run(_update, jobs, "update")[0]
        return self

    def forecast(
        self, horizon: Any, n_samples: int | None = None, *, controls: Any = None
    ) -> dict[Hashable, Forecast]:
        """Sample paths past the end of each series.

        Parameters
        ----------
        horizon : int or array-like
            A number of steps, or the future times of all the series.
        n_samples : int, default=None
            The number of paths; by default the regressor's ``n_paths``.
        controls : dict, list or DataFrame, default=None
            Each series' future controls: by name, in a list, or in a long table.

        Returns
        -------
        forecasts : dict
            A :class:`~sksde.Forecast` for each series, by its name.
        """
        return self._forecasts(horizon, n_samples, controls, None)

    def forecast_frame(
        self,
        horizon: Any,
        n_samples: int | None = None,
        *,
        controls: Any = None,
        level: float = 0.9,
    ) -> pd.DataFrame:
        """The summaries of :meth:`forecast` in one long table. No paths are kept.

        Parameters
        ----------
        horizon, n_samples, controls
            As for :meth:`forecast`.
        level : float, default=0.9
            The probability of the interval.

        Returns
        -------
        summary : DataFrame
            Indexed by series and time, with the columns of :meth:`sksde.Forecast.to_frame`.
        """
        frames = self._forecasts(horizon, n_samples, controls, level)
        return pd.concat(frames, names=[self.by or "series"])

    def _forecasts(
        self, horizon: Any, n_samples: int | None, controls: Any, level: float | None
    ) -> dict[Hashable, Any]:
        check_is_fitted(self)
        plans = {} if controls is None else self._known(controls)
        jobs = {
            name: (model, horizon, n_samples, plans.get(name), level)
            for name, model in self.regressors_.items()
        }
        return self._run(_forecast, jobs, "forecast")[0]

    def _known(self, X: Any) -> dict[Hashable, Any]:
        check_is_fitted(self)
        series = named_series(X, self.by)
        if new := [name for name in series if name not in self.regressors_ | self.errors_]:
            raise ValueError(f"Series {new[0]!r} was not in the data given to fit.")
        return {name: own for name, own in series.items() if name in self.regressors_}

    def _run(
        self, job: Callable[..., Any], jobs: Mapping[Hashable, tuple[Any, ...]], verb: str
    ) -> tuple[dict[Hashable, Any], dict[Hashable, Exception]]:
        outcomes = Parallel(self.n_jobs, return_as="generator")(
            delayed(_caught)(job, *arguments) for arguments in jobs.values()
        )
        results, errors = dict[Hashable, Any](), dict[Hashable, Any]()
        with progress_bar(verb, self.verbose, total=len(jobs), unit=" series") as progress:
            for name, outcome in zip(jobs, outcomes, strict=True):
                (errors if isinstance(outcome, Exception) else results)[name] = outcome
                progress(f"{len(errors)} failed")
        if errors:
            name, error = next(iter(errors.items()))
            message = f"{verb} failed for {len(errors)} of {len(jobs)} series. {name!r}: {error}"
            if not results:
                raise ValueError(message) from error
            warnings.warn(message, FitFailedWarning, stacklevel=3)
        return results, errors


def _caught(job: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return job(*arguments)
    except Exception as error:
        return error.with_traceback(None)


def _fit(model: Any, series: Any) -> Any:
    return model.fit(series)


def _update(model: Any, rows: Any) -> Any:
    return model.update(rows)


def _forecast(model: Any, horizon: Any, n: int | None, controls: Any, level: float | None) -> Any:
    forecast = model.forecast(horizon, n_samples=n, controls=controls)
    return forecast if level is None else forecast.to_frame(level)
