"""Filtering and smoothing for an autoregression on a memory.

A value on a node fixes the states exactly, so their covariance is singular and has no place in the
banded chain. These recursions never invert it (de Jong's smoother). The state after node ``k`` is
``(y[k], y[k - 1], x[k + 1])``, in which a row between the two nodes is linear. Kernels are averaged
over the uncertain states in closed form.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from .._model.memory import Extent, Member, inputs_of
from .._numerics.arrays import Array
from .._numerics.blocks import diagonal, symmetric_root, transpose
from .._numerics.lattice import Lattice

_BLOCK = 4_000_000  # numbers kept for the windows that are filtered side by side
_WIDEST = 2.0  # variance of a column that has been lost track of: two independent draws differ so


class Windows(NamedTuple):
    """Stretches of nodes side by side, (nodes, windows, ...). Short ones are padded in front."""

    node: Array
    starting: Array  # true in the padding and at the first node
    own: Array  # the nodes that a window answers for
    values: Array
    controls: Array
    shares: Array
    counts: Array


def windows_of(
    lattice: Lattice, firsts: Array, stops: Array, reach: int, width: int
) -> Iterator[Windows]:
    """Cover the nodes ``firsts[i]:stops[i]``, in windows that overlap by ``reach``."""
    length = max(4 * reach, 256)
    pieces = -((firsts - stops) // length)
    owner = np.repeat(np.arange(len(firsts)), pieces)
    ends = stops[owner] - length * (np.cumsum(pieces)[owner] - 1 - np.arange(len(owner)))
    begins = np.maximum(ends - length - reach, firsts[owner])
    afters = np.minimum(ends + reach, stops[owner])
    order = np.argsort(begins - afters, kind="stable")
    while len(order):
        longest = (afters - begins)[order[0]]
        group, order = np.split(order, [max(1, _BLOCK // (longest * width))])
        node = afters[group] + np.arange(-longest, 0)[:, None]
        running = node >= begins[group]
        own = running & (node >= ends[group] - length) & (node < ends[group])
        node = np.maximum(node, begins[group])
        values = np.where(running[..., None], lattice.nodes.values[node], np.nan)
        parts = lattice.nodes.controls, lattice.shares, lattice.counts
        yield Windows(node, node == begins[group], own, values, *(part[node] for part in parts))


class Smoothed(NamedTuple):
    """Each (nodes, windows, ...)."""

    mean: Array  # of the leading states
    variance: Array
    error: Array  # the precision of all the values, times their distances from the prior mean


class Filtered:
    """One pass forward. It keeps the moments of the ``n_kept`` leading states before each node."""

    def __init__(self, member: Member, windows: Windows, n_kept: int) -> None:
        self.member, self.windows = member, windows
        (bank, intake, _), (length, size, p) = member.mean.memory.matrices, windows.values.shape
        n, seen = 2 * p + len(bank), ~np.isnan(windows.values)
        self.intake = np.vstack([np.eye(2 * p, p), intake])
        self.carry = block_diag(np.eye(2 * p, k=-p), bank)
        # The columns before the first node are unknown, as the memory is.
        self.start = (
            np.append(np.zeros(2 * p), member.start[0]),
            block_diag(np.eye(2 * p), member.start[1]),
        )
        # A missing value becomes one that reads no state.
        shares = (windows.shares * seen, (1 - windows.shares) * seen)
        self.readouts = np.concatenate([own[..., None] * np.eye(p) for own in shares], axis=-1)
        self.noise = np.where(seen, member.row_noise(windows.shares) / windows.counts.clip(1), 1)

        self.means, self.covariances = (
            np.empty((length, size, n_kept)),
            np.empty((length, size, n_kept, n)),
        )
        self.slopes, self.gains = np.zeros((length, size, p, n)), np.empty((length, size, n, p))
        self.innovations, self.precisions = np.empty((2, length, size, p, p))
        self.errors, self.fading = np.nan_to_num(windows.values), np.ones((length, size, 1, 1))
        extent = Extent.of(windows.values, windows.controls, np.zeros(1, int))
        low, high = (side[0] for side in member.extent.bounds(member.mean, extent))
        x, covariance = np.zeros((size, n)), np.zeros((size, n, n))
        for k, starting in enumerate(windows.starting):
            if starting.any():
                x[starting], covariance[starting] = self.start
            x, covariance = self._predict(k, x, covariance, low, high)
            self.means[k], self.covariances[k] = x[:, :n_kept], covariance[:, :n_kept]
            x, covariance = self._correct(k, x, covariance)
        self.last_mean, self.last_covariance = x, covariance

    def _predict(
        self, k: int, x: Array, covariance: Array, low: Array, high: Array
    ) -> tuple[Array, Array]:
        model, p = self.member.mean, low.shape[1]
        inputs = inputs_of(x[:, 2 * p :], self.windows.controls[k])
        y, self.slopes[k, ..., 2 * p :], missed = model.moments(
            inputs, covariance[:, 2 * p :, 2 * p :]
        )
        y, self.innovations[k] = (
            np.minimum(np.maximum(y, low), high),
            self.member.innovation + missed,
        )
        jacobian = self._jacobian(k)
        covariance = jacobian @ covariance @ transpose(jacobian)
        widest = diagonal(covariance[:, :p, :p]).max(1)
        if widest.max() > _WIDEST and not model.is_safe:
            self.fading[k, :, 0, 0] = np.sqrt(_WIDEST / widest.clip(_WIDEST))
            covariance *= self.fading[k] ** 2
        covariance += self.intake @ self.innovations[k] @ self.intake.T
        return np.concatenate([y, x[:, :p], model.advance(inputs, y)], axis=1), covariance

    def _correct(self, k: int, x: Array, covariance: Array) -> tuple[Array, Array]:
        readout, p = self.readouts[k], self.errors.shape[-1]
        across = readout @ covariance[:, : 2 * p]
        total = across[..., : 2 * p] @ transpose(readout)
        diagonal(total)[:] += self.noise[k]
        self.precisions[k] = 1 / total if p == 1 else np.linalg.inv(total)
        gain = self.gains[k] = transpose(across) @ self.precisions[k]
        self.errors[k] -= (readout @ x[:, : 2 * p, None])[..., 0]
        covariance -= gain * across if p == 1 else gain @ across
        return x + (gain @ self.errors[k, ..., None])[..., 0], (
            covariance + transpose(covariance)
        ) / 2

    def _jacobian(self, k: int) -> Array:
        return self.fading[k] * (self.carry + self.intake @ self.slopes[k])

    def _backward(self, errors: Array) -> Iterator[tuple[int, Array, Array]]:
        """For ``errors`` of (nodes, windows, columns, sets): gradients in values and in states."""
        pull = np.zeros((errors.shape[1], len(self.carry), errors.shape[3]))
        for k in reversed(range(len(errors))):
            error = self.precisions[k] @ errors[k] - transpose(self.gains[k]) @ pull
            pull[:, : self.readouts.shape[-1]] += transpose(self.readouts[k]) @ error
            yield k, error, pull
            pull = transpose(self._jacobian(k)) @ pull

    def smoothed(self) -> Smoothed:
        (size, n), (p, n_kept) = (
            self.last_mean.shape,
            (len(self.member.white), self.means.shape[-1]),
        )
        mean, variance = (
            self.means.copy(),
            diagonal(self.covariances[..., :n_kept]).copy(),
        )
        errors = np.empty(self.errors.shape)
        information, readout = np.zeros((size, n, n)), np.zeros((size, p, n))
        for k, error, pull in self._backward(self.errors[..., None]):
            readout[..., : self.readouts.shape[-1]], gain = self.readouts[k], self.gains[k]
            weighed = transpose(gain) @ information
            precision = self.precisions[k] + weighed @ gain
            cross = transpose(readout) @ (precision @ readout / 2 - weighed)
            information += cross + transpose(cross)
            errors[k] = error[..., 0]
            mean[k] += (self.covariances[k] @ pull)[..., 0]
            variance[k] -= (self.covariances[k] @ information * self.covariances[k]).sum(-1)
            jacobian = self._jacobian(k)
            information = transpose(jacobian) @ information @ jacobian
        return Smoothed(mean, variance.clip(0), errors)

    def departures(self, n_paths: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Draws of the states less their smoothed mean: the leading ones, and all the last ones.

        They are the errors that the smoother makes on simulated data (Durbin and Koopman, 2002).
        """
        (length, size, p), n_kept = self.errors.shape, self.means.shape[-1]
        kept, errors = (np.empty((length, size, n, n_paths)) for n in (n_kept, p))
        x, start = np.zeros((size, len(self.carry), n_paths)), symmetric_root(self.start[1])
        roots = self.intake @ symmetric_root(self.innovations)
        spreads = np.sqrt(self.noise * ~np.isnan(self.windows.values))[..., None]
        for k, starting in enumerate(self.windows.starting):
            x[starting] = start @ rng.standard_normal(x[starting].shape)
            kicks, noise = rng.standard_normal((2, size, p, n_paths))
            x = self._jacobian(k) @ x + roots[k] @ kicks
            kept[k], errors[k] = (
                x[:, :n_kept],
                self.readouts[k] @ x[:, : 2 * p] + spreads[k] * noise,
            )
            x -= self.gains[k] @ errors[k]
        for k, _, pull in self._backward(errors):
            kept[k] -= self.covariances[k] @ pull
        return kept, x

    @property
    def surprises(self) -> Array:
        """Each value's squared standard error, given earlier nodes and the rest of its own."""
        weighed = (self.precisions @ self.errors[..., None])[..., 0]
        return weighed**2 / diagonal(self.precisions)
