"""Levenberg-Marquardt steps on an autoregression's errors over several steps.

A forecast depends on the parameters directly, and through the earlier forecasts that the memory
holds. With ``T`` the effect of each forecast on each later one, the Jacobian is ``(I - T)⁻¹`` times
the direct one, so it takes no loop over the steps. The priors' scales follow the evidence
(MacKay, 1992).
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg.lapack import dposv, dpotrf, dpotri

from ..._model.memory import Autoregression, inputs_of
from ..._numerics.arrays import Array
from .record import Trials

_HYPERPRIOR = 0.3  # in well-determined parameters, how firmly a scale keeps its first value
_TOLERANCE = 0.1  # in twice the log posterior
_PERSISTENCE = 0.95  # the highest correlation from step to step that errors are taken to have


@dataclass(frozen=True)
class Prior:
    """Independent Gaussians about zero. Those of a group share one factor on their precisions."""

    base: Array  # (parameters,) precisions
    groups: Array  # (parameters,) numbers from 1, or 0 to stay fixed
    factors: Array  # (groups,)

    @property
    def precision(self) -> Array:
        return self.base * self.factors[self.groups]

    def updated(self, parameters: Array, variances: Array) -> tuple[Prior, float]:
        """Nearer the scales of highest evidence, with the number of well-determined parameters."""
        determined = np.bincount(self.groups, 1 - self.precision * variances)
        squares = np.bincount(self.groups, self.base * parameters**2)
        best = (determined.clip(0) + _HYPERPRIOR) / (squares + _HYPERPRIOR)
        factors = best.clip(self.factors / 3, self.factors * 3)
        return replace(self, factors=np.append(1, factors[1:])), float(determined.sum())


def forecasts(
    model: Autoregression, trials: Trials, bounds: tuple[Array, Array]
) -> tuple[Array, Array]:
    """The inputs at each step and the forecasts made from them, with no noise."""
    inputs = inputs_of(
        np.broadcast_to(trials.starts, (len(trials.values), *trials.starts.shape)), trials.controls
    )
    means, n = np.empty(trials.values.shape), model.memory.size
    for k, own in enumerate(inputs):
        means[k] = model(own)
        if k + 1 < len(inputs):
            inputs[k + 1, :, :n] = model.advance(
                own, np.minimum(np.maximum(means[k], bounds[0]), bounds[1])
            )
    return inputs, means


def responses(model: Autoregression, length: int) -> Array:
    """Of the states to a unit value, from the next step on: (steps, states, columns)."""
    bank, intake, _ = model.memory.matrices
    found = [intake]
    for _ in range(length - 1):
        found.append(bank @ found[-1])
    return np.array(found)


def jacobian(model: Autoregression, inputs: Array, free: Array, scale: Array) -> Array:
    """Of ``scale`` times the forecasts, with one row for each trial, step and column.

    ``free`` flags the forecasts that were not held at a bound.
    """
    length, size, p = scale.shape
    z, n_weights = inputs.swapaxes(0, 1), model.weights.size
    along = z @ model.directions.T
    kernels = np.exp(-(along**2) / 2)
    direct: Array = np.zeros((size, length, p, len(model.parameters)))
    own = direct[..., :n_weights].reshape(size, length, p, p, -1)
    own[:, :, range(p), range(p)] = np.concatenate([z, kernels], axis=2)[:, :, None]
    rise = model.heights * (-along * kernels)[:, :, None]
    turns = direct[..., n_weights:].reshape(size, length, p, *model.directions.T.shape)
    np.multiply(rise[..., None, :], z[:, :, None, :, None], out=turns)
    direct, scale = direct.reshape(size, length * p, -1), scale.swapaxes(0, 1).reshape(size, -1, 1)
    if length == 1:
        direct *= scale
        return direct.reshape(size * p, -1)
    lag = np.arange(length)[:, None] - np.arange(length)
    echoes = responses(model, length)[lag - 1] * (lag > 0)[..., None, None]
    effects = model.slopes(inputs).reshape(length, size * p, -1) @ echoes.swapaxes(1, 2).reshape(
        length, -1, length * p
    )
    effects = effects.reshape(length, size, p, -1).swapaxes(0, 1).reshape(size, length * p, -1)
    effects *= free.swapaxes(0, 1).reshape(size, 1, -1)
    return (scale * np.linalg.inv(np.eye(length * p) - effects) @ direct).reshape(scale.size, -1)


def descend(
    model: Autoregression,
    prior: Prior,
    trials: Trials,
    bounds: tuple[Array, Array],
    n_steps: int,
    progress: Callable[[], None],
) -> tuple[Autoregression, Prior]:
    damping, n_determined = 10.0, 0.0
    inputs, means = forecasts(model, trials, bounds)
    fresh = not model.heights.any()
    for step in range(n_steps):
        progress()
        scale, parameters = _error_scale(trials, means, n_determined), model.parameters
        errors = scale * (trials.values - means)
        free = (bounds[0] < means) & (means < bounds[1])
        slopes = jacobian(model, inputs, free, scale)
        gram, pull = slopes.T @ slopes, slopes.T @ errors.swapaxes(0, 1).ravel()
        if not np.isfinite(gram).all():
            break
        # Kernels that start flat must grow a little before the evidence can judge them.
        if step % 2 == 0 and (step > 3 or not fresh):
            root, failed = dpotrf(gram + np.diag(prior.precision))
            if not failed:
                prior, n_determined = prior.updated(parameters, np.diag(dpotri(root)[0]))
        precision, gain = prior.precision, 0.0
        cost = np.sum(errors**2) + precision @ parameters**2
        for _ in range(6):
            _, move, failed = dposv(
                gram + np.diag(precision * (1 + damping)), pull - precision * parameters
            )
            if not failed:
                trial = model.at(parameters + move)
                found = forecasts(trial, trials, bounds)
                gain = (
                    cost
                    - np.sum((scale * (trials.values - found[1])) ** 2)
                    - precision @ trial.parameters**2
                )
                if gain > 0:
                    model, (inputs, means), damping = trial, found, damping / 3
                    break
            damping = 5 * damping + 0.1
        if not gain > _TOLERANCE * (damping < 10) and step > 2 + 4 * fresh:
            break
    return model, prior


def _error_scale(trials: Trials, means: Array, n_determined: float) -> Array:
    """The root of each error's weight. Each lead and column counts against its own variance.

    Errors count for less where trials overlap, and where they persist from step to step.
    """
    weights, errors = trials.weights, trials.values - means
    overlap = np.count_nonzero(weights.any(2)) / len(np.unique(trials.nodes[weights.any(2)]))
    counts, squares = weights.sum(1, keepdims=True), (weights * errors**2).sum(1, keepdims=True)
    # Each lead borrows one error's worth from the others, in case it has none.
    variance = (squares + squares.sum(0) / counts.sum(0).clip(1)) / (counts + 1) + 1e-8
    variance /= 1 - min(0.7, n_determined * overlap / weights.sum())
    scale = np.sqrt(weights / variance)
    z, paired = scale * errors, (weights[1:] * weights[:-1] > 0)
    persistence = np.sum(z[1:] * z[:-1]) / max(
        np.sum(paired * (z[1:] ** 2 + z[:-1] ** 2)) / 2, 1e-12
    )
    persistence = np.clip(persistence, 0, _PERSISTENCE)
    return scale * np.sqrt((1 - persistence) / (1 + persistence) / overlap)
