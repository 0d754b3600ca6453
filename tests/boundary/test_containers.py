import copy

import numpy as np
import pandas as pd
import polars as pl
import pytest
from linear_model import KnownRegressor
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sksde import Forecast, split_sequences
from sksde.metrics import rmse

Y = np.random.default_rng(0).normal(size=(12, 2))
TIMES = np.cumsum(np.random.default_rng(1).uniform(0.1, 1, 12))
FRAME = pd.DataFrame(Y, TIMES, ["a", "b"])


def spoiled(row, value):
    values = Y.copy()
    values[row] = value
    return values


@pytest.mark.parametrize(
    "X",
    [
        Y,
        Y[:, 0],
        np.stack([Y, Y]),
        [Y, Y[:5]],
        [Y[:, 0], Y[:, 1]],
        FRAME,
        FRAME["a"],
        [FRAME],
        pl.DataFrame({"a": Y[:, 0], "b": Y[:, 1]}),
        pl.Series("a", Y[:, 0]),
    ],
)
def test_results_come_back_in_the_container_that_went_in(X):
    before, model = copy.deepcopy(X), KnownRegressor().fit(X)
    for result in *model.predict(X, return_std=True), model.smooth(X), model.residuals(X):
        assert type(result) is type(X)
        for got, given in zip(result, X, strict=True) if isinstance(X, list) else [(result, X)]:
            assert (type(got), got.shape) == (type(given), given.shape)
            if isinstance(given, pd.DataFrame | pd.Series):
                assert all(a.equals(b) for a, b in zip(got.axes, given.axes, strict=True))
    for now, then in zip(X, before, strict=True) if isinstance(X, list) else [(X, before)]:
        assert_array_equal(now, then)
    many = isinstance(X, list) or getattr(X, "ndim", 2) == 3
    assert isinstance(model.forecast(2), list if many else Forecast)


def test_nested_lists_are_a_table_and_deeper_ones_sequences():
    assert len(KnownRegressor().fit(Y.tolist()).seen_) == 1
    assert len(KnownRegressor().fit([Y.tolist(), Y.tolist()]).seen_) == 2
    assert list(KnownRegressor().fit([[1, 3, 2], [2, 1, 3, 1]]).seen_.lengths) == [3, 4]


@pytest.mark.parametrize(
    "make", [pd.DataFrame, pl.DataFrame, lambda d: np.column_stack(list(d.values()))]
)
def test_time_and_control_columns_pass_through(make):
    X = make({"a": Y[:, 0], "when": TIMES, "u": Y[:, 1]})
    time, control = (1, 2) if isinstance(X, np.ndarray) else ("when", "u")
    model = KnownRegressor(time=time, controls=[control]).fit(X)
    result = model.predict(X)
    assert type(result) is type(X)
    assert_array_equal(np.asarray(result)[:, 1:], np.asarray(X)[:, 1:])
    assert_array_equal(model.seen_.times, TIMES)
    assert_array_equal(model.seen_.controls[:, 0], Y[:, 1])


def test_the_columns_of_a_wide_table_may_be_sequences():
    X = [FRAME["a"], FRAME["b"]]
    assert [forecast.mean.name for forecast in KnownRegressor().fit(X).forecast(1)] == ["a", "b"]


def test_a_blank_date_marks_an_empty_row():
    dates = [f"2020-01-0{day}" for day in range(1, 6)]
    X = pd.Series([1, 3, 2, 5, 4, np.nan], [*dates, ""])
    assert list(KnownRegressor().fit(X).smooth(X).index) == dates


def test_nullable_and_masked_values_are_missing():
    expected = [[1], [2], [4], [0], [3]]
    cells = [1, 2, None, 4, 0, 3]
    for X in (
        pd.Series(cells, dtype="Int64"),
        pd.Series(cells, dtype="Float32"),
        pd.Series([1, 2, pd.NA, 4, 0, 3], dtype=object),
        pl.Series(cells),
        np.ma.masked_equal([1, 2, -9, 4, 0, 3], -9),
        cells,
    ):
        seen = KnownRegressor().fit(X).seen_
        assert_array_equal(seen.values, expected)
        assert_array_equal(seen.times, [0, 1, 3, 4, 5])


def test_rows_with_nothing_in_them_are_dropped():
    table = FRAME.reset_index(names="when")
    padded = table.reindex([0, 1, -1, *range(2, 12), -2])
    model = KnownRegressor(time="when").fit(padded)
    pd.testing.assert_frame_equal(
        model.predict(padded), model.predict(table), check_index_type=False
    )


def test_a_missing_control_holds_and_an_empty_row_may_change_it():
    X = pd.DataFrame({"x": [1, 2, np.nan, np.nan, 1, 3], "u": [1, np.nan, 5, 5, np.nan, 2]})
    seen = KnownRegressor(controls="u").fit(X).seen_
    assert_array_equal(seen.times, [0, 1, 2, 4, 5])
    assert_array_equal(seen.controls[:, 0], [1, 1, 5, 5, 2])


def test_dt_counts_the_row_numbers_that_a_splitter_leaves():
    X = pd.DataFrame(Y).drop([4, 5, 6])
    assert_allclose(KnownRegressor(dt=0.5).fit(X).seen_.times, 0.5 * X.index)


def test_bare_rows_take_the_step_of_an_evenly_spaced_fit():
    X = pd.DataFrame(Y, 0.25 * np.arange(12))
    model = KnownRegressor().fit(X)
    assert_allclose(model.predict(Y), model.predict(X))
    assert_allclose(model.predict(pd.DataFrame(Y)), model.predict(X))


def test_integer_times_continue_as_integers():
    times = KnownRegressor().fit(pd.Series(Y[:, 0], range(1900, 1960, 5))).forecast(2).times
    assert times.dtype.kind == "i"
    assert list(times) == [1960, 1965]


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        ([], {}, "no rows"),
        ([Y, Y[:0]], {}, "no rows in sequence 1"),
        (Y[:1], {}, "Too few rows"),
        (Y[:3], {}, "Too few rows"),
        (np.zeros((2, 3, 4, 5)), {}, r"shape \(2, 3, 4, 5\)"),
        ("data.csv", {}, "got a str"),
        ([Y, Y[:, :1]], {}, "sequence 1 has 1 features"),
        ([FRAME, FRAME.rename(columns={"b": "c"})], {}, r"sequence 1 .* Missing: \['b'\]"),
        ([Y, spoiled(3, np.inf)], {}, "infinite value .* row 3 of sequence 1"),
        ([FRAME, FRAME.assign(b="low")], {}, "Column 'b' of sequence 1 holds text"),
        (Y + 1j, {}, "Complex"),
        ([FRAME, pd.concat([FRAME, FRAME + 1])], {}, "repeat in sequence 1.* row 12"),
        (FRAME.set_axis([np.nan, *TIMES[1:]]), {}, "time is missing .* row 0"),
        (FRAME.assign(b=np.nan), {}, "'b' has no values"),
        (FRAME[["a", "a"]], {}, "repeated column names"),
        (FRAME.set_index("a", append=True), {}, "MultiIndex"),
        ([pd.DataFrame(Y, TIMES), Y], {}, "sequence 1 has none"),
        (FRAME, {"dt": 0.1}, "times of its own"),
        (pd.DataFrame(Y, range(0, 24, 2)), {"dt": 0.1}, "times of its own"),
        (Y, {"dt": np.nan}, "dt must be positive"),
        (Y, {"n_context": 0}, "n_context"),
        (FRAME, {"time": "when"}, "time names the column 'when'"),
        (FRAME, {"time": "a", "controls": "a"}, "twice"),
        (FRAME, {"controls": ["a", "b"]}, "No column is left"),
        (FRAME.assign(b=[np.nan, *Y[1:, 1]]), {"controls": "b"}, "control is missing"),
        (FRAME.assign(day=pd.date_range("2020", periods=12)), {}, "Pass time='day'"),
        (pd.DataFrame({"Year": np.round(10 * TIMES), "a": Y[:, 0]}), {}, "Pass time='Year'"),
        (np.column_stack([np.arange(12) / 7, Y]), {}, "Column 0 looks like a time"),
        (pd.DataFrame({"time": np.arange(12) % 4, "a": Y[:, 0]}), {}, "Pass time='time'"),
        (FRAME.set_axis(20200125 + np.r_[0:7, 76:81]), {}, "dates written as numbers"),
        (FRAME.set_axis(202008 + np.r_[0:5, 93:100]), {}, "dates written as numbers"),
        (FRAME.set_axis(1_700_000_000 * 10**9 + 1000 * np.arange(12)), {}, "too large"),
        (FRAME.groupby(np.arange(12) % 2), {}, "go in a list"),
        (FRAME.assign(subject_id=7), {}, "looks like an id"),
        ([FRAME.assign(k=1), FRAME.assign(k=2)], {}, "'k' looks like an id"),
        (np.random.default_rng(0).normal(size=(5, 101)), {}, "101 states, past the limit"),
    ],
)
def test_bad_input_is_refused_with_its_cause(X, options, message):
    with pytest.raises(ValueError, match=message):
        KnownRegressor(**options).fit(X)


def test_states_that_merely_rise_or_stay_put_are_accepted():
    X = FRAME.assign(T=np.exp(TIMES), population=np.arange(12), constant=3)
    assert KnownRegressor().fit(X).state_names_ == ["a", "b", "T", "population", "constant"]


@pytest.mark.parametrize(
    ("fitted", "given", "message"),
    [
        (FRAME, Y, "column names"),
        (FRAME, FRAME.reset_index(drop=True), "irregular times"),
        (pd.DataFrame(Y, TIMES), Y, "irregular times"),
        (Y, FRAME, "fitted without times"),
        (FRAME, FRAME.set_axis(pd.date_range("2020", periods=12)), "are dates"),
        (FRAME, [FRAME, FRAME * np.nan], "no values in sequence 1"),
    ],
)
def test_losing_times_or_names_after_fit_is_an_error(fitted, given, message):
    model = KnownRegressor().fit(fitted)
    with pytest.raises(ValueError, match=message):
        model.predict(given)


def test_a_pipeline_that_stops_keeping_frames_is_an_error():
    pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), KnownRegressor())
    assert pipeline.fit(FRAME).predict(FRAME).index.equals(FRAME.index)
    pipeline[0].set_output(transform="default")
    with pytest.raises(ValueError, match="set_output"):
        pipeline.predict(FRAME)


@pytest.mark.parametrize("X", [Y, pd.DataFrame(Y, pd.date_range("2020", periods=12, freq="MS"))])
def test_a_periodic_model_refuses_a_bare_array(X):
    with pytest.raises(ValueError, match="phase"):
        KnownRegressor(periodic=True).fit(X).predict(Y)


LONG = {"who": list("babbcab"), "day": [5, 9, 1, 2, 4, 3, 8], "x": [1.0, 2, 3, 4, 5, 6, 7]}


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame(LONG),
        pd.DataFrame(LONG).reindex([0, 1, -1, *range(2, 7)]),
        pd.DataFrame(LONG).set_index(["who", "day"]),
        pd.DataFrame(LONG).set_index("day").astype({"who": "category"}),
        pl.DataFrame(LONG),
        pl.DataFrame({key: [*column, None] for key, column in LONG.items()}).lazy(),
    ],
)
@pytest.mark.parametrize("relative", [False, True])
def test_a_long_table_with_a_single_row_subject(table, relative):
    sequences = split_sequences(table, by="who", time="day", relative=relative)
    model = KnownRegressor(time="day").fit(sequences)
    assert list(model.seen_.lengths) == [4, 2, 1]
    assert_array_equal(model.seen_.values[:, 0], [3, 4, 1, 7, 6, 2, 5])
    assert_array_equal(
        model.seen_.times, [0, 1, 4, 7, 0, 6, 0] if relative else [1, 2, 5, 8, 3, 9, 4]
    )
    assert len(model.forecast(2)) == len(model.predict(sequences)) == 3


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame])
def test_relative_dates_become_durations(make):
    table = make(
        {**LONG, "day": np.datetime64("2020-01-01", "ms") + np.array(LONG["day"], "m8[D]")}
    )
    model = KnownRegressor(time="day").fit(split_sequences(table, "who", "day", relative=True))
    assert_array_equal(model.seen_.times, [0, 1, 4, 7, 0, 6, 0])


def test_without_times_each_sequence_counts_its_own_rows():
    sequences = split_sequences(pd.DataFrame(LONG).drop(columns="day"), by="who")
    assert_array_equal(KnownRegressor().fit(sequences).seen_.times, [0, 1, 2, 3, 0, 1, 0])


def test_a_bad_long_table_is_refused():
    with pytest.raises(ValueError, match=r"no columns \['subject'\]"):
        split_sequences(pd.DataFrame(LONG), by="subject")
    with pytest.raises(ValueError, match="missing in 1 rows"):
        split_sequences(pd.DataFrame({**LONG, "who": [None, *"abbcab"]}), by="who")
    with pytest.raises(ValueError, match="split_sequences"):
        KnownRegressor(time="day").fit(pd.DataFrame(LONG))


@pytest.mark.parametrize("fitted", [Y, pd.DataFrame(Y)])
def test_with_dt_a_distribution_is_indexed_as_predict_is(fitted):
    model, X = KnownRegressor(dt=4).fit(fitted), pd.DataFrame(Y).drop([0, 5])
    forecast = model.predict_distribution(X)
    for summary in forecast.mean, forecast.interval()[0], forecast.to_frame():
        assert summary.index.equals(model.predict(X).index)
    assert_array_equal(forecast.times, 4 * X.index)
    assert rmse(pd.DataFrame(Y), forecast) == rmse(X.to_numpy(), forecast)
