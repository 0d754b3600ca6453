"""Where each sequence stops, and the times that come after it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from .._numerics.arrays import Array
from .batch import Batch, Style
from .clock import Clock, NumberClock, evenly_spaced
from .replicates import is_repeat
from .stamps import in_unit_of, instants, relabel

_FLOAT = np.dtype(float)


@dataclass(frozen=True)
class Ends:
    """The last time of each sequence, and how its times go on."""

    clock: Clock
    times: Array  # in time units
    moments: Array  # the same, as the clock reads them
    controls: Array  # of the last rows
    strides: Array  # steps of the clock from one future row to the next
    spellings: list[tuple[Any, Any, Any]]  # dtype, name and declared frequency of the labels
    styles: list[Style]
    many: bool

    @classmethod
    def of(cls, batch: Batch, clock: Clock) -> Ends:
        """Three or more evenly spaced times keep their spacing; other sequences take the fit's."""
        data, moments = batch.data, batch.rows.data.times
        if moments.dtype.kind != "M":
            clock, moments = NumberClock(clock.step, clock.regular), data.times
        controls = data.controls[data.offsets[1:] - 1]
        if (repeats := is_repeat(data)).any():
            data, moments = data.select(~repeats), moments[~repeats]
        first, last = data.offsets[:-1], data.offsets[1:] - 1
        gaps = np.diff(data.times, prepend=np.nan)
        gaps[first] = np.nan
        even = (last - first > 1) & evenly_spaced(
            np.fmin.reduceat(gaps, first), np.fmax.reduceat(gaps, first)
        )
        strides = np.full(len(data), float(clock.stride))
        a, b = first[even], last[even]
        strides[even] = clock.strides(moments[a], moments[a + 1], moments[b], b - a)
        spellings = [
            (stamps.dtype, stamps.name, _frequency(stamps)) if stamped and stamps is not None
            else (_FLOAT, None, None)
            for stamps, stamped in zip(batch.rows.stamps, batch.stamped, strict=True)
        ]  # fmt: skip
        styles = [batch.style(i) for i in range(len(data))]
        times = data.times[last]
        return cls(clock, times, moments[last], controls, strides, spellings, styles, batch.many)

    @property
    def steps(self) -> Array:
        """The strides in time units."""
        return self.strides * self.clock.step / self.clock.stride

    def moved_to(self, batch: Batch) -> Ends:
        """After these new rows of the same sequences."""
        data, last = batch.data, batch.data.offsets[1:] - 1
        moments = data.times if self.moments.dtype.kind != "M" else batch.rows.data.times
        if moments.dtype.kind != self.moments.dtype.kind:
            raise ValueError("The model was fitted on dates, so the new rows need dates too.")
        return replace(
            self, times=data.times[last], moments=moments[last], controls=data.controls[last]
        )

    def following(self, i: int, n: int) -> tuple[Array, pd.Index]:
        """The ``n`` times after sequence ``i``, in time units and as labels."""
        dtype, name, frequency = self.spellings[i]
        if frequency is None:
            moments = self.clock.following(self.moments[i], self.strides[i], n)
            return self.clock.count(moments), relabel(moments, dtype, name)
        last = relabel(self.moments[i : i + 1], dtype)[0]
        unit: Any = "ns" if last.nanosecond or frequency == pd.offsets.Nano(frequency.n) else "us"
        labels = pd.date_range(last.as_unit(unit), None, n + 1, frequency, name=name, unit=unit)[1:]
        return self.clock.count(instants(labels)), in_unit_of(labels, dtype)


def _frequency(stamps: pd.Index) -> Any:
    """The frequency that the index declares, which may know of holidays or opening hours."""
    frequency = stamps.freq if isinstance(stamps, pd.DatetimeIndex) else None
    return frequency if frequency is not None and frequency.n > 0 else None
