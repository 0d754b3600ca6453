"""Many stretches of an ordinary differential equation at once, each with steps of its own.

States are (states, copies, stretches). The copies of a stretch take the same steps, so that their
differences are smooth derivatives. A stretch starts with the explicit method of Dormand and Prince.
If that would take long, as when it is stiff, it goes on by extrapolation of linearly implicit Euler
steps. Both are of fifth order, with an error estimate of fourth.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from .arrays import Array

# Of states (states, stages, copies, stretches) and the time since their start (stages, stretches).
# It may be given only the leading copies.
Rates = Callable[[Array, Array], Array]

_EXPLICIT_STEPS = 30  # still to go, past which a stretch changes method
_CONTROLLED, _UNCONTROLLED = 300, 30  # steps, and then those in which a stretch must end
_TABLEAU = [
    np.array([1 / 5]),
    np.array([3 / 40, 9 / 40]),
    np.array([44 / 45, -56 / 15, 32 / 9]),
    np.array([19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729]),
    np.array([9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656]),
    np.array([35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84]),
]
_ERROR = np.array([71 / 57600, 0, -71 / 16695, 71 / 1920, -17253 / 339200, 22 / 525, -1 / 40])
_PARTS = np.arange(1, 6)  # Euler steps in each of the results that are extrapolated


class Stretches(Protocol):
    def rates(self, rows: Array) -> Rates:
        """The equation of these stretches."""

    def magnitude(self, x: Array) -> Array:
        """The scale on which the equation varies around states (states, stretches)."""

    def excess(self, x: Array, error: Array, rows: Array) -> Array:
        """The error of a step to ``x`` over what is allowed, for each stretch."""

    def hold(self, x: Array) -> Array:
        """The nearest states that are possible."""


class Flowed(NamedTuple):
    states: Array
    lost: Array  # which stretches exploded, or were ended without control of the error


def follow(stretches: Stretches, start: Array, lengths: Array) -> Flowed:
    """The states after each length of time."""
    x, left, steps = start.copy(), lengths.copy(), lengths.copy()
    lost = np.zeros(len(lengths), bool)
    with np.errstate(all="ignore"):
        for method, patience in (_explicit, _EXPLICIT_STEPS), (_implicit, np.inf):
            rows, taken = np.flatnonzero(left > 0), 0
            while len(rows):
                rates, going = stretches.rates(rows), np.ones(len(rows), bool)
                y, h, to_go = x[..., rows], steps[rows], left[rows]
                while going.all():
                    if forced := (taken := taken + 1) > _CONTROLLED:
                        lost[rows], h = True, to_go / (_CONTROLLED + _UNCONTROLLED + 1 - taken)
                    h = np.minimum(h, to_go)
                    new, error = method(stretches, rates, y, lengths[rows] - to_go, h)
                    excess = np.fmin(stretches.excess(new, error, rows), 1e9)
                    sound = excess < 1e9 if forced else excess <= 1
                    np.copyto(y, stretches.hold(new), where=sound)
                    to_go = to_go - h * (sound | forced)
                    h = h * np.minimum(np.maximum(0.85 * excess**-0.2, 0.15), 6)
                    # Steps shrink without end where a path explodes.
                    if (stuck := h < 1e-9 * (lengths[rows] - to_go)).any():
                        lost[rows[stuck & (to_go > 0)]], to_go[stuck] = True, 0
                    going = (to_go > 0) & (forced | (to_go / patience < h))
                x[..., rows], steps[rows], left[rows] = y, h, to_go
                rows = rows[going]
    return Flowed(x, lost)


def _explicit(_: Stretches, rates: Rates, x: Array, t: Array, h: Array) -> tuple[Array, Array]:
    slopes = np.empty((len(_ERROR), *x.shape))
    flat = slopes.reshape(len(slopes), -1)
    slopes[0] = rates(x[:, None], t[None])[:, 0]
    for i, weights in enumerate(_TABLEAU, start=1):
        new = x + h * (weights @ flat[:i]).reshape(x.shape)
        slopes[i] = rates(new[:, None], (t + min(sum(weights), 1) * h)[None])[:, 0]
    return new, h * (_ERROR @ flat).reshape(x.shape)


def _implicit(
    stretches: Stretches, rates: Rates, x: Array, t: Array, h: Array
) -> tuple[Array, Array]:
    """The order does not depend on the Jacobian, so all copies can share that of the first."""
    d, nudges = len(x), 1e-7 * stretches.magnitude(x[:, 0])
    probes = x[:, None, :1] + np.eye(d, d + 1)[..., None, None] * nudges[:, None, None]
    values = rates(probes, np.broadcast_to(t, (d + 1, len(t))))[:, :, 0]
    jacobian = ((values[:, :d] - values[:, d:]) / nudges).transpose(2, 0, 1)
    short = h / _PARTS[:, None]
    lengths = short[..., None, None]
    solver = np.linalg.inv(np.eye(d) - lengths * np.where(np.isfinite(jacobian), jacobian, 0))
    solver = np.ascontiguousarray((solver * lengths).transpose(2, 3, 0, 1))
    change = np.zeros((d, len(_PARTS), *x.shape[1:]))
    for i in range(len(_PARTS)):
        slopes = rates(x[:, None] + change[:, i:], t + (i + 1) * short[i:])
        change[:, i:] += np.einsum("ijsn,jskn->iskn", solver[:, :, i:], slopes)
    best, error = np.einsum("es,iskn->eikn", _EXTRAPOLATION, change)
    return x + best, error


def _to_zero_step(parts: Array) -> Array:
    """Weights on results with steps of ``1 / parts`` that cancel the leading errors."""
    return np.linalg.inv(np.vander(1 / parts))[-1]


_EXTRAPOLATION = _to_zero_step(_PARTS) - [[0] * len(_PARTS), [0, *_to_zero_step(_PARTS[1:])]]
