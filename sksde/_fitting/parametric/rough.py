"""A rough fit of a forgiving model, whose constant diffusion absorbs what a poor theta misses."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..._inference.conditioning import grid_of
from ..._inference.first_guess import first_trajectory
from ..._inference.grid import Grid
from ..._model.covariance import Covariance
from ..._model.families import Counts
from ..._numerics.arrays import Array
from ..progress import Progress
from .ascent import climb
from .likelihood import Likelihood
from .mesh import carried_to, meshed
from .objective import Objective
from .problem import Problem

_ITERATIONS, _TOL = 25, 0.3
_HIDDEN_SHARE = 0.01  # of the columns' first diffusion, that hidden states start with


def forgiving(problem: Problem) -> Problem:
    """Counts are taken as Gaussian, since the diffusion may carry their mean below zero."""
    request = replace(problem.request, diffusion_type="diag", diffusion_function=None)
    system, families = replace(problem.system, diffusion_function=None), request.families.items()
    problem = replace(problem, request=request, system=system)
    return problem.with_families({j: own for j, own in families if not isinstance(own, Counts)})


def rough_fit(
    problem: Problem, theta: Array, progress: Progress, rival: float = -np.inf
) -> Likelihood:
    """It starts with the increments shared between diffusion and noise."""
    data, rows = problem.data, Grid.of(problem.data, np.inf)
    lines = rows.guess(np.zeros(data.values.shape[1]), rows.seen & ~problem.spikes)
    squares = (np.diff(lines, axis=0)[rows.linked[1:]] ** 2).mean(0).clip(1e-6)
    q = np.full(len(problem.hidden), _HIDDEN_SHARE * squares[rows.counts > 0].mean())
    if (shown := problem.request.shown) is not None:
        q[shown] = np.where(problem.hidden[shown], q[shown], squares)
    gap = max(problem.typical_gap, np.quantile(rows.steps, 0.9) / 3)
    diffusion = Covariance.independent(q / (2 * gap)) if problem.is_stochastic else None
    model = problem.model(theta, diffusion, squares / 8)
    trajectory = first_trajectory(model, rows, problem.spikes)
    model = meshed(model, trajectory, data, rough=True)
    point = Likelihood.of(model, carried_to(grid_of(model, data), trajectory, model))
    return rough_climb(problem, point, progress, rival)


def rough_climb(
    problem: Problem, point: Likelihood, progress: Progress, rival: float = -np.inf
) -> Likelihood:
    objective = replace(Objective.of(problem), curved="effect" in point.model.layout)
    return climb(point, objective, _ITERATIONS, _TOL, progress, rival).top
