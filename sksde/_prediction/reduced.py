"""A model of a few variables, as one of all the columns that follow from them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np

from .._model.reduction import Reduction
from .._numerics.arrays import Array
from .._numerics.sequences import Sequences
from .equation import Equation
from .fitted import Fitted
from .predictive import Belief, Draws, Moments, Predictive, Simulator, Weights

_N_DRAWS = 128  # for the correlations between the variables


class Latest(NamedTuple):
    """The last departure that is known in each column, and its time. Each (..., columns)."""

    values: Array
    times: Array


class ReducedBelief(NamedTuple):
    inner: Belief
    latest: Latest


@dataclass(frozen=True)
class Reduced:
    inner: Predictive
    reduction: Reduction

    @property
    def equation(self) -> Equation:
        equation = cast(Fitted, self.inner).equation
        return replace(equation, units=self.reduction.in_columns(equation.units))

    @property
    def order(self) -> int:
        return cast(Simulator, self.inner).order

    @property
    def noise(self) -> Array:
        reduction = self.reduction
        shared = self.inner.noise**2 @ reduction.scale.loading**2
        return np.sqrt(shared + reduction.variance * (1 - reduction.lasting))

    def condition(self, data: Sequences, since: ReducedBelief | None = None) -> ReducedBelief:
        inner = self.inner.condition(self.reduction.variables(data), since and since.inner)
        last = data.offsets[1:] - 1
        latest = self._latest(data, since and since.latest)
        return ReducedBelief(inner, Latest(latest.values[last], latest.times[last]))

    def belief_at(self, x: Array, velocity: Array | None, rows: Sequences) -> ReducedBelief:
        scale, simulator = self.reduction.scale, cast(Simulator, self.inner)
        velocity = None if velocity is None else velocity[:, scale.kept]
        inner = simulator.belief_at(scale.standardise(x), velocity, self.reduction.variables(rows))
        return ReducedBelief(inner, self._latest(replace(rows, values=x)))

    def sample(self, start: ReducedBelief, future: Sequences, n_paths: int, seed: int) -> Draws:
        draws = self.inner.sample(start.inner, self.reduction.variables(future), n_paths, seed)
        return self._expanded(draws, future, Latest(*(a[future.owner] for a in start.latest)), seed)

    def moments(self, start: ReducedBelief, future: Sequences, n_paths: int, seed: int) -> Moments:
        few = self.reduction.variables(future)
        mean, std = self.inner.moments(start.inner, few, n_paths, seed)
        draws = self.inner.sample(start.inner, few, _N_DRAWS, seed).samples if self._mixes else None
        latest = Latest(*(part[future.owner] for part in start.latest))
        kept = self.reduction.correlation(future.times[:, None] - latest.times)
        variance = self._variance(std, draws) + self.reduction.variance * (1 - kept**2)
        return Moments(self.reduction.scale.linear(mean) + kept * latest.values, np.sqrt(variance))

    def smooth(self, data: Sequences, *, noisy: bool = False) -> Moments:
        reduction, few = self.reduction, self.reduction.variables(data)
        (mean, std), draws = self.inner.smooth(few, noisy=noisy), None
        if self._mixes:
            nothing = few.select(np.zeros(len(few.times), bool))
            draws = self.inner.sample_given(few, nothing, _N_DRAWS, 0)[noisy]
        latest = self._latest(data)
        kept = reduction.correlation(data.times[:, None] - latest.times)
        own = reduction.variance * ((1 if noisy else reduction.lasting) - kept**2)
        variance = self._variance(std, draws) + own.clip(0)
        return Moments(reduction.scale.linear(mean) + kept * latest.values, np.sqrt(variance))

    def sample_given(self, data: Sequences, future: Sequences, n_paths: int, seed: int) -> Draws:
        variables = self.reduction.variables
        draws = self.inner.sample_given(variables(data), variables(future), n_paths, seed)
        both, is_future = data.followed_by(future.blanked())
        places = np.argsort(is_future, kind="stable")
        in_time = Draws(*(part[:, np.argsort(places)] for part in draws))
        return Draws(
            *(a[:, places] for a in self._expanded(in_time, both, self._latest(both), seed))
        )

    def log_densities(self, data: Sequences) -> Array:
        densities, variance = (
            self.inner.log_densities(self.reduction.variables(data)),
            self.reduction.variance,
        )
        errors, shares = self._innovations(data)
        terms = -(errors**2 + np.log(2 * np.pi * shares * variance.clip(1e-300))) / 2
        # The departures lack the dimensions that the variables have taken.
        return densities + np.nansum(terms, 1) * (
            1 - len(self.reduction.scale.kept) / len(variance)
        )

    def residuals(self, data: Sequences) -> Array:
        """Those of the variables in their own columns, and of the departures in the others."""
        errors = self._innovations(data)[0]
        errors[:, self.reduction.scale.kept] = self.inner.residuals(self.reduction.variables(data))
        return np.where(np.isnan(data.values), np.nan, errors)

    def weights(self, data: Sequences) -> Weights:
        """A column counts no more than any variable that it is made of."""
        scale, missing = self.reduction.scale, np.isnan(data.values)
        values, steps = (
            np.fmin.reduce(np.where(scale.loading != 0, part[..., None], 1), 1, initial=1)
            for part in self.inner.weights(self.reduction.variables(data))
        )
        values *= ~np.isnan(scale.screened(data.values))
        return Weights(np.where(missing, np.nan, values), np.where(missing, np.nan, steps))

    @property
    def _mixes(self) -> bool:
        return bool((np.count_nonzero(self.reduction.scale.loading, axis=0) > 1).any())

    def _variance(self, std: Array, draws: Array | None) -> Array:
        """Of the columns, from the variables' ``std`` and their correlations in ``draws``."""
        scale = self.reduction.scale
        if draws is None:
            return std**2 @ scale.loading**2
        draws = (draws - draws.mean(0)) * (std / draws.std(0).clip(1e-300))
        return scale.std(np.einsum("pni,pnj->nij", draws, draws) / len(draws)) ** 2

    def _latest(self, data: Sequences, before: Latest | None = None) -> Latest:
        """At each row. With none known it is zero, and as good as endlessly long ago."""
        departures = self.reduction.scale.departures(data.values)
        times = np.where(np.isnan(departures), np.nan, data.times[:, None])
        held = (replace(data, values=part).held_values() for part in (departures, times))
        earlier = np.array([0, -1e300]) if before is None else np.array(before)[:, data.owner]
        return Latest(*(np.where(np.isnan(a), b, a) for a, b in zip(held, earlier, strict=True)))

    def _innovations(self, data: Sequences) -> tuple[Array, Array]:
        """Standardised one-step errors of the departures, and their shares of the variance."""
        reduction, (values, times) = self.reduction, (np.roll(a, 1, 0) for a in self._latest(data))
        kept = reduction.correlation((data.times[:, None] - times).clip(0))
        shares = (1 - kept**2).clip(1e-6)
        errors = reduction.scale.departures(data.values) - kept * values
        errors[data.position == 0] = np.nan
        variance = np.where(reduction.variance > 0, reduction.variance, np.nan)
        return errors / np.sqrt(shares * variance), shares

    def _expanded(self, draws: Draws, rows: Sequences, latest: Latest, seed: int) -> Draws:
        reduction, ages = self.reduction, rows.times[:, None] - latest.times
        paths, samples = (
            reduction.scale.linear(part) + reduction.correlation(ages) * latest.values
            for part in draws
        )
        if reduction.variance.any():
            rng, lasting = np.random.default_rng([seed, 4]), reduction.lasting
            slow = _ornstein_uhlenbeck(rows, reduction.fading, len(paths), rng)
            slow *= np.sqrt(
                reduction.variance * (lasting - reduction.correlation(ages) ** 2).clip(0)
            )
            paths += slow
            samples += slow
            samples += np.sqrt(reduction.variance * (1 - lasting)) * rng.standard_normal(slow.shape)
        return Draws(paths, samples)


def _ornstein_uhlenbeck(rows: Sequences, rates: Array, n: int, rng: np.random.Generator) -> Array:
    """Stationary paths of unit variance, (n, rows, rates)."""
    paths, position = rng.standard_normal((n, len(rows.times), len(rates))), rows.position
    order = np.argsort(position, kind="stable")
    for now in np.split(order, np.cumsum(np.bincount(position))[:-1])[1:]:
        kept = np.exp(-rates * (rows.times[now] - rows.times[now - 1])[:, None])
        paths[:, now] = kept * paths[:, now - 1] + np.sqrt(1 - kept**2) * paths[:, now]
    return paths
