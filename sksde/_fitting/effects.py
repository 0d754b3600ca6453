"""The level and the tempo of each sequence under a fitted model, and the data without them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._inference.conditioning import final_states
from .._model.effects import with_effects
from .._model.learned import LearnedModel
from .._numerics import blocks
from .._numerics.arrays import Array
from .._numerics.sequences import Sequences
from .evidence import Fit

_WIDE = {"level": 0.25, "tempo": 0.04}  # variances under which the effects are first estimated
_SHARES = np.geomspace(1e-4, 30, 80)  # of those, among which the population's is sought
_ROWS = 500  # of each sequence


def has_population(data: Sequences) -> bool:
    """Whether there are enough sequences, and long enough, to tell how they differ."""
    return int(np.count_nonzero(data.lengths > 3)) >= 3


def may_have_tempos(fit: Fit) -> bool:
    """A score test of whether some sequences run ahead of the drift, and others lag behind it."""
    grid, layout = fit.trajectory.grid, fit.model.layout
    later = np.flatnonzero(~grid.first[grid.rows])
    before = grid.rows[later - 1]
    drift = fit.model.drift(*(part[before] for part in fit.trajectory.points()))
    errors = fit.innovations[later]
    leads = drift[:, layout["position"]] * ~np.isnan(errors)
    owner = grid.owner[before]
    scores = np.bincount(owner, np.nansum(leads * errors, 1))
    sizes = np.bincount(owner, (leads**2).sum(1))
    scores, sizes = scores[sizes > 0], sizes[sizes > 0]
    excess = np.sum(scores**2 / sizes) - scores.sum() ** 2 / sizes.sum() - len(sizes)
    return bool(excess > 3 * np.sqrt(2 * len(sizes)))


@dataclass(frozen=True)
class Effects:
    """By name: each sequence's, (sequences, size), and their variances, (size,)."""

    means: dict[str, Array]
    variances: dict[str, Array]
    gain: float  # in log-likelihood, over no effects

    @classmethod
    def of(cls, model: LearnedModel, data: Sequences, names: Sequence[str]) -> Effects:
        sizes = {"level": model.layout.n_positions, "tempo": 1}
        wide = with_effects(model, {name: np.full(sizes[name], _WIDE[name]) for name in names})
        starts, added = data.offsets[:-1], slice(model.layout.size, None)
        states = final_states(
            wide, data.windows(starts, np.minimum(data.offsets[1:], starts + _ROWS))
        )
        # What each sequence alone says of each effect: a Gaussian likelihood.
        prior, variance = wide.start.variance[added], blocks.diagonal(states.covariance)[:, added]
        precision = (1 / variance - 1 / prior).clip(1e-6)
        own = states.mean[:, added] / variance / precision
        own -= np.average(own, 0, 1 / (prior + 1 / precision))
        trials = _SHARES[:, None, None] * prior
        spread = 1 + trials * precision
        gains = (own**2 * precision * (1 - 1 / spread) - np.log(spread)).sum(1) / 2
        # With few sequences the likeliest variance is too small: a prior flat in its root lifts it.
        best = prior * _SHARES[(gains + np.log(trials[:, 0]) / 2).argmax(0)]
        means = own * best * precision / (1 + best * precision)
        cuts = np.cumsum([sizes[name] for name in names])[:-1]
        return cls(
            dict(zip(names, np.split(means, cuts, axis=1), strict=True)),
            dict(zip(names, np.split(best, cuts), strict=True)),
            float(gains.max(0).sum()),
        )

    def removed_from(self, data: Sequences) -> Sequences:
        """Each sequence at the population's level and tempo."""
        owner = data.owner
        if "level" in self.means:
            data = replace(data, values=data.values - self.means["level"][owner])
        if "tempo" in self.means:
            origins = data.times[data.offsets[:-1]][owner]
            data = replace(
                data, times=origins + (data.times - origins) * np.exp(self.means["tempo"][owner, 0])
            )
        return data
