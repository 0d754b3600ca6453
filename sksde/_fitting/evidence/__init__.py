"""A GP drift and diffusion from the Laplace evidence, with the states integrated out."""

from .fit import Fit, fit_evidence
from .settings import Settings

__all__ = ["Fit", "Settings", "fit_evidence"]
