"""Algebra on stacks of small matrices, shaped (n, rows, columns), with no loop over the stack.

LAPACK and ``matmul`` spend longer per call than a tiny block takes, so stacks of tiny blocks are
kept with the stack axis innermost and handled by vector operations along it.
"""

from __future__ import annotations

import numpy as np

from .arrays import Array

_TINY = 4


def arrange(blocks: Array) -> Array:
    """The same stack in the memory order that is fastest for its block size."""
    return np.asarray(blocks, order="F" if blocks.shape[1] <= _TINY else "C")


def zeros(n: int, size: int) -> Array:
    return np.zeros((n, size, size), order="F" if size <= _TINY else "C")


def identity(n: int, size: int) -> Array:
    blocks = zeros(n, size)
    diagonal(blocks)[:] = 1
    return blocks


def previous(stack: Array) -> Array:
    """Entry ``k - 1`` in place ``k``, and zero in the first."""
    shifted = np.empty_like(stack)
    shifted[0], shifted[1:] = 0, stack[:-1]
    return shifted


def diagonal(blocks: Array) -> Array:
    """A writable view of every block's diagonal."""
    return np.einsum("...ii->...i", blocks)


def transpose(blocks: Array) -> Array:
    return blocks.swapaxes(-1, -2)


def outer(left: Array, right: Array) -> Array:
    return arrange(left)[:, :, None] * arrange(right)[:, None, :]


def multiply(left: Array, right: Array) -> Array:
    if left.shape[2] == 1:
        return left * right
    if max(left.shape[2], right.shape[2]) <= _TINY:
        return np.einsum("nij,njk->nik", left, right)
    return np.ascontiguousarray(left) @ right


def sandwich(outside: Array, inside: Array) -> Array:
    """``outside @ inside @ outsideᵀ``."""
    return multiply(multiply(outside, inside), transpose(outside))


def apply(blocks: Array, vectors: Array) -> Array:
    return np.einsum("nij,nj->ni", blocks, arrange(vectors))


def invert(blocks: Array) -> Array:
    """Inverses of blocks that need no pivoting: definite, triangular or near the identity."""
    if blocks.shape[1] > _TINY:
        return np.linalg.inv(blocks)
    work = np.array(blocks, order="F")
    for i in range(work.shape[1]):
        column = work[:, :, i].copy(order="F")
        work[:, :, i] = 0
        work[:, i, i] = 1
        work[:, i] /= column[:, i, None]
        column[:, i] = 0
        work -= column[:, :, None] * work[:, None, i]
    return work


def log_abs_det(blocks: Array) -> Array:
    """``log |det|`` of blocks that need no pivoting."""
    if blocks.shape[1] > _TINY:
        return np.linalg.slogdet(blocks)[1]
    work = np.array(blocks, order="F")
    for i in range(work.shape[1] - 1):
        work[:, i + 1 :] -= work[:, i + 1 :, i, None] / work[:, i, i, None, None] * work[:, None, i]
    return np.log(np.abs(diagonal(work).prod(1)))


def inverse_root(blocks: Array) -> Array:
    """``L⁻¹`` for the Cholesky factor ``L`` of each positive definite block."""
    n, size, _ = blocks.shape
    if size > _TINY:
        return np.linalg.inv(np.linalg.cholesky(blocks))
    work = np.concatenate([arrange(blocks), identity(n, size)], axis=2)
    for i in range(size):
        work[:, i] /= np.sqrt(work[:, i, i, None])
        work[:, i + 1 :] -= work[:, i, i + 1 : size, None] * work[:, None, i]
    return work[:, :, size:]


def symmetric_root(blocks: Array) -> Array:
    """Of covariances. Unlike other roots it exists and is continuous where it is singular."""
    levels, axes = np.linalg.eigh(blocks)
    return axes * np.sqrt(levels.clip(0))[..., None, :] @ transpose(axes)


def accumulate(gains: Array, terms: Array, *, two_sided: bool = False) -> Array:
    """Solve ``s[k] = terms[k] + gains[k] @ s[k - 1]`` in place, in ``log₂ n`` passes.

    With ``two_sided`` the recursion is ``s[k] = terms[k] + gains[k] @ s[k - 1] @ gains[k]ᵀ``.
    """
    n = len(terms)
    if n > 1:
        carry = sandwich if two_sided else multiply
        terms[1::2] += carry(gains[1::2], terms[: n - 1 : 2])
        accumulate(multiply(gains[1::2], gains[: n - 1 : 2]), terms[1::2], two_sided=two_sided)
        terms[2::2] += carry(gains[2::2], terms[1 : n - 1 : 2])
    return terms


def gram(columns: Array) -> Array:
    """``columns @ columnsᵀ``, for blocks with any number of columns."""
    return arrange(columns @ np.ascontiguousarray(transpose(columns)))


def spectral_radius(blocks: Array) -> Array:
    """About the largest modulus of each block's eigenvalues, from the norm of its eighth power."""
    for _ in range(3):
        blocks = multiply(blocks, blocks)
    return np.einsum("nij,nij->n", blocks, blocks) ** (1 / 16)


def block_diagonal(matrices: list[Array]) -> Array:
    """As SciPy's ``block_diag``, which takes longer than a step of a small fit."""
    corners = np.cumsum([(0, 0), *(own.shape for own in matrices)], axis=0)
    whole = np.zeros(corners[-1])
    for own, (top, left), (bottom, right) in zip(matrices, corners, corners[1:], strict=False):
        whole[top:bottom, left:right] = own
    return whole
