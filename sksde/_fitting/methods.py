"""The choice between the evidence and path matching."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from .._model.effects import with_effects
from .._model.learned import LearnedModel
from .._model.statespace import StateSpace
from .._model.units import Units
from .._numerics.sequences import Sequences
from .._prediction.fitted import Fitted
from .._prediction.skill import model_skill
from . import paths
from .effects import Effects, has_population
from .evidence import Fit, Settings, fit_evidence
from .progress import Progress

_ROUGH_ITERATIONS = 6
COMPARED = 20_000  # rows, at most, on which two fits are compared


@dataclass(frozen=True)
class Outcome:
    model: StateSpace  # whose drift is a learned one
    units: Units
    method: str
    n_iter: int
    converged: bool
    evidence: Fit | None = None  # the fit by the evidence, if there was one
    log_posterior: float | None = None  # only for "map"

    @property
    def fitted(self) -> Fitted:
        return Fitted(self.model, self.units)

    @property
    def penalty(self) -> float:
        """What the log evidence is less than the log-likelihood, for having fitted the drift."""
        assert self.evidence is not None
        regression = self.evidence.regression
        return regression.penalty(regression.process.weights)


def fit_by_best_method(
    data: Sequences, units: Units, settings: Settings, seed: int, progress: Progress
) -> Outcome:
    standard, settings = units.standardise(data), settings.standardised(units)

    def outcome(fit: Fit, model: LearnedModel, method: str, converged: bool) -> Outcome:
        return Outcome(model, units, method, fit.n_iter, converged, fit)

    always, may = settings.method == "paths", settings.method != "evidence" and settings.plain
    coloured, rivals = (
        may and settings.order != 2 and paths.has_coloured_noise(standard, settings),
        [],
    )
    if coloured:
        rough, variances = _rough(settings, standard), {}
        fit = fit_evidence(standard, rough, progress)
        if settings.effects and has_population(standard):
            names = ["level"] if settings.timed else ["level", "tempo"]
            effects = Effects.of(fit.model, standard, names)
            alike, variances = effects.removed_from(standard), effects.variances
            fit, coloured = (
                fit_evidence(alike, rough, progress),
                paths.has_coloured_noise(alike, settings),
            )
        if coloured and (
            refined := paths.match_paths(fit, seed, progress, coloured=True, always=always)
        ):
            model = with_effects(refined.model, variances)
            rivals.append(outcome(fit, model, "paths", refined.converged))
            if refined.wins:
                return rivals[0]

    fit = fit_evidence(standard, settings, progress)
    if always and (refined := paths.match_paths(fit, seed, progress, coloured=False, always=True)):
        return outcome(fit, refined.model, "paths", refined.converged)
    slack = settings.direct and paths.leans_on_slack(fit)
    model = paths.with_honest_noise(fit, seed) if slack else fit.model
    rivals.append(outcome(fit, model, "evidence", fit.converged))
    if len(rivals) == 1:
        return rivals[0]
    # To lose to the rough fit is not to lose to the full one, whose paths may leave the data.
    sample = data.first_rows(COMPARED)
    return max(rivals, key=lambda own: model_skill(own.fitted, sample))


def _rough(settings: Settings, data: Sequences) -> Settings:
    """A few steps of a smooth first-order model."""
    n_states = data.values.shape[1]
    smooth = np.full(n_states, paths.typical_distance(n_states + data.controls.shape[1]))
    return replace(
        settings,
        order=1,
        terms=None,
        lengthscale=smooth if settings.lengthscale is None else settings.lengthscale,
        diffusion_lengthscale=smooth * np.inf
        if settings.diffusion_lengthscale is None
        else settings.diffusion_lengthscale,
        max_iter=min(settings.max_iter, _ROUGH_ITERATIONS),
    )
