"""The Kalman smoother, in blocks, given what the filter made of each value.

It is the backward recursion of Durbin and Koopman: ``r`` and ``N`` are the gradient and the
curvature of the later rows' log density in the states, so no covariance of states is inverted.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._model.trend.parts import FADING, LEVEL, Rows, e_foldings
from ..._numerics.arrays import Array
from ..._numerics.blocks import diagonal, transpose
from .block import MOST_ROWS, Block, filters_at_once
from .surprises import JUMP, PEAK, SPIKE

_DIFFUSE = 1e5  # the variance of a jump, over that of the value which shows it
_IGNORED = 1e40  # the noise on a value that is missing or a spike


class Tracks(NamedTuple):
    """Several filters for each sequence; a track is one filter of each, end to end."""

    draws: Array  # (tracks, sequences)
    start: Array  # (tracks, sequences), filters before any row
    is_diffuse: Array  # (tracks,), whether the first value sets the level
    marks: Array  # (tracks, rows)
    z: Array  # (tracks, copies, rows); only the first copy takes the start's mean


def smooth(tracks: Tracks, rows: Rows, groups: Array) -> tuple[Array, Array]:
    """The mean of each group of states, (tracks, groups, copies, rows), and the variance of all."""
    n_tracks, n_copies, n_rows = tracks.z.shape
    masks = groups == np.arange(groups.max() + 1)[:, None]
    means = np.zeros((n_tracks, n_rows + 1, len(masks), n_copies))
    variances = np.zeros((n_tracks, n_rows + 1))
    passes = _Passes(tracks, rows)
    n_states = rows.layout.n_states
    gradient = np.zeros((len(passes.track), n_states, n_copies))
    curvature = np.zeros((len(passes.track), n_states, n_states))
    for filters, at, is_real, mean, covariance in reversed(passes.forward()):
        block, errors = passes.block(filters, at, is_real, mean, covariance)
        inverse = transpose(block.whiten(np.tile(np.eye(at.shape[1]), (len(filters), 1, 1))))
        decay = block.until(np.full(len(filters), -1))[0][:, :, None]
        ahead, later = gradient[filters], curvature[filters]
        gains, seen = decay * block.v @ transpose(inverse), block.u @ transpose(inverse)
        left = inverse @ transpose(errors) - transpose(gains) @ ahead
        gradient[filters] = decay * ahead + seen @ left
        start, weights = mean + covariance @ gradient[filters], transpose(inverse) @ left
        where = passes.track[filters, None], np.where(is_real, at, n_rows)
        for k, mask in enumerate(masks):
            u, gained = transpose(block.u[:, mask]), block.gained[:, mask]
            means[*where, k] = (
                u @ start[:, mask]
                + _mirrored(u @ gained) @ weights
                + transpose(decay[:, mask] * gained) @ ahead[:, mask]
            )

        prior = _mirrored(transpose(block.u) @ block.v)
        explained = inverse @ prior
        link = decay * block.v - gains @ explained
        variances[where] = diagonal(prior) - (explained**2).sum(1) - (link * (later @ link)).sum(1)
        carry = decay * np.eye(n_states) - gains @ transpose(seen)
        curvature[filters] = seen @ transpose(seen) + transpose(carry) @ later @ carry
    return np.moveaxis(means[:, :-1], 1, -1), variances[:, :-1].clip(0)


class _Passes:
    def __init__(self, tracks: Tracks, rows: Rows) -> None:
        self.tracks, self.rows, self.draws = tracks, rows, tracks.draws.ravel()
        self.track, self.sequence = np.indices(tracks.draws.shape).reshape(2, -1)
        self.is_used = ~np.isnan(tracks.z[:, 0]) & (tracks.marks != SPIKE)
        self.gaps = np.diff(rows.times, prepend=0)
        self.gaps[rows.offsets[:-1]] = 0

    def block(
        self, filters: Array, at: Array, is_real: Array, mean: Array, covariance: Array
    ) -> tuple[Block, Array]:
        """The block of rows ``at``, and their errors (filters, copies, rows) from its start."""
        draws, track = self.draws[filters], self.track[filters, None]
        is_used = self.is_used[track, at] & is_real
        loadings = self.rows.loadings(at, draws["frequency"])
        noise = np.where(is_used, draws["noise"][:, None], _IGNORED)
        block = Block(draws, covariance, loadings, self.gaps[at] * is_real, noise)
        errors = transpose(self.tracks.z[track, :, at]) - transpose(mean) @ block.u
        return block, np.where(is_used[:, None], errors, 0)

    def forward(self) -> list[tuple[Array, ...]]:
        """How each block starts. A jump or a new peak starts one."""
        position, stop = self.rows.offsets[self.sequence], self.rows.offsets[self.sequence + 1]
        means, covariances = self._start(position, stop)
        starts: list[tuple[Array, ...]] = []
        n = filters_at_once(
            means.shape[1] + means.shape[2], min(MOST_ROWS, (stop - position).max())
        )
        while len(filters := np.flatnonzero(position < stop)[:n]):
            size = min(MOST_ROWS, (stop - position)[filters].max())
            wanted = position[filters, None] + np.arange(size)
            at = np.minimum(wanted, stop[filters, None] - 1)
            marks = self.tracks.marks[self.track[filters, None], at]
            is_real = (at == wanted) & ((marks >= JUMP).cumsum(1) == (marks[:, :1] >= JUMP))
            if (jumping := marks[:, 0] >= JUMP).any():
                self._jump(filters[jumping], at[jumping, 0], marks[jumping, 0], means, covariances)
            starts.append((filters, at, is_real, means[filters], covariances[filters]))
            block, errors = self.block(*starts[-1])
            decay, covariance = block.until(np.full(len(filters), -1))
            gains, white = np.split(
                block.whiten(decay[..., None] * block.v, errors), [decay.shape[1]], 1
            )
            means[filters] = decay[..., None] * means[filters] + gains @ transpose(white)
            covariances[filters] = covariance - gains @ transpose(gains)
            position[filters] += is_real.sum(1)
        return starts

    def _start(self, position: Array, stop: Array) -> tuple[Array, Array]:
        start, z = self.tracks.start.ravel(), self.tracks.z
        means = np.zeros((*start["mean"].shape, z.shape[1]))
        means[..., 0], covariances = start["mean"], start["covariance"].copy()
        used, base = np.r_[np.flatnonzero(self.is_used), self.is_used.size], self.track * z.shape[2]
        first = used[np.searchsorted(used, base + position)] - base
        filters = np.flatnonzero((first < stop) & self.tracks.is_diffuse[self.track])
        at = np.minimum(first, stop - 1)[:, None]
        loadings = self.rows.loadings(at, self.draws["frequency"])[filters, :, 0]
        covariances[filters, LEVEL, LEVEL] = 0
        direction = np.eye(means.shape[1])[np.full(len(filters), LEVEL)]
        self._free(filters, first[filters], loadings, direction, means, covariances)
        return means, covariances

    def _jump(
        self, filters: Array, at: Array, marks: Array, means: Array, covariances: Array
    ) -> None:
        draws, layout = self.draws[filters], self.rows.layout
        loadings = self.rows.loadings(at[:, None], draws["frequency"])[..., 0]
        loadings[:, FADING] *= np.exp(-e_foldings(draws, self.gaps[at, None])[..., 0])
        direction = np.eye(layout.n_states)[draws["jumps"]]
        if (peak := marks >= PEAK).any():
            direction[peak] = layout.peak(marks[peak] - PEAK, loadings[peak])
        direction /= (direction * loadings).sum(1, keepdims=True)
        self._free(filters, at, loadings, direction, means, covariances)

    def _free(
        self,
        filters: Array,
        at: Array,
        u: Array,
        direction: Array,
        means: Array,
        covariances: Array,
    ) -> None:
        """Let the states go as far in ``direction`` as the value in row ``at`` asks."""
        errors = self.tracks.z[self.track[filters], :, at] - (u[:, None] @ means[filters])[:, 0]
        means[filters] += direction[:, :, None] * errors[:, None]
        variance = _DIFFUSE * (1 + u[:, None] @ covariances[filters] @ u[:, :, None])
        covariances[filters] += variance * direction[:, :, None] * direction[:, None]


def _mirrored(lower: Array) -> Array:
    return np.where(np.tri(lower.shape[1], dtype=bool), lower, transpose(lower))
