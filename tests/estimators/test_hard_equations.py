"""Known equations that are stiff, or whose data have gross errors, jumps or unchecked growth."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp
from scipy.signal import lfilter
from sklearn.exceptions import ConvergenceWarning
from truth import reverting

from sksde import ParametricSDERegressor


def decay(t, x, rate):
    return -rate * x


@pytest.mark.parametrize("code", [-999, 30])
def test_a_gross_error_costs_no_more_than_a_missing_value(code):
    y = reverting(0.1, 300) + np.random.default_rng(1).normal(0, 0.1, 300)
    gappy, spoiled = (np.where(np.arange(300) == 150, value, y) for value in (np.nan, code))
    clean, model = (ParametricSDERegressor(decay, [1]).fit(own) for own in (gappy, spoiled))
    assert_allclose(model.theta_, clean.theta_, rtol=0.02)
    assert np.flatnonzero(model.robust_weights(spoiled)[0] < 0.1).tolist() == [150]


def test_jumps_leave_the_rate_alone_and_come_back_in_forecasts():
    rng = np.random.default_rng(0)
    y = lfilter([1], [1, -0.9], rng.normal(0, 0.05, 800) + 3 * (rng.random(800) < 0.03))
    model = ParametricSDERegressor(decay, [1], random_state=0).fit(y)
    assert_allclose(model.theta_, -np.log(0.9), rtol=0.05)
    steps = np.diff(model.forecast(100).paths, axis=1)
    assert 0.015 < np.mean(steps > 2) < 0.05 and np.mean(steps < -2) < 0.003


def test_rows_further_apart_than_the_relaxation_time_bias_nothing():
    y = reverting(1.5, 1000)
    model = ParametricSDERegressor(decay, [1], noise=0).fit(y)
    assert_allclose(model.theta_, -np.log(y[1:] @ y[:-1] / (y[:-1] @ y[:-1])), rtol=0.02)


def test_robertsons_stiff_reactions():
    def reactions(t, x, slow, fast, middle):
        made, lost = slow * x[0] - middle * x[1] * x[2], fast * x[1] ** 2
        return [-made, made - lost, lost]

    t, truth = np.r_[0, np.geomspace(1e-4, 1e3, 29)], (0.04, 3e7, 1e4)
    exact = {"method": "Radau", "rtol": 1e-7, "atol": 1e-12, "args": truth}
    x = solve_ivp(reactions, (0, 2e3), [1, 0, 0], t_eval=np.r_[t, 2e3], **exact).y.T
    y = x[:-1] + 0.003 * x.max(0) * np.random.default_rng(0).normal(size=(len(t), 3))
    model = ParametricSDERegressor(
        reactions, [0.1, 1e7, 3e4], bounds=(0, None), diffusion_type="none", random_state=0
    ).fit(pd.DataFrame(y, t))
    assert_allclose(model.theta_, truth, rtol=0.05)
    assert_allclose(model.forecast([2e3], n_samples=20).paths.mean(0), x[-1:], rtol=0.05)


def test_a_fit_that_was_cut_short_is_not_followed_far_beyond_the_data():
    y = np.exp(np.linspace(0, 3, 60)) + np.random.default_rng(0).normal(0, 0.1, 60)
    model = ParametricSDERegressor(lambda t, x, rate: rate * x**2, [1], diffusion_type="none")
    with pytest.warns(ConvergenceWarning, match="ran out of steps"):
        model.set_params(max_iter=1, noise=0.1).fit(y)
    assert np.abs(model.forecast(30, n_samples=20).paths).max() < 2 * y.max()


def test_an_equation_that_blows_up_is_followed_there_and_does_not_come_back():
    t = np.linspace(0, 0.9, 30)
    y = 1 / (1 - t) + np.random.default_rng(0).normal(0, 0.01, 30)
    model = ParametricSDERegressor(lambda t, x, rate: rate * x**2, [2], diffusion_type="none")
    paths = model.fit(pd.Series(y, t)).forecast([0.95, 1.1, 1.2, 1.3], n_samples=4).paths[..., 0]
    assert_allclose(paths[:, 0], 20, rtol=0.02)
    assert 1e8 < paths[:, 1:].min() == paths[:, 1:].max() < np.inf
