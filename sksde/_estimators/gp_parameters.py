"""The GP estimators' own parameters, checked and read."""

from __future__ import annotations

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from .._fitting.evidence.settings import KERNELS, STRUCTURED, Settings
from .._fitting.evidence.user_terms import UserTerm
from .._numerics.angles import Angles
from .._numerics.arrays import Array
from .checks import check_choice, check_count, is_auto
from .likelihoods import Likelihoods, event_targets

MAX_INDUCING = 1000
MAX_STRUCTURED_STATES = 6


def read_settings(
    parameters: Mapping[str, Any],
    likelihoods: Likelihoods,
    stochastic: bool,
    gap: float,
    terms: tuple[UserTerm, ...] | None,
    angles: Angles,
) -> Settings:
    """``gap`` is the typical time between rows."""
    for name, choices in (
        ("method", ("auto", "evidence", "paths", "map")),
        ("kernel", KERNELS),
        ("order", ("auto", 1, 2)),
        ("diffusion_type", ("auto", "scalar", "diag", "full")),
    ):
        check_choice(parameters.get(name, "auto"), name, choices)
    n_inducing, n_states = parameters["n_inducing"], len(likelihoods.labels)
    if not is_auto(n_inducing) and check_count(n_inducing, "n_inducing") > MAX_INDUCING:
        raise ValueError(f"n_inducing is {n_inducing}, and the limit is {MAX_INDUCING}.")
    if not (is_auto(effects := parameters["random_effects"]) or effects is None):
        raise ValueError(f"random_effects must be 'auto' or None; got {effects!r}.")
    periods = () if is_auto(parameters["period"]) else read_periods(parameters["period"], gap)
    time_lengthscale = _scale(parameters["time_lengthscale"], "time_lengthscale")
    _check_span(time_lengthscale or np.inf, "time_lengthscale", gap)
    of_diffusion = parameters.get("diffusion_lengthscale", np.inf)
    settings = Settings(
        stochastic=stochastic,
        method=parameters["method"],
        kernel=parameters["kernel"],
        order=None if is_auto(parameters["order"]) else int(parameters["order"]),
        period=periods[0] if periods else 0.0,
        lengthscale=_lengthscales(parameters["lengthscale"], "lengthscale", n_states, finite=True),
        time_lengthscale=time_lengthscale,
        n_inducing=None if is_auto(n_inducing) else int(n_inducing),
        diffusion_type=None if is_auto(kind := parameters.get("diffusion_type", "auto")) else kind,
        diffusion_lengthscale=_lengthscales(
            of_diffusion, "diffusion_lengthscale", n_states, finite=np.ndim(of_diffusion) > 0
        ),
        max_iter=check_count(parameters["max_iter"], "max_iter"),
        tol=_positive(parameters["tol"], "tol", finite=True),
        families=likelihoods.families(log_counts=True),
        robust=likelihoods.robust,
        jumps=not likelihoods.all_gaussian,
        events=event_targets(parameters["events"], likelihoods.labels),
        effects=effects is not None,
        terms=terms,
        angles=angles,
    )
    _check_together(settings, n_states)
    return settings


def read_periods(period: Any, gap: float) -> tuple[float, ...]:
    given = [] if period is None else list(period) if np.ndim(period) else [period]
    periods = [
        _positive(own, "period", finite=True, other=", a list, 'auto' or None") for own in given
    ]
    _check_span(min(periods, default=np.inf), "period", gap)
    return tuple(dict.fromkeys(periods))


def _check_span(span: float, name: str, gap: float) -> None:
    if span < gap / 4:
        raise ValueError(
            f"{name} is {span:g}, under a quarter of the time between rows ({gap:g}), so the "
            "data cannot show it. Give it in the units of the data's times."
        )


def _check_together(settings: Settings, n_states: int) -> None:
    kernel = settings.kernel
    if kernel in STRUCTURED and settings.order == 2:
        raise ValueError(
            f"kernel={kernel!r} describes a flow of the states themselves, so it needs order=1. "
            "Give the velocities as columns of their own."
        )
    if kernel in STRUCTURED and n_states > MAX_STRUCTURED_STATES:
        raise ValueError(
            f"kernel={kernel!r} takes at most {MAX_STRUCTURED_STATES} states, and there are "
            f"{n_states}. Use kernel='rbf', or fewer columns."
        )
    if kernel == "divergence_free" and n_states < 2:
        raise ValueError("kernel='divergence_free' needs at least 2 states, and there is 1.")
    logged = [j for j, family in settings.families.items() if family.logarithmic]
    if logged and kernel in STRUCTURED:
        raise ValueError(
            f"kernel={kernel!r} describes a flow of the states themselves, and this likelihood "
            "models their logarithms. Use kernel='rbf'."
        )
    if settings.events is not None and settings.events[:, logged].any():
        raise ValueError(
            "events add to a state, and this likelihood models its logarithm. Use 'auto', or "
            "ParametricSDERegressor."
        )
    if settings.angles and (kernel not in ("rbf", "matern") or settings.method == "paths"):
        raise ValueError(
            f"circular cannot go with kernel={kernel!r} and method={settings.method!r}. It needs "
            "kernel 'rbf' or 'matern', and method 'auto' or 'evidence'."
        )
    if settings.terms and (kernel in STRUCTURED or settings.method in ("map", "paths")):
        raise ValueError(
            f"terms cannot be added with kernel={kernel!r} and method={settings.method!r}. They "
            "need a kernel without structure, and method 'auto' or 'evidence'."
        )
    if settings.method == "paths" and (settings.families or settings.events is not None):
        raise ValueError(
            "method='paths' takes no events, and only a Gaussian likelihood. Use method='auto'."
        )


def _positive(value: Any, name: str, *, finite: bool, other: str = "") -> float:
    if not isinstance(value, Real) or not value > 0 or (finite and value == np.inf):  # type: ignore[operator]
        kind = "a positive finite number" if finite else "a positive number"
        raise ValueError(f"{name} must be {kind}{other}; got {value!r}.")
    return float(value)


def _scale(value: Any, name: str) -> float | None:
    return None if is_auto(value) else _positive(value, name, finite=False, other=" or 'auto'")


def _lengthscales(value: Any, name: str, n_states: int, *, finite: bool) -> Array | None:
    if is_auto(value):
        return None
    each = [
        _positive(entry, name, finite=finite, other=", one for each state, or 'auto'")
        for entry in (list(value) if np.ndim(value) else [value] * n_states)
    ]
    if len(each) != n_states:
        raise ValueError(f"{name} has {len(each)} entries, for {n_states} states.")
    return np.array(each)
