"""The Kalman filter of a linearised model: one-step errors, and the information in parameters."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from .._model.families import Marginal
from .._numerics import blocks
from .._numerics.arrays import Array
from .._numerics.blocks import apply, multiply, previous, sandwich, transpose
from .smoothing import Smoothed


@dataclass(frozen=True)
class Whitener:
    """The linear map from a change in the model's mean to standardised one-step errors.

    If the columns of ``z`` are the whitened effects of some parameters, ``zᵀz`` is their
    Gauss–Newton information, with the states integrated out.
    """

    transition: Array  # (nodes, states, states) from the error at the node before
    inlet: Array  # (nodes, states, states) from a shift of the link
    outlet: Array  # (rows, columns, leading states) from the error to the standardised ones
    rows: Array | slice  # the nodes with an observation

    def __call__(self, inflow: Array) -> Array:
        """One row for each entry of the data. It overwrites the (nodes, states, k) ``inflow``."""
        transition, outlet = (
            own.astype(inflow.dtype, copy=False) for own in (self.transition, self.outlet)
        )
        errors = blocks.accumulate(transition, inflow)[self.rows, : outlet.shape[2]]
        return multiply(outlet, errors).reshape(-1, errors.shape[2])

    def restricted(self, states: Array) -> Whitener:
        """The map for one column, and the states that belong to it, cut off from the rest."""
        shown = states[states < self.outlet.shape[2]]
        own = np.sqrt((self.outlet[:, :, shown] ** 2).sum(1, keepdims=True))
        block = (slice(None), states[:, None], states)
        return Whitener(self.transition[block], self.inlet[block], own, self.rows)


class Filter:
    """The forward pass that the banded Cholesky factor of ``smoothed`` has already made."""

    def __init__(self, smoothed: Smoothed) -> None:
        self.smoothed = s = smoothed
        grid, links, measurements = s.grid, s.links, s.measurements
        precision = s.chain.forward_precisions()
        precision[:-1] -= sandwich(transpose(links.a[1:]), s.step_precision[1:])
        self.covariance = blocks.invert(precision)
        self._gain = transpose(measurements.weigh(measurements.observe(self.covariance)))

        flow = multiply(s.inverse_b, links.a)
        self._carried_gain = multiply(flow, previous(self._gain))
        transition, slope = flow.copy(order="K"), measurements.slope
        if slope is None:
            transition[:, :, : grid.values.shape[1]] -= self._carried_gain
        else:
            transition -= multiply(self._carried_gain, previous(slope))
        before = sandwich(links.a, previous(self.covariance)) + links.covariance
        self._predicted = measurements.observed_covariance(sandwich(s.inverse_b, before))

        self._rows = rows = slice(None) if len(grid.rows) == len(grid) else grid.rows
        self.counted = (grid.seen & ~links.flat)[rows]
        both = blocks.outer(self.counted, self.counted)
        spread = blocks.arrange((self._predicted + measurements.covariance)[rows]) * both
        blocks.diagonal(spread)[:] += ~self.counted
        self._variance, self._root = blocks.diagonal(spread), blocks.inverse_root(spread) * both
        outlet = self._root if slope is None else multiply(self._root, slope[rows])
        self.whitener = Whitener(transition, s.inverse_b, outlet, rows)

    def whiten(self, step_shifts: Array, data_shifts: Array | None = None) -> Array:
        """Whitened effect of shifts as in `Smoothed.respond`: (entries of the data, k)."""
        effects = self.whitener(self._inflow(step_shifts, data_shifts))
        if data_shifts is not None:
            effects += multiply(self._root, data_shifts[self._rows]).reshape(effects.shape)
        return effects

    def _inflow(self, step_shifts: Array, data_shifts: Array | None) -> Array:
        inflow = multiply(self.whitener.inlet, step_shifts)
        if data_shifts is not None:
            inflow[1:] -= multiply(self._carried_gain[1:], data_shifts[:-1])
        return inflow

    @cached_property
    def _errors(self) -> tuple[Array, Array]:
        """The trajectory less its one-step prediction, and the sites less theirs."""
        s = self.smoothed
        miss = s.measurements.miss[..., None]
        inflow = self._inflow(s.links.residual[..., None], miss)
        ahead = blocks.accumulate(self.whitener.transition, inflow)
        return ahead[..., 0], (miss + s.measurements.observe(ahead))[..., 0]

    @property
    def mean(self) -> Array:
        """Each node's state given the observations up to it."""
        ahead, surprise = self._errors
        return self.smoothed.around - ahead + apply(self._gain, surprise)

    @property
    def innovations(self) -> Array:
        """One-step errors as standard normal scores, at the grid's rows; NaN if there is none."""
        s, rows, surprise = self.smoothed, self._rows, self._errors[1][self._rows]
        scores = np.where(self.counted, surprise / np.sqrt(self._variance), np.nan)
        observation = s.model.observation
        for j, family in observation.families.items():
            at = self.counted[:, j], j
            mean = s.measurements.values[rows][at] - surprise[at]
            belief = Marginal(mean, blocks.diagonal(self._predicted)[rows][at])
            chance = family.cdf(s.grid.values[rows][at], belief, observation.noise.variances[j])
            scores[at] = ndtri(chance.clip(1e-15, 1 - 1e-15))
        return scores

    @property
    def log_densities(self) -> Array:
        """Log density of the values at each of the grid's rows, given the earlier ones."""
        counted, white = self.counted, apply(self._root, self._errors[1][self._rows])
        scales = np.log(blocks.diagonal(self._root), where=counted, out=np.zeros(counted.shape))
        ratios = np.broadcast_to(self.smoothed.log_ratios, len(self.covariance))[self._rows]
        return (scales - white**2 / 2 - counted * np.log(2 * np.pi) / 2).sum(1) + ratios
