"""One model held against all tracks: its likelihood, and the scores that the next step needs."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

from ..._model.gp_dynamics import GPDynamics
from ..._numerics.arrays import Array
from ..._numerics.basis import Basis
from ..._numerics.process import Process
from .likelihood import Local, Track, bends
from .log_scale import ScaleScore
from .regression import Quadratic
from .variances import Residuals, VarianceScore

_POOL = 1000  # states among which inducing points are picked
_COVERED, _CELL = 200_000, 0.3  # states searched for rare places, and the size of a place
_PROBES = 12  # columns that stand for the drift's posterior covariance
_SHARPNESS = 2.5  # the shortest lengthscale, in standard deviations of the states' blur
_HELD = 40_000_000  # numbers that the linearisations kept between passes may take


def pool_of(dynamics: GPDynamics, tracks: list[Track], size: int = _POOL) -> Array:
    """An even sample of the inputs that the tracks visit, (columns, n)."""
    stride = sum(len(track.grid) for track in tracks) // size + 1
    return np.hstack([dynamics.inputs(*track.points(stride)) for track in tracks])


def covering_pool(dynamics: GPDynamics, tracks: list[Track]) -> Array:
    """Inputs from every place that the tracks visit, however rarely, (columns, n)."""
    inputs = pool_of(dynamics, tracks, _COVERED)
    cells = np.round(inputs / (_CELL * inputs.std(1, keepdims=True) + 1e-12))
    first = np.sort(np.unique(np.pi ** np.linspace(0, 4, len(cells)) @ cells, return_index=True)[1])
    return np.hstack([pool_of(dynamics, tracks), inputs[:, first[:: len(first) // _POOL + 1]]])


@dataclass(frozen=True)
class Scores:
    """What the residuals say of the variances, and the tracks that go with them."""

    variances: VarianceScore
    scales: list[ScaleScore]
    tracks: list[Track]

    def __add__(self, other: Scores) -> Scores:
        return Scores(
            self.variances + other.variances, self.scales + other.scales, self.tracks + other.tracks
        )

    @classmethod
    def of(cls, local: Local, shifts: Array, structure: str, with_scales: bool) -> Scores:
        """After the ``shifts`` of `Residuals.of`."""
        dynamics, grid, track, smoothed = local.dynamics, local.grid, local.track, local.smoothed
        anchor = track.states if track.anchor is None else track.anchor
        known = grid.times[:-1], grid.controls[:-1]
        scale = dynamics.step_scale(anchor[:-1], *known, grid.steps)
        residuals, move = Residuals.of(local.filter, scale, shifts)
        filtered, scales = None, []
        if with_scales:
            filtered = local.filter.mean
            n_channels = 1 if structure == "scalar" else len(dynamics.q)
            inputs = dynamics.inputs(filtered[:-1], *known)
            scales = [ScaleScore.of(residuals, dynamics.q, inputs, n_channels)]
        uncertainty = smoothed.uncertainty if bends(dynamics) else None
        track = Track(grid, smoothed.mean + move.clip(-1, 1), filtered, uncertainty)
        return cls(VarianceScore.of(residuals, dynamics.q, structure), scales, [track])


class Assessment:
    """A pass over the tracks, which expands the log-likelihood in the weights of ``basis``.

    The linearisations are ``held`` for further passes if they are small enough. ``also`` sees
    each in this pass.
    """

    def __init__(
        self,
        dynamics: GPDynamics,
        tracks: list[Track],
        basis: Basis,
        joint: bool,
        screen: bool,
        also: Callable[[Local], None] | None = None,
    ) -> None:
        self.dynamics, self.joint = dynamics, joint
        n_states = dynamics.inputs.n_states
        size = sum(len(track.grid) for track in tracks) * (25 * n_states**2 + 3 * basis.size)
        self.held: list[Local] = []
        self.tracks: list[Track] = []
        self.log_likelihood = 0.0
        # The shortest scale of each input that the approximation can be trusted with.
        self.finest = np.empty(dynamics.inputs.season_columns.stop)

        def visit(track: Track) -> Quadratic:
            local = Local(dynamics, track, screen=screen)
            self.log_likelihood += local.smoothed.log_likelihood
            self.tracks.append(local.track)
            if size < _HELD or len(tracks) == 1:
                self.held.append(local)
            if len(self.tracks) == 1:
                self.finest[n_states:] = local.grid.steps[local.grid.linked].mean()
                self.finest[:n_states] = _SHARPNESS * np.sqrt(np.median(local.blur, axis=0))
            if also:
                also(local)
            return local.quadratic(basis, joint)

        self.quadratic = reduce(add, map(visit, tracks))
        self.pool = pool_of(dynamics, self.tracks)

    def _locals(self) -> Iterator[Local]:
        return iter(self.held) if self.held else (Local(self.dynamics, t) for t in self.tracks)

    def expand(self, basis: Basis) -> Quadratic:
        """The same expansion in another basis."""
        return reduce(add, (local.quadratic(basis, self.joint) for local in self._locals()))

    def scores_after(self, force: Process, structure: str, with_scales: bool) -> Scores:
        """The scores once the drift has become ``force``."""
        # Adding the root's columns into a few, with signs, keeps the trace that is needed of it.
        number = np.arange(force.rank)
        probes = np.zeros((force.rank, min(_PROBES, force.rank)))
        probes[number, number % _PROBES] = np.where(number * (number + 7) // 5 % 3, 1, -1)
        loose = force.deviations(probes)

        def scores(local: Local) -> Scores:
            shifts = [local.change(force.basis, force.weights), local.shifts(force.basis, loose)]
            return Scores.of(local, np.concatenate(shifts, axis=2), structure, with_scales)

        return reduce(add, map(scores, self._locals()))
