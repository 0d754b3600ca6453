"""What the rows on a lattice say under one autoregression, with gross errors left out."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .._model.memory import Member
from .._numerics.arrays import Array
from .._numerics.blocks import sandwich, symmetric_root
from .._numerics.lattice import Lattice
from .memory_filter import Filtered, Smoothed, Windows, windows_of
from .spikes import FAR

_WITNESSES = 4  # nodes after a surprise that tell a gross error from a jump


@dataclass(frozen=True)
class Posterior:
    """Given each sequence's nodes before its ``stop``."""

    member: Member
    lattice: Lattice
    stops: Array

    @classmethod
    def whole(cls, member: Member, lattice: Lattice) -> Posterior:
        return cls(member, lattice, lattice.nodes.offsets[1:])

    @property
    def _p(self) -> int:
        return len(self.member.white)

    def ahead(self) -> tuple[Array, Array, Array]:
        """Each row's mean and covariance given the earlier nodes, and which values were kept."""
        lattice, p, n = self.lattice, self._p, len(self.lattice.counts)
        mean, spread, kept = (
            np.empty((n, 2 * p)),
            np.empty((n, 2 * p, 2 * p)),
            np.empty((n, p), bool),
        )
        for filtered, own, at in self._passes(2 * p):
            mean[at], spread[at] = filtered.means[own], filtered.covariances[own][..., : 2 * p]
            kept[at] = ~np.isnan(filtered.windows.values[own])
        node, share = lattice.node, lattice.share[:, None, None]
        line = np.concatenate([share * np.eye(p), (1 - share) * np.eye(p)], axis=2)
        noise = self.member.row_noise(share) * np.eye(p)
        return (
            (line @ mean[node, :, None])[..., 0],
            sandwich(line, spread[node]) + noise,
            kept[node],
        )

    def path(self) -> tuple[Array, Array]:
        """Mean and variance at the nodes, without the noise of measurement."""
        mean, variance = np.empty((2, *self.lattice.counts.shape))
        for filtered, own, at in self._passes(2 * self._p):
            mean[at], variance[at] = (
                part[own] for part in self._path(filtered, filtered.smoothed())
            )
        return mean, variance + self.member.blur

    def states(self) -> tuple[Array, Array]:
        """Mean and variance of the filter's states at the nodes."""
        n = 2 * self._p + self.member.mean.memory.size
        mean, variance = np.empty((2, len(self.lattice.counts), n))
        for filtered, own, at in self._passes(n):
            smoothed = filtered.smoothed()
            mean[at], variance[at] = smoothed.mean[own], smoothed.variance[own]
        return mean, variance

    def completed(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """One draw of the values at the nodes, and which of the rows' values were kept."""
        values, kept = (
            np.empty(self.lattice.counts.shape),
            np.empty(self.lattice.counts.shape, bool),
        )
        for filtered, own, at in self._passes(2 * self._p):
            values[at] = (filtered.smoothed().mean + filtered.departures(1, rng)[0][..., 0])[
                own, : self._p
            ]
            kept[at] = ~np.isnan(filtered.windows.values[own])
        return values, kept[self.lattice.node]

    def last(self) -> tuple[Array, Array]:
        """Mean and a root of the covariance of the filter's states at each sequence's last node."""
        n = 2 * self._p + self.member.mean.memory.size
        mean, covariance = np.empty((len(self.stops), n)), np.empty((len(self.stops), n, n))
        for filtered, own, _ in self._passes(0, recent=True):
            at = self._ending(filtered)
            mean[at], covariance[at] = (
                filtered.last_mean[own[-1]],
                filtered.last_covariance[own[-1]],
            )
        return mean, symmetric_root(covariance)

    def draw(self, n_paths: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Joint draws of the path, (nodes, columns, paths), and of the last states."""
        p = self._p
        paths = rng.standard_normal((*self.lattice.counts.shape, n_paths))
        paths *= np.sqrt(self.member.blur)[:, None]
        last = np.empty((n_paths, len(self.stops), 2 * p + self.member.mean.memory.size))
        for filtered, own, at in self._passes(2 * p):
            smoothed = filtered.smoothed()
            mean, variance = (part[own, :, None] for part in self._path(filtered, smoothed))
            departures, ends = filtered.departures(n_paths, rng)
            share = variance / smoothed.variance[own, :p, None].clip(1e-12)
            paths[at] += mean + np.sqrt(share) * departures[own, :p]
            last[:, self._ending(filtered)] = (filtered.last_mean + ends.transpose(2, 0, 1))[
                :, own[-1]
            ]
        return paths, last

    def _path(self, filtered: Filtered, smoothed: Smoothed) -> tuple[Array, Array]:
        """The mean, and the variance beyond the blur.

        White noise that is part of the values has the mean ``white * error`` given them.
        """
        member, p, shares = self.member, self._p, filtered.windows.shares
        error = shares * smoothed.error
        error[:-1] += ((1 - shares) * smoothed.error)[1:]
        variance = smoothed.variance[..., :p] - member.white - member.blur
        return smoothed.mean[..., :p] - member.white * error, variance.clip(0)

    def _ending(self, filtered: Filtered) -> Array:
        """The sequences whose last nodes end these windows."""
        windows = filtered.windows
        return np.searchsorted(self.stops, windows.node[-1, windows.own[-1]], side="right")

    def _passes(
        self, n_kept: int, *, recent: bool = False
    ) -> Iterator[tuple[Filtered, Array, Array]]:
        """Each with flags of the nodes that it answers for, and their numbers."""
        memory = self.member.mean.memory
        width = (n_kept + 4 * self._p) * (memory.size + 4 * self._p)
        firsts = np.maximum(self.lattice.nodes.offsets[:-1], recent * (self.stops - memory.reach))
        for windows in windows_of(self.lattice, firsts, self.stops, memory.reach, width):
            yield self._robustly(windows, n_kept), windows.own, windows.node[windows.own]

    def _robustly(self, windows: Windows, n_kept: int) -> Filtered:
        """Leave out each surprising value that the next ones are better forecast without.

        The others are jumps. A last value has none after it, and a first one none before.
        """

        def without(flags: Array) -> Filtered:
            values = np.where(flags, np.nan, windows.values)
            return Filtered(self.member, windows._replace(values=values), n_kept)

        gross, judged = np.zeros((2, *windows.values.shape), bool)
        judged[windows.starting] = True
        filtered = without(gross)
        for _ in range(4):
            before = filtered.surprises
            judged[-1] |= before[-1] < self.member.largest_step
            far = (before > FAR**2) & ~judged
            # Of several together only the first is judged, since it may have caused the rest.
            suspects = (
                far
                & (before == (before * far).max(2, keepdims=True))
                & (_following(far[::-1])[::-1] == 0)
            )
            if not suspects.any():
                break
            trial = without(gross | suspects)
            guilty = suspects & (_following(trial.surprises) <= _following(before) + 1)
            gross, judged = gross | guilty, judged | suspects
            if guilty.any():
                filtered = trial if np.array_equal(guilty, suspects) else without(gross)
        return filtered


def _following(terms: Array) -> Array:
    """The sum over all columns of the next few nodes."""
    total = np.cumsum(terms.sum(2, keepdims=True), axis=0)
    return total[(np.arange(len(total)) + _WITNESSES).clip(max=len(total) - 1)] - total
