"""Where the random effects start: from a fit that pools the sequences, and from some alone."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._model.known.parameters import Effects
from ..._model.known.parts import with_parts
from ..._numerics.arrays import Array
from ..progress import Progress
from .ascent import attempts
from .handover import handed_over
from .likelihood import Likelihood
from .problem import Problem
from .rough import forgiving, rough_climb, rough_fit

_ALONE = 5  # sequences
_VALUES = 5  # for each parameter, that a sequence needs to be fitted alone
_LONG = 20  # rows
_APART = 5.0  # standard errors


class Start(NamedTuple):
    rough: Likelihood
    effects: Effects


def with_effects(problem: Problem, pooled: list[Likelihood], progress: Progress) -> list[Start]:
    starts = _starts(problem, pooled, progress)
    if (
        len(problem.request.random)
        and not problem.is_stochastic
        and problem.raw.lengths.max() > _LONG
    ):
        return attempts(lambda start: _forgiven(problem, start, progress), starts)
    return starts


def _forgiven(problem: Problem, start: Start, progress: Progress) -> Start:
    """Over a long course, an ordinary equation with the wrong effects may fall out of step."""
    problem, point = handed_over(forgiving(problem), *start, rough=True)
    return Start(rough_climb(problem, point, progress), start.effects)


def _starts(problem: Problem, pooled: list[Likelihood], progress: Progress) -> list[Start]:
    """Pooling can mislead: sequences at levels of their own look like one that hardly reverts."""
    if not len(problem.request.random) or not pooled:
        return [Start(own, Effects()) for own in pooled]
    starts = [Start(own, _effects(problem, own, 0.0)) for own in pooled]
    best, counts = (
        pooled[-1],
        np.add.reduceat(np.isfinite(problem.raw.values).sum(1), problem.raw.offsets[:-1]),
    )
    long = np.flatnonzero(counts >= _VALUES * len(best.theta))
    if len(long) < 3 or not best.model.stochastic:
        return starts
    loose, owner = forgiving(problem), problem.raw.owner
    thetas = attempts(
        lambda i: rough_fit(loose.with_rows(owner == i), best.theta, progress).theta,
        long[np.linspace(0, len(long) - 1, min(_ALONE, len(long))).astype(int)],
    )
    away = np.median(thetas or [best.theta], axis=0) - best.theta
    if away @ best.sensitivities.information @ away < _APART**2:
        return starts
    model = with_parts(best.model, theta=best.theta + away)
    apart = attempts(lambda own: Likelihood.of(own, best.smoothed.advanced()), [model])
    return starts + [Start(own, _effects(problem, own, np.std(thetas, axis=0))) for own in apart]


def _effects(problem: Problem, rough: Likelihood, spread: Array | float) -> Effects:
    """Each starts with that ``spread``, or the error that one sequence would leave in it."""
    which, parameters, theta = problem.request.random, problem.system.parameters, rough.theta
    logged = parameters.lower == 0
    theta = np.where(logged & (theta <= 0), parameters.size, theta)
    size = np.maximum(
        spread, 2 / np.sqrt(np.diag(rough.sensitivities.information) / len(problem.raw))
    )
    most = np.maximum(np.maximum(np.abs(theta), 5 * parameters.size), spread)
    size = np.where(logged, np.minimum(size / theta, 0.5), np.minimum(size, most))
    centre = np.log(theta, where=logged, out=theta.copy())
    return Effects(which, logged[which], centre[which], size[which])
