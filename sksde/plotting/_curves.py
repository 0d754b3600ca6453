"""Drift and diffusion along one state."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import ndtri

from .._boundary.drawing.style import BLUE, GREY, choose, legend_above, panels, plain
from .._boundary.intervals import tails
from .._numerics.arrays import Array
from ._field import Field

_N_TICKS = 200


@dataclass(eq=False, repr=False, kw_only=True)
class DriftDiffusionDisplay:
    """The drift and the diffusion of one state as curves, with their uncertainty.

    Make one with :meth:`from_estimator`.

    Parameters
    ----------
    x : ndarray of shape (n_grid,)
        The values of the state.
    drift, drift_std, diffusion, diffusion_std : ndarray of shape (n_grid,)
        The curves and their standard deviations. The diffusion is the state's entry of ``G Gᵀ``.
    points : ndarray of shape (n,)
        The data, whose quantiles are marked along the axis.
    name : str
        Of the state.
    order : int, default=1
        If 2, the drift is the acceleration at rest.

    Attributes
    ----------
    axes_ : ndarray of Axes
        For the drift and for the diffusion.
    figure_ : Figure
        The figure that holds them.
    """

    x: Array
    drift: Array
    drift_std: Array
    diffusion: Array
    diffusion_std: Array
    points: Array
    name: str
    order: int = 1

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any = None,
        *,
        state: Any = 0,
        t: Any = None,
        controls: Any = None,
        n_grid: int = 200,
        **kwargs: Any,
    ) -> Self:
        """Draw a fitted model along one state, with the others at their medians.

        Parameters
        ----------
        estimator : estimator
            Fitted. A pipeline or a ``TransformedStateRegressor`` is drawn in its transformed space.
        X : sequence or collection of sequences
            Data that mark the region to draw, usually those of the fit.
        y : array-like, default=None
            The observations, if the model was fitted with ``y``.
        state : name or position, default=0
            Which state.
        t : time, default=None
            Needed if the model depends on time.
        controls : array-like of shape (n_controls,), default=None
            By default their medians in ``X``.
        n_grid : int, default=200
            Points on each curve.
        **kwargs
            Passed to :meth:`plot`.

        Returns
        -------
        display : DriftDiffusionDisplay
        """
        field = Field(estimator, X, y, t, controls)
        (j,) = choose([state], field.states)
        x = field.span(j, n_grid)
        driven = j + field.second_order * len(field.states)
        drift, drift_std, diffusion, diffusion_std = (part[:, driven] for part in field.at({j: x}))
        return cls(
            x=x,
            drift=drift,
            drift_std=drift_std,
            diffusion=diffusion,
            diffusion_std=diffusion_std,
            points=field.points[:, j],
            name=field.states[j],
            order=1 + field.second_order,
        ).plot(**kwargs)

    def plot(self, ax: Any = None, *, level: float = 0.9) -> Self:
        """Draw it.

        Parameters
        ----------
        ax : array of two Axes, default=None
            By default a new figure.
        level : float, default=0.9
            The probability of the bands.

        Returns
        -------
        self : DriftDiffusionDisplay
        """
        width = ndtri(tails(level)[1])
        axes = panels(ax, 1, 2, (4.6, 3))
        ticks = np.nanquantile(self.points, np.linspace(0, 1, _N_TICKS), method="nearest")
        curves = [
            ("drift" if self.order == 1 else "acceleration at rest", self.drift, self.drift_std),
            ("diffusion, G Gᵀ", self.diffusion, self.diffusion_std),
        ]
        for panel, (label, mean, std), floor in zip(axes, curves, (-np.inf, 0), strict=True):
            lower, upper = np.maximum(mean - width * std, floor), mean + width * std
            panel.axhline(0, color="0.75", linewidth=0.8)
            panel.plot(self.x, mean, color=BLUE, label="estimate")
            band = f"{100 * level:g}% interval"
            panel.fill_between(self.x, lower, upper, color=BLUE, alpha=0.2, lw=0, label=band)
            foot = panel.get_xaxis_transform()
            panel.plot(ticks, 0 * ticks, "|", color=GREY, alpha=0.4, transform=foot, label="data")
            panel.set(xlabel=plain(self.name), ylabel=label)
        legend_above(axes[0])
        self.axes_, self.figure_ = axes, axes[0].figure
        return self
