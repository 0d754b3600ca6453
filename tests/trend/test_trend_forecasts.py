"""Forecasts of series whose truth is known."""

import numpy as np
import pytest
from numpy.random import default_rng
from numpy.testing import assert_allclose
from trend_cases import after, changed, forecast, noise, passengers, reverting, series, several

from sksde._fitting.trend import fit_trend


def mean_after(data, future, periods=(), model=None):
    model = model or fit_trend(data, periods)
    return model.moments(model.condition(data), future, 500, 0).mean[:, 0]


@pytest.mark.parametrize("periods", [(12.0,), ()])
def test_growth_with_a_season_in_proportion(periods):
    y, truth = passengers(144)
    model = fit_trend(series(y[:120]), periods, find_period=True)
    assert model.periods == (12,)
    assert np.exp(model.log_weights)[model.draws["scale"] == 0].sum() < 0.05
    mean = mean_after(series(y[:120]), after(series(y[:120]), 24), model=model)
    assert np.abs(mean / truth[120:] - 1).mean() < 0.03


def test_intervals_cover():
    covered = []
    for seed in range(30):
        y = 0.5 * noise(70, seed).cumsum() + noise(70, 99 + seed) + 3 * (np.arange(70) % 4 == 0)
        low, high = np.quantile(forecast(y[:60], 10, (4.0,), n_paths=200), [0.05, 0.95], axis=0)
        covered.append((low < y[60:]) & (y[60:] < high))
    assert 0.84 < np.mean(covered) < 0.96


def test_two_seasons_of_which_one_is_not_whole():
    t = np.arange(330)
    truth = 3 * (t % 7 == 5) + 4 * np.sin(2 * np.pi * t / 52.18) ** 3
    samples = forecast((truth + 0.3 * noise(330))[:270], 60, (7.0, 52.18))
    assert np.abs(samples.mean(0) - truth[270:]).mean() < 0.15


@pytest.mark.parametrize("moves_on_day", [12, 17, 99])
def test_a_sharp_peak_is_kept_and_may_move(moves_on_day):
    hours = np.arange(24 * 21)
    truth = 1 + 5 * (hours % 24 == np.where(hours < 24 * moves_on_day, 3, 9))
    samples = forecast((truth + 0.1 * noise(len(hours)))[:-24], 24, (24.0,))
    assert_allclose(samples.mean(0), truth[-24:], atol=0.3)


def test_opening_hours():
    hours = np.flatnonzero(np.arange(24 * 21) % 24 < 8)
    usual = np.array([40, 70, 60, 110, 180, 150, 60, 35.0])[hours % 24]
    data = series(usual + 5 * noise(len(hours)), hours)
    past, future = data.select(data.remaining >= 16), data.select(data.remaining < 16)
    assert np.abs(mean_after(past, future, (24.0,)) - usual[-16:]).mean() < 2.5


def test_an_absent_season_costs_little():
    y = reverting(0.2, (150, 12))
    plain, offered = (
        fit_trend(series(y), p).sampled.log_densities.sum() for p in ((), (7.0, 52.2))
    )
    assert plain - offered < 0.01 * y.size
    assert fit_trend(series(y), (), find_period=True).periods == ()


def test_a_cycle_is_found_without_a_period():
    truth = np.sin(0.37 * np.arange(330))
    samples = forecast(truth[:300] + 0.1 * noise(300), 30)
    assert np.abs(samples.mean(0) - truth[300:]).mean() < 0.15


def test_a_series_without_a_trend_returns_to_its_mean():
    y = reverting(0.3, 200, 3)
    samples = forecast(y, 40)[:, -1]
    assert abs(samples.mean()) < 0.4
    assert 0.8 < samples.std() < 2  # a random walk would have 4


@pytest.mark.parametrize("lag", [0, 1])
def test_a_control_acts_at_once_or_on_the_next_row(lag):
    flags = 1.0 * (np.arange(130) % 30 == 4)
    truth = 100 + 50 * np.roll(flags, lag)
    past = series(truth[:120] + noise(120), controls=flags[:120])
    assert_allclose(mean_after(past, after(past, 10, flags[120:])), truth[120:], atol=2)


@pytest.mark.parametrize("value", [-999, 1e5, 0.01])
@pytest.mark.parametrize("where", [0, 1, 5, 40, -2, -1])
def test_a_gross_error_costs_no_more_than_a_gap(where, value):
    y = passengers(72)[0]
    gap, spoiled = (forecast(changed(y, where, v), 6, (12.0,)) for v in (np.nan, value))
    assert_allclose(spoiled.mean(0), gap.mean(0), rtol=0.02)
    assert_allclose(spoiled.std(0), gap.std(0), rtol=0.4)


@pytest.mark.parametrize("where", [slice(30, 50), slice(-3, None), [17, 29, 60, 89]])
def test_a_repeated_code_is_neither_a_jump_nor_a_peak(where):
    y = reverting(0.2, 96)
    gap, spoiled = (forecast(changed(y, where, v), 12, (12.0,)) for v in (np.nan, -999))
    assert_allclose(spoiled.mean(0), gap.mean(0), atol=0.5)
    assert_allclose(spoiled.std(0), gap.std(0), rtol=0.4)


@pytest.mark.parametrize("is_new", [False, True])
@pytest.mark.parametrize("ago", [2, 30])
def test_a_level_shift_is_followed_and_can_recur(ago, is_new):
    y = noise(100) + 30 * (np.arange(100) >= 100 - ago)
    samples = forecast(y[:60] if is_new else y, 20, history=y, n_paths=4000)
    assert_allclose(np.median(samples, 0), 30, atol=2.5)
    assert np.subtract(*np.quantile(samples[:, 0], [0.75, 0.25])) < 3
    assert 0.03 < np.mean(np.abs(samples[:, -1] - 30) > 15) < 0.35


def test_a_last_surprise_lasts_where_others_have():
    steps = 0.1 * noise(300) + 10 * (np.arange(300) % 23 == 0) * np.sign(noise(300, 1))
    y = steps.cumsum()
    assert abs(np.median(forecast(y, 1)) - y[-1]) < 1
    assert abs(np.median(forecast(y, 1, history=np.r_[y[:-1], -999])) - y[-2]) < 1


def test_the_spread_follows_the_history():
    y = noise(260) * np.where(np.arange(260) < 220, 1, 8)
    assert 4 < forecast(y[:150], 1, history=y).std() < 12


@pytest.mark.parametrize("rate", [0.05, 0.3, 2])
def test_counts_are_whole_and_keep_their_zeros(rate):
    y = default_rng(0).poisson(rate, 500)
    samples = forecast(y, 14, (7.0,))
    assert samples.min() == 0
    assert (samples == samples.round()).all()
    assert np.mean(samples == 0) == pytest.approx(np.exp(-rate), abs=0.06)
    assert samples.mean() == pytest.approx(rate, abs=0.03, rel=0.25)


def test_zeros_fall_on_the_closed_day():
    is_open = np.arange(140) % 7 != 6
    samples = forecast((100 + 10 * noise(140)) * is_open, 7, (7.0,))
    assert_allclose((samples > 0).mean(0), is_open[:7], atol=0.02)
    assert_allclose(samples.mean(0), 100 * is_open[:7], atol=6)


def test_a_skewed_series_neither_goes_negative_nor_runs_away():
    y = np.exp(0.4 * noise(200, 1).cumsum())
    samples = forecast(y, 300, n_paths=200)
    assert samples.min() >= 0
    assert samples.mean(0).max() < 10 * y.max()


def test_a_history_that_stays_negative_lifts_the_floor():
    y = np.exp(0.5 * reverting(0.3, 150))
    samples = forecast(y, 1, history=np.r_[y, -5 + 0.3 * noise(30)])
    assert np.median(samples) == pytest.approx(-5, abs=0.7)


def test_exact_series_are_continued():
    assert_allclose(forecast(np.full(20, 2.5), 3), 2.5, rtol=1e-6)
    assert_allclose(forecast(2.5 * np.arange(30) - 3, 2).mean(0), [72, 74.5], atol=0.01)
    assert_allclose(forecast([1.5, 7, 3] * 15, 3, (3.0,)).mean(0), [1.5, 7, 3], atol=0.05)


def test_columns_keep_their_correlation():
    correlation = np.array([[1, 0.8, -0.5], [0.8, 1, -0.3], [-0.5, -0.3, 1]])
    data = series((noise((300, 3)) @ np.linalg.cholesky(correlation).T).cumsum(0))
    model = fit_trend(data, ())
    samples = model.sample(model.condition(data), after(data, 5), 4000, 0).samples
    for step in 0, 4:
        assert_allclose(np.corrcoef(samples[:, step].T), correlation, atol=0.15)
    expected = -np.linalg.slogdet(2 * np.pi * np.e * correlation)[1] / 2
    assert model.log_densities(data).mean() == pytest.approx(expected, abs=0.15)
    assert_allclose(np.nanstd(model.residuals(data), 0), 1, atol=0.1)


def test_sequences_have_their_own_levels_and_share_the_rest():
    season, levels = 3 * np.cos(np.arange(40) * np.pi / 2), 50 * noise(12)
    data = several([level + season + 0.3 * noise(40, k) for k, level in enumerate(levels, 1)])
    model = fit_trend(data, (4.0,))
    mean = mean_after(data, after(data, 4), model=model).reshape(12, 4)
    assert_allclose(mean, levels[:, None] + season[:4], atol=0.4)

    one_row = series([1003.0])
    mean, std = model.moments(model.condition(one_row), after(one_row, 4), 500, 0)
    assert_allclose(mean[:, 0], 1000 + season[1:5], atol=0.3)
    assert_allclose(std, 0.3 * np.sqrt(2), rtol=0.4)
