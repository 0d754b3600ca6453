"""Refusal of state columns that are plainly a time or an id, which would be fitted in silence."""

from __future__ import annotations

import re

import numpy as np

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
            is_time = (steps > 0).all() or (not timed and (steps < 0).all())
            # T is a temperature, and may well rise throughout.
            is_time &= label != "T" or np.allclose(steps, steps[0], rtol=1e-3, atol=0)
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
