"""A known equation and a Gaussian process for what it misses, fitted together by the evidence.

Theta is integrated out of the weights' regression, so the process is left with what no theta can
explain. It has a wide prior around its estimate without a correction, or it would wander wherever
the process can make up for it.
"""

from __future__ import annotations

import copy
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple, cast

import numpy as np

from ..._inference.conditioning import grid_of
from ..._model.covariance import Covariance
from ..._model.inputs import Inputs
from ..._model.known.correction import Correction
from ..._model.known.parts import KnownModel, with_parts
from ..._model.learned_drift import LearnedDrift
from ..._numerics.arrays import Array
from ..._numerics.basis import Basis
from ..._numerics.monomials import Monomials
from ..._numerics.process import Process
from ..evidence.bases import initial_drift
from ..evidence.lengthscales import BasisSearch
from ..evidence.likelihood import Expansion
from ..evidence.regression import Quadratic, Regression, regress
from ..evidence.settings import Settings
from ..progress import Progress
from ..variances import Residuals, VarianceScore
from .ascent import Stop, attempts, climb
from .fit import Fit, fit_likelihood, with_new_tails
from .information import covariance_root
from .likelihood import Likelihood, covariances_of, with_covariances
from .mesh import carried_to, collocated
from .objective import Objective
from .problem import Problem

MAX_STATES, MAX_VALUES = 6, 200_000
_WEIGHTS = 400  # of all states together
_LINKS_PER_ROW = 100
_POOL = 1000  # states among which inducing points are picked
_TOL, _NEAR = 0.05, 5.0  # in log evidence


class _ThetaPrior(NamedTuple):
    mean: Array
    precision: Array

    @classmethod
    def around(cls, plain: Likelihood) -> _ThetaPrior:
        """As wide as each parameter is large, and wider than that fit's own posterior."""
        size = np.maximum(np.abs(plain.theta), plain.model.drift.system.parameters.size)
        variances = (covariance_root(plain.sensitivities.information)[0] ** 2).sum(1)
        return cls(plain.theta, 1 / (size**2 + 9 * variances))

    def log_density(self, theta: Array) -> float:
        return -float(self.precision @ (theta - self.mean) ** 2) / 2


class _Local(Expansion):
    """The expansion in the correction's weights, in which theta follows them."""

    def __init__(self, point: Likelihood, objective: Objective, prior: _ThetaPrior) -> None:
        s, model = point.smoothed, point.model
        assert model.drift.correction is not None
        learned, q = model.drift.correction.drift, model.diffusion.q
        own = replace(model.diffusion, q=q or Covariance(np.empty(0)))
        self.model = replace(cast(Any, model), drift=learned, diffusion=own)
        self.point, self.grid, self.trajectory = point, s.grid, s.trajectory
        self.forced, self.filter, self._integrals = model.layout.forced, point.filter, {}
        self.inputs = learned.inputs(*s.links.points)
        # The scores are the whole drift's, but only the correction is to be replaced.
        self.smoothed, (drift, jacobian) = copy.copy(s), learned.linearise(*s.links.points)
        self.smoothed.links = replace(s.links, drift=drift, jacobian=jacobian)

        parameters, theta = objective.parameters, point.theta
        self.gradient = point.gradient - prior.precision * (theta - prior.mean)
        information = point.sensitivities.information + np.diag(prior.precision)
        pressed = np.where(self.gradient > 0, theta >= parameters.upper, theta <= parameters.lower)
        self.root = covariance_root(information * np.outer(~pressed, ~pressed))[0]
        self._pull = -s.respond(*point.shifts).step_score[:, self.forced] @ self.root
        self._slope = self.gradient @ self.root + np.tensordot(self.increments, self._pull, 2)

    def shared(self, basis: Basis) -> Array:
        """The information that whitened theta shares with the flat weights."""
        each = np.tensordot(self._pull, self.integrals(basis), (0, 1)).swapaxes(0, 1)
        return basis.collect(each).reshape(len(each), -1)

    def marginal(self, basis: Basis) -> Quadratic:
        own, shared = self.quadratic(basis, True), self.shared(basis)
        gradient = own.gradient - self.gradient @ self.root @ shared
        # Where theta explains all, the difference is rounding, of either sign.
        levels, axes = np.linalg.eigh(own.information - shared.T @ shared)
        information = axes * levels.clip(0)[:, None] @ axes.swapaxes(1, 2)
        return Quadratic(information, own.target - self._slope @ shared, gradient)

    def theta_change(self, force: Process, rate: float) -> Array:
        rest = self._slope - (1 - rate) * self.gradient @ self.root
        return self.root @ (rest - self.shared(force.basis) @ force.weights.ravel())


class _Assessed(NamedTuple):
    local: _Local
    regression: Regression
    evidence: float


def fit_corrected(problem: Problem, max_iter: int, tol: float, progress: Progress) -> Fit:
    """An ordinary equation keeps a small diffusion as slack, and is simulated without it."""
    is_ordinary = not problem.is_stochastic
    if is_ordinary:
        problem = replace(problem, request=replace(problem.request, diffusion_type="diag"))
    fit = fit_likelihood(problem, max_iter // 2, 1.0, progress)
    objective = replace(fit.centre.stepper.objective, curved=True, presses_diffusion=is_ordinary)
    start = _collocated(fit.centre.top, fit.problem)
    assessed = partial(_assessed, objective=objective, prior=_ThetaPrior.around(start))
    here = assessed(_uncorrected(start), start)
    search, rate, n_iter, stop, n_wide = BasisSearch(), 1.0, fit.n_iter, Stop.OUT_OF_STEPS, 0
    while n_iter < max_iter:
        progress("correction")
        n_iter, point = n_iter + 1, here.local.point
        model, gain = _step(here, objective, search, rate, widely=n_wide % 2 == 0)
        n_wide += n_wide % 2 == 0
        trials = attempts(partial(assessed, near=point), [model])
        # Near the top the steps are more exact than the evidence, so a small loss is let pass.
        gained = trials[0].evidence - here.evidence if trials else -np.inf
        if gained > (-_NEAR if gain < _NEAR else -1):
            here = trials[0]
        rate = min(2 * rate, 1) if gained > 0 else rate / 2
        if gain < max(tol, _TOL) or rate < 0.05:
            if n_wide > 1:
                stop = Stop.CONVERGED if gain < _NEAR else Stop.STALLED
                break
            n_wide, rate = 2, 1.0
            if heavier := with_new_tails(here.local.point):
                here = assessed(heavier.model, heavier)
    point = _finished(here, is_ordinary)
    centre = climb(here.local.point, objective, 0, 0.0, progress)
    return Fit(fit.problem, point, centre, n_iter, stop, stop is Stop.CONVERGED)


def _collocated(point: Likelihood, problem: Problem) -> Likelihood:
    """The correction is learned at the nodes, so they must be close enough to show the motion."""
    if not point.model.shoots:
        return point
    trajectory, data = point.smoothed.advanced(), problem.data
    model = collocated(point.model, trajectory)
    n_links = data.gaps().sum() / (2 * model.max_step)
    if n_links > min(_LINKS_PER_ROW * len(data.times), MAX_VALUES):
        raise ValueError(
            "correction=True needs rows that are close enough to show the motion between them, "
            "and this equation moves far faster. Leave the correction out."
        )
    return Likelihood.of(model, carried_to(grid_of(model, data), trajectory, model), max_iter=30)


def _uncorrected(point: Likelihood) -> KnownModel:
    """The model with a correction of zero."""
    layout, (x, t, u) = point.model.layout, _some(point)
    inputs, d = Inputs(layout.n_moving, u.shape[1], False, 0.0), layout.n_moving
    (term,) = initial_drift(Settings(), inputs, d, pool := inputs(x, t, u)).basis.kernels
    recipe = replace(term.recipe, limit=min(term.recipe.limit, _WEIGHTS // d))
    basis = Basis((recipe.resolve(term.log_scales, pool, 1e-2),), Monomials.of([()]), d)
    variances = np.full((d, basis.size), 0.1)
    learned = LearnedDrift(layout, inputs, Process(basis, 0 * variances, variances))
    return _with_correction(point.model, Correction(learned, np.empty((0, 0)), np.zeros(d)))


def _some(point: Likelihood) -> tuple[Array, Array, Array]:
    return point.smoothed.trajectory.some_points(_POOL)


def _with_correction(model: KnownModel, correction: Correction) -> KnownModel:
    return replace(model, drift=replace(model.drift, correction=correction))


def _with_force(model: KnownModel, force: Process, **fields: Any) -> KnownModel:
    own = cast(Correction, model.drift.correction)
    return _with_correction(model, replace(own, drift=replace(own.drift, force=force), **fields))


def _assessed(
    model: KnownModel, near: Likelihood, objective: Objective, prior: _ThetaPrior
) -> _Assessed:
    point = Likelihood.of(model, *near.renewed(objective.curved))
    local = _Local(point, objective, prior)
    force = local.model.drift.force
    regression = regress(local.marginal(force.basis), force.basis, force.variances)
    priors = objective.log_prior(model) + prior.log_density(point.theta)
    return _Assessed(local, regression, point.value + regression.penalty(force.weights) + priors)


def _step(
    here: _Assessed, objective: Objective, search: BasisSearch, rate: float, *, widely: bool
) -> tuple[KnownModel, float]:
    """In the weights, their prior, theta and the variances; and the gain that it promises."""
    local, point = here.local, here.local.point
    place = SimpleNamespace(model=local.model, pool=local.model.drift.inputs(*_some(point)))
    regression = search.improved(here.regression, local.marginal, cast(Any, place), widely)
    gain = regression.evidence - here.regression.excess(local.model.drift.force.weights)
    gain += ((local.gradient @ local.root) ** 2).sum() / 2
    force = regression.shortened(rate)
    theta = objective.parameters.clip(point.theta + local.theta_change(force, rate))

    # The first column is the step, and the others stand for the posterior's spread.
    signs = np.random.default_rng(0).choice([-1, 1], (force.rank, 12)) / np.sqrt(12)
    spread = force.deviations(signs)
    of_theta = np.c_[
        theta - point.theta,
        -local.root @ local.shared(force.basis) @ spread.reshape(12, -1).T,
        local.root,
    ]
    steps, values = (own @ of_theta for own in point.shifts)
    steps[..., :13] += np.concatenate(
        [local.change(force.basis, force.weights), local.shifts(force.basis, spread)], axis=2
    )
    score = VarianceScore.of(Residuals.of(point.filter, steps, values), point.components)
    new, more = score.step(
        covariances_of(point.model), objective.priors(point.model), rate, objective.ridge
    )
    return _with_force(
        with_covariances(with_parts(point.model, theta=theta), new), force
    ), gain + more


def _finished(here: _Assessed, is_ordinary: bool) -> Likelihood:
    local, point = here.local, here.local.point
    force = replace(here.regression.process, weights=local.model.drift.force.weights)
    spread = force.deviations(np.eye(force.rank)).reshape(force.rank, -1)
    # A long lengthscale comes with a prior variance that no correction in the data came near.
    seen = (force(local.model.drift.inputs(*_some(point))) ** 2).mean(1)
    coupling, unseen = (
        -local.root @ local.shared(force.basis) @ spread.T,
        np.minimum(force.variances[:, 0], seen),
    )
    model = _with_force(point.model, force, coupling=coupling, unseen=unseen)
    model = replace(model, diffusion=replace(model.diffusion, is_slack=is_ordinary))
    return Likelihood.of(model, point.smoothed.trajectory, point.smoothed.curvature)
