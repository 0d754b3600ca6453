"""The plan of stage 2: train one model without each fold, judge it there, and average them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import reduce
from operator import add

import numpy as np

from ..._model.gp_dynamics import GPDynamics
from ..evidence import Fit
from ..evidence.likelihood import Local, Track
from ..evidence.regression import regress
from .course import N_FOLDS, Course
from .matching import Matcher
from .start import Start
from .trial import Trial

# What stage 2 must gain in log CRPS, and how surely. A full stage 1 is better at short horizons,
# and loses more by leaving out a fold. But a loose flow has already shown stage 1 to be unsound.
_CLEARLY, _AT_ALL = (0.15, 0.9), (0.0, 0.5)


def match_paths(
    fit: Fit, seed: int, progress: Callable[[str], None], *, loose: bool, always: bool
) -> GPDynamics | None:
    """The refined dynamics or, unless ``always``, None if they do not clearly beat stage 1."""
    course, rng = Course.of(fit, loose=loose), np.random.default_rng([seed, 2])
    folds = [course.starts_in(fold) for fold in range(N_FOLDS)]
    if not all(map(len, folds)):
        if always:
            raise ValueError(
                f"method='paths' holds out windows of the data in {N_FOLDS} folds, and there are "
                "too few consecutive rows for that. Use method='evidence'."
            )
        return None
    matcher = Matcher(
        Start.of(fit, course, rng, loose=loose), course, rng, scalar=fit.structure == "scalar"
    )
    changes = matcher.descend([np.setdiff1d(course.starts, own) for own in folds], progress)
    trial = Trial.of([*map(matcher.changed, changes)], course, seed)
    bar = _AT_ALL if loose else _CLEARLY
    if not always and not trial.beats(Trial.of([*_refits(fit, course)], course, seed), *bar):
        return None
    return replace(matcher.changed(changes.mean(0)), misfit=trial.misfit)


def with_honest_noise(fit: Fit, seed: int) -> GPDynamics:
    """Stage 1's dynamics, with the variance that its forecasts of held-out windows miss."""
    course = Course.of(fit)
    if not all(len(course.starts_in(fold)) for fold in range(N_FOLDS)):
        return fit.dynamics
    return replace(fit.dynamics, misfit=Trial.of([*_refits(fit, course)], course, seed).misfit)


def _refits(fit: Fit, course: Course) -> Iterator[GPDynamics]:
    """Stage 1 with its drift refitted without each fold, in one Gauss–Newton step."""
    dynamics, process = fit.dynamics, fit.dynamics.force
    fold_of_node = course.folds[
        np.searchsorted(course.sources, np.arange(len(fit.grid)), "right") - 1
    ]
    parts = []
    for fold in range(N_FOLDS):
        nodes = np.flatnonzero(fold_of_node == fold)
        with np.errstate(all="ignore"):
            local = Local(dynamics, Track(fit.grid.take(nodes), fit.states[nodes]))
            parts.append(local.quadratic(process.basis, len(process.blocks) == 1))
    for fold in range(N_FOLDS):
        others = reduce(add, parts[:fold] + parts[fold + 1 :])
        force = regress(others, process.basis, process.variances).process
        yield replace(dynamics, force=force)
