"""What MaRS and AReS share: two kinds of samples of ``dz/dt``, and the search that joins them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter

import numpy as np

from ..._fitting.parametric.ascent import Ascent
from ..._fitting.parametric.gradient_matching import match_gradients
from ..._fitting.parametric.information import covariance_root
from ..._fitting.parametric.likelihood import Likelihood
from ..._fitting.parametric.maximum_likelihood import attempts, rough_fit
from ..._fitting.parametric.problem import UNSTABLE, Problem
from ..._model.known.dynamics import ParametricDynamics
from ..._model.known.system import Parameters, System
from ..._numerics import blocks
from ..._numerics.arrays import Array
from ..._numerics.sequences import Sequences
from .split import Split, cut_into_windows, fit_split
from .split_posterior import Draws, draw_around, posterior_means
from .time_kernels import TimeKernel

_MAX_ROUNDS = 6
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
    dynamics: ParametricDynamics


def fit_by_matching(
    problem: Problem,
    kernels: Sequence[TimeKernel],
    matcher: Matcher,
    n_samples: int,
    n_refinements: int,
    rng: np.random.Generator,
    progress: Callable[[str], None],
) -> tuple[Ascent, TimeKernel]:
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
    theta, n_iter, converged = _match(matcher, system, draws, at, best.dynamics.theta)
    theta = system.with_start_signs(theta, best.means.states, *at)
    dynamics = replace(best.dynamics, theta=theta).resolving(best.means.states, *at)
    grid = problem.grid(dynamics.max_step)
    try:
        point = Likelihood.of(
            dynamics, problem.free_noise, grid, grid.guess(dynamics.start_prior[0])
        )
    except np.linalg.LinAlgError as error:
        raise ValueError(UNSTABLE) from error
    return Ascent(point, n_iter, converged), best.split.kernel


def _candidates(
    problem: Problem,
    windows: Sequences,
    kernel: TimeKernel,
    n_refinements: int,
    progress: Callable[[str], None],
) -> Iterator[_Candidate]:
    system, at = problem.system, (windows.times, windows.controls)
    split = fit_split(windows, kernel, problem.form, problem.known_noise, progress)
    trend = np.zeros((2, *windows.values.shape))
    for _ in range(n_refinements + 1):
        progress("gradient matching")
        means = posterior_means(split, windows, trend)
        theta = match_gradients(partial(_mean_misfit, system, means, at), system.parameters)
        dynamics = problem.dynamics(theta, split.diffusion_shape, split.noise)
        yield _Candidate(split, means, dynamics)
        trend = _implied_trend(dynamics, split.rate, windows, means.states)


def _likeliest(
    problem: Problem, candidates: list[_Candidate], progress: Callable[[str], None]
) -> _Candidate:
    """All are judged under the same variances, since a split's own may be far off."""
    if len(candidates) == 1:
        return candidates[0]
    forgiving, theta = replace(problem, diffusion_type="diag"), candidates[0].dynamics.theta
    judges = attempts(lambda start: rough_fit(forgiving, start, 1.0, progress), [theta])

    def score(candidate: _Candidate) -> tuple[float, _Candidate]:
        vector = np.r_[candidate.dynamics.theta, judges[0].vector[len(theta) :]]
        return np.nan_to_num(judges[0].at(vector).value, nan=-np.inf), candidate

    scored = attempts(score, candidates) if judges else []
    return max(scored, key=itemgetter(0))[1] if scored else candidates[0]


def _mean_misfit(system: System, means: Draws, at: tuple[Array, Array], theta: Array) -> Array:
    return _model_slopes(system, means, at, theta) - means.slopes


def _model_slopes(system: System, draws: Draws, at: tuple[Array, Array], theta: Array) -> Array:
    return system.drift(theta, draws.states, *at) + draws.pull


def _implied_trend(
    dynamics: ParametricDynamics, rate: float, windows: Sequences, states: Array
) -> Array:
    """The ``z`` that the equation gives along these states, and its slope.

    A prior mean of zero shrinks every slope, and theta with them. With this as the prior mean,
    only the error in the slopes is shrunk. It solves ``dz/dt = f(x) + rate (x - z)``.
    """
    drift, jacobian = dynamics.linearise(states, windows.times, windows.controls)
    h, bend = np.diff(windows.times)[:, None], blocks.apply(jacobian, drift)
    increments = h * (drift[1:] + drift[:-1]) / 2 - h**2 * np.diff(bend, axis=0) / 12
    decay = np.exp(-rate * h.clip(0) / 2) * (windows.position[1:, None] > 0)
    gains, lead = np.zeros((len(states), 1, 1)), np.zeros_like(states)
    gains[1:, 0], lead[1:] = decay**2, decay * (increments - np.diff(states, axis=0))
    lead = blocks.accumulate(gains, lead[:, None])[:, 0]
    return np.stack([states + lead, drift - rate * lead])


def _match(
    matcher: Matcher, system: System, draws: Draws, at: tuple[Array, Array], theta: Array
) -> tuple[Array, int, bool]:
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
        n_iter += steps
        for share in 0.5 ** np.arange(10):
            theta = samples.theta + share * (goal - samples.theta)
            model = model_slopes(theta)
            error = np.sqrt(((model - samples.at(theta)) ** 2).mean()) / samples.misfit
            if error < _TRUSTED:
                break
        if error < _LINEAR_ENOUGH and share == 1:
            return theta, n_iter, converged
    return theta, n_iter, False
