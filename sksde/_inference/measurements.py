"""Each node's values as a linear Gaussian measurement of its state: ``miss ~ N(H δ, R)``."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from .._model.families import Marginal
from .._model.observation import Observation
from .._numerics import blocks
from .._numerics.arrays import Array
from .._numerics.blocks import multiply, outer, transpose
from .._numerics.normal import normal_log_density
from .trajectory import Sites, Trajectory

_EXACT = 1e-13  # the variance of a value with no noise


class Measurements:
    """An ``H`` that picks the leading states, and a diagonal ``R``, are never multiplied out."""

    def __init__(self, observation: Observation, trajectory: Trajectory) -> None:
        self.observation, self.grid = observation, (grid := trajectory.grid)
        self.n_states = trajectory.states.shape[1]
        self.predictor, slope = observation.readout.linearise(*trajectory.points())
        self.slope = None if slope is None else blocks.arrange(slope)
        self.sites = sites = trajectory.sites or self._first_sites()
        self.variances: Array = np.empty(grid.values.shape, order="F")
        self.variances[:] = observation.noise.variances.clip(_EXACT)
        if sites is not None:
            self.variances = self.variances * sites.factor**2 + sites.extra
        self.values = grid.values if sites is None else sites.value
        # A value in the tail is read as it stands, whatever its family.
        self.ordinary = grid.seen
        if (inflation := trajectory.inflation) is not None:
            self.variances += inflation.values
            self.ordinary = grid.seen & (inflation.values == 0)
            self.values = np.where(self.ordinary, self.values, grid.values)
        self.miss: Array = np.zeros_like(self.variances)
        np.subtract(self.values, self.predictor, out=self.miss, where=grid.seen)
        self.correlated = observation.noise.form == "full"

    @cached_property
    def covariance(self) -> Array:
        """``R``, in which a value that is missing is independent of the others."""
        covariance = blocks.zeros(*self.miss.shape)
        if self.correlated:
            scale = self.grid.seen * (1.0 if self.sites is None else self.sites.factor)
            covariance += outer(scale, scale) * self.observation.noise.matrix
        blocks.diagonal(covariance)[:] = self.variances
        return covariance

    @cached_property
    def precision(self) -> Array:
        """``R⁻¹`` for the values that are seen, or its diagonal unless they are correlated."""
        if self.correlated:
            return blocks.invert(self.covariance) * outer(self.grid.seen, self.grid.seen)
        return blocks.arrange(self.grid.seen / self.variances)

    @property
    def log_det(self) -> float:
        """Of ``2π R``, over the values that are seen."""
        logs = np.log(self.variances)
        if self.correlated:
            total = blocks.log_abs_det(self.covariance).sum() - logs[~self.grid.seen].sum()
        else:
            total = np.vdot(logs, self.grid.seen)
        return float(total + self.grid.counts.sum() * np.log(2 * np.pi))

    def weigh(self, stack: Array) -> Array:
        """``R⁻¹ @ stack``."""
        if self.correlated:
            return multiply(self.precision, stack)
        return self.precision[:, :, None] * stack

    def observe(self, stack: Array, nodes: Array | slice = slice(None)) -> Array:
        """``H @ stack``, for a stack that is given at ``nodes``."""
        if self.slope is None:
            return stack[:, : self.miss.shape[1]]
        return multiply(self.slope[nodes], stack)

    def observed_covariance(self, covariance: Array) -> Array:
        """``H covariance Hᵀ``."""
        return self.observe(transpose(self.observe(covariance)))

    def add_information(self, precision: Array) -> None:
        """Add ``Hᵀ R⁻¹ H`` to each node's precision."""
        size = self.miss.shape[1]
        if self.slope is not None:
            precision += multiply(transpose(self.slope), self.weigh(self.slope))
        elif self.correlated:
            precision[:, :size, :size] += self.precision
        else:
            blocks.diagonal(precision)[:, :size] += self.precision

    def force(self, miss: Array) -> Array:
        """``Hᵀ R⁻¹ @ miss``."""
        pull = self.weigh(miss)
        if self.slope is not None:
            return multiply(transpose(self.slope), pull)
        if pull.shape[1] == self.n_states:
            return pull
        force = np.zeros_like(pull, shape=(len(pull), self.n_states, pull.shape[2]))
        force[:, : pull.shape[1]] = pull
        return force

    def _first_sites(self) -> Sites | None:
        if not self.observation.families:
            return None
        values = self.grid.values
        sites = Sites(values.copy(), np.ones(values.shape), np.zeros(values.shape))
        for j, family in self.observation.families.items():
            seen = self.grid.seen[:, j]
            for whole, part in zip(sites, family.first_site(values[seen, j]), strict=True):
                whole[seen, j] = part
        return sites

    def renewed_sites(self, posterior: Marginal) -> Sites | None:
        """Given each predictor's posterior under the present ones."""
        if self.sites is None:
            return None
        sites, noise = Sites(*map(np.copy, self.sites)), self.observation.noise.variances
        for j, family in self.observation.families.items():
            at, own, cavity = self._beliefs(posterior, j)
            site = family.site(self.grid.values[at], own, cavity, noise[j])
            for whole, part in zip(sites, site, strict=True):
                whole[at] = part
        return sites

    def log_ratios(self, posterior: Marginal) -> Array:
        """What turns the log density of each node's sites into that of its values."""
        ratios, noise = np.zeros(len(self.miss)), self.observation.noise.variances
        for j, family in self.observation.families.items():
            at, own, cavity = self._beliefs(posterior, j)
            total = cavity.variance + self.variances[at]
            ratios[at[0]] += (
                family.log_density(self.grid.values[at], cavity, own, noise[j])
                - normal_log_density(self.values[at], cavity.mean, total)
                + np.log(family.scale)
            )
        return ratios

    def noise_slope(self, posterior: Marginal, j: int) -> float:
        """Of the log density of column ``j``'s own values, in the log of its noise variance."""
        at, own, cavity = self._beliefs(posterior, j)
        family, noise = self.observation.families[j], self.observation.noise.variances[j]
        above, below = (
            family.log_density(self.grid.values[at], cavity, own, noise * np.exp(step)).sum()
            for step in (0.01, -0.01)
        )
        return (above - below) / 0.02

    def _beliefs(self, posterior: Marginal, j: int) -> tuple[tuple, Marginal, Marginal]:
        """Where column ``j`` has sites, and their predictors' posteriors and cavities."""
        at = np.flatnonzero(self.ordinary[:, j]), j
        own = Marginal(posterior.mean[at], posterior.variance[at].clip(1e-14))
        return at, own, own.without(self.values[at], self.variances[at])
