"""Equations drawn around the estimate, one for each simulated path."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..._numerics.arrays import Array
from ..._numerics.blocks import symmetric_root
from .system import System, where_defined

_N_TYPICAL = 32


@dataclass(frozen=True)
class Territory:
    """Where the data lie, in standard units, which keeps simulated paths plausible."""

    typical: tuple[Array, Array, Array]  # some of the states, with their times and controls
    reach: float  # the largest state
    span: float  # of time
    floor: Array  # zero, for each state that must not fall below it; else -inf

    @classmethod
    def of(cls, system: System, theta: Array, x: Array, t: Array, u: Array) -> Territory:
        rows = np.linspace(0, len(x) - 1, _N_TYPICAL).astype(int)
        typical = x[rows], t[rows], u[rows]
        zero = -system.units.states.mean / system.units.states.size
        size, own = x.max(0) - zero, np.eye(x.shape[1], dtype=bool)[:, None]
        at_zero, below = (
            np.einsum("ini->ni", system.drift(theta, np.where(own, level, x[rows]), *typical[1:]))
            for level in (zero, zero - 10 * size)
        )
        # A population that only noise can take below zero, from where the drift would run away.
        positive = (x.min(0) - zero > -0.1 * size) & (at_zero >= -1e-9).all(0) & (below < 0).any(0)
        reach = max(3.0, float(np.abs(x).max()))
        return cls(typical, reach, float(np.ptp(t)), np.where(positive, zero, -np.inf))

    def shares(self, system: System, theta: Array, offsets: Array) -> Array:
        """How much of each offset from ``theta`` to keep, short of an instability that would show.

        A Gaussian's tail can turn a weakly determined decay into growth, or make it too stiff to
        integrate, and one such path would swamp the mean.
        """

        x, t, u = self.typical
        shifts = 1e-4 * np.eye(x.shape[1])

        def traits(thetas: Array) -> Array:
            """The mean Jacobian's fastest growth and fastest motion, and the drift's size."""
            sides = [system.drift(thetas, x + shift, t, u) for shift in (*shifts, *-shifts)]
            above, below = np.split(where_defined(np.array(sides), x), 2)
            levels = np.linalg.eigvals((above - below).mean(2).transpose(1, 2, 0) / 2e-4)
            size = np.abs(above[0]).mean(1).max(1)
            return np.c_[levels.real.max(1), np.abs(levels).max(1), size]

        growth, speed, size = traits(theta)[0]
        most = max(growth, 0) + 0.05 + 1 / self.span, 2 * speed + 1, 2 * size + 0.5
        shares, doubtful = np.ones((len(offsets), 1)), np.arange(len(offsets))
        for _ in range(15):
            thetas = system.parameters.clip(theta + shares * offsets)[doubtful]
            doubtful = doubtful[(traits(thetas) > most).any(1)]
            if not len(doubtful):
                break
            shares[doubtful] /= 3
        return shares


@dataclass(frozen=True)
class DrawnEquations:
    system: System
    theta: Array  # the estimate
    thetas: Array  # (paths, parameters)
    roots: Array  # (paths, states, states) of the diffusion, if that is constant
    territory: Territory
    max_step: float

    def drift(self, x: Array, t: Array, u: Array) -> Array:
        system, reach = self.system, self.territory.reach
        inside = np.maximum(x, self.territory.floor)
        if np.abs(inside).max(initial=0) <= reach:
            drift = system.drift(self.thetas, inside, t, u)
        else:
            # Beyond the data a draw departs from the estimate no faster than linearly, so that it
            # cannot flip the sign of a cubic.
            stretch = np.maximum(_largest(inside) / reach, 1)
            drawn, own = (
                system.drift(p, inside / stretch, t, u) for p in (self.thetas, self.theta)
            )
            drift = system.drift(self.theta, inside, t, u) + stretch * (drawn - own)
        if not np.abs(drift).max(initial=0) < reach / self.max_step:
            # An explicit step must not overshoot where the equation is stiffer than on the data.
            limit = (reach + _largest(x)) / self.max_step
            drift = where_defined(drift, x).clip(-limit, limit)
        return drift + (inside - x) / self.max_step

    def kick(self, x: Array, t: Array, u: Array, increments: Array) -> Array:
        if self.system.diffusion_function is None:
            return increments @ self.roots
        x = x.repeat(len(self.thetas) // len(x), axis=0)
        root = self.system.diffusion_root(self.thetas, x, t, u)
        if root.shape[-1] > x.shape[-1]:
            root = symmetric_root(root @ root.swapaxes(-1, -2))
        return np.einsum("pnij,pnj->pni", root, increments[..., : root.shape[-1]])


def _largest(x: Array) -> Array:
    """Each point's largest magnitude, far sooner than a reduction along the short last axis."""
    return np.abs(x.transpose(2, 0, 1), order="C").max(0)[..., None]
