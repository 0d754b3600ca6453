"""How the candidates of an average are weighed.

No candidate is the truth about real data, so a gain of Δ in the log evidence of n values counts as
``2 Δ / √n``. An equation's pull towards its centre is credible only once the data have returned
there many times, so the prior odds grow with their duration, in radians of their own rate. They
fall where the data end in a place that they never were before, since it would only extrapolate, and
rise where several runs follow one flow with hardly any diffusion. The constants minimise the
forecast loss on 350 business, natural and simulated series.

Hidden states are trained on forecasts, so they are weighed by forecasts too, with constants from
55 machines and signals.
"""

from __future__ import annotations

import math
from contextlib import suppress

import numpy as np

from .._model.scale import moments
from .._numerics.arrays import Array
from .._numerics.scoring_rules import crps
from .._numerics.sequences import Sequences
from .._prediction.predictive import Predictive
from .._prediction.trend import Evidence
from .hidden import HeldOut
from .methods import Outcome

_EVEN_DURATION = 25.0
_DETERMINED = 0.02  # variance that the diffusion adds over a run, under which runs confirm a flow
_AGAINST_VELOCITIES = 2.0  # a smooth trend looks like them, and they extrapolate it badly
_AGAINST_HIDDEN, _PER_SKILL = 1.0, 8.0
_N_PATHS, _CONTEXT, _N_SEASONS = 32, 20, 4
_N_ORIGINS = 16


def odds_of_equation(outcome: Outcome, data: Sequences, trend: Evidence) -> float:
    """Log odds against the trend, on the rows of ``data`` that the trend's evidence is of."""
    rows = np.zeros(len(data.times), bool)
    rows[trend.rows] = True
    sample = data.select(rows).without_empty()
    own = np.array([np.nan])
    with suppress(np.linalg.LinAlgError), np.errstate(invalid="ignore"):
        own = outcome.fitted.log_densities(sample)
    if np.isnan(own).any():  # an equation so stiff that rounding breaks its filter
        return -np.inf
    both = (own != 0) & (trend.log_densities != 0)
    gain = np.sum((own - trend.log_densities)[both]) + outcome.penalty * rows.mean()
    n_values = np.count_nonzero(~np.isnan(sample.values[both]))
    earlier, later = data.neighbours()
    gaps = (later - earlier) * outcome.units.rate
    duration = float(gaps.clip(max=max(1.0, 3 * float(np.median(gaps)))).sum())
    prior = 1.6 * math.log(duration / _EVEN_DURATION)
    prior -= _AGAINST_VELOCITIES * (outcome.model.layout.order - 1)
    prior -= _beyond(data) ** 2
    if len(data) > 1 and outcome.evidence:
        path = outcome.evidence.trajectory
        diffusion = outcome.model.diffusion(*path.some_points(100)).mean(0).max()
        wander = diffusion * duration / len(data) + 1e-12
        prior += float(np.clip(math.log(_DETERMINED / wander), 0, 4))
    return float(prior + 2 * gain / np.sqrt(n_values or 1))


def odds_of_hidden(
    held_out: HeldOut, rival: Predictive, data: Sequences, season: float, seed: int
) -> Array:
    """Log odds against the ``rival``: after a long context, and after a cold start.

    They grow with the log ratio of the two CRPS, and with the root of the number of forecasts that
    would cover the held-out rows without overlap. ``season`` is the rival's longest, or zero.
    """
    firsts, origins, stops = held_out.windows.at_most(_N_ORIGINS)
    future, begin = data.windows(origins, stops), data.offsets[data.owner[origins]]
    length, (earlier, later) = future.lengths.mean(), data.neighbours()
    n_apart = np.sum(np.minimum(stops, np.append(origins[1:], stops[-1])) - origins) / length
    n_recent = int(max(_CONTEXT, length / 2, _N_SEASONS * season / np.mean(later - earlier)))

    def loss(model: Predictive, starts: Array) -> Array:
        start = model.condition(data.windows(np.maximum(starts, begin), origins))
        draws = model.sample(start, future.blanked(), _N_PATHS, seed)
        return np.nansum(crps(draws.samples, future.values), axis=0)

    def gain(own: Array, other: Array) -> float:
        both = (own > 0) & (other > 0)
        return np.log(other[both] / own[both]).sum() / max(1, both.sum())

    warm = gain(loss(held_out.model, firsts), loss(rival, origins - n_recent))
    cold = gain(loss(held_out.model, origins - 1), loss(rival, origins - 1))
    against = _AGAINST_HIDDEN + (0 if data.controls.size else _beyond(data) ** 2)
    return _PER_SKILL * np.sqrt(n_apart) * np.array([warm, cold]) - against


def _beyond(data: Sequences) -> float:
    """How far the sequences end outside the range of their first three quarters, up to 3 std.

    The middle one of the last three values counts, so that a gross error does not.
    """
    values = data.held_values()
    early = values[data.position < 0.75 * data.lengths[data.owner]]
    last = np.maximum(data.offsets[1:] - np.arange(1, 4)[:, None], data.offsets[:-1])
    ends = np.median(values[last], 0)
    past = np.maximum(ends - np.fmax.reduce(early), np.fmin.reduce(early) - ends)
    return float(np.nan_to_num(1.5 * past / moments(values)[1]).clip(0, 3).max(1).mean())
