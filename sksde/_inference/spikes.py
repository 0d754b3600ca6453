"""Values so far from their neighbours that inference must start with them in the tail.

A code such as -999 would ruin the scales and the first linearisation, before any model could judge
it. These are only first guesses: the model weighs each of them again.
"""

from __future__ import annotations

import numpy as np

from .._numerics.arrays import Array

FAR = 5.0  # standard deviations


def spikes_in(values: Array, first: Array, *, only_codes: bool) -> Array:
    """Flags of the values that stand far from both their neighbours and their column's bulk.

    ``first`` flags the rows that start a sequence. With ``only_codes`` the other peaks are left
    for the model, which may explain them by a season, a control or a fast motion.
    """
    flags = np.zeros(values.shape, bool)
    for j, column in enumerate(values.T):
        levels = np.unique(column[~np.isnan(column)])
        if len(levels) < 5:
            continue
        outer = max(1, len(levels) // 20)
        low, high = levels[outer], levels[-1 - outer]
        flagged = _isolated(column, first, (low + high) / 2, FAR * (high - low) / 3.3)
        if only_codes:
            flagged[flagged] = are_codes(column[flagged])
        flags[:, j] = flagged & (flagged.sum() < np.count_nonzero(~np.isnan(column)) / 3)
    return flags


def standard_spikes_in(values: Array, first: Array) -> Array:
    """The same for values in the standard units of other data, however few they are."""
    flags = np.abs(values) > FAR
    for j in np.flatnonzero(flags.any(0)):
        flags[:, j] = _isolated(values[:, j], first, 0.0, FAR)
    return flags


def are_codes(far: Array) -> Array:
    """Which far values are no part of a process: they repeat exactly, or are hardly any."""
    _, which, counts = np.unique(far, return_inverse=True, return_counts=True)
    return (counts[which] > 1) | (np.count_nonzero(counts == 1) < 3)


def _isolated(column: Array, first: Array, centre: float, bar: float) -> Array:
    flags = np.abs(column - centre) > bar
    if not flags.any():
        return flags
    rows = np.flatnonzero(~np.isnan(column))
    owner = np.cumsum(first)[rows]
    # A run of equal values counts as one.
    fresh = (np.diff(column[rows], prepend=np.nan) != 0) | (np.diff(owner, prepend=-1) != 0)
    y, owner = column[rows[fresh]], owner[fresh]
    start, end = np.searchsorted(owner, owner), np.searchsorted(owner, owner, "right") - 1
    near = y[(np.arange(len(y)) + np.arange(-2, 3)[:, None]).clip(start, end)]
    alone = np.abs(y - np.median(near, axis=0)) > bar
    # An end may be the start of a fast decay, or a new level.
    for at, (next_, beyond) in ((start, near[3:]), (end, near[1::-1])):
        alone[at] |= (np.abs(y - next_) > 2 * bar + 10 * np.abs(next_ - beyond))[at]
    flags[rows] &= alone[np.cumsum(fresh) - 1]
    return flags
