"""Where a known equation is wrong."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import ndtri

from .._boundary.drawing.style import BLUE, GREY, VERMILION, choose, legend_above, panels, plain
from .._boundary.intervals import tails
from .._numerics.arrays import Array
from ._field import Field

_N_TICKS = 200


@dataclass(eq=False, repr=False, kw_only=True)
class CorrectionDisplay:
    """What a known equation misses in the drift of each state, along each state.

    Stretches where the interval leaves out zero are marked: there the equation is wrong, and the
    curve's shape hints at the missing term. Make one with :meth:`from_estimator`.

    Parameters
    ----------
    x : ndarray of shape (n_states, n_grid)
        The values of each state, along which the others are at their medians.
    correction, std : ndarray of shape (n_states, n_grid, n_states)
        Along each state, the correction to the drift of each, and its standard deviation.
    points : ndarray of shape (n, n_states)
        The data, whose quantiles are marked along the axes.
    names : list of str
        Of the states.

    Attributes
    ----------
    axes_ : ndarray of Axes
        One row for each state's drift, and one column for each state that it is drawn along.
    figure_ : Figure
        The figure that holds them.
    """

    x: Array
    correction: Array
    std: Array
    points: Array
    names: list[str]

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any = None,
        *,
        t: Any = None,
        controls: Any = None,
        n_grid: int = 200,
        **kwargs: Any,
    ) -> Self:
        """Draw the correction of a fitted model.

        Parameters
        ----------
        estimator : ParametricSDERegressor
            Fitted with ``correction=True``; or a pipeline or search that ends in one.
        X, y, t, controls, n_grid
            As for :meth:`DriftDiffusionDisplay.from_estimator`.
        **kwargs
            Passed to :meth:`plot`.

        Returns
        -------
        display : CorrectionDisplay
        """
        field = Field(estimator, X, y, t, controls)
        if not hasattr(field.estimator, "drift_correction"):
            raise TypeError("Only a ParametricSDERegressor with correction=True has a correction.")
        x = np.array([field.span(j, n_grid) for j in range(len(field.states))])
        found = [
            field.estimator.drift_correction(field.through({j: own}), **field.arguments)
            for j, own in enumerate(x)
        ]
        correction, std = np.swapaxes(found, 0, 1)
        return cls(
            x=x, correction=correction, std=std, points=field.points, names=field.states
        ).plot(**kwargs)

    def plot(self, ax: Any = None, *, states: Any = None, level: float = 0.95) -> Self:
        """Draw it.

        Parameters
        ----------
        ax : array of Axes, default=None
            One for each pair of the states. By default a new figure.
        states : name, position or list of them, default=None
            Which states to draw. By default all.
        level : float, default=0.95
            The probability of the bands.

        Returns
        -------
        self : CorrectionDisplay
        """
        width, chosen = ndtri(tails(level)[1]), choose(states, self.names)
        n = len(chosen)
        axes = panels(ax, n, n, (6.4 if n == 1 else 3.6, 2.6), sharex="col", sharey="row").reshape(
            n, n
        )
        for row, i in zip(axes, chosen, strict=True):
            for panel, j in zip(row, chosen, strict=True):
                x, mean, reach = self.x[j], self.correction[j, :, i], width * self.std[j, :, i]
                panel.axhline(0, color="0.6", linewidth=0.8)
                panel.plot(x, mean, color=BLUE, label="correction")
                band = f"{100 * level:g}% interval"
                panel.fill_between(
                    x, mean - reach, mean + reach, color=BLUE, alpha=0.2, lw=0, label=band
                )
                wrong = np.where(np.abs(mean) > reach, mean, np.nan)
                panel.plot(x, wrong, color=VERMILION, linewidth=3, label="equation is wrong")
                ticks = np.nanquantile(
                    self.points[:, j], np.linspace(0, 1, _N_TICKS), method="nearest"
                )
                panel.plot(
                    ticks,
                    0 * ticks,
                    "|",
                    color=GREY,
                    alpha=0.4,
                    transform=panel.get_xaxis_transform(),
                )
                if i == chosen[-1]:
                    panel.set_xlabel(plain(self.names[j]))
            row[0].set_ylabel(f"missing from\nd {plain(self.names[i])} / dt")
        legend_above(axes[0, 0])
        axes[0, 0].get_legend().set_in_layout(n == 1)
        self.axes_, self.figure_ = axes, axes[0, 0].figure
        return self
