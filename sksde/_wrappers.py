"""Reaching the estimator inside a pipeline or a search."""

from __future__ import annotations

from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline


def last_step(estimator: Any, X: Any) -> tuple[Any, Any]:
    """The fitted estimator that forecasts, and ``X`` as it receives it."""
    if isinstance(estimator, FrozenEstimator):
        return last_step(estimator.estimator, X)
    if isinstance(estimator, Pipeline):
        return last_step(estimator[-1], estimator[:-1].transform(X) if len(estimator) > 1 else X)
    if hasattr(estimator, "best_estimator_"):
        return last_step(estimator.best_estimator_, X)
    return estimator, X


def time_parameter(estimator: Any) -> Any:
    """The ``time`` of the first estimator inside that has one. It need not be fitted."""
    if isinstance(estimator, Pipeline):
        values = (time_parameter(step) for _, step in estimator.steps)
        return next((value for value in values if value is not None), None)
    if hasattr(estimator, "estimator"):  # a search
        return time_parameter(estimator.estimator)
    return getattr(estimator, "time", None)


def set_innermost(estimator: Any, **parameters: Any) -> Any:
    """Set parameters of ``estimator``, or of the regressor that it wraps."""
    if hasattr(estimator, "regressor"):
        set_innermost(estimator.regressor, **parameters)
        return estimator
    return estimator.set_params(**parameters)
