"""Questions about the fitted equation itself."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._boundary.arguments import per_point, read_controls, read_points, read_times
from .._numerics.arrays import Array
from .fitting import SequenceEstimator


class EquationQueries(SequenceEstimator):
    """The drift and the diffusion at any states."""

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
        drift = self._model.drift(*points)
        return (drift, self._model.drift_std(*points)) if return_std else drift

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
        diffusion = self._model.diffusion(*points)
        return (diffusion, self._model.diffusion_std(*points)) if return_std else diffusion

    def _points(
        self, x: Any, t: Any, controls: Any, velocity: Any
    ) -> tuple[Array, Array, Array, Array | None]:
        """The arguments of `Model.drift`."""
        x = self._states(x, "x")
        n = len(x)
        return (
            x,
            self._times(t, n),
            read_controls(controls, self._schema, n),
            self._velocity(velocity, n),
        )

    def _states(self, x: Any, name: str) -> Array:
        check_is_fitted(self)
        return read_points(x, self._schema.style.labels, self._schema.state_columns.named, name)

    def _times(self, t: Any, n: int) -> Array:
        if t is not None:
            return per_point(read_times(t, self._schema.clock, "t")[0], n, "t")
        if self._depends_on_time() or self._is_periodic():
            raise ValueError("The model depends on time, so it needs t.")
        return np.full(n, self._ends.times[0])

    def _velocity(self, velocity: Any, n: int) -> Array | None:
        if self._model.order == 1:
            if velocity is not None:
                raise ValueError("velocity= is given, but the model is of order 1, and has none.")
            return None
        if velocity is None:
            raise ValueError(
                "The model is of order 2, so its state includes a velocity. Pass velocity=, "
                "or fit with order=1."
            )
        if np.isscalar(velocity):
            velocity = np.full(len(self.state_names_), velocity)
        return per_point(self._states(velocity, "velocity"), n, "velocity")
