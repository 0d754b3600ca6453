"""The plan of a fit: settle the model and its order on a sample of the data, then use it all."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d

from ..._inference.grid import Grid, informative_rows
from ..._inference.outliers import reweighed, with_sizes
from ..._inference.trajectory import Trajectory
from ..._model.learned import LearnedModel
from ..._numerics.arrays import Array
from ..._numerics.sequences import Sequences
from ..progress import Progress
from .ascent import Ascent, Climb
from .coarse import along_ridges
from .damping import with_sound_damping
from .finish import finish
from .inclusion import with_likely_terms
from .laws import with_named_terms
from .lengthscales import CLEAR
from .own_scales import with_own_lengthscales
from .regression import Regression
from .samples import sample_of, sample_size
from .settings import STRUCTURED, Settings
from .start import first_estimate
from .steps import Assessed, Stride
from .sweeps import Stage, extend

_STEP = 0.4  # longest link, in radians of the data's own rate
_FAST = 0.5  # standard deviations from one row to the next
_GAP = 6.0  # past which too little is remembered for a gap to be worth following
_MAX_AUTO_ORDER = 6  # states, past which a second order must be asked for
_JOINT_WORK = 2e9  # for the information of all outputs together
_STALLED = 3.0  # log evidence that the steps promised in vain
_FEW_STEPS = 20  # a max_iter under this asks for an unfinished fit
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


def fit_evidence(data: Sequences, settings: Settings, progress: Progress) -> Fit:
    """Fit standardised ``data``."""
    data = data.select(informative_rows(data))
    data = data.select(np.repeat(data.lengths > 1, data.lengths))  # one row shows no motion
    step = min(_STEP, settings.period / 12 or _STEP, settings.time_lengthscale or _STEP)
    with np.errstate(all="ignore"):
        grid = Grid.of(data, _longest_links(data, step), _GAP)
        sample = sample_of(grid, sample_size(data.values.shape[1] * (settings.order or 1)))
        ascent, (top, estimate, converged) = _choose_order(sample, settings, progress)
        n_iter, innovations = ascent.n_iter, top.here.held[0].filter.innovations
        model, added = along_ridges(estimate.model, estimate.trajectories[0], ascent.stepper.priors)
        estimate = replace(estimate, model=model)
        final, here = stage = Stage(estimate, top.here)
        if len(sample) < len(grid):
            # The other rows get links as short as the sample's have become.
            settled = estimate.trajectories[0].grid
            grid = grid.subdivided(np.where(grid.steps, round(len(settled) / len(sample)), 1))
            ascent.n_iter = 0
            final, here = extend(ascent, stage, grid, len(settled))
    assert final.regression is not None
    model = with_likely_terms(final.model, final.regression, final.trajectories)
    model = with_sound_damping(model, final.trajectories, added)
    model = finish(model, final.trajectories, step)
    grids = [own.grid for own in final.trajectories]
    model = with_sizes(model, here.excesses, grids, jumping=settings.stochastic)
    trajectory = estimate.trajectories[0]
    return Fit(model, trajectory, innovations, top.evidence, final.regression, n_iter, converged)


def _longest_links(data: Sequences, step: float) -> Array:
    """Before each row: ``step``, or a share of the time across a rare change that is fast."""
    changes = np.abs(np.diff(data.held_values(), axis=0, prepend=np.nan))
    changes = np.nan_to_num(changes) * (data.position > 0)[:, None]
    sizes = (changes / np.maximum(_FAST, 5 * np.quantile(changes, 0.75, axis=0))).max(1)
    parts = maximum_filter1d(np.where(sizes > 1, 6, 1), 3)
    return np.where(parts > 1, np.diff(data.times, prepend=0).clip(1e-9) / parts, step).clip(
        max=step
    )


def _choose_order(grid: Grid, settings: Settings, progress: Progress) -> Attempt:
    ascent, rough = _warm_up(grid, settings, settings.order or 1, progress)
    first = _best_attempt(ascent, rough.top).refined()
    if settings.order or settings.kernel in STRUCTURED or not _may_hide_velocity(first.climb.top):
        return first
    ascent, second = _warm_up(grid, settings, 2, progress)
    if first.ascent.is_spent:
        ascent.budget.left /= 2
    if second.top.evidence + 3 * second.estimate.gain + CLEAR < rough.top.evidence:
        return first
    # Named terms may show that no velocity is needed, but are not to make the case for one.
    best = max(first, _best_attempt(ascent, second.top), key=lambda own: own.merit - 3 * own.order)
    return first if best is first else best.refined()


class Attempt(NamedTuple):
    ascent: Ascent
    climb: Climb

    def refined(self) -> Attempt:
        """Named terms come last, so that they must beat the kernel at its best."""
        return self._replace(climb=with_named_terms(self.ascent, with_own_lengthscales(*self)))

    @property
    def order(self) -> int:
        return self.climb.estimate.model.layout.order

    @property
    def merit(self) -> float:
        """Short of the top, the evidence may be an artefact of the approximation."""
        n_values = self.climb.estimate.trajectories[0].grid.counts.sum()
        return self.climb.top.evidence - (0 if self.climb.converged else n_values / 2)


def _best_attempt(ascent: Ascent, rough: Assessed) -> Attempt:
    """The fit with every choice open, or one that got further from a simpler model.

    A flexible drift can take up what belongs in the tails, so that is tried the other way round.
    If the fit stalls, a polynomial is tried, and last the rough fit under its plain prior.
    """
    attempts, settings = [Attempt(ascent, _settle(ascent, rough))], ascent.settings
    n_columns = rough.estimate.model.layout.n_positions
    halfway = (attempts[0].climb.top.evidence + rough.evidence) / 2

    def grow(point: Assessed) -> None:
        if point.evidence > max(halfway, rough.evidence + CLEAR):
            attempts.append(Attempt(fresh := ascent.restarted(), _settle(fresh, point)))

    def keep_simple(stride: Stride) -> Assessed:
        climb = (fresh := ascent.restarted()).climb(rough, settings.max_iter, settings.tol, stride)
        attempts.append(Attempt(fresh, climb))
        return climb.top

    def best() -> Attempt:
        return max(attempts, key=lambda own: own.merit)

    if ascent.n_iter >= settings.max_iter < _FEW_STEPS:
        return attempts[0]
    if ascent.budget.left > 0:
        grow(_with_new_tails(ascent.restarted(), rough))
    stalled = not best().climb.converged or best().climb.estimate.gain > max(_STALLED, n_columns)
    if stalled and ascent.budget.left > 0:
        grow(keep_simple(Stride(kernels=False)))
    if not any(own.climb.converged for own in attempts):
        keep_simple(_PLAIN)
    return best()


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
    grid: Grid, settings: Settings, order: int, progress: Progress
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
    """Climb with every choice open, and again if that or the tails changed much.

    The drift has its say before anything is put in a tail.
    """
    settings = ascent.settings
    for _ in range(4):
        climb = ascent.climb(point, settings.max_iter, settings.tol, Stride(widely=True))
        if ascent.is_spent:
            break
        heavier = _with_new_tails(ascent, climb.top)
        if heavier.evidence <= climb.top.evidence < point.evidence + CLEAR:
            break
        point = max(climb.top, heavier, key=lambda own: own.evidence)
    return climb


def _with_new_tails(ascent: Ascent, point: Assessed) -> Assessed:
    """The point with its tails found anew, and the variances that go with them."""
    if reweighed(point.here.held[0].smoothed, masked=True) is None:
        return point
    start = ascent.assess(point.estimate, reweigh=True)
    return (
        point
        if start is None or not start.trusted_after(point)
        else ascent.climb(start, 5, 10.0, _PLAIN).top
    )
