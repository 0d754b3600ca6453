import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from quick import quick
from scipy.stats import norm
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import FunctionTransformer, Normalizer

from sksde.compose import TransformedStateRegressor, _model
from sksde.datasets import OrnsteinUhlenbeck, VanDerPol
from sksde.metrics import interval_coverage

LOG = FunctionTransformer(np.log, np.exp)
LOGS = OrnsteinUhlenbeck().sample(4, 60, noise=0.2, random_state=0)
POSITIVE = [np.exp(trial) for trial in LOGS]


def wide(n_sequences, seed, n_columns=6):
    """An oscillator seen through noisy sensors."""
    mixing = np.random.default_rng(1).standard_normal((2, n_columns))
    rng = np.random.default_rng(seed)
    return [
        (trial @ mixing + 0.3 * rng.standard_normal((50, n_columns))).add_prefix("sensor")
        for trial in VanDerPol().sample(n_sequences, 50, random_state=seed)
    ]


@pytest.fixture(scope="module")
def logarithmic():
    return TransformedStateRegressor(quick(), LOG).fit(POSITIVE)


@pytest.fixture(scope="module")
def reduced():
    return TransformedStateRegressor(quick(), PCA(2)).fit(wide(5, 0))


def test_paths_are_inverted_one_by_one(logarithmic):
    inner, times = logarithmic.regressor_, [0, 0.5, 1]
    for ours, theirs in [
        (logarithmic.forecast(5)[1], inner.forecast(5)[1]),
        (logarithmic.forecast(5, POSITIVE[0].iloc[:9]), inner.forecast(5, LOGS[0].iloc[:9])),
        (logarithmic.simulate([np.e], times), inner.simulate([1.0], times)),
        (logarithmic.predict_distribution(POSITIVE[0]), inner.predict_distribution(LOGS[0])),
    ]:
        assert_allclose(np.log(ours.paths), theirs.paths, atol=1e-6)
        assert_allclose(np.log(ours.samples), theirs.samples, atol=1e-6)


@pytest.mark.parametrize("block", [_model._BLOCK, 5000])
def test_predict_is_the_mean_of_the_inverse(logarithmic, monkeypatch, block):
    monkeypatch.setattr(_model, "_BLOCK", block)
    monkeypatch.setattr(logarithmic.regressor, "n_paths", 3000)
    mean, std = logarithmic.predict(POSITIVE[0].iloc[:15], return_std=True)
    samples = logarithmic.predict_distribution(POSITIVE[0].iloc[:15], 20_000).samples
    assert_allclose(mean, samples.mean(0), rtol=0.08)
    # A log-normal's tail makes the spread of any one row noisy.
    assert np.median(std / samples.std(0)) == pytest.approx(1, abs=0.1)
    assert mean.iloc[-1, 0] > 1.1 * np.median(samples[:, -1])


def test_smoothed_states_are_log_normal(logarithmic):
    centre, spread = logarithmic.regressor_.smooth(LOGS[0], return_std=True)
    mean, std = logarithmic.smooth(POSITIVE[0], return_std=True)
    assert_allclose(mean, np.exp(centre + spread**2 / 2), rtol=1e-3)
    assert_allclose(std, mean * np.sqrt(np.expm1(spread**2)), rtol=0.05)


def test_likelihood_includes_the_change_of_variables(logarithmic):
    gappy = [trial.mask(np.arange(60)[:, None] % 7 == 3) for trial in POSITIVE]
    logs = [np.log(trial) for trial in gappy]
    expected = logarithmic.regressor_.log_likelihood(logs) - [np.nansum(x.iloc[1:]) for x in logs]
    assert_allclose(logarithmic.log_likelihood(gappy), expected, atol=1e-2)


def test_likelihood_includes_the_discarded_components(reduced):
    rest, (trial,) = PCA().fit(pd.concat(wide(5, 0))), wide(1, 3)
    spread = rest.transform(pd.concat(wide(5, 0))).std(0)
    discarded = norm.logpdf(rest.transform(trial), scale=spread)[1:, 2:].sum()
    kept = reduced.regressor_.log_likelihood(reduced.transformer_.transform(trial))
    assert_allclose(reduced.log_likelihood(trial), kept + discarded, atol=1e-2)


def test_the_reconstruction_error_joins_the_noise(reduced):
    assert_allclose(reduced.noise_, 0.3, rtol=0.25)
    test = [trial.iloc[:6] for trial in wide(60, 5)]
    forecasts = reduced.forecast(1, [trial.iloc[:5] for trial in test])
    assert interval_coverage(test, forecasts) == pytest.approx(0.9, abs=0.06)
    assert forecasts[0].columns == list(test[0].columns)


def test_a_search_does_not_favour_fewer_components():
    model = TransformedStateRegressor(quick(), PCA())
    search = GridSearchCV(model, {"transformer__n_components": [1, 2]}, cv=2, refit=False)
    one, two = search.fit(wide(6, 0)).cv_results_["mean_test_score"]
    assert two > one + 0.1


def test_more_states_than_an_estimator_takes():
    data = wide(2, 0, n_columns=150)
    model = TransformedStateRegressor(quick(), PCA(2)).fit(data)
    assert model.forecast(3)[0].mean.shape == (3, 150)


def test_time_and_controls_by_position_follow_their_columns():
    frames = [trial.assign(u=np.arange(50) % 3, t=trial.index) for trial in wide(3, 0)]
    named = TransformedStateRegressor(quick(time="t", controls="u"), PCA(2)).fit(frames)
    placed = TransformedStateRegressor(quick(time=7, controls=[6]), PCA(2)).fit(np.array(frames))
    assert_allclose(named.predict(frames[0]), placed.predict(frames[0].to_numpy()), atol=1e-5)
    assert_array_equal(named.predict(frames[0])[["u", "t"]], frames[0][["u", "t"]])


def test_with_y_smoothed_draws_keep_to_the_range():
    times, y = LOGS[0].index.to_numpy()[:, None], np.exp(3 * LOGS[0]["x"].to_numpy())
    model = TransformedStateRegressor(quick(), LOG).fit(times, y)
    assert model.score(times, y) > 0.5
    assert model.predict_distribution(times + 1.05).samples.min() > 0
    assert model.residuals(times, y).shape == y.shape


def test_a_velocity_is_transformed_with_its_state():
    model = TransformedStateRegressor(quick(order=2), LOG)
    model.fit([np.exp(trial["position"]) for trial in VanDerPol().sample(2, 60, random_state=0)])
    ours = model.simulate([2.0], [0, 0.2], velocity=[1.0])
    theirs = model.regressor_.simulate([np.log(2)], [0, 0.2], velocity=[0.5])
    assert_allclose(np.log(ours.paths), theirs.paths, atol=1e-4)


def test_a_path_that_leaves_the_range_of_the_inverse_stays_finite():
    square = FunctionTransformer(np.square, np.sqrt)
    lowest = min(trial.min().item() for trial in LOGS)
    model = TransformedStateRegressor(quick(), square)
    model.fit([np.sqrt(trial - lowest + 0.01) for trial in LOGS])
    assert model.regressor_.forecast(100)[0].samples.min() < 0
    assert model.forecast(100)[0].samples.min() >= 0


def test_pickle_and_clone(reduced):
    (trial,) = wide(1, 2)
    assert_array_equal(pickle.loads(pickle.dumps(reduced)).predict(trial), reduced.predict(trial))
    assert not hasattr(clone(reduced), "regressor_")


def test_what_cannot_work_is_refused(reduced):
    with pytest.raises(TypeError, match="inverse_transform"):
        TransformedStateRegressor(quick(), Normalizer()).fit(POSITIVE)
    with pytest.raises(TypeError, match="sksde's estimators"):
        TransformedStateRegressor(PCA(), LOG).fit(POSITIVE)
    (trial,) = wide(1, 2)
    trial.iloc[0, 1:] = np.nan
    with pytest.raises(ValueError, match="too many gaps"):
        reduced.predict(trial)
