"""Controls, hidden velocity, time, seasons, structured kernels and equations."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from truth import crps, jacobian, noisy, relative_error, simulate

from sksde import GPODERegressor, GPSDERegressor
from sksde.datasets import Lorenz, VanDerPol


def forced_pendulum(x, t, u):
    return np.column_stack([x[:, 1], u[:, 0] - 3 * np.sin(x[:, 0]) - 0.4 * x[:, 1]])


def van_der_pol(x, t, u):
    return VanDerPol().drift(x)


def against_the_true_model(drift, sigma, noise, shown, rng, forced=False, **parameters):
    """CRPS over that of the true equation started at the true state, on fresh sequences."""

    def sample(n, n_times):
        torque = rng.uniform(-1.5, 1.5, (n, n_times // 10, 1)).repeat(10, axis=1)
        states = simulate(drift, rng.standard_normal((n, 2)), n_times, 0.1, sigma, rng, torque)
        table = np.dstack([noisy(states[..., :shown], noise, rng), *[torque] * forced])
        return states, table, torque

    controls = [shown] if forced else None
    model = GPSDERegressor(dt=0.1, controls=controls, random_state=0, **parameters)
    model.fit(sample(6, 200)[1])
    states, table, torque = sample(60, 50)
    future = {"controls": list(torque[:, 30:])} if forced else {}
    draws = np.stack([f.samples for f in model.forecast(20, table[:, :30], 100, **future)], axis=1)
    starts, pushes = np.tile(states[:, 29], (100, 1)), np.tile(torque[:, 29:], (100, 1, 1))
    oracle = simulate(drift, starts, 21, 0.1, sigma, rng, pushes)[:, 1:, :shown]
    oracle, truth = noisy(oracle, noise, rng).reshape(draws.shape), table[:, 30:, :shown]
    return model, crps(draws, truth) / crps(oracle, truth)


def test_a_forced_pendulum_is_forecast_under_unseen_controls():
    rng = np.random.default_rng(0)
    model, ratio = against_the_true_model(forced_pendulum, [0, 0.2], 0.1, 2, rng, forced=True)
    assert ratio < 1.3
    gain = model.drift([0.3, 0.0], controls=[1.0]) - model.drift([0.3, 0.0], controls=[0.0])
    assert_allclose(gain, [[0, 1]], atol=0.06)


def test_controls_outside_their_range_carry_on_and_constant_ones_change_nothing():
    rng = np.random.default_rng(0)
    inputs = rng.uniform(-1, 1, (4, 20, 1)).repeat(10, axis=1)
    states = simulate(lambda x, t, u: u - x, np.zeros((4, 1)), 200, 0.1, 0.1, rng, inputs)
    model = GPSDERegressor(dt=0.1, controls=[1], random_state=0).fit(np.dstack([states, inputs]))
    mean, std = model.drift([0.0] * 3, controls=[[0.5], [4.0], [10.0]], return_std=True)
    assert_allclose(mean.ravel(), [0.5, 4, 10], rtol=0.08)
    assert std[2] > 3 * std[1] > 30 * std[0]
    padded = GPSDERegressor(dt=0.1, controls=[1, 2], random_state=0)
    padded.fit(np.dstack([states, inputs, 0 * inputs + 7]))
    assert_allclose(padded.drift([0.0], controls=[0.5, 7]), mean[:1])


def test_van_der_pol_is_forecast_from_noisy_positions_alone():
    model, ratio = against_the_true_model(van_der_pol, [0, 0.3], 0.1, 1, np.random.default_rng(0))
    assert model.order_ == 2 and ratio < 1.5
    x = np.vstack(VanDerPol().sample(3, 100, random_state=1))
    acceleration = model.drift(x[:, 0], velocity=x[:, 1])
    assert relative_error(acceleration, VanDerPol().drift(x)[:, 1:]) < 0.15
    assert model.diffusion(0.0, velocity=1.0).shape == (1, 1, 1)
    assert model.simulate([1.0], [0, 1, 2], 5, velocity=[0.0]).paths.shape == (5, 3, 1)
    assert set(model.equations().terms["term"]) == {"x0", "x0'", "x0^2 x0'"}
    with pytest.raises(ValueError, match="order=1"):
        model.drift(x[:, 0])


@pytest.mark.parametrize("kind", [GPSDERegressor, GPODERegressor])
def test_one_oscillating_series_forecasts_as_an_oscillation(kind):
    wave = np.sin(0.4 * np.arange(200))
    model = kind(random_state=0).fit(noisy(wave[:160], 0.1, np.random.default_rng(0)))
    assert np.abs(np.ravel(model.forecast(40).mean) - wave[160:]).max() < 0.15


def test_a_season_is_learned_and_keeps_its_phase():
    def drift(x, t, u):
        return 2 * np.cos(2 * np.pi * t / 7) - (1 + 0.7 * np.sin(2 * np.pi * t / 7)) * x

    states = simulate(drift, [[0.0]], 1200, 0.25, 0.3, np.random.default_rng(0))[0]
    series = pd.Series(states[:, 0], 0.25 * np.arange(1200))
    model = GPSDERegressor(period=7, random_state=0).fit(series.iloc[:1000])
    t, x = series.index.to_numpy()[1000:], states[1000:]
    assert relative_error(model.drift(x, t), drift(x, t[:, None], None)) < 0.2
    assert_allclose(model.drift(x, t + 7e5), model.drift(x, t), atol=1e-6)
    assert relative_error(np.asarray(model.forecast(200).mean), x[:, 0]) < 0.3


def test_beyond_the_training_span_the_invariant_drift_remains():
    def drift(x, t, u):
        return 1.5 * np.sin(t) - 2 * x

    rng = np.random.default_rng(0)
    states = simulate(drift, 2 * rng.standard_normal((12, 1)), 130, 0.1, 0.5, rng)
    model = GPSDERegressor(dt=0.1, time_lengthscale="auto").fit(states)
    x, t = np.vstack(states), np.tile(0.1 * np.arange(130), 12)
    assert relative_error(model.drift(x, t), drift(x, t[:, None], None)) < 0.25
    later, doubt = model.drift([-0.5, 0.5], t=100.0, return_std=True)
    assert_allclose(later[:, 0], [1, -1], atol=0.45)
    assert doubt.min() > 3 * model.drift([-0.5, 0.5], t=6.0, return_std=True)[1].min()


@pytest.mark.parametrize("parameters", [{"time_lengthscale": "auto"}, {"period": 10.0}])
def test_diffusion_varies_with_time(parameters):
    def sigma(x, t):
        return np.exp(0.7 * np.sin(2 * np.pi * t / 10))

    rng, t = np.random.default_rng(0), np.arange(1.0, 19.0)
    states = simulate(lambda x, t, u: -x, np.zeros((20, 1)), 200, 0.1, sigma, rng)
    model = GPSDERegressor(dt=0.1, **parameters).fit(noisy(states, 0.03, rng))
    assert relative_error(np.sqrt(model.diffusion(0 * t, t).ravel()), sigma(0, t)) < 0.12


def wells(x, t, u):
    """Minus the gradient of two Gaussian wells in a bowl, in any number of dimensions."""
    offsets = x[:, None] - np.eye(x.shape[1])[:2] * [[1], [-1]]
    return -0.3 * x - 2 * (offsets * np.exp(-(offsets**2).sum(2, keepdims=True) / 2)).sum(1)


def cells(x, t, u):
    """A lattice of vortices."""
    a, b = 1.5 * x.T
    return np.column_stack([np.sin(a) * np.cos(b), -np.cos(a) * np.sin(b)])


def fit_field(drift, kernel, seed, spread=(1, 1), sigma=0.3):
    """The model, fresh states, and its drift error there."""
    rng = np.random.default_rng(seed)
    starts = spread * rng.standard_normal((70, len(spread)))
    states = simulate(drift, starts, 50, 0.1, sigma, rng)
    model = GPSDERegressor(dt=0.1, kernel=kernel, terms=None).fit(noisy(states[:20], 0.03, rng))
    x = np.vstack(states[20:])
    return model, x, relative_error(model.drift(x), drift(x, 0, None))


@pytest.mark.parametrize(
    ("drift", "kernel", "spread", "sigma"),
    [(wells, "curl_free", (1, 1, 1, 1), 0.4), (cells, "divergence_free", (1, 1), [0.05, 0.4])],
)
def test_the_right_structure_cuts_the_drift_error_by_a_third(drift, kernel, spread, sigma):
    errors = [[fit_field(drift, k, s, spread, sigma)[2] for k in (kernel, "rbf")] for s in (0, 1)]
    structured, plain = np.mean(errors, axis=0)
    assert structured < plain * 2 / 3


def test_noise_that_the_drift_first_explained_comes_back():
    model = fit_field(cells, "rbf", 2, sigma=0.0)[0]
    assert model.order_ == 1
    assert_allclose(model.noise_, 0.03, rtol=0.1)


def test_a_curl_free_drift_is_minus_the_gradient_of_its_potential_in_any_units():
    model, x, _ = fit_field(wells, "curl_free", 0, spread=(1, 3))
    x = np.vstack([x[::20], 3 * x[::50], 30 * x[::50]])
    slopes = jacobian(model.drift, x)
    assert np.abs(slopes - slopes.swapaxes(1, 2)).max() < 1e-6
    gradient = jacobian(lambda x: model.potential(x)[:, None], x)[:, 0]
    assert_allclose(-gradient, model.drift(x), atol=1e-5)


@pytest.mark.parametrize("n_states", [2, 3])
def test_a_divergence_free_drift_has_no_divergence(n_states):
    X = (Lorenz() if n_states == 3 else VanDerPol()).sample(2, 80, noise=0.1, random_state=0)
    model = GPSDERegressor(kernel="divergence_free", method="evidence").fit(X)
    slopes = jacobian(model.drift, 2 * np.vstack(X), step=1e-4)
    assert np.abs(np.einsum("nii->n", slopes)).max() < 1e-6 * np.abs(slopes).max()
    with pytest.raises(ValueError, match="kernel='curl_free'"):
        model.potential(X[0])


@pytest.mark.parametrize("kernel", ["matern", "spectral_mixture"])
def test_other_kernels_learn_a_rippled_drift(kernel):
    def drift(x, t, u):
        return np.sin(4 * x) - 0.3 * x

    rng = np.random.default_rng(0)
    states = simulate(drift, rng.standard_normal((20, 1)), 300, 0.05, 0.7, rng)
    model = GPSDERegressor(dt=0.05, kernel=kernel, random_state=0).fit(noisy(states, 0.02, rng))
    x = np.vstack(states)
    assert relative_error(model.drift(x), drift(x, 0, None)) < 0.3
    assert np.isfinite(model.forecast(5)[0].samples).all()


def test_equations_are_exactly_the_seven_terms_of_lorenz():
    equations = GPSDERegressor().fit(Lorenz().sample(3, 500, noise=0.7, random_state=0)).equations()
    truth = {
        ("x", "x"): -10, ("x", "y"): 10,
        ("y", "x"): 28, ("y", "y"): -1, ("y", "x z"): -1,
        ("z", "z"): -8 / 3, ("z", "x y"): 1,
    }  # fmt: skip
    terms = equations.terms.set_index(["state", "term"])
    assert set(terms.index) == set(truth)
    misses = (terms["coefficient"] - pd.Series(truth)).abs()
    assert (misses < 3.5 * terms["std_error"].loc[misses.index]).all()
    assert (terms["std_error"] < 0.25 * terms["coefficient"].abs()).all()
    assert (equations.kernel_share < 0.01).all()
    assert str(equations).splitlines()[2].startswith("z' = - (2.")


def test_equations_admit_what_they_leave_to_the_kernel():
    assert (fit_field(cells, "rbf", 0)[0].equations().kernel_share > 0.4).all()


def test_equations_of_a_potential_are_those_of_its_drift():
    def drift(x, t, u):
        return x[:, ::-1] / 2 - x**3

    terms = fit_field(drift, "curl_free", 0)[0].equations().terms.set_index(["state", "term"])
    truth = {("x0", "x1"): 0.5, ("x0", "x0^3"): -1, ("x1", "x0"): 0.5, ("x1", "x1^3"): -1}
    assert terms["coefficient"].to_dict() == pytest.approx(truth, abs=3 * terms["std_error"].max())
    assert terms["std_error"].max() < 0.15


def test_a_distant_zero_does_not_anchor_the_terms():
    rng = np.random.default_rng(0)
    kelvin = 290 + simulate(lambda x, t, u: -x, [[0.0]], 2000, 0.1, 1.0, rng)[0]
    terms = GPSDERegressor(dt=0.1).fit(pd.DataFrame({"T": kelvin[:, 0]})).equations().terms
    assert terms["term"].str.fullmatch(r"\(T - 2[89]\d\.\d+\)").all()
    assert terms["coefficient"].item() == pytest.approx(-1, abs=0.3)
