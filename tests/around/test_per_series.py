"""Many unrelated series in one call."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.exceptions import FitFailedWarning

from sksde import GPSDERegressor
from sksde.compose import PerSeriesRegressor

DAYS = pd.date_range("2024-01-01", periods=40, name="day")
WIDE = pd.DataFrame(np.random.default_rng(0).normal([5, 50, -9], 1, (40, 3)), DAYS, ["a", "b", "c"])
LONG = WIDE.melt(var_name="shop", ignore_index=False).reset_index()


def many(regressor=None, **options):
    return PerSeriesRegressor(regressor or GPSDERegressor(random_state=0), **options)


def test_each_series_gets_the_forecast_that_it_would_alone():
    forecasts = many(n_jobs=2).fit(WIDE).forecast(4)
    for name, series in WIDE.items():
        alone = GPSDERegressor(random_state=0).fit(series).forecast(4)
        assert_allclose(forecasts[name].samples, alone.samples)
        assert forecasts[name].times.equals(alone.times)


def test_wide_long_and_named_series_are_the_same():
    expected = many().fit(WIDE).forecast_frame(2)
    assert expected.index.names == ["series", "day"]
    assert_frame_equal(many().fit(dict(WIDE.items())).forecast_frame(2), expected)
    by_column = many(GPSDERegressor(time="day", random_state=0), by="shop")
    shuffled = by_column.fit(LONG.sample(frac=1, random_state=0)).forecast_frame(2)
    assert_allclose(shuffled.sort_index(), expected)
    indexed = many(by="shop").fit(LONG.set_index(["shop", "day"])["value"])
    assert_allclose(indexed.forecast_frame(2), expected)


def test_one_failure_does_not_lose_the_others():
    with pytest.warns(FitFailedWarning, match="1 of 3 series. 'b': Too few rows"):
        model = many().fit(WIDE.assign(b=np.nan))
    assert list(model.errors_) == ["b"] and list(model.forecast(1)) == ["a", "c"]
    with pytest.raises(ValueError, match="failed for 3 of 3"):
        many(GPSDERegressor(order=3)).fit(WIDE)


def test_some_series_can_be_updated():
    model = many().fit(WIDE[:30]).update(WIDE[["a"]][30:])
    assert [own.times[0].day for own in model.forecast(1).values()] == [10, 31, 31]
    with pytest.raises(ValueError, match="'z' was not in the data"):
        model.update({"z": WIDE.a})


def test_each_series_takes_its_own_controls():
    rng = np.random.default_rng(1)
    offer = rng.integers(0, 2, 40)
    shops = {
        lift: pd.DataFrame({"offer": offer, "sold": lift * offer + rng.normal(0, 0.1, 40)}, DAYS)
        for lift in (2, 7)
    }
    model = many(GPSDERegressor(controls=["offer"], random_state=0)).fit(shops)
    forecasts = model.forecast(2, controls={2: [[1], [0]], 7: [[0], [1]]})
    assert_allclose([own.mean["sold"] for own in forecasts.values()], [[2, 0], [0, 7]], atol=0.2)


def test_the_progress_bar_counts_series(capsys):
    many(verbose=1).fit(WIDE)
    assert "3/3" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("X", "by", "message"),
    [
        (LONG, None, "'day' holds dates"),
        (LONG, "store", "neither a column nor"),
        (LONG.assign(shop=None), "shop", "missing in some rows"),
        (WIDE[["a", "a"]], None, "Two columns are named 'a'"),
        ({}, None, "no series"),
    ],
)
def test_tables_that_hold_no_clear_series_are_refused(X, by, message):
    with pytest.raises(ValueError, match=message):
        many(by=by).fit(X)
