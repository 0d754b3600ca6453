"""The covariance that a linear equation ``dx = J x dt + G dW`` gains over any length of time,

    Q = ∫ exp(J s) D exp(J s)ᵀ ds,        with D = G Gᵀ.

Padé's approximant gives it over a short part of that time, which is then doubled again and again.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from . import blocks
from .arrays import Array
from .blocks import multiply, sandwich

_SHORT = 0.25  # the norm of J times a length that Padé's approximant covers
_LARGEST = 1e3  # entry of exp(J s), at which an unstable equation is held


def gained_covariance(jacobian: Array, lengths: Array, diffusion: Array) -> Array:
    """``Q`` for each of a stack."""
    factors, doublings = _scaled(jacobian, lengths)
    covariance = sandwich(factors[0], diffusion) + sandwich(factors[1], diffusion)
    for rows, flow in doublings:
        covariance[rows] += sandwich(flow, blocks.arrange(covariance[rows]))
    return covariance


def covariance_factors(jacobian: Array, lengths: Array) -> list[Array]:
    """``Fᵢ`` such that ``Q = Σ Fᵢ D Fᵢᵀ`` whatever ``D``.

    All are polynomials in ``J``, so there need be no more of them than states.
    """
    (n, d, _), (first, doublings) = jacobian.shape, _scaled(jacobian, lengths)
    factors = np.zeros((n, max(d, 2), d, d))
    factors[:, 0], factors[:, 1] = first
    for rows, flow in doublings:
        own = factors[rows]
        both = np.hstack([own, flow[:, None] @ own]).reshape(len(rows), -1, d * d)
        leading = np.linalg.eigh(both @ both.swapaxes(1, 2))[1][..., own.shape[1] :]
        factors[rows] = (leading.swapaxes(1, 2) @ both).reshape(own.shape)
    return [blocks.arrange(factor) for factor in factors.swapaxes(0, 1)]


def _scaled(jacobian: Array, lengths: Array) -> tuple[list[Array], Iterator[tuple[Array, Array]]]:
    """The two factors of a short time; and for each doubling, its rows and their flow so far."""
    jacobian = blocks.arrange(jacobian)
    norms = np.sqrt(np.einsum("nij,nij->n", jacobian, jacobian)) * lengths
    counts = np.ceil(np.log2((norms / _SHORT).clip(1, 2.0**60))).astype(int)
    short = (lengths / 2.0**counts)[:, None, None]
    step = short * jacobian
    even = blocks.identity(*jacobian.shape[:2]) + multiply(step, step) / 12
    back = blocks.invert(even - step / 2)

    def doublings() -> Iterator[tuple[Array, Array]]:
        rows, flow = np.arange(len(counts)), multiply(back, even + step / 2)
        for done in range(counts.max(initial=0)):
            going = counts[rows] > done
            rows, flow = rows[going], blocks.arrange(flow[going])
            yield rows, flow
            flow = multiply(flow, flow).clip(-_LARGEST, _LARGEST)

    return [back * np.sqrt(short), multiply(back, step) * np.sqrt(short / 12)], doublings()
