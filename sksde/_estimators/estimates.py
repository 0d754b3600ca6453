"""What a likelihood fit says of its parameters: intervals, criteria, and each sequence's own."""

from __future__ import annotations

import warnings
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_scalar
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted

from .._boundary.intervals import tails
from .._boundary.summary import Summary
from .._fitting.parametric.fit import Fit
from .._fitting.parametric.profile import Profile
from .._fitting.parametric.uncertainty import Uncertainty
from .._numerics.arrays import Array
from .checks import check_choice
from .known_equation import KnownEquationRegressor


class EstimateMethods(KnownEquationRegressor):
    n_jobs: int | None
    random_effects_std_: dict[str, float]

    def confidence_intervals(self, level: float = 0.95, *, method: str = "normal") -> Array:
        """Intervals for theta, cut off at its bounds.

        Parameters
        ----------
        level : float, default=0.95
            The probability that an interval covers the truth.
        method : {"normal", "profile"}, default="normal"
            ``"normal"`` is symmetric, from ``theta_std_``. ``"profile"`` has the values that a
            likelihood ratio test would not reject, and suits a weakly determined parameter. It
            fits again several times for each end, on ``n_jobs`` workers. An end that the data do
            not set is the parameter's bound.

        Returns
        -------
        intervals : ndarray of shape (n_parameters, 2)
            Lower and upper ends.
        """
        check_is_fitted(self)
        quantile, profile = ndtri(tails(check_scalar(level, "level", Real))[1]), self._profile
        if check_choice(method, "method", ("normal", "profile")) == "normal":
            reach = quantile * np.outer([-1, 1], self.theta_std_)
            return profile.objective.parameters.clip(self.theta_ + reach).T
        if profile.model.drift.correction is not None:
            raise ValueError("method='profile' cannot be used with correction=True.")
        jobs = [(i, side * quantile) for i in range(len(self.theta_)) for side in (-1, 1)]
        ends = np.reshape(
            Parallel(self.n_jobs)(delayed(profile.end)(*job) for job in jobs), (-1, 2)
        )
        if (lost := np.isnan(ends).any(1)).any():
            warnings.warn(
                f"The profile of {', '.join(np.array(self.theta_names_)[lost])} could not be "
                "followed to its end, which is NaN.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return ends

    def summary(self, level: float = 0.95, *, method: str = "normal") -> pd.DataFrame:
        """A table of theta, one row for each parameter, with the AIC and the BIC under it.

        Parameters
        ----------
        level, method
            As for :meth:`confidence_intervals`.

        Returns
        -------
        table : DataFrame
            With columns ``estimate``, ``std``, ``lower`` and ``upper``, and ``effect_std`` if there
            are random effects. Its ``attrs`` are ``log_likelihood``, ``aic`` and ``bic``.
        """
        lower, upper = self.confidence_intervals(level, method=method).T
        columns: dict[str, Any] = {
            "estimate": self.theta_, "std": self.theta_std_, "lower": lower, "upper": upper
        }  # fmt: skip
        if spreads := self.random_effects_std_:
            columns["effect_std"] = [spreads.get(name, 0.0) for name in self.theta_names_]
        table = Summary(columns, index=pd.Index(self.theta_names_, name="parameter"))
        table.attrs = {"log_likelihood": self.log_likelihood_, "aic": self.aic_, "bic": self.bic_}
        return table

    def _keep_estimates(self, fit: Fit, uncertainty: Uncertainty) -> None:
        self._profile = Profile.of(fit, uncertainty.covariance)
        self.theta_covariance_ = uncertainty.covariance + np.diag(
            np.where(uncertainty.flat, np.inf, 0)
        )
        self.theta_std_ = np.sqrt(np.diag(self.theta_covariance_))
        self.log_likelihood_, n_values = fit.top.of_data()
        self.aic_ = 2 * fit.n_unknowns - 2 * self.log_likelihood_
        self.bic_ = float(np.log(n_values)) * fit.n_unknowns - 2 * self.log_likelihood_
        model = uncertainty.model
        effects = model.drift.system.effects
        spreads = np.sqrt(model.start.variance[model.layout.n_moving :]) * effects.size
        names = [self.theta_names_[i] for i in effects.which]
        self.random_effects_std_ = dict(zip(names, spreads.tolist(), strict=True))
