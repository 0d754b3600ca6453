"""Climb the evidence: assess a model on the data, step to a better one, and check that it is."""

from __future__ import annotations

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d

from ..._inference.outliers import tail_costs, with_chances
from ..._model.learned import with_force
from ..._numerics import blocks
from ..._numerics.basis import Basis
from ..progress import Progress
from .assessment import Assessment
from .covariances import covariances_of, variance_priors
from .likelihood import Expansion
from .regression import regress
from .samples import sample_size
from .settings import Settings
from .steps import Assessed, Estimate, Stepper, Stride

_LONGEST_ANGLE = 1.3  # of a link times the drift's speed, past which it is cut
_WORK = 28_000  # for each of max_iter steps. Data that no equation suits would take far more
_NEAR = 5.0  # log evidence left to gain, under which the top is near


class Climb(NamedTuple):
    top: Assessed
    estimate: Estimate  # the top's own, or one last small step past it
    converged: bool


@dataclass
class Budget:
    """The work left to all attempts at one model, in nodes times states², over all steps."""

    left: float


class Ascent:
    """The ascent of one model, which counts its steps."""

    def __init__(
        self, start: Estimate, settings: Settings, joint: bool, progress: Progress
    ) -> None:
        self.settings, self.joint, self.progress, self.n_iter = settings, joint, progress, 0
        grid, n_states = start.trajectories[0].grid, start.model.layout.size
        self.budget = Budget(settings.max_iter * max(_WORK, len(grid.rows) * n_states**2 / 3))
        self._most_nodes = min(12 * len(grid), 4 * sample_size(n_states))
        self.stepper = Stepper(settings, variance_priors(start.model, grid.values))

    @property
    def is_spent(self) -> bool:
        return self.n_iter >= self.settings.max_iter or self.budget.left <= 0

    def restarted(self) -> Ascent:
        other = copy.copy(self)
        other.n_iter, other.stepper = 0, Stepper(self.settings, self.stepper.priors)
        return other

    def pass_over(
        self,
        estimate: Estimate,
        basis: Basis,
        reweigh: bool,
        also: Callable[[Expansion], None] | None = None,
    ) -> Assessment:
        self.progress("evidence")
        return Assessment(estimate.model, estimate.trajectories, basis, self.joint, reweigh, also)

    def assess(self, estimate: Estimate, *, reweigh: bool = False) -> Assessed | None:
        """None if the states cannot be smoothed. With ``reweigh`` the tails are found anew."""
        model, force = estimate.model, estimate.model.drift.force
        try:
            here = self.pass_over(estimate, force.basis, reweigh)
            regression = regress(here.quadratic, force.basis, force.variances)
        except np.linalg.LinAlgError:
            return None
        if not force.blocks:  # the start, which is the result if no step from it gains
            model = with_force(model, replace(force, blocks=regression.process.blocks))
        model = with_chances(model, here.trajectories) if reweigh else model
        priors = zip(self.stepper.priors, covariances_of(model), strict=True)
        evidence = (
            here.log_likelihood
            + regression.penalty(force.weights)
            + sum(prior.log_density(covariance) for prior, covariance in priors)
            + estimate.scale_penalty
            - sum(np.sum(tail_costs(model, own)) for own in here.trajectories)
        )
        estimate = replace(
            estimate, model=model, trajectories=here.trajectories, regression=regression
        )
        return Assessed(estimate, here, regression, evidence) if np.isfinite(evidence) else None

    def _on_finer_grid(self, point: Assessed) -> Assessed | None:
        """The same model with shorter links where its drift is too fast for them, if it is."""
        if len(point.here.trajectories) > 1:
            return None
        smoothed = point.here.held[0].smoothed
        grid, jacobian = smoothed.grid, smoothed.links.jacobian
        some = slice(0, len(grid) - 1, len(grid) // 300 + 1)
        angles = blocks.spectral_radius(jacobian[some]) * grid.steps[1:][some]
        if np.mean(angles > _LONGEST_ANGLE) < 0.02:
            return None
        speeds = maximum_filter1d(blocks.spectral_radius(jacobian[: len(grid)]), 4)
        parts = np.ceil(2 * speeds * grid.steps / _LONGEST_ANGLE).clip(1, 3).astype(int)
        if parts.sum() > self._most_nodes:
            return None
        trajectory = smoothed.advanced().subdivided(parts, smoothed.model.events)
        finer = self.assess(replace(point.estimate, trajectories=[trajectory]))
        return finer if finer is not None and finer.trusted_after(point) else None

    def climb(self, point: Assessed, n_steps: int, tol: float, stride: Stride) -> Climb:
        """Step until less than ``tol`` for each column is to be gained.

        Only the first step looks ``widely``. A step that loses evidence is undone, and the next
        ones are shorter. Near the top the steps are more exact than the Laplace evidence, so there
        a small loss is let pass.
        """
        tol *= point.estimate.model.layout.n_positions
        rate, earlier, best = 1.0, np.inf, point.evidence
        n_values = sum(own.grid.counts.sum() for own in point.here.trajectories)
        n_states = point.estimate.model.layout.size
        negligible = 10 + n_values / 20  # a promise that the evidence will not bear out
        for done in range(min(n_steps, self.settings.max_iter - self.n_iter)):
            if self.budget.left <= 0 and done > 2:
                return Climb(point, replace(point.estimate, gain=earlier), earlier < negligible)
            self.n_iter += 1
            self.budget.left -= n_states * sum(own.states.size for own in point.here.trajectories)
            try:
                ahead = self.stepper.step(
                    point, replace(stride, rate=rate, tuning=stride.tuning and rate > 0.2)
                )
            except np.linalg.LinAlgError:
                break
            if (promised := ahead.gain) < tol:
                return Climb(point, ahead, True)
            before, trial = point.evidence, self.assess(ahead)
            low = best - _NEAR if promised < _NEAR else before - 1
            if trial is not None and trial.evidence > low and trial.trusted_after(point):
                point = trial
            gain, stalled = point.evidence - before, promised > 0.7 * earlier
            if point is not trial or (gain < 0 and stalled):
                rate /= 2.5
                self.stepper.drift_search.radius /= 2.5
            elif gain > promised * rate / 2:
                rate = min(1.0, 2 * rate)
            if point is trial and (finer := self._on_finer_grid(point)) is not None:
                point, best, earlier = finer, finer.evidence, np.inf
                stride = replace(stride, widely=False)
                continue
            earlier, stride, best = (
                promised,
                replace(stride, widely=False),
                max(best, point.evidence),
            )
            if rate < 0.05 or (promised < 10 * tol and gain < tol):
                # No step helps any more. On data that the model fits loosely, the steps always
                # promise a little that the evidence does not bear out.
                return Climb(point, replace(point.estimate, gain=promised), promised < negligible)
        return Climb(point, replace(point.estimate, gain=earlier), False)
