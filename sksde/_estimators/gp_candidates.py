"""The GP estimators' parameters that say which models to average, checked and read."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from .._boundary.clock import Clock
from .._boundary.periods import calendar_periods
from .._fitting.average import CANDIDATES, Request
from .._fitting.evidence.settings import STRUCTURED, Settings
from .._numerics.sequences import Sequences
from .._published.map import fit_map
from .checks import check_choice, check_count, is_auto
from .gp_parameters import read_periods


def read_request(
    parameters: Mapping[str, Any], settings: Settings, clock: Clock, data: Sequences
) -> Request:
    request = Request(_candidates(parameters, settings), settings)
    if settings.method == "map":
        request = replace(request, fit_equation=fit_map)
    if is_auto(parameters["period"]):
        periods = calendar_periods(clock, data)
        return replace(request, periods=periods, find_period=not periods)
    periods = read_periods(parameters["period"], clock.step)
    if len(periods) > 1 and "trend" not in request.candidates:
        raise ValueError(
            f"period has {len(periods)} entries. Only the trend takes more than one, and the "
            f"candidates are {list(request.candidates)}."
        )
    return replace(request, periods=periods)


def _candidates(parameters: Mapping[str, Any], settings: Settings) -> tuple[str, ...]:
    equation_only = {
        "method='map'": settings.method == "map",
        "events": settings.events is not None,
        "a likelihood or censoring": bool(settings.families),
        "circular": bool(settings.angles),
    }
    if is_auto(given := parameters["candidates"]):
        chosen = settings.order or settings.method != "auto" or settings.kernel in STRUCTURED
        if chosen or any(equation_only.values()) or not is_auto(parameters["likelihood"]):
            return ("equation",)
        return tuple(name for name in CANDIDATES if settings.stochastic or name != "trend")
    names = list(given) if isinstance(given, list | tuple | set) else [given]
    for name in names or [given]:
        check_choice(name, "candidates", CANDIDATES if settings.stochastic else CANDIDATES[::2])
    for cause in (cause for cause, asked in equation_only.items() if asked):
        if set(names) != {"equation"}:
            raise ValueError(f"Only the equation takes {cause}, and candidates={given!r}.")
    return tuple(name for name in CANDIDATES if name in names)


def read_n_factors(
    parameters: Mapping[str, Any], settings: Settings, data: Sequences
) -> int | None:
    """None to leave it to the data, and zero for a state in each column."""
    given, (n_rows, n_columns) = parameters["n_factors"], data.values.shape
    if given is None or is_auto(given):
        return None if given and settings.method != "map" else 0
    if check_count(given, "n_factors") > min(n_columns, n_rows - 1):
        raise ValueError(f"n_factors is {given}, and X has {n_rows} rows of {n_columns} states.")
    if given < n_columns and (not settings.plain or settings.kernel in STRUCTURED):
        raise ValueError(
            "n_factors mixes the columns, so it cannot go with events, censoring, circular, a "
            "likelihood other than Gaussian, or a structured kernel."
        )
    return int(given) % n_columns
