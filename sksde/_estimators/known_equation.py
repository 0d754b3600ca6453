"""What the estimators of a known equation share: the request, and the fitted attributes."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._fitting.parametric.ascent import Stop
from .._fitting.parametric.fit import Fit
from .._fitting.parametric.request import Request
from .._fitting.parametric.uncertainty import Uncertainty
from .._model.known.parameters import Parameters
from .._model.known.signature import check_names, parameter_names
from .._numerics.sequences import Sequences
from .._prediction.fitted import Fitted
from .base import BaseDynamicsRegressor
from .equation_parameters import read_bounds, read_noise, read_start

_CAUSES = {
    Stop.OUT_OF_STEPS: "it ran out of steps. Raise max_iter, or start closer with theta0.",
    Stop.STALLED: (
        "no step improved the fit, though it is not at its best. The equation may not suit the "
        "data, or may not be smooth in theta. Check it, or try another theta0 or bounds."
    ),
}


class KnownEquationRegressor(BaseDynamicsRegressor):
    """A subclass stores these parameters beside the shared ones."""

    equation: Callable[..., Any]
    theta0: Any
    bounds: Any
    noise: Any

    _user_frame: ClassVar[int] = 6  # calls from a warning up to the user's own code

    def _depends_on_time(self) -> bool:
        return self._uses_time

    def _request(self, data: Sequences, diffusion_type: str) -> Request:
        """That of an equation whose states are the columns."""
        (start, names), has_controls = read_start(self.theta0), bool(self._schema.control_labels)
        if names is not None:
            check_names(self.equation, names, has_controls, "equation")
        self.theta_names_ = list(names or parameter_names(self.equation, len(start), has_controls))
        lower, upper = read_bounds(self.bounds, self.theta_names_)
        if (outside := (start < lower) | (start > upper)).any():
            i = outside.argmax()
            raise ValueError(
                f"theta0 starts {self.theta_names_[i]} at {start[i]:g}, outside its bounds "
                f"({lower[i]:g}, {upper[i]:g})."
            )
        count = np.isfinite(data.values[(data.position > 0) | self._knows_start()]).sum()
        if count <= len(start):
            raise ValueError(
                f"{len(start)} parameters cannot be estimated from {count} values. The first "
                "sample of each sequence only sets its start."
            )
        if names is None and self.theta_names_[0] != "theta0":
            names = tuple(self.theta_names_)
        labels, parameters = self._schema.style.labels, Parameters(start, lower, upper)
        shown, noise = np.arange(len(labels)), read_noise(self.noise, len(labels))
        return Request(
            self.equation, parameters, names, has_controls, labels, shown, noise, diffusion_type
        )

    def _keep(self, fit: Fit, uncertainty: Uncertainty) -> Fitted:
        """Set the fitted attributes, and warn of what makes them doubtful."""
        model, smoothed = uncertainty.model, fit.top.smoothed
        system, grid, moving = model.drift.system, smoothed.grid, model.layout["position"]
        at = (part[grid.rows] for part in (smoothed.mean, grid.times, grid.controls))
        self.theta_, self.n_iter_ = model.drift.theta.copy(), fit.n_iter
        self.converged_, self._uses_time = fit.stop is Stop.CONVERGED, system.uses_time
        diffusion = model.diffusion(*at).mean(0)[moving, moving]
        self.diffusion_ = system.units.states.covariance(diffusion) * system.units.rate
        flat = np.array(self.theta_names_)[uncertainty.flat]
        if len(flat):
            message = (
                f"The data do not determine {', '.join(flat)}: other values fit as well. Fix or "
                "merge parameters in the equation, or try another theta0."
            )
        elif not self.converged_:
            message = (
                f"{type(self).__name__} stopped after {fit.n_iter} iterations without converging: "
                f"{_CAUSES[fit.stop]}"
            )
        if len(flat) or not self.converged_:
            warnings.warn(
                message, ConvergenceWarning, stacklevel=self._user_frame + bool(self._angles)
            )
        return Fitted(model, system.units)
