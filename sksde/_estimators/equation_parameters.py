"""The ``theta0``, ``bounds`` and ``noise`` of a known equation, checked and read as arrays."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import Bounds

from .._numerics.arrays import Array
from .checks import read_numbers


def read_start(theta0: Any) -> tuple[Array, tuple[str, ...] | None]:
    names, values = None, theta0
    if isinstance(theta0, Mapping | pd.Series):
        names, values = tuple(map(str, dict(theta0))), list(dict(theta0).values())
    start = read_numbers(values, "theta0")
    if start.ndim != 1 or not len(start) or not np.isfinite(start).all():
        raise ValueError(f"theta0 must hold one finite number per parameter; got {theta0!r}.")
    return start, names


def read_bounds(
    bounds: Any, names: Sequence[Hashable], parameter: str = "bounds", of: str = "parameters"
) -> tuple[Array, Array]:
    pairs = (None, None) if bounds is None else bounds
    if isinstance(bounds, Bounds):
        pairs = np.squeeze(np.column_stack(np.broadcast_arrays(bounds.lb, bounds.ub)))
    elif isinstance(bounds, Mapping):
        if unknown := [name for name in bounds if name not in names]:
            raise ValueError(f"{parameter} names {unknown[0]!r}, but the {of} are {list(names)}.")
        pairs = [bounds.get(name, (None, None)) for name in names]
    table = read_numbers(pairs, parameter)
    if table.shape not in [(2,), (len(names), 2)]:
        raise ValueError(
            f"{parameter} must be one (low, high) pair, or one for each of the {len(names)} "
            f"{of}; got {bounds!r}."
        )
    table = np.where(np.isnan(table), [-np.inf, np.inf], table)
    lower, upper = np.broadcast_to(table, (len(names), 2)).T
    if (empty := lower >= upper).any():
        raise ValueError(
            f"{parameter} are (low, high) pairs with low < high, but {names[empty.argmax()]} has "
            f"({lower[empty][0]:g}, {upper[empty][0]:g}). Write a known constant into the equation."
        )
    return lower, upper


def read_noise(noise: Any, n_columns: int) -> Array:
    std = read_numbers(noise, "noise")
    if std.shape not in [(1,), (n_columns,)] or (std < 0).any() or np.isinf(std).any():
        raise ValueError(
            f"noise must be None, or a standard deviation for all {n_columns} columns or for each; "
            f"got {noise!r}."
        )
    return np.broadcast_to(std, n_columns)
