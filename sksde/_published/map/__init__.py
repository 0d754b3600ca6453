"""The maximum a posteriori estimator of Yildiz, Heinonen and Lähdesmäki (2018)."""

from .fit import fit_map

__all__ = ["fit_map"]
