"""Lengthscales and inducing points by the evidence: gradient steps, and a look at distant scales."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..._numerics.arrays import Array
from ..._numerics.basis import Basis
from ..._numerics.inducing import KernelTerm
from .bases import distant_scales
from .regression import (
    SCALE_SPREAD,
    Quadratic,
    Regression,
    kernel_posterior,
    regress,
    with_best_signals,
)

_WORTHWHILE = 0.5  # gain in log evidence that pays for a new basis
_MISSED = 4.0  # kernel variance left unresolved, over what the data could detect
_HOPELESS = 0.25  # unresolved share past which a shorter scale cannot be judged


@dataclass
class BasisSearch:
    """``expand`` gives the log-likelihood in any basis; ``pool`` holds inputs (columns, n).

    No scale goes under ``finest``, one per column: the Laplace approximation needs a function that
    is nearly linear over the blur of its inputs.
    """

    expand: Callable[[Basis], Quadratic]
    pool: Array
    finest: Array
    radius: float = 0.8  # the longest step in a log scale

    def step(self, regression: Regression) -> Regression:
        """Follow the evidence's gradient in the scales, and resolve the kernels as now needed."""
        basis, growth = self.proposal(regression)
        if basis is regression.process.basis:
            return regression
        moved = self._in_basis(regression, basis, growth)
        if moved.evidence < regression.evidence - _WORTHWHILE:
            self.radius /= 2.5
            return regression
        if moved.evidence < regression.evidence + _WORTHWHILE / 2:
            self.radius /= 2.5
        return moved

    def proposal(self, regression: Regression, more_data: float = 1.0) -> tuple[Basis, Array]:
        """A better basis for ``more_data`` times the data, and factors on its kernels' variances."""
        basis = regression.process.basis
        kernels, growth = (
            list(basis.kernels),
            np.ones((len(regression.process.weights), len(basis.kernels))),
        )
        for i, (term, part) in enumerate(zip(basis.kernels, basis.parts, strict=False)):
            step, log_growth, gain = _scoring_step(regression, term, part, self._room(term))
            tolerance = _tolerance(regression, part) / more_data
            coarse = tolerance < term.tolerance / 4 and term.size < term.recipe.limit
            wasteful = tolerance > term.tolerance * 30 and not term.recipe.fill
            if self.radius > 0.1 and (gain > _WORTHWHILE or coarse or wasteful):
                kernels[i] = term.recipe.resolve(term.log_scales + step, self.pool, tolerance)
                growth[:, i] = np.exp(log_growth)
        if all(new is old for new, old in zip(kernels, basis.kernels, strict=True)):
            return basis, growth
        return replace(basis, kernels=tuple(kernels)), growth

    def survey(self, regression: Regression, n_variables: int) -> Regression:
        """The best of the present scales and some much shorter ones."""
        for i in range(len(regression.process.basis.kernels)):
            for ladder in distant_scales(regression.process.basis.kernels[i], n_variables):
                for log_scales in ladder:
                    basis = regression.process.basis
                    floor = basis.kernels[i].log_scales + self._room(basis.kernels[i], np.inf)[0]
                    if (log_scales < floor - 0.7).any():
                        break
                    log_scales = np.maximum(log_scales, floor)
                    term = basis.kernels[i].recipe.resolve(log_scales, self.pool, 0.1)
                    if term.unresolved > _HOPELESS:
                        break
                    kernels = (*basis.kernels[:i], term, *basis.kernels[i + 1 :])
                    other = self._in_basis(regression, replace(basis, kernels=kernels), 1.0)
                    regression = max(regression, other, key=lambda fit: fit.evidence)
                    if term.size > term.recipe.limit / 2:
                        break
        return regression

    def _room(self, term: KernelTerm, radius: float | None = None) -> tuple[Array, float]:
        """The least and the greatest step in each of the term's log scales."""
        recipe, radius = term.recipe, radius or self.radius
        floor = np.full(len(term.log_scales), -np.inf)
        columns = np.resize(recipe.columns, len(recipe.groups))  # waves run along the first ones
        np.maximum.at(floor, recipe.groups, np.log(self.finest[columns]))
        return np.clip(floor - term.log_scales, -radius, radius) * recipe.free, radius

    def _in_basis(self, regression: Regression, basis: Basis, growth: Array | float) -> Regression:
        variances = carried_variances(regression, basis, growth)
        return with_best_signals(regress(self.expand(basis), basis, variances))


def carried_variances(regression: Regression, basis: Basis, growth: Array | float) -> Array:
    """The prior variances, laid out for a basis with other inducing points."""
    process = regression.process
    *kernels, monomials = process.basis.parts
    signals = process.variances[:, [part.start for part in kernels]] * growth
    sizes = [term.size for term in basis.kernels]
    return np.hstack([np.repeat(signals, sizes, axis=1), process.variances[:, monomials]])


def _tolerance(regression: Regression, part: slice) -> float:
    variances = regression.process.variances
    information = np.einsum("bii->bi", regression.quadratic.information).reshape(variances.shape)
    detectable = (information[:, part] * variances[:, part]).sum(1).max()
    return float(np.clip(_MISSED / max(detectable, 1e-9), 1e-7, 0.05))


def _scoring_step(
    regression: Regression, term: KernelTerm, part: slice, room: tuple[Array, float]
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
    newton *= min(1, room[1] / max(np.abs(newton).max(), 1e-12))
    newton = np.maximum(newton, room[0][free])
    step[free] = newton
    return step, np.array(responses) @ newton, float(newton @ (gradient - fisher @ newton / 2))
