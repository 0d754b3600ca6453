"""Reaching the estimator inside a pipeline or a search."""

from __future__ import annotations

from typing import Any

from sklearn.pipeline import Pipeline


def last_step(estimator: Any, X: Any) -> tuple[Any, Any]:
    """The fitted estimator that forecasts, and ``X`` as it receives it."""
    if isinstance(estimator, Pipeline):
        return last_step(estimator[-1], estimator[:-1].transform(X) if len(estimator) > 1 else X)
    if hasattr(estimator, "best_estimator_"):
        return last_step(estimator.best_estimator_, X)
    return estimator, X


def time_parameter(estimator: Any) -> Any:
    """The ``time`` of the first estimator inside that has one. It need not be fitted."""
    parameters = estimator.get_params().items()
    names_time = (value for key, value in parameters if key.rpartition("__")[2] == "time")
    return next((value for value in names_time if value is not None), None)


def tracks_time(estimator: Any) -> bool:
    """Whether an estimator inside may be periodic or time-varying. It need not be fitted."""
    neutral = {"period": None, "equation": None, "time_lengthscale": float("inf")}
    named = ((key.rpartition("__")[2], value) for key, value in estimator.get_params().items())
    return any(name in neutral and value != neutral[name] for name, value in named)


def set_innermost(estimator: Any, **parameters: Any) -> Any:
    """Set parameters of ``estimator``, or of the regressor that it wraps."""
    if hasattr(estimator, "regressor"):
        set_innermost(estimator.regressor, **parameters)
        return estimator
    return estimator.set_params(**parameters)
