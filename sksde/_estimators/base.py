"""The base class of every estimator of an equation."""

from __future__ import annotations

from .equation_queries import EquationQueries
from .forecasting import ForecastingRegressor


class BaseDynamicsRegressor(ForecastingRegressor, EquationQueries):
    """Every method that needs only a fitted `Fitted`.

    A subclass stores the shared parameters in its ``__init__`` and implements ``_fit_model``.
    """
