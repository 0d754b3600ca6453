"""Columns in the user's units, and the standard variables that stand for them."""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import dataclass, field, replace

import numpy as np

from .._numerics.arrays import Array

_ROWS = 20_000  # converted at once


@dataclass(frozen=True)
class Scale:
    """``columns = mean + standard @ loading``, or for a logged column its exponential.

    There may be fewer variables than columns. Each stands for one column, and the others follow.
    """

    mean: Array  # (columns,)
    loading: Array  # (variables, columns)
    kept: Array  # (variables,) the column of each
    logged: dict[int, float] = field(default_factory=dict)  # with the least value to take a log of

    @classmethod
    def plain(cls, mean: Array, std: Array) -> Scale:
        return cls(mean, np.diag(std), np.arange(len(mean)))

    @classmethod
    def of(cls, values: Array, logged: dict[int, float], own: Collection[int]) -> Scale:
        """Variables of unit variance, in the columns' order if they all are in ``own``."""
        values = _with_logs(values, logged)
        mean, std = moments(values)
        if len(own) == len(mean):
            return cls(mean, np.diag(std), np.arange(len(mean)), logged)
        # In an order of their own, so that the user's cannot matter.
        rank = np.argsort(np.nanmean(np.abs(values - mean) / std, 0).round(9), kind="stable")
        return cls(mean, np.diag(std)[rank], rank, logged)

    def through(self, inner: Scale) -> Scale:
        """From these columns to the variables of ``inner``, whose columns are these variables."""
        return replace(
            self,
            mean=self.mean + inner.mean @ self.loading,
            loading=inner.loading @ self.loading,
            kept=self.kept[inner.kept],
            logged={int(self.kept[j]): least for j, least in inner.logged.items()},
        )

    @property
    def size(self) -> Array:
        """Of one standard unit of each variable, in its own column."""
        return self.loading[np.arange(len(self.kept)), self.kept]

    def screened(self, values: Array) -> Array:
        """The values that `standardise` reads."""
        return values

    def of_own_columns(self, values: Array) -> Array:
        """Each variable, from its own column alone."""
        return (_with_logs(values, self.logged) - self.mean)[..., self.kept] / self.size

    def standardise(self, values: Array) -> Array:
        """Where a variable's own column is missing, the columns that follow from it stand in."""
        standard = self.of_own_columns(values)
        if len(self.kept) < len(self.mean):
            centred = _with_logs(values, self.logged) - self.mean
            seen = ~np.isnan(centred) & self.loading.any(0)
            rows = seen.sum(-1) > seen[..., self.kept].sum(-1)
            rows &= np.isnan(standard).any(-1)
            solved = self._solve(centred[rows], seen[rows])
            standard[rows] = np.where(np.isnan(standard[rows]), solved, standard[rows])
        return standard

    def _solve(self, centred: Array, seen: Array) -> Array:
        """Least squares on each row's own columns; NaN for a variable that those leave open."""
        size = np.linalg.norm(self.loading, axis=0).clip(1e-300)
        patterns, which = np.unique(seen, axis=0, return_inverse=True)
        solved = np.empty((len(centred), len(self.kept)))
        for i, pattern in enumerate(patterns):
            rows, design = which.ravel() == i, self.loading * pattern / size
            inverse = np.linalg.pinv(design, 1e-6)
            fixed = np.einsum("ij,ji->i", design, inverse) > 1 - 1e-6
            solved[rows] = np.where(fixed, np.nan_to_num(centred[rows]) / size @ inverse, np.nan)
        return solved

    def linear(self, standard: Array, *, overwrite: bool = False) -> Array:
        """The columns, or their logarithms. To save memory it may ``overwrite`` its argument."""
        flat = standard.reshape(math.prod(standard.shape[:-1]), len(self.kept))
        fits = overwrite and len(self.kept) == len(self.mean)
        columns = flat if fits else np.empty((len(flat), len(self.mean)))
        for start in range(0, len(flat), _ROWS):
            rows = slice(start, start + _ROWS)
            np.add(flat[rows] @ self.loading, self.mean, out=columns[rows])
        return columns.reshape(*standard.shape[:-1], len(self.mean))

    def restore(self, standard: Array, *, overwrite: bool = False) -> Array:
        values, logged = self.linear(standard, overwrite=overwrite), list(self.logged)
        if logged:
            values[..., logged] = np.exp(np.minimum(values[..., logged], 300))
        return values

    def departures(self, values: Array) -> Array:
        """How far each column that has no variable is from its rule; NaN where that is unknown."""
        standard = self.standardise(values)
        unknown = np.isnan(standard) @ (self.loading != 0)
        departures = np.where(unknown, np.nan, values - self.restore(np.nan_to_num(standard)))
        departures[:, self.kept] = 0
        return departures

    def covariance(self, standard: Array) -> Array:
        """That of the columns or their logarithms, from that of the variables."""
        return self.loading.T @ standard @ self.loading

    def std(self, covariance: Array) -> Array:
        """The root of the diagonal of `covariance`."""
        variance = np.einsum("...ij,ij->...j", covariance @ self.loading, self.loading)
        return np.sqrt(variance.clip(0))


def moments(values: Array) -> tuple[Array, Array]:
    """Mean and a positive scale of each column, even of a constant or an empty one."""
    seen = ~np.isnan(values)
    count = seen.sum(0).clip(1)
    mean = np.nansum(values, 0) / count
    scale = np.sqrt(np.nansum((values - mean) ** 2, 0) / count)
    flat = scale <= 1e-14 * np.abs(mean)
    nominal = np.where(seen.any(0), 1e-6 * np.where(mean == 0, 1, np.abs(mean)), 1)
    return mean, np.where(flat, nominal, scale)


def _with_logs(values: Array, logged: dict[int, float]) -> Array:
    """A negative value, as a code among counts is, has no logarithm and is missing."""
    if logged:
        values = values.copy()
        for column, least in logged.items():
            own = values[..., column]
            own[...] = np.where(own < 0, np.nan, np.log(np.maximum(own, least)))
    return values
