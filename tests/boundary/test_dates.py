import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from linear_model import KnownRegressor
from numpy.testing import assert_allclose

CALENDARS = {
    "MS": "month",
    "ME": "month",
    "BME": "month",
    "BMS": "month",
    "2MS": "2 months",
    "QE": "quarter",
    "YS": "year",
    "YE": "year",
    "W": "week",
    "B": "business day",
    "D": "day",
    "h": "hour",
    "15min": "15 minutes",
    "10ms": "10 milliseconds",
}


def series(index):
    return pd.Series(np.random.default_rng(0).normal(size=len(index)), index, name="level")


def undeclared(index):
    return pd.DatetimeIndex(list(index))


@pytest.mark.parametrize("zone", [None, "America/New_York"])
@pytest.mark.parametrize("frequency", CALENDARS)
def test_dates_with_holes_count_in_their_frequency_and_continue_it(frequency, zone):
    dates = pd.date_range("2021-03-01", periods=45, freq=frequency, tz=zone)
    kept = np.delete(np.arange(40), [3, 4, 17, 38])
    model = KnownRegressor(rate=0.1).fit(series(undeclared(dates[kept])))
    assert model.time_unit_ == CALENDARS[frequency]
    assert model.time_origin_ == dates[0]
    assert_allclose(model.seen_.times, kept, atol=1e-9)
    assert list(model.forecast(5).mean.index) == list(dates[40:])


@pytest.mark.parametrize("start", ["2021-03-13 12:00", "2021-11-06 12:00"])
def test_hours_are_elapsed_time_through_daylight_saving(start):
    dates = pd.date_range(start, periods=40, freq="h", tz="America/New_York")
    assert_allclose(KnownRegressor().fit(series(undeclared(dates))).seen_.times, np.arange(40))
    assert list(KnownRegressor().fit(series(undeclared(dates[:9]))).forecast(31).times) == list(
        dates[9:]
    )


def test_shifts_on_the_wall_clock_stay_on_it():
    dates = pd.date_range("2021-03-10", periods=40, freq="6h").tz_localize("America/New_York")
    model = KnownRegressor().fit(series(dates[:30]))
    assert model.time_unit_ == "6 hours"
    assert list(model.forecast(10, series(dates[:8])).times) == list(dates[8:18])


def test_another_time_zone_means_the_same_instants():
    X = series(pd.date_range("2021-03-01", periods=30, tz="Europe/Paris"))
    model = KnownRegressor().fit(X)
    assert_allclose(model.predict(X.tz_convert("Asia/Tokyo")), model.predict(X))
    with pytest.raises(ValueError, match="are dates, but .* with a time zone"):
        model.predict(X.tz_localize(None))


@pytest.mark.parametrize("frequency", ["Y", "Q", "M", "W", "D", "h"])
def test_periods_continue_as_periods(frequency):
    periods = pd.period_range("1700-01-01", periods=24, freq=frequency)
    model = KnownRegressor().fit(series(periods[:20]))
    assert_allclose(model.seen_.times, np.arange(20))
    pd.testing.assert_index_equal(model.forecast(4).times, periods[20:])


def test_a_day_that_short_months_lack():
    dates = pd.DatetimeIndex(
        [pd.Timestamp("2020-08-30") + pd.DateOffset(months=k) for k in range(10)]
    )
    model = KnownRegressor().fit(series(dates[:7]))  # it ends on 28 February
    assert_allclose(model.seen_.times, np.arange(7))
    assert list(model.forecast(3).times) == list(dates[7:])


def test_subjects_with_monthly_visits_keep_their_own_days():
    X = [
        series(pd.date_range("2020-01-01", periods=6, freq="MS") + pd.Timedelta(days=d))
        for d in (2, 16)
    ]
    model = KnownRegressor().fit(X)
    assert model.time_unit_ == "month"
    assert [str(f.times[1].date()) for f in model.forecast(2)] == ["2020-08-03", "2020-08-17"]


def test_irregular_dates_count_in_days():
    seconds = np.cumsum(np.random.default_rng(0).integers(1, 400_000, 30))
    model = KnownRegressor().fit(series(pd.to_datetime(seconds, unit="s")))
    assert model.time_unit_ == "day"
    assert_allclose(model.seen_.times, (seconds - seconds[0]) / 86_400)


def test_time_unit_changes_the_count_and_not_the_calendar():
    dates = pd.date_range("2020-01-31", periods=14, freq="ME")
    X = series(undeclared(dates[:12]))
    for unit, times in ("year", np.arange(12) / 12), ("D", (dates[:12] - dates[0]).days):
        model = KnownRegressor(time_unit=unit).fit(X)
        assert_allclose(model.seen_.times, times)
        assert list(model.forecast(2).times) == list(dates[12:])


def test_later_dates_lie_on_the_axis_of_the_fit():
    dates = pd.date_range("2000-01-01", periods=60, freq="MS")
    model = KnownRegressor(periodic=True).fit(series(dates[10:30]))
    assert_allclose(model._read(series(dates[45:48])).data.times, [35, 36, 37])
    assert_allclose(model._read(series(dates[:2])).data.times, [-10, -9])


def test_centuries_of_nanosecond_dates_do_not_overflow():
    dates = pd.date_range("1700-01-01", periods=500, freq="365D").as_unit("ns")
    assert_allclose(KnownRegressor().fit(series(dates)).seen_.times, np.arange(500))


def test_durations_count_from_zero():
    spans = pd.to_timedelta(np.arange(3, 23), unit="min")
    model = KnownRegressor().fit(series(spans[:18]))
    assert model.time_unit_ == "minute"
    assert_allclose(model.seen_.times, np.arange(3, 21))
    assert list(model.forecast(2).times) == list(spans[18:])


def test_a_declared_calendar_keeps_its_holidays():
    days = pd.offsets.CustomBusinessDay(holidays=["2020-12-25"])
    X = series(pd.date_range(end="2020-12-24", periods=20, freq=days))
    assert KnownRegressor().fit(X).forecast(1).times[0] == pd.Timestamp("2020-12-28")


def test_an_evenly_spaced_sequence_keeps_its_own_spacing():
    model = KnownRegressor().fit(series(pd.date_range("2020-01-01", periods=20)))
    hours = pd.date_range("2020-05-01", periods=8, freq="7h")
    assert list(model.forecast(3, series(undeclared(hours[:5]))).times) == list(hours[5:])
    assert model.forecast(1, series(hours[:1].to_list())).times[0] == pd.Timestamp("2020-05-02")


@pytest.mark.parametrize(
    "spell",
    [
        lambda dates: dates.strftime("%Y-%m-%d"),
        lambda dates: dates.strftime("%Y-%m-%dT%H:%M:%S"),
        lambda dates: dates.date,
        lambda dates: dates.astype(object),
        lambda dates: dates.as_unit("s"),
        lambda dates: pd.CategoricalIndex(dates),
    ],
)
def test_spellings_of_dates_agree(spell):
    dates = pd.date_range("2020-01-01", periods=13, freq="MS")
    model = KnownRegressor().fit(series(spell(dates[:12])))
    assert_allclose(model.seen_.times, np.arange(12))
    assert model.forecast(1).times[0] == dates[12]


def test_polars_dates_and_zones():
    dates = pd.date_range("2021-03-20", periods=21, tz="Europe/Paris")
    for column in pl.Series(list(dates[:20].to_pydatetime())), pl.Series(list(dates[:20].date)):
        model = KnownRegressor(time="when").fit(
            pl.DataFrame({"when": column, "a": np.sin(range(20))})
        )
        assert_allclose(model.seen_.times, np.arange(20))
        assert model.forecast(1).times[0].date() == datetime.date(2021, 4, 9)


def test_dates_serve_as_arguments():
    model = KnownRegressor().fit(series(pd.date_range("2020-01-01", periods=12, freq="MS")))
    by_steps = model.forecast(2).samples
    assert_allclose(model.forecast(["2021-01-01", "2021-02-01"]).samples, by_steps)
    assert_allclose(model.forecast([12, 13]).samples, by_steps)
    assert model.drift(2.0, t=pd.Timestamp("2020-06-01")).item() == -2


@pytest.mark.parametrize(
    ("index", "options", "message"),
    [
        (["01/02/2020", "02/02/2020", "03/02/2020", "04/02/2020"], {}, "ISO 8601"),
        (pd.date_range("2020-01-01", periods=9), {"time_unit": "fortnight"}, "time_unit must"),
        (pd.date_range("2020-01-01", periods=9), {"time_unit": "B"}, "2020-01-04 is on a weekend"),
        (pd.date_range("2020-01-01", periods=9), {"dt": 1}, "times of its own"),
        (np.arange(9.0), {"time_unit": "day"}, "is for dates"),
        (pd.to_timedelta(range(9), unit="D"), {"time_unit": "month"}, "no calendar"),
    ],
)
def test_ambiguous_times_are_refused(index, options, message):
    with pytest.raises(ValueError, match=message):
        KnownRegressor(**options).fit(series(index))


@pytest.mark.parametrize(("frequency", "zone"), [("D", None), ("h", "UTC"), ("ME", None)])
def test_irregular_dates_go_on_by_their_typical_step(frequency, zone):
    dates = pd.date_range("2020-01-01", periods=200, freq=frequency, tz=zone)
    rows = np.cumsum(np.tile([3, 4, 5, 4], 8))
    model = KnownRegressor(rate=0.1).fit(series(dates[rows]))
    assert model.dt_ == 4
    assert list(model.forecast(3).times) == list(dates[rows[-1] + [4, 8, 12]])


@pytest.mark.parametrize("declare", [lambda dates: dates, undeclared])
@pytest.mark.parametrize("zone", [None, "UTC"])
@pytest.mark.parametrize("frequency", ["YS", "YE", "365D"])
def test_nanosecond_dates_go_on_past_2262(frequency, zone, declare):
    dates = pd.date_range("1990-01-01", periods=420, freq=frequency, tz=zone, unit="s")
    model = KnownRegressor(rate=0.1).fit(series(declare(dates[:20]).as_unit("ns")))
    assert model.forecast(2).times.unit == "ns"
    far = model.forecast(400, n_samples=2)
    assert list(far.times) == list(dates[20:])
    assert_allclose(model.forecast(dates[20:], n_samples=2).paths, far.paths)


@pytest.mark.parametrize("start", ["1500", "2250"])
def test_periods_outside_the_range_of_nanoseconds(start):
    years = pd.period_range(start, periods=40, freq="Y")
    assert list(KnownRegressor().fit(series(years[:9])).forecast(31).times) == list(years[9:])


def test_dates_that_need_their_nanoseconds_stop_at_2262():
    dates = pd.date_range("2250-01-01 00:00:00.000000001", periods=9, freq="365D")
    with pytest.raises(ValueError, match="past the last date"):
        KnownRegressor().fit(series(undeclared(dates))).forecast(20)


@pytest.mark.parametrize(
    ("spellings", "name"),
    [
        (
            ["15 minutes", "15min", "0.25h", np.timedelta64(15, "m"), pd.Timedelta("900s")],
            "15 minutes",
        ),
        (["week", "W", "W-MON", "7 days", datetime.timedelta(7), pd.offsets.Week()], "week"),
        (["Q", "QS-OCT", "3 months", "3ME", "quarters"], "quarter"),
        (["ms", "millisecond", "1000us"], "millisecond"),
        (["s", "seconds"], "second"),
        (["Y", "YS", "12M", "year"], "year"),
        (["B", "business days"], "business day"),
    ],
)
def test_spellings_of_a_time_unit_agree(spellings, name):
    X = series(pd.date_range("2021-03-01", periods=5))
    assert {KnownRegressor(time_unit=unit).fit(X).time_unit_ for unit in spellings} == {name}


@pytest.mark.parametrize("unit", ["5m", "0 days", "-1h", "", None, 3, "bh", pd.DateOffset(days=1)])
def test_what_is_no_time_unit_is_refused(unit):
    with pytest.raises(ValueError, match="time_unit must"):
        KnownRegressor(time_unit=unit).fit(series(pd.date_range("2021-03-01", periods=5)))
