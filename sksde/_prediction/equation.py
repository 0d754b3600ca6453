"""A fitted drift and diffusion, in the user's units."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._model.statespace import StateSpace
from .._model.units import Units
from .._numerics import blocks
from .._numerics.arrays import Array
from .._numerics.threads import on_one_thread

_N_DRAWS = 256  # of the diffusion, for its standard deviation
_N_FEATURES = 256  # of a typical drift
_BLOCK = 2_000_000  # numbers in the working arrays of one block of points


class Points(NamedTuple):
    x: Array  # (n, states)
    t: Array  # (n,)
    u: Array  # (n, controls)
    velocity: Array | None = None  # like x, for a model of order 2


@dataclass(frozen=True)
class Equation:
    """That of a typical sequence, whose random effects are at their means.

    For order 2 the drift is the acceleration, and the diffusion that of the velocity. A state that
    is modelled by its logarithm is turned back by Itô's lemma.
    """

    model: StateSpace
    units: Units

    def drift(self, at: Points) -> Array:
        scale, forced = self.units.states, self.model.layout.forced
        drift = self._in_blocks(self.model.drift, at)[:, forced] @ scale.loading
        drift *= self.units.rate**self.model.layout.order
        if logged := list(scale.logged):
            stretch = self.stretch(at.x)
            if at.velocity is None:
                bend = blocks.diagonal(self.diffusion(at)) / 2
            else:
                bend = at.velocity**2
            drift[:, logged] = (stretch * drift + bend / stretch)[:, logged]
        return drift

    def drift_std(self, at: Points) -> Array:
        forced = self.model.layout.forced
        covariance = self._in_blocks(self.model.drift.covariance, at)[:, forced, forced]
        std = self.units.states.std(covariance) * self.units.rate**self.model.layout.order
        return std * self.stretch(at.x)

    def diffusion(self, at: Points) -> Array:
        """``G Gᵀ``."""
        forced = self.model.layout.forced
        diffusion = self._in_blocks(self.model.diffusion, at)[:, forced, forced]
        return self.units.states.covariance(diffusion) * self._diffusion_unit(at.x)

    def diffusion_std(self, at: Points) -> Array:
        kick, forced = self.model.diffusion.draw(_N_DRAWS, 0), self.model.layout.forced

        def spread(x: Array, t: Array, u: Array) -> Array:
            increments = np.tile(np.eye(x.shape[1])[:, None, None], (1, _N_DRAWS, 1, 1))
            kicks = [kick(x[None], t, u, unit)[..., forced] for unit in increments]
            roots = np.array(
                [np.tensordot(self.units.states.loading, own.T, (0, 0)) for own in kicks]
            )
            # A diffusion that is the same everywhere has one point here, and is worked out once.
            std = np.einsum("kinp,kjnp->ijnp", roots, roots).std(-1).T
            return np.broadcast_to(std, (len(x), *std.shape[1:]))

        return self._in_blocks(spread, at, depth=_N_DRAWS) * self._diffusion_unit(at.x)

    def standard_states(self, x: Array, velocity: Array | None) -> Array:
        layout, scale = self.model.layout, self.units.states
        states = np.tile(self.model.start.mean, (len(x), 1))
        states[:, layout["position"]] = scale.standardise(x)
        if velocity is not None:
            rates = (velocity / self.stretch(x))[:, scale.kept]
            states[:, layout["velocity"]] = rates / (scale.size * self.units.rate)
        return states

    def standard_points(self, at: Points) -> tuple[Array, Array, Array]:
        x = self.standard_states(at.x, at.velocity)
        return x, self.units.standard_times(at.t), self.units.controls.standardise(at.u)

    def stretch(self, x: Array) -> Array:
        """The slope of each state in what is modelled: the state itself, or its logarithm."""
        return np.where(
            np.isin(np.arange(x.shape[1]), list(self.units.states.logged)), x.clip(1e-300), 1
        )

    def _diffusion_unit(self, x: Array) -> Array:
        stretch = self.stretch(x)
        return blocks.outer(stretch, stretch) * self.units.rate ** (2 * self.model.layout.order - 1)

    @on_one_thread
    def _in_blocks(
        self, function: Callable[[Array, Array, Array], Array], at: Points, depth: int = 1
    ) -> Array:
        """``function`` may work on ``depth`` matrices for each point."""
        x, t, u = self.standard_points(at)
        size = max(1, _BLOCK // (x.shape[1] * max(_N_FEATURES, depth * x.shape[1])))
        cuts = [slice(start, start + size) for start in range(0, len(x), size)]
        return np.concatenate([function(x[cut], t[cut], u[cut]) for cut in cuts])
