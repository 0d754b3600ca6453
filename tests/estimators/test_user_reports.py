"""Cases that users of other tools for learned dynamics have run into."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, KFold

from sksde import GPSDERegressor
from sksde.datasets import DoubleWell, OrnsteinUhlenbeck, Pendulum, VanDerPol

OSCILLATOR, RELAXATION = VanDerPol(), OrnsteinUhlenbeck()
TRIALS = OSCILLATOR.sample(4, 150, noise=0.1, random_state=0)


def fit(X, **options):
    return GPSDERegressor(random_state=0, **options).fit(X)


def drift_error(model, system, n_times=100):
    x = np.vstack(system.sample(30, n_times, random_state=99))
    return np.linalg.norm(model.drift(x) - system.drift(x)) / np.linalg.norm(system.drift(x))


@pytest.fixture(scope="module")
def oscillator():
    return fit(TRIALS)


@pytest.fixture(scope="module")
def relaxation():
    return fit(RELAXATION.sample(1, 2000, dt=0.1, noise=0.1, random_state=0))


def test_each_fold_is_scored_with_its_own_controls():
    rng, X = np.random.default_rng(0), []
    for free in RELAXATION.sample(4, 80, dt=0.1, random_state=0):
        u, forced = np.repeat(rng.normal(0, 3, 8), 10), np.zeros(80)
        for k in range(79):
            forced[k + 1] = u[k] + (forced[k] - u[k]) * np.exp(-0.1)
        X.append(pd.DataFrame({"x": 0.2 * free.iloc[:, 0] + forced, "u": u}))
    model = GPSDERegressor(controls=["u"], order=1, random_state=0)
    results = GridSearchCV(model, {"lengthscale": [3.0]}, cv=2, refit=False).fit(X).cv_results_
    for k, (train, test) in enumerate(KFold(2).split(X)):
        fold = clone(model).set_params(lengthscale=3.0).fit([X[i] for i in train])
        assert results[f"split{k}_test_score"][0] == fold.score([X[i] for i in test]) > 0.7
        assert fold.score([X[i].assign(u=X[train[0]]["u"]) for i in test]) < 0.2


def test_sequences_of_7_50_and_400_rows_on_different_grids():
    X = [
        OSCILLATOR.sample(1, n, dt=dt, noise=0.05, random_state=n)[0]
        for n, dt in [(7, 0.3), (50, 0.17), (400, 0.05)]
    ]
    model = fit(X)
    assert [len(result) for result in model.predict(X)] == [7, 50, 400]
    assert drift_error(model, OSCILLATOR) < 0.25


def test_every_method_takes_one_sequence_or_many(oscillator):
    X = TRIALS[0].iloc[:20]
    for method in oscillator.predict, oscillator.smooth, oscillator.residuals:
        assert_allclose(method([X, TRIALS[1]])[0], method(X), atol=0.01)
    assert_allclose(oscillator.log_likelihood([X, X]), oscillator.log_likelihood(X).repeat(2))
    assert oscillator.score([X]) == oscillator.score(X)
    assert_array_equal(oscillator.forecast(3, [X])[0].samples, oscillator.forecast(3, X).samples)
    assert_array_equal(
        oscillator.predict_distribution([X])[0].samples, oscillator.predict_distribution(X).samples
    )


def test_nothing_carries_over_after_set_params():
    used = fit(RELAXATION.sample(1, 50, random_state=0), lengthscale=0.7).set_params(lengthscale=2)
    assert_array_equal(
        used.fit(TRIALS).forecast(3)[0].samples, fit(TRIALS, lengthscale=2).forecast(3)[0].samples
    )


def test_a_batch_with_its_own_times_gaps_and_warm_ups_forecasts_as_each_alone(oscillator):
    X = OSCILLATOR.sample(3, 30, noise=0.1, irregular=True, missing=0.3, random_state=1)
    X = [sequence.iloc[:n] for sequence, n in zip(X, [1, 8, 30], strict=True)]
    times = [sequence.index[-1] + np.linspace(0.2, k, 3 * k) for k, sequence in enumerate(X, 1)]
    for together, sequence, own in zip(oscillator.forecast(times, X, 2000), X, times, strict=True):
        alone = oscillator.forecast(own, sequence, 2000, random_state=1)
        assert np.abs((together.mean - alone.mean) / alone.std).max(axis=None) < 0.15
        assert_allclose(together.std, alone.std, rtol=0.15)


@pytest.mark.parametrize("sigma", [0.1, 1, 3])
def test_the_diffusion_is_not_too_small(sigma):
    (X,) = OrnsteinUhlenbeck(sigma=sigma).sample(1, 2000, dt=0.1, noise=0.1 * sigma, random_state=0)
    assert np.sqrt(fit(X).diffusion(X).mean()) == pytest.approx(sigma, rel=0.1)


def test_a_simulation_of_100_000_steps(relaxation):
    paths = relaxation.simulate(0.0, 0.02 * np.arange(100_000), n_samples=4).paths
    assert paths.std() == pytest.approx(0.5**0.5, rel=0.2)


def test_a_simulation_needs_memory_in_proportion_to_its_result(relaxation):
    tracemalloc.start()
    paths = relaxation.simulate(0.0, 0.02 * np.arange(2000), n_samples=500).paths
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * paths.nbytes


def test_hundreds_of_subjects_with_a_few_gappy_visits():
    system = Pendulum()
    X = system.sample(500, 10, dt=0.25, noise=0.05, irregular=True, missing=0.3, random_state=0)
    X = [sequence.iloc[: 5 + i % 6] for i, sequence in enumerate(X)]
    assert drift_error(fit(X), system, n_times=20) < 0.25


@pytest.mark.parametrize("start", [[0, 0], [8, -8], [1e3, 1e3], [-1e9, 1e6]])
def test_paths_stay_finite_from_any_start(oscillator, start):
    paths = oscillator.simulate(start, np.linspace(0, 50, 11), n_samples=20).paths
    assert np.abs(paths[:, -1]).max() < 100 + np.abs(start).max()


def test_a_wrong_model_does_not_score_well(oscillator):
    fresh = OSCILLATOR.sample(4, 150, noise=0.1, random_state=5)
    shuffled = [X.sample(frac=1, random_state=0).set_axis(X.index) for X in TRIALS]
    other = [
        X.set_axis(TRIALS[0].columns, axis=1)
        for X in Pendulum().sample(4, 150, noise=0.1, random_state=0)
    ]
    assert oscillator.score(fresh) > 0.6
    assert fit(shuffled).score(fresh) < 0.05
    assert fit(other).score(fresh) < 0.05


def test_the_default_lengthscale_is_about_as_good_as_the_best():
    system = DoubleWell()
    X = system.sample(4, 500, noise=0.05, random_state=0)
    best = min(drift_error(fit(X, lengthscale=size, order=1), system) for size in (0.3, 1, 3, 10))
    assert drift_error(fit(X), system) < 1.25 * best


def test_irregular_gappy_unequal_sequences_need_no_filling():
    X = OSCILLATOR.sample(3, 200, noise=0.1, irregular=True, missing=0.3, random_state=0)
    X = [sequence.iloc[:n] for sequence, n in zip(X, [40, 110, 200], strict=True)]
    model, without = fit(X), fit([sequence.dropna(how="all") for sequence in X])
    assert drift_error(model, OSCILLATOR) < 0.2
    assert_array_equal(model.drift(X[0].dropna()), without.drift(X[0].dropna()))


def covered(model, summary):
    """How often the 90% interval of a summary of the next ten rows holds the truth."""
    X = RELAXATION.sample(300, 15, dt=0.1, noise=0.1, random_state=7)
    forecasts = model.forecast(10, [sequence.iloc[:5] for sequence in X])
    draws = np.array([summary(forecast.samples[..., 0]) for forecast in forecasts])
    truth = summary(np.array(X)[:, 5:, 0])
    low, high = np.quantile(draws, [0.05, 0.95], axis=1)
    return np.mean((low <= truth) & (truth <= high)), np.mean(high - low)


def test_the_interval_of_a_sum_over_time_covers(relaxation):
    assert covered(relaxation, lambda rows: rows.sum(-1))[0] == pytest.approx(0.9, abs=0.05)


def test_intervals_from_twenty_rows_are_wider_and_still_cover(relaxation):
    def last(rows):
        return rows[..., -1]

    short = RELAXATION.sample(24, 20, dt=0.1, noise=0.1, random_state=1)
    coverage, width = np.mean([covered(fit(X), last) for X in short], axis=0)
    assert width > covered(relaxation, last)[1]
    assert coverage > 0.8
