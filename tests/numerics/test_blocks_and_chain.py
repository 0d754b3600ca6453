import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from sksde._numerics import blocks
from sksde._numerics.chain import Chain

quick = settings(max_examples=25, deadline=None, derandomize=True)
shapes = {"n": st.integers(1, 20), "size": st.integers(1, 6), "seed": st.integers(0, 1000)}


@quick
@given(**shapes)
def test_stack_algebra_agrees_with_lapack(n, size, seed):
    root = np.random.default_rng(seed).standard_normal((n, size, size + 2))
    stack = blocks.gram(root)
    assert_allclose(stack, root @ root.swapaxes(1, 2))
    assert_allclose(blocks.invert(stack), np.linalg.inv(stack), rtol=1e-7, atol=1e-9)
    assert_allclose(blocks.log_abs_det(stack), np.linalg.slogdet(stack)[1], atol=1e-9)
    inverse_root = np.linalg.inv(np.linalg.cholesky(stack))
    assert_allclose(blocks.inverse_root(stack), inverse_root, rtol=1e-7, atol=1e-9)


@quick
@given(**shapes, two_sided=st.booleans())
def test_accumulate_agrees_with_a_loop(n, size, seed, two_sided):
    gains, terms = np.random.default_rng(seed).standard_normal((2, n, size, size)) / size
    expected = terms.copy()
    for k in range(1, n):
        expected[k] += gains[k] @ expected[k - 1] @ (gains[k].T if two_sided else np.eye(size))
    assert_allclose(blocks.accumulate(gains, terms, two_sided=two_sided), expected, atol=1e-9)


@quick
@given(**shapes)
def test_chain_agrees_with_dense_algebra(n, size, seed):
    rng, nodes = np.random.default_rng(seed), np.arange(n)
    near = np.kron(np.eye(n) + np.eye(n, k=-1), np.ones((size, size)))
    root = near * rng.standard_normal(near.shape)
    dense = root @ root.T + np.eye(n * size)

    def parts(matrix):
        by_node = matrix.reshape(n, size, n, size)
        return by_node[nodes, :, nodes], by_node[nodes[1:], :, nodes[:-1]]

    chain, right = Chain(*parts(dense)), rng.standard_normal((n, size, 3))
    own, below = parts(np.linalg.inv(dense))
    assert chain.log_det == pytest.approx(np.linalg.slogdet(dense)[1])
    solution = np.linalg.solve(dense, right.reshape(-1, 3))
    assert_allclose(chain.solve(right).reshape(-1, 3), solution, atol=1e-10)
    assert_allclose(chain.covariances[0], own, atol=1e-10)
    assert_allclose(chain.covariances[1][1:], below.swapaxes(1, 2), atol=1e-10)
    root = chain.colour(np.eye(n * size).reshape(n, size, -1)).reshape(n * size, -1)
    assert_allclose(root @ root.T, np.linalg.inv(dense), atol=1e-10)


def test_an_indefinite_chain_is_refused():
    with pytest.raises(np.linalg.LinAlgError, match="not positive definite"):
        Chain(np.ones((3, 1, 1)), np.full((2, 1, 1), 2.0))
