"""Times along the horizontal axis, on which pandas may draw too."""

from __future__ import annotations

from typing import Any

import matplotlib.dates as mdates
import numpy as np
import pandas as pd

from ..._numerics.arrays import Array
from ..stamps import instants, kind_of
from .style import plain


def positions(ax: Any, times: Any) -> Array:
    """``times`` as ``ax`` draws them: dates as instants, and durations in seconds."""
    times = pd.Index(times)
    if kind_of(times) != "numbers" and (axis := _axis_of_periods(ax)) is not None:
        return _ordinals(axis, times)
    if isinstance(times, pd.TimedeltaIndex):
        return times.total_seconds().to_numpy()
    return instants(times)


def finish_time_axis(axes: Any, times: Any) -> None:
    """Give ``axes`` ticks that suit ``times``, and the last one their name."""
    times = pd.Index(times)
    label = "time" if times.name is None else plain(times.name)
    for ax in axes:
        if _axis_of_periods(ax) is not None:  # pandas has its own ticks, and has fixed the limits
            drawn = [*ax.get_xlim(), *ax.dataLim.intervalx]
            ax.set_xlim(min(drawn), max(drawn))
        elif isinstance(times, pd.DatetimeIndex | pd.PeriodIndex):
            zone = getattr(times, "tz", None)
            locator = mdates.AutoDateLocator(zone)
            formatter = mdates.ConciseDateFormatter(locator, zone)
            ax.xaxis.set(major_locator=locator, major_formatter=formatter)
        elif isinstance(times, pd.TimedeltaIndex) and ax is axes[-1]:
            label += " (seconds)"
    axes[-1].set_xlabel(label)


def _axis_of_periods(ax: Any) -> Any:
    """pandas draws an evenly spaced series against the numbers of its periods, not its dates."""
    siblings = ax.get_shared_x_axes().get_siblings(ax)
    return next((own.xaxis for own in siblings if getattr(own.xaxis, "freq", None)), None)


def _ordinals(axis: Any, times: pd.Index) -> Array:
    if isinstance(times, pd.TimedeltaIndex):
        return times.to_numpy().astype(float)
    dates = instants(times.tz_localize(None) if isinstance(times, pd.DatetimeIndex) else times)
    ordinals = np.asarray(axis.convert_units(dates))
    if len(np.unique(ordinals)) == len(np.unique(dates)):
        return ordinals
    start, stop = (
        instants(pd.PeriodIndex.from_ordinals(ordinals + k, freq=axis.freq)) for k in (0, 1)
    )
    return ordinals + (dates - start) / (stop - start)
