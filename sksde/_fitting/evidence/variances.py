"""Newton steps in the diffusion and the observation noise, on the restricted likelihood.

The curvature is the average information: half the squared, whitened effect that a change in a
variance has when it acts on the present residuals. Unlike a fixed-point update it sees that noise
and diffusion trade off, so it converges in a few steps.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.optimize import lsq_linear

from ..._inference.filtering import Filter
from ..._numerics import blocks
from ..._numerics.arrays import Array

_FLOOR, _CEILING = 1e-7, 1e4
_GROWTH = 30.0  # of a variance in one step
_LIFT = 0.25  # slope of the log prior in a log variance: the data must earn a value near zero
_SDE_LIFT, _ODE_LIFT = 0.5, -0.5  # the same for the diffusion: flat in its root, or pressed down
_CORRELATION_SPREAD = 0.5  # of the prior on a correlation


@dataclass(frozen=True)
class Residuals:
    """The pulls of a smoothed track, and the covariances that the model expects of them.

    A link's covariance is ``scale q scale``, with ``q`` repeated down the diagonal for order 2.
    """

    filter: Filter
    scale: Array  # (links, states)
    step_pull: Array
    data_pull: Array
    step_pull_covariance: Array
    data_pull_variance: Array

    @classmethod
    def of(cls, filter: Filter, scale: Array, shifts: Array) -> tuple[Residuals, Array]:
        """The residuals, and the states' move, after the increments shift by the first column.

        The other columns of ``shifts`` are a root of the drift's posterior covariance. What the
        drift's own uncertainty can absorb is not expected of the residuals.
        """
        smoothed = filter.smoothed
        move, step_pull, data_pull = smoothed.respond(shifts)
        loose_step, loose_data = step_pull[..., 1:], data_pull[..., 1:]
        residuals = cls(
            filter,
            scale,
            smoothed.step_pull + step_pull[..., 0],
            smoothed.data_pull + data_pull[..., 0],
            smoothed.step_pull_covariance - blocks.gram(loose_step),
            smoothed.data_pull_variance - np.einsum("nic,nic->ni", loose_data, loose_data),
        )
        return residuals, move[..., 0]

    def moments(self, n_forced: int) -> tuple[Array, Array]:
        """Observed and expected ``pull pullᵀ`` of each link in the units of ``q``."""
        scaled = self.step_pull * self.scale
        observed = blocks.outer(scaled, scaled)
        expected = blocks.outer(self.scale, self.scale) * self.step_pull_covariance
        if scaled.shape[1] == n_forced:
            return observed, expected
        d = n_forced
        return observed[:, :d, :d] + observed[:, d:, d:], expected[:, :d, :d] + expected[:, d:, d:]


@dataclass(frozen=True)
class VarianceScore:
    """Slopes and curvatures in relative changes of ``q``'s eigenvalues and the noise."""

    gradient: Array  # (levels + noises,)
    information: Array
    mixing_gradient: Array  # (forced, forced), in the eigenvectors' correlations
    mixing_information: Array

    def __add__(self, other: VarianceScore) -> VarianceScore:
        mine, theirs = vars(self).values(), vars(other).values()
        return VarianceScore(*(a + b for a, b in zip(mine, theirs, strict=True)))

    @classmethod
    def of(cls, residuals: Residuals, q: Array, structure: str) -> VarianceScore:
        noise, d = residuals.filter.smoothed.noise, len(q)
        root = _axes(q, structure)
        observed, expected = residuals.moments(d)
        excess = root.T @ (observed.sum(0) - expected.sum(0)) @ root
        freedom = blocks.diagonal(expected) * np.diag(q)
        if structure == "full":
            freedom = ((expected.reshape(-1, d) @ root).reshape(-1, d, d) * root).sum(1)

        n_links, n_states = residuals.scale.shape
        along = (residuals.step_pull * residuals.scale).reshape(-1, d) @ root
        step_shifts = np.zeros((n_links, n_states, 2 * d))
        step_shifts[..., :d] = (along[:, None] * root).reshape(n_links, n_states, d)
        step_shifts[..., :d] *= residuals.scale[..., None]
        data_shifts = np.zeros((n_links + 1, d, 2 * d))
        blocks.diagonal(data_shifts[..., d:])[:] = residuals.data_pull * noise
        effects = residuals.filter.whiten(step_shifts, data_shifts)

        in_noise = (residuals.data_pull**2 - residuals.data_pull_variance).sum(0) * noise
        gradient = np.concatenate([np.diag(excess), in_noise]) / 2
        return cls(gradient, effects.T @ effects / 2, excess, (freedom.T @ freedom).clip(0))

    def correlation_gain(self) -> float:
        """The log evidence to be gained by letting the diffusion's components correlate."""
        pairs = np.triu_indices(len(self.mixing_gradient), 1)
        sharpness = 1 + self.mixing_information[pairs] * _CORRELATION_SPREAD**2
        squares = (self.mixing_gradient[pairs] * _CORRELATION_SPREAD) ** 2 / sharpness
        return float((squares - np.log(sharpness)).sum() / 2)

    def step(
        self,
        q: Array,
        noise: Array,
        structure: str,
        stochastic: bool,
        rate: float,
        least_noise: Array,
    ) -> tuple[Array, Array, float]:
        """The new ``q`` and noise, and the gain in log evidence that the step promises."""
        d, root = len(q), _axes(q, structure)
        variances = np.concatenate([(root**2).sum(0), noise])
        least = np.clip(np.append([_FLOOR] * d, least_noise) / variances, 0.1, _GROWTH) - 1
        most = np.clip(_CEILING / variances, 1, _GROWTH) - 1
        gradient = self.gradient + _lifts(d, stochastic)
        # With this much added curvature a lone variance that is too large lands in one step.
        curvature = self.information + np.diag((-gradient).clip(0) + _LIFT)
        tie = np.eye(2 * d)
        if structure == "scalar":
            tie = np.column_stack([tie[:, :d].sum(1), tie[:, d:]])
        first = tie.argmax(0)
        change = tie @ _bounded_newton(
            gradient @ tie, tie.T @ curvature @ tie, least[first], most[first]
        )
        gain = float(change @ (gradient - curvature @ change / 2))
        # The step is in the variances themselves, in which noise and diffusion trade off linearly.
        # One that is far too small gets a step of nearly 1, which is too timid.
        factors = 1 + rate * (change + change.clip(0, 1) ** 2)

        mixing = np.eye(d)
        if structure == "full":
            turn = self.mixing_gradient / (self.mixing_information + _CORRELATION_SPREAD**-2)
            np.fill_diagonal(turn, 0)
            gain += float((turn * self.mixing_gradient).sum()) / 4
            mixing += rate * turn * min(1, 0.8 / (np.linalg.norm(turn, 2) + 1e-12))
        root = root * np.sqrt(factors[:d])
        q = root @ mixing @ root.T
        return (q + q.T) / 2, noise * factors[d:], gain

    def level_doubt(self, structure: str) -> Array:
        """Standard deviation of the log of the diffusion's root: one per state, or one for all."""
        d = len(self.mixing_gradient)
        variance = np.diag(np.linalg.inv(self.information + np.eye(2 * d)))[:d]
        if structure != "diag":
            variance = variance.min(keepdims=True) / (d if structure == "scalar" else 1)
        return np.sqrt(variance) / 2


def _bounded_newton(gradient: Array, curvature: Array, least: Array, most: Array) -> Array:
    """The maximum of the quadratic within the bounds."""
    step = np.linalg.solve(curvature, gradient)
    if ((least <= step) & (step <= most)).all():
        return step
    root = np.linalg.cholesky(curvature)
    bounds = least, np.maximum(most, least + 1e-9)
    return lsq_linear(root.T, np.linalg.solve(root, gradient), bounds, method="bvls").x


def rounding_variance(values: Array) -> Array:
    """The least noise that each column can have: that of rounding, if its values repeat."""
    variances = np.full(values.shape[1], _FLOOR)
    for i, column in enumerate(values.T):
        levels = np.unique(seen := column[~np.isnan(column)])
        if 1 < len(levels) < len(seen) / 2:
            variances[i] += np.diff(levels).min() ** 2 / 12
    return variances


def log_prior(q: Array, noise: Array, stochastic: bool) -> float:
    logs = np.log(np.concatenate([np.linalg.eigvalsh(q), noise]))
    return float(_lifts(len(q), stochastic) @ logs)


def _lifts(n_forced: int, stochastic: bool) -> Array:
    return np.repeat([_SDE_LIFT if stochastic else _ODE_LIFT, _LIFT], n_forced)


def _axes(q: Array, structure: str) -> Array:
    """A root of ``q`` whose columns are its principal axes."""
    if structure != "full":
        return np.diag(np.sqrt(np.diag(q)))
    levels, axes = np.linalg.eigh(q)
    return axes * np.sqrt(levels.clip(_FLOOR / 2))
