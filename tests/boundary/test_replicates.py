import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from sksde._boundary.ends import Ends
from sksde._boundary.horizon import future_after
from sksde._boundary.schema import Schema
from sksde._numerics.sequences import Sequences
from sksde._prediction.skill import forecast_skill


def series(times):
    return pd.Series(np.random.default_rng(0).normal(size=len(times)), times, name="x")


def following(X, n, **options):
    schema, batch = Schema.learn(X, **options)
    return future_after(Ends.of(batch, schema.clock), n, None, schema).times[0]


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(0, 1000), st.booleans())
def test_shuffled_replicates_keep_their_order_and_get_their_own_results(seed, with_y):
    times = np.random.default_rng(seed).permutation(np.repeat(0.5 * np.arange(12), 3))
    X = series(times)
    schema, batch = Schema.learn(times[:, None], X.to_numpy()) if with_y else Schema.learn(X)
    assert_array_equal(batch.data.values[:, 0], X.sort_index(kind="stable"))
    assert_array_equal(batch.write(batch.data.values), X)
    assert (schema.clock.step, schema.clock.regular) == (0.5, True)


@pytest.mark.parametrize(
    "times",
    [
        pd.date_range("2020-01-31", periods=22, freq="ME"),
        pd.date_range("2021-03-20", periods=22, tz="Europe/Paris"),
        pd.bdate_range("2021-03-01", periods=22),
        pd.period_range("2000", periods=22, freq="Q"),
        pd.to_timedelta(7 * np.arange(22), "min"),
        pd.Index(1900 + 5 * np.arange(22)),
    ],
)
def test_replicates_leave_the_clock_as_it_was(times):
    repeated = series(times[:20].repeat(2 + np.arange(20) % 2))
    assert Schema.learn(repeated)[0].clock == Schema.learn(series(times[:20]))[0].clock
    assert list(following(repeated, 2)) == list(times[20:])


def test_a_later_sequence_of_replicates_keeps_its_own_spacing():
    schema, _ = Schema.learn(series(np.arange(9.0)))
    ends = Ends.of(schema.read(series(np.repeat([0.0, 3, 6], 2))), schema.clock)
    assert list(ends.following(0, 2)[1]) == [9, 12]


def test_repeated_row_numbers_are_counted_in_dt():
    assert list(following(series(np.repeat(np.arange(5), 2)), 1, dt=0.5)) == [2.5]


@pytest.mark.parametrize(
    "times",
    [
        [0, 1, 2, 0, 1, 2],
        [0, 8, 0, 8, 0, 8],
        [3, 2, 1, 0, 3, 2, 1, 0],
        [0, 0, 1, 1, 2, 2, 0, 0, 1, 1],
        [*range(50), *range(3, 60), *range(1, 9)],
    ],
)
def test_stacked_runs_are_refused_unless_there_is_y(times):
    X = series(np.array(times, float))
    with pytest.raises(ValueError, match="start again at row .*split_sequences"):
        Schema.learn(X)
    assert_array_equal(Schema.learn(X.index, X.to_numpy())[1].data.times, sorted(times))


@pytest.mark.parametrize(
    "times", [[2, 2, 1, 1, 0, 0], [*range(20), 5], [*range(20), *range(17, 30)]]
)
def test_other_orders_are_replicates(times):
    assert_array_equal(Schema.learn(series(np.array(times, float)))[1].data.times, sorted(times))


def test_one_sensor_listed_after_another_is_one_run():
    a = series(np.arange(6.0))
    data = Schema.learn(pd.concat([a.to_frame("a"), a.to_frame("b")]))[1].data
    assert_array_equal(data.values[::2, 0], data.values[1::2, 1])


def test_rows_listed_twice_count_once():
    X = series(np.arange(30.0))
    data = Schema.learn(pd.concat([X.iloc[:20], X.iloc[16:]]))[1].data
    assert_array_equal(data.values[data.has_values, 0], X)
    counts = pd.Series([1, 1, 2, 3, 5, 5], np.repeat([0.0, 1, 2], 2))
    assert Schema.learn(counts)[1].data.has_values.all()


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (series(np.zeros(5)), "all rows of each sequence are at the same"),
        (series((1.7e9 + np.arange(900)).astype("float32")), "float32"),
        (
            series(np.repeat(np.arange(9.0), 3)).to_frame().assign(shop=[4, 7, 5] * 9),
            "'shop' looks like an id",
        ),
    ],
)
def test_equal_times_that_are_no_replicates_are_refused(X, message):
    with pytest.raises(ValueError, match=message):
        Schema.learn(X)


def test_skill_counts_replicates_as_one_step():
    x = np.random.default_rng(0).normal(size=(150, 1)).cumsum(0)
    asked = []

    def draw(past, future):
        last = past.offsets[1:][future.owner] - 1
        asked.append(np.unique(future.times - past.times[last]))
        return past.values[last] + np.array([-1.0, 0, 1])[:, None, None]

    def skill(k):
        data = Sequences.join([np.arange(150.0).repeat(k)], [x.repeat(k, 0)])
        return forecast_skill(data, draw, np.ones(150 * k))

    assert_allclose(skill(1), skill(3), atol=0.02)
    assert_array_equal(*asked)
    assert asked[0].min() == 1
