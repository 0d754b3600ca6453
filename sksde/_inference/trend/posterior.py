"""The fitted trend model as a value: for each channel, weighted draws of its parameters."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter
from scipy.special import softmax

from ..._model.trend.channels import Channels
from ..._model.trend.parts import Ends, Layout, Rows
from ..._numerics.arrays import Array
from ..._numerics.sequences import Sequences
from .filtering import Innovations, run_filter

# A sequence weighs the draws anew by its latest hundred values or so, and gently: all of a long
# history would leave a single draw, which forecasts worse than their average.
_DISCOUNT, _TEMPER = 0.99, 0.1


class Belief(NamedTuple):
    filters: Array  # (channels, sequences, draws)
    ends: Ends


@dataclass(frozen=True)
class Posterior:
    channels: Channels
    layout: Layout
    draws: Array  # (channels, draws)
    log_weights: Array  # (channels, draws)
    start: Array  # (channels, draws), the filters before a sequence's first row
    correlation: Array  # of the channels' one-step errors

    def start_of(self, data: Sequences) -> Array:
        """Where the phase is unknown, only the size of each harmonic is handed on."""
        if data.phased or not len(self.layout.season):
            return self.start
        start, own = self.start.copy(), np.arange(self.layout.n_states)[self.layout.seasonal]
        mean, covariance = start["mean"], start["covariance"]
        power = mean[..., own] ** 2 / self.draws["usual"][..., None] + covariance[..., own, own]
        mean[..., own] = covariance[..., own, :] = covariance[..., own] = 0
        covariance[..., own, own] = (power[..., ::2] + power[..., 1::2]).repeat(2, -1) / 2
        return start

    def begin(self, data: Sequences) -> Belief:
        filters = self.start_of(data)[:, None].repeat(len(data), 1)
        return Belief(filters, Ends.none(self.layout, len(data)))

    def advance(self, belief: Belief, data: Sequences) -> tuple[Belief, Innovations, Array]:
        """Filter ``data``, overwriting the belief's filters. Also gives the log weights by row."""
        filters, rows = belief.filters, Rows.of(self.layout, data, belief.ends)
        series = self.channels.split(data.values)
        found = run_filter(self.channels, self.draws, filters, rows, series)
        log_weights = np.zeros_like(found.log_densities)
        for channel, is_seen in enumerate(~np.isnan(series)):
            # One recursion runs through all sequences. Each then swaps in the merit that it had.
            terms = np.pad(found.log_densities[channel][:, is_seen], [(0, 0), (1, 0)])
            sums = lfilter([_TEMPER], [1, -_DISCOUNT], terms)
            counts = np.r_[0, is_seen.cumsum()]
            first, last = counts[data.offsets[:-1]], counts[data.offsets[1:]]
            swap = filters["merit"][channel].T - sums[:, first]
            fading = _DISCOUNT ** (counts[:-1] - first[data.owner])
            log_weights[channel] = sums[:, counts[:-1]] + swap[:, data.owner] * fading
            filters["merit"][channel] = (sums[:, last] + swap * _DISCOUNT ** (last - first)).T
        return Belief(filters, rows.ends), found, log_weights + self.log_weights[..., None]

    def weights_in(self, filters: Array) -> Array:
        """Of the draws, for each channel and sequence."""
        return softmax(self.log_weights[:, None] + filters["merit"], axis=2)


def resample(weights: Array, n: int, offset: float = 0.5) -> Array:
    """``n`` indices along the last axis, in proportion to weights that sum to 1."""
    points = (np.arange(n) + offset) / n
    return (weights.cumsum(-1)[..., None, :-1] <= points[:, None]).sum(-1)
