"""The default model: an average of an equation, a trend and hidden states.

The cheap candidates are fitted first, and a costly one only as far as it may still win.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
from scipy.special import expit

from .._model.reduction import Reduction
from .._model.support import Support
from .._numerics.sequences import Sequences
from .._prediction.mixture import Mixture
from .._prediction.predictive import Predictive
from .._prediction.reduced import Reduced
from .._prediction.supported import Supported
from .._prediction.trend import Trend
from .evidence import Settings
from .learned import fit_equation
from .methods import Outcome
from .odds import odds_of_equation
from .trend import first_evidence, fit_trend, is_seasonal

CANDIDATES = ("equation", "trend", "hidden")
_LEAST = 0.05  # weight, under which a candidate is not worth the time of its forecasts
_DECISIVE = 5.0  # log odds, past what the rest of a fit could make up
_SHORT = 150  # rows, under which the trend's whole fit costs little more than a look

Progress = Callable[[str], None]
EquationFitter = Callable[[Sequences, Settings, int, Progress], Outcome]


@dataclass(frozen=True)
class Request:
    candidates: tuple[str, ...]
    settings: Settings  # of the equation
    periods: tuple[float, ...] = ()  # of the trend
    find_period: bool = False
    fit_equation: EquationFitter = fit_equation


@dataclass(frozen=True)
class Average:
    """The candidates that were fitted, as models of the variables of ``reduction``, if any."""

    weights: dict[str, float]
    equation: Outcome | None = None
    trend: Trend | None = None
    reduction: Reduction | None = None
    rough: bool = False  # whether the equation's fit was stopped as hopeless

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
        fitted = {"equation": self.equation and self.equation.fitted, "trend": self.trend}
        members = {name: own for name, own in fitted.items() if own and self.weights[name]}
        shares = np.array([self.weights[name] for name in members])
        model = Mixture((*members.values(),), shares) if len(shares) > 1 else [*members.values()][0]
        return Supported.if_needed(self._in_columns(model), support)

    def _in_columns(self, model: Predictive) -> Predictive:
        return Reduced(model, self.reduction) if self.reduction else model


def fit_average(
    data: Sequences, request: Request, reduction: Reduction | None, seed: int, progress: Progress
) -> Average:
    if reduction:
        data = reduction.variables(data)
        request = replace(request, settings=request.settings.reduced(reduction.scale))
    average = _equation_and_trend(data, request, seed, progress)
    weights = {name: own * (own >= _LEAST) for name, own in average.weights.items()}
    weights = {
        name: float(weights.get(name, 0) / sum(weights.values())) for name in request.candidates
    }
    return replace(average, weights=weights, reduction=reduction)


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
        if odds_of_equation(rough, data, trend.sampled) < -np.log(1 / _LEAST):
            return Average({"trend": 1.0}, rough, trend, rough=True)
    outcome = equation(settings)
    short = len(data.times) < _SHORT
    if not (trend or short) and odds_of_equation(outcome, data, first()) > _DECISIVE:
        return Average({"equation": 1.0}, outcome)
    return weighed(outcome, trend or fit_trend(data, periods, progress, find_period=find))
