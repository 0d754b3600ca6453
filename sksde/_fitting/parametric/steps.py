"""One Newton step in theta and in the variances together."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..._model.covariance import Covariance
from ..._model.known.parts import KnownModel, with_parts
from ..._numerics.arrays import Array
from ..variances import Residuals, VarianceScore
from .information import covariance_root, newton_step, with_correlations_under
from .likelihood import Likelihood, covariances_of, with_covariances
from .objective import Objective

_COUPLED = 2.0  # gain in theta, under which it follows the variances as a quadratic says
_CLOSEST = 0.9  # correlation between the two that a step relies on


class Stride(NamedTuple):
    radius: float = 3.0  # the most that theta changes, as a share of its size
    rate: float = 1.0  # the share of their step that the variances take
    stretch: float = 1.0  # of the whole step


class Step(NamedTuple):
    model: KnownModel
    move: Array  # of the states
    length: float  # the largest change in theta, as a share of its size
    direction: Array  # in all unknowns, in standard errors and without the stretch
    score: VarianceScore
    gain: float  # that the whole step promises


@dataclass(frozen=True)
class Stepper:
    """The objective's expansion around one point."""

    point: Likelihood
    objective: Objective

    def value(self, other: Likelihood) -> float:
        """The objective at a point nearby."""
        value = other.value + self.objective.log_prior(other.model)
        if self._root.size and other is not self.point:
            effects = other.filter.whiten(*self._shifts(self._root))
            value -= np.linalg.slogdet(effects.T @ effects)[1] / 2
        return value

    def step(self, stride: Stride) -> Step:
        point, objective, information = self.point, self.objective, self._information
        size = np.maximum(np.abs(point.theta), objective.parameters.size / 10)
        room = self._trusted(stride.radius * size)
        change = free = self._free_step
        if (free != free.clip(*room)).any():
            change = newton_step(point.gradient, information, *room)
        promised = free @ (point.gradient - information @ free / 2)

        # The variances are judged by the residuals that theta's change leaves.
        residuals = Residuals.of(point.filter, *self._shifts(np.c_[change, self._root]))
        score, effects = VarianceScore.with_effects(residuals, point.components)
        of_covariances = point.sensitivities.of_covariances.T @ effects / 2
        score = replace(score, gradient=score.gradient - change @ of_covariances)

        # Theta will follow them in turn, which leaves less curvature in them.
        root = covariance_root(information * np.outer(self._inside, self._inside))[0]
        shared = (
            root.T
            @ (point.sensitivities.of_means.T @ effects + of_covariances)
            * (promised < _COUPLED)
        )
        shared = with_correlations_under(
            _CLOSEST, shared, objective.variance_root(point.model, score)
        )
        levels, axes = np.linalg.eigh(score.information - shared.T @ shared)
        left, old = (
            replace(score, information=axes * levels.clip(0) @ axes.T),
            covariances_of(point.model),
        )
        rate = stride.rate * stride.stretch
        new, gain = left.step(old, objective.priors(point.model), rate, objective.ridge)
        growth = np.concatenate([*map(_relative_change, old, new)]).clip(-1, 1)
        change = (stride.stretch * change - root @ shared @ growth).clip(*room)

        model = with_parts(point.model, theta=objective.parameters.clip(point.theta + change))
        sharpness = np.sqrt(np.r_[np.diag(information), np.diag(left.information)])
        return Step(
            with_covariances(model, new),
            stride.stretch * residuals.move,
            np.abs(change / size).max(),
            np.r_[change, growth] * sharpness / stride.stretch,
            score,
            float(gain + promised),
        )

    @cached_property
    def _information(self) -> Array:
        effects = self.point.sensitivities
        return effects.information + effects.of_blur.T @ effects.of_blur

    @cached_property
    def _room(self) -> Array:
        """To each bound, (2, parameters)."""
        theta, parameters = self.point.theta, self.objective.parameters
        room = np.array([parameters.lower, parameters.upper]) - theta
        room[:, np.arange(len(theta)) == self.objective.held] = 0
        return room

    def _trusted(self, reach: Array) -> tuple[Array, Array]:
        """A bound of zero is neared by degrees, since there other parameters may lose all say.

        The logarithm of a random parameter must stay finite, so that never gets there.
        """
        near, effects = self.objective.parameters.size / 100, self.point.model.drift.system.effects
        near[effects.which[effects.logged]] = 0
        gradual = (self._room == -self.point.theta) & (np.abs(self._room) > near)
        least, most = np.where(gradual, 0.8 * self._room, self._room)
        return np.maximum(least, -reach), np.minimum(most, reach)

    @cached_property
    def _free_step(self) -> Array:
        return newton_step(self.point.gradient, self._information, *self._room)

    @cached_property
    def _inside(self) -> Array:
        """Which parameters that step does not press against a bound."""
        (least, most), step = self._room, self._free_step
        return ~((least == 0) & (step <= 0) | (most == 0) & (step >= 0))

    @cached_property
    def _root(self) -> Array:
        """Of theta's covariance as the means show it, if it is integrated out."""
        effects = self.point.sensitivities.of_means * self._inside * self.objective.restricted
        root = covariance_root(effects.T @ effects)[0]
        return root[:, root.any(0)]

    def _shifts(self, changes: Array) -> list[Array]:
        """For each column of changes in theta."""
        return [np.tensordot(changes.T, own.T, 1).T for own in self.point.shifts]


def _relative_change(old: Covariance, new: Covariance) -> Array:
    """Of the variances along the old axes."""
    levels = (old.axes**2).sum(0)
    return ((new.matrix @ old.axes) * old.axes).sum(0) / levels**2 - 1
