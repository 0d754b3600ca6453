import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from distributed import Client, get_task_stream
from hypothesis import given, settings
from hypothesis import strategies as st
from linear_model import KnownRegressor
from numpy.testing import assert_allclose, assert_array_equal
from quick import quick
from sklearn.model_selection import GridSearchCV, KFold, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sksde import metrics
from sksde.datasets import OrnsteinUhlenbeck, load_tbill
from sksde.model_selection import backtest, cut_sequence

RATE = load_tbill()[:80]


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.integers(2, 40), st.integers(2, 50))
def test_pieces_hold_every_row_once(n_rows, length):
    pieces = cut_sequence(np.arange(n_rows), length)
    assert_array_equal(np.concatenate(pieces), np.arange(n_rows))
    assert all(len(piece) == length for piece in pieces[:-1])
    assert 2 <= len(pieces[-1]) <= length + 1


def test_pieces_are_in_order_of_time():
    assert pd.concat(cut_sequence(RATE.sample(frac=1, random_state=0), 30)).equals(RATE)
    table = pl.DataFrame({"x": [4, 2, None, 3, 1], "t": [4, 2, None, 3, 1]})
    assert [list(piece["x"]) for piece in cut_sequence(table, 2, time="t")] == [[1, 2], [3, 4]]


@pytest.mark.parametrize("refit", [True, False])
def test_backtest_is_a_forecast_from_each_past(refit):
    result = backtest(quick(), RATE, 6, cv=2, refit=refit)
    forecast = quick().fit(RATE[: -6 if refit else -12]).forecast(6, RATE[:-6])
    assert list(result.scores.index) == list(RATE.index[[-12, -6]])
    assert_allclose(result.forecasts[-1].samples, forecast.samples)
    last = result.scores.iloc[-1]
    assert last["crps"] == pytest.approx(metrics.crps(RATE, forecast))
    assert last["naive_rmse"] == pytest.approx(np.sqrt(((RATE[-6:] - RATE.iloc[-7]) ** 2).mean()))
    assert metrics.crps(result.observed, result.forecasts) == pytest.approx(
        result.scores["crps"].mean()
    )


def test_backtest_is_the_same_in_any_container():
    cv = TimeSeriesSplit(2, test_size=4, max_train_size=50, gap=1)
    table = RATE.reset_index().sample(frac=1, random_state=0)
    expected = backtest(quick(), RATE, cv=cv).scores
    assert_allclose(backtest(quick(), RATE.to_numpy(), cv=cv).scores, expected, rtol=1e-4)
    assert_allclose(backtest(quick(time="quarter"), table, cv=cv).scores, expected, rtol=1e-4)


def test_backtest_passes_on_the_future_controls():
    push = np.random.default_rng(0).choice([-1.0, 1.0], 100)
    level = [0.0]
    for value in push[:-1]:
        level.append(0.8 * level[-1] + value)
    table = pd.DataFrame({"level": level, "push": push})
    scores = backtest(quick(controls="push"), table, 10, cv=2, refit=False).scores
    assert (scores["rmse"] < 0.2 * scores["naive_rmse"]).all()


def test_backtest_refuses_what_would_see_the_future():
    with pytest.raises(ValueError, match="before those that it tests"):
        backtest(quick(), RATE, cv=KFold(3))
    with pytest.raises(ValueError, match="one sequence"):
        backtest(quick(), [RATE, RATE], 3)


def search_scores(n_jobs):
    trials = OrnsteinUhlenbeck().sample(4, 40, noise=0.1, random_state=0)
    search = GridSearchCV(quick(), {"lengthscale": [0.5, 2.0]}, cv=2, n_jobs=n_jobs, refit=False)
    return search.fit(trials).cv_results_["mean_test_score"]


def test_a_search_on_a_dask_cluster_equals_one_process():
    cluster = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1"}
    with (
        Client(dashboard_address="127.0.0.1:0", **cluster),
        get_task_stream() as tasks,
        joblib.parallel_config(backend="dask"),
    ):
        scores = search_scores(-1)
    assert tasks.data
    assert_array_equal(scores, search_scores(1))


def test_replicates_stay_together():
    X = pd.Series(np.arange(14.0), np.repeat(np.arange(7.0), 2))
    assert [len(piece) for piece in cut_sequence(X, 2)] == [4, 4, 6]
    dosed = pd.concat([X.to_frame("level"), X.iloc[:6:2].to_frame("dose")]).assign(sex="M")
    assert [len(piece) for piece in cut_sequence(dosed, 4)] == [11, 6]
    with pytest.raises(ValueError, match="several runs"):
        cut_sequence(pd.concat([RATE, RATE + 1]), 9)


@pytest.mark.parametrize("refit", [True, False])
@pytest.mark.parametrize(
    ("model", "make"),
    [
        (KnownRegressor(), np.asarray),
        (KnownRegressor(periodic=True), lambda X: np.asarray(X)[:, 0]),
        (KnownRegressor(), pl.from_pandas),
        (make_pipeline(FunctionTransformer(np.asarray), KnownRegressor()), np.asarray),
    ],
)
def test_a_sliding_window_has_the_origins_of_a_frame(model, make, refit):
    X, cv = (
        RATE.reset_index(drop=True).to_frame(),
        TimeSeriesSplit(2, max_train_size=9, test_size=4),
    )
    result = backtest(model, make(X), cv=cv, refit=refit)
    assert list(result.scores.index) == [72, 76]
    assert_allclose(result.scores, backtest(KnownRegressor(), X, cv=cv, refit=refit).scores)
    assert type(result.forecasts[0].mean) is type(make(X))


def test_one_origin_and_lists_of_splits():
    model = KnownRegressor()
    expected = backtest(model, RATE, 5, cv=2).scores
    assert_allclose(backtest(model, RATE, 5, cv=1).scores, expected[1:])
    splits = list(TimeSeriesSplit(2, test_size=5).split(RATE))
    backwards = [(79 - train, 79 - test) for train, test in splits]
    for X, cv in (RATE, splits), (RATE, iter(splits)), (RATE[::-1], backwards):
        pd.testing.assert_frame_equal(backtest(model, X, cv=cv).scores, expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": 0}, "cv == 0"),
        ({"cv": 9, "horizon": 9}, "too few for cv=9"),
        ({"cv": []}, "one split or more"),
        ({"cv": [(range(70), [80])]}, "names the row 80"),
    ],
)
def test_bad_splits_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        backtest(KnownRegressor(), RATE, **options)


def test_backtest_passes_on_future_categories():
    table = pd.DataFrame({"level": RATE.to_numpy(), "arm": list("abbc") * 20})
    coded = pd.get_dummies(table, drop_first=True)
    assert_allclose(
        backtest(KnownRegressor(controls="arm"), table, 4, cv=1).scores,
        backtest(KnownRegressor(controls=["arm_b", "arm_c"]), coded, 4, cv=1).scores,
    )
