"""The user's equation in standard units, with derivatives by finite differences."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..._numerics.arrays import Array
from ..units import Units
from .equation import Points, UserFunction

_STEP = 1e-4  # large enough for differences of differences


@dataclass(frozen=True)
class Parameters:
    """Where theta starts and may go. It stays in the user's units throughout."""

    start: Array
    lower: Array
    upper: Array
    names: tuple[str, ...] | None = None

    def clip(self, theta: Array) -> Array:
        return theta.clip(self.lower, self.upper)

    @property
    def size(self) -> Array:
        """A typical magnitude of each."""
        return np.where(self.start == 0, np.minimum(1, self.upper - self.lower), np.abs(self.start))

    def differentiate(self, function: Callable[[Array], Array], theta: Array) -> Array:
        """Derivatives, (parameters, ...), of a function that takes a batch of thetas."""
        steps = np.diag(_STEP * np.maximum(np.abs(theta), 1e-3 * self.size))
        above, below = self.clip(theta + steps), self.clip(theta - steps)
        return _quotients(function(np.vstack([above, below])), np.diag(above - below))


@dataclass(frozen=True)
class System:
    """``theta`` is (batches, parameters) and ``x`` is (batches, n, states), or either is single.

    Results always lead with the batch axis.
    """

    equation: UserFunction
    diffusion_function: UserFunction | None
    parameters: Parameters
    units: Units

    @property
    def uses_time(self) -> bool:
        return any(f.uses_time for f in (self.equation, self.diffusion_function) if f is not None)

    def drift(self, theta: Array, x: Array, t: Array, u: Array) -> Array:
        return self.equation(theta, self._points(x, t, u)) / (
            self.units.states.size * self.units.rate
        )

    def diffusion_root(self, theta: Array, x: Array, t: Array, u: Array) -> Array:
        """The user's ``G``, (batches, n, states, noises): zero where it is not defined."""
        assert self.diffusion_function is not None
        root = self.diffusion_function(theta, self._points(x, t, u))
        root = np.where(np.isfinite(root), root, 0)
        if root.ndim < 4:
            root = root.reshape(*root.shape[:2], -1, 1) * np.eye(x.shape[-1])
        return root / (self.units.states.size[:, None] * np.sqrt(self.units.rate))

    def diffusion(self, theta: Array, x: Array, t: Array, u: Array) -> Array:
        root = self.diffusion_root(theta, x, t, u)
        return np.einsum("pnik,pnjk->pnij", root, root)

    def sensitivity(self, theta: Array, x: Array, t: Array, u: Array) -> Array:
        """``df/dtheta``, (parameters, n, states), for one theta and one batch."""
        return self.parameters.differentiate(lambda each: self.drift(each, x, t, u), theta)

    def linearise(self, theta: Array, x: Array, t: Array, u: Array) -> tuple[Array, Array]:
        """``f`` and ``df_i/dx_j``, for one theta and one batch."""
        # Steps are short near zero, where domains tend to end.
        steps = _STEP * self.magnitude(x)
        shifts = np.eye(x.shape[1])[:, None] * steps
        values = self.drift(theta, np.concatenate([x[None], x + shifts, x - shifts]), t, u)
        return values[0], _quotients(values[1:], 2 * steps.T).transpose(1, 2, 0)

    def slope_along(self, theta: Array, x: Array, t: Array, u: Array, weights: Array) -> Array:
        """``sum(weights * df/dx)`` for each theta."""
        return np.array([(self.linearise(each, x, t, u)[1] * weights).sum() for each in theta])

    def with_start_signs(self, theta: Array, x: Array, t: Array, u: Array) -> Array:
        """Where a parameter's sign makes no difference, as for a volatility, that of its start."""

        def effect(theta: Array) -> Array:
            own = np.empty(0) if self.diffusion_function is None else self.diffusion(theta, x, t, u)
            return np.append(self.drift(theta, x, t, u), own)

        for i in np.flatnonzero((theta < 0) != (self.parameters.start < 0)):
            flipped = self.parameters.clip(np.where(np.arange(len(theta)) == i, -theta, theta))
            if np.allclose(effect(flipped), effect(theta), rtol=1e-12, atol=0):
                theta = flipped
        return theta

    def magnitude(self, x: Array) -> Array:
        """Distance from the user's zero, between a thousandth of a standard deviation and one."""
        return np.abs(x + self.units.states.mean / self.units.states.size).clip(1e-3, 1)

    def _points(self, x: Array, t: Array, u: Array) -> Points:
        units = self.units
        # One state at a time, as the equation reads them: a short last axis is slow in NumPy.
        states = np.multiply(x.reshape(-1, x.shape[-1]), units.states.size, order="F")
        states += units.states.mean
        return Points(
            states.reshape(x.shape),
            units.user_times(t),
            units.controls.linear(u),
        )


def where_defined(drift: Array, x: Array) -> Array:
    """The drift, or outside the equation's domain a pull back towards the data."""
    return np.where(np.isfinite(drift), drift, -x)


def _quotients(values: Array, widths: Array) -> Array:
    """Central differences from values above, then below. Zero at the edge of the domain."""
    with np.errstate(all="ignore"):
        change = values[: len(widths)] - values[len(widths) :]
        slopes = change / widths.reshape(widths.shape + (1,) * (change.ndim - widths.ndim))
    return np.where(np.isfinite(slopes), slopes, 0)
