"""Fixed inducing points, and inducing values from a regression on differences."""

from __future__ import annotations

import numpy as np
from scipy.linalg import solve_triangular

from ..._fitting.evidence import Settings
from ..._inference.grid import Grid
from ..._model.layout import Layout
from ..._model.learned_drift import LearnedDrift
from ..._model.observation import Observation
from ..._model.start import Start
from ..._model.statespace import StateSpace
from ..._numerics.arrays import Array
from ..._numerics.basis import Basis
from ..._numerics.inducing import KernelTerm, Recipe, farthest_points
from ..._numerics.kernels import SquaredExponential
from ..._numerics.monomials import Monomials
from ..._numerics.process import Process
from .diffusion import MapModel, ScalarDiffusion

STEP = 0.2  # the longest, in radians of the data's own rate
_N_INDUCING = 50
_JITTER = 1e-4  # on the kernel matrix, which keeps its whitening within single precision
_SIGMA = 0.1
_PERTURBATION, _RETURN = 0.2, 0.5


def initial_model(
    grid: Grid, states: Array, settings: Settings, rng: np.random.Generator
) -> MapModel:
    """``states`` are the grid's values with the gaps filled."""
    n_states = states.shape[1]
    inputs = settings.inputs(n_states, grid.controls.shape[1])
    visited = inputs(states, grid.times, grid.controls)
    scales = np.full(len(visited), np.sqrt(inputs.time_column))
    if settings.lengthscale is not None:
        scales[:n_states] = settings.lengthscale
    if inputs.timed:
        scales[-1] = settings.time_lengthscale or np.ptp(grid.times) / 4
    n_inducing = settings.n_inducing or min(_N_INDUCING, len(grid.rows))
    if n_inducing > len(grid.rows):
        raise ValueError(
            f"method='map' puts its inducing points on the data, so n_inducing={n_inducing} needs "
            f"as many rows, and there are {len(grid.rows)}."
        )
    candidates = visited[:, grid.rows].T
    points = candidates[farthest_points(candidates / scales, n_inducing)]

    links = np.flatnonzero(grid.steps[1:])
    slopes = np.diff(states, axis=0)[links] / grid.steps[links + 1, None]
    # Errors in the slopes persist for about a unit of time, so closer rows add little.
    variance = np.mean(slopes**2) / min(grid.steps[links + 1].mean(), 1)
    # Whole sequences are simulated from the first step on, so the flow must not lose the data:
    # each difference is taken from a displaced state, and makes up part of the displacement.
    offsets = _PERTURBATION * rng.standard_normal(slopes.shape)
    displaced = inputs(states[links] + offsets, grid.times[links], grid.controls[links])
    force = _regression(
        _basis(points, scales, n_states), displaced, slopes - _RETURN * offsets, variance / 20
    )
    sigma = None
    if settings.stochastic:
        own = settings.diffusion_lengthscale
        own = scales[:n_states] if own is None else own
        basis = _basis(points[:, :n_states], own, n_states)
        sigma = _regression(basis, visited, np.full((len(grid), 1), _SIGMA), 1.0)
    layout, ones = Layout.of(position=n_states), np.ones(n_states)
    return StateSpace(
        layout,
        LearnedDrift(layout, inputs, force),
        ScalarDiffusion(inputs, sigma),
        Observation.direct(ones),
        Start.of(0 * ones, 4 * ones),
        max_step=STEP,
        corrector=False,
    )


def _basis(points: Array, scales: Array, n_states: int) -> Basis:
    """One kernel of unit variance on the leading inputs, and no linear features."""
    kernel, columns = SquaredExponential(points, scales), np.arange(len(scales))
    identity = np.eye(len(points))
    factor = np.linalg.cholesky(kernel(points.T) + _JITTER * identity)
    recipe = Recipe(SquaredExponential, columns, columns, np.log(scales), columns < 0, len(points))
    whitening = solve_triangular(factor, identity, lower=True)
    term = KernelTerm(recipe, recipe.typical, kernel, whitening, 0.0, 0.0)
    return Basis((term,), Monomials(np.empty((0, 2), int)), n_states)


def _regression(basis: Basis, inputs: Array, targets: Array, variance: float) -> Process:
    """The posterior mean, for targets with noise of this variance."""
    white = basis.whiten(basis.features(inputs))
    ridge = (variance + 1e-6) * np.eye(basis.size)
    weights = np.linalg.solve(white.T @ white + ridge, white.T @ targets).T
    return Process(basis, weights, np.ones_like(weights))
