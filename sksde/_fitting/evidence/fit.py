"""The plan of a fit: settle the model and its order on a sample of the data, then use it all."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..._inference.grid import Grid, informative_rows
from ..._inference.outliers import reweighed, with_sizes
from ..._inference.trajectory import Trajectory
from ..._model.learned import LearnedModel
from ..._numerics.arrays import Array
from ..._numerics.sequences import Sequences
from .ascent import Ascent, Climb
from .corrections import less_damped, with_near_misses
from .finish import finish, speed
from .regression import Regression
from .settings import STRUCTURED, Settings
from .start import first_estimate
from .steps import Assessed, Stride
from .sweeps import Stage, extend, sample_of, sample_size

_STEP = 0.4  # longest link, in radians of the data's own rate
_GAP = 6.0  # past which too little is remembered for a gap to be worth following
_STIFF = 0.9  # link length times the drift's speed, past which links are shortened
_CLEAR = 15.0  # difference in log evidence that tuning would not make up
_MAX_AUTO_ORDER = 6  # states, past which a second order must be asked for
_JOINT_WORK = 2e9  # for the information of all outputs together
_PLAIN = Stride(tuning=False)


@dataclass(frozen=True)
class Fit:
    """The fitted model, and the sample of the data that its structure was settled on."""

    model: LearnedModel
    trajectory: Trajectory
    innovations: Array  # at the rows of its grid
    evidence: float  # of that sample
    regression: Regression  # the last one, with every candidate monomial in its basis
    n_iter: int
    converged: bool


def fit_evidence(data: Sequences, settings: Settings, progress: Callable[[str], None]) -> Fit:
    """Fit standardised ``data``."""
    data = data.select(informative_rows(data))
    data = data.select(np.repeat(data.lengths > 1, data.lengths))  # one row shows no motion
    step = min(_STEP, settings.period / 12 or _STEP, settings.time_lengthscale or _STEP)
    n_columns = data.values.shape[1]
    with np.errstate(all="ignore"):
        for _ in range(3):
            grid = Grid.of(data, step, _GAP)
            sample = sample_of(grid, sample_size(n_columns * (settings.order or 1)))
            ascent, (top, estimate, converged) = _choose_order(sample, settings, progress)
            longest = np.quantile(sample.steps[sample.linked], 0.9)
            pace = np.median(speed(estimate.model, estimate.trajectories[0]))
            if longest * pace < _STIFF:
                break
            step = max(longest / 3, 0.6 / pace)
            settings = replace(settings, order=estimate.model.layout.order)
        n_iter, innovations = ascent.n_iter, top.here.held[0].filter.innovations
        ascent.n_iter = 0
        final, here = extend(ascent, Stage(estimate, top.here), grid)
    assert final.regression is not None
    model = with_near_misses(final.model, final.regression, final.trajectories)
    model = finish(less_damped(model, final.trajectories), final.trajectories, step)
    grids = [own.grid for own in final.trajectories]
    model = with_sizes(model, here.excesses, grids, jumping=settings.stochastic)
    trajectory = estimate.trajectories[0]
    return Fit(model, trajectory, innovations, top.evidence, final.regression, n_iter, converged)


def _choose_order(
    grid: Grid, settings: Settings, progress: Callable[[str], None]
) -> tuple[Ascent, Climb]:
    first, rough = _warm_up(grid, settings, settings.order or 1, progress)
    one = _settle(first, rough.top)
    if settings.order or settings.kernel in STRUCTURED or not _may_hide_velocity(one.top):
        return first, one
    second, two = _warm_up(grid, settings, 2, progress)
    if two.top.evidence + 3 * two.estimate.gain + _CLEAR > rough.top.evidence:
        two = _settle(second, two.top)
        if two.top.evidence > one.top.evidence + (3 if two.converged else len(grid.rows) / 10):
            return second, two
    return first, one


def _may_hide_velocity(point: Assessed) -> bool:
    """Whether the states leave much of their own motion unexplained, and the errors persist.

    Where position determines velocity, a second order would only add a state that a forecast
    from one row cannot know.
    """
    local = point.here.held[0]
    missed, explained = (
        local.grid.linked @ local.smoothed.step_error[:, local.forced] ** 2,
        (local.increments**2).sum(0),
    )
    unexplained = missed / (missed + explained).clip(1e-300)
    enough = 0.02 if len(missed) == 1 else 0.35
    if len(missed) > _MAX_AUTO_ORDER or unexplained.mean() <= enough:
        return False
    errors = np.nan_to_num(local.filter.innovations)[:, unexplained > enough]
    # Under heavy noise the errors persist only once they are pooled over a part of a cycle.
    width = int(np.clip(0.5 * len(errors) / local.grid.steps.sum(), 1, len(errors) // 20 + 1))
    return _persist(errors) or _persist(np.add.reduceat(errors, range(0, len(errors), width)))


def _persist(errors: Array) -> bool:
    products = [errors[lag:] * errors[:-lag] for lag in (1, 2, 3, 4)]
    sums = np.array([product.sum(0) for product in products])
    variances = np.array([(product**2).sum(0) for product in products]).clip(1e-12)
    significant = (sums**2 / variances).sum(0) > 7 + 4 * np.log(errors.shape[1])
    # Linearising leaves a trace of correlation, which enough rows would make significant.
    return bool((significant & (np.abs(sums).max(0) > 0.08 * (errors**2).sum(0))).any())


def _warm_up(
    grid: Grid, settings: Settings, order: int, progress: Callable[[str], None]
) -> tuple[Ascent, Climb]:
    """A rough fit under a plain prior."""
    start = first_estimate(grid, settings, order)
    n_columns, weights = grid.values.shape[1], start.model.drift.force.weights
    work = len(grid) * n_columns * (len(weights) * max(weights.shape[1], 100)) ** 2
    joint = n_columns <= 3 or work < _JOINT_WORK or settings.kernel in STRUCTURED
    ascent = Ascent(start, settings, joint, progress)
    if (point := ascent.assess(start)) is None:
        raise np.linalg.LinAlgError("The states cannot be smoothed: the data are degenerate.")
    return ascent, ascent.climb(point, 5, 10.0, _PLAIN)


def _settle(ascent: Ascent, point: Assessed) -> Climb:
    """Climb with every choice open, and again if that changed much."""
    settings, explored, climb = ascent.settings, -np.inf, Climb(point, point.estimate, False)
    for _ in range(4):
        point = climb.top
        if (heavier := _with_new_tails(ascent, point)).evidence > point.evidence:
            point = heavier
        elif point.evidence < explored + _CLEAR:
            break
        explored = point.evidence
        climb = ascent.climb(point, settings.max_iter, settings.tol, Stride(widely=True))
        if ascent.n_iter >= settings.max_iter:
            break
    return climb


def _with_new_tails(ascent: Ascent, point: Assessed) -> Assessed:
    """The point with its tails found anew, and the variances that go with them."""
    if reweighed(point.here.held[0].smoothed, masked=True) is None:
        return point
    start = ascent.assess(point.estimate, reweigh=True)
    return point if start is None else ascent.climb(start, 5, 10.0, _PLAIN).top
