"""The equation in the columns: its units, its random effects, and the method that fits it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from .._inference.spikes import spikes_in
from .._model.learned import LearnedModel
from .._model.statespace import StateSpace
from .._model.units import Units
from .._numerics.arrays import Array
from .._numerics.sequences import Sequences
from .._prediction.fitted import Fitted
from . import paths
from .evidence import Fit, Settings, fit_evidence
from .evidence.settings import STRUCTURED
from .families import automatic_families
from .levels import may_have_levels, within_sequences

_ROUGH_ITERATIONS = 6
_LEVEL_ODDS = 5.0  # log prior odds against a level for each sequence
_COMPARED = 20_000  # rows


@dataclass(frozen=True)
class Outcome:
    model: StateSpace  # whose drift is a learned one
    units: Units
    method: str
    n_iter: int
    converged: bool
    evidence: Fit | None = None  # the fit by the evidence, if there was one
    log_posterior: float | None = None  # only for "map"


def fit_equation(
    data: Sequences, settings: Settings, seed: int, progress: Callable[[str], None]
) -> Outcome:
    """``data`` and ``settings`` are in the user's units."""
    spikes = spikes_in(data.values, data.position == 0, only_codes=not settings.spiky)
    ordinary = replace(data, values=np.where(spikes & settings.robust, np.nan, data.values))
    if settings.method != "paths" and settings.kernel not in STRUCTURED:
        wanted = settings.robust & (settings.events is None or ~settings.events.any(0))
        found = automatic_families(ordinary, np.asarray(wanted), logarithmic=True)
        settings = replace(settings, families=found | settings.families)
    own = np.full(data.values.shape[1], settings.kernel in STRUCTURED)
    own |= settings.events is not None and settings.events.any(0)
    units = Units.of(ordinary, settings.families, np.flatnonzero(own).tolist())
    shared = _fit(data, units, replace(settings, levels=False), seed, progress)
    if not settings.spiky and np.max(shared.model.observation.outliers.moments[1]) > 0.5:
        # The outliers hold most of a column's variance, so they have set its scale and the rate.
        return fit_equation(data, replace(settings, spiky=True), seed, progress)
    standard = units.standardise(ordinary)
    if not (settings.levels and shared.method == "evidence" and may_have_levels(standard)):
        return shared
    settings = replace(settings, method="evidence")
    apart = _fit(data, within_sequences(units, standard), settings, seed, progress)
    sample = data.windows(*_first_rows(data))
    return apart if _evidence(apart, sample) > _evidence(shared, sample) + _LEVEL_ODDS else shared


def _first_rows(data: Sequences) -> tuple[Array, Array]:
    """Where the compared rows of each compared sequence start and stop."""
    starts, stops = data.offsets[:-1][: _COMPARED // 10], data.offsets[1:][: _COMPARED // 10]
    return starts, np.minimum(stops, starts + _COMPARED // len(starts))


def _evidence(outcome: Outcome, data: Sequences) -> float:
    """In the user's units, so that fits in different standard ones compare."""
    assert outcome.evidence is not None
    regression = outcome.evidence.regression
    fit = Fitted(outcome.model, outcome.units).log_densities(data).sum()
    return fit + regression.penalty(regression.process.weights)


def _fit(
    data: Sequences, units: Units, settings: Settings, seed: int, progress: Callable[[str], None]
) -> Outcome:
    data, settings = units.standardise(data), settings.standardised(units)

    def outcome(fit: Fit, model: LearnedModel, method: str, converged: bool) -> Outcome:
        return Outcome(model, units, method, fit.n_iter, converged, fit)

    always, may = settings.method == "paths", settings.method != "evidence" and settings.plain
    loose = may and settings.order != 2 and paths.is_loose_flow(data, settings)
    if loose:
        fit = fit_evidence(data, _rough(settings, data), progress)
        if refined := paths.match_paths(fit, seed, progress, loose=True, always=always):
            return outcome(fit, refined.model, "paths", refined.converged)

    fit = fit_evidence(data, settings, progress)
    if always or (may and not loose and paths.errors_persist(fit)):
        refined = paths.match_paths(fit, seed, progress, loose=False, always=always)
        if refined:
            return outcome(fit, refined.model, "paths", refined.converged)
    if settings.plain and paths.leans_on_slack(fit):
        return outcome(fit, paths.with_honest_noise(fit, seed), "evidence", fit.converged)
    return outcome(fit, fit.model, "evidence", fit.converged)


def _rough(settings: Settings, data: Sequences) -> Settings:
    """A few steps of a smooth first-order model, which is all that path matching starts from."""
    n_states = data.values.shape[1]
    smooth = np.full(n_states, paths.typical_distance(n_states + data.controls.shape[1]))
    return replace(
        settings,
        order=1,
        lengthscale=smooth if settings.lengthscale is None else settings.lengthscale,
        diffusion_lengthscale=smooth * np.inf
        if settings.diffusion_lengthscale is None
        else settings.diffusion_lengthscale,
        max_iter=min(settings.max_iter, _ROUGH_ITERATIONS),
    )
