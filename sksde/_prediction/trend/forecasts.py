"""Forecasts of the trend model in the user's units, a batch of paths and rows at a time."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtr

from ..._inference.trend.posterior import Belief, Posterior, resample
from ..._model.trend.channels import POWERS, Channels
from ..._model.trend.parts import Rows
from ..._numerics.arrays import Array
from ..._numerics.sequences import Sequences
from ..predictive import Draws
from .sampling import WORKSPACE, Simulation, Stretch, with_roots

_N_SLOTS, _N_COPIES = 32, 16  # a batch picks so many draws, and has so many paths from each


def forecasts(
    model: Posterior, start: Belief, future: Sequences, n_paths: int, seed: int
) -> Iterator[tuple[slice, Array, Draws]]:
    """Which paths, which rows, and their values. Each row gets its paths in order."""
    rng, rows = np.random.default_rng(seed), Rows.of(model.layout, future, start.ends)
    owner, channel = future.owner, np.arange(len(model.channels))[:, None, None]
    leads = np.fmax(rows.times - start.ends.last[owner], 0)
    simulation, n_states = Simulation(rows, leads, model.correlation, rng), model.layout.n_states
    n = max(1, WORKSPACE // (len(channel) * _N_SLOTS * n_states * (n_states + _N_COPIES)))
    for first in range(0, len(future), n):
        group = with_roots(start.filters[:, first : first + n])
        for done in range(0, n_paths, _N_SLOTS * _N_COPIES):
            count = min(n_paths - done, _N_SLOTS * _N_COPIES)
            n_slots = min(_N_SLOTS, -(-count // 2))
            slots = resample(model.weights_in(group), n_slots, rng.random())
            draws, filters = model.draws[channel, slots], np.take_along_axis(group, slots, 2)
            for part in simulation.run(draws, filters, first, 2 * -(-count // (2 * n_slots))):
                paths, samples = observe(
                    model.channels, draws, filters, owner[part.rows] - first, part
                )
                yield slice(done, done + count), part.rows, Draws(paths[:count], samples[:count])


def observe(channels: Channels, draws: Array, filters: Array, owner: Array, part: Stretch) -> Draws:
    """Paths of z as values of each column's kind. ``owner`` is each row's place in ``filters``."""

    def by_column(values: Array, fill: float) -> list[Array]:
        paths_first = values.transpose(0, 3, 2, 1).reshape(len(values), -1, len(owner))
        return list(channels.by_column(paths_first, fill))

    unit, power, peak = (
        each[:, owner, :, None] for each in (draws["unit"], POWERS[draws["scale"]], filters["peak"])
    )
    signal = channels.unwarp(unit * part.signal, power, peak)
    # A chance near 0 or 1 varies the less, so that cutting it off there does not shift its mean.
    flags = channels.is_indicator
    mean = signal[flags].mean(3, keepdims=True)
    signal[flags] = mean + (4 * mean * (1 - mean)).clip(0) * (signal[flags] - mean)
    paths, chance = by_column(signal, 1)
    samples = by_column(channels.unwarp(unit * (part.signal + part.noise), power, peak), 1)[0]
    support = channels.support
    if support.has_zeros.any():
        least = np.where(support.has_zeros, channels.by_column(channels.least, 0)[0], -np.inf)
        samples = np.maximum(samples, least) * (ndtr(-by_column(part.normal, 0)[1]) < chance)
        paths = np.maximum(paths, least) * chance.clip(0, 1)
    # A history that has gone below zero and stayed there overrules the training data.
    is_free = channels.by_column(filters["trough"].max(2)[:, owner], 0)[0] < 0
    held = support.hold(paths, noisy=False), support.hold(samples)
    return Draws(np.where(is_free, paths, held[0]), np.where(is_free, samples, held[1]))
