"""One model held against all tracks: its likelihood, and the scores that the next step needs."""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce
from operator import add

import numpy as np

from ..._numerics.arrays import Array
from ..._numerics.basis import Basis
from ..._numerics.process import Process
from ..gp_dynamics import GPDynamics
from .likelihood import Local, Track, bends
from .log_scale import ScaleScore
from .regression import Quadratic
from .variances import Residuals, VarianceScore

_POOL = 1000  # states among which inducing points are picked
_PROBES = 12  # columns that stand for the drift's posterior covariance
_SHARPNESS = 2.5  # the shortest lengthscale, in standard deviations of the states' blur
_HELD = 40_000_000  # numbers that the linearisations kept between passes may take


def pool_of(dynamics: GPDynamics, tracks: list[Track]) -> Array:
    """An even sample of the inputs that the tracks visit, (columns, n)."""
    stride = sum(len(track.grid) for track in tracks) // _POOL + 1
    return np.hstack([dynamics.inputs(*track.points(stride)) for track in tracks])


class Assessment:
    """A pass over the tracks, which expands the log-likelihood in the weights of ``basis``.

    The linearisations are ``held`` for further passes if they are small enough.
    """

    def __init__(
        self, dynamics: GPDynamics, tracks: list[Track], basis: Basis, joint: bool, screen: bool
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
            return local.quadratic(basis, joint)

        self.quadratic = reduce(add, map(visit, tracks))
        self.pool = pool_of(dynamics, self.tracks)

    def _locals(self) -> Iterator[Local]:
        return iter(self.held) if self.held else (Local(self.dynamics, t) for t in self.tracks)

    def expand(self, basis: Basis) -> Quadratic:
        """The same expansion in another basis."""
        return reduce(add, (local.quadratic(basis, self.joint) for local in self._locals()))

    def scores_after(
        self, force: Process, structure: str, with_scales: bool
    ) -> tuple[VarianceScore, list[ScaleScore], list[Track]]:
        """The scores of the variances, and the tracks, once the drift has become ``force``."""
        dynamics = self.dynamics
        # Adding the root's columns into a few, with signs, keeps the trace that is needed of it.
        number = np.arange(force.rank)
        probes = np.zeros((force.rank, min(_PROBES, force.rank)))
        probes[number, number % _PROBES] = np.where(number * (number + 7) // 5 % 3, 1, -1)
        loose = force.deviations(probes)
        scores, scales, tracks = [], [], []
        for local in self._locals():
            grid, track, smoothed = local.grid, local.track, local.smoothed
            anchor = track.states if track.anchor is None else track.anchor
            known = grid.times[:-1], grid.controls[:-1]
            scale = dynamics.step_scale(anchor[:-1], *known, grid.steps)
            shifts = [local.change(force.basis, force.weights), local.shifts(force.basis, loose)]
            residuals, move = Residuals.of(local.filter, scale, np.concatenate(shifts, axis=2))
            scores.append(VarianceScore.of(residuals, dynamics.q, structure))
            filtered = local.filter.mean if with_scales else None
            uncertainty = smoothed.uncertainty if bends(dynamics) else None
            tracks.append(Track(grid, smoothed.mean + move.clip(-1, 1), filtered, uncertainty))
            if filtered is not None:
                inputs = dynamics.inputs(filtered[:-1], *known)
                n_channels = 1 if structure == "scalar" else len(dynamics.q)
                scales.append(ScaleScore.of(residuals, dynamics.q, inputs, n_channels))
        return reduce(add, scores), scales, tracks
