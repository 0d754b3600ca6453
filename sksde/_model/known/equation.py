"""A user's ``function(t, x, theta)``, checked once and then called on whole batches."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..._numerics.arrays import Array

_N_PROBES = 23
_FEW_POINTS = 500  # under this, the overhead of a call outweighs repeating theta for each point


@dataclass(frozen=True)
class Points:
    """Where to evaluate a function, in the user's units."""

    x: Array  # (n, states), or (batches, n, states)
    t: Array  # (n,)
    u: Array  # (n, controls)

    def __getitem__(self, rows: Array) -> Points:
        return Points(self.x[rows], self.t[rows], self.u[rows])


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
class UserFunction:
    """A drift or a diffusion written for one point at a time, as for ``solve_ivp``."""

    function: Callable[..., Any]
    names: tuple[str, ...] | None  # of the parameters, if the user named them
    spread: tuple[int, ...] | None  # the parameters to pass as separate arguments, if any
    shape: tuple[int, ...] = ()  # of the result at one point
    # Whether many points can go in one call, with one theta, or with a column of theta for each.
    takes_points: bool = False
    takes_columns: bool = False
    uses_time: bool = True

    @classmethod
    def checked(
        cls,
        function: Callable[..., Any],
        theta: Array,
        names: tuple[str, ...] | None,
        points: Points,
        *,
        label: str,
        matrix: bool = False,
    ) -> UserFunction:
        """Try ``function`` on the data, and find the fastest way to call it that is right.

        It must give one value per state or, if ``matrix``, may give one row per state.
        """
        if not callable(function):
            raise TypeError(f"{label} must be a function (t, x, theta); got {function!r}.")
        probes = points[np.linspace(0, len(points.t) - 1, _N_PROBES).astype(int)]
        errors = []
        for spread in _conventions(function, len(theta), names, points.u.shape[1] > 0):
            try:
                candidate = cls(function, names, spread)._with_shape(theta, probes, label, matrix)
            except ValueError as error:
                errors.append(error)
                continue
            candidate = candidate._with_batches(theta, probes)
            candidate._check_finite(theta, points, label)
            return replace(candidate, uses_time=candidate._reads_time(theta, points))
        raise errors[0]

    def __call__(self, theta: Array, points: Points) -> Array:
        """Values, (batches, n, *shape), for ``theta`` of (batches, parameters).

        Either may leave out its batch axis. Outside the function's domain the value is NaN.
        """
        theta, (n, d) = np.atleast_2d(theta), points.x.shape[-2:]
        k = max(len(theta), len(points.x) if points.x.ndim == 3 else 1)
        x, t, u = np.broadcast_to(points.x, (k, n, d)), points.t, points.u
        if k * n == 0:
            return np.empty((k, n, *self.shape))
        if len(theta) == 1 or (self.takes_columns and n < _FEW_POINTS):
            each = theta[0] if len(theta) == 1 else np.repeat(theta.T, n, axis=1)
            flat = Points(x.reshape(-1, d), np.tile(t, k), np.tile(u, (k, 1)))
            return self._at_all(each, flat).reshape(k, n, *self.shape)
        return np.stack([self._at_all(theta[i], Points(x[i], t, u)) for i in range(k)])

    def _call(self, t: Any, x: Array, theta: Array, u: Array) -> Any:
        """Copies go in, because some functions work in place."""
        controls = [u.copy()] if len(u) else []
        if self.spread is not None:
            return self.function(t, x.copy(), *theta[list(self.spread)], *controls)
        theta = theta.copy()
        if self.names is not None:
            theta = named = theta.view(NamedArray)
            named.names = self.names
        return self.function(t, x.copy(), theta, *controls)

    def _at_all(self, theta: Array, points: Points) -> Array:
        with np.errstate(all="ignore"):
            if self.takes_points or theta.ndim == 2:
                return self._at_once(theta, points)
            if self.takes_columns:
                return self._at_once(theta[:, None].repeat(len(points.t), axis=1), points)
            values = np.empty((len(points.t), *self.shape))
            for i, (t, x, u) in enumerate(zip(points.t, points.x, points.u, strict=True)):
                try:
                    values[i] = _as_array(self._call(t, x, theta, u)).reshape(self.shape)
                except (ArithmeticError, ValueError):  # math.sqrt(-1), where NumPy gives NaN
                    values[i] = np.nan
            return values

    def _at_once(self, theta: Array, points: Points) -> Array:
        values = np.empty((*self.shape, len(points.t)))
        _fill(values, self._call(points.t.copy(), points.x.T, theta, points.u.T))
        return values.transpose(-1, *range(len(self.shape)))

    def _with_shape(self, theta: Array, probes: Points, label: str, matrix: bool) -> UserFunction:
        d = probes.x.shape[1]
        call = f"{label}(t, x, theta{', u' if probes.u.shape[1] else ''})"
        for t, x, u in zip(probes.t, probes.x, probes.u, strict=True):
            try:
                with np.errstate(all="ignore"):
                    result = self._call(t, x, theta, u)
            except Exception as error:
                raise ValueError(
                    f"{call} raised {type(error).__name__}: {error}. It was called with t={t:g}, "
                    f"x={x} (one entry per column of the data) and theta0={theta}."
                ) from error
            try:
                shape = _as_array(result).shape
            except (TypeError, ValueError) as error:
                raise ValueError(f"{call} must return real numbers; got {result!r}.") from error
            if matrix and len(shape) == 2 and shape[0] == d:
                continue
            if shape not in [(d,), (d, 1)] and not (shape == () and (d == 1 or matrix)):
                raise ValueError(
                    f"{call} must return one value{' or row' if matrix else ''} per state, and "
                    f"the data has {d}; got shape {shape}. A state that is never observed needs "
                    "a column of NaN."
                )
        return replace(self, shape=shape if matrix else (d,))

    def _with_batches(self, theta: Array, probes: Points) -> UserFunction:
        """Batch only what gives the same values as single calls: ``x.sum()`` would not."""
        wobble = np.random.default_rng(0).uniform(0.01, 0.2, (_N_PROBES, len(theta)))
        thetas = theta + wobble * np.where(theta == 0, 1, -theta)
        rows = np.arange(_N_PROBES)

        def agrees(batched: Array, each: Array) -> bool:
            try:
                with np.errstate(all="ignore"), warnings.catch_warnings():
                    warnings.simplefilter("ignore")
                    single = np.concatenate(
                        [self._at_all(each[i], probes[rows[i : i + 1]]) for i in rows]
                    )
                    together = self._at_once(batched, probes)
            except Exception:
                return False
            size = np.abs(np.where(np.isfinite(single), single, 0)).max(0).clip(1e-300)
            return np.allclose(together / size, single / size, 1e-9, 1e-12, equal_nan=True)

        points, columns = agrees(thetas[0], thetas[0 * rows]), agrees(thetas.T, thetas)
        return replace(self, takes_points=points, takes_columns=columns)

    def _check_finite(self, theta: Array, points: Points, label: str) -> None:
        bad = ~np.isfinite(self(theta, points).reshape(len(points.t), -1)).all(1)
        if bad.any():
            i = bad.argmax()
            raise ValueError(
                f"{label} returned NaN or infinity at t={points.t[i]:g}, x={points.x[i]} with "
                f"theta0={theta}. It must be finite on the data: change theta0, or guard roots "
                "and logarithms with np.maximum."
            )

    def _reads_time(self, theta: Array, points: Points) -> bool:
        points = points[np.linspace(0, len(points.t) - 1, 200).astype(int)]
        theta = np.where(theta == 0, 0.1, theta)
        later = points.t + np.geomspace(1e-3, 1e3, 200) * (np.ptp(points.t) or 1)
        try:
            now, *others = (
                self(theta, replace(points, t=t)) for t in (points.t, points.t[::-1], later)
            )
        except Exception:  # a table of forcing values that ends with the data
            return True
        return not all(np.array_equal(now, other, equal_nan=True) for other in others)


def parameter_names(function: Callable[..., Any], size: int, has_controls: bool) -> list[str]:
    """The function's own names, if it takes the parameters one by one."""
    arguments = _argument_names(function, has_controls)[0][:size]
    spread = _conventions(function, size, None, has_controls)[0] is not None
    if spread or (size == len(arguments) == 1 and arguments != ["theta"]):
        return arguments
    return [f"theta{i}" for i in range(size)]


def _argument_names(function: Callable[..., Any], has_controls: bool) -> tuple[list[str], int]:
    """Positional arguments after ``t`` and ``x``, bar the controls, and how many are required."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        return [], 0
    positional = [p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    required = sum(p.default is p.empty for p in positional) - 2 - has_controls
    return [p.name for p in positional[2 : len(positional) - has_controls]], required


def _conventions(
    function: Callable[..., Any], size: int, names: tuple[str, ...] | None, has_controls: bool
) -> list[tuple[int, ...] | None]:
    """Ways to pass theta, likeliest first: whole, or spread as ``solve_ivp`` spreads ``args``."""
    arguments, required = _argument_names(function, has_controls)
    by_position = tuple(range(size))
    if names is not None and arguments and set(arguments[:size]) <= set(names):
        by_name = tuple(names.index(argument) for argument in arguments[:size])
        return [by_name, None] if len(arguments) == 1 else [by_name]
    if size > 1 and required != 1 and len(arguments) >= size:
        return [by_position, None]
    return [None, by_position] if size == 1 or not arguments else [None]


def _as_array(result: Any) -> Array:
    """One point's result, in which an entry may be an array of one number."""
    try:
        array = np.asarray(result)
    except ValueError:
        array = np.array([np.squeeze(_as_array(entry)) for entry in result])
    return array.astype(float, casting="same_kind", copy=False)


def _fill(out: Array, result: Any) -> None:
    """Write a batch's result, in which a constant entry may be a bare number."""
    if isinstance(result, list | tuple) and out.ndim > 1:
        for row, entry in zip(out, result, strict=True):
            _fill(row, entry)
    elif np.shape(result) == out.shape[:-1]:
        out[...] = np.asarray(result)[..., None]
    else:
        out[...] = result
