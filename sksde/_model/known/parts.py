"""The parts of a `StateSpace` whose equation the user wrote. Each holds the same theta."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from ..._numerics import blocks
from ..._numerics.arrays import Array
from ..covariance import Covariance
from ..observation import PathFunction
from ..statespace import Flow, Kick, Leap, StateSpace
from .correction import Correction
from .draws import DrawnDrift, Posterior
from .flow import ROUGH_TOLERANCE, follow_from, linearised_flows
from .system import System, where_defined

_SLACK = 1e-8  # of the diffusion in standard units, so that an ODE's chain can be factorised


@dataclass(frozen=True)
class _Part:
    system: System
    theta: Array
    posterior: Posterior | None  # set once the fit is done

    def _thetas(self, n_paths: int, seed: int) -> Array:
        return self.theta if self.posterior is None else self.posterior.draw(n_paths, seed).thetas


@dataclass(frozen=True)
class KnownDrift(_Part):
    correction: Correction | None = None  # which its flow leaves out

    def __call__(self, x: Array, t: Array, u: Array) -> Array:
        drift = self.system.padded(where_defined(self.system.drift(self.theta, x, t, u)[0], x))
        return drift + self.correction.drift(x, t, u) if self.correction else drift

    def linearise(self, x: Array, t: Array, u: Array) -> tuple[Array, Array]:
        system = self.system
        drift, jacobian = system.linearise(system.drift, self.theta, x, t, u)
        drift, jacobian = system.padded(where_defined(drift, x)), system.padded(jacobian, (1,))
        if self.correction is None:
            return drift, jacobian
        added, slopes = self.correction.drift.linearise(x, t, u)
        return drift + added, jacobian + slopes

    def flows(
        self, drifts: Sequence[Any], starts: Array, t: Array, lengths: Array, u: Array
    ) -> list[Flow]:
        thetas = np.array([drift.theta for drift in drifts])
        return linearised_flows(self.system, thetas, starts, t, lengths, u)

    def carry(self, x: Array, t: Array, lengths: Array, u: Array) -> Array:
        system, ends = replace(self.system, tolerance=ROUGH_TOLERANCE), x.copy()
        at, none = system.arguments(self.theta, x, t, u), np.empty((0, len(x)))
        found, lost = follow_from(system, system.equation, at, t, lengths, none)
        ends[:, system.layout["position"]] = np.where(lost[:, None], np.nan, found[0])
        return ends

    def sensitivity(self, x: Array, t: Array, u: Array) -> Array:
        """``df/dtheta``, (n, states, parameters), where effects move with their population's."""
        system, effects = self.system, self.system.effects

        def drift(thetas: Array) -> Array:
            moved = np.zeros((len(thetas), 1, x.shape[1]))
            moved[:, 0, system.layout.n_moving :] = effects.standardise(thetas)
            moved[..., system.layout.n_moving :] -= effects.standardise(self.theta)
            return system.padded(system.drift(thetas, x + moved, t, u))

        return system.parameters.differentiate(drift, self.theta).transpose(1, 2, 0)

    def covariance(self, x: Array, t: Array, u: Array) -> Array:
        assert self.posterior is not None
        sensitivity = self.sensitivity(x, t, u)
        own = blocks.gram(sensitivity @ self.posterior.root)
        return own + self.correction.covariance(x, t, u, sensitivity) if self.correction else own

    def draw(self, n_paths: int, seed: int) -> DrawnDrift:
        assert self.posterior is not None
        added = self.correction.draw(n_paths, seed) if self.correction else None
        return DrawnDrift(self.posterior, self._thetas(n_paths, seed), added)

    def draw_leap(self, n_paths: int, seed: int, kick: Kick | None) -> Leap:
        return self.draw(n_paths, seed).leap(kick)


@dataclass(frozen=True)
class KnownDiffusion(_Part):
    """A constant ``q`` if there is one, else the system's own function, else none."""

    q: Covariance | None
    is_slack: bool = False  # whether q serves only to smooth

    @property
    def stochastic(self) -> bool:
        return self.q is not None or self.system.diffusion_function is not None

    @property
    def varies(self) -> bool:
        """Even a constant one may, by the slack that smoothing adds."""
        return True

    def __call__(self, x: Array, t: Array, u: Array) -> Array:
        return 0 * self._own(x, t, u) if self.is_slack else self._own(x, t, u)

    def _own(self, x: Array, t: Array, u: Array) -> Array:
        diffusion, moving = blocks.zeros(*x.shape), self.system.layout["position"]
        if self.q is not None:
            diffusion[:, moving, moving] = self.q.matrix
        elif self.stochastic:
            diffusion[:, moving, moving] = self.system.diffusion(self.theta, x, t, u)[0]
        return diffusion

    def with_slack(self, x: Array, t: Array, u: Array) -> Array:
        diffusion, moving = self._own(x, t, u), self.system.layout["position"]
        variances = blocks.diagonal(diffusion)[:, moving]
        if self.q is None:
            variances += _SLACK * (variances + self.system.resolution(x)[:, moving] ** 2)
        return diffusion

    def draw(self, n_paths: int, seed: int) -> Kick:
        assert self.posterior is not None
        system, d, drawn = (
            self.system,
            self.system.layout.n_moving,
            self.posterior.draw(n_paths, seed),
        )
        q = self.posterior.q
        scales = q and np.asfortranarray(np.diag(q.root) * drawn.levels)

        def kick(x: Array, t: Array, u: Array, increments: Array) -> Array:
            if self.is_slack or not self.stochastic:
                return np.zeros(increments.shape)
            if q is not None:
                own = increments[..., :d]
                return system.padded(
                    own @ q.root.T * drawn.levels if q.form == "full" else own * scales
                )
            root = system.diffusion_root(drawn.thetas, x, t, u)
            if root.shape[-1] > d:
                root = blocks.symmetric_root(root @ root.swapaxes(-1, -2))
            kicks = np.einsum("pnij,pnj->pni", root, increments[..., : root.shape[-1]])
            return system.padded(kicks)

        return kick


@dataclass(frozen=True)
class KnownReadout(_Part):
    """The system's observation function, or else the state that each column has ``shown``."""

    shown: Array | None
    floors: Array  # (columns,) for a logged one, the value under which its log goes on straight
    reach: Array | float = 0.0  # the largest standard value of each column that the fit bore out

    def states_in(self, values: Array) -> Array:
        """The states that the columns' ``values`` show, and NaN for the others."""
        units, states = self.system.units, np.full((len(values), self.system.layout.size), np.nan)
        if self.shown is not None:
            size = units.states.size[self.shown]
            states[:, self.shown] = (
                units.columns.restore(values) - units.states.mean[self.shown]
            ) / size
        return states

    @property
    def _is_leading(self) -> bool:
        """A column has the units of the state that it shows, unless it is logged."""
        shown = self.shown
        return shown is not None and not self.floors.any() and (shown == range(len(shown))).all()

    def means(self, theta: Array, x: Array, t: Array, u: Array) -> Array:
        """In the user's units."""
        function = self.system.observation_function or (lambda at: at.x[self.shown])
        return self.system.evaluate(function, theta, x, t, u)

    def linearise(self, x: Array, t: Array, u: Array) -> tuple[Array, Array | None]:
        if self._is_leading:
            return x[:, : len(self.floors)], None
        columns, logged = self.system.units.columns, self.floors > 0
        mean, slope = self.system.linearise(self.means, self.theta, x, t, u)
        mean = np.where(np.isfinite(mean), mean, np.where(logged, 0, columns.mean))
        if logged.any():
            above = np.where(logged, np.maximum(mean, self.floors), 1)
            mean = np.where(logged, np.log(above) + mean / above - 1, mean)
            slope = slope / above[..., None]
        return (mean - columns.mean) / columns.size, slope / columns.size[:, None]

    def draw(self, n_paths: int, seed: int) -> PathFunction:
        thetas, columns = self._thetas(n_paths, seed), self.system.units.columns

        def readout(x: Array, t: Array, u: Array) -> Array:
            if self._is_leading and self.system.limits is None:
                return x[..., : len(self.floors)]
            means = self.means(thetas, x, t, u)
            means = np.where(np.isnan(means), self.means(self.theta, x, t, u), means)
            return columns.standardise(np.where(self.floors > 0, means.clip(0), means))

        return readout


@dataclass(frozen=True)
class KnownInitial(_Part):
    known: Array  # (states,)

    def values(self, theta: Array, x: Array, t: Array, u: Array) -> Array:
        system = self.system
        assert system.initial_function is not None
        values = system.evaluate(system.initial_function, theta, x, t, u)
        return system.padded(system.units.states.standardise(values))

    def linearise(self, x: Array, t: Array, u: Array) -> tuple[Array, Array]:
        return self.system.linearise(self.values, self.theta, x, t, u)


KnownModel = StateSpace[KnownDrift, KnownDiffusion]


def with_parts(model: KnownModel, **fields: Any) -> KnownModel:
    """The model with the same ``fields`` changed in all of its parts."""
    start, observation = model.start, model.observation
    drift, mean = replace(model.drift, **fields), start.mean.copy()
    mean[model.layout.n_moving :] = drift.system.effects.standardise(drift.theta)
    initial = start.initial and replace(cast(KnownInitial, start.initial), **fields)
    readout = replace(cast(KnownReadout, observation.readout), **fields)
    return replace(
        model,
        drift=drift,
        diffusion=replace(model.diffusion, **fields),
        observation=replace(observation, readout=readout),
        start=replace(start, mean=mean, initial=initial),
    )


@dataclass(frozen=True)
class ThetaPosterior:
    """The model's `ParameterPosterior`."""

    posterior: Posterior

    @property
    def root(self) -> Array:
        return self.posterior.root

    def offsets(self, n_paths: int, seed: int) -> Array:
        return self.posterior.draw(n_paths, seed).offsets

    @staticmethod
    def nudged(model: KnownModel) -> tuple[list[StateSpace], Array]:
        theta = model.drift.theta
        nudges = model.drift.system.parameters.nudges(theta)
        return [with_parts(model, theta=theta + step) for step in np.diag(nudges)], nudges
