"""The prior of the drift outside the training data, where nothing was learned.

The features level off past a box around the data, and the stable part of the force's regression
line carries on. A state that kept returning may be pulled back harder than by that line, but not
pushed further out, so its tails are no heavier than those of a stable linear model. Other states
keep the force that they had at the edge, so a trend runs straight on; but without a trend, no draw
from the posterior pushes further out than its mean does.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._numerics.arrays import Array
from .._numerics.box import Box

REACH = 10.0  # standard deviations past the box from which even a neutral line leads back
_FADING = 1.5  # standard deviations past the box at which a draw is half as far from the mean
SPREAD = 0.6  # the line is a guess, so each path scales it by a factor within this of 1


@dataclass(frozen=True)
class Extrapolation:
    """Inputs are (columns, n) with the states first, and forces (outputs, n)."""

    box: Box
    line: Array  # (outputs, columns) slopes of the force's regression line
    intercept: Array  # (outputs,)
    returning: Array  # (outputs, states) 1 where an output is to hold a state near the data
    bounded: Array  # the same for every state without a trend
    stiffness: Array  # (outputs, states) of the force that leads back from past REACH
    covered: Array  # (kernels, 1) nearness to an inducing point down to which the posterior holds
    unseen: Array  # (outputs, kernels) the force's variance far from them all

    def excess(self, learned: Array, inputs: Array, past: Array) -> Array:
        """How much of the ``learned`` force pushes a returning state outwards, beyond the line."""
        line = self.line @ self.box.squash(inputs, past)[0] + self.intercept[:, None]
        return outward_part(learned - line, self.returning, past)

    def shrunk(self, deviation: Array, past: Array) -> Array:
        """What is left of a draw's ``deviation`` from the mean force.

        It may cancel the pull of one state on another, so it gives way to the line's own spread.
        """
        distances = self.bounded.max(0) @ past[: self.bounded.shape[1]] ** 2
        deviation = deviation - outward_part(deviation, self.bounded, past)
        return deviation / (1 + distances / _FADING**2)

    def pull(self, past: Array) -> Array:
        """The force that is added."""
        far = stretch(past[: self.stiffness.shape[1]])
        return self.line @ (past - np.tanh(past)) + self.stiffness @ far

    def pull_slopes(self, past: Array) -> Array:
        """Derivatives of `pull` in the states, (states, outputs, n)."""
        past = past[: self.stiffness.shape[1], None]
        near, far = np.tanh(past) ** 2, np.abs(past) > REACH
        return self.line.T[: len(past), :, None] * near + self.stiffness.T[..., None] * far

    def variance(self, nearness: Array) -> Array | None:
        """Variance of the force that the inducing points cannot carry this far, if there is any."""
        novelty = 1 - nearness / self.covered
        return self.unseen @ novelty.clip(0) if novelty.max() > 0 else None


def outwards(held: Array, past: Array) -> Array:
    """From -1 to 1 as the states that each output is to hold leave the box."""
    return np.tanh(2 * held @ past[: held.shape[1]])


def outward_part(force: Array, held: Array, past: Array) -> Array:
    direction = outwards(held, past)
    return direction * (direction * force).clip(0)


def stretch(past: Array) -> Array:
    """The overshoot past REACH."""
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
