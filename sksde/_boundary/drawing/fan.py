"""Forecast fans over the data."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np
import pandas as pd
from matplotlib.colors import to_rgb

from ..._numerics.angles import Angles, arc
from ..._numerics.arrays import Array
from ..intervals import tails
from ..matching import columns_for, stamps_for
from ..stamps import instants, is_row_numbers, kind_of
from ..tables import Table
from .style import BLUE, GREY, choose, legend_above, panels, plain
from .time_axis import finish_time_axis, positions


@runtime_checkable
class Forecast(Protocol):
    """What is drawn of a `sksde.Forecast`, which stands on this module."""

    @property
    def times(self) -> Any: ...
    @property
    def paths(self) -> Array: ...
    @property
    def samples(self) -> Array: ...
    @property
    def columns(self) -> Sequence[Hashable]: ...
    @property
    def names(self) -> list[str]: ...
    @property
    def angles(self) -> Angles: ...


class ForecastDisplay:
    """A forecast as a fan of intervals around its mean, with one panel for each state.

    Make one with :meth:`from_forecast` or :meth:`sksde.Forecast.plot`.

    Parameters
    ----------
    forecast : Forecast
        What to draw.
    observed : DataFrame, default=None
        Values indexed by time, with the forecast's states as columns, in order.

    Attributes
    ----------
    axes_ : ndarray of Axes
        One for each state drawn.
    figure_ : Figure
        The figure that holds them.

    Examples
    --------
    >>> from sksde import GPSDERegressor
    >>> from sksde.datasets import load_tbill
    >>> rate = load_tbill()
    >>> display = GPSDERegressor().fit(rate[:-12]).forecast(12).plot(observed=rate)
    >>> display.axes_[0].get_ylabel()
    'rate'
    """

    def __init__(self, forecast: Forecast, *, observed: pd.DataFrame | None = None) -> None:
        self.forecast = forecast
        self.observed = observed

    @classmethod
    def from_forecast(cls, forecast: Forecast, *, observed: Any = None, **kwargs: Any) -> Self:
        """Draw a forecast over the data.

        Parameters
        ----------
        forecast : Forecast
            What to draw.
        observed : sequence, default=None
            Data to draw with it, from before the forecast or during it. Rows with no times of
            their own must be the sequence from its start, or just the rows that were forecast.
        **kwargs
            Passed to :meth:`plot`.

        Returns
        -------
        display : ForecastDisplay
        """
        if not isinstance(forecast, Forecast):
            raise TypeError(f"Expected one Forecast, got {type(forecast).__name__}.")
        frame = None if observed is None else _frame(Table(observed, "observed"), forecast)
        return cls(forecast, observed=frame).plot(**kwargs)

    def plot(
        self,
        ax: Any = None,
        *,
        states: Any = None,
        levels: Sequence[float] = (0.5, 0.9),
        n_paths: int = 0,
        color: Any = BLUE,
    ) -> Self:
        """Draw it.

        Parameters
        ----------
        ax : Axes or array of Axes, default=None
            One for each state drawn. By default a new figure. pandas may draw on them too.
        states : name, position or list of them, default=None
            Which states to draw. By default all, if there are at most 12.
        levels : sequence of float, default=(0.5, 0.9)
            The probability of each interval.
        n_paths : int, default=0
            How many sample paths to draw over the fan.
        color : color, default="#0072B2"
            Of the forecast.

        Returns
        -------
        self : ForecastDisplay
        """
        forecast = self.forecast
        chosen = choose(states, forecast.names)
        bands = {level: tails(level) for level in sorted(np.ravel(levels), reverse=True)}
        axes = panels(ax, len(chosen), 1, (8, 3.2 if len(chosen) == 1 else 2.1), sharex=True)
        for panel, j in zip(axes, chosen, strict=True):
            times = positions(panel, forecast.times)
            samples, paths = forecast.samples[..., j], forecast.paths[:n_paths, :, j]
            observed = None if self.observed is None else self.observed.iloc[:, j].dropna()
            if turn := forecast.angles.turns.get(j):  # drawn as one line that runs on past the cut
                course = np.unwrap(forecast.angles.mean(forecast.samples)[:, j], period=turn)
                samples, paths = (course + arc(own - course, turn) for own in (samples, paths))
                if observed is not None:
                    observed = _along(observed, forecast.times, course, turn)
            _fan(panel, times, samples, bands, color)
            if n_paths:
                panel.plot(times, paths.T, c=color, lw=0.5, alpha=0.6)
            if observed is not None:
                _observations(panel, observed, forecast.times)
            panel.set_ylabel(plain(forecast.names[j]))
        finish_time_axis(axes, forecast.times)
        legend_above(axes[0])
        self.axes_, self.figure_ = axes, axes[0].figure
        return self


def _fan(ax: Any, times: Any, samples: Array, bands: dict[float, list[float]], color: Any) -> None:
    for rank, (level, pair) in enumerate(bands.items(), start=1):
        lower, upper = np.quantile(samples, pair, axis=0)
        shade = 1 - (1 - np.array(to_rgb(color))) * 0.45 * rank / len(bands)
        style = {"color": tuple(shade), "label": f"{100 * level:g}% interval", "zorder": 1}
        if len(times) > 1:
            ax.fill_between(times, lower, upper, linewidth=0, **style)
        else:
            ax.vlines(times, lower, upper, linewidth=8, **style)
    marker = "_" if len(times) == 1 else None
    ax.plot(times, samples.mean(0), color=color, marker=marker, label="mean")


def _along(angles: pd.Series, ahead: Any, course: Array, turn: float) -> pd.Series:
    """Past angles on a line that leads to the ``course``, and later ones on their nearest turn."""
    times, ahead = instants(angles.index), instants(pd.Index(ahead))
    values, past = angles.to_numpy(), times < ahead[0]
    near = np.interp(times, ahead, course)
    near[past] = np.unwrap(np.append(course[0], values[past][::-1]), period=turn)[:0:-1]
    return pd.Series(near + arc(values - near, turn), angles.index)


def _observations(ax: Any, values: pd.Series, ahead: Any) -> None:
    times = positions(ax, values.index)
    past = instants(values.index) < instants(pd.Index(ahead))[0]
    if past.any():
        size = 3 if past.sum() < 150 else 0
        style = {"color": GREY, "linewidth": 1, "markersize": size}
        ax.plot(times[past], values.to_numpy()[past], ".-", label="past", **style)
    if not past.all():
        ax.plot(times[~past], values.to_numpy()[~past], "k.", markersize=5, label="observed")


def _frame(table: Table, forecast: Forecast) -> pd.DataFrame:
    times, stamps = pd.Index(forecast.times), stamps_for(table, forecast.times, forecast.columns)
    if stamps is None:
        stamps = _times_of_rows(len(table), times)
    elif is_row_numbers(stamps) and times.dtype.kind == "f" and times.name is None:
        # A model with dt multiplies row numbers by it.
        step = _step(times)
        stamps = stamps * step if stamps.max() + 1.5 > times[0] / step else stamps
    if kind_of(stamps) != kind_of(times):
        raise ValueError(
            f"The forecast's times are {kind_of(times)}, but those of observed are "
            f"{kind_of(stamps)}."
        )
    if isinstance(stamps, pd.DatetimeIndex) and (zone := getattr(times, "tz", None)):
        stamps = stamps.tz_convert(zone)
    frame = pd.DataFrame(table.numbers(columns_for(table, forecast.columns)), stamps)
    return frame.iloc[np.argsort(instants(stamps))]


def _step(times: pd.Index) -> float:
    return float(np.diff(times.unique()).min()) if times.nunique() > 1 else 1.0


def _times_of_rows(n_rows: int, times: pd.Index) -> pd.Index:
    """Untimed rows are the sequence from its start, or else just those that were forecast."""
    if times.dtype.kind in "fiu":
        rows = times.to_numpy(float) / _step(times)
        if np.allclose(rows, rows.round(), rtol=0, atol=1e-6) and n_rows >= round(rows[0]):
            return pd.Index(_step(times) * np.arange(n_rows))
    if n_rows != len(times):
        raise ValueError(
            "observed has no times, and is neither the sequence from its first row nor the rows "
            "that were forecast. Pass a pandas object indexed by time."
        )
    return times
