"""Where stage 2 starts: a smooth drift that also leads back to the data from around it."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..._numerics.arrays import Array
from ..._numerics.basis import Basis, PotentialBasis
from ..._numerics.monomials import ONE, Monomials, products
from ..._numerics.process import Process
from ..evidence import Fit
from ..evidence.regression import Quadratic, regress
from ..gp_dynamics import GPDynamics
from .course import STEP, Course
from .triage import typical_distance

_POINTS = 3000
_REACH = 0.45  # standard deviations around the data over which the drift is fitted
_RETURN = 0.3  # rate at which it leads back


@dataclass(frozen=True)
class Start:
    """Dynamics to improve on, and the geometry in which to do it."""

    dynamics: GPDynamics
    roughness: Array  # of each state against the others; the rougher, the less it is relied on
    gram: Array  # mean product of the whitened features around the data

    @classmethod
    def of(cls, fit: Fit, course: Course, rng: np.random.Generator) -> Start:
        """Regress stage 1's drift on the data, carried out to displaced states, on a new basis."""
        dynamics, n_forced = fit.dynamics, len(fit.dynamics.q)
        levels = np.log(np.diag(dynamics.q))
        roughness = np.tile(np.exp(0.375 * (levels - levels.mean())).clip(0.5, 3), dynamics.order)

        x, t, u = course.points(np.linspace(0, len(course.states) - 1, _POINTS).astype(int))
        jolts = _REACH * roughness * rng.standard_normal(x.shape)
        wanted = (dynamics.drift(x, t, u) - _RETURN * jolts)[:, -n_forced:]
        inputs = dynamics.inputs(x + jolts, t, u)
        basis = _smooth_basis(dynamics.force.basis, dynamics.inputs.time_column, inputs[:, ::3])
        white = basis.whiten(basis.features(inputs))
        precision = course.grid.steps.sum() / _POINTS / np.diag(dynamics.q).clip(1e-4)
        force = _regression(basis, white, wanted, precision, len(dynamics.force.weights))
        flat = white.reshape(-1, basis.size)
        return cls(
            replace(dynamics, force=force, max_step=STEP), roughness, flat.T @ flat / len(flat)
        )


def _smooth_basis(basis: Basis, n_variables: int, pool: Array) -> Basis:
    """No monomials past the linear ones, whose paths are unruly, and no variable left unused."""
    kernels, longest = [], np.log(typical_distance(n_variables))
    for term in basis.kernels:
        free = term.recipe.free & (np.arange(len(term.log_scales)) < n_variables)
        log_scales = np.where(free, term.log_scales.clip(max=longest), term.log_scales)
        kernels.append(term.recipe.resolve(log_scales, pool, 1e-3))
    degree = 1 + isinstance(basis, PotentialBasis)  # a potential is differentiated once
    kept = basis.monomials.factors[basis.monomials.degrees <= degree]
    seasonal = [tuple(factors[factors != ONE]) for factors in kept if factors.max() >= n_variables]
    monomials = Monomials.of([(), *products(range(n_variables), degree, mixed=True), *seasonal])
    return replace(basis, kernels=tuple(kernels), monomials=monomials)


def _regression(
    basis: Basis, white: Array, wanted: Array, precision: Array, n_channels: int
) -> Process:
    """The posterior under unit prior variances, given each output's precision."""
    if isinstance(basis, PotentialBasis):
        root = np.sqrt(precision)
        design = basis.design(white, np.tile(np.diag(root), (len(white), 1, 1)))
        design = design.reshape(wanted.size, -1)
        information, target = (design.T @ design)[None], (wanted * root).reshape(1, -1) @ design
    else:
        information = precision[:, None, None] * (white.T @ white)
        target = (wanted * precision).T @ white
    quadratic = Quadratic(information, target, target)
    return regress(quadratic, basis, np.ones((n_channels, basis.size))).process
