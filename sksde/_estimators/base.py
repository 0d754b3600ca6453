"""The base class of every estimator of an equation."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from .forecasting import ForecastingRegressor
from .transition_queries import TransitionQueries


@dataclass(kw_only=True, eq=False, repr=False)
class BaseDynamicsRegressor(ForecastingRegressor, TransitionQueries):
    """The shared parameters, and every method that needs only a fitted model.

    A subclass is a dataclass too, which writes its ``__init__``, and implements ``_fit_model``.
    """

    time: Any = None
    dt: float | None = None
    time_unit: Any = "auto"
    controls: Any = None
    n_context: int = 1
    n_paths: int = 200
    n_jobs: int | None = None
    random_state: Any = None
    verbose: int = 0
