"""Where path matching starts: a smooth drift that also leads back to the data from around it."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..._model.learned import LearnedModel, with_force
from ..._numerics.arrays import Array
from ..._numerics.basis import Basis, PotentialBasis
from ..._numerics.monomials import ONE, Monomials, products
from ..._numerics.process import Process
from ..evidence import Fit
from ..evidence.finish import extrapolation_of
from ..evidence.regression import Quadratic, regress
from .segments import Segments
from .triage import typical_distance

_POINTS = 3000
_REACH = 0.3  # standard deviations around the data over which the drift is fitted
_CAUTION = 0.25  # on every displacement, where the data fill their space and feel it as noise
_RETURN = 0.2  # rate at which it leads back


@dataclass(frozen=True)
class Perturbations:
    """Random displacements of the states, across the flow: one along it is never made good."""

    roughness: Array  # of each state against the others; the rougher, the less it is relied on
    tangents: Array  # the flow's direction at each row, in units of the roughness
    size: float

    @classmethod
    def of(cls, model: LearnedModel, segments: Segments, size: float) -> Perturbations:
        levels = np.log(model.diffusion.q.variances)
        roughness = np.tile(
            np.exp(0.375 * (levels - levels.mean())).clip(0.5, 3), model.layout.order
        )
        along = model.drift(*segments.points(slice(None))) / roughness
        return cls(roughness, along / np.linalg.norm(along, axis=1)[:, None].clip(1e-12), size)

    def draw(self, rows: Array, rng: np.random.Generator) -> Array:
        along = self.tangents[rows]
        normal = rng.standard_normal(along.shape)
        return self.size * self.roughness * (normal - along * (along * normal).sum(1)[:, None])


@dataclass(frozen=True)
class Start:
    """Dynamics to improve on, and the geometry in which to do it."""

    model: LearnedModel
    perturbations: Perturbations
    gram: Array  # mean product of the whitened features around the data

    @classmethod
    def of(cls, fit: Fit, segments: Segments, rng: np.random.Generator, *, coloured: bool) -> Start:
        """Regress the fit's drift on the data, carried out to displaced states, on a new basis."""
        model, n_forced = fit.model, fit.model.layout.n_positions
        perturbations = Perturbations.of(model, segments, 1.0 if coloured else _CAUTION)
        rows = np.linspace(0, len(segments.states) - 1, _POINTS).astype(int)
        (x, t, u), offsets = segments.points(rows), _REACH * perturbations.draw(rows, rng)
        wanted = (model.drift(x, t, u) - _RETURN * offsets)[:, -n_forced:]
        inputs = model.drift.inputs(x + offsets, t, u)
        basis = _smooth_basis(
            model.drift.force.basis, model.drift.inputs.time_column, inputs[:, ::3]
        )
        white = basis.whiten(basis.features(inputs))
        precision = segments.grid.steps.sum() / _POINTS / model.diffusion.q.variances.clip(1e-4)
        force = _regression(basis, white, wanted, precision, len(model.drift.force.weights))
        flat, model = white.reshape(-1, basis.size), with_force(model, force)
        assert model.drift.extrapolation is not None
        extrapolation = extrapolation_of(model, [fit.trajectory], model.drift.extrapolation.box)
        model = replace(
            model,
            drift=replace(model.drift, extrapolation=extrapolation),
            max_step=segments.max_step,
            multistep=False,
        )
        return cls(model, perturbations, flat.T @ flat / len(flat))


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
