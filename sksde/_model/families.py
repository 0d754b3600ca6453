"""Distributions of one column's values around their predictor ``η = h(x)``, other than Gaussian.

The smoother sees each value as a Gaussian site, ``site ~ N(η, factor² noise + extra)``, which is
renewed from the posterior of ``η``. Predictors, noise variances and values are in standard units.
A family that is ``logarithmic`` has the log of its mean as the predictor, and logs as its values.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import special, stats

from .._numerics.arrays import Array
from .._numerics.normal import normal_log_density, normal_nodes

ZERO_COUNT = 0.4  # stands for a count of zero under the logarithm, and rounds back to it
_FREEDOM = 4.0  # of Student's t


class Site(NamedTuple):
    value: Array
    factor: Array | float = 1.0
    extra: Array | float = 0.0


class Marginal(NamedTuple):
    """A Gaussian belief about each predictor."""

    mean: Array
    variance: Array

    def nodes(self) -> tuple[Array, Array]:
        """Points along a new first axis, and their weights."""
        points, weights = normal_nodes()
        return self.mean + np.multiply.outer(points, np.sqrt(self.variance)), weights

    def without(self, value: Array, variance: Array) -> Marginal:
        """The cavity: the belief before a site with this value and variance was counted."""
        share = (1 - self.variance / variance).clip(1e-9)
        return Marginal(value + (self.mean - value) / share, self.variance / share)


@dataclass(frozen=True, kw_only=True)
class Family:
    logarithmic: bool = False
    centre: float = 0.0  # from standard units to the user's, or to their logarithm
    scale: float = 1.0
    # If positive, it is the mean that is Gaussian, and the predictor is its linearised logarithm,
    # which goes on straight under this value.
    floor: float = 0.0

    has_noise = True  # whether it has a variance to estimate

    def in_units(self, centre: float, scale: float) -> Family:
        return replace(self, centre=centre, scale=scale)

    def restore(self, standard: Array) -> Array:
        linear = self.centre + self.scale * standard
        return np.exp(np.minimum(linear, 300)) if self.logarithmic else linear

    def nodes(self, belief: Marginal) -> tuple[Array, Array]:
        """Predictors that stand for a belief, and their weights."""
        eta, weights = belief.nodes()
        if not self.floor:
            return eta, weights
        slope = np.maximum(self.restore(belief.mean), self.floor)
        means = slope * (1 + self.centre + self.scale * eta - np.log(slope))
        return (np.log(means.clip(1e-9 * self.floor)) - self.centre) / self.scale, weights

    def user_noise(self, noise: float) -> float:
        return self.scale * noise**0.5

    def first_site(self, y: Array) -> Site:
        return Site(y)

    def site(self, y: Array, posterior: Marginal, cavity: Marginal, noise: float) -> Site:
        raise NotImplementedError

    def log_density(self, y: Array, belief: Marginal, near: Marginal, noise: float) -> Array:
        """Of the user's values under a belief. ``near`` is about that belief given the values."""
        eta, weights = near.nodes()
        ratio = normal_log_density(eta, *belief) - normal_log_density(eta, *near)
        return special.logsumexp(self._log_density(y, eta, noise) + ratio, 0, weights[:, None])

    def _log_density(self, y: Array, eta: Array, noise: float) -> Array:
        raise NotImplementedError

    def cdf(self, y: Array, belief: Marginal, noise: float) -> Array:
        """The chance of a lower value, and half that of the same one."""
        eta, weights = belief.nodes()
        return weights @ self._cdf(y, eta, noise)

    def _cdf(self, y: Array, eta: Array, noise: float) -> Array:
        raise NotImplementedError

    def sample(self, eta: Array, noise: Array, rng: np.random.Generator) -> Array:
        """In the user's units."""
        raise NotImplementedError

    def moments(self, eta: Array, noise: Array) -> tuple[Array, Array]:
        """The mean and variance of those samples."""
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class Normal(Family):
    """Gaussian or log-normal noise. A value at a limit means "at or past it"."""

    low: float = -np.inf  # in the user's units
    high: float = np.inf

    def _censoring(self, y: Array) -> tuple[Array, Array]:
        """Which side of its limit each value is on, or zero; and the value held to the limits."""
        limits = np.array([self.low, self.high])
        if self.logarithmic:
            limits = np.log(limits, where=limits > 0, out=np.full(2, -np.inf))
        low, high = (limits - self.centre) / self.scale
        return 1.0 * (y >= high - 1e-9) - (y <= low + 1e-9), y.clip(low, high)

    def site(self, y: Array, posterior: Marginal, cavity: Marginal, noise: float) -> Site:
        """Expectation propagation: it gives ``η + noise`` the moments of a truncated Gaussian."""
        side, y = self._censoring(y)
        spread = np.sqrt(cavity.variance + noise)
        z = (side * (cavity.mean - y) / spread).clip(-1e3, 6)
        hazard = np.sqrt(2 / np.pi) / special.erfcx(-z / np.sqrt(2))
        value = np.where(side, cavity.mean + side * spread / (z + hazard), y)
        return Site(value, 1.0, side**2 * spread**2 * (1 / (hazard * (z + hazard)) - 1).clip(0))

    def log_density(self, y: Array, belief: Marginal, near: Marginal, noise: float) -> Array:
        (side, y), variance = self._censoring(y), belief.variance + noise
        stretch = np.log(self.scale) + self.logarithmic * (self.centre + self.scale * y)
        past = special.log_ndtr(side * (belief.mean - y) / np.sqrt(variance))
        return np.where(side, past, normal_log_density(y, belief.mean, variance) - stretch)

    def cdf(self, y: Array, belief: Marginal, noise: float) -> Array:
        side, y = self._censoring(y)
        below = special.ndtr((y - belief.mean) / np.sqrt(belief.variance + noise))
        return np.where(side, (below + (side > 0)) / 2, below)

    def sample(self, eta: Array, noise: Array, rng: np.random.Generator) -> Array:
        return self._observed(eta + np.sqrt(noise) * rng.standard_normal(eta.shape))

    def moments(self, eta: Array, noise: Array) -> tuple[Array, Array]:
        points, weights = Marginal(eta, np.broadcast_to(noise, eta.shape)).nodes()
        mean = np.tensordot(weights, values := self._observed(points), 1)
        return mean, np.tensordot(weights, (values - mean) ** 2, 1)

    def _observed(self, standard: Array) -> Array:
        return self.restore(standard).clip(self.low, self.high)


@dataclass(frozen=True, kw_only=True)
class StudentT(Family):
    """With four degrees of freedom. The noise variance is the square of its scale."""

    def site(self, y: Array, posterior: Marginal, cavity: Marginal, noise: float) -> Site:
        squares = ((y - posterior.mean) ** 2 + posterior.variance) / noise
        return Site(y, np.sqrt((_FREEDOM + squares) / (_FREEDOM + 1)))

    def _log_density(self, y: Array, eta: Array, noise: float) -> Array:
        return stats.t.logpdf(y, _FREEDOM, eta, np.sqrt(noise)) - np.log(self.scale)

    def _cdf(self, y: Array, eta: Array, noise: float) -> Array:
        return special.stdtr(_FREEDOM, (y - eta) / np.sqrt(noise))

    def sample(self, eta: Array, noise: Array, rng: np.random.Generator) -> Array:
        return self.restore(eta + np.sqrt(noise) * rng.standard_t(_FREEDOM, eta.shape))

    def moments(self, eta: Array, noise: Array) -> tuple[Array, Array]:
        return self.restore(eta), self.scale**2 * noise * _FREEDOM / (_FREEDOM - 2) + 0 * eta


@dataclass(frozen=True, kw_only=True)
class Counts(Family):
    """Negative binomial, of variance ``μ + noise μ²``, or without ``has_noise`` Poisson."""

    has_noise: bool = True

    def _mean(self, eta: Array) -> Array:
        """A state that is its own mean may dip under zero, where the mean levels off."""
        mean = self.restore(eta)
        return mean.clip(1e-12, 1e15) if self.logarithmic else _levelled(mean)

    def _counts(self, y: Array) -> Array:
        return self.restore(y).round()

    def user_noise(self, noise: float) -> float:
        return self.has_noise * noise**0.5

    def first_site(self, y: Array) -> Site:
        mean = np.maximum(self._counts(y), 1)
        slope = self.scale * (mean if self.logarithmic else 1)
        return Site(y, mean / slope, mean / slope**2)

    def site(self, y: Array, posterior: Marginal, cavity: Marginal, noise: float) -> Site:
        """The regression of the count on the predictor, over the posterior: the mode is biased."""
        eta, weights = Marginal(posterior.mean, posterior.variance.clip(1e-12)).nodes()
        means = self._mean(eta)
        mean, away = weights @ means, eta - posterior.mean
        slope = weights @ (means * away) / (weights @ away**2)
        slope = slope.clip(1e-3 * self.scale * (mean if self.logarithmic else 1))
        value = posterior.mean + (self._counts(y) - mean) / slope
        return Site(value, mean / slope, mean / slope**2)

    def _distribution(self, eta: Array, noise: float) -> tuple[stats.rv_discrete, tuple]:
        mean = self._mean(eta)
        if not self.has_noise:
            return stats.poisson, (mean,)
        return stats.nbinom, (1 / noise, 1 / (1 + noise * mean + 1e-15))

    def _log_density(self, y: Array, eta: Array, noise: float) -> Array:
        """In a form that keeps its digits as the dispersion goes to zero."""
        counts, mean = self._counts(y), self._mean(eta)
        if not self.has_noise:
            return counts * np.log(mean) - mean - special.gammaln(counts + 1)
        ways = -special.betaln(counts + 1, 1 / noise) - np.log(counts + 1 / noise)
        return ways + counts * np.log(noise * mean) - (counts + 1 / noise) * np.log1p(noise * mean)

    def _cdf(self, y: Array, eta: Array, noise: float) -> Array:
        (distribution, parameters), counts = self._distribution(eta, noise), self._counts(y)
        return distribution.cdf(counts, *parameters) - distribution.pmf(counts, *parameters) / 2

    def sample(self, eta: Array, noise: Array, rng: np.random.Generator) -> Array:
        mean = self._mean(eta)
        mean = rng.gamma(1 / noise, noise * mean) if self.has_noise else mean
        return rng.poisson(mean.clip(max=1e18)).astype(float)

    def moments(self, eta: Array, noise: Array) -> tuple[Array, Array]:
        mean = self._mean(eta)
        return mean, mean + self.has_noise * noise * mean**2


def _levelled(mean: Array) -> Array:
    """``(mean + hypot(mean, 0.01)) / 2``, without cancelling far below zero."""
    larger = (np.abs(mean) + np.hypot(mean, 0.01)) / 2
    return np.where(mean > 0, larger, 0.005**2 / larger)
