"""The times at which paths first reach a region, in bounded memory."""

from __future__ import annotations

import numpy as np

from ..._model.statespace import StateSpace
from ..._numerics.arrays import Array
from ..._numerics.threads import on_one_thread
from ..equation import Equation, Points
from ..sampling import MAX_STEPS, MAX_WORK
from .crossings import Interval, Probed, Region
from .stages import Stages

_PATHS = 512  # simulated together
_STAGE = 100_000  # numbers in the states of one stage
_LONGEST_STEP = 0.1  # in standard time: a bridge knows nothing of how the drift bends it


@on_one_thread
def passage_times(
    equation: Equation, starts: Points, region: Region, horizon: float, n_paths: int, seed: int
) -> Array:
    """(starts, paths), in the user's units, which are also those that ``region`` takes."""
    model, units = equation.model, equation.units
    span, d = horizon * units.rate, model.layout.n_positions
    n_steps = max(1.0, np.ceil(span / min(model.max_step, _LONGEST_STEP)))
    if n_steps > MAX_STEPS or n_steps * n_paths * len(starts.x) > MAX_WORK:
        raise ValueError(
            f"{n_paths * len(starts.x):,} paths may each need {n_steps:.3g} integration steps to "
            f"reach the horizon, and the limits are {MAX_STEPS:,} each and {MAX_WORK:,} in all. "
            "Ask for a nearer horizon or fewer paths."
        )

    def holds(positions: Array) -> Array:
        return region(units.angles.wrapped(units.states.restore(positions)))

    times, rng = np.zeros((len(starts.x), n_paths)), np.random.default_rng(seed)
    x, t, u = equation.standard_points(starts)
    for i in np.flatnonzero(~region(units.angles.wrapped(starts.x))):
        crossing = Interval.around(x[i, 0], holds) if d == 1 else Probed(holds)
        for own in np.array_split(times[i], -(-n_paths // _PATHS)):
            paths = Stages(model, np.tile(x[i], (len(own), 1, 1)), t[[i]], u[[i]], rng)
            own[:] = _steps_taken(model, paths, crossing, span / n_steps, int(n_steps))
    return times / n_steps * horizon


def _steps_taken(
    model: StateSpace, paths: Stages, crossing: Interval | Probed, step: float, n_steps: int
) -> Array:
    """Stages grow, so that a quick passage costs little however far the horizon is."""
    taken, position = np.full(len(paths.x), np.inf), model.layout["position"]
    origin, done = paths.t[0], 0
    while done < n_steps and len(waiting := np.flatnonzero(np.isinf(taken))):
        size = min(max(32, done // 2), max(1, _STAGE // paths.x.size), n_steps - done)
        times, first = origin + step * (done + np.arange(size + 1)), paths.x[waiting]
        states = np.hstack([first, paths.advance(times[None, 1:], step)[waiting, 0]])
        before, after = (
            own.reshape(-1, states.shape[2]) for own in (states[:, :-1], states[:, 1:])
        )
        at = np.tile(times[:-1], len(waiting)), paths.u.repeat(len(before), axis=0)
        spread = step * model.diffusion(before, *at)[:, position, position]
        shares = crossing(before[:, position], after[:, position], spread, paths.rng)
        taken[waiting] = done + (np.arange(size) + shares.reshape(-1, size)).min(1)
        done += size
    return taken
