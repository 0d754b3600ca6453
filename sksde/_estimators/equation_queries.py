"""Questions about the fitted equation itself."""

from __future__ import annotations

import warnings
from typing import Any, cast

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from .._boundary.arguments import per_point, read_controls, read_times
from .._numerics.arrays import Array
from .._prediction.equation import Equation, Points
from .._prediction.fitted import Fitted
from .._prediction.inspection import FixedPoint, fixed_points
from .._prediction.landscape.stationary import stationary_states
from .checks import check_count
from .fitting import SequenceEstimator
from .limits import check_sample_size


class EquationQueries(SequenceEstimator):
    """The drift and the diffusion at any states, and where they lead."""

    @property
    def _equation(self) -> Equation:
        check_is_fitted(self)
        return cast(Fitted, self._simulator).equation

    def drift(
        self,
        x: Any,
        t: Any = None,
        return_std: bool = False,
        *,
        controls: Any = None,
        velocity: Any = None,
    ) -> Any:
        """The Itô drift, in the data's units per unit of time.

        For a model of order 2 it is the acceleration.

        Parameters
        ----------
        x : array-like of shape (n, n_states)
            The states. Shape (n,) for a model with one state; (n_states,) for one point.
        t : time or array-like of shape (n,), default=None
            Dates, or numbers in time units. Needed if the model depends on time.
        return_std : bool, default=False
            Whether to return the posterior standard deviation too.
        controls : array-like of shape (n, n_controls), default=None
            Needed if the model has controls. One row stands for all.
        velocity : array-like of shape (n, n_states), default=None
            Needed if the model is of order 2. One row stands for all.

        Returns
        -------
        drift : ndarray of shape (n, n_states)
        std : ndarray of shape (n, n_states)
            Only with ``return_std``.
        """
        points = self._points(x, t, controls, velocity)
        drift = self._equation.drift(points)
        return (drift, self._equation.drift_std(points)) if return_std else drift

    def diffusion(
        self,
        x: Any,
        t: Any = None,
        return_std: bool = False,
        *,
        controls: Any = None,
        velocity: Any = None,
    ) -> Any:
        """``G Gᵀ``, the covariance of the random increments per unit of time.

        It is twice the physicist's diffusion coefficient. For a model of order 2 the increments
        are those of the velocity.

        Parameters
        ----------
        x, t, return_std, controls, velocity
            As for :meth:`drift`.

        Returns
        -------
        diffusion : ndarray of shape (n, n_states, n_states)
        std : ndarray of shape (n, n_states, n_states)
            Only with ``return_std``.
        """
        points = self._points(x, t, controls, velocity)
        diffusion = self._equation.diffusion(points)
        return (diffusion, self._equation.diffusion_std(points)) if return_std else diffusion

    def fixed_points(self, t: Any = None, *, controls: Any = None) -> list[FixedPoint]:
        """The states at which the drift is zero, with their stability.

        Newton's method looks for them from 256 starts, within the range of the training data
        and a tenth of it to each side.

        Parameters
        ----------
        t : time, default=None
            The time at which to freeze the drift. Needed if the model depends on time.
        controls : array-like of shape (n_controls,), default=None
            The values at which to hold the controls. Needed if the model has any.

        Returns
        -------
        points : list of FixedPoint
            In order of their states.
        """
        check_is_fitted(self)
        held = read_controls(controls, self._schema, 1)
        return fixed_points(self._equation, self._extent, self._times(t, 1), held, self._seed)

    def stationary_distribution(
        self, n_samples: int = 10_000, *, controls: Any = None, random_state: Any = None
    ) -> Array:
        """Draws of the states in the long run, without observation noise.

        Paths from starts spread over the training data, each with its own drift from the
        posterior, run for twice as long each time until they have forgotten where they started.
        If they never do, a ``ConvergenceWarning`` says so.

        Parameters
        ----------
        n_samples : int, default=10000
            The number of draws. They come from 1,024 paths, so are not all independent.
        controls : array-like of shape (n_controls,), default=None
            The values at which to hold the controls. Needed if the model has any.
        random_state : int, RandomState or Generator, default=None
            By default the seed of the fit is used, so that calls repeat.

        Returns
        -------
        states : ndarray of shape (n_samples, n_states)
        """
        check_is_fitted(self)
        if not self._is_autonomous():
            raise ValueError(
                "The model depends on time, so it has no stationary distribution. "
                "Use simulate for the distribution at given times."
            )
        check_sample_size(check_count(n_samples, "n_samples"), 1, len(self.state_names_))
        held, seed = read_controls(controls, self._schema, 1), self._seed_for(random_state)
        states, settled = stationary_states(self._equation, self._extent, held, n_samples, seed)
        if not settled:
            warnings.warn(
                "The paths did not settle: they keep spreading, or stay with the attractor that "
                "they started near. The model may have no single stationary distribution.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return states

    def _points(self, x: Any, t: Any, controls: Any, velocity: Any) -> Points:
        x = self._states(x, "x")
        n = len(x)
        return Points(
            x,
            self._times(t, n),
            read_controls(controls, self._schema, n),
            self._velocity(velocity, n),
        )

    def _times(self, t: Any, n: int) -> Array:
        if t is not None:
            return per_point(read_times(t, self._schema.clock, "t")[0], n, "t")
        if not self._is_autonomous():
            raise ValueError("The model depends on time, so it needs t.")
        return np.full(n, self._ends.times[0])
