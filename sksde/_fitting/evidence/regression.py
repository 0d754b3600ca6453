"""Bayesian linear regression on a quadratic log-likelihood, with priors chosen by the evidence."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from ..._numerics.arrays import Array
from ..._numerics.basis import Basis
from ..._numerics.process import Process
from .selection import entry_costs, select

# A kernel's variance s has the log prior _SHAPE * (log s - s / _LARGE). That holds a kernel which
# the data do not need at the limit of detection, so that its uncertainty stays in the forecasts.
_SHAPE, _LARGE = 0.25, 30.0
_VARIANCES = np.geomspace(1e-10, 1e4, 113)
SCALE_SPREAD = 1.0  # standard deviation of the prior on a log lengthscale


@dataclass(frozen=True)
class Quadratic:
    """``log likelihood ≈ target · w - wᵀ information w / 2``, in independent blocks of channels.

    ``gradient`` is that of the true log-likelihood where it was expanded.
    """

    information: Array  # (blocks, weights, weights)
    target: Array  # (blocks, weights)
    gradient: Array  # (blocks, weights)

    def __add__(self, other: Quadratic) -> Quadratic:
        return Quadratic(
            self.information + other.information,
            self.target + other.target,
            self.gradient + other.gradient,
        )

    def value(self, weights: Array) -> float:
        w = weights.reshape(self.target.shape)
        return float((w * (self.target - (self.information @ w[..., None])[..., 0] / 2)).sum())

    def damped(self, rate: float) -> Quadratic:
        """The same slope with more curvature, so that a step is ``rate`` times as long."""
        target = (self.target - self.gradient) / rate + self.gradient
        return Quadratic(self.information / rate, target, self.gradient)


@dataclass(frozen=True)
class Regression:
    """The posterior of the weights under one prior."""

    quadratic: Quadratic
    process: Process
    occam: float  # the part of the log evidence that does not depend on the weights
    evidence: float

    def penalty(self, weights: Array) -> float:
        """What turns the log-likelihood at ``weights`` into a log evidence."""
        on = self.process.variances > 0
        return self.occam - float((weights[on] ** 2 / self.process.variances[on]).sum()) / 2

    def shortened(self, rate: float) -> Process:
        """The posterior, with its mean only ``rate`` of the step from where it was expanded."""
        if rate == 1:
            return self.process
        step = regress(self.quadratic.damped(rate), self.process.basis, self.process.variances)
        return replace(self.process, weights=step.process.weights)

    def excess(self, weights: Array) -> float:
        """The evidence that the quadratic promises at ``weights``."""
        return self.quadratic.value(weights) + self.penalty(weights)


def regress(quadratic: Quadratic, basis: Basis, variances: Array) -> Regression:
    prior = variances.reshape(quadratic.target.shape)
    weights, blocks, occam = np.zeros(prior.shape), [], _log_prior(basis, variances)
    for i, (information, target) in enumerate(
        zip(quadratic.information, quadratic.target, strict=True)
    ):
        on = np.flatnonzero(prior[i])
        root = covariance_root(information[on][:, on], prior[i, on])
        weights[i, on] = root @ (target[on] @ root)
        occam += np.log(np.diag(root) / np.sqrt(prior[i, on])).sum()
        blocks.append((on + i * len(target), root))
    process = Process(basis, weights.reshape(variances.shape), variances, tuple(blocks))
    evidence = occam + (weights * quadratic.target).sum() / 2
    return Regression(quadratic, process, float(occam), float(evidence))


def covariance_root(information: Array, variances: Array) -> Array:
    """The upper triangular root of ``(information + diag(1 / variances))⁻¹``."""
    if not len(variances):
        return information
    factor, failed = dpotrf(information + np.diag(1 / variances), lower=1, clean=1)
    if failed:
        raise np.linalg.LinAlgError("The precision of the weights is not positive definite.")
    return dtrtri(factor, lower=1, overwrite_c=1)[0].T


def _log_prior(basis: Basis, variances: Array) -> float:
    signal = variances[:, [part.start for part in basis.parts[:-1]]] / _LARGE
    signal = signal[signal > 0]
    shifts = np.concatenate([term.log_scales - term.recipe.typical for term in basis.kernels])
    costs = (variances[:, basis.parts[-1]] > 0) * entry_costs(basis, variances)
    return float(
        _SHAPE * (np.log(signal) - signal + 1).sum()
        - (shifts**2).sum() / (2 * SCALE_SPREAD**2)
        - costs.sum()
    )


def kernel_posterior(process: Process, part: slice) -> tuple[Array, Array]:
    """Mean and covariance of one kernel term's weights in each channel, over their prior scale.

    A channel whose prior variance is zero does not have the term, and is left out.
    """
    n_channels, size = process.weights.shape
    covariances, channels = [], np.flatnonzero(process.variances[:, part.start])
    for channel in channels:
        positions, root = process.blocks[channel * len(process.blocks) // n_channels]
        start = np.searchsorted(positions, channel * size + part.start)
        rows = root[start : start + part.stop - part.start]
        covariances.append(rows @ rows.T)
    signal = process.variances[channels, part.start, None]
    mean = process.weights[channels, part] / np.sqrt(signal)
    return mean, np.array(covariances) / signal[..., None]


def with_best_signals(regression: Regression) -> Regression:
    """Set each kernel term's variance in each channel to its best, given all the others."""
    for part in regression.process.basis.parts[-2::-1]:
        process = regression.process
        if not (channels := process.variances[:, part.start] > 0).any():
            continue
        mean, covariance = kernel_posterior(process, part)
        shrinkage, axes = np.linalg.eigh(covariance)
        shrinkage = shrinkage.clip(1e-12, 1)
        # What the data alone say along each axis, in units of the present prior.
        information = (1 / shrinkage - 1)[:, None]
        target = (mean[:, None] @ axes) / shrinkage[:, None]
        factors = (_VARIANCES / process.variances[channels, part.start, None])[..., None]
        gain = 1 + factors * information
        evidence = (factors * target**2 / gain - np.log(gain)).sum(2) / 2
        evidence += _SHAPE * (np.log(_VARIANCES) - _VARIANCES / _LARGE)
        variances = process.variances.copy()
        variances[channels, part] = _VARIANCES[evidence.argmax(1), None]
        if (variances != process.variances).any():
            regression = regress(regression.quadratic, process.basis, variances)
    return regression


def best_monomials(
    quadratic: Quadratic,
    basis: Basis,
    variances: Array,
    costs: Array,
    choose: Callable[[Array, Array, Array, Array], Array] = select,
) -> Array:
    """The prior variances with the monomials' chosen afresh, given those of all else."""
    chosen = variances.copy().reshape(quadratic.target.shape)
    single, all_costs = np.zeros(variances.shape, bool), np.zeros(variances.shape)
    single[:, basis.parts[-1]], all_costs[:, basis.parts[-1]] = ~basis.monomials.grouped, costs
    single, all_costs = single.reshape(chosen.shape), all_costs.reshape(chosen.shape)
    for i, (prior, sparse) in enumerate(zip(chosen, single, strict=True)):
        left, unexplained = marginal(quadratic.information[i], quadratic.target[i], prior, sparse)
        prior[sparse] = choose(left, unexplained, prior[sparse], all_costs[i, sparse])
    return chosen.reshape(variances.shape)


def marginal(
    information: Array, target: Array, variances: Array, kept: Array
) -> tuple[Array, Array]:
    """The information and target of the ``kept`` weights, with the others integrated out."""
    gone = ~kept & (variances > 0)
    rows = information[gone]
    root = covariance_root(rows[:, gone], variances[gone])
    shared, own = root.T @ rows[:, kept], target[gone] @ root
    left = information[kept][:, kept] - shared.T @ shared
    return left, target[kept] - own @ shared


def tune(quadratic: Quadratic, basis: Basis, variances: Array) -> Regression:
    """One round of both updates of the prior variances."""
    variances = best_monomials(quadratic, basis, variances, entry_costs(basis, variances))
    return with_best_signals(regress(quadratic, basis, variances))


def without_kernels(regression: Regression) -> Regression:
    """The best monomials, with the kernels' variances at their least."""
    quadratic, basis = regression.quadratic, regression.process.basis
    variances = regression.process.variances.copy()
    kernels = variances[:, : basis.parts[-1].start]
    kernels[kernels > 0] = _VARIANCES[0]
    return regress(
        quadratic, basis, best_monomials(quadratic, basis, variances, entry_costs(basis, variances))
    )


def retune(regression: Regression) -> Regression:
    """The best of three starts: as it stands, monomials before kernels, and the other way round.

    A kernel and a polynomial can explain the same drift, and whichever has it keeps the other out.
    """
    quadratic, basis = regression.quadratic, regression.process.basis
    dense = regression.process.variances.copy()
    dense[:, basis.parts[-1]] *= basis.monomials.degrees <= 1
    starts = [
        with_best_signals(without_kernels(regression)),
        with_best_signals(regress(quadratic, basis, dense)),
    ]
    best = max([regression, *starts], key=lambda start: start.evidence)
    return tune(quadratic, basis, best.process.variances)
