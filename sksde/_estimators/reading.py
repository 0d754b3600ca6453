"""The user's data as a fitted estimator reads it, for what goes around the estimators."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._boundary.batch import Batch
from .._numerics.angles import Angles
from .._numerics.arrays import Array


def read_states(estimator: Any, X: Any, y: Any = None) -> Batch:
    """Sequences sorted by time, in time units, with the columns in the order of the fit."""
    return estimator._read_states(X, y)


def column_names(estimator: Any) -> list[str]:
    """Of what is observed, which may not be the estimator's states."""
    return estimator._schema.state_names


def shows_states(estimator: Any) -> bool:
    """Whether the columns are the states of the estimator's equation."""
    return (
        getattr(estimator, "states", None)
        is getattr(estimator, "observation_function", None)
        is None
    )


def knows_start(estimator: Any) -> bool:
    """Whether it can forecast a sequence that has no values."""
    return estimator._knows_start()


def angles_of(estimator: Any) -> Angles:
    return estimator._angles


def unseen_values(estimator: Any, X: Any, y: Any = None) -> Array:
    """The values in the rows of `read_states`, with NaN for those that ``predict`` is shown."""
    data = read_states(estimator, X, y).data
    if y is not None:
        return data.values
    context = estimator._asking(X)[1](data).known.lengths
    return np.where((data.position >= context[data.owner])[:, None], data.values, np.nan)
