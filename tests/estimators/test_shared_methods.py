"""The methods of the base class against the Ornstein-Uhlenbeck process's closed forms."""

import numpy as np
import pandas as pd
import pytest
from joblib import Parallel, delayed
from linear_model import KnownRegressor
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics import r2_score

from sksde._numerics.sequences import Sequences
from sksde._prediction.skill import skill_horizon


def relaxing(n, step=0.1, seed=0):
    rng, decay = np.random.default_rng(seed), np.exp(-step)
    x = rng.normal(0, 0.5**0.5, n)
    for k in range(1, n):
        x[k] = decay * x[k - 1] + np.sqrt(1 - decay**2) * x[k]
    return pd.Series(x + rng.normal(0, 0.1, n), step * np.arange(n), name="x")


X = relaxing(60)
CONTROLLED = X.to_frame().assign(u=1.0)


def posterior(times, y, at):
    """Dense conditioning of a process that starts as N(0, 1) at ``times[0]``."""

    def covariance(a, b):
        return (np.exp(-np.abs(a[:, None] - b)) + np.exp(2 * times[0] - a[:, None] - b)) / 2

    gain = covariance(at, times) @ np.linalg.inv(covariance(times, times) + 0.01 * np.eye(len(y)))
    return gain @ y, np.sqrt(np.diag(covariance(at, at) - gain @ covariance(times, at)) + 0.01)


@pytest.mark.parametrize("n_context", [1, 5])
def test_predict_is_the_posterior_given_the_context(n_context):
    model = KnownRegressor(n_context=n_context, n_paths=4000).fit(X)
    times = X.index.to_numpy()
    mean, std = posterior(times[:n_context], X.to_numpy()[:n_context], times)
    got, forecast = model.predict(X, return_std=True), model.predict_distribution(X)
    assert_allclose(got[0], mean, atol=0.01)
    assert_allclose(got[1], std, rtol=0.07)
    assert_allclose(forecast.mean, mean, atol=0.05)
    assert_allclose(forecast.std, std, rtol=0.07)


def test_predict_repeats_and_never_reads_past_the_context():
    model = KnownRegressor(n_context=3, random_state=None).fit(X)
    hidden = X.where(np.arange(60) < 3)
    assert_array_equal(model.predict(hidden), model.predict(X))
    assert_array_equal(
        model.predict_distribution(hidden).samples, model.predict_distribution(X).samples
    )


def test_the_context_starts_at_the_first_value():
    model, late = KnownRegressor().fit(X), X.where(np.arange(60) >= 2)
    assert np.isfinite(model.predict(late)).all()
    assert_allclose(model.predict(late).iloc[2:], model.predict(X.iloc[2:]), atol=0.01)


def test_forecast_continues_from_all_rows():
    model = KnownRegressor().fit(X)
    forecast = model.forecast(10, n_samples=4000)
    mean, std = posterior(X.index.to_numpy(), X.to_numpy(), 5.9 + 0.1 * np.arange(1, 11))
    assert_allclose(forecast.times, 5.9 + 0.1 * np.arange(1, 11))
    assert_allclose(forecast.mean, mean, atol=0.04)
    assert_allclose(forecast.std, std, rtol=0.05)
    assert_array_equal(forecast.samples, model.forecast(10, X, 4000).samples)
    assert (model.forecast(1).samples != model.forecast(1, random_state=5).samples).all()


def test_future_times_are_shared_or_given_for_each_sequence():
    model = KnownRegressor().fit([X, X.iloc[:9]])
    for horizon, expected in (
        ([7, 8], [[7, 8], [7, 8]]),
        ([[7, 8], [1]], [[7, 8], [1]]),
        ([np.array([7]), np.array([1])], [[7], [1]]),
        (np.array([[7, 8], [1, 2]]), [[7, 8], [1, 2]]),
        (np.array([[7], [1]]), [[7], [1]]),
    ):
        assert [list(forecast.times) for forecast in model.forecast(horizon)] == expected
    assert list(model.forecast([[7, 8]], [X])[0].times) == [7, 8]


def test_simulate_starts_exactly_and_follows_the_controls():
    model = KnownRegressor(sigma=1e-6, controls="u").fit(CONTROLLED)
    paths = model.simulate(2.0, [1, 2, 3], controls=[0, 4, 99]).paths[0, :, 0]
    assert_allclose(paths, [2, 2 / np.e, 4 + (2 / np.e - 4) / np.e], rtol=0.01)
    assert [f.paths[0, 0, 0] for f in model.simulate([1, 3], [0, 1], controls=0)] == [1, 3]


def test_the_last_control_holds_until_the_first_future_time():
    model = KnownRegressor(sigma=1e-3, controls="u").fit(CONTROLLED)
    assert_allclose(model.forecast([20, 40], controls=[-3, 0]).paths[0, :, 0], [1, -3], atol=0.01)
    both = model.forecast(
        [20, 40], [CONTROLLED] * 2, controls=[pd.DataFrame({"u": [k, k]}) for k in (2, 5)]
    )
    assert_allclose([f.paths[0, 1, 0] for f in both], [2, 5], atol=0.01)


def test_dated_controls_are_matched_by_time():
    model = KnownRegressor(controls="u").fit(CONTROLLED)
    plan = pd.Series([9.0, 3, 2, 1, 9], [6.3, 6.2, 6.1, 6.0, 5.9])
    assert_array_equal(
        model.forecast(3, controls=plan).paths, model.forecast(3, controls={"u": [1, 2, 3]}).paths
    )
    with pytest.raises(ValueError, match="lacks 1 of the 5 times"):
        model.forecast(5, controls=plan)


def test_with_y_it_is_a_regressor_on_times():
    times, y = X.index.to_numpy(), X.to_numpy()
    model = KnownRegressor(n_paths=4000).fit(times[:, None], y)
    at = np.array([7.0, 0.55, 3.0, 0.55, 6.1, 5.9])
    mean, std = posterior(times, y, at)
    got = model.predict(at[:, None], return_std=True)
    assert_allclose(got[0], mean, atol=0.01)
    assert_allclose(got[1], std, rtol=0.06)
    assert_allclose(model.predict_distribution(at).mean, mean[np.argsort(at)], atol=0.04)
    assert model.score(times, y) == pytest.approx(r2_score(y, model.predict(times)))
    assert model.log_likelihood(times, y) == pytest.approx(
        KnownRegressor().fit(X).log_likelihood(X)
    )


def test_with_y_dates_may_be_asked_for_twice_and_names_are_kept():
    table = pd.DataFrame({"when": pd.date_range("2020", periods=60), "u": 0.0})
    model = KnownRegressor(time="when", controls="u").fit(table, X.reset_index(drop=True))
    result = model.predict(table.iloc[[9, 3, 9]])
    assert (result.name, list(result.index)) == ("x", [9, 3, 9])
    assert_allclose(result, model.predict(table).iloc[[9, 3, 9]])


def test_residuals_of_the_true_model_are_white():
    long = relaxing(3000)
    errors = KnownRegressor().fit(X).residuals(long)
    assert errors.isna().tolist() == [True] + [False] * 2999
    assert errors.std() == pytest.approx(1, abs=0.05)
    assert abs(errors.autocorr()) < 0.05


def test_score_prefers_the_true_drift_and_the_true_diffusion():
    long = relaxing(3000)

    def score(**options):
        return KnownRegressor(**options).fit(X).score(long)

    assert score() == score(random_state=3, n_paths=5)
    assert score() > max(0, score(rate=5), score(rate=0.1), score(sigma=0.4), score(sigma=2.5))


def test_a_naive_forecast_scores_zero_and_an_exact_one_scores_one():
    walk = np.random.default_rng(0).normal(size=5000).cumsum()
    assert KnownRegressor(rate=0, noise=1e-3, dt=0.01, sigma=10).fit(walk).score(
        walk
    ) == pytest.approx(0, abs=0.02)
    decay = np.exp(-0.1 * np.arange(40))
    assert KnownRegressor(sigma=1e-4, noise=1e-4, dt=0.1).fit(decay).score(decay) > 0.97


def test_the_horizon_is_twice_the_correlation_time():
    long = relaxing(20_000)
    data = Sequences.join([long.index.to_numpy()], [long.to_numpy()[:, None]])
    assert 18 <= skill_horizon(data) <= 24


def test_weights_go_by_sequence_or_by_row():
    model, wild = KnownRegressor().fit(X), 10 * relaxing(60, seed=1)
    assert model.score([X, wild], sample_weight=[1, 0]) > model.score(
        [X, wild], sample_weight=[0, 1]
    )
    assert model.score(X, sample_weight=np.full(60, 3)) == pytest.approx(model.score(X))


def test_the_fixed_point_and_the_stationary_law_follow_the_control():
    model = KnownRegressor(rate=2, controls="u").fit(CONTROLLED)
    (point,) = model.fixed_points(controls=0.5)
    assert_allclose([point.state[0], point.eigenvalues[0]], [0.25, -2])
    assert (point.stable, point.kind) == (True, "stable node")
    states = model.stationary_distribution(5000, controls=0.5)
    assert states.shape == (5000, 1)
    assert_allclose([states.mean(), states.std()], [0.25, 0.5], atol=0.03)


def test_a_random_walk_has_no_fixed_point_and_does_not_settle():
    model = KnownRegressor(rate=0).fit(X)
    assert model.fixed_points() == []
    with pytest.warns(ConvergenceWarning, match="did not settle"):
        model.stationary_distribution()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.forecast(0), "horizon == 0"),
        (lambda m: m.forecast([1, 2]), "before the end of sequence 0"),
        (lambda m: m.forecast([9, 8]), "must increase"),
        (lambda m: m.forecast([]), "no times"),
        (lambda m: m.forecast([7, np.nan]), "missing or infinite"),
        (lambda m: m.forecast([np.array([7])] * 2), "2 arrays, but there are 1"),
        (lambda m: m.forecast(["2020-01-01"]), "holds dates"),
        (lambda m: m.forecast(10**12), "past the limit .* Lower n_samples"),
        (lambda m: m.forecast(2, controls=[1, 2]), "without controls"),
        (lambda m: m.predict_distribution(X, n_samples=10**7), "9.6 GB"),
        (lambda m: m.simulate([[1, 2]], [0, 1]), r"shape \(n, 1\)"),
        (lambda m: m.simulate(0, 10), "two or more"),
        (lambda m: m.drift([np.nan]), "NaN"),
        (lambda m: m.drift([1, 2], t=[1, 2, 3]), "1 or 2 rows"),
        (lambda m: m.drift(1, velocity=1), "order 1"),
        (lambda m: m.score(X, X), "y must be None"),
        (lambda m: m.score(X.iloc[:1]), "two rows"),
        (lambda m: m.score(X, sample_weight=[1]), "each row"),
        (lambda m: m.fit(CONTROLLED, X), "With y, X holds the times"),
        (lambda m: m.fit(X.index, X.iloc[1:]), "60 and 59"),
        (lambda m: m.set_params(controls="u").fit(CONTROLLED).forecast(3), r"\['u'\].*controls="),
        (lambda m: m.set_params(periodic=True).fit(X).drift(1), "needs t"),
        (lambda m: m.set_params(periodic=True).fit(X).stationary_distribution(), "depends on time"),
    ],
)
def test_bad_arguments_are_refused_with_their_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call(KnownRegressor().fit(X))


@pytest.mark.parametrize(
    "method",
    [
        "predict",
        "predict_distribution",
        "forecast",
        "smooth",
        "score",
        "drift",
        "diffusion",
        "log_likelihood",
        "residuals",
        "fixed_points",
        "stationary_distribution",
        "potential",
        "stationary_density",
        "bistability",
        "bifurcation_diagram",
        "entropy_production",
    ],
)
def test_use_before_fit_is_refused(method):
    with pytest.raises(NotFittedError):
        getattr(KnownRegressor(), method)(X)


def test_a_refit_forgets_the_last_fit():
    assert not hasattr(KnownRegressor().fit(X.to_frame()).fit(X.to_numpy()), "feature_names_in_")


def test_the_progress_bar_shows_only_when_asked_and_outside_workers(capfd):
    KnownRegressor().fit(X)
    for backend in "threading", "loky":
        Parallel(2, backend=backend)(delayed(KnownRegressor(verbose=1).fit)(X) for _ in range(2))
    assert "KnownRegressor" not in capfd.readouterr().err
    KnownRegressor(verbose=1).fit(X)
    assert "looking" in capfd.readouterr().err


def test_smoothed_states_come_without_the_other_columns():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"u": rng.normal(size=9), "x": rng.normal(size=9)}, 0.5 * rng.permutation(9))
    model = KnownRegressor(controls="u").fit(X)
    pd.testing.assert_frame_equal(model.smooth(X, states=True), model.smooth(X)[["x"]])
