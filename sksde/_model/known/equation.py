"""A user's ``function(t, x, theta)``, checked once and then called on whole batches."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ..._numerics.arrays import Array
from .signature import Signature, check_order, signatures

_N_PROBES = 13
_WILD = np.array([-1e3, -1.0, 0.0, 1e3])  # factors that take a probe far from the data
# How Python's math module, unlike NumPy, answers an argument outside a function's domain.
_DOMAIN_ERRORS = "math domain error", "expected a "


class Arguments(NamedTuple):
    """Where to evaluate a function, in the user's units. The last axis runs over the points."""

    t: Array  # (n,)
    x: Array  # (states, n)
    theta: Array  # (parameters, n), or (parameters,) for all
    u: Array  # (controls, n)

    def take(self, rows: Array | slice) -> Arguments:
        theta = self.theta if self.theta.ndim == 1 else self.theta[:, rows]
        return Arguments(self.t[rows], self.x[:, rows], theta, self.u[:, rows])


@dataclass(frozen=True)
class UserFunction:
    """A function written for one point at a time, as for ``solve_ivp``."""

    function: Callable[..., Any]
    signature: Signature
    shape: tuple[int, ...] = ()  # of the result at one point
    # Whether many points can go in one call, with one theta, or with a column of theta for each.
    takes_points: bool = False
    takes_columns: bool = False
    uses_time: bool = True

    @classmethod
    def checked(
        cls,
        function: Callable[..., Any],
        names: tuple[str, ...] | None,
        at: Arguments,
        label: str,
        *,
        has_controls: bool = False,
        matrix: bool = False,
        n_columns: int | None = None,
        hold: Callable[[Arguments], Arguments] = lambda at: at,
        ways: list[Signature] | None = None,
    ) -> UserFunction:
        """Try ``function`` on the data, and find the fastest way to call it that is right.

        It must give one value per state, or ``n_columns``. If ``matrix`` it may give rows instead.
        ``hold`` gives the nearest arguments that it may be called with.
        """
        if not callable(function):
            raise TypeError(f"{label} must be a function (t, x, theta); got {function!r}.")
        check_order(function, label)
        probes, errors = at.take(np.linspace(0, len(at.t) - 1, _N_PROBES).astype(int)), []
        ways = ways or signatures(function, len(at.theta), names, has_controls)
        if label == "equation":  # which alone must take parameters
            ways = [own for own in ways if own.spread != ()] or [
                Signature(names, None, has_controls)
            ]
        for signature in ways:
            try:
                found = cls(function, signature)._with_shape(probes, label, matrix, n_columns)
            except ValueError as error:
                errors.append(error)
                continue
            found = found._with_batches(hold(_scattered(probes)))
            return replace(found, uses_time=found._reads_time(at))
        raise errors[0]

    def __call__(self, at: Arguments) -> Array:
        """Values (*shape, n), which are NaN outside the function's domain."""
        with np.errstate(all="ignore"):
            if at.theta.ndim == 1 and self.takes_points:
                return self._at_once(at)
            if at.theta.ndim == 1:
                at = at._replace(theta=np.broadcast_to(at.theta, (len(at.t), len(at.theta))).T)
            if self.takes_columns:
                return self._at_once(at)
            if not self.takes_points or not len(at.t):
                return self._one_by_one(at)
            edges = np.flatnonzero(np.diff(at.theta, prepend=np.nan, append=np.nan).any(0))
            runs = (at.take(slice(*pair)) for pair in pairwise(edges))
            return np.concatenate(
                [self._at_once(run._replace(theta=run.theta[:, 0])) for run in runs], axis=-1
            )

    def check_finite(self, at: Arguments, label: str) -> None:
        bad = ~np.isfinite(self(at).reshape(-1, len(at.t))).all(0)
        if bad.any():
            i = bad.argmax()
            raise ValueError(
                f"{label} returned NaN or infinity at t={at.t[i]:g}, x={at.x[:, i]} with "
                f"theta0={at.theta}. It must be finite on the data: change theta0, give "
                "state_bounds, or guard roots and logarithms with np.maximum."
            )

    def _call(self, t: Any, x: Array, theta: Array, u: Array) -> Any:
        return self.function(t, x.copy(), *self.signature.arguments(theta, u))

    def _at_once(self, at: Arguments) -> Array:
        values = np.empty((*self.shape, len(at.t)))
        if len(at.t):
            _fill(values, self._call(at.t.copy() if self.uses_time else at.t, *at[1:]))
        return values

    def _one_by_one(self, at: Arguments, undefined: type[Exception] = ArithmeticError) -> Array:
        values = np.full((len(at.t), *self.shape), np.nan)
        for i, point in enumerate(zip(at.t, at.x.T, at.theta.T, at.u.T, strict=True)):
            try:
                values[i] = _as_array(self._call(*point)).reshape(self.shape)
            except undefined:
                continue
            except ValueError as error:
                if not str(error).startswith(_DOMAIN_ERRORS):
                    error.add_note(f"The function was called with t={point[0]:g}, x={point[1]}.")
                    raise
        return np.moveaxis(values, 0, -1)

    def _with_shape(
        self, probes: Arguments, label: str, matrix: bool, n_columns: int | None
    ) -> UserFunction:
        d, theta = n_columns or len(probes.x), probes.theta
        call = f"{label}(t, x, theta{', u' if self.signature.has_controls else ''})"
        for t, x, u in zip(probes.t, probes.x.T, probes.u.T, strict=True):
            try:
                with np.errstate(all="ignore"):
                    result = self._call(t, x, theta, u)
            except Exception as error:
                raise ValueError(
                    f"{call} raised {type(error).__name__}: {error}. It was called with t={t:g}, "
                    f"x={x} (one entry per state) and theta0={theta}."
                ) from error
            try:
                shape = _as_array(result).shape
            except (TypeError, ValueError) as error:
                raise ValueError(f"{call} must return real numbers; got {result!r}.") from error
            if matrix and len(shape) == 2 and shape[0] == d:
                continue
            if shape not in [(d,), (d, 1)] and not (shape == () and (d == 1 or matrix)):
                each = "column of the data" if n_columns else "state"
                raise ValueError(
                    f"{call} must return one value{' or row' if matrix else ''} per {each}, and "
                    f"there are {d}; got shape {shape}."
                    + ("" if n_columns else " If the states are not the columns, give states=.")
                )
        return replace(self, shape=shape if matrix else (d,))

    def _with_batches(self, probes: Arguments) -> UserFunction:
        """Batch only what gives the same values as single calls: ``x.sum()`` would not."""

        def agrees(theta: Array) -> bool:
            at = probes._replace(theta=theta)
            each = at._replace(theta=np.broadcast_to(theta.T, probes.theta.T.shape).T)
            with np.errstate(all="ignore"):
                single = self._one_by_one(each, Exception).reshape(-1, len(at.t))
                kept = np.flatnonzero(~np.isnan(single).all(0))
                try:
                    together = self._at_once(at.take(kept)).reshape(len(single), -1)
                except Exception:
                    return False
            size = np.abs(np.nan_to_num(single[:, :_N_PROBES], posinf=0, neginf=0)).max(1)[:, None]
            with np.errstate(all="ignore"):
                close = np.abs(together - single[:, kept]) <= 1e-12 * size
            close |= np.isclose(together, single[:, kept], 1e-9, 0, equal_nan=True)
            return len(kept) > 1 and bool(close.all())

        points, columns = agrees(probes.theta[:, 0]), agrees(probes.theta)
        return replace(self, takes_points=points, takes_columns=columns)

    def _reads_time(self, at: Arguments) -> bool:
        at = at.take(np.linspace(0, len(at.t) - 1, 200).astype(int))
        at = at._replace(theta=np.where(at.theta == 0, 0.1, at.theta))
        later = at.t + np.geomspace(1e-3, 1e3, 200) * (np.ptp(at.t) or 1)
        try:
            now, *others = (self(at._replace(t=t)) for t in (at.t, at.t[::-1], later))
        except Exception:  # a table of forcing values that ends with the data
            return True
        return not all(np.array_equal(now, other, equal_nan=True) for other in others)


def _scattered(probes: Arguments) -> Arguments:
    """The probes, each with a theta of its own, and then some far from the data.

    Those set off a guard such as ``np.any(x < 0)``, which in a batch would act on every point.
    """
    n, rng = len(probes.t), np.random.default_rng(0)
    wobble = rng.uniform(0.01, 0.2, (len(probes.theta), n))
    theta = probes.theta[:, None] + wobble * np.where(probes.theta == 0, 1, -probes.theta)[:, None]
    parts = [probes.t[None], probes.x, theta, probes.u]
    for i in range(len(parts)):
        far = [part[:, : len(_WILD)] for part in parts]
        far[i] = (np.abs(parts[i][:, :n]).max(1, keepdims=True) + 1) * _WILD
        if len(far[i]):
            parts = [np.hstack(pair) for pair in zip(parts, far, strict=True)]
    return Arguments(parts[0][0], *parts[1:])


def _as_array(result: Any) -> Array:
    """One point's result, in which an entry may be an array of one number."""
    try:
        array = np.asarray(result)
    except ValueError:
        array = np.array([np.squeeze(_as_array(entry)) for entry in result])
    return array.astype(float, casting="same_kind", copy=False)


def _fill(out: Array, result: Any) -> None:
    """Write a batch's result, in which a constant entry may be a bare number."""
    if out.ndim == 1:
        out[...] = result
    elif isinstance(result, list | tuple):
        for row, entry in zip(out, result, strict=True):
            _fill(row, entry)
    elif np.shape(result) == out.shape[:-1]:
        out[...] = np.asarray(result)[..., None]
    else:
        out[...] = result
