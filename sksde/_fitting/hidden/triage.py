"""Whether hidden states are worth the seconds that their fit takes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import fdtrc

from ..._inference.spikes import FAR
from ..._model.memory import Memory, inputs_of
from ..._numerics.arrays import Array
from ..._numerics.sequences import Sequences
from ..._numerics.threads import on_one_thread
from .fit import MAX_SERIES
from .record import standard_units

_N_ROWS = 3000  # that are looked at
_AFTERMATH = 12  # rows
_FEWEST = 200, 60  # rows, without controls and with them
_SHARE, _CHANCE = 0.02, 1e-3  # of the residuals' variance to be explained, and of doing so by luck
# The states, pole and random waves of each memory, and how long the sequences must be for it: on
# short ones a slow memory explains even independent errors.
_PROBES = (8, 0.4, 50, 8), (10, 0.8, 20, 400)


@on_one_thread
def may_have_hidden_states(data: Sequences, residuals_of: Callable[[Sequences], Array]) -> bool:
    """Whether the past explains a model's one-step residuals better than the last row does."""
    if data.has_values.sum() < _FEWEST[data.controls.shape[1] > 0]:
        return False
    if not data.controls.shape[1] and not _recurs(data.values):
        return False
    data = data.select(data.has_values & (np.cumsum(data.has_values) <= _N_ROWS)).without_empty()
    frame, standard = standard_units(data)
    if standard.values.shape[1] + standard.controls.shape[1] > MAX_SERIES:
        return False
    residuals = residuals_of(data)[:, frame.columns.kept]
    # A gross error or a jump misleads a model for some rows, which no hidden state would mend.
    # With controls such errors may be a late answer to a step, which one would.
    gross = (np.abs(residuals) > FAR).any(1) & (not standard.controls.shape[1])
    residuals[np.convolve(gross, np.ones(_AFTERMATH))[: len(residuals)] > 0] = np.nan
    standard = replace(standard, values=np.nan_to_num(standard.held_values()))
    length = np.median(standard.lengths[standard.owner])
    return any(
        _explains(standard, residuals, *probe) for *probe, least in _PROBES if length >= least
    )


def _recurs(values: Array) -> bool:
    """Whether the last quarter lies among the earlier values. A memory cannot follow a trend."""
    for column in values.T:
        earlier, later = np.split(column[~np.isnan(column)], [3 * np.sum(~np.isnan(column)) // 4])
        if len(earlier) and 0.1 < np.mean(earlier < np.median(later)) < 0.9:
            return True
    return False


def _explains(data: Sequences, residuals: Array, size: float, pole: float, n_waves: float) -> bool:
    """An F-test of a memory of the rows and the residuals, beyond functions of the last row."""
    p, m, rng = data.values.shape[1], data.controls.shape[1], np.random.default_rng(0)
    n, n_waves = 1 + int(size / np.sqrt(p + m)), int(min(n_waves, len(residuals) // 20))
    memory, errors = Memory((n,) * p, (n,) * m, pole), np.nan_to_num(residuals).clip(-4, 4)
    past = inputs_of(memory.states(data), data.controls)
    echoes = Memory((3,) * p, (), pole).states(replace(data, values=errors, controls=errors[:, :0]))
    last = past[:, np.flatnonzero(~memory.is_hidden)]

    def waves(x: Array, n: int) -> Array:
        turns = 1.5 * rng.standard_normal((x.shape[1], n)) / np.sqrt(x.var(0).sum() + 1e-6)
        return np.cos(x @ turns + rng.uniform(0, 2 * np.pi, n))

    plain = np.hstack([last, past[:, -1:], waves(last, n_waves // 3)])
    full = np.hstack([plain, past, echoes, waves(past, n_waves)])
    for column, own in zip(errors.T, residuals.T, strict=True):
        rows = ~np.isnan(own) & (data.position > 2)
        (before, many), (after, fewer) = (
            _unexplained(x[rows], column[rows]) for x in (plain, full)
        )
        if 5 <= fewer < many and 0 < after / fewer < (1 - _SHARE) * before / many:
            ratio = (before - after) / (many - fewer) / (after / fewer)
            if fdtrc(many - fewer, fewer, ratio) < _CHANCE / p:
                return True
    return False


def _unexplained(design: Array, target: Array) -> tuple[float, int]:
    """The sum of squares that least squares leaves, and its degrees of freedom."""
    levels, axes = np.linalg.eigh(design.T @ design)
    used = levels > 1e-9 * levels[-1]
    explained = np.sum((target @ design @ axes[:, used]) ** 2 / levels[used])
    return target @ target - explained, len(target) - used.sum()
