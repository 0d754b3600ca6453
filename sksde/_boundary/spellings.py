"""Times that are written as text, read only where they have a single meaning."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Hashable
from contextlib import suppress
from itertools import product
from typing import Any

import pandas as pd

_DAYS = [
    *(f"%d{mark}%m{mark}%Y" for mark in "/.-"),
    *(f"%m{mark}%d{mark}%Y" for mark in "/.-"),
    *("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d%b%Y"),
    *("%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%B %d %Y"),
]
_HOURS = ["", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p"]
_MONTHS = ["%b %Y", "%B %Y", "%b-%Y", "%Y-%b", "%Y %b", "%m/%Y", "%YM%m"]
_FORMATS = [day + hour for day, hour in product(_DAYS, _HOURS)] + _MONTHS


def parse_times(cells: list[Any], label: Hashable, name: str, zoned: bool) -> pd.Index:
    """Dates, durations or numbers. ``zoned`` keeps the UTC offsets of whole dates too."""
    readings = _readings(cells, zoned)
    if readings and all(readings[0].equals(other) for other in readings[1:]):
        return readings[0].rename(label)
    shown = f"The times of {name} ({', '.join(map(repr, cells[:3]))}, ...)"
    if readings:
        raise ValueError(
            f"{shown} may have the day or the month first. Convert them with pandas.to_datetime "
            "and their format, or write them in ISO 8601."
        )
    row = bisect_left(range(len(cells)), True, key=lambda k: not _readings(cells[: k + 1], zoned))
    rest = cells[row + 1 :]
    if any(cell is not None for cell in cells[:row]) or (rest and _readings(rest, zoned)):
        raise ValueError(
            f"The time in row {row} of {name} is {cells[row]!r}, which cannot be read as the "
            "others are. Drop the row if it is a total or a note, or else convert the times with "
            "pandas.to_datetime."
        )
    raise ValueError(
        f"{shown} are not numbers, or dates in one spelling with a four-digit year, such as "
        "ISO 8601. Convert them with pandas.to_datetime, or pass time= to name another column."
    )


def _readings(cells: list[Any], zoned: bool) -> list[pd.Index]:
    """The times under each spelling that fits them all."""
    index = pd.Index(cells)
    if isinstance(index.dtype, pd.PeriodDtype) or index.dtype.kind in "fiumM":
        return [index]
    readers: list[Callable[[pd.Index], pd.Index]] = [
        lambda text: _iso_dates(text, zoned),
        _quarters,
        _clock_readings,
        _numbers,
    ]
    for read in readers:
        with suppress(ValueError, TypeError, AttributeError):
            return [read(index)]
    return _formatted_dates(index)


def _iso_dates(cells: pd.Index, zoned: bool) -> pd.Index:
    in_utc = pd.to_datetime(cells, format="ISO8601", utc=True)
    local = [pd.Timestamp(cell) for cell in cells]
    known = [stamp for stamp in local if not pd.isna(stamp)]
    offsets = {stamp.utcoffset() for stamp in known}
    if None in offsets and len(offsets) > 1:
        raise ValueError("only some have a time zone")
    if None not in offsets and not zoned and all(stamp == stamp.normalize() for stamp in known):
        # Local midnights are days of the calendar, which they would leave in UTC.
        return pd.DatetimeIndex([stamp.tz_localize(None) for stamp in local])
    return in_utc if len(offsets) > 1 else pd.to_datetime(cells, format="ISO8601")


def _quarters(cells: pd.Index) -> pd.Index:
    _require(cells, r"\d{4}[ -]?Q[1-4]")
    return pd.PeriodIndex(cells.str.replace(" ", ""), freq="Q")


def _clock_readings(cells: pd.Index) -> pd.Index:
    """Durations. Bare times of day must be in order, since they may have passed midnight."""
    _require(cells, r"(\d+ days? )?\d+:\d\d:\d\d(\.\d+)?")
    durations = pd.to_timedelta(cells)
    if not ("day" in cells.dropna()[0] or durations.dropna().is_monotonic_increasing):
        raise ValueError("the days are unknown")
    return durations


def _numbers(cells: pd.Index) -> pd.Index:
    if cells.inferred_type == "boolean":
        raise TypeError("flags are not times")
    return pd.Index(pd.to_numeric(cells.to_series()))


def _require(cells: pd.Index, pattern: str) -> None:
    if not cells.dropna().str.fullmatch(pattern).all():
        raise ValueError(f"not all match {pattern}")


def _formatted_dates(cells: pd.Index) -> list[pd.Index]:
    """The dates under each format that fits them all."""
    readings: list[pd.Index] = []
    for spelling in _FORMATS:
        with suppress(ValueError, TypeError):
            pd.to_datetime(cells.dropna()[:1], format=spelling)  # most fail here, cheaply
            readings.append(pd.to_datetime(cells, format=spelling))
    return readings
