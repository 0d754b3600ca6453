"""Hidden states as a candidate of the GP estimators."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter
from truth import reverting

from sksde import GPODERegressor, GPSDERegressor
from sksde._fitting import average
from sksde.datasets import VanDerPol

NOISE = 0.05


def machine(n):
    """A resonance behind a dead time of four rows, and its output without noise."""
    rng = np.random.default_rng(0)
    u = rng.uniform(-1, 1, n).repeat(4)[:n]
    clean = lfilter([0] * 5 + [0.2], [1, -1.5, 0.7], u)
    return pd.DataFrame({"u": u, "y": clean + NOISE * rng.standard_normal(n)}), clean


TABLE, CLEAN = machine(400)


def rms(errors):
    return np.sqrt(np.mean(np.square(errors)))


@pytest.fixture(scope="module")
def model():
    return GPSDERegressor(controls=["u"], n_context=20, random_state=0).fit(TABLE[:200])


def test_a_machine_gets_hidden_states_and_is_simulated_from_its_input(model):
    assert model.candidate_weights_["hidden"] > 0.95 and model.n_hidden_ >= 4
    mean, std = model.predict(TABLE[200:], return_std=True)
    assert rms(mean.y - CLEAN[200:]) < NOISE
    assert 0.6 < rms((mean.y - TABLE.y[200:]) / std.y) < 1.2
    assert_allclose(model.predict_distribution(TABLE[200:]).mean.y, mean.y, atol=NOISE)
    assert "weight 0" in str(model.equations())


def test_scores_and_residuals_are_those_of_the_noise(model):
    later = TABLE[200:]
    assert model.score(later) > 0.85
    assert 0.7 < model.residuals(later).y[20:].std() < 1.2
    best = -np.log(2 * np.pi * np.e * NOISE**2) / 2
    assert best - 0.5 < model.log_likelihood(later)[0] / 200 < best + 0.1
    assert model.robust_weights(later)[0].y.min() > 0.5
    assert_allclose(sum(model.decompose(later).values()).y, later.y)


def test_smooth_fills_a_gap_and_returns_the_hidden_states(model):
    gappy = TABLE[200:].copy()
    gappy.loc[260:300, "y"] = np.nan
    mean, std = model.smooth(gappy, return_std=True, states=True)
    assert list(mean) == ["y", *(f"hidden {i + 1}" for i in range(model.n_hidden_))]
    assert_array_equal(mean.y, model.smooth(gappy).y)
    assert rms(mean.y - CLEAN[200:]) < 0.7 * NOISE and (std >= 0).all(axis=None)
    design, coming = np.c_[mean, np.ones(200)][20:-3], CLEAN[223:]
    assert rms(coming - design @ np.linalg.lstsq(design, coming, rcond=None)[0]) < 2 * NOISE


def test_an_updated_copy_forecasts_as_from_the_whole_history(model):
    again, controls = pickle.loads(pickle.dumps(model)), TABLE[["u"]][260:290]
    for rows in TABLE[200:201], TABLE[201:260]:
        again.update(rows)
    forecast = again.forecast(30, controls=controls)
    assert_allclose(forecast.samples, model.forecast(30, TABLE[:260], controls=controls).samples)
    assert rms(forecast.mean.y - CLEAN[260:290]) < NOISE


def test_the_ode_takes_a_number_of_hidden_states_and_a_target():
    X = pd.DataFrame({"t": np.arange(400) / 10, "u": TABLE.u})
    model = GPODERegressor(n_hidden=9, time="t", controls=["u"], random_state=0)
    model.fit(X[:150], TABLE.y[:150])
    assert model.n_hidden_ == 9 and list(model.candidate_weights_) == ["equation", "hidden"]
    assert rms(model.predict(X) - CLEAN) < 1.5 * NOISE


def test_hidden_states_alone_keep_a_total_at_irregular_times():
    rng = np.random.default_rng(0)
    t = rng.uniform(0.6, 1.4, 160).cumsum()
    clean = np.c_[np.sin(0.4 * t), np.sin(0.25 * t)]
    table = pd.DataFrame(clean + 0.02 * rng.standard_normal(clean.shape), t, ["a", "b"])
    table = table.assign(total=table.a + table.b, fixed=7.0)
    model = GPSDERegressor(candidates="hidden", n_hidden=6, random_state=0).fit(table.iloc[:140])
    forecast = model.forecast(t[140:])
    assert model.candidate_weights_ == {"hidden": 1}
    assert rms(forecast.mean[["a", "b"]] - clean[140:]) < 0.15
    assert_allclose(forecast.samples[..., 2], forecast.samples[..., :2].sum(-1), atol=1e-9)
    assert_allclose(forecast.samples[..., 3], 7)
    assert model.smooth(table, states=True).shape == (160, 10)


def test_a_cold_start_has_weights_of_its_own(monkeypatch):
    monkeypatch.setattr(average, "odds_of_hidden", lambda *_: np.array([9.0, -9.0]))
    options = {"controls": ["u"], "order": 1, "random_state": 0}
    both = GPSDERegressor(n_hidden=9, **options).fit(TABLE[:100])
    equation = GPSDERegressor(**options).fit(TABLE[:100])
    histories, controls = [TABLE[299:300], TABLE[250:300]], TABLE[["u"]][300:320]
    cold, warm = both.forecast(20, histories, controls=controls)
    assert_array_equal(cold.samples, equation.forecast(20, histories, controls=controls)[0].samples)
    assert rms(warm.mean.y - CLEAN[300:320]) < 2 * NOISE
    assert_array_equal(both.predict(TABLE[300:]), equation.predict(TABLE[300:]))
    assert rms(both.set_params(n_context=20).predict(TABLE[300:]).y - CLEAN[300:]) < 0.1


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (reverting(0.3, 1000), {}),
        (reverting(0.3, 1000) + 10 * (np.arange(1000) % 97 == 50), {}),
        (VanDerPol().sample(2, 200, noise=0.1, random_state=0), {}),
        (np.sin(np.arange(100) / 2) + np.sin(np.arange(100) / 3), {}),
        (TABLE[:80], {"controls": ["u"], "n_hidden": 0}),
        (TABLE[:80], {"controls": ["u"], "order": 1}),
        (TABLE[:80], {"controls": ["u"], "censoring": {"y": (-1, 1)}}),
    ],
)
def test_no_memory_is_fitted_where_it_cannot_win_or_is_not_wanted(data, options, monkeypatch):
    monkeypatch.delattr(average, "fit_hidden")
    model = GPSDERegressor(random_state=0, **options).fit(data)
    assert model.n_hidden_ == 0 and not model.candidate_weights_.get("hidden")


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (CLEAN, {"n_hidden": 65}, "from 0 to 64"),
        (CLEAN, {"n_hidden": 1.5}, "n_hidden must be"),
        (CLEAN, {"n_hidden": 2, "candidates": "trend"}, "leaves 'hidden' out"),
        (CLEAN, {"n_hidden": 2, "circular": {0: 360}}, "Only the equation takes circular"),
        (CLEAN[10:22], {"n_hidden": 2}, "at least 20 steps"),
        (reverting(0.3, (60, 17)), {"n_hidden": 2, "n_factors": None}, "at most 16 columns"),
    ],
)
def test_what_cannot_have_hidden_states_is_refused(data, options, message):
    with pytest.raises(ValueError, match=message):
        GPSDERegressor(**options).fit(data)
