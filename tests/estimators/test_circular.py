"""Columns that are angles."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import i0, i1
from sklearn.preprocessing import StandardScaler
from truth import noisy, relative_error, simulate

from sksde import GPODERegressor, GPSDERegressor, ParametricSDERegressor, metrics
from sksde.compose import TransformedStateRegressor
from sksde.model_selection import backtest
from sksde.plotting import CalibrationDisplay

TURN = 2 * np.pi


def short_way(degrees):
    return (np.asarray(degrees) + 180) % 360 - 180


def heading(drift, sigma, n, dt=0.1, noise=0.05, seed=0, low=0):
    """The true course in degrees, and its record."""
    rng = np.random.default_rng(seed)
    states = simulate(lambda x, t, u: drift(x), [[0.0]], n, dt, sigma, rng)[0, :, 0]
    record = (np.degrees(noisy(states, noise, rng)) - low) % 360 + low
    return np.degrees(states), pd.DataFrame({"angle": record}, dt * np.arange(n))


def fit(data, **parameters):
    return GPSDERegressor(circular={"angle": 360}, random_state=0, **parameters).fit(data)


@pytest.fixture(scope="module")
def rotor():
    truth, data = heading(lambda x: 1.5 - np.sin(x), 0.2, 1500)
    return truth, data, fit(data)


@pytest.fixture(scope="module")
def compass():
    """It wanders around north, where the cut is, with von Mises's distribution."""
    truth, data = heading(lambda x: -np.sin(x), 0.8, 3000, dt=0.2)
    return truth, data, fit(data)


def test_the_drift_is_periodic_and_is_written_in_harmonics(rotor):
    model, x = rotor[2], np.arange(0.0, 360, 10)
    drift, std = model.drift(x, return_std=True)
    assert relative_error(np.radians(drift[:, 0]), 1.5 - np.sin(np.radians(x))) < 0.03
    for turns in (-1, 1000):
        assert model.drift(x + 360 * turns, return_std=True) == (
            pytest.approx(drift),
            pytest.approx(std),
        )
    terms = model.equations().terms.set_index("term")["coefficient"]
    assert np.radians(terms).to_dict() == pytest.approx(
        {"1": 1.5, "sin(2π angle/360)": -1}, rel=0.08
    )


def test_the_convention_changes_only_how_answers_are_written(rotor):
    _, data, model = rotor
    other = fit(short_way(data) + 0 * data)
    ours, theirs = model.forecast(60), other.forecast(60)
    assert 0 <= ours.samples.min() < 1 and 359 < ours.samples.max() < 360
    assert -180 <= theirs.samples.min() < -179 and theirs.paths.max() < 180
    assert np.abs(short_way(ours.samples - theirs.samples)).max() < 0.1
    assert other.score(data) == pytest.approx(model.score(short_way(data) + 0 * data), abs=1e-3)


def test_summaries_and_measures_are_right_across_the_cut(compass):
    _, data, model = compass
    forecast = model.forecast(40, pd.DataFrame({"angle": [359.0, 2.0, 358.0]}, [0, 0.2, 0.4]), 2000)
    centred, (lower, upper) = short_way(forecast.samples), forecast.interval(0.5)
    assert np.abs(short_way(forecast.mean)).max() < 5
    assert forecast.std.to_numpy() == pytest.approx(centred.std(0), rel=0.07)
    assert short_way(lower) == pytest.approx(np.quantile(centred, 0.25, axis=0), abs=0.5)
    assert (lower > 300).all().item() and (upper < 60).all().item()
    assert forecast.to_frame(0.5)["angle", "upper"].equals(
        upper["angle"].rename(("angle", "upper"))
    )

    truth = pd.DataFrame({"angle": 350.0}, forecast.times)
    assert metrics.rmse(truth, forecast) == pytest.approx(10, abs=3)
    assert metrics.interval_coverage(truth, forecast) == 1
    pairs = np.abs(short_way(centred - centred[::-1])).mean()
    by_definition = np.abs(short_way(centred + 10)).mean() - pairs / 2
    assert metrics.crps(truth, forecast) == pytest.approx(by_definition, rel=0.03)
    assert metrics.energy_score(truth, forecast) == pytest.approx(by_definition, rel=0.05)
    assert metrics.log_likelihood(truth, forecast) > -5
    panel = forecast.plot(observed=truth).axes_[0]
    assert np.ptp(panel.get_ylim()) < 200
    assert np.ptp(CalibrationDisplay.from_forecasts(truth, forecast).ranks) < 0.3


def test_predict_smooth_and_the_scores_are_too(compass):
    truth, data, model = compass
    assert np.abs(short_way(model.smooth(data)["angle"] - truth)).max() < 12
    assert model.residuals(data).std().item() == pytest.approx(1, abs=0.05)
    mean, std = model.predict(data.iloc[:60], return_std=True)
    assert np.abs(short_way(mean.iloc[30:])).max() < 12 and (mean >= 0).all().item()
    kappa = 2 / 0.8**2
    spread = np.degrees(np.sqrt(-2 * np.log(i1(kappa) / i0(kappa))))
    assert std.iloc[30:].mean().item() == pytest.approx(spread, rel=0.12)
    assert -metrics.get_scorer("neg_rmse")(model, data.iloc[:400]) == pytest.approx(
        spread, rel=0.25
    )
    turned = (data + 180) % 360
    assert 0.03 < model.score(data) == pytest.approx(fit(turned).score(turned), abs=0.01)


def test_fixed_points_and_the_stationary_distribution(compass, rotor):
    model = compass[2]
    points = {point.stable: point.state[0] for point in model.fixed_points()}
    assert len(model.fixed_points()) == 2 and all(0 <= x < 360 for x in points.values())
    assert abs(short_way(points[True])) < 6 and abs(points[False] - 180) < 30
    kappa, draws = 2 / 0.8**2, np.radians(model.stationary_distribution())
    assert np.cos(draws).mean() == pytest.approx(i1(kappa) / i0(kappa), abs=0.03)
    assert rotor[2].fixed_points() == []
    # With weak noise the density is about one over the speed.
    draws = rotor[2].stationary_distribution()
    assert draws.min() >= 0 and draws.max() < 360
    assert np.sin(np.radians(draws)).mean() == pytest.approx(1.5 - np.sqrt(1.25), abs=0.04)


def test_turns_are_counted_across_gaps_through_noise_and_past_wild_values():
    truth, data = heading(lambda x: 4 - np.sin(x), 0.1, 1500, noise=0.4)
    rows = np.arange(len(data))
    data[rows % 50 >= 38] = np.nan  # nearly a whole turn
    data.iloc[10::100] = (data.iloc[10::100] + 180) % 360
    model = fit(data)
    assert (
        relative_error(np.radians(model.drift(truth)[:, 0]), 4 - np.sin(np.radians(truth))) < 0.04
    )
    assert short_way(model.smooth(data)["angle"] - truth).std() < 8


def test_a_sparse_context_is_unwrapped_by_the_model(rotor):
    truth, data, model = rotor
    sparse = data.iloc[700:900].copy()
    sparse[np.arange(200) % 40 > 0] = np.nan
    assert short_way(model.smooth(sparse)["angle"] - truth[700:900]).std() < 25


def test_a_context_may_start_anywhere_or_come_in_pieces(rotor):
    _, data, model = rotor
    whole = model.forecast(20, data).mean
    assert np.abs(short_way(model.forecast(20, data.iloc[-7:]).mean - whole)).max() < 0.5
    inner = model._model
    first, second = (model._read(part).data for part in (data.iloc[:-1], data.iloc[-1:]))
    in_pieces = inner.condition(second, inner.condition(first)).mean
    assert in_pieces == pytest.approx(inner.condition(model._read(data).data).mean, abs=0.01)


def pendulum(x, t, u):
    return np.column_stack([x[:, 1], -4 * np.sin(x[:, 0]) - 0.15 * x[:, 1]])


@pytest.fixture(scope="module")
def over_the_top():
    rng = np.random.default_rng(0)
    states = simulate(pendulum, [[0, 8], [1, -7], [2, 5]], 200, 0.05, 0.0, rng)
    seen = noisy(states, 0.03, rng)
    seen[..., 0] = (seen[..., 0] + np.pi) % TURN - np.pi
    return states, seen


def test_a_pendulum_that_goes_over_the_top_from_its_angle_alone(over_the_top):
    states, seen = over_the_top
    model = GPODERegressor(dt=0.05, circular={0: TURN}, random_state=0).fit(seen[..., :1])
    terms = model.equations().terms.set_index("term")["coefficient"].to_dict()
    assert model.order_ == 2 and terms == pytest.approx({"x0'": -0.15, "sin(x0)": -4}, rel=0.03)
    paths = model.simulate([0.0], 0.05 * np.arange(100), velocity=8.0)
    assert np.abs(paths.paths).max() <= np.pi
    assert np.abs(short_way(np.degrees(paths.mean[:, 0] - states[0, :100, 0]))).max() < 10


def test_and_with_its_speed_and_as_a_known_equation(over_the_top):
    states, seen = over_the_top
    found = GPODERegressor(dt=0.05, circular={0: TURN}).fit(seen)
    x = np.vstack(states)
    assert relative_error(found.drift(x), pendulum(x, 0, 0)) < 0.01
    known = found.to_parametric().fit(seen)
    assert known.theta_ == pytest.approx([1, -0.15, -4], rel=0.02)
    assert np.abs(short_way(np.degrees(known.smooth(seen) - states))[..., 0]).max() < 2
    assert sorted(point.kind for point in known.fixed_points()) == ["saddle", "stable spiral"]


def test_a_wide_swing_with_gaps_does_not_go_over_the_top():
    rng = np.random.default_rng(0)
    states = simulate(pendulum, [[2.9, 0]], 300, 0.05, 0.0, rng)[0]
    seen = noisy(states[:, :1], 0.02, rng) % TURN
    seen[np.arange(300) % 70 > 40] = np.nan
    model = GPODERegressor(dt=0.05, order=2, circular={0: TURN}).fit(seen)
    assert np.abs(short_way(np.degrees(model.smooth(seen) - states[:, :1]))).max() < 6


def test_coupled_phases_and_a_diffusion_that_varies_around_the_circle():
    def drift(x, t, u):
        pull = np.sin(x[:, 1] - x[:, 0])
        return np.column_stack([2 + 0.5 * pull, 0.7 + 0 * pull])

    def sigma(x, t):
        return 0.2 * np.exp([0, 0.5] * np.cos(x))

    x = simulate(drift, [[0, 0]], 3000, 0.1, sigma, np.random.default_rng(0))[0] % TURN
    model = GPSDERegressor(dt=0.1, circular={0: TURN, 1: TURN}).fit(x)
    terms = model.equations().terms.set_index(["state", "term"])["coefficient"].to_dict()
    truth = {("x0", "1"): 2, ("x0", "sin(x0 - x1)"): -0.5, ("x1", "1"): 0.7}
    assert terms == pytest.approx(truth, rel=0.07)
    assert relative_error(np.sqrt(model.diffusion(x)[:, 1, 1]), sigma(x, 0)[:, 1]) < 0.1
    assert model.diffusion(x[:9] + TURN * np.array([3, -50])) == pytest.approx(
        model.diffusion(x[:9])
    )


def test_a_known_equation_and_a_backtest(rotor):
    def adler(t, x, rate, pull):
        return rate - pull * np.sin(np.radians(x))

    data = rotor[1].iloc[:600]
    model = ParametricSDERegressor(adler, [50, 20], circular={"angle": 360}, random_state=0)
    assert np.radians(model.fit(data).theta_) == pytest.approx([1.5, 1], abs=0.1)
    assert backtest(model, data.iloc[:300], 20, cv=2).scores["rmse"].max() < 40


@pytest.mark.parametrize(
    ("parameters", "error", "message"),
    [
        ({"circular": ["angle"]}, TypeError, "column: full turn"),
        ({"circular": {"angel": 360}}, ValueError, "circular names 'angel'"),
        ({"circular": {"angle": 0}}, ValueError, "positive full turn.*'angle' has 0"),
        ({"circular": {"angle": "degrees"}}, ValueError, "positive full turn"),
        ({"likelihood": "poisson"}, ValueError, "'angle' is circular.*'poisson'"),
        ({"censoring": {"angle": (0, 300)}}, ValueError, "'angle' is circular"),
        ({"method": "map"}, ValueError, "circular"),
        ({"kernel": "curl_free"}, ValueError, "circular cannot go with kernel='curl_free'"),
    ],
)
def test_mistakes_are_named(parameters, error, message):
    data = pd.DataFrame({"angle": np.arange(-100, 900, 37.5) % 360})
    with pytest.raises(error, match=message):
        GPSDERegressor(**{"circular": {"angle": 360}} | parameters).fit(data)


def test_a_transform_is_refused(rotor):
    with pytest.raises(ValueError, match="circular"):
        TransformedStateRegressor(rotor[2], StandardScaler()).fit(rotor[1])
