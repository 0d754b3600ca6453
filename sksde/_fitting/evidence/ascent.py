"""Climb the evidence: assess a model on the data, propose a better one, and check that it is."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from operator import add

import numpy as np

from ..._model.gp_dynamics import GPDynamics
from ..._numerics.basis import Basis
from . import variances
from .assessment import Assessment, Scores, covering_pool
from .bases import initial_log_scale
from .coupling import coupled_weights
from .lengthscales import BasisSearch, bases_for_more
from .likelihood import Local, Track
from .log_scale import ScaleScore, stepped
from .regression import Quadratic, Regression, regress, retune, tune
from .settings import Settings

_DECISIVE = 3.0  # gain in log evidence that lets the diffusion's components correlate
_SWEPT_INDUCING = 70  # the most points of a kernel in a sweep, whose cost grows with their square
_RIVALLED = 99_000  # nodes, past which a smaller sweep has tried the rival basis already
_NEAR = 5.0  # log evidence left to gain, under which the top is near


@dataclass(frozen=True)
class Proposal:
    dynamics: GPDynamics
    tracks: list[Track]
    structure: str  # of the diffusion matrix
    gain: float = np.inf  # in log evidence, as the quadratic models promise it
    scale_penalty: float = 0.0  # the log-diffusion's share of the log evidence
    regression: Regression | None = None  # that the drift came from


class Ascent:
    """Holds the best model so far, ``accepted``, and the ``proposal`` one step ahead of it."""

    def __init__(
        self, start: Proposal, settings: Settings, joint: bool, progress: Callable[[str], None]
    ) -> None:
        self.settings, self.joint, self.progress = settings, joint, progress
        self.proposal = self.accepted = start
        self.n_iter, self.evidence = 0, -np.inf
        self.noise_floor = variances.rounding_variance(start.tracks[0].grid.values)
        self.here: Assessment
        self.regression: Regression
        self._drift_search, self._scale_search = BasisSearch(), BasisSearch()

    def _assessment(
        self, basis: Basis, screen: bool, also: Callable[[Local], None] | None = None
    ) -> Assessment:
        self.progress("evidence")
        self.n_iter += 1
        ahead = self.proposal
        return Assessment(ahead.dynamics, ahead.tracks, basis, self.joint, screen, also)

    def assess(self, *, screen: bool = False, low: float = -np.inf, high: float = np.inf) -> bool:
        """Accept the proposal if its evidence is within bounds; ``screen`` drops outliers first."""
        dynamics, force = self.proposal.dynamics, self.proposal.dynamics.force
        try:
            here = self._assessment(force.basis, screen)
            regression = regress(here.quadratic, force.basis, force.variances)
        except np.linalg.LinAlgError:
            return False
        evidence = here.log_likelihood + regression.penalty(force.weights)
        evidence += variances.log_prior(dynamics.q, dynamics.noise, dynamics.stochastic)
        evidence += self.proposal.scale_penalty
        if not low < evidence < high:
            return False
        self.here, self.regression, self.evidence = here, regression, evidence
        self.accepted = replace(self.proposal, tracks=here.tracks, regression=regression)
        return True

    def climb(self, n_steps: int, tol: float, *, tuning: bool = True, survey: bool = False) -> bool:
        """Step from the accepted model until less than ``tol`` is to be gained. True if so.

        ``tuning`` lets the prior change, and ``survey`` starts with a look at distant priors. A
        step that loses evidence is undone, and the next ones are shorter. Near the top the steps
        are more exact than the Laplace evidence, so there a small loss is let pass.
        """
        rate, earlier, best = 1.0, np.inf, self.evidence
        n_values = sum(track.grid.counts.sum() for track in self.here.tracks)
        for _ in range(n_steps):
            before = self.evidence
            try:
                self._propose(rate, tuning and rate > 0.2, survey)
            except np.linalg.LinAlgError:
                self.proposal = self.accepted
                return False
            if (promised := self.proposal.gain) < tol:
                return True
            accepted = self.assess(
                low=best - _NEAR if promised < _NEAR else before - 1,
                high=before + 3 * n_values + _NEAR,  # more means that the approximation broke down
            )
            gain, stalled = self.evidence - before, promised > 0.7 * earlier
            if not accepted or (gain < 0 and stalled):
                rate /= 2.5
                self._drift_search.radius /= 2.5
            elif gain > promised * rate / 2:
                rate = min(1.0, 2 * rate)
            self.proposal = replace(self.accepted, gain=promised)
            earlier, survey, best = promised, False, max(best, self.evidence)
            if rate < 0.05 or (promised < 10 * tol and gain < tol):
                # No step helps any more. On data that the model fits loosely, the steps always
                # promise a little that the evidence does not bear out.
                return promised < 10 + n_values / 20
        return False

    def sweep(self, tracks: list[Track], more_data: float, *, last: bool) -> None:
        """One step on many more rows, in a single pass.

        From a fit to a sample that step is small, and as good as converging. The drift's step
        assumes the present variances, so the ``last`` sweep leaves them as they are.
        """
        self.accepted = self.proposal = replace(self.proposal, tracks=tracks)
        dynamics, structure, scores = self.proposal.dynamics, self.proposal.structure, []

        pool = covering_pool(dynamics, tracks)
        (basis, prior), *rivals = bases_for_more(
            self.regression, self.here, pool, more_data, _SWEPT_INDUCING
        )
        others: list[Quadratic] = []
        if sum(len(track.grid) for track in tracks) > _RIVALLED:
            rivals = []

        def also(local: Local) -> None:
            if not last:
                still = np.zeros((*local.smoothed.residual.shape, 1))
                scores.append(Scores.of(local, still, structure, dynamics.log_scale is not None))
            for rival, _ in rivals:
                others[:] = [reduce(add, others, local.quadratic(rival, self.joint))]

        self.here = self._assessment(basis, True, also)
        candidates = zip([self.here.quadratic, *others], [(basis, prior), *rivals], strict=False)
        fits = [retune(regress(quadratic, *start)) for quadratic, start in candidates]
        self.regression = max(fits, key=lambda fit: fit.evidence)
        dynamics = replace(dynamics, force=self.regression.process)
        self.proposal = replace(
            self.proposal, dynamics=dynamics, tracks=self.here.tracks, regression=self.regression
        )
        if scores:
            self._propose_variances(reduce(add, scores), 1.0, tuning=True, survey=False)

    def _propose(self, rate: float, tuning: bool, survey: bool) -> None:
        """One step in the drift, then one in the variances from the residuals that it leaves."""
        dynamics, regression, here = self.accepted.dynamics, self.regression, self.here
        if tuning:
            expand = here.expand if here.held else None
            regression = self._drift_search.improved(regression, expand, here, survey)
        gain = regression.evidence - self.regression.excess(dynamics.force.weights)
        force = regression.shortened(rate)
        if not self.joint and here.held:
            weights = coupled_weights(force, regression.quadratic.gradient, here.held, rate)
            force = replace(force, weights=weights)

        structure, varying = self.accepted.structure, dynamics.log_scale is not None
        may_vary = survey and dynamics.stochastic and self.settings.diffusion_lengthscale != np.inf
        scores = here.scores_after(force, structure, varying or may_vary)
        tracks = scores.tracks
        if rate < 1:  # with all else held, a short enough step cannot lose evidence
            pairs = zip(here.tracks, tracks, strict=True)
            tracks = [replace(old, states=new.states) for old, new in pairs]
        self.proposal = Proposal(
            replace(dynamics, force=force), tracks, structure, gain, regression=regression
        )
        self._propose_variances(scores, rate, tuning=tuning, survey=survey)

    def _propose_variances(
        self, scores: Scores, rate: float, *, tuning: bool, survey: bool
    ) -> None:
        dynamics, structure = self.proposal.dynamics, self.proposal.structure
        score = scores.variances
        q, noise, gain = score.step(
            dynamics.q, dynamics.noise, structure, dynamics.stochastic, rate, self.noise_floor
        )
        may_correlate = survey and dynamics.stochastic and not self.settings.diffusion_type
        if may_correlate and structure == "diag" and score.correlation_gain() > _DECISIVE:
            structure, gain = "full", gain + score.correlation_gain()
        dynamics = replace(dynamics, q=q, noise=noise, level_doubt=score.level_doubt(structure))
        gain += self.proposal.gain
        self.proposal = replace(self.proposal, dynamics=dynamics, structure=structure, gain=gain)
        if scores.scales:
            self._propose_scale(scores.scales, rate, tuning, survey)

    def _propose_scale(
        self, scores: list[ScaleScore], rate: float, tuning: bool, survey: bool
    ) -> None:
        """One step in how the diffusion varies, or the first if the evidence is for that."""
        dynamics, pool = self.proposal.dynamics, self.here.pool
        old = dynamics.log_scale or initial_log_scale(
            self.settings, dynamics.inputs, len(dynamics.q), pool
        )

        def expand(basis: Basis) -> Quadratic:
            return reduce(add, (score.quadratic(basis, old) for score in scores))

        present = regression = regress(expand(old.basis), old.basis, old.variances)
        if dynamics.log_scale is None:
            for _ in range(2):
                regression = tune(present.quadratic, old.basis, regression.process.variances)
            if regression.evidence < 0 and dynamics.inputs.timed:
                regression = self._scale_search.improved(regression, expand, self.here, True)
            if regression.evidence < 0 and self.settings.diffusion_lengthscale is None:
                return
        elif tuning:
            regression = self._scale_search.improved(present, expand, self.here, survey)
        log_scale, q = stepped(regression, old, dynamics.q, pool, rate)
        self.proposal = replace(
            self.proposal,
            dynamics=replace(dynamics, log_scale=log_scale, q=q),
            gain=self.proposal.gain + regression.evidence - present.excess(old.weights),
            scale_penalty=regression.penalty(log_scale.weights),
        )
