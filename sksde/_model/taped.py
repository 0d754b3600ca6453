"""Gaussian-process equations whose rollouts can be differentiated in their coefficients."""

from __future__ import annotations

import numpy as np

from .._numerics.adjoint import Parameters
from .._numerics.arrays import Array
from .._numerics.basis import Basis
from .._numerics.feature_tape import FeatureTape
from .inputs import Inputs


class TapedGP:
    """Several equations side by side, each on an equal share of the paths and sequences.

    The parameters are the force's coefficients (equations, forced, features), the diffusion's
    root (equations, forced, forced) and, if it has a basis, the coefficients of the function ``s``
    that scales each kick: by ``exp(s / 2)`` if ``logarithmic``, else by ``s`` itself.
    """

    def __init__(
        self, inputs: Inputs, force: Basis, scale: Basis | None = None, *, logarithmic: bool = True
    ) -> None:
        self.inputs, self.logarithmic = inputs, logarithmic
        self.force = FeatureTape(force)
        self.scale = None if scale is None else FeatureTape(scale)

    def load(self, parameters: Parameters, shape: tuple[int, ...], n_drifts: int) -> None:
        force, self.root, *scale = parameters
        self.n_free = shape[-1] - force.shape[1]  # positions, whose drift is their velocity
        self.transposed_root = np.ascontiguousarray(self.root.swapaxes(1, 2))
        self.by_equation = (len(force), -1, force.shape[1])
        self.increments: list[Array] = []
        self.kick_cotangents: dict[int, Array] = {}
        self.scalings: list[tuple[Array, Array]] = []
        self.force.load(force, shape[0] * shape[1], n_drifts)
        if self.scale:
            self.scale.load(scale[0], shape[0] * shape[1], n_drifts)

    def drift(self, x: Array, t: Array, u: Array) -> Array:
        force = self.force(self.inputs(x, t, u)).reshape(*x.shape[:2], -1)
        return np.concatenate([x[..., self.n_free :], force], -1) if self.n_free else force

    def drift_vjp(self, call: int, cotangent: Array) -> Array:
        pulled = self.force.vjp(call, cotangent[..., self.n_free :]).reshape(cotangent.shape)
        if self.n_free:
            pulled[..., self.n_free :] += cotangent[..., : self.n_free]
        return pulled

    def kick(self, x: Array, t: Array, u: Array, increments: Array) -> Array:
        self.increments.append(increments[..., self.n_free :].reshape(self.by_equation))
        kick = self.increments[-1] @ self.transposed_root
        if self.scale:
            factor = self.scale(self.inputs(x, t, u))
            if self.logarithmic:
                factor = np.exp(factor / 2)
            scaled = kick * factor
            self.scalings.append((factor, scaled / 2 if self.logarithmic else kick))
            kick = scaled
        kick = kick.reshape(*x.shape[:2], -1)
        return np.concatenate([np.zeros_like(kick), kick], -1) if self.n_free else kick

    def kick_vjp(self, call: int, cotangent: Array) -> Array | float:
        forced = cotangent[..., self.n_free :].reshape(self.by_equation)
        if not self.scale:
            self.kick_cotangents[call] = forced
            return 0.0
        factor, slope = self.scalings[call]
        self.kick_cotangents[call] = forced * factor
        pulled = forced * slope
        if factor.shape[-1] == 1:
            pulled = pulled @ np.ones((pulled.shape[-1], 1), pulled.dtype)
        return self.scale.vjp(call, pulled).reshape(cotangent.shape)

    def parameter_vjp(self) -> Parameters:
        cotangents = [self.kick_cotangents[call] for call in range(len(self.increments))]
        root = np.concatenate(cotangents, 1).swapaxes(1, 2) @ np.concatenate(self.increments, 1)
        scale = [self.scale.coefficient_vjp()] if self.scale else []
        return self.force.coefficient_vjp(), root, *scale
