"""The integrator as one autograd primitive, differentiated by a loop backwards over its steps."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol

import numpy as np
from autograd.extend import defvjp_argnums, primitive

from .arrays import Array
from .integrator import BOUND, Field, Steps, integrate, spread_lengths

Parameters = tuple[Array, ...]


class TapedField(Field, Protocol):
    """An equation that numbers its calls from 0, and keeps what their derivatives need."""

    def load(self, parameters: Parameters, shape: tuple[int, ...], n_drifts: int) -> None:
        """Start a tape for ``n_drifts`` calls of ``drift`` on states of this shape."""

    def drift_vjp(self, call: int, cotangent: Array) -> Array:
        """``cotangent · df/dx`` at that call of ``drift``."""

    def kick_vjp(self, call: int, cotangent: Array) -> Array | float:
        """``cotangent · d(G dW)/dx`` at that call of ``kick``."""

    def parameter_vjp(self) -> Parameters:
        """The sum over all calls of their cotangents times the derivative in each parameter."""


@primitive
def rollout(
    parameters: Parameters,
    start: Array,
    field: TapedField,
    steps: Steps,
    noise: Array,
    corrector: bool,
) -> Array:
    """``integrate``, differentiable in ``parameters`` and ``start``.

    ``field`` holds one tape, so it serves one rollout of an objective.
    """
    field.load(parameters, start.shape, len(noise) * (1 + corrector))
    return integrate(field, start, steps, noise, corrector)


def _pull_back(field: TapedField, steps: Steps, cotangents: Array, corrector: bool) -> Array:
    """The cotangent of the start, given that of every state."""
    lengths = spread_lengths(steps, cotangents)
    halves, adjoint = lengths / 2, cotangents[-1]
    for k in reversed(range(len(lengths))):
        if corrector:
            direct = halves[k] * adjoint
            through_end = field.drift_vjp(2 * k + 1, direct)
            adjoint = adjoint + through_end
            through_slope = field.drift_vjp(2 * k, direct + lengths[k] * through_end)
        else:
            through_slope = field.drift_vjp(k, lengths[k] * adjoint)
        adjoint = adjoint + field.kick_vjp(k, adjoint) + through_slope + cotangents[k]
    return adjoint


def _rollout_vjp(argnums: tuple[int, ...], states: Array, args: tuple, kwargs: dict) -> Callable:
    field, steps, corrector = args[2], args[3], args[5]

    def vjp(cotangents: Array) -> list[Parameters | Array]:
        # A path that is held at the bound no longer follows its equation.
        held = np.abs(states[-1]).max(-1, keepdims=True) >= BOUND
        cotangents = cotangents * ~held if held.any() else cotangents
        start = _pull_back(field, steps, cotangents.astype(states.dtype, copy=False), corrector)
        return [field.parameter_vjp() if i == 0 else start for i in argnums]

    return vjp


defvjp_argnums(rollout, _rollout_vjp)
