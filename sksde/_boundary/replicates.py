"""Telling rows that share a time from several runs in one table, and from copies of one row."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from .._numerics.arrays import Array
from .._numerics.sequences import Sequences


def is_repeat(data: Sequences) -> Array:
    """Which rows are at the time of the row before them."""
    return np.append(False, data.times[1:] == data.times[:-1]) & (data.position > 0)


def check_one_run(times: Array, values: Array, name: str) -> None:
    """Refuse a table, in its own order, in which some state goes over the same times again."""
    for seen in ~np.isnan(values.T):
        rows = np.flatnonzero(seen & ~np.isnan(times))
        if (restart := _restart(times[rows])) is not None:
            raise ValueError(
                f"Times repeat in {name}, and start again at row {rows[restart]}, as if it held "
                "several runs. Cut it into sequences with split_sequences, or sort it by time if "
                "the rows are replicates of one run."
            )


def _restart(times: Array) -> int | None:
    """The first row of a second run, unless the rows are in order or in none."""
    ranks = np.unique(times, return_inverse=True)[1]
    steps = np.sign(np.diff(ranks))
    if steps.sum() < 0:  # newest first
        ranks, steps = -ranks, -steps
    starts = np.append(0, np.flatnonzero(steps < 0) + 1)
    if len(starts) == 1 or len(np.unique(ranks)) > np.count_nonzero(steps):
        return None
    first, last = ranks[starts], ranks[np.append(starts[1:], len(ranks)) - 1]
    # Shuffled rows go back at every other step, and to anywhere.
    ordered = 4 * (len(starts) - 1) < np.count_nonzero(steps) or not np.ptp(first)
    again = (2 * first[1:] < first[:-1] + last[:-1]) & (last[1:] > first[1:])
    return int(starts[1:][again][0]) if ordered and again.any() else None


def without_copies(data: Sequences) -> Sequences:
    """If no replicates differ at all, they are rows listed twice, and would pass for no noise."""
    later = np.flatnonzero(is_repeat(data) & data.has_values)
    now, before = data.values[later], data.values[later - 1]
    copied = now == before
    if not copied.any() or not (copied | np.isnan(now + before)).all():
        return data
    values = data.values.copy()
    values[later] = np.where(copied, np.nan, now)
    return replace(data, values=values)
