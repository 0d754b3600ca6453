"""Features with a name, such as a sine, whose inner constants are learned.

A term ``w g(x; c)`` is linear in ``w`` and, near the present constants, in their change too:

    w g(x; c + δ) ≈ w g(x; c) + Σ (w δᵢ) ∂g/∂cᵢ

So the slopes in the constants are features like any other. Their weights give the Gauss–Newton
step, and carry the constants' uncertainty into the evidence and into forecasts. Every constant is
scaled so that a change of one is a large one.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from .arrays import Array

# The values of the term's columns (columns, n) and its constants (constants, ..., 1) to (..., n).
Shape = Callable[[Array, Array], Array]

_NUDGE = 1e-4
_LONGEST_STEP = 0.7


@dataclass(frozen=True)
class NamedTerm:
    """``shape`` of some input columns, times ``x cos c + sin c`` if a column ``x`` multiplies it.

    That ``c`` is the last constant.
    """

    shape: Shape
    columns: tuple[int, ...]
    constants: Array
    odds: float  # log prior odds against it
    multiplier: int | None = None

    @property
    def size(self) -> int:
        return 1 + len(self.constants)

    def __call__(self, inputs: Array) -> Array:
        """The term, and then its slope in each constant: (size, n)."""
        nudges = 10 * _NUDGE * np.eye(self.size)[1:]
        constants = (self.constants[:, None] + nudges)[..., None]
        own = inputs[list(self.columns)].astype(float, copy=False)
        if self.multiplier is None:
            values = np.atleast_2d(self.shape(own, constants))
        else:
            factor = np.cos(constants[-1]) * inputs[self.multiplier] + np.sin(constants[-1])
            values = self.shape(own, constants[:-1]) * factor
        values[1:] = (values[1:] - values[0]) / (10 * _NUDGE)
        return values

    def gradient(self, inputs: Array, n_columns: int) -> Array:
        """Derivatives in the first columns, (columns, size, n)."""
        gradient = np.zeros((n_columns, self.size, inputs.shape[1]))
        for column in {*self.columns, self.multiplier} & set(range(n_columns)):
            step = _NUDGE * (np.arange(len(inputs)) == column)[:, None]
            gradient[column] = (self(inputs + step) - self(inputs - step)) / (2 * _NUDGE)
        return gradient

    def stepped(self, weights: Array) -> NamedTerm:
        """With its constants where these weights of its features put them, or on the way there."""
        size = max(abs(weights[0]), np.abs(weights[1:]).max(initial=1e-300) / _LONGEST_STEP)
        return replace(self, constants=self.constants + weights[1:] / np.copysign(size, weights[0]))
