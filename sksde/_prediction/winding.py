"""How many turns an angle makes between its rows, as far as the data alone can tell.

Between close rows it goes the short way round, once its local rate of turning is allowed for.
Across a gap it keeps that rate; but an angle that only ever swings stays within its swing.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from .._numerics.angles import arc
from .._numerics.arrays import Array
from .._numerics.sequences import Sequences

_TURN = 2 * np.pi
_CLOSE = 1.5  # typical gaps, within which two rows are close
_REACH = 5  # typical gaps to each side, over which the local rate is measured


@dataclass(frozen=True)
class Track:
    """The rows that show one angle, and the links from each to the next."""

    rows: Array
    radians: Array
    owner: Array
    gaps: Array  # (rows,) since the row before; NaN at the start of a sequence

    @classmethod
    def of(cls, data: Sequences, column: int, turn: float) -> Track:
        rows = np.flatnonzero(~np.isnan(data.values[:, column]))
        owner, gaps = data.owner[rows], np.diff(data.times[rows], prepend=np.nan)
        gaps[np.diff(owner, prepend=-1) > 0] = np.nan
        return cls(rows, data.values[rows, column] * _TURN / turn, owner, gaps)

    @property
    def starts(self) -> Array:
        """For each row, the first of its sequence."""
        return np.searchsorted(self.owner, self.owner)

    @property
    def steps(self) -> Array:
        return arc(np.diff(self.radians, prepend=0), _TURN)

    def totals(self, changes: Array) -> Array:
        """Running sums within each sequence, of changes at its links."""
        totals = np.cumsum(np.where(np.isnan(self.gaps), 0, changes))
        return totals - totals[self.starts]


@dataclass(frozen=True)
class Winding:
    """What the training data show of one angle, in radians."""

    column: int
    turn: float
    gap: float  # the typical one between its rows
    rate: float  # its mean rate of turning
    speed: float  # a high one
    centre: float = 0.0  # opposite the widest arc that it was never in
    swings: bool = False  # whether it never crossed that arc

    @classmethod
    def of(cls, data: Sequences, column: int, turn: float, low: float) -> Winding:
        track = Track.of(data, column, turn)
        if not (apart := track.gaps > 0).any():
            return cls(column, turn, np.inf, 0.0, 0.0)
        gap = float(np.median(track.gaps[apart]))
        close = apart & (track.gaps <= _CLOSE * gap)
        steps, mean_gap = track.steps[close], track.gaps[close].mean()
        rate, speed = np.angle(np.exp(1j * steps).sum()), np.quantile(np.abs(steps), 0.9)
        winding = cls(column, turn, gap, rate / mean_gap, speed / mean_gap)
        phase = winding._continuous_phase(track)
        visited = np.sort(phase % _TURN)
        empty = np.diff(visited, append=visited[0] + _TURN)
        low *= _TURN / turn
        centre = low + (visited[empty.argmax()] + empty.max() / 2 + np.pi - low) % _TURN
        crossings = np.diff(np.round((phase - centre) / _TURN), prepend=0)[close]
        return replace(winding, centre=centre, swings=not crossings.any())

    def unwrapped(self, data: Sequences) -> Sequences:
        """Each sequence starts within half a turn of the centre."""
        track, values = Track.of(data, self.column, self.turn), data.values.copy()
        if not len(track.rows):
            return data
        phase = self._continuous_phase(track)
        laps = np.round((phase - self.centre) / _TURN)
        undone = self.swings * (track.gaps > _CLOSE * self.gap) * np.diff(laps, prepend=0)
        phase -= _TURN * (laps[track.starts] + track.totals(undone))
        values[track.rows, self.column] += self.turn * np.round((phase - track.radians) / _TURN)
        return replace(data, values=values)

    def doubtful(self, track: Track) -> Array:
        """The rows of the track after a gap in which it could well have gone either way."""
        long = (track.gaps > _CLOSE * self.gap) & (track.gaps * self.speed > _TURN / 4)
        return np.flatnonzero(long)

    def _continuous_phase(self, track: Track) -> Array:
        """A continuous line through the angles, which no single wild one can send round a turn."""
        gaps, close = (
            np.nan_to_num(track.gaps),
            (track.gaps > 0) & (track.gaps <= _CLOSE * self.gap),
        )
        elapsed, reach = np.cumsum(gaps), np.maximum(gaps, _REACH * self.gap)
        first = np.searchsorted(elapsed, elapsed - gaps - reach).clip(track.starts)
        stop = np.searchsorted(elapsed, elapsed + reach).clip(
            max=np.searchsorted(track.owner, track.owner, "right")
        )
        sums = np.pad(
            np.cumsum(close * [np.exp(1j * track.steps), gaps, gaps > 0], 1), [(0, 0), (1, 0)]
        )
        resultant, duration, count = sums[:, stop] - sums[:, first]
        local = np.angle(resultant) * count.real / duration.real.clip(1e-300)
        expected = track.totals(gaps * np.where(count.real > 0.5, local, self.rate))
        rest = np.exp(1j * (track.radians - expected))
        # With each of its neighbours in its sequence, if they are close.
        near = track.gaps <= _CLOSE * self.gap
        pooled = rest + np.roll(rest, 1) * near + np.roll(rest * near, -1)
        return expected + np.unwrap(np.angle(pooled))
