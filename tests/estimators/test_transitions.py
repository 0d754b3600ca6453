"""Passage times, entropy production and the long run against closed forms."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from linear_model import KnownRegressor, linear_model
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.integrate import cumulative_trapezoid, trapezoid
from scipy.linalg import expm, solve_continuous_lyapunov
from sklearn.exceptions import ConvergenceWarning

from sksde import GPSDERegressor, ParametricSDERegressor
from sksde._prediction.landscape.crossings import PROBE


def given_model(n_states=1, matrix=None, q=None, **parameters):
    model = KnownRegressor(**parameters).fit(np.random.default_rng(0).normal(size=(9, n_states)))
    if matrix is not None:
        linear = linear_model(np.array(matrix, float), np.array(q, float), np.full(n_states, 0.01))
        model._model = replace(model._model, model=linear)
    return model


def linear_path(matrix, q, n_rows, step=0.1, seed=0):
    spread, carry = solve_continuous_lyapunov(matrix, -np.array(q)), expm(step * np.array(matrix))
    rng = np.random.default_rng(seed)
    x = rng.multivariate_normal(0 * carry[0], spread - carry @ spread @ carry.T, n_rows)
    for k in range(1, n_rows):
        x[k] += carry @ x[k - 1]
    return x


def learn(X, **parameters):
    return GPSDERegressor(dt=0.1, order=1, method="evidence", random_state=0, **parameters).fit(X)


@pytest.mark.parametrize("n_states", [1, 3])
def test_a_brownian_motion_reaches_a_slanted_plane_by_levys_law(n_states):
    """Without the crossings between steps the first share would be zero, and the last 0.65."""
    model, waits = given_model(n_states, rate=0), np.array([0.05, 0.25, 1])
    times = model.first_passage([0] * n_states, lambda x: x.sum(-1) >= 0.3 * n_states**0.5, 1, 6000)
    assert_allclose(
        (times[:, None] <= waits).mean(0), 2 * stats.norm.sf(0.3 / waits**0.5), atol=0.02
    )
    assert np.isinf(times[times > 1]).all()


@pytest.mark.parametrize("region", [lambda x: x >= 1, lambda x: np.abs(x[:, 0] - 1.001) <= 0.001])
def test_the_mean_escape_time_is_the_double_integral(region):
    x = np.linspace(-6, 1, 7001)
    inner = cumulative_trapezoid(np.exp(-(x**2)), x, initial=0) * np.exp(x**2)
    times = given_model().first_passage(0, region, 1000, 5000)
    assert times.mean() == pytest.approx(2 * trapezoid(inner[x >= 0], x[x >= 0]), rel=0.05)


@pytest.mark.parametrize("n_states", [1, 2])
def test_a_brownian_motion_leaves_a_ball_in_its_mean_time(n_states):
    model, starts = given_model(n_states, rate=0), np.outer([0, 0.5, 2], np.eye(n_states)[0])
    times = model.first_passage(starts, lambda x: (x**2).sum(-1) >= 1, 100, 4000)
    assert_allclose(times.mean(1), np.array([1, 0.75, 0]) / n_states, rtol=0.05)


def test_probes_make_up_for_the_maximum_between_points():
    rng = np.random.default_rng(0)
    steps, probes = rng.normal(size=(2, 8000, 100))
    walk = steps.cumsum(1)
    peaks = walk + (np.sqrt(steps**2 + 2 * rng.exponential(size=steps.shape)) - steps) / 2
    inner = np.abs(walk.argmax(1) - 50) < 40
    misses = (walk + PROBE * np.abs(probes)).max(1) - peaks.max(1)
    assert abs(misses[inner].mean()) < 0.025


@pytest.mark.parametrize("n_states", [1, 2])
def test_without_noise_the_time_falls_between_steps(n_states):
    model = given_model(n_states, sigma=0)
    times = model.first_passage([2] * n_states, lambda x: x[:, 0] <= 0.7, 5, 3)
    assert_allclose(times, np.log(2 / 0.7), atol=0.006)
    assert np.isinf(model.first_passage([2] * n_states, lambda x: x[:, 0] <= 0.7, 1.04, 3)).all()


def test_each_path_keeps_its_own_drift_and_time_and_controls_act():
    """The state is a ramp, so the time that it takes tells the slope of its path."""
    t, rng = np.arange(40.0), np.random.default_rng(0)
    X = pd.DataFrame({"x": t**2 / 2 + rng.normal(0, 30, 40), "u": 1.0}, t)
    model = ParametricSDERegressor(
        lambda t, x, a, u: a * t * u[0] + 0 * x, [1], diffusion_type="none", controls=["u"]
    ).fit(X)
    times = model.first_passage(0, lambda x: x >= 700, 50, 1000, t=10, controls=1, random_state=0)
    slopes = 2 * 700 / ((10 + times) ** 2 - 100)
    assert slopes.mean() == pytest.approx(model.theta_[0], rel=0.005)
    assert slopes.std() == pytest.approx(model.theta_std_[0], rel=0.15)


def test_a_position_of_order_two_passes_a_quarter_period_later():
    x = linear_path([[0, 1], [-4, -0.1]], [[0, 0], [0, 0.01]], 1500)[:, 0]
    model = GPSDERegressor(dt=0.1, order=2, method="evidence", random_state=0).fit(x)
    times = model.first_passage(x.std(), lambda x: x <= 0, 5, velocity=0)
    assert np.median(times) == pytest.approx(np.pi / 4, rel=0.06)


def test_calls_repeat_and_memory_does_not_grow_with_the_horizon():
    model, peaks = given_model(), []
    assert_array_equal(*(model.first_passage(0, lambda x: x > 1, 9) for _ in range(2)))
    for horizon in 100, 500:
        tracemalloc.start()
        assert np.isinf(model.first_passage(0, lambda x: x > 9, horizon, 500)).all()
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


@pytest.mark.parametrize(
    ("region", "horizon", "message"),
    [
        (1.0, 1, "must be a function"),
        (lambda x: x[:, 0] - 1, 1, "True or False"),
        (lambda x: x[0] > 1, 1, "True or False"),
        (lambda x: x[:, 0] > 1, np.inf, "positive and finite"),
        (lambda x: x[:, 0] > 1, 1e9, "nearer horizon"),
    ],
)
def test_a_bad_region_or_horizon_is_refused(region, horizon, message):
    with pytest.raises((TypeError, ValueError), match=message):
        given_model(2).first_passage([0, 0], region, horizon)


@pytest.mark.parametrize(
    ("matrix", "q"),
    [([[-1, -1.5], [1.5, -1]], np.eye(2)), ([[-2, 1], [1, -2]], np.diag([1.0, 4.0]))],
    ids=["a rotating trap", "two temperatures"],
)
@pytest.mark.parametrize("noise", [0, 0.3])
def test_a_linear_system_produces_entropy_at_its_rate_whatever_the_noise(matrix, q, noise):
    spread = solve_continuous_lyapunov(matrix, -q)
    current = matrix + q / 2 @ np.linalg.inv(spread)
    truth = np.trace(current.T @ np.linalg.inv(q / 2) @ current @ spread)
    X = 7 * np.random.default_rng(1).normal(linear_path(matrix, q, 8000), noise)
    rate, std = learn(X).entropy_production(X, return_std=True)
    assert abs(rate - truth) < 2.5 * std
    assert 1 < std / np.sqrt(8 * rate / 800) < 1.8


def test_the_errors_of_a_drift_add_no_entropy_in_equilibrium():
    """Left in, they would add 2 / T for each of the six planes, which is 0.24."""
    results = []
    for seed in range(5):
        X = linear_path(-np.eye(4), np.eye(4), 500, seed=seed)
        model = ParametricSDERegressor(
            lambda t, x, a: a.reshape(4, 4) @ x, -np.eye(4).ravel(), dt=0.1, noise=0.01
        )
        results.append(model.set_params(random_state=0).fit(X).entropy_production(X, True))
    rate, std = np.transpose(results)
    assert rate.mean() < 0.12 and (rate < 2 * std).all()


def test_a_diffusion_that_varies_is_no_driving_if_the_drift_balances_it():
    """With f = ∇·D - D x the standard normal is in detailed balance."""

    def spread(t, x, size):
        return size * np.sqrt(1 + np.array([x[0] + x[1], x[0]]) ** 2 / 2)

    def balanced(t, x, size):
        return size**2 / 2 * np.array([x[0] + x[1], 0 * x[0]]) - spread(t, x, size) ** 2 / 2 * x

    rng, rows = np.random.default_rng(0), [np.zeros(2)]
    for kick in rng.normal(0, 0.02**0.5, (1500, 2)):
        rows.append(rows[-1] + 0.02 * balanced(0, rows[-1], 1) + spread(0, rows[-1], 1) * kick)
    X = np.array(rows)
    model = ParametricSDERegressor(balanced, [1], diffusion_function=spread, dt=0.02).fit(X)
    assert model.entropy_production(X) < 1e-6


def test_entropy_production_needs_a_noisy_steady_state():
    X = linear_path(-np.eye(2), np.eye(2), 100)
    assert given_model().entropy_production(X[:, 0], return_std=True) == (0, 0)
    driven = pd.DataFrame({"x": X[:, 0], "u": X[:, 1]})
    for model, data, message in [
        (given_model(2, sigma=0), X, "no diffusion"),
        (given_model(2, periodic=True), X, "depends on time"),
        (given_model(2), X[:20], "too short"),
        (given_model(31), np.ones((5, 31)), "limit of 30"),
        (KnownRegressor(controls="u").fit(driven), driven, "controls change"),
        (GPSDERegressor(order=2, method="evidence").fit(X[:, 0].cumsum()), X[:, 0], "order 2"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.entropy_production(data)


@pytest.mark.parametrize("friction", [0.1, 2])
def test_the_long_run_of_an_oscillator_has_its_exact_variance(friction):
    model = given_model(2, [[0, 1], [-1, -friction]], [[0, 0], [0, 2 * friction]])
    assert_allclose(model.stationary_distribution(30_000).std(0), 1, rtol=0.05)


def test_paths_that_run_away_are_given_up_before_they_overflow():
    model = given_model(2, [[0.2, 0], [0, -1]], np.eye(2))
    with pytest.warns(ConvergenceWarning, match="did not settle"):
        assert np.abs(model.stationary_distribution()).max() < 1e9
