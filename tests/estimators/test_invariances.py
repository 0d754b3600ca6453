"""The same data in another form gives the same result."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from linear_model import KnownRegressor
from numpy.testing import assert_allclose, assert_array_equal

from sksde import GPSDERegressor, split_sequences
from sksde.datasets import VanDerPol

seeded = settings(max_examples=12, derandomize=True, deadline=None, database=None)
seeds = st.integers(0, 2**16)


def table(seed):
    """Whole numbers, so that every dtype holds them exactly."""
    rng = np.random.default_rng(seed)
    values = rng.integers(0, 9, (14, 3))
    return pd.DataFrame(values, columns=["a", "b", "u"]).assign(
        when=rng.integers(1, 3, 14).cumsum()
    )


def known():
    return KnownRegressor(time="when", controls=["u"], n_paths=10, n_context=2)


def answers(model, X):
    """What the model makes of ``X``, in the order of the clean table."""
    mean = model.predict(X)
    mean = pd.DataFrame({name: np.asarray(mean[name], float) for name in ["when", "a", "b"]})
    forecast = model.forecast(3, X, controls=1.0)
    return (
        mean.sort_values("when").to_numpy(),
        forecast.samples,
        model.log_likelihood(X),
        model.score(X),
    )


def assert_same(first, second):
    for one, other in zip(first, second, strict=True):
        assert_allclose(one, other, atol=1e-9)


@seeded
@given(
    seeds,
    st.lists(
        st.sampled_from(["int8", "uint16", "Int64", "float32", "Float64", "object"]),
        min_size=4,
        max_size=4,
    ),
)
def test_dtypes(seed, dtypes):
    clean = table(seed)
    X = clean.astype(dict(zip(clean, dtypes, strict=True)))
    assert_same(answers(known().fit(X), X), answers(known().fit(clean), clean))


@seeded
@given(seeds, st.permutations(range(14)), st.permutations(["a", "b", "u", "when"]), st.booleans())
def test_order_of_rows_and_columns_in_pandas_and_polars(seed, rows, columns, polars):
    clean = table(seed)
    X, model = clean.iloc[rows][columns], known().fit(clean)
    X = pl.from_pandas(X) if polars else X
    assert_same(answers(model, X), answers(model, clean))
    assert list(model.predict(X).columns) == columns
    assert_array_equal(model.predict(X)["when"], X["when"])
    assert_array_equal(known().fit([clean, X]).seen_.values, np.tile(model.seen_.values, (2, 1)))


@seeded
@given(seeds, st.sets(st.integers(0, 12), max_size=6))
def test_an_empty_row_equals_no_row(seed, rows):
    clean = table(seed).set_index("when").astype(float)
    blank = clean.copy()
    blank.iloc[list(rows)] = np.nan
    first, second = (KnownRegressor().fit(X) for X in (blank, blank.dropna()))
    assert_array_equal(first.seen_.times, second.seen_.times)
    assert_array_equal(first.forecast([40]).samples, second.forecast([40]).samples)
    assert first.score(blank) == second.score(blank.dropna())
    assert_allclose(first.log_likelihood(blank), second.log_likelihood(blank.dropna()))


@settings(seeded, max_examples=60)
@given(
    seeds,
    st.dates(pd.Timestamp("1950").date(), pd.Timestamp("2035").date()),
    st.sampled_from(["s", "h", "D", "B", "W", "MS", "ME", "QS", "YE"]),
    st.sampled_from([None, "UTC", "America/New_York", "Australia/Lord_Howe", "Asia/Kolkata"]),
)
def test_any_calendar_equals_its_step_numbers(seed, start, frequency, zone):
    clean = table(seed)
    noon = pd.Timestamp(start) + pd.Timedelta(hours=12)
    dates = pd.date_range(noon, periods=40, freq=frequency, tz=zone)
    X = clean.assign(when=dates[clean["when"]])
    model = known().fit(X)
    assert_allclose(model.seen_.times, clean["when"] - clean["when"][0], atol=1e-9)
    following = known().fit(clean).forecast(1, controls=0).times[0]
    assert model.forecast(1, controls=0).times[0] == dates[following]


@seeded
@given(seeds, st.permutations(range(28)), st.booleans())
def test_a_shuffled_long_table_equals_its_sequences(seed, rows, polars):
    clean = [table(seed), table(seed + 1)]
    long = pd.concat(clean, keys=[0, 1], names=["who"]).reset_index(level=0).iloc[rows]
    X = split_sequences(pl.from_pandas(long) if polars else long, by="who", time="when")
    model = known().fit(X)
    expected = known().fit([clean[i] for i in long["who"].unique()])
    assert_array_equal(model.seen_.values, expected.seen_.values)
    assert_array_equal(model.seen_.times, expected.seen_.times)


@pytest.fixture(scope="module")
def reference():
    X = VanDerPol().sample(1, 120, dt=0.125, noise=0.05, random_state=0)[0]
    return X, GPSDERegressor(random_state=0).fit(X).forecast(8)


@settings(seeded, max_examples=5)
@given(st.integers(-9, 9), st.integers(-9, 9), st.integers(-9, 9), st.sampled_from([0, 1.7e9]))
def test_units_and_unix_epochs_change_nothing_else(reference, first, second, power, epoch):
    X, expected = reference
    scale, tick = 10.0 ** np.array([first, second]), 10.0**power
    forecast = (
        GPSDERegressor(random_state=0)
        .fit((X * scale).set_axis((X.index + epoch) * tick))
        .forecast(8)
    )
    assert_allclose(forecast.times / tick - epoch, expected.times, atol=1e-5)
    assert_allclose(forecast.mean / scale, expected.mean, atol=0.02)
    assert_allclose(forecast.std / scale, expected.std, rtol=0.1)
