"""Checks of single parameters, which several estimators share."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from .._numerics.arrays import Array


def check_count(value: Any, name: str) -> int:
    return int(check_scalar(value, name, Integral, min_val=1))


def check_choice(value: Any, name: str, choices: Sequence[str | int]) -> Any:
    if not isinstance(value, str | Integral) or isinstance(value, bool) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")
    return value


def read_numbers(value: Any, name: str) -> Array:
    try:
        return np.array(value, dtype=float, ndmin=1)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers; got {value!r}.") from error


def is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"
