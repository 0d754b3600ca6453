"""The measures as scorers, which need no ``y``."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .._boundary.intervals import tails
from .._estimators.reading import angles_of
from . import _measures
from ._pairing import held_out, moments_at_rows, samples_at_rows

_NAMES = (
    "neg_rmse",
    "neg_crps",
    "neg_energy_score",
    "interval_coverage",
    "neg_coverage_error",
    "log_likelihood",
)


def get_scorer(name: str, *, level: float = 0.9) -> Callable[..., float]:
    """Make a scorer for the ``scoring`` of ``GridSearchCV``, ``cross_validate`` and the like.

    It forecasts each sequence whole from its first ``n_context`` rows, as ``predict`` does, and
    measures the rows after those. For a pipeline, it measures the states that the last step sees.

    Parameters
    ----------
    name : str
        ``"neg_rmse"``, ``"neg_crps"``, ``"neg_energy_score"``, ``"log_likelihood"``,
        ``"interval_coverage"``, or ``"neg_coverage_error"``: minus the distance of the coverage
        from ``level``. Higher is better for all but ``"interval_coverage"``, which is for
        reporting.
    level : float, default=0.9
        The probability of the interval whose coverage is measured.

    Returns
    -------
    scorer : callable
        Called as ``scorer(estimator, X, y=None)``.

    Examples
    --------
    >>> from sksde.metrics import get_scorer
    >>> scoring = {name: get_scorer(name) for name in ["neg_rmse", "interval_coverage"]}
    """
    if name not in _NAMES:
        raise ValueError(f"name must be one of {_NAMES}, got {name!r}.")
    tails(level)
    return _Scorer(name, level)


@dataclass(frozen=True)
class _Scorer:
    name: str
    level: float

    def __call__(self, estimator: Any, X: Any, y: Any = None) -> float:
        estimator, X, truth = held_out(estimator, X, y)
        angles = angles_of(estimator)
        if self.name in ("neg_rmse", "log_likelihood"):
            mean, std = moments_at_rows(estimator, X, y)
            if self.name == "neg_rmse":
                return -_measures.rmse(truth, mean, angles)
            return _measures.log_likelihood(truth, mean, std, samples_at_rows(estimator, X), angles)
        samples = samples_at_rows(estimator, X)
        if self.name == "neg_crps":
            return -_measures.crps(truth, samples, angles)
        if self.name == "neg_energy_score":
            return -_measures.energy_score(truth, samples, angles)
        coverage = _measures.coverage(truth, samples, angles, self.level)
        return coverage if self.name == "interval_coverage" else -abs(coverage - self.level)
