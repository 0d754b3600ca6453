"""Whether a path reached a region within a step, and when, given the states at the step's ends.

Between them a path is a Brownian bridge. Positions are (n, positions) in standard units, and
``spread`` is the covariance that they gain in the step. A result is the share of the step that had
passed, or infinity.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..._numerics.arrays import Array
from ..._numerics.blocks import symmetric_root

Region = Callable[[Array], Array]

_PARTS = 16  # into which a step of several states is cut
# A random walk with unit steps, seen as far as this times |N(0, 1)| to each side of each state, has
# the mean maximum of the Brownian motion through those states.
PROBE = 0.565


@dataclass(frozen=True)
class Interval:
    """One state, which is free between two ends. Both the chance and the time are exact."""

    ends: Array  # the nearest points of the region below and above the start

    @classmethod
    def around(cls, start: float, region: Region) -> Interval:
        ends = []
        for side in -1, 1:
            grid = start + side * np.sinh(np.linspace(0, 14, 100_000))
            if not region(grid[:, None]).any():
                ends.append(side * np.inf)
                continue
            for _ in range(2):
                first = max(1, int(region(grid[:, None]).argmax()))
                grid = np.linspace(grid[first - 1], grid[first], 1000)
            ends.append(grid[-1])
        return cls(np.array(ends))

    def __call__(
        self, before: Array, after: Array, spread: Array, rng: np.random.Generator
    ) -> Array:
        shares, variance = np.full(len(before), np.inf), spread[:, 0, 0].clip(1e-30)
        for side, end in zip((-1, 1), self.ends, strict=True):
            if np.isinf(end):
                continue
            near, far = side * (end - before[:, 0]), side * (end - after[:, 0])
            hit = (near > 0) & (2 * near * far < variance * rng.standard_exponential(len(near)))
            near, far = near[hit], np.abs(far[hit]).clip(1e-6 * near[hit])
            # The time before the crossing over that after it is inverse Gaussian.
            odds = rng.wald(near / far, near**2 / variance[hit]).clip(0)
            shares[hit] = np.minimum(shares[hit], odds / (1 + odds))
        return shares


@dataclass(frozen=True)
class Probed:
    """A region of any shape. The bridge is drawn at several points, and each is seen a little to
    both sides, which makes up on average for what lies between them, whichever way a face looks."""

    region: Region

    def __call__(
        self, before: Array, after: Array, spread: Array, rng: np.random.Generator
    ) -> Array:
        (n, d), shares = before.shape, np.arange(1, _PARTS + 1)[:, None] / _PARTS
        before, after = before.T[:, None], after.T[:, None]
        points = before + shares * (after - before)  # (positions, parts, n)
        if spread.any():
            same = not np.ptp(spread, axis=0).any()
            root = symmetric_root(spread[:1] if same else spread) / np.sqrt(_PARTS)
            normal = rng.standard_normal((d, 2, _PARTS, n), np.float32)
            kicks = (
                np.tensordot(root[0], normal, 1)
                if same
                else np.einsum("nij,jskn->iskn", root, normal)
            )
            walk, probes = kicks[:, 0].cumsum(1), PROBE * kicks[:, 1]
            points += walk - shares * walk[:, -1:]
            inside = self._holds(points + probes) | self._holds(points - probes)
            inside[-1] |= self._holds(after)[0]
        else:
            inside = self._holds(points)
        return np.where(inside.any(0), (inside.argmax(0) + 0.5) / _PARTS, np.inf)

    def _holds(self, points: Array) -> Array:
        return self.region(points.reshape(len(points), -1).T).reshape(points.shape[1:])
