"""Simulation and observation of a system whose equation is known."""

from __future__ import annotations

from abc import ABC, abstractmethod
from numbers import Integral, Real
from typing import ClassVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import check_scalar

from .._numerics.arrays import Array

Seed = int | np.random.Generator | np.random.RandomState | None

_STEPS_PER_DT = 10


class System(ABC):
    """A known Itô equation ``dx = f(x) dt + diag(g(x)) dW``, to draw data from.

    ``drift`` and ``diffusion`` have the shapes of the estimators' methods, so the two can be
    compared directly. Simulation shares no code with the estimators, which it is used to check.

    Attributes
    ----------
    names : tuple of str
        The states' names.
    dt : float
        A time between observations that resolves the dynamics at the default parameters.
    sigma : float
        The size of ``g``. Zero gives the ordinary differential equation.
    """

    names: ClassVar[tuple[str, ...]]
    dt: ClassVar[float] = 0.1
    sigma: float

    @abstractmethod
    def _rates(self, x: Array) -> list[Array]:
        """``f``, one entry per state, at ``x`` of shape (states, points)."""

    @abstractmethod
    def _starts(self, n: int, rng: np.random.Generator) -> Array:
        """Typical first states, of shape (n, states)."""

    def _spread(self, x: Array) -> Array | float:
        """``g`` at ``x`` of shape (states, points)."""
        return self.sigma

    def drift(self, x: ArrayLike) -> Array:
        """Evaluate the true drift.

        Parameters
        ----------
        x : array-like of shape (n_points, n_states), or (n_points,) for one state
            Where to evaluate it.

        Returns
        -------
        ndarray of shape (n_points, n_states)
        """
        return np.array(self._rates(self._points(x).T)).T

    def diffusion(self, x: ArrayLike) -> Array:
        """Evaluate the true diffusion, ``G Gᵀ``.

        Parameters
        ----------
        x : array-like of shape (n_points, n_states), or (n_points,) for one state
            Where to evaluate it.

        Returns
        -------
        ndarray of shape (n_points, n_states, n_states)
        """
        states = self._points(x).T
        spread = np.broadcast_to(self._spread(states), states.shape).T
        return spread[:, :, None] ** 2 * np.eye(len(states))

    def simulate(self, x0: ArrayLike, times: ArrayLike, *, random_state: Seed = None) -> Array:
        """Draw true paths, with no observation noise.

        Parameters
        ----------
        x0 : array-like of shape (n_paths, n_states)
            Each path's state at the first time.
        times : array-like of shape (n_times,) or (n_paths, n_times)
            Increasing times.
        random_state : int, Generator, RandomState or None, default=None
            Seeds the Brownian motion.

        Returns
        -------
        ndarray of shape (n_paths, n_times, n_states)
        """
        rng = np.random.default_rng(random_state)
        x = self._points(x0).T
        gaps = np.diff(np.atleast_2d(np.asarray(times, dtype=float)))
        if not (np.isfinite(gaps) & (gaps > 0)).all():
            raise ValueError("times must be finite and increase strictly.")
        path = [x]
        for gap in gaps.T:
            n_steps = int(np.ceil(_STEPS_PER_DT * gap.max() / self.dt))
            step = gap / n_steps
            for shock in np.sqrt(step) * rng.standard_normal((n_steps, *x.shape)):
                # Heun's rule for the drift alone: the noise stays Itô.
                rate = np.array(self._rates(x))
                euler = x + step * rate + self._spread(x) * shock
                x = euler + step / 2 * (np.array(self._rates(euler)) - rate)
            path.append(x)
        return np.array(path).transpose(2, 0, 1)

    def sample(
        self,
        n_sequences: int = 5,
        n_times: int = 100,
        *,
        dt: float | None = None,
        noise: float = 0.0,
        irregular: bool = False,
        missing: float = 0.0,
        random_state: Seed = None,
    ) -> list[pd.DataFrame]:
        """Draw observed sequences from random starts, ready for ``fit``.

        The hidden paths do not depend on ``noise`` or ``missing``: the same seed without them
        gives the true states.

        Parameters
        ----------
        n_sequences : int, default=5
            How many sequences.
        n_times : int, default=100
            Rows in each.
        dt : float, default=None
            Mean time between rows. By default the system's own ``dt``.
        noise : float, default=0.0
            Standard deviation of the Gaussian observation noise.
        irregular : bool, default=False
            Whether each gap is uniform between 0.25 and 1.75 times ``dt``.
        missing : float, default=0.0
            The chance that a value after the first row is NaN.
        random_state : int, Generator, RandomState or None, default=None
            Seeds everything.

        Returns
        -------
        list of DataFrame of shape (n_times, n_states)
            Indexed by time, which starts at zero.
        """
        dt = self.dt if dt is None else dt
        check_scalar(n_sequences, "n_sequences", Integral, min_val=1)
        check_scalar(n_times, "n_times", Integral, min_val=1)
        check_scalar(dt, "dt", Real, min_val=0, include_boundaries="neither")
        check_scalar(noise, "noise", Real, min_val=0)
        check_scalar(missing, "missing", Real, min_val=0, max_val=1)
        rng = np.random.default_rng(random_state)

        gaps = np.ones((n_sequences, n_times))
        if irregular:
            gaps = rng.uniform(0.25, 1.75, gaps.shape)
        times = dt * (gaps.cumsum(axis=1) - gaps[:, :1])
        values = self.simulate(self._starts(n_sequences, rng), times, random_state=rng)
        values += noise * rng.standard_normal(values.shape)
        later = values[:, 1:]
        later[rng.random(later.shape) < missing] = np.nan
        return [
            pd.DataFrame(rows, index=pd.Index(index, name="time"), columns=list(self.names))
            for index, rows in zip(times, values, strict=True)
        ]

    def _points(self, x: ArrayLike) -> Array:
        points = np.asarray(x, dtype=float)
        if points.ndim == 1 and len(self.names) == 1:
            return points[:, None]
        if points.ndim != 2 or points.shape[1] != len(self.names):
            raise ValueError(
                f"Expected states of shape (n, {len(self.names)}), got {points.shape}."
            )
        return points
