"""What the estimators of a known equation share: their arguments, and their fitted attributes."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import Bounds
from sklearn.exceptions import ConvergenceWarning

from .._inference.model import Model
from .._inference.parametric.equation import parameter_names
from .._inference.parametric.problem import Problem
from .._inference.parametric.scoring import Ascent
from .._inference.parametric.system import Parameters
from .._inference.parametric.uncertainty import Uncertainty
from .._numerics.arrays import Array
from .._numerics.sequences import Sequences
from .base import BaseDynamicsRegressor


class KnownEquationRegressor(BaseDynamicsRegressor):
    """A subclass stores these parameters beside the shared ones."""

    equation: Callable[..., Any]
    theta0: Any
    bounds: Any
    noise: Any

    def _depends_on_time(self) -> bool:
        return self._uses_time

    def _problem(self, data: Sequences, diffusion_type: str, **options: Any) -> Problem:
        start, names = _read_start(self.theta0)
        self.theta_names_ = list(
            names or parameter_names(self.equation, len(start), bool(self.control_names_))
        )
        lower, upper = _read_bounds(self.bounds, self.theta_names_)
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
        noise = _read_noise(self.noise, data.values.shape[1])
        parameters = Parameters(start, lower, upper, names)
        return Problem.of(data, self.equation, parameters, diffusion_type, noise, **options)

    def _keep(self, fit: Ascent, uncertainty: Uncertainty) -> Model:
        """Set the fitted attributes, and warn of what makes them doubtful."""
        dynamics, smoothed = uncertainty.dynamics, fit.top.smoothed
        units, grid = dynamics.system.units, smoothed.grid
        at = (part[grid.rows] for part in (smoothed.mean, grid.times, grid.controls))
        self.theta_, self.n_iter_ = dynamics.theta.copy(), fit.n_iter
        self.diffusion_ = units.user_covariance(dynamics.diffusion(*at).mean(0)) * units.rate
        self._uses_time = dynamics.system.uses_time
        flat = np.array(self.theta_names_)[np.isinf(np.diag(uncertainty.covariance))]
        if len(flat):
            warnings.warn(
                f"The data do not determine {', '.join(flat)}: other values fit as well. Fix or "
                "merge parameters in the equation, or try another theta0.",
                ConvergenceWarning,
                stacklevel=5,
            )
        elif not fit.converged:
            warnings.warn(
                f"{type(self).__name__} did not converge in {fit.n_iter} iterations. Raise "
                "max_iter, or narrow the search with theta0 and bounds.",
                ConvergenceWarning,
                stacklevel=5,
            )
        return Model(dynamics, units)


def check_choice(value: Any, name: str, choices: Any) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")
    return value


def read_numbers(value: Any, name: str) -> Array:
    try:
        return np.array(value, dtype=float, ndmin=1)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers; got {value!r}.") from error


def _read_start(theta0: Any) -> tuple[Array, tuple[str, ...] | None]:
    names, values = None, theta0
    if isinstance(theta0, Mapping | pd.Series):
        names, values = tuple(map(str, dict(theta0))), list(dict(theta0).values())
    start = read_numbers(values, "theta0")
    if start.ndim != 1 or not len(start) or not np.isfinite(start).all():
        raise ValueError(f"theta0 must hold one finite number per parameter; got {theta0!r}.")
    return start, names


def _read_bounds(bounds: Any, names: list[str]) -> tuple[Array, Array]:
    pairs = (None, None) if bounds is None else bounds
    if isinstance(bounds, Bounds):
        pairs = np.squeeze(np.column_stack(np.broadcast_arrays(bounds.lb, bounds.ub)))
    elif isinstance(bounds, Mapping):
        if unknown := [name for name in bounds if name not in names]:
            raise ValueError(f"bounds names {unknown[0]!r}, but the parameters are {names}.")
        pairs = [bounds.get(name, (None, None)) for name in names]
    table = read_numbers(pairs, "bounds")
    if table.shape not in [(2,), (len(names), 2)]:
        raise ValueError(
            f"bounds must be one (low, high) pair, or one for each of the {len(names)} "
            f"parameters; got {bounds!r}."
        )
    table = np.where(np.isnan(table), [-np.inf, np.inf], table)
    lower, upper = np.broadcast_to(table, (len(names), 2)).T
    if (empty := lower >= upper).any():
        raise ValueError(
            f"bounds are (low, high) pairs with low < high, but {names[empty.argmax()]} has "
            f"({lower[empty][0]:g}, {upper[empty][0]:g}). Write a known constant into the equation."
        )
    return lower, upper


def _read_noise(noise: Any, n_states: int) -> Array:
    std = read_numbers(noise, "noise")
    if std.shape not in [(1,), (n_states,)] or (std < 0).any() or np.isinf(std).any():
        raise ValueError(
            f"noise must be None, or a standard deviation for all {n_states} states or for each; "
            f"got {noise!r}."
        )
    return np.broadcast_to(std, n_states)
