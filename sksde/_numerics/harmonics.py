"""Sines and cosines of the columns that are angles, which stand in for their powers."""

from __future__ import annotations

import itertools
from dataclasses import dataclass

import numpy as np

from .arrays import Array


@dataclass(frozen=True)
class Harmonics:
    """For each wave ``k``: ``sin(k · x) / |k|`` and then ``(1 - cos(k · x)) / |k|²``.

    Near zero these are like a column and half its square, however small the swing.
    """

    multiples: Array  # (waves, states) of each angle, in whole numbers
    frequencies: Array  # (states,) radians in a unit of each; zero for one that is no angle

    @classmethod
    def of(cls, frequencies: Array, degree: int, signs: tuple[int, ...] = ()) -> Harmonics:
        """Those of each angle up to ``degree``, and of each pair added with each of ``signs``."""
        angles = np.eye(len(frequencies), dtype=int)[frequencies > 0]
        own = [k * angle for k in range(1, degree + 1) for angle in angles]
        pairs = [a + sign * b for a, b in itertools.combinations(angles, 2) for sign in signs]
        return cls(np.array(own + pairs), frequencies)

    @property
    def size(self) -> int:
        return 2 * len(self.multiples)

    @property
    def degrees(self) -> Array:
        return np.abs(self.multiples).sum(1).repeat(2)

    @property
    def waves(self) -> Array:
        return self.multiples * self.frequencies

    @property
    def lengths(self) -> Array:
        return np.linalg.norm(self.waves, axis=1, keepdims=True)

    def __call__(self, inputs: Array) -> Array:
        phases, lengths = self.waves @ inputs[: len(self.frequencies)], self.lengths
        pair = np.sin(phases) / lengths, 2 * (np.sin(phases / 2) / lengths) ** 2
        return np.stack(pair, axis=1).reshape(self.size, -1)

    def gradient(self, inputs: Array, n_columns: int) -> Array:
        """Derivatives in the first columns, (columns, size, n)."""
        phases, lengths = self.waves @ inputs[: len(self.frequencies)], self.lengths
        pair = np.stack([np.cos(phases), np.sin(phases) / lengths], axis=1).reshape(self.size, -1)
        return (self.waves / lengths).repeat(2, axis=0).T[:n_columns, :, None] * pair
