"""The fit of the trend model. Start reading at ``fit.py``."""

from .fit import first_evidence, fit_trend, is_seasonal

__all__ = ["first_evidence", "fit_trend", "is_seasonal"]
