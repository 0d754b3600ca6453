"""A level and a tempo for each sequence of a learned equation."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from sksde import GPODERegressor, GPSDERegressor

TIMES = np.arange(100) * 0.1


def oscillations(tempos, seed):
    rng = np.random.default_rng(seed)

    def one(tempo):
        def drift(t, x):
            return np.exp(tempo) * np.array([x[1], (1 - x[0] ** 2) * x[1] - x[0]])

        return solve_ivp(drift, TIMES[[0, -1]], rng.normal(0, 1.5, 2), t_eval=TIMES, rtol=1e-8).y.T

    clean = np.array([one(tempo) for tempo in tempos])
    return clean + rng.normal(0, 0.05, clean.shape)


def set_points(levels, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(0, 0.5, (len(levels), 80))
    for k in range(1, 80):
        x[:, k] = np.exp(-0.25) * x[:, k - 1] + np.sqrt(1 - np.exp(-0.5)) * x[:, k]
    return (x + np.array(levels)[:, None])[..., None]


@pytest.fixture(scope="module")
def paced():
    trials = oscillations(np.linspace(-0.15, 0.15, 6), 0)
    return GPODERegressor(dt=0.1, random_state=0).fit(trials)


def test_the_spread_of_tempos_is_measured(paced):
    assert paced.random_effects_std_ == {"tempo": pytest.approx(0.11, abs=0.04)}


def test_a_new_sequence_gives_its_tempo_away_in_its_first_rows(paced):
    trials = oscillations([-0.12, 0.1], 1)
    for trial in trials:
        forecast = paced.forecast(60, trial[:40])
        assert np.sqrt(np.mean((forecast.mean - trial[40:]) ** 2)) < 0.12


def test_from_one_row_the_tempo_is_drawn_from_the_population(paced):
    trials = oscillations(np.linspace(-0.15, 0.15, 8), 2)
    mean, std = paced.predict(trials, return_std=True)
    assert 0.85 < np.mean(np.abs(mean - trials) < 1.645 * std) < 0.99
    assert std[:, -20:].mean() > 0.5


def test_sequences_that_are_alike_get_no_effects():
    assert GPODERegressor(dt=0.1).fit(oscillations(np.zeros(6), 3)).random_effects_std_ == {}
    assert GPSDERegressor(dt=0.5).fit(set_points(np.zeros(12), 3)).random_effects_std_ == {}


def test_each_sequence_returns_to_its_own_level():
    levels = np.linspace(-4, 4, 12)
    model = GPSDERegressor(dt=0.5, order=1, random_state=0).fit(set_points(levels, 4))
    assert model.random_effects_std_["level"] == pytest.approx([levels.std()], rel=0.25)
    forecast = model.forecast(40, set_points([3.0], 5)[0])
    assert forecast.mean[-1] == pytest.approx(3, abs=0.4)
    assert forecast.samples[:, -1].std() == pytest.approx(0.5, rel=0.25)


def test_the_effects_can_be_turned_off():
    model = GPSDERegressor(dt=0.5, order=1, random_effects=None)
    assert model.fit(set_points(np.linspace(-4, 4, 6), 4)).random_effects_std_ == {}
