"""Paths of a fitted model from uncertain starts, in blocks of bounded memory."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple, cast

import numpy as np
from scipy.special import ndtr

from .._inference.conditioning import States
from .._model.statespace import Flowing, StateSpace
from .._numerics.arrays import Array
from .._numerics.blocks import symmetric_root
from .._numerics.integrator import RESTART, Schedule, integrate
from .._numerics.normal import antithetic
from .._numerics.sequences import Sequences

MAX_STEPS = 2_000_000  # of one sequence
MAX_WORK = 2_000_000_000  # steps of all paths of all sequences
_PATHS = 512  # equations drawn at once
_WIDTH = 2048  # paths times sequences in one step, so that its features stay in cache
_BLOCK = 1_000_000  # numbers in one block of states


class Block(NamedTuple):
    paths: slice
    rows: Array
    states: Array  # (paths, rows, states)
    seed: int  # of those paths' draws from the posterior


def sample_paths(
    model: StateSpace,
    start: States,
    future: Sequences,
    n_paths: int,
    seed: int,
    *,
    for_moments: bool = False,
) -> Iterator[Block]:
    """Simulate each start through its sequence of ``future``, without observation noise.

    Each path draws its own start state and its own equation. The blocks cover each path and row
    once.

    With ``for_moments`` every sequence gets the same random numbers, in pairs of opposite sign.
    Its mean is then more exact, and does not depend on the sequences beside it.
    """
    schedule = Schedule.of(start.rows, future, model.max_step)
    _check_work(schedule.totals, n_paths)
    return _blocks(model, start, schedule, n_paths, seed, for_moments)


def _check_work(totals: Array, n_paths: int) -> None:
    longest, work = totals.max(initial=0), totals.sum() * n_paths
    if not longest <= MAX_STEPS:
        raise ValueError(
            f"Sequence {totals.argmax()} needs {longest:.3g} integration steps to reach its last "
            f"time, and the limit is {MAX_STEPS:,}. Check that the times are in the units and "
            "calendar of the training data, or ask for a nearer horizon."
        )
    if work > MAX_WORK:
        raise ValueError(
            f"{n_paths:,} paths of {len(totals):,} sequences need {work:.3g} integration steps in "
            f"all, and the limit is {MAX_WORK:,}. Ask for fewer paths, a nearer horizon, or fewer "
            "sequences in one call."
        )


def path_blocks(n_paths: int, seed: int) -> Iterator[tuple[slice, int, np.random.Generator]]:
    """The paths whose equations are drawn together, the seed of those, and all other randomness."""
    for first in range(0, n_paths, _PATHS):
        rng = np.random.default_rng([seed, first])
        yield slice(first, min(first + _PATHS, n_paths)), int(rng.integers(2**62)), rng


def _path_bounds(model: StateSpace) -> Array | None:
    if model.floors is None:
        return model.bounds
    return model.hold(np.array([model.floors, np.full(len(model.floors), np.inf)]))


def _blocks(
    model: StateSpace, start: States, schedule: Schedule, n_paths: int, seed: int, shared: bool
) -> Iterator[Block]:
    totals, arrivals = schedule.totals.astype(int), schedule.arrivals
    offsets, n_states = schedule.offsets, model.layout.size
    # Sequences of like length go together, so that few steps are padding.
    order = np.argsort(-totals, kind="stable")
    order = order[np.diff(offsets)[order] > 0]
    roots = symmetric_root(start.covariance)
    means = np.broadcast_to(start.mean, (n_paths, *roots.shape[:2]))
    jumps = model.jumps if model.jumps and model.jumps.rate else None
    bounds, is_light = _path_bounds(model), model.parameter_posterior is not None
    unit = RESTART if model.multistep else 1
    width = _WIDTH * (8 if is_light else 1)  # a known equation has no features
    for paths, own_seed, rng in path_blocks(n_paths, seed):
        size, leap = paths.stop - paths.start, None
        field, rewind = model.draw(size, own_seed), rng.bit_generator.state
        if model.shoots:
            kick = field.kick if model.stochastic else None
            leap = cast(Flowing, model.drift).draw_leap(size, own_seed, kick)
        for i in range(0, len(order), width // size):
            group = order[i : i + width // size]
            if shared:
                rng.bit_generator.state = rewind
            rows, column = _rows_by_arrival(offsets, arrivals, group)
            due = arrivals[rows]
            offset = _normal(rng, (1, size, len(group), n_states), shared)[0]
            x = means[paths, group] + (offset.swapaxes(0, 1) @ roots[group]).swapaxes(0, 1)
            if model.parameter_posterior is not None and start.slopes is not None:
                x += np.tensordot(
                    model.parameter_posterior.offsets(size, own_seed), start.slopes[group], (1, 2)
                )
            x, done, taken = model.hold(x), 0, 0
            while done < len(rows):
                n_running = max(1, np.count_nonzero(totals[group] > taken))
                x = x[:, :n_running] if taken else x
                stop = min(taken + unit * max(1, _BLOCK // x.size // unit), int(due[-1]))
                steps = schedule.steps(group[: x.shape[1]], taken, stop)
                shape = stop - taken, *x.shape[:2], n_states + (jumps is not None)
                noise = _normal(rng, shape, shared)
                leaps = jumps.draw(ndtr(noise[..., -1]), steps.lengths[:, None]) if jumps else None
                states = integrate(
                    field,
                    x,
                    steps,
                    noise[..., :n_states],
                    model.corrector,
                    leaps,
                    model.impulses(steps),
                    bounds,
                    leap,
                    axes=(2, 1, 0) if is_light else (2, 0, 1),
                    multistep=model.multistep,
                )
                reached = slice(done, np.searchsorted(due, stop, side="right"))
                if reached.stop > done:
                    found = states.swapaxes(0, 1)[:, due[reached] - taken, column[reached]]
                    yield Block(paths, rows[reached], found, own_seed)
                x, done, taken = states[-1], int(reached.stop), stop


def _rows_by_arrival(offsets: Array, arrivals: Array, group: Array) -> tuple[Array, Array]:
    """The group's rows in the order that the steps reach them, and each one's place in it."""
    rows = [np.arange(offsets[i], offsets[i + 1]) for i in group]
    flat, column = np.concatenate(rows), np.repeat(np.arange(len(group)), [*map(len, rows)])
    order = np.argsort(arrivals[flat], kind="stable")
    return flat[order], column[order]


def _normal(rng: np.random.Generator, shape: tuple[int, ...], shared: bool) -> Array:
    """Standard normal numbers that broadcast to (steps, paths, sequences, states)."""
    if not shared:
        return rng.standard_normal(shape)
    n_steps, n_paths, _, n_states = shape
    return np.broadcast_to(antithetic(rng, (n_steps, n_paths, 1, n_states), axis=1), shape)
