"""Match simulated paths to windows of the data, where the evidence fit forecasts badly."""

from .refine import match_paths, with_honest_noise
from .triage import has_coloured_noise, leans_on_slack, typical_distance

__all__ = [
    "has_coloured_noise",
    "leans_on_slack",
    "match_paths",
    "typical_distance",
    "with_honest_noise",
]
