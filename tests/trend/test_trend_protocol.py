"""What any fitted trend model must keep to."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.random import default_rng
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm
from trend_cases import after, changed, noise, passengers, reverting, series, several

from sksde._fitting.trend import first_evidence, fit_trend
from sksde._numerics.sequences import Sequences


@pytest.fixture(scope="module")
def data():
    """Two sequences of three kinds of column, with gaps, replicates, spikes and a jump."""
    rng, n = default_rng(0), 130
    promotion = 1.0 * (rng.random(n) < 0.2)
    signed = changed(reverting(0.2, n) + 20 * (np.arange(n) >= 50), [20, 21, 99], -999)
    values = np.c_[passengers(n)[0] * (1 + promotion / 4), signed, noise(n, 2).clip(0)]
    values[rng.random(values.shape) < 0.1] = np.nan
    times = np.arange(n) - (np.arange(n) % 17 == 5)
    return Sequences(1.0 * times, values, promotion[:, None], np.array([0, 80, n]))


@pytest.fixture(scope="module")
def model(data):
    return fit_trend(data, (12.0,))


def draws(model, data, belief=None):
    future = after(data, 5, [0, 1, 0, 0, 1.0])
    return model.sample(belief or model.condition(data), future, 64, 0).samples


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.sampled_from([0, 1, 5, 20, 21, 22, 50, 51, 52, 79, 80]), st.integers(0, 50))
def test_going_on_from_a_belief_equals_the_whole_history(model, data, first, second):
    is_early = data.position < np.array([first, second])[data.owner]
    early = model.condition(data.select(is_early))
    kept = pickle.dumps(early)
    belief = model.condition(data.select(~is_early), since=early)
    assert_allclose(draws(model, data, belief), draws(model, data), rtol=1e-4, atol=1e-4)
    assert pickle.dumps(early) == kept
    assert belief.filters.shape == early.filters.shape


def test_rows_without_values_change_nothing(model, data):
    rows = np.sort(np.r_[np.arange(130), 7, 30, 100])
    padded = data.take(rows, data.offsets + [0, 2, 3])
    is_new = np.r_[False, np.diff(rows) == 0]
    padded.values[is_new] = np.nan
    padded.times[is_new] += 0.5
    assert_allclose(draws(model, padded), draws(model, data), rtol=1e-6)
    assert_allclose(model.smooth(padded).mean[~is_new], model.smooth(data).mean, atol=1e-3)


def test_units_and_the_order_of_columns_do_not_matter(model, data):
    order, scales = [2, 0, 1], np.array([1e-6, 3.7, 1e5])
    other = Sequences(
        1e6 + 0.1 * data.times, data.values[:, order] * scales, 5 + 40 * data.controls, data.offsets
    )
    twin, future = fit_trend(other, (1.2,)), after(data, 5, [0, 1, 0, 0, 1.0])
    future = replace(future, times=1e6 + 0.1 * future.times, controls=5 + 40 * future.controls)
    samples = twin.sample(twin.condition(other), future, 64, 0).samples
    assert_allclose(samples / scales, draws(model, data)[..., order], rtol=1e-3, atol=5e-3)
    assert_allclose(twin.noise / scales, model.noise[order], rtol=1e-4)
    assert twin.periods == pytest.approx((1.2,))

    has_density = ~np.isnan(model.residuals(data)) & (data.values != 0)
    shift = has_density[:, order] @ np.log(scales)
    assert_allclose(twin.log_densities(other) + shift, model.log_densities(data), atol=1e-3)
    assert_allclose(twin.sampled.log_densities + shift, model.sampled.log_densities, atol=1e-3)


def test_a_fit_repeats_and_pickles(model, data):
    stages = []
    again = pickle.loads(pickle.dumps(fit_trend(data, (12.0,), stages.append)))
    assert_array_equal(draws(again, data), draws(model, data))
    assert set(stages) == {"trend"}


@pytest.mark.parametrize("n_paths", [2, 7, 1100])
def test_moments_are_those_of_the_samples(model, data, n_paths):
    arguments = model.condition(data), after(data, 3, np.zeros(3)), n_paths, 4
    samples, (mean, std) = model.sample(*arguments).samples, model.moments(*arguments)
    assert samples.shape == (n_paths, 6, 3)
    assert_allclose(mean, samples.mean(0), atol=1e-9)
    assert_allclose(std, samples.std(0, ddof=1), atol=1e-9)


def test_draws_given_the_data_agree_with_smoothing_and_forecasts(model, data):
    future = after(data, 2, [1.0, 0]).select(np.array([True, True, False, False]))
    paths, samples = model.sample_given(data, future, 4000, 0)
    for found, noisy in (paths, False), (samples, True):
        mean, std = model.smooth(data, noisy=noisy)
        assert_allclose((found[:, :130].mean(0) - mean) / std, 0, atol=0.3)
        assert_allclose(np.median(found[:, :130].std(0) / std, 0)[:2], 1, atol=0.1)
    mean, std = model.moments(model.condition(data), future, 4000, 0)
    assert_allclose((samples[:, 130:].mean(0) - mean) / std, 0, atol=0.3)


def test_components_add_up_and_are_the_true_ones():
    t, promotion = np.arange(140), 1.0 * (default_rng(0).random(140) < 0.15)
    parts = 50 + 0.2 * t, 5 * np.cos(t * np.pi / 2), 8 * np.sin(2 * np.pi * t / 17.5), 9 * promotion
    data = series(changed(sum(parts) + 0.3 * noise(140), 60, np.nan), t, promotion)
    trend, seasons, controls, rest = fit_trend(data, (17.5, 4.0)).components(data)
    assert_allclose(trend + sum(seasons) + controls + rest, data.values)
    for found, truth in zip((trend, *seasons, controls), parts, strict=True):
        assert np.abs(found[:, 0] - truth).mean() < 0.3


@pytest.mark.parametrize("last", [[], [3000.0]])
def test_the_density_of_a_row_integrates_to_one(last):
    y = np.r_[passengers(40)[0], last]
    model, grid = fit_trend(series(y), (12.0,)), 150 + 10 * np.sinh(np.linspace(-8, 8, 321))
    densities = np.exp(model.log_densities(several([np.r_[y[-6:], value] for value in grid])))
    assert densities[6::7] @ np.gradient(grid) == pytest.approx(1, abs=0.01)


def test_the_evidence_is_a_little_below_that_of_the_true_model():
    y = reverting(0.2, 300)
    kept = np.exp(-0.2)
    truth = norm.logpdf(y[1:], kept * y[:-1], np.sqrt(1 - kept**2)).sum()
    evidence, rough = fit_trend(series(y), ()).sampled.log_densities, first_evidence(series(y), ())
    assert evidence[0] == rough.log_densities[0] == 0
    assert truth - 15 < evidence.sum() < truth
    assert truth - 25 < rough.log_densities.sum() < truth


def test_long_data_are_fitted_on_a_sample_and_scored_whole():
    n = 12_000
    rare = 1.0 * np.isin(np.arange(n), [1234, 4321])
    data = series(noise(n).cumsum() + 80 * rare, controls=rare)
    model, rough = fit_trend(data, ()), first_evidence(data, ())
    assert len(rough.rows) <= 400 < len(model.sampled.rows) < n / 3
    assert model.log_densities(data).mean() == pytest.approx(-norm.entropy(), abs=0.03)
    mean = model.moments(model.condition(data), after(data, 2, [1.0, 0]), 200, 0).mean[:, 0]
    assert_allclose(mean - data.values[-1], [80, 0], atol=3)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.lists(st.sampled_from([np.nan, 0, 0, 1, 2, 2.5, -999, 1e-9, 1e9]), min_size=1, max_size=24),
    st.lists(st.sampled_from([0, 1e-6, 1, 1, 1e7]), min_size=24, max_size=24),
    st.sampled_from([(), (2.0,), (0.3, 1e3)]),
)
def test_awkward_data_give_finite_answers(values, gaps, periods):
    n = len(values)
    data = series(np.c_[values, np.arange(n)], np.cumsum(gaps[:n]), np.arange(n) > 3)
    model, future = fit_trend(data, periods, find_period=True), after(data, 2, np.ones(2))
    for result in (
        *model.sample(model.condition(data), future, 10, 0),
        *model.sample_given(data, future, 3, 0),
        *model.smooth(data),
        model.log_densities(data),
        model.sampled.log_densities,
        first_evidence(data, periods).log_densities,
    ):
        assert np.isfinite(result).all()
