"""Train many small models on three quarters of the data, and average those that forecast best."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import chdtri

from ..._inference.memory_posterior import Posterior
from ..._inference.spikes import FAR
from ..._model.memory import Member
from ..._numerics.arrays import Array
from ..._numerics.lattice import Lattice
from ..._numerics.sequences import Sequences
from ..._numerics.threads import on_one_thread
from ..._prediction.hidden import Autoregressive, Hidden
from ..progress import Progress
from ..workers import in_parallel
from .calibration import calibrated
from .candidates import Candidate
from .held_out import HeldOut, Windows
from .plans import DRIVEN, FREE, Plan
from .record import Record, evenly, standard_units, step_of, stretches

MAX_SERIES, MAX_HIDDEN, MIN_STEPS = 16, 64, 20
_MAX_KERNEL_INPUTS = 32  # a memory of this size gets a linear model alone, unless it was asked for
_N_MEMBERS, _LEAST_SHARE = 10, 0.05  # of one column; several have fewer, to bound the time
_SEEN_WEIGHT = 0.2  # of errors on the nodes that a model was trained on, beside held-out ones


class TooFewSteps(ValueError):
    pass


@on_one_thread
def fit_hidden(
    data: Sequences,
    n_hidden: int | None,
    stochastic: bool,
    seed: int,
    progress: Progress,
    lengthscale: float | None = None,
) -> tuple[Hidden, HeldOut]:
    """``data`` are in the user's units, and ``lengthscale`` in their standard deviations."""
    frame, standard = standard_units(data.without_empty())
    frame = replace(frame, step=step_of(standard))
    standard, rows = stretches(standard, frame.step)
    _check_width(standard)
    lattice = Lattice.of(standard, frame.step, standard.offsets[:-1])
    record = Record.of(lattice, standard.values)
    _check_length(record)
    plan, rng = DRIVEN if standard.controls.shape[1] else FREE, np.random.default_rng(seed)
    horizon = max(2, min(plan.horizon, len(record) // 8, record.typical_length // 2))

    def trained(candidates: list[Candidate], steps: tuple[int, int], stop: int) -> list[Candidate]:
        return in_parallel((partial(own.trained, *steps, stop) for own in candidates), progress)

    candidates = list(_started(plan, record, n_hidden, lengthscale, rng))
    for steps, least in zip(plan.rounds, (0, _LEAST_SHARE), strict=False):
        candidates = trained(candidates, steps, record.cut)
        candidates, shares = _best(candidates, horizon, least)
        if record.seen.min() < 0.99 or candidates[0].surprises().max() > FAR**2:
            record = _mended(candidates[0], lattice, standard.values, rng)
            candidates = [own.on(record) for own in candidates]

    def averaged(members: Iterable[Member], kick: float, misfit: Array | None) -> Hidden:
        members = (replace(own, kick=kick, misfit=misfit) for own in members)
        return Hidden(tuple(Autoregressive(own, frame, i) for i, own in enumerate(members)), shares)

    innovations = [own.innovation() for own in candidates]
    early = [*map(Candidate.member, candidates, innovations)]
    kept, unseen = data.take(rows, standard.offsets), np.searchsorted(lattice.node, record.cut)
    reach = max(own.model.memory.reach for own in candidates)
    windows = Windows.of(kept, frame.step, int(unseen), reach, horizon)
    spread = calibrated(averaged(early, stochastic, None), kept, windows, horizon, seed)

    candidates = trained(candidates, plan.rounds[-1], len(record))
    model = averaged(map(Candidate.member, candidates, innovations), *spread)
    return model, HeldOut(averaged(early, *spread), windows.among(rows))


def _check_width(data: Sequences) -> None:
    if (n_series := data.values.shape[1] + data.controls.shape[1]) > MAX_SERIES:
        raise ValueError(
            f"Hidden states can be learned for at most {MAX_SERIES} columns and controls that "
            f"vary, but there are {n_series}."
        )


def _check_length(record: Record) -> None:
    origins = record.origins(np.inf)
    origins = origins[record.seen[origins].any(1)]
    if len(origins) < MIN_STEPS or not origins[0] < record.cut:
        raise TooFewSteps(
            f"Hidden states need at least {MIN_STEPS} steps from one observed time to the next, "
            f"but the data have {len(origins)} that can be used."
        )


def _started(
    plan: Plan,
    record: Record,
    n_hidden: int | None,
    lengthscale: float | None,
    rng: np.random.Generator,
) -> Iterator[Candidate]:
    """On each memory a linear model, if it sees the columns, and one with kernels."""
    n_kernels = int(np.clip(np.sqrt(record.seen.sum()) / 1.5, 4, plan.n_kernels))
    for i, memory in enumerate(plan.memories(record, n_hidden)):
        if any(memory.columns):
            yield Candidate.start(plan, memory, 0, record, lengthscale, rng)
        if memory.size < _MAX_KERNEL_INPUTS or n_hidden is not None or not i:
            yield Candidate.start(plan, memory, n_kernels, record, lengthscale, rng)


def _best(candidates: list[Candidate], horizon: int, least: float) -> tuple[list[Candidate], Array]:
    """The best forecasters, with shares that are at ``least`` this part of the largest.

    Each lead and column counts against what good models achieve there. The more horizons the
    held-out nodes span, the more the shares favour the best.
    """
    record = candidates[0].record
    origins, squares = evenly(record.origins(np.inf), 128), []
    for own in candidates:
        errors, trials = own.errors(origins, horizon)
        weights = trials.weights * np.where(trials.nodes < record.cut, _SEEN_WEIGHT, 1)[..., None]
        squares.append((weights * errors**2).sum(1) + 1e-12)
    loss = np.mean(squares / np.quantile(squares, 0.2, axis=0), axis=(1, 2))
    shares = (loss.min() / loss) ** np.clip(0.6 * (len(record) - record.cut) / horizon, 2, 8)
    best = np.argsort(loss, kind="stable")[: max(3, _N_MEMBERS // record.seen.shape[1])]
    best = best[shares[best] >= least]
    return [candidates[i] for i in best], shares[best] / shares[best].sum()


def _mended(best: Candidate, lattice: Lattice, values: Array, rng: np.random.Generator) -> Record:
    """The record without its gross errors, and with its gaps filled by the best model so far.

    They are filled with a draw, since the mean would be smoother than any data.
    """
    # Gross errors swell the variance that they are judged by, but hardly move a quantile.
    core = np.sqrt(np.quantile(best.surprises(), 0.8, axis=0) / chdtri(1, 0.2)).clip(0.1, 1)
    member = best.member(best.innovation() * np.outer(core, core))
    completed, kept = Posterior.whole(replace(member, largest_step=0), lattice).completed(rng)
    record = Record.of(lattice, np.where(kept, values, np.nan))
    return replace(record, nodes=replace(record.nodes, values=completed))
