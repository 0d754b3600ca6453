"""Measures of forecasts that are already made."""

from __future__ import annotations

from typing import Any

from . import _measures
from ._pairing import Forecasts, paired


def rmse(y_true: Any, forecast: Forecasts) -> float:
    """Root mean squared error of the forecast's mean, over all times and states.

    Parameters
    ----------
    y_true : sequence or collection of sequences
        What was observed. Columns are matched by name and rows by time, where it has them, and
        others are ignored. NaN is skipped.
    forecast : Forecast or list of Forecast
        One for each sequence.

    Returns
    -------
    float
        In the data's units. Lower is better.

    Examples
    --------
    >>> import numpy as np
    >>> from sksde import Forecast
    >>> from sksde.metrics import rmse
    >>> draws = np.zeros((10, 2, 1))
    >>> rmse([3.0, np.nan], Forecast(np.array([1, 2]), draws, draws))
    3.0
    """
    truth, samples, angles = paired(y_true, forecast)
    return _measures.rmse(truth, angles.mean(samples), angles)


def crps(y_true: Any, forecast: Forecasts) -> float:
    """Continuous ranked probability score, averaged over all times and states.

    It is the absolute error for a forecast with no spread, and rewards an honest spread.

    Parameters
    ----------
    y_true : sequence or collection of sequences
        What was observed. Columns are matched by name and rows by time, where it has them, and
        others are ignored. NaN is skipped.
    forecast : Forecast or list of Forecast
        One for each sequence.

    Returns
    -------
    float
        In the data's units. Lower is better.
    """
    return _measures.crps(*paired(y_true, forecast))


def energy_score(y_true: Any, forecast: Forecasts) -> float:
    """The CRPS of all states jointly, by Euclidean distance, averaged over times.

    Unlike :func:`crps` it sees how the states depend on each other.

    Parameters
    ----------
    y_true : sequence or collection of sequences
        What was observed. Columns are matched by name and rows by time, where it has them, and
        others are ignored. NaN is skipped.
    forecast : Forecast or list of Forecast
        One for each sequence.

    Returns
    -------
    float
        In the data's units. Lower is better.
    """
    return _measures.energy_score(*paired(y_true, forecast))


def interval_coverage(y_true: Any, forecast: Forecasts, level: float = 0.9) -> float:
    """The share of values that lie in the forecast's central interval.

    Parameters
    ----------
    y_true : sequence or collection of sequences
        What was observed. Columns are matched by name and rows by time, where it has them, and
        others are ignored. NaN is skipped.
    forecast : Forecast or list of Forecast
        One for each sequence.
    level : float, default=0.9
        The probability of the interval.

    Returns
    -------
    float
        Close to ``level`` for an honest forecast.
    """
    return _measures.coverage(*paired(y_true, forecast), level)


def log_likelihood(y_true: Any, forecast: Forecasts) -> float:
    """Mean log density of each value, under a distribution fitted to its forecast's samples.

    That is a Gaussian, or a negative binomial for counts, or a log-normal for skewed positive
    values. A value at a limit of detection has the share of the samples that are there.
    For the joint density of a whole sequence, use the estimator's own ``log_likelihood``.

    Parameters
    ----------
    y_true : sequence or collection of sequences
        What was observed. Columns are matched by name and rows by time, where it has them, and
        others are ignored. NaN is skipped.
    forecast : Forecast or list of Forecast
        One for each sequence.

    Returns
    -------
    float
        Higher is better.
    """
    truth, samples, angles = paired(y_true, forecast)
    return _measures.log_likelihood(
        truth, angles.mean(samples), angles.std(samples), samples, angles
    )
