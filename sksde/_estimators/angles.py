"""The ``circular`` parameter, read against the data."""

from __future__ import annotations

import math
from numbers import Real
from typing import Any

import numpy as np

from .._numerics.angles import Angles
from .._numerics.arrays import Array
from .likelihoods import Likelihoods, as_mapping, position_of


def read_angles(circular: Any, likelihoods: Likelihoods, values: Array) -> Angles:
    turns, lows = {}, {}
    for column, turn in as_mapping(circular, "circular", "{column: full turn}").items():
        j = position_of(column, likelihoods.labels, "circular")
        if isinstance(turn, bool) or not isinstance(turn, Real) or not 0 < float(turn) < math.inf:
            raise ValueError(
                f"circular needs a positive full turn, such as 360 or 2 * np.pi; {column!r} has "
                f"{turn!r}."
            )
        if (name := likelihoods.names[j]) not in ("auto", "gaussian", "student_t"):
            raise ValueError(
                f"Column {column!r} is circular, so it cannot have likelihood={name!r}."
            )
        if np.isfinite(likelihoods.limits[j]).any():
            raise ValueError(f"Column {column!r} is circular, so it has no limits for censoring.")
        turns[j], lows[j] = float(turn), _low(values[~np.isnan(values[:, j]), j], float(turn))
    return Angles(turns, lows)


def _low(values: Array, turn: float) -> float:
    """Zero or minus half a turn, whichever range holds more; or the data's own if neither does."""
    held = [np.count_nonzero((low <= values) & (values <= low + turn)) for low in (0, -turn / 2)]
    if max(held) < 0.95 * len(values) and np.ptp(values) < turn:
        return float(values.min())
    return 0.0 if held[0] >= held[1] else -turn / 2
