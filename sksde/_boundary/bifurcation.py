"""Fixed points and the risk of tipping along a time or a control, in the user's names and units."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._numerics.arrays import Array
from .._prediction.inspection import FixedPoint
from .intervals import tails


@dataclass(frozen=True, repr=False, eq=False)
class BifurcationDiagram:
    """How the fixed points change along the way. Printing warns of a tipping point.

    Attributes
    ----------
    values : Index of shape (n,)
        The times or the control's values, under its name. If several controls change and the time
        does not, the row numbers.
    state_names : list of str
        Of the entries of each fixed point.
    fixed_points : list of list of FixedPoint
        Those of the estimate, at each value.
    bistability : ndarray of shape (n,)
        The posterior probability of two or more stable fixed points.
    tipping_probability : ndarray of shape (n,)
        The posterior probability that a followed state has vanished or lost its stability by then.
    recovery_rate, recovery_rate_std : ndarray of shape (n,)
        How fast the slowest displacement from the followed states dies away, per unit of time, if
        they still exist. A fall towards zero is the early warning of a tipping point.
    """

    values: pd.Index
    state_names: list[str]
    fixed_points: list[list[FixedPoint]]
    bistability: Array
    tipping_probability: Array
    recovery_rate: Array
    recovery_rate_std: Array

    @property
    def tipping_point(self) -> Any:
        """The first value by which tipping is more likely than not, or None."""
        return self._reaching(0.5)

    def tipping_interval(self, level: float = 0.9) -> tuple[Any, Any]:
        """The values between which the system tips.

        Parameters
        ----------
        level : float, default=0.9
            The posterior probability of the interval.

        Returns
        -------
        first, last : values or None
            None for an end that lies past the last value.
        """
        early, late = tails(level)
        return self._reaching(early, back=1), self._reaching(late)

    def to_frame(self) -> pd.DataFrame:
        """The probabilities and the recovery rate, with one row for each value.

        Returns
        -------
        table : DataFrame
        """
        names = "bistability", "tipping_probability", "recovery_rate", "recovery_rate_std"
        return pd.DataFrame({name: getattr(self, name) for name in names}, self.values)

    def _reaching(self, probability: float, back: int = 0) -> Any:
        reached = np.flatnonzero(self.tipping_probability >= probability)
        return self.values[max(reached[0] - back, 0)] if len(reached) else None

    def __repr__(self) -> str:
        def show(value: Any) -> str:
            text = f"{value:.4g}" if isinstance(value, float) else str(value)
            return text.removesuffix(" 00:00:00")

        name, risk = self.values.name, self.tipping_probability[-1]
        head = f"BifurcationDiagram along {name}, {show(self.values[0])} to {show(self.values[-1])}"
        if np.isnan(self.recovery_rate[0]) and not risk:
            return f"{head}\nThere is no stable state to follow at the start."
        lines = [head, f"Probability of tipping on the way: {risk:.0%}"]
        if self.tipping_point is not None:
            first, last = self.tipping_interval()
            lines.append(
                f"Tipping point at {name} = {show(self.tipping_point)} (90% interval: "
                f"{show(first)} to {'past the end' if last is None else show(last)})"
            )
        return "\n".join(lines)
