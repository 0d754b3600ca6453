"""What the estimators of a known equation share: the problem, and the fitted attributes."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._fitting.parametric.ascent import Ascent
from .._fitting.parametric.problem import Problem
from .._fitting.parametric.uncertainty import Uncertainty
from .._model.known.equation import parameter_names
from .._model.known.system import Parameters
from .._numerics.sequences import Sequences
from .._prediction.fitted import Fitted
from .base import BaseDynamicsRegressor
from .equation_parameters import read_bounds, read_noise, read_start


class KnownEquationRegressor(BaseDynamicsRegressor):
    """A subclass stores these parameters beside the shared ones."""

    equation: Callable[..., Any]
    theta0: Any
    bounds: Any
    noise: Any

    def _depends_on_time(self) -> bool:
        return self._uses_time

    def _problem(self, data: Sequences, diffusion_type: str, **options: Any) -> Problem:
        start, names = read_start(self.theta0)
        self.theta_names_ = list(
            names or parameter_names(self.equation, len(start), bool(self.control_names_))
        )
        lower, upper = read_bounds(self.bounds, self.theta_names_)
        if (outside := (start < lower) | (start > upper)).any():
            i = outside.argmax()
            raise ValueError(
                f"theta0 starts {self.theta_names_[i]} at {start[i]:g}, outside its bounds "
                f"({lower[i]:g}, {upper[i]:g})."
            )
        count = np.isfinite(data.values[data.position > 0]).sum()
        if count <= len(start):
            raise ValueError(
                f"{len(start)} parameters cannot be estimated from {count} values. The first "
                "sample of each sequence only sets its start."
            )
        noise = read_noise(self.noise, data.values.shape[1])
        parameters = Parameters(start, lower, upper, names)
        return Problem.of(data, self.equation, parameters, diffusion_type, noise, **options)

    def _keep(self, fit: Ascent, uncertainty: Uncertainty) -> Fitted:
        """Set the fitted attributes, and warn of what makes them doubtful."""
        dynamics, smoothed = uncertainty.dynamics, fit.top.smoothed
        units, grid = dynamics.system.units, smoothed.grid
        at = (part[grid.rows] for part in (smoothed.mean, grid.times, grid.controls))
        self.theta_, self.n_iter_ = dynamics.theta.copy(), fit.n_iter
        self.diffusion_ = units.states.covariance(dynamics.diffusion(*at).mean(0)) * units.rate
        self._uses_time = dynamics.system.uses_time
        flat = np.array(self.theta_names_)[np.isinf(np.diag(uncertainty.covariance))]
        if len(flat):
            warnings.warn(
                f"The data do not determine {', '.join(flat)}: other values fit as well. Fix or "
                "merge parameters in the equation, or try another theta0.",
                ConvergenceWarning,
                stacklevel=6,
            )
        elif not fit.converged:
            warnings.warn(
                f"{type(self).__name__} did not converge in {fit.n_iter} iterations. Raise "
                "max_iter, or narrow the search with theta0 and bounds.",
                ConvergenceWarning,
                stacklevel=6,
            )
        units = replace(units, angles=self._angles)
        dynamics.model.start.turns.update(units.standard_turns)
        return Fitted(dynamics.model, units)
