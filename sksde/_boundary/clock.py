"""The time axis that is fixed at fit, so that a date means the same time ever after."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from .._numerics.arrays import Array
from .frequencies import (
    DAYS,
    BusinessDays,
    Frequency,
    Months,
    Span,
    find_frequency,
    parse_frequency,
)
from .stamps import EPOCH, Kind, instants, kind_of, relabel

_JITTER = 1e-2  # relative; rounded and float32 times are still evenly spaced


@dataclass(frozen=True)
class NumberClock:
    """Times that are numbers already."""

    step: float  # the typical gap between rows
    regular: bool  # whether every gap is that long

    kind: Kind = "numbers"
    stride: int = 1

    @classmethod
    def of(cls, earlier: Array, later: Array) -> NumberClock:
        return cls(*_spacing(later - earlier))

    def count(self, moments: Array) -> Array:
        return moments

    def following(self, last: Any, stride: float, n: int) -> Array:
        """The next ``n`` moments, ``stride`` steps apart."""
        return last + stride * self.step * np.arange(1, n + 1)

    def strides(self, first: Array, second: Array, last: Array, gaps: Array) -> Array:
        """The mean gap of each sequence, in steps."""
        strides = (last - first) / gaps / self.step
        return np.where(np.abs(strides - 1) < 1e-6, 1, strides)


@dataclass(frozen=True)
class DateClock:
    """Dates or durations, counted in ``unit`` from ``origin`` and continued by ``calendar``."""

    kind: Kind
    origin: np.datetime64
    unit: Frequency
    calendar: Frequency
    zone: Any  # whose wall clock to follow through daylight saving; None for elapsed time
    step: float
    regular: bool
    stride: int = 1  # steps of the calendar in the typical gap

    @classmethod
    def of(cls, earlier: Array, later: Array, example: pd.Index, time_unit: Any) -> DateClock:
        """The clock for pairs of neighbouring moments, which came from stamps like ``example``."""
        dated = kind_of(example) != "durations"
        calendar, zone = _calendar(earlier, later, getattr(example, "tz", None), dated)
        if calendar == DAYS and getattr(example, "freq", None) == pd.offsets.BDay():
            calendar = BusinessDays()
        unit = calendar or DAYS
        if not (isinstance(time_unit, str) and time_unit == "auto"):
            unit = parse_frequency(time_unit)
            if not dated and not isinstance(unit, Span):
                raise ValueError(f"Durations have no calendar, so cannot be counted in {unit}s.")
            if isinstance(unit, Months) and isinstance(calendar, Months):
                unit = replace(calendar, n=unit.n)
        calendar = calendar or Span(np.sort(later - earlier)[(len(later) - 1) // 2])
        first = earlier.min(keepdims=True)
        origin = _wall(first, zone)[0] if dated else EPOCH
        clock = cls(kind_of(example), origin, unit, calendar, zone, 1.0, True)
        step, regular = _spacing(clock.count(later) - clock.count(earlier))
        stride = max(round(_spacing(clock._steps(earlier, later))[0]), 1)
        return replace(clock, step=step, regular=regular, stride=stride)

    def count(self, moments: Array) -> Array:
        return self.unit.count(_wall(moments, self.zone), self.origin)

    def following(self, last: Any, stride: float, n: int) -> Array:
        """The next ``n`` moments, ``stride`` steps of the calendar apart."""
        start = _wall(np.array([last]), self.zone)[0]
        steps = np.arange(1, n + 1)
        if stride % 1 and isinstance(self.calendar, Span):
            length = self.calendar.length + (start - start)  # in the finer of their two units
            dates = start + steps * np.round(stride * length.astype(float)).astype(length.dtype)
        else:
            dates = self.calendar.advance(start, steps * int(stride))
        if not (dates > np.append(start, dates[:-1])).all():  # NumPy wraps around in silence
            raise ValueError(
                f"{n} steps from {start} go past the last date that {dates.dtype} can hold. "
                "Round the times to a coarser unit, or give them as numbers."
            )
        return dates if self.zone is None else instants(self._localise(dates))

    def strides(self, first: Array, second: Array, last: Array, gaps: Array) -> Array:
        """The first gap of each sequence in steps of the calendar, if it can be stepped by."""
        strides = self._steps(first, second)
        if isinstance(self.calendar, Span):
            return strides
        whole = np.round(strides)
        return np.where((np.abs(strides - whole) < 1e-6) & (whole > 0), whole, self.stride)

    def origin_like(self, dtype: Any) -> Any:
        """Time zero as a label of the given dtype."""
        origin = np.array([self.origin])
        return relabel(origin if self.zone is None else instants(self._localise(origin)), dtype)[0]

    def _steps(self, earlier: Array, later: Array) -> Array:
        """The gaps between moments, in steps of the calendar."""
        earlier, later = _wall(earlier, self.zone), _wall(later, self.zone)
        if isinstance(self.calendar, Span):
            return (later - earlier) / self.calendar.length
        return self.calendar.count(later, self.origin) - self.calendar.count(earlier, self.origin)

    def _localise(self, dates: Array) -> pd.Index:
        summer = np.ones(len(dates), bool)
        return pd.DatetimeIndex(dates).tz_localize(self.zone, summer, "shift_forward")


Clock = NumberClock | DateClock


def evenly_spaced(shortest: Any, longest: Any) -> Any:
    return longest - shortest <= _JITTER * longest


def _spacing(gaps: Array) -> tuple[float, bool]:
    """The typical gap, and whether all are alike."""
    if not len(gaps):
        return 1.0, True
    typical = np.quantile(gaps, 0.5, method="lower")
    alike = np.abs(gaps - typical) <= _JITTER * typical
    return float(gaps[alike].mean()), bool(alike.all())


def _calendar(earlier: Array, later: Array, zone: Any, dated: bool) -> tuple[Frequency | None, Any]:
    """The frequency of the rows, and the time zone if they keep to its wall clock."""
    elapsed = find_frequency(earlier, later, dated)
    if zone is None:
        return elapsed, None
    wall = find_frequency(_wall(earlier, zone), _wall(later, zone), dated)
    if isinstance(wall, Span) and isinstance(elapsed, Span):
        on_wall = wall.length > elapsed.length or wall.length == elapsed.length >= DAYS.length
    else:
        on_wall = wall is not None and (elapsed is None or not isinstance(wall, Span))
    return (wall, zone) if on_wall else (elapsed, None)


def _wall(moments: Array, zone: Any) -> Array:
    """What the clocks of ``zone`` show at these moments of UTC."""
    if zone is None:
        return moments
    return (
        pd.DatetimeIndex(moments).tz_localize("UTC").tz_convert(zone).tz_localize(None).to_numpy()
    )
