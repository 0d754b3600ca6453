"""The zeros of each member's drift, by Newton's method from many starts at once.

Sets of states are (members, slots, states), with NaN in the slots that a member does not use.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.stats import qmc

from ..._numerics.angles import arc
from ..._numerics.arrays import Array
from ..equation import Equation
from .ensemble import Ensemble

_MARGIN = 0.1  # of the data's range, on each side
_APART = 1e-4  # zeros that are nearer than this are one


class Box(NamedTuple):
    low: Array  # (states,)
    high: Array
    n_positions: int
    turns: Array  # (states,) zero for one that is no angle

    @classmethod
    def of(cls, equation: Equation, extent: Array) -> Box:
        """The range of each state. That of one which was never observed comes from its prior."""
        layout, start = equation.model.layout, equation.model.start
        box = start.mean + np.sqrt(start.variance) * layout.is_moving * np.array([[-2], [2]])
        seen = equation.units.states.of_own_columns(extent)
        box[:, layout["position"]] = np.where(np.isnan(seen), box[:, layout["position"]], seen)
        turns = [equation.units.standard_turns.get(j, 0.0) for j in range(layout.size)]
        return cls(box[0], box[1], layout.n_positions, np.array(turns))

    def widened(self, share: float = _MARGIN) -> Box:
        margin = share * (self.high - self.low)
        return self._replace(low=self.low - margin, high=self.high + margin)

    def scatter(self, n: int, seed: int) -> Array:
        unit = qmc.LatinHypercube(len(self.low), scramble=False, seed=seed).random(n)
        return self.low + (self.high - self.low) * unit

    def holds(self, x: Array) -> Array:
        inside = (self.low <= x) & (x <= self.high) | (self.turns > 0) & ~np.isnan(x)
        return np.all(inside[..., : self.n_positions], axis=-1)

    def distance(self, x: Array, y: Array) -> Array:
        return np.linalg.norm(arc(x - y, self.turns), axis=-1)

    def distinct(self, x: Array, keep: Array) -> Array:
        """The states to ``keep``, each once, in as few slots as will do, but at least one."""
        keep = keep & ~np.isnan(x[..., 0])
        found: list[Array] = []
        while keep.any() or not found:
            first = np.where(
                keep.any(1, keepdims=True), x[np.arange(len(x)), keep.argmax(1)], np.nan
            )
            keep &= self.distance(x, first[:, None]) > _APART
            found.append(first)
        return np.stack(found, axis=1)


def newton(ensemble: Ensemble, x: Array, t: Array, u: Array, n_steps: int) -> Array:
    """The isolated zero that each start reaches, with steps of bounded length, or NaN."""
    x, d = x.copy(), ensemble.equation.model.layout.n_moving
    going, zeros = ~np.isnan(x[..., 0]), np.full(x.shape, np.nan)
    for _ in range(n_steps):
        if not going.any():
            break
        slots = _leading(going)
        flow, jacobian = ensemble.linearise(np.nan_to_num(x[slots]), t, u)
        sound = going[slots] & np.isfinite(flow).all(2) & np.isfinite(jacobian).all((2, 3))
        sound[sound] = np.linalg.slogdet(jacobian[sound])[0] != 0
        step = np.zeros(flow.shape)
        step[sound] = np.linalg.solve(jacobian[sound], flow[sound][..., None])[..., 0]
        sound &= np.abs(step).max(2) < 1e12
        step[~sound] = 0
        length = np.linalg.norm(step, axis=2)
        x[(*slots, slice(d))] -= step / np.maximum(1, 2 * length)[..., None]
        still = length < _APART / 100
        found = sound & still & (np.abs(flow).max(2) < 1e-3)
        zeros[slots] = np.where(found[..., None], x[slots], zeros[slots])
        going[slots] = sound & ~still
    return zeros


def sign_changes(ensemble: Ensemble, box: Box, t: Array, u: Array) -> Array:
    """Starts close to every zero, for a model with one position."""
    grid, step = np.linspace(box.low[0], box.high[0], 128, retstep=True)
    forced = ensemble.equation.model.layout.forced.start
    force = ensemble.flow(ensemble.at_rest(grid[None, :, None]), t, u)[..., forced]
    before, after = force[:, :-1], force[:, 1:]
    changes = (before > 0) != (after > 0)
    share = before / np.where(changes, before - after, np.nan)
    return ensemble.at_rest((grid[:-1] + step * share)[_leading(changes)][..., None])


def _leading(flags: Array) -> tuple[Array, Array]:
    """An index that puts each member's flagged slots first, and leaves out those that none uses."""
    order = np.argsort(~flags, axis=1, kind="stable")
    return np.arange(len(flags))[:, None], order[:, : flags.sum(1).max()]
