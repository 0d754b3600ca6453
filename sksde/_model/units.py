"""The change from the user's units to standard ones, in which all inference runs."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._numerics.arrays import Array
from .._numerics.sequences import Sequences

_EXACT = 1e-7  # share of a column's variance under which it counts as a function of the others
_CLEAR_GROWTH = 0.15  # growth of the mean squared increment that noise cannot account for
_MAX_PAIRS = 100_000


@dataclass(frozen=True)
class Units:
    """States have unit variance, and time is counted in the data's own rate.

    A column that is constant, or a linear function of earlier ones, is left out of the model and
    rebuilt from the rest: ``values = mean + standard @ loading``.
    """

    mean: Array  # (columns,)
    loading: Array  # (states, columns)
    kept: Array  # (states,) the columns that are modelled
    time_origin: float
    rate: float
    control_mean: Array
    control_scale: Array
    control_kept: Array  # the controls that are modelled: one that never changes shows no effect

    @classmethod
    def of(cls, data: Sequences, *, reduce: bool = True) -> Units:
        """Units that suit ``data``. With ``reduce=False`` every column is kept."""
        mean, scale = _moments(data.values)
        standard = (data.values - mean) / scale
        kept, loading, shift = np.arange(len(mean)), np.eye(len(mean)), np.zeros(len(mean))
        controls = np.arange(data.controls.shape[1])
        if reduce:
            controls = np.flatnonzero(np.ptp(data.controls, axis=0))
            kept, loading, shift = _independent_columns(standard)
            # In an order of their own, so that the user's cannot matter.
            rank = np.argsort(np.nanmean(np.abs(standard[:, kept]), 0).round(9), kind="stable")
            kept, loading = kept[rank], loading[rank]
        return cls(
            mean + shift * scale,
            loading * scale,
            kept,
            float(data.times.min()),
            _rate(data, standard[:, kept]),
            *_moments(data.controls),
            controls,
        )

    @property
    def scale(self) -> Array:
        """Standard deviation of each modelled column."""
        return self.loading[np.arange(len(self.kept)), self.kept]

    def standard_times(self, times: Array) -> Array:
        return (times - self.time_origin) * self.rate

    def user_times(self, standard: Array) -> Array:
        return self.time_origin + standard / self.rate

    def standard_values(self, values: Array) -> Array:
        return (values[..., self.kept] - self.mean[self.kept]) / self.scale

    def standard_controls(self, controls: Array) -> Array:
        return ((controls - self.control_mean) / self.control_scale)[..., self.control_kept]

    def user_controls(self, standard: Array) -> Array:
        controls = np.tile(self.control_mean, (len(standard), 1))
        controls[:, self.control_kept] += standard * self.control_scale[self.control_kept]
        return controls

    def standardise(self, data: Sequences) -> Sequences:
        return Sequences(
            self.standard_times(data.times),
            self.standard_values(data.values),
            self.standard_controls(data.controls),
            data.offsets,
        )

    def user_values(self, states: Array) -> Array:
        """The user's columns from standard states, which may end with hidden ones."""
        return self.mean + states[..., : len(self.kept)] @ self.loading

    def user_covariance(self, covariance: Array) -> Array:
        return self.loading.T @ covariance @ self.loading

    def user_std(self, covariance: Array) -> Array:
        variance = np.einsum("...ij,ij->...j", covariance @ self.loading, self.loading)
        return np.sqrt(variance.clip(0))


def _moments(values: Array) -> tuple[Array, Array]:
    """Mean and a positive scale of each column, even of a constant or an empty one."""
    seen = ~np.isnan(values)
    count = seen.sum(0).clip(1)
    mean = np.nansum(values, 0) / count
    scale = np.sqrt(np.nansum((values - mean) ** 2, 0) / count)
    flat = scale <= 1e-14 * np.abs(mean)
    nominal = np.where(seen.any(0), 1e-6 * np.where(mean == 0, 1, np.abs(mean)), 1)
    return mean, np.where(flat, nominal, scale)


def _independent_columns(standard: Array) -> tuple[Array, Array, Array]:
    """The columns to model, and the weights and offsets that give all columns from them."""
    n_columns = standard.shape[1]
    varying = np.flatnonzero(np.nansum(standard**2, 0) > 0.5)
    complete = standard[:, varying][~np.isnan(standard[:, varying]).any(1)]
    kept = varying.tolist() or [0]
    loading, shift = np.eye(n_columns), np.zeros(n_columns)
    if len(varying) > 1 and len(complete) > 2 * len(varying) + 2:
        centre = complete.mean(0)
        gram = (complete - centre).T @ (complete - centre) / len(complete)
        chosen: list[int] = []
        for i, column in enumerate(varying):
            weights = np.linalg.solve(gram[np.ix_(chosen, chosen)], gram[chosen, i])
            if not chosen or gram[i, i] - weights @ gram[chosen, i] > _EXACT:
                chosen.append(i)
            else:
                loading[varying[chosen], column] = weights
                shift[column] = centre[i] - centre[chosen] @ weights
        kept = varying[chosen].tolist()
    return np.array(kept), loading[kept], shift


def _rate(data: Sequences, standard: Array) -> float:
    """Radians per unit of time of the fastest state.

    For an oscillation the mean squared increment grows as ``(rate * lag)²`` on top of a constant
    from the noise, so its growth between a lag and twice that lag gives the rate. The lag doubles
    until the growth is clear, or has passed its peak.
    """
    ahead = data.remaining

    def increments(lag: int) -> tuple[Array, float]:
        rows = np.flatnonzero(ahead >= lag)
        rows = rows[:: len(rows) // _MAX_PAIRS + 1]
        squares = (standard[rows + lag] - standard[rows]) ** 2
        count = (~np.isnan(squares)).sum(0)
        mean = np.where(count > 0, np.nansum(squares, 0) / count.clip(1), np.nan)
        return mean, float(np.median(data.times[rows + lag] - data.times[rows]))

    if not ahead.any():
        return 1.0
    lag, (near, span) = 1, increments(1)
    rate = np.sqrt(np.fmax.reduce(near, initial=0.01)) / span / 2
    before = np.zeros(standard.shape[1])
    while 2 * lag <= ahead.max():
        far, far_span = increments(2 * lag)
        growth = np.fmax.reduce(far - near, initial=0.01)
        rate = np.sqrt(growth / 3) / span
        if growth > _CLEAR_GROWTH or np.fmax.reduce(near, initial=0) > 1.5:
            break
        # A state may relax within a well that is small beside its whole range.
        if ((far - near < 0.8 * before) & (before > 0)).any():
            rate = max(rate, 0.5 / span)
            break
        chance = max(0.1, 10 / np.sqrt(np.count_nonzero(ahead >= 2 * lag)))
        before = np.where(far - near > chance * near, np.fmax(before, far - near), before)
        lag, near, span = 2 * lag, far, far_span
    return float(rate)
