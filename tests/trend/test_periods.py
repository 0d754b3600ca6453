import numpy as np
import pandas as pd
import pytest

from sksde._boundary.periods import calendar_periods
from sksde._boundary.schema import Schema

YEAR = 365.25


def periods(*indexes, time_unit="auto"):
    frames = [pd.Series(np.sin(np.arange(len(index))), index) for index in indexes]
    schema, batch = Schema.learn(frames, time_unit=time_unit)
    return calendar_periods(schema.clock, batch.data)


@pytest.mark.parametrize(
    ("frequency", "n", "time_unit", "expected"),
    [
        ("YS", 30, "auto", ()),
        ("QS", 12, "auto", (4,)),
        ("6MS", 12, "auto", (2,)),
        ("MS", 18, "auto", (12,)),
        ("MS", 17, "auto", ()),
        ("MS", 40, "year", (1,)),
        ("MS", 40, "day", (YEAR,)),
        ("W", 110, "auto", (YEAR / 7,)),
        ("D", 30, "auto", (7,)),
        ("D", 800, "auto", (7, YEAR)),
        ("D", 800, "week", (1, YEAR / 7)),
        ("D", 800, "hour", (168, 24 * YEAR)),
        ("D", 800, "year", (7 / YEAR, 1)),
        ("B", 600, "auto", (5, YEAR * 5 / 7)),
        ("B", 600, "day", (7, YEAR)),
        ("h", 100, "auto", (24,)),
        ("h", 20_000, "auto", (24, 168, 24 * YEAR)),
        ("30min", 2000, "auto", (48, 336)),
        ("s", 2000, "auto", ()),
    ],
)
def test_dates(frequency, n, time_unit, expected):
    dates = pd.date_range("2001-01-01", periods=n, freq=frequency)
    assert periods(dates, time_unit=time_unit) == pytest.approx(expected)


def test_periods_durations_and_numbers():
    assert periods(pd.period_range("2001-01", periods=40, freq="M")) == (12,)
    assert periods(pd.to_timedelta(np.arange(400), "h")) == pytest.approx((24,))
    assert periods(pd.Index(np.arange(400.0), name="t")) == ()


def test_opening_hours_show_the_day_and_the_week():
    hours = pd.date_range("2024-01-01", periods=24 * 21, freq="h")
    assert periods(hours[(hours.hour > 8) & (hours.hour < 12)]) == pytest.approx((24, 168))


def test_short_sequences_cover_a_cycle_only_at_different_times():
    days = pd.date_range("2024-01-01", periods=20)
    assert periods(days[:5], days[6:11], days[13:18]) == (7,)
    assert periods(days[:5], days[:5], days[:5]) == ()
