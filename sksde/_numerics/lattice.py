"""Rows at any times, placed among nodes that are one step apart."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solveh_banded

from .arrays import Array
from .sequences import Sequences

LONGEST_GAP = 2000  # steps; a longer gap between two rows is crossed in this many


@dataclass(frozen=True)
class Lattice:
    """A row lies at ``share`` of the way from the node before its own to its own.

    A node has the mean of the values in the step before it, and of the controls in the step after.
    """

    nodes: Sequences  # their times are their own numbers
    node: Array  # (rows,)
    share: Array  # (rows,) in (0, 1]
    counts: Array  # (nodes, columns) of the values in each mean
    shares: Array  # (nodes, columns) the mean share of those values

    @classmethod
    def of(cls, data: Sequences, step: float, anchors: Array) -> Lattice:
        """One row of each sequence, given by ``anchors``, lies on a node."""
        owner, first = data.owner, data.offsets[:-1]
        gaps = np.diff(data.times, prepend=0) * (data.position > 0) / step
        skipped = np.cumsum(np.floor(gaps - LONGEST_GAP).clip(0))
        at = anchors[owner]
        # Rounding keeps a regular row on its node, in whatever units the times are.
        place = ((data.times - data.times[at]) / step - (skipped - skipped[at])).round(4)
        own = np.ceil(place).astype(int)
        offsets = np.append(0, np.cumsum(own[data.offsets[1:] - 1] - own[first] + 1))
        node, share = own + (offsets[:-1] - own[first])[owner], 1 + place - own

        n, seen = offsets[-1], ~np.isnan(data.values)
        counts = _sums(node, seen, n)
        with np.errstate(invalid="ignore"):
            values = _sums(node, np.nan_to_num(data.values), n) / counts
        shares = _sums(node, seen * share[:, None], n) / counts.clip(1)
        knots = np.append(np.maximum(node + share - 1, offsets[owner]), n)
        areas = np.cumsum(np.diff(knots)[:, None] * data.controls, axis=0)
        controls = np.empty((n, areas.shape[1]))
        for j, area in enumerate(areas.T):
            controls[:, j] = np.diff(np.interp(np.arange(n + 1), knots, np.append(0, area)))
        return cls(Sequences(np.arange(n), values, controls, offsets), node, share, counts, shares)

    @property
    def earlier(self) -> Array:
        """The node before each row's own; at a sequence's start, its own."""
        return self.node - (self.nodes.position[self.node] > 0)

    def at_rows(self, path: Array) -> Array:
        """Interpolate ``path``, which is (nodes, columns)."""
        share = self.share[:, None]
        return share * path[self.node] + (1 - share) * path[self.earlier]

    def path_through(self, values: Array) -> tuple[Array, Array]:
        """The broken line nearest to the rows' ``values``, and how many rows hold each node.

        It passes through regular rows, and runs straight across gaps.
        """
        n, linked = len(self.counts), self.nodes.remaining > 0
        seen, share = ~np.isnan(values), self.share[:, None]
        share = np.where((self.earlier == self.node)[:, None], 1, share)

        def spread(later: Array, earlier: Array) -> Array:
            return _sums(self.node, later, n) + _sums(self.earlier, earlier, n)

        filled = np.nan_to_num(values)
        own = spread(seen * share**2, seen * (1 - share) ** 2)
        across = _sums(self.earlier, seen * share * (1 - share), n)
        right = spread(filled * share, filled * (1 - share))
        # Rows between nodes leave a zigzag undetermined, so they need a stiffer line.
        stiffness = linked * (1e-6 + np.mean(share * (1 - share)))
        own += (stiffness + np.roll(stiffness, 1))[:, None] + 1e-12
        path = [
            solveh_banded([own[:, j], across[:, j] - stiffness], right[:, j], lower=True)
            for j in range(values.shape[1])
        ]
        return np.column_stack(path), spread(seen * share, seen * (1 - share))


def _sums(index: Array, terms: Array, n: int) -> Array:
    return np.column_stack([np.bincount(index, column, n) for column in terms.T]).astype(float)
