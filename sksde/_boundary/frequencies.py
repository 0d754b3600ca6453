"""Units of the calendar: how to count dates in them, step by them and recognise them."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.frequencies import to_offset

from .._numerics.arrays import Array

_SPANS: dict[str, Any] = {
    "week": np.timedelta64(7, "D"),
    "day": np.timedelta64(1, "D"),
    "hour": np.timedelta64(1, "h"),
    "minute": np.timedelta64(1, "m"),
    "second": np.timedelta64(1, "s"),
    "millisecond": np.timedelta64(1, "ms"),
    "microsecond": np.timedelta64(1, "us"),
    "nanosecond": np.timedelta64(1, "ns"),
}
_MONTHS = {"year": 12, "quarter": 3, "month": 1}
_ALIASES = {  # pandas' own, for the words and for its periods Y, Q and M
    **dict(zip(_SPANS, ["W", "D", "h", "min", "s", "ms", "us", "ns"], strict=True)),
    **{key: word[0].upper() + "S" for word in _MONTHS for key in (word, word[0].upper())},
    "business day": "B",
    "m": "?",  # refused: it is minutes to a Timedelta, and months to the offsets of pandas 2
}
_DAY = _SPANS["day"]
_SPARSEST = 5  # a frequency is only believed if the typical gap is at most this many of its steps


@dataclass(frozen=True)
class Span:
    """A fixed length of time."""

    length: np.timedelta64

    def __str__(self) -> str:
        word = next(word for word, size in _SPANS.items() if not self.length % size)
        return _quantity(int(self.length // _SPANS[word]), word)

    def count(self, dates: Array, origin: np.datetime64) -> Array:
        # Whole days apart from the rest, because 293 years overflow a count of nanoseconds.
        days, start = dates.astype("M8[D]"), origin.astype("M8[D]")
        rest = (dates - days) - (origin - start)
        return (days - start).astype(float) * (_DAY / self.length) + rest / self.length

    def advance(self, date: np.datetime64, steps: Array) -> Array:
        return date + steps * self.length


@dataclass(frozen=True)
class BusinessDays:
    """Monday to Friday. A holiday is a hole."""

    n: int = 1

    def __str__(self) -> str:
        return _quantity(self.n, "business day")

    def count(self, dates: Array, origin: np.datetime64) -> Array:
        days, start = dates.astype("M8[D]"), origin.astype("M8[D]")
        if not (open_ := np.is_busday(days)).all():
            raise ValueError(
                f"{days[~open_][0]} is on a weekend, but time is counted in business days. "
                "Fit with time_unit='day' to count every day."
            )
        return (np.busday_count(start, days) + ((dates - days) - (origin - start)) / _DAY) / self.n

    def advance(self, date: np.datetime64, steps: Array) -> Array:
        day = date.astype("M8[D]")
        return np.busday_offset(day, steps * self.n) + (date - day)


@dataclass(frozen=True)
class Months:
    """Calendar months, each counted as equally long, from one anchor day to the next."""

    n: int
    day: int = 1  # of the month; 31 is its last
    business: bool = False  # whether an anchor on a weekend moves to a weekday of its month

    def __str__(self) -> str:
        word = next(word for word, size in _MONTHS.items() if not self.n % size)
        return _quantity(self.n // _MONTHS[word], word)

    def anchors(self, months: Array) -> Array:
        days = np.minimum(months.astype("M8[D]") + (self.day - 1), (months + 1).astype("M8[D]") - 1)
        return np.busday_offset(days, 0, roll="modifiedfollowing") if self.business else days

    def count(self, dates: Array, origin: np.datetime64) -> Array:
        coarse = origin.astype("M8[us]")  # 293 years overflow a count of nanoseconds
        dates = np.append(dates.astype("M8[us]"), coarse) - (coarse - origin.astype("M8[D]"))
        months = dates.astype("M8[M]")
        months = months - (dates < self.anchors(months)).astype(int)
        start = self.anchors(months)
        part = (dates - start) / (self.anchors(months + 1) - start)
        return ((months[:-1] - months[-1]).astype(float) + part[:-1] - part[-1]) / self.n

    def advance(self, date: np.datetime64, steps: Array) -> Array:
        day, month = date.astype("M8[D]"), np.array(date, "M8[M]")
        own = self if self.anchors(month) == day else Months(self.n, int(_day_of_month(day)))
        return own.anchors(month + steps * self.n) + (date - day)


Frequency = Span | BusinessDays | Months
DAYS = Span(_DAY)


def parse_frequency(unit: Any) -> Frequency:
    """The frequency that a ``time_unit`` names."""
    alias = pd.Timedelta(unit) if isinstance(unit, np.timedelta64) else unit
    if isinstance(unit, str) and (match := re.fullmatch(r"([\d.]*) ?([A-Za-z ]+)", unit)):
        word = match[2] if match[2] in _ALIASES.values() else match[2].removesuffix("s")
        alias = match[1] + _ALIASES.get(word, match[2])
    with suppress(ValueError, TypeError, NotImplementedError):
        if (offset := to_offset(alias)) is not None and offset.n > 0:
            code = offset.name.partition("-")[0]
            if code == "B":
                return BusinessDays(offset.n)
            for word, length in _SPANS.items():
                if code == _ALIASES[word]:
                    return Span(offset.n * length)
            for word, months in _MONTHS.items():
                if re.fullmatch(f"B?{word[0].upper()}[SE]", code):
                    return Months(offset.n * months)
    raise ValueError(
        "time_unit must be 'auto', a positive Timedelta or a unit such as 'second', '15 minutes', "
        f"'hour', 'day', 'business day', 'week', 'month' or 'year', got {unit!r}."
    )


def find_frequency(earlier: Array, later: Array, dated: bool) -> Frequency | None:
    """The frequency, holes allowed, of pairs of neighbouring rows. Durations are not ``dated``."""
    gaps = later - earlier
    if not len(gaps) or gaps.min() <= np.timedelta64(0, "s"):
        return None
    step = np.gcd.reduce(gaps.view("int64")).astype(gaps.dtype)
    daily = dated and not step % _DAY
    if daily and gaps.min() >= 25 * _DAY and (months := _monthly(earlier, later)):
        return months
    if daily and step == _DAY and _skips_weekends(earlier, later):
        return BusinessDays()
    return Span(step) if np.median(gaps / step) <= _SPARSEST else None


def _monthly(earlier: Array, later: Array) -> Months | None:
    days = np.stack([earlier, later]).astype("M8[D]")
    months, day = days.astype("M8[M]"), _day_of_month(days)
    n = int(np.gcd.reduce((months[1] - months[0]).astype(int)))
    for candidate in Months(n, 31), Months(n, day.max()), Months(n, 1, True), Months(n, 31, True):
        if (candidate.anchors(months) == days).all():
            return candidate
    # Each sequence may keep to a day of its own.
    return Months(n) if (day[0] == day[1]).all() else None


def _skips_weekends(earlier: Array, later: Array) -> bool:
    """Whether no row is on a weekend, and holes as common as those on weekdays cannot be why."""
    days = np.stack([earlier, later]).astype("M8[D]")
    if not np.is_busday(days).all():
        return False
    steps = np.busday_count(days[0], days[1])
    weekend_days = (days[1] - days[0]).astype(int).sum() - steps.sum()
    return bool((1 - 1 / steps.mean()) ** weekend_days < 0.05 and np.median(steps) <= _SPARSEST)


def _day_of_month(days: Any) -> Array:
    return (days - days.astype("M8[M]")).astype(int) + 1


def _quantity(n: int, word: str) -> str:
    return word if n == 1 else f"{n} {word}s"
