"""Gross errors in the data: spikes, which are dropped, and jumps, which become breaks."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy.ndimage import maximum_filter1d

from .._numerics import blocks
from .._numerics.arrays import Array
from .._numerics.sequences import Sequences
from .grid import Grid
from .smoothing import Smoothed

_SPIKE = 5.0  # standard deviations from what all other data predict
_JUMP = 5.5  # higher, since a heavy-tailed step belongs to the diffusion
_GROSS = 3.0  # robust standard deviations of the column that a spike stands out by
_LEAST_BULK = 0.5
_UPPER_QUARTILE = 1.323  # of a squared standard normal
_RARITY, _IGNORANCE = 5.0, 1.5  # minus the log odds of an outlier, and the log density of its value


def without_gross_spikes(data: Sequences) -> Sequences:
    """Blank the values that stand far from both neighbours and from the bulk of their column.

    This needs no model, so it can come before the scales and the rate that a model rests on.
    """
    values = data.values.copy()
    owners = data.owner
    for column in values.T:
        rows = np.flatnonzero(~np.isnan(column))
        y, same = column[rows], np.diff(owners[rows]) == 0
        if same.sum() < 20:
            continue
        steps = np.diff(y)
        low, centre, high = np.quantile(y, [0.05, 0.5, 0.95])
        spread = (high - low) / 3.3
        # The neighbours' median stands for the true value even next to a second spike.
        padded = np.pad(y, 2, mode="reflect")
        local = np.median(np.lib.stride_tricks.sliding_window_view(padded, 5), axis=1)
        bar = max(_GROSS * spread, 2 * np.quantile(np.abs(steps[same]), 0.9))
        alone = (np.append(same, False) | np.append(False, same)) & (spread > 0)
        column[rows[alone & (np.abs(y - local) > bar) & (np.abs(y - centre) > bar)]] = np.nan
    return replace(data, values=values)


def without_outliers(smoothed: Smoothed, *, fitting: bool) -> Grid | None:
    """The grid without the values and links that the model cannot explain, or None if it can.

    Each is tested against what all the others predict. One error also spoils the tests near it,
    so only the worst of a neighbourhood is taken. While ``fitting``, the outliers have inflated
    the model's variances, and the tests may be scaled down to what the bulk of the data show.
    """
    grid, least = smoothed.grid, _LEAST_BULK if fitting else 1.0
    spikes = smoothed.data_pull**2 / smoothed.data_pull_variance.clip(1e-12)
    if spikes.max() < least * _SPIKE**2 / 2 or not grid.linked.any():
        return None
    jumps = smoothed.step_pull**2 / blocks.diagonal(smoothed.step_pull_covariance).clip(1e-6)
    spikes /= _bulk(spikes[grid.seen], least)
    jumps = np.append(jumps.max(1) / _bulk(jumps[grid.linked], least), 0)
    if spikes.max() < _SPIKE**2 and jumps.max() < _JUMP**2:
        return None

    # At the end of a stretch a spike cannot be told from a jump, and the newest value must count.
    before, after = grid.neighbours(grid.seen)
    spikes[1:] *= (before[:-1] >= 0) & grid.linked[:, None]
    spikes[:-1] *= (after[1:] >= 0) & grid.linked[:, None]
    spikes[[0, -1]] = 0
    starts = np.union1d(0, grid.rows)
    by_row = np.maximum.reduceat(np.maximum(spikes.max(1), jumps), starts)
    worst = np.repeat(maximum_filter1d(by_row, 3), np.diff(starts, append=len(grid)))
    dropped = (spikes > _SPIKE**2) & (spikes >= worst[:, None])
    broken = (jumps > _JUMP**2) & (jumps >= worst)
    if not (dropped.any() or broken.any()):
        return None
    values = np.where(dropped, np.nan, grid.values)
    return replace(grid, values=values, steps=np.where(broken[:-1], 0, grid.steps))


def _bulk(squares: Array, least: float) -> float:
    """The variance that most of these squared z-scores show."""
    return max(least, float(np.quantile(squares, 0.75)) / _UPPER_QUARTILE)


def screening_cost(before: Grid, after: Grid) -> float:
    """Minus the log probability of what was screened out, so that fits can be compared."""
    events = before.seen.sum() - after.seen.sum() + after.first.sum() - before.first.sum()
    values = before.seen[~before.first].sum() - after.seen[~after.first].sum()
    return float(_RARITY * events + _IGNORANCE * values)
