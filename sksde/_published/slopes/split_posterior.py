"""The two parts of the split, and the smooth part's slope, given the data."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from ..._numerics.arrays import Array
from ..._numerics.blocks import symmetric_root
from ..._numerics.sequences import Sequences
from .split import Split


@dataclass(frozen=True)
class Draws:
    """Samples, each (samples, rows, states), or their means. None depends on theta."""

    slopes: Array  # dz/dt as the data show it
    states: Array  # z + o, drawn apart from the slopes
    pull: Array  # rate * o, drawn jointly with the states


def posterior_means(split: Split, windows: Sequences, trend: Array) -> Draws:
    """``trend`` holds the prior mean of ``z`` and its slope."""
    pieces = zip(
        windows.split(windows.times), windows.split(windows.values - trend[0]), strict=True
    )
    slopes, z, o = np.concatenate([_Window(split, t, y).means() for t, y in pieces], axis=1)
    return Draws(trend[1] + slopes, trend[0] + z + o, split.rate * o)


def draw_around(
    means: Draws, split: Split, windows: Sequences, n_samples: int, rng: np.random.Generator
) -> Draws:
    """The second half of the samples mirrors the first, which makes their mean exact."""
    pieces = zip(windows.split(windows.times), windows.split(windows.values), strict=True)
    half = np.concatenate([_Window(split, t, y).errors(n_samples // 2, rng) for t, y in pieces], 2)
    slopes, z, o = np.concatenate([half, -half], axis=1)
    return Draws(means.slopes + slopes, means.states + z + o, means.pull + split.rate * o)


class _Window:
    def __init__(self, split: Split, t: Array, y: Array) -> None:
        t, (n, d), flat = t - t[0], y.shape, y.T.ravel()
        self.shape, self.seen = (3, d, n), ~np.isnan(flat)
        self.values = flat[self.seen]
        (self.z,), (self.o,) = split.covariances(t[None])
        self.cross, self.slope = (
            (blocks[:, :, None] * np.eye(d)[:, None, :, None]).reshape(d * n, d * n)
            for blocks in split.kernel.derivatives(t[:, None], t, *split.shape[:, :, None, None])
        )
        total = self.z + self.o + np.diag(np.repeat(split.noise, n))
        self.factor = cho_factor(total[np.ix_(self.seen, self.seen)])

    def means(self) -> Array:
        """Of ``dz/dt``, ``z`` and ``o``: (3, rows, states)."""
        with_data = np.vstack([self.cross, self.z, self.o])[:, self.seen]
        return (with_data @ cho_solve(self.factor, self.values)).reshape(self.shape).swapaxes(1, 2)

    def errors(self, size: int, rng: np.random.Generator) -> Array:
        """Samples of the same less their means, (3, size, rows, states)."""

        def sample(prior: Array, with_data: Array) -> Array:
            with_data = with_data[:, self.seen]
            root = symmetric_root(prior - with_data @ cho_solve(self.factor, with_data.T))
            return rng.standard_normal((size, len(prior))) @ root

        z, o = self.z, self.o
        slopes = sample(self.slope, self.cross)
        parts = sample(np.block([[z, 0 * z], [0 * o, o]]), np.vstack([z, o]))
        return np.hstack([slopes, parts]).reshape(size, *self.shape).transpose(1, 0, 3, 2)
