"""The user's functions tried on the data, and first scales for states that no column shows."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from ..._inference.grid import Grid
from ..._model.known.equation import Arguments, UserFunction
from ..._model.known.initial import initial_function
from ..._model.scale import moments
from ..._numerics.arrays import Array
from ..._numerics.sequences import Sequences
from .request import Request


class Checked(NamedTuple):
    equation: UserFunction
    diffusion: UserFunction | None
    readout: UserFunction | None
    initial: UserFunction | None
    hidden: Array  # flags of the states that no column shows
    known: Array  # flags of those whose first values are given
    mean: Array  # of each state, like the next
    size: Array


def checked(data: Sequences, request: Request) -> Checked:
    """With nothing else to go by, a hidden state is taken to be like the columns."""
    x = np.full((len(data.times), len(request.labels)), np.nan)
    if request.shown is not None:
        x[:, request.shown] = data.values
    hidden, varies = np.isnan(x).all(0), np.fmax.reduce(x) > np.fmin.reduce(x)
    level, spread = (own[~np.isnan(data.values).all(0)].mean() for own in moments(data.values))
    (mean, size), has_guess = moments(x), ~np.isnan(request.guess)
    mean, size[~varies] = np.where(has_guess, request.guess, np.where(hidden, level, mean)), np.nan

    hold, lines = partial(_held, request), Grid.of(replace(data, values=x), np.inf).guess(mean)
    at = hold(Arguments(data.times, lines.T, request.parameters.start, data.controls.T))
    check = partial(
        UserFunction.checked, names=request.names, has_controls=request.has_controls, hold=hold
    )
    initial, known, readout, diffusion = None, np.zeros(len(mean), bool), None, None
    if request.initial_state is not None:
        given = request.initial_state, request.labels, request.names, request.has_controls
        initial, known = initial_function(*given, at, hold)
        first = initial(at.take(slice(1)))[:, 0]
        _check_within_limits(request, np.where(known, first, np.nan))
        mean = np.where(known & hidden, first, mean)
    if (function := request.observation_function) is not None:
        readout = check(
            function, at=at, label="observation_function", n_columns=data.values.shape[1]
        )
        mean, size = _behind(readout, request, at, mean, ~(has_guess | known), data.values)

    at = hold(at._replace(x=np.where(hidden, mean, lines).T))
    equation = check(request.equation, at=at, label="equation")
    equation.check_finite(at, "equation")
    if (function := request.diffusion_function) is not None:
        diffusion = check(function, at=at, label="diffusion_function", matrix=True)
        diffusion.check_finite(at, "diffusion_function")

    # A state is as large as its values and its doses. One that starts empty fills from the others.
    told = np.abs(mean) / 2
    if request.events is not None:
        told = np.maximum(told, np.abs(data.events @ request.events.added).max(0))
    size = np.where(np.isnan(size) & ~known, spread, size)
    size = np.where(varies | (told == 0), size, np.fmax(size, told))
    size = np.nan_to_num(size, nan=np.fmax.reduce(size) if np.isfinite(size).any() else spread)
    return Checked(equation, diffusion, readout, initial, hidden, known, mean, size)


def _check_within_limits(request: Request, first: Array) -> None:
    if request.limits is None:
        return
    for label, value, low, high in zip(request.labels, first, *request.limits, strict=True):
        if value < low or value > high:
            raise ValueError(
                f"initial_state starts {label!r} at {value:g}, outside its state_bounds "
                f"({low:g}, {high:g})."
            )


def _held(request: Request, at: Arguments) -> Arguments:
    x = at.x if request.limits is None else at.x.clip(*request.limits[..., None])
    return at._replace(x=x, theta=request.parameters.clip(at.theta.T).T)


def _behind(
    readout: UserFunction, request: Request, at: Arguments, mean: Array, free: Array, values: Array
) -> tuple[Array, Array]:
    """Values of the ``free`` states that give the columns' means; and the change in each state that
    gives their spread, or NaN."""
    (centre, spread), at = moments(values), at.take(np.array([len(at.t) // 2]))
    seen, unit = ~np.isnan(values).all(0), np.maximum(np.abs(mean), 1)

    def point(x: Array) -> Arguments:
        return _held(request, at._replace(x=x[:, None]))

    def misses(x: Array) -> Array:
        miss = (readout(point(x))[:, 0] - centre) / spread
        return np.nan_to_num(miss[seen], nan=1e9).clip(-1e9, 1e9)

    def solve(start: Array) -> Array:
        scale = free * np.maximum(np.abs(start), spread[seen].mean())
        step = least_squares(lambda own: misses(start + scale * own), 0 * start, gtol=1e-12).x
        return start + scale * step

    if free.any():
        found = [solve(np.where(free, start, mean)) for start in (mean, 1.0)]
        mean = min(found, key=lambda x: max(np.abs(misses(x)).max(), 0.1))
    readout.check_finite(point(mean), "observation_function")
    nudges = 1e-6 * np.where(mean == 0, unit, np.abs(mean))
    changes = np.abs([misses(mean + step) - misses(mean) for step in np.diag(nudges)]).max(1)
    return mean, nudges / np.where(changes > 0, changes, np.nan)
