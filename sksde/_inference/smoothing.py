"""The posterior of the states on a grid, for any dynamics, by Gauss–Newton steps.

A link's residual, by the trapezoid rule with Hermite's end correction, is

    r = x₁ - x₀ - h (f₀ + f₁) / 2 + h² (J₁ f₁ - J₀ f₀) / 12,

and is Gaussian with the dynamics' step covariance. The correction makes the rule fourth order, so
steps can be long. Around a trajectory the residual is ``r + B δ₁ - A δ₀``, where
``A = I + h J₀ / 2 + h² J₀² / 12`` and ``B = I - h J₁ / 2 + h² J₁² / 12``, so the precision of ``δ``
is block-tridiagonal.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from .._numerics import blocks
from .._numerics.arrays import Array
from .._numerics.blocks import apply, multiply, outer, transpose
from .._numerics.chain import Chain
from .._numerics.dynamics import Dynamics
from .curvature import Curvature, Uncertainty
from .grid import Grid

_LONGEST_MOVE = 1.0  # in standard deviations: the linearisation is not trusted further


class Smoothed:
    """The model linearised around ``around``, and the exact posterior of that linear model.

    The diffusion is evaluated at ``anchor``, by default ``around``. To estimate a state-dependent
    diffusion pass filtered states, which know nothing of the step that they scale, as Itô's
    convention requires; smoothed states would bias the drift.

    A stretch's first observed values have a flat prior, so likelihoods are given those values.
    """

    def __init__(
        self,
        dynamics: Dynamics,
        grid: Grid,
        around: Array,
        anchor: Array | None = None,
        curvature: Curvature | None = None,
    ) -> None:
        self.grid, self.around, self.noise = grid, around, dynamics.noise
        n, size = around.shape
        self.n_observed = len(self.noise)
        self.drift, jacobian = dynamics.linearise(*grid.points(around))
        self.jacobian = jacobian = blocks.arrange(jacobian)
        starts, ends, half = slice(n - 1), grid.ends, grid.steps[:, None, None] / 2
        square, bend = multiply(jacobian, jacobian), apply(jacobian, self.drift)
        if curvature is not None:
            square += curvature.turning
        self.a = half * (half / 3 * square[starts] + jacobian[starts])
        self.b = blocks.arrange(half * (half / 3 * square[ends] - jacobian[ends]))
        blocks.diagonal(self.a)[:] += 1
        blocks.diagonal(self.b)[:] += 1
        mean_drift = self.drift if curvature is None else self.drift + curvature.offset
        self.residual = np.diff(around, axis=0) - grid.integrate(mean_drift)
        self.residual += half[:, 0] ** 2 / 3 * (bend[ends] - bend[starts])

        at = (around if anchor is None else anchor)[:-1], grid.times[:-1], grid.controls[:-1]
        lengths = np.where(grid.linked, grid.steps, 1.0)
        self.step_covariance = blocks.arrange(dynamics.step_covariance(*at, lengths))
        self.step_precision = blocks.invert(self.step_covariance)
        self.step_precision *= grid.linked[:, None, None]

        self.weight, self.miss = np.zeros((2, size, n)).transpose(0, 2, 1)
        self.weight[:, : self.n_observed] = grid.seen / self.noise
        np.copyto(
            self.miss[:, : self.n_observed],
            grid.values - around[:, : self.n_observed],
            where=grid.seen,
        )
        start_mean, start_variance = dynamics.start_prior
        self.start_weight = (grid.first[:, None] & (self.weight == 0)) / start_variance
        self.start_miss = start_mean - around

        weighted_a = multiply(self.step_precision, self.a)
        own = blocks.identity(n, size)
        own[1:] = blocks.sandwich(transpose(self.b), self.step_precision)
        own[0] = 0
        own[:-1] += multiply(transpose(self.a), weighted_a)
        blocks.diagonal(own)[:] += self.weight + self.start_weight
        self.chain = Chain(own, -multiply(transpose(self.b), weighted_a))

        force = self.weight * self.miss + self.start_weight * self.start_miss
        self.tilt = np.zeros(size) if curvature is None else curvature.tilt
        force += self.tilt
        tension = apply(self.step_precision, self.residual)
        force[:-1] += apply(transpose(self.a), tension)
        force[1:] -= apply(transpose(self.b), tension)
        self.move = self.chain.solve(force)

    @property
    def mean(self) -> Array:
        return self.around + self.move

    @property
    def covariance(self) -> Array:
        return self.chain.covariances[0]

    @cached_property
    def step_error(self) -> Array:
        """Posterior mean of each link's residual."""
        return self.residual + apply(self.b, self.move[1:]) - apply(self.a, self.move[:-1])

    @cached_property
    def step_pull(self) -> Array:
        """Gradient of the log-likelihood in a shift added to each link's increment."""
        return apply(self.step_precision, self.step_error)

    @cached_property
    def data_pull(self) -> Array:
        """Gradient of the log-likelihood in a shift added to each observation's mean."""
        return (self.weight * (self.miss - self.move))[:, : self.n_observed]

    @cached_property
    def log_likelihood(self) -> float:
        """The Laplace approximation, which is exact for a linear drift."""
        grid = self.grid
        volumes = blocks.log_abs_det(self.step_covariance) - 2 * blocks.log_abs_det(self.b)
        cost = (
            (self.weight * (self.miss - self.move) ** 2).sum()
            + (self.start_weight * (self.start_miss - self.move) ** 2).sum()
            + (self.step_pull * self.step_error).sum()
            - np.log(self.start_weight[self.start_weight > 0]).sum()
            + grid.counts @ np.log(self.noise)
            + (grid.counts.sum() - grid.seen[grid.first].sum()) * np.log(2 * np.pi)
            + volumes @ grid.linked
            + self.chain.log_det
            - 2 * (self.tilt * self.move).sum()
        )
        return -float(cost) / 2

    @property
    def uncertainty(self) -> Uncertainty:
        return Uncertainty(self.covariance, self.drift_score[1])

    @cached_property
    def inverse_b(self) -> Array:
        return blocks.invert(self.b)

    @cached_property
    def _pull_covariances(self) -> tuple[Array, Array]:
        """Covariance of each link's pull with the state at its start, and at its end."""
        own, cross = self.chain.covariances
        with_start = multiply(self.b, transpose(cross)) - multiply(self.a, own[:-1])
        with_end = multiply(self.b, own[1:]) - multiply(self.a, cross)
        return multiply(self.step_precision, with_start), multiply(self.step_precision, with_end)

    @cached_property
    def step_pull_covariance(self) -> Array:
        """Covariance of `step_pull` over data sets drawn from the model.

        The log-likelihood's gradient in a link's covariance is half of ``pull pullᵀ`` less this.
        """
        with_start, with_end = self._pull_covariances
        taken = multiply(with_end, transpose(self.b)) - multiply(with_start, transpose(self.a))
        return self.step_precision - multiply(taken, self.step_precision)

    @cached_property
    def data_pull_variance(self) -> Array:
        """Variance of `data_pull` over data sets drawn from the model."""
        variance = self.weight * (1 - self.weight * blocks.diagonal(self.covariance))
        return variance[:, : self.n_observed]

    @cached_property
    def _link_gradients(self) -> tuple[Array, Array]:
        """Gradient of the log-likelihood in each link's ``A``, and in its ``-B``."""
        pull, (with_start, with_end) = self.step_pull, self._pull_covariances
        in_a = with_start + outer(pull, self.move[:-1])
        return in_a, with_end + outer(pull, self.move[1:]) - transpose(self.inverse_b)

    @cached_property
    def drift_score(self) -> tuple[Array, Array]:
        """Slopes of the log-likelihood in the drift and in its Jacobian, at the grid's points.

        The second comes from the log-determinants. Without it a fit is a joint MAP, and biased.
        Both hold the end correction fixed, which leaves them with mean zero at the true drift.
        """
        pull = self.step_pull
        return self.grid.scatter(pull, pull), self.grid.scatter(*self._link_gradients)

    @cached_property
    def drift_gradient(self) -> tuple[Array, Array]:
        """`drift_score` with the end correction's share: the linearised model's exact gradient.

        It suits a line search. But ``B`` leaves out the drift's second derivatives, and a model
        that is free to bend anywhere would exploit that.
        """
        grid, back, (in_a, in_b) = self.grid, transpose(self.jacobian), self._link_gradients
        (in_drift, in_jacobian), sixth = self.drift_score, grid.steps[:, None] / 6
        in_bend = grid.scatter(sixth * self.step_pull, -sixth * self.step_pull)
        in_square = grid.scatter(sixth[..., None] * in_a, -sixth[..., None] * in_b)
        in_jacobian = in_jacobian + outer(in_bend, self.drift)
        in_jacobian += multiply(in_square, back) + multiply(back, in_square)
        return in_drift + apply(back, in_bend), in_jacobian

    def respond(self, shifts: Array) -> tuple[Array, Array, Array]:
        """How `mean`, `step_pull` and `data_pull` change when the increments are shifted.

        ``shifts`` is (links, states, columns), and each result has those columns too.
        """
        tension = multiply(self.step_precision, shifts)
        force = np.zeros((len(self.grid), *shifts.shape[1:]))
        force[1:] = multiply(transpose(self.b), tension)
        force[:-1] -= multiply(transpose(self.a), tension)
        move = self.chain.solve(force)
        error = multiply(self.b, move[1:]) - multiply(self.a, move[:-1]) - shifts
        data_pull = -self.weight[:, : self.n_observed, None] * move[:, : self.n_observed]
        return move, multiply(self.step_precision, error), data_pull


def smooth(
    dynamics: Dynamics,
    grid: Grid,
    states: Array | None = None,
    anchor: Array | None = None,
    *,
    curvature: Curvature | None = None,
    max_iter: int = 30,
    tol: float = 0.01,
) -> Smoothed:
    """Linearise again and again, from ``states``, until no state moves by more than ``tol``."""
    if states is None:
        states = grid.guess(dynamics.start_prior[0])
    smoothed = Smoothed(dynamics, grid, states, anchor, curvature)
    rate, before = np.ones((len(grid), 1)), np.zeros_like(states)
    for _ in range(max_iter - 1):
        if np.abs(smoothed.move).max() < tol:
            break
        reach = _LONGEST_MOVE * np.maximum(1, np.abs(smoothed.around) / 2)
        move = smoothed.move.clip(-reach, reach)
        # A stretch that turns straight back is in a cycle, which shorter moves break.
        stretch = np.cumsum(grid.first) - 1
        turned = np.bincount(stretch, (move * before + before**2 / 2).sum(1)) < 0
        rate[turned[stretch]] /= 2
        states, before = smoothed.around + rate * move, move
        smoothed = Smoothed(dynamics, grid, states, anchor, curvature)
    return smoothed
