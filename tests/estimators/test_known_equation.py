"""What all three estimators of a known equation promise."""

import pickle

import numpy as np
import pandas as pd
import pytest
from equations import LOTKA_VOLTERRA, lotka_volterra, predators_and_prey, reverting, simulate
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import Bounds
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

from sksde import AReSRegressor, MaRSRegressor, ParametricSDERegressor

pytestmark = pytest.mark.filterwarnings("error")
each_estimator = pytest.mark.parametrize(
    "estimator", [ParametricSDERegressor, MaRSRegressor, AReSRegressor]
)
SERIES = predators_and_prey()[0]


@each_estimator
def test_several_irregular_sequences_with_missing_values(estimator):
    rng, frames = np.random.default_rng(0), []
    for y, n in zip(predators_and_prey(4, n=150), [1, 30, 60, 130], strict=True):
        rows = np.sort(rng.choice(n + n // 7, n, replace=False))
        y[rows[1:], rng.integers(2, size=n - 1)] *= rng.choice([1, 1, np.nan], n - 1)
        frames.append(pd.DataFrame(y[rows], index=0.04 * rows, columns=["prey", "predators"]))
    model = estimator(lotka_volterra, np.ones(4), random_state=0).fit(frames)
    assert_allclose(model.theta_, LOTKA_VOLTERRA, rtol=0.15)
    assert_allclose(model.noise_, 0.1, rtol=0.25)
    assert model.score(frames[-1]) > 0.5


@each_estimator
@settings(max_examples=3, deadline=None, derandomize=True)
@given(st.floats(-6, 6), st.floats(-6, 6), st.floats(-4, 4), st.floats(-100, 100))
def test_units_do_not_matter(estimator, prey, predators, time, origin):
    scale, unit = 10 ** np.array([prey, predators]), 10**time
    factors = np.array([1, 1 / scale[1], 1, 1 / scale[0]]) / unit
    t = 0.04 * np.arange(40)
    plain = estimator(lotka_volterra, np.ones(4), random_state=0).fit(pd.DataFrame(SERIES[:40], t))
    scaled = estimator(lotka_volterra, factors, random_state=0)
    scaled.fit(pd.DataFrame(SERIES[:40] * scale, (t + origin) * unit))
    # Rounding alone sends the critic down another path.
    rtol = 0.02 if estimator is AReSRegressor else 2e-3
    assert_allclose(scaled.theta_ / factors, plain.theta_, rtol=rtol)
    assert_allclose(scaled.noise_ / scale, plain.noise_, rtol=5e-3)
    assert_allclose(scaled.diffusion_ * unit / np.outer(scale, scale), plain.diffusion_, atol=2e-3)
    assert_allclose(scaled.forecast(3).mean / scale, plain.forecast(3).mean, rtol=0.02)


@each_estimator
def test_a_binding_bound_is_like_a_constant(estimator):
    options = {"dt": 0.04, "random_state": 0}
    bounds = [(None, 1.5)] + [(0, None)] * 3
    bounded = estimator(lotka_volterra, np.ones(4), bounds=bounds, **options).fit(SERIES)
    fixed = estimator(lambda t, x, p: lotka_volterra(t, x, [1.5, *p]), np.ones(3), **options)
    assert_allclose(bounded.theta_, [1.5, *fixed.fit(SERIES).theta_], rtol=0.03)
    assert bounded.theta_[0] <= 1.5


@each_estimator
def test_controls_and_time_reach_the_equation(estimator):
    def heated(t, x, loss, gain, sun, u):
        return -loss * x + gain * u[0] + sun * np.sin(t)

    def power(t):
        return 5 + 2.0 * (np.floor(t / 4 + 1e-9) % 2)

    t = 0.2 * np.arange(200)
    y = simulate(lambda t, x, p: heated(t, x, *p, [power(t)]), [1, 2, 3], 0.2, [8], 0.2, 200, 0.05)
    table = pd.DataFrame({"power": power(t), "heat": y[0, :, 0]}, index=100 * np.pi + t)
    model = estimator(heated, [1, 1, 1], controls=["power"], random_state=0).fit(table)
    assert model.theta_names_ == ["loss", "gain", "sun"]
    assert_allclose(model.theta_, [1, 2, 3], rtol=0.15)
    expected = heated(2.0, 3.0, *model.theta_, [6.0])
    assert_allclose(model.drift([3.0], t=2.0, controls=[[6.0]]), expected)
    with pytest.raises(ValueError, match="t"):
        model.drift([3.0], controls=[[6.0]])


@each_estimator
def test_refits_clones_and_pickles_repeat(estimator):
    model = estimator(lotka_volterra, np.ones(4), dt=0.04, random_state=0).fit(SERIES[:30])
    for twin in clone(model).fit(SERIES[:30]), pickle.loads(pickle.dumps(model)):
        assert_array_equal(twin.theta_, model.theta_)
        assert_array_equal(twin.forecast(5).samples, model.forecast(5).samples)
    assert_array_equal(model.theta0, 1)


def test_drift_error_is_theta_error():
    model = ParametricSDERegressor(lotka_volterra, np.ones(4), dt=0.04).fit(SERIES)
    mean, std = model.drift([[3.0, 0.0]], return_std=True)
    assert_allclose(mean, [[3 * model.theta_[0], 0]], atol=1e-9)
    assert_allclose(std, [[3 * model.theta_std_[0], 0]], atol=1e-6)


def test_grid_search_picks_the_true_equation():
    def decay(t, x, theta):
        return [theta[0] * (theta[1] - x[0]), theta[2] * (theta[3] - x[1])]

    model = ParametricSDERegressor(decay, np.ones(4), dt=0.04, random_state=0)
    search = GridSearchCV(model, {"equation": [decay, lotka_volterra]}, cv=2, refit=False)
    assert search.fit(predators_and_prey(4)).best_params_ == {"equation": lotka_volterra}


@pytest.mark.parametrize(
    "bounds", [(0, 0.3), [(0, 0.3), (0, 0.3)], Bounds(0, 0.3), Bounds([0, 0], [0.3, 0.3])]
)
def test_spellings_of_bounds(bounds):
    y = simulate(reverting, [2, 1], 0.5, [-5], 0.1, 30)[0]
    model = ParametricSDERegressor(reverting, [0.1, 0.1], bounds=bounds, dt=0.1).fit(y)
    assert_allclose(model.theta_, 0.3)


@each_estimator
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"equation": lambda t, x, p: 1 / 0}, "raised ZeroDivisionError"),
        ({"equation": lambda t, x, p: x * p[7]}, "raised IndexError"),
        ({"equation": lambda x, p: x}, r"equation\(t, x, theta\) raised TypeError"),
        ({"equation": lambda t, x, p: [x[0]]}, r"one value per state.*got shape \(1,\)"),
        ({"equation": lambda t, x, p: x.sum()}, r"got shape \(\)"),
        ({"equation": lambda t, x, p: None}, "must return real numbers"),
        ({"equation": lambda t, x, p: 1j * x}, "must return real numbers"),
        ({"equation": lambda t, x, p: np.log(x - 2)}, "NaN or infinity at t="),
        ({"theta0": []}, "theta0"),
        ({"theta0": [1, np.nan, 1, 1]}, "theta0"),
        ({"theta0": "ones"}, "theta0"),
        ({"theta0": np.ones(200)}, "200 parameters cannot be estimated from 100 values"),
        ({"bounds": (2, 3)}, "outside its bounds"),
        ({"bounds": (1, 1)}, "low < high"),
        ({"bounds": [(0, 9)] * 3}, "each of the 4 parameters"),
        ({"bounds": {"alpha": (0, 9)}}, "bounds names 'alpha'"),
        ({"noise": -1}, "noise"),
        ({"noise": [1, 1, 1]}, "noise"),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(estimator, options, message):
    model = estimator(lotka_volterra, np.ones(4)).set_params(**options)
    with pytest.raises(ValueError, match=message):
        model.fit(SERIES)
    assert not [name for name in vars(model) if name.endswith("_")]


@each_estimator
def test_an_equation_must_be_a_function(estimator):
    with pytest.raises(TypeError, match="must be a function"):
        estimator("a * x", [1]).fit(SERIES)
