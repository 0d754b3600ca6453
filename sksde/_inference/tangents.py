"""How a linearised model and its log-likelihood change with its parameters, or with its states.

Differences of whole links and measurements serve for any part that a parameter enters.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._model.statespace import StateSpace
from .._numerics.arrays import Array
from .._numerics.blocks import apply, outer, previous
from .links import links_of_each
from .smoothing import Smoothed
from .trajectory import Scatter, Trajectory

_NUDGE = 1e-5


@dataclass(frozen=True)
class Tangent:
    """Derivatives of the fields of `Links` and `Measurements`."""

    residual: Array
    a: Array
    b: Array
    covariance: Array
    predictor: Array
    slope: Array | None

    def through_means(self, smoothed: Smoothed) -> float:
        """The log-likelihood's slope, as far as it comes from the residuals and the predictors."""
        of_values = np.einsum("ni,ni->", smoothed.data_score, self.predictor)
        return of_values - np.einsum("ni,ni->", smoothed.step_score, self.residual)

    def through_links(self, smoothed: Smoothed) -> Array:
        """What each link's matrices add to that slope."""
        (in_a, in_b), score = smoothed.link_gradients, smoothed.step_score
        total = _inner(in_a, self.a) - _inner(in_b, self.b)
        if self.covariance.any():
            excess = outer(score, score) - smoothed.step_score_covariance
            total += _inner(excess, self.covariance) / 2
        return total

    def through_readout(self, smoothed: Smoothed) -> Array:
        """What each node's ``H`` adds."""
        if self.slope is None:
            return np.zeros(len(self.a))
        own = smoothed.measurements
        blur = own.weigh(own.observe(smoothed.covariance))
        return _inner(outer(smoothed.data_score, smoothed.move) - blur, self.slope)

    def score(self, smoothed: Smoothed) -> float:
        """The whole slope, with the trajectory held still."""
        through_matrices = self.through_links(smoothed) + self.through_readout(smoothed)
        return self.through_means(smoothed) + through_matrices.sum()

    def shifts(self, move: Array) -> tuple[Array, Array]:
        """How those of the links' means and the values' change with a ``move`` of the states."""
        steps = apply(self.a, previous(move)) - apply(self.b, move)
        return steps, 0 * self.predictor if self.slope is None else apply(self.slope, move)

    def scatter(self, smoothed: Smoothed) -> Array:
        """The shift that stands for the change of covariance in the average information."""
        return apply(self.covariance, smoothed.step_score)


def tangents(
    smoothed: Smoothed, nearby: Sequence[tuple[StateSpace, Trajectory]], nudges: Array
) -> Iterator[Tangent]:
    """Towards each of some models and trajectories, which differ by these small ``nudges``."""
    measured, every = (
        smoothed.measurements,
        links_of_each(smoothed.model, smoothed.trajectory, nearby, smoothed.curvature),
    )
    base = next(every) if smoothed.model.shoots else smoothed.links
    for (model, trajectory), links, nudge in zip(nearby, every, nudges, strict=True):
        predictor, slope = model.observation.readout.linearise(*trajectory.points())
        yield Tangent(
            (links.residual - base.residual) / nudge,
            (links.a - base.a) / nudge,
            (links.b - base.b) / nudge,
            (links.covariance - base.covariance) / nudge,
            (predictor - measured.predictor) / nudge,
            None if slope is None else (slope - measured.slope) / nudge,
        )


def in_parameters(
    smoothed: Smoothed, models: Sequence[StateSpace], nudges: Array
) -> Iterator[Tangent]:
    return tangents(smoothed, [(model, smoothed.trajectory) for model in models], nudges)


def shifts_of(found: Sequence[Tangent]) -> tuple[Array, Array]:
    """As `Smoothed.respond` takes them."""
    return stacked([-own.residual for own in found]), stacked([own.predictor for own in found])


def stacked(shifts: Sequence[Array]) -> Array:
    """Along a new last axis, with the nodes innermost."""
    return np.array([own.T for own in shifts]).T


def state_slopes(smoothed: Smoothed, *, of_states: bool = True) -> Array:
    """Of the states' posterior mean, or the predictors', in the uncertain parameters."""
    assert smoothed.model.parameter_posterior is not None
    found = list(
        in_parameters(smoothed, *smoothed.model.parameter_posterior.nudged(smoothed.model))
    )
    steps, values = shifts_of(found)
    slopes = smoothed.respond(steps, values).mean
    return slopes if of_states else smoothed.measurements.observe(slopes) + values


def tilt_in(smoothed: Smoothed, states: Array) -> Array:
    """The log-determinants' gradient in some states, (nodes, states).

    A link must depend on those states only at its start, as it does on any random effect.
    """
    model, trajectory, grid = smoothed.model, smoothed.trajectory, smoothed.grid
    x, held = trajectory.states, replace(trajectory, anchor=trajectory.anchors[0])
    nudges = _NUDGE * (np.ones(x.shape) if model.resolution is None else model.resolution(x))
    units = np.eye(x.shape[1])[states]
    nearby = [(model, replace(held, states=x + nudges * unit)) for unit in units]
    tilt, start = np.zeros(x.shape), np.arange(len(x)) - grid.linked
    for j, own in zip(states, tangents(smoothed, nearby, np.ones(len(units))), strict=True):
        change = np.bincount(start, own.through_links(smoothed), len(x))
        tilt[:, j] = (change + own.through_readout(smoothed)) / nudges[:, j]
    return tilt


def anchored(smoothed: Smoothed, anchor: Array) -> Trajectory:
    """The advanced trajectory, with the moving states' diffusion evaluated at ``anchor``.

    If random effects scale the diffusion, it also takes a step in those.
    """
    model, old, trajectory = smoothed.model, smoothed.trajectory, smoothed.advanced()
    effects, before = slice(model.layout.n_moving, None), old.anchors[0]
    anchor = model.hold(np.c_[anchor[:, : effects.start], trajectory.states[:, effects]])
    if not model.scatters:
        return replace(trajectory, anchor=anchor)
    anchor[:, effects] = anchor[:, effects].clip(before[:, effects] - 1, before[:, effects] + 1)
    states = np.c_[trajectory.states[:, : effects.start], anchor[:, effects]]
    plain = replace(trajectory, states=states, anchor=anchor, scatter=None)
    at, units = Smoothed(model, plain, smoothed.curvature), np.eye(anchor.shape[1])[effects]
    nearby = [(model, replace(plain, anchor=anchor + _NUDGE * unit)) for unit in units]
    shifts, force = np.zeros(at.links.a.shape), np.zeros(anchor.shape)
    owner = at.grid.owner
    for j, own in enumerate(tangents(at, nearby, np.full(len(units), _NUDGE)), effects.start):
        slope, scatter = own.through_links(at), own.scatter(at)
        # Where the steps are smaller than expected, they understate the information.
        observed = np.bincount(owner, (at.step_score * scatter).sum(1))
        ratio = np.abs(1 - 2 * np.bincount(owner, slope) / np.where(observed, observed, np.inf))
        shifts[..., j] = scatter * np.sqrt(ratio.clip(1, 1e6) / 2)[owner, None]
        force[:, j] = slope - (at.step_score * shifts[..., j]).sum(1)
    return replace(plain, scatter=Scatter(anchor, shifts, force))


def _inner(left: Array, right: Array) -> Array:
    return np.einsum("nij,nij->n", left, right)
