"""Forecasts, smoothing and components of the trend model."""

from .fitted import Evidence, Trend
from .hindsight import Components

__all__ = ["Components", "Evidence", "Trend"]
