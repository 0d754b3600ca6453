"""Newton steps in any of a model's covariances, on the restricted likelihood.

A covariance ``C`` enters those of the links, or of the values, as ``Σ Fᵢ C Fᵢᵀ``. The unknowns are
relative changes in its eigenvalues, and correlations between its eigenvectors. The curvature is the
average information: half the squared, whitened effect that a change has when it acts on the present
residuals. Unlike a fixed-point update it sees that noise and diffusion trade off, so it converges
in a few steps.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np
from scipy.optimize import lsq_linear

from .._inference.filtering import Filter
from .._inference.smoothing import Smoothed
from .._model.covariance import Covariance
from .._model.families import Counts
from .._numerics import blocks
from .._numerics.arrays import Array
from .._numerics.blocks import block_diagonal, transpose

FLOOR, _CEILING = 1e-7, 1e4
_GROWTH = 30.0  # of a variance in one step
LIFT = 0.25  # slope of the log prior in a log variance: the data must earn a value near zero
_CORRELATION_SPREAD = 0.5  # of the prior on a correlation


class Scores(NamedTuple):
    """The scores of the links or of the values, and the covariance that the model expects."""

    observed: Array
    expected: Array


@dataclass(frozen=True)
class Residuals:
    filter: Filter
    steps: Scores
    values: Scores
    move: Array  # of the states

    @classmethod
    def of(cls, filter: Filter, step_shifts: Array, data_shifts: Array | None = None) -> Residuals:
        """After the model's mean has moved by the first column of the shifts.

        The other columns are a root of that mean's posterior covariance. What its own uncertainty
        can absorb is not expected of the residuals.
        """
        s = filter.smoothed
        move, steps, values = s.respond(step_shifts, data_shifts)
        return cls(
            filter,
            Scores(
                s.step_score + steps[..., 0], s.step_score_covariance - blocks.gram(steps[..., 1:])
            ),
            Scores(
                s.data_score + values[..., 0],
                s.data_score_covariance - blocks.gram(values[..., 1:]),
            ),
            move[..., 0],
        )


@dataclass(frozen=True)
class Component:
    """A covariance with its factors, each (nodes, size, len(covariance)) or just its diagonal."""

    covariance: Covariance
    factors: Sequence[Array]
    of_values: bool = False

    @classmethod
    def noise(cls, smoothed: Smoothed) -> Component:
        sites = smoothed.measurements.sites
        factor = np.ones((1, 1)) if sites is None else sites.factor
        return cls(smoothed.model.observation.noise, [factor], of_values=True)

    def scores(self, residuals: Residuals) -> tuple[list[Array], Array]:
        """Each ``Fᵢᵀ score``, and the sum of their expected covariances."""
        return self._carried(*(residuals.values if self.of_values else residuals.steps))

    def _carried(self, observed: Array, expected: Array) -> tuple[list[Array], Array]:
        backs = [factor if factor.ndim == 2 else transpose(factor) for factor in self.factors]
        carried = (_times(back, transpose(_times(back, expected))) for back in backs)
        return [_times(back, observed[..., None])[..., 0] for back in backs], reduce(add, carried)

    def slopes(self, smoothed: Smoothed) -> Array:
        """Of the plain log-likelihood, in the logs of the eigenvalues."""
        s, axes = smoothed, self.covariance.axes
        if self.of_values:
            scores, expected = self._carried(s.data_score, s.data_score_covariance)
        else:
            scores, expected = self._carried(s.step_score, s.step_score_covariance)
        observed = sum(((score @ axes) ** 2).sum(0) for score in scores)
        return (observed - np.diag(axes.T @ expected.sum(0) @ axes)) / 2


def _dispersion_errors(smoothed: Smoothed) -> Array:
    """What the Gaussian sites of counts miss of the slope in the log of their dispersion."""
    observation = smoothed.model.observation
    errors = np.zeros(len(observation.noise))
    for j, family in observation.families.items():
        if isinstance(family, Counts) and family.has_noise:
            exact = smoothed.measurements.noise_slope(smoothed.predictor, j)
            errors[j] = exact - Component.noise(smoothed).slopes(smoothed)[j]
    return errors


def _times(factor: Array, stack: Array) -> Array:
    return factor[..., None] * stack if factor.ndim == 2 else blocks.multiply(factor, stack)


class VariancePrior(NamedTuple):
    lift: Array | float = LIFT
    least: Array | float = FLOOR
    free: Array | bool = True  # which variances are to be estimated

    def log_density(self, covariance: Covariance) -> float:
        levels = (covariance.axes**2).sum(0)
        return float((self.lift * np.log(levels, where=self.free, out=0 * levels)).sum())


@dataclass(frozen=True)
class VarianceScore:
    """Slopes and curvatures, for the components' eigenvalues end to end."""

    gradient: Array
    information: Array
    mixing_gradient: Array  # block-diagonal, in the eigenvectors' correlations
    mixing_information: Array

    def __add__(self, other: VarianceScore) -> VarianceScore:
        mine, theirs = vars(self).values(), vars(other).values()
        return VarianceScore(*(a + b for a, b in zip(mine, theirs, strict=True)))

    @classmethod
    def of(cls, residuals: Residuals, components: Sequence[Component]) -> VarianceScore:
        return cls.with_effects(residuals, components)[0]

    @classmethod
    def with_effects(
        cls, residuals: Residuals, components: Sequence[Component]
    ) -> tuple[VarianceScore, Array]:
        """And each eigenvalue's whitened effect, for its information shared with other unknowns."""
        parts = _parts([component.covariance for component in components])
        shifts = [
            np.zeros(
                (*own.observed.shape, parts[-1].stop), order="F" if parts[-1].stop <= 4 else "C"
            )
            for own in (residuals.steps, residuals.values)
        ]
        excesses, informations = [], []
        for component, part in zip(components, parts, strict=True):
            if part.start == part.stop:
                continue
            axes, (scores, expected) = component.covariance.axes, component.scores(residuals)
            excesses.append(-axes.T @ expected.sum(0) @ axes)
            if component.of_values:
                excesses[-1] += 2 * np.diag(_dispersion_errors(residuals.filter.smoothed))
            for factor, score in zip(component.factors, scores, strict=True):
                along = score @ axes
                excesses[-1] += along.T @ along
                shifts[component.of_values][..., part] += _times(factor, along[:, None] * axes)
            freedom = blocks.diagonal(expected) * component.covariance.variances
            if component.covariance.form == "full":
                freedom = (np.tensordot(expected, axes, 1) * axes).sum(1)
            informations.append((freedom.T @ freedom).clip(0))
        effects, excess = residuals.filter.whiten(*shifts), block_diagonal(excesses)
        mixing = excess, block_diagonal(informations)
        return cls(np.diag(excess) / 2, effects.T @ effects / 2, *mixing), effects

    def correlation_gains(self, covariances: Sequence[Covariance]) -> list[float]:
        """The log evidence that each would gain by letting its components correlate."""
        sharpness = 1 + self.mixing_information * _CORRELATION_SPREAD**2
        gains = (self.mixing_gradient * _CORRELATION_SPREAD) ** 2 / sharpness - np.log(sharpness)
        return [float(np.triu(gains[part, part], 1).sum() / 2) for part in _parts(covariances)]

    def step(
        self,
        covariances: Sequence[Covariance],
        priors: Sequence[VariancePrior],
        rate: float = 1.0,
        ridge: float = LIFT,
    ) -> tuple[list[Covariance], float]:
        """The new covariances, and the gain in log evidence that the whole step promises."""
        pairs = list(zip(covariances, priors, strict=True))
        levels = np.concatenate([(own.axes**2).sum(0) for own in covariances])
        lifts = np.concatenate([np.full(len(own), prior.lift) for own, prior in pairs])
        floors = np.concatenate([_floors(*pair) for pair in pairs])
        least = np.clip(floors / levels, 0.1, _GROWTH) - 1
        most = np.clip(_CEILING / levels, 1, _GROWTH) - 1
        gradient, tie = self.gradient + lifts, block_diagonal([_tie(*pair) for pair in pairs])
        # With this much added curvature a lone variance that is too large lands in one step.
        curvature = self.information + np.diag((-gradient).clip(0) + ridge)
        first = tie.argmax(0) if tie.size else np.empty(0, int)
        change = tie @ bounded_newton(
            gradient @ tie, tie.T @ curvature @ tie, least[first], most[first]
        )
        gain = float(change @ (gradient - curvature @ change / 2))
        # The step is in the variances themselves, in which noise and diffusion trade off linearly.
        # One that is far too small gets a step of nearly 1, which is too timid.
        factors, stepped = (1 + rate * (change + change.clip(0, 1) ** 2)).clip(0.1), []
        for own, part in zip(covariances, _parts(covariances), strict=True):
            root, mixing = own.axes * np.sqrt(factors[part]), np.eye(len(own))
            if own.form == "full":
                slope = self.mixing_gradient[part, part]
                turn = slope / (self.mixing_information[part, part] + _CORRELATION_SPREAD**-2)
                np.fill_diagonal(turn, 0)
                gain += float((turn * slope).sum()) / 4
                mixing += rate * turn * min(1, 0.8 / (np.linalg.norm(turn, 2) + 1e-12))
            matrix = root @ mixing @ root.T
            stepped.append(Covariance((matrix + matrix.T) / 2, own.form))
        return stepped, gain

    def level_std(self, covariances: Sequence[Covariance], which: int) -> Array:
        """Standard deviation of the log of one covariance's root: for each state, or for all."""
        own, part = covariances[which], _parts(covariances)[which]
        variance = np.diag(np.linalg.inv(self.information + np.eye(len(self.gradient))))[part]
        if own.form != "diag":
            variance = variance.min(keepdims=True) / (len(own) if own.form == "scalar" else 1)
        return np.sqrt(variance) / 2


def bounded_newton(gradient: Array, curvature: Array, least: Array, most: Array) -> Array:
    """The maximum of the quadratic within the bounds."""
    step = np.linalg.solve(curvature, gradient)
    if ((least <= step) & (step <= most)).all():
        return step
    if np.isnan(step).any():  # which LAPACK would report on the terminal
        raise np.linalg.LinAlgError("The Newton step is not a number.")
    root = np.linalg.cholesky(curvature)
    bounds = least, np.maximum(most, least + 1e-9)
    return lsq_linear(root.T, np.linalg.solve(root, gradient), bounds, method="bvls").x


def _parts(covariances: Sequence[Covariance]) -> list[slice]:
    edges = np.cumsum([0, *map(len, covariances)]).tolist()
    return [slice(*pair) for pair in zip(edges, edges[1:], strict=False)]


def _floors(covariance: Covariance, prior: VariancePrior) -> Array:
    least = np.min(prior.least) if covariance.form == "full" else prior.least
    return np.broadcast_to(least, len(covariance))


def _tie(covariance: Covariance, prior: VariancePrior) -> Array:
    """How each unknown moves the eigenvalues, (eigenvalues, unknowns)."""
    tie = np.eye(len(covariance))[:, np.broadcast_to(prior.free, len(covariance))]
    return tie.sum(1, keepdims=True) if covariance.form == "scalar" and tie.size else tie
