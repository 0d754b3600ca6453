"""The parts of MaRS and AReS, against finite differences and textbook algebra."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime
from scipy.spatial.distance import cdist

from sksde._numerics.sequences import Sequences
from sksde._published.slopes.critic import Critic
from sksde._published.slopes.mmd import discrepancy
from sksde._published.slopes.split import Split, cut_into_windows
from sksde._published.slopes.split_posterior import draw_around, posterior_means
from sksde._published.slopes.time_kernels import TIME_KERNELS


@pytest.mark.parametrize(("name", "shape"), [("rbf", (1.5, 0.7)), ("sigmoid", (1.5, 0.7, 2.0))])
def test_kernel_derivatives(name, shape):
    kernel, t, h = TIME_KERNELS[name], np.linspace(0, 2, 6), 1e-4

    def slope(t_other):
        above, below = (kernel.value(t[:, None] + s, t_other, *shape) for s in (h, -h))
        return (above - below) / (2 * h)

    first, second = kernel.derivatives(t[:, None], t, *shape)
    assert_allclose(first, slope(t), atol=1e-6)
    assert_allclose(second, (slope(t + h) - slope(t - h)) / (2 * h), atol=1e-5)


def test_draws_have_the_moments_of_the_papers_two_step_sampler():
    t, rng = np.array([0, 0.6, 1.5, 2.2, 3.4]), np.random.default_rng(0)
    y, diffusion = rng.standard_normal((5, 2)), np.array([[0.3, 0.1], [0.1, 0.2]])
    noise, rate, kernel = np.array([0.05, 0.1]), 0.7, TIME_KERNELS["rbf"]
    split = Split(kernel, np.array([[1.0, 1.0], [0.8, 0.8]]), rate, diffusion, noise)
    windows = Sequences.join([t - 50], [y])
    means = posterior_means(split, windows, np.zeros((2, 5, 2)))
    draws = draw_around(means, split, windows, 100_000, rng)

    s, inverse = t[:, None], np.linalg.inv
    c, cross, second = (
        np.kron(np.eye(2), m)
        for m in (kernel.value(s, t, 1, 0.8), *kernel.derivatives(s, t, 1, 0.8))
    )
    o = np.kron(diffusion, (np.exp(-rate * abs(s - t)) - np.exp(-rate * (s + t))) / (2 * rate))
    errors, flat = np.diag(noise.repeat(5)), y.T.ravel()
    total, derive = inverse(c + o + errors), cross @ inverse(c)
    o_mean, o_spread = o @ total @ flat, o - o @ total @ o
    gain = c @ inverse(c + errors)
    rest = np.eye(10) - gain
    expected = {
        "slopes": (
            derive @ c @ total @ flat,
            derive @ (c - c @ total @ c) @ derive.T + second - derive @ cross.T,
        ),
        "pull": (rate * o_mean, rate**2 * o_spread),
        "states": (gain @ flat + rest @ o_mean, rest @ c + rest @ o_spread @ rest.T),
    }
    for name, (mean, covariance) in expected.items():
        samples = getattr(draws, name).transpose(0, 2, 1).reshape(-1, 10)
        assert_allclose(samples.mean(0), mean, atol=1e-8)
        assert_allclose(np.cov(samples.T), covariance, atol=0.02 * covariance.max())


def test_windows_are_short_and_span_no_sequences_or_long_gaps():
    times = [0.1 * np.arange(1000), np.r_[0.1 * np.arange(5), 50, 50.1]]
    data = Sequences.join(times, [np.zeros((len(t), 1)) for t in times])
    assert list(cut_into_windows(data, 0.1).lengths) == [100] * 10 + [5, 2]


def test_discrepancy_and_its_gradient():
    data, model = np.random.default_rng(0).standard_normal((2, 6, 3))
    own, cross = (1 / (1 + cdist(model, other, "sqeuclidean") / 2.5) for other in (model, data))
    apart = np.subtract.outer(range(6), range(6)) % 3 != 0
    value, gradient = discrepancy(data, model, 2.5)
    assert_allclose(value, own[apart].mean() - 2 * cross.mean())
    slopes = approx_fprime(model.ravel(), lambda m: discrepancy(data, m.reshape(6, 3), 2.5)[0])
    assert_allclose(gradient.ravel(), slopes, atol=1e-6)


def test_critic_gradients_and_clipping():
    rng = np.random.default_rng(0)
    critic, inputs, weights = Critic([3, 5, 4], rng), rng.normal(size=(6, 3)), rng.normal(size=6)
    critic.vector[:] = rng.standard_normal(len(critic.vector))

    def scores(vector, x):
        first, second, last = np.split(vector, [20, 44])
        for layer in first.reshape(4, 5), second.reshape(6, 4):
            x = np.maximum(x @ layer[:-1] + layer[-1], 0)
        return x @ last[:-1] + last[-1]

    vector = critic.vector.astype(float)
    in_inputs = approx_fprime(inputs.ravel(), lambda x: scores(vector, x.reshape(6, 3)).sum())
    assert_allclose(critic.input_gradient(inputs).ravel(), in_inputs, atol=1e-4)
    critic.ascend(inputs, weights)
    in_weights = approx_fprime(vector, lambda v: weights @ scores(v, inputs))
    assert_allclose(critic.gradient, in_weights, atol=1e-4)
    assert np.abs(critic.vector).max() <= 0.01
