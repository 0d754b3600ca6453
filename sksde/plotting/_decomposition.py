"""A series above its trend, its seasons, its controls' effect and the rest."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from .._boundary.drawing.style import GREY, choose, panels, plain, series_styles
from .._boundary.drawing.time_axis import finish_time_axis, positions
from .._estimators.reading import read_states
from .._numerics.arrays import Array
from ._field import equation_of


@dataclass(eq=False, repr=False, kw_only=True)
class DecompositionDisplay:
    """The parts of :meth:`sksde.GPSDERegressor.decompose`, one row each, a column for each state.

    Make one with :meth:`from_estimator`.

    Parameters
    ----------
    times : pandas.Index of shape (n_rows,)
        The time of each row.
    values : ndarray of shape (n_rows, n_states)
        The data, which are drawn behind the trend.
    parts : dict
        Each part by its name, shaped like ``values``.
    names : list of str
        Of the states.

    Attributes
    ----------
    axes_ : ndarray of Axes
        Shaped (n_parts, n_drawn_states).
    figure_ : Figure
        The figure that holds them.
    """

    times: pd.Index
    values: Array
    parts: dict[str, Array]
    names: list[str]

    @classmethod
    def from_estimator(cls, estimator: Any, X: Any, y: Any = None, **kwargs: Any) -> Self:
        """Split one sequence into its parts, and draw them.

        Parameters
        ----------
        estimator : GPSDERegressor
            Fitted. A pipeline or a ``TransformedStateRegressor`` is drawn in its transformed space.
        X : sequence
            One sequence.
        y : array-like, default=None
            The observations, if the model was fitted with ``y``.
        **kwargs
            Passed to :meth:`plot`.

        Returns
        -------
        display : DecompositionDisplay
        """
        estimator, X, y = equation_of(estimator, X, y)
        batch = read_states(estimator, X, y)
        if len(batch.data) > 1:
            raise ValueError(f"X must be one sequence, and has {len(batch.data)}.")
        return cls(
            times=pd.Index(batch.times()[0]),
            values=batch.data.values,
            parts={name: batch.read_back(own) for name, own in estimator.decompose(X, y).items()},
            names=estimator.state_names_,
        ).plot(**kwargs)

    def plot(self, ax: Any = None, *, states: Any = None) -> Self:
        """Draw it.

        Parameters
        ----------
        ax : array of Axes, default=None
            One for each part and state. By default a new figure.
        states : name, position or list of them, default=None
            Which states to draw. By default all, if there are at most 12.

        Returns
        -------
        self : DecompositionDisplay
        """
        chosen = choose(states, self.names)
        shape = len(self.parts), len(chosen)
        axes = panels(ax, *shape, (7 / len(chosen) ** 0.5, 1.5), sharex=True).reshape(shape)
        for column, j, style in zip(axes.T, chosen, series_styles(len(chosen)), strict=True):
            _draw(column[0], self.times, self.values[:, j], color=GREY, lw=0.7)
            column[0].set_title(plain(self.names[j]))
            for panel, part in zip(column, self.parts.values(), strict=True):
                _draw(panel, self.times, part[:, j], color=style["color"], lw=1.2)
                if pd.api.types.is_integer_dtype(self.times):
                    panel.locator_params(axis="x", integer=True, nbins=5)
            finish_time_axis(column, self.times)
        for panel, name in zip(axes[:, 0], self.parts, strict=True):
            panel.set_ylabel(name)
        self.axes_, self.figure_ = axes, axes[0, 0].figure
        self.figure_.align_ylabels(axes[:, 0])
        return self


def _draw(ax: Any, times: pd.Index, values: Array, **style: Any) -> None:
    """A line, with a dot for each value between two gaps, which the line would not show."""
    missing = np.pad(np.isnan(values), 1, constant_values=True)
    ax.plot(positions(ax, times), values, ".-", markevery=missing[:-2] & missing[2:], **style)
