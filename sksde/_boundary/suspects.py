"""Refusal of columns that are plainly not what they are given as, yet would fit in silence."""

from __future__ import annotations

import re

import numpy as np

from .._numerics.arrays import Array
from .._numerics.sequences import Sequences
from .columns import Columns
from .replicates import is_repeat

_TIME = re.compile(
    r"(t|time|times|timestamp|date|datetime|year|month|week|day|hour|minute|second|epoch|frame"
    r"|step|index|unnamed: 0|yr|sec|msec|elapsed)s?|(time|date)[ _.(\[].*"
    r"|.*[ _.](time|timestamp|date|datetime)|t ?[_(\[](s|ms|sec|min|h)[)\]]?",
    re.IGNORECASE,
)
_ID = re.compile(
    r"(?i:id|subject|patient|participant|individual|animal|trial|sequence|.*[ _]id)|.*[a-z]I[dD]"
)
_ENOUGH = 8  # steps, before a pattern in an unnamed column counts as plain


def check_states(data: Sequences, columns: Columns, timed: bool) -> None:
    """``timed`` says whether the rows came with times of their own."""
    if len(columns.states) < 2:
        return
    repeats = is_repeat(data)
    later = np.flatnonzero((data.position > 0) & ~repeats)[:10_000]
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
        if is_time or (many and steps.any() and _are_dates(values, 100)):
            way_out = "Drop it" if timed else f"Pass time={label!r}, or drop it"
            raise ValueError(
                f"Column {label!r} looks like a time, not a state. {way_out}. "
                "If it is a state, rename it and give the rows times of their own."
            )
        whole = (values == np.round(values)).all()
        per_sequence = many and not steps.any() and np.ptp(values) > 0
        if whole and (_ID.fullmatch(str(label)) or per_sequence or _numbers_rows(column, repeats)):
            raise ValueError(
                f"Column {label!r} looks like an id, not a state. Drop it, cut the table with "
                f"split_sequences(table, by={label!r}), or list it in controls if it is an input."
            )


def _numbers_rows(column: Array, repeats: Array) -> bool:
    """Whether ``column`` tells the rows at each time apart, with no more values than that takes."""
    if repeats.sum() < _ENOUGH or np.isnan(column).any():
        return False
    moment, (values, codes) = np.cumsum(~repeats), np.unique(column, return_inverse=True)
    apart = len(np.unique(moment * len(values) + codes)) == len(column)
    return apart and len(values) == np.bincount(moment).max()


def check_numeric_times(earlier: Array, later: Array) -> None:
    """Refuse numbers whose differences are not the time between the rows."""
    if later.max() > 2**53 and (later - earlier).min() < 100 * np.spacing(later.max()):
        raise ValueError(
            "The times are too large for their spacing to survive as floats. Subtract the first, "
            "or convert them with pandas.to_datetime."
        )
    for spelling, day in ("%Y%m", 1), ("%Y%m%d", 100):
        dates = len(later) >= _ENOUGH and _are_dates(earlier, day) and _are_dates(later, day)
        if dates and (earlier // 100 != later // 100).any():
            raise ValueError(
                f"Times such as {earlier[0]:.0f} look like dates written as numbers. "
                f"Convert them with pandas.to_datetime(times, format={spelling!r})."
            )


def check_single_precision(earlier: Array, later: Array) -> None:
    """Refuse float32 times whose rounding has made their spacing uneven, or some of them equal."""
    gaps, grain = later - earlier, np.spacing(np.float32(np.abs(later).max()))
    exact = grain <= 1 and not (later % 1).any()
    typical = np.median(gaps[gaps > 0])
    if grain > 0.1 * typical and np.ptp(gaps) > 0 and not exact:
        raise ValueError(
            f"The times are float32, which has rounded them to multiples of {grain:g}, with rows "
            f"only {gaps.mean():g} apart. Read them as float64 or as integers."
        )


def _are_dates(numbers: Array, day: int) -> bool:
    """Whether all read as YYYYMM (``day`` is 1) or as YYYYMMDD (100)."""
    if not 1800 * 100 * day <= numbers.min() <= numbers.max() < 2200 * 100 * day:
        return False
    month = numbers // day % 100
    return bool(((numbers % 1 == 0) & (month >= 1) & (month <= 12) & (numbers % day <= 31)).all())
