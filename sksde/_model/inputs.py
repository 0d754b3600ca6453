"""The columns that a learned drift or diffusion is a function of."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from .._numerics.angles import arc
from .._numerics.arrays import Array

N_HARMONICS = 3


@dataclass(frozen=True)
class Inputs:
    """States, controls, then time and seasons if they count."""

    n_states: int  # the leading ones, which move
    n_controls: int
    timed: bool
    frequency: float  # of the season, in radians; zero if there is none
    turns: dict[int, float] = field(default_factory=dict)  # of the states that are angles

    @property
    def time_column(self) -> int:
        return self.n_states + self.n_controls

    @property
    def plain_variables(self) -> list[int]:
        """The states and controls that are no angles."""
        return [j for j in range(self.time_column) if j not in self.turns]

    @property
    def season_columns(self) -> range:
        """Cosine and sine of each harmonic in turn."""
        start = self.time_column + self.timed
        return range(start, start + (2 * N_HARMONICS if self.frequency else 0))

    @property
    def size(self) -> int:
        return self.season_columns.stop

    def __call__(self, x: Array, t: Array, u: Array) -> Array:
        """(columns, points), for ``x`` (..., n, states), ``t`` (n,) and ``u`` (n, controls)."""
        seasons = self.season_columns
        columns = np.empty((seasons.stop, x.size // x.shape[-1]), x.dtype)
        columns[: self.n_states] = x.reshape(-1, x.shape[-1]).T[: self.n_states]
        for j, turn in self.turns.items():
            columns[j] = arc(columns[j], turn)
        if seasons.stop > self.n_states and len(t):
            known = columns.reshape(seasons.stop, -1, len(t))
            known[self.n_states : self.time_column] = u.T[:, None]
            if self.timed:
                known[self.time_column] = t
            if seasons:
                phases = self.frequency * np.arange(1, N_HARMONICS + 1)[:, None, None] * t
                known[seasons.start :: 2], known[seasons.start + 1 :: 2] = (
                    np.cos(phases),
                    np.sin(phases),
                )
        return columns
