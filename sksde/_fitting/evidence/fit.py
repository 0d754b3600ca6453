"""The plan of a fit: settle the model and its order on a sample of the data, then use it all."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..._inference.grid import Grid, informative_rows
from ..._inference.outliers import screening_cost, without_outliers
from ..._model.gp_dynamics import GPDynamics
from ..._numerics.arrays import Array
from ..._numerics.sequences import Sequences
from .ascent import Ascent, Proposal
from .bases import initial_drift
from .corrections import less_damped, with_near_misses
from .finish import finish, speed
from .likelihood import Track
from .regression import Regression
from .settings import STRUCTURED, Settings

_STEP = 0.4  # longest link, in radians of the data's own rate
_GAP = 6.0  # past which a gap is a break: too little is remembered to be worth bridging
_STIFF = 0.9  # link length times the drift's speed, past which links are shortened
_WINDOW = 250  # nodes in each window of a sample
_GROWTH = 4  # of the sample from one stage to the next
_CLEAR = 15.0  # difference in log evidence that tuning would not make up
_MAX_AUTO_ORDER = 6  # states, past which a second order must be asked for
_JOINT_WORK = 2e9  # for the information of all outputs together


@dataclass(frozen=True)
class Fit:
    """The fitted dynamics, and the sample of the data that its structure was settled on."""

    dynamics: GPDynamics
    grid: Grid  # without outliers
    states: Array  # smoothed, at the grid's nodes
    innovations: Array  # at the grid's rows
    regression: Regression  # the last one, with every candidate monomial in its basis
    structure: str
    n_iter: int
    converged: bool


def fit_evidence(data: Sequences, settings: Settings, progress: Callable[[str], None]) -> Fit:
    """Fit standardised ``data``."""
    data = data.select(informative_rows(data))
    data = data.select(np.repeat(data.lengths > 1, data.lengths))  # one row shows no motion
    step = min(_STEP, settings.period / 12 or _STEP, settings.time_lengthscale or _STEP)
    n_observed = data.values.shape[1]
    with np.errstate(all="ignore"):
        for _ in range(3):
            grid = Grid.of(data, step, _GAP)
            sample = _sample(grid, _sample_size(n_observed * (settings.order or 1)))
            ascent, converged = _choose_order(sample, settings, progress)
            longest = np.quantile(sample.steps[sample.linked], 0.9)
            pace = np.median(speed(ascent.proposal.dynamics, ascent.proposal.tracks[0]))
            if longest * pace < _STIFF:
                break
            step = max(longest / 3, 0.6 / pace)
            settings = replace(settings, order=ascent.proposal.dynamics.order)
        innovations, tracks = ascent.here.held[0].filter.innovations, ascent.proposal.tracks
        _extend(ascent, grid, len(sample))
    proposal = ascent.proposal
    assert proposal.regression is not None
    dynamics = with_near_misses(proposal.dynamics, proposal.regression, proposal.tracks)
    return Fit(
        finish(less_damped(dynamics, proposal.tracks), proposal.tracks, step),
        tracks[0].grid,
        tracks[0].states,
        innovations,
        proposal.regression,
        proposal.structure,
        ascent.n_iter,
        converged,
    )


def _sample_size(n_states: int) -> int:
    """The most nodes that one step should work on at once."""
    if n_states <= 3:
        return 9000 // n_states
    squared = n_states**2  # memory per node
    return min(int(np.clip(600_000 / squared, 1000, 6000)), max(2_500_000 // squared, _WINDOW))


def _sample(grid: Grid, size: int) -> Grid:
    """About ``size`` nodes, in evenly spread windows."""
    if size >= len(grid):
        return grid
    starts = np.linspace(0, len(grid) - _WINDOW, size // _WINDOW).astype(int)
    return grid.take(np.unique(starts[:, None] + np.arange(_WINDOW)))


def _choose_order(
    grid: Grid, settings: Settings, progress: Callable[[str], None]
) -> tuple[Ascent, bool]:
    first = _warm_up(grid, settings, settings.order or 1, progress)
    rough, converged = first.evidence, _settle(first)
    if settings.order or settings.kernel in STRUCTURED or not _may_hide_velocity(first):
        return first, converged
    second = _warm_up(grid, settings, 2, progress)
    promising = second.evidence + 3 * second.proposal.gain + _CLEAR > rough
    second_converged = promising and _settle(second)
    second.n_iter = first.n_iter = first.n_iter + second.n_iter
    one, two = (a.evidence - screening_cost(grid, a.here.tracks[0].grid) for a in (first, second))
    if promising and two > one + (3 if second_converged else len(grid.rows) / 10):
        return second, second_converged
    return first, converged


def _may_hide_velocity(ascent: Ascent) -> bool:
    """Whether the states leave much of their own motion unexplained, and the errors persist.

    Where position determines velocity, a second order would only add a state that a forecast
    from one row cannot know.
    """
    local = ascent.here.held[0]
    missed, explained = local.grid.linked @ local.smoothed.step_error**2, (local.pushes**2).sum(0)
    unexplained = missed / (missed + explained).clip(1e-300)
    enough = 0.02 if local.n_forced == 1 else 0.35
    if local.n_forced > _MAX_AUTO_ORDER or unexplained.mean() <= enough:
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


def _warm_up(grid: Grid, settings: Settings, order: int, progress: Callable[[str], None]) -> Ascent:
    """A rough fit under a plain prior."""
    start = _start(grid, settings, order)
    n_observed, weights = grid.values.shape[1], start.dynamics.force.weights
    work = len(grid) * n_observed * (len(weights) * max(weights.shape[1], 100)) ** 2
    joint = n_observed <= 3 or work < _JOINT_WORK or settings.kernel in STRUCTURED
    ascent = Ascent(start, settings, joint, progress)
    if not ascent.assess():
        raise np.linalg.LinAlgError("The states cannot be smoothed: the data are degenerate.")
    ascent.climb(min(5, settings.max_iter), 10.0, tuning=False)
    return ascent


def _settle(ascent: Ascent) -> bool:
    """Climb with every choice open, and again if that changed much. True if it converged."""
    settings, surveyed, converged = ascent.settings, -np.inf, False
    for _ in range(3):
        if without_outliers(ascent.here.held[0].smoothed, fitting=True):
            ascent.assess(screen=True)
            ascent.climb(5, 10.0, tuning=False)
        elif ascent.evidence < surveyed + _CLEAR:
            break
        surveyed = ascent.evidence
        converged = ascent.climb(
            max(settings.max_iter - ascent.n_iter, 1), settings.tol, survey=True
        )
        if ascent.n_iter >= settings.max_iter:
            break
    return converged


def _start(grid: Grid, settings: Settings, order: int) -> Proposal:
    """No drift, and the increments' variance shared between the diffusion and the noise."""
    n_observed = grid.values.shape[1]
    inputs = settings.inputs(order * n_observed, grid.controls.shape[1])
    states = grid.guess(np.zeros(inputs.n_states))
    rows = grid.rows
    joined = np.diff(np.cumsum(grid.first)[rows]) == 0
    increments, gaps = np.diff(states[rows, :n_observed], axis=0), np.diff(grid.times[rows])
    squares = (increments[joined] ** 2).mean(0).clip(1e-6)
    # In the data's own time no diffusion is much over 1, so any more of the increments is noise.
    q = np.minimum(squares / gaps[joined].mean() / 2, 0.5)
    noise = (squares - q * gaps[joined].mean()) / 2
    if order == 2:
        rates = (
            np.diff(states[:, :n_observed], axis=0)
            / np.where(grid.linked, grid.steps, np.inf)[:, None]
        )
        states[:-1, n_observed:] = rates.clip(-3, 3)
        q = np.ones(n_observed)
    structure = settings.diffusion_type or "diag"
    if structure == "scalar":
        q = np.full(n_observed, q.mean())
    # Drift hardly shows in second differences. If they move together, a diagonal diffusion would
    # leave the drift to tie the states with stiff springs.
    kinks = np.diff(increments, axis=0)[joined[1:] & joined[:-1]]
    sizes = np.sqrt((kinks**2).sum(0)).clip(1e-12)
    correlation = np.eye(n_observed)
    shown = 0.99 * (kinks / sizes).T @ (kinks / sizes) * (1 - correlation)
    tied = len(kinks) > 10 * n_observed and np.abs(shown).max() > 0.7
    if tied and settings.stochastic and settings.diffusion_type in (None, "full"):
        structure, correlation = "full", correlation + shown
    pool = inputs(states, grid.times, grid.controls)[:, :: len(grid) // 1000 + 1]
    force = initial_drift(settings, inputs, n_observed, pool)
    dynamics = GPDynamics(
        inputs, force, correlation * np.sqrt(np.outer(q, q)), noise, settings.stochastic
    )
    return Proposal(dynamics, [Track(grid, states)], structure)


def _extend(ascent: Ascent, grid: Grid, size: int) -> None:
    """Carry the fit from a sample of ``size`` nodes to the whole grid, by way of larger samples."""
    n_states, settled = ascent.proposal.dynamics.inputs.n_states, size
    while size < len(grid):
        before, size = size, size * _GROWTH if size * _GROWTH * 2 < len(grid) else len(grid)
        sample = _sample(grid, size)
        chunks = np.array_split(np.arange(len(sample)), -(-len(sample) // _sample_size(n_states)))
        tracks = [
            Track(part := sample.take(nodes), part.guess(np.zeros(n_states))) for nodes in chunks
        ]
        if before > settled:
            ascent.sweep(tracks, size / before, last=size == len(grid))
            continue
        previous, ascent.proposal = ascent.proposal, replace(ascent.proposal, tracks=tracks)
        if not ascent.assess(screen=True):
            ascent.proposal = previous
            return
        ascent.climb(2, 10.0, survey=True)
