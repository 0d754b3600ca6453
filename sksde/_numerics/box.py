"""The box around the training inputs, outside which a learned function is not trusted."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .arrays import Array


@dataclass(frozen=True)
class Box:
    """Bounds on each column, shaped (columns, 1), for inputs shaped (columns, n)."""

    low: Array
    high: Array

    def overshoot(self, inputs: Array) -> Array | None:
        """Signed distance past the bounds, or None if every input is inside."""
        past = inputs - np.minimum(np.maximum(inputs, self.low), self.high)
        return past.astype(inputs.dtype, copy=False) if past.any() else None

    def squash(self, inputs: Array, past: Array | None = None) -> tuple[Array, Array | None]:
        """Inputs that level off smoothly within one unit of the box, and their slope if not 1.

        ``past`` is their overshoot, if that is known already.
        """
        past = self.overshoot(inputs) if past is None else past
        if past is None:
            return inputs, None
        bent = np.tanh(past)
        return inputs - past + bent, 1 - bent**2
