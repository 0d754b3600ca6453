"""ParametricSDERegressor against exact likelihoods, least squares and known systems."""

import warnings

import numpy as np
import pandas as pd
import pytest
from equations import (
    LOTKA_VOLTERRA,
    double_well,
    lotka_volterra,
    oscillator,
    predators_and_prey,
    reverting,
    simulate,
)
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp
from scipy.optimize import least_squares, minimize
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from sksde import ParametricSDERegressor

pytestmark = pytest.mark.filterwarnings("error")


def assert_covers(model, truth, errors=3):
    assert (np.abs(model.theta_ - truth) < errors * model.theta_std_).all(), model.summary()


def kalman_cost(p, t, y):
    """Minus the exact log-likelihood of a noisy Ornstein–Uhlenbeck process, given y[0]."""
    rate, level, (diffusion, noise) = p[0], p[1], np.exp(p[2:])
    mean, variance, cost = y[0], noise, 0.0
    for decay, value in zip(np.exp(-rate * np.diff(t)), y[1:], strict=True):
        mean = level + decay * (mean - level)
        variance = decay**2 * variance + diffusion * (1 - decay**2) / (2 * rate)
        total = variance + noise
        cost += (np.log(2 * np.pi * total) + (value - mean) ** 2 / total) / 2
        mean, variance = mean + variance / total * (value - mean), variance * noise / total
    return cost


@pytest.mark.parametrize("share", [1.0, 0.6])
def test_maximum_and_curvature_are_those_of_the_exact_kalman_likelihood(share):
    y = simulate(reverting, [0.5, 1], 0.5, [2], 0.4, 500, 0.2)[0, :, 0]
    rows = np.flatnonzero(np.random.default_rng(0).random(500) < share)
    t, y = 0.4 * rows, y[rows]
    exact = minimize(kalman_cost, [0.5, 1, -1.4, -3.2], (t, y), method="BFGS")
    steps = 1e-3 * np.eye(4)
    hessian = [
        [
            sum(
                s * r * kalman_cost(exact.x + s * a + r * b, t, y) for s in (1, -1) for r in (1, -1)
            )
            for a in steps
        ]
        for b in steps
    ]
    std = np.sqrt(np.diag(np.linalg.inv(np.array(hessian) / 4e-6)))[:2]

    series = pd.Series(y, index=t)
    model = ParametricSDERegressor(reverting, [1, 1]).fit(series)
    assert_allclose(model.theta_, exact.x[:2], rtol=3e-3)
    assert_allclose([model.diffusion_[0, 0], model.noise_[0] ** 2], np.exp(exact.x[2:]), rtol=0.01)
    assert_allclose(model.log_likelihood(series), -exact.fun, atol=0.05)
    assert_allclose(model.theta_std_, std, rtol=0.1)


def test_intervals_cover_on_short_series():
    model = ParametricSDERegressor(lotka_volterra, np.ones(4), dt=0.04)
    ends = np.array([model.fit(y).confidence_intervals() for y in predators_and_prey(40)])
    assert np.mean((ends[..., 0] < LOTKA_VOLTERRA) & (ends[..., 1] > LOTKA_VOLTERRA)) >= 0.88
    assert np.median(np.diff(ends)[..., 0] / LOTKA_VOLTERRA) < 0.5


@pytest.mark.parametrize("factor", [0.1, 10, np.array([10, 0.1])])
def test_a_start_off_by_ten_gives_the_same_optimum(factor):
    def saturating(t, x, theta):
        return -theta[0] * x / (theta[1] + x)

    truth = np.array([2.0, 3.0])
    y = simulate(saturating, truth, 0.05, [10], 0.2, 50, 0.05)[0]
    near, far = (
        ParametricSDERegressor(saturating, s, dt=0.2).fit(y) for s in (truth, factor * truth)
    )
    assert_allclose(far.theta_, near.theta_, rtol=1e-3)
    assert_covers(far, truth)


def test_heavy_noise_does_not_blur_a_double_well():
    y = simulate(double_well, [0.1, 4], 1.0, [2], 0.4, 300, 0.4, count=50)
    model = ParametricSDERegressor(double_well, [1, 1], dt=0.4).fit(y)
    assert_allclose(model.theta_, [0.1, 4], rtol=0.07)


@pytest.mark.parametrize("seed", range(3))
def test_a_path_that_barely_feels_the_walls_stays_on_the_ridge(seed):
    """The likelihood is then nearly flat along theta[0] * theta[1] = constant."""
    for y in simulate(double_well, [0.005, -10], 0.5, [0], 0.4, 51, 0.1, count=4, seed=seed):
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model = ParametricSDERegressor(double_well, [1, 1], dt=0.4).fit(y)
        assert np.abs(model.drift(y)).max() < 5


def test_ode_fit_is_least_squares_on_solve_ivp():
    t = np.linspace(0, 4, 40)

    def solve(p):
        options = {"t_eval": t, "args": (p[:4],), "rtol": 1e-9, "atol": 1e-9}
        return solve_ivp(lotka_volterra, (0, 4), p[4:], **options).y.T

    truth = np.r_[LOTKA_VOLTERRA, 5, 3]
    y = solve(truth) + np.random.default_rng(0).normal(0, 0.05, (40, 2))
    exact = least_squares(lambda p: (solve(p) - y).ravel() / 0.05, truth)
    std = np.sqrt(np.diag(np.linalg.inv(exact.jac.T @ exact.jac)))[:4]

    model = ParametricSDERegressor(
        lotka_volterra, np.ones(4), diffusion_type="none", noise=0.05, dt=t[1], random_state=0
    ).fit(y)
    assert (np.abs(model.theta_ - exact.x[:4]) < 0.1 * std).all()
    assert_allclose(model.theta_std_, std, rtol=0.1)
    assert not model.diffusion_.any()
    assert_allclose(model.noise_, 0.05)
    assert_allclose(model.smooth(y), solve(exact.x), atol=0.01)


def test_geometric_brownian_motion_matches_its_closed_form_over_decades():
    dt, rng = 0.05, np.random.default_rng(1)
    returns = rng.normal(0.15 * dt, 0.3 * np.sqrt(dt), 1000)
    prices = 100 * np.exp(np.r_[0, returns.cumsum()])[:, None]
    model = ParametricSDERegressor(
        lambda t, x, mu, sigma: mu * x,
        [1, 3],
        diffusion_function=lambda t, x, mu, sigma: sigma * x,
        noise=0,
        dt=dt,
    ).fit(prices)
    variance = returns.var() / dt
    assert_allclose(model.theta_, [returns.mean() / dt + variance / 2, variance**0.5], rtol=0.02)
    assert_allclose(model.theta_std_, [0.3 / 50**0.5, 0.3 / 2000**0.5], rtol=0.1)
    assert_allclose(model.diffusion([200.0]), (200 * model.theta_[1]) ** 2)


def test_cox_ingersoll_ross_through_noise_and_below_zero():
    y = simulate(reverting, [1, 2], lambda x: 0.7 * np.abs(x) ** 0.5, [2], 0.1, 200, 0.05, count=10)
    model = ParametricSDERegressor(
        reverting, [5, 5, 5], diffusion_function=lambda t, x, p: p[2] * np.sqrt(x), dt=0.1
    ).fit(y)
    assert_covers(model, [1, 2, 0.7])
    paths = model.simulate([1e-4], np.linspace(0, 10, 50), 2000, random_state=0).paths
    rate, level, sigma = model.theta_
    assert_allclose(paths[:, -1].var(), level * sigma**2 / (2 * rate), rtol=0.15)


@pytest.mark.parametrize(
    "options",
    [
        {"theta0": [1], "diffusion_type": "full"},
        {
            "theta0": [1, 1, 1, 1],
            "diffusion_function": lambda t, x, p: [[p[1], 0], [p[2], p[3]]],
        },
        {
            "theta0": [1, 1, 1, 1],
            "diffusion_function": lambda t, x, p: [[p[1], 0, p[2]], [0, p[3], p[2]]],
        },
    ],
)
def test_correlated_diffusion(options):
    root = np.array([[1.0, 0], [0.6, 0.8]])
    y = simulate(reverting, [1, 0], [1, 1], [0, 0], 0.1, 100, count=15) @ root.T
    model = ParametricSDERegressor(lambda t, x, p: -p[0] * x, noise=0, dt=0.1, **options).fit(y)
    assert_allclose(model.diffusion_, root @ root.T, atol=0.1)
    steps = model.simulate([0, 0], [0, 0.01], 4000, random_state=0).paths[:, 1]
    assert_allclose(np.cov(steps.T) / 0.01, model.diffusion_, atol=0.1)


def test_scalar_diffusion_is_equal_in_the_users_units():
    y = simulate(lambda t, x, p: [-x[0], -8 * x[1]], (), [1, 1], [0, 0], 0.05, 100, count=10)
    model = ParametricSDERegressor(lambda t, x, p: -p * x, [1, 1], diffusion_type="scalar", dt=0.05)
    assert_allclose(model.fit(y).diffusion_, model.diffusion_[0, 0] * np.eye(2))
    assert_allclose(model.diffusion_[0, 0], 1, rtol=0.15)


def test_a_velocity_that_is_never_observed():
    states = simulate(oscillator, [4, 0.5], [0, 1], [1, 0], 0.1, 600)[0]
    y = np.c_[states[:, 0] + np.random.default_rng(1).normal(0, 0.03, 600), np.full(600, np.nan)]
    model = ParametricSDERegressor(
        oscillator, [40, 5, 10], diffusion_function=lambda t, x, p: [0, p[2]], dt=0.1
    ).fit(y)
    assert_covers(model, [4, 0.5, 1])
    assert (model.theta_std_ < [0.5, 0.3, 0.15]).all()
    mean, std = model.smooth(y, return_std=True)
    assert 0.8 < np.std((mean - states)[:, 1] / std[:, 1]) < 1.2


@pytest.mark.parametrize("guess", [None, 1000])
@pytest.mark.parametrize("diffusion_type", ["none", "diag"])
def test_an_epidemic_with_only_the_infected_counted(diffusion_type, guess):
    def epidemic(t, x, theta):
        infections = theta[0] * x[0] * x[1] / 1000
        return [-infections, infections - theta[1] * x[1]]

    y = simulate(epidemic, [0.5, 0.2], 0, [990, 10], 1, 50, 3)[0]
    y[:, 0] = np.nan
    model = ParametricSDERegressor(
        epidemic, [1, 1], diffusion_type=diffusion_type, hidden_guess=guess
    ).fit(y)
    assert_allclose(model.theta_, [0.5, 0.2], rtol=0.15)
    assert_allclose(model.smooth(y)[0, 0], 990, rtol=0.2)


def test_summary_and_intervals():
    model = ParametricSDERegressor(reverting, {"rate": 1, "level": 1}, bounds={"rate": (0.4, None)})
    with pytest.raises(NotFittedError):
        model.summary()
    table = model.fit(simulate(reverting, [0.5, 1], 0.5, [1], 1, 40)[0]).summary(0.99)
    assert list(table.index) == ["rate", "level"]
    assert_allclose(table["upper"], model.theta_ + 2.5758 * model.theta_std_, rtol=1e-4)
    assert table.loc["rate", "lower"] == 0.4
    assert_allclose(np.diag(model.theta_covariance_), table["std"] ** 2)
    with pytest.raises(ValueError, match="between 0 and 1"):
        model.confidence_intervals(95)


def test_parameters_that_only_enter_as_a_product_are_named():
    y = simulate(reverting, [0.5, 1], 0.5, [5], 1, 60)[0]
    model = ParametricSDERegressor(lambda t, x, a, b, level: a * b * (level - x), [1, 1, 1])
    with pytest.warns(ConvergenceWarning, match="do not determine a, b:"):
        model.fit(y)
    plain = ParametricSDERegressor(reverting, [1, 1]).fit(y)
    assert_allclose(model.theta_[0] * model.theta_[1], plain.theta_[0], rtol=0.01)
    assert_allclose(model.theta_std_, [np.inf, np.inf, plain.theta_std_[1]], rtol=0.05)


def test_running_out_of_iterations_warns():
    model = ParametricSDERegressor(lotka_volterra, np.ones(4), dt=0.04, max_iter=1, tol=1e-9)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model.fit(predators_and_prey()[0])


def test_white_noise_gives_a_decay_and_a_flat_forecast():
    y = np.random.RandomState(0).uniform(size=(30, 3))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = ParametricSDERegressor(reverting, [1, 1], random_state=0).fit(y)
    assert model.theta_[0] > 0
    assert_allclose(model.forecast(1, n_samples=50).mean, 0.5, atol=0.15)


def test_a_doubtful_sign_does_not_swamp_the_forecast():
    y = simulate(double_well, [0.1, 4], 0.5, [2], 0.4, 25, 0.1)[0]
    model = ParametricSDERegressor(double_well, [1, 1], dt=0.4, random_state=0).fit(y)
    assert model.theta_[0] < 2 * model.theta_std_[0]
    assert np.abs(model.forecast(50, n_samples=1000).paths).max() < 20


def test_additive_noise_does_not_send_a_population_to_minus_infinity():
    def logistic(t, x, theta):
        return theta[0] * x * (1 - x / theta[1])

    y = simulate(logistic, [1, 5], 0.3, [1], 0.2, 60)[0]
    model = ParametricSDERegressor(logistic, [1, 1], dt=0.2, random_state=0).fit(y)
    assert model.simulate([0.01], np.arange(20.0)).paths.min() > -1


def test_the_other_well_stays_within_reach():
    y = simulate(double_well, [0.5, 4], 0.3, [0.5], 0.1, 30, count=10)
    model = ParametricSDERegressor(double_well, [1, 1], dt=0.1, random_state=0).fit(
        y[y[:, -1, 0] > 0]
    )
    assert_allclose(np.median(model.simulate([-1.0], [0, 10]).paths[:, 1]), -2, atol=0.2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"diffusion_type": "dense"}, "diffusion_type must be one of"),
        ({"diffusion_type": "diag", "diffusion_function": reverting}, "not both"),
        ({"diffusion_function": lambda t, x, p: [1, 2, 3]}, "one value or row per state"),
        ({"diffusion_function": lambda t, x, p: np.sqrt(-x)}, "diffusion_function returned NaN"),
        ({"hidden_guess": 3}, "there are 0"),
        ({"tol": 0}, "tol"),
        ({"max_iter": 0}, "max_iter"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        ParametricSDERegressor(lotka_volterra, np.ones(4), **options).fit(predators_and_prey()[0])
