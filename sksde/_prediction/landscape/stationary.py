"""Draws of the states in the long run, from paths that have forgotten where they started."""

from __future__ import annotations

import numpy as np

from ..._model.statespace import StateSpace
from ..._numerics.angles import Angles
from ..._numerics.arrays import Array
from ..._numerics.threads import on_one_thread
from ..equation import Equation
from .stages import Stages
from .zeros import Box

_STARTS, _PATHS = 8, 128
_STAGES = 10, 10, 20, 40, 80, 160, 320, 640  # their lengths, in the data's own time scale
_PROBES = 64  # states at which the step of the next stage is chosen
_SETTLED = 0.07  # in standard deviations of the distribution
_FAR = 1000  # times as far out as a typical path
_COARSEST = 4  # times the step of a forecast
_ANGLE = 0.25  # radians a step, at which a standard deviation is off by about 1%


@on_one_thread
def stationary_states(
    equation: Equation, extent: Array, u: Array, n_samples: int, seed: int
) -> tuple[Array, bool]:
    """The draws, and whether the paths did forget."""
    units, model, rng = equation.units, equation.model, np.random.default_rng(seed)
    box, u = Box.of(equation, extent), units.controls.standardise(u)
    n_times = 2 * max(24, -(-n_samples // (2 * _STARTS * _PATHS)))
    angles = Angles(units.standard_turns)
    for longest in _COARSEST * model.max_step, model.max_step:  # a long step may be to blame
        states, settled = _run(model, box, angles, u, n_times, longest, rng)
        if not _ran_away(angles.on_circles(states)):
            break
    chosen = rng.choice(states.reshape(-1, states.shape[-1]), n_samples, replace=False)
    return units.angles.wrapped(units.states.restore(chosen)), settled


def _run(
    model: StateSpace,
    box: Box,
    angles: Angles,
    u: Array,
    n_times: int,
    longest: float,
    rng: np.random.Generator,
) -> tuple[Array, bool]:
    """The positions in the last stage, (paths, starts, times, positions)."""
    seed = int(rng.integers(2**31))
    x = np.tile(box.widened(-1 / 8).scatter(_STARTS, seed), (_PATHS, 1, 1))
    paths, visited = Stages(model, x, np.zeros(_STARTS), u, rng), box.scatter(_PROBES, seed)
    for stage, length in enumerate(_STAGES):
        step = min(_step(model, visited, u), longest, length / n_times)
        # Steps at random within even slots, so that they cannot fall in step with a cycle.
        slots = (np.arange(n_times) + rng.random((_STARTS, n_times))) / n_times
        states = paths.advance(paths.t[:, None] + step * np.ceil(slots * length / step), step)
        positions = states[..., model.layout["position"]]
        if _ran_away(places := angles.on_circles(positions)):
            break
        if stage and _settled(places):
            return positions, True
        visited = rng.choice(states.reshape(-1, states.shape[-1]), _PROBES)
    return positions, False


def _ran_away(states: Array) -> bool:
    """Whether some paths are so far out that no wait will bring them back."""
    distances = np.abs(states[:, :, -1]).max(2)
    return bool(distances.max() > _FAR * (1 + min(np.median(distances), _FAR)))


def _step(model: StateSpace, x: Array, u: Array) -> float:
    """A forecast's step keeps the phase of a cycle. A distribution needs only its size."""
    at, d = (x, np.zeros(len(x)), u.repeat(len(x), axis=0)), model.layout.n_moving
    with np.errstate(all="ignore"):
        jacobian, diffusion = model.drift.linearise(*at)[1], model.diffusion(*at)
    # Noise that varies with the state is integrated to first order only.
    if not model.corrector or np.ptp(diffusion, axis=0).any():
        return model.max_step
    jacobian = np.nan_to_num(jacobian[:, :d, :d])
    levels, speeds = np.linalg.eigvals(jacobian), np.linalg.norm(jacobian, 2, (1, 2)).clip(1)
    # Steps of length h make a rotation grow at the rate h³ ω⁴ / 8, which damping must outweigh.
    damping, spin = np.abs(levels.real).min(1).mean(), (levels.imag**4).max(1).mean()
    gentle = (0.02 * damping * 8 / (spin + 1e-12)) ** (1 / 3)
    step = min(_ANGLE / np.median(speeds), 3 * _ANGLE / speeds.max(), gentle)
    return max(model.max_step, step)


def _settled(states: Array) -> bool:
    """Whether states (paths, starts, times, columns) are alike across starts, and over time."""
    states = np.ascontiguousarray(states.T)  # NumPy is slow along a short last axis
    early, late = np.split(states, 2, axis=1)
    every = (1, 2, 3)
    differences = (
        states.mean((1, 3)).std(1),
        np.abs(late.mean(every) - early.mean(every)),
        np.abs(late.std(every) - early.std(every)),
    )
    return bool((np.max(differences, axis=0) < _SETTLED * states.std(every).clip(0.01)).all())
