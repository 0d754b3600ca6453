"""The change from the user's units to standard ones, in which all inference runs."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field, replace

import numpy as np

from .._numerics.angles import Angles, arc
from .._numerics.arrays import Array
from .._numerics.sequences import Sequences
from .families import ZERO_COUNT, Counts, Family
from .rate import typical_rate
from .scale import Scale, moments


@dataclass(frozen=True)
class Units:
    """Columns have unit variance, and time is counted in radians of the data's own rate."""

    columns: Scale
    states: Scale  # of the positions; the same as the columns' unless a readout lies between
    controls: Scale  # one that never changes has no variable, since it shows no effect
    time_origin: float
    rate: float
    angles: Angles = field(default_factory=Angles)  # among the states, in the user's units

    @classmethod
    def of(
        cls,
        data: Sequences,
        families: dict[int, Family] | None = None,
        own: Collection[int] = (),
        angles: Angles | None = None,
    ) -> Units:
        """Units that suit ``data``. If all columns are in ``own``, they keep their order."""
        families, angles = families or {}, angles or Angles()
        logged = {
            column: ZERO_COUNT if isinstance(family, Counts) else 1e-300
            for column, family in families.items()
            if family.logarithmic
        }
        columns = Scale.of(data.values, logged, own)
        for column, turn in angles.turns.items():
            columns = _on_circle(columns, column, data.values[:, column], turn)
        for column in (j for j, least in logged.items() if least == ZERO_COUNT):
            columns = _around_mean_count(columns, column, data.values[:, column])
        (mean, std), kept = moments(data.controls), np.flatnonzero(np.ptp(data.controls, axis=0))
        controls = Scale(mean, np.diag(std)[kept], kept)
        rate = typical_rate(replace(data, values=columns.standardise(data.values)))
        return cls(columns, columns, controls, float(data.times.min()), rate, angles)

    @property
    def standard_turns(self) -> dict[int, float]:
        """Of the standard variables that are angles."""
        scale, turns = self.states, self.angles.turns
        return {i: turns[j] / scale.size[i] for i, j in enumerate(scale.kept) if j in turns}

    def standard_times(self, times: Array) -> Array:
        return (times - self.time_origin) * self.rate

    def user_times(self, standard: Array) -> Array:
        return self.time_origin + standard / self.rate

    def standardise(self, data: Sequences) -> Sequences:
        return replace(
            data,
            times=self.standard_times(data.times),
            values=self.columns.standardise(data.values),
            controls=self.controls.standardise(data.controls),
        )

    def standard_families(self, families: dict[int, Family]) -> dict[int, Family]:
        """The families of the user's columns, as those of the standard variables."""
        scale = self.columns
        return {
            i: families[column].in_units(scale.mean[column], scale.size[i])
            for i, column in enumerate(scale.kept)
            if column in families
        }


def _on_circle(scale: Scale, column: int, values: Array, turn: float) -> Scale:
    """An angle that runs on for many turns is still measured in radians, from where it lingers."""
    mean, loading, radian = scale.mean.copy(), scale.loading.copy(), turn / (2 * np.pi)
    if loading[:, column].max() > radian:
        lingers = np.angle(np.nansum(np.exp(1j * values / radian))) * radian
        first = values[~np.isnan(values)][0]
        mean[column], loading[scale.kept == column, column] = (
            first + arc(lingers - first, turn),
            radian,
        )
    return replace(scale, mean=mean, loading=loading)


def _around_mean_count(scale: Scale, column: int, counts: Array) -> Scale:
    """The logs of low counts say little of the log of their mean, which is lower and wider."""
    mean, loading = scale.mean.copy(), scale.loading.copy()
    mean[column] = min(mean[column], np.log(counts[counts >= 0].mean() + 1e-3))
    loading[scale.kept == column, column] = max(loading[:, column].max(), np.mean(counts == 0))
    return replace(scale, mean=mean, loading=loading)
