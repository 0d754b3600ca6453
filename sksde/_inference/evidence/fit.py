"""The plan of a fit: settle the model on a sample of the data, choose its order, then use it all."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..._numerics.arrays import Array
from ..._numerics.sequences import Sequences
from ..gp_dynamics import GPDynamics, Inputs
from ..grid import Grid, informative_rows
from ..outliers import without_outliers
from .ascent import Ascent, Proposal
from .bases import initial_drift
from .finish import finish, speed
from .likelihood import Track
from .regression import Quadratic
from .settings import STRUCTURED, Settings

_STEP = 0.4  # longest link, in radians of the data's own rate
_GAP = 6.0  # past which a gap is a break: too little is remembered to be worth bridging
_STIFF = 0.9  # link length times the drift's speed, past which links are shortened
_WINDOW = 250  # nodes in each window of a sample
_GROWTH = 4  # of the sample from one stage to the next
_JOINT_WORK = 2e9  # for the information of all outputs together


@dataclass(frozen=True)
class Fit:
    """The fitted dynamics, and the sample of the data that its structure was settled on."""

    dynamics: GPDynamics
    grid: Grid  # without outliers
    states: Array  # smoothed, at the grid's nodes
    innovations: Array  # at the grid's rows
    quadratic: Quadratic  # the likelihood of all data, in the weights of ``unpruned``
    unpruned: GPDynamics  # with every candidate monomial still in its basis
    structure: str
    evidence: float
    n_iter: int
    converged: bool


def fit_evidence(data: Sequences, settings: Settings, progress: Callable[[str], None]) -> Fit:
    """Fit standardised ``data``."""
    data = data.select(informative_rows(data))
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
        local, evidence = ascent.here.held[0], ascent.evidence
        innovations, tracks = local.filter.innovations, ascent.proposal.tracks
        _extend(ascent, grid, len(sample))
    proposal = ascent.proposal
    return Fit(
        finish(proposal.dynamics, proposal.tracks, step),
        tracks[0].grid,
        tracks[0].states,
        innovations,
        ascent.regression.quadratic,
        replace(proposal.dynamics, force=ascent.regression.process),
        proposal.structure,
        evidence,
        ascent.n_iter,
        converged,
    )


def _sample_size(n_states: int) -> int:
    """The most nodes that one step should work on at once."""
    return 9000 // n_states if n_states <= 3 else int(np.clip(600_000 / n_states**2, 1000, 6000))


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
    converged = _settle(first, screen=True)
    if settings.order or settings.kernel in STRUCTURED or not _may_hide_velocity(first):
        return first, converged
    cleaned = first.accepted.tracks[0].grid
    second = _warm_up(cleaned, settings, 2, progress)
    second_converged = False
    if second.evidence + 5 * second.proposal.gain + 10 > first.evidence:
        second_converged = _settle(second, screen=False)
    second.n_iter = first.n_iter = first.n_iter + second.n_iter
    if second.evidence < first.evidence + 2:
        return first, converged
    if without_outliers(second.here.held[0].smoothed) and second.assess(screen=True):
        second_converged = second.climb(settings.max_iter, settings.tol)
    return second, second_converged


def _may_hide_velocity(ascent: Ascent) -> bool:
    """Whether the one-step errors persist, and the states leave much of their motion unexplained."""
    local = ascent.here.held[0]
    errors, n_observed = np.nan_to_num(local.filter.innovations), local.n_forced
    products = [errors[lag:] * errors[:-lag] for lag in (1, 2, 3, 4)]
    sums = np.array([product.sum(0) for product in products])
    variances = np.array([(product**2).sum(0) for product in products]).clip(1e-12)
    significant = (sums**2 / variances).sum(0) > 9 + 2 * np.log(n_observed)
    # Linearising leaves a trace of correlation, which enough rows would make significant.
    persistent = (significant & (np.abs(sums).max(0) > 0.08 * (errors**2).sum(0))).any()
    missed, explained = (local.smoothed.step_error**2).sum(0), (local.pushes**2).sum(0)
    unexplained = (missed / (missed + explained).clip(1e-300)).mean()
    return bool(
        persistent and n_observed <= 6 and unexplained > (0.02 if n_observed == 1 else 0.35)
    )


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


def _settle(ascent: Ascent, *, screen: bool) -> bool:
    """Climb with every choice open, and again if that changed much. True if it converged."""
    settings, surveyed, converged = ascent.settings, -np.inf, False
    for _ in range(3):
        if screen and without_outliers(ascent.here.held[0].smoothed):
            ascent.assess(screen=True)
        elif ascent.evidence < surveyed + 15:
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
    frequency = 2 * np.pi / settings.period if settings.period else 0.0
    inputs = Inputs(
        order * n_observed, grid.controls.shape[1], settings.time_lengthscale != np.inf, frequency
    )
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
    pool = inputs(states, grid.times, grid.controls)[:, :: len(grid) // 1000 + 1]
    force = initial_drift(settings, inputs, n_observed, pool)
    dynamics = GPDynamics(inputs, force, np.diag(q), noise, settings.stochastic)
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
            ascent.sweep(tracks, size / before)
            continue
        previous, ascent.proposal = ascent.proposal, replace(ascent.proposal, tracks=tracks)
        if not ascent.assess(screen=True):
            ascent.proposal = previous
            return
        ascent.climb(2, 10.0, survey=True)
