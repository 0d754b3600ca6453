"""Gaussian-process ODE and SDE estimators."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import Any

from .gp_base import BaseGPRegressor


@dataclass(eq=False, repr=False)
class GPSDERegressor(BaseGPRegressor):
    """Learn ``dx = f(x, t, u) dt + G(x, t, u) dW`` from noisy sequences, with no basis to pick.

    The drift ``f`` and the log of the diffusion are Gaussian processes, and the equation is read
    in Itô's sense. The states are integrated out, so rows may be noisy, irregular and incomplete.
    Forecasts average this equation with a model of trend and seasons and one with hidden states.
    Every ``"auto"`` is settled from the data.

    Read more in :doc:`/series`, :doc:`/dynamics`, :doc:`/average` and :doc:`/mathematics`.

    Parameters
    ----------
    lengthscale : "auto", float or array-like of shape (n_states,), default="auto"
        How far a state must move for the drift to change, in standard deviations of the data.
    time_lengthscale : float or "auto", default=np.inf
        The same for time, in time units. With ``np.inf`` the dynamics do not depend on time.
    n_inducing : int or "auto", default="auto"
        The number of inducing points; fewer if they resolve the kernel to rounding error.
        ``"auto"`` adds points until what is left is too small to detect, up to 100 a kernel.
    diffusion_type : {"auto", "diag", "full", "scalar"}, default="auto"
        The form of ``G Gᵀ``. ``"scalar"`` is one level for all standardised states. ``"auto"``
        is ``"diag"`` unless the evidence is for correlations.
    diffusion_lengthscale : float or "auto", default="auto"
        Of the log of the diffusion. ``np.inf`` keeps the diffusion constant, as does ``"auto"``
        unless the evidence is that it varies.
    method : {"auto", "evidence", "paths", "map"}, default="auto"
        ``"evidence"`` fits one step at a time. ``"paths"`` then trains on simulated paths, which
        ``"auto"`` does only where held-out forecasts gain by it (:doc:`/paths`). ``"map"`` is the
        estimator of [1]_ (:doc:`/paper`).
    kernel : str, default="rbf"
        ``"rbf"``, ``"matern"``, ``"spectral_mixture"``, ``"divergence_free"`` or ``"curl_free"``.
    order : {"auto", 1, 2}, default="auto"
        With 2 the columns are positions, their velocities are hidden, and the drift is the
        acceleration.
    terms : "auto", None or list, default="auto"
        With ``"auto"``, sines, exponentials and saturating terms compete with the monomials and
        the kernel, and with ``None`` they do not. A list adds formulas of your own to them, such
        as ``["v * abs(v)", ("x / (K + x**2)", {"K": 2.0})]`` (:doc:`/laws`).
    circular : dict, default=None
        ``{column: full turn}`` for the columns that are angles, such as ``{"heading": 360}``.
        The drift and the diffusion are then periodic in them (:doc:`/data`).
    period : "auto", float, list of float or None, default="auto"
        The length of each season, in time units. ``"auto"`` takes the day, the week and the year
        from dates, or else a whole number of rows after which the data clearly repeat. The drift
        of the equation depends on the season only if one is given, and then on the first.
    candidates : "auto", str or list of str, default="auto"
        The models to average, of ``"equation"``, ``"trend"`` and ``"hidden"``. ``"auto"`` is all
        of them, or the equation alone if ``order``, ``method``, ``likelihood``, ``censoring``,
        ``events``, ``circular`` or a curl-free or divergence-free ``kernel`` is given.
    n_hidden : "auto" or int, default="auto"
        The number of hidden states that remember the columns and the controls, up to 64.
        ``"auto"`` has as many as forecast best, and none where the columns are the whole state.
        A number is always fitted, and then weighed like any candidate (:doc:`/hidden`).
    n_factors : "auto", int or None, default="auto"
        The number of states behind the columns, if they are fewer. ``"auto"`` looks for up to 10
        behind more than 12 columns. With None each column is a state.
    random_effects : "auto" or None, default="auto"
        ``"auto"`` gives each sequence a level and a tempo of its own, where three or more
        sequences show them to differ.
    time : str or int, default=None
        The column of times. By default the index, or else the row number times ``dt``.
    dt : float, default=None
        The time between rows, for data without times.
    time_unit : str, default="auto"
        The unit that dates are counted in: by default their frequency, or else days.
    controls : list of str or int, default=None
        Columns that are known inputs. Each value holds until the next row.
    n_context : int, default=1
        Leading rows of a sequence that :meth:`predict` may see.
    n_paths : int, default=200
        Simulated paths behind a forecast.
    n_jobs : int, default=None
        Workers for the candidates and for large forecasts, with the same result for any number.
        -1 is all processors.
    max_iter : int, default=100
        The most steps on the evidence, for each order that is tried. The work of all attempts
        is bounded in proportion to it. For ``"map"``, see :doc:`/paper`.
    tol : float, default=0.1
        Stop when a step promises less than this in log evidence, for each state.
    random_state : int, RandomState or Generator, default=None
        Seeds the forecasts, and the training on paths.
    verbose : int, default=0
        Whether to show a progress bar.

    Attributes
    ----------
    lengthscale_ : ndarray of shape (n_states,)
        The shortest in each state. Infinite for a column that is constant or follows from others.
    output_lengthscales_ : ndarray of shape (n_states, n_states)
        Row ``i`` has those of state ``i``'s drift. The rows differ if the evidence is for that,
        with up to six states.
    time_lengthscale_ : float
        In time units.
    diffusion_type_ : str
        The form used.
    diffusion_lengthscale_ : float
        Infinite if the diffusion is constant.
    method_ : str
        The method whose result was kept.
    candidate_weights_ : dict
        Each candidate's share of the forecasts.
    period_ : float, tuple of float or None
        The length of the season or of each, in time units. None if there is none.
    n_hidden_ : int
        The number of hidden states that ``smooth(X, states=True)`` returns beside the columns.
    n_factors_ : int
        The number of states behind the columns, without hidden ones.
    order_ : int
        1 or 2.
    random_effects_std_ : dict
        How much sequences differ, for the effects that were found. ``"level"`` has a standard
        deviation for each column, and ``"tempo"`` is that of the log of the pace.
    noise_ : ndarray of shape (n_states,)
        Standard deviation of the observation noise.
    n_inducing_ : int
        The number of inducing points.
    inducing_points_ : ndarray of shape (n_points, n_inputs)
        States, then velocities, controls and time where the model has them, in the data's units.
        The time is NaN for a point that holds at all times.
    inducing_values_ : ndarray of shape (n_points, n_states)
        The drift there.
    log_posterior_ : float
        Only with ``method="map"``.
    n_iter_ : int
        Steps taken.
    converged_ : bool
        Of the equation. False after a ``ConvergenceWarning``, and without one if the equation has
        no weight and its fit was cut short.

    See Also
    --------
    GPODERegressor : The same without diffusion.
    ParametricSDERegressor : For when the form of the equation is known.

    References
    ----------
    .. [1] C. Yildiz, M. Heinonen and H. Lähdesmäki, "A Nonparametric Spatio-temporal SDE Model",
       2018.

    Examples
    --------
    >>> from sksde import GPSDERegressor
    >>> from sksde.datasets import VanDerPol
    >>> trials = VanDerPol().sample(5, 200, noise=0.1, missing=0.2, random_state=0)
    >>> model = GPSDERegressor(random_state=0).fit(trials)
    >>> model.noise_.round(1)
    array([0.1, 0.1])
    >>> model.forecast(20, trials[0]).samples.shape
    (200, 20, 2)
    """

    _: KW_ONLY
    diffusion_type: str = "auto"
    diffusion_lengthscale: Any = "auto"

    _stochastic = True


class GPODERegressor(BaseGPRegressor):
    """Learn ``dx/dt = f(x, t, u)`` from noisy sequences, with no basis to choose.

    This is :class:`GPSDERegressor` without diffusion: paths differ only by what is unknown of
    their start and of the drift. Where no exact solution passes through the data, the fit allows
    itself some slack, and widens the intervals by what its forecasts then miss.

    Parameters
    ----------
    lengthscale, time_lengthscale, n_inducing, method, kernel, order, period, terms, random_effects
        The model, as for :class:`GPSDERegressor`.
    candidates, n_hidden, n_factors
        The same, but ``"auto"`` leaves out the trend, which is random.
    time, dt, time_unit, controls, circular
        How the data are read, as for :class:`GPSDERegressor`.
    n_context, n_paths, n_jobs, max_iter, tol, random_state, verbose
        As for :class:`GPSDERegressor`, whose attributes it has too, but those of the diffusion.

    Examples
    --------
    >>> import numpy as np
    >>> from sksde import GPODERegressor
    >>> t = np.linspace(0, 6, 60)
    >>> y = 1 / (1 + 30 * np.exp(-t)) + np.random.default_rng(0).normal(0, 0.002, 60)
    >>> GPODERegressor(random_state=0).fit(t[:, None], y).drift([0.5]).round(2)
    array([[0.25]])
    """

    _stochastic = False
