"""The user's ``initial_state``, as a function like the others."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..._numerics.arrays import Array
from .equation import Arguments, UserFunction
from .signature import signatures


@dataclass(frozen=True)
class InitialValues:
    """Gives the ``known`` states, and zero for the others."""

    given: Any
    labels: Sequence[Hashable]
    known: Array

    def __call__(self, t: Any, x: Array, *arguments: Any) -> list[Any]:
        entries = self.entries(*arguments)
        return [entry if known else 0.0 for entry, known in zip(entries, self.known, strict=True)]

    def entries(self, *arguments: Any) -> list[Any]:
        values, labels = self.given(*arguments) if callable(self.given) else self.given, self.labels
        if isinstance(values, Mapping) or (hasattr(values, "keys") and hasattr(values, "iloc")):
            if unknown := [key for key in dict(values) if key not in labels]:
                raise ValueError(
                    f"initial_state names {unknown[0]!r}, which is not one of {list(labels)}."
                )
            return [values.get(label) for label in labels]
        if len(labels) == 1 and not isinstance(values, list | tuple):
            values = [values[0] if np.ndim(values) > 1 else values]
        if not isinstance(values, list | tuple | np.ndarray) or len(values) != len(labels):
            raise ValueError(
                f"initial_state needs a value, or None, for each of the states {list(labels)}; "
                f"got {values!r}. A dict may name only some."
            )
        return list(values)


def initial_function(
    given: Any,
    labels: Sequence[Hashable],
    names: tuple[str, ...] | None,
    has_controls: bool,
    at: Arguments,
    hold: Callable[[Arguments], Arguments],
) -> tuple[UserFunction, Array]:
    """The function, and which states it gives."""
    values, errors = InitialValues(given, labels, np.ones(len(labels), bool)), []
    function = given if callable(given) else lambda: given
    for signature in signatures(function, len(at.theta), names, has_controls, n_leading=0):
        try:
            entries = values.entries(*signature.arguments(at.theta, at.u[:, 0]))
            first = np.array([np.asarray(entry, float).item() for entry in entries])
        except Exception as error:
            errors.append(error)
            continue
        if np.isinf(first).any() or np.isnan(first).all():
            raise ValueError(f"initial_state must give one or more finite values; got {entries}.")
        values = replace(values, known=~np.isnan(first))
        own = UserFunction.checked(values, names, at, "initial_state", hold=hold, ways=[signature])
        return own, values.known
    if str(errors[0]).startswith("initial_state"):
        raise errors[0]
    raise ValueError(
        "initial_state must be numbers, or a function of the parameters alone that gives them. "
        f"It raised {type(errors[0]).__name__}: {errors[0]}."
    ) from errors[0]
