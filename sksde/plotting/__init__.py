"""Pictures of forecasts, learned dynamics and their errors. Needs the ``plot`` extra."""

from .._boundary.drawing.fan import ForecastDisplay  # first, as it checks for Matplotlib
from ._bifurcation import BifurcationDisplay
from ._calibration import CalibrationDisplay
from ._correction import CorrectionDisplay
from ._curves import DriftDiffusionDisplay
from ._decomposition import DecompositionDisplay
from ._phase import PhasePortraitDisplay
from ._predictive_check import PredictiveCheckDisplay
from ._residuals import ResidualDisplay

__all__ = [
    "BifurcationDisplay",
    "CalibrationDisplay",
    "CorrectionDisplay",
    "DecompositionDisplay",
    "DriftDiffusionDisplay",
    "ForecastDisplay",
    "PhasePortraitDisplay",
    "PredictiveCheckDisplay",
    "ResidualDisplay",
]
