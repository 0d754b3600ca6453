"""The parameters of a known equation, by matching samples of slopes."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from .._fitting.parametric.problem import Problem
from .._fitting.parametric.uncertainty import assess
from .._fitting.progress import Progress
from .._numerics.sequences import Sequences
from .._prediction.fitted import Fitted
from .._published.slopes.critic import train_against_critic
from .._published.slopes.mmd import minimise_mmd
from .._published.slopes.slope_matching import Matcher, fit_by_matching
from .._published.slopes.time_kernels import TIME_KERNELS
from .checks import check_choice, check_count
from .known_equation import KnownEquationRegressor

MAX_VALUES, MAX_STATES, MAX_DRAWS = 20_000, 12, 1024


class SlopeMatchingRegressor(KnownEquationRegressor):
    """Every step of MaRS and AReS but the comparison of the samples."""

    kernel: str
    diffusion_type: str
    n_draws: int
    n_refinements: int
    max_iter: int

    @abstractmethod
    def _matcher(self, rng: np.random.Generator, progress: Progress) -> Matcher: ...

    def _fit_model(self, data: Sequences, seed: int, progress: Progress) -> Fitted:
        name = check_choice(self.kernel, "kernel", ("auto", *TIME_KERNELS))
        kernels = [kernel for kernel in TIME_KERNELS.values() if name in ("auto", kernel.name)]
        kind = check_choice(self.diffusion_type, "diffusion_type", ("full", "diag", "scalar"))
        check_scalar(self.n_draws, "n_draws", Integral, min_val=4, max_val=MAX_DRAWS)
        check_scalar(self.n_refinements, "n_refinements", Integral, min_val=0)
        check_count(self.max_iter, "max_iter")
        n_rows, n_states = data.values.shape
        if n_rows * n_states > MAX_VALUES or n_states > MAX_STATES:
            raise ValueError(
                f"{type(self).__name__} takes at most {MAX_VALUES:,} values of {MAX_STATES} "
                f"states; got {n_rows:,} rows of {n_states}. Use ParametricSDERegressor, which "
                "takes the same equation."
            )
        rng = np.random.default_rng(seed)
        matcher = self._matcher(rng, progress)
        with np.errstate(all="ignore"):
            problem = Problem.of(data, self._request(data, kind))
            fit, kernel = fit_by_matching(
                problem, kernels, matcher, self.n_draws, self.n_refinements, rng, progress
            )
            uncertainty = assess(fit)
        self.kernel_ = kernel.name
        return self._keep(fit, uncertainty)


@dataclass(eq=False, repr=False)
class MaRSRegressor(SlopeMatchingRegressor):
    """Estimate theta in ``dx = f(t, x, theta) dt + G dW`` by maximum mean discrepancy.

    A path is split into an Ornstein–Uhlenbeck process and a smooth Gaussian process, whose
    marginal likelihood gives ``G`` and the noise. The smooth part's slopes are sampled from the
    data and through the equation, and theta minimises the discrepancy between the two.

    Read more in :doc:`/parametric`.

    Parameters
    ----------
    equation, theta0, bounds, noise
        As for :class:`ParametricSDERegressor`. The states are the columns.
    kernel : {"auto", "rbf", "sigmoid"}, default="auto"
        The prior of the smooth part: ``"rbf"`` for oscillations, ``"sigmoid"`` for paths that
        settle or wander. ``"auto"`` takes the one under which the fitted equation is likelier.
    diffusion_type : {"full", "diag", "scalar"}, default="full"
        The form of the constant ``G Gᵀ``.
    n_draws : int, default=128
        Sampled paths of slopes, from the data and from the equation alike.
    n_refinements : int, default=2
        The most times that the smooth part's prior mean is set from the equation as fitted so
        far. 0 is the published mean of zero, which shrinks rates.
    max_iter : int, default=200
        The most steps of the optimiser on each linearisation of the equation in theta.
    time, dt, time_unit, controls, n_context, n_paths, n_jobs, verbose
        As for :class:`ParametricSDERegressor`.
    random_state : int, RandomState or Generator, default=None
        Seeds the samples and the forecasts.

    Attributes
    ----------
    theta_, theta_names_, noise_
        As for :class:`ParametricSDERegressor`.
    diffusion_ : ndarray of shape (n_states, n_states)
        ``G Gᵀ``, estimated without the equation.
    n_iter_ : int
        The most steps taken in theta on one linearisation.
    converged_ : bool
        Whether theta came to rest. If not, a ``ConvergenceWarning`` gives the cause.
    kernel_ : str
        The kernel used.

    See Also
    --------
    ParametricSDERegressor : Faster, with error bars, and for more kinds of model.

    References
    ----------
    G. Abbati, P. Wenk et al., "AReS and MaRS: Adversarial and MMD-Minimizing Regression for
    SDEs", ICML 2019.

    Examples
    --------
    >>> import numpy as np
    >>> from sksde import MaRSRegressor
    >>> t = np.linspace(0, 4, 40)
    >>> y = 5 * np.exp(-0.8 * t) + np.random.default_rng(0).normal(0, 0.02, 40)
    >>> def decay(t, x, rate):
    ...     return -rate * x
    >>> model = MaRSRegressor(decay, [1.0], random_state=0).fit(t[:, None], y)
    >>> model.theta_.round(1)
    array([0.8])
    """

    equation: Callable[..., Any]
    theta0: Any
    _: KW_ONLY
    bounds: Any = None
    noise: Any = None
    kernel: str = "auto"
    diffusion_type: str = "full"
    n_draws: int = 128
    n_refinements: int = 2
    max_iter: int = 200

    def _matcher(self, rng: np.random.Generator, progress: Progress) -> Matcher:
        return partial(minimise_mmd, max_iter=self.max_iter, progress=progress)


@dataclass(eq=False, repr=False)
class AReSRegressor(SlopeMatchingRegressor):
    """Estimate theta in ``dx = f(t, x, theta) dt + G dW`` against a Wasserstein critic.

    The samples of slopes are those of :class:`MaRSRegressor`. A neural network with clipped
    weights learns to tell the data's from the equation's, and theta moves to fool it.

    Read more in :doc:`/parametric`.

    Parameters
    ----------
    equation, theta0, bounds, noise, kernel, diffusion_type, n_draws, n_refinements
        The model and its samples, as for :class:`MaRSRegressor`.
    hidden_layer_sizes : tuple of int, default=(64, 64)
        The critic's ReLU layers.
    max_iter : int, default=400
        Rounds of five critic steps and one step in theta, on each linearisation of the equation
        in theta. All are run.
    time, dt, time_unit, controls, n_context, n_paths, n_jobs, random_state, verbose
        As for :class:`MaRSRegressor`.

    Attributes
    ----------
    theta_, theta_names_, diffusion_, noise_, n_iter_, converged_, kernel_
        As for :class:`MaRSRegressor`.

    See Also
    --------
    ParametricSDERegressor : Faster, with error bars, and for more kinds of model.

    References
    ----------
    G. Abbati, P. Wenk et al., "AReS and MaRS: Adversarial and MMD-Minimizing Regression for
    SDEs", ICML 2019.

    Examples
    --------
    >>> import numpy as np
    >>> from sksde import AReSRegressor
    >>> t = np.linspace(0, 4, 40)
    >>> y = 5 * np.exp(-0.8 * t) + np.random.default_rng(0).normal(0, 0.02, 40)
    >>> def decay(t, x, rate):
    ...     return -rate * x
    >>> model = AReSRegressor(decay, [1.0], random_state=0).fit(t[:, None], y)
    >>> model.theta_.round(1)
    array([0.8])
    """

    equation: Callable[..., Any]
    theta0: Any
    _: KW_ONLY
    bounds: Any = None
    noise: Any = None
    kernel: str = "auto"
    diffusion_type: str = "full"
    n_draws: int = 128
    n_refinements: int = 2
    hidden_layer_sizes: Any = (64, 64)
    max_iter: int = 400

    def _matcher(self, rng: np.random.Generator, progress: Progress) -> Matcher:
        sizes = [check_count(n, "hidden_layer_sizes") for n in np.ravel(self.hidden_layer_sizes)]
        return partial(
            train_against_critic,
            hidden_sizes=sizes,
            n_rounds=self.max_iter,
            rng=rng,
            progress=progress,
        )
