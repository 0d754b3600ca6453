"""Paths of an autoregression on a memory, from given states on through the rows of a lattice."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._model.memory import Extent, Member, inputs_of
from .._numerics.arrays import Array
from .._numerics.blocks import symmetric_root
from .._numerics.lattice import Lattice
from .._numerics.normal import antithetic


@dataclass(frozen=True)
class Targets:
    """The ``rows`` of a lattice that lie at or after each sequence's node of ``origins``."""

    lattice: Lattice
    origins: Array
    rows: Array
    owner: Array  # (rows,) the sequence of each

    @property
    def leads(self) -> Array:
        """Steps from the origin to each row."""
        lattice = self.lattice
        return lattice.node[self.rows] - self.origins[self.owner] + lattice.share[self.rows] - 1

    def by_lead(self, table: Array) -> Array:
        """At the rows, from a table of (whole leads, columns) whose last row holds on."""
        return np.column_stack([np.interp(self.leads, np.arange(len(own)), own) for own in table.T])


@dataclass(frozen=True)
class Normal:
    """Standard normal numbers, (paths, n, size). ``shared`` ones serve for exact moments.

    They come in pairs of opposite sign, and are the same for every sequence.
    """

    rng: np.random.Generator
    n_paths: int
    shared: bool = False

    def __call__(self, n: int, size: int) -> Array:
        if not self.shared:
            return self.rng.standard_normal((self.n_paths, n, size))
        return antithetic(self.rng, (self.n_paths, 1, size))


def simulate(member: Member, targets: Targets, start: Array, normal: Normal) -> Array:
    """Paths and samples at the target rows, (2, paths, rows, columns).

    ``start`` holds the filter's states, (paths, sequences, states). With ``shared`` numbers the
    samples still lack the variance that `unsimulated` gives.
    """
    draws = _walk(member, targets, start, normal)
    draws[1] += draws[0]
    if not normal.shared:
        # A model that is off stays off, so each path has one misfit throughout.
        noise, misfit = unsimulated(member, targets)
        draws[1] += misfit * normal(len(targets.origins), noise.shape[1])[:, targets.owner]
        draws[1] += noise * normal(*noise.shape)
    return draws


def unsimulated(member: Member, targets: Targets) -> tuple[Array, Array]:
    """Standard deviations at the rows: of the noise that no kick carries, and of the misfit."""
    share = targets.lattice.share[targets.rows, None]
    withheld = member.white * (1 - member.kick**2) * (share**2 + (1 - share) ** 2)
    noise = np.sqrt(member.row_noise(share) + withheld)
    return noise, np.zeros(noise.shape) if member.misfit is None else targets.by_lead(member.misfit)


def starts(mean: Array, root: Array, normal: Normal) -> Array:
    """Draws of each sequence's states."""
    return mean + (normal(*mean.shape).swapaxes(0, 1) @ root).swapaxes(0, 1)


def _walk(
    member: Member,
    targets: Targets,
    start: Array,
    normal: Normal,
) -> Array:
    """Paths and their noise of measurement."""
    model, lattice, p, kick = member.mean, targets.lattice, len(member.white), member.kick
    due = lattice.node[targets.rows] - targets.origins[targets.owner]
    lengths = np.zeros(len(targets.origins), int)
    np.maximum.at(lengths, targets.owner, due)
    # The longest sequences come first, so that those still running are a slice.
    order, by_due = np.argsort(-lengths, kind="stable"), np.argsort(due, kind="stable")
    place, edges = (
        np.argsort(order)[targets.owner],
        np.append(0, np.cumsum(np.bincount(due, minlength=1))),
    )
    running = np.searchsorted(-lengths[order], -np.arange(len(edges) - 1), side="right")
    nodes = lattice.nodes
    low, high = (
        side[order]
        for side in member.extent.bounds(
            model, Extent.of(nodes.values, nodes.controls, nodes.offsets[:-1])
        )
    )
    origins, share = targets.origins[order], lattice.share[targets.rows, None]

    # An innovation is the path's own step plus white noise, which is drawn given their sum.
    root, variance = kick * symmetric_root(member.innovation), np.diag(member.innovation)
    part = member.white / variance
    rest = kick * np.sqrt(member.white * (1 - part).clip(0))
    x, draws = start[:, order, 2 * p :], np.empty((2, len(start), len(due), p))
    noise = kick * np.sqrt(member.white) * normal(len(order), p)
    now, before = (np.stack(np.broadcast_arrays(start[:, order, i : i + p], noise)) for i in (0, p))
    for k, n in enumerate(running):
        if k:
            inputs = inputs_of(x[:, :n], lattice.nodes.controls[origins[:n] + k])
            numbers = normal(n, 2 * p)
            innovation = numbers[..., :p] @ root
            y = np.minimum(np.maximum(model(inputs) + innovation, low[:n]), high[:n])
            noise = np.broadcast_to(part * innovation + rest * numbers[..., p:], y.shape)
            x, before, now = model.advance(inputs, y), now, np.array([y - noise, noise])
        if len(rows := by_due[edges[k] : edges[k + 1]]):
            at, weight = place[rows], share[rows]
            draws[:, :, rows] = weight * now[:, :, at] + (1 - weight) * before[:, :, at]
    return draws
