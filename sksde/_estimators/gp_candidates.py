"""The GP estimators' parameters that say which models to average, checked and read."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

from .._boundary.clock import Clock
from .._boundary.periods import calendar_periods
from .._fitting.average import CANDIDATES, Request
from .._fitting.evidence.settings import STRUCTURED, Settings
from .._fitting.hidden import MAX_HIDDEN
from .._numerics.sequences import Sequences
from .._published.map import fit_map
from .checks import check_choice, check_count, is_auto
from .gp_parameters import read_periods


def read_request(
    parameters: Mapping[str, Any], settings: Settings, clock: Clock, data: Sequences
) -> Request:
    n_hidden = _n_hidden(parameters["n_hidden"])
    request = Request(_candidates(parameters, settings, n_hidden), settings, n_hidden=n_hidden)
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


def _n_hidden(given: Any) -> int | None:
    if is_auto(given):
        return None
    if isinstance(given, bool) or not (
        isinstance(given, Integral) and 0 <= int(given) <= MAX_HIDDEN
    ):
        raise ValueError(
            f"n_hidden must be 'auto' or a whole number from 0 to {MAX_HIDDEN}; got {given!r}."
        )
    return int(given)


def _candidates(
    parameters: Mapping[str, Any], settings: Settings, n_hidden: int | None
) -> tuple[str, ...]:
    equation_only = {
        "method='map'": settings.method == "map",
        "events": settings.events is not None,
        "a likelihood or censoring": bool(settings.families),
        "circular": bool(settings.angles),
    }
    causes = [cause for cause, asked in equation_only.items() if asked]
    allowed = CANDIDATES if settings.stochastic else CANDIDATES[::2]
    if causes and n_hidden:
        raise ValueError(f"Only the equation takes {causes[0]}, and n_hidden={n_hidden}.")
    if is_auto(given := parameters["candidates"]):
        chosen = settings.order or settings.method != "auto" or settings.kernel in STRUCTURED
        if chosen or causes or not is_auto(parameters["likelihood"]):
            return ("equation", "hidden") if n_hidden else ("equation",)
        return tuple(name for name in allowed if name != "hidden" or n_hidden != 0)
    names = list(given) if isinstance(given, list | tuple | set) else [given]
    for name in names or [given]:
        check_choice(name, "candidates", allowed)
    if causes and set(names) != {"equation"}:
        raise ValueError(f"Only the equation takes {causes[0]}, and candidates={given!r}.")
    if n_hidden and "hidden" not in names:
        raise ValueError(f"n_hidden is {n_hidden}, and candidates={given!r} leaves 'hidden' out.")
    if n_hidden == 0:
        names = [name for name in names if name != "hidden"] or names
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
