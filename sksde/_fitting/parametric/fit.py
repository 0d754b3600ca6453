"""The plan of a fit: a rough one, then the model asked for, its error bars, and its maximum."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..._inference.outliers import reweighed, with_chances
from ..._model.families import Counts
from ..._model.known.parts import with_parts
from ..._model.support import Support
from ..families import automatic_families
from ..progress import Progress
from .ascent import AS_GOOD, Climb, Stop, attempts, climb
from .handover import handed_over, remeshed
from .likelihood import Likelihood, covariances_of, with_covariances
from .mesh import is_linear
from .objective import Objective
from .problem import Problem
from .starts import MARGIN, rough_fits
from .subjects import Start, with_effects

UNSTABLE = (
    "The equation cannot follow the data: it is unstable at every theta that was tried. Check the "
    "order of the columns and the unit of time, or give a closer theta0 or bounds."
)
CENTRED = 0.02  # gain that is left once the variances are near enough for error bars
_CURVED_STEPS = 30
_NEAR = 3.0  # gain that is left where a fit still describes the data
_DECISIVE = 3.0  # gain in log evidence that lets the sensors' noises correlate


@dataclass(frozen=True)
class Fit:
    problem: Problem
    top: Likelihood
    centre: Climb  # at the top of the restricted likelihood
    n_iter: int
    stop: Stop
    trusted: bool  # whether forecasts may follow the equation beyond the data

    @property
    def n_unknowns(self) -> float:
        """The weights of a correction count by the share of their prior variance that is lost."""
        model = self.top.model
        count = float(len(self.top.theta))
        for own, prior in zip(
            covariances_of(model), self.centre.stepper.objective.priors(model), strict=True
        ):
            size = int(np.count_nonzero(prior.free))
            count += {"diag": size, "scalar": 1, "full": size * (size + 1) // 2}[own.form]
        if model.drift.correction is not None:
            force = model.drift.correction.drift.force
            for at, root in force.blocks:
                count += (1 - (root**2).sum(1) / force.variances.ravel()[at]).sum()
        return count


def fit_likelihood(problem: Problem, max_iter: int, tol: float, progress: Progress) -> Fit:
    starts = with_effects(problem, rough_fits(problem, progress), progress)
    pairs = [(own, start) for start in starts for own in _candidates(problem)]
    fits = attempts(lambda pair: _centred(pair[0], pair[1], max_iter, progress), pairs)
    scores = np.array([own.top.value + MARGIN * (own.stop is Stop.CONVERGED) for _, own in fits])
    if not np.isfinite(scores).any():
        raise ValueError(UNSTABLE)
    problem, centre = fits[np.argmax(scores >= np.nanmax(scores) - MARGIN)]
    plain = replace(centre.stepper.objective, restricted=False)
    tops = attempts(
        lambda own: climb(own, plain, max_iter - centre.n_iter, tol, progress), [centre.top]
    )
    top = tops[0] if tops else centre._replace(n_iter=0, stop=Stop.STALLED)
    n_iter, trusted = centre.n_iter + top.n_iter, min(centre.step.gain, top.step.gain) < _NEAR
    return Fit(problem, top.top, centre, n_iter, top.stop, trusted)


def _candidates(problem: Problem) -> list[Problem]:
    """Columns of whole numbers may be counts, which the likelihood is left to decide."""
    request, values = problem.request, np.where(problem.spikes, np.nan, problem.raw.values)
    wanted = request.robust & np.isnan(request.known_std) & ~np.isnan(values).all(0)
    wanted[list(request.families)] = False
    if not (wanted & (np.fmin.reduce(values) >= 0)).any():
        return [problem]
    counts = np.flatnonzero(wanted & Support.of(values).whole).tolist()
    found = automatic_families(replace(problem.raw, values=values), wanted, logarithmic=False)
    found |= dict.fromkeys(counts, Counts())
    return [problem, problem.with_families(request.families | found)] if found else [problem]


def _centred(
    problem: Problem, start: Start, max_iter: int, progress: Progress
) -> tuple[Problem, Climb]:
    """The top of the restricted likelihood, with the tails found and the noise's form chosen."""
    problem, point = handed_over(problem, *start)
    model, trajectory = point.model, point.smoothed.trajectory
    bends = "effect" in model.layout or not (model.shoots or is_linear(model, trajectory))

    def up(point: Likelihood, curved: bool, spent: int) -> Climb:
        """On a finer mesh whenever theta has outrun the present one."""
        objective = replace(Objective.of(problem), curved=curved)
        budget = spent + min((max_iter - spent) * 2 // 3, _CURVED_STEPS if curved else max_iter)
        while True:
            found = climb(point, objective, budget - spent, CENTRED, progress)
            spent += found.n_iter
            point = remeshed(problem, _with_start_signs(found.top)) if found.n_iter else found.top
            if point is found.top:
                return found._replace(n_iter=spent)

    # With curvature the steps seek a root and not a maximum, so they may fail where others do not.
    found = attempts(partial(up, curved=True, spent=0), [point] if bends else [])
    if not found or not found[0].step.gain < 2 * AS_GOOD:
        found = [up(point, False, found[0].n_iter if found else 0)]
    best = found[0]
    for _ in range(4):
        richer = attempts(lambda own: with_new_tails(own.top) or _with_shared_noise(own), [best])
        curved, spent = best.stepper.objective.curved, best.n_iter
        again = attempts(partial(up, curved=curved, spent=spent), filter(None, richer))
        if not again or not again[0].top.value > best.top.value:
            break
        best = again[0]
    return problem, best


def _with_start_signs(point: Likelihood) -> Likelihood:
    """Where a parameter's sign makes no difference, as for a volatility, that of its start."""
    parameters, s = point.model.drift.system.parameters, point.smoothed
    for i in np.flatnonzero(point.theta * parameters.start < 0):
        theta = parameters.clip(
            np.where(np.arange(len(point.theta)) == i, -point.theta, point.theta)
        )
        model = with_parts(point.model, theta=theta)
        flipped = attempts(lambda own: Likelihood.of(own, s.trajectory, s.curvature, 1), [model])
        if flipped and abs(flipped[0].value - point.value) < 1e-8:
            point = flipped[0]
    return point


def with_new_tails(point: Likelihood) -> Likelihood | None:
    start, model = point, point.model
    for _ in range(4):
        if (inflation := reweighed(point.smoothed, masked=True)) is None:
            break
        trajectory = replace(point.smoothed.advanced(), inflation=inflation)
        point = Likelihood.of(with_chances(model, [trajectory]), trajectory)
    return None if point is start else point


def _with_shared_noise(centre: Climb) -> Likelihood | None:
    here, model = centre.stepper, centre.top.model
    noise, *others = covariances_of(model)
    if noise.form == "full" or len(noise) < 2 or model.observation.families:
        return None
    if not (here.objective.free_noise.all() and np.all(model.observation.robust)):
        return None
    if centre.step.score.correlation_gains([noise, *others])[0] < _DECISIVE:
        return None
    model = with_covariances(model, [replace(noise, form="full"), *others])
    return Likelihood.of(model, here.point.smoothed.advanced())
