"""Our estimators as an sktime forecaster. Needs the ``sktime`` extra."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sktime.forecasting.base import BaseForecaster, ForecastingHorizon

from . import Forecast, GPSDERegressor
from ._wrappers import set_innermost

__all__ = ["SDEForecaster"]


class SDEForecaster(BaseForecaster):
    """Forecast with a learned differential equation, through sktime's interface.

    The columns of ``y`` are the states, and those of the exogenous ``X`` are controls. Times may
    be irregular and values missing. Points, variances, quantiles and intervals all summarise the
    same sample paths.

    Parameters
    ----------
    estimator : estimator of sksde, default=None
        It is cloned, and given its times and controls by the forecaster. By default
        :class:`~sksde.GPSDERegressor`.
    n_samples : int, default=1000
        The number of sample paths.
    random_state : int, RandomState or None, default=None
        If given, it replaces the estimator's.

    Attributes
    ----------
    estimator_ : estimator
        The fitted clone.

    Examples
    --------
    >>> from sksde.datasets import load_sunspots
    >>> from sksde.sktime import SDEForecaster
    >>> forecaster = SDEForecaster(random_state=0).fit(load_sunspots())
    >>> forecaster.predict_interval(fh=[1, 2, 3], coverage=0.9).shape
    (3, 2)
    """

    _tags = {
        "authors": "sksde developers",
        "maintainers": "sksde developers",
        "y_inner_mtype": "pd.DataFrame",
        "X_inner_mtype": "pd.DataFrame",
        "requires-fh-in-fit": False,
        "capability:multivariate": True,
        "capability:exogenous": True,
        "capability:categorical_in_X": True,
        "capability:missing_values": True,
        "capability:insample": False,
        "capability:pred_int": True,
        "capability:pred_int:insample": False,
        "capability:update": True,
        "capability:random_state": True,
        "property:randomness": "derandomized",
    }

    def __init__(
        self, estimator: Any = None, n_samples: int = 1000, random_state: Any = None
    ) -> None:
        self.estimator = estimator
        self.n_samples = n_samples
        self.random_state = random_state
        super().__init__()

    def _check_fh(self, fh: Any, *args: Any, **kwargs: Any) -> Any:
        """sktime needs a frequency to tell the future from the past, so irregular dates get one."""
        dates = fh.to_pandas() if isinstance(fh, ForecastingHorizon) else fh
        if isinstance(dates, pd.DatetimeIndex) and getattr(self.cutoff, "freq", None) is None:
            fh = ForecastingHorizon(pd.DatetimeIndex(dates, freq=None), False, dates.unit)
        return super()._check_fh(fh, *args, **kwargs)

    def _fit(self, y: pd.DataFrame, X: pd.DataFrame | None, fh: Any) -> SDEForecaster:
        estimator = GPSDERegressor() if self.estimator is None else clone(self.estimator)
        if estimator.time is not None or estimator.controls is not None:
            raise ValueError(
                "The estimator must leave time and controls unset: "
                "the times are the index of y, and the controls are the columns of X."
            )
        if self.random_state is not None:
            set_innermost(estimator, random_state=self.random_state)
        self._columns = y.columns
        self._control_names = [] if X is None else _controls(X).columns.tolist()
        self._history = self._joined(y, X)
        self.estimator_ = set_innermost(estimator, controls=self._control_names or None)
        self.estimator_.fit(self._history)
        return self

    def _update(
        self, y: pd.DataFrame, X: pd.DataFrame | None = None, update_params: bool = True
    ) -> SDEForecaster:
        rows = self._joined(y, X)
        self._history = rows.combine_first(self._history)[self._history.columns]
        if update_params:
            self.estimator_.fit(self._history)
        return self

    def _predict(self, fh: Any, X: pd.DataFrame | None) -> pd.DataFrame:
        return self._frame(fh, self._forecast(fh, X).mean, self._columns)

    def _predict_var(self, fh: Any, X: pd.DataFrame | None = None, cov: bool = False) -> Any:
        if cov:
            raise NotImplementedError("For covariances, use the samples of estimator_.forecast.")
        return self._frame(fh, self._forecast(fh, X).std ** 2, self._columns)

    def _predict_quantiles(self, fh: Any, X: pd.DataFrame | None, alpha: list[float]) -> Any:
        quantiles = np.stack(self._forecast(fh, X).quantile(alpha), axis=-1)
        columns = pd.MultiIndex.from_product([self._get_varnames(), alpha])
        return self._frame(fh, quantiles.reshape(len(quantiles), -1), columns)

    def _joined(self, y: pd.DataFrame, X: pd.DataFrame | None) -> pd.DataFrame:
        if not self._control_names:
            return y.copy()
        if X is None:
            raise ValueError("The forecaster was fitted with X, so it needs X beside y.")
        return y.join(_controls(X))

    def _forecast(self, fh: Any, X: pd.DataFrame | None) -> Forecast:
        index, controls = fh.to_absolute_index(self.cutoff), None
        if self._control_names:
            if X is None or not index.isin(X.index).all():
                raise ValueError("The forecaster was fitted with X, so it needs X at all of fh.")
            # Controls between the times of fh act too.
            index = index.union(X.index[(X.index > self.cutoff[0]) & (X.index < index[-1])])
            controls = _controls(X).loc[index].to_numpy()
        times = index if self.estimator_.dt is None else index * self.estimator_.dt
        past = self._history.loc[: self.cutoff[0]]
        forecast = self.estimator_.forecast(times, past, self.n_samples, controls=controls)
        asked = index.get_indexer(fh.to_absolute_index(self.cutoff))
        draws = forecast.paths[:, asked], forecast.samples[:, asked]
        return Forecast(index[asked], *draws, angles=forecast.angles)

    def _frame(self, fh: Any, values: Any, columns: pd.Index) -> pd.DataFrame:
        return pd.DataFrame(values, fh.to_absolute_index(self.cutoff), columns)

    @classmethod
    def get_test_params(cls, parameter_set: str = "default") -> list[dict[str, Any]]:
        """Quick settings for sktime's conformance checks.

        Parameters
        ----------
        parameter_set : str, default="default"
            Not used: there is one set.

        Returns
        -------
        params : list of dict
        """
        quick = GPSDERegressor(lengthscale=2.0, n_inducing=4, method="evidence", order=1)
        return [{"estimator": quick, "n_samples": 20, "random_state": 0}, {"random_state": 0}]


def _controls(X: pd.DataFrame) -> pd.DataFrame:
    """``X`` with names that cannot clash with those of ``y``."""
    return X.add_prefix("X_")
