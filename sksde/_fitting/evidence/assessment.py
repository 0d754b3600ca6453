"""One model held against all the data: its likelihood, and the scores that a step needs."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from operator import add

import numpy as np

from ..._inference.outliers import Excesses
from ..._inference.trajectory import Trajectory
from ..._model.learned import LearnedModel
from ..._numerics import blocks
from ..._numerics.arrays import Array
from ..._numerics.basis import Basis
from ..._numerics.process import Process
from ..variances import Residuals, VarianceScore
from .covariances import components_of
from .likelihood import Expansion, allows_for_curvature
from .log_scale import ScaleScore
from .regression import Quadratic

_POOL = 1000  # states among which inducing points are picked
_COVERED, _CELL = 200_000, 0.3  # states searched for rare places, and the size of a place
_PROBES = 12  # columns that stand for the drift's posterior covariance
_MAX_SHEARED = 4  # columns, past which correlations are too many to learn as functions
_HELD = 60_000_000  # numbers that the linearisations kept between passes may take


def pool_of(model: LearnedModel, trajectories: list[Trajectory], size: int = _POOL) -> Array:
    """An even sample of the inputs that the trajectories visit, (columns, n)."""
    stride = sum(len(own.grid) for own in trajectories) // size + 1
    return np.hstack([model.drift.inputs(*own.points(stride)) for own in trajectories])


def covering_pool(model: LearnedModel, trajectories: list[Trajectory]) -> Array:
    """Inputs from every place that the trajectories visit, however rarely, (columns, n)."""
    inputs = pool_of(model, trajectories, _COVERED)
    cells = np.round(inputs / (_CELL * inputs.std(1, keepdims=True) + 1e-12))
    keys = np.random.default_rng(0).random(len(cells)) @ cells
    first = np.sort(np.unique(keys, return_index=True)[1])
    return np.hstack([pool_of(model, trajectories), inputs[:, first[:: len(first) // _POOL + 1]]])


@dataclass(frozen=True)
class Scores:
    """What the residuals say of the variances, and the trajectories that go with them."""

    variances: VarianceScore
    scales: list[dict[str, ScaleScore]]
    trajectories: list[Trajectory]

    def __add__(self, other: Scores) -> Scores:
        mine, theirs = vars(self).values(), vars(other).values()
        return Scores(*(a + b for a, b in zip(mine, theirs, strict=True)))

    @classmethod
    def of(cls, local: Expansion, shifts: Array, with_scales: bool) -> Scores:
        """After the ``shifts`` of `Residuals.of`."""
        model, grid, smoothed = local.model, local.grid, local.smoothed
        residuals, components = Residuals.of(local.filter, shifts), components_of(smoothed)
        filtered, scales = None, []
        if with_scales:
            filtered = local.filter.mean
            inputs = model.drift.inputs(filtered, grid.times, grid.controls)
            factor, inputs = None, blocks.previous(inputs.T).T
            if 1 < len(model.diffusion.q) <= _MAX_SHEARED:
                factor = model.diffusion.factor(*smoothed.trajectory.anchors)[
                    :, model.layout.forced
                ]
                factor = np.roll(factor, 1, axis=0)
            scales = [ScaleScore.of(residuals, components[0], inputs, factor)]
        trajectory = replace(
            smoothed.advanced(smoothed.move + residuals.move.clip(-1, 1)),
            anchor=filtered,
            uncertainty=smoothed.uncertainty if allows_for_curvature(model) else None,
        )
        return cls(VarianceScore.of(residuals, components), scales, [trajectory])


class Assessment:
    """A pass over the data, which expands the log-likelihood in the weights of ``basis``.

    The linearisations are ``held`` for further passes if they are small enough. ``also`` sees
    each in this pass.
    """

    def __init__(
        self,
        model: LearnedModel,
        trajectories: list[Trajectory],
        basis: Basis,
        joint: bool,
        reweigh: bool,
        also: Callable[[Expansion], None] | None = None,
    ) -> None:
        self.model, self.joint, layout = model, joint, model.layout
        size = sum(len(own.grid) for own in trajectories) * (25 * layout.size**2 + 3 * basis.size)
        self.held: list[Expansion] = []
        self.trajectories: list[Trajectory] = []
        self.excesses: list[Excesses] = []
        self.log_likelihood = 0.0
        self.unsettled = 0.0  # the longest move that a state had still to make

        def visit(trajectory: Trajectory) -> Quadratic:
            local = Expansion(model, trajectory, reweigh=reweigh)
            self.log_likelihood += local.smoothed.log_likelihood
            self.trajectories.append(local.trajectory)
            self.unsettled = max(self.unsettled, np.abs(local.smoothed.move).max())
            self.excesses += Excesses.of(local.smoothed)
            if size < _HELD or len(trajectories) == 1:
                self.held.append(local)
            if also:
                also(local)
            return local.quadratic(basis, joint)

        self.quadratic = reduce(add, map(visit, trajectories))
        self.pool = pool_of(model, self.trajectories)

    def _expansions(self) -> Iterator[Expansion]:
        if self.held:
            return iter(self.held)
        return (Expansion(self.model, own) for own in self.trajectories)

    def expand(self, basis: Basis) -> Quadratic:
        """The same expansion in another basis."""
        return reduce(add, (local.quadratic(basis, self.joint) for local in self._expansions()))

    def scores_after(self, force: Process, with_scales: bool) -> Scores:
        """The scores once the drift has become ``force``."""
        # Adding the root's columns into a few, with signs, keeps the trace that is needed of it.
        number = np.arange(force.rank)
        probes = np.zeros((force.rank, min(_PROBES, force.rank)))
        probes[number, number % _PROBES] = np.random.default_rng(0).choice([-1, 1], force.rank)
        spread = force.deviations(probes)

        def scores(local: Expansion) -> Scores:
            shifts = [local.change(force.basis, force.weights), local.shifts(force.basis, spread)]
            return Scores.of(local, np.concatenate(shifts, axis=2), with_scales)

        return reduce(add, map(scores, self._expansions()))
