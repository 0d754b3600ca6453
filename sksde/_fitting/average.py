"""The default model: an average of an equation, a trend and hidden states.

The cheap candidates are fitted first, and a costly one only as far as it may still win.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
from scipy.special import expit

from .._model.reduction import Reduction
from .._model.support import Support
from .._numerics.sequences import Sequences
from .._prediction.by_context import ByContext
from .._prediction.hidden import Hidden
from .._prediction.mixture import Mixture
from .._prediction.predictive import Predictive
from .._prediction.reduced import Reduced
from .._prediction.supported import Supported
from .._prediction.trend import Trend
from .effects import has_population
from .evidence import Settings
from .hidden import HeldOut, TooFewSteps, fit_hidden, may_have_hidden_states
from .learned import fit_equation
from .methods import Outcome
from .odds import odds_of_equation, odds_of_hidden
from .progress import Progress
from .trend import first_evidence, fit_trend, is_seasonal
from .workers import has_workers, in_parallel

CANDIDATES = ("equation", "trend", "hidden")
_LEAST = 0.05  # weight, under which a candidate is not worth the time of its forecasts
_DECISIVE = -np.log(_LEAST)  # log odds
_SHORT = 150  # rows, under which the trend's whole fit costs little more than a look

EquationFitter = Callable[[Sequences, Settings, int, Progress], Outcome]


@dataclass(frozen=True)
class Request:
    candidates: tuple[str, ...]
    settings: Settings  # of the equation
    periods: tuple[float, ...] = ()  # of the trend
    find_period: bool = False
    n_hidden: int | None = None  # None to leave it to the data
    fit_equation: EquationFitter = fit_equation


@dataclass(frozen=True)
class Average:
    """The candidates that were fitted, as models of the variables of ``reduction``, if any."""

    weights: dict[str, float]
    equation: Outcome | None = None
    trend: Trend | None = None
    reduction: Reduction | None = None
    rough: bool = False  # whether the equation's fit was stopped as hopeless
    hidden: Hidden | None = None
    cold_weights: dict[str, float] | None = None  # for a context too short to fill a memory

    @property
    def simulator(self) -> Predictive | None:
        return self._in_columns(self.equation.fitted) if self.equation else None

    @property
    def described(self) -> Outcome | None:
        """The equation in the user's columns."""
        if not (self.equation and self.reduction):
            return self.equation
        return replace(self.equation, units=self.reduction.in_columns(self.equation.units))

    def model(self, support: Support) -> Predictive:
        model = self.mixture(self.weights)
        if self.cold_weights and self.cold_weights != self.weights:
            model = ByContext(self.mixture(self.cold_weights), model)
        return Supported.if_needed(self._in_columns(model), support)

    def mixture(self, weights: dict[str, float]) -> Predictive:
        equation = self.equation.fitted if self.equation else None
        fitted = {"equation": equation, "trend": self.trend, "hidden": self.hidden}
        members = {name: own for name, own in fitted.items() if own and weights.get(name)}
        shares = np.array([weights[name] for name in members])
        return Mixture((*members.values(),), shares) if len(shares) > 1 else [*members.values()][0]

    def _in_columns(self, model: Predictive) -> Predictive:
        return Reduced(model, self.reduction) if self.reduction else model


def fit_average(
    data: Sequences, request: Request, reduction: Reduction | None, seed: int, progress: Progress
) -> Average:
    if reduction:
        data = reduction.variables(data)
        request = replace(request, settings=request.settings.reduced(reduction.scale))
    hidden = partial(_fit_hidden, data, request, seed, progress)
    if request.candidates == ("hidden",):
        return Average({"hidden": 1.0}, reduction=reduction, hidden=hidden()[0])
    found = hidden() if request.n_hidden else None  # first, since it may be refused
    average = _equation_and_trend(data, request, seed, progress)
    average = replace(average, weights=_pruned(average.weights, request), reduction=reduction)
    if not found and "hidden" in request.candidates and _leaves_room(average, data):
        with suppress(TooFewSteps):
            found = hidden()
    return _with_hidden(average, *found, data, request, seed) if found else average


def _leaves_room(average: Average, data: Sequences) -> bool:
    """For hidden states. A memory does not learn how repeated movements differ."""
    if average.equation and average.equation.method == "paths" and has_population(data):
        return False
    return may_have_hidden_states(data, average.mixture(average.weights).residuals)


def _pruned(weights: dict[str, float], request: Request) -> dict[str, float]:
    kept = {name: own for name, own in weights.items() if own >= _LEAST}
    return {name: float(kept.get(name, 0) / sum(kept.values())) for name in request.candidates}


def _fit_hidden(
    data: Sequences, request: Request, seed: int, progress: Progress
) -> tuple[Hidden, HeldOut]:
    settings = request.settings
    scale = (
        None if settings.lengthscale is None else float(np.exp(np.log(settings.lengthscale).mean()))
    )
    return fit_hidden(data, request.n_hidden, settings.stochastic, seed, progress, scale)


def _with_hidden(
    rest: Average, hidden: Hidden, held_out: HeldOut, data: Sequences, request: Request, seed: int
) -> Average:
    season = max(rest.trend.periods, default=0) if rest.trend and rest.weights["trend"] else 0
    odds = odds_of_hidden(held_out, rest.mixture(rest.weights), data, season, seed)
    weights, cold = (
        _pruned({k: (1 - own) * w for k, w in rest.weights.items()} | {"hidden": own}, request)
        for own in expit(odds)
    )
    if not weights["hidden"] and request.n_hidden is None:
        return rest
    return replace(rest, weights=weights, hidden=hidden, cold_weights=cold)


def _equation_and_trend(
    data: Sequences, request: Request, seed: int, progress: Progress
) -> Average:
    settings, periods, find = request.settings, request.periods, request.find_period

    def equation(settings: Settings) -> Outcome:
        return request.fit_equation(data, settings, seed, progress)

    def weighed(outcome: Outcome, trend: Trend) -> Average:
        share = expit(odds_of_equation(outcome, data, trend.sampled))
        return Average({"equation": share, "trend": 1 - share}, outcome, trend)

    if "trend" not in request.candidates:
        return Average({"equation": 1.0}, equation(settings))
    if "equation" not in request.candidates:
        return Average({"trend": 1.0}, trend=fit_trend(data, periods, progress, find_period=find))

    first, trend = cache(partial(first_evidence, data, periods, find_period=find)), None
    if periods and not settings.period and is_seasonal(data, periods, first):
        trend = fit_trend(data, periods, progress, find_period=find)
        plain = replace(settings, order=1, method="evidence", effects=False, terms=None)
        rough = equation(replace(plain, max_iter=2))
        if odds_of_equation(rough, data, trend.sampled) < -_DECISIVE:
            return Average({"trend": 1.0}, rough, trend, rough=True)
    spare = trend
    if trend is None and has_workers():  # the trend is then fitted in case it is needed
        jobs: list[Callable[[Progress], Any]] = [
            partial(request.fit_equation, data, settings, seed),
            partial(fit_trend, data, periods, find_period=find),
        ]
        outcome, spare = in_parallel(jobs, progress)
    else:
        outcome = equation(settings)
    if outcome.method == "paths":  # it has won on forecasts, and its single steps say little
        return Average({"equation": 1.0}, outcome)
    short = len(data.times) < _SHORT
    look = 0 if trend or short else odds_of_equation(outcome, data, first())
    if look > _DECISIVE:
        return Average({"equation": 1.0}, outcome)
    trend = spare or fit_trend(data, periods, progress, find_period=find)
    if look < -2 * _DECISIVE:
        return Average({"trend": 1.0}, outcome, trend)
    return weighed(outcome, trend)
