"""Time labels of any spelling, reduced to numbers, dates or durations."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np
import pandas as pd

from .._numerics.arrays import Array
from .spellings import parse_times

Kind = Literal["numbers", "dates", "dates with a time zone", "durations"]

EPOCH = np.datetime64(0, "s")


def as_stamps(index: pd.Index, name: str, zoned: bool = False) -> pd.Index:
    """``index`` as a numeric index, a DatetimeIndex, a PeriodIndex or a TimedeltaIndex.

    ``zoned`` says that dates with a time zone are expected.
    """
    if isinstance(index, pd.DatetimeIndex | pd.PeriodIndex | pd.TimedeltaIndex):
        return index
    if isinstance(index, pd.MultiIndex):
        raise ValueError(
            f"{name} has a MultiIndex. Cut it into sequences with split_sequences(table, by=, "
            "time=), or name the level that holds the times with time=."
        )
    if index.dtype.kind in "fiu":
        if isinstance(index.dtype, np.dtype):
            return index
        return index.astype(float if index.hasnans or index.dtype.kind == "f" else "int64")
    return parse_times([_trimmed(cell) for cell in index], index.name, name, zoned)


def _trimmed(cell: Any) -> Any:
    if isinstance(cell, str):
        return cell.strip() or None
    return None if cell is pd.NA else cell


def kind_of(stamps: pd.Index) -> Kind:
    if isinstance(stamps, pd.TimedeltaIndex):
        return "durations"
    if isinstance(stamps, pd.DatetimeIndex | pd.PeriodIndex):
        return "dates" if getattr(stamps, "tz", None) is None else "dates with a time zone"
    return "numbers"


def instants(stamps: pd.Index) -> Array:
    """Floats for numbers, else datetime64: in UTC, and from the epoch for durations.

    Nanoseconds reach only from 1678 to 2262, so they are kept only where the stamps need them.
    """
    if isinstance(stamps, pd.PeriodIndex):
        unit = "ns" if stamps.freqstr.endswith("ns") else "us"
        return stamps.asfreq(unit, "start").astype("int64").to_numpy().view(f"M8[{unit}]")
    if isinstance(stamps, pd.DatetimeIndex) and stamps.tz is not None:
        stamps = stamps.tz_convert(None)
    values: Array = stamps.to_numpy()
    if values.dtype.kind not in "mM":
        return values.astype(float, copy=False)
    values = EPOCH + values if values.dtype.kind == "m" else values
    if values.dtype == "M8[ns]" and not (values.view("int64")[~np.isnat(values)] % 1000).any():
        return values.astype("M8[us]")
    return values


def relabel(moments: Array, dtype: Any, name: Any = None) -> pd.Index:
    """The inverse of `instants`, for stamps of the given dtype."""
    if isinstance(dtype, pd.PeriodDtype):
        return pd.PeriodIndex(moments, dtype=dtype, name=name)
    if dtype.kind == "m":
        return in_unit_of(pd.TimedeltaIndex(moments - EPOCH, name=name), dtype)
    if dtype.kind == "M":
        dates = in_unit_of(pd.DatetimeIndex(moments, name=name), dtype)
        zone = getattr(dtype, "tz", None)
        return dates if zone is None else dates.tz_localize("UTC").tz_convert(zone)
    whole = dtype.kind in "iu" and (moments == np.round(moments)).all()
    return pd.Index(moments.astype("int64") if whole else moments, name=name)


def in_unit_of(stamps: Any, dtype: Any) -> Any:
    """Dates or durations in the resolution of ``dtype``, if that can hold them."""
    try:
        converted = stamps.as_unit(np.datetime_data(dtype.base)[0])
    except ValueError:  # out of bounds
        return stamps
    return converted if (converted == stamps).all() else stamps


def is_row_numbers(index: pd.Index) -> bool:
    """Whether ``index`` may be what is left of a default index after rows were selected."""
    return index.name is None and index.dtype.kind in "iu"


def is_default(index: pd.Index) -> bool:
    """Whether ``index`` is the one that pandas makes up when given none."""
    counts = isinstance(index, pd.RangeIndex) and (index.start, index.step) == (0, 1)
    return counts and index.name is None
