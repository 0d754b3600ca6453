"""The hidden states of a channel, how they move, and how a row sees them.

    z(t) = h(t) · x(t) + noise        dx = -rates * x dt + dW

No state drives another, so the transition over any gap is one decay for each. Seasons and the
cycle turn in ``h`` instead. A fading slope is held as two states that take opposite kicks: the
``GOAL`` that the slope leads to, which itself fades slowly, and the ``SLOPE`` state, which is how
far short of that goal the series still is. Their sum is smooth.
Time is counted in typical steps between rows.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..._numerics.arrays import Array
from ..._numerics.sequences import Sequences

LEVEL, SLOPE, GOAL, DISTURBANCE, DRIFT = 0, 1, 2, 3, 6
FADING, CYCLE, SHARED = slice(1, 6), slice(4, 6), slice(7, None)


def draw_type(n_states: int) -> np.dtype:
    """One draw of a channel's parameters. Variances are multiples of the squared volatility."""
    return np.dtype(
        [
            ("scale", int),  # which of the powers
            ("unit", float),  # of the states, in z
            ("start", float, n_states),  # variance, which the fading states keep
            ("diffusion", float, n_states),  # variance that the others gain in a step
            ("rates", float, 5),  # of the fading states
            ("coupling", float),  # the covariance of the slope and its goal
            ("frequency", float),  # of the cycle, in radians
            ("noise", float),
            ("usual", float),  # squared volatility
            ("discount", float),  # of a squared error in the volatility, with each row
            ("dof", float),  # of the errors' Student t
            ("jumps", int),  # the state that jumps: the level or the disturbance
        ]
    )


def e_foldings(draws: Array, gaps: Array) -> Array:
    """(..., 5, n). The cap lets the decay over a whole block be undone without overflow."""
    return np.minimum(draws["rates"][..., None] * gaps[..., None, :], 10)


def step_covariance(draws: Array, gap: Array, decay: Array) -> tuple[Array, Array]:
    """What gaps (..., n) with decays (..., 5, n) add: variances, and the slope's with its goal."""
    variances = draws["diffusion"][..., None] * gap[..., None, :]
    variances[..., FADING, :] = draws["start"][..., FADING, None] * (1 - decay**2)
    return variances, draws["coupling"][..., None] * (1 - decay[..., 0, :] * decay[..., 1, :])


class Ends(NamedTuple):
    """What later rows need to know of each sequence's earlier ones. NaN before there are any."""

    first: Array  # time
    last: Array
    controls: Array  # (sequences, 2 * controls), as in `Rows`

    @classmethod
    def none(cls, layout: Layout, n: int) -> Ends:
        return cls(*(np.full(shape, np.nan) for shape in (n, n, (n, 2 * len(layout.baseline)))))


@dataclass(frozen=True)
class Layout:
    """The states after the first seven: a pair for each harmonic, and two for each control."""

    origin: float
    step: float
    periods: Array  # in steps, increasing
    season: Array  # that each harmonic belongs to
    harmonic: Array  # its number within that season
    baseline: Array  # of each control
    reach: Array  # how far each control strays from it

    @property
    def n_states(self) -> int:
        return SHARED.start + 2 * len(self.season) + 2 * len(self.baseline)

    @property
    def seasonal(self) -> slice:
        return slice(SHARED.start, SHARED.start + 2 * len(self.season))

    @cached_property
    def frequencies(self) -> Array:
        """In turns a step."""
        return self.harmonic / self.periods[self.season]

    @cached_property
    def shares(self) -> Array:
        """Of each harmonic in a flat spectrum. Even rows see half of one at their Nyquist limit."""
        return np.where(np.isclose(self.frequencies, 0.5), 0.5, 1)

    @property
    def groups(self) -> Array:
        """Each state's component: 0 for the trend, then seasons, controls and what passes."""
        n = len(self.periods)
        own = [0, 0, 0, n + 2, n + 2, n + 2, 0]
        return np.r_[own, 1 + self.season.repeat(2), np.full(2 * len(self.baseline), n + 1)]

    def peak(self, season: Array, loadings: Array) -> Array:
        """The change of states that lifts the phase seen by ``loadings`` by 1, and no other."""
        turns = self.frequencies * self.periods[season, None]
        weights = np.zeros_like(loadings)
        weights[:, LEVEL] = 0.5
        weights[:, self.seasonal] = (self.shares * np.isclose(turns, turns.round())).repeat(2, 1)
        return weights * loadings / (weights * loadings**2).sum(1, keepdims=True)


@dataclass(frozen=True)
class Rows:
    """Times and controls as the model reads them."""

    layout: Layout
    offsets: Array
    times: Array
    ages: Array  # since each sequence began
    controls: Array  # at each row's time, then as they were just before it
    ends: Ends

    @classmethod
    def of(cls, layout: Layout, data: Sequences, since: Ends | None = None) -> Rows:
        times, owner = (data.times - layout.origin) / layout.step, data.owner
        now, n = (data.controls - layout.baseline) / layout.reach, len(layout.baseline)
        first, last, held = map(np.copy, since or Ends.none(layout, len(data)))
        some = data.lengths > 0
        heads, tails = data.offsets[:-1][some], data.offsets[1:][some] - 1

        before = np.roll(now, 1, axis=0)
        is_replicate = (last[some] == times[heads])[:, None]
        carried = np.where(is_replicate, held[some, n:], held[some, :n])
        before[heads] = np.where(np.isnan(carried), now[heads], carried)
        is_new = (data.position == 0) | (times != np.roll(times, 1))
        controls = np.c_[now, before[np.maximum.accumulate(is_new * np.arange(len(times)))]]

        first[some], last[some] = np.fmin(first[some], times[heads]), times[tails]
        held[some] = controls[tails]
        ages = times - first[owner]
        return cls(layout, data.offsets, times, ages, controls, Ends(first, last, held))

    def design(self, rows: Array) -> Array:
        """``h`` at the given rows, (states, rows), but for the cycle."""
        design, seasonal = np.ones((self.layout.n_states, len(rows))), self.layout.seasonal
        angles = np.outer(2 * np.pi * self.layout.frequencies, self.times[rows])
        design[DRIFT] = self.ages[rows]
        design[seasonal][::2], design[seasonal][1::2] = np.cos(angles), np.sin(angles)
        design[seasonal.stop :] = self.controls[rows].T
        return design

    def loadings(self, rows: Array, frequency: Array) -> Array:
        """``h`` at rows (..., n) for cycles of the given frequencies (...), as (..., states, n)."""
        angles = frequency[..., None] * self.ages[rows]
        lowest = rows.min()
        is_used = np.bincount(rows.ravel() - lowest) > 0
        places = (np.cumsum(is_used) - 1)[np.broadcast_to(rows, angles.shape) - lowest]
        loadings = self.design(lowest + np.flatnonzero(is_used)).take(places, axis=1)
        loadings[CYCLE] = np.cos(angles), np.sin(angles)
        return np.moveaxis(loadings, 0, -2)
