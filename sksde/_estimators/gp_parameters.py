"""The GP estimators' own parameters: checked, and put into standard units."""

from __future__ import annotations

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from .._fitting.evidence.settings import KERNELS, STRUCTURED, Settings
from .._fitting.methods import METHODS
from .._model.units import Units
from .._numerics.arrays import Array
from .checks import check_choice, check_count

MAX_INDUCING = 1000
MAX_STRUCTURED_STATES = 6


def check_choices(parameters: Mapping[str, Any]) -> None:
    """The checks that need no data."""
    for name, choices in (
        ("method", METHODS),
        ("kernel", KERNELS),
        ("order", ("auto", 1, 2)),
        ("diffusion_type", ("auto", "scalar", "diag", "full")),
    ):
        check_choice(parameters.get(name, "auto"), name, choices)
    if parameters["kernel"] in STRUCTURED and parameters["order"] == 2:
        raise ValueError(
            f"kernel={parameters['kernel']!r} describes a flow of the states themselves, so it "
            "needs order=1. Give the velocities as columns of their own."
        )


def standard_settings(
    parameters: Mapping[str, Any], units: Units, stochastic: bool, gap: float
) -> Settings:
    """``gap`` is the typical time between rows."""
    n_inducing = parameters["n_inducing"]
    if not _is_auto(n_inducing) and check_count(n_inducing, "n_inducing") > MAX_INDUCING:
        raise ValueError(f"n_inducing is {n_inducing}, and the limit is {MAX_INDUCING}.")
    kernel, n_states = parameters["kernel"], len(units.kept)
    if kernel in STRUCTURED and n_states > MAX_STRUCTURED_STATES:
        raise ValueError(
            f"kernel={kernel!r} takes at most {MAX_STRUCTURED_STATES} states, and there are "
            f"{n_states}. Use kernel='rbf', or fewer columns."
        )
    if kernel == "divergence_free" and n_states < 2:
        raise ValueError("kernel='divergence_free' needs at least 2 states, and there is 1.")
    period = parameters["period"]
    period = None if period is None else _positive(period, "period", finite=True)
    time_lengthscale = _scale(parameters["time_lengthscale"], "time_lengthscale")
    for name, span in (("period", period), ("time_lengthscale", time_lengthscale)):
        if span is not None and span < gap / 4:
            raise ValueError(
                f"{name} is {span:g}, under a quarter of the time between rows ({gap:g}), so the "
                "data cannot show it. Give it in the units of the data's times."
            )
    return Settings(
        stochastic=stochastic,
        kernel=kernel,
        order=None if _is_auto(parameters["order"]) else int(parameters["order"]),
        period=(period or 0.0) * units.rate,
        lengthscale=_lengthscales(parameters["lengthscale"], units),
        time_lengthscale=time_lengthscale and time_lengthscale * units.rate,
        n_inducing=None if _is_auto(n_inducing) else int(n_inducing),
        diffusion_type=None if _is_auto(kind := parameters.get("diffusion_type", "auto")) else kind,
        diffusion_lengthscale=_scale(
            parameters.get("diffusion_lengthscale", np.inf), "diffusion_lengthscale"
        ),
        max_iter=check_count(parameters["max_iter"], "max_iter"),
        tol=_positive(parameters["tol"], "tol", finite=True),
        state_scales=units.scale,
    )


def _is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def _positive(value: Any, name: str, *, finite: bool, other: str = "") -> float:
    if not isinstance(value, Real) or not value > 0 or (finite and value == np.inf):  # type: ignore[operator]
        kind = "a positive finite number" if finite else "a positive number"
        raise ValueError(f"{name} must be {kind}{other}; got {value!r}.")
    return float(value)


def _scale(value: Any, name: str) -> float | None:
    return None if _is_auto(value) else _positive(value, name, finite=False, other=" or 'auto'")


def _lengthscales(value: Any, units: Units) -> Array | None:
    if _is_auto(value):
        return None
    each = [
        _positive(entry, "lengthscale", finite=True, other=", one for each state, or 'auto'")
        for entry in (list(value) if np.ndim(value) else [value] * len(units.mean))
    ]
    if len(each) != len(units.mean):
        raise ValueError(f"lengthscale has {len(each)} entries, for {len(units.mean)} states.")
    return np.array(each)[units.kept]
