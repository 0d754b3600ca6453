"""How the candidates of an average are weighed.

No candidate is the truth about real data, so a gain of Δ in the log evidence of n values counts
as ``2 Δ / √n``. An equation's pull towards its centre is credible only once the data have returned
there many times, so the prior odds grow with their duration, in radians of their own rate. The
constants minimise the forecast loss on 350 business, natural and simulated series.
"""

from __future__ import annotations

import math

import numpy as np

from .._numerics.sequences import Sequences
from .._prediction.trend import Evidence
from .methods import Outcome

_EVEN_DURATION = 35.0
_AGAINST_VELOCITIES = 2.0  # a smooth trend looks like them, and they extrapolate it badly


def odds_of_equation(outcome: Outcome, data: Sequences, trend: Evidence) -> float:
    """Log odds against the trend, on the rows of ``data`` that the trend's evidence is of."""
    rows = np.zeros(len(data.times), bool)
    rows[trend.rows] = True
    sample = data.select(rows).without_empty()
    own = outcome.fitted.log_densities(sample)
    both = (own != 0) & (trend.log_densities != 0)
    gain = np.sum((own - trend.log_densities)[both]) + outcome.penalty * rows.mean()
    n_values = np.count_nonzero(~np.isnan(sample.values[both]))
    earlier, later = data.neighbours()
    gaps = (later - earlier) * outcome.units.rate
    duration = float(gaps.clip(max=max(1.0, 3 * float(np.median(gaps)))).sum())
    prior = 1.6 * math.log(duration / _EVEN_DURATION)
    prior -= _AGAINST_VELOCITIES * (outcome.model.layout.order - 1)
    return float(prior + 2 * gain / np.sqrt(n_values or 1))
