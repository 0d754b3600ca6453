"""Learn differential equations from noisy, irregular sequences, and forecast from them."""

from ._boundary.bifurcation import BifurcationDiagram
from ._boundary.equations import Equations
from ._boundary.forecast import Forecast
from ._boundary.split import split_sequences
from ._estimators.ares_mars import AReSRegressor, MaRSRegressor
from ._estimators.gp import GPODERegressor, GPSDERegressor
from ._estimators.parametric import ParametricSDERegressor
from ._prediction.inspection import FixedPoint

__all__ = [
    "BifurcationDiagram",
    "Equations",
    "GPODERegressor",
    "GPSDERegressor",
    "ParametricSDERegressor",
    "MaRSRegressor",
    "AReSRegressor",
    "FixedPoint",
    "Forecast",
    "split_sequences",
]
