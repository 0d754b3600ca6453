"""Climbing the likelihood within a trust region."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from enum import Enum, auto
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ..._inference.curvature import Curvature
from ..._inference.marching import determined_states, is_determined
from ..._inference.trajectory import Trajectory
from ..._model.known.parts import KnownModel, with_parts
from ..._numerics.arrays import Array
from ..progress import Progress
from .likelihood import Likelihood
from .objective import Objective
from .steps import Step, Stepper, Stride

T = TypeVar("T")

AS_GOOD = 0.5  # gain that is left one standard error from the top
_NEAR = 0.2  # gain under which successive steps show how long one should be
_DIP = 1.0  # loss that a step may be let pass with
_TRIALS = 7
_PATIENCE = 8  # steps in which a climb must catch up with a rival
_SHORT_MOVE = 0.3  # of the states, in standard deviations


class Stop(Enum):
    CONVERGED = auto()
    OUT_OF_STEPS = auto()
    STALLED = auto()  # no step helps, though the slope promises a gain


class Climb(NamedTuple):
    stepper: Stepper  # at the top
    step: Step  # that would be next
    n_iter: int
    stop: Stop

    @property
    def top(self) -> Likelihood:
        return self.stepper.point


def attempts(function: Callable[[Any], T], starts: Iterable[Any]) -> list[T]:
    """The results of those starts from which the states can be smoothed."""
    results = []
    for start in starts:
        with suppress(np.linalg.LinAlgError):
            results.append(function(start))
    return results


def climb(
    point: Likelihood,
    objective: Objective,
    max_iter: int,
    tol: float,
    progress: Progress,
    rival: float = -np.inf,
) -> Climb:
    """Step until the quadratic model promises less than ``tol``, or cannot reach a ``rival``."""
    if objective.curved and point.smoothed.curvature is None:
        point = Likelihood.of(point.model, *point.renewed(True))
    here, stride, n_iter = Stepper(point, objective), Stride(), 0
    step = here.step(stride)
    while not step.gain < tol:
        progress("likelihood")
        hope = 3 * step.gain * (n_iter < _PATIENCE and stride.rate > 0.1) + 5
        if n_iter >= max_iter or (n_iter > 1 and here.point.value + hope < rival):
            return Climb(here, step, n_iter, Stop.OUT_OF_STEPS)
        if stride.rate < 0.01 or (found := _advance(here, step, stride)) is None:
            return Climb(
                here, step, n_iter, Stop.CONVERGED if step.gain < AS_GOOD else Stop.STALLED
            )
        (here, following, stride), n_iter = found, n_iter + 1
        if _NEAR > following.gain > max(tol, step.gain / 3):
            # A step that turns straight back was too long by as much, and one that goes on, short.
            stretch = stride.stretch / max(1 - _kept_share(step, following), 0.1)
            stride = stride._replace(stretch=np.clip(stretch, 0.3, 1 if stride.stretch > 1 else 10))
            following = here.step(stride)
        else:
            stride = _unstretched(stride)
        step = following
    return Climb(here, step, n_iter, Stop.CONVERGED)


def _kept_share(step: Step, following: Step) -> float:
    return following.direction @ step.direction / (step.direction @ step.direction + 1e-300)


def _unstretched(stride: Stride) -> Stride:
    return stride._replace(stretch=min(stride.stretch, 1))


def _advance(here: Stepper, step: Step, stride: Stride) -> tuple[Stepper, Step, Stride] | None:
    """The end of the first of ever shorter steps that does no harm, and the step from there.

    The gradient holds the linearisation still, so near its root the value may dip. A step that
    loses a little is let pass if it leaves less to be gained.
    """
    objective, held = here.objective, here.point.renewed(here.objective.curved)
    base, is_stale = here.value(here.point), objective.curved or held[0].anchor is not None
    for attempt in range(_TRIALS):
        if (trial := tried(here.point, step.model, step.move, *held)) is not None:
            value = here.value(trial)
            if is_stale and value < base - (0 if attempt else _DIP):
                # The two may differ only by what was renewed.
                base, is_stale = here.value(Likelihood.of(here.point.model, *held)), False
            if value > base - _DIP - 2 * objective.curved * step.gain:
                radius, rate = min(3 * stride.radius, Stride().radius), min(2 * stride.rate, 1)
                there, longer = Stepper(trial, objective), Stride(radius, rate, stride.stretch)
                following = there.step(_unstretched(longer))
                if value > base or following.gain < step.gain:
                    return there, following, longer
        # It is mostly theta's fault, so the variances are held back only later.
        radius, rate = (
            min(stride.radius, step.length) / 3,
            stride.rate / (2.5 if attempt > 1 else 1),
        )
        step = here.step(stride := _unstretched(Stride(radius, rate, stride.stretch)))
    return None


def moved(point: Likelihood, change: Array, curved: bool) -> Likelihood | None:
    """The point with this change in theta alone."""
    move = point.smoothed.respond(*(own @ change[:, None] for own in point.shifts)).mean[..., 0]
    model = with_parts(point.model, theta=point.theta + change)
    return tried(point, model, move, *point.renewed(curved))


def tried(
    point: Likelihood,
    model: KnownModel,
    move: Array,
    trajectory: Trajectory,
    curvature: Curvature | None,
) -> Likelihood | None:
    """The point of a model nearby, whose states have about this ``move``, if they can be found."""
    before, states = point.smoothed, model.hold(trajectory.states + move.clip(-1, 1))

    def smoothed_from(states: Array, **options: int) -> Likelihood:
        start = replace(trajectory, states=states)
        return Likelihood.of(model, start, curvature, most_lost=before.links.n_lost, **options)

    def found() -> Likelihood:
        if not is_determined(model):
            return smoothed_from(states)
        # Following row after row is slower than linearising again and again, but surer.
        if np.abs(move).max() < _SHORT_MOVE:
            quick = smoothed_from(states, max_iter=4)
            if quick.smoothed.unsettled < model.tolerance:
                return quick
        effects = states[:, model.layout.n_moving :]
        return smoothed_from(determined_states(model, trajectory.grid, effects))

    try:
        s = (trial := found()).smoothed
    except np.linalg.LinAlgError:
        return None
    sound = np.isfinite(trial.value) and s.links.n_lost <= before.links.n_lost
    sound = sound and s.unsettled < max(10 * model.tolerance, before.unsettled)
    drift = model.drift.system.drift(trial.theta, *s.trajectory.some_points(100))
    return trial if sound and np.isfinite(drift).mean() > 0.9 else None
