"""Forecasts, smoothing and components of the trend model."""

from .fitted import Evidence, Trend
from .smoothing import Components

__all__ = ["Components", "Evidence", "Trend"]
