"""Where a fitted model comes to rest: its fixed points."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from scipy.optimize import linear_sum_assignment

from .._numerics.arrays import Array
from .._numerics.threads import on_one_thread
from .equation import Equation
from .landscape.ensemble import Ensemble
from .landscape.zeros import Box, newton

_SEEDS = 256
_NEWTON_STEPS = 60


@dataclass(frozen=True, eq=False)
class FixedPoint:
    """A state at which the drift is zero.

    Attributes
    ----------
    state : ndarray of shape (n_states,)
        Where it is. For a model of order 2, the velocity there is zero.
    std : ndarray of shape (n_states,)
        The posterior standard deviation of ``state``, to first order.
    eigenvalues : ndarray
        Those of the drift's Jacobian, per unit of time, with the largest real part first.
    eigenvalues_std : ndarray
        Complex too: the posterior standard deviations of their real and of their imaginary parts.
    """

    state: Array
    std: Array
    eigenvalues: Array
    eigenvalues_std: Array = field(default_factory=lambda: np.empty(0, complex))

    @property
    def stable(self) -> bool:
        """Whether small displacements die away."""
        return bool((self._growth < 0).all())

    @property
    def kind(self) -> str:
        """``"saddle"``, ``"centre"``, or a stable or unstable ``"node"`` or ``"spiral"``."""
        growth = self._growth
        if growth[0] > 0 > growth[-1]:
            return "saddle"
        if growth[0] == 0:
            return "centre"
        shape = "spiral" if self.eigenvalues[0].imag else "node"
        return f"{'stable' if self.stable else 'unstable'} {shape}"

    @property
    def _growth(self) -> Array:
        """The real parts, with rounding error set to zero."""
        real = self.eigenvalues.real
        return np.where(np.abs(real) > 1e-6 * np.abs(self.eigenvalues), real, 0)


@on_one_thread
def fixed_points(
    equation: Equation, extent: Array, t: Array, u: Array, seed: int
) -> list[FixedPoint]:
    """The isolated zeros of the drift within ``extent``: each column's least and greatest value."""
    t, u = equation.units.standard_times(t), equation.units.controls.standardise(u)
    zeros = estimated_zeros(equation, Box.of(equation, extent).widened(), t, u)
    return described(Ensemble.draw(equation, seed), zeros, t, u)


def estimated_zeros(equation: Equation, box: Box, t: Array, u: Array) -> Array:
    zeros = newton(Ensemble(equation), box.scatter(_SEEDS, 0)[None], t, u, _NEWTON_STEPS)
    return box.distinct(zeros, box.holds(zeros))


def described(draws: Ensemble, zeros: Array, t: Array, u: Array) -> list[FixedPoint]:
    """The estimate's ``zeros`` in the user's units, with their errors."""
    equation, points = draws.equation, []
    units, model = equation.units, equation.model
    d, moving = model.layout.n_positions, slice(model.layout.n_moving)
    for x in zeros[~np.isnan(zeros[..., 0])][:, None]:
        jacobian = Ensemble(equation).linearise(x[None], t, u)[1][0, 0]
        if np.linalg.svd(jacobian, compute_uv=False)[-1] > 1e-8:
            inverse = np.linalg.inv(jacobian)
            covariance = inverse @ model.drift.covariance(x, t, u)[0, moving, moving] @ inverse.T
            state = units.angles.wrapped(units.states.restore(x[:, :d]))
            std = units.states.std(covariance[:d, :d]) * equation.stretch(state)[0]
            levels = np.sort_complex(np.linalg.eigvals(jacobian))[::-1]
            # A draw's Jacobian is taken at its own zero, which is one Newton step away.
            moved = np.tile(x, (draws.size, 1, 1))
            moved[..., moving] -= draws.flow(moved, t, u)[..., moving] @ inverse.T
            spread = _spread(levels, draws.linearise(moved, t, u)[1][:, 0])
            points.append(FixedPoint(state[0], std, levels * units.rate, spread * units.rate))
    return sorted(points, key=lambda point: tuple(point.state))


def _spread(levels: Array, jacobians: Array) -> Array:
    """That of the Jacobians' eigenvalues, each matched with one of ``levels``."""
    drawn = np.array(
        [
            own[linear_sum_assignment(np.abs(levels[:, None] - own) ** 2)[1]]
            for own in np.linalg.eigvals(np.nan_to_num(jacobians))
        ]
    )
    return drawn.real.std(0) + 1j * drawn.imag.std(0)
