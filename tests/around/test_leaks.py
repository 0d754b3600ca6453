"""What is to be predicted must not reach the prediction, and what a pipeline loses is noticed."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from quick import quick
from sklearn.decomposition import PCA
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from sksde.compose import SequenceTransformer, TransformedStateRegressor
from sksde.datasets import Lorenz, VanDerPol
from sksde.model_selection import backtest

*TRAIN, TEST = Lorenz().sample(4, 40, noise=0.5, irregular=True, random_state=0)
ROUTES = [
    make_pipeline(SequenceTransformer(PCA(2)), quick(n_context=3)),
    TransformedStateRegressor(quick(n_context=3), PCA(2)),
]


@pytest.mark.parametrize("model", ROUTES, ids=["pipeline", "regressor"])
def test_a_test_sequence_cannot_change_the_fit(model):
    def fitted(test):
        fold = [([0, 1, 2], [3])]
        return cross_validate(model, [*TRAIN, test], cv=fold, return_estimator=True)["estimator"][0]

    assert_array_equal(fitted(TEST).predict(TEST), fitted(3 * TEST + 50).predict(TEST))


@pytest.mark.parametrize("model", ROUTES, ids=["pipeline", "regressor"])
def test_rows_after_the_context_cannot_change_a_forecast(model):
    expected = model.fit(TRAIN).predict(TEST)
    for value in (1e3, np.nan):
        changed = TEST.copy()
        changed.iloc[3:] = value
        assert_allclose(model.predict(changed), expected, rtol=1e-9)
    assert not np.allclose(model.predict(TEST + 1), expected)
    assert_array_equal(model.predict(TEST), expected)


@pytest.mark.parametrize("refit", [True, False])
def test_rows_after_the_origin_cannot_change_a_backtest(refit):
    changed = TEST.copy()
    changed.iloc[-5:] += 100
    a, b = (backtest(ROUTES[1], X, 5, cv=2, refit=refit) for X in (TEST, changed))
    assert_array_equal(a.forecasts[-1].samples, b.forecasts[-1].samples)
    assert b.scores["rmse"].iloc[-1] > a.scores["rmse"].iloc[-1] + 50


@pytest.mark.parametrize(
    ("lose", "message"),
    [
        (lambda X: X.reset_index(drop=True), "irregular times"),
        (lambda X: X.set_axis([0, 1], axis=1), "column names"),
        (np.asarray, "column names|irregular times"),
    ],
)
def test_a_pipeline_that_loses_times_or_names_is_an_error(lose, message):
    (trial,) = VanDerPol().sample(1, 60, irregular=True, random_state=0)
    pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), quick()).fit(trial)
    pipeline.steps.insert(1, ("lose", FunctionTransformer(lose)))
    with pytest.raises(ValueError, match=message):
        pipeline.predict(trial)


def test_times_that_reach_predict_but_not_fit_are_an_error():
    (trial,) = VanDerPol().sample(1, 60, irregular=True, random_state=0)
    pipeline = make_pipeline(StandardScaler(), quick()).fit(trial)
    pipeline[0].set_output(transform="pandas")
    with pytest.raises(ValueError, match="times of its own"):
        pipeline.predict(trial)
