"""One step up the evidence: in the drift, then in the variances from the residuals it leaves."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import reduce
from operator import add

import numpy as np

from ..._inference.trajectory import Trajectory
from ..._model.learned import LearnedModel, with_force
from ..._numerics.basis import Basis
from ..variances import VariancePrior
from .assessment import Assessment, Scores
from .bases import initial_log_scale
from .coupling import coupled_weights
from .covariances import covariances_of, with_covariances
from .cross_terms import with_cross_terms
from .lengthscales import CLEAR, BasisSearch
from .log_scale import ScaleScore, stepped, with_log_scale
from .regression import Quadratic, Regression, regress, tune, without_kernels
from .settings import Settings

_DECISIVE = 3.0  # gain in log evidence that lets a covariance's components correlate


@dataclass(frozen=True)
class Estimate:
    """A model, with its states and the regression that its drift came from."""

    model: LearnedModel
    trajectories: list[Trajectory]
    regression: Regression | None = None
    scale_penalty: float = 0.0  # the log-diffusion's share of the log evidence
    gain: float = np.inf  # in log evidence, as the step that led here promised it


@dataclass(frozen=True)
class Assessed:
    estimate: Estimate
    here: Assessment
    regression: Regression  # of the drift, around the estimate
    evidence: float

    def trusted_after(self, earlier: Assessed) -> bool:
        """Far from the states' mode, Laplace's approximation can promise any evidence."""
        return self.here.unsettled < max(2.0, 2 * earlier.here.unsettled)


@dataclass(frozen=True)
class Stride:
    rate: float = 1.0  # the share of the whole step to take
    tuning: bool = True  # whether the prior may change
    kernels: bool = True  # whether the drift may have more than monomials
    widely: bool = False  # whether to try distant priors, and richer forms of the variances


class Stepper:
    """It remembers how far the lengthscales may move."""

    def __init__(self, settings: Settings, priors: list[VariancePrior]) -> None:
        self.settings, self.priors = settings, priors
        self.drift_search = BasisSearch()
        self._scale_searches = {"log_scale": BasisSearch(), "shear": BasisSearch()}

    def step(self, point: Assessed, stride: Stride) -> Estimate:
        model, regression, here = point.estimate.model, point.regression, point.here
        if stride.tuning:
            regression = with_cross_terms(regression, here)
        if stride.tuning and not stride.kernels:
            regression = without_kernels(regression)
        elif stride.tuning:
            expand = here.expand if here.held else None
            regression = self.drift_search.improved(regression, expand, here, stride.widely)
        gain = regression.evidence - point.regression.excess(model.drift.force.weights)
        force = regression.shortened(stride.rate)
        if not here.joint and here.held:
            weights = coupled_weights(force, regression.quadratic.gradient, here.held, stride.rate)
            force = replace(force, weights=weights)

        diffusion, may_vary = model.diffusion, not self.settings.constant_diffusion
        may_vary = may_vary and stride.kernels and stride.widely and diffusion.stochastic
        scores = here.scores_after(force, may_vary or diffusion.varies)
        trajectories = scores.trajectories
        if stride.rate < 1:  # with all else held, a short enough step cannot lose evidence
            pairs = zip(here.trajectories, trajectories, strict=True)
            trajectories = [replace(old, states=new.states) for old, new in pairs]
        estimate = Estimate(with_force(model, force), trajectories, regression, gain=gain)
        return self.variance_step(estimate, scores, here, stride)

    def variance_step(
        self, estimate: Estimate, scores: Scores, here: Assessment, stride: Stride
    ) -> Estimate:
        model, score = estimate.model, scores.variances
        old = covariances_of(model)
        new, gain = score.step(old, self.priors, stride.rate)
        if stride.widely:
            may_correlate = (
                model.diffusion.stochastic and not self.settings.diffusion_type,
                not model.observation.families and self.settings.diffusion_type in (None, "full"),
            )
            for i, (may, promised) in enumerate(
                zip(may_correlate, score.correlation_gains(old), strict=False)
            ):
                if may and new[i].form == "diag" and promised > max(_DECISIVE, len(new[i])):
                    new[i], gain = replace(new[i], form="full"), gain + promised
        model = with_covariances(model, new)
        model = replace(
            model, diffusion=replace(model.diffusion, level_std=score.level_std(new, 0))
        )
        estimate = replace(estimate, model=model, gain=estimate.gain + gain)
        for name in scores.scales[0] if scores.scales else ():
            if name == "log_scale" or self.settings.may_shear:
                own = [part[name] for part in scores.scales]
                estimate = self._scale_step(estimate, name, own, here, stride)
        return estimate

    def _scale_step(
        self,
        estimate: Estimate,
        name: str,
        scores: list[ScaleScore],
        here: Assessment,
        stride: Stride,
    ) -> Estimate:
        """One step in a process of the diffusion, or the first if the evidence is for that."""
        diffusion, search = estimate.model.diffusion, self._scale_searches[name]
        is_new = getattr(diffusion, name) is None
        if is_new and not stride.widely:
            return estimate
        old = getattr(diffusion, name) or initial_log_scale(
            self.settings, diffusion.inputs, scores[0].slope.shape[1], here.pool
        )

        def expand(basis: Basis) -> Quadratic:
            return reduce(add, (score.quadratic(basis, old) for score in scores))

        present = regression = regress(expand(old.basis), old.basis, old.variances)
        if is_new:
            for _ in range(2):
                regression = tune(present.quadratic, old.basis, regression.process.variances)
            if regression.evidence < 0 and diffusion.inputs.timed:
                regression = search.improved(regression, expand, here, True)
            # While the drift has more to gain, what it misses would pass for varying diffusion.
            needed = estimate.gain if estimate.gain > CLEAR else 0
            asked = self.settings.diffusion_lengthscale is not None and name == "log_scale"
            if regression.evidence < needed + _DECISIVE * (name == "shear") and not asked:
                return estimate
        elif stride.tuning:
            regression = search.improved(present, expand, here, stride.widely)
        new = stepped(regression, old, here.pool, stride.rate)
        is_size = name == "log_scale"
        diffusion = with_log_scale(diffusion, new) if is_size else replace(diffusion, shear=new)
        return replace(
            estimate,
            model=replace(estimate.model, diffusion=diffusion),
            gain=estimate.gain + regression.evidence - present.excess(old.weights),
            scale_penalty=estimate.scale_penalty
            + regression.penalty(getattr(diffusion, name).weights),
        )
