import pickle

import numpy as np
import pandas as pd
import pytest
from quick import quick
from scipy.stats import norm
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sksde import Forecast, metrics
from sksde.compose import SequenceTransformer
from sksde.datasets import VanDerPol

MEASURES = [
    metrics.rmse,
    metrics.crps,
    metrics.energy_score,
    metrics.interval_coverage,
    metrics.log_likelihood,
]
TRIALS = VanDerPol().sample(4, 40, noise=0.1, missing=0.1, random_state=0)
DAYS = pd.date_range("2020-01-01", periods=4)


def standard_normal(times, columns, n_samples=2000):
    draws = np.random.default_rng(0).standard_normal((n_samples, len(times), len(columns)))
    return Forecast(times, draws, draws, columns)


def test_closed_forms_for_a_standard_normal_forecast():
    forecast, y = standard_normal(DAYS, ["a"], 50_000), np.array([-2.0, 0.0, 1.0, np.nan])
    z = y[:3]
    exact = z * (2 * norm.cdf(z) - 1) + 2 * norm.pdf(z) - 1 / np.sqrt(np.pi)
    assert metrics.rmse(y, forecast) == pytest.approx(np.sqrt(5 / 3), abs=0.01)
    assert metrics.crps(y, forecast) == pytest.approx(exact.mean(), abs=0.01)
    assert metrics.log_likelihood(y, forecast) == pytest.approx(norm.logpdf(z).mean(), abs=0.02)
    assert metrics.interval_coverage(y, forecast) == pytest.approx(2 / 3)
    assert metrics.interval_coverage(y, forecast, level=0.5) == pytest.approx(1 / 3)


def test_energy_score_of_a_plane_normal_and_of_one_observed_state():
    forecast = standard_normal(DAYS[:1], ["a", "b"])
    exact = np.sqrt(np.pi / 2) - np.sqrt(np.pi) / 2
    assert metrics.energy_score([[0, 0]], forecast) == pytest.approx(exact, abs=0.02)
    gappy = [[np.nan, 1.0]]
    assert metrics.energy_score(gappy, forecast) == pytest.approx(metrics.crps(gappy, forecast))


@pytest.mark.parametrize("measure", MEASURES)
def test_rows_are_matched_by_time_and_columns_by_name(measure):
    forecast = standard_normal(DAYS[1:], ["a", "b"], 50)
    table = pd.DataFrame(np.arange(12).reshape(4, 3) / 5, DAYS, ["b", "other", "a"])
    expected = measure(table[["a", "b"]].to_numpy()[1:], forecast)
    assert measure(table[::-1], forecast) == expected
    assert measure([table, table], [forecast, forecast]) == pytest.approx(expected)


def test_rounding_in_times_is_no_mismatch():
    forecast = standard_normal(np.array([0.1 + 0.2, 0.4]), ["a"], 50)
    series = pd.Series([9.0, 1.0, 2.0], [0.2, 0.3, 0.4])
    assert metrics.rmse(series, forecast) == metrics.rmse([1.0, 2.0], forecast)


def test_row_numbers_are_not_taken_for_multiples_of_dt():
    with pytest.raises(ValueError, match="10 rows, but the forecast 2"):
        metrics.rmse(pd.Series(np.zeros(10)), standard_normal(np.array([4.0, 6.0]), ["a"], 5))


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (pd.Series(0.0, DAYS + pd.Timedelta(days=1)), "no row at 2020-01-01"),
        (pd.DataFrame({"c": 0.0}, DAYS), "forecast is of"),
        (np.zeros(3), "3 rows"),
        (np.full(4, np.nan), "no observed values"),
        (np.full(4, np.inf), "infinite"),
        (np.zeros((2, 4, 1)), "2 sequences, but 1"),
    ],
)
def test_a_mismatch_is_an_error(y, message):
    with pytest.raises(ValueError, match=message):
        metrics.crps(y, standard_normal(DAYS, ["a"], 5))


@pytest.fixture(scope="module")
def model():
    return quick(n_context=5).fit(TRIALS)


@pytest.mark.parametrize(
    ("name", "measure", "sign"),
    [
        ("neg_crps", metrics.crps, -1),
        ("neg_energy_score", metrics.energy_score, -1),
        ("interval_coverage", metrics.interval_coverage, 1),
    ],
)
def test_scorers_measure_the_rows_after_the_context(model, name, measure, sign):
    later = [trial.iloc[5:].reindex(trial.index) for trial in TRIALS]
    expected = sign * measure(later, model.predict_distribution(TRIALS))
    scorer = pickle.loads(pickle.dumps(metrics.get_scorer(name)))
    assert scorer(model, [trial[::-1] for trial in TRIALS]) == pytest.approx(expected)


def test_scorers_of_moments_agree_with_predict(model):
    y, (mean, std) = np.array(TRIALS), np.array(model.predict(TRIALS, return_std=True))
    error = np.sqrt(np.nanmean((y - mean)[:, 5:] ** 2))
    density = np.nanmean(norm.logpdf(y, mean, std)[:, 5:])
    assert metrics.get_scorer("neg_rmse")(model, TRIALS) == pytest.approx(-error)
    assert metrics.get_scorer("log_likelihood")(model, TRIALS) == pytest.approx(density)


def test_scorers_with_y():
    times, y = TRIALS[0].index.to_numpy()[:, None], TRIALS[0].to_numpy()
    model = quick().fit(times[:30], y[:30])
    error = np.sqrt(np.nanmean((y[30:] - model.predict(times[30:])) ** 2))
    assert metrics.get_scorer("neg_rmse")(model, times[30:], y[30:]) == pytest.approx(-error)


def test_scorers_serve_a_search_over_a_pipeline():
    scoring = {name: metrics.get_scorer(name) for name in ["neg_crps", "neg_coverage_error"]}
    pipeline = make_pipeline(SequenceTransformer(StandardScaler()), quick())
    grid = {"gpsderegressor__lengthscale": [pipeline[-1].lengthscale]}
    search = GridSearchCV(pipeline, grid, scoring=scoring, refit="neg_crps", cv=2).fit(TRIALS)
    scaled = pipeline.fit(TRIALS[2:])[0].transform(TRIALS[:2])
    coverage = metrics.get_scorer("interval_coverage")(pipeline[-1], scaled)
    first = {name: search.cv_results_[f"split0_test_{name}"][0] for name in scoring}
    assert first["neg_crps"] == scoring["neg_crps"](pipeline[-1], scaled)
    assert first["neg_coverage_error"] == -abs(coverage - 0.9)
    assert scoring["neg_crps"](search, TRIALS) == search.score(TRIALS)


def test_bad_scorers_are_refused_when_made():
    with pytest.raises(ValueError, match="neg_rmse"):
        metrics.get_scorer("rmse")
    with pytest.raises(ValueError, match="level"):
        metrics.get_scorer("interval_coverage", level=90)


def test_each_replicate_is_measured_against_the_forecast_of_its_time():
    draws = np.array([0.0, 10, 20]).reshape(1, 3, 1)
    y = pd.Series([1.0, -1, 13, 17, 21], DAYS[[0, 0, 1, 2, 2]])
    assert metrics.rmse(y, Forecast(DAYS[:3], draws, draws)) == pytest.approx(np.sqrt(21 / 5))
    y = pd.Series([20.0, 0, 10], DAYS[[1, 0, 0]])
    assert metrics.rmse(y, Forecast(DAYS[[0, 0, 1]], draws, draws)) == 0
    with pytest.raises(ValueError, match="several runs"):
        metrics.rmse(pd.Series(0.0, DAYS.append(DAYS)), Forecast(DAYS[:3], draws, draws))


def test_scorers_of_moments_take_rows_and_columns_in_any_order(model):
    mixed = [trial.sample(frac=1, random_state=0).iloc[:, ::-1] for trial in TRIALS]
    scorer = metrics.get_scorer("log_likelihood")
    assert scorer(FrozenEstimator(model), mixed) == pytest.approx(scorer(model, TRIALS))
