"""Equations drawn around the estimate, one for each simulated path."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..._numerics import blocks
from ..._numerics.arrays import Array
from ..._numerics.exponential import gained_covariance
from ..._numerics.integrator import BOUND
from ..._numerics.normal import antithetic
from ..covariance import Covariance
from ..observation import PathFunction
from ..statespace import Kick, Leap
from .correction import Correction
from .equation import Arguments
from .flow import follow_from
from .region import DataRegion
from .system import System

_FAR = 100  # times the data's reach


class Drawn(NamedTuple):
    thetas: Array  # (paths, parameters)
    offsets: Array  # those less the estimate, but for what makes up for a correction's draw
    levels: Array  # (paths, 1, states or 1) factors on the root of a constant diffusion


@dataclass(frozen=True)
class Posterior:
    """What forecasts draw from. Its diffusion, unlike the most likely one, is never zero."""

    system: System
    theta: Array
    root: Array  # of theta's covariance
    spread: Array  # the same for draws
    room: Array  # (2, parameters) how far from theta the data let each be drawn
    q: Covariance | None
    level_std: Array  # of the log of the root of q, for each state or for all
    region: DataRegion
    correction: Correction | None = None
    _latest: dict[tuple[int, int], Drawn] = field(default_factory=dict, init=False, compare=False)

    def draw(self, n_paths: int, seed: int) -> Drawn:
        """In pairs of opposite sign. All parts of the model ask for the same ones."""
        if (drawn := self._latest.get((n_paths, seed))) is None:
            rng, size = np.random.default_rng(seed), self.spread.shape[1]
            normal = antithetic(rng, (n_paths, size + len(self.level_std)))
            offsets = normal[:, :size] @ self.spread.T
            for i in np.flatnonzero(np.isfinite(self.room).any(0)):
                along = self.spread @ self.spread[i]
                excess = offsets[:, i] - offsets[:, i].clip(*self.room[:, i])
                offsets -= np.outer(excess, along / along[i])
            offsets *= self.region.shares(self.system, self.theta, offsets)
            levels = np.exp(normal[:, None, size:] * self.level_std)
            thetas = self.system.parameters.clip(self.theta + offsets)
            offsets = self.region.without_explosions(self.system, thetas) - self.theta
            coupled = self.correction.theta_offsets(n_paths, seed) if self.correction else 0
            drawn = Drawn(
                self.system.parameters.clip(self.theta + offsets + coupled), offsets, levels
            )
            self._latest.clear()
            self._latest[n_paths, seed] = drawn
        return drawn


@dataclass(frozen=True)
class DrawnDrift:
    posterior: Posterior
    thetas: Array  # (paths, parameters)
    correction: PathFunction | None
    _columns: dict[int, tuple[Array, ...]] = field(default_factory=dict)  # by the number of points

    def __call__(self, x: Array, t: Array, u: Array) -> Array:
        system, region = self.posterior.system, self.posterior.region
        n_paths, n, _ = x.shape
        if n not in self._columns:
            self._columns[n] = (
                np.full(n * n_paths, system.units.time_origin),
                np.tile(self.thetas.T, n),
                np.empty((0, n * n_paths)),
            )
        # The paths run innermost, as they do in memory.
        times, thetas, held = self._columns[n]
        if system.equation.uses_time:
            times = system.user_times(t).repeat(n_paths)
        if u.size:
            held = system.units.controls.linear(u).T.repeat(n_paths, axis=1)
        drift = self.rates(
            system.completed(Arguments(times, x.T.reshape(-1, n * n_paths), thetas, held))
        )
        drift *= 1 / (system.scale[1] * system.units.rate)
        drift = drift.reshape(-1, n, n_paths).T
        if self.correction is not None:
            drift += self.correction(x, t, u)
        if not np.abs(drift).max() < region.fastest:
            # An explicit step must not overshoot where the equation is stiffer than on the data.
            moving = x[..., : drift.shape[-1]]
            limit = region.fastest * (1 + np.abs(moving).max(-1, keepdims=True) / region.reach)
            drift = np.where(np.isnan(drift), -moving, drift.clip(-limit, limit))
        return system.padded(drift)

    def rates(self, at: Arguments) -> Array:
        """In the user's units. An equation that is not trusted turns back past the data's reach."""
        system, region = self.posterior.system, self.posterior.region
        if region.trusted:
            return system.equation(at)
        (mean, size), rates = system.scale, system.equation(at)
        away = (at.x - mean) / (size * region.reach)
        return np.where(np.abs(away).max(0) > 1, -away * size * system.units.rate, rates)

    def leap(self, kick: Kick | None) -> Leap:
        """Along the flow, with the noise of the equation as linearised at the end."""
        system = self.posterior.system
        d = system.layout.n_moving

        def leap(x: Array, t: Array, lengths: Array, u: Array, normal: Array) -> Array:
            at = system.arguments(self.thetas, x, t, u)
            each = np.where(np.abs(x).max(-1) < BOUND, lengths, 0).ravel()
            none, new = np.empty((0, len(each))), x.copy()
            (ends,), lost = follow_from(system, self.rates, at, np.tile(t, len(x)), each, none)
            # A path that exploded stays at the bound.
            far = lost[:, None] & (np.abs(ends) > _FAR * self.posterior.region.reach)
            ends = np.where(far, np.sign(ends) * BOUND, ends)
            new[..., :d] = ends.reshape(*x.shape[:2], d)
            if kick is None:
                return new
            units, nudges = np.eye(d, x.shape[-1]), 1e-6 * system.fine(new)
            rates = [
                system.drift(self.thetas, new + unit * nudges, t + lengths, u)
                for unit in (*units, 0)
            ]
            jacobian = np.stack(rates[:-1], -1) - rates[-1][..., None]
            jacobian = np.nan_to_num(jacobian / nudges[..., None, :d]).reshape(-1, d, d)
            root = np.stack([kick(x, t, u, unit + 0 * x)[..., :d] for unit in units], -1)
            covariance = gained_covariance(jacobian, each, blocks.gram(root.reshape(-1, d, d)))
            blocks.diagonal(covariance)[:] += 1e-9 * blocks.diagonal(covariance) + 1e-30
            kicks = blocks.apply(np.linalg.cholesky(covariance), normal[..., :d].reshape(-1, d))
            new[..., :d] += kicks.reshape(*x.shape[:2], d)
            return new

        return leap
