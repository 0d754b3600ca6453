"""The cycles of the calendar that dated rows can show."""

from __future__ import annotations

import numpy as np

from .._numerics.sequences import Sequences
from .clock import Clock, DateClock
from .frequencies import DAYS, BusinessDays, Frequency, Months

_YEAR = 365.25  # days
_LEAST_CYCLES = 1.5


def calendar_periods(clock: Clock, data: Sequences) -> tuple[float, ...]:
    """The day, the week and the year in the clock's units, where they fit the rows.

    A period must hold two steps, and the rows must cover it one and a half times. Durations have a
    day and no calendar. Numbers have neither.
    """
    if not isinstance(clock, DateClock):
        return ()
    unit = clock.unit
    periods = np.array([1.0] if clock.kind == "durations" else [1, 7, _YEAR]) / _in_days(unit)
    if isinstance(unit, BusinessDays):
        periods[0] = 1 / unit.n

    # Many short sequences may cover a cycle between them, as long as they lie at different times.
    spans = data.times[data.offsets[1:] - 1] - data.times[data.offsets[:-1]] + clock.step
    covered = min(spans.sum(), np.ptp(data.times) + clock.step)
    can_show = (periods >= 1.99 * clock.step) & (_LEAST_CYCLES * periods <= 1.001 * covered)
    return tuple(periods[can_show].tolist())


def _in_days(unit: Frequency) -> float:
    """The mean length. Months differ, so a week is only roughly a period when counted in them."""
    if isinstance(unit, Months):
        return unit.n * _YEAR / 12
    return unit.n * 7 / 5 if isinstance(unit, BusinessDays) else float(unit.length / DAYS.length)
