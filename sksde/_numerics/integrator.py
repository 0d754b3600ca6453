"""Euler–Maruyama steps of an Itô equation, for many paths and sequences at once."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from .arrays import Array
from .sequences import Sequences

BOUND = 1e9  # standard deviations at which a path that explodes is held
RESTART = 32  # steps, so that paths are the same however they are cut into multiples of this
_SLACK = 1e-6  # so that rounding in the times cannot add a step

# One whole step of any length, from states, times, lengths, controls and standard normal numbers.
Leap = Callable[[Array, Array, Array, Array, Array], Array]


class Field(Protocol):
    """One equation per path. ``x`` is (paths, n, states), ``t`` (n,) and ``u`` (n, controls)."""

    def drift(self, x: Array, t: Array, u: Array, /) -> Array:
        """``f``, shaped like ``x``."""

    def kick(self, x: Array, t: Array, u: Array, increments: Array, /) -> Array:
        """``G dW`` for Brownian increments shaped like ``x``.

        Points that all paths share may come as (1, n, states), and increments that all points
        share as (paths, 1, states). The result then only broadcasts to (paths, n, states).
        """


@dataclass(frozen=True)
class Steps:
    """Steps of several sequences side by side. One that has ended takes steps of length zero."""

    times: Array  # (steps, sequences), where each step starts
    lengths: Array  # (steps, sequences)
    controls: Array  # (steps, sequences, controls)
    events: Array | None = None  # (steps, sequences, kinds), just before each step


@dataclass(frozen=True)
class Schedule:
    """Equal steps across the gap before each row of several sequences."""

    origins: Array  # (rows,) the time at which each gap starts
    gaps: Array  # (rows,)
    controls: Array  # (rows, controls), held across each gap
    events: Array  # (rows, kinds), at the start of each gap
    edges: Array  # (rows + 1,) the number of steps in all earlier gaps
    offsets: Array  # (sequences + 1,)

    @classmethod
    def of(cls, start: Sequences, rows: Sequences, max_step: float) -> Schedule:
        """From the one row that each sequence has in ``start``, on through ``rows``."""
        filled = rows.lengths > 0
        first = rows.offsets[:-1][filled]

        def before(name: str) -> Array:
            earlier = np.roll(getattr(rows, name), 1, axis=0).astype(float, copy=False)
            earlier[first] = getattr(start, name)[filled]
            return earlier

        origins, held, events = map(before, ("times", "controls", "events"))
        gaps = rows.times - origins
        counts = np.maximum(np.ceil(gaps / max_step - _SLACK), (gaps > 0) | events.any(1))
        # Counts stay floats, which cannot overflow however far off a time is.
        edges = np.concatenate([[0], counts.cumsum()])
        return cls(origins, gaps, held, events, edges, rows.offsets)

    @property
    def totals(self) -> Array:
        """The number of steps that each sequence takes."""
        return np.diff(self.edges[self.offsets])

    @property
    def arrivals(self) -> Array:
        """The number of steps that each row's sequence has taken on reaching it."""
        before = np.repeat(self.edges[self.offsets[:-1]], np.diff(self.offsets))
        return (self.edges[1:] - before).astype(int)

    def steps(self, sequences: Array, start: int, stop: int) -> Steps:
        """Steps ``start:stop`` of the given sequences."""
        number = self.edges[self.offsets[sequences]] + np.arange(start, stop)[:, None]
        end = self.edges[self.offsets[sequences + 1]]
        running, number = number < end, np.minimum(number, end - 1).clip(0)
        row = (np.searchsorted(self.edges, number, side="right") - 1).clip(max=len(self.gaps) - 1)
        length = self.gaps[row] / np.maximum(self.edges[row + 1] - self.edges[row], 1)
        times = self.origins[row] + length * (number - self.edges[row])
        events = self.events[row] * (running & (number == self.edges[row]))[..., None]
        return Steps(times, length * running, self.controls[row], events if events.any() else None)


def integrate(
    field: Field,
    start: Array,
    steps: Steps,
    noise: Array,
    corrector: bool,
    jumps: Array | None = None,
    impulses: tuple[Array, Array] | None = None,
    bounds: Array | None = None,
    leap: Leap | None = None,
    axes: tuple[int, int, int] = (0, 1, 2),
    multistep: bool = False,
) -> Array:
    """States before the first step and after each one, (steps + 1, paths, sequences, states).

    A step is ``x + h f(x) + G(x) dW``. The corrector replaces ``f(x)`` by its average with ``f`` at
    the end of that step: second order for an ODE, and still Itô. ``start`` is (paths, sequences,
    states) and sets the precision. ``noise`` is standard normal, one such array per step, and
    ``jumps`` are added to its kicks. ``impulses`` scale and then shift the states before each step.
    Paths are reflected at the ``bounds``, (2, states). A ``leap`` takes the place of the field.
    ``axes`` orders paths, sequences and states in memory, as suits the field.

    With ``multistep`` a step starts from the slope that the one before ended on, carried a quarter
    of a step further. That has the corrector's error at half its cost, but is stable only up to
    ``h |λ| = 2/3``, and needs a drift that nothing interrupts.
    """
    stored = np.empty((len(steps.times) + 1, *np.take(start.shape, axes)), start.dtype)
    states = stored.transpose(0, *np.argsort(axes) + 1)
    # NumPy is far faster with one number than with a short axis to broadcast.
    alike = (steps.lengths == steps.lengths[:, :1]).all()
    lengths = steps.lengths[:, 0].astype(start.dtype) if alike else spread_lengths(steps, start)
    halves, ends = lengths / 2, steps.times + steps.lengths
    roots = np.sqrt(lengths).reshape(len(lengths), 1, *lengths.shape[1:] or (1, 1))
    increments = np.multiply(noise, roots, out=np.empty_like(states[1:]))
    states[0] = slope = last = start
    reach = np.minimum(lengths[1:] / (4 * lengths[:-1] + 1e-300), 0.5) if multistep else lengths
    with np.errstate(all="ignore"):
        for k, (t, u) in enumerate(zip(steps.times, steps.controls, strict=True)):
            x, new = states[k], states[k + 1]
            if impulses is not None:
                x = x * impulses[0][k] + impulses[1][k]
            if leap is not None:
                new[:] = leap(x, t, steps.lengths[k], u, noise[k])
            else:
                if multistep and k % RESTART:
                    slope, guess = last, last + reach[k - 1] * (last - slope)
                else:
                    slope = guess = field.drift(x, t, u)
                np.add(x + field.kick(x, t, u, increments[k]), lengths[k] * guess, out=new)
            if jumps is not None:
                new += jumps[k]
            if corrector and leap is None:
                last = field.drift(new, ends[k], u)
                new += halves[k] * (last - slope if guess is slope else last + slope - 2 * guess)
            if bounds is not None:
                new.clip(*bounds, out=new)
            if not np.vdot(flat := new.ravel("K"), flat) < BOUND**2:
                new[:] = np.where(np.isnan(new), x, new.clip(-BOUND, BOUND))
    return states


def spread_lengths(steps: Steps, like: Array) -> Array:
    """Step lengths as (steps, sequences, states): NumPy broadcasts a short last axis slowly."""
    return steps.lengths.astype(like.dtype)[..., None].repeat(like.shape[-1], axis=-1)
