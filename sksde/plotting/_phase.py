"""The phase portrait."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import matplotlib as mpl
import numpy as np

from .._boundary.drawing.style import VERMILION, choose, legend_above, panels, plain
from .._numerics.arrays import Array
from ._field import Field

_MAX_POINTS = 2000
_SHADINGS = {
    "uncertainty": ("Blues", "standard deviation of the drift"),
    "diffusion": ("Purples", "size of the noise, √trace(G Gᵀ)"),
}


@dataclass(eq=False, repr=False, kw_only=True)
class PhasePortraitDisplay:
    """Streamlines of the drift in a plane, over its uncertainty and over the diffusion.

    Make one with :meth:`from_estimator`.

    Parameters
    ----------
    x, y : ndarray of shape (n_grid,)
        The grid along each axis.
    drift : ndarray of shape (n_grid, n_grid, 2)
        With ``y`` along the first axis.
    uncertainty, diffusion : ndarray of shape (n_grid, n_grid)
        The root of the summed variances of the drift, and of the noise per unit of time.
    points, inducing_points : ndarray of shape (n, 2)
        The data and the inducing points, projected on the plane.
    names : list of str
        Of the two axes.

    Attributes
    ----------
    axes_ : ndarray of Axes
        One for each shading.
    figure_ : Figure
        The figure that holds them.
    """

    x: Array
    y: Array
    drift: Array
    uncertainty: Array
    diffusion: Array
    points: Array
    inducing_points: Array
    names: list[str]

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any = None,
        *,
        states: Any = None,
        t: Any = None,
        controls: Any = None,
        n_grid: int = 40,
        **kwargs: Any,
    ) -> Self:
        """Draw a fitted model in the plane of two states, with the others at their medians.

        Parameters
        ----------
        estimator, X, y, t, controls
            As for :meth:`DriftDiffusionDisplay.from_estimator`.
        states : list of names or positions, default=None
            Two states, by default the first two. For a model of order 2, one state, which is
            drawn against its velocity.
        n_grid : int, default=40
            Points along each axis.
        **kwargs
            Passed to :meth:`plot`.

        Returns
        -------
        display : PhasePortraitDisplay
        """
        field = Field(estimator, X, y, t, controls)
        plane = _plane(field, states)
        across, up = (field.span(j, n_grid) for j in plane)
        grid = dict(zip(plane, map(np.ravel, np.meshgrid(across, up)), strict=True))
        drift, std, diffusion, _ = (
            part[:, plane].reshape(n_grid, n_grid, 2) for part in field.at(grid)
        )
        inducing = getattr(field.estimator, "inducing_points_", np.empty((0, len(field.names))))
        return cls(
            x=across,
            y=up,
            drift=drift,
            uncertainty=np.linalg.norm(std, axis=-1),
            diffusion=np.sqrt(diffusion.sum(-1)),
            points=field.points[:, plane],
            inducing_points=inducing[:, plane],
            names=[field.names[j] for j in plane],
        ).plot(**kwargs)

    def plot(self, ax: Any = None, *, shading: str | Sequence[str] | None = None) -> Self:
        """Draw it.

        Parameters
        ----------
        ax : Axes or array of Axes, default=None
            One for each shading. By default a new figure.
        shading : {"uncertainty", "diffusion"} or a list of them, default=None
            What lies under the streamlines, in one panel each. By default the uncertainty, and
            the diffusion too if it varies or if there are two axes.

        Returns
        -------
        self : PhasePortraitDisplay
        """
        varies = not _is_flat(self.diffusion)
        if shading is None:
            shading = list(_SHADINGS)[: 1 + varies if ax is None else np.size(ax)]
        shadings = [shading] if isinstance(shading, str) else list(shading)
        if not set(shadings) <= set(_SHADINGS):
            raise ValueError(f"shading must be among {list(_SHADINGS)}, got {shading!r}.")
        axes = panels(ax, 1, len(shadings), (6, 4.4))
        for panel, name in zip(axes, shadings, strict=True):
            self._shade(panel, getattr(self, name), *_SHADINGS[name])
            self._flow(panel)
        legend_above(axes[0])
        if not varies and self.diffusion.any():
            note = f"constant noise of size {self.diffusion.mean():.3g}"
            axes[0].text(1, 1.035, note, ha="right", size="small", transform=axes[0].transAxes)
        self.axes_, self.figure_ = axes, axes[0].figure
        return self

    def _shade(self, ax: Any, values: Array, colours: str, label: str) -> None:
        pale = mpl.colors.ListedColormap(mpl.colormaps[colours](np.linspace(0, 0.65, 256)))
        levels = mpl.ticker.MaxNLocator(10).tick_values(0, values.max() or 1)
        filled = ax.contourf(self.x, self.y, values, levels=levels, cmap=pale)
        ax.figure.colorbar(filled, ax=ax, label=label)

    def _flow(self, ax: Any) -> None:
        points = self.points[:: -(-len(self.points) // _MAX_POINTS)]
        ax.plot(*points.T, ".", color=VERMILION, markersize=5, alpha=0.7, mew=0, label="data")
        u, v = self.drift.transpose(2, 0, 1)
        ax.streamplot(self.x, self.y, u, v, color="0.25", linewidth=0.7, arrowsize=0.8, density=0.9)
        if len(self.inducing_points):
            ax.plot(*self.inducing_points.T, "k+", markersize=7, label="inducing points")
        ax.set(xlabel=plain(self.names[0]), ylabel=plain(self.names[1]))
        ax.set(xlim=self.x[[0, -1]], ylim=self.y[[0, -1]])


def _is_flat(values: Array) -> bool:
    return bool(np.ptp(values) <= 1e-6 * values.max())


def _plane(field: Field, states: Any) -> list[int]:
    if field.second_order:
        chosen = [0] if states is None else choose(states, field.states)
        if len(chosen) != 1:
            raise ValueError(
                "The model is of order 2, so states must name one, to draw against its velocity. "
                "For a plane of two states, fit with order=1."
            )
        return [chosen[0], chosen[0] + len(field.states)]
    if len(field.states) < 2:
        raise ValueError("A phase portrait needs two states. For one, use DriftDiffusionDisplay.")
    chosen = [0, 1] if states is None else choose(states, field.states)
    if len(chosen) != 2 or chosen[0] == chosen[1]:
        raise ValueError(f"states must name two different states, got {states!r}.")
    return chosen
