"""Stage 2: match simulated paths to windows of the data, where stage 1 forecasts badly."""

from .refine import match_paths, with_honest_noise
from .triage import is_loose_flow, leans_on_slack, typical_distance

__all__ = [
    "is_loose_flow",
    "leans_on_slack",
    "match_paths",
    "typical_distance",
    "with_honest_noise",
]
