"""How finely a state must be resolved, if it spans decades."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._numerics.arrays import Array


@dataclass(frozen=True)
class Resolution:
    zero: Array  # (states,) where the user's zero is in standard units
    least: Array  # (states,)
    most: Array  # (states,) 1 for an angle, however many turns it has made; else infinite

    def __call__(self, x: Array) -> Array:
        """The distance from zero, but at least ``least``, and no more than the data's scale."""
        x = np.asarray(x, order="F")  # NumPy is slow along a short last axis
        size = np.minimum(np.abs(x - self.zero), np.maximum(np.abs(x), 1))
        return np.maximum(np.minimum(size, self.most), self.least)
