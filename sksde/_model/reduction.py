"""Fewer variables than columns: ``columns = mean + variables @ loading + departures``.

Each variable is one of the columns, in its units. The others follow from those exactly, as twins,
totals and constants do, or up to departures: white noise plus an Ornstein–Uhlenbeck process.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from .._numerics.arrays import Array
from .._numerics.sequences import Sequences
from .scale import Scale
from .units import Units

_GROSS = 8.0  # times a row's typical distance from the columns' centres


@dataclass(frozen=True)
class Factors(Scale):
    """Variables that all the columns measure, each with noise of its own."""

    centre: Array = field(kw_only=True)  # of each column
    spread: Array = field(kw_only=True)
    noise: Array = field(kw_only=True)

    def screened(self, values: Array) -> Array:
        """With NaN for gross errors, which would otherwise pass into every variable."""
        distances = np.abs(values - self.centre) / self.spread
        typical = np.quantile(np.nan_to_num(distances), 0.75, axis=-1, keepdims=True)
        return np.where(distances > _GROSS * typical.clip(1), np.nan, values)

    def standardise(self, values: Array) -> Array:
        """Weighted least squares on each row's own columns; NaN where those say too little."""
        values, design = self.screened(values), (self.loading / self.noise).T
        seen, k = ~np.isnan(values), len(self.kept)
        whitening = np.linalg.inv(np.linalg.cholesky(design.T @ design)).T
        design = design @ whitening
        scores = np.where(seen, (values - self.mean) / self.noise, 0) @ design
        partial = ~seen.all(-1)
        products = (design[:, :, None] * design[:, None]).reshape(len(design), -1)
        information = (seen[partial] @ products).reshape(-1, k, k)
        covariance = np.linalg.inv(information + 1e-9 * np.eye(k))
        enough = np.trace(covariance, axis1=1, axis2=2) < 30 * k
        solved = np.einsum("nij,nj->ni", covariance, scores[partial])
        scores[partial] = np.where(enough[:, None], solved, np.nan)
        return scores @ whitening.T

    def departures(self, values: Array) -> Array:
        return self.screened(values) - self.linear(self.standardise(values))


@dataclass(frozen=True)
class Reduction:
    """The other fields have one entry for each column's departures."""

    scale: Scale
    variance: Array
    lasting: Array  # the share of that variance which is not white
    fading: Array  # the rate of that part

    @classmethod
    def exact(cls, scale: Scale) -> Reduction:
        """Later data that depart from an exact rule are taken to stay that far off."""
        zeros = np.zeros(len(scale.mean))
        return cls(scale, zeros, zeros + 1, zeros)

    def variables(self, data: Sequences) -> Sequences:
        return replace(data, values=self.scale.standardise(data.values))

    def in_columns(self, units: Units) -> Units:
        """The ``units`` of a model of the variables, as those of the columns."""
        states = self.scale.through(units.states)
        angles = units.angles.renumbered(dict(enumerate(self.scale.kept.tolist())))
        return replace(units, columns=states, states=states, angles=angles)

    def correlation(self, gaps: Array) -> Array:
        """Between departures that are so far apart in time, (..., columns)."""
        return self.lasting * np.exp(-self.fading * gaps)
