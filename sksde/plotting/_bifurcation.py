"""Fixed points along a time or a control, and the risk of tipping."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import ndtri
from sklearn.utils import check_scalar

from .._boundary.bifurcation import BifurcationDiagram
from .._boundary.drawing.style import BLUE, GREY, VERMILION, choose, legend_above, panels, plain
from .._boundary.drawing.time_axis import finish_time_axis, positions
from .._boundary.intervals import tails
from .._estimators.reading import read_states
from ._field import equation_of

_N_DOTS = 2000


@dataclass(eq=False, repr=False, kw_only=True)
class BifurcationDisplay:
    """Fixed points, the rate of recovery, and the probabilities of bistability and of tipping.

    Make one with :meth:`from_estimator`, or from the result of ``bifurcation_diagram``.

    Parameters
    ----------
    diagram : BifurcationDiagram
        What to draw.
    state : name or position, default=0
        Which state of the fixed points.
    observed : Series, default=None
        Values of that state to draw behind them, indexed by the time or the control.

    Attributes
    ----------
    axes_ : ndarray of Axes
        For the fixed points, the rate and the probabilities.
    figure_ : Figure
        The figure that holds them.
    """

    diagram: BifurcationDiagram
    state: Any = 0
    observed: pd.Series | None = None

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any = None,
        *,
        along: Any = None,
        state: Any = 0,
        t: Any = None,
        x0: Any = None,
        n_grid: int = 40,
        **kwargs: Any,
    ) -> Self:
        """Draw a fitted model over the range of one control, or of the times, in some data.

        Parameters
        ----------
        estimator, X, y, state
            As for :meth:`DriftDiffusionDisplay.from_estimator`.
        along : name of a control, or "time", default=None
            By default the first control that is a number, or else the time. A control runs from
            the end of its range that is nearer to its first value in ``X``. The others stand at
            their medians.
        t : time, default=None
            Needed along a control, if the model depends on time.
        x0 : array-like of shape (n_states,), default=None
            Follow only the stable state that is nearest to this at first.
        n_grid : int, default=40
            Values on the way.
        **kwargs
            Passed to :meth:`plot`.

        Returns
        -------
        display : BifurcationDisplay
        """
        check_scalar(n_grid, "n_grid", Integral, min_val=2)
        estimator, X, y = equation_of(estimator, X, y)
        batch = read_states(estimator, X, y)
        data, coding, names = batch.data, batch.coding, estimator.control_names_
        (j,) = choose([state], estimator.state_names_)
        controls = coding.typical(data.controls).repeat(n_grid, axis=0) if coding.levels else None
        owners = [k for k, own in enumerate(coding.levels) for _ in (own or [0, 0])[1:]]
        numbers = {names[i]: k for i, k in enumerate(owners) if coding.levels[k] is None}
        along = str(next(iter(numbers), "time") if along is None else along)
        if along in numbers and controls is not None:
            seen = pd.Index(data.controls[:, names.index(along)])
            start, stop = sorted([seen.min(), seen.max()], key=lambda end: abs(end - seen[0]))
            controls[:, numbers[along]] = np.linspace(start, stop, n_grid)
        elif along == "time":
            first, *others = map(pd.Index, batch.times())
            seen = first.append(others)
            t = seen.unique().sort_values()
            t = t[np.linspace(0, len(t) - 1, min(n_grid, len(t))).round().astype(int)]
        else:
            raise ValueError(f"along must be one of {[*numbers, 'time']}; got {along!r}.")
        diagram = estimator.bifurcation_diagram(t, controls=controls, x0=x0)
        observed = pd.Series(data.values[:, j], seen).iloc[:: len(seen) // _N_DOTS + 1]
        return cls(diagram=diagram, state=j, observed=observed).plot(**kwargs)

    def plot(self, ax: Any = None, *, level: float = 0.9) -> Self:
        """Draw it.

        Parameters
        ----------
        ax : array of three Axes, default=None
            By default a new figure.
        level : float, default=0.9
            The probability of the intervals.

        Returns
        -------
        self : BifurcationDisplay
        """
        diagram, width = self.diagram, ndtri(tails(level)[1])
        (j,) = choose([self.state], diagram.state_names)
        axes = top, middle, bottom = panels(
            ax, 3, 1, (6.4, 1.9), sharex=True, height_ratios=[2, 1, 1]
        )
        values = diagram.values
        if values.dtype.kind == "O" and not isinstance(values, pd.PeriodIndex):  # categories
            bottom.set_xticks(range(len(values)), [plain(value) for value in values])
            values = pd.RangeIndex(len(values), name=values.name)
        x = positions(top, values)
        if self.observed is not None:
            seen = positions(top, self.observed.index)
            top.plot(seen, self.observed.to_numpy(), ".", color="0.8", markersize=2, label="data")
        self._draw_points(top, x, j, width)
        rate, margin = diagram.recovery_rate, width * diagram.recovery_rate_std
        middle.plot(x, rate, color=BLUE)
        middle.fill_between(x, (rate - margin).clip(0), rate + margin, color=BLUE, alpha=0.2, lw=0)
        middle.set(ylabel="recovery rate", ylim=(0, None))
        bottom.plot(x, diagram.bistability, color=GREY, linestyle="--", label="two stable states")
        bottom.plot(x, diagram.tipping_probability, color=VERMILION, label="has tipped")
        bottom.set(ylabel="probability", ylim=(-0.05, 1.05))
        early, late = np.searchsorted(diagram.tipping_probability, tails(level)).tolist()
        if early < len(x):
            ends, label = (x[max(early - 1, 0)], x[min(late, len(x) - 1)]), f"tipping, {level:.0%}"
            for panel in axes:
                own = label if panel is top else None
                panel.axvspan(*ends, color=VERMILION, alpha=0.12, lw=0, label=own)
        legend_above(top)
        legend_above(bottom)
        finish_time_axis(axes, values)
        self.axes_, self.figure_ = axes, top.figure
        return self

    def _draw_points(self, ax: Any, x: Any, j: int, width: float) -> None:
        found = [(k, point) for k, own in enumerate(self.diagram.fixed_points) for point in own]
        bars = []
        for stable, label, face in (True, "stable", BLUE), (False, "unstable", "white"):
            rows = [(k, own.state[j], own.std[j]) for k, own in found if own.stable == stable]
            k, state, std = np.reshape(rows, (-1, 3)).T
            at = x[k.astype(int)]
            ax.plot(at, state, "o", color=BLUE, mfc=face, markersize=4, label=label, zorder=3)
            bars.append((at, state - width * std, state + width * std))
        limits = ax.get_ylim()  # an error grows without bound at a fold
        for bar in bars:
            ax.vlines(*bar, color=BLUE, alpha=0.35)
        ax.set(ylabel=plain(self.diagram.state_names[j]), ylim=limits)
