"""What the filter remembers of one channel of one sequence under one draw.

The squared volatility is a discounted mean of squared one-step errors, shrunk to its usual value.
The sizes of jumps are log-normal, in units of the volatility.
"""

from __future__ import annotations

import numpy as np

from ..._model.trend.channels import Channels
from ..._model.trend.parts import GOAL, LEVEL, SLOPE
from ..._numerics.arrays import Array

USUAL_ROWS = 3.0  # that the usual volatility counts for


def filter_type(n_states: int) -> np.dtype:
    return np.dtype(
        [
            ("mean", float, n_states),
            ("covariance", float, (n_states, n_states)),  # at unit volatility
            ("time", float),  # of the last value
            ("count", float),  # of values
            ("squares", float),  # of one-step errors, discounted
            ("weight", float),  # their discounted number
            ("all_squares", float),  # the same two, with no discount
            ("all_weight", float),
            ("peak", float),  # of zero and the values that were believed
            ("trough", float),
            ("pending", float),  # the last value's error if it was a spike, and otherwise zero
            ("excess", float),  # how many times further out that was than a surprise begins
            ("pending_size", float),  # the error in units of the volatility
            *((f"spike_{name}", float, 8) for name in ("times", "errors", "values")),  # the latest
            ("n_spikes", float),
            ("jumps", float, 4),  # sums of 1, the sign, the log size and its square
            ("span", float),  # the time in which they came
            ("merit", float),  # what the latest values add to the draw's log weight
        ]
    )


def prior_filters(channels: Channels, draws: Array) -> Array:
    """Before any row, (channels, draws). The level matters only until a value sets it."""
    n_states = draws["start"].shape[-1]
    filters = np.zeros(draws.shape, filter_type(n_states))
    covariance = filters["covariance"]
    covariance[..., range(n_states), range(n_states)] = draws["start"]
    spread = (channels.spread / channels.width / (1 + 3 * channels.is_indicator))[:, None]
    covariance[..., LEVEL, LEVEL] = (spread / draws["unit"]) ** 2 / draws["usual"]
    covariance[..., [GOAL, SLOPE], [SLOPE, GOAL]] = draws["coupling"][..., None]
    filters["time"] = np.nan
    return filters


def surprising(dof: Array) -> Array:
    """The standard deviations from which an error is a surprise: further out, in heavier tails."""
    return 4 + 16 / dof


def volatility(usual: Array, squares: Array, weight: Array) -> Array:
    return np.sqrt((USUAL_ROWS * usual + squares) / (USUAL_ROWS + weight))


def discounted(filters: Array, draws: Array, errors: Array, counts: Array) -> Array:
    """``squares`` and ``weight`` before each of the errors (filters, rows), and after the last."""
    kept = np.exp(np.log(draws["discount"])[:, None] * np.arange(errors.shape[1] + 1))
    terms = np.empty((2, *kept.shape))
    terms[:, :, 0] = filters["squares"], filters["weight"]
    terms[:, :, 1:] = errors**2, counts
    return kept * (terms / kept).cumsum(2)


def count_jumps(filters: Array, where: Array) -> None:
    """Count the pending spikes as jumps."""
    size = filters["pending_size"][where]
    logs = np.log(np.abs(size))
    filters["jumps"][where] += np.transpose([np.ones(len(size)), np.sign(size), logs, logs**2])


def jump_law(filters: Array) -> tuple[Array, Array, Array, Array]:
    """Jumps a step, the chance that one is upwards, and the mean and spread of its log size."""
    n, signs, logs, squares = np.moveaxis(filters["jumps"], -1, 0)
    some = np.maximum(n, 1)
    lean = np.sign(signs) * np.maximum(np.abs(signs) - 2, 0) / some
    spread = np.sqrt((squares / some - (logs / some) ** 2).clip(0) + 0.1)
    return n / (filters["span"] + 1), (1 + lean) / 2, logs / some, spread


def chance_of_jump(filters: Array) -> Array:
    """That the pending surprise will last: high after jumps of its size, low if it is gross."""
    _, _, mean, spread = jump_law(filters)
    pending = filters["pending"] != 0
    log_size = np.log(np.abs(np.where(pending, filters["pending_size"], 1)))
    like_it = filters["jumps"][..., 0] * np.exp(-(((log_size - mean) / spread) ** 2) / 8)
    odds = like_it + filters["excess"].clip(1) ** -4
    return pending * odds / (odds + np.maximum(filters["n_spikes"], 1))
