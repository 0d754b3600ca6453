"""Descent on the energy score of simulated paths against windows of the data."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import autograd.numpy as anp
import numpy as np
from autograd import grad
from autograd.extend import defvjp, primitive

from ..._model.learned import LearnedModel, with_force
from ..._model.taped import TapedGP
from ..._numerics.adam import Adam
from ..._numerics.adjoint import Parameters, rollout
from ..._numerics.arrays import Array
from ..progress import Progress
from .segments import Segments
from .start import Start

_ITERATIONS = 200
_WINDOWS = 14  # for each model in each iteration
_PATHS = 4  # through each window; an even number
_RATE = 0.005
_PERTURBATION = 0.25  # standard deviations by which a window's start is displaced
_RIDGE = 1e-3
_SINGLE = np.float32


@primitive
def _norms(vectors: Array) -> Array:
    """Lengths along the last axis, smoothed at zero."""
    return np.sqrt(np.square(vectors) @ np.ones((vectors.shape[-1], 1), vectors.dtype) + 1e-8)


defvjp(_norms, lambda norms, vectors: lambda cotangent: cotangent / norms * vectors)


class Matcher:
    """A change to the starting dynamics is flat: of the force's weights, then of log diffusion."""

    def __init__(
        self, start: Start, segments: Segments, rng: np.random.Generator, *, scalar: bool
    ) -> None:
        self.model = model = start.model
        self.segments, self.rng, self.perturbations = segments, rng, start.perturbations
        self.n_forced = model.layout.n_positions
        self.sharing = np.ones((1, self.n_forced)) if scalar else np.eye(self.n_forced)
        scale = None if model.diffusion.log_scale is None else model.diffusion.log_scale.basis
        self.field = TapedGP(model.drift.inputs, model.drift.force.basis, scale)
        # Along these axes, equal steps move the drift near the data about equally.
        levels, axes = np.linalg.eigh(start.gram)
        self.axes = axes / np.sqrt((levels.clip(0) + _RIDGE) * len(levels))
        self.bank = np.empty(0, _SINGLE)

    def changed(self, change: Array) -> LearnedModel:
        (weights,), (factors,) = self._unpack(change[None])
        model = self.model
        assert model.drift.extrapolation is not None
        force = replace(model.drift.force, weights=weights).confined(model.drift.extrapolation.box)
        q = replace(model.diffusion.q, matrix=model.diffusion.q.matrix * np.outer(factors, factors))
        return replace(with_force(model, force), diffusion=replace(model.diffusion, q=q))

    def _unpack(self, changes: Array) -> tuple[Array, Array]:
        """The force's weights, and the factor on each forced state's kicks."""
        weights = self.model.drift.force.weights
        moves = changes[:, : weights.size].reshape(-1, *weights.shape) @ self.axes.T
        return weights + moves, np.exp(changes[:, weights.size :] @ self.sharing)

    def descend(self, starts: Sequence[Array], progress: Progress) -> tuple[Array, bool]:
        """One change for each set of starts, all trained in the same rollouts.

        They have converged if the last quarter of the steps moved them little beside the rest.
        """
        segments, horizon = self.segments, self.segments.horizon
        changes = np.zeros((len(starts), self.model.drift.force.weights.size + len(self.sharing)))
        adam = Adam(changes.shape, 0.99, clip=True)
        size = horizon * len(starts) * _WINDOWS * _PATHS * len(self.perturbations.roughness)
        self.bank = self.rng.standard_normal(8 * size, _SINGLE)
        # Few windows reach back over a segment's first rows, so more of them start there.
        odds = [1 + horizon / 2 * segments.grid.first[segments.grid.rows[own]] for own in starts]
        drawn = [
            self.rng.choice(own, (_ITERATIONS, _WINDOWS), p=weights / weights.sum())
            for own, weights in zip(starts, odds, strict=True)
        ]
        for i, rows in enumerate(np.hstack(drawn)):
            if i == 3 * _ITERATIONS // 4:
                earlier = changes.copy()
            progress("paths")
            done = i / _ITERATIONS
            n_steps = int(np.ceil(horizon * min(1, 0.06 + 1.3 * done)))
            rate = _RATE * min(1, (i + 1) / 10) * (1 + np.cos(np.pi * done)) / 2
            changes -= rate * adam.direction(self._gradient(changes, rows, n_steps))
        return changes, bool(np.linalg.norm(changes - earlier) < np.linalg.norm(changes) / 4)

    def _gradient(self, changes: Array, rows: Array, n_steps: int) -> Array:
        model, basis = self.model, self.model.drift.force.basis
        weights, factors = self._unpack(changes)
        parameters = [basis.expand(weights), factors[..., None] * model.diffusion.root]
        if model.diffusion.log_scale is not None:
            parameters.append(np.tile(model.diffusion.log_scale.coefficients, (len(changes), 1, 1)))
        single = tuple(each.astype(_SINGLE) for each in parameters)
        with np.errstate(all="ignore"):
            in_force, in_root, *_ = grad(self._score)(single, rows, n_steps)
            in_weights = basis.collect(in_force) @ self.axes
            in_factors = (in_root * parameters[1]).sum(2) @ self.sharing.T
        return np.hstack([in_weights.reshape(len(changes), -1), in_factors])

    def _score(self, parameters: Parameters, rows: Array, n_steps: int) -> Array:
        """The energy score, whose spread term pairs each path with one other."""
        segments, start = (
            self.segments,
            self._displaced(rows).repeat(_PATHS, 0)[None].astype(_SINGLE),
        )
        rows, noise = rows.repeat(_PATHS), self._noise((n_steps, *start.shape))
        states = rollout(parameters, start, self.field, segments.steps(rows, n_steps), noise, True)
        targets = segments.targets(rows, n_steps)
        seen = ~np.isnan(targets)
        offsets = self._noise(targets.shape) * np.sqrt(
            self.model.observation.noise.variances
        ) - np.nan_to_num(targets)
        weights = seen * self.perturbations.roughness[: self.n_forced] ** (-4 / 3)
        misses = states[1:, 0, :, : self.n_forced] + offsets.astype(_SINGLE)
        misses = misses * weights.astype(_SINGLE)
        pairs = misses.reshape(n_steps, -1, 2, self.n_forced)
        total = anp.sum(_norms(misses)) - anp.sum(_norms(pairs[:, :, 0] - pairs[:, :, 1]))
        return total / _SINGLE(max(seen.sum(), 1))

    def _displaced(self, rows: Array) -> Array:
        """False starts, which teach the flow to return and not to know a sequence by its offset."""
        return self.segments.states[rows] + _PERTURBATION * self.perturbations.draw(rows, self.rng)

    def _noise(self, shape: tuple[int, ...]) -> Array:
        """A random run of the bank, which is much cheaper than fresh numbers."""
        size = int(np.prod(shape))
        start = self.rng.integers(len(self.bank) - size + 1)
        return self.bank[start : start + size].reshape(shape)
