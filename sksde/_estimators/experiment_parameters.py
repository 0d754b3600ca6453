"""How an experiment was run: its states, events and subjects, checked and read as arrays."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from .._model.known.parameters import Parameters
from .._model.statespace import Events
from .._numerics.arrays import Array
from .._numerics.sequences import Sequences
from .checks import read_numbers
from .equation_parameters import read_bounds
from .likelihoods import event_targets, position_of

Labels = Sequence[Hashable]


def names(given: Any, parameter: str) -> list[Hashable]:
    """One name, or a list of distinct ones."""
    if given is None:
        return []
    found = np.array([given] if isinstance(given, str) else given, object)
    if found.ndim != 1:
        raise TypeError(f"{parameter} must be a list of names; got {given!r}.")
    if repeated := [name for name in found if list(found).count(name) > 1]:
        raise ValueError(f"{parameter} has {repeated[0]!r} twice.")
    return list(found)


def shown_states(states: Labels, columns: Labels) -> Array:
    """The state that each column shows, by name."""
    if unknown := [column for column in columns if column not in states]:
        raise ValueError(
            f"Column {unknown[0]!r} is not one of the states {list(states)}. Name each column "
            "after the state that it shows, or give an observation_function."
        )
    return np.array([list(states).index(column) for column in columns])


def guess(given: Any, states: Labels, hidden: Array) -> Array:
    """A rough first value for each state, or NaN."""
    values = np.full(len(states), np.nan)
    if given is None:
        return values
    places, entries = np.flatnonzero(hidden), given
    if isinstance(given, Mapping):
        places = np.array([position_of(state, states, "hidden_guess") for state in given], int)
        entries = list(given.values())
    numbers, count = read_numbers(entries, "hidden_guess"), hidden.sum()
    fits = count and hidden[places].all() and numbers.shape in [(1,), places.shape]
    if not (fits and np.isfinite(numbers).all()):
        raise ValueError(
            "hidden_guess needs one finite value for each state that no column shows, or a dict of "
            f"some of them, and there are {count}; got {given!r}."
        )
    values[places] = numbers
    return values


def limits(bounds: Any, states: Labels) -> Array | None:
    if bounds is None:
        return None
    return np.array(read_bounds(bounds, states, "state_bounds", "states"))


def events(given: Any, accumulators: Any, states: Labels) -> Events | None:
    """The user's kinds, and then one that clears the accumulators."""
    added = event_targets(given, states)
    if not (closed := names(accumulators, "accumulators")):
        return None if added is None else Events.adding(added)
    added = np.vstack([*([] if added is None else added), np.zeros(len(states))])
    cleared = np.zeros(added.shape, bool)
    cleared[-1, [position_of(name, states, "accumulators") for name in closed]] = True
    return Events(added, cleared)


def random(given: Any, labels: list[str], parameters: Parameters, data: Sequences) -> Array:
    """The places of the parameters that differ between sequences."""
    places = [position_of(own, labels, "random_effects") for own in names(given, "random_effects")]
    if places and len(data) < 2:
        raise ValueError(
            "random_effects differ between sequences, and X has only one. Cut a table of subjects "
            "into sequences with split_sequences."
        )
    for i in places:
        if parameters.lower[i] == 0 == parameters.start[i]:
            raise ValueError(f"{labels[i]} is log-normal, so theta0 must start it above 0.")
    return np.unique(np.array(places, int))
