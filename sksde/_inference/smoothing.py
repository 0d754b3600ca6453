"""The posterior of the states on a grid, for any model, by Gauss–Newton steps.

Around a trajectory the links and the measurements are linear and Gaussian, so the precision of the
states is block-tridiagonal. The scores are those of the disturbance smoother: the gradients of the
log-likelihood in a shift of a link's mean, and of a value's.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._model.families import Marginal
from .._model.statespace import StateSpace
from .._numerics import blocks
from .._numerics.arrays import Array
from .._numerics.blocks import apply, multiply, outer, previous, transpose
from .._numerics.chain import Chain
from .curvature import Curvature
from .links import FLAT, links_of
from .measurements import Measurements
from .trajectory import Trajectory, Uncertainty

_LONGEST_MOVE = 1.0  # in standard deviations: the linearisation is not trusted further


class Response(NamedTuple):
    """How the posterior changes under each of several shifts, which are the last axis."""

    mean: Array
    step_score: Array
    data_score: Array


class Smoothed:
    """The model linearised around ``trajectory``, and the exact posterior of that linear model."""

    def __init__(
        self, model: StateSpace, trajectory: Trajectory, curvature: Curvature | None = None
    ) -> None:
        self.model, self.trajectory, self.curvature = model, trajectory, curvature
        self.grid, self.around = trajectory.grid, trajectory.states
        self.links = links = links_of(model, trajectory, curvature)
        self.measurements = measurements = Measurements(model.observation, trajectory)
        self.step_precision = blocks.invert(links.covariance)

        weighted_a = multiply(self.step_precision[1:], links.a[1:])
        own = blocks.sandwich(transpose(links.b), self.step_precision)
        own[:-1] += multiply(transpose(links.a[1:]), weighted_a)
        measurements.add_information(own)
        self.chain = Chain(own, -multiply(transpose(links.b[1:]), weighted_a))

        force = measurements.force(measurements.miss[..., None])
        force -= self._force(links.residual[..., None])
        if curvature is not None:
            force[..., 0] += curvature.tilt
        if trajectory.scatter is not None:
            force[..., 0] += trajectory.scatter.force
        self.move = self.chain.solve(force[..., 0])

    def _force(self, shifts: Array) -> Array:
        """What shifts of the links' means do to the nodes at their ends."""
        tension = multiply(self.step_precision, shifts)
        force = multiply(transpose(self.links.b), tension)
        force[:-1] -= multiply(transpose(self.links.a[1:]), tension[1:])
        return force

    @property
    def mean(self) -> Array:
        return self.model.hold(self.around + self.move)

    @property
    def covariance(self) -> Array:
        return self.chain.covariances[0]

    @cached_property
    def _predictor_move(self) -> Array:
        return self.measurements.observe(self.move[..., None])[..., 0]

    @cached_property
    def predictor_covariance(self) -> Array:
        return self.measurements.observed_covariance(self.covariance)

    @property
    def predictor_mean(self) -> Array:
        move = self._predictor_move
        if self.model.bounds is not None:
            move = self.measurements.observe((self.mean - self.around)[..., None])[..., 0]
        return self.measurements.predictor + move

    @property
    def unsettled(self) -> float:
        """The longest move that is still to be made."""
        model = self.model
        move = self.move if model.bounds is None else self.mean - self.around
        return np.abs(move / model.resolution(self.around) if model.resolution else move).max()

    @property
    def predictor(self) -> Marginal:
        """The posterior of the readout at each node."""
        return Marginal(self.predictor_mean, blocks.diagonal(self.predictor_covariance))

    @cached_property
    def step_error(self) -> Array:
        """Posterior mean of each link's residual."""
        links = self.links
        return links.residual + apply(links.b, self.move) - apply(links.a, previous(self.move))

    @cached_property
    def step_score(self) -> Array:
        return apply(self.step_precision, self.step_error)

    @cached_property
    def data_error(self) -> Array:
        """Posterior mean of each value's noise."""
        return self.measurements.miss - self._predictor_move

    @cached_property
    def data_score(self) -> Array:
        return self.measurements.weigh(self.data_error[..., None])[..., 0]

    @cached_property
    def log_ratios(self) -> Array | float:
        """At each node, the log density of its values less that of their Gaussian sites."""
        if not self.model.observation.families:
            return 0.0
        return self.measurements.log_ratios(self.predictor)

    @cached_property
    def log_likelihood(self) -> float:
        """The Laplace approximation, which is exact for a linear Gaussian model.

        It is given the values that set a state with a flat prior, and which ones are in the tails.
        """
        links = self.links
        cost = (
            np.vdot(self.data_score, self.data_error)
            + np.vdot(self.step_score, self.step_error)
            + self.measurements.log_det
            + (blocks.log_abs_det(links.covariance) - 2 * blocks.log_abs_det(links.b)).sum()
            - np.count_nonzero(links.flat) * np.log(2 * np.pi * FLAT)
            + self.chain.log_det
        )
        if self.curvature is not None:
            cost -= 2 * np.vdot(self.curvature.tilt, self.move)
        if (scatter := self.trajectory.scatter) is not None:
            cost -= 2 * np.vdot(scatter.force, self.around + self.move - scatter.centre)
        return float(np.sum(self.log_ratios) - cost / 2)

    @property
    def uncertainty(self) -> Uncertainty:
        return Uncertainty(self.covariance, self.drift_score[1])

    @cached_property
    def inverse_b(self) -> Array:
        return blocks.invert(self.links.b)

    @cached_property
    def _score_covariances(self) -> tuple[Array, Array]:
        """Covariance of each link's score with the state at its start, and at its end."""
        (own, cross), a, b = self.chain.covariances, self.links.a, self.links.b
        with_start = multiply(b, transpose(cross)) - multiply(a, previous(own))
        with_end = multiply(b, own) - multiply(a, cross)
        return multiply(self.step_precision, with_start), multiply(self.step_precision, with_end)

    @cached_property
    def step_score_covariance(self) -> Array:
        """Covariance of `step_score` over data sets drawn from the model.

        The log-likelihood's gradient in a link's covariance is half of ``score scoreᵀ`` less this.
        """
        (with_start, with_end), links = self._score_covariances, self.links
        taken = multiply(with_end, transpose(links.b)) - multiply(with_start, transpose(links.a))
        return self.step_precision - multiply(taken, self.step_precision)

    @cached_property
    def data_score_covariance(self) -> Array:
        """The same for `data_score`, and the covariance of a node's noise."""
        weigh = self.measurements.weigh
        left = -weigh(self.predictor_covariance)
        blocks.diagonal(left)[:] += 1
        return weigh(transpose(left))

    @cached_property
    def link_gradients(self) -> tuple[Array, Array]:
        """Gradient of the log-likelihood in each link's ``A``, and in its ``-B``."""
        score, (with_start, with_end) = self.step_score, self._score_covariances
        in_a = with_start + outer(score, previous(self.move))
        return in_a, with_end + outer(score, self.move) - transpose(self.inverse_b)

    @cached_property
    def drift_score(self) -> tuple[Array, Array]:
        """Slopes of the log-likelihood in the drift and in its Jacobian, at the grid's points.

        The second comes from the log-determinants. Without it a fit is a joint MAP, and biased.
        Both hold the terms in ``h²`` fixed, which leaves them with mean zero at the true drift.
        """
        score = self.step_score
        return self.grid.scatter(score, score), self.grid.scatter(*self.link_gradients)

    def respond(self, step_shifts: Array, data_shifts: Array | None = None) -> Response:
        """To shifts of the links' means (nodes, states, k) and the values' (nodes, columns, k)."""
        links, measurements, force = self.links, self.measurements, self._force(step_shifts)
        if data_shifts is not None:
            force -= measurements.force(data_shifts)
        move = self.chain.solve(force)
        move = blocks.arrange(move) if force.flags.f_contiguous else move
        error = multiply(links.b, move) - multiply(links.a, previous(move)) - step_shifts
        closer = measurements.observe(move) + (0 if data_shifts is None else data_shifts)
        return Response(move, multiply(self.step_precision, error), -measurements.weigh(closer))

    def advanced(self, move: Array | None = None) -> Trajectory:
        """The trajectory moved, by default to the posterior mean, with its sites renewed."""
        states = self.model.hold(self.around + (self.move if move is None else move))
        if not self.model.observation.families:
            return replace(self.trajectory, states=states)
        sites = self.measurements.renewed_sites(self.predictor)
        return replace(self.trajectory, states=states, sites=sites)


def smooth(
    model: StateSpace,
    trajectory: Trajectory,
    curvature: Curvature | None = None,
    *,
    max_iter: int = 30,
    tol: float = 0.01,
    most_lost: float = np.inf,
) -> Smoothed:
    """Linearise again and again, until no state moves by more than ``tol``.

    It gives up once more links are lost than ``most_lost``.
    """
    smoothed, stretch = Smoothed(model, trajectory, curvature), trajectory.grid.stretch
    rate, before = np.ones((len(stretch), 1)), np.zeros_like(trajectory.states)
    stale_sites = bool(model.observation.families)
    for _ in range(max_iter - 1):
        if (smoothed.unsettled < tol and not stale_sites) or smoothed.links.n_lost > most_lost:
            break
        reach = _LONGEST_MOVE * np.maximum(1, np.abs(smoothed.around) / 2)
        move = smoothed.move.clip(-reach, reach)
        # A stretch that turns straight back is in a cycle, which shorter moves break.
        turned = np.bincount(stretch, (move * before + before**2 / 2).sum(1)) < 0
        rate[turned[stretch]] /= 2
        smoothed = Smoothed(model, smoothed.advanced(rate * move), curvature)
        before, stale_sites = move, False
    return smoothed
