"""What the drift does outside the training data, where nothing was learned.

The features level off there, so the learned drift is bounded. On top of it the stable part of its
regression line carries on, as a linear system would, and far out a weak spring outweighs whatever
still pushes outwards. A trend can therefore run on well past the data, but no path runs away.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._numerics.arrays import Array
from .._numerics.box import Box

REACH = 10.0  # standard deviations past the box at which the spring starts
SPREAD = 0.6  # the pull is a guess, so each path scales it by a factor within this of 1


@dataclass(frozen=True)
class Outskirts:
    """Inputs are (columns, n) with the states first, and results (outputs, n)."""

    box: Box
    line: Array  # (outputs, columns) slopes of the force's regression line
    intercept: Array  # (outputs,)
    stationary: Array  # (outputs,) whether that state is to be held near the data
    spring: Array  # (outputs, states), times the distance past REACH
    covered: Array  # (kernels, 1) nearness to an inducing point down to which the posterior holds
    doubt: Array  # (outputs, kernels) the drift's variance far from them all

    def pull(self, past: Array) -> Array:
        """The added drift, from the box's overshoot."""
        far = stretch(past[: self.spring.shape[1]])
        return self.line @ (past - np.tanh(past)) + self.spring @ far

    def pull_slopes(self, past: Array) -> Array:
        """Derivatives of `pull` in the states, (states, outputs, n)."""
        past = past[: self.spring.shape[1], None]
        near, far = np.tanh(past) ** 2, np.abs(past) > REACH
        return self.line.T[: len(past), :, None] * near + self.spring.T[..., None] * far

    def excess(self, force: Array, inputs: Array, past: Array) -> Array:
        """How much of the learned ``force`` pushes a stationary state outwards, beyond the line.

        An extrapolated kernel or cubic can hold a path in a place that the data never showed.
        """
        outwards = np.tanh(2 * past[: len(force)]) * self.stationary[:, None]
        beyond = force - self.line @ self.box.squash(inputs, past)[0] - self.intercept[:, None]
        return outwards * (outwards * beyond).clip(0)

    def variance(self, nearness: Array) -> Array | None:
        """Variance of the drift that the inducing points cannot carry this far, if there is any."""
        novelty = 1 - nearness / self.covered
        return self.doubt @ novelty.clip(0) if novelty.max() > 0 else None


def stretch(past: Array) -> Array:
    """How far the spring is stretched."""
    return past - past.clip(-REACH, REACH)


def stable_part(jacobian: Array) -> Array:
    """The force's Jacobian (outputs, states) without what would feed energy into a path."""
    n_outputs = len(jacobian)
    parts = []
    for start in range(0, jacobian.shape[1], n_outputs):
        block = jacobian[:, start : start + n_outputs]
        levels, axes = np.linalg.eigh((block + block.T) / 2)
        parts.append(axes * levels.clip(max=0) @ axes.T)
    # Rotation is harmless in the last block. In a stiffness it would do work.
    parts[-1] += (block - block.T) / 2
    return np.hstack(parts)
