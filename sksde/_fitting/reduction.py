"""Whether the columns follow from fewer variables: by exact rules, or as noisy views of factors."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy.linalg import qr

from .._model.reduction import Factors, Reduction
from .._model.scale import Scale, moments
from .._numerics.arrays import Array
from .._numerics.sequences import Sequences

_EXACT = 1e-7  # share of a column's variance under which it counts as a function of the others
_MOST_FACTORS = 10  # that are found unasked, and each needs three columns
_LEFT = 0.1  # the share of what persists from row to row that they may leave
_GAP = 1.5  # between the sizes of two factors, from which the first stands out
_VALUES = 1_000_000  # that the loadings are fitted on
_ROUNDS = 8


def exact_reduction(values: Array, own: list[int]) -> Reduction | None:
    """The columns ``own`` neither follow from others nor enter a rule."""
    mean, std = moments(values)
    kept, loading, shift = _independent_columns((values - mean) / std, own)
    if len(kept) == len(mean):
        return None
    loading = loading * std / std[kept, None]
    return Reduction.exact(Scale(mean + shift * std - mean[kept] @ loading, loading, kept))


def factor_reduction(data: Sequences, n_factors: int | None) -> Reduction | None:
    """With no ``n_factors``, as many as there clearly are, or None."""
    if not n_factors and data.values.shape[1] <= _MOST_FACTORS + 2:
        return None
    data = data.first_rows(max(_VALUES // data.values.shape[1], 500))
    centre, spread = moments(data.values)
    standard = replace(data, values=(data.values - centre) / spread)
    if not (n_factors := n_factors or _n_clear_factors(standard)):
        return None
    mean, loading, noise = _factor_analysis(standard.values, n_factors)
    # Any k columns can name the factors. The least alike and least noisy do so best.
    kept = np.sort(qr(loading, pivoting=True, mode="r")[1][:n_factors])
    mean, loading = centre + mean * spread, loading * spread
    loading = np.linalg.solve(loading[:, kept], loading)
    scale = Factors(
        mean - mean[kept] @ loading,
        loading,
        kept,
        centre=centre,
        spread=spread,
        noise=noise * spread,
    )
    return _with_departures(scale, data)


def _n_clear_factors(data: Sequences) -> int:
    """The number before the last clear fall in size, of those that leave little that persists.

    That is judged on other rows than the axes were found on: a few slow cycles of any number of
    independent columns would look like a few factors.
    """
    most = min(_MOST_FACTORS, data.values.shape[1] // 3)
    half, later = len(data.times) // 2, np.flatnonzero(data.position)
    if half < 2 * most + 2:
        return 0
    mean, loading, _ = _factor_analysis(data.values[:half], most + 1)
    _, sizes, axes = np.linalg.svd(loading, full_matrices=False)
    later = later[later > half]
    centred = data.values - mean
    seen = ~np.isnan(centred)
    filled = np.nan_to_num(centred)
    for _ in range(0 if seen.all() else _ROUNDS):
        filled = np.where(seen, centred, filled @ axes.T @ axes)
    persisting, scores = np.sum(filled[later] * filled[later - 1]), filled @ axes[:most].T
    left = persisting - np.cumsum((scores[later] * scores[later - 1]).sum(0))
    falls = sizes[:-1] / sizes[1:].clip(1e-3 * sizes[0]) * (left < _LEFT * persisting)
    slow = persisting > _LEFT * np.sum(filled[later] ** 2)
    return (
        int(np.flatnonzero(falls >= min(_GAP, falls.max()))[-1]) + 1 if slow and falls.any() else 0
    )


def _factor_analysis(values: Array, k: int) -> tuple[Array, Array, Array]:
    """Means, loadings and the noise's standard deviations. Missing values are filled in turn."""
    seen, filled = ~np.isnan(values), np.nan_to_num(values)
    noise, basis = np.ones(values.shape[1]), None
    for _ in range(_ROUNDS):
        mean = filled.mean(0)
        white = (filled - mean) / noise
        if basis is None:
            basis = np.linalg.eigh(white.T @ white)[1][:, ::-1][:, :k]
        basis = np.linalg.qr(white.T @ (scores := np.linalg.qr(white @ basis)[0]))[0]
        loading = scores.T @ (filled - mean)
        filled = np.where(seen, filled, fitted := mean + scores @ loading)
        # A column that is trusted more is fitted more closely, which must not feed on itself.
        squares = ((filled - fitted) ** 2).sum(0) / seen.sum(0).clip(1)
        squares /= (1 - (basis**2).sum(1)).clip(0.05)
        noise = np.sqrt(squares + 0.1 * squares.mean() + _EXACT)
    return mean, loading / np.sqrt(len(values)), noise


def _with_departures(scale: Factors, data: Sequences) -> Reduction:
    """Their correlations after one row and after several give the lasting share and its rate."""
    departures = scale.departures(data.values)
    counts = (~np.isnan(departures)).sum(0).clip(1)
    variance, chance = np.nansum(departures**2, 0) / counts, 2 / np.sqrt(counts)

    def after(lag: int) -> tuple[Array, float]:
        rows = np.flatnonzero(data.position >= lag)
        pairs = departures[rows], departures[rows - lag]
        squares = np.nansum(pairs[0] ** 2 + pairs[1] ** 2, 0).clip(1e-300)
        gap = np.mean(data.times[rows] - data.times[rows - lag])
        return 2 * np.nansum(pairs[0] * pairs[1], 0) / squares, gap

    (near, step), (far, span) = after(1), after(int(np.clip(data.lengths.max() - 1, 1, 4)))
    # Errors in the loadings last, even where nothing else does.
    near = np.where(near > chance, near, np.minimum((len(scale.kept) + 1) / counts, 1))
    fading = np.log(near / np.maximum(far, chance)).clip(1e-9) / max(span - step, step, 1e-300)
    return Reduction(scale, variance, np.minimum(near * np.exp(fading * step), 1), fading)


def _independent_columns(standard: Array, own: list[int]) -> tuple[Array, Array, Array]:
    """The columns to model, and the weights and offsets that give all columns from them.

    A column is left out only if its rule holds on every row that shows it.
    """
    seen, filled = ~np.isnan(standard), np.nan_to_num(standard)
    varying = np.setdiff1d(np.flatnonzero((filled**2).sum(0) > 0.5), own)
    varying = varying[np.argsort(-seen[:, varying].sum(0), kind="stable")]
    loading, shift = np.eye(standard.shape[1]), np.zeros(standard.shape[1])
    complete = standard[:, varying][seen[:, varying].all(1)]
    if len(varying) < 2 or len(complete) <= 2 * len(varying) + 2:
        kept = np.array(sorted([*varying, *own]) or [0])
        return kept, loading[kept], shift
    centre = complete.mean(0)
    gram = (complete - centre).T @ (complete - centre) / len(complete)
    chosen = [0]
    for i, column in enumerate(varying[1:], start=1):
        among = gram[np.ix_(chosen, chosen)] + 1e-14 * np.eye(len(chosen))
        weights = np.linalg.solve(among, gram[chosen, i])
        if gram[i, i] - weights @ gram[chosen, i] < _EXACT:
            weights[weights**2 < _EXACT] = 0
            used, offset = varying[chosen][weights != 0], centre[i] - centre[chosen] @ weights
            rows = standard[seen[:, column]]
            miss = rows[:, column] - offset - rows[:, used] @ weights[weights != 0]
            if np.mean(miss**2) < _EXACT:
                loading[varying[chosen], column], shift[column] = weights, offset
                continue
        chosen.append(i)
    kept = np.array(sorted([*varying[chosen], *own]))
    return kept, loading[kept], shift
