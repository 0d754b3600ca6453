import numpy as np
import pandas as pd
import pytest
from linear_model import KnownRegressor
from numpy.testing import assert_allclose

from sksde import Forecast

DRAWS = np.linspace(0, 1, 101)[:, None, None] * np.array([[1, 2], [3, 4], [5, 6]])


def test_summaries_describe_the_noisy_samples():
    forecast = Forecast(np.arange(3.0), 0 * DRAWS, DRAWS)
    assert_allclose(forecast.mean, DRAWS[50])
    assert_allclose(forecast.std, DRAWS.std(0))
    assert_allclose(forecast.quantile(0.2), DRAWS[20])
    assert_allclose(forecast.quantile([0.2, 0.7]), DRAWS[[20, 70]])
    assert_allclose(forecast.interval(0.8), DRAWS[[10, 90]])
    assert_allclose(forecast.to_frame(0.8)[1, "upper"], DRAWS[90, :, 1])
    with pytest.raises(ValueError, match="between 0 and 1"):
        forecast.interval(90)


def test_summaries_carry_the_names_and_dates_of_the_sequence():
    dates = pd.date_range("2020", periods=12, name="when")
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(10, 2)), dates[:10], ["hare", "lynx"])
    forecast = KnownRegressor().fit(X).forecast(2, n_samples=7)
    assert forecast.samples.shape == forecast.paths.shape == (7, 2, 2)
    assert list(forecast.mean) == forecast.names == ["hare", "lynx"]
    pd.testing.assert_index_equal(forecast.interval()[0].index, dates[10:])
    single = KnownRegressor().fit(X["lynx"]).forecast(2)
    assert single.std.name == "lynx"
    assert list(single.to_frame()) == ["mean", "std", "lower", "upper"]
