"""The Kalman filter of a linearised model: one-step errors, and the information in parameters."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._numerics import blocks
from .._numerics.arrays import Array
from .._numerics.blocks import apply, multiply, sandwich, transpose
from .smoothing import Smoothed


@dataclass(frozen=True)
class Whitener:
    """The linear map from a change in the model's mean to standardised one-step errors.

    If the columns of ``z`` are the whitened effects of some parameters, ``zᵀz`` is their
    Gauss–Newton information, with the states integrated out.
    """

    transition: Array  # (nodes, states, states) from the error at the node before
    inlet: Array  # (nodes, states, states) from a shift of the link before
    root: Array  # (rows, observed, observed) inverse root of the one-step covariance
    rows: Array | slice  # the nodes with an observation

    def propagate(self, inflow: Array) -> Array:
        """Errors of the predicted observations. It overwrites the (nodes, states, columns)."""
        return blocks.accumulate(self.transition, inflow)[self.rows, : self.root.shape[1]]

    def whiten(self, errors: Array) -> Array:
        return multiply(self.root, errors).reshape(-1, errors.shape[2])

    def restricted(self, states: Array) -> Whitener:
        """The map for one observed state (the first) and its hidden ones, cut off from the rest."""
        own = np.sqrt((self.root[:, :, states[0]] ** 2).sum(1))[:, None, None]
        block = (slice(None), states[:, None], states)
        return Whitener(self.transition[block], self.inlet[block], own, self.rows)


class Filter:
    """The forward pass that the banded Cholesky factor of ``smoothed`` has already made."""

    def __init__(self, smoothed: Smoothed) -> None:
        self.smoothed = s = smoothed
        n, size = s.around.shape
        observed, grid = s.n_observed, s.grid
        precision = s.chain.forward_precisions()
        precision[:-1] -= sandwich(transpose(s.a), s.step_precision)
        covariance = blocks.invert(precision)
        self._gain = covariance[:, :, :observed] * s.weight[:, None, :observed]

        inlet, transition, predicted = (blocks.identity(n, size) for _ in range(3))
        inlet[1:] = s.inverse_b * grid.linked[:, None, None]
        inlet[0] = transition[0] = 0
        self._flow = multiply(inlet[1:], s.a)
        transition[1:] = self._flow
        transition[1:, :, :observed] -= multiply(self._flow, self._gain[:-1])
        predicted[1:] = sandwich(inlet[1:], sandwich(s.a, covariance[:-1]) + s.step_covariance)

        self._counted = grid.seen & ~grid.first[:, None]
        rows = slice(None) if len(grid.rows) == n else grid.rows
        counted = self._counted[rows]
        both = blocks.outer(counted, counted)
        spread = blocks.arrange(predicted[rows, :observed, :observed]) * both
        blocks.diagonal(spread)[:] += s.noise
        self._variance = blocks.diagonal(spread)
        self.whitener = Whitener(transition, inlet, blocks.inverse_root(spread) * both, rows)

    def whiten(self, step_shifts: Array, data_shifts: Array | None = None) -> Array:
        """Whitened effect of shifts to the increments, and to the observations' means.

        They are (links, states, columns) and (nodes, observed, columns). The result has one row
        per entry of the data, and those columns.
        """
        errors = self.whitener.propagate(self._inflow(step_shifts, data_shifts))
        if data_shifts is not None:
            errors = errors + data_shifts[self.whitener.rows]
        return self.whitener.whiten(errors)

    def _inflow(self, step_shifts: Array, data_shifts: Array | None) -> Array:
        inflow = np.zeros((len(step_shifts) + 1, *step_shifts.shape[1:]))
        inflow[1:] = multiply(self.whitener.inlet[1:], step_shifts)
        if data_shifts is not None:
            inflow[1:] -= multiply(multiply(self._flow, self._gain[:-1]), data_shifts[:-1])
        return inflow

    @cached_property
    def _errors(self) -> tuple[Array, Array]:
        """The trajectory less its one-step prediction, and the observations less theirs."""
        s = self.smoothed
        miss = s.miss[:, : s.n_observed]
        inflow = self._inflow(s.residual[..., None], miss[..., None])
        inflow[..., 0] -= s.start_miss * (s.start_weight > 0)
        ahead = blocks.accumulate(self.whitener.transition, inflow)[..., 0]
        return ahead, miss + ahead[:, : s.n_observed]

    @property
    def mean(self) -> Array:
        """Each node's state given the observations up to it."""
        ahead, surprise = self._errors
        return self.smoothed.around - ahead + apply(self._gain, surprise)

    @property
    def innovations(self) -> Array:
        """One-step errors in standard deviations, at the grid's rows; NaN where there is none."""
        rows = self.whitener.rows
        return np.where(
            self._counted[rows], self._errors[1][rows] / np.sqrt(self._variance), np.nan
        )

    @property
    def log_densities(self) -> Array:
        """Log density of the observations at each of the grid's rows, given the earlier ones."""
        root, rows = self.whitener.root, self.whitener.rows
        counted, white = self._counted[rows], apply(root, self._errors[1][rows])
        scales = np.log(blocks.diagonal(root), where=counted, out=np.zeros(counted.shape))
        return (scales - white**2 / 2 - counted * np.log(2 * np.pi) / 2).sum(1)
