"""Learn differential equations from noisy, irregular sequences, and forecast from them."""

from ._boundary.forecast import Forecast
from ._boundary.split import split_sequences

__all__ = ["Forecast", "split_sequences"]
