"""Climb the evidence: assess a model on the data, propose a better one, and check that it is."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from operator import add

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from ..._numerics.arrays import Array
from ..._numerics.basis import Basis
from ..._numerics.process import Process
from ..gp_dynamics import GPDynamics
from . import variances
from .bases import initial_log_scale
from .lengthscales import BasisSearch
from .likelihood import Local, Track, bends
from .log_scale import ScaleScore, centred, shortened
from .regression import Quadratic, Regression, regress, retune, tune, with_best_signals
from .settings import Settings
from .variances import Residuals, VarianceScore

_POOL = 1000  # states among which inducing points are picked
_PROBES = 12  # columns that stand for the drift's posterior covariance
_DECISIVE = 3.0  # gain in log evidence that switches a richer diffusion on
_SHARPNESS = 2.5  # the shortest lengthscale, in standard deviations of the states' blur
_FALL = 1.0  # loss in log evidence that undoes a step
_HELD = 40_000_000  # numbers that the linearisations kept between passes may take


class Assessment:
    """The evidence for one model, and all that the next proposal needs."""

    def __init__(
        self, dynamics: GPDynamics, tracks: list[Track], joint: bool, basis: Basis, screen: bool
    ) -> None:
        self.dynamics, self.joint = dynamics, joint
        n_states = dynamics.inputs.n_states
        size = sum(len(track.grid) for track in tracks) * (25 * n_states**2 + 3 * basis.size)
        self.held: list[Local] = []
        self.tracks: list[Track] = []
        self.log_likelihood, quadratic = 0.0, None
        for track in tracks:
            local = Local(dynamics, track, screen=screen)
            part = local.quadratic(basis, joint)
            quadratic = part if quadratic is None else quadratic + part
            self.log_likelihood += local.smoothed.log_likelihood
            self.tracks.append(local.track)
            if size < _HELD or len(tracks) == 1:
                self.held.append(local)
        assert quadratic is not None
        self.quadratic = quadratic
        self.finest = np.full(
            dynamics.inputs.season_columns.stop, np.median(local.grid.steps) + 1e-3
        )
        self.finest[:n_states] = _SHARPNESS * np.sqrt(local.blur.mean(0))

    def locals(self) -> Iterator[Local]:
        return iter(self.held) if self.held else (Local(self.dynamics, t) for t in self.tracks)

    def expand(self, basis: Basis) -> Quadratic:
        return reduce(add, (local.quadratic(basis, self.joint) for local in self.locals()))


def pool_of(dynamics: GPDynamics, tracks: list[Track]) -> Array:
    """An even sample of the inputs that the tracks visit, (columns, n)."""
    stride = sum(len(track.grid) for track in tracks) // _POOL + 1
    return np.hstack(
        [
            dynamics.inputs(t.states[::stride], t.grid.times[::stride], t.grid.controls[::stride])
            for t in tracks
        ]
    )


@dataclass(frozen=True)
class Proposal:
    dynamics: GPDynamics
    tracks: list[Track]
    structure: str  # of the diffusion matrix
    gain: float = np.inf  # in log evidence, as the quadratic models promise it
    scale_penalty: float = 0.0  # the log-diffusion's share of the log evidence


class Ascent:
    """Holds the best model so far. ``proposal`` is always one step ahead of it."""

    def __init__(
        self, start: Proposal, settings: Settings, joint: bool, progress: Callable[[str], None]
    ) -> None:
        self.proposal, self.settings, self.joint, self.progress = start, settings, joint, progress
        self.n_iter, self.evidence = 0, -np.inf
        self.accepted: Proposal = start
        self.here: Assessment
        self.regression: Regression
        self._radii = {"drift": 0.8, "diffusion": 0.8}

    def assess(self, *, screen: bool = False, bar: float = -np.inf) -> bool:
        """Accept the proposal if its evidence is over ``bar``."""
        self.progress("evidence")
        self.n_iter += 1
        dynamics, force = self.proposal.dynamics, self.proposal.dynamics.force
        try:
            here = Assessment(dynamics, self.proposal.tracks, self.joint, force.basis, screen)
            regression = regress(here.quadratic, force.basis, force.variances)
        except np.linalg.LinAlgError:
            return False
        evidence = here.log_likelihood + regression.penalty(force.weights)
        evidence += variances.log_prior(dynamics.q, dynamics.noise, dynamics.stochastic)
        evidence += self.proposal.scale_penalty
        if not evidence > bar:
            return False
        self.here, self.regression, self.evidence = here, regression, evidence
        self.accepted = replace(self.proposal, tracks=here.tracks)
        return True

    def climb(self, n_steps: int, tol: float, *, tuning: bool = True, survey: bool = False) -> bool:
        """Step from the accepted model until less than ``tol`` is to be gained. True if so.

        The steps leave out the curvature of the log-determinants and can overshoot. One that
        loses evidence is undone, and the next ones are shorter.
        """
        rate = 1.0
        if survey:
            self._radii = dict.fromkeys(self._radii, 0.8)
        for _ in range(n_steps):
            self.propose(rate, tuning=tuning and rate > 0.2, survey=survey)
            if self.proposal.gain < tol:
                return True
            before, promised, survey = self.evidence, self.proposal.gain, False
            accepted = self.assess(bar=before - _FALL)
            gain = self.evidence - before
            if not accepted or gain < 0:
                rate /= 2.5 if not accepted else 1.5
            elif gain > promised * rate / 2:
                rate = min(1.0, 2 * rate)
            if rate < 0.05 or (accepted and abs(gain) < tol):
                self.proposal = self.accepted
                return accepted or promised < 50 * tol
        return False

    def propose(self, rate: float = 1.0, *, tuning: bool = True, survey: bool = False) -> None:
        """One step in the drift, and then one in the variances from the residuals that it leaves."""
        dynamics, regression = self.accepted.dynamics, self.regression
        pool = pool_of(dynamics, self.here.tracks)
        if tuning:
            regression = self._tuned(regression, "drift", self.here.expand, pool, survey)
        gain = regression.evidence - self.regression.excess(dynamics.force.weights)
        force = self._force(regression, rate)

        structure, varying = self.accepted.structure, dynamics.log_scale is not None
        may_vary = survey and dynamics.stochastic and self.settings.diffusion_lengthscale != np.inf
        score, scales, tracks = self._residual_scores(force, varying or may_vary)
        q, noise, level_gain = score.step(
            dynamics.q, dynamics.noise, structure, dynamics.stochastic, rate
        )
        gain += level_gain
        open_type = self.settings.diffusion_type is None and dynamics.stochastic
        if survey and open_type and structure == "diag" and score.correlation_gain() > _DECISIVE:
            structure, gain = "full", gain + score.correlation_gain()
        dynamics = replace(
            dynamics, force=force, q=q, noise=noise, level_doubt=score.level_doubt(structure)
        )
        self.proposal = Proposal(dynamics, tracks, structure, gain)
        if scales:
            self._propose_scale(scales, pool, rate, tuning, survey)

    def _tuned(
        self,
        regression: Regression,
        name: str,
        expand: Callable[[Basis], Quadratic],
        pool: Array,
        survey: bool,
    ) -> Regression:
        """The regression under better prior variances and scales."""
        search = BasisSearch(expand, pool, self.here.finest, self._radii[name])
        if survey:
            n_variables = self.accepted.dynamics.inputs.time_column
            tuned = retune(with_best_signals(regression))
            surveyed = search.survey(tuned, n_variables)
            regression = tuned if surveyed is tuned else retune(surveyed)
        else:
            process = regression.process
            regression = tune(regression.quadratic, process.basis, process.variances)
        if self.here.held or name != "drift":
            regression = search.step(regression)
        self._radii[name] = search.radius
        return regression

    def _force(self, regression: Regression, rate: float) -> Process:
        process = regression.process
        step = process
        if rate < 1:
            step = regress(
                regression.quadratic.damped(rate), process.basis, process.variances
            ).process
        if not self.joint and self.here.held:
            step = self._coupled(step, regression.quadratic.gradient, rate)
        return replace(process, weights=step.weights)

    def _coupled(self, process: Process, gradient: Array, rate: float) -> Process:
        """Correct weights found one output at a time for the coupling, by conjugate gradients."""
        basis, shape, held = process.basis, process.weights.shape, self.here.held
        precision = np.divide(
            1, process.variances, where=process.variances > 0, out=np.zeros(shape)
        )

        def transposed(force: Array) -> Array:
            return np.concatenate([force.ravel()[at] @ root for at, root in process.blocks])

        def curvature(unit: Array) -> Array:
            change = process.deviations(unit[:, None])
            data = sum(local.resistance(basis, local.shifts(basis, change)) for local in held)
            return transposed(data / rate + precision * change[0])

        spent = sum(local.resistance(basis, local.change(basis, process.weights)) for local in held)
        left = transposed(gradient.reshape(shape) - spent / rate - precision * process.weights)
        operator = LinearOperator((process.rank,) * 2, curvature, dtype=float)
        unit = cg(operator, left, rtol=0.1, atol=0.3, maxiter=15)[0]
        return replace(process, weights=process.weights + process.deviations(unit[:, None])[0])

    def _residual_scores(
        self, force: Process, with_scales: bool
    ) -> tuple[VarianceScore, list[ScaleScore], list[Track]]:
        dynamics, structure = self.accepted.dynamics, self.accepted.structure
        # Adding the root's columns into a few, with signs, keeps the trace that is needed of it.
        number = np.arange(force.rank)
        probes = np.zeros((force.rank, min(_PROBES, force.rank)))
        probes[number, number % _PROBES] = np.where(number * (number + 7) // 5 % 3, 1, -1)
        loose = force.deviations(probes)
        scores, scales, tracks = [], [], []
        for local in self.here.locals():
            grid, track = local.grid, local.track
            anchor = track.states if track.anchor is None else track.anchor
            scale = dynamics.step_scale(
                anchor[:-1], grid.times[:-1], grid.controls[:-1], grid.steps
            )
            shifts = [local.change(force.basis, force.weights), local.shifts(force.basis, loose)]
            residuals, states = Residuals.of(local.filter, scale, np.concatenate(shifts, axis=2))
            scores.append(VarianceScore.of(residuals, dynamics.q, structure))
            states = local.smoothed.mean + (states - local.smoothed.mean).clip(-1, 1)
            filtered = local.filter.mean if with_scales else None
            known = local.smoothed.uncertainty if bends(dynamics) else None
            tracks.append(Track(grid, states, filtered, known))
            if filtered is not None:
                inputs = dynamics.inputs(filtered[:-1], grid.times[:-1], grid.controls[:-1])
                n_channels = 1 if structure == "scalar" else len(dynamics.q)
                scales.append(ScaleScore.of(residuals, dynamics.q, inputs, n_channels))
        return reduce(add, scores), scales, tracks

    def _propose_scale(
        self, scores: list[ScaleScore], pool: Array, rate: float, tuning: bool, survey: bool
    ) -> None:
        dynamics = self.proposal.dynamics
        old = dynamics.log_scale or initial_log_scale(
            self.settings, dynamics.inputs, len(dynamics.q), pool
        )

        def expand(basis: Basis) -> Quadratic:
            return reduce(add, (score.quadratic(basis, old) for score in scores))

        present = regression = regress(expand(old.basis), old.basis, old.variances)
        if dynamics.log_scale is None:
            regression = tune(present.quadratic, old.basis, old.variances)
            regression = tune(present.quadratic, old.basis, regression.process.variances)
            if regression.evidence < -1 and dynamics.inputs.timed:
                search = BasisSearch(expand, pool, self.here.finest)
                regression = search.survey(regression, dynamics.inputs.time_column)
            if regression.evidence < 0 and self.settings.diffusion_lengthscale is None:
                return
            gain = max(regression.evidence, _DECISIVE)
        else:
            if tuning:
                regression = self._tuned(present, "diffusion", expand, pool, survey)
            gain = regression.evidence - present.excess(old.weights)
        new = regression.process
        if (share := shortened(new, old, pool, rate)) < 1:
            damped = regress(regression.quadratic.damped(share), new.basis, new.variances)
            new = replace(new, weights=damped.process.weights)
        log_scale, q = centred(new, dynamics.q)
        self.proposal = replace(
            self.proposal,
            dynamics=replace(dynamics, log_scale=log_scale, q=q),
            gain=self.proposal.gain + gain,
            scale_penalty=regression.penalty(log_scale.weights),
        )
