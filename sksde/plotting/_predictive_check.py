"""Whether simulated studies look like the one that was run."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.utils import check_scalar

from .._boundary.drawing.style import BLUE, GREY, VERMILION, choose, legend_above, panels, plain
from .._boundary.intervals import tails
from .._estimators.reading import column_names, knows_start, read_states, unseen_values
from .._numerics.arrays import Array
from .._wrappers import last_step
from ..metrics._pairing import samples_at_rows

_MAX_POINTS = 3000
_PER_BIN = 8  # values


@dataclass(eq=False, repr=False, kw_only=True)
class PredictiveCheckDisplay:
    """The median and the outer quantiles of many sequences, over those of simulated studies.

    This is pharmacometrics' visual predictive check. Each simulated study has the times, doses and
    controls of the real one, and new subjects. Under a sound model each line stays mostly within
    its band. Make one with :meth:`from_estimator`.

    Parameters
    ----------
    elapsed : ndarray of shape (n_rows,)
        The time of each row since its sequence began, in time units.
    observed : ndarray of shape (n_rows, n_columns)
        The sequences end to end, with NaN where there is nothing to check.
    simulated : ndarray of shape (n_studies, n_rows, n_columns)
        The same rows in each simulated study.
    names : list of str
        Of the columns.
    time_label : str, default="time"
        For the horizontal axis.

    Attributes
    ----------
    axes_ : ndarray of Axes
        One for each column drawn.
    figure_ : Figure
        The figure that holds them.
    """

    elapsed: Array
    observed: Array
    simulated: Array
    names: list[str]
    time_label: str = "time"

    @classmethod
    def from_estimator(cls, estimator: Any, X: Any, **kwargs: Any) -> Self:
        """Simulate ``n_paths`` studies like ``X``, and draw them with it.

        A model with an ``initial_state`` sees none of the values. Any other starts each sequence
        from its first ``n_context`` rows, which are then not checked.

        Parameters
        ----------
        estimator : estimator
            Fitted; or a pipeline or search that ends in one.
        X : collection of sequences
            Training or held-out data.
        **kwargs
            Passed to :meth:`plot`.

        Returns
        -------
        display : PredictiveCheckDisplay
        """
        estimator, X = last_step(estimator, X)
        batch = read_states(estimator, X)
        if len(data := batch.data) < 2:
            raise ValueError("A predictive check needs several sequences, and X has only one.")
        if knows_start(estimator):
            observed, X = data.values, batch.write(np.full(data.values.shape, np.nan))
        else:
            observed = unseen_values(estimator, X)
        unit = estimator.time_unit_
        return cls(
            elapsed=data.times - data.times[data.offsets[:-1]][data.owner],
            observed=observed,
            simulated=samples_at_rows(estimator, X),
            names=column_names(estimator),
            time_label=f"time in {unit}s" if unit else str(batch.times()[0].name or "time"),
        ).plot(**kwargs)

    def plot(
        self,
        ax: Any = None,
        *,
        columns: Any = None,
        n_bins: int = 10,
        level: float = 0.8,
        band: float = 0.95,
    ) -> Self:
        """Draw it.

        Parameters
        ----------
        ax : Axes or array of them, default=None
            One for each column. By default a new figure.
        columns : name, position or list of them, default=None
            Which to draw. By default all that have values, if there are at most 12.
        n_bins : int, default=10
            The most bins of time. They hold about equally many values, and at least eight.
        level : float, default=0.8
            The share of the values between the outer quantiles.
        band : float, default=0.95
            The share of simulated studies within each band.

        Returns
        -------
        self : PredictiveCheckDisplay
        """
        check_scalar(n_bins, "n_bins", Integral, min_val=1)
        (low, high), within = tails(level), tails(band)
        chosen = [j for j in choose(columns, self.names) if np.isfinite(self.observed[:, j]).any()]
        if not chosen:
            raise ValueError("There are no values to check in these columns.")
        axes = panels(ax, len(chosen), 1, (6.8, 3.4), sharex=True)
        for panel, j in zip(axes, chosen, strict=True):
            seen = np.flatnonzero(np.isfinite(self.observed[:, j]))
            some = seen[:: len(seen) // _MAX_POINTS + 1]
            points = self.elapsed[some], self.observed[some, j]
            panel.plot(*points, ".", color=GREY, alpha=0.35, markersize=4, mew=0, label="data")
            bins = [seen[own] for own in _bins(self.elapsed[seen], n_bins)]
            times = [np.median(self.elapsed[own]) for own in bins]
            outer = f"{100 * low:g}% and {100 * high:g}%"
            for q, colour, style, label in (
                (0.5, VERMILION, "-", "median"),
                (low, BLUE, "--", outer),
                (high, BLUE, "--", None),
            ):
                studies = [np.quantile(self.simulated[:, own, j], q, axis=1) for own in bins]
                edges, note = (
                    np.quantile(studies, within, axis=1),
                    f"{100 * band:g}% of simulations",
                )
                panel.fill_between(
                    times, *edges, color=colour, alpha=0.2, lw=0, label=note if q == low else None
                )
                found = [np.quantile(self.observed[own, j], q) for own in bins]
                panel.plot(times, found, style, color=colour, label=label)
            panel.set_ylabel(plain(self.names[j]))
        axes[-1].set_xlabel(plain(self.time_label))
        legend_above(axes[0])
        self.axes_, self.figure_ = axes, axes[0].figure
        return self


def _bins(times: Array, n_bins: int) -> list[Array]:
    """The rows of each bin. Rows at one time stay together."""
    n_bins = int(np.clip(len(times) // _PER_BIN, 1, n_bins))
    ranks = np.searchsorted(np.sort(times), times)
    number = ranks * n_bins // len(times)
    return [np.flatnonzero(number == k) for k in np.unique(number)]
