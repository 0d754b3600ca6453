"""The user's functions in standard units, with derivatives by finite differences."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..._numerics.arrays import Array
from ..layout import Layout
from ..resolution import Resolution
from ..units import Units
from .equation import Arguments, UserFunction
from .parameters import Effects, Parameters, quotients

STEP = 1e-4  # of a state's magnitude: large enough for differences of differences

Function = Callable[[Array, Array, Array, Array], Array]


@dataclass(frozen=True)
class System:
    """``theta`` is (batches, parameters) and ``x`` is (batches, n, states), or either is single.

    Results always lead with the batch axis. The states end with the random effects.
    """

    equation: UserFunction
    parameters: Parameters
    units: Units
    least: Array  # (states,) the smallest share of its scale at which a state is resolved
    limits: Array | None = None  # (2, states) in the user's units
    diffusion_function: UserFunction | None = None
    observation_function: UserFunction | None = None
    initial_function: UserFunction | None = None
    effects: Effects = field(default_factory=Effects)
    tolerance: float = 1e-5  # of a step along the flow, as a share of the state's magnitude

    @property
    def uses_time(self) -> bool:
        functions = self.equation, self.diffusion_function, self.observation_function
        return any(f.uses_time for f in functions if f is not None)

    @cached_property
    def layout(self) -> Layout:
        return Layout.of(position=len(self.least), effect=len(self.effects))

    @cached_property
    def scale(self) -> tuple[Array, Array]:
        """The mean and the size of each state, as columns."""
        return self.units.states.mean[:, None], self.units.states.size[:, None]

    @cached_property
    def resolution(self) -> Resolution:
        states, n_effects = self.units.states, len(self.effects)
        zero = np.r_[-states.mean / states.size, np.zeros(n_effects)]
        most = np.where(np.isin(np.arange(len(zero)), list(self.units.angles.turns)), 1, np.inf)
        return Resolution(zero, np.r_[self.least, np.ones(n_effects)], most)

    @cached_property
    def fine(self) -> Resolution:
        """That of differences, which are short near zero, where domains tend to end."""
        least = self.resolution.least.copy()
        least[self.layout["position"]] = self.least.clip(max=1e-3)
        return replace(self.resolution, least=least)

    @cached_property
    def bounds(self) -> Array | None:
        """The `limits` of all states in standard units."""
        if self.limits is None:
            return None
        free = np.outer([-np.inf, np.inf], np.ones(len(self.effects)))
        return np.hstack([self.units.states.standardise(self.limits), free])

    def hold(self, x: Array) -> Array:
        """The nearest states within the limits, for (states, ...) in the user's units."""
        if self.limits is None:
            return x
        return x.clip(*self.limits.reshape(2, -1, *[1] * (x.ndim - 1)))

    def user_times(self, t: Array) -> Array:
        """Rounding must not carry a time past the end of a user's table."""
        return self.units.time_origin + t * ((1 - 1e-14) / self.units.rate)

    def arguments(self, theta: Array, x: Array, t: Array, u: Array) -> Arguments:
        """All batches end to end."""
        theta, (n, n_states) = theta.reshape(-1, theta.shape[-1]), x.shape[-2:]
        k = max(len(theta), len(x) if x.ndim == 3 else 1)
        x = x if x.size == k * n * n_states else np.broadcast_to(x, (k, n, n_states))
        own = theta[0] if len(theta) == 1 else theta.T.repeat(n, axis=1)
        times, controls = np.empty((k, n)), np.empty((len(self.units.controls.mean), k, n))
        times[:] = self.user_times(t)
        if len(controls):
            controls[:] = self.units.controls.linear(u).T[:, None]
        return self.completed(
            Arguments(
                times.ravel(),
                x.reshape(-1, n_states).T,
                own,
                controls.reshape(len(controls), k * n),
            )
        )

    def completed(self, at: Arguments) -> Arguments:
        """With the standard states in the user's units, and each point's effects in its theta."""
        (mean, size), theta, effects = self.scale, at.theta, self.effects
        states = np.multiply(at.x[: len(size)], size, order="C")
        states += mean
        if len(at.x) > len(size):
            theta = theta.copy() if theta.ndim == 2 else theta[:, None].repeat(len(at.t), axis=1)
            limits = self.parameters.lower[effects.which], self.parameters.upper[effects.which]
            theta[effects.which] = effects.restore(at.x[len(size) :].T).clip(*limits).T
        return Arguments(at.t, self.hold(states), theta, at.u)

    def evaluate(
        self, function: Callable[[Arguments], Array], theta: Array, x: Array, t: Array, u: Array
    ) -> Array:
        """In the user's units, (batches, n, ...)."""
        values = function(self.arguments(theta, x, t, u))
        k = max(len(theta) if theta.ndim == 2 else 1, len(x) if x.ndim == 3 else 1)
        values = values.reshape(*values.shape[:-1], k, len(t))
        return values.transpose(-2, -1, *range(values.ndim - 2))

    def drift(self, theta: Array, x: Array, t: Array, u: Array) -> Array:
        """Of the moving states."""
        drift = self.evaluate(self.equation, theta, x, t, u)
        drift *= 1 / (self.scale[1][:, 0] * self.units.rate)
        return drift

    def diffusion_root(self, theta: Array, x: Array, t: Array, u: Array) -> Array:
        """The user's ``G``, (batches, n, states, noises): zero where it is not defined."""
        assert self.diffusion_function is not None
        root = self.evaluate(self.diffusion_function, theta, x, t, u)
        root = np.where(np.isfinite(root), root, 0)
        if root.ndim < 4:
            root = root.reshape(*root.shape[:2], -1, 1) * np.eye(len(self.least))
        return root / (self.scale[1] * np.sqrt(self.units.rate))

    def diffusion(self, theta: Array, x: Array, t: Array, u: Array) -> Array:
        root = self.diffusion_root(theta, x, t, u)
        return np.einsum("pnik,pnjk->pnij", root, root)

    def linearise(
        self, function: Function, theta: Array, x: Array, t: Array, u: Array
    ) -> tuple[Array, Array]:
        """One of the methods above and its Jacobian, for one theta and one batch."""
        d, steps = x.shape[1], STEP * self.fine(x)
        above, below = x + steps, x - steps
        if self.bounds is not None:
            above, below = above.clip(*self.bounds), below.clip(*self.bounds)
        batch, states = np.empty((d, 2 * d + 1, len(x))), np.arange(d)
        batch[:] = x.T[:, None]
        batch[states, 1 + states], batch[states, 1 + d + states] = above.T, below.T
        values = function(theta, batch.transpose(1, 2, 0), t, u)
        return values[0], quotients(values[1:], (above - below).T).transpose(1, 2, 0)

    def padded(self, moving: Array, axes: tuple[int, ...] = (-1,)) -> Array:
        """With zeros for the random effects along these axes."""
        if not self.effects:
            return moving
        shape = list(moving.shape)
        for axis in axes:
            shape[axis] += len(self.effects)
        whole = np.zeros_like(moving, shape=shape)
        whole[tuple(map(slice, moving.shape))] = moving
        return whole


def where_defined(drift: Array, x: Array) -> Array:
    """The drift, or outside the equation's domain a pull back towards the data."""
    if np.isfinite(drift.sum()):
        return drift
    return np.where(np.isfinite(drift), drift, -x[..., : drift.shape[-1]])
