"""Measures of a forecast against what happened, as functions and as scorers for searches."""

from ._functions import crps, energy_score, interval_coverage, log_likelihood, rmse
from ._scorers import get_scorer

__all__ = ["crps", "energy_score", "get_scorer", "interval_coverage", "log_likelihood", "rmse"]
