"""Climbing the likelihood by Fisher scoring, within bounds."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import lsq_linear

from ..._numerics.arrays import Array
from .information import corrected, spectrum
from .likelihood import Likelihood

_LONGEST_FALL, _LONGEST_RISE = 2.5, 1.5  # of a log variance in one step
_STIFFEST = 4.0  # rate times step, past which the grid's likelihood is not the equation's
_MEMORY = 3  # recent steps whose change in gradient corrects the information


@dataclass(frozen=True)
class Ascent:
    top: Likelihood
    n_iter: int
    converged: bool


def maximise(
    point: Likelihood, max_iter: int, tol: float, progress: Callable[[str], None]
) -> Ascent:
    """Step until the quadratic model promises less than ``tol`` in log-likelihood."""
    recent: list[tuple[Array, Array]] = []
    stiffest = max(_STIFFEST, 2 * _stiffness(point))
    for n_iter in range(1, max_iter + 1):
        progress("likelihood")
        step, gain = newton_step(point, corrected(point.information, recent))
        if gain < tol:
            return Ascent(point, n_iter, True)
        following = _search_line(point, step, gain, stiffest)
        if following is None:
            if not recent:
                return Ascent(point, n_iter, gain < 0.5)
            recent = []
            continue
        following = following.anchored()
        change = following.vector - point.vector, point.gradient - following.gradient
        recent = [*recent, change][-_MEMORY:] if gain < 1 else []
        point = following
    return Ascent(point, max_iter, False)


def newton_step(point: Likelihood, information: Array) -> tuple[Array, float]:
    """The best step of the quadratic model within the bounds, and what it promises."""
    n_theta = len(point.dynamics.theta)
    lower, upper = (bound - point.vector for bound in point.bounds)
    lower[n_theta:] = lower[n_theta:].clip(-_LONGEST_FALL, -1e-12)
    upper[n_theta:] = upper[n_theta:].clip(1e-12, _LONGEST_RISE)
    is_variance = np.arange(len(lower)) >= n_theta
    levels, axes, scale = spectrum(information + np.diag(1e-8 * is_variance))
    roots = np.sqrt(levels.clip(1e-8))
    target = np.where(levels > 1e-12, point.gradient / scale @ axes, 0) / roots
    bounds = lower * scale, upper * scale
    step = lsq_linear(roots[:, None] * axes.T, target, bounds, method="bvls").x / scale

    # The user's diffusion has no log scale of its own on which to limit the step.
    growth = np.einsum("p,pnii->i", step[:n_theta], point.diffusion_slopes[:n_theta])
    if growth.any():
        level = np.einsum("nii->i", point.smoothed.links.covariance[point.smoothed.grid.linked])
        step /= max(1, np.abs(growth * point.smoothed.grid.steps.mean() / level).max() / 1.5)
    return step, float(point.gradient @ step - step @ information @ step / 2)


def _search_line(point: Likelihood, step: Array, gain: float, stiffest: float) -> Likelihood | None:
    """The first of ever shorter steps that does no harm."""
    s, system = point.smoothed, point.dynamics.system
    n_theta = len(point.dynamics.theta)
    move = s.respond(point.theta_shifts @ step[:n_theta, None])[0][..., 0].clip(-1, 1)
    for rate in 0.4 ** np.arange(7):
        vector = np.clip(point.vector + rate * step, *point.bounds)
        try:
            with np.errstate(all="ignore"):
                trial = point.at(vector, s.mean + rate * move)
                # The gradient holds the linearisation still, so near its root the value may dip.
                slack = rate * min(0.1, np.sqrt(gain))
                if not point.value - slack < trial.value < np.inf:
                    continue
        except np.linalg.LinAlgError:
            continue
        drift = system.drift(vector[:n_theta], *s.grid.points(trial.smoothed.around))
        if np.isfinite(drift).mean() > 0.9 and _stiffness(trial) < stiffest:
            return trial
    return None


def _stiffness(point: Likelihood) -> float:
    s = point.smoothed
    square = (
        np.abs(np.einsum("nij,nji->n", s.links.jacobian, s.links.jacobian)).mean()
        / s.links.jacobian.shape[1]
    )
    return float(np.sqrt(square) * s.grid.steps.max())
