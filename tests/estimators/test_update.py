"""New rows move the start of the forecasts, as the whole history would."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from truth import reverting

from sksde import GPSDERegressor, ParametricSDERegressor
from sksde.datasets import VanDerPol

MONTHS = pd.date_range("2001-01-01", periods=120, freq="MS")


def sales():
    rng, k = np.random.default_rng(0), np.arange(120)
    return pd.Series(50 + 0.3 * k + 8 * (k % 12 == 11) + rng.normal(0, 1, 120), MONTHS)


def pull(t, x, rate):
    return -rate * x


@pytest.mark.parametrize(
    ("model", "data"),
    [
        (GPSDERegressor(random_state=0), sales()),
        (GPSDERegressor(random_state=0), sales().to_period().round()),
        (GPSDERegressor(random_state=0), np.array(VanDerPol().sample(1, 120, random_state=0)[0])),
        (ParametricSDERegressor(pull, [1.0], random_state=0), reverting(0.3, 120)),
    ],
)
def test_updates_give_the_forecast_of_the_whole_history(model, data):
    model.fit(data[:100]).update(data[100:101]).update(data[101:])
    ours, whole = model.forecast(6), model.forecast(6, data)
    assert list(ours.times) == list(whole.times)
    assert_allclose(ours.samples, whole.samples, atol=0.02 * whole.samples.std())


def test_each_of_several_sequences_is_continued():
    trials = np.array(VanDerPol().sample(3, 100, random_state=1))
    model = GPSDERegressor(dt=0.1, random_state=0).fit([own[:80] for own in trials])
    model.update([trials[0][80:], trials[1][80:90], trials[2][80:81]])
    wholes = model.forecast(3, [trials[0], trials[1][:90], trials[2][:81]])
    for ours, whole in zip(model.forecast(3), wholes, strict=True):
        assert_allclose(ours.times, whole.times)
        assert_allclose(ours.samples, whole.samples, atol=0.02)
    with pytest.raises(ValueError, match="each of the fit's 3 sequences"):
        model.update(trials[0])


def test_a_model_of_times_and_targets_predicts_from_the_new_rows():
    t, y = np.arange(150.0)[:, None], reverting(0.05, 150, 2)
    model = GPSDERegressor(random_state=0).fit(t[:100], y[:100]).update(t[100:], y[100:])
    assert np.abs(model.predict(t[100:]) - y[100:]).mean() < 0.1 * y.std()


@pytest.mark.parametrize(
    ("rows", "message"), [(sales()[99:], "not after the last"), ([1.0, 2.0], "need dates")]
)
def test_rows_that_do_not_follow_are_refused_and_change_nothing(rows, message):
    model = GPSDERegressor(random_state=0).fit(sales()[:100])
    before = model.forecast(3).samples
    with pytest.raises(ValueError, match=message):
        model.update(rows)
    assert_allclose(model.forecast(3).samples, before)
