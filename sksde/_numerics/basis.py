"""The one feature interface: a vector function that is linear in its weights.

Inputs are (columns, n), with the states first. The function is ``expand(weights)ᵀ @ features``,
where weights are (channels, size) and independent a priori.
"""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag

from .arrays import Array
from .inducing import KernelTerm
from .monomials import Monomials


@dataclass(frozen=True)
class Basis:
    """Kernel terms, then monomials. Each output has a channel of weights of its own."""

    kernels: tuple[KernelTerm, ...]
    monomials: Monomials
    n_states: int  # the leading input columns, in which derivatives are taken

    @cached_property
    def parts(self) -> list[slice]:
        """Where each kernel term's weights lie within a channel, and last the monomials'."""
        edges = np.cumsum([0, *(term.size for term in self._terms)]).tolist()
        return list(itertools.starmap(slice, itertools.pairwise(edges)))

    @property
    def size(self) -> int:
        return self.parts[-1].stop

    @property
    def _terms(self) -> tuple[KernelTerm | Monomials, ...]:
        return (*self.kernels, self.monomials)

    @cached_property
    def whitening(self) -> Array:
        return block_diag(*(term.whitening for term in self.kernels), np.eye(self.monomials.size))

    def features(self, inputs: Array) -> Array:
        """(features, n), not whitened."""
        return np.concatenate([term(inputs) for term in self._terms])

    def nearness(self, inputs: Array, features: Array) -> Array:
        """Each kernel's value at its nearest inducing point, (kernels, n)."""
        return np.array([features[part].max(0) for part in self.parts[:-1]])

    def gradient(self, inputs: Array, features: Array) -> Array:
        """Derivatives of the features in the states, (states, features, n)."""
        slopes = [
            term.gradient(inputs, features[part], self.n_states)
            for term, part in zip(self._terms, self.parts, strict=True)
        ]
        return np.concatenate(slopes, axis=1)

    def slopes(self, inputs: Array, features: Array, coefficients: Array) -> Array:
        """Derivatives of ``coefficients @ features`` in the states, (states, outputs, n)."""
        first, *rest = (
            term.slopes(inputs, features[part], coefficients[:, part], self.n_states)
            for term, part in zip(self._terms, self.parts, strict=True)
        )
        return sum(rest, first)

    def pull_back(self, inputs: Array, features: Array, cotangent: Array) -> Array:
        """Gradient of ``sum(cotangent * features)`` in the states, (states, n)."""
        first, *rest = (
            term.pull_back(inputs, features[part], cotangent[part], self.n_states)
            for term, part in zip(self._terms, self.parts, strict=True)
        )
        return sum(rest, first)

    def expand(self, weights: Array) -> Array:
        """Coefficients (..., outputs, features) of the features, from (..., channels, size)."""
        return (weights.reshape(-1, self.size) @ self.whitening).reshape(weights.shape)

    def collect(self, coefficients: Array) -> Array:
        """The transpose of `expand`."""
        return coefficients @ self.whitening.T

    def whiten(self, features: Array) -> Array:
        """The features that the weights multiply, with ``n`` as the first axis."""
        return features.T @ self.whitening.T

    def design(self, white: Array, mixing: Array) -> Array:
        """Derivative of ``mixing @ outputs`` in the flat weights, (n, rows, weights).

        ``white`` comes from `whiten`, and ``mixing`` is (n, rows, outputs).
        """
        design = np.ascontiguousarray(mixing).reshape(len(white), -1, 1) * white[:, None]
        return design.reshape(*mixing.shape[:2], -1)

    def effects(self, white: Array, positions: Array, shifts: Array) -> tuple[Array, Array]:
        """The outputs that the flat weights at ``positions`` reach, and how ``shifts`` move them.

        ``shifts`` is (positions, columns), and the movements are (n, those outputs, columns).
        """
        channels, features = np.divmod(positions, self.size)
        outputs = np.unique(channels)
        moves = [white[:, features[own]] @ shifts[own] for own in channels == outputs[:, None]]
        return outputs, np.stack(moves, axis=1) if moves else np.empty((len(white), 0, 0))

    def add_information(self, information: Array, gram: Array, precision: Array) -> None:
        """Add what measuring the outputs with this precision matrix tells of the flat weights.

        ``gram`` is ``features @ featuresᵀ``. ``information`` is one block, or one for each channel.
        """
        white = self.whitening @ gram @ self.whitening.T
        if len(information) == 1:
            information += np.kron(precision, white)
        else:
            information += np.diag(precision)[:, None, None] * white


@dataclass(frozen=True)
class PotentialBasis(Basis):
    """Output ``i`` is ``Σ coupling[i, j, c] ∂ⱼ ψ_c``, where channel ``c`` weights a potential."""

    coupling: Array  # (outputs, states, channels)

    def potentials(self, inputs: Array, weights: Array) -> Array:
        """(channels, n)."""
        return Basis.expand(self, weights) @ Basis.features(self, inputs)

    def features(self, inputs: Array) -> Array:
        slopes = Basis.gradient(self, inputs, Basis.features(self, inputs))
        return slopes.reshape(-1, inputs.shape[1])

    def nearness(self, inputs: Array, features: Array) -> Array:
        return Basis.nearness(self, inputs, Basis.features(self, inputs))

    def gradient(self, inputs: Array, features: Array) -> Array:
        # Only the optimiser sees these second derivatives, so differences are exact enough.
        nudge = np.finfo(inputs.dtype).eps ** (1 / 3)
        steps = nudge * np.eye(self.n_states, len(inputs), dtype=inputs.dtype)[..., None]
        slopes = [self.features(inputs + step) - self.features(inputs - step) for step in steps]
        return np.array(slopes) / (2 * nudge)

    def slopes(self, inputs: Array, features: Array, coefficients: Array) -> Array:
        return coefficients @ self.gradient(inputs, features)

    def pull_back(self, inputs: Array, features: Array, cotangent: Array) -> Array:
        return np.einsum("jfn,fn->jn", self.gradient(inputs, features), cotangent)

    def expand(self, weights: Array) -> Array:
        mixed = self.coupling.reshape(-1, self.coupling.shape[2]) @ Basis.expand(self, weights)
        return mixed.reshape(*weights.shape[:-2], len(self.coupling), -1)

    def collect(self, coefficients: Array) -> Array:
        by_slope = coefficients.reshape(*coefficients.shape[:-2], -1, self.size)
        return Basis.collect(self, self.coupling.reshape(by_slope.shape[-2], -1).T @ by_slope)

    def whiten(self, features: Array) -> Array:
        white = self.whitening @ features.reshape(self.n_states, self.size, -1)
        return np.ascontiguousarray(white.transpose(2, 0, 1))

    def design(self, white: Array, mixing: Array) -> Array:
        mixed = np.einsum("nri,ijc->nrcj", mixing, self.coupling)
        design = mixed.reshape(len(white), -1, self.n_states) @ white
        return design.reshape(*mixing.shape[:2], -1)

    def effects(self, white: Array, positions: Array, shifts: Array) -> tuple[Array, Array]:
        n_outputs = len(self.coupling)
        design = self.design(white, np.tile(np.eye(n_outputs), (len(white), 1, 1)))
        return np.arange(n_outputs), np.tensordot(design[..., positions], shifts, 1)

    def add_information(self, information: Array, gram: Array, precision: Array) -> None:
        by_slope = gram.reshape(self.n_states, self.size, self.n_states, self.size).swapaxes(1, 2)
        mixing = np.einsum("il,ijc,lkd->cdjk", precision, self.coupling, self.coupling)
        white = np.tensordot(mixing, self.whitening @ by_slope @ self.whitening.T)
        information += white.swapaxes(1, 2).reshape(information.shape)


def curl_free_coupling(scales: Array) -> Array:
    """Minus the gradient of one potential, in units in which the states have these scales."""
    return -np.diag(np.exp(2 * (np.log(scales).mean() - np.log(scales))))[..., None]


def divergence_free_coupling(n_states: int) -> Array:
    """One stream function for each plane. Rescaling the states leaves a divergence at zero."""
    first, second = np.triu_indices(n_states, 1)
    coupling, planes = np.zeros((n_states, n_states, len(first))), np.arange(len(first))
    coupling[first, second, planes], coupling[second, first, planes] = 1, -1
    return coupling
