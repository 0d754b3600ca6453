"""The forecasts that hidden states are judged by."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._numerics.arrays import Array
from ..._numerics.sequences import Sequences
from ..._prediction.hidden import Hidden
from .record import evenly

_N_ORIGINS, _N_ROWS = 48, 20_000


class Windows(NamedTuple):
    """Rows ``origins[i]:stops[i]`` are forecast from rows ``firsts[i]:origins[i]``."""

    firsts: Array
    origins: Array
    stops: Array

    @classmethod
    def of(cls, data: Sequences, step: float, unseen: int, reach: int, horizon: int) -> Windows:
        """From row ``unseen`` on, ``reach`` steps back and ``horizon`` steps ahead."""
        origins = np.flatnonzero(np.roll(data.has_values, 1) & (data.position > 0))
        origins = evenly(origins[origins >= min(unseen, origins[-1])], _N_ORIGINS)
        elapsed = data.elapsed / step
        now, owner = elapsed[origins - 1], data.owner[origins]
        firsts = np.searchsorted(elapsed, now - reach - 0.3).clip(data.offsets[owner])
        stops = np.searchsorted(elapsed, now + horizon + 0.3)
        stops = stops.clip(origins + 1, data.offsets[owner + 1])
        return cls(firsts, origins, stops).at_most(max(8, int(_N_ROWS / np.mean(stops - origins))))

    def at_most(self, n: int) -> Windows:
        return Windows(*(evenly(own, n) for own in self))

    def among(self, rows: Array) -> Windows:
        """With row ``k`` renumbered ``rows[k]``."""
        return Windows(rows[self.firsts], rows[self.origins], rows[self.stops - 1] + 1)


class HeldOut(NamedTuple):
    model: Hidden  # as it was before it was trained on the rows that the windows forecast
    windows: Windows
