"""Potentials, densities, fixed points and tipping against closed forms."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from linear_model import KnownRegressor
from numpy.testing import assert_allclose
from scipy import stats

from sksde import GPODERegressor, GPSDERegressor, MaRSRegressor, ParametricSDERegressor
from sksde._model.tails import Tail
from sksde._prediction.equation import Points
from sksde._prediction.landscape.density import stationary_density
from sksde.datasets import CoxIngersollRoss, DoubleWell, OrnsteinUhlenbeck, Pendulum
from sksde.plotting import BifurcationDisplay

WELLS = DoubleWell().sample(4, 1000, noise=0.05, random_state=0)
RATES = CoxIngersollRoss().sample(4, 1000, random_state=0)
FOLD = 2 / 27**0.5


def learn(X, **parameters):
    return GPSDERegressor(**{"method": "evidence", "order": 1, "random_state": 0} | parameters).fit(
        X
    )


def know(equation, theta0, X, **parameters):
    return ParametricSDERegressor(equation, theta0, random_state=0, **parameters).fit(X)


def simulate(drift, sigma, start, n_rows, step=0.1):
    """``drift`` takes the state and the row."""
    rng, rows = np.random.default_rng(0), [np.array(start, float)]
    for k in range(n_rows - 1):
        x = rows[-1]
        for kick in sigma * np.sqrt(step / 4) * rng.normal(size=(4, len(x))):
            x = x + step / 4 * drift(x, k) + kick
        rows.append(x)
    return np.array(rows)


def given_model(**parameters):
    return KnownRegressor(**parameters).fit(np.linspace(-2, 2, 9))


@pytest.fixture(scope="module")
def wells():
    return learn(WELLS)


@pytest.fixture(scope="module")
def lake():
    load = -0.8 * np.cos(np.arange(3000) / 240)
    algae = simulate(lambda x, k: x - x**3 + load[k], 0.3, [-1.3], len(load))[:, 0]
    X = pd.DataFrame({"$algae$": algae, "load": load}, 0.1 * np.arange(len(load)))
    return learn(X, controls=["load"]), X


def test_a_learned_barrier_and_density_are_within_their_errors(wells):
    x = np.linspace(-1.5, 1.5, 13)
    truth = (x**2 - 1) ** 2 / 4
    height, std = wells.potential(x, reference=-1, return_std=True)
    assert (np.abs(height - truth) <= 3 * std + 1e-12).all()
    assert std[2] == 0 and 0.02 < std[6] < 0.08
    grid = np.linspace(-3, 3, 601)
    boltzmann = np.exp(-2 * truth / 0.49) / np.exp(-((grid**2 - 1) ** 2) / 0.98).sum() / 0.01
    density, std = wells.stationary_density(x, return_std=True)
    assert (np.abs(density - boltzmann) < 3 * std).all() and std.max() < 0.15
    assert wells.stationary_density(grid).sum() * 0.01 == pytest.approx(1, abs=1e-3)
    assert wells.bistability() > 0.99


def test_one_point_and_many_get_the_same_potential(wells):
    x = np.linspace(-3, 3, 41)
    alone = np.hstack([wells.potential(own, return_std=True) for own in x[::8]])
    assert_allclose(np.array(wells.potential(x, return_std=True))[:, ::8], alone, atol=0.01)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("estimator", [ParametricSDERegressor, MaRSRegressor])
def test_a_known_equation_has_the_errors_of_its_parameter(estimator):
    X = OrnsteinUhlenbeck().sample(2, 150, noise=0.05, random_state=0)
    options = {"max_iter": 3} if estimator is MaRSRegressor else {}
    model = estimator(lambda t, x, rate: -rate * x, [1.0], random_state=0, **options).fit(X)
    rate, error = model.theta_[0], model.drift(1.0, return_std=True)[1].item()
    height, std = model.potential([1.0, 2.0], reference=0, return_std=True)
    assert_allclose(height, [rate / 2, 2 * rate])
    assert_allclose(std, [error / 2, 2 * error], rtol=0.2)
    (point,) = model.fixed_points()
    assert point.eigenvalues_std[0] == pytest.approx(error, rel=0.2)
    assert model.bistability() == 0


def test_the_error_of_an_eigenvalue_allows_for_the_move_of_its_point():
    """At the zero √a of a x - x³ the slope is -2a, but at a point held still it varies as a."""
    model = know(lambda t, x, a: a * x - x**3, [1.0], WELLS)
    errors = [point.eigenvalues_std[0] for point in model.fixed_points()]
    assert_allclose(errors, model.theta_std_[0] * np.array([2, 1, 2]), rtol=0.15)


def test_bistability_is_the_chance_that_a_pitchfork_is_open():
    X = simulate(lambda x, k: -(x**3), 0.7, [0], 1000)
    model = know(lambda t, x, a: a * x - x**3, [0.1], X, dt=0.1)
    chance = stats.norm.cdf(model.theta_[0] / model.theta_std_[0])
    assert 0.03 < chance < 0.97
    assert model.bistability() == pytest.approx(chance, abs=0.08)


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.floats(0.2, 5), st.floats(-4, 0.7))
def test_a_linear_drift_has_a_normal_density_however_narrow(rate, log_sigma):
    law = stats.norm(0, 10**log_sigma / np.sqrt(2 * rate))
    x = law.ppf([0.01, 0.3, 0.5, 0.9])
    density = given_model(rate=rate, sigma=10**log_sigma).stationary_density(x)
    assert_allclose(density, law.pdf(x), rtol=0.01)


def test_a_diffusion_that_dies_out_gives_a_gamma_density_in_itos_sense():
    model = know(
        lambda t, x, rate, mean, sigma: rate * (mean - x),
        [1, 1, 1],
        RATES,
        diffusion_function=lambda t, x, rate, mean, sigma: sigma * np.sqrt(x),
    )
    (rate, mean, sigma), x = model.theta_, [-1, 0.3, 0.6, 1, 2]
    law = stats.gamma(2 * rate * mean / sigma**2, scale=sigma**2 / (2 * rate))
    assert_allclose(model.stationary_density(x), law.pdf(x), atol=0.01)


def test_jumps_shift_and_widen_the_density():
    model, x = given_model(), np.linspace(-5, 12, 1701)
    jumps = Tail(rate=0.3, sizes=np.array([[1.0], [3.0]]))
    model._model = replace(model._model, model=replace(model._model.model, jumps=jumps))
    weights = model.stationary_density(x) / 100
    assert weights @ x == pytest.approx(0.3 * 2, rel=0.02)
    assert weights @ (x - 0.6) ** 2 == pytest.approx((1 + 0.3 * 5) / 2, rel=0.05)


def test_a_logged_state_is_described_in_its_own_units():
    model, x = learn(RATES, likelihood="lognormal"), np.linspace(0.3, 2, 35)
    slopes = (model.potential(x + 1e-3) - model.potential(x - 1e-3)) / 2e-3
    assert_allclose(-slopes, model.drift(x)[:, 0], atol=0.01)
    (point,) = model.fixed_points()
    assert_allclose(model.drift(point.state), 0, atol=1e-6)
    x = [-1, 0, 0.3, 1, 2]
    assert_allclose(model.stationary_density(x), stats.gamma(4.08, 0, 0.245).pdf(x), atol=0.06)
    with pytest.raises(ValueError, match="must be positive in reference"):
        model.potential(1, reference=0)


def test_other_units_and_redundant_columns_change_nothing(wells):
    X = [own.assign(x=10 * own.x, twin=own.x + 1, flat=3).set_axis(2 * own.index) for own in WELLS]
    model, x = learn(X), np.array([-1.0, 0.0, 0.5])
    wide = np.c_[10 * x, x + 1, 0 * x + 3]
    for method, factor in ("potential", 100 / 2), ("stationary_density", 1 / 10):
        own, plain = (
            getattr(m, method)(at, return_std=True) for m, at in [(model, wide), (wells, x)]
        )
        assert_allclose(own, factor * np.array(plain), rtol=0.02)


def test_sequences_with_levels_of_their_own_share_one_landscape():
    model = learn([own + level for own, level in zip(WELLS, [-3, -1, 1, 3], strict=True)])
    assert "level" in model.random_effects_std_
    height, std = model.potential(0, reference=-1, return_std=True)
    assert abs(height - 0.25) < 2 * std < 0.15
    assert model.bistability() > 0.9


def test_a_pendulum_of_order_two_has_the_potential_of_gravity():
    angles = [X.iloc[:, 0] for X in Pendulum().sample(4, 200, noise=0.02, random_state=0)]
    model, x = learn(angles, order=2), np.array([-1, 0.5, 1])
    assert_allclose(model.potential(x, reference=0), 4 * (1 - np.cos(x)), rtol=0.1)
    with pytest.raises(ValueError, match="velocities included"):
        model.stationary_density(x)


def test_an_ode_has_a_potential_but_no_density():
    t = np.linspace(0, 6, 60)
    y = 1 / (1 + 30 * np.exp(-t)) + np.random.default_rng(0).normal(0, 0.002, 60)
    model = GPODERegressor(method="evidence", order=1).fit(pd.Series(y, t))
    assert model.potential(0.9, reference=0.1) == pytest.approx(0.728 / 3 - 0.4, rel=0.02)
    with pytest.raises(ValueError, match="no diffusion"):
        model.stationary_density(0.5)


def test_two_states_have_a_potential_if_their_drift_is_a_gradient():
    def equation(t, x, a, b):
        return [a * x[0] - x[0] ** 3 + b * x[1], b * x[0] - x[1]]

    X = simulate(lambda x, k: np.array(equation(0, x, 1, 0.3)), 0.7, [1, 0], 3000)
    x = np.array([[1, 0.3], [-1, 0], [0, 1], [1, -0.5]])
    truth = x[:, 0] ** 4 / 4 + (x[:, 1] ** 2 - x[:, 0] ** 2) / 2 - 0.3 * x.prod(1)
    for model in know(equation, [1, 1], X, dt=0.1), learn(X, dt=0.1, kernel="curl_free"):
        height, std = model.potential(x, reference=[0, 0], return_std=True)
        assert (np.abs(height - truth) <= 3 * std + 1e-12).all() and std.max() < 0.1
        near = model.potential([1e-3, 0], reference=[0, 0], return_std=True)[1]
        assert near / 1e-3 == pytest.approx(model.drift([0, 0], None, True)[1][0, 0], abs=2e-3)
        assert model.bistability() > 0.99
    with pytest.raises(ValueError, match="not a gradient"):
        know(lambda t, x, a, b: [a * x[0] + x[1], b * x[1]], [-1, -1], X, dt=0.1).potential(x)


@pytest.mark.parametrize("direction", [1, -1])
def test_a_fold_is_found_on_the_way_up_and_on_the_way_down(lake, direction):
    load = direction * np.linspace(-0.8, 0.8, 21)
    diagram = lake[0].bifurcation_diagram(controls=load)
    first, last = direction * np.array(diagram.tipping_interval())
    assert 0.2 < first < FOLD < last < 0.65
    assert f"Tipping point at load = {diagram.tipping_point:.4g}" in repr(diagram)
    table = diagram.to_frame()
    assert (table.bistability[np.abs(load) < 0.25] > 0.95).all()
    assert (table.bistability[np.abs(load) > 0.6] < 0.05).all()
    assert [len(diagram.fixed_points[k]) for k in (0, 10, 20)] == [1, 3, 1]
    assert abs(diagram.recovery_rate[10] - 2) < 3 * diagram.recovery_rate_std[10] < 0.6
    assert (np.diff(diagram.recovery_rate[:14]) < 0).all()


def test_only_the_chosen_state_is_followed(lake):
    upper, both = (lake[0].bifurcation_diagram(controls=[0, 0.3, 0.6], x0=x0) for x0 in (1, None))
    assert upper.tipping_point is None and upper.tipping_interval() == (None, None)
    assert both.tipping_point == 0.6


def test_each_point_may_have_its_own_control(lake):
    x, load = np.tile(np.linspace(-1, 1, 8), 2), np.repeat([-0.3, 0.3], 8)
    truth = x**4 / 4 - x**2 / 2 - load * x
    assert_allclose(lake[0].potential(x, reference=0, controls=load), truth, atol=0.1)
    density = lake[0].stationary_density(x, controls=load)
    assert density[0] > 100 * density[7] and density[15] > 100 * density[8]


def test_a_state_that_leaves_the_range_of_the_data_has_not_tipped():
    model = KnownRegressor(controls="u").fit(pd.DataFrame({"x": np.linspace(-1, 1, 9), "u": 1.0}))
    diagram = model.bifurcation_diagram(controls=np.arange(5.0))
    assert_allclose(diagram.tipping_probability, 0)
    assert_allclose(diagram.recovery_rate, 1, rtol=1e-4)


def test_an_oscillation_sets_in_at_its_date():
    def equation(t, x, onset, turn):
        growth = (t - onset) / 100 - x[0] ** 2 - x[1] ** 2
        return [growth * x[0] - turn * x[1], turn * x[0] + growth * x[1]]

    rows = simulate(lambda x, k: np.array(equation(k / 10, x, 75, 1)), 0.3, [0, 0], 1500)
    X = pd.DataFrame(rows, pd.date_range("2020", periods=1500, freq="144min"), ["a", "b"])
    model = know(equation, [50, 1], X, time_unit="D")
    display = BifurcationDisplay.from_estimator(model, X, n_grid=12)
    days = (display.diagram.values - X.index[0]) / pd.Timedelta("1D")
    chance = stats.norm(model.theta_[0], model.theta_std_[0]).cdf(days)
    assert_allclose(display.diagram.tipping_probability, chance, atol=0.08)


def test_the_display_draws_the_diagram(lake):
    display = BifurcationDisplay.from_estimator(*lake, n_grid=9)
    display.figure_.canvas.draw()
    lines = {line.get_label(): line.get_data() for ax in display.axes_ for line in ax.lines}
    assert_allclose(
        lines["has tipped"],
        [np.linspace(-0.8, 0.8, 9), display.diagram.tipping_probability],
        atol=1e-4,
    )
    load, algae = lines["unstable"]
    assert len(load) and np.abs(algae - algae**3 + load).max() < 0.1
    assert display.axes_[0].get_ylabel() == r"\$algae\$"
    with pytest.raises(ValueError, match="along must be one of"):
        BifurcationDisplay.from_estimator(*lake, along="rain")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: given_model().bifurcation_diagram(), "something to change"),
        (lambda: given_model().bifurcation_diagram([0, 1]), "does not depend on time"),
        (lambda: given_model(periodic=True).bifurcation_diagram(np.arange(1001)), "coarser"),
        (lambda: given_model(periodic=True).stationary_density(0), "needs t"),
        (lambda: given_model(rate=0).stationary_density(0), "no stationary density"),
        (lambda: given_model(rate=-1).stationary_density(0), "no stationary density"),
        (lambda: given_model().potential([0, 1, 2], reference=[0, 1]), "1 or 3 rows"),
    ],
)
def test_what_has_no_answer_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_tilted_washboard_on_a_circle():
    """Stratonovich's density, and the entropy that the tilt's work on the current produces."""
    X = simulate(lambda x, k: 0.7 - np.sin(x), 1, [0], 6000) % (2 * np.pi)
    model = know(lambda t, x, tilt: tilt - np.sin(x), [0.5], X, dt=0.1, circular={0: 2 * np.pi})
    tilt, spread = model.theta_[0], model.diffusion_.item() / 2
    x = (np.arange(400) + 0.5) / 400 * 2 * np.pi

    def height(x):
        return 1 - np.cos(x) - tilt * x

    density = np.exp((height(x[:, None] + x) - height(x[:, None])) / spread).sum(1)
    density /= density.mean() * 2 * np.pi
    assert_allclose(model.stationary_density(x), density, rtol=0.03)
    assert_allclose(model.potential(x, reference=0), height(x), atol=1e-4)
    speed = np.mean(density * (tilt - np.sin(x))) * 2 * np.pi
    rate, std = model.entropy_production(X, return_std=True)
    assert abs(rate - tilt * speed / spread) < 2 * std < rate
    assert model.bistability() == 0
    # From just above the cut, the way to just below it is the short one.
    assert np.median(model.first_passage(0.01, lambda x: x > 6, 50)) < 1

    jumps = Tail(rate=1e-4, sizes=np.array([[1.0]]))  # too rare to matter, but solved for
    equation = replace(model._equation, model=replace(model._equation.model, jumps=jumps))
    solved = stationary_density(equation, Points(x[:, None], 0 * x, np.empty((400, 0))), 0)[0]
    assert_allclose(solved, density, rtol=0.03)
