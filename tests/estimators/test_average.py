"""The default model as an average of candidates."""

import numpy as np
import pandas as pd
import pytest
from linear_model import KnownRegressor
from numpy.testing import assert_allclose
from scipy.signal import lfilter
from scipy.stats import norm
from sklearn.exceptions import ConvergenceWarning
from truth import reverting

from sksde import GPODERegressor, GPSDERegressor
from sksde._numerics.sequences import Sequences
from sksde._prediction.mixture import Mixture
from sksde.datasets import DoubleWell, VanDerPol, load_sunspots, load_tbill

K = np.arange(144)
SEASON = np.tile([0, -1, 2, 0, 0, 3, 9, 7, 1, -4, -9, -8.0], 12)
MONTHS = pd.period_range("1990-01", periods=144, freq="M")
SALES = pd.Series(100 + 0.5 * K + SEASON + np.random.default_rng(0).normal(0, 1, 144), MONTHS)


def fit(data, **options):
    return GPSDERegressor(random_state=0, **options).fit(data)


@pytest.mark.parametrize(
    "data",
    [
        reverting(0.3, 1000),
        DoubleWell().sample(1, 1500, random_state=0),
        VanDerPol().sample(3, 100, noise=0.1, random_state=0),
    ],
)
def test_a_true_sde_is_left_to_the_equation(data):
    assert fit(data).candidate_weights_["equation"] > 0.95


def test_a_seasonal_trend_is_forecast_from_its_dates_alone():
    model = fit(SALES[:120])
    assert model.period_ == 12 and model.candidate_weights_["trend"] == 1
    assert np.abs(model.forecast(24).mean - (100 + 0.5 * K + SEASON)[120:]).mean() < 1
    assert model.drift([150.0]).shape == (1, 1)
    assert "weight 0" in str(model.equations())


def test_the_parts_add_up_and_are_the_true_ones():
    parts = fit(SALES).decompose(SALES)
    assert list(parts) == ["trend", "season 12", "rest"]
    assert_allclose(sum(parts.values()), SALES)
    assert np.abs(parts["season 12"] - SEASON).mean() < 0.6
    assert np.abs(parts["trend"] - 100 - 0.5 * K).mean() < 0.5


def test_a_model_without_a_trend_still_decomposes():
    parts = fit(SALES, order=1).decompose(SALES)
    assert np.abs(parts["season 12"] - SEASON).mean() < 0.6


def test_several_periods_need_not_be_whole():
    t = np.arange(600)
    truth = 2 * np.sin(2 * np.pi * t / 52.18) + (t % 7 == 0)
    model = fit((truth + np.random.default_rng(1).normal(0, 0.1, 600))[:500], period=[7, 52.18])
    assert model.period_ == pytest.approx((7, 52.18))
    assert np.abs(model.forecast(100).mean - truth[500:]).mean() < 0.1


@pytest.mark.parametrize(
    "options", [{"order": 1}, {"method": "evidence"}, {"candidates": "equation"}]
)
def test_a_choice_of_equation_asks_for_it_alone(options):
    model = fit(SALES[:60], **options)
    assert model.candidate_weights_ == {"equation": 1} and model.period_ is None


def test_the_ode_has_no_trend():
    assert "trend" not in GPODERegressor().fit(np.exp(-K / 50)).candidate_weights_


def test_without_the_equation_its_methods_say_why():
    model = fit(SALES, candidates=["trend"])
    with pytest.raises(ValueError, match="leaves 'equation' out"):
        model.drift([100.0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"candidates": "arima"}, "candidates"),
        ({"candidates": []}, "candidates"),
        ({"candidates": "trend", "likelihood": "student_t"}, "Only the equation takes"),
        ({"period": [3, 12], "order": 1}, "Only the trend takes more than one"),
        ({"period": "yearly"}, "period must be"),
    ],
)
def test_requests_that_cannot_be_met_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        fit(SALES, **options)


def test_a_total_stays_the_sum_of_its_parts_in_every_candidate():
    table = pd.DataFrame({"a": SALES, "b": SALES[::-1].to_numpy()})
    model = fit(table.assign(total=table.a + table.b))
    samples = model.forecast(6).samples
    assert model.candidate_weights_["trend"] > 0.5
    assert_allclose(samples[..., 2], samples[..., 0] + samples[..., 1])


def test_counts_stay_counts_until_later_data_say_otherwise():
    counts = np.rint(6 + 3 * reverting(0.3, 600)).clip(0)
    model = fit(counts, likelihood="auto", order=1)
    samples = model.forecast(30, n_samples=1000).samples
    assert samples.min() == 0 and (samples == np.rint(samples)).all()
    assert model.forecast(1, np.linspace(3, -6, 10)).samples.mean() < -2


def test_a_mixture_of_two_gaussians_has_their_density_scores_and_moments():
    data = Sequences.join([np.array([0.0, 50])], [np.array([[0.0], [1.3]])])
    noises, shares = np.array([0.2, 2]), np.array([0.3, 0.7])
    members = [KnownRegressor(noise=noise).fit(np.zeros(5))._model for noise in noises]
    mixture, future = Mixture(tuple(members), shares), data.last_rows().blanked()
    start = mixture.condition(data.select(np.array([True, False])))
    std = np.sqrt(0.5 + noises**2)
    assert np.exp(mixture.log_densities(data)[1]) == pytest.approx(
        shares @ norm.pdf(1.3, 0, std), 0.02
    )
    assert norm.cdf(mixture.residuals(data)[1, 0]) == pytest.approx(
        shares @ norm.cdf(1.3, 0, std), 0.02
    )
    for spread in (
        mixture.moments(start, future, 4000, 0).std,
        mixture.sample(start, future, 4000, 0).samples.std(),
    ):
        assert spread == pytest.approx(np.sqrt(shares @ std**2), rel=0.05)


def test_an_equation_whose_first_steps_all_fail_still_has_errors(monkeypatch):
    def fail(*arguments):
        raise np.linalg.LinAlgError

    monkeypatch.setattr("sksde._fitting.evidence.steps.Stepper.step", fail)
    series = np.random.default_rng(0).normal(size=60).cumsum()
    with pytest.warns(ConvergenceWarning):
        model = GPSDERegressor(order=1).fit(series)
    assert (model.drift(series[:5, None], return_std=True)[1] > 0).all()


@pytest.mark.parametrize("dated", [False, True])
def test_a_context_without_times_shows_its_own_phase(dated):
    rng = np.random.default_rng(0)
    series = np.tile(rng.normal(size=12), 20) + 0.1 * rng.normal(size=240)
    months = pd.date_range("2000", periods=180, freq="MS")
    model = GPSDERegressor(random_state=0)
    model.fit(pd.Series(series[:180], months) if dated else series[:180])
    assert model.period_ == 12
    assert np.abs(model.forecast(12, series[185:215]).mean - series[215:227]).max() < 0.5
    assert model.forecast(11, series[185:186]).std.min() > 0.5 * series.std()


def test_growth_into_the_unknown_is_not_left_to_the_equation():
    growth = 100 * np.exp(
        np.random.default_rng(0).normal(np.linspace(0.05, 0.2, 35), 0.03).cumsum()
    )
    assert fit(growth).candidate_weights_["trend"] > 0.3


def test_two_runs_of_one_flow_are_left_to_the_equation():
    decay = np.exp(-np.linspace(0, 2, 100))
    runs = np.outer([1, 3], decay) + 0.04 * np.random.default_rng(0).normal(size=(2, 100))
    assert fit(list(runs)).candidate_weights_["equation"] > 0.9


def test_an_equation_whose_filter_breaks_gets_no_weight(monkeypatch):
    def fail(*arguments):
        raise np.linalg.LinAlgError

    monkeypatch.setattr("sksde._prediction.fitted.Fitted.log_densities", fail)
    assert fit(np.random.default_rng(0).normal(size=60)).candidate_weights_["trend"] == 1


def test_an_irregular_cycle_is_no_season():
    assert fit(load_sunspots().to_numpy(), candidates="trend").period_ is None


def test_a_memory_is_not_trusted_from_a_record_low():
    rates = np.log(load_tbill())
    assert np.exp(fit(rates).forecast(12).quantile(0.95).iloc[-1]) < 6


def test_levels_are_found_in_long_data_too():
    rng = np.random.default_rng(0)
    runs = lfilter([1], [1, -0.7], rng.normal(size=(40, 100))) + rng.normal(size=(40, 1))
    assert fit(list(runs), order=1).random_effects_std_["level"] == pytest.approx(1, abs=0.3)


def test_a_fit_survives_terms_that_cannot_be_written_down(monkeypatch):
    def fail(*arguments):
        raise np.linalg.LinAlgError

    monkeypatch.setattr("sksde._estimators.gp_equations.drift_terms", fail)
    model = fit(SALES)
    assert np.isfinite(model.forecast(3).samples).all()
    with pytest.raises(ValueError, match="nearly collinear"):
        model.equations()
