"""A fitted equation over the region that some data visit."""

from __future__ import annotations

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from .._estimators.reading import read_states, shows_states
from .._numerics.arrays import Array
from .._numerics.blocks import diagonal
from .._wrappers import last_step
from ..compose import TransformedStateRegressor


def equation_of(estimator: Any, X: Any, y: Any) -> tuple[Any, Any, Any]:
    """The estimator that holds the equation, and the data in its space."""
    estimator, X = last_step(estimator, X)
    if not isinstance(estimator, TransformedStateRegressor):
        return estimator, X, y
    read_states(estimator, X, y)  # to name any fault by the user's own columns
    transform = estimator.transformer_.transform
    X, y = (transform(X), None) if y is None else (X, transform(y))
    return equation_of(estimator.regressor_, X, y)


class Field:
    """Coordinates are the states, followed by their velocities if the model is of order 2."""

    def __init__(self, estimator: Any, X: Any, y: Any, t: Any, controls: Any) -> None:
        estimator, X, y = equation_of(estimator, X, y)
        batch = read_states(estimator, X, y)
        data = batch.data
        self.estimator, self.states = estimator, estimator.state_names_
        self.second_order = getattr(estimator, "order_", 1) == 2
        self.names, self.points = list(self.states), data.values
        if not shows_states(estimator):
            self.points = batch.labelled(self.names).read_back(
                estimator.smooth(X, y=y, states=True)
            )
        elif self.second_order or np.isnan(data.values).all(0).any():
            self.points = batch.read_back(estimator.smooth(X, y=y))
        if self.second_order:
            self.names += [f"velocity of {name}" for name in self.states]
            velocities = list(map(_slopes, data.split(self.points), data.split(data.times)))
            self.points = np.hstack([self.points, np.concatenate(velocities)])
        if controls is None and batch.coding.levels:
            controls = batch.coding.typical(data.controls)
        self.arguments = {"t": t, "controls": controls, "return_std": True}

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

    def through(self, coordinates: dict[int, Array]) -> Array:
        """Points at which other states stand at their median, and velocities at zero."""
        n, d = len(next(iter(coordinates.values()))), len(self.states)
        points = np.zeros((n, len(self.names)))
        points[:, :d] = np.nanmedian(self.points[:, :d], axis=0)
        for j, values in coordinates.items():
            points[:, j] = values
        return points

    def at(self, coordinates: dict[int, Array]) -> tuple[Array, Array, Array, Array]:
        """The drift, its spread, the diffusion's diagonal and its spread, `through` some points."""
        points, d = self.through(coordinates), len(self.states)
        x, velocity = points[:, :d], points[:, d:]
        arguments = {**self.arguments, "velocity": velocity if self.second_order else None}
        drift, drift_std = self.estimator.drift(x, **arguments)
        diffusion, diffusion_std = (
            diagonal(part) for part in self.estimator.diffusion(x, **arguments)
        )
        exact = np.zeros_like(velocity)  # positions follow their velocities without noise
        return (
            np.hstack([velocity, drift]),
            np.hstack([exact, drift_std]),
            np.hstack([exact, diffusion]),
            np.hstack([exact, diffusion_std]),
        )


def _slopes(x: Array, times: Array) -> Array:
    times, first, rows = np.unique(times, return_index=True, return_inverse=True)
    return np.gradient(x[first], times, axis=0)[rows] if len(times) > 1 else x * np.nan
