"""What a climb maximises: the likelihood, or the restricted one with a prior on each variance."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._model.covariance import Covariance
from ..._model.families import Counts
from ..._model.known.parameters import Parameters
from ..._model.known.parts import KnownModel
from ..._numerics.arrays import Array
from ..variances import FLOOR, VariancePrior, VarianceScore
from .information import covariance_root
from .likelihood import covariances_of
from .problem import NOISE_FLOOR, Problem

# A variance v has the log prior _LIFT (log v - v / large), which near zero is flat in its root.
_LIFT = 0.5
_LARGE_NOISE, _LARGE_EFFECT, _LARGE_DIFFUSION = 1.0, 100.0, 10.0
_LARGE_HIDDEN = 0.1  # or the diffusion of a hidden state would free it to explain anything
_LEAST_DIFFUSION = 1e-11
_LEAST_SLACK = 1e-8  # under which rounding swamps the information in a correction's weights


class _Term(NamedTuple):
    lift: float
    size: Array  # of each eigenvalue, over a large one
    free: Array
    least: Array | float


@dataclass(frozen=True)
class Objective:
    """In a short series the plain likelihood often peaks at a variance of zero. If ``restricted``,
    theta is integrated out, and the variances have their priors."""

    parameters: Parameters
    free_noise: Array
    least_noise: Array
    hidden: Array
    restricted: bool = True
    curved: bool = False  # whether the states' uncertainty is allowed for where the model bends
    held: int | None = None  # a parameter that keeps its value
    presses_diffusion: bool = False  # whether that is only slack, with a prior that favours zero

    @classmethod
    def of(cls, problem: Problem) -> Objective:
        free, families = np.isnan(problem.known_noise), problem.request.families
        counts = [isinstance(families.get(j), Counts) for j in range(len(free))]
        least = np.where(counts, FLOOR, NOISE_FLOOR)
        return cls(problem.system.parameters, free, least, problem.hidden)

    @property
    def ridge(self) -> float:
        """The curvature that the priors add in a log variance, or a little without them."""
        return _LIFT if self.restricted else 1e-3

    def priors(self, model: KnownModel) -> list[VariancePrior]:
        """For `covariances_of` the model, each with its slope there."""
        terms = self._terms(model)
        return [VariancePrior(own.lift * (1 - own.size), own.least, own.free) for own in terms]

    def log_prior(self, model: KnownModel) -> float:
        terms = self._terms(model)
        return sum(own.lift * (np.log(own.size) - own.size)[own.free].sum() for own in terms)

    def variance_root(self, model: KnownModel, score: VarianceScore) -> Array:
        """Of the covariance of the variances that are estimated."""
        free = np.concatenate([own.free for own in self._terms(model)])
        information = score.information + self.ridge * np.eye(len(free))
        return covariance_root(information * np.outer(free, free))[0]

    def _terms(self, model: KnownModel) -> list[_Term]:
        def term(own: Covariance, large: Array | float, least: Array | float) -> _Term:
            lift = _LIFT * self.restricted / (len(own) if own.form == "scalar" else 1)
            return _Term(lift, (own.axes**2).sum(0) / large, np.ones(len(own), bool), least)

        noise, effects, *diffusion = covariances_of(model)
        terms = [
            term(noise, _LARGE_NOISE, self.least_noise)._replace(free=self.free_noise),
            term(effects, _LARGE_EFFECT, FLOOR),
        ]
        for q in diffusion:
            large = np.where(self.hidden & (q.form == "diag"), _LARGE_HIDDEN, _LARGE_DIFFUSION)
            terms.append(term(q, large, _LEAST_DIFFUSION))
            if self.presses_diffusion:
                terms[-1] = term(q, 1e9, _LEAST_SLACK)._replace(lift=-_LIFT)
        return terms
