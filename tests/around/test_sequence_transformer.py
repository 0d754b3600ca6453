import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from linear_model import KnownRegressor
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal, assert_series_equal
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PowerTransformer, StandardScaler

from sksde.compose import SequenceTransformer, TransformedStateRegressor
from sksde.datasets import Lorenz, load_tbill

TRIALS = Lorenz().sample(3, 30, irregular=True, random_state=0)


def plane(n_rows, seed=0):
    """Rows of eight columns that lie in a plane."""
    mixing = np.random.default_rng(99).standard_normal((2, 8))
    return 5 + np.random.default_rng(seed).standard_normal((n_rows, 2)) @ mixing


def test_it_is_the_transformer_on_all_rows_together():
    ragged = [trial.iloc[: 10 * k + 5] for k, trial in enumerate(TRIALS)]
    reduced = SequenceTransformer(PCA(2)).fit_transform(ragged)
    assert_allclose(pd.concat(reduced), PCA(2).fit_transform(pd.concat(ragged)))
    assert all(a.index.equals(b.index) for a, b in zip(reduced, ragged, strict=True))


def test_containers_come_back_as_they_went_in():
    scaler = SequenceTransformer(StandardScaler())
    assert scaler.fit_transform(np.array(TRIALS)).shape == (3, 30, 3)
    assert scaler.fit_transform(np.arange(5.0)).shape == (5,)
    rate = load_tbill()
    assert_series_equal(scaler.fit_transform(rate), (rate - rate.mean()) / rate.std(ddof=0))


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize(
    ("transformer", "columns"),
    [(PCA(2), ["when", "u", "pca0", "pca1"]), (StandardScaler(), ["x", "u", "y", "z", "when"])],
)
def test_time_and_controls_pass_through(library, transformer, columns):
    x, y, z = TRIALS[0].to_numpy().T
    when = np.datetime64("2020-01-01", "us") + np.arange(30) * np.timedelta64(1, "D")
    table = library.DataFrame({"x": x, "u": np.arange(30) % 2, "y": y, "z": z, "when": when})
    step = SequenceTransformer(transformer, time="when", controls=["u"]).fit(table)
    result = step.transform(table[["z", "when", "y", "u", "x"]])
    assert isinstance(result, library.DataFrame)
    assert list(result.columns) == columns
    assert_array_equal(result["when"].to_numpy(), when)
    assert_array_equal(result["u"], table["u"])
    assert list(step.inverse_transform(result).columns) == list(table.columns)


def test_columns_of_an_array_pass_through_by_position():
    table = np.c_[plane(20), np.arange(20)]
    step = SequenceTransformer(PCA(2), time=-1).fit(table)
    assert_array_equal(step.transform(table)[:, 0], np.arange(20))
    assert_allclose(step.inverse_transform(step.transform(table)), table)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "transformer", [StandardScaler(copy=False), PowerTransformer(), FunctionTransformer()]
)
def test_gaps_stay_where_they_are_and_the_input_is_unchanged(transformer):
    (trial,) = Lorenz().sample(1, 60, missing=0.4, random_state=0)
    before = trial.copy()
    step = SequenceTransformer(transformer).fit(trial)
    assert_frame_equal(step.transform(trial).isna(), trial.isna())
    assert_frame_equal(step.inverse_transform(step.transform(trial)), before)
    assert_frame_equal(trial, before)


def test_pca_uses_what_is_left_of_a_row():
    whole = plane(200)
    gappy = whole.copy()
    gappy[np.arange(200), np.arange(200) % 8] = np.nan
    gappy[0], gappy[1, 1:] = np.nan, np.nan
    step = SequenceTransformer(PCA(2)).fit(gappy)
    restored = step.inverse_transform(step.transform(gappy))
    assert np.isnan(restored[:2]).all()
    assert_allclose(restored[2:], whole[2:], atol=0.05)


@settings(max_examples=10, derandomize=True, deadline=None)
@given(st.integers(1, 19), st.integers(0, 100))
def test_no_row_depends_on_another(n_rows, seed):
    step = SequenceTransformer(make_pipeline(StandardScaler(), PCA(2))).fit(plane(50))
    rows = plane(20, seed)
    rows[np.random.default_rng(seed).random(rows.shape) < 0.2] = np.nan
    assert_allclose(step.transform(rows[:n_rows]), step.transform(rows)[:n_rows], atol=1e-12)


def test_a_transformer_may_pick_columns_by_name():
    picker = make_column_transformer((StandardScaler(), ["z"]))
    step = SequenceTransformer(picker).fit(TRIALS)
    assert list(step.transform(TRIALS[0]).columns) == ["standardscaler__z"]
    assert not hasattr(step, "inverse_transform")


@pytest.mark.parametrize("gap", [1.0, np.nan])
def test_values_outside_the_transform_are_an_error_not_a_gap(gap):
    logarithm = SequenceTransformer(FunctionTransformer(np.log))
    with pytest.raises(ValueError, match="not all finite"):
        logarithm.fit_transform(np.array([[1.0, 2.0], [-1.0, gap], [3.0, 4.0]]))


def test_bad_input_is_named():
    step = SequenceTransformer(PCA(2)).fit(TRIALS)
    with pytest.raises(ValueError, match="sequence 1"):
        step.transform([TRIALS[0], TRIALS[1].drop(columns="y")])
    with pytest.raises(ValueError, match="infinite value in X"):
        step.transform(TRIALS[0].assign(x=np.inf))
    with pytest.raises(ValueError, match="one row for each"):
        SequenceTransformer(FunctionTransformer(lambda x: x[1:])).fit(TRIALS)


def test_set_output_applies_to_each_sequence_and_survives_cloning():
    pipeline = make_pipeline(SequenceTransformer(PCA(2)), KnownRegressor())
    expected = clone(pipeline).fit(TRIALS).predict(TRIALS)[1]
    pipeline = clone(pipeline.set_output(transform="pandas"))
    assert_frame_equal(pipeline.fit(TRIALS).predict(TRIALS)[1], expected)
    assert list(pipeline.fit(np.array(TRIALS)).predict(np.array(TRIALS))[1]) == ["pca0", "pca1"]
    assert list(pipeline[:-1].get_feature_names_out()) == ["pca0", "pca1"]


def test_polars_output_never_drops_times():
    step = SequenceTransformer(StandardScaler(), time=0).set_output(transform="polars")
    assert step.fit_transform(TRIALS[0].reset_index().to_numpy()).columns == [
        "x0",
        "x1",
        "x2",
        "x3",
    ]
    with pytest.raises(ValueError, match="no index to keep the times"):
        step.set_params(time=None).fit_transform(TRIALS[0])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("named", [True, False])
def test_a_frozen_transformer_is_used_as_it_is(named):
    other = 2 * TRIALS[1][["z", "x", "y"]] if named else 2 * TRIALS[1].to_numpy()
    pca = PCA(3).fit(other)
    step = SequenceTransformer(FrozenEstimator(pca)).fit(TRIALS)
    given = TRIALS[0][["z", "x", "y"]] if named else TRIALS[0].to_numpy()
    assert_allclose(step.transform(TRIALS[0]), pca.transform(given))
    assert_frame_equal(step.inverse_transform(step.transform(TRIALS[0])), TRIALS[0])
    model = TransformedStateRegressor(KnownRegressor(noise=1e-4), FrozenEstimator(pca))
    assert_allclose(model.fit(TRIALS).smooth(TRIALS[0]), TRIALS[0], atol=0.01)
