"""From a fit to a sample of long data, by way of larger samples, to all the rows."""

from __future__ import annotations

from dataclasses import replace
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np

from ..._inference.grid import Grid
from ..._inference.outliers import with_chances
from ..._model.learned import with_force
from .ascent import Ascent
from .assessment import Assessment, Scores, covering_pool
from .lengthscales import bases_for_more
from .likelihood import Expansion
from .regression import Quadratic, regress, retune
from .samples import sample_of, sample_size
from .start import first_trajectories
from .steps import Estimate, Stride

_GROWTH = 4  # of the sample from one stage to the next
_SWEPT_INDUCING = 70  # the most points of a kernel in a sweep, whose cost grows with their square


class Stage(NamedTuple):
    estimate: Estimate
    here: Assessment  # the last pass over its data


def extend(ascent: Ascent, stage: Stage, grid: Grid, size: int) -> Stage:
    """Carry a fit to a sample of ``size`` nodes of ``grid`` on to all of it."""
    settled, chunk = size, sample_size(stage.estimate.model.layout.size)
    while size < len(grid):
        before, size = size, size * _GROWTH if size * _GROWTH * 3 < len(grid) else len(grid)
        sample = sample_of(grid, size)
        trajectories = first_trajectories(
            stage.estimate.model, sample, ascent.settings, -(-len(sample) // chunk)
        )
        estimate = replace(stage.estimate, trajectories=trajectories)
        if before > settled:
            first, last = before == settled * _GROWTH, size == len(grid)
            stage = _sweep(ascent, Stage(estimate, stage.here), size / before, first, last)
        elif (point := ascent.assess(estimate, reweigh=True)) is not None:
            top, estimate, _ = ascent.climb(point, 2, 10.0, Stride(widely=True))
            stage = Stage(estimate, top.here)
        else:
            raise np.linalg.LinAlgError("The model of a sample cannot follow the other rows.")
    return stage


def _sweep(ascent: Ascent, stage: Stage, more_data: float, first: bool, last: bool) -> Stage:
    """One step on many more rows, in a single pass.

    From a fit to a sample that step is small, and as good as converging. The drift's step assumes
    the present variances, so the ``last`` sweep leaves them as they are. Only the ``first`` tries
    a rival basis.
    """
    estimate, model, scores = stage.estimate, stage.estimate.model, []
    assert estimate.regression is not None
    pool = covering_pool(model, estimate.trajectories)
    (basis, prior), *rivals = bases_for_more(
        estimate.regression, stage.here, pool, more_data, _SWEPT_INDUCING
    )
    others: list[Quadratic] = []
    rivals = rivals if first else []

    def also(local: Expansion) -> None:
        if not last:
            still = np.zeros((*local.smoothed.around.shape, 1))
            scores.append(Scores.of(local, still, model.diffusion.varies))
        for rival, _ in rivals:
            others[:] = [reduce(add, others, local.quadratic(rival, ascent.joint))]

    here = ascent.pass_over(estimate, basis, True, also)
    candidates = zip([here.quadratic, *others], [(basis, prior), *rivals], strict=False)
    fits = [retune(regress(quadratic, *start)) for quadratic, start in candidates]
    regression = max(fits, key=lambda fit: fit.evidence)
    model = with_chances(with_force(model, regression.process), here.trajectories)
    estimate = replace(estimate, model=model, trajectories=here.trajectories, regression=regression)
    if scores:
        estimate = ascent.stepper.variance_step(
            replace(estimate, scale_penalty=0.0), reduce(add, scores), here, Stride()
        )
    return Stage(estimate, here)
