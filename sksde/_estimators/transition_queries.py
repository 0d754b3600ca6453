"""Questions about how the fitted system moves between its states: escapes and steady currents."""

from __future__ import annotations

from collections.abc import Callable
from numbers import Real
from typing import Any, cast

import numpy as np
from sklearn.utils import check_scalar

from .._numerics.arrays import Array
from .._prediction.circular import Circular
from .._prediction.landscape.entropy import MAX_STATES, entropy_production
from .._prediction.landscape.passage import passage_times
from .checks import check_count
from .landscape_queries import LandscapeQueries
from .limits import check_sample_size


class TransitionQueries(LandscapeQueries):
    """Each answer is that of a typical sequence."""

    def first_passage(
        self,
        x0: Any,
        region: Callable[[Array], Any],
        horizon: float,
        n_samples: int | None = None,
        *,
        t: Any = None,
        controls: Any = None,
        velocity: Any = None,
        random_state: Any = None,
    ) -> Array:
        """Sample the time that a path takes to reach a region.

        Each path has its own equation from the posterior. Crossings between the integrator's steps
        count, and no path is kept.

        Parameters
        ----------
        x0 : array-like of shape (n_states,) or (n_starts, n_states)
            Where the paths start.
        region : callable
            Takes an array whose last axis is the states, in the order of ``state_names_``, and
            returns whether each is in the region, as ``lambda x: x[..., 0] >= 1`` does.
        horizon : float
            How long to wait, in time units.
        n_samples : int, default=None
            The number of paths; by default ``n_paths``.
        t : time or array-like of shape (n_starts,), default=None
            When they start. Needed if the model depends on time, which then runs on.
        controls : array-like of shape (n_controls,) or (n_starts, n_controls), default=None
            The values at which to hold the controls. Needed if the model has any.
        velocity : array-like shaped like ``x0``, default=None
            The velocity at the start. Needed if the model is of order 2.
        random_state : int, RandomState or Generator, default=None
            By default the seed of the fit is used, so that calls repeat.

        Returns
        -------
        times : ndarray of shape (n_samples,) or (n_starts, n_samples)
            In time units since the start. Infinite where the horizon ends first.
        """
        starts = self._points(self._possible(x0, "x0"), t, controls, velocity)
        if not 0 < check_scalar(horizon, "horizon", Real) < np.inf:
            raise ValueError(f"horizon must be positive and finite, got {horizon!r}.")
        n_samples = check_count(self.n_paths if n_samples is None else n_samples, "n_samples")
        check_sample_size(n_samples, len(starts.x), 1)
        seed = self._seed_for(random_state)
        times = passage_times(self._equation, starts, _checked(region), horizon, n_samples, seed)
        return times if len(times) > 1 or np.ndim(x0) == 2 else times[0]

    def entropy_production(self, X: Any, return_std: bool = False, *, y: Any = None) -> Any:
        """How fast the system produces entropy in a steady state, in nats per unit of time.

        It is zero in equilibrium, and grows with the currents that circulate among the states.
        Observation noise adds nothing to it, and what the drift's errors add is taken off.

        Parameters
        ----------
        X : sequence or collection of sequences
            Data that show where the steady state lies, usually those of the fit. Any controls must
            keep one value.
        return_std : bool, default=False
            Whether to return the standard error too.
        y : array-like, default=None
            The observations, if the model was fitted with ``y``.

        Returns
        -------
        rate : float
        std : float
            Only with ``return_std``.
        """
        data, layout = self._read_states(X, y).data, self._equation.model.layout
        if layout.order == 2:
            raise ValueError(
                "The model is of order 2, and entropy_production is for systems without inertia. "
                "If this is one, fit with order=1."
            )
        if not self._is_autonomous():
            raise ValueError("The model depends on time, so it has no steady state.")
        if np.ptp(data.controls, axis=0).any():
            raise ValueError(
                "The controls change in X, so it shows no steady state. Pass rows in which they "
                "keep one value."
            )
        if layout.n_positions > MAX_STATES:
            raise ValueError(
                f"The model has {layout.n_positions} states, past the limit of {MAX_STATES} for "
                "entropy_production. Fit on fewer, such as principal components."
            )
        if self._angles:
            data = cast(Circular, self._model).unwrapped(data)
        rate, std = entropy_production(self._equation, data, self._seed)
        return (rate, std) if return_std else rate


def _checked(region: Any) -> Callable[[Array], Array]:
    example = "such as lambda x: x[..., 0] >= 1"
    if not callable(region):
        raise TypeError(f"region must be a function of the states, {example}; got {region!r}.")

    def holds(x: Array) -> Array:
        with np.errstate(all="ignore"):  # it is also asked far from the data
            inside = np.asarray(region(x.copy()))
        if inside.dtype != bool or inside.shape not in [(len(x),), (len(x), 1)]:
            raise ValueError(
                f"region must return True or False for each row of an array of states, {example}. "
                f"For shape {x.shape} it returned {inside.dtype} of shape {inside.shape}."
            )
        return inside.ravel()

    return holds
