"""The training data on evenly spaced nodes, and the windows that are cut from them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..._inference.spikes import spikes_in
from ..._model.memory import Extent, Memory
from ..._model.rate import typical_rate
from ..._model.scale import Scale, moments
from ..._numerics.arrays import Array
from ..._numerics.lattice import Lattice
from ..._numerics.sequences import Sequences
from ..._prediction.hidden import Frame

_FINEST = 0.15  # radians of the data's own rate in a step; rows that are closer are averaged
_BREAK = 50  # steps between two rows after which a sequence starts afresh
_STRETCH, _N_STRETCHES = 3000, 8  # nodes that are kept of long data


def standard_units(data: Sequences) -> tuple[Frame, Sequences]:
    """Units that suit ``data``, with no step yet, and the data in them without their codes."""
    codes = spikes_in(data.values, data.position == 0, only_codes=True)
    data = replace(data, values=np.where(codes, np.nan, data.values))
    (mean, std), kept = moments(data.controls), np.flatnonzero(np.ptp(data.controls, axis=0))
    # Like the columns, the controls take an order of their own.
    sizes = np.abs((data.controls - mean) / std)[:, kept]
    kept = kept[
        np.lexsort(
            [np.round(own, 9) for own in (np.linspace(0, 1, len(sizes)) @ sizes, sizes.mean(0))]
        )
    ]
    frame = Frame(Scale.of(data.values, {}, ()), Scale(mean, np.diag(std)[kept], kept), 1.0)
    data = frame.standardise(data)
    # Training magnifies differences in the last digits, which other units would bring.
    values, controls = (
        own.astype(np.float32).astype(float) for own in (data.values, data.controls)
    )
    return frame, replace(data, values=values, controls=controls)


def step_of(data: Sequences) -> float:
    """The usual gap between values, or several of them where many rows lie very close."""
    data = data.select(data.has_values).without_empty()
    if not len(gaps := data.gaps()):
        return 1.0
    # Regular rows of which many are missing still have their shortest gap most often.
    short = np.quantile(gaps, 0.15, method="lower")
    gap = short if np.mean(np.abs(gaps / short - 1) < 1e-3) > 0.15 else np.median(gaps)
    near = gaps[np.abs(gaps / gap - 1) < 0.2]
    gap = near.mean() if len(near) else gap
    return float(gap * max(1, int(min(_FINEST / (typical_rate(data) * gap), len(gaps) / 1000))))


class Trials(NamedTuple):
    """Forecasts to be made from the states at some nodes. Arrays are (leads, trials, ...)."""

    starts: Array  # (trials, states)
    controls: Array
    values: Array
    weights: Array  # of each value: zero in gaps and past the end of a sequence
    nodes: Array


@dataclass(frozen=True)
class Record:
    nodes: Sequences  # with no gaps
    seen: Array  # (nodes, columns) from 0 to 1, how firmly rows hold each value
    scatter: Array  # (columns,) variance of the rows about the line through the nodes

    @classmethod
    def of(cls, lattice: Lattice, values: Array) -> Record:
        path, seen = lattice.path_through(values)
        squares = (values - lattice.at_rows(path)) ** 2
        scatter = np.nansum(squares, axis=0) / np.sum(~np.isnan(squares), axis=0).clip(1)
        return cls(replace(lattice.nodes, values=path), seen.clip(max=1), scatter)

    def __len__(self) -> int:
        return len(self.seen)

    @cached_property
    def typical_length(self) -> int:
        """Of the sequence that a node is in."""
        return int(np.median(self.nodes.lengths[self.nodes.owner]))

    @cached_property
    def extent(self) -> Extent:
        return Extent.of(self.nodes.values, self.nodes.controls, np.zeros(1, int))

    @cached_property
    def cut(self) -> int:
        """The first of the nodes that are held out: those with the last quarter of the values."""
        total = np.cumsum(self.seen.sum(1))
        return int(np.searchsorted(total, 0.75 * total[-1]))

    def origins(self, warm_up: float) -> Array:
        """Nodes that follow a value. One that was interpolated would give the future away."""
        before = np.roll(self.seen.mean(1), 1)
        firm = before >= 0.7 * np.median(before[before > 0]) if before.any() else False
        skipped = max(1, min(warm_up, self.typical_length // 20 + 1))
        return np.flatnonzero(firm & (self.nodes.position >= skipped))

    def trials(self, states: Array, origins: Array, length: int, stop: int | None = None) -> Trials:
        """``length`` steps from each of the ``origins``, counting no node from ``stop`` on."""
        last = np.minimum(origins + self.nodes.remaining[origins], (stop or len(self)) - 1)
        wanted = origins + np.arange(length)[:, None]
        at = np.minimum(wanted, last)
        weights = self.seen[at] * (wanted <= last)[..., None]
        return Trials(states[origins], self.nodes.controls[at], self.nodes.values[at], weights, at)

    def fits(self, memory: Memory) -> bool:
        """Whether the sequences are long enough to fill it."""
        return memory.span < self.typical_length / 2 and 4 * memory.size < self.seen.mean(1).sum()


def stretches(data: Sequences, step: float) -> tuple[Sequences, Array]:
    """The rows to train on, with their numbers. A sequence starts afresh after a long gap.

    Long data keep evenly spaced stretches, of which the last ends with them.
    """
    gaps = np.diff(data.times, prepend=0) / step
    fresh = (data.position == 0) | (gaps > _BREAK)
    elapsed = np.cumsum(np.where(fresh, 1, gaps))
    back = (elapsed[-1] - elapsed).round(2)
    rows = np.flatnonzero(back % max(_STRETCH, back[0] // _N_STRETCHES + 1) < _STRETCH)
    firsts = np.flatnonzero(fresh[rows] | (np.diff(rows, prepend=-2) > 1))
    return data.take(rows, np.append(firsts, len(rows))), rows


def evenly(items: Array, n: int) -> Array:
    """At most ``n`` of them."""
    return items[np.linspace(0, len(items) - 1, min(n, len(items))).round().astype(int)]
