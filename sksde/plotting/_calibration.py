"""Whether intervals hold as many values as they claim."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._boundary.drawing.style import (
    BLUE,
    GREY,
    MAX_STATES,
    legend_of_states,
    panels,
    series_styles,
)
from .._estimators.reading import angles_of, column_names
from .._numerics.angles import Angles
from .._numerics.arrays import Array
from ..metrics._measures import unrolled
from ..metrics._pairing import Forecasts, held_out, paired, samples_at_rows


@dataclass(eq=False, repr=False, kw_only=True)
class CalibrationDisplay:
    """The coverage of forecast intervals at each level, and where values fall in their forecasts.

    An honest forecast follows the diagonal and has a flat histogram. Under the diagonal, or with a
    U shape, its intervals are too narrow; a slope is a bias. Make one with :meth:`from_estimator`
    or :meth:`from_forecasts`.

    Parameters
    ----------
    ranks : ndarray of shape (n_rows, n_states)
        The share of samples under each observed value, or NaN.
    names : list of str
        Of the states.

    Attributes
    ----------
    axes_ : ndarray of Axes
        For the coverage and for the histogram.
    figure_ : Figure
        The figure that holds them.
    """

    ranks: Array
    names: list[str]

    @classmethod
    def from_estimator(cls, estimator: Any, X: Any, y: Any = None, **kwargs: Any) -> Self:
        """Check forecasts of whole sequences from their first ``n_context`` rows.

        Parameters
        ----------
        estimator : estimator
            Fitted; or a pipeline or search that ends in one.
        X : sequence or collection of sequences
            Held-out data. Many short sequences tell more than one long one: see
            :func:`~sksde.model_selection.cut_sequence`.
        y : array-like, default=None
            The observations, if the model was fitted with ``y``.
        **kwargs
            Passed to :meth:`plot`.

        Returns
        -------
        display : CalibrationDisplay
        """
        estimator, X, truth = held_out(estimator, X, y)
        ranks = _ranks(truth, samples_at_rows(estimator, X), angles_of(estimator))
        return cls(ranks=ranks, names=column_names(estimator)).plot(**kwargs)

    @classmethod
    def from_forecasts(cls, y_true: Any, forecast: Forecasts, **kwargs: Any) -> Self:
        """Check forecasts that are already made, such as a backtest's.

        Parameters
        ----------
        y_true : sequence or collection of sequences
            What was observed, as for :func:`sksde.metrics.crps`.
        forecast : Forecast or list of Forecast
            One for each sequence.
        **kwargs
            Passed to :meth:`plot`.

        Returns
        -------
        display : CalibrationDisplay
        """
        ranks = _ranks(*paired(y_true, forecast))
        first: Any = forecast[0] if isinstance(forecast, list | tuple) else forecast
        return cls(ranks=ranks, names=first.names).plot(**kwargs)

    def plot(self, ax: Any = None) -> Self:
        """Draw it. More than 12 states are pooled.

        Parameters
        ----------
        ax : array of two Axes, default=None
            By default a new figure.

        Returns
        -------
        self : CalibrationDisplay
        """
        left, right = axes = panels(ax, 1, 2, (4.4, 3.4))
        seen = ~np.isnan(self.ranks)
        groups = {name: self.ranks[seen[:, j], j] for j, name in enumerate(self.names)}
        groups = {name: ranks for name, ranks in groups.items() if len(ranks)}
        if len(groups) > MAX_STATES:
            groups = {"all states": self.ranks[seen]}
        levels, lines = np.linspace(0.05, 0.95, 19), []
        for ranks, style in zip(groups.values(), series_styles(len(groups)), strict=True):
            coverage = (np.abs(2 * ranks - 1) <= levels[:, None]).mean(1)
            lines += left.plot(levels, coverage, **style)
        left.plot([0, 1], [0, 1], "--", color=GREY, linewidth=1)
        left.set(xlabel="level of the interval", ylabel="share of values inside")
        legend_of_states(left, lines, list(groups))

        right.hist(
            self.ranks[seen], 10, range=(0, 1), density=True, color=BLUE, alpha=0.5, rwidth=0.95
        )
        right.axhline(1, linestyle="--", color=GREY, linewidth=1)
        right.set(xlabel="quantile of the value in its forecast", ylabel="density")
        self.axes_, self.figure_ = axes, left.figure
        return self


def _ranks(truth: Array, samples: Array, angles: Angles) -> Array:
    truth, samples = unrolled(truth, samples, angles)
    # A count, or a value at a limit, ties with many samples. It takes a random place among them.
    share = np.random.default_rng(0).random(truth.shape)
    ranks = (samples < truth).mean(0) + share * (samples == truth).mean(0)
    return np.where(np.isnan(truth), np.nan, ranks)
