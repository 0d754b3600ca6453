"""The Laplace likelihood of a known equation at one point, and its derivatives in theta."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np

from ..._inference.curvature import Curvature
from ..._inference.filtering import Filter
from ..._inference.links import constant_factors
from ..._inference.outliers import tail_costs
from ..._inference.smoothing import Smoothed, smooth
from ..._inference.tangents import (
    Tangent,
    anchored,
    in_parameters,
    shifts_of,
    stacked,
    tilt_in,
)
from ..._inference.trajectory import Trajectory
from ..._model.covariance import Covariance
from ..._model.known.parts import KnownModel, ThetaPosterior
from ..._numerics.arrays import Array
from ..variances import Component

_MAX_ITER = 12


class Sensitivities(NamedTuple):
    """Theta's whitened effects, (entries of the data, parameters)."""

    of_means: Array
    of_covariances: Array
    # At the states' departures from their mean, in one draw. Its square is about the curvature of
    # the log-determinants, which Gauss and Newton's form leaves out.
    of_blur: Array

    @property
    def information(self) -> Array:
        """Gauss–Newton information in the means, and average information in the covariances."""
        return self.of_means.T @ self.of_means + self.of_covariances.T @ self.of_covariances / 2


@dataclass(frozen=True)
class Likelihood:
    smoothed: Smoothed

    @classmethod
    def of(
        cls,
        model: KnownModel,
        trajectory: Trajectory,
        curvature: Curvature | None = None,
        max_iter: int = _MAX_ITER,
        most_lost: float = np.inf,
    ) -> Likelihood:
        if model.drift.system.diffusion_function is not None and trajectory.anchor is None:
            trajectory = replace(trajectory, anchor=trajectory.states)
            if model.scatters:
                trajectory = anchored(Smoothed(model, trajectory, curvature), trajectory.states)
        return cls(
            smooth(
                model,
                trajectory,
                curvature,
                max_iter=max_iter,
                tol=model.tolerance,
                most_lost=most_lost,
            )
        )

    @property
    def model(self) -> KnownModel:
        return cast(KnownModel, self.smoothed.model)

    @property
    def theta(self) -> Array:
        return self.model.drift.theta

    @cached_property
    def filter(self) -> Filter:
        return Filter(self.smoothed)

    @property
    def counts(self) -> Array:
        """Of each column's values, less those that only set a start."""
        return self.smoothed.grid.counts - self.smoothed.links.flat.sum(0)

    @cached_property
    def value(self) -> float:
        """In the user's units, and with the odds against what is in the tails."""
        s, units = self.smoothed, self.model.drift.system.units
        # A flat prior is flat in its state's units, which a logged column does not share.
        flat = np.nonzero(s.links.flat)[1]
        scales = s.grid.counts @ np.log(units.columns.size) - np.log(units.states.size[flat]).sum()
        return s.log_likelihood - scales - np.sum(tail_costs(s.model, s.trajectory))

    def of_data(self) -> tuple[float, int]:
        """The value and the number of values in it, given the first rows if no start is known.

        It then does not depend on a vague prior, so models with other states can be compared.
        """
        grid, flat = self.smoothed.grid, self.smoothed.links.flat
        first = (grid.first & ~flat.any(1))[grid.rows] & (not self.model.start.timed)
        counts, size = self.filter.counted[first].sum(0), self.model.drift.system.units.columns.size
        own = self.filter.log_densities[first].sum() - counts @ np.log(size)
        return float(self.value - own), int((self.counts - counts).sum())

    @cached_property
    def tangents(self) -> list[Tangent]:
        return list(in_parameters(self.smoothed, *ThetaPosterior.nudged(self.model)))

    @cached_property
    def gradient(self) -> Array:
        """With the trajectory that the model is linearised around held still."""
        return np.array([own.score(self.smoothed) for own in self.tangents])

    @cached_property
    def shifts(self) -> tuple[Array, Array]:
        """Of the links' means and the values', for each parameter."""
        return shifts_of(self.tangents)

    @cached_property
    def sensitivities(self) -> Sensitivities:
        s, tangents = self.smoothed, self.tangents
        away = s.chain.colour(np.random.default_rng(0).standard_normal((*s.around.shape, 1)))[
            ..., 0
        ]
        steps, values = zip(*(own.shifts(away) for own in tangents), strict=True)
        steps = (*(-own.residual for own in tangents), *steps)
        values = (*(own.predictor for own in tangents), *values)
        if (self.model.shoots and self.model.stochastic) or self._diffusion_has_theta:
            steps += tuple(own.scatter(s) for own in tangents)
            values += (0 * values[0],) * len(tangents)
        effects = self.filter.whiten(stacked(steps), stacked(values))
        means, blur, scatter = np.hsplit(effects, [len(tangents), 2 * len(tangents)])
        return Sensitivities(means, scatter if scatter.size else 0 * means, blur)

    @property
    def _diffusion_has_theta(self) -> bool:
        return self.model.drift.system.diffusion_function is not None

    @cached_property
    def components(self) -> list[Component]:
        """One for each of `covariances_of`."""
        s, model = self.smoothed, self.model
        noise, effects, *q = covariances_of(model)
        at_starts = (
            s.grid.first[:, None, None] * np.eye(model.layout.size)[:, model.layout.n_moving :]
        )
        return [
            Component.noise(s),
            Component(effects, [at_starts]),
            *(Component(own, constant_factors(model, s.trajectory, s.links)) for own in q),
        ]

    def renewed(self, curved: bool) -> tuple[Trajectory, Curvature | None]:
        """Where to smooth from next, with all that is held during a step brought up to date."""
        s, model = self.smoothed, self.model
        trajectory = anchored(s, self.filter.mean) if self._diffusion_has_theta else s.advanced()
        if not curved:
            return trajectory, None
        states = np.arange(model.layout.size)
        if model.shoots:
            return trajectory, Curvature(s.move[:0], tilt_in(s, states), s.move[:0])
        curvature = Curvature.of(model, replace(trajectory, uncertainty=s.uncertainty))
        assert curvature is not None
        if "effect" in model.layout:
            curvature.tilt[:] += tilt_in(s, states[model.layout["effect"]])
        return trajectory, curvature


def covariances_of(model: KnownModel) -> list[Covariance]:
    """Of the noise, of the random effects, and of a constant diffusion if there is one."""
    effects = Covariance.independent(model.start.variance[model.layout.n_moving :])
    q = model.diffusion.q
    return [model.observation.noise, effects, *([] if q is None else [q])]


def with_covariances(model: KnownModel, covariances: Sequence[Covariance]) -> KnownModel:
    noise, effects, *q = covariances
    variance = np.r_[model.start.variance[: model.layout.n_moving], effects.variances]
    return replace(
        model,
        diffusion=replace(model.diffusion, q=q[0] if q else None),
        observation=replace(model.observation, noise=noise),
        start=replace(model.start, variance=variance),
    )
