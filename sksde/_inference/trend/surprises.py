"""What to make of a value that lies far from its forecast.

It is a spike, and moves no state, unless it is borne out: by the next value, which makes it a jump,
or one period later, which makes it a new peak of that season. The states then take the whole error
in the direction ``d`` of that change, which is the limit of a Kalman update as the variance along
``d`` grows without bound:

    mean += d error        covariance += d dᵀ var(value) - d cov(value, x) - cov(x, value) dᵀ
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._model.trend.parts import LEVEL, Layout
from ..._numerics.arrays import Array
from ..._numerics.blocks import transpose
from .filter_state import count_jumps, surprising

ORDINARY, FIRST, SPIKE, JUMP, PEAK = range(5)  # PEAK + k is one of season k


class Surprises(NamedTuple):
    """One for each of some filters, which stand at its time but have not taken it in."""

    follows: Array  # whether it bears out the value before
    link: Array  # the covariance of the states with the value
    loadings: Array
    value: Array
    error: Array
    score: Array
    volatility: Array
    std: Array  # at unit volatility


def bears_out(filters: Array, error: Array, value: Array, repeats_above: Array) -> Array:
    """Which of each filter's latest spikes the error is like: from half as large to twice."""
    errors, values = filters["spike_errors"], filters["spike_values"]
    may_be_code = (value != 0) & (value < repeats_above)
    is_code = may_be_code[:, None] & (values == value[:, None])
    return (np.abs(error[:, None] - 1.25 * errors) < 0.75 * np.abs(errors)) & ~is_code


def settle(
    filters: Array, draws: Array, new: Surprises, repeats_above: Array, layout: Layout
) -> Array:
    """Update ``filters`` in place. Returns marks for their last three values; -1 is no change."""
    lags = (filters["time"][:, None] - filters["spike_times"])[:, :, None]
    is_like = bears_out(filters, new.error, new.value, repeats_above)[:, :, None]
    recurs = (is_like & (np.abs(lags - layout.periods) <= 0.5)).any(1)
    peak = recurs.any(1) & ~new.follows
    spike = ~(new.follows | peak)
    # A jump straight after the first value says only that the first was wrong.
    restart = new.follows & (filters["count"] == 3)
    jump = new.follows & ~restart

    marks = np.full((len(filters), 3), -1)
    marks[spike, 0], marks[jump, 1], marks[restart, 1:] = SPIKE, JUMP, (ORDINARY, SPIKE)
    if not spike.all():
        direction = np.eye(layout.n_states)[np.where(jump, draws["jumps"], LEVEL)] * ~spike[:, None]
        if peak.any():
            season = recurs[peak].argmax(1)
            marks[peak, 0], direction[peak] = PEAK + season, layout.peak(season, new.loadings[peak])
        half = direction[:, :, None] * (new.std[:, None] ** 2 / 2 * direction - new.link)[:, None]
        filters["mean"] += direction * new.error[:, None]
        filters["covariance"] += half + transpose(half)
        filters["peak"] = np.maximum(filters["peak"] * ~restart, new.value * ~spike)
        filters["trough"] = np.minimum(filters["trough"] * ~restart, new.value * ~spike)
        count_jumps(filters, jump)
        filters["spike_errors"][new.follows, 0] = 0

    # A lone spike counts the less in the volatility, the larger it is. A run of them raises it.
    in_run = (filters["pending"] != 0) & (new.value != filters["spike_values"][:, 0])
    limit = surprising(draws["dof"])
    filters["excess"] = np.maximum(np.abs(new.score) / limit, 1)
    share = spike / np.where(in_run, 1, filters["excess"]) ** 2
    for name, term in ("squares", (limit * new.volatility) ** 2), ("weight", 1):
        filters[name] += share * (term - (1 - draws["discount"]) * filters[name])

    filters["pending"], filters["pending_size"] = spike * new.error, new.error / new.volatility
    filters["n_spikes"] += spike.astype(int) - new.follows
    for name, newest in ("times", filters["time"]), ("errors", new.error), ("values", new.value):
        latest = filters[f"spike_{name}"]
        latest[spike, 1:], latest[spike, 0] = latest[spike, :-1], newest[spike]
    return marks
