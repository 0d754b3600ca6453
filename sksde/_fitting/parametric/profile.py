"""Intervals from the profile likelihood: one parameter is held at a value, and all else is fitted.

An end is where the root of twice the drop in log-likelihood reaches the normal quantile. That root
is linear in a parameter whose estimate is Gaussian, so few steps find it.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..._inference.curvature import Curvature
from ..._inference.trajectory import Trajectory
from ..._model.known.parts import KnownModel
from ..._numerics.arrays import Array
from ..._numerics.threads import on_one_thread
from ..progress import silent
from .ascent import AS_GOOD, attempts, climb, moved
from .fit import Fit
from .handover import remeshed
from .likelihood import Likelihood
from .objective import Objective
from .problem import Problem
from .steps import Stride

_STRIDE = 0.6  # in the root
_MAX_STEPS, _MAX_ITER, _TOL = 40, 30, 1e-3
_ENDLESS = 1e4  # times its size, past which a parameter has no end


class _Point(NamedTuple):
    at: Likelihood
    drop: float

    @property
    def root(self) -> float:
        return np.sqrt(2 * max(self.drop, 0))


@dataclass(frozen=True)
class Profile:
    """What it takes to go on from the top of a fit. It holds the training rows."""

    problem: Problem
    model: KnownModel
    trajectory: Trajectory
    curvature: Curvature | None
    objective: Objective
    covariance: Array  # of theta, without its flat directions

    @classmethod
    def of(cls, fit: Fit, covariance: Array) -> Profile:
        s, objective = fit.top.smoothed, replace(fit.centre.stepper.objective, restricted=False)
        return cls(fit.problem, fit.top.model, s.trajectory, s.curvature, objective, covariance)

    @on_one_thread
    def end(self, i: int, quantile: float) -> float:
        """Of parameter ``i``, on the side of the quantile's sign.

        It is the parameter's bound if the data set none, and NaN if the profile is lost.
        """
        parameters, side = self.objective.parameters, np.sign(quantile)
        bound = (parameters.upper if side > 0 else parameters.lower)[i]
        estimate, size = self.model.drift.theta[i], parameters.size[i]
        std, scale = np.sqrt(self.covariance[i, i]), max(abs(estimate), size)
        near = min(abs(bound - estimate), size) / _ENDLESS
        direction, stride = self.covariance[i] / (std**2 or 1), _STRIDE * (std or scale)
        direction[i] = 1
        with np.errstate(all="ignore"):
            here = _Point(Likelihood.of(self.model, self.trajectory, self.curvature), 0.0)
            for _ in range(_MAX_STEPS):
                value = here.at.theta[i]
                if abs(bound - value) <= near or abs(value) > scale * _ENDLESS:
                    return bound
                # An estimate that ran off comes back by factors, as a bound is neared.
                goal = 0 if -side * value > size and side * bound > 0 else bound
                step = side * min(stride, 0.8 * abs(goal - value))
                there = self._moved(here, i, step * direction)
                if there is None or there.root > here.root + 2 * _STRIDE:
                    stride = abs(step) / 3
                    continue
                if there.root >= abs(quantile) - 1e-3:
                    return self._between(here, there, i, abs(quantile))
                direction = (there.at.theta - here.at.theta) / step
                wanted = min(_STRIDE, abs(quantile) + 0.02 - there.root)
                stride = abs(step) * min(wanted / max(there.root - here.root, 1e-9), 4)
                here = there
        return np.nan

    @staticmethod
    def _between(here: _Point, there: _Point, i: int, root: float) -> float:
        share = (root - here.root) / (there.root - here.root)
        return here.at.theta[i] + share * (there.at.theta[i] - here.at.theta[i])

    def _moved(self, here: _Point, i: int, change: Array) -> _Point | None:
        start, objective = here.at, replace(self.objective, held=i)
        parameters = objective.parameters
        room = 0.9 * (parameters.lower - start.theta), 0.9 * (parameters.upper - start.theta)
        reach = Stride().radius * np.maximum(np.abs(start.theta), parameters.size)
        reach[i] = np.inf
        change = change.clip(*room).clip(-reach, reach)
        if (trial := moved(start, change, objective.curved)) is None:
            return None
        tops = attempts(
            lambda own: climb(remeshed(self.problem, own), objective, _MAX_ITER, _TOL, silent),
            [trial],
        )
        if not tops or not tops[0].step.gain < AS_GOOD:
            return None
        top, drop = tops[0].top, start.value - tops[0].top.value
        if objective.curved and not start.model.shoots:
            # The estimate is then the root of a score, which the value only roughly integrates.
            drop = -change[i] * (start.gradient[i] + top.gradient[i]) / 2
        return _Point(top, here.drop + drop)
