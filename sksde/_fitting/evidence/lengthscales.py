"""Lengthscales and inducing points by the evidence: gradient steps, and a look further off."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..._numerics.arrays import Array
from ..._numerics.basis import Basis
from ..._numerics.blocks import diagonal
from ..._numerics.inducing import KernelTerm
from ..._numerics.process import Process
from .assessment import Assessment
from .bases import distant_scales
from .regression import (
    SCALE_SPREAD,
    Quadratic,
    Regression,
    kernel_posterior,
    regress,
    retune,
    tune,
    with_best_signals,
)

CLEAR = 15.0  # a difference in log evidence that tuning would not make up
_WORTHWHILE = 0.25  # gain in log evidence that pays for a new basis
_RADIUS = 0.8  # the longest step in a log scale
_LEAP = 3.0  # gain that a distant scale needs, since its expansion is the less exact
_MISSED = 2.0  # kernel variance left unresolved, over what the data could detect
_IDLE = 1.5  # determined weights of a kernel that only its prior keeps alive
_HOPELESS = 0.25  # unresolved share past which a shorter scale cannot be judged


Expand = Callable[[Basis], Quadratic]


class BasisSearch:
    """Improves the prior of one process, step after step, within a trust region on its scales.

    ``expand`` gives the log-likelihood in any basis.
    """

    def __init__(self) -> None:
        self.radius = _RADIUS

    def improved(
        self, regression: Regression, expand: Expand | None, here: Assessment, widely: bool
    ) -> Regression:
        """Better prior variances and, unless ``expand`` is None, a better basis.

        ``widely`` also tries distant lengthscales.
        """
        if widely:
            self.radius, tuned = _RADIUS, retune(with_best_signals(regression))
            # After a leap by the monomials alone the ascent looks again, from a better place.
            later = tuned.evidence > regression.evidence + CLEAR and _is_idle(tuned.process)
            regression = (
                _best_distant_scales(tuned, expand, here) if expand and not later else tuned
            )
            regression = tuned if regression is tuned else retune(regression)
        else:
            process = regression.process
            regression = tune(regression.quadratic, process.basis, process.variances)
        among_many = regression.process.basis.kernels[0].recipe.room > 0
        if expand is None or self.radius < 0.1 or (among_many and _is_idle(regression.process)):
            return regression
        basis, growth = self.proposal(regression, here)
        if basis is regression.process.basis:
            return regression
        moved = _in_basis(regression, expand, basis, growth)
        if moved.evidence < regression.evidence + _WORTHWHILE / 2:
            self.radius /= 2.5
        return regression if moved.evidence < regression.evidence - _WORTHWHILE else moved

    def proposal(
        self, regression: Regression, here: Assessment, more_data: float = 1.0
    ) -> tuple[Basis, Array]:
        """A better basis for ``more_data`` times the data, and factors on the kernel variances."""
        basis = regression.process.basis
        kernels = list(basis.kernels)
        growth = np.ones((len(regression.process.weights), len(kernels)))
        for i, (term, part) in enumerate(zip(basis.kernels, basis.parts, strict=False)):
            step, log_growth, gain = _scoring_step(regression, term, part, self.radius)
            used = _determined(regression.process, part)
            tolerance = _tolerance(regression, part) / (more_data if used > _IDLE else 1)
            crowded = term.recipe.room > 0 and used > max(term.recipe.limit / 2, 2 * _IDLE)
            coarse = tolerance < term.tolerance / 4 and term.size < term.recipe.limit
            wasteful = tolerance > term.tolerance * 30 and not term.recipe.fill
            if gain > _WORTHWHILE or crowded or coarse or wasteful:
                recipe = term.recipe.grown() if crowded else term.recipe
                kernels[i] = recipe.resolve(term.log_scales + step, here.pool, tolerance)
                growth[regression.process.signals[:, i] > 0, i] = np.exp(log_growth)
        if all(new is old for new, old in zip(kernels, basis.kernels, strict=True)):
            return basis, growth
        return replace(basis, kernels=tuple(kernels)), growth


def bases_for_more(
    regression: Regression, here: Assessment, pool: Array, more_data: float, limit: int
) -> list[tuple[Basis, Array]]:
    """A basis for ``more_data`` times the data, with its prior variances; then perhaps a rival.

    Where the outputs share their scales, on few rows the strongest output can set them alone. The
    rival has the shortest of them in every state.
    """
    basis, growth = BasisSearch().proposal(regression, here, more_data)
    kernels, rivals, shared = [], [], regression.process.signals[:, 0].all()
    for term in basis.kernels:
        recipe, scales = term.recipe, term.log_scales
        recipe = recipe if recipe.fill else replace(recipe, limit=min(recipe.limit, limit))
        kernels.append(recipe.resolve(scales, pool, term.tolerance))
        spatial = recipe.free & (np.arange(len(scales)) < basis.n_states)
        if len(kernels) == 1 and shared and spatial.any() and np.ptp(scales[spatial]) > 1:
            even = np.where(spatial, scales[spatial].min(), scales)
            rivals.append(recipe.resolve(even, pool, 1e-3))
    bases = [replace(basis, kernels=(first, *kernels[1:])) for first in [kernels[0], *rivals]]
    return [(each, carried_variances(regression, each, growth)) for each in bases]


def _best_distant_scales(regression: Regression, expand: Expand, here: Assessment) -> Regression:
    """The best of the present scales and some distant ones."""
    for i, recipe in enumerate([term.recipe for term in regression.process.basis.kernels]):
        for ladder in distant_scales(recipe, here.model.drift.inputs.time_column):
            for rung in ladder:
                basis = regression.process.basis
                log_scales = np.where(np.isnan(rung), basis.kernels[i].log_scales, rung)
                term = recipe.resolve(log_scales, here.pool, 0.05)
                if term.unresolved > _HOPELESS:
                    break
                kernels = (*basis.kernels[:i], term, *basis.kernels[i + 1 :])
                other = _in_basis(regression, expand, replace(basis, kernels=kernels), 1.0)
                if other.evidence > regression.evidence + _LEAP:
                    regression = other
                if term.size > recipe.limit / 2:
                    break
    return regression


def _is_idle(process: Process) -> bool:
    return all(_determined(process, part) <= _IDLE for part in process.basis.parts[:-1])


def _determined(process: Process, part: slice) -> float:
    """How many weights of a kernel the data determine, in the output that uses it most."""
    covariances = kernel_posterior(process, part)[1]
    return covariances.shape[1] - np.trace(covariances, axis1=1, axis2=2).min()


def _in_basis(
    regression: Regression, expand: Expand, basis: Basis, growth: Array | float
) -> Regression:
    variances = carried_variances(regression, basis, growth)
    return with_best_signals(regress(expand(basis), basis, variances))


def carried_variances(regression: Regression, basis: Basis, growth: Array | float) -> Array:
    """The prior variances, laid out for a basis with other inducing points."""
    process = regression.process
    signals, monomials = process.signals * growth, process.basis.parts[-1]
    sizes = [term.size for term in basis.kernels]
    return np.hstack([np.repeat(signals, sizes, axis=1), process.variances[:, monomials]])


def _tolerance(regression: Regression, part: slice) -> float:
    variances = regression.process.variances
    information = diagonal(regression.quadratic.information).reshape(variances.shape)
    detectable = (information[:, part] * variances[:, part]).sum(1).max()
    return float(np.clip(_MISSED / max(detectable, 1e-9), 1e-7, 0.05))


def _scoring_step(
    regression: Regression, term: KernelTerm, part: slice, radius: float
) -> tuple[Array, Array, float]:
    """Fisher's step in the log scales, the log variances' response to it, and the gain promised."""
    free, step = term.recipe.free, np.zeros(len(term.log_scales))
    mean, covariance = kernel_posterior(regression.process, part)
    if not free.any():
        return step, np.zeros(len(mean)), 0.0
    slopes, determined = term.prior_slopes(), np.eye(term.size) - covariance
    gradient = (slopes * (mean.T @ mean - determined.sum(0))).sum((1, 2)) / 2
    gradient -= (term.log_scales - term.recipe.typical)[free] / SCALE_SPREAD**2
    fisher, responses = np.eye(len(slopes)) / SCALE_SPREAD**2, []
    for channel in determined:
        products = channel @ slopes
        flat = products.reshape(len(slopes), -1)
        with_signal = flat @ channel.ravel() / 2
        responses.append(-with_signal / ((channel**2).sum() / 2 + 0.25))
        fisher += flat @ products.swapaxes(1, 2).reshape(flat.shape).T / 2
        fisher += np.outer(with_signal, responses[-1])
    newton = np.linalg.solve(fisher, gradient)
    newton *= min(1, radius / max(np.abs(newton).max(), 1e-12))
    step[free] = newton
    return step, np.array(responses) @ newton, float(newton @ (gradient - fisher @ newton / 2))
