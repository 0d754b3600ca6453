"""How fast the data move, from their variogram."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from .._numerics.arrays import Array
from .._numerics.sequences import Sequences

_CLEAR_GROWTH = 0.15  # growth of the mean squared increment that noise cannot account for
_MAX_PAIRS = 100_000


def typical_rate(data: Sequences) -> float:
    """Radians per unit of time of the fastest column of standardised ``data``.

    For an oscillation the mean squared increment grows as ``(rate * lag)²`` on top of a constant
    from the noise, so its growth from one lag to the next gives the rate. The lag doubles until
    the growth is clear, or has passed its peak.
    """
    lags = _variogram(data)
    if (first := next(lags, None)) is None:
        return 1.0
    lag, near, _ = first
    rate, before = np.sqrt(np.fmax.reduce(near, initial=0.01)) / lag / 2, np.zeros(len(near))
    for far_lag, far, n_pairs in lags:
        growth = np.fmax.reduce(far - near, initial=0.01)
        rate = np.sqrt(growth / (far_lag**2 - lag**2))
        if growth > _CLEAR_GROWTH:
            break
        # A state may relax within a well that is small beside its whole range.
        if ((far - near < 0.8 * before) & (before > 0)).any():
            return float(max(rate, 0.5 / lag))
        chance = max(0.1, 10 / np.sqrt(n_pairs))
        before = np.where(far - near > chance * near, np.fmax(before, far - near), before)
        lag, near = far_lag, far
    return float(rate)


def _variogram(data: Sequences) -> Iterator[tuple[float, Array, int]]:
    """Lags that double, each with the columns' mean squared increments and the number of pairs.

    Pairs are matched by time, not by row, and a lag that the sampling hardly has is passed over.
    """
    if not len(gaps := data.gaps()):
        return
    owner, elapsed, lag = data.owner, data.elapsed, float(np.median(gaps))
    rows = np.flatnonzero(data.remaining)
    rows = rows[:: len(rows) // _MAX_PAIRS + 1]
    last, reached = data.offsets[1:][owner[rows]] - 1, 0.0
    while (open_ := elapsed[last] - elapsed[rows] > lag / 1.4).any():
        goal = elapsed[rows] + lag
        after = np.minimum(np.searchsorted(elapsed, goal), last)
        partner = after - (goal - elapsed[after - 1] < elapsed[after] - goal)
        apart = elapsed[partner] - elapsed[rows]
        paired = (apart > lag / 1.4) & (apart < 1.4 * lag)
        if paired.sum() > open_.sum() / 10 and (span := np.median(apart[paired])) > 1.3 * reached:
            squares = (data.values[partner[paired]] - data.values[rows[paired]]) ** 2
            count, reached = (~np.isnan(squares)).sum(0), span
            mean = np.where(count > 0, np.nansum(squares, 0) / count.clip(1), np.nan)
            yield float(span), mean, int(paired.sum())
        lag *= 2
