"""The equation in the columns: its families, its units and its random effects."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from .._inference.spikes import spikes_in
from .._model.effects import with_effects
from .._model.reduction import Reduction
from .._model.units import Units
from .._numerics.sequences import Sequences
from .effects import Effects, has_population, may_have_tempos
from .evidence import Settings
from .evidence.bases import MANY_STATES
from .evidence.settings import STRUCTURED
from .families import automatic_families
from .levels import may_have_levels, within_sequences
from .methods import COMPARED, Outcome, fit_by_best_method
from .progress import Progress
from .reduction import exact_reduction, factor_reduction

_TRIAL = 1500  # rows
_EFFECT_ODDS = 5.0  # log prior odds against a level, or a tempo, for each sequence


def screened(data: Sequences, settings: Settings) -> tuple[Sequences, Settings]:
    """The data less what would ruin their scales, and the settings with the families found."""
    spikes = spikes_in(data.values, data.position == 0, only_codes=not settings.spiky)
    ordinary = replace(data, values=np.where(spikes & settings.robust, np.nan, data.values))
    if settings.method in ("paths", "map") or settings.kernel in STRUCTURED:
        return ordinary, settings
    wanted = settings.robust & (settings.events is None or ~settings.events.any(0))
    wanted = wanted & ~np.isin(np.arange(data.values.shape[1]), list(settings.angles.turns))
    found = automatic_families(ordinary, np.asarray(wanted), logarithmic=True)
    return ordinary, replace(settings, families=found | settings.families)


def reduction_of(data: Sequences, settings: Settings, n_factors: int | None) -> Reduction | None:
    """``n_factors`` is None to leave it to the data, and zero for none."""
    if settings.kernel in STRUCTURED or data.values.shape[1] == 1:
        return None
    ordinary, found = screened(data, settings)
    wanted = n_factors or (n_factors is None and settings.plain)
    if wanted and (factors := factor_reduction(ordinary, n_factors)):
        return factors
    moved = [] if settings.events is None else np.flatnonzero(settings.events.any(0)).tolist()
    return exact_reduction(ordinary.values, sorted({*found.families, *moved, *found.angles.turns}))


def fit_equation(data: Sequences, settings: Settings, seed: int, progress: Progress) -> Outcome:
    """``data`` and ``settings`` are in the user's units."""
    ordinary, settings = screened(data, settings)
    own = range(data.values.shape[1]) if settings.kernel in STRUCTURED else ()
    units = Units.of(ordinary, settings.families, own, settings.angles)
    best = fit_by_best_method(data, units, settings, seed, progress)
    if not settings.spiky and np.max(best.model.observation.outliers.moments[1]) > 0.5:
        # The outliers hold most of a column's variance, so they have set its scale and the rate.
        spiky = replace(settings, spiky=True, max_iter=-(-settings.max_iter // 2))
        if (np.isnan(screened(data, spiky)[0].values) != np.isnan(ordinary.values)).any():
            return fit_equation(data, spiky, seed, progress)
    standard = units.standardise(ordinary)
    if not (settings.effects and has_population(standard)) or "level" in best.model.layout:
        return best
    if (
        best.method == "evidence"
        and settings.kernel not in STRUCTURED
        and not settings.angles
        and data.values.shape[1] <= MANY_STATES  # levels double the states
        and may_have_levels(standard)
    ):
        levelled = replace(settings, method="evidence", levels=True)
        centred = within_sequences(units, standard)
        if _levels_may_win(best, data, centred, levelled, seed, progress):
            apart = fit_by_best_method(data, centred, levelled, seed, progress)
            sample = data.first_rows(COMPARED)
            if _evidence(apart, sample) > _evidence(best, sample) + _EFFECT_ODDS:
                best, settings = apart, levelled
    return _with_tempos(best, data, replace(settings, effects=False), seed, progress)


def _levels_may_win(
    plain: Outcome, data: Sequences, units: Units, settings: Settings, seed: int, progress: Progress
) -> bool:
    """Long data are tried in part first. ``plain`` has seen more, so half the penalty is waived."""
    # Levels that hold half the variance are plain, and a part may show only one well of several.
    within = np.min(units.columns.size / plain.units.columns.size) ** 2
    if len(data.times) < 2 * _TRIAL or within < 0.5:
        return True
    n_sequences = max(10, int(_TRIAL / np.median(data.lengths)))
    starts, stops = data.offsets[:-1][:n_sequences], data.offsets[1:][:n_sequences]
    part = data.windows(starts, np.minimum(stops, starts + _TRIAL // len(starts)))
    trial = fit_by_best_method(part, units, replace(settings, terms=None), seed, progress)
    return _evidence(trial, part) - trial.penalty / 2 > plain.fitted.log_densities(part).sum()


def _with_tempos(
    plain: Outcome, data: Sequences, settings: Settings, seed: int, progress: Progress
) -> Outcome:
    """Refitted to each sequence at the population's tempo, if the evidence is that they differ."""
    assert plain.evidence is not None
    if settings.timed or not may_have_tempos(plain.evidence):
        return plain
    best, standard = plain, plain.units.standardise(data)
    for _ in range(2):  # the first drift is blurred by the tempos, and so are they by it
        effects = Effects.of(best.model, standard, ["tempo"])
        if effects.gain < _EFFECT_ODDS:
            return plain
        best = fit_by_best_method(effects.removed_from(data), plain.units, settings, seed, progress)
    return replace(best, model=with_effects(best.model, effects.variances))


def _evidence(outcome: Outcome, data: Sequences) -> float:
    """In the user's units, so that fits in different standard ones compare."""
    return outcome.fitted.log_densities(data).sum() + outcome.penalty
