"""The drift's monomials and named terms as an equation, sparse around the user's own origin.

The fit centres the states, so that no result depends on where their zero lies. But ``x z`` around
the data's mean is four terms, so the equation is selected again around the user's zero.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.linalg import block_diag

from ..._model.learned import LearnedModel
from ..._numerics.arrays import Array
from ..._numerics.basis import Basis, PotentialBasis
from ..._numerics.formula import Formula, constant
from ..._numerics.monomials import NAMED
from .fit import Fit
from .notation import Notation
from .regression import Regression, covariance_root, marginal
from .selection import select
from .spellings import Spelling, spellings
from .user_terms import UserTerm

# Log prior odds against a term of each degree, and against a constant. A printed term is a claim,
# so they are longer than the fit's own.
_COSTS, _CONSTANT = np.array([3.0, 2.5, 4.5, 4.5, 3.0]), 3.5
_FLAT = 1e8  # prior variance of the weights of a named term
_ASTRAY = 0.02  # share of a spelling that may lie outside the features of the fit's term


@dataclass(frozen=True)
class Term:
    """In the user's units. Each constant has its value and its standard error."""

    formula: Formula
    coefficient: float
    std_error: float
    constants: dict[str, tuple[float, float]] = field(default_factory=dict)

    @property
    def numeric(self) -> Formula:
        """The formula with the values of its constants."""
        return self.formula.substitute({constant(n): v for n, (v, _) in self.constants.items()})


@dataclass(frozen=True)
class Sum:
    terms: list[Term]
    left: float  # the share of the function's mean square that the terms leave

    @classmethod
    def of(cls, terms: list[Term], function: Array, values: dict[Formula, Array]) -> Sum:
        with np.errstate(all="ignore"):
            miss = function - sum(own.coefficient * own.numeric.evaluate(values) for own in terms)
        miss = miss[np.isfinite(miss)]
        return cls(terms, min(1.0, miss @ miss / max(function @ function, 1e-300)))


def drift_terms(
    fit: Fit, model: LearnedModel, notation: Notation, users: Sequence[UserTerm]
) -> list[Sum]:
    """Of each output. ``model`` is the final one."""
    process, units, layout = fit.regression.process, notation.units, model.layout
    basis, monomials = process.basis, process.basis.monomials
    points = fit.trajectory.some_points(1000)
    values, moved = notation.values(*points), _Moved(fit.regression, notation.shift(monomials))
    features, named = monomials(model.drift.inputs(*points)), {}
    for term, rows in zip(monomials.terms, monomials.term_rows, strict=True):
        if len(owners := np.flatnonzero(moved.variances[:, rows[0]])) or len(rows) == 1:
            if len(rows) > 1:
                term = term.stepped(process.weights[owners[0], basis.parts[-1]][rows])
            speller = _Speller(moved, rows, features, values)
            named[rows[0]] = rows, *speller.best(list(spellings(term, notation, users)))
    weights, deviations = moved.posterior()
    weights, errors = _read_out(basis, weights[None])[0], _read_out(basis, deviations)
    errors = np.sqrt((errors**2).sum(0))

    def written(output: int, row: int, unit: float) -> Term:
        weight, error = weights[output], errors[output]
        if row not in named:
            formula, size = notation.monomial(monomials, row)
            return Term(formula, unit * weight[row] / size, unit * error[row] / size)
        rows, (formula, constants), size = named[row]
        learned = {
            name: (
                own.value + own.scale * weight[at] / weight[row],
                abs(own.scale * error[at] / weight[row]),
            )
            for (name, own), at in zip(constants.items(), rows[1:], strict=False)
        }
        return Term(formula, unit * weight[row] / size, unit * error[row] / size, learned)

    force, sums = replace(model.drift, layout=fit.model.layout)(*points)[:, layout.forced].T, []
    listed = np.isin(np.arange(monomials.size), list(named)) | ~monomials.grouped
    for output, unit in enumerate(units.states.size * units.rate**layout.order):
        kept = np.flatnonzero(weights[output] * listed).tolist()
        terms = [
            written(output, row, unit)
            for row in sorted(kept, key=lambda row: notation.rank(monomials, row))
        ]
        sums.append(Sum.of(terms, unit * force[output], values))
    return sums


class _Moved:
    """The regression without its kernels' weights, on the features ``change @ monomials``."""

    def __init__(self, regression: Regression, change: Array) -> None:
        process, quadratic, basis = (
            regression.process,
            regression.quadratic,
            regression.process.basis,
        )
        part, self.change, self.monomials = basis.parts[-1], change, basis.monomials
        self.per_block = len(process.weights) // len(quadratic.target)
        kept = np.tile(np.arange(basis.size) >= part.start, self.per_block)
        priors = process.variances.reshape(quadratic.target.shape)
        self.blocks = [
            marginal(*own, kept)
            for own in zip(quadratic.information, quadratic.target, priors, strict=True)
        ]
        start = np.linalg.solve(change.T, process.weights[:, part].T).T
        self.variances = np.where(
            np.abs(start) > 1e-9, np.where(self.monomials.grouped, _FLAT, start**2), 0
        )
        degrees = self.monomials.degrees.clip(max=NAMED) - isinstance(basis, PotentialBasis)
        self.costs = np.tile(_COSTS[degrees], self.per_block)

    def chosen(self, block: int) -> tuple[float, Array, Array]:
        """The log evidence of the best selection, its weights and the root of their covariance."""
        change, (information, target) = (
            np.kron(np.eye(self.per_block), self.change),
            self.blocks[block],
        )
        information, target = change @ information @ change.T, change @ target
        prior = self.variances.reshape(len(self.blocks), -1)[block] * change.any(1)
        single = ~np.tile(self.monomials.grouped, self.per_block)
        prior[single] = select(
            *marginal(information, target, prior, single), prior[single], self.costs[single]
        )
        on = np.flatnonzero(prior)
        root = np.zeros((len(prior), len(on)))
        root[on] = covariance_root(information[on][:, on], prior[on])
        weights = root @ (target @ root)
        occam = np.log(np.diag(root[on]) / np.sqrt(prior[on])) - self.costs[on]
        return weights @ target / 2 + occam[single[on]].sum(), weights, root

    def posterior(self) -> tuple[Array, Array]:
        """The weights (channels, monomials), and independent deviations of them along axis 0."""
        _, weights, roots = zip(*map(self.chosen, range(len(self.blocks))), strict=True)
        deviations = block_diag(*roots).T
        return np.reshape(weights, self.variances.shape), deviations.reshape(
            -1, *self.variances.shape
        )


class _Speller:
    """Puts the features of a spelling in place of those of one named term."""

    def __init__(
        self, moved: _Moved, rows: Array, features: Array, values: dict[Formula, Array]
    ) -> None:
        self.moved, self.rows, self.values = moved, rows, values
        self.span = np.append(
            rows, np.flatnonzero(moved.monomials.plain & (moved.monomials.degrees <= 1))
        )
        self.features = features[self.span]
        self.block, self.channel = divmod(
            int(moved.variances[:, rows[0]].argmax()), moved.per_block
        )

    def best(self, rivals: list[Spelling]) -> tuple[Spelling, float]:
        """The one with the best evidence, which stays in place, and the size of its feature."""
        if len(self.rows) > 1:
            rivals = [max(map(self._fitted, rivals), key=lambda pair: pair[0])[1]]
        return rivals[0], self._place(rivals[0])[0]

    def _fitted(self, spelling: Spelling) -> tuple[float, Spelling]:
        for _ in range(3):
            if not (astray := self._place(spelling)[1]) < 10 * _ASTRAY:
                break
            evidence, weights, _ = self.moved.chosen(self.block)
            weight, *slopes = weights.reshape(self.moved.per_block, -1)[self.channel, self.rows]
            steps = np.clip(np.array(slopes) / weight, -0.5, 0.5)
            if np.abs(steps).max(initial=0) < _ASTRAY:
                break
            own = zip(spelling.constants.items(), steps, strict=False)
            spelling = Spelling(
                spelling.formula,
                {n: c._replace(value=c.value + c.scale * step) for (n, c), step in own},
            )
        if not astray < _ASTRAY:
            return -1e12 * (1 + np.nan_to_num(astray, nan=9)), spelling
        return evidence - _CONSTANT * len(spelling.constants), spelling

    def _place(self, spelling: Spelling) -> tuple[float, float]:
        """The size of its feature, and the share of that outside the fit's features."""
        scales = np.array([own.scale for own in spelling.constants.values()])
        nudges = 1e-5 * scales[:, None] * np.eye(len(scales) + 1)[1:]
        nudged = {
            constant(name): own.value + nudge[:, None]
            for (name, own), nudge in zip(spelling.constants.items(), nudges, strict=True)
        }
        with np.errstate(all="ignore"):
            own = np.atleast_2d(spelling.formula.evaluate(self.values | nudged))
        defined = np.isfinite(own).all(0)
        if defined.mean() < 0.5 or not (size := own[0, defined].std()):
            return 1.0, np.nan
        own = np.vstack([own[0], (own[1:] - own[0]) / 1e-5])[:, defined] / size
        features = self.features[:, defined]
        mixing = np.linalg.lstsq(features.T, own.T, rcond=1e-9)[0].T
        self.moved.change[self.rows] = 0
        self.moved.change[self.rows[: len(own), None], self.span] = mixing
        return size, (own[0] - mixing[0] @ features).std() + _ASTRAY * (1 - defined.mean())


def _read_out(basis: Basis, weights: Array) -> Array:
    """From (n, channels, monomials) weights to (n, outputs, monomials) coefficients."""
    if not isinstance(basis, PotentialBasis):
        return weights
    factors = basis.monomials.tuples
    slopes = np.zeros((basis.n_states, len(factors), len(factors)))
    for m, monomial in enumerate(factors):
        for i, state in enumerate(monomial):
            if state < basis.n_states and (rest := monomial[:i] + monomial[i + 1 :]) in factors:
                slopes[state, m, factors.index(rest)] += 1
    return np.einsum("ijc,ncm,jmk->nik", basis.coupling, weights, slopes, optimize=True)
