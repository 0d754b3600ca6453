"""The parameters, the fit and the methods that the two Gaussian-process estimators share."""

from __future__ import annotations

import warnings
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, cast

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._boundary.equations import Equations
from .._fitting.average import fit_average
from .._fitting.learned import reduction_of
from .._fitting.methods import Outcome
from .._fitting.progress import Progress
from .._fitting.trend import fit_trend
from .._model.support import Support
from .._numerics.sequences import Sequences
from .._prediction.predictive import Moments, Predictive, Simulator
from .base import BaseDynamicsRegressor
from .gp_attributes import fitted_attributes, periods_of
from .gp_candidates import read_n_factors, read_request
from .gp_equations import Law, read_terms
from .gp_parameters import read_settings
from .gp_parametric import parametric_arguments
from .limits import check_n_variables
from .parametric import ParametricSDERegressor


@dataclass(eq=False, repr=False)
class BaseGPRegressor(BaseDynamicsRegressor):
    """A subclass says whether it is ``_stochastic``."""

    lengthscale: Any = "auto"
    _: KW_ONLY
    time_lengthscale: float | str = np.inf
    n_inducing: int | str = "auto"
    method: str = "auto"
    kernel: str = "rbf"
    order: int | str = "auto"
    period: Any = "auto"
    terms: Any = "auto"
    candidates: Any = "auto"
    n_hidden: int | str = "auto"
    n_factors: int | str | None = "auto"
    likelihood: Any = "auto"
    censoring: Any = None
    events: Any = None
    circular: Any = None
    random_effects: Any = "auto"
    max_iter: int = 100
    tol: float = 0.1

    _stochastic: ClassVar[bool]
    _max_states: ClassVar[float] = 5000

    @property
    def _simulator(self) -> Simulator:
        if self._described is None:
            raise ValueError("There is no equation, since candidates= leaves 'equation' out.")
        return cast(Simulator, self._described)

    def _depends_on_time(self) -> bool:
        return self._described is not None and self._equation.model.drift.inputs.timed

    def _is_periodic(self) -> bool:
        return self._described is not None and bool(self._equation.model.drift.inputs.frequency)

    def _fit_model(self, data: Sequences, seed: int, progress: Progress) -> Predictive:
        parameters = self.get_params(deep=False)
        names = [*self.state_names_, *self.control_names_]
        terms = read_terms(self.terms, names, data, self.order)
        settings = read_settings(
            parameters, self._likelihoods, self._stochastic, self.dt_, terms, self._angles
        )
        request = read_request(parameters, settings, self._schema.clock, data)
        reduction = reduction_of(data, settings, read_n_factors(parameters, settings, data))
        self.n_factors_ = len(reduction.scale.kept) if reduction else data.values.shape[1]
        check_n_variables(self.n_factors_)
        average = fit_average(data, request, reduction, seed, progress)
        self._described, self._trend = average.simulator, None if reduction else average.trend
        self._periods = request.periods
        self.candidate_weights_ = average.weights
        self.n_hidden_ = average.hidden.n_hidden if average.hidden else 0
        self._hidden = average.hidden, reduction
        self.period_ = periods_of(average, settings.period)
        self._curl_free = self.kernel == "curl_free"
        self._found: Law | None = None
        if outcome := average.described:
            self._describe_equation(outcome, warn=not average.rough)
            if fit := outcome.evidence:
                with suppress(np.linalg.LinAlgError):  # the forecasts do not need the formulas
                    self._found = Law.of(fit, outcome.model, outcome.units, names, terms or ())
        return average.model(Support.of(data.values))

    def _describe_equation(self, outcome: Outcome, *, warn: bool) -> None:
        if warn and not outcome.converged and self.candidate_weights_["equation"]:
            warnings.warn(
                f"{type(self).__name__} did not converge; the best model so far is kept. "
                + (
                    "Raise max_iter or tol."
                    if outcome.n_iter >= self.max_iter
                    else "The data may have only a few levels, or need a longer lengthscale or a "
                    "larger max_iter."
                ),
                ConvergenceWarning,
                stacklevel=6,
            )
        self.__dict__.update(fitted_attributes(outcome, self._stochastic))

    def _smooth_states(self, data: Sequences) -> tuple[list[Hashable], Moments]:
        (labels, shown), (hidden, reduction) = super()._smooth_states(data), self._hidden
        if hidden is None:
            return labels, shown
        unseen = hidden.smooth_hidden(reduction.variables(data) if reduction else data)
        names = [f"hidden {i + 1}" for i in range(self.n_hidden_)]
        return [*labels, *names], Moments(*map(np.hstack, zip(shown, unseen, strict=True)))

    def decompose(self, X: Any, y: Any = None) -> dict[str, Any]:
        """Split each column into a trend, seasons, the effect of the controls, and the rest.

        These are the parts of the trend candidate, whatever its weight, and they add up to ``X``.
        Where seasons multiply the trend, each part is what it adds to those before it.

        Parameters
        ----------
        X : sequence or collection of sequences
            In the form given to :meth:`fit`.
        y : array-like, default=None
            The observations, if the model was fitted with ``y``.

        Returns
        -------
        parts : dict
            Each like ``X``, or like ``y``: ``"trend"``, one such as ``"season 12"`` for each
            period, ``"controls"`` if there are any, and ``"rest"``.
        """
        batch = self._read_states(X, y)
        model = self._trend or fit_trend(batch.data, self._periods)
        trend, seasons, controls, rest = model.components(batch.data)
        parts = {"trend": trend}
        parts |= {f"season {p:.6g}": own for p, own in zip(model.periods, seasons, strict=True)}
        parts |= {"controls": controls} if self.control_names_ else {}
        return {name: batch.write(part) for name, part in (parts | {"rest": rest}).items()}

    @property
    def _law(self) -> Law:
        if self._equation and self._found is None:
            raise ValueError(
                "method='map' has no polynomial terms. Fit with method='auto'."
                if self.method == "map"
                else "The terms cannot be told apart: on these data they are nearly collinear."
            )
        return cast(Law, self._found)

    def equations(self) -> Equations:
        """The terms of the drift and of the diffusion, in the data's names and units.

        Beside the kernel the drift holds monomials, harmonics of the season, and named terms such
        as sines and saturations. These are the ones that the evidence keeps: see :doc:`/laws`.

        Returns
        -------
        equations : Equations
            Print it to see the terms with their standard errors, and the share of the drift that
            they leave to the kernel.
        """
        return replace(self._law.equations(), weight=self.candidate_weights_["equation"])

    def to_parametric(self, **parameters: Any) -> ParametricSDERegressor:
        """The terms of :meth:`equations` as a known equation, without the kernel.

        Its theta is every coefficient and constant, starting from the values found here. It reads
        data as this estimator does, and needs their columns in the same order.

        Parameters
        ----------
        **parameters
            Any other parameters of :class:`ParametricSDERegressor`.

        Returns
        -------
        estimator : ParametricSDERegressor
            Not yet fitted.
        """
        estimator = ParametricSDERegressor(**parametric_arguments(self._law))
        if not estimator.theta0:
            raise ValueError("The drift has no terms, so there are no parameters to estimate.")
        own = {"max_iter", "tol", "diffusion_type", "random_effects"}  # which mean something else
        shared = self.get_params().keys() & estimator.get_params().keys() - own
        return estimator.set_params(**{name: getattr(self, name) for name in shared} | parameters)
