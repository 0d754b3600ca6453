"""Euler–Maruyama steps of an Itô equation, for many paths and sequences at once."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .arrays import Array
from .dynamics import Field
from .sequences import Sequences

BOUND = 1e9  # standard deviations at which a path that explodes is held
_SLACK = 1e-6  # so that rounding in the times cannot add a step


@dataclass(frozen=True)
class Steps:
    """Steps of several sequences side by side. One that has ended takes steps of length zero."""

    times: Array  # (steps, sequences), where each step starts
    lengths: Array  # (steps, sequences)
    controls: Array  # (steps, sequences, controls)


@dataclass(frozen=True)
class Schedule:
    """Equal steps across the gap before each row of several sequences."""

    origins: Array  # (rows,) the time at which each gap starts
    gaps: Array  # (rows,)
    controls: Array  # (rows, controls), held across each gap
    edges: Array  # (rows + 1,) the number of steps in all earlier gaps
    offsets: Array  # (sequences + 1,)

    @classmethod
    def of(cls, times: Array, controls: Array, rows: Sequences, max_step: float) -> Schedule:
        """From one start time and one row of controls per sequence, on through ``rows``."""
        filled = rows.lengths > 0
        first = rows.offsets[:-1][filled]
        origins, held = np.empty(len(rows.times)), np.empty(rows.controls.shape)
        origins[1:], held[1:] = rows.times[:-1], rows.controls[:-1]
        origins[first], held[first] = times[filled], controls[filled]
        gaps = rows.times - origins
        counts = np.maximum(np.ceil(gaps / max_step - _SLACK), gaps > 0)
        # Counts stay floats, which cannot overflow however far off a time is.
        return cls(origins, gaps, held, np.concatenate([[0], counts.cumsum()]), rows.offsets)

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
        return Steps(times, length * running, self.controls[row])


def integrate(field: Field, start: Array, steps: Steps, noise: Array, corrector: bool) -> Array:
    """States before the first step and after each one, (steps + 1, paths, sequences, states).

    A step is ``x + h f(x) + G(x) dW``. The corrector replaces ``f(x)`` by its average with ``f`` at
    the end of that step: second order for an ODE, and still Itô. ``start`` is (paths, sequences,
    states) and sets the precision. ``noise`` is standard normal, one such array per step.
    """
    lengths = spread_lengths(steps, start)
    halves, increments = lengths / 2, noise * np.sqrt(lengths)[:, None]
    ends = steps.times + steps.lengths
    states = np.empty((len(lengths) + 1, *start.shape), start.dtype)
    states[0] = start
    with np.errstate(all="ignore"):
        for k, (t, u) in enumerate(zip(steps.times, steps.controls, strict=True)):
            x, new = states[k], states[k + 1]
            slope = field.drift(x, t, u)
            np.add(x + field.kick(x, t, u, increments[k]), lengths[k] * slope, out=new)
            if corrector:
                new += halves[k] * (field.drift(new, ends[k], u) - slope)
            if not np.vdot(new, new) < BOUND**2:
                new[:] = np.where(np.isnan(new), x, new.clip(-BOUND, BOUND))
    return states


def spread_lengths(steps: Steps, like: Array) -> Array:
    """Step lengths as (steps, sequences, states): NumPy broadcasts a short last axis slowly."""
    return steps.lengths.astype(like.dtype)[..., None].repeat(like.shape[-1], axis=-1)
