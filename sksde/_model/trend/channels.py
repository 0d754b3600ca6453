"""The series that are modelled, and the scales that each may be modelled on.

A column is one channel. One with a floor of zeros is two, as in a hurdle model: its values where
they are not zero, and an indicator of where that is. A positive channel has three scales,

    z = ((y / median) ** power - 1) / power        for power 1, 1/2 and 0,

each continued by its tangent below the values seen, so that it takes any number.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import boxcox, inv_boxcox

from ..._numerics.arrays import Array
from ..support import Support, without_strays

POWERS = np.array([1.0, 0.5, 0.0])


@dataclass(frozen=True)
class Channels:
    """Fields have an entry for each channel. Indicators come last."""

    support: Support
    columns: Array  # in an order that the values set, so that the user's order changes nothing
    positive: Array  # whether it has all three scales
    median: Array
    width: Array  # of one unit of z at the median
    spread: Array  # of the values about the median
    resolution: Array  # the least difference between two values, if many are equal
    least: Array  # positive value
    repeats_above: Array  # a lower value is a code for "missing" if it is repeated exactly

    @classmethod
    def of(cls, values: Array) -> Channels:
        support = Support.of(values)
        ranks = np.argsort(values[:64], axis=0, kind="stable")
        order = np.lexsort([*values[:1], *ranks])
        columns = np.r_[order, order[support.has_zeros[order]]]
        series = _split(values, columns, support).T
        floors = np.where(support.nonnegative[columns], 0, -np.inf)
        fields = zip(*map(_describe, series, floors), strict=True)
        return cls(support, columns, *map(np.array, fields))

    def __len__(self) -> int:
        return len(self.columns)

    @property
    def is_indicator(self) -> Array:
        return np.arange(len(self)) >= len(self.support.whole)

    def split(self, values: Array) -> Array:
        """(rows, columns) as (channels, rows)."""
        return _split(values, self.columns, self.support).T

    def by_column(self, values: Array, fill: float) -> tuple[Array, Array]:
        """(channels, ...) as the values and the indicators, each (..., columns)."""
        n = len(self.support.whole)
        both = np.full((2, n, *values.shape[1:]), fill, float)
        both[self.is_indicator.astype(int), self.columns] = values
        return np.moveaxis(both[0], 0, -1), np.moveaxis(both[1], 0, -1)

    def warp(self, values: Array, power: Array) -> tuple[Array, Array]:
        """z and the log of its derivative, from arrays that have channels first."""
        median, width, knee = self._shaped(values.ndim)
        ratio = 1 + (values - median) / width
        held = np.where(power < 1, np.maximum(ratio, knee), 1)
        log_slope = (power - 1) * np.log(held)
        return boxcox(held, power) + np.exp(log_slope) * (ratio - held), log_slope - np.log(width)

    def unwarp(self, z: Array, power: Array, peak: Array) -> Array:
        """The inverse, which is linear from twice ``peak`` on so that nothing runs away."""
        median, width, knee = self._shaped(z.ndim)
        ceiling = 2 * np.maximum(peak / width, 1)
        held = np.where(power < 1, z.clip(boxcox(knee, power), boxcox(ceiling, power)), 0)
        ratio = inv_boxcox(held, power)
        return median + width * (ratio - 1 + ratio ** (1 - power) * (z - held))

    def _shaped(self, ndim: int) -> Array:
        lowest = self.least / np.where(self.support.nonnegative[self.columns], 10, 1)
        knee = np.where(self.positive, lowest / self.width, 1)
        return np.reshape([self.median, self.width, knee], (3, -1) + (1,) * (ndim - 1))


def _split(values: Array, columns: Array, support: Support) -> Array:
    series, n = values[:, columns], values.shape[1]
    series[:, :n][(series[:, :n] == 0) & support.has_zeros[columns[:n]]] = np.nan
    series[:, n:] = np.where(series[:, n:] >= 0, series[:, n:] > 0, np.nan)
    return series


def _describe(series: Array, floor: float) -> tuple[bool, float, float, float, float, float, float]:
    series = without_strays(series[~np.isnan(series)])
    if not len(series):
        series = np.zeros(1)
    distinct, median = np.unique(series), float(np.median(series))
    positive = bool(np.count_nonzero(series <= 0) <= (distinct[0] == 0) and median > 0)
    distances = np.abs(series - median)
    spread = float(np.median(distances[distances > 0])) if len(distinct) > 1 else 0.0
    spread = spread or 1e-6 * (abs(median) or 1)
    is_rounded = len(distinct) < 0.8 * len(series)
    resolution = np.diff(distinct).min(initial=spread) if is_rounded else 1e-6 * spread
    least = distinct[distinct > 0].min(initial=max(distinct[-1], spread))
    is_sticky = np.count_nonzero(np.diff(series)) < len(series) / 2
    width = median if positive else spread
    return positive, median, width, spread, resolution, least, floor if is_sticky else np.inf
