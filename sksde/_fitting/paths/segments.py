"""Windows of the data to simulate through, in folds that share no row."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..._inference.filtering import Filter
from ..._inference.grid import Grid
from ..._inference.smoothing import Smoothed
from ..._numerics.arrays import Array
from ..._numerics.integrator import Steps
from ..._numerics.sequences import Sequences
from ..evidence import Fit

N_FOLDS = 3
_STEP = 0.25  # the longest, in radians of the data's own rate
_HORIZON = 11.0  # in the same unit
_LONGEST = 80


@dataclass(frozen=True)
class Segments:
    """A grid with one integrator step per link, cut into segments that no window leaves."""

    grid: Grid
    states: Array  # at the grid's rows, given only the data up to each
    sources: Array  # each row's node in the grid of the fit
    max_step: float

    @classmethod
    def of(cls, fit: Fit, *, coloured: bool = False) -> Segments:
        """Under ``coloured`` noise the drift is kept smooth, so longer steps will do."""
        grid, step = fit.trajectory.grid, _STEP if coloured else min(_STEP, 2 * fit.model.max_step)
        # Smoothed starts would know the future that they are asked to forecast.
        states = Filter(Smoothed(fit.model, fit.trajectory)).mean
        rows, stretch = grid.rows, grid.stretch[grid.rows] + 1
        # Rows much closer than a step would spend the horizon on a short time.
        gaps = np.diff(grid.times[rows])[np.diff(stretch) == 0]
        gap = np.median(gaps) if len(gaps) else step
        keep = np.arange(len(rows)) % max(1, int(step / gap + 1e-6)) == 0
        keep[1:] |= (np.diff(stretch) != 0) | np.diff(grid.controls[rows], axis=0).any(1)
        rows, stretch = rows[keep], stretch[keep]
        edges = np.flatnonzero(np.diff(stretch, prepend=0, append=0))
        pieces = (np.diff(edges) * N_FOLDS / len(rows)).round().clip(1).astype(int)
        offsets = [
            np.linspace(start, stop, n, endpoint=False).astype(int)
            for start, stop, n in zip(edges[:-1], edges[1:], pieces, strict=True)
        ]
        cuts = np.unique(np.append(np.concatenate(offsets), len(rows)))
        inflation = fit.trajectory.inflation
        values = (
            grid.values if inflation is None else np.where(inflation.values, np.nan, grid.values)
        )
        cut = Sequences(grid.times[rows], values[rows], grid.controls[rows], cuts)
        return cls(Grid.of(cut, step), states[rows], rows, step)

    @cached_property
    def ahead(self) -> Array:
        """How many steps follow each row in its segment."""
        ends = np.flatnonzero(np.append(~self.grid.linked[1:], True))
        return ends[np.searchsorted(ends, self.grid.rows)] - self.grid.rows

    @cached_property
    def starts(self) -> Array:
        """The rows from which a window may start."""
        return np.flatnonzero(self.ahead >= np.clip(self.horizon // 8, 1, 5))

    @cached_property
    def folds(self) -> Array:
        """The fold of each row. Longer segments go first, each to the fold with least in it."""
        segment = np.cumsum(self.grid.first[self.grid.rows]) - 1
        sizes, filled = (
            np.bincount(segment[self.starts], minlength=segment[-1] + 1),
            np.zeros(N_FOLDS),
        )
        fold = np.zeros(len(sizes), int)
        for i in np.argsort(-sizes, kind="stable"):
            fold[i] = filled.argmin()
            filled[fold[i]] += sizes[i]
        return fold[segment]

    def starts_in(self, fold: int) -> Array:
        return self.starts[self.folds[self.starts] == fold]

    @cached_property
    def horizon(self) -> int:
        """Steps in a full window."""
        steps = self.grid.steps[self.grid.linked]
        return (
            int(min(round(_HORIZON / steps.mean()), _LONGEST, self.ahead.max()))
            if len(steps)
            else 0
        )

    def points(self, rows: Array | slice) -> tuple[Array, Array, Array]:
        """States, times and controls at these rows."""
        nodes = self.grid.rows[rows]
        return self.states[rows], self.grid.times[nodes], self.grid.controls[nodes]

    def steps(self, rows: Array, n_steps: int) -> Steps:
        """The steps of the windows that start at these rows."""
        links, inside = self._links(rows, n_steps)
        grid = self.grid
        return Steps(grid.times[links], grid.steps[links + 1] * inside, grid.controls[links])

    def targets(self, rows: Array, n_steps: int) -> Array:
        """What was observed after each of those steps, (steps, windows, observed), or NaN."""
        links, inside = self._links(rows, n_steps)
        return np.where(inside[..., None], self.grid.values[links + 1], np.nan)

    def _links(self, rows: Array, n_steps: int) -> tuple[Array, Array]:
        count, ahead = np.arange(n_steps)[:, None], self.ahead[rows]
        return self.grid.rows[rows] + np.minimum(count, ahead - 1), count < ahead
