import numpy as np
import pandas as pd
import pytest
from linear_model import KnownRegressor
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA
from sklearn.model_selection import TimeSeriesSplit
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from sksde import GPSDERegressor
from sksde.compose import TransformedStateRegressor
from sksde.metrics import crps
from sksde.model_selection import backtest

TABLE = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 3)), columns=["a", "b", "u"])
STATES = TABLE[["a", "b"]]


def test_a_backtest_feels_the_controls_in_its_gap():
    table = pd.DataFrame({"level": 0.0, "dose": 5.0 * (np.arange(30) == 27)})
    model = KnownRegressor(sigma=1e-4, noise=1e-4, controls="dose")
    result = backtest(model, table, cv=TimeSeriesSplit(2, test_size=1, gap=3))
    assert_allclose(result.forecasts[1].paths.mean(), 5 * (1 - np.exp(-1)) / np.e, rtol=0.05)


def test_a_backtest_keeps_the_phase_of_an_array():
    model = GPSDERegressor(period=7, order=1, lengthscale=2, n_inducing=4, random_state=0)
    bare, indexed = (backtest(model, X, 2, cv=2, refit=False) for X in (STATES.values, STATES))
    assert_allclose(bare.scores, indexed.scores)
    assert isinstance(bare.forecasts[0].mean, np.ndarray)


def test_numbered_rows_are_scored_in_order():
    forecast = KnownRegressor(dt=0.5).fit(STATES[:20]).forecast(10)
    assert crps(STATES[20:][::-1], forecast) == crps(STATES[20:].values, forecast)


def test_a_transformed_regressor_inside_another():
    inner = TransformedStateRegressor(KnownRegressor(controls="u"), StandardScaler())
    outer = TransformedStateRegressor(inner, FunctionTransformer())
    expected = inner.fit(TABLE).forecast(3, controls=1).samples
    assert_allclose(
        outer.fit(TABLE).forecast(3, controls=1).paths.mean(0), expected.mean(0), 0, 0.2
    )


def test_a_transformed_regressor_in_sktime():
    pytest.importorskip("sktime")
    from sksde.sktime import SDEForecaster

    model = TransformedStateRegressor(KnownRegressor(), StandardScaler())
    predicted = SDEForecaster(model, 50, random_state=0).fit(STATES).predict([1, 2])
    assert_allclose(predicted, model.fit(STATES).forecast(2, n_samples=50).mean)


def test_series_named_after_their_subjects_are_transformed():
    model = TransformedStateRegressor(KnownRegressor(), StandardScaler())
    named = model.fit([TABLE.a, TABLE.b]).forecast(2)[1]
    bare = model.fit([TABLE.a.values, TABLE.b.values]).forecast(2)[1]
    assert named.columns == ["b"]
    assert_allclose(named.samples, bare.samples)


def test_gaps_that_cannot_be_transformed_stop_neither_fit_nor_score():
    lacking = STATES.assign(b=np.nan)
    model = TransformedStateRegressor(KnownRegressor(), PCA(2)).fit([STATES, lacking])
    assert model.regressor_.seen_.lengths.tolist() == [30]
    assert -1 < model.score(STATES.assign(b=STATES.b[3:])) < 1
    for method in model.predict, model.smooth, model.log_likelihood:
        with pytest.raises(ValueError, match="too many gaps in sequence 1"):
            method([STATES, lacking])


def test_a_value_without_a_transform_names_its_sequence():
    logarithm = FunctionTransformer(np.log, np.exp, check_inverse=False)
    model = TransformedStateRegressor(KnownRegressor(), logarithm)
    with pytest.raises(ValueError, match=r"sequence 1.*logarithm"):
        model.fit([STATES + 10, STATES])
