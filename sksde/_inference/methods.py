"""The ways to fit a GP model, and the choice between them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._numerics.arrays import Array
from .._numerics.dynamics import Dynamics
from .._numerics.sequences import Sequences
from .evidence import Fit, Settings, fit_evidence
from .gp_dynamics import GPDynamics

METHODS = ("auto", "evidence")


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
    fit = fit_evidence(data, settings, progress)
    return describe(fit, fit.dynamics, "evidence")


def describe(fit: Fit, dynamics: GPDynamics, method: str) -> Outcome:
    columns, kernels = dynamics.inputs, dynamics.force.basis.kernels
    points = np.full((sum(term.size for term in kernels), columns.season_columns.stop + 1), np.nan)
    for term, part in zip(kernels, dynamics.force.basis.parts, strict=False):
        points[part, term.recipe.columns] = term.kernel.centres
    times = points[:, columns.time_column] if columns.timed else points[:, -1]
    if seasons := columns.season_columns:
        phases = np.arctan2(points[:, seasons[1]], points[:, seasons[0]]) % (2 * np.pi)
        times = np.where(np.isnan(times), phases / columns.frequency, times)
    diffusion_lengthscale = np.inf
    if dynamics.log_scale is not None:
        scales = dynamics.log_scale.basis.kernels[0].kernel.scales
        diffusion_lengthscale = float(np.exp(np.log(scales[: columns.n_states]).mean()))
    return Outcome(
        dynamics,
        method,
        fit.n_iter,
        fit.converged,
        kernels[0].kernel.scales[: columns.n_states],
        float(kernels[1].kernel.scales[-1]) if columns.timed else np.inf,
        fit.structure,
        diffusion_lengthscale,
        points[:, : columns.n_states],
        times,
        points[:, columns.n_states : columns.time_column],
        evidence=fit,
    )
