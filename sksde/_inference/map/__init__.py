"""The maximum a posteriori estimator of Yildiz, Heinonen and Lähdesmäki (2018)."""

from .dynamics import MapDynamics
from .fit import MapFit, fit_map

__all__ = ["MapDynamics", "MapFit", "fit_map"]
