"""The flow of a user's equation over stretches of time, and its Jacobian."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from ..._numerics.arrays import Array
from ..._numerics.flow import Flowed, Rates, follow
from ..._numerics.integrator import BOUND
from ..statespace import Flow
from .equation import Arguments
from .system import STEP, System

ROUGH_TOLERANCE = 1e-3
_SLOPE_SLACK = 300  # on the error of the Jacobian, beyond that allowed to the states
_BLOCK = 60_000  # numbers that are integrated at once, so that they stay in cache


@dataclass(frozen=True)
class _Stretches:
    """They are followed in the user's units, which spares a conversion at each stage."""

    system: System
    equation: Callable[[Arguments], Array]
    theta: Array  # (parameters, copies, stretches), or one for all
    t: Array  # (stretches,) in standard units
    u: Array  # (controls, stretches)
    nudges: Array  # (states, stretches) by which the copies after the first start apart from it

    def rates(self, rows: Array) -> Rates:
        system, start = self.system, self.t[rows]

        @cache
        def spread(shape: tuple[int, ...]) -> tuple[Array, Array, Array]:
            def flat(part: Array) -> Array:
                whole = np.empty((len(part), *shape))
                whole[:] = part[:, None]
                return whole.reshape(len(part), math.prod(shape))

            theta = self.theta if self.theta.ndim == 1 else flat(self.theta[:, : shape[1], rows])
            return flat(system.user_times(start)[None, None])[0], theta, flat(self.u[:, None, rows])

        def rates(x: Array, elapsed: Array) -> Array:
            t, theta, u = spread(x.shape[1:])
            if system.equation.uses_time:
                t = system.user_times(start + elapsed * system.units.rate)
                t = t[:, None].repeat(x.shape[2], axis=1).ravel()
            values = self.equation(Arguments(t, system.hold(x.reshape(len(x), -1)), theta, u))
            # A path stops at the edge of the equation's domain.
            if math.isnan(values.sum()):
                values[np.isnan(values)] = 0
            return values.reshape(x.shape)

        return rates

    def magnitude(self, x: Array) -> Array:
        (mean, size), fine = self.system.scale, self.system.fine
        own = np.minimum(np.abs(x), np.maximum(np.abs(x - mean), size))
        return np.maximum(
            np.minimum(own, fine.most[: len(x), None] * size), fine.least[: len(x), None] * size
        )

    def excess(self, x: Array, error: Array, rows: Array) -> Array:
        """A state at rest has no error of its own, so that of the Jacobian counts too."""
        magnitude = self.magnitude(x[:, 0])
        excess = (np.abs(error[:, 0]) / magnitude).max(0)
        if n := len(self.nudges):
            size = np.maximum(magnitude, self.system.scale[1])[:, None] * self.nudges[:, rows]
            apart = np.abs((error[:, 1 : n + 1] - error[:, :1]) / size).max((0, 1))
            excess = np.maximum(excess, apart / _SLOPE_SLACK)
        excess[(magnitude > BOUND * self.system.scale[1]).any(0)] = np.inf
        return excess / self.system.tolerance

    def hold(self, x: Array) -> Array:
        return self.system.hold(x)


def follow_from(
    system: System,
    equation: Callable[[Arguments], Array],
    at: Arguments,
    t: Array,
    lengths: Array,
    nudges: Array,
) -> Flowed:
    """Copies of ``len(t)`` stretches, end to end in ``at``. The result is (copies, n, states)."""
    (mean, size), n = system.scale, len(t)
    theta = at.theta if at.theta.ndim == 1 else at.theta.reshape(len(at.theta), -1, n)
    stretches = _Stretches(system, equation, theta, t, at.u[:, :n], nudges)
    x, lost = follow(stretches, at.x.reshape(len(at.x), -1, n), lengths / system.units.rate)
    return Flowed((x.transpose(1, 2, 0) - mean[:, 0]) / size[:, 0], lost)


def linearised_flows(
    system: System, thetas: Array, starts: Array, t: Array, lengths: Array, u: Array
) -> list[Flow]:
    """One for each of ``thetas`` (k, parameters) and ``starts`` (k, n, states), on equal steps."""
    (k, n, size), d = starts.shape, system.layout.n_moving
    nudges, states = STEP * system.fine(starts[0]), np.arange(size)
    if system.bounds is not None:
        nudges = np.where(starts[0] + nudges > system.bounds[1], -nudges, nudges)
    theta = thetas[0] if (thetas == thetas[0]).all() else thetas.repeat(size + 1, axis=0)
    ends, jacobians, lost = starts.copy(), np.empty((k, size, size, n)), np.zeros(n, bool)
    jacobians[:] = np.eye(size)[..., None]
    going = np.flatnonzero(lengths)
    for rows in np.array_split(going, len(going) * k * (size + 1) * d // _BLOCK + 1):
        if not len(rows):
            continue
        copies = starts[:, None, rows].repeat(size + 1, axis=1)
        copies[:, 1 + states, :, states] += nudges[rows].T[:, None]
        at = system.arguments(theta, copies.reshape(-1, len(rows), size), t[rows], u[rows])
        found, lost[rows] = follow_from(
            system, system.equation, at, t[rows], lengths[rows], nudges[rows].T
        )
        found = found.reshape(k, size + 1, len(rows), d)
        ends[:, rows, :d] = found[:, 0]
        jacobians[:, :, :d, rows] = (found[:, 1:] - found[:, :1]).swapaxes(2, 3) / nudges[rows].T[
            :, None
        ]
    return [Flow(end, jacobian.T, lost) for end, jacobian in zip(ends, jacobians, strict=True)]
