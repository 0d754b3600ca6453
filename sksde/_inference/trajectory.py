"""The point around which a model is made linear and Gaussian."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._model.statespace import Events
from .._numerics.arrays import Array
from .grid import Grid, spread_out


class Prior(NamedTuple):
    """A Gaussian belief about the first nodes of some of a grid's sequences."""

    nodes: Array
    mean: Array  # (nodes, states)
    covariance: Array  # (nodes, states, states)


class Sites(NamedTuple):
    """Each (nodes, columns): ``value ~ N(predictor, factor² noise + extra)`` stands for a value."""

    value: Array
    factor: Array
    extra: Array


class Inflation(NamedTuple):
    """The variance that each value and step has of its own, which is zero outside the tails."""

    values: Array  # (nodes, columns)
    steps: Array  # (nodes, states)


class Uncertainty(NamedTuple):
    """What an earlier linearisation found, from which the drift's curvature is allowed for."""

    covariance: Array  # of the states, at the nodes
    in_jacobian: Array  # gradient of the log-likelihood in the Jacobian, at the grid's points


class Scatter(NamedTuple):
    """What stands for random effects in the diffusion: a change in the links' means that carries as
    much information, and a force that makes up the log-likelihood's slope."""

    centre: Array  # (nodes, states) where the diffusion is evaluated
    shifts: Array  # (nodes, states, states) for each unit that the states are from there
    force: Array  # (nodes, states)


@dataclass(frozen=True)
class Trajectory:
    """A grid with the latest estimate of its states, and of all else that depends on them.

    The diffusion is evaluated at ``anchor``, by default the states. To estimate a state-dependent
    diffusion pass filtered states, which know nothing of the step that they scale, as Itô's
    convention requires; smoothed states would bias the drift.
    """

    grid: Grid
    states: Array
    anchor: Array | None = None
    sites: Sites | None = None
    inflation: Inflation | None = None
    uncertainty: Uncertainty | None = None
    prior: Prior | None = None  # in place of the model's start
    scatter: Scatter | None = None

    def take(self, nodes: Array) -> Trajectory:
        inflation = self.inflation and Inflation(*(part[nodes] for part in self.inflation))
        return Trajectory(self.grid.take(nodes), self.states[nodes], inflation=inflation)

    def subdivided(self, parts: Array, events: Events | None) -> Trajectory:
        """On a grid with each link cut into ``parts``, by straight lines."""
        goal = np.repeat(np.arange(len(parts)), parts)
        to_go = ((np.cumsum(parts)[goal] - 1 - np.arange(len(goal))) / parts[goal])[:, None]
        states = (1 - to_go) * self.states[goal] + to_go * self.after_events(events)[goal - 1]
        inflation = self.inflation and Inflation(
            *(spread_out(own, parts, 0.0) for own in self.inflation)
        )
        sites = self.sites and Sites(*(spread_out(own, parts, 1.0) for own in self.sites))
        return Trajectory(self.grid.subdivided(parts), states, sites=sites, inflation=inflation)

    def points(self, stride: int = 1) -> tuple[Array, Array, Array]:
        return self.states[::stride], self.grid.times[::stride], self.grid.controls[::stride]

    def some_points(self, most: int) -> tuple[Array, Array, Array]:
        """Evenly spread ones."""
        return self.points(len(self.grid) // most + 1)

    def after_events(self, events: Events | None) -> Array:
        if events is None:
            return self.states
        kept, added = events.effect(self.grid.events)
        return self.states * kept + added

    @property
    def anchors(self) -> tuple[Array, Array, Array]:
        """The points at which the diffusion of the link that leaves each node is evaluated."""
        states = self.states if self.anchor is None else self.anchor
        return states, self.grid.times, self.grid.controls
