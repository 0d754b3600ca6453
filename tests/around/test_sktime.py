import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from sksde import GPSDERegressor
from sksde.datasets import OrnsteinUhlenbeck

pytest.importorskip("sktime")

from linear_model import KnownRegressor  # noqa: E402
from sktime.forecasting.base import ForecastingHorizon  # noqa: E402
from sktime.utils.estimator_checks import check_estimator  # noqa: E402

from sksde.sktime import SDEForecaster  # noqa: E402

Y = OrnsteinUhlenbeck().sample(1, 60, dt=0.3, random_state=0)[0].iloc[:, 0]
Y.index = pd.period_range("2000-01", periods=60, freq="M")


@pytest.mark.filterwarnings("ignore")
def test_sktime_conformance():
    """The checks fit hundreds of times, so the wrapped estimator is the one with nothing to fit."""
    forecaster = SDEForecaster(KnownRegressor(rate=0.1), n_samples=20, random_state=0)
    results = check_estimator(forecaster, verbose=False)
    assert len(results) > 100
    assert {name: result for name, result in results.items() if result != "PASSED"} == {}


def test_points_intervals_and_quantiles_are_those_of_the_estimator():
    forecaster = SDEForecaster(n_samples=300, random_state=0).fit(Y)
    expected = GPSDERegressor(random_state=0).fit(Y).forecast(3, n_samples=300)
    pd.testing.assert_series_equal(forecaster.predict([1, 2, 3]), expected.mean)
    assert_allclose(forecaster.predict_interval(coverage=0.8).T, expected.interval(0.8))
    assert_allclose(forecaster.predict_quantiles(alpha=[0.3]).iloc[:, 0], expected.quantile(0.3))
    assert_allclose(forecaster.predict_var().iloc[:, 0], expected.std**2)


def test_update_conditions_on_the_new_rows():
    forecaster = SDEForecaster(KnownRegressor(rate=0.1)).fit(Y.iloc[:50])
    forecaster.update(Y.iloc[50:], update_params=False)
    assert_allclose(
        forecaster.predict([1, 5]), SDEForecaster(KnownRegressor(rate=0.1)).fit(Y).predict([1, 5])
    )


def test_exogenous_columns_act_between_the_times_asked_for():
    X = pd.DataFrame({"u": 0.0}, pd.period_range("2000-01", periods=70, freq="M"))
    X.iloc[62:69] = 5
    forecaster = SDEForecaster(KnownRegressor(sigma=0.01)).fit(Y, X.iloc[:60])
    assert forecaster.predict([10], X.iloc[60:]).item() == pytest.approx(5, abs=0.05)
    with pytest.raises(ValueError, match="needs X"):
        forecaster.predict([10])
    assert np.isfinite(forecaster.update(Y, X).predict([1], X)).all()


@pytest.mark.parametrize("at_fit", [False, True])
def test_irregular_dates_with_an_absolute_horizon(at_fit):
    hours = np.cumsum(np.random.default_rng(0).integers(1, 60, 60))
    y = Y.set_axis(pd.to_datetime(hours, unit="h"))
    X, model = pd.DataFrame({"arm": list("ab") * 30}, y.index), KnownRegressor(n_paths=50)
    fh = ForecastingHorizon(y.index[55:], is_relative=False)
    forecaster = SDEForecaster(model, 50).fit(y[:50], X[:50], fh if at_fit else None)
    forecaster.update(y[50:55], X[50:55])
    model.set_params(controls="arm").fit(X.join(y)[:55])
    expected = model.forecast(y.index[55:], controls=X).mean.iloc[:, 0]
    pd.testing.assert_series_equal(forecaster.predict(None if at_fit else fh, X[55:]), expected)
    assert forecaster.predict_interval(y.index[57:], X[55:]).index.equals(y.index[57:])
    with pytest.raises(NotImplementedError, match="in-sample"):
        forecaster.predict(y.index[50:], X[50:])
