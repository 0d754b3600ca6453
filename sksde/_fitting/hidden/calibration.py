"""Fit the spread of forecasts to their errors on rows that the members were not trained on."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from ..._inference.memory_posterior import Posterior
from ..._numerics.arrays import Array
from ..._numerics.sequences import Sequences
from ..._prediction.hidden import Hidden
from ..._prediction.hidden_paths import Normal, Targets, simulate, starts
from .held_out import Windows

_N_PATHS = 64
_KICKS = 1.0, 0.7, 0.5, 0.3
_LEVEL = 0.9
_AIM = 0.92  # held-out rows lie nearer to the training than later ones will, and chose the members


def calibrated(
    model: Hidden, data: Sequences, windows: Windows, horizon: int, seed: int
) -> tuple[float, Array]:
    """The members' kick and misfit, from forecasts of the ``windows``.

    Training on long trials leaves one-step errors that partly cancel. Fed back as if independent
    they may spread the paths too far, so they are scaled down until the intervals cover no more
    than they should. What the intervals then lack is the misfit.
    """
    lead, (firsts, origins, stops) = model.members[0], windows
    future, scale = data.windows(origins, stops), lead.frame.columns
    targets = lead.targets(*data.windows(firsts, origins).followed_by(future.blanked()))
    truth, rng, begun = scale.standardise(future.values), np.random.default_rng(seed), []
    for own, share in zip(model.members, model.shares, strict=True):
        normal = Normal(rng, max(1, round(_N_PATHS * share)))
        last = Posterior(own.member, targets.lattice, targets.origins + 1).last()
        begun.append((own.member, starts(*last, normal), normal))
    for kick in _KICKS if lead.member.kick else (0.0,):
        samples = np.concatenate(
            [simulate(replace(own, kick=kick), targets, x, normal)[1] for own, x, normal in begun]
        )
        lack = _lack(samples, truth)
        if np.sum(lack < 0) <= _AIM * np.sum(~np.isnan(lack)):
            break
    lack += _sampling_variance(truth - samples.mean(0), future.position + 1, stops[-1] - origins[0])
    return kick, _misfit(lack, targets, horizon)


def _sampling_variance(errors: Array, leads: Array, n_rows: int) -> Array:
    """The variance to add for having seen only ``n_rows`` of errors, which persist.

    From n independent ones, Student's intervals are those of about 1 + 4 / n times their variance.
    """
    errors, octaves, added = np.nan_to_num(errors), _octaves(leads), np.empty(errors.shape)
    for rows in (octaves == i for i in np.unique(octaves)):
        own = errors[rows]
        squares = np.sum(own**2, axis=0) + 1e-12
        alike = (np.sum(own[1:] * own[:-1], axis=0) / squares).clip(0, 0.99)
        lasting = np.minimum(leads[rows].mean(), (1 + alike) / (1 - alike))
        added[rows] = 4 * lasting / n_rows * squares / len(own)
    return added


def _octaves(leads: Array) -> Array:
    return np.log2(leads.clip(1) + 0.5).astype(int)


def _lack(samples: Array, truth: Array) -> Array:
    """The variance that each interval needs in addition, to just reach the truth."""
    levels = [(1 - _LEVEL) / 2, 0.5, (1 + _LEVEL) / 2]
    low, centre, high = np.quantile(samples, levels, axis=0, method="weibull")
    side = np.where(truth < centre, centre - low, high - centre)
    return ((truth - centre) ** 2 - side**2) / ndtri(levels[-1]) ** 2


def _misfit(lack: Array, targets: Targets, horizon: int) -> Array:
    """For each whole lead and column, from the lack in each octave of the leads."""
    leads, misfit = targets.leads, np.zeros((horizon + 1, lack.shape[1]))
    octaves = _octaves(leads)
    for j, own in enumerate(lack.T):
        seen = ~np.isnan(own)
        if groups := [seen & (octaves == i) for i in np.unique(octaves[seen])]:
            needed = np.sqrt([max(0, np.quantile(own[rows], _AIM)) for rows in groups])
            misfit[:, j] = np.interp(
                np.arange(horizon + 1), [leads[rows].mean() for rows in groups], needed
            )
    return misfit
