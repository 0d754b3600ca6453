"""Units, degenerate columns and series, outliers, gaps, and starts far from the data."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from truth import noisy, relative_error

from sksde import GPODERegressor, GPSDERegressor
from sksde._fitting.evidence.steps import Stepper
from sksde.datasets import DoubleWell, Lorenz, VanDerPol, load_el_nino

quick = settings(max_examples=8, deadline=None, derandomize=True)
powers = st.integers(-9, 9).map(lambda power: 10.0**power)
X = VanDerPol().sample(3, 80, noise=0.1, irregular=True, missing=0.1, random_state=0)
POINTS = np.vstack(VanDerPol().sample(3, 50, random_state=1))
STEPS = np.arange(300.0)


def fit(X, kind=GPSDERegressor, **parameters):
    with warnings.catch_warnings(action="error"):
        return kind(random_state=0, **parameters).fit(X)


@pytest.fixture(scope="module")
def clean():
    return fit(X)


@quick
@given(scales=st.tuples(powers, powers), pace=powers, shift=st.sampled_from([0.0, -40.0, 1e4]))
def test_units_change_nothing_but_the_units(clean, scales, pace, shift):
    scales = np.array(scales)
    model = fit([((part + shift) * scales).set_axis(part.index * pace) for part in X])
    points = (POINTS + shift) * scales
    assert_allclose(model.drift(points) * pace / scales, clean.drift(POINTS), atol=1e-4)
    diffusion = model.diffusion(points) * pace / np.outer(scales, scales)
    assert_allclose(diffusion, clean.diffusion(POINTS), atol=1e-5)
    samples = model.forecast(5)[0].samples / scales - shift
    assert_allclose(samples, clean.forecast(5)[0].samples, atol=1e-3)


@quick
@given(epoch=st.floats(1e9, 2e9))
def test_unix_epochs_change_nothing(clean, epoch):
    model = fit([part.set_axis(part.index * 60 + epoch) for part in X])
    assert_allclose(model.drift(POINTS) * 60, clean.drift(POINTS), atol=1e-3)


def test_the_order_of_the_columns_changes_nothing(clean):
    model = fit([part.iloc[:, ::-1] for part in X])
    assert_allclose(model.drift(POINTS[:, ::-1])[:, ::-1], clean.drift(POINTS), atol=1e-6)


@quick
@given(weights=st.tuples(st.integers(-3, 3), st.integers(-3, 3)), constant=st.integers(-5, 5))
def test_constant_duplicated_and_collinear_columns_ride_along(weights, constant):
    whole = VanDerPol().sample(3, 60, noise=0.1, random_state=0)
    model = fit([part.assign(extra=part @ weights + constant) for part in whole])
    samples, expected = (m.forecast(5)[0].samples for m in (model, fit(whole)))
    assert_allclose(samples[..., :2], expected, atol=1e-6)
    assert_allclose(samples[..., 2], expected @ weights + constant, atol=1e-6)


def test_nearly_equal_columns_stay_together():
    rng = np.random.default_rng(0)
    walk = rng.standard_normal(400).cumsum()
    samples = fit(np.column_stack([walk, noisy(walk, 0.02, rng)])).forecast(20).samples[:, -1]
    assert np.std(samples[:, 0] - samples[:, 1]) < 0.06
    assert 2.5 < samples[:, 0].std() < 6


@pytest.mark.parametrize("kind", [GPSDERegressor, GPODERegressor])
@pytest.mark.parametrize(
    "values",
    [STEPS, np.sin(0.3 * STEPS), np.exp(STEPS / 100), np.full(300, 3.0)],
    ids=["trend", "sine", "growth", "constant"],
)
def test_noise_free_series_are_continued(kind, values):
    forecast = fit(values[:280], kind).forecast(20)
    assert_allclose(np.ravel(forecast.mean), values[280:], atol=0.01 * values.std() + 1e-6)


def test_pure_noise_is_forecast_as_noise():
    forecast = fit(5 + 2 * np.random.default_rng(0).standard_normal(400)).forecast(20, None, 1000)
    assert_allclose(forecast.mean, 5, atol=0.6)
    assert_allclose(forecast.std, 2, rtol=0.15)


def test_a_random_walk_spreads_as_one():
    walks = np.random.default_rng(0).standard_normal((5, 400, 1)).cumsum(1)
    forecast = fit(walks).forecast(25, walks[0], 1000)
    assert_allclose(np.ravel(forecast.std), np.sqrt(np.arange(1, 26)), rtol=0.15)
    assert np.abs(forecast.mean - walks[0, -1]).max() < 2


def test_rounded_values_are_noise_of_their_own():
    exact = VanDerPol().sample(5, 200, random_state=0)
    model = fit([(2 * part).round() / 2 for part in exact])
    assert relative_error(model.drift(POINTS), VanDerPol().drift(POINTS)) < 0.12
    assert_allclose(model.noise_, 0.5 / np.sqrt(12), rtol=0.1)


def test_rare_counts_are_not_outliers():
    counts = np.random.default_rng(0).poisson(0.05, 400)
    assert_allclose(fit(counts, GPODERegressor).forecast(3).std, counts.std(), rtol=0.5)


@pytest.mark.parametrize(
    ("system", "n_times", "noise"),
    [(VanDerPol(), 200, 0.15), (DoubleWell(), 600, 0.1), (Lorenz(), 250, 0.7)],
)
@pytest.mark.parametrize("damage", ["outliers", "splice"])
def test_gross_errors_do_not_ruin_the_drift(system, n_times, noise, damage):
    errors = []
    for seed in range(2):
        rng = np.random.default_rng(seed)
        values = np.array(system.sample(4, n_times, noise=noise, random_state=seed))
        x, damaged = np.vstack(values), values.copy()
        if damage == "outliers":
            hit = (rng.random(values.shape) < 0.01) * rng.choice([-1, 1], values.shape)
            damaged += 10 * x.std(0) * hit
        else:
            damaged[:2, n_times // 2 :] = values[1::-1, n_times // 2 :]
        models = [fit(data, dt=system.dt) for data in (values, damaged)]
        errors.append([relative_error(model.drift(x), system.drift(x)) for model in models])
    before, after = np.mean(errors, axis=0)
    assert after < 1.25 * before


def test_a_spike_in_the_context_does_not_move_the_forecast(clean):
    past = VanDerPol().sample(1, 30, noise=0.1, random_state=2)[0]
    spiked = past.copy()
    spiked.iloc[-3, 0] += 15
    assert_allclose(clean.forecast(10, spiked).mean, clean.forecast(10, past).mean, atol=0.1)


def test_a_very_long_gap_is_a_new_sequence():
    first, second = VanDerPol().sample(2, 150, noise=0.1, random_state=0)
    joined = fit(pd.concat([first, second.set_axis(second.index + 1e7)]))
    assert relative_error(joined.drift(POINTS), fit([first, second]).drift(POINTS)) < 0.01


def test_smoothing_bridges_a_gap_of_several_cycles():
    system = VanDerPol(sigma=0.05)
    truth = system.sample(1, 600, random_state=0)[0]
    observed = noisy(truth, 0.05, np.random.default_rng(0))
    observed.iloc[300:480] = np.nan
    mean, std = fit(observed).smooth(observed, return_std=True)
    miss = (mean - truth).iloc[300:480].abs()
    assert miss.mean().max() < 0.15
    assert (miss < 3 * std.iloc[300:480]).mean().min() > 0.9


@pytest.mark.parametrize("system", [VanDerPol(), DoubleWell(), Lorenz()])
def test_far_from_the_data_paths_return_and_intervals_widen(system):
    values = system.sample(3, 150, noise=0.05, random_state=0)
    model, x, times = fit(values), np.vstack(values), system.dt * np.arange(0, 200, 10)
    near = model.simulate(x[-1], times)
    for distance in (30, 1e3, 1e6):
        start = x.mean(0) + distance * x.std(0)
        far = model.simulate(start, times)
        reach = np.linalg.norm((far.paths - x.mean(0)) / x.std(0), axis=2)
        assert reach[:, -1].max() < reach[0, 0]
        assert np.asarray(far.std)[1].mean() > np.asarray(near.std)[1].mean()


def test_a_forecast_from_a_record_high_does_not_run_away():
    temperature = load_el_nino()[:"1997"]
    forecast = fit(temperature, period=12).forecast(60, n_samples=2000)
    assert forecast.mean.max() < temperature.max() + 0.5 * temperature.std()
    assert forecast.quantile(0.95).max() < temperature.max() + 2 * temperature.std()


@pytest.mark.parametrize("seed", range(3))
def test_heavy_tailed_walks_are_forecast_near_their_end(seed):
    walk = np.random.default_rng(seed).standard_cauchy(400).cumsum()
    with warnings.catch_warnings(action="ignore"):
        forecast = GPSDERegressor(random_state=0).fit(walk).forecast(10)
    assert np.abs(np.median(forecast.samples, axis=0) - walk[-1]).max() < walk.std()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_work_on_data_that_no_equation_suits_is_bounded(monkeypatch):
    work, step = [], Stepper.step

    def counted(self, point, stride):
        work.append(point.here.trajectories[0].states.size * 4)
        return step(self, point, stride)

    monkeypatch.setattr(Stepper, "step", counted)
    ages = np.tile([3.0, 5, 10, 15, 20, 25], 14)
    heights = 2.6 * ages + np.random.default_rng(0).normal(size=84) * ages / 20
    GPSDERegressor(order=2, max_iter=25).fit(np.c_[heights, ages])
    assert sum(work) < 25 * 28_000 + 7 * max(work)
