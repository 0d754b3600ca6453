"""Path matching: train one model without each fold, judge it there, and average them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np

from ..._model.learned import LearnedModel, with_force
from ..._model.observation import Misfit
from ..._numerics.arrays import Array
from ..evidence import Fit
from ..evidence.likelihood import Expansion
from ..evidence.regression import regress
from ..progress import Progress
from .matching import Matcher
from .segments import N_FOLDS, Segments
from .start import Start
from .trial import Trial

_ONSET = 2.0  # radians over which the misfit, which was measured on long windows, sets in


class Refined(NamedTuple):
    model: LearnedModel
    converged: bool
    wins: bool  # against the evidence fit, on windows that neither was fitted to


def match_paths(
    fit: Fit, seed: int, progress: Progress, *, coloured: bool, always: bool
) -> Refined | None:
    """The refined dynamics, which win in any case if ``always``. None if the data are too few."""
    segments, rng = Segments.of(fit, coloured=coloured), np.random.default_rng([seed, 2])
    folds = [segments.starts_in(fold) for fold in range(N_FOLDS)]
    if not all(map(len, folds)):
        if always:
            raise ValueError(
                f"method='paths' holds out windows of the data in {N_FOLDS} folds, and there are "
                "too few consecutive rows for that. Use method='evidence'."
            )
        return None
    matcher = Matcher(
        Start.of(fit, segments, rng, coloured=coloured),
        segments,
        rng,
        scalar=fit.model.diffusion.q.form == "scalar",
    )
    changes, converged = matcher.descend(
        [np.setdiff1d(segments.starts, own) for own in folds], progress
    )
    trial = Trial.of([*map(matcher.changed, changes)], segments, seed)
    wins = always or trial.beats(Trial.of([*_refits(fit, segments)], segments, seed))
    return Refined(_with_misfit(matcher.changed(changes.mean(0)), trial.misfit), converged, wins)


def with_honest_noise(fit: Fit, seed: int) -> LearnedModel:
    """The evidence fit's model, with the variance that its forecasts of held-out windows miss."""
    segments = Segments.of(fit)
    if not all(len(segments.starts_in(fold)) for fold in range(N_FOLDS)):
        return fit.model
    return _with_misfit(fit.model, Trial.of([*_refits(fit, segments)], segments, seed).misfit)


def _with_misfit(model: LearnedModel, variance: Array) -> LearnedModel:
    return replace(model, observation=replace(model.observation, misfit=Misfit(variance, _ONSET)))


def _refits(fit: Fit, segments: Segments) -> Iterator[LearnedModel]:
    """The evidence fit with its drift refitted without each fold, in one Gauss–Newton step."""
    model, process = fit.model, fit.model.drift.force
    fold_of_node = segments.folds[
        np.searchsorted(segments.sources, np.arange(len(fit.trajectory.grid)), "right") - 1
    ]
    parts = []
    for fold in range(N_FOLDS):
        nodes = np.flatnonzero(fold_of_node == fold)
        with np.errstate(all="ignore"):
            local = Expansion(model, fit.trajectory.take(nodes))
            parts.append(local.quadratic(process.basis, len(process.blocks) == 1))
    for fold in range(N_FOLDS):
        others = reduce(add, parts[:fold] + parts[fold + 1 :])
        force = regress(others, process.basis, process.variances).process
        yield with_force(model, force)
