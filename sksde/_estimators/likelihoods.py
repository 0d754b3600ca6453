"""The ``likelihood``, ``censoring`` and ``events`` parameters, read against the data."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._model.families import Counts, Family, Normal, StudentT
from .._numerics.arrays import Array
from .checks import check_choice, read_numbers

LIKELIHOODS = ("auto", "gaussian", "student_t", "lognormal", "poisson", "negative_binomial")


@dataclass(frozen=True)
class Likelihoods:
    """What the user asked of each column."""

    labels: Sequence[Hashable]
    names: list[str]
    limits: Array  # (columns, 2)

    @classmethod
    def of(cls, likelihood: Any, censoring: Any, labels: Sequence[Hashable]) -> Likelihoods:
        names, limits = ["auto"] * len(labels), np.tile([-np.inf, np.inf], (len(labels), 1))
        each = likelihood if isinstance(likelihood, Mapping) else dict.fromkeys(labels, likelihood)
        for column, name in each.items():
            names[position_of(column, labels, "likelihood")] = check_choice(
                name, "likelihood", LIKELIHOODS
            )
        for column, pair in as_mapping(censoring, "censoring", "{column: (low, high)}").items():
            j, given = position_of(column, labels, "censoring"), read_numbers(pair, "censoring")
            if given.shape != (2,) or given[0] >= given[1]:
                raise ValueError(
                    f"censoring needs (low, high) with low < high, and None for an open side; "
                    f"{column!r} has {pair!r}."
                )
            if names[j] not in ("auto", "gaussian", "lognormal"):
                raise ValueError(
                    f"censoring needs a 'gaussian' or 'lognormal' likelihood, and {column!r} has "
                    f"{names[j]!r}."
                )
            limits[j] = np.where(np.isnan(given), limits[j], given)
        return cls(labels, names, limits)

    @property
    def robust(self) -> Array:
        """The columns whose noise has a heavy tail, and whose family is left to the data."""
        return np.array(self.names) == "auto"

    @property
    def all_gaussian(self) -> bool:
        return set(self.names) == {"gaussian"}

    def families(self, *, log_counts: bool) -> dict[int, Family]:
        """Of the columns that were asked to be other than plainly Gaussian."""
        families: dict[int, Family] = {}
        for j, (name, (low, high)) in enumerate(zip(self.names, self.limits, strict=True)):
            if name in ("poisson", "negative_binomial"):
                families[j] = Counts(logarithmic=log_counts, has_noise=name != "poisson")
            elif name == "student_t":
                families[j] = StudentT()
            elif name == "lognormal" or np.isfinite([low, high]).any():
                families[j] = Normal(logarithmic=name == "lognormal", low=low, high=high)
        return families

    def check(self, values: Array) -> None:
        """Refuse values that their family cannot have."""
        for j, name in enumerate(self.names):
            if name == "lognormal":
                y, kind = values[:, j], "positive values. Give a detection limit as censoring"
                wrong = (y <= 0) & (self.limits[j, 0] <= 0)
            elif name in ("poisson", "negative_binomial"):
                y, kind = values[:, j], "counts: whole numbers from zero"
                wrong = (y < 0) | (np.abs(y - y.round()) > 1e-6)
            else:
                continue
            if wrong.any():
                raise ValueError(
                    f"Column {self.labels[j]!r} has the value {y[wrong][0]:g}, but "
                    f"likelihood={name!r} needs {kind}. Use NaN for what is missing."
                )


def event_columns(events: Any) -> list[Hashable] | None:
    return list(as_mapping(events, "events", "{column: state}")) or None


def event_targets(events: Any, states: Sequence[Hashable]) -> Array | None:
    """What a unit of each kind of event adds to the states, (kinds, states)."""
    if not events:
        return None
    return np.eye(len(states))[[position_of(state, states, "events") for state in events.values()]]


def position_of(key: Any, labels: Sequence[Hashable], parameter: str) -> int:
    """A label's place, or a place itself."""
    if isinstance(key, Hashable) and key in labels:
        return list(labels).index(key)
    if isinstance(key, int | np.integer) and 0 <= key < len(labels):
        return int(key)
    raise ValueError(f"{parameter} names {key!r}, which is not one of {list(labels)}.")


def as_mapping(value: Any, name: str, form: str) -> Mapping[Any, Any]:
    if value is not None and not isinstance(value, Mapping):
        raise TypeError(f"{name} must be a dict of the form {form}; got {value!r}.")
    return value or {}
