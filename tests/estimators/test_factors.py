"""Fewer states than columns."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from truth import relative_error

from sksde import GPSDERegressor
from sksde._fitting.reduction import factor_reduction
from sksde._numerics.sequences import Sequences
from sksde.datasets import VanDerPol

RNG = np.random.default_rng(0)
LOADING, OFFSET, NOISE = RNG.normal(size=(2, 120)), RNG.normal(0, 9, 120), RNG.uniform(0.2, 1, 120)
SYSTEM = VanDerPol(sigma=0.2)


def sensors(n_sequences, seed):
    """The states, and 120 noisy views of them with a fifth of the values missing."""
    rng = np.random.default_rng(seed)
    states = np.array(SYSTEM.sample(n_sequences, 150, dt=0.1, noise=0, random_state=seed))
    columns = states @ LOADING + OFFSET + NOISE * rng.normal(size=(n_sequences, 150, 120))
    return states, np.where(rng.random(columns.shape) < 0.2, np.nan, columns)


@pytest.fixture(scope="module")
def model():
    return GPSDERegressor(dt=0.1, random_state=0).fit(sensors(4, 1)[1])


def test_the_states_behind_many_sensors_are_found(model):
    x = sensors(1, 2)[0][0]
    assert model.n_factors_ == 2
    assert relative_error(model.drift(x @ LOADING + OFFSET), SYSTEM.drift(x) @ LOADING) < 0.15
    assert_allclose(model.noise_, NOISE, rtol=0.3)
    (origin,) = model.fixed_points()
    assert_allclose(origin.state, OFFSET, atol=0.3)


def test_their_forecasts_are_honest_in_every_form(model):
    columns = sensors(8, 3)[1]
    samples = np.stack([own.samples for own in model.forecast(20, list(columns[:, :30]))], 1)
    truth, (low, high) = columns[:, 30:50], np.quantile(samples, [0.05, 0.95], axis=0)
    assert 0.86 < np.mean(((low < truth) & (truth < high))[~np.isnan(truth)]) < 0.94
    std = model.predict(columns[0, :30], return_std=True)[1]
    assert_allclose(std, model.predict_distribution(columns[0, :30], 2000).std, rtol=0.25)
    assert np.nanstd(model.residuals(columns[0])) == pytest.approx(1, abs=0.1)


def test_smoothing_fills_gaps_and_ignores_a_broken_sensor(model):
    (states,), (columns,) = sensors(1, 4)
    columns[50:60, 7] = -999
    mean, std = model.smooth(columns, return_std=True)
    errors = mean - states @ LOADING - OFFSET
    assert np.sqrt(np.mean(errors**2)) < 0.15
    assert 0.5 < np.std(errors / std) < 1.5
    assert (model.robust_weights(columns)[0][50:60, 7] == 0).all()


def test_what_the_factors_leave_persists_as_it_did():
    rng = np.random.default_rng(5)
    own = np.zeros((600, 16))
    for k in range(1, 600):
        own[k] = 0.95 * own[k - 1] + rng.normal(0, 0.1, 16)
    columns = 3 * np.sin(np.arange(600) / 5)[:, None] + own
    model = GPSDERegressor(n_factors=1, random_state=0).fit(columns[:500])
    samples = model.forecast(100, n_samples=500).samples
    contrast = samples[..., 0] - samples[..., 1]
    assert contrast[:, 0].mean() == pytest.approx(0.95 * (own[499, 0] - own[499, 1]), abs=0.1)
    assert contrast[:, [0, -1]].std(0) == pytest.approx([0.14, 0.45], rel=0.35)


@pytest.mark.parametrize("n_rows", [30, 100, 1000])
@pytest.mark.parametrize("n_columns", [15, 60])
def test_independent_walks_are_not_taken_for_factors(n_rows, n_columns):
    walks = np.random.default_rng(n_rows).normal(size=(n_rows, n_columns)).cumsum(0)
    assert factor_reduction(Sequences.join([np.arange(1.0 * n_rows)], [walks]), None) is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_factors": None}, "120 states, past the limit of 100"),
        ({"n_factors": 121}, "n_factors is 121"),
        ({"n_factors": 2, "likelihood": "student_t"}, "mixes the columns"),
    ],
)
def test_what_factors_cannot_do_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        GPSDERegressor(**options).fit(sensors(1, 0)[1])


def test_terms_and_angles_keep_their_columns_beside_one_that_is_left_out():
    rng, x = np.random.default_rng(0), np.zeros((1500, 2))
    for k in range(1, len(x)):
        speed, angle = x[k - 1]
        x[k] = x[k - 1] + 0.1 * np.array([-speed * abs(speed), 1 + speed]) + rng.normal(0, 0.3, 2)
    frame = pd.DataFrame({"v": x[:, 0], "twice": 2 * x[:, 0], "same": 1.0, "a": x[:, 1] % 6.28})
    model = GPSDERegressor(dt=0.1, terms=["twice * abs(twice)"], circular={"a": 6.28}, order=1)
    drift = model.fit(frame).drift([[1.5, 3, 1, 0.5], [1.5, 3, 1, 0.5 + 6.28]])
    assert_allclose(drift, [[-2.25, -4.5, 0, 2.5]] * 2, rtol=0.35)
    assert_allclose(*drift)
