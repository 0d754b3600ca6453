"""The parameters of a known equation, by approximate maximum likelihood."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Real
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy.special import ndtri
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from .._boundary.forecast import tails
from .._fitting.parametric.maximum_likelihood import fit_likelihood
from .._fitting.parametric.unblur import unblur
from .._fitting.parametric.uncertainty import assess
from .._numerics.arrays import Array
from .._numerics.sequences import Sequences
from .._prediction.fitted import Fitted
from .checks import check_choice, check_count, read_numbers
from .known_equation import KnownEquationRegressor


@dataclass(eq=False, repr=False)
class ParametricSDERegressor(KnownEquationRegressor):
    """Estimate theta in ``dx = f(t, x, theta) dt + G dW``, with error bars.

    The states are integrated out by a Laplace approximation, which is exact for a linear drift,
    and the likelihood is maximised from a start found by gradient matching. Time and memory are
    linear in the number of rows. A state that is never observed is a column of NaN.

    Read more in :doc:`/parametric`.

    Parameters
    ----------
    equation : callable
        The drift ``equation(t, x, theta)``, or ``equation(t, x, a, b, ...)``, in plain NumPy as
        for :func:`scipy.integrate.solve_ivp`. ``x`` has one entry per state column. With
        ``controls``, their current values follow as one last argument.
    theta0 : array-like of shape (n_parameters,) or dict
        A rough start. The keys of a dict name the parameters.
    bounds : (low, high), list of such pairs, dict or scipy.optimize.Bounds, default=None
        One pair for all parameters, or one for each. ``None`` leaves a side open.
    noise : float or array-like of shape (n_states,), default=None
        Standard deviation of the observation noise, if known. It is estimated where ``None``.
    diffusion_type : {"auto", "diag", "full", "scalar", "none"}, default="auto"
        The form of a constant ``G Gᵀ``. ``"none"`` is an ordinary differential equation.
        ``"auto"`` is ``diffusion_function`` if there is one, and otherwise ``"diag"``.
    diffusion_function : callable, default=None
        ``G`` in Itô's sense, with the same arguments as ``equation``, so its parameters are part
        of theta. It returns one value per state, or a matrix with one row per state.
    hidden_guess : float or array-like of shape (n_hidden,), default=None
        Rough first values of the states that are never observed. By default they are taken to
        be of the size of the observed ones.
    circular : dict, default=None
        ``{column: full turn}`` for the columns that are angles, such as ``{"heading": 360}``.
        The equation must be periodic in them (:doc:`/data`).
    max_iter : int, default=100
        The most steps on the likelihood.
    tol : float, default=1e-4
        Stop when a step promises less than this in log-likelihood.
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
    noise_ : ndarray of shape (n_states,)
        Standard deviation of the observation noise.
    n_iter_ : int
        Steps taken in theta.
    theta_std_ : ndarray of shape (n_parameters,)
        Standard errors: infinite for a parameter that the data do not determine.
    theta_covariance_ : ndarray of shape (n_parameters, n_parameters)
        The covariance behind them.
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

    _allows_hidden_states: ClassVar[bool] = True

    equation: Callable[..., Any]
    theta0: Any
    _: KW_ONLY
    bounds: Any = None
    noise: Any = None
    diffusion_type: str = "auto"
    diffusion_function: Callable[..., Any] | None = None
    hidden_guess: Any = None
    circular: Any = None
    max_iter: int = 100
    tol: float = 1e-4

    def confidence_intervals(self, level: float = 0.95) -> Array:
        """Normal intervals for theta, cut off at its bounds.

        Parameters
        ----------
        level : float, default=0.95
            The probability that an interval covers the truth.

        Returns
        -------
        intervals : ndarray of shape (n_parameters, 2)
            Lower and upper ends.
        """
        check_is_fitted(self)
        reach = ndtri(tails(check_scalar(level, "level", Real))[1]) * self.theta_std_
        return self._parameters.clip(np.array([self.theta_ - reach, self.theta_ + reach])).T

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """A table of theta, one row for each parameter.

        Parameters
        ----------
        level : float, default=0.95
            That of the intervals.

        Returns
        -------
        table : DataFrame
            With columns ``estimate``, ``std``, ``lower`` and ``upper``.
        """
        lower, upper = self.confidence_intervals(level).T
        columns = {"estimate": self.theta_, "std": self.theta_std_, "lower": lower, "upper": upper}
        return pd.DataFrame(columns, index=pd.Index(self.theta_names_, name="parameter"))

    def _fit_model(self, data: Sequences, seed: int, progress: Callable[[str], None]) -> Fitted:
        max_iter = check_count(self.max_iter, "max_iter")
        if not check_scalar(self.tol, "tol", Real) > 0:
            raise ValueError(f"tol must be positive; got {self.tol!r}.")
        self.diffusion_type_ = self._diffusion_type()
        problem = self._problem(
            data,
            self.diffusion_type_,
            diffusion_function=self.diffusion_function,
            hidden_guess=self._hidden_guess(data),
        )
        fit = fit_likelihood(problem, max_iter, self.tol, progress)
        corrected = unblur(fit.top, progress)
        if corrected is not None and fit.n_iter < max_iter:
            # The same bend that calls for the correction can stall the line search near the top.
            fit = replace(fit, converged=True)
        uncertainty = assess(fit.top, corrected or fit.top.dynamics, progress)
        self._parameters = problem.system.parameters
        self.theta_covariance_ = uncertainty.covariance
        self.theta_std_ = np.sqrt(np.diag(uncertainty.covariance))
        return self._keep(fit, uncertainty)

    def _diffusion_type(self) -> str:
        kinds = "auto", "diag", "full", "scalar", "none"
        kind = check_choice(self.diffusion_type, "diffusion_type", kinds)
        if self.diffusion_function is None:
            return "diag" if kind == "auto" else kind
        if kind != "auto":
            raise ValueError(f"Give diffusion_function or diffusion_type={kind!r}, not both.")
        return "function"

    def _hidden_guess(self, data: Sequences) -> Array | None:
        if self.hidden_guess is None:
            return None
        guess = read_numbers(self.hidden_guess, "hidden_guess")
        count = np.isnan(data.values).all(0).sum()
        if not count or guess.shape not in [(1,), (count,)] or not np.isfinite(guess).all():
            raise ValueError(
                f"hidden_guess needs one finite value for each column that is all NaN, and there "
                f"are {count}; got {self.hidden_guess!r}."
            )
        return np.broadcast_to(guess, count)
