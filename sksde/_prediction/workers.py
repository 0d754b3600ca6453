"""Large forecasts in parts, over joblib's workers.

The parts depend on the size of the job alone, so any number of workers gives the same result.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise

import numpy as np
from joblib import Parallel, delayed

from .._numerics.sequences import Sequences
from .predictive import Draws, Moments

_MOST_PARTS = 16
_WORK = 1_000_000  # rows times paths that are worth sending to a worker
_WIDTH, _PATHS = 8192, 512  # paths of all sequences, or of each, that keep NumPy's loops full


def draws_in_parts(
    draw: Callable[[int, int], Draws], rows: Sequences, n_paths: int, seed: int, n_jobs: int | None
) -> Draws:
    """``draw(n_paths, seed)`` gives paths at the ``rows``."""
    n_parts = _n_parts(rows, n_paths, max(n_paths // _PATHS, n_paths * len(rows) // _WIDTH))
    if (n_parts := min(n_parts, n_paths)) == 1:
        return draw(n_paths, seed)
    parts = [*pairwise(np.linspace(0, n_paths, n_parts + 1).astype(int).tolist())]
    seeds = np.random.default_rng(seed).integers(2**31, size=n_parts).tolist()
    jobs = (delayed(draw)(b - a, own) for (a, b), own in zip(parts, seeds, strict=True))
    draws = np.empty((2, n_paths, *rows.values.shape))
    for (a, b), own in zip(parts, Parallel(n_jobs, return_as="generator")(jobs), strict=True):
        draws[0, a:b], draws[1, a:b] = own
    return Draws(*draws)


def moments_in_parts(
    moments: Callable[[Sequences], Moments], data: Sequences, n_paths: int, n_jobs: int | None
) -> Moments:
    """``moments`` gives those at each row of some of the sequences."""
    n_parts = _n_parts(data, n_paths, min(len(data), n_paths * len(data) // _WIDTH))
    if n_parts == 1:
        return moments(data)
    groups = np.array_split(np.arange(len(data)), n_parts)
    parts = (data.windows(data.offsets[own], data.offsets[own + 1]) for own in groups)
    found = Parallel(n_jobs)(delayed(moments)(own) for own in parts)
    return Moments(*map(np.concatenate, zip(*found, strict=True)))


def _n_parts(rows: Sequences, n_paths: int, most: int) -> int:
    return max(1, min(len(rows.times) * n_paths // _WORK, most, _MOST_PARTS))
