"""The parameters of a known equation, by approximate maximum likelihood."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Real
from typing import Any, cast

import numpy as np
from sklearn.utils import check_scalar

from .._fitting.parametric.correction import MAX_STATES, MAX_VALUES, fit_corrected
from .._fitting.parametric.fit import fit_likelihood
from .._fitting.parametric.problem import Problem
from .._fitting.parametric.uncertainty import assess
from .._fitting.progress import Progress
from .._model.known.parts import KnownModel
from .._numerics.sequences import Sequences
from .._prediction.fitted import Fitted
from .checks import check_choice, check_count
from .estimates import EstimateMethods
from .experiment import ExperimentMethods


@dataclass(eq=False, repr=False)
class ParametricSDERegressor(ExperimentMethods, EstimateMethods):
    """Estimate theta in ``dx = f(t, x, theta) dt + G dW``, with error bars.

    The states are integrated out by a Laplace approximation, which is exact for a linear drift,
    and the likelihood is maximised from a start found by gradient matching. Time and memory are
    linear in the number of rows.

    Read more in :doc:`/parametric` and :doc:`/experiments`.

    Parameters
    ----------
    equation : callable
        The drift ``equation(t, x, theta)``, or ``equation(t, x, a, b, ...)``, in plain NumPy as
        for :func:`scipy.integrate.solve_ivp`. ``x`` has one entry per state. With
        ``controls``, their current values follow as one last argument.
    theta0 : array-like of shape (n_parameters,) or dict
        A rough start. The keys of a dict name the parameters.
    bounds : (low, high), list of such pairs, dict or scipy.optimize.Bounds, default=None
        One pair for all parameters, or one for each. ``None`` leaves a side open.
    noise : float or array-like of shape (n_columns,), default=None
        Standard deviation of the observation noise, if known. It is estimated where ``None``.
    diffusion_type : {"auto", "diag", "full", "scalar", "none"}, default="auto"
        The form of a constant ``G Gᵀ``. ``"none"`` is an ordinary differential equation.
        ``"auto"`` is ``diffusion_function`` if there is one, and otherwise ``"diag"``.
    diffusion_function : callable, default=None
        ``G`` in Itô's sense, with the same arguments as ``equation``, so its parameters are part
        of theta. It returns one value per state, or a matrix with one row per state.
    hidden_guess : float, array-like of shape (n_hidden,) or dict, default=None
        Rough first values of the states that no column shows. By default they are taken to be of
        the size of the columns.
    states : list of str, default=None
        The states' names, if they are not the columns. Without an ``observation_function`` each
        column shows the state of its name.
    observation_function : callable, default=None
        The mean of each column, with the same arguments as ``equation``.
    likelihood : str or dict, default="auto"
        How values scatter around their mean: ``"gaussian"``, ``"student_t"``, ``"lognormal"``,
        ``"poisson"`` or ``"negative_binomial"``, or a dict of those by column. ``"auto"`` is
        Gaussian with rare gross errors and jumps, or negative binomial for whole numbers that it
        suits better.
    censoring : dict, default=None
        ``{column: (low, high)}``. A value at a limit means "at or past it". ``None`` leaves a
        side open.
    initial_state : list, dict or callable, default=None
        The states at each sequence's first row: one value or ``None`` for each, a dict of those
        that are known, or a function of the parameters that returns either.
    state_bounds : (low, high), list of such pairs or dict, default=None
        As ``bounds``, for the states. No function is called outside them, and paths are reflected
        at them.
    events : dict, default=None
        ``{column: state}``. The column's value, such as a dose, is added to the state just after
        that row is observed. NaN is none.
    accumulators : list of str, default=None
        States that return to zero after each row, such as new cases or a camera's exposure.
    random_effects : list of str, default=None
        The parameters that differ between sequences. Each is log-normal if it is bounded below
        by 0, and otherwise normal. Theta then holds the population's median.
    correction : bool, default=False
        Whether to add a Gaussian process to the drift, for what the equation misses.
    circular : dict, default=None
        ``{column: full turn}`` for the columns that are angles, such as ``{"heading": 360}``.
        The equation must be periodic in them (:doc:`/data`).
    max_iter : int, default=100
        The most steps on the likelihood.
    tol : float, default=1e-4
        Stop when a step promises less than this in log-likelihood; with ``correction``, than
        0.05 if that is more.
    time : str or int, default=None
        The column of times. By default the index, or else the row number times ``dt``.
    dt : float, default=None
        The time between rows, for data without times.
    time_unit : str, default="auto"
        The unit that dates are counted in, and so that of ``t`` and of every rate in theta.
    controls : list of str or int, default=None
        Columns that are known inputs. Each value holds until the next row.
    n_context : int, default=1
        Leading rows of a sequence that :meth:`predict` may see.
    n_paths : int, default=200
        Simulated paths behind a forecast.
    n_jobs : int, default=None
        Workers for profile likelihood intervals and large forecasts. -1 is all processors.
    random_state : int, RandomState or Generator, default=None
        Seeds the forecasts; the fit is not random.
    verbose : int, default=0
        Whether to show a progress bar.

    Attributes
    ----------
    theta_ : ndarray of shape (n_parameters,)
        The estimate, in the units of the data.
    theta_names_ : list of str
        From ``theta0``, else from the equation's arguments, else ``"theta0"``, ``"theta1"``, ...
    diffusion_ : ndarray of shape (n_states, n_states)
        ``G Gᵀ``, averaged over the data if it depends on the state.
    noise_ : ndarray of shape (n_columns,)
        Standard deviation of the observation noise: of the logarithm if it is log-normal. For
        counts of mean ``m`` the variance is ``m + (noise_ * m)**2``.
    n_iter_ : int
        Steps taken on the likelihood, after a rough fit.
    converged_ : bool
        Whether they reached its top. If not, a ``ConvergenceWarning`` gives the cause.
    theta_std_ : ndarray of shape (n_parameters,)
        Standard errors: infinite for a parameter that the data do not determine.
    theta_covariance_ : ndarray of shape (n_parameters, n_parameters)
        The covariance behind them.
    random_effects_std_ : dict
        By name, the standard deviation of each random parameter between sequences, or of its
        logarithm.
    sequence_theta_ : ndarray of shape (n_sequences, n_parameters)
        Each training sequence's most likely parameters.
    log_likelihood_, aic_, bic_ : float
        Of the training data, and Akaike's and Schwarz's criteria. Lower criteria are better.
    diffusion_type_ : str
        The form used: ``"function"`` for a ``diffusion_function``.

    See Also
    --------
    GPSDERegressor : For when the form of the equation is unknown.
    MaRSRegressor, AReSRegressor : Estimates from sampled slopes.

    Examples
    --------
    >>> import numpy as np
    >>> from sksde import ParametricSDERegressor
    >>> t = np.linspace(0, 4, 40)
    >>> y = 5 * np.exp(-0.8 * t) + np.random.default_rng(0).normal(0, 0.02, 40)
    >>> def decay(t, x, rate):
    ...     return -rate * x
    >>> model = ParametricSDERegressor(decay, [1.0], random_state=0).fit(t[:, None], y)
    >>> model.theta_.round(1)
    array([0.8])
    """

    equation: Callable[..., Any]
    theta0: Any
    _: KW_ONLY
    bounds: Any = None
    noise: Any = None
    diffusion_type: str = "auto"
    diffusion_function: Callable[..., Any] | None = None
    hidden_guess: Any = None
    states: Any = None
    observation_function: Callable[..., Any] | None = None
    likelihood: Any = "auto"
    censoring: Any = None
    initial_state: Any = None
    state_bounds: Any = None
    events: Any = None
    accumulators: Any = None
    random_effects: Any = None
    correction: bool = False
    circular: Any = None
    max_iter: int = 100
    tol: float = 1e-4

    def drift_correction(
        self, x: Any, t: Any = None, return_std: bool = False, *, controls: Any = None
    ) -> Any:
        """What the fitted equation misses: :meth:`drift` less the equation at ``theta_``.

        Parameters
        ----------
        x, t, controls
            As for :meth:`drift`.
        return_std : bool, default=False
            Whether to return the posterior standard deviation too, which is that of the drift.

        Returns
        -------
        correction : ndarray of shape (n, n_states)
        std : ndarray of shape (n, n_states)
            Only with ``return_std``.
        """
        whole, points = self._equation, self._points(x, t, controls, None)
        if (correction := cast(KnownModel, whole.model).drift.correction) is None:
            raise ValueError("The model was fitted without a correction. Use correction=True.")
        own = replace(whole, model=replace(whole.model, drift=correction.drift)).drift(points)
        return (own, whole.drift_std(points)) if return_std else own

    def _fit_model(self, data: Sequences, seed: int, progress: Progress) -> Fitted:
        max_iter = check_count(self.max_iter, "max_iter")
        if not check_scalar(self.tol, "tol", Real) > 0:
            raise ValueError(f"tol must be positive; got {self.tol!r}.")
        self.diffusion_type_ = kind = self._diffusion_type()
        request = self._experiment(data, "none" if kind == "function" else kind)
        request, fit_to = (
            replace(request, diffusion_function=self.diffusion_function),
            fit_likelihood,
        )
        if check_scalar(self.correction, "correction", (bool, np.bool_)):
            n_rows, n_states, fit_to = len(data.times), len(request.labels), fit_corrected
            if n_states > MAX_STATES or n_rows * n_states**2 > MAX_VALUES:
                raise ValueError(
                    f"correction=True takes at most {MAX_STATES} states, and {MAX_VALUES:,} rows "
                    f"over the square of their number; got {n_rows:,} rows of {n_states}."
                )
        with np.errstate(all="ignore"):
            fit = fit_to(Problem.of(data, request), max_iter, self.tol, progress)
            uncertainty = assess(fit)
        self._keep_estimates(fit, uncertainty)
        self._keep_states(fit)
        return self._keep(fit, uncertainty)

    def _diffusion_type(self) -> str:
        kinds = "auto", "diag", "full", "scalar", "none"
        kind = check_choice(self.diffusion_type, "diffusion_type", kinds)
        if self.diffusion_function is None:
            return "diag" if kind == "auto" else kind
        if kind != "auto":
            raise ValueError(f"Give diffusion_function or diffusion_type={kind!r}, not both.")
        return "function"
