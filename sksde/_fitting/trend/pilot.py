"""A robust regression of the steps between values, which sizes the model and centres its prior."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.fft import rfft

from ..._model.trend.channels import POWERS, Channels
from ..._model.trend.parts import DRIFT, Rows
from ..._numerics.arrays import Array
from ..._numerics.blocks import diagonal


class Pilot(NamedTuple):
    """Each (channels, scales, ...). Sizes are in the unit."""

    unit: Array  # the size of a step that the drift, the seasons and the controls do not explain
    drift: Array
    seasons: Array  # the standard deviation of each
    seasonal: Array  # the log likelihood that they gain, less what chance would give them
    controls: Array  # the size of each effect
    trending: Array  # the share of what seasons and controls leave that a straight line explains
    cycle: Array  # the likeliest period, in steps


def run_pilot(channels: Channels, rows: Rows, owner: Array, series: Array) -> Pilot:
    z = channels.warp(series[:, None], POWERS[:, None])[0]
    floors = channels.resolution / channels.width / np.sqrt(12)
    found = [_regress(rows, owner, *each) for each in zip(z, floors, strict=True)]
    return Pilot(*map(np.array, zip(*found, strict=True)))


def _regress(rows: Rows, owner: Array, z: Array, floor: float) -> tuple[Array, ...]:
    layout, seen = rows.layout, np.flatnonzero(~np.isnan(z[0]))
    linked = owner[seen[1:]] == owner[seen[:-1]]
    earlier, later = seen[:-1][linked], seen[1:][linked]
    design, steps = differences(rows, earlier, later, z)
    raw = np.maximum(_size(steps), floor)

    # The weights start from the size of a step itself, so that a gross error never has its say.
    residuals, limit = steps, gross_limit(steps)
    for _ in range(5):
        weighted = design / np.maximum(np.abs(residuals) / limit, 1)[:, None] ** 2
        gram = ridged(weighted @ design.T)
        effects = np.linalg.solve(gram, weighted @ steps[..., None])[..., 0]
        residuals = steps - effects @ design
        if (np.abs(residuals) <= limit).all() and (np.abs(steps) <= limit).all():
            break
    dof = max(len(later) - len(design) + 1, 0)
    unit = _size(residuals) * np.sqrt(len(later) / max(dof, 1))
    unit = np.maximum(unit, np.maximum(raw * max((1 + dof) ** -2.0, 1e-4), floor))
    effects /= unit[:, None]

    # What chance alone would give a season is taken off it.
    powers = effects**2 * diagonal(gram)
    group = layout.groups[DRIFT:] == 1 + np.arange(len(layout.periods))[:, None]
    real = (1 - group.sum(1) / (powers @ group.T + 1e-9)).clip(0.02)
    seasons = np.sqrt(real * (effects**2 @ group.T) / 2) + 0.01
    controls = np.abs(effects[:, layout.seasonal.stop - DRIFT :])
    cycle = _likeliest_cycle(
        rows, owner[later], later, np.where(np.abs(residuals) < limit, residuals, 0)
    )
    adjusted = z[:, seen] - effects[:, 1:] * unit[:, None] @ rows.design(seen)[DRIFT + 1 :]
    trending = _trending(adjusted, rows.ages[seen], owner[seen])
    seasonal = (powers @ group.T - group.sum(1)).clip(0).sum(1) / 2
    return unit, np.abs(effects[:, 0]), seasons, seasonal, controls, trending, cycle


def _trending(values: Array, ages: Array, owner: Array) -> Array:
    """The squared correlation of (any, n) with time within the sequences, less the extremes."""
    ordered, n = np.sort(values), len(owner) // 20
    both = np.r_[[ages], values.clip(ordered[:, [n]], ordered[:, [-1 - n]]) if n else values]
    both -= np.array([np.bincount(owner, row)[owner] for row in both]) / np.bincount(owner)[owner]
    squares = (both**2).sum(1) + 1e-100
    return (both[1:] @ both[0]) ** 2 / squares[0] / squares[1:]


def differences(rows: Rows, earlier: Array, later: Array, z: Array) -> tuple[Array, Array]:
    """Of the loadings from the drift's on, and of ``z``, weighed as for a random walk."""
    design = rows.design(np.arange(len(rows.times)))[DRIFT:]
    std = np.sqrt(np.maximum(rows.times[later] - rows.times[earlier], 1))
    return (design[:, later] - design[:, earlier]) / std, (z[:, later] - z[:, earlier]) / std


def ridged(gram: Array) -> Array:
    own = diagonal(gram)
    own += 1e-5 * own + 1e-6
    return gram


def gross_limit(steps: Array) -> Array:
    """Six times the median size of those that are not zero, along the last axis."""
    sizes = np.sort(np.abs(np.c_[np.zeros(len(steps)), steps]), axis=1)
    middle = sizes.shape[1] - 1 - np.count_nonzero(sizes, axis=1) // 2
    return 6 * np.take_along_axis(sizes, middle[:, None], 1) + 1e-100


def _size(steps: Array) -> Array:
    """The root mean square, in which a gross step counts the less, the larger it is."""
    squares = (steps / np.maximum(np.abs(steps) / gross_limit(steps), 1) ** 2) ** 2
    return np.sqrt(squares.sum(1) / max(steps.shape[1], 1))


def periodogram(rows: Rows, owner: Array, at: Array, steps: Array) -> Array:
    """Of steps (any, n) that lead to the rows ``at``, summed over sequences, from 0 to Nyquist."""
    back = np.rint(rows.ends.last[owner] - rows.times[at]).astype(int)
    near = back < 8 * len(at)
    size = 2 ** int(np.log2(back[near].max(initial=0) + 16) + 2)
    near &= owner < max(1, 2**17 // size) + owner[:1]  # as many sequences as are cheap
    sequences, place = np.unique(owner[near], return_inverse=True)
    grid = np.zeros((len(steps), len(sequences), size))
    grid[:, place, back[near]] = steps[:, near]
    return (np.abs(rfft(grid)) ** 2).sum(1)


def _likeliest_cycle(rows: Rows, owner: Array, at: Array, steps: Array) -> Array:
    """The peak of a spectrum that is halfway between the values' and the steps'."""
    power = periodogram(rows, owner, at, steps)
    turns = np.linspace(0, 0.5, power.shape[1])
    usable = slice(8, int(0.7 * len(turns)))  # from about half the span down to three steps
    return 1 / turns[usable][(power[:, usable] / np.sin(np.pi * turns[usable])).argmax(1)]
