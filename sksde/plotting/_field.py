"""A fitted equation over the region that some data visit."""

from __future__ import annotations

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from .._numerics.arrays import Array
from .._wrappers import last_step
from ..compose import TransformedStateRegressor


def equation_of(estimator: Any, X: Any, y: Any) -> tuple[Any, Any, Any]:
    """The estimator that holds the equation, and the data in its space."""
    estimator, X = last_step(estimator, X)
    if isinstance(estimator, TransformedStateRegressor):
        return equation_of(*estimator._inner(X, y))
    return estimator, X, y


class Field:
    """Coordinates are the states, followed by their velocities if the model is of order 2."""

    def __init__(self, estimator: Any, X: Any, y: Any, t: Any, controls: Any) -> None:
        estimator, X, y = equation_of(estimator, X, y)
        data = estimator._read_states(X, y).data
        self.estimator, self.states = estimator, estimator.state_names_
        self.second_order = estimator._model.order == 2
        self.names, self.points = list(self.states), data.values
        if self.second_order or np.isnan(data.values).all(0).any():
            self.points = estimator._model.smooth(data)[0]
        if self.second_order:
            self.names += [f"velocity of {name}" for name in self.states]
            velocities = [
                np.gradient(x, times, axis=0) if len(x) > 1 else np.full_like(x, np.nan)
                for x, times in zip(data.split(self.points), data.split(data.times), strict=True)
            ]
            self.points = np.hstack([self.points, np.concatenate(velocities)])
        if controls is None and data.controls.size:
            controls = np.median(data.controls, axis=0, keepdims=True)
        self._arguments = {"t": t, "controls": controls, "return_std": True}

    def span(self, j: int, n_grid: int) -> Array:
        """A grid a little wider than the data along coordinate ``j``."""
        check_scalar(n_grid, "n_grid", Integral, min_val=2)
        low, high = np.nanmin(self.points[:, j]), np.nanmax(self.points[:, j])
        if not high > low:
            raise ValueError(f"{self.names[j]!r} does not vary in X, so there is nothing to draw.")
        margin = 0.08 * (high - low)
        # An equation for positive states may be undefined below zero.
        below = min(margin, low / 2) if low >= 0 else margin
        return np.linspace(low - below, high + margin, n_grid)

    def at(self, coordinates: dict[int, Array]) -> tuple[Array, Array, Array, Array]:
        """The drift, its spread, the diffusion's diagonal and its spread, one column a coordinate.

        States that are not given stand at their median, and velocities at zero.
        """
        n, d = len(next(iter(coordinates.values()))), len(self.states)
        points = np.zeros((n, len(self.names)))
        points[:, :d] = np.nanmedian(self.points[:, :d], axis=0)
        for j, values in coordinates.items():
            points[:, j] = values
        x, velocity = points[:, :d], points[:, d:]
        arguments = {**self._arguments, "velocity": velocity if self.second_order else None}
        drift, drift_std = self.estimator.drift(x, **arguments)
        diffusion, diffusion_std = (
            np.einsum("nii->ni", part) for part in self.estimator.diffusion(x, **arguments)
        )
        exact = np.zeros_like(velocity)  # positions follow their velocities without noise
        return (
            np.hstack([velocity, drift]),
            np.hstack([exact, drift_std]),
            np.hstack([exact, diffusion]),
            np.hstack([exact, diffusion_std]),
        )
