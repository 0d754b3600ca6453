"""All that estimators, metrics and plots know of a fitted model."""

from __future__ import annotations

from typing import Any, NamedTuple, Protocol

from .._numerics.arrays import Array
from .._numerics.sequences import Sequences

# Where each of several sequences stands after its last row. Only the model that made it reads it.
Belief = Any


class Draws(NamedTuple):
    """Each (paths, rows, columns)."""

    paths: Array
    samples: Array  # the same paths as they would be observed


class Moments(NamedTuple):
    """Each (rows, columns)."""

    mean: Array
    std: Array


class Weights(NamedTuple):
    """Each (rows, columns): 1 for what is ordinary, near 0 in a tail, and NaN where unobserved."""

    values: Array
    steps: Array  # of the step that leads to each row


class Predictive(Protocol):
    """Everything is in the user's units. ``future`` has one sequence for each one of a belief."""

    @property
    def noise(self) -> Array:
        """Standard deviation of each column's observation noise, at a typical state."""

    def condition(self, data: Sequences, since: Belief | None = None) -> Belief:
        """The belief after all rows of ``data``, which go on from ``since`` if that is given."""

    def sample(self, start: Belief, future: Sequences, n_paths: int, seed: int) -> Draws:
        """Draws at the rows of ``future``, whose values are not read."""

    def moments(self, start: Belief, future: Sequences, n_paths: int, seed: int) -> Moments:
        """Those of the samples, in memory that does not grow with ``n_paths``."""

    def smooth(self, data: Sequences, *, noisy: bool = False) -> Moments:
        """Of the paths at the rows of ``data`` or, if ``noisy``, of new observations there."""

    def sample_given(self, data: Sequences, future: Sequences, n_paths: int, seed: int) -> Draws:
        """Joint draws given ``data``: at all of its rows, and then at all those of ``future``."""

    def log_densities(self, data: Sequences) -> Array:
        """Of each row given the earlier ones, (rows,). Zero for one that only sets the start."""

    def residuals(self, data: Sequences) -> Array:
        """One-step errors as standard normal scores, (rows, columns); NaN where there is none."""

    def weights(self, data: Sequences) -> Weights:
        """How much each value and each step of ``data`` counts under the heavy tails."""


class Simulator(Predictive, Protocol):
    """A model of one equation, which can start from a state that the user gives."""

    @property
    def order(self) -> int: ...

    def belief_at(self, x: Array, velocity: Array | None, rows: Sequences) -> Belief:
        """Certainty of these states, each at the one row of a sequence of ``rows``."""
