"""The stable states of each posterior draw: counted, and followed along a time or a control."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._numerics.arrays import Array
from ..._numerics.threads import on_one_thread
from ..equation import Equation
from ..inspection import FixedPoint, described, estimated_zeros
from .ensemble import Ensemble
from .zeros import Box, newton, sign_changes

_STARTS = 12  # of each draw, beside the zeros of the estimate
_NEWTON_STEPS = 15
_NEUTRAL = 1e-4  # a decay under this share of an eigenvalue's size is lost in its finite difference


class Continuation(NamedTuple):
    """One entry for each condition on the way."""

    fixed_points: list[list[FixedPoint]]
    bistability: Array
    tipping_probability: Array
    recovery_rate: Array
    recovery_rate_std: Array


@on_one_thread
def follow(
    equation: Equation, extent: Array, t: Array, u: Array, origin: Array | None, seed: int
) -> Continuation:
    """Follow the stable state nearest to ``origin``, or all that the estimate has at first."""
    units, box = equation.units, Box.of(equation, extent).widened()
    estimate, draws = Ensemble(equation), Ensemble.draw(equation, seed)
    t, u = units.standard_times(t), units.controls.standardise(u)
    points, rows, tipped = [], [], np.zeros(draws.size, bool)
    for k, at in enumerate(zip(t[:, None], u[:, None], strict=True)):
        zeros = estimated_zeros(equation, box, *at)
        points.append(described(draws, zeros, *at))
        if k == 0:
            before = _stable(estimate, zeros, *at)[0].repeat(draws.size, axis=0)
            followed = before
            if origin is not None:
                wanted = draws.at_rest(units.states.standardise(origin))[None]
                followed = _pick(before, _nearest(box, wanted, before))
            present = ~np.isnan(followed[..., 0])
        stable, rates = _stable(draws, _search(draws, box, zeros, before, followed, *at), *at)
        # A state goes on if it and its successor are each other's nearest. After a fold, the
        # nearest that is left has a nearer forerunner of its own.
        slots = _nearest(box, followed, stable)
        onward = _pick(stable, slots)
        goes_on = (_pick(before, _nearest(box, onward, before)) == followed).all(2)
        goes_on &= ~np.isnan(onward[..., 0])
        tipped |= (present & ~goes_on).any(1)
        followed, before = np.where(goes_on[..., None], onward, np.nan), stable
        slowest = np.where(goes_on, _pick(rates, slots), np.inf).min(1)[~tipped & present.any(1)]
        recovery = (slowest.mean(), slowest.std()) if len(slowest) else (np.nan, np.nan)
        several = box.holds(stable).sum(1) > 1
        rows.append((several.mean(), tipped.mean(), *np.multiply(recovery, units.rate)))
    return Continuation(points, *np.transpose(rows))


def _search(
    draws: Ensemble, box: Box, zeros: Array, before: Array, followed: Array, t: Array, u: Array
) -> Array:
    """Each draw's zeros within the box, and those that its followed states lead to anywhere."""
    if box.n_positions == 1:
        starts = sign_changes(draws, box, t, u)
    else:
        scattered = box.scatter(draws.size * _STARTS, 0).reshape(draws.size, _STARTS, -1)
        starts = np.hstack([zeros.repeat(draws.size, axis=0), before, scattered])
    found = newton(draws, np.hstack([followed, starts]), t, u, _NEWTON_STEPS)
    return box.distinct(found, box.holds(found) | (np.arange(found.shape[1]) < followed.shape[1]))


def _stable(ensemble: Ensemble, zeros: Array, t: Array, u: Array) -> tuple[Array, Array]:
    """The zeros that are stable, and the rate at which their slowest displacement dies away."""
    jacobian = ensemble.linearise(np.nan_to_num(zeros), t, u)[1]
    levels = np.linalg.eigvals(np.nan_to_num(jacobian))
    stable = (levels.real < -_NEUTRAL * np.abs(levels)).all(2, keepdims=True)
    return np.where(stable, zeros, np.nan), -levels.real.max(2)


def _nearest(box: Box, x: Array, among: Array) -> Array:
    """For each state of each member, the slot of the nearest of that member's others."""
    return np.nan_to_num(box.distance(x[:, :, None], among[:, None]), nan=np.inf).argmin(2)


def _pick(x: Array, slots: Array) -> Array:
    return x[np.arange(len(x))[:, None], slots]
