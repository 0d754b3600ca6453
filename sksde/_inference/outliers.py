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
_JUMP = 7.0  # higher, since a heavy-tailed step belongs to the diffusion
_GROSS = 3.0  # robust standard deviations of the column that a spike stands out by
_MAD = 1.4826  # standard deviations of a Gaussian in one median absolute deviation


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


def without_outliers(smoothed: Smoothed) -> Grid | None:
    """The grid without the values and links that the model cannot explain, or None if it can.

    Each is tested against what all the others predict. One error also spoils the tests near it,
    so only the worst of a neighbourhood is taken.
    """
    grid = smoothed.grid
    spikes = smoothed.data_pull**2 / smoothed.data_pull_variance.clip(1e-12)
    if spikes.max() < _SPIKE**2:
        return None
    jumps = smoothed.step_pull**2 / blocks.diagonal(smoothed.step_pull_covariance).clip(1e-6)
    jumps = np.append(jumps.max(1, initial=0), 0) * np.append(grid.linked, False)
    before, after = grid.neighbours(grid.seen)
    nodes = np.arange(1, len(grid))
    # At the end of a stretch a spike cannot be told from a jump, and the newest value must count.
    spikes[1:] *= (before[:-1] >= 0) & grid.linked[:, None]
    spikes[:-1] *= (after[nodes] >= 0) & grid.linked[:, None]
    spikes[[0, -1]] = 0
    # A model that is too sure of itself everywhere has no outliers, only errors.
    bulk = max(1.0, _MAD**2 * float(np.median(spikes[grid.seen])))
    bulk = max(bulk, float(np.quantile(spikes[grid.seen], 0.8)) / 1.64 / 2)
    by_row = np.maximum.reduceat(np.maximum(spikes.max(1), jumps), _row_starts(grid))
    counts = np.diff(np.append(_row_starts(grid), len(grid)))
    worst = np.repeat(maximum_filter1d(by_row, 3), counts)
    dropped = (spikes > bulk * _SPIKE**2) & (spikes >= worst[:, None])
    broken = (jumps > bulk * _JUMP**2) & (jumps >= worst)
    if not (dropped.any() or broken.any()):
        return None
    values = np.where(dropped, np.nan, grid.values)
    return replace(grid, values=values, steps=np.where(broken[:-1], 0, grid.steps))


def _row_starts(grid: Grid) -> Array:
    return np.union1d(0, grid.rows)
