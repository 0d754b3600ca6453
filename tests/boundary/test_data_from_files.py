import io

import dask.dataframe as dd
import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pytest
from linear_model import KnownRegressor
from numpy.testing import assert_allclose

from sksde import split_sequences

DAYS = pd.date_range("2021-03-05", periods=30)
MONTHS = pd.date_range("2019-01-01", periods=30, freq="MS")
LEVELS = np.random.default_rng(0).normal(size=30)


def fitted(index):
    return KnownRegressor().fit(pd.Series(LEVELS, index))


@pytest.mark.parametrize(
    ("dates", "spelling"),
    [
        *((DAYS, s) for s in ["%d/%m/%Y", "%m/%d/%Y %H:%M", "%d.%m.%Y", "%B %d, %Y", " %Y-%m-%d "]),
        *((MONTHS, s) for s in ["%b %Y", "%YM%m", "%m/%Y"]),
    ],
)
def test_text_with_one_meaning_is_read_as_its_dates(dates, spelling):
    model = fitted(dates.strftime(spelling))
    assert_allclose(model.seen_.times, np.arange(30))
    assert model.forecast(1).times[0] == dates[-1] + dates.freq


@pytest.mark.parametrize(
    ("text", "following"),
    [
        ([f"{2000 + i // 4}Q{i % 4 + 1}" for i in range(30)], pd.Period("2007Q3")),
        ([f"00:{i:02}:00" for i in range(30)], pd.Timedelta("30min")),
        ([str(i / 2) for i in range(30)], 15),
    ],
)
def test_quarters_clock_readings_and_numbers_as_text(text, following):
    assert fitted(text).forecast(1).times[0] == following


@pytest.mark.parametrize(
    ("index", "message"),
    [
        (MONTHS.strftime("%d/%m/%Y"), "day or the month first"),
        (DAYS.strftime("%d/%m/%y"), "four-digit year"),
        (LEVELS > 0, "not numbers"),
        (pd.date_range("2021-01-01 23:45", periods=30, freq="min").strftime("%X"), "row 15 of X"),
        ((1.7e9 + 300 * np.arange(30)).astype("float32"), "float32"),
    ],
)
def test_times_without_one_meaning_are_refused(index, message):
    with pytest.raises(ValueError, match=message):
        fitted(index)


@pytest.mark.parametrize("frequency", ["D", "B", "MS"])
def test_a_zoned_calendar_survives_a_csv_file(frequency):
    dates = pd.date_range("2021-03-01", periods=31, freq=frequency, tz="Europe/Paris")
    table = pd.read_csv(io.StringIO(pd.Series(LEVELS, dates[:30]).to_csv()), index_col=0)
    model = KnownRegressor().fit(table)
    assert_allclose(model.seen_.times, np.arange(30))
    assert model.forecast(1).times[0] == dates[30].tz_localize(None)
    assert model.forecast(1, table[:2]).times[0] == dates[2].tz_localize(None)


def test_a_midnight_among_hours_keeps_its_offset():
    hours = pd.date_range("2021-03-01", periods=30, freq="h", tz="Europe/Paris").astype(str)
    model = fitted(hours)
    assert model.forecast(1, pd.Series([1.0], hours[:1])).times[0] == pd.Timestamp(hours[1])


def test_blank_cells_are_missing():
    cells = pd.Series(["1.5", "", "2", " ", "3", "1"])
    assert_allclose(KnownRegressor().fit(cells).seen_.times, [0, 2, 4, 5])


def test_a_list_of_lazy_frames():
    frame = pl.DataFrame({"level": LEVELS}).lazy()
    assert KnownRegressor().fit([frame, frame]).seen_.lengths.tolist() == [30, 30]


@pytest.mark.parametrize(
    "column",
    [
        {"elapsed_time": np.cumsum(np.abs(LEVELS))},
        {"t (s)": np.cumsum(np.abs(LEVELS))},
        {"taken": DAYS.strftime("%Y%m%d").astype(int)},
    ],
)
def test_times_among_the_states_are_refused(column):
    with pytest.raises(ValueError, match="looks like a time"):
        KnownRegressor().fit(pd.DataFrame({"level": LEVELS, **column}))


def test_a_number_as_text_is_no_horizon():
    with pytest.raises(ValueError, match="is text"):
        fitted(None).forecast("50")


def test_years_are_not_taken_for_counts_from_the_origin():
    model = fitted(pd.date_range("1990", periods=30, freq="YS"))
    with pytest.raises(ValueError, match="looks like a year"):
        model.forecast([2021, 2022])
    assert_allclose(model.forecast([31]).samples, model.forecast(["2021-01-01"]).samples)


def test_an_input_beside_dates_is_not_taken_for_the_time():
    X = pd.DataFrame({"price": LEVELS[::-1]}, DAYS)
    with pytest.raises(ValueError, match="controls='price'"):
        KnownRegressor().fit(X, LEVELS)
    seen = KnownRegressor(controls="price").fit(X, LEVELS).seen_
    assert_allclose(seen.times, np.arange(30))
    assert_allclose(seen.controls, X)


def test_controls_between_the_times_asked_for_act():
    past = pd.DataFrame({"level": 0.0, "dose": 0.0}, DAYS[:10])
    model = KnownRegressor(sigma=1e-4, noise=1e-4, controls="dose").fit(past)
    doses = pd.DataFrame({"dose": [0.0, 5, 0, 0]}, DAYS[10:14])
    expected = 5 * (1 - np.exp(-1)) * np.exp(-1)
    forecast = model.forecast(DAYS[[13]], controls=doses)
    assert forecast.times.equals(DAYS[[13]])
    assert_allclose(forecast.paths.mean(0), [[expected]], rtol=0.05)
    simulated = model.simulate(0, DAYS[[10, 13]], controls=doses)
    assert_allclose(simulated.paths.mean(0), [[0], [expected]], rtol=0.05)


@pytest.mark.parametrize("time", ["when", "polars", None])
def test_future_controls_in_any_order_are_matched_by_time(time):
    table = pd.DataFrame({"level": LEVELS, "dose": np.cos(np.arange(30))})
    if time:
        table["when"] = DAYS
    if time == "polars":
        table, time = pl.DataFrame({k: v.to_numpy() for k, v in table.items()}), "when"
    model = KnownRegressor(time=time, controls="dose").fit(table[:26])
    expected = model.forecast(4, controls=table["dose"].to_numpy()[26:]).samples
    assert_allclose(model.forecast(4, controls=table[26:][::-1]).samples, expected)


@pytest.mark.parametrize(
    "wrap",
    [
        nw.from_native,
        lambda X: nw.from_native(X).lazy(),
        lambda X: nw.from_native(X)["level"],
        lambda X: dd.from_pandas(X, 2),
        lambda X: dd.from_pandas(X, 2)["level"],
    ],
)
def test_wrapped_and_lazy_frames_keep_their_index(wrap):
    X = pd.DataFrame({"level": LEVELS}, 0.1 * np.arange(30))
    model = KnownRegressor().fit([wrap(X), wrap(X)])
    assert_allclose(model.seen_.times, np.tile(X.index, 2))
    assert model.smooth(wrap(X)).index.equals(X.index)


def test_a_long_dask_table_keeps_its_index():
    table = pd.DataFrame({"level": LEVELS, "who": np.arange(30) % 2}, DAYS)
    assert split_sequences(dd.from_pandas(table, 2), "who")[1].index.equals(DAYS[1::2])


@pytest.mark.parametrize(
    "times", [DAYS, DAYS.astype(str), DAYS.strftime("%d/%m/%Y"), MONTHS.to_period(), range(30)]
)
@pytest.mark.parametrize(("row", "cell"), [(29, "Total"), (0, "units"), (12, "2021-02-30")])
def test_a_stray_row_among_the_times_is_named(times, row, cell):
    cells = list(times)
    cells[row] = cell
    with pytest.raises(ValueError, match=f"row {row} of X is '{cell}'"):
        fitted(cells)
