"""What MaRS and AReS share: two kinds of samples of ``dz/dt``, and the search that joins them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from operator import itemgetter

import numpy as np

from ..._fitting.parametric.ascent import Stop, attempts, climb
from ..._fitting.parametric.fit import CENTRED, UNSTABLE, Fit
from ..._fitting.parametric.gradient_matching import match_gradients
from ..._fitting.parametric.information import covariance_root
from ..._fitting.parametric.likelihood import Likelihood
from ..._fitting.parametric.mesh import carried_to, meshed
from ..._fitting.parametric.objective import Objective
from ..._fitting.parametric.problem import Problem
from ..._fitting.parametric.rough import forgiving, rough_fit
from ..._fitting.progress import Progress
from ..._inference.conditioning import grid_of
from ..._inference.first_guess import first_trajectory
from ..._inference.grid import Grid
from ..._model.covariance import Covariance
from ..._model.known.parameters import Parameters
from ..._model.known.parts import KnownModel, with_parts
from ..._model.known.system import System
from ..._numerics import blocks
from ..._numerics.arrays import Array
from ..._numerics.sequences import Sequences
from .diffusion import ConstantDiffusion
from .split import Split, cut_into_windows, fit_split
from .split_posterior import Draws, draw_around, posterior_means
from .time_kernels import TimeKernel

_MAX_ROUNDS, _CENTRING_STEPS = 6, 30
_LINEAR_ENOUGH, _TRUSTED = 0.02, 0.2  # errors of the linearisation, over the samples' misfit


@dataclass(frozen=True)
class Samples:
    """Slopes of whole paths, one path a row. The model's are linear in theta around ``theta``."""

    data: Array  # (samples, values)
    model: Array  # (samples, values)
    sensitivity: Array  # (parameters, samples, values)
    theta: Array
    parameters: Parameters

    def at(self, theta: Array) -> Array:
        return self.model + np.tensordot(theta - self.theta, self.sensitivity, 1)

    def gradient(self, in_samples: Array) -> Array:
        """A gradient in the model's samples, as one in theta."""
        return self.sensitivity.reshape(len(self.theta), -1) @ in_samples.ravel()

    @property
    def misfit(self) -> float:
        return float(np.sqrt(((self.model - self.data) ** 2).mean()))

    def natural_axes(self, free: Array) -> Array:
        """Columns are changes of the ``free`` parameters that move a path by one `misfit`."""
        flat = self.sensitivity.reshape(len(self.theta), -1) * free[:, None]
        return covariance_root(flat @ flat.T / len(self.model))[0] * self.misfit


# Gives the theta that it prefers, its number of steps, and whether it converged.
Matcher = Callable[[Samples], tuple[Array, int, bool]]


@dataclass(frozen=True)
class _Candidate:
    """A split, and the theta that matches the means of its two kinds of samples."""

    split: Split
    means: Draws
    model: KnownModel


def fit_by_matching(
    problem: Problem,
    kernels: Sequence[TimeKernel],
    matcher: Matcher,
    n_samples: int,
    n_refinements: int,
    rng: np.random.Generator,
    progress: Progress,
) -> tuple[Fit, TimeKernel]:
    """Fit the variances without the equation, then theta by ``matcher``.

    A smooth part that takes up some of the diffusion biases theta, which the split's own marginal
    likelihood cannot see. So the equation's likelihood chooses the kernel and the refinement.
    """
    system, windows = problem.system, cut_into_windows(problem.data, problem.typical_gap)
    # A lone row says nothing about slopes.
    windows = windows.select((windows.lengths > 1)[windows.owner]).without_empty()
    at = windows.times, windows.controls
    candidates = [
        candidate
        for kernel in kernels
        for candidate in _candidates(problem, windows, kernel, n_refinements, progress)
    ]
    best = _likeliest(problem, candidates, progress)

    draws = draw_around(best.means, best.split, windows, n_samples, rng)
    theta, n_iter, stop = _match(matcher, system, draws, at, best.model.drift.theta)
    model = with_parts(best.model, theta=theta)
    trajectory = first_trajectory(model, Grid.of(problem.data, np.inf), problem.spikes)
    model, objective = meshed(model, trajectory, problem.data), Objective.of(problem)
    try:
        point = Likelihood.of(model, carried_to(grid_of(model, problem.data), trajectory, model))
        centre = climb(point, objective, _CENTRING_STEPS, CENTRED, progress)
    except np.linalg.LinAlgError as error:
        raise ValueError(UNSTABLE) from error
    return Fit(problem, point, centre, n_iter, stop, stop is Stop.CONVERGED), best.split.kernel


def _candidates(
    problem: Problem,
    windows: Sequences,
    kernel: TimeKernel,
    n_refinements: int,
    progress: Progress,
) -> Iterator[_Candidate]:
    system, at = problem.system, (windows.times, windows.controls)
    form = ConstantDiffusion(problem.request.diffusion_type, system.units.states.size)
    split = fit_split(windows, kernel, form, problem.known_noise, progress)
    trend = np.zeros((2, *windows.values.shape))
    for _ in range(n_refinements + 1):
        progress("gradient matching")
        means = posterior_means(split, windows, trend)
        theta = match_gradients(partial(_mean_misfit, system, means, at), system.parameters)
        model = problem.model(theta, Covariance(split.diffusion, form.kind), split.noise)
        yield _Candidate(split, means, model)
        trend = _implied_trend(model, split.rate, windows, means.states)


def _likeliest(problem: Problem, candidates: list[_Candidate], progress: Progress) -> _Candidate:
    """All are judged under the same variances, since a split's own may be far off."""
    if len(candidates) == 1:
        return candidates[0]
    theta = candidates[0].model.drift.theta
    judges = attempts(lambda start: rough_fit(forgiving(problem), start, progress), [theta])

    def score(candidate: _Candidate) -> tuple[float, _Candidate]:
        model = with_parts(judges[0].model, theta=candidate.model.drift.theta)
        value = Likelihood.of(model, judges[0].smoothed.advanced()).value
        return np.nan_to_num(value, nan=-np.inf), candidate

    scored = attempts(score, candidates) if judges else []
    return max(scored, key=itemgetter(0))[1] if scored else candidates[0]


def _mean_misfit(system: System, means: Draws, at: tuple[Array, Array], theta: Array) -> Array:
    return _model_slopes(system, means, at, theta) - means.slopes


def _model_slopes(system: System, draws: Draws, at: tuple[Array, Array], theta: Array) -> Array:
    return system.drift(theta, draws.states, *at) + draws.pull


def _implied_trend(model: KnownModel, rate: float, windows: Sequences, states: Array) -> Array:
    """The ``z`` that the equation gives along these states, and its slope.

    A prior mean of zero shrinks every slope, and theta with them. With this as the prior mean,
    only the error in the slopes is shrunk. It solves ``dz/dt = f(x) + rate (x - z)``.
    """
    drift, jacobian = model.drift.linearise(states, windows.times, windows.controls)
    h, bend = np.diff(windows.times)[:, None], blocks.apply(jacobian, drift)
    increments = h * (drift[1:] + drift[:-1]) / 2 - h**2 * np.diff(bend, axis=0) / 12
    decay = np.exp(-rate * h.clip(0) / 2) * (windows.position[1:, None] > 0)
    gains, lead = np.zeros((len(states), 1, 1)), np.zeros_like(states)
    gains[1:, 0], lead[1:] = decay**2, decay * (increments - np.diff(states, axis=0))
    lead = blocks.accumulate(gains, lead[:, None])[:, 0]
    return np.stack([states + lead, drift - rate * lead])


def _match(
    matcher: Matcher, system: System, draws: Draws, at: tuple[Array, Array], theta: Array
) -> tuple[Array, int, Stop]:
    """The matcher takes many steps, so it sees the equation linearised in theta, which is renewed
    until it holds. That spares the user's function, which may be slow."""
    slopes = draws.slopes.reshape(len(draws.slopes), -1)

    def model_slopes(theta: Array) -> Array:
        """Where a sample leaves the equation's domain, the data's own slope stands in."""
        values = _model_slopes(system, draws, at, theta).reshape(slopes.shape)
        return np.where(np.isfinite(values), values, slopes)

    model, n_iter = model_slopes(theta), 0
    for _ in range(_MAX_ROUNDS):
        sensitivity = system.parameters.differentiate(
            lambda each: np.array([model_slopes(p) for p in each]), theta
        )
        samples = Samples(slopes, model, sensitivity, theta, system.parameters)
        goal, steps, converged = matcher(samples)
        n_iter = max(n_iter, steps)
        for share in 0.5 ** np.arange(10):
            theta = samples.theta + share * (goal - samples.theta)
            model = model_slopes(theta)
            error = np.sqrt(((model - samples.at(theta)) ** 2).mean()) / samples.misfit
            if error < _TRUSTED:
                break
        if error < _LINEAR_ENOUGH and share == 1:
            return theta, n_iter, Stop.CONVERGED if converged else Stop.OUT_OF_STEPS
    return theta, n_iter, Stop.STALLED
