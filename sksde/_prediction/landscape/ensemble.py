"""Equations from the posterior side by side, or the estimate alone, in standard units.

States are (members, n, states), or (1, n, states) where all members share them. ``t`` is (n,) and
``u`` is (n, controls), or each has one row for all.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..._model.observation import PathFunction
from ..._model.statespace import Equations
from ..._numerics.arrays import Array
from ..._numerics.blocks import diagonal
from ..equation import Equation

N_DRAWS = 256
NUDGE = 1e-6  # of a state, for a finite difference
_WIDTH = 8192  # members times points in one call, so that their features stay in cache


@dataclass(frozen=True)
class Ensemble:
    equation: Equation
    size: int = 1
    drawn: Equations | None = None  # None stands for the estimate

    @classmethod
    def draw(cls, equation: Equation, seed: int, size: int = N_DRAWS) -> Ensemble:
        return cls(equation, size, equation.model.draw(size, seed))

    def drift(self, x: Array, t: Array, u: Array) -> Array:
        if self.drawn is None:
            return self._in_blocks(_of_one(self.equation.model.drift), x, t, u)
        return self._in_blocks(self.drawn.drift, self._spread(x), t, u)

    def diffusion(self, x: Array, t: Array, u: Array) -> Array:
        """``G Gᵀ`` of the forced states, (members, n, forced, forced)."""
        model, drawn = self.equation.model, self.drawn
        forced = model.layout.forced
        if drawn is None:
            return self._in_blocks(_of_one(model.diffusion), x, t, u)[..., forced, forced]
        units = np.eye(x.shape[2])[forced, None, None].repeat(self.size, axis=1)

        def diffusion(x: Array, t: Array, u: Array) -> Array:
            root = np.stack([drawn.kick(x, t, u, unit)[..., forced] for unit in units], -1)
            square = np.einsum("pnik,pnjk->pnij", root, root)
            return np.broadcast_to(square, (self.size, len(t), *square.shape[2:]))

        return self._in_blocks(diffusion, x, t, u)

    def flow(self, x: Array, t: Array, u: Array) -> Array:
        """The Itô drift of the user's states, as a motion of the standard ones.

        It differs from `drift` for a state that is modelled by its logarithm.
        """
        flow, bend = self.drift(x, t, u), self._bend
        if bend.any():
            flow[..., : len(bend)] += bend * diagonal(self.diffusion(x, t, u))
        return flow

    def linearise(self, x: Array, t: Array, u: Array) -> tuple[Array, Array]:
        """The `flow` of the moving states and its Jacobian in them, at one ``t`` and ``u``."""
        model, (n, size) = self.equation.model, x.shape[1:]
        d = model.layout.n_moving
        if self.drawn is None and not self._bend.any():
            with np.errstate(all="ignore"):
                flow, jacobian = model.drift.linearise(x[0], t.repeat(n), u.repeat(n, axis=0))
            return flow[None, :, :d], jacobian[None, :, :d, :d]
        nudged = x[:, :, None] + NUDGE * np.vstack([np.zeros(size), np.eye(d, size)])
        flows = self.flow(nudged.reshape(len(x), -1, size), t, u)[..., :d].reshape(-1, n, d + 1, d)
        return flows[:, :, 0], (flows[:, :, 1:] - flows[:, :, :1]).swapaxes(2, 3) / NUDGE

    def at_rest(self, positions: Array) -> Array:
        """Whole states, with no velocity and with the random effects of a typical sequence."""
        layout, start = self.equation.model.layout, self.equation.model.start
        states = np.zeros((*positions.shape[:-1], layout.size))
        states[..., layout["position"]] = positions
        states[..., layout.n_moving :] = start.mean[layout.n_moving :]
        return states

    @property
    def _bend(self) -> Array:
        """The factor on each position's diffusion in Itô's lemma."""
        scale, order = self.equation.units.states, self.equation.model.layout.order
        return np.isin(scale.kept, list(scale.logged)) * (order == 1) * scale.size / 2

    def _spread(self, x: Array) -> Array:
        return np.broadcast_to(x, (self.size, *x.shape[1:]))

    def _in_blocks(self, function: PathFunction, x: Array, t: Array, u: Array) -> Array:
        n, size = x.shape[1], max(1, _WIDTH // self.size)
        t, u = np.broadcast_to(t, n), np.broadcast_to(u, (n, u.shape[1]))
        cuts = [slice(start, start + size) for start in range(0, n, size)]
        with np.errstate(all="ignore"):
            return np.concatenate([function(x[:, cut], t[cut], u[cut]) for cut in cuts], axis=1)


def conditions(t: Array, u: Array) -> list[Array]:
    """The rows that share each pair of a time and controls."""
    which = np.unique(np.column_stack([t, u]), axis=0, return_inverse=True)[1].ravel()
    return np.split(np.argsort(which, kind="stable"), np.bincount(which).cumsum()[:-1])


def _of_one(part: Callable[[Array, Array, Array], Array]) -> PathFunction:
    return lambda x, t, u: part(x[0], t, u)[None]
