"""Columns that are angles: arithmetic on the circle, for arrays with the columns last."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from .arrays import Array


def arc(difference: Array, turn: Array | float) -> Array:
    """The difference the short way round. Where the turn is zero, it is left as it is."""
    return difference - turn * np.round(difference / np.where(turn, turn, np.inf))


@dataclass(frozen=True)
class Angles:
    """By column: a full turn, and the least value as the user writes it. Others are untouched."""

    turns: dict[int, float] = field(default_factory=dict)
    lows: dict[int, float] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.turns)

    def renumbered(self, new: dict[int, int]) -> Angles:
        return Angles(*({new[j]: own[j] for j in own} for own in (self.turns, self.lows)))

    def wrapped(self, values: Array) -> Array:
        """Within the user's own range."""
        # A second remainder, since that of a tiny negative number rounds to the turn itself.
        return self._changed(
            values, lambda j, turn: self.lows[j] + (values[..., j] - self.lows[j]) % turn % turn
        )

    def nearest(self, values: Array, to: Array) -> Array:
        """The same angles, each within half a turn of ``to``."""
        return self._changed(
            values, lambda j, turn: to[..., j] + arc(values[..., j] - to[..., j], turn)
        )

    def on_circles(self, values: Array) -> Array:
        """The other columns, and then the cosine and the sine of each angle."""
        phases = values[..., list(self.turns)] * 2 * np.pi / np.array([*self.turns.values()])
        others = np.delete(values, list(self.turns), axis=-1)
        return np.concatenate([others, np.cos(phases), np.sin(phases)], axis=-1)

    def resultant(self, values: Array) -> Array:
        """The mean unit vector along axis 0, as a complex number; 0 for other columns."""
        resultant = np.zeros(values.shape[1:], complex)
        for j, turn in self.turns.items():
            resultant[..., j] = np.exp(2j * np.pi / turn * values[..., j]).mean(0)
        return resultant

    def direction(self, resultant: Array, others: Array) -> Array:
        """The circular mean, wrapped, beside the ``others`` for the other columns."""
        radians = np.angle(resultant)
        return self.wrapped(
            self._changed(others, lambda j, turn: radians[..., j] * turn / (2 * np.pi))
        )

    def spread(self, resultant: Array, others: Array) -> Array:
        """The circular standard deviation, but no more than that of a uniform angle."""
        variance = np.minimum(-2 * np.log(np.abs(resultant).clip(1e-300, 1)), np.pi**2 / 3)
        return self._changed(
            others, lambda j, turn: np.sqrt(variance[..., j] + 0) * turn / (2 * np.pi)
        )

    def mean(self, draws: Array) -> Array:
        return self.direction(self.resultant(draws), draws.mean(0)) if self else draws.mean(0)

    def std(self, draws: Array) -> Array:
        return self.spread(self.resultant(draws), draws.std(0)) if self else draws.std(0)

    def gathered(self, draws: Array) -> Array:
        """Within half a turn of their mean, so that they can be put in order."""
        return self.nearest(draws, self.mean(draws)) if self else draws

    def _changed(self, values: Array, change: Callable[[int, float], Array]) -> Array:
        changed = values.astype(float) if self else values
        for j, turn in self.turns.items():
            changed[..., j] = change(j, turn)
        return changed
