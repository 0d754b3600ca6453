"""Fit the trend model: lay out its states, then draw its parameters on a sample of the rows."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import logsumexp

from ..._inference.trend.copula import log_copula, ordinary_scores, shrunk_correlation
from ..._inference.trend.filter_state import prior_filters
from ..._inference.trend.filtering import Innovations, run_filter
from ..._inference.trend.posterior import resample
from ..._inference.trend.surprises import SPIKE
from ..._model.trend.channels import Channels
from ..._model.trend.parts import Rows
from ..._numerics.arrays import Array
from ..._numerics.sequences import Sequences
from ..._numerics.threads import on_one_thread
from ..._prediction.trend import Evidence, Trend
from ..progress import Progress, silent
from .importance import Sampler
from .layout import FEW_HARMONICS, bare_layout, hidden_period, with_seasons
from .pilot import run_pilot
from .prior import draws_at, n_coordinates
from .sharing import shared_start

# Every draw is somewhat wrong, and a broad average of them forecasts better than the likeliest.
_TEMPER = 0.3  # the power of the likelihood
_N_EFFECTIVE = 12  # points that the average rests on, at the least
_CLEAR_SEASON = 10.0  # log evidence


@on_one_thread
def fit_trend(
    data: Sequences,
    periods: tuple[float, ...],
    progress: Progress = silent,
    *,
    find_period: bool = False,
) -> Trend:
    """With ``find_period`` and no ``periods``, a season that the rows clearly show is taken."""
    search = _Search(data, periods, find_period, rough=False)
    found = () if periods else tuple(search.layout.periods * search.layout.step)
    if found and not is_seasonal(data, found, partial(first_evidence, data, found)):
        search = _Search(data, (), False, rough=False)
    n_rows, cycles = len(search.rows.times), 4 * search.layout.periods
    n_points = int(np.clip(500 / data.values.shape[1], 16, 48))
    # Early rounds only steer the proposal, for which the latest rows will do.
    fewest = cycles[cycles < n_rows].max(initial=100)
    for left in reversed(range(int(np.clip(np.log2(n_rows / 10), 1, 8)))):
        size = int(max(n_rows / 2.8 ** (left // 2), fewest))
        search.round(n_points, size if size < 0.7 * n_rows else n_rows)
        progress("trend")
        if search.n_rows == n_rows and search.sampler.n_effective(_TEMPER) >= _N_EFFECTIVE:
            break
    cost = data.values.size * (1 + search.layout.n_states**2 / 2000)  # of filtering, for each draw
    return search.finish(int(np.clip(4e5 / cost, 4, 24)))


@on_one_thread
def first_evidence(
    data: Sequences, periods: tuple[float, ...], *, find_period: bool = False
) -> Evidence:
    """A quick look at the last rows, which tends to understate what a whole fit would reach."""
    search = _Search(data, periods, find_period, rough=True)
    for _ in range(2):
        search.round(16, len(search.rows.times))
    return search.evidence()[0]


def is_seasonal(data: Sequences, periods: tuple[float, ...], first: Callable[[], Evidence]) -> bool:
    """Whether seasons clearly add to the evidence. ``first`` gives that with them.

    A regression settles the plain cases. Only the evidence tells a season from a cycle near it.
    """
    search = _Search(data, periods, False, rough=True)
    if (gain := search.pilot.seasonal.max(1).sum()) < _CLEAR_SEASON:
        return False
    if search.layout.periods.max() <= 2 * FEW_HARMONICS and gain > 3 * _CLEAR_SEASON:
        return True
    without = first_evidence(data, ())
    return first().log_densities.sum() > without.log_densities.sum() + _CLEAR_SEASON


class _Search:
    """A sample of the rows, the states that it calls for, and the points tried on it."""

    def __init__(
        self, data: Sequences, periods: tuple[float, ...], find_period: bool, *, rough: bool
    ) -> None:
        layout = bare_layout(data)
        cycles = np.unique(np.round(np.divide(periods, layout.step), 10))
        n_values, fewest, n_cycles, n_harmonics = (
            (400, 100, 4, 12) if rough else (3000, 250, 8, 100)
        )
        longest = cycles[n_cycles * cycles < 1.1 * n_values].max(initial=0)
        n_rows = int(max(n_values / data.values.shape[1], fewest, n_cycles * longest))
        keep = _sample_rows(data, n_rows, spread=not rough)
        self.kept, sample = np.flatnonzero(keep), data.select(keep).without_empty()
        self.channels = channels = Channels.of((sample if rough else data).values)
        self.series = channels.split(sample.values)
        if data.controls.size:  # the controls before a run's first row are not in the sample
            self.series[:, (~np.roll(keep, 1) & (data.position > 0))[keep]] = np.nan
        z = channels.warp(self.series, np.where(channels.positive, 0.5, 1)[:, None])[0]
        if find_period and not len(cycles):
            cycles = hidden_period(layout, sample, z)
        self.layout = with_seasons(layout, cycles, sample, z, n_harmonics)
        self.rows = Rows.of(self.layout, sample)
        self.pilot = run_pilot(channels, self.rows, sample.owner, self.series)
        self.sampler = Sampler(len(channels), n_coordinates(self.layout))
        self.n_rows = 0  # that the sampler's points were weighed on
        self.found: list[tuple[Array, ...]] = []  # for each round of those, dof and innovations

    def filter(self, points: Array, series: Array) -> tuple[Array, Array, Innovations]:
        """The draws at the points, their filters after ``series``, and what those found."""
        span = float(np.mean(self.rows.ends.last - self.rows.ends.first))
        draws = draws_at(points, self.channels, self.layout, self.pilot, span)
        filters = prior_filters(self.channels, draws)[:, None].repeat(len(self.rows.offsets) - 1, 1)
        return draws, filters, run_filter(self.channels, draws, filters, self.rows, series)

    def round(self, n_points: int, n_rows: int) -> None:
        """Weigh new points on the last ``n_rows``."""
        if self.found:
            self.sampler.adapt(_TEMPER * len(self.rows.times) / self.n_rows)
        if n_rows != self.n_rows:
            self.n_rows, self.found = n_rows, []
            self.sampler.forget()
        series, points = self.series.copy(), self.sampler.propose(n_points)
        series[:, :-n_rows] = np.nan
        draws, _, found = self.filter(points, series)
        self.sampler.add(points, found.log_densities.sum(2) + _skill_ahead(found, n_rows))
        self.found.append((draws["dof"], *found))

    def evidence(self) -> tuple[Evidence, Array]:
        """With the correlation of the channels' errors."""
        dof, *parts = (np.concatenate(part, axis=1) for part in zip(*self.found, strict=True))
        found, weights = Innovations(*parts), self.sampler.weights(_TEMPER)[..., None]
        joint = self.sampler.log_shares[..., None] + found.log_densities.cumsum(2)
        totals = logsumexp(joint, 1).sum(0)
        # The first row that counts pays for the part of the prior that the points do not cover.
        counted = np.flatnonzero(found.log_densities.any((0, 1)))
        scores = ordinary_scores(found, dof, weights, self.series)
        correlation = shrunk_correlation(scores)
        log_densities = log_copula(scores[~self.channels.is_indicator], correlation)
        log_densities[counted] += np.diff(totals[counted], prepend=0)
        return Evidence(self.kept, log_densities), correlation

    def finish(self, n_draws: int) -> Trend:
        weights = self.sampler.weights(_TEMPER, _N_EFFECTIVE)
        counts = (resample(weights, n_draws)[..., None] == np.arange(weights.shape[1])).sum(1)
        # Spare places go to the next best points, for a later sequence that suits them better.
        shares = np.where(counts > 0, counts / n_draws, weights / n_draws / 10)
        best = np.argsort(-shares.round(12), axis=1, kind="stable")[:, :n_draws]
        points = np.take_along_axis(self.sampler.points, best[..., None], 1)
        draws, ends, _ = self.filter(points, self.series)
        start = shared_start(self.channels, self.layout, draws, ends)
        log_weights = np.log(np.take_along_axis(shares, best, 1) + 1e-12)
        evidence, correlation = self.evidence()
        return Trend(self.channels, self.layout, draws, log_weights, start, correlation, evidence)


def _skill_ahead(found: Innovations, n_rows: int) -> Array:
    """A log likelihood of the forecasts over whole blocks, for all but the first 300 rows.

    Where rows are dense, draws that are alike one step ahead can be far apart a day ahead.
    """
    later = (..., slice(found.misses.shape[2] - max(n_rows - 300, 0) * 3 // 4, None))
    roots = np.sqrt(np.abs(found.misses[later])) * (found.marks[later] != SPIKE)
    n = np.count_nonzero(roots, axis=2).max(1, keepdims=True)
    return -2 * n * np.log(roots.sum(2) + 1e-100)


def _sample_rows(data: Sequences, n_rows: int, *, spread: bool) -> Array:
    """Flags for about ``n_rows``: the ends of some sequences and, if ``spread``, runs before."""
    if len(data.times) <= 1.3 * n_rows:
        return np.ones(len(data.times), bool)
    # Sequences are picked at evenly spaced rows, so that long ones are not passed over.
    n_sequences = int(np.ceil(n_rows / data.lengths[data.owner].clip(max=250).mean()))
    chosen = np.unique(data.owner[np.linspace(len(data.times) - 1, 0, n_sequences).astype(int)])
    each = n_rows / len(chosen)
    keep = data.remaining < each * (0.7 if spread else 1)
    if spread:
        stride = np.maximum(data.lengths * 24 / (0.3 * each), 1).astype(int)
        keep |= data.position % stride[data.owner] < 24
    keep &= np.isin(data.owner, chosen)
    if spread:
        # A control that seldom changes, or a column that is seldom seen, must not be missed.
        changes = np.diff(data.controls, axis=0, prepend=data.controls[:1]) != 0
        for flags in np.c_[changes, np.nan_to_num(data.values) != 0].T:
            if flags[keep].sum() < 40 and len(rows := np.flatnonzero(flags)):
                rows = rows[np.linspace(0, len(rows) - 1, 40).astype(int)]
                keep[(rows[:, None] + np.arange(-3, 4)).clip(0, len(keep) - 1)] = True
    return keep
