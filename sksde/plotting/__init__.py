"""Pictures of forecasts, learned dynamics and their errors. Needs the ``plot`` extra."""

from importlib.util import find_spec

if find_spec("matplotlib") is None:
    raise ModuleNotFoundError("sksde.plotting needs Matplotlib: pip install matplotlib")

from ._calibration import CalibrationDisplay
from ._curves import DriftDiffusionDisplay
from ._forecast import ForecastDisplay
from ._phase import PhasePortraitDisplay
from ._residuals import ResidualDisplay

__all__ = [
    "CalibrationDisplay",
    "DriftDiffusionDisplay",
    "ForecastDisplay",
    "PhasePortraitDisplay",
    "ResidualDisplay",
]
