"""Which states the data call for: the harmonics of each season, and a period that is not given."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy.fft import irfft
from scipy.linalg import solve_triangular
from scipy.ndimage import median_filter

from ..._model.trend.parts import DRIFT, Layout, Rows
from ..._numerics.arrays import Array
from ..._numerics.sequences import Sequences
from .pilot import differences, gross_limit, periodogram, ridged

FEW_HARMONICS = 12  # a season with no more than this keeps them all
_PENALTY = 8.0  # for each harmonic, in twice the log likelihood: double that of the AIC


def bare_layout(data: Sequences) -> Layout:
    """With no seasons yet. A control that never changes has no reach, and so no effect."""
    if not len(gaps := data.gaps()):
        gaps = np.ones(1)
    step = gaps[np.abs(gaps / np.quantile(gaps, 0.5, method="lower") - 1) < 0.01].mean()
    baseline = np.sort(data.controls, axis=0)[(len(data.times) - 1) // 2]
    distance = np.abs(data.controls - baseline)
    reach = distance.sum(0) / np.count_nonzero(distance, axis=0).clip(1)
    reach, none = np.where(reach > 0, reach, np.inf), np.zeros(0, int)
    return Layout(data.times.min(), float(step), np.zeros(0), none, none, baseline, reach)


def with_seasons(layout: Layout, periods: Array, data: Sequences, z: Array, most: int) -> Layout:
    """Each season with up to ``most`` harmonics, as the steps of ``z`` (any, rows) ask."""
    pairs: list[tuple[int, int]] = []
    for season, period in enumerate(periods):
        harmonics = np.arange(1, np.clip(int(period / 2 + 1e-6), 1, most) + 1)
        turns = harmonics[:, None] * periods[:season] / period
        is_new = ~np.isclose(turns, turns.round(), rtol=1e-9, atol=0).any(1)
        pairs += [(season, k) for k in harmonics[is_new]]
    seasons, harmonics = np.array(pairs, int).reshape(-1, 2).T
    layout = replace(layout, periods=periods, season=seasons, harmonic=harmonics)
    if np.bincount(seasons).max(initial=0) <= FEW_HARMONICS:
        return layout

    # The Cholesky factor gives what each regressor adds to those before it, so controls go first.
    design, steps = _winsorised_steps(Rows.of(layout, data), data, z)
    design = np.roll(design, DRIFT - layout.seasonal.stop, axis=0)
    root = np.linalg.cholesky(ridged(design @ design.T))
    gains, squares = solve_triangular(root, design @ steps.T, lower=True) ** 2, (steps**2).sum(1)
    dof = np.maximum(np.count_nonzero(steps, axis=1), steps.shape[1] / 2) - len(design)
    variance = np.maximum(squares - gains.sum(0), 1e-6 * squares + 1e-200) / np.maximum(dof, 1)
    gains = gains[-2 * len(seasons) :].reshape(len(seasons), 2, -1).sum(1) / variance - _PENALTY
    keep = np.ones(len(seasons), bool)
    for own in (np.flatnonzero(seasons == k) for k in range(len(periods))):
        if len(own) > FEW_HARMONICS:
            keep[own[max(gains[own].cumsum(0).argmax(0).max() + 1, 4) :]] = False
    return replace(layout, season=seasons[keep], harmonic=harmonics[keep])


def hidden_period(layout: Layout, data: Sequences, z: Array) -> Array:
    """The whole number of steps after which ``z`` clearly repeats itself, or none.

    A season puts a comb of peaks on the log spectrum, whose transform then peaks at its multiples.
    """
    rows, later = Rows.of(layout, data), np.flatnonzero(data.position)
    power = periodogram(rows, data.owner[later], later, _winsorised_steps(rows, data, z)[1])
    span = min(int(rows.ages.max() + 1e-6), power.shape[1] - 1)
    candidates = np.arange(2, min(span // 3, 400) + 1)
    if not len(candidates):
        return np.zeros(0)
    background = np.array([median_filter(each, 41, mode="mirror") for each in power])
    echo = irfft(np.log1p(power / (background + 1e-200)))
    echo /= 1.48 * np.median(np.abs(echo[:, 1 : span // 2 + 1]), axis=1, keepdims=True) + 1e-12
    lags = np.minimum(candidates[:, None] * np.arange(1, 13), span)
    weights = 1 - lags / span
    scores = ((echo[:, lags] * weights).sum(2) / np.linalg.norm(weights, axis=1)).max(0)
    return candidates[[scores.argmax()]].astype(float) if scores.max() > 5 else np.zeros(0)


def _winsorised_steps(rows: Rows, data: Sequences, z: Array) -> tuple[Array, Array]:
    """From row to row, with gross ones cut down and missing ones at zero."""
    later = np.flatnonzero(data.position)
    design, steps = differences(rows, later - 1, later, z)
    steps = np.nan_to_num(steps)
    return design, steps.clip(-gross_limit(steps), gross_limit(steps))
