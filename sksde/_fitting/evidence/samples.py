"""The part of long data that one step works on."""

from __future__ import annotations

import numpy as np

from ..._inference.grid import Grid

_WINDOW = 250  # nodes in each window of a sample


def sample_size(n_states: int) -> int:
    """The most nodes that one step should work on at once."""
    if n_states <= 3:
        return 9000 // n_states
    squared = n_states**2  # memory per node
    return min(int(np.clip(400_000 / squared, 1000, 6000)), max(2_000_000 // squared, _WINDOW))


def sample_of(grid: Grid, size: int) -> Grid:
    """About ``size`` nodes, in evenly spread windows."""
    if 1.3 * size >= len(grid):
        return grid
    starts = np.linspace(0, len(grid) - _WINDOW, size // _WINDOW).astype(int)
    return grid.take(np.unique(starts[:, None] + np.arange(_WINDOW)))
