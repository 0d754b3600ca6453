"""How a user's function takes the parameters and the controls."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..._numerics.arrays import Array

_TIMES = "t", "time"


class NamedArray(np.ndarray):
    """A parameter vector that is read by name as well as by position."""

    names: tuple[str, ...] = ()

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            key = {name: i for i, name in enumerate(self.names)}[key]
        return self.view(np.ndarray)[key]

    def keys(self) -> tuple[str, ...]:
        return self.names

    def values(self) -> Array:
        return self.view(np.ndarray)


@dataclass(frozen=True)
class Signature:
    names: tuple[str, ...] | None  # of the parameters, if they have any
    spread: tuple[int, ...] | None  # the parameters to pass as separate arguments, if not whole
    has_controls: bool

    def arguments(self, theta: Array, u: Array) -> list[Any]:
        """Those after ``t`` and ``x``. They are copies, because some functions work in place."""
        controls = [u.copy()] if self.has_controls else []
        if self.spread is not None:
            return [*theta.take(self.spread, 0), *controls] if self.spread else controls
        theta = theta.copy()
        if self.names is not None:
            theta = named = theta.view(NamedArray)
            named.names = self.names
        return [theta, *controls]


class _Declared(NamedTuple):
    """A function's positional arguments."""

    names: list[str]
    n_required: int
    is_open: bool  # whether it takes any number more

    @classmethod
    def of(cls, function: Callable[..., Any]) -> _Declared:
        try:
            every = list(inspect.signature(function).parameters.values())
        except (TypeError, ValueError):
            return cls([], 0, True)
        own = [p for p in every if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
        is_open = any(p.kind == p.VAR_POSITIONAL for p in every)
        return cls([p.name for p in own], sum(p.default is p.empty for p in own), is_open)

    def between(self, n_leading: int, has_controls: bool) -> _Declared:
        names = self.names[n_leading : len(self.names) - (has_controls and not self.is_open)]
        return _Declared(names, self.n_required - n_leading - has_controls, self.is_open)


def signatures(
    function: Callable[..., Any],
    size: int,
    names: tuple[str, ...] | None,
    has_controls: bool,
    n_leading: int = 2,
) -> list[Signature]:
    """Ways to pass theta, likeliest first: whole, or spread as ``solve_ivp`` spreads ``args``.

    A function that names its parameters may take only some, and may leave out the controls.
    """
    declared, found = _Declared.of(function), []
    for controls in (True, False)[not has_controls :]:
        own = declared.between(n_leading, controls)
        if controls and not own.is_open and set(declared.names[n_leading:]) <= set(names or ()):
            continue
        found += [Signature(names, spread, controls) for spread in _spreads(own, size, names)]
    return found


def _spreads(
    own: _Declared, size: int, names: tuple[str, ...] | None
) -> list[tuple[int, ...] | None]:
    arguments, by_position = own.names[:size], tuple(range(size))
    if not arguments:
        return [None, by_position] if own.is_open else [()]
    if names is not None and set(arguments) <= set(names):
        by_name = tuple(map(names.index, arguments))
        return [by_name, None] if len(own.names) == 1 else [by_name]
    if size > 1 and own.n_required != 1 and len(arguments) == size:
        return [by_position, None]
    return [None, by_position] if size == 1 else [None]


def parameter_names(function: Callable[..., Any], size: int, has_controls: bool) -> list[str]:
    """The function's own names, if it takes the parameters one by one."""
    own = _Declared.of(function).between(2, has_controls)
    arguments = own.names[:size]
    if _spreads(own, size, None)[0] or (size == len(arguments) == 1 and arguments != ["theta"]):
        return arguments
    return [f"theta{i}" for i in range(size)]


def check_order(function: Callable[..., Any], label: str) -> None:
    first, second, *_ = *_Declared.of(function).names, "", ""
    if second.lower() in _TIMES and first.lower() not in _TIMES:
        raise ValueError(
            f"{label} takes ({first}, {second}, ...), as for odeint, but is called with the time "
            f"first, as by solve_ivp. Write it as f({second}, {first}, ...)."
        )


def check_names(
    function: Callable[..., Any],
    names: tuple[str, ...],
    has_controls: bool,
    label: str,
    n_leading: int = 2,
) -> None:
    """Refuse names that would be matched with the function's own by position."""
    own = _Declared.of(function).between(n_leading, has_controls)
    arguments = own.names[: max(len(names), own.n_required)]
    by_position = _spreads(own, len(names), None)[0] is not None
    unknown = [name for name in arguments if name not in names]
    if unknown and len(arguments) > 1 and (by_position or own.n_required > 1):
        unused = [name for name in names if name not in arguments]
        raise ValueError(
            f"{label} takes the parameter {unknown[0]!r}, which theta0 does not name"
            + (f"; it has {unused[0]!r} instead." if unused else ".")
        )
