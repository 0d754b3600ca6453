"""The potential of a drift, ``V(x) = -∫ f · dx`` from a reference, in the user's units.

For order 2 the force is the acceleration at rest. Columns that follow from others add nothing.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy.interpolate import CubicSpline

from ..._model.learned_drift import LearnedDrift
from ..._numerics import blocks
from ..._numerics.arrays import Array
from ..._numerics.basis import PotentialBasis
from ..._numerics.threads import on_one_thread
from ..equation import Equation, Points
from .ensemble import Ensemble, conditions
from .zeros import Box

_LINE = 24  # Gauss–Legendre nodes between a reference and its point
_TABLE = 128  # nodes of the one spline that serves many points of one state
_BLOCK = 1_000_000  # numbers in the working arrays of one block of points

Summary = Callable[[Array], Array]


@on_one_thread
def potential(
    equation: Equation, extent: Array, at: Points, reference: Array | None, seed: int | None
) -> tuple[Array, Array | None]:
    """The heights, and with a ``seed`` their posterior standard deviations."""
    estimate, scale, drift = Ensemble(equation), equation.units.states, equation.model.drift
    x, t, u = equation.standard_points(at)
    ends = x[:, : len(scale.kept)]
    starts = 0 * ends if reference is None else scale.standardise(reference)
    if len(scale.kept) > 1 and isinstance(drift, LearnedDrift):
        return _curl_free(estimate, drift, starts, ends, t, u, with_std=seed is not None)
    if len(scale.kept) > 1:
        _check_gradient(estimate, Box.of(equation, extent), t, u)
    heights = _integrate(estimate, starts, ends, t, u, lambda heights: heights[0])
    if seed is None:
        return heights, None
    draws = Ensemble.draw(equation, seed)
    return heights, _integrate(draws, starts, ends, t, u, lambda heights: heights.std(0))


def _slopes(ensemble: Ensemble, positions: Array, t: Array, u: Array) -> Array:
    """The gradient of ``V`` in the standard positions, (members, n, positions)."""
    equation = ensemble.equation
    scale, layout = equation.units.states, equation.model.layout
    stretch = scale.size * equation.stretch(scale.restore(positions))[:, scale.kept]
    force = ensemble.flow(ensemble.at_rest(positions[None]), t, u)[..., layout.forced]
    return -force * stretch**2 * equation.units.rate**layout.order


def _integrate(
    ensemble: Ensemble, starts: Array, ends: Array, t: Array, u: Array, summary: Summary
) -> Array:
    """The ``summary`` over the members of each height."""
    result, alone = np.zeros(len(ends)), np.ones(len(ends), bool)
    for rows in conditions(t, u) if ends.shape[1] == 1 else []:
        # Nodes thin out away from the data, so that one far point does not blur the near ones.
        low, high = np.arcsinh(np.percentile([starts[rows], ends[rows]], [0, 100]))
        if len(rows) * _LINE > _TABLE and high - low > 1e-6:
            grid = np.sinh(np.linspace(low, high, _TABLE))
            slopes = _slopes(ensemble, grid[:, None], t[rows[:1]], u[rows[:1]])[..., 0]
            height, alone[rows] = CubicSpline(grid, slopes, axis=1).antiderivative(), False
            for own in _blocks_of(rows, ensemble.size):
                result[own] = summary(height(ends[own, 0]) - height(starts[own, 0]))
    for own in _blocks_of(np.flatnonzero(alone), ensemble.size * _LINE * ends.shape[1]):
        *nodes, weights = _lines(starts[own], ends[own], t[own], u[own])
        slopes = _slopes(ensemble, *nodes).reshape(-1, *weights.shape)
        result[own] = summary(np.einsum("pnki,nki->pn", slopes, weights))
    return result


def _lines(starts: Array, ends: Array, t: Array, u: Array) -> tuple[Array, Array, Array, Array]:
    """Points along straight lines, with times and controls, and ``dx`` as (n, nodes, positions)."""
    nodes, weights = np.polynomial.legendre.leggauss(_LINE)
    halves = (ends - starts)[:, None] / 2
    points = (starts[:, None] + (1 + nodes[:, None]) * halves).reshape(-1, ends.shape[1])
    return points, t.repeat(_LINE), u.repeat(_LINE, axis=0), weights[:, None] * halves


def _blocks_of(rows: Array, numbers_a_row: int) -> list[Array]:
    size = max(1, _BLOCK // numbers_a_row)
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def _check_gradient(estimate: Ensemble, box: Box, t: Array, u: Array) -> None:
    """The mixed second derivatives of a potential are equal."""
    rows, d = np.linspace(0, len(t) - 1, 64).astype(int), box.n_positions
    x, nudges = box.scatter(len(rows), 0)[:, :d], 1e-4 * np.eye(d)
    above, below = (
        np.array([_slopes(estimate, x + nudge, t[rows], u[rows]) for nudge in side])
        for side in (nudges, -nudges)
    )
    change = above - below
    if np.abs(change - change.swapaxes(0, 3)).max() > 1e-5 * np.abs(change).max():
        raise ValueError(
            "The equation's drift is not a gradient, so it has no potential. "
            "entropy_production measures how far it is from one."
        )


def _curl_free(
    estimate: Ensemble,
    drift: LearnedDrift,
    starts: Array,
    ends: Array,
    t: Array,
    u: Array,
    *,
    with_std: bool,
) -> tuple[Array, Array | None]:
    """The potential is itself a Gaussian process, so nothing needs to be drawn."""
    units, force, basis = estimate.equation.units, drift.force, drift.force.basis
    if not isinstance(basis, PotentialBasis) or basis.coupling[..., 0].trace() == 0:
        raise ValueError(
            "With several states only a curl-free drift has a potential. "
            "Fit with kernel='curl_free'."
        )
    if units.states.logged:
        raise ValueError(
            "The drift is curl-free in the logarithms of some columns, and has no potential in "
            "the columns themselves. Fit with likelihood='gaussian', or on the logarithms."
        )
    unit = units.rate * np.exp(2 * np.log(units.states.size).mean())
    far, near = estimate.at_rest(ends), estimate.at_rest(starts)
    heights = unit * (drift.potential(far, t, u) - drift.potential(near, t, u))
    if not with_std:
        return heights, None
    deviations, variance = force.deviations(np.eye(force.rank)), np.zeros(len(t))
    for own in _blocks_of(np.arange(len(t)), _LINE * basis.size * ends.shape[1]):
        sides = (drift.inputs(x[own], t[own], u[own]) for x in (far, near))
        moves = np.subtract(*(basis.potentials(side, deviations)[:, 0] for side in sides))
        # Away from the data each force has an error of its own, which adds up along the way.
        points, *at, weights = _lines(starts[own], ends[own], t[own], u[own])
        x = estimate.at_rest(points)
        whole = blocks.diagonal(drift.covariance(x, *at))[:, : ends.shape[1]]
        unseen = (whole - blocks.diagonal(force.covariance(drift.inputs(x, *at)))).clip(0)
        errors = (np.sqrt(unseen).reshape(weights.shape) * weights).sum(1)
        errors *= units.rate * units.states.size**2
        variance[own] = unit**2 * (moves**2).sum(0) + (errors**2).sum(1)
    return heights, np.sqrt(variance)
