"""MaRS and AReS against known systems, and against maximum likelihood."""

import numpy as np
import pandas as pd
import pytest
from equations import LOTKA_VOLTERRA, lotka_volterra, predators_and_prey, reverting, simulate
from numpy.testing import assert_allclose, assert_array_equal

from sksde import AReSRegressor, MaRSRegressor, ParametricSDERegressor

pytestmark = pytest.mark.filterwarnings("error")
both = pytest.mark.parametrize("estimator", [MaRSRegressor, AReSRegressor])
DATA_SETS = predators_and_prey(6, seed=1)


@both
def test_estimates_are_within_the_likelihoods_error_bars(estimator):
    distances = []
    for y in DATA_SETS:
        best = ParametricSDERegressor(lotka_volterra, np.ones(4), dt=0.04).fit(y)
        model = estimator(lotka_volterra, 10 * LOTKA_VOLTERRA, dt=0.04, random_state=0).fit(y)
        distances.append((model.theta_ - best.theta_) / best.theta_std_)
    assert np.sqrt(np.mean(np.square(distances))) < 0.8


@both
def test_sigmoid_kernel_on_a_path_that_settles(estimator):
    y = simulate(reverting, [0.5, 1], 0.3, [10], 0.4, 51, count=4)
    model = estimator(reverting, [1, 1], kernel="sigmoid", noise=0, dt=0.4, random_state=0).fit(y)
    assert_allclose(model.theta_, [0.5, 1], rtol=0.2)
    assert_allclose(model.diffusion_, 0.09, rtol=0.35)


def test_the_default_kernel_suits_the_path():
    wandering = simulate(reverting, [0.5, 1], 0.5, [1], 0.4, 400, 0.1)[0]
    model = MaRSRegressor(reverting, [1, 1], dt=0.4, random_state=0).fit(wandering)
    best = ParametricSDERegressor(reverting, [1, 1], dt=0.4).fit(wandering)
    assert (np.abs(model.theta_ - best.theta_) < 1.5 * best.theta_std_).all()
    cycling = predators_and_prey(n=100)[0]
    assert MaRSRegressor(lotka_volterra, np.ones(4), dt=0.04).fit(cycling).kernel_ == "rbf"


def test_many_short_sequences():
    rng = np.random.default_rng(0)
    visits = [np.sort(rng.choice(51, 8, replace=False)) for _ in range(60)]
    frames = [
        pd.DataFrame(y[rows], index=0.04 * rows)
        for y, rows in zip(predators_and_prey(60), visits, strict=True)
    ]
    model = MaRSRegressor(lotka_volterra, np.ones(4), n_draws=16, random_state=0).fit(frames)
    assert_allclose(model.theta_, LOTKA_VOLTERRA, rtol=0.1)


def test_the_noises_come_from_the_data_alone():
    mars = MaRSRegressor(lotka_volterra, np.ones(4), kernel="rbf").fit(DATA_SETS[0])
    ares = AReSRegressor(lambda t, x, p: [-p[0] * x[1], x[0]], [1], kernel="rbf").fit(DATA_SETS[0])
    assert_array_equal(mars.diffusion_, ares.diffusion_)
    assert_array_equal(mars.noise_, ares.noise_)


def test_refinement_undoes_the_shrinkage_of_rates():
    y = predators_and_prey(60, seed=2)
    model = MaRSRegressor(lotka_volterra, np.ones(4), n_draws=16, dt=0.04, random_state=0)
    assert_allclose(model.fit(y).theta_, LOTKA_VOLTERRA, rtol=0.04)
    assert model.set_params(n_refinements=0).fit(y).theta_[3] < 0.96


@both
@pytest.mark.parametrize("shape", [(10_001, 2), (50, 13)])
def test_too_much_data_is_refused_before_the_equation_is_called(estimator, shape):
    y = np.random.default_rng(0).standard_normal(shape)
    with pytest.raises(ValueError, match="at most 20,000 values.*Use ParametricSDERegressor"):
        estimator(lambda t, x, p: 1 / 0, [1]).fit(y)


@both
@pytest.mark.parametrize(
    "options",
    [{"kernel": "matern"}, {"diffusion_type": "none"}, {"n_draws": 1}, {"n_refinements": -1}],
)
def test_bad_options(estimator, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        estimator(lotka_volterra, np.ones(4), **options).fit(DATA_SETS[0])


@both
def test_every_state_must_be_observed(estimator):
    with pytest.raises(ValueError, match="NaN in every row"):
        estimator(lotka_volterra, np.ones(4)).fit(DATA_SETS[0] * [1, np.nan])
