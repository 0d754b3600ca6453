"""The ways to fit a GP model, and the choice between them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from .._model.gp_dynamics import GPDynamics
from .._numerics.arrays import Array
from .._numerics.dynamics import Dynamics
from .._numerics.process import Process
from .._numerics.sequences import Sequences
from . import paths
from .evidence import Fit, Settings, fit_evidence

METHODS = ("auto", "evidence", "paths", "map")
_ROUGH_ITERATIONS = 6


@dataclass(frozen=True)
class Outcome:
    """Fitted dynamics and what the estimator reports of them, in standard units."""

    dynamics: Dynamics
    method: str
    n_iter: int
    converged: bool
    lengthscale: Array  # one per state, hidden ones included
    time_lengthscale: float
    diffusion_type: str
    diffusion_lengthscale: float
    inducing_states: Array  # (points, states), hidden ones included
    inducing_times: Array  # (points,), NaN for a point that holds at all times
    inducing_controls: Array  # (points, controls)
    log_posterior: float | None = None  # only for "map"
    evidence: Fit | None = None  # stage 1, if it ran


def fit_gp(
    data: Sequences, settings: Settings, method: str, seed: int, progress: Callable[[str], None]
) -> Outcome:
    """Fit standardised ``data`` by ``method``."""
    always = method == "paths"
    loose = method != "evidence" and settings.order != 2 and paths.is_loose_flow(data, settings)
    if loose:
        fit = fit_evidence(data, _rough(settings, data), progress)
        if refined := paths.match_paths(fit, seed, progress, loose=True, always=always):
            return _outcome(replace(fit, converged=True), refined, "paths")

    fit = fit_evidence(data, settings, progress)
    if always or (method == "auto" and not loose and paths.errors_persist(fit)):
        refined = paths.match_paths(fit, seed, progress, loose=False, always=always)
        if refined:
            return _outcome(fit, refined, "paths")
    if paths.leans_on_slack(fit):
        return _outcome(fit, paths.with_honest_noise(fit, seed), "evidence")
    return _outcome(fit, fit.dynamics, "evidence")


def _rough(settings: Settings, data: Sequences) -> Settings:
    """A few steps of a smooth first-order model, which is all that stage 2 needs to start from."""
    n_states = data.values.shape[1]
    smooth = np.full(n_states, paths.typical_distance(n_states + data.controls.shape[1]))
    return replace(
        settings,
        order=1,
        lengthscale=smooth if settings.lengthscale is None else settings.lengthscale,
        diffusion_lengthscale=settings.diffusion_lengthscale or np.inf,
        max_iter=min(settings.max_iter, _ROUGH_ITERATIONS),
    )


def _outcome(fit: Fit, dynamics: GPDynamics, method: str) -> Outcome:
    outcome = describe(
        dynamics, dynamics.log_scale, method, fit.structure, fit.n_iter, fit.converged
    )
    return replace(outcome, evidence=fit)


def describe(
    dynamics: GPDynamics,
    diffusion: Process | None,
    method: str,
    structure: str,
    n_iter: int,
    converged: bool,
) -> Outcome:
    columns, kernels = dynamics.inputs, dynamics.force.basis.kernels
    points = np.full((sum(term.size for term in kernels), columns.season_columns.stop + 1), np.nan)
    for term, part in zip(kernels, dynamics.force.basis.parts, strict=False):
        points[part, term.recipe.columns] = term.kernel.centres
    times = points[:, columns.time_column] if columns.timed else points[:, -1]
    if seasons := columns.season_columns:
        phases = np.arctan2(points[:, seasons[1]], points[:, seasons[0]]) % (2 * np.pi)
        times = np.where(np.isnan(times), phases / columns.frequency, times)
    diffusion_lengthscale = np.inf
    if diffusion is not None:
        scales = diffusion.basis.kernels[0].kernel.scales
        diffusion_lengthscale = float(np.exp(np.log(scales[: columns.n_states]).mean()))
    return Outcome(
        dynamics,
        method,
        n_iter,
        converged,
        kernels[0].kernel.scales[: columns.n_states],
        float(kernels[min(1, len(kernels) - 1)].kernel.scales[-1]) if columns.timed else np.inf,
        structure,
        diffusion_lengthscale,
        points[:, : columns.n_states],
        times,
        points[:, columns.n_states : columns.time_column],
    )
