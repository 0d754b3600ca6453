import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import PCA

from sksde._boundary.ends import Ends
from sksde._boundary.horizon import future_after, read_future
from sksde._boundary.schema import Schema
from sksde._numerics.angles import Angles
from sksde.compose import SequenceTransformer

NAN = np.nan
VISITS = pd.DataFrame(
    {"dose": [100, NAN, NAN, 50, NAN], "level": [NAN, 3, 2, 1, 4]},
    pd.Index([0, 1, 2, 4, 5], name="hour"),
)


def future(events, horizon=(6, 8, 10), X=VISITS, plan=None, names="dose", **options):
    schema, batch = Schema.learn(X, events=names, **options)
    return future_after(Ends.of(batch, schema.clock), horizon, plan, schema, events)


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame])
def test_events_are_no_states_and_pass_through(make):
    X = make({key: own.to_numpy()[::-1] for key, own in VISITS.reset_index().items()})
    schema, batch = Schema.learn(X, time="hour", events={"dose": "gut"})
    assert (schema.state_names, schema.event_labels) == (["level"], ["dose"])
    assert_array_equal(batch.data.events[:, 0], [100, 0, 0, 50, 0])
    assert_array_equal(batch.write(np.ones((5, 1)))["dose"], X["dose"])
    assert_array_equal(schema.read(X[["level", "hour", "dose"]]).data.events, batch.data.events)


def test_with_y_the_events_are_in_x():
    X = VISITS.reset_index().assign(u=2.0)
    schema, batch = Schema.learn(
        X[["hour", "u", "dose"]], X["level"], time="hour", controls="u", events=["dose"]
    )
    assert_array_equal(batch.data.events[:, 0], [100, 0, 0, 50, 0])
    assert schema.read(X[["dose", "u", "hour"]][3:]).data.events.tolist() == [[50], [0]]
    assert Schema.learn(VISITS[["dose"]], X["level"], events="dose")[1].data.times[-1] == 5


def test_a_list_of_doses_may_follow_the_samples():
    X = pd.concat([VISITS[["level"]].dropna(), VISITS[["dose"]].dropna()])
    data = Schema.learn(X, events="dose")[1].data
    assert_array_equal(data.times, [0, 1, 2, 4, 4, 5])
    assert_array_equal(data.events[:, 0], [100, 0, 0, 0, 50, 0])


def test_events_may_look_like_a_time_or_an_id():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 2)), columns=["a", "b"])
    X = X.assign(step=np.arange(12), dose_id=3)
    assert Schema.learn(X, events=["step", "dose_id"])[0].state_names == ["a", "b"]


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (VISITS.set_axis([NAN, 1, 2, 4, 5]), {}, "event 'dose' in row 0 of X has no time"),
        (VISITS.replace(50, np.inf), {}, "infinite event in row 3"),
        (VISITS, {"controls": "dose"}, "'dose' twice"),
        (VISITS[["level"]], {}, "events names the column 'dose'"),
    ],
)
def test_bad_events_are_named(X, options, message):
    with pytest.raises(ValueError, match=message):
        Schema.learn(X, events="dose", **options)


@pytest.mark.parametrize(
    "events",
    [
        {"dose": {5: 1, 7: 2, 8: 3, 99: 4}},
        {"dose": pd.Series([3, 2, 1], [8, 7, 5])},
        pd.Series([1, 2, 1, 2, NAN], [5, 7, 8, 8, 0]),
        pd.DataFrame({"dose": [0, 1, 2, 3, NAN], "level": 1}, [1, 5.0, 7, 8 + 1e-12, 9]),
    ],
)
def test_a_plan_adds_rows_that_are_not_asked_for(events):
    result = future(events)
    assert_array_equal(result.data.times, [5, 6, 7, 8, 10])
    assert_array_equal(result.data.events[:, 0], [1, 0, 2, 3, 0])
    draws = result.data.times.reshape(1, -1, 1)
    assert result.forecasts(draws, draws, Angles()).mean["level"].to_dict() == {6: 6, 8: 8, 10: 10}


@pytest.mark.parametrize(
    "events", [[0, 7, NAN], np.array([[0], [7], [0]]), {"dose": [0, 7, 0]}, pd.Series([0, 7, 0])]
)
def test_a_plan_without_times_has_a_row_for_each_time(events):
    assert future(events).data.events[:, 0].tolist() == [0, 7, 0]


def test_no_plan_is_no_events():
    assert future(None).data.events.tolist() == future({"dose": {}}).data.events.tolist()
    assert future(None).data.events.tolist() == [[0]] * 3


@pytest.mark.parametrize("make", [dict, pd.DataFrame, pl.DataFrame])
def test_a_plan_may_use_the_time_column_and_dates(make):
    X = VISITS.reset_index(drop=True).assign(day=pd.date_range("2020-01-01", periods=5))
    plan = make({"day": ["2020-01-06 12:00", "2020-01-07 00:00"], "dose": [1, 2]})
    data = future(plan, 3, X, time="day").data
    assert_array_equal(data.times, [5, 5.5, 6, 7])
    assert_array_equal(data.events[:, 0], [0, 1, 2, 0])
    by_date = future({"dose": {pd.Timestamp("2020-01-07"): 2}}, 3, X, time="day")
    assert_array_equal(by_date.data.events[:, 0], [0, 2, 0])
    with pytest.raises(ValueError, match="times or row numbers"):
        future(pd.Series([1, 2], [6, 9]), 2, X, time="day")


def test_each_sequence_may_have_its_own_plan():
    plans = [None, {"dose": {7: 1}}, pd.Series([2.0], [6.0])]
    data = future(plans, [6, 8], [VISITS] * 3).data
    assert [own.tolist() for own in data.split(data.events[:, 0])] == [[0, 0], [0, 1, 0], [2, 0]]


def test_controls_hold_over_the_rows_that_events_add():
    X, controls = VISITS.assign(u=[0, 0, 0, 0, 9]), pd.Series([1, 2, 3], [6.0, 7.0, 8.0])
    data = future({"dose": {5.5: 1, 7: 1, 7.5: 1}}, [6, 8], X, controls, controls="u").data
    assert_array_equal(data.times, [5.5, 6, 7, 7.5, 8])
    assert_array_equal(data.controls[:, 0], [9, 1, 2, 2, 3])


def test_a_dose_comes_after_all_replicates_at_its_time():
    assert future({"dose": {6: 1}}, [6, 6, 7]).data.events[:, 0].tolist() == [0, 1, 0]


def test_replicates_take_their_own_controls():
    X, controls = VISITS.assign(u=0), pd.Series([1, 2, 3, 3, 4], [6.0, 6, 7, 7, 8])
    assert future(None, [6, 6, 8], X, controls, controls="u").data.controls.T.tolist() == [
        [1, 2, 3, 4]
    ]
    with pytest.raises(ValueError, match="Times repeat in controls"):
        future(None, [6, 8], X, controls, controls="u")


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 24), st.integers(0, 1), st.integers(1, 9)), max_size=8))
def test_what_has_been_given_by_each_time_is_the_sum_of_the_plan(doses):
    schema, _ = Schema.learn(VISITS.assign(food=0), events=["dose", "food"])
    at, kinds, amounts = np.reshape(doses, (-1, 3)).T
    by_kind = amounts[:, None] * (kinds[:, None] == [0, 1])
    plan = pd.DataFrame(by_kind, at / 10, ["dose", "food"])[["food", "dose"]]
    result = read_future(0.3 * np.arange(8), None, schema, [schema.style], False, "times", plan)
    times = result.data.times
    assert (np.diff(times) > 0.05).all()
    assert_allclose(result.data.events.cumsum(0), (at / 10 <= times[:, None] + 1e-9) @ by_kind)


@pytest.mark.parametrize(
    ("events", "message"),
    [
        ({"dose": {4: 1}}, "'dose' at 4, before the start"),
        ({"dose": {NAN: 1}}, "'dose' in row 0 of events has no time"),
        ({"Dose": {7: 1}}, r"names \['Dose'\]"),
        ({7: 1}, r"\{'dose': \{time: amount\}\}"),
        (pd.DataFrame({"Dose": [1.0]}, [7.0]), r"needs \['dose'\]"),
        (100, "a row for each of the 3 times"),
        ([0, np.inf, 0], "infinite"),
    ],
)
def test_a_bad_plan_is_named(events, message):
    with pytest.raises(ValueError, match=message):
        future(events)


def test_a_plan_needs_a_model_with_events():
    with pytest.raises(ValueError, match="fitted without events"):
        future([1, 2, 3], names=None)


def test_a_transformer_passes_events_and_categories_through():
    X = VISITS.assign(level=[1, 3, 2, 1, 4], other=[2, 1, 5, 3, 3], sex=pd.Categorical(["M"] * 5))
    step = SequenceTransformer(PCA(1), controls="sex", events={"dose": "pca0"})
    reduced = step.fit_transform(X)
    assert list(reduced) == ["sex", "dose", "pca0"]
    pd.testing.assert_frame_equal(
        step.inverse_transform(reduced)[["dose", "sex"]], X[["dose", "sex"]]
    )
