"""Learn differential equations from noisy, irregular sequences, and forecast from them."""

from ._boundary.forecast import Forecast
from ._boundary.split import split_sequences
from ._estimators.gp import GPODERegressor, GPSDERegressor

__all__ = ["GPODERegressor", "GPSDERegressor", "Forecast", "split_sequences"]
