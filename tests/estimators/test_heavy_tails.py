"""Gross errors and jumps: weighed down, shown, and forecast where they are part of the process."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp
from scipy.signal import lfilter
from scipy.stats import t as student
from truth import reverting

from sksde import GPSDERegressor


def fit(X, **parameters):
    return GPSDERegressor(order=1, random_state=0, **parameters).fit(X)


CLEAN = 20 + 3 * reverting(0.1, 400, 1) + np.random.default_rng(2).normal(0, 0.3, 400)


@pytest.fixture(scope="module")
def clean():
    return fit(CLEAN)


@settings(max_examples=6, deadline=None, derandomize=True)
@given(
    code=st.sampled_from([-999.0, 9999.0, 9.96921e36]),
    rows=st.sets(st.sampled_from([0, 1, 57, 58, 59, 60, 200, 398, 399]), min_size=1),
)
def test_a_code_costs_no_more_than_a_missing_value(code, rows):
    coded, missing = CLEAN.copy(), CLEAN.copy()
    coded[list(rows)], missing[list(rows)] = code, np.nan
    model, reference = fit(coded), fit(missing)
    assert_allclose(model.drift([17.0, 23.0]), reference.drift([17.0, 23.0]), atol=0.03)
    ours, theirs = (own.forecast(10, n_samples=2000) for own in (model, reference))
    assert_allclose(ours.mean, theirs.mean, atol=0.3)
    assert_allclose(ours.std, theirs.std, rtol=0.1)
    assert set(np.flatnonzero(model.robust_weights(coded)[0] < 0.01)) == rows


def test_the_weights_tell_a_spike_from_a_jump(clean):
    y = pd.Series(CLEAN[:100].copy())
    y[30] += 15
    y[70:] += 12
    y[50] = np.nan
    values, steps = clean.robust_weights(y)
    assert (values[values < 0.5].index.tolist(), steps[steps < 0.5].index.tolist()) == ([30], [70])
    assert np.isnan(values[50]) and (values.drop([30, 50]) == 1).all()
    assert_allclose(clean.smooth(y)[69:71], y[69:71], atol=0.7)


def test_a_new_level_in_the_last_row_counts(clean):
    y = np.append(CLEAN[:50], CLEAN[49] + 12)
    assert clean.smooth(y)[-1] == pytest.approx(y[-1], abs=0.5)


def test_one_sided_jumps_come_back_in_forecasts():
    rng = np.random.default_rng(3)
    shots = 2 * (rng.random(800) < 0.04)
    y = lfilter([1], [1, -0.85], 0.05 * rng.normal(size=800) + shots)
    model = fit(y)
    assert model.drift([1.0]).item() == pytest.approx(np.log(0.85), rel=0.1)
    samples = model.forecast(200).samples[:, 50:, 0]
    assert samples.mean() == pytest.approx(y.mean(), rel=0.15)
    assert np.mean(np.diff(samples) > 1) == pytest.approx(np.mean(shots > 0), rel=0.2)


def test_the_steps_of_a_heavy_tailed_walk_keep_their_quantiles():
    y = np.random.default_rng(5).standard_t(3, 3000).cumsum()
    steps = fit(y).forecast(1, n_samples=20_000).samples - y[-1]
    assert np.ptp(np.quantile(steps, [0.005, 0.995])) == pytest.approx(
        2 * student.ppf(0.995, 3), rel=0.2
    )


def test_spikes_of_many_sizes_are_part_of_the_process(clean):
    rng = np.random.default_rng(0)
    y = CLEAN + (rng.random(400) < 0.03) * rng.uniform(100, 300, 400)
    model = fit(y)
    assert model.noise_ == pytest.approx(clean.noise_, abs=0.15)
    assert np.mean(model.forecast(20).samples > 80) == pytest.approx(np.mean(y > 80), rel=0.2)


@pytest.mark.parametrize("backwards", [False, True])
def test_the_fast_start_of_a_decay_is_no_outlier(backwards):
    rng, t = np.random.default_rng(1), np.arange(150) * 0.6
    runs = [
        solve_ivp(lambda t, x: -0.2 * x - 0.1 * x**2, (0, t[-1]), [x0], t_eval=t, rtol=1e-8).y.T
        + rng.normal(0, 0.02, (150, 1))
        for x0 in np.linspace(6, 8, 6)[:: -1 if backwards else 1]
    ]
    assert fit(runs, dt=0.6).drift([7.0]).item() == pytest.approx(-6.3, rel=0.05)


def test_a_gaussian_likelihood_has_no_tails():
    y = CLEAN.copy()
    y[100] += 30
    values, steps = fit(y, likelihood="gaussian").robust_weights(y)
    assert (values == 1).all() and (steps == 1).all()
