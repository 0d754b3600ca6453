"""The parts of the hidden-state model, against recursions, quadrature and dense algebra."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal

from sksde._fitting.hidden.record import Trials
from sksde._fitting.hidden.training import forecasts, jacobian
from sksde._model.memory import Autoregression, Extent, Member, Memory, inputs_of
from sksde._model.scale import Scale
from sksde._numerics.lattice import Lattice
from sksde._numerics.sequences import Sequences
from sksde._prediction.hidden import Autoregressive, Frame

quick = settings(max_examples=25, deadline=None, derandomize=True)


def one(times, values, controls=None):
    controls = None if controls is None else [np.asarray(controls, float).reshape(len(times), -1)]
    values = np.asarray(values, float).reshape(len(times), -1)
    return Sequences.join([np.asarray(times, float)], [values], controls)


def network(rng, n_kernels=3):
    memory = Memory((3, 2), (2,), 0.5)
    weights = 0.2 * rng.standard_normal((2, 9 + n_kernels))
    return Autoregression(memory, weights, 0.4 * rng.standard_normal((n_kernels, 9)))


@quick
@given(
    st.lists(st.integers(1, 12), min_size=1, max_size=4),
    st.tuples(st.integers(0, 5), st.integers(1, 5)),
    st.floats(0, 0.95),
)
def test_the_states_follow_the_matrices_from_rest_in_each_sequence(lengths, sizes, pole):
    rng, memory = np.random.default_rng(0), Memory(sizes[:1], sizes[1:], pole)
    values, controls = ([rng.standard_normal((n, 1)) for n in lengths] for _ in range(2))
    a, b, c = memory.matrices
    expected = []
    for y, u in zip(values, controls, strict=True):
        x = np.linalg.solve(np.eye(len(a)) - a, b @ y[0] + c @ u[0])
        for row in range(len(y)):
            expected.append(x)
            x = a @ x + b @ y[row] + c @ u[row]
    nodes = Sequences.join([np.arange(n) for n in lengths], values, controls)
    assert_allclose(memory.states(nodes), expected, atol=1e-9)


@pytest.mark.parametrize("pole", [0.0, 0.4, 0.92])
@pytest.mark.parametrize("size", [2, 10, 32])
def test_the_filters_are_orthonormal_and_forget_within_their_reach(size, pole):
    memory = Memory((size,), (), pole)
    a, b, _ = memory.matrices
    echoes = np.array([np.linalg.matrix_power(a, k)[1:] @ b[:, 0] for k in range(memory.reach)])
    assert_allclose(echoes.T @ echoes, np.eye(size - 1), atol=1e-4)


def test_moments_of_the_kernels_match_sampling():
    rng = np.random.default_rng(0)
    model, root, x = network(rng), 0.6 * rng.standard_normal((7, 7)), rng.standard_normal(7)
    model = replace(model, weights=model.weights * np.repeat([1, 5], [9, 3]))
    u, covariance = np.array([0.3]), root @ root.T
    mean, slopes, missed = (
        own[0] for own in model.moments(inputs_of(x[None], u), covariance[None])
    )
    away = rng.standard_normal((400_000, 7)) @ root.T
    draws = model(inputs_of(x + away, u))
    assert_allclose(mean, draws.mean(0), atol=0.01)
    assert_allclose(slopes @ covariance, draws.T @ away / len(away), atol=0.02)
    assert_allclose(missed, np.cov((draws - away @ slopes.T).T), atol=0.005)
    assert np.diag(missed).min() > 0.03


@pytest.mark.parametrize("length", [1, 6])
def test_the_jacobian_of_forecasts_matches_differences_also_at_a_bound(length):
    rng = np.random.default_rng(1)
    model, bounds, shape = network(rng), (np.full(2, -0.5), np.full(2, 0.5)), (length, 4, 2)
    controls, scale = rng.standard_normal((length, 4, 1)), rng.uniform(1, 2, shape)
    trials = Trials(rng.standard_normal((4, 7)), controls, np.zeros(shape), scale, np.zeros(0))
    inputs, means = forecasts(model, trials, bounds)
    free = np.abs(means) < 0.5
    assert 0 < free.mean() < 1

    def flat(parameters):
        return (scale * forecasts(model.at(parameters), trials, bounds)[1]).swapaxes(0, 1).ravel()

    nudges = 1e-6 * np.eye(len(model.parameters))
    expected = [(flat(model.parameters + e) - flat(model.parameters - e)) / 2e-6 for e in nudges]
    assert_allclose(jacobian(model, inputs, free, scale), np.transpose(expected), atol=1e-7)


def test_a_lattice_averages_values_before_a_node_and_held_controls_after_it():
    data = one([0, 0.5, 2, 2.5, 3, 8], [1, 2, 4, np.nan, 6, 7], [10, 20, 30, 40, 50, 60])
    lattice = Lattice.of(data, 2.0, np.array([0]))
    assert_allclose(lattice.nodes.values[:, 0], [1, 3, 6, np.nan, 7])
    assert_allclose(lattice.nodes.controls[:, 0], [17.5, 42.5, 50, 50, 60])
    assert_allclose(lattice.node, [0, 1, 1, 2, 2, 4])
    assert_allclose(lattice.share, [1, 0.25, 1, 0.25, 0.5, 1])


def test_the_path_through_regular_rows_keeps_them_and_crosses_gaps_straight():
    data = Sequences.join(
        [np.array([0.0, 1, 4]), np.array([7.0, 8])], [np.c_[[1.0, 2, 8]], np.c_[[5.0, 3]]]
    )
    path, seen = Lattice.of(data, 1.0, data.offsets[:-1]).path_through(data.values)
    assert_allclose(path[:, 0], [1, 2, 4, 6, 8, 5, 3], atol=1e-4)
    assert_allclose(seen[:, 0], [1, 1, 0, 0, 1, 1, 1])


class Linear:
    """A linear member, beside the joint Gaussian of its first ``n`` nodes."""

    def __init__(self, n):
        rng = np.random.default_rng(2)
        model, self.controls = network(rng, 0), rng.standard_normal((n, 1))
        innovation, self.white = np.array([[0.3, 0.1], [0.1, 0.2]]), np.array([0.04, 0.03])
        start, zero = (rng.standard_normal(7), 0.5 * np.eye(7)), np.zeros(2)
        extent = Extent(np.full((1, 2), -9), np.full((1, 2), 9), np.full((1, 1), 9))
        member = Member(model, innovation, self.white, zero, zero, start, extent, 100.0)
        frame = Frame(Scale.plain(zero, np.ones(2)), Scale.plain(zero[:1], np.ones(1)), 1.0)
        self.model = Autoregressive(member, frame)

        # Each quantity is a mean and loadings on the start's and the innovations' normal numbers.
        (a, b, c), w = model.memory.matrices, model.weights
        x = np.c_[start[0], np.sqrt(0.5) * np.eye(7, 7 + 2 * n)]
        values, states = [], []
        for k, u in enumerate(self.controls):
            y = w[:, :7] @ x
            y[:, 0] += w[:, 7:] @ np.r_[u, 1]
            y[:, 8 + 2 * k : 10 + 2 * k] += np.linalg.cholesky(innovation)
            x = a @ x + b @ y
            x[:, 0] += c @ u
            values.append(y)
            states.append(x[model.memory.is_hidden])
        self.values, self.states = np.vstack(values), np.vstack(states)
        self.truth = (self.values @ np.r_[1, rng.standard_normal(7 + 2 * n)]).reshape(n, 2)

    def given(self, wanted, known):
        """Mean and covariance of the ``wanted`` quantities, given the ``known`` values."""
        seen = self.values[: known.size][known.ravel()]
        gain = wanted[:, 1:] @ np.linalg.pinv(seen[:, 1:])
        rest = wanted[:, 1:] - gain @ seen[:, 1:]
        return wanted[:, 0] + gain @ (self.truth[: len(known)][known] - seen[:, 0]), rest @ rest.T

    def rows(self, known, first=0):
        rows = slice(first, first + len(known))
        values = np.where(known, self.truth[rows], np.nan)
        return one(np.arange(len(self.truth))[rows], values, self.controls[rows])


@pytest.fixture(scope="module")
def linear():
    known = np.random.default_rng(3).random((14, 2)) < 0.7
    known[[0, -1]], known[5:8] = True, False
    return Linear(20), known


def test_log_densities_add_up_to_the_joint_gaussian(linear):
    linear, known = linear
    later, first = known & (np.arange(14) > 0)[:, None], known[:1]
    mean, covariance = linear.given(linear.values[:28][later.ravel()], first)
    expected = multivariate_normal(mean, covariance).logpdf(linear.truth[:14][later])
    assert_allclose(linear.model.log_densities(linear.rows(known)).sum(), expected, atol=0.01)


def test_residuals_are_the_standardised_errors_given_earlier_rows(linear):
    linear, known = linear
    residuals = linear.model.residuals(linear.rows(known))
    assert np.isnan(residuals[0]).all()
    for k in range(1, 14):
        mean, covariance = linear.given(linear.values[2 * k : 2 * k + 2], known[:k])
        expected = (linear.truth[k] - mean) / np.sqrt(np.diag(covariance))
        assert_allclose(residuals[k], np.where(known[k], expected, np.nan), atol=1e-8)


def test_smoothing_matches_the_joint_gaussian(linear):
    linear, known = linear
    data, seen = linear.rows(known), linear.values[:28][known.ravel()]
    mean, covariance = linear.given(linear.values[:28], known)
    # The white noise is a part of the values, and its mean is its variance times their score.
    score = np.linalg.solve(seen[:, 1:] @ seen[:, 1:].T, linear.truth[:14][known] - seen[:, 0])
    mean[known.ravel()] -= np.tile(linear.white, 14)[known.ravel()] * score
    smoothed = linear.model.smooth(data, noisy=True)
    assert_allclose(smoothed.mean.ravel(), mean, atol=1e-8)
    assert_allclose(smoothed.std[~known] ** 2, np.diag(covariance)[~known.ravel()], atol=1e-8)

    hidden, (mean, covariance) = (
        linear.model.smooth_hidden(data),
        linear.given(linear.states[:56], known),
    )
    assert_allclose(hidden.mean.ravel(), mean, atol=1e-8)
    assert_allclose(hidden.std.ravel() ** 2, np.diag(covariance), atol=1e-8)


def test_forecasts_match_the_joint_gaussian(linear):
    linear, known = linear
    model, future = linear.model, linear.rows(np.ones((6, 2), bool), 14)
    mean, covariance = linear.given(linear.values[28:], known)
    start = model.condition(linear.rows(known[9:], 9), model.condition(linear.rows(known[:9])))
    paths, samples = (own.reshape(-1, 12) for own in model.sample(start, future, 20_000, 0))
    assert_allclose(samples.mean(0), mean, atol=0.02)
    assert_allclose(np.cov(samples.T), covariance, atol=0.02)
    assert_allclose(
        np.cov(paths.T).diagonal(), np.diag(covariance) - np.tile(linear.white, 6), atol=0.02
    )
    assert_allclose((samples - paths).var(0), np.tile(linear.white, 6), rtol=0.05)
    moments = model.moments(start, future, 20_000, 0)
    assert_allclose(moments.mean.ravel(), mean, atol=1e-8)
    assert_allclose(moments.std.ravel() ** 2, np.diag(covariance), rtol=0.05)


def test_draws_in_gaps_and_beyond_are_joint(linear):
    linear, known = linear
    future, open_ = linear.rows(np.ones((6, 2), bool), 14), np.r_[~known.ravel(), [True] * 12]
    samples = linear.model.sample_given(linear.rows(known), future, 20_000, 0).samples.reshape(
        -1, 40
    )
    mean, covariance = linear.given(linear.values[open_], known)
    assert_allclose(samples[:, open_].mean(0), mean, atol=0.02)
    assert_allclose(np.cov(samples[:, open_].T), covariance, atol=0.035)


def test_a_forecast_between_nodes_lies_on_the_line_between_them(linear):
    linear, known = linear
    start, controls = linear.model.condition(linear.rows(known)), np.full(3, linear.controls[13])
    mean = linear.model.moments(start, one([14, 14.25, 15], np.zeros((3, 2)), controls), 2, 0).mean
    assert_allclose(mean[1], 0.75 * mean[0] + 0.25 * mean[2])


def test_long_sequences_are_cut_without_a_trace():
    linear, known = Linear(420), np.random.default_rng(4).random((420, 2)) < 0.8
    mean = linear.given(linear.values, known)[0].reshape(-1, 2)
    assert_allclose(linear.model.smooth(linear.rows(known)).mean[~known], mean[~known], atol=1e-3)
