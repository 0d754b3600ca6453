"""A basis evaluated many times on few points, with each call kept for its derivative.

At these sizes a call costs mostly overhead, so the two usual kinds of feature get their constants
ready once, in the precision of the rollout.
"""

from __future__ import annotations

import numpy as np

from .arrays import Array
from .basis import Basis, PotentialBasis
from .inducing import KernelTerm
from .kernels import SquaredExponential
from .monomials import ONE, Monomials


class _Term:
    """Any features, through their own methods."""

    def __init__(self, term: KernelTerm | Monomials | Basis, n_states: int) -> None:
        self.term, self.n_states = term, n_states

    def write(self, inputs: Array, out: Array) -> None:
        out[:] = self.term.features(inputs) if isinstance(self.term, Basis) else self.term(inputs)

    def pull_back(self, inputs: Array, values: Array, cotangent: Array) -> Array:
        """(n, states). May overwrite ``cotangent``."""
        if isinstance(self.term, Basis):
            return self.term.pull_back(inputs, values, cotangent).T
        return self.term.pull_back(inputs, values, cotangent, self.n_states).T


class _SquaredExponential(_Term):
    """One matrix product and one ``exp`` forwards; one product and one matrix product back."""

    def __init__(self, term: KernelTerm, n_states: int, like: Array) -> None:
        n_inputs, columns, kernel = len(like), term.recipe.columns, term.kernel
        # The exponent is linear in the inputs, their squares and one.
        exponent = np.zeros((term.size, 2 * n_inputs + 1))
        exponent[:, columns] = kernel.centres / kernel.scales**2
        exponent[:, n_inputs + columns] = -0.5 / kernel.scales**2
        exponent[:, -1] = -0.5 * ((kernel.centres / kernel.scales) ** 2).sum(1)
        self.exponent, self.n_states = exponent.astype(like.dtype), n_states
        self.slopes = np.vstack([self.exponent.T[:n_states], np.ones(term.size, like.dtype)])
        self.curvature = 2 * self.exponent[0, n_inputs : n_inputs + n_states, None]
        self.lifted = np.ones((2 * n_inputs + 1, like.shape[1]), like.dtype)
        self.plain, self.squares = self.lifted[:n_inputs], self.lifted[n_inputs:-1]

    def write(self, inputs: Array, out: Array) -> None:
        self.plain[:] = inputs
        np.square(inputs, out=self.squares)
        np.exp(np.dot(self.exponent, self.lifted, out=out), out=out)

    def pull_back(self, inputs: Array, values: Array, cotangent: Array) -> Array:
        cotangent *= values
        sums = np.dot(self.slopes, cotangent)
        return (sums[:-1] + sums[-1] * self.curvature * inputs[: self.n_states]).T


class _Affine(_Term):
    """Monomials of degree 0 and 1."""

    def __init__(self, term: Monomials, n_states: int, like: Array) -> None:
        self.choice = (term.factors[:, :1] == np.arange(len(like))).astype(like.dtype)
        self.constant = (term.factors[:, :1] == ONE).astype(like.dtype)
        self.slopes = self.choice[:, :n_states].copy()

    def write(self, inputs: Array, out: Array) -> None:
        np.add(np.dot(self.choice, inputs), self.constant, out=out)

    def pull_back(self, inputs: Array, values: Array, cotangent: Array) -> Array:
        return np.dot(cotangent.T, self.slopes)


def _prepare(basis: Basis, like: Array) -> list[tuple[_Term, slice]]:
    n_states, monomials = basis.n_states, basis.monomials
    if isinstance(basis, PotentialBasis):
        return [(_Term(basis, n_states), slice(None))]
    terms = [
        _SquaredExponential(term, n_states, like)
        if isinstance(term.kernel, SquaredExponential)
        else _Term(term, n_states)
        for term in basis.kernels
    ]
    if monomials.size:
        affine = monomials.box is None and monomials.degrees.max() <= 1
        terms.append(_Affine(monomials, n_states, like) if affine else _Term(monomials, n_states))
    return list(zip(terms, basis.parts, strict=False))


class FeatureTape:
    """``coefficients[i] @ features`` on the ``i``-th of several equal runs of input columns."""

    def __init__(self, basis: Basis) -> None:
        self.basis, self.storage = basis, np.empty(0)

    def load(self, coefficients: Array, n_columns: int, n_calls: int) -> None:
        """Start afresh with coefficients (runs, outputs, features)."""
        n_runs, n_outputs, n_features = coefficients.shape
        self.transposed = np.ascontiguousarray(coefficients.swapaxes(1, 2))
        self.inputs: list[Array] = []
        # Fresh memory would cost more in page faults than the features do in arithmetic.
        size = n_calls * n_features * n_columns
        if self.storage.size < size or self.storage.dtype != coefficients.dtype:
            self.storage = np.empty(size, coefficients.dtype)
        self.features = self.storage[:size].reshape(n_calls, n_features, n_columns)
        self.by_run = self.features.reshape(n_calls, n_features, n_runs, -1).transpose(0, 2, 3, 1)
        self.cotangents = np.zeros((*self.by_run.shape[:3], n_outputs), coefficients.dtype)
        self.scratch = np.empty((n_features, n_columns), coefficients.dtype)
        self.scratch_by_run = self.scratch.reshape(n_features, n_runs, -1).swapaxes(0, 1)

    def __call__(self, inputs: Array) -> Array:
        """(runs, columns in a run, outputs)."""
        call = len(self.inputs)
        if not call:
            self.terms = _prepare(self.basis, inputs)
        self.inputs.append(inputs)
        for term, part in self.terms:
            term.write(inputs, self.features[call, part])
        return self.by_run[call] @ self.transposed

    def vjp(self, call: int, cotangent: Array) -> Array:
        """(columns, states), for a cotangent with the outputs last."""
        kept, inputs = self.cotangents[call], self.inputs[call]
        kept[:] = cotangent.reshape(kept.shape)
        np.matmul(self.transposed, kept.swapaxes(1, 2), out=self.scratch_by_run)
        first, *rest = [
            term.pull_back(inputs, self.features[call, part], self.scratch[part])
            for term, part in self.terms
        ]
        return sum(rest, first)

    def coefficient_vjp(self) -> Array:
        calls = slice(len(self.inputs))
        return (self.cotangents[calls].swapaxes(2, 3) @ self.by_run[calls]).sum(0)
