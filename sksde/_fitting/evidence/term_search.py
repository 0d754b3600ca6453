"""The named terms that best stand in for one output's kernel and higher monomials.

Every candidate is first fitted to the present drift on a few points. The best go on to the
likelihood, and the best of those have the monomials chosen again around them.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..._numerics.arrays import Array
from ..._numerics.named_terms import NamedTerm
from ..._numerics.process import Process
from ..._numerics.shapes import Written
from .candidates import Candidate, multiplied
from .regression import (
    Regression,
    kernel_posterior,
    regress,
    with_best_signals,
    without_kernels,
)
from .screen import Screen, quadratic_of, whitened_features

_POINTS = 120
_ROUGH, _CLOSE = 7, 3  # candidates of each kind that each stage takes in
_RIVAL = 3.0  # log evidence behind the best, within which a second candidate is tried in full
_POLYNOMIAL = 5.0  # log prior odds for a polynomial over any named terms, beyond their own
_MOST, _FURTHER = 3, 3.0  # terms in one output, and further odds against each after the first
_WIDE = 1e4  # prior variance of a weight that is simply fitted


@dataclass(frozen=True)
class Law:
    """One output's prior with some named terms, whose features come last in its basis."""

    terms: list[NamedTerm]
    regression: Regression
    unaided: float  # the evidence with no kernel

    @property
    def variances(self) -> Array:
        return self.regression.process.variances[0]


def looks_like_a_series(process: Process, output: int) -> bool:
    """Whether the output takes more weights to bend than a named term would.

    So it does if it needs its kernel, or if a cubic monomial is not alone. The factors
    of a mixed monomial do not count, since centring brings them in.
    """
    monomials, active = (
        process.basis.monomials,
        process.variances[output, process.basis.parts[-1]] > 0,
    )
    counted = active & monomials.plain & (monomials.degrees > 1)
    counted &= ~(monomials.divides @ (active & monomials.mixed))
    series = counted.sum() > 1 and monomials.degrees[counted].max() == 3
    return bool(series) or _needs_kernel(process, output)


def _needs_kernel(process: Process, output: int) -> bool:
    """Whether the evidence is for its kernel, by the Savage–Dickey ratio at weights of zero."""
    kernel = (process.signals[output] > 0).argmax()
    row = np.count_nonzero(process.signals[:output, kernel])
    mean, covariance = (own[row] for own in kernel_posterior(process, process.basis.parts[kernel]))
    log_ratio = (mean @ np.linalg.solve(covariance, mean) + np.linalg.slogdet(covariance)[1]) / 2
    return bool(log_ratio > _POLYNOMIAL)


class TermSearch:
    def __init__(self, screen: Screen, force: Process, output: int, points: Array) -> None:
        self.screen, self.basis, self.present = screen, force.basis, force.variances[[output]]
        self.base = screen.measure(whitened_features(force, screen.inputs))
        self.points = points[:, :: points.shape[1] // _POINTS + 1]
        self.rough = Screen.of_values(self.points, force(self.points)[output])

    def best(self, candidates: Sequence[Candidate], hints: list[NamedTerm]) -> Law | None:
        """Terms are added one at a time. None if the evidence is not for any.

        The ``hints`` are not in the present drift, and go straight to the likelihood.
        """
        start = with_best_signals(regress(quadratic_of(*self.base), self.basis, self.present))
        best = law = Law([], start, -np.inf)
        values = [
            own.term.shape(self.points[list(own.term.columns)], own.starts[..., None])
            for own in candidates
        ]
        for _ in range(_MOST):
            finalists = [
                self._settled(
                    [*law.terms, replace(term, odds=term.odds + _FURTHER * bool(law.terms))],
                    background,
                )
                for background in self._backgrounds(law)
                for term in self._shortlist(candidates, values, hints, law.terms, background)
            ]
            top = max(finalists, key=lambda own: own.unaided)
            best = max(best, *finalists, key=lambda own: own.regression.evidence)
            useless = top.regression.evidence < best.regression.evidence - top.terms[-1].odds
            if (
                useless
                or top.unaided < law.unaided
                or not looks_like_a_series(top.regression.process, 0)
            ):
                break
            law = top
        return best if best.terms and best.unaided > self._polynomial(start) + _POLYNOMIAL else None

    def _polynomial(self, start: Regression) -> float:
        """The evidence for the best monomials alone: from the present ones, or pruned from all."""
        every = start.process.variances.copy()
        every[:, self.basis.parts[-1]] += 1
        starts = start, regress(start.quadratic, self.basis, every)
        return max(without_kernels(own).evidence for own in starts)

    def _backgrounds(self, law: Law) -> Iterator[Array]:
        """Flags of the monomials to fit beside a new term: the linear ones, and then more."""
        monomials, active = self.basis.monomials, law.variances[self.basis.parts[-1]] > 0
        linear = (monomials.degrees <= 1) | active & ~monomials.plain
        squares = linear | (monomials.degrees == 2) & ~monomials.mixed
        yield from (linear, squares)
        if (active & monomials.mixed & ~squares).any():
            yield squares | active & monomials.mixed

    def _shortlist(
        self,
        candidates: Sequence[Candidate],
        values: list[Array],
        hints: list[NamedTerm],
        found: list[NamedTerm],
        background: Array,
    ) -> list[NamedTerm]:
        monomials = self.basis.monomials.only(background).with_terms(found)

        def beside(screen: Screen) -> Screen:
            return screen.less(
                *screen.measure(monomials(screen.inputs)), np.full(monomials.size, _WIDE)
            )

        rough = beside(self.rough)
        started = [
            pair
            for candidate, own in zip(candidates, values, strict=True)
            for pair in _best_starts(rough, candidate, own)
        ]
        started.sort(key=lambda pair: -pair[0])
        close = list(hints)
        # More constants always fit the drift better, so only the likelihood compares the kinds.
        for kind in sorted({_kind(term) for _, term in started}):
            terms = [term for _, term in started if _kind(term) == kind][:_ROUGH]
            close += _refined(rough, terms, priced=False)[0][:_CLOSE]
        terms, merits = _refined(beside(self.screen), close, priced=True)
        return [
            term for term, own in zip(terms[:2], merits, strict=False) if own >= merits[0] - _RIVAL
        ]

    def _settled(self, terms: list[NamedTerm], background: Array) -> Law:
        """Steps in the constants, in turn with the choice of the monomials."""
        variances, sizes = self.present.copy(), [term.size for term in terms]
        variances[0, self.basis.parts[-1]] = background * (
            self.present[0, self.basis.parts[-1]] + 1
        )
        # At first the constants are held, since their prior is relative to the term's size.
        own_prior = np.concatenate([[_WIDE, *[1e-12] * (size - 1)] for size in sizes])
        for _ in range(2 + len(terms)):
            basis = replace(self.basis, monomials=self.basis.monomials.with_terms(terms))
            own = self.screen.measure(np.vstack([term(self.screen.inputs) for term in terms]))
            quadratic = quadratic_of(*map(np.concatenate, zip(self.base, own, strict=True)))
            variances = np.append(variances[0, : self.basis.size], own_prior)[None]
            regression = without_kernels(regress(quadratic, basis, variances))
            variances, weights = regression.process.variances, regression.process.weights
            terms, own_prior = stepped(terms, weights[0, self.basis.size :])
        return Law(terms, with_best_signals(regression), regression.evidence)


def stepped(terms: Sequence[NamedTerm], weights: Array) -> tuple[list[NamedTerm], Array]:
    """The terms after a step in their constants, and the prior variances of their weights."""
    each = np.split(weights, np.cumsum([term.size for term in terms])[:-1])
    moved = [term.stepped(own) for term, own in zip(terms, each, strict=True)]
    return moved, np.concatenate([np.full(len(own), own[0] ** 2 + 1e-12) for own in each])


def _best_starts(
    screen: Screen, candidate: Candidate, values: Array
) -> Iterator[tuple[float, NamedTerm]]:
    """The term at its best start, alone and with each multiplier, and the squares it explains."""
    effects, target = screen.measure(values)
    squares = (effects**2).sum(1) + 1e-9
    best = np.argmax(target**2 / squares)
    yield (
        target[best] ** 2 / squares[best],
        replace(candidate.term, constants=candidate.starts[:, best]),
    )
    for column in candidate.multipliers:
        more, more_target = screen.measure(values * screen.inputs[column])
        shared = (more * effects).sum(1) / squares
        slope = (more_target - shared * target) / ((more**2).sum(1) - shared**2 * squares + 1e-9)
        level = target / squares - shared * slope
        best = np.argmax(explained := slope * more_target + level * target)
        term = replace(candidate.term, constants=candidate.starts[:, best])
        yield explained[best], multiplied(term, column, np.arctan2(level[best], slope[best]))


def _kind(term: NamedTerm) -> tuple[bool, bool, int]:
    """Terms of one kind are about equally flexible."""
    wide = term.multiplier is not None or len(term.columns) > 1
    return isinstance(term.shape, Written), wide, term.size


def _refined(
    screen: Screen, terms: list[NamedTerm], *, priced: bool
) -> tuple[list[NamedTerm], Array]:
    """Each on its own after some Gauss–Newton steps, the best first, and their merits.

    These are log evidences if ``priced``, and otherwise only measure the fit.
    """
    slots = np.arange(max(term.size for term in terms)) < np.array([[term.size] for term in terms])
    identity, odds = np.eye(slots.shape[1]), np.array([term.odds for term in terms])
    best, fits, merits = list(terms), *np.full((2, len(terms)), -np.inf)
    for _ in range(5 if priced else 3):
        own, own_target = screen.measure(np.vstack([term(screen.inputs) for term in terms]))
        effects, target = np.zeros((*slots.shape, own.shape[1])), np.zeros(slots.shape)
        effects[slots], target[slots] = own, own_target
        information = effects @ effects.swapaxes(1, 2)
        variances = (target[:, :1] / (information[:, 0, :1] + 1e-9)) ** 2 * (1 if priced else 100)
        precision = identity + variances[..., None] * information
        weights = variances * np.linalg.solve(precision, target[..., None])[..., 0]
        prices = (odds + np.linalg.slogdet(precision)[1] / 2) * priced
        for i, (term, fit) in enumerate(
            zip(terms, target[:, 0] ** 2 / (information[:, 0, 0] + 1e-9), strict=True)
        ):
            if fit >= fits[i]:
                best[i], fits[i], merits[i] = term, fit, weights[i] @ target[i] / 2 - prices[i]
                terms[i] = term.stepped(weights[i, : term.size])
            else:
                terms[i] = replace(term, constants=(term.constants + 2 * best[i].constants) / 3)
    order = np.argsort(-merits, kind="stable")
    return [best[i] for i in order], merits[order]
