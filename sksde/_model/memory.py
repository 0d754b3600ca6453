"""Hidden states that remember the columns ``y`` and the controls ``u``, one step at a time:

    y[k] = W (z, exp(-(V z)² / 2)) + e[k],    z = (x[k], u[k], 1),    e[k] ~ N(0, S),
    x[k + 1] = A x[k] + B y[k] + C u[k].

``A`` is a fixed bank of stable filters, so only the columns' own step is learned. Each row of ``V``
is a direction along which a Gaussian kernel acts.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.signal import lfilter

from .._numerics.arrays import Array
from .._numerics.blocks import diagonal
from .._numerics.sequences import Sequences

_MARGIN = 0.05, 0.3  # of the range seen, that a path may exceed it by: without controls, and with


@dataclass(frozen=True)
class Memory:
    """For each column and control, its latest value and then Laguerre filters of the older ones.

    With a pole of zero the filters are plain delays. A larger one looks further back, less sharply.
    """

    columns: tuple[int, ...]  # the number of states for each
    controls: tuple[int, ...]
    pole: float

    @property
    def size(self) -> int:
        return sum(self.columns + self.controls)

    @property
    def is_hidden(self) -> Array:
        """Which states are more than a latest value."""
        return np.concatenate([np.arange(n) > 0 for n in self.columns + self.controls])

    @property
    def span(self) -> float:
        """The steps that the longest bank resolves slow changes over."""
        return 1 + (max(self.columns + self.controls) - 1) * (1 + self.pole) / (1 - self.pole)

    @property
    def reach(self) -> int:
        """Steps after which a value is as good as forgotten."""
        return int(1.3 * self.span + 6 / (1 - self.pole))

    @cached_property
    def matrices(self) -> tuple[Array, Array, Array]:
        """``A``, ``B`` and ``C``."""
        sizes, a = self.columns + self.controls, self.pole
        rank = np.arange(max(sizes))
        lag = rank[:, None] - rank
        bank = np.where(lag > 0, (1 - a**2) * (-a) ** (lag - 1).clip(0), a * (lag == 0))
        bank[1:, 0] /= np.sqrt(1 - a**2)
        bank[0, 0] = 0
        intake = block_diag(*(np.eye(n, 1) for n in sizes))
        p = len(self.columns)
        return block_diag(*(bank[:n, :n] for n in sizes)), intake[:, :p], intake[:, p:]

    def states(self, nodes: Sequences) -> Array:
        """``x`` at nodes with no gaps, if each sequence had rested at its first values before."""
        a, position = self.pole, nodes.position
        first, fading = np.arange(len(position)) - position, a**position
        series = np.hstack([nodes.values, nodes.controls]).T
        states, at = np.empty((self.size, len(position))), 0
        for n, column in zip(self.columns + self.controls, series, strict=True):
            change = np.roll(column - column[first], 1) * (position > 0)
            for i in range(n):
                if i:
                    # One pass over all sequences, less what leaks from each into the next.
                    taps = [0, np.sqrt(1 - a**2)] if i == 1 else [-a, 1]
                    change = lfilter(taps, [1, -a], change)
                    change -= fading * change[first]
                states[at + i] = change + column[first] * np.sqrt((1 + a) / (1 - a) if i else 1)
            at += n
        return states.T


@dataclass(frozen=True)
class Autoregression:
    """The columns' next values, from a memory. Arrays of states end with the states' axis."""

    memory: Memory
    weights: Array  # W, (columns, inputs + kernels)
    directions: Array  # V, (kernels, inputs)

    @property
    def parameters(self) -> Array:
        return np.append(self.weights, self.directions.T)

    def at(self, parameters: Array) -> Autoregression:
        weights, directions = np.split(parameters, [self.weights.size])
        return replace(
            self,
            weights=weights.reshape(self.weights.shape),
            directions=directions.reshape(self.directions.T.shape).T,
        )

    @property
    def linear(self) -> Array:
        return self.weights[:, : self.directions.shape[1]]

    @property
    def heights(self) -> Array:
        """Of the kernels."""
        return self.weights[:, self.directions.shape[1] :]

    def __call__(self, inputs: Array) -> Array:
        kernels = inputs @ self.directions.T
        kernels *= -0.5 * kernels
        return inputs @ self.linear.T + np.exp(kernels, out=kernels) @ self.heights.T

    def slopes(self, inputs: Array) -> Array:
        """Derivatives in the states, (..., columns, states)."""
        along, n = inputs @ self.directions.T, self.memory.size
        rise = self.heights * (-along * np.exp(-(along**2) / 2))[..., None, :]
        return self.linear[:, :n] + rise @ self.directions[:, :n]

    def moments(self, inputs: Array, covariance: Array) -> tuple[Array, Array, Array]:
        """For Gaussian states: the mean, the mean slopes, and the covariance that those miss."""
        n = self.memory.size
        directions, along = self.directions[:, :n], inputs @ self.directions.T
        spread = directions @ covariance @ directions.T
        width = 1 + diagonal(spread)
        kernels = np.exp(-(along**2) / width / 2) / np.sqrt(width)
        rise = -along / width * kernels
        mean = inputs @ self.linear.T + kernels @ self.heights.T
        slopes = self.linear[:, :n] + (self.heights * rise[:, None]) @ directions
        if not width.max(initial=1) > 1 + 1e-4:
            return mean, slopes, np.zeros((len(mean), 1, 1))
        determinant = _outer(width, width) - spread**2
        square = _outer(along**2, width)
        exponent = spread * _outer(along, along) - (square + square.swapaxes(1, 2)) / 2
        missed = np.exp(exponent / determinant) / np.sqrt(determinant)
        missed -= _outer(kernels, kernels) + _outer(rise, rise) * spread
        return mean, slopes, self.heights @ missed @ self.heights.T

    @cached_property
    def is_safe(self) -> bool:
        """Whether it is linear and stable, so that its paths need no bounds."""
        bank, intake, _ = self.memory.matrices
        loop = bank + intake @ self.linear[:, : self.memory.size]
        return not len(self.directions) and bool(np.abs(np.linalg.eigvals(loop)).max() < 1)

    @cached_property
    def _carry(self) -> Array:
        bank, _, intake = self.memory.matrices
        return np.vstack([bank.T, intake.T, np.zeros(self.memory.size)])

    def advance(self, inputs: Array, values: Array) -> Array:
        """The next states, once the columns have taken these ``values``."""
        return inputs @ self._carry + values @ self.memory.matrices[1].T


class Extent(NamedTuple):
    """Of standardised data. A column with no values has NaN."""

    low: Array  # (..., columns)
    high: Array
    strength: Array  # (..., controls) the largest size

    @classmethod
    def of(cls, values: Array, controls: Array, firsts: Array) -> Extent:
        """For each of the stretches of rows that begin at ``firsts``."""
        return cls(
            np.fmin.reduceat(values, firsts),
            np.fmax.reduceat(values, firsts),
            np.fmax.reduceat(np.abs(controls), firsts),
        )

    def bounds(self, model: Autoregression, own: Extent) -> tuple[Array, Array]:
        """Where a model trained on this extent holds the paths of sequences with their ``own``.

        That is a little beyond all values seen, and further as the controls are stronger.
        """
        low, high = np.fmin(own.low, self.low), np.fmax(own.high, self.high)
        stronger = (own.strength / self.strength.clip(1)).max(-1, initial=1, keepdims=True) - 1
        margin = (_MARGIN[bool(self.strength.size)] + stronger) * (high - low)
        margin += np.inf if model.is_safe else 0
        return low - margin, high + margin


@dataclass(frozen=True)
class Member:
    """An autoregression with its noise. Variances and other vectors are by column."""

    mean: Autoregression
    innovation: Array  # S
    white: Array  # the part of its diagonal that is noise of measurement
    blur: Array  # variance of the path at a node that has regular rows on both sides
    scatter: Array  # variance of the training rows about the line through the nodes
    start: tuple[Array, Array]  # mean and covariance of the states, before any row
    extent: Extent  # of the training data
    largest_step: float  # the squared standard error past which a last value counts as gross
    kick: float = 1.0  # the factor on the innovations in forecasts; zero for a deterministic flow
    misfit: Array | None = None  # (leads, columns) standard deviation of what the paths miss

    def row_noise(self, share: Array) -> Array:
        """A row's variance about the line between two nodes, which averages their noise."""
        return self.scatter + 2 * share * (1 - share) * self.white


def inputs_of(states: Array, controls: Array) -> Array:
    """``z``. The controls are broadcast to the states."""
    n = states.shape[-1]
    inputs = np.empty((*states.shape[:-1], n + controls.shape[-1] + 1))
    inputs[..., :n], inputs[..., n:-1], inputs[..., -1] = states, controls, 1
    return inputs


def _outer(left: Array, right: Array) -> Array:
    return left[:, :, None] * right[:, None]
