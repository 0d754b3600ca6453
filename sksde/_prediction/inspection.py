"""Where a fitted model comes to rest: its fixed points and its stationary distribution."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.stats import qmc

from .._inference.conditioning import States
from .._model.statespace import StateSpace
from .._numerics.angles import Angles
from .._numerics.arrays import Array
from .._numerics.sequences import Sequences
from .equation import Equation
from .sampling import sample_paths

_SEEDS = 256
_NEWTON_STEPS = 60
_MARGIN = 0.1  # of the data's range, on each side
_STARTS, _PATHS = 8, 128
_SPANS = 20 * 2.0 ** np.arange(7)  # in the data's own time scale
_SETTLED = 0.07  # in standard deviations of the distribution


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
    """

    state: Array
    std: Array
    eigenvalues: Array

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


def fixed_points(equation: Equation, extent: Array, t: Array, u: Array) -> list[FixedPoint]:
    """The isolated zeros of the drift within ``extent``: each column's least and greatest value."""
    units, model = equation.units, equation.model
    low, high = _standard_box(equation, extent)
    margin, d = _MARGIN * (high - low), model.layout.n_positions
    low, high = low - margin, high + margin
    t, u = units.standard_times(t), units.controls.standardise(u)
    roots = _newton(model, _scatter(low, high, _SEEDS, 0), t, u)
    roots = roots[((low <= roots) & (roots <= high))[:, :d].all(1)]
    points, moving = [], slice(model.layout.n_moving)
    while len(roots):
        x = roots[:1]
        roots = roots[np.abs(Angles(units.standard_turns).nearest(roots, x) - x).max(1) > 1e-4]
        jacobian = model.drift.linearise(x, t, u)[1][0, moving, moving]
        if np.linalg.svd(jacobian, compute_uv=False)[-1] > 1e-8:
            inverse = np.linalg.inv(jacobian)[:d]
            covariance = inverse @ model.drift.covariance(x, t, u)[0, moving, moving] @ inverse.T
            eigenvalues = np.sort_complex(np.linalg.eigvals(jacobian))[::-1] * units.rate
            state = units.angles.wrapped(units.states.restore(x[:, :d]))
            state, std = state[0], units.states.std(covariance) * equation.stretch(state)[0]
            points.append(FixedPoint(state, std, eigenvalues))
    return sorted(points, key=lambda point: tuple(point.state))


def stationary_states(
    equation: Equation, extent: Array, u: Array, n_samples: int, seed: int
) -> tuple[Array, bool]:
    """Draws from paths that have run long enough to forget their start, and whether they did."""
    units, model, rng = equation.units, equation.model, np.random.default_rng(seed)
    low, high = _standard_box(equation, extent)
    x = _scatter(low + (high - low) / 8, high - (high - low) / 8, _STARTS, seed)
    n_times, n_kinds = 2 * max(16, -(-n_samples // (2 * _STARTS * _PATHS))), model.n_event_kinds

    def rows(times: Array) -> Sequences:
        held = units.controls.standardise(u).repeat(times.size, axis=0)
        offsets = times.shape[1] * np.arange(_STARTS + 1)
        return Sequences(times.ravel(), held[:, :0], held, offsets, np.zeros((times.size, n_kinds)))

    start = States(rows(np.zeros((_STARTS, 1))), x, np.zeros((*x.shape, x.shape[1])))
    states = np.empty((_PATHS, _STARTS * n_times, model.layout.n_positions))
    for span in _SPANS:
        # Times at random within even slots, so that they cannot fall in step with a cycle.
        slots = (np.arange(n_times) + rng.random((_STARTS, n_times))) / n_times
        for block in sample_paths(model, start, rows(span * (1 + slots) / 2), _PATHS, seed):
            states[block.paths, block.rows] = block.states[..., model.layout["position"]]
        places = Angles(units.standard_turns).on_circles(states)
        if settled := _settled(places.reshape(_PATHS, _STARTS, n_times, -1)):
            break
    chosen = rng.choice(states.reshape(-1, states.shape[-1]), n_samples, replace=False)
    return units.angles.wrapped(units.states.restore(chosen)), settled


def _settled(states: Array) -> bool:
    """Whether states (paths, starts, times, columns) are alike across starts, and over time."""
    early, late = np.split(states, 2, axis=2)
    every = (0, 1, 2)
    differences = (
        states.mean((0, 2)).std(0),
        np.abs(late.mean(every) - early.mean(every)),
        np.abs(late.std(every) - early.std(every)),
    )
    return bool((np.max(differences, axis=0) < _SETTLED * states.std(every).clip(0.01)).all())


def _standard_box(equation: Equation, extent: Array) -> tuple[Array, Array]:
    """The range of each state. That of one which was never observed comes from its prior."""
    layout, start = equation.model.layout, equation.model.start
    moving = np.arange(layout.size) < layout.n_moving
    box = start.mean + np.sqrt(start.variance) * moving * np.array([[-2], [2]])
    seen = equation.units.states.standardise(extent)
    box[:, layout["position"]] = np.where(np.isnan(seen), box[:, layout["position"]], seen)
    return box[0], box[1]


def _scatter(low: Array, high: Array, n: int, seed: int) -> Array:
    return low + (high - low) * qmc.LatinHypercube(len(low), scramble=False, seed=seed).random(n)


def _newton(model: StateSpace, x: Array, t: Array, u: Array) -> Array:
    """The zeros that Newton's method reaches from ``x``, with steps of bounded length."""
    roots = []
    for _ in range(_NEWTON_STEPS):
        with np.errstate(all="ignore"):
            drift, jacobian = model.drift.linearise(
                x, np.repeat(t, len(x)), np.repeat(u, len(x), 0)
            )
        sound = np.isfinite(drift).all(1) & np.isfinite(jacobian).all((1, 2))
        x, drift, jacobian = x[sound], drift[sound], jacobian[sound]
        jacobian[:, :, model.layout.n_moving :] = 0  # the effects stay at their means
        step = (np.linalg.pinv(jacobian) @ drift[..., None])[..., 0]
        length = np.linalg.norm(step, axis=1)
        x = x - step / np.maximum(1, 2 * length)[:, None]
        still = length < 1e-7
        roots.append(x[still & (np.abs(drift).max(1) < 1e-5)])
        if not len(x := x[~still]):
            break
    return np.concatenate(roots)
