"""Doses, counts and limits of detection in learned equations, backtests, plots and transforms."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.preprocessing import StandardScaler
from truth import reverting

from sksde import GPODERegressor, GPSDERegressor, ParametricSDERegressor, metrics
from sksde.compose import TransformedStateRegressor
from sksde.model_selection import backtest
from sksde.plotting import PredictiveCheckDisplay


def known(**options):
    return ParametricSDERegressor(lambda t, x, rate, level: rate * (level - x), [1, 0], **options)


MAKERS = pytest.mark.parametrize("make", [GPSDERegressor, GPODERegressor, known])


@pytest.fixture(scope="module")
def dosed():
    """A level that relaxes to 1 at a rate of 0.2."""
    rng, x = np.random.default_rng(0), [1.0]
    doses = np.where(rng.random(150) < 0.12, rng.uniform(2, 5, 150), np.nan)
    for dose in np.nan_to_num(doses[:-1]):
        x.append(1 + (x[-1] + dose - 1) * np.exp(-0.2))
    return pd.DataFrame({"level": x + rng.normal(0, 0.05, 150), "dose": doses})


@MAKERS
def test_doses_are_fitted_planned_and_known_to_a_backtest(make, dosed):
    model = make(events={"dose": "level"}, random_state=0).fit(dosed)
    assert_allclose(model.drift([2.0, 4.0]).ravel(), [-0.2, -0.6], atol=0.02)
    plain, planned = (model.forecast(4, events=own).mean for own in (None, {"dose": {151: 2}}))
    assert_allclose(np.ravel(planned - plain), [0, 0, *2 * np.exp([-0.2, -0.4])], atol=0.05)
    scores = backtest(model, dosed, 20, cv=2, refit=False).scores
    assert scores["rmse"].max() < 0.1 < 0.5 < scores["naive_rmse"].min()


@MAKERS
def test_values_under_a_limit_of_detection_do_not_flatten_a_decay(make):
    t, rng = np.arange(16.0), np.random.default_rng(0)
    runs = [pd.Series(np.exp(2.3 - 0.4 * t + rng.normal(0, 0.1, 16)).clip(0.5)) for _ in range(8)]
    runs = [own.rename("level") for own in runs]
    model = make(likelihood="lognormal", censoring={"level": (0.5, None)}, random_state=0).fit(runs)
    assert_allclose(model.drift([1.0, 5.0]).ravel(), [-0.4, -2], rtol=0.15)
    assert 0 < model.smooth(runs[0]).iloc[-1] < 0.3 and model.forecast(3)[0].samples.min() == 0.5


@pytest.mark.parametrize("make", [GPSDERegressor, known])
def test_counts_are_smoothed_and_backtested_as_counts(make):
    rate = 8 + 2 * reverting(0.05, 300)
    counts = pd.Series(np.random.default_rng(1).poisson(rate))
    model = make(likelihood="poisson", random_state=0).fit(counts)
    assert np.std(model.smooth(counts) - rate) < 0.5 * np.std(counts - rate)
    result = backtest(model, counts, 20, cv=3, refit=False)
    assert result.scores["coverage"].mean() > 0.8 and not (result.forecasts[0].samples % 1).any()
    assert -3 < metrics.log_likelihood(result.observed[0], result.forecasts[0]) < -2


def test_a_backtest_of_an_accumulator_forecasts_each_rows_own_share():
    t = np.arange(20.0)
    clicks = np.random.default_rng(0).poisson(-np.diff(1e5 * np.exp(-0.1 * t)))
    model = ParametricSDERegressor(
        lambda t, x, rate: [-rate * x[0], rate * x[0]],
        [1],
        states=["atoms", "clicks"],
        initial_state=[1e5, 0],
        accumulators=["clicks"],
        likelihood="poisson",
        diffusion_type="none",
        random_state=0,
    )
    result = backtest(model, pd.Series(np.r_[np.nan, clicks], name="clicks"), 4, cv=2)
    assert result.scores["rmse"].max() < 2 * np.sqrt(clicks[-8])


@pytest.mark.parametrize(
    "options, message",
    [
        ({"events": {"dose": "level"}}, "events and accumulators"),
        ({"censoring": {"level": (0.5, None)}}, "limits of censoring"),
        ({"likelihood": "lognormal"}, "'lognormal' describes the values as they were measured"),
        ({"likelihood": {"level": "poisson"}}, "'poisson' describes"),
    ],
)
def test_a_transform_refuses_what_it_would_falsify(options, message, dosed):
    model = TransformedStateRegressor(GPSDERegressor(**options), transformer=StandardScaler())
    with pytest.raises(ValueError, match=message):
        model.fit(dosed)


@pytest.mark.parametrize("random_effects, is_sound", [(["rate"], True), (None, False)])
def test_a_predictive_check_shows_whether_subjects_differ(random_effects, is_sound):
    t, rng = np.arange(8.0), np.random.default_rng(0)
    rates = 0.3 * np.exp(0.6 * rng.standard_normal(40))
    X = list(5 * np.exp(-np.outer(rates, t)) + rng.normal(0, 0.05, (40, 8)))
    model = ParametricSDERegressor(
        lambda t, x, rate: -rate * x,
        [1],
        bounds=(0, None),
        initial_state=[5],
        random_effects=random_effects,
        diffusion_type="none",
        likelihood="gaussian",
        random_state=0,
    ).fit(X)
    panel = PredictiveCheckDisplay.from_estimator(model, X).axes_[0]
    median, *_ = lines = panel.lines[1:]
    assert_allclose(median.get_xydata(), np.c_[t, np.median(X, axis=0)])
    inside = [
        np.ptp(np.sign(edges[edges[:, 0] == time, 1] - value)) == 2
        for line, band in zip(lines, panel.collections, strict=True)
        for edges in [band.get_paths()[0].vertices]
        for time, value in line.get_xydata()
    ]
    assert (np.mean(inside) > 0.9) == is_sound
    with pytest.raises(ValueError, match="several sequences"):
        PredictiveCheckDisplay.from_estimator(model, X[:1])
