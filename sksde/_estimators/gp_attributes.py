"""The fitted attributes of a GP estimator that describe its average and its equation."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._fitting.average import Average
from .._fitting.methods import Outcome
from .._model.learned_drift import LearnedDrift
from .._model.statespace import StateSpace
from .._model.units import Units
from .._numerics.arrays import Array
from .._prediction.equation import Equation, Points


def periods_of(average: Average, period: float) -> float | tuple[float, ...] | None:
    """``period`` is the equation's, and zero for none."""
    used = any(own.get("trend") for own in (average.weights, average.cold_weights or {}))
    periods = average.trend.periods if average.trend and used else ()
    return periods if len(periods) > 1 else (period or (*periods, None)[0])


def fitted_attributes(outcome: Outcome, stochastic: bool) -> dict[str, Any]:
    model, units = outcome.model, outcome.units
    inputs, kernels = model.drift.inputs, model.drift.force.basis.kernels
    kept, force = units.states.kept, model.drift.force
    lengthscales = np.full((len(units.states.mean),) * 2, np.inf)
    for term, signals in zip(kernels, force.signals.T, strict=True):
        if len(term.recipe.columns) == inputs.time_column:
            own = np.ix_(kept[np.resize(signals > 0, len(kept))], kept)
            lengthscales[own] = np.minimum(lengthscales[own], term.kernel.scales[: len(kept)])
    timed = [
        term.kernel.scales[-1] for term in kernels if inputs.time_column in term.recipe.columns
    ]
    attributes = {
        "method_": outcome.method,
        "order_": model.layout.order,
        "n_iter_": outcome.n_iter,
        "converged_": outcome.converged,
        "lengthscale_": lengthscales.min(0),
        "output_lengthscales_": lengthscales,
        "time_lengthscale_": float(timed[0] / units.rate) if inputs.timed else np.inf,
        "random_effects_std_": _effect_sizes(model, units),
        **_inducing_attributes(Equation(model, units)),
    }
    if stochastic:
        is_map = outcome.method == "map"
        process = (
            model.diffusion.sigma if is_map else model.diffusion.log_scale or model.diffusion.shear
        )
        scales = process.basis.kernels[0].kernel.scales[: inputs.n_states] if process else np.inf
        attributes["diffusion_type_"] = (
            "scalar" if is_map else "full" if model.diffusion.shear else model.diffusion.q.form
        )
        attributes["diffusion_lengthscale_"] = float(np.exp(np.log(scales).mean()))
    if outcome.log_posterior is not None:
        attributes["log_posterior_"] = outcome.log_posterior
    return attributes


def _effect_sizes(model: StateSpace, units: Units) -> dict[str, Any]:
    layout, variance, sizes = model.layout, model.start.variance, {}
    if "level" in layout:
        sizes["level"] = np.sqrt(variance[layout["level"]] @ units.states.loading**2)
    if "tempo" in layout:
        sizes["tempo"] = float(np.sqrt(variance[layout["tempo"]].sum()))
    return sizes


def _inducing_attributes(equation: Equation) -> dict[str, Any]:
    layout, units = equation.model.layout, equation.units
    states, controls, times = _inducing_points(equation.model.drift)
    x, velocity = units.states.restore(states[:, layout["position"]]), None
    if "velocity" in layout:
        velocity = (
            states[:, layout["velocity"]] @ units.states.loading * units.rate * equation.stretch(x)
        )
    u, t = units.controls.linear(controls), units.user_times(times)
    parts = [x, velocity, u, None if np.isnan(t).all() else t]
    return {
        "n_inducing_": len(x),
        "inducing_points_": np.column_stack([part for part in parts if part is not None]),
        "inducing_values_": equation.drift(
            Points(x, np.nan_to_num(t, nan=units.time_origin), u, velocity)
        ),
    }


def _inducing_points(drift: LearnedDrift) -> tuple[Array, Array, Array]:
    """Their states, controls and times. The time is NaN for a point that holds at all times."""
    inputs, basis = drift.inputs, drift.force.basis
    points = np.full((basis.parts[-1].start, inputs.size + 1), np.nan)
    for term, part in zip(basis.kernels, basis.parts, strict=False):
        points[part, term.recipe.columns] = term.kernel.centres
    times = points[:, inputs.time_column if inputs.timed else -1]
    if seasons := inputs.season_columns:
        phases = np.arctan2(points[:, seasons[1]], points[:, seasons[0]]) % (2 * np.pi)
        times = np.where(np.isnan(times), phases / inputs.frequency, times)
    return points[:, : inputs.n_states], points[:, inputs.n_states : inputs.time_column], times
