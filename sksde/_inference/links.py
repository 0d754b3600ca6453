"""Each link of a grid as a linear Gaussian relation between the states at its ends.

Around a trajectory, with ``δ`` the departures from it, ``r + B δ₁ - A δ₀ ~ N(0, Q)``. For a step
of length ``h``, by the trapezoid rule with Hermite's end correction and with ``D = G Gᵀ``,

    r = x₁ - x₀ - h (f₀ + f₁) / 2 + h² (J₁ f₁ - J₀ f₀) / 12,      Q = h D + h³ J D Jᵀ / 12,
    A = I + h J₀ / 2 + h² J₀² / 12,                               B = I - h J₁ / 2 + h² J₁² / 12.

The rule is of fourth order and stable at any step. For a linear drift ``B⁻¹ A`` is Padé's
approximant of the matrix exponential, and the stationary covariance is exact.

A model that shoots has an ordinary or a stiff equation, which that rule would need very many steps
for. Its links follow the flow ``Φ`` of the drift, whatever their length:

    r = x₁ - Φ(x₀),      A = ∂Φ/∂x₀,      B = I,      Q = ∫ exp(J s) D exp(J s)ᵀ ds,

with ``J`` halfway between the ends' Jacobians. For a linear equation that is exact.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from .._model.statespace import Flow, Flowing, StateSpace
from .._numerics import blocks
from .._numerics.arrays import Array
from .._numerics.blocks import apply, multiply, previous
from .._numerics.exponential import covariance_factors, gained_covariance
from .curvature import Curvature
from .trajectory import Trajectory

FLAT = 1e8  # the variance that stands for a flat prior
# On a link's variance, which keeps the chain well conditioned. An effect has no other at any link.
_JITTER, _EFFECT_JITTER = 1e-10, 1e-8


@dataclass(frozen=True)
class Links:
    residual: Array  # (nodes, states)
    a: Array  # (nodes, states, states), like the next two
    b: Array
    covariance: Array
    flat: Array  # (nodes, columns) the values that only set a state with a flat prior
    points: tuple[Array, Array, Array]  # of the grid, at which the next two were evaluated
    drift: Array  # if the model shoots, these are the links' own, or empty without diffusion
    jacobian: Array
    n_lost: int = 0  # links whose flow could not be followed


def links_of(model: StateSpace, trajectory: Trajectory, curvature: Curvature | None) -> Links:
    if model.shoots:
        return next(links_of_each(model, trajectory, [], curvature))
    return collocate(model, trajectory, curvature)


def links_of_each(
    model: StateSpace,
    trajectory: Trajectory,
    nearby: Sequence[tuple[StateSpace, Trajectory]],
    curvature: Curvature | None,
) -> Iterator[Links]:
    """Those of the ``nearby`` models. If they shoot, the model's own come first, on equal steps."""
    if not model.shoots:
        return (collocate(*own, curvature) for own in nearby)
    grid, every = trajectory.grid, [(model, trajectory), *nearby]
    afters = [own.after_events(model.events) for _, own in every]
    flows = cast(Flowing, model.drift).flows(
        [own.drift for own, _ in every],
        np.roll(afters, 1, axis=1),
        np.roll(grid.times, 1),
        grid.steps,
        np.roll(grid.controls, 1, axis=0),
    )
    return (
        _shoot(*own, after, flow) for own, after, flow in zip(every, afters, flows, strict=True)
    )


def constant_factors(model: StateSpace, trajectory: Trajectory, links: Links) -> list[Array]:
    """``Fᵢ`` such that ``Q = Σ Fᵢ q Fᵢᵀ``, for a constant diffusion of the moving states."""
    steps, d = trajectory.grid.steps, model.layout.n_moving
    whole = blocks.identity(*trajectory.states.shape)[:, :, :d]
    if not model.shoots:
        return list(diffusion_factors(steps, links.jacobian, whole))
    return [multiply(whole, own) for own in covariance_factors(links.jacobian[:, :d, :d], steps)]


def diffusion_factors(steps: Array, jacobian: Array, factor: Array) -> tuple[Array, Array]:
    """``Fᵢ`` such that ``Q = Σ Fᵢ q Fᵢᵀ``, if each node's diffusion is ``factor q factorᵀ``."""
    first = previous(factor) * np.sqrt(steps)[:, None, None]
    return first, multiply(_lever(steps, jacobian), first)


def _lever(steps: Array, jacobian: Array) -> Array:
    return previous(jacobian[: len(steps)]) * (steps[:, None, None] / np.sqrt(12))


def collocate(model: StateSpace, trajectory: Trajectory, curvature: Curvature | None) -> Links:
    grid, n = trajectory.grid, len(trajectory.grid)
    after = trajectory.after_events(model.events)
    points = grid.points(trajectory.states, after)
    drift, jacobian = model.drift.linearise(*points)
    jacobian, ends, half = blocks.arrange(jacobian), grid.ends, grid.steps[:, None, None] / 2
    square, bend = multiply(jacobian, jacobian), apply(jacobian, drift)
    if curvature is not None:
        square += curvature.turning
    a = half * (half / 3 * previous(square[:n]) + previous(jacobian[:n]))
    b = blocks.arrange(half * (half / 3 * square[ends] - jacobian[ends]))
    blocks.diagonal(a)[:] += 1
    blocks.diagonal(b)[:] += 1
    residual = trajectory.states - previous(after)
    residual -= grid.integrate(drift if curvature is None else drift + curvature.offset)
    residual += half[:, 0] ** 2 / 3 * (bend[ends] - previous(bend[:n]))
    covariance = previous(blocks.arrange(model.diffusion.with_slack(*trajectory.anchors)))
    covariance *= 2 * half
    covariance += blocks.sandwich(_lever(grid.steps, jacobian), covariance)
    flat = _close(model, trajectory, after, residual, a, b, covariance)
    return Links(residual, a, b, covariance, flat, points, drift, jacobian)


def _shoot(model: StateSpace, trajectory: Trajectory, after: Array, flow: Flow) -> Links:
    grid, x, moving = trajectory.grid, trajectory.states, slice(model.layout.n_moving)
    residual, a, b = x - flow.ends, blocks.arrange(flow.jacobian), blocks.identity(*x.shape)
    points, covariance, drift, jacobian = grid.points(x, after), 0 * b, x[:0], b[:0]
    if model.stochastic:
        drift, jacobian = model.drift.linearise(*points)
        jacobian = (jacobian[grid.ends] + previous(jacobian[: len(x)])) / 2
        diffusion = previous(blocks.arrange(model.diffusion(*trajectory.anchors)))
        covariance[:, moving, moving] = gained_covariance(
            jacobian[:, moving, moving], grid.steps, diffusion[:, moving, moving]
        )
        blocks.diagonal(covariance)[:] *= 1 + 1e-8
    # What could not be followed says nothing of where it ends.
    residual[flow.lost, moving] = (x - model.start.mean)[flow.lost, moving]
    a[flow.lost, moving], covariance[flow.lost] = 0, 0
    blocks.diagonal(covariance)[flow.lost, moving] = model.start.variance[moving]
    flat = _close(model, trajectory, after, residual, a, b, covariance)
    return Links(residual, a, b, covariance, flat, points, drift, jacobian, int(flow.lost.sum()))


def _close(
    model: StateSpace,
    trajectory: Trajectory,
    after: Array,
    residual: Array,
    a: Array,
    b: Array,
    covariance: Array,
) -> Array:
    """Write in what is not the equation's: gaps, starts, events and jumps. Returns `Links.flat`."""
    grid, start, x = trajectory.grid, model.start, trajectory.states
    if (scatter := trajectory.scatter) is not None:
        residual -= apply(scatter.shifts, previous(x - scatter.centre))
        a += scatter.shifts
    gaps, first = np.flatnonzero(~grid.linked), np.flatnonzero(grid.first)
    outlasting, gained = start.across(grid.gaps[gaps])
    residual[gaps] = start.departure(x[gaps], outlasting * start.departure(after[gaps - 1]))
    blocks.diagonal(a)[gaps], blocks.diagonal(covariance)[gaps] = outlasting, gained
    flat, shown = np.zeros(grid.values.shape, bool), min(grid.values.shape[1], x.shape[1])
    flat[first, :shown] = grid.seen[first, :shown] & start.flat[:shown]
    if trajectory.inflation is not None:
        flat &= trajectory.inflation.values == 0
    residual[:, :shown][flat[:, :shown]] = 0
    blocks.diagonal(covariance)[:, :shown][flat[:, :shown]] = FLAT
    if start.initial is not None:
        values, slope = start.initial.linearise(x[first], grid.times[first], grid.controls[first])
        at = np.ix_(first, start.initial.known)
        residual[at], blocks.diagonal(covariance)[at] = (x[first] - values)[:, at[1][0]], 0
        b[at] -= slope[:, at[1][0]]
    if (prior := trajectory.prior) is not None:
        b[prior.nodes] = np.eye(x.shape[1])
        residual[prior.nodes] = x[prior.nodes] - prior.mean
        covariance[prior.nodes], flat[prior.nodes] = prior.covariance, False
    if model.events is not None:
        a *= previous(model.events.effect(grid.events)[0])[:, None]
    jitter = np.where(model.layout.is_moving, _JITTER, _EFFECT_JITTER)
    if model.resolution is not None and model.resolution.least.min() < 1:
        jitter = jitter * model.resolution(trajectory.anchors[0]) ** 2
    blocks.diagonal(covariance)[:] += jitter
    if trajectory.inflation is not None:
        blocks.diagonal(covariance)[:] += trajectory.inflation.steps
    return flat
