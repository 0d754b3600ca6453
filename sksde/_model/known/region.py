"""Where the data lie, which keeps simulated paths plausible."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..._numerics.arrays import Array
from .system import System, where_defined

_N_TYPICAL = 16


@dataclass(frozen=True)
class DataRegion:
    """In standard units."""

    typical: tuple[Array, Array, Array]  # some of the states, with their times and controls
    slopes: Array  # (typical, states, parameters) how those states would be under another theta
    reach: float  # the largest state
    span: float  # of time
    fastest: float  # the rate at which one explicit step would cover the reach
    trusted: bool  # whether the equation holds past the reach, or paths are turned back there

    @classmethod
    def of(
        cls,
        system: System,
        points: tuple[Array, Array, Array],
        slopes: Array,
        max_step: float,
        *,
        trusted: bool,
    ) -> DataRegion:
        x, t, u = points
        rows = np.linspace(0, len(x) - 1, _N_TYPICAL).astype(int)
        reach = max(3.0, float(np.abs(x[:, : system.layout.n_moving]).max()))
        typical = x[rows], t[rows], u[rows]
        return cls(typical, slopes[rows], reach, float(np.ptp(t)), reach / max_step, trusted)

    def floors(self, system: System, theta: Array, states: Array) -> Array:
        """Zero for a population that only noise can take below it, from where the drift would run
        away; -inf for the other states."""
        (x, t, u), zero, d = self.typical, system.resolution.zero, system.layout.n_moving
        size, own = states.max(0) - zero, np.eye(d, x.shape[1], dtype=bool)[:, None]
        try:
            at_zero, below = (
                np.einsum("ini->ni", system.drift(theta, np.where(own, level, x), t, u))
                for level in (zero, zero - 10 * size)
            )
        except ValueError:  # a table in the equation does not reach so far
            return np.full(len(zero), -np.inf)
        runs_away = system.padded((at_zero >= -1e-9).all(0) & (below < 0).any(0))
        runs_away &= np.isinf(system.resolution.most)  # an angle has no zero to stay above
        return np.where(runs_away & (states.min(0) - zero > -0.1 * size), zero, -np.inf)

    def straightened(self, system: System, theta: Array, root: Array) -> Array:
        """The root of theta's covariance, shortened along any ridge that bends within its reach.

        A Gaussian draw would leave such a ridge, for a drift that the data rule out.
        """
        (x, t, u), size = self.typical, np.maximum(np.abs(theta), system.parameters.size)
        axes, lengths, _ = np.linalg.svd(root / size[:, None], full_matrices=False)
        offsets = (size[:, None] * axes * lengths).T

        def changes(offsets: Array) -> tuple[Array, Array]:
            """In the drift at the typical states: to first order, and beyond that."""
            offsets = system.parameters.clip(theta + np.vstack([offsets, -offsets])) - theta
            at = [
                (theta + s * offsets, x + s * np.tensordot(offsets, self.slopes, (1, 2)))
                for s in (0, 1e-5, 1)
            ]
            base, near, far = (system.drift(*own, t, u) for own in at)
            linear = (near - base) / 1e-5
            return (linear**2).mean(1), np.nan_to_num(
                ((far - base - linear) ** 2).mean(1), nan=np.inf
            )

        shares = np.ones((len(offsets), 1))
        for _ in range(30):
            linear, beyond = changes(shares * offsets)
            bent = (beyond > linear.sum(0) / 2 + 1e-12).any(1).reshape(2, -1).any(0)
            if not bent.any():
                break
            shares[bent] /= 1.5
        # The symmetric root, because the signs of the axes would make draws depend on units.
        return (shares * offsets).T @ axes.T

    def without_explosions(self, system: System, thetas: Array) -> Array:
        """Draws under which a path far out would explode give way to others, if there are any.

        Data near the origin may leave the sign of a cubic in doubt. That they exist settles it.
        """
        (x, t, u), d = self.typical, system.layout.n_moving
        outwards = system.padded(np.vstack([np.eye(d), np.ones(d)]))
        outwards = np.vstack([outwards, -outwards])
        at = t[:1].repeat(len(outwards)), u[:1].repeat(len(outwards), axis=0)
        try:
            near, far = (
                (
                    system.drift(thetas, x.mean(0) + k * self.reach * outwards, *at)
                    * outwards[:, :d]
                ).sum(-1)
                for k in (10, 20)
            )
        except ValueError:  # a table in the equation does not reach so far
            return thetas
        explodes = far > 2.5 * np.abs(near)
        explodes = explodes[:, explodes.mean(0) < 0.95].any(1)
        if explodes.any() and not explodes.all():
            thetas[explodes] = np.resize(thetas[~explodes], thetas[explodes].shape)
        return thetas

    def shares(self, system: System, theta: Array, offsets: Array) -> Array:
        """How much of each offset from ``theta`` to keep, short of an instability that would show.

        A Gaussian's tail can turn a weakly determined decay into growth, or make the drift far
        stronger than the data showed, and one such path would swamp the mean.
        """
        (x, t, u), d = self.typical, system.layout.n_moving
        shifts = 1e-5 * np.eye(d, x.shape[1])

        def traits(offsets: Array) -> Array:
            """The mean Jacobian's fastest growth, and the drift's size."""
            thetas = system.parameters.clip(theta + offsets)
            sides = [system.drift(thetas, x + shift, t, u) for shift in (*shifts, 0)]
            drifts = where_defined(np.array(sides), x)
            levels = np.linalg.eigvals((drifts[:-1] - drifts[-1]).mean(2).transpose(1, 2, 0) / 1e-5)
            return np.c_[levels.real.max(1), np.abs(drifts[-1]).mean(1).max(1)]

        growth, size = traits(np.zeros((1, len(theta))))[0]
        most = max(growth, 0) + 0.05 + 1 / self.span, 2 * size + 0.5
        shares, doubtful = np.ones((len(offsets), 1)), np.arange(len(offsets))
        for _ in range(15):
            doubtful = doubtful[(traits((shares * offsets)[doubtful]) > most).any(1)]
            if not len(doubtful):
                break
            shares[doubtful] /= 3
        return shares
