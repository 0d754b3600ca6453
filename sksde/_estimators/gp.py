"""Gaussian-process ODE and SDE estimators."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from .._boundary.equations import Equations
from .._inference.evidence.settings import STRUCTURED
from .._inference.gp_dynamics import GPDynamics
from .._inference.methods import Outcome, fit_gp
from .._inference.model import Model
from .._inference.outliers import without_gross_spikes
from .._inference.units import Units
from .._numerics.arrays import Array
from .._numerics.sequences import Sequences
from .base import BaseDynamicsRegressor
from .gp_equations import read_equations
from .gp_parameters import check_choices, standard_settings


class _GPRegressor(BaseDynamicsRegressor):
    """The fit that the ODE and the SDE share."""

    _stochastic: ClassVar[bool]
    method: str
    kernel: str
    period: float | None
    time_lengthscale: Any
    max_iter: int

    def _depends_on_time(self) -> bool:
        return bool(np.isfinite(self.time_lengthscale_))

    def _is_periodic(self) -> bool:
        return self.period_ is not None

    def _fit_model(self, data: Sequences, seed: int, progress: Callable[[str], None]) -> Model:
        parameters = self.get_params(deep=False)
        check_choices(parameters)
        if self.method != "map":
            data = without_gross_spikes(data)
        units = Units.of(data, reduce=self.kernel not in STRUCTURED)
        settings = standard_settings(parameters, units, self._stochastic, self.dt_)
        outcome = fit_gp(units.standardise(data), settings, self.method, seed, progress)
        if not outcome.converged:
            warnings.warn(
                f"{type(self).__name__} did not converge in {outcome.n_iter} iterations; the best "
                "model so far is kept. Raise max_iter or tol, or use a longer lengthscale.",
                ConvergenceWarning,
                stacklevel=4,
            )
        model = Model(outcome.dynamics, units)
        self._report(outcome, model)
        self._curl_free, self._equations = self.kernel == "curl_free", None
        if outcome.evidence and isinstance(outcome.dynamics, GPDynamics):
            names = self.state_names_, self.control_names_
            self._equations = read_equations(outcome.evidence, outcome.dynamics, units, *names)
        return model

    def equations(self) -> Equations:
        """The polynomial terms of the drift, in the data's names and units.

        Beside the kernel the drift holds monomials to degree 3 of the states and controls, and
        harmonics of the season. These are the ones that the evidence keeps. With more than five
        variables the candidates are pure powers only.

        Returns
        -------
        equations : Equations
            Print it to see the terms with their standard errors, and the share of the drift that
            they leave to the kernel.
        """
        check_is_fitted(self)
        if self._equations is None:
            raise ValueError("method='map' has no polynomial terms. Fit with method='auto'.")
        return self._equations

    def potential(self, x: Any, t: Any = None, *, controls: Any = None) -> Array:
        """The potential ``V`` of a curl-free drift, ``f = -∇V``. It is zero at the data's mean.

        Parameters
        ----------
        x, t, controls
            As for :meth:`drift`.

        Returns
        -------
        potential : ndarray of shape (n,)
        """
        x, t, u, _ = self._points(x, t, controls, None)
        dynamics, units = self._model.dynamics, self._model.units
        if not (self._curl_free and isinstance(dynamics, GPDynamics)):
            raise ValueError("Only a curl-free drift has a potential. Fit with kernel='curl_free'.")
        states = units.standard_values(x)
        known = units.standard_times(t), units.standard_controls(u)
        standard = dynamics.potential(states, *known) - dynamics.potential(0 * states, *known)
        return standard * units.rate * np.exp(2 * np.log(units.scale).mean())

    def _report(self, outcome: Outcome, model: Model) -> None:
        units, n_observed = model.units, len(model.units.kept)
        self.method_, self.order_, self.period_ = outcome.method, model.order, self.period
        self.n_iter_, self.converged_ = outcome.n_iter, outcome.converged
        self.lengthscale_ = np.full(len(units.mean), np.inf)
        self.lengthscale_[units.kept] = outcome.lengthscale[:n_observed]
        self.time_lengthscale_ = outcome.time_lengthscale / units.rate
        if self._stochastic:
            self.diffusion_type_ = outcome.diffusion_type
            self.diffusion_lengthscale_ = outcome.diffusion_lengthscale
        if outcome.log_posterior is not None:
            self.log_posterior_ = outcome.log_posterior

        states = outcome.inducing_states
        x = units.user_values(states)
        velocity = states[:, n_observed:] @ units.loading * units.rate if model.order == 2 else None
        u = units.control_mean + units.control_scale * outcome.inducing_controls
        t = units.time_origin + outcome.inducing_times / units.rate
        timed = not np.isnan(t).all()
        self.n_inducing_ = len(states)
        self.inducing_points_ = np.column_stack(
            [x, *([] if velocity is None else [velocity]), u, *([t] if timed else [])]
        )
        self.inducing_values_ = model.drift(x, np.nan_to_num(t, nan=units.time_origin), u, velocity)


class GPSDERegressor(_GPRegressor):
    """Learn ``dx = f(x, t, u) dt + G(x, t) dW`` from noisy sequences, with no basis to choose."""

    _stochastic = True

    def __init__(
        self,
        lengthscale: Any = "auto",
        *,
        time_lengthscale: float | str = np.inf,
        n_inducing: int | str = "auto",
        diffusion_type: str = "auto",
        diffusion_lengthscale: float | str = "auto",
        method: str = "auto",
        kernel: str = "rbf",
        order: int | str = "auto",
        period: float | None = None,
        time: Any = None,
        dt: float | None = None,
        time_unit: Any = "auto",
        controls: Any = None,
        n_context: int = 1,
        n_paths: int = 200,
        max_iter: int = 100,
        tol: float = 0.1,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.lengthscale = lengthscale
        self.time_lengthscale = time_lengthscale
        self.n_inducing = n_inducing
        self.diffusion_type = diffusion_type
        self.diffusion_lengthscale = diffusion_lengthscale
        self.method = method
        self.kernel = kernel
        self.order = order
        self.period = period
        self.time = time
        self.dt = dt
        self.time_unit = time_unit
        self.controls = controls
        self.n_context = n_context
        self.n_paths = n_paths
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.verbose = verbose


class GPODERegressor(_GPRegressor):
    """Learn ``dx/dt = f(x, t, u)`` from noisy sequences, with no basis to choose."""

    _stochastic = False

    def __init__(
        self,
        lengthscale: Any = "auto",
        *,
        time_lengthscale: float | str = np.inf,
        n_inducing: int | str = "auto",
        method: str = "auto",
        kernel: str = "rbf",
        order: int | str = "auto",
        period: float | None = None,
        time: Any = None,
        dt: float | None = None,
        time_unit: Any = "auto",
        controls: Any = None,
        n_context: int = 1,
        n_paths: int = 200,
        max_iter: int = 100,
        tol: float = 0.1,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.lengthscale = lengthscale
        self.time_lengthscale = time_lengthscale
        self.n_inducing = n_inducing
        self.method = method
        self.kernel = kernel
        self.order = order
        self.period = period
        self.time = time
        self.dt = dt
        self.time_unit = time_unit
        self.controls = controls
        self.n_context = n_context
        self.n_paths = n_paths
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.verbose = verbose
