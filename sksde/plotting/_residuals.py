"""Whether one-step errors are the white noise that the model takes them for."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from .._boundary.drawing.style import GREY, choose, legend_of_states, panels, series_styles
from .._boundary.drawing.time_axis import finish_time_axis, positions
from .._estimators.reading import column_names, read_states
from .._numerics.arrays import Array
from ._field import equation_of

_MAX_POINTS = 3000


@dataclass(eq=False, repr=False, kw_only=True)
class ResidualDisplay:
    """Standardised one-step errors: over time, against the normal distribution, and by lag.

    Under a sound model they form an even band, follow the diagonal, and have no autocorrelation.
    Autocorrelation points to a hidden state, a season or a missing input; bent tails to outliers
    or jumps. Make one with :meth:`from_estimator`.

    Parameters
    ----------
    residuals : ndarray of shape (n_rows, n_states)
        The sequences end to end, with NaN where there is no error.
    times : pandas.Index of shape (n_rows,)
        The time of each row.
    sequence : ndarray of shape (n_rows,)
        The number of each row's sequence.
    names : list of str
        Of the states.

    Attributes
    ----------
    axes_ : ndarray of Axes
        For the three panels.
    figure_ : Figure
        The figure that holds them.
    """

    residuals: Array
    times: pd.Index
    sequence: Array
    names: list[str]

    @classmethod
    def from_estimator(cls, estimator: Any, X: Any, y: Any = None, **kwargs: Any) -> Self:
        """Check a fitted model on some data.

        Parameters
        ----------
        estimator : estimator
            Fitted. A pipeline or a ``TransformedStateRegressor`` is drawn in its transformed space.
        X : sequence or collection of sequences
            Training or held-out data.
        y : array-like, default=None
            The observations, if the model was fitted with ``y``.
        **kwargs
            Passed to :meth:`plot`.

        Returns
        -------
        display : ResidualDisplay
        """
        estimator, X, y = equation_of(estimator, X, y)
        errors, batch = estimator.residuals(X, y), read_states(estimator, X, y)
        first, *others = (pd.Index(times) for times in batch.times())
        return cls(
            residuals=batch.read_back(errors),
            times=first.append(others),
            sequence=batch.data.owner,
            names=column_names(estimator),
        ).plot(**kwargs)

    def plot(self, ax: Any = None, *, states: Any = None, max_lag: int = 20) -> Self:
        """Draw it.

        Parameters
        ----------
        ax : array of three Axes, default=None
            By default a new figure.
        states : name, position or list of them, default=None
            Which states to draw. By default all, if there are at most 12.
        max_lag : int, default=20
            The longest lag of the autocorrelation, in rows.

        Returns
        -------
        self : ResidualDisplay
        """
        counts = (~np.isnan(self.residuals)).sum(0)
        chosen = [j for j in choose(states, self.names) if counts[j]]
        if not chosen:
            raise ValueError("There are no residuals to draw: a state needs two observed rows.")
        course, normal, memory = axes = panels(ax, 1, 3, (3.8, 2.9))
        times, lines = positions(course, self.times), []
        lags = np.arange(1, min(max_lag, np.bincount(self.sequence).max() // 2) + 1)
        fewest = np.full(len(lags), np.inf)
        for j, style in zip(chosen, series_styles(len(chosen)), strict=True):
            errors = self.residuals[:, j]
            seen = np.flatnonzero(~np.isnan(errors))
            some = np.linspace(0, len(seen) - 1, min(len(seen), _MAX_POINTS)).round().astype(int)
            course.plot(times[seen[some]], errors[seen[some]], ls="", alpha=0.5, mew=0, **style)
            expected = ndtri((some + 0.5) / len(seen))
            lines += normal.plot(expected, np.sort(errors[seen])[some], ls="", mew=0, **style)
            correlation, n_pairs = _autocorrelation(errors, self.sequence, lags)
            memory.plot(lags, correlation, linewidth=1, **style)
            fewest = np.minimum(fewest, np.maximum(n_pairs, 1))

        course.axhline(0, color=GREY, linewidth=1)
        course.set_ylabel("standardised error")
        finish_time_axis([course], self.times)
        normal.axline((0, 0), slope=1, color=GREY, linewidth=1, linestyle="--")
        normal.set(xlabel="normal quantile", ylabel="standardised error")
        legend_of_states(normal, lines, [self.names[j] for j in chosen])
        chance = 1.96 / np.sqrt(fewest)
        band = memory.fill_between(lags, -chance, chance, color="0.9", zorder=0)
        memory.legend([band], ["95% by chance"], frameon=False)
        memory.set(xlabel="lag in rows", ylabel="autocorrelation")
        memory.margins(y=0.25)
        memory.locator_params(axis="x", integer=True)
        self.axes_, self.figure_ = axes, course.figure
        return self


def _autocorrelation(errors: Array, sequence: Array, lags: Array) -> tuple[Array, Array]:
    """From the pairs that lie in one sequence and are both observed, and how many those are."""
    centred = errors - np.nanmean(errors)
    means, counts = np.empty((2, len(lags)))
    for k, lag in enumerate(lags):
        products = pd.Series(centred[lag:] * centred[:-lag])[sequence[lag:] == sequence[:-lag]]
        means[k], counts[k] = products.mean(), products.count()
    return means / (np.nanvar(errors) or 1), counts
