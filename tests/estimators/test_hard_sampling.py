"""Coarse steps, bursts, replicates, stiffness, shared noise, long gaps and long memory."""

import numpy as np
import pandas as pd
import pytest
from linear_model import KnownRegressor
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp
from scipy.stats import norm
from sklearn.preprocessing import FunctionTransformer
from truth import relative_error, reverting

from sksde import GPSDERegressor
from sksde._inference import conditioning
from sksde.compose import TransformedStateRegressor
from sksde.datasets import load_hare_lynx, load_sunspots


def fit(X, **parameters):
    return GPSDERegressor(order=1, random_state=0, **parameters).fit(X)


def reverting_at(times, rate, noise, seed):
    rng, x = np.random.default_rng(seed), [0.0]
    for kept in np.exp(-rate * np.diff(times)):
        x.append(kept * x[-1] + np.sqrt(1 - kept**2) * rng.normal())
    return pd.Series(x + rng.normal(0, noise, len(x)), pd.Index(times, name="t"))


def test_errors_of_a_coarsely_sampled_rate_are_honest():
    found = [fit(reverting(1.2, 1200, seed)).drift([1.0], return_std=True) for seed in range(5)]
    mean, std = np.squeeze(found).T
    assert np.sqrt(np.mean(((mean + 1.2) / std) ** 2)) < 2
    assert std.max() < 0.35


@pytest.mark.parametrize("within", [0.0, 1e-4])
def test_bursts_and_replicates_set_the_noise_but_not_the_rate(within):
    times = (3 * np.arange(150)[:, None] + within * np.arange(4)).ravel()
    model = fit(reverting_at(times, 0.15, 0.2, 0))
    assert model.noise_ == pytest.approx(0.2, rel=0.1)
    assert model.diffusion([0.0]).item() == pytest.approx(0.3, rel=0.35)


def test_noise_that_sensors_share_is_no_coupling():
    noise = np.random.default_rng(3).multivariate_normal([0, 0], [[1, -0.8], [-0.8, 1]], 1500)
    model = fit(reverting(0.1, (1500, 2), 2) + 0.6 * noise)
    assert_allclose(model.drift(np.eye(2)), -0.1 * np.eye(2), atol=0.05)
    forecast = model.forecast(1, n_samples=4000)
    errors = (forecast.samples - forecast.paths)[:, 0]
    assert np.corrcoef(errors.T)[0, 1] == pytest.approx(-0.8, abs=0.1)


def test_a_stiff_cycle_whose_jump_falls_between_rows():
    def brusselator(t, x):
        return np.array([1 - 5 * x[0] + x[0] ** 2 * x[1], 4 * x[0] - x[0] ** 2 * x[1]])

    t = 0.25 * np.arange(300)
    x = solve_ivp(brusselator, (0, t[-1]), [1, 1], "LSODA", t, rtol=1e-8).y.T
    model = fit(x + 0.02 * x.std(0) * np.random.default_rng(0).normal(size=x.shape), dt=0.25)
    assert relative_error(model.drift(x), brusselator(0, x.T).T) < 0.1


def test_a_column_is_rebuilt_only_from_what_every_row_shows():
    a, b = reverting(0.1, (300, 2)).T
    twins = pd.DataFrame({"metres": np.where(np.arange(300) < 90, a, np.nan), "feet": a / 0.3048})
    model = fit(twins)
    assert_allclose(model.smooth(twins)["metres"], a, atol=0.3)
    assert_allclose(model.smooth(twins.assign(metres=a, feet=np.nan))["feet"], a / 0.3048, atol=1)
    a[25:], b[:25] = np.nan, 0
    assert fit(np.c_[a, b]).forecast(40).samples[:, -1, 1].std() > 0.6


def test_a_column_that_was_constant_keeps_its_latest_value():
    X = np.c_[reverting(0.1, 200), np.full(200, 5.0)]
    later = X[:20] + [0, 2]
    assert_allclose(fit(X).forecast(3, later).samples[..., 1], 7)


@pytest.mark.parametrize("chunk", [conditioning._CHUNK, 900])
def test_a_slow_state_is_remembered_however_long_it_is_unseen(chunk, monkeypatch):
    monkeypatch.setattr(conditioning, "_CHUNK", chunk)
    X = np.c_[np.r_[np.full(5, 4.0), np.full(2495, np.nan)], np.zeros(2500)]
    model = KnownRegressor(rate=1e-4, sigma=0.01, noise=0.01, dt=0.1).fit(X)
    assert model.smooth(X)[-1, 0] == pytest.approx(4 * np.exp(-0.025), abs=0.01)
    assert model.forecast(1, n_samples=2000).mean[0, 0] == pytest.approx(
        4 * np.exp(-0.025), abs=0.02
    )


def test_the_row_after_an_endless_gap_has_the_stationary_density():
    model = KnownRegressor(sigma=2**0.5).fit(reverting_at(np.arange(50.0), 1, 0.1, 0))
    before = pd.Series([0.0, 0.1], pd.Index([0.0, 1.0], name="t"))
    after = pd.concat([before, pd.Series([1.5], pd.Index([1e6], name="t"))])
    gained = model.log_likelihood(after) - model.log_likelihood(before)
    assert gained.item() == pytest.approx(norm.logpdf(1.5, 0, 1.01**0.5), abs=1e-6)


def test_draws_within_a_gap_are_a_bridge():
    times, asked = np.array([0, 0.1, 0.2, 2.2, 2.3]), np.array([0.7, 1.2, 1.3])
    model = KnownRegressor(noise=1e-3).fit(times[:, None], np.zeros(5))

    def kernel(a, b):
        return np.exp(-np.abs(a[:, None] - b)) / 2

    ends = times[2:4]
    bridge = kernel(asked, asked) - kernel(asked, ends) @ np.linalg.solve(
        kernel(ends, ends), kernel(ends, asked)
    )
    paths = model.predict_distribution(asked[:, None], 20_000).paths[..., 0]
    assert_allclose(np.cov(paths.T), bridge, rtol=0.05)


@pytest.mark.parametrize(("series", "order"), [(load_sunspots() + 1, 2), (load_hare_lynx(), 1)])
def test_no_path_runs_away_behind_a_logarithm(series, order):
    logged = TransformedStateRegressor(
        GPSDERegressor(order=order, random_state=1), FunctionTransformer(np.log, np.exp)
    )
    forecast = logged.fit(series).forecast(20, n_samples=1000)
    assert (np.asarray(forecast.mean) < 2.5 * np.asarray(series.max())).all()


def test_a_trend_runs_straight_on():
    y = 0.5 * np.arange(100) + np.random.default_rng(0).normal(0, 0.01, 100)
    assert np.median(fit(y).forecast([2000.0]).samples) == pytest.approx(1000, rel=0.05)
