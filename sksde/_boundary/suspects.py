"""Refusal of columns that are plainly not what they are given as, yet would fit in silence."""

from __future__ import annotations

import re

import numpy as np

from .._numerics.arrays import Array
from .._numerics.sequences import Sequences
from .columns import Columns

_TIME = re.compile(
    r"(t|time|times|timestamp|date|datetime|year|month|week|day|hour|minute|second|epoch|frame"
    r"|step|index|unnamed: 0)s?|time[ _(\[].*",
    re.IGNORECASE,
)
_ID = re.compile(r"(?i:id|subject|patient|trial|sequence|.*[ _]id)|.*[a-z]I[dD]")
_ENOUGH = 8  # steps, before a pattern in an unnamed column counts as plain


def check_states(data: Sequences, columns: Columns, timed: bool) -> None:
    """``timed`` says whether the rows came with times of their own."""
    if len(columns.states) < 2:
        return
    later = np.flatnonzero(data.position)[:10_000]
    gaps = data.times[later] - data.times[later - 1]
    for label, column in zip(columns.labels_of(columns.states), data.values.T, strict=True):
        steps = column[later] - column[later - 1]
        known = ~np.isnan(steps)
        if not known.any():
            continue
        steps, values, many = steps[known], column[later][known], known.sum() >= _ENOUGH
        if _TIME.fullmatch(str(label)):
            # A clock may also wrap around, as months do. T may be a temperature that only rises.
            ticks = steps[0] != 0 and np.allclose(steps, steps[0], rtol=1e-3, atol=0)
            wraps = many and np.mean(np.isclose(steps, abs(np.median(steps))) & (steps > 0)) > 0.6
            is_time = ticks or wraps or (label != "T" and steps.min() >= 0 and steps.any())
        elif timed:
            is_time = many and np.array_equal(values, data.times[later][known])
        else:
            rates = steps / gaps[known]
            is_time = many and rates[0] > 0 and np.allclose(rates, rates[0], rtol=1e-4, atol=0)
        if is_time:
            way_out = "Drop it" if timed else f"Pass time={label!r}, or drop it"
            raise ValueError(
                f"Column {label!r} looks like a time, not a state. {way_out}. "
                "If it is a state, rename it and give the rows times of their own."
            )
        whole = (values == np.round(values)).all()
        per_sequence = many and not steps.any() and np.ptp(values) > 0
        if whole and (_ID.fullmatch(str(label)) or per_sequence):
            raise ValueError(
                f"Column {label!r} looks like an id, not a state. Drop it, cut the table with "
                f"split_sequences(table, by={label!r}), or list it in controls if it is an input."
            )


def check_numeric_times(earlier: Array, later: Array) -> None:
    """Refuse numbers whose differences are not the time between the rows."""
    if later.max() > 2**53 and (later - earlier).min() < 100 * np.spacing(later.max()):
        raise ValueError(
            "The times are too large for their spacing to survive as floats. Subtract the first, "
            "or convert them with pandas.to_datetime."
        )
    for spelling, day in ("%Y%m", 1), ("%Y%m%d", 100):
        if 1800 * 100 * day <= earlier.min() and later.max() < 2200 * 100 * day:
            times = np.concatenate([earlier, later])
            month, jumps = times // day % 100, (earlier // 100 != later // 100).any()
            valid = (times % 1 == 0) & (month >= 1) & (month <= 12) & (times % day <= 31)
            if valid.all() and jumps and len(later) >= _ENOUGH:
                raise ValueError(
                    f"Times such as {earlier[0]:.0f} look like dates written as numbers. "
                    f"Convert them with pandas.to_datetime(times, format={spelling!r})."
                )
