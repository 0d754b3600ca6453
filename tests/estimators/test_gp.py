"""The GP estimators on known systems, and their parameters."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_info, threadpool_limits
from truth import noisy, relative_error, simulate

from sksde import GPODERegressor, GPSDERegressor
from sksde.datasets import CoxIngersollRoss, DoubleWell, Lorenz, Pendulum, VanDerPol

SMALL = VanDerPol().sample(3, 60, noise=0.1, random_state=0)


@pytest.mark.parametrize(
    ("system", "options", "bound"),
    [
        (VanDerPol(), {"n_times": 200, "noise": 0.2}, 0.1),
        (VanDerPol(), {"dt": 0.4, "noise": 0.1, "irregular": True, "missing": 0.3}, 0.1),
        (Lorenz(), {"n_sequences": 2, "n_times": 400, "noise": 0.7}, 0.05),
        (DoubleWell(), {"n_times": 1000, "noise": 0.15}, 0.2),
    ],
)
def test_drift_diffusion_and_noise_are_recovered(system, options, bound):
    model = GPSDERegressor().fit(system.sample(**options, random_state=0))
    x = np.vstack(system.sample(5, 200, random_state=1))
    assert (model.order_, model.method_, model.converged_) == (1, "evidence", True)
    assert relative_error(model.drift(x), system.drift(x)) < bound
    spread = np.sqrt(np.einsum("nii->ni", model.diffusion(x)))
    assert relative_error(spread, np.full_like(x, system.sigma)) < 0.25
    assert_allclose(model.noise_, options["noise"], rtol=0.2)


def test_noise_does_not_blur_a_bent_drift():
    system = DoubleWell()
    model = GPSDERegressor(order=1).fit(system.sample(60, 1000, noise=0.2, random_state=0))
    # The odd part of the drift at the wells. A blurred fit puts it at -0.06.
    assert np.diff(model.drift([-1.0, 1.0]).ravel()) / 2 == pytest.approx(0, abs=0.025)


def test_drift_intervals_cover_the_truth():
    system, inside = Pendulum(), []
    for seed in range(6):
        X = system.sample(3, 80, noise=0.1, random_state=seed)
        x = np.vstack(X)
        mean, std = GPSDERegressor().fit(X).drift(x, return_std=True)
        inside.append(np.abs(mean - system.drift(x)) < 1.645 * std)
    assert 0.8 < np.mean(inside) < 0.99


def test_the_ode_has_no_diffusion_and_follows_the_true_path():
    system, times = Pendulum(sigma=0.0), np.linspace(0, 8, 40)
    model = GPODERegressor(random_state=0).fit(system.sample(5, 100, noise=0.05, random_state=0))
    assert not model.diffusion([0.5, 0.0]).any()
    truth = system.simulate([[0.8, 0.0]], times)[0]
    assert np.abs(model.simulate([0.8, 0.0], times).paths.mean(0) - truth).max() < 0.08


def test_state_dependent_diffusion_is_learned_only_where_there_is_one():
    system, x = CoxIngersollRoss(), np.array([0.4, 1.0, 2.0])
    X = system.sample(4, 1000, dt=0.05, noise=0.02, random_state=0)
    model = GPSDERegressor().fit(X)
    mean, std = model.diffusion(x, return_std=True)
    assert_allclose(mean, system.diffusion(x), rtol=0.2)
    assert (0.01 * mean < std).all() and (std < 0.2 * mean).all()
    assert (
        np.ptp(GPSDERegressor(diffusion_lengthscale=np.inf, method="evidence").fit(X).diffusion(x))
        == 0
    )
    steady = DoubleWell().sample(4, 500, noise=0.02, random_state=0)
    assert GPSDERegressor().fit(steady).diffusion_lengthscale_ == np.inf


@pytest.mark.parametrize("kind", ["auto", "full", "diag", "scalar"])
def test_diffusion_types(kind):
    rng, root = np.random.default_rng(0), np.array([[1.0, 0.0], [0.9, 1.2]])
    X = simulate(lambda x, t, u: -x, np.zeros((4, 2)), 600, 0.1, 1.0, rng) @ root.T
    model = GPSDERegressor(dt=0.1, diffusion_type=kind, method="evidence").fit(X)
    found, truth = model.diffusion([0.0, 0.0])[0], root @ root.T
    assert model.diffusion_type_ == kind.replace("auto", "full")
    if model.diffusion_type_ == "full":
        assert_allclose(found, truth, rtol=0.15)
    else:
        assert found[0, 1] == 0
        assert_allclose(np.diag(found), np.diag(truth), rtol=0.3)
    if kind == "scalar":
        assert np.ptp(np.diag(found) / np.vstack(X).var(0)) < 1e-9


def test_each_state_gets_its_own_lengthscale():
    def drift(x, t, u):
        return np.column_stack([2 * np.sin(3 * x[:, 0]) - x[:, 0], -x[:, 1]])

    rng = np.random.default_rng(0)
    states = simulate(drift, rng.standard_normal((20, 2)), 200, 0.05, 1.0, rng)
    model = GPSDERegressor(dt=0.05).fit(noisy(states, 0.02, rng))
    assert model.lengthscale_[0] < 1.2 and model.lengthscale_[1] > 2 * model.lengthscale_[0]
    x = np.vstack(states)
    assert relative_error(model.drift(x), drift(x, 0, None)) < 0.25


def test_given_settings_are_kept():
    model = GPSDERegressor([1.0, 2.5], n_inducing=17, time_lengthscale=3.0).fit(SMALL)
    assert_allclose(model.lengthscale_, [1.0, 2.5])
    assert model.time_lengthscale_ == pytest.approx(3.0)
    assert model.inducing_points_.shape == (17, 3) and model.inducing_values_.shape == (17, 2)


@pytest.mark.parametrize("lengthscale", [0.02, 0.15, 50.0, 1e6])
def test_any_lengthscale_fits(lengthscale):
    model, x = GPSDERegressor(lengthscale, method="evidence").fit(SMALL), np.vstack(SMALL)
    assert relative_error(model.drift(x), VanDerPol().drift(x)) < 0.35


@pytest.mark.parametrize("n_states", [5, 12])
def test_many_states_are_solved_one_output_at_a_time(n_states):
    def drift(x, t, u):
        return 1.5 * np.tanh(np.roll(x, 1, 1)) - np.roll(x, -1, 1) - x

    rng = np.random.default_rng(0)
    states = simulate(drift, rng.standard_normal((4, n_states)), 400, 0.1, 0.8, rng)
    model, x = GPSDERegressor(dt=0.1).fit(noisy(states, 0.1, rng)), np.vstack(states)
    assert relative_error(model.drift(x), drift(x, 0, None)) < 0.25


def test_rows_past_the_first_sample_still_count():
    system, errors = Pendulum(), []
    X = system.sample(120, 500, noise=0.1, random_state=0)
    for n_sequences in (8, 120):
        model, x = GPSDERegressor().fit(X[:n_sequences]), np.vstack(X[:8])
        errors.append(np.mean(model.drift(x, return_std=True)[1]))
        assert relative_error(model.drift(x), system.drift(x)) < 0.12 / np.sqrt(n_sequences) + 0.01
    assert errors[1] < errors[0] / 2


def sine_ring(x, t, u):
    return 1.5 * np.sin(np.roll(x, -1, 1)) - 0.4 * x


@pytest.mark.parametrize(("n_states", "bound"), [(1, 0.06), (3, 0.15)])
def test_long_stays_in_wells_do_not_hide_the_ways_between(n_states, bound):
    rng = np.random.default_rng(0)
    states = simulate(sine_ring, rng.normal(0, 2, (70, n_states)), 1000, 0.1, 0.5, rng)
    model = GPSDERegressor(dt=0.1).fit(noisy(states[:50], 0.1, rng))
    fresh = np.vstack(states[50:, :200])
    assert relative_error(model.drift(fresh), sine_ring(fresh, 0, None)) < bound


def test_too_few_iterations_warn():
    with pytest.warns(ConvergenceWarning, match="Raise max_iter") as caught:
        assert not GPSDERegressor(max_iter=1, method="evidence").fit(SMALL).converged_
    assert caught[0].filename == __file__


def test_blas_gets_its_threads_back():
    with threadpool_limits(2, user_api="blas"):
        before = threadpool_info()
        GPSDERegressor().fit(SMALL).forecast(3)
        assert threadpool_info() == before


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"lengthscale": -1}, "lengthscale must be a positive"),
        ({"lengthscale": [1, 2, 3]}, "3 entries, for 2 states"),
        ({"lengthscale": "long"}, "or 'auto'; got 'long'"),
        ({"time_lengthscale": 0}, "time_lengthscale must be"),
        ({"diffusion_lengthscale": np.nan}, "diffusion_lengthscale must be"),
        ({"n_inducing": 0}, "n_inducing"),
        ({"n_inducing": 10**6}, "the limit is"),
        ({"kernel": "cubic"}, "kernel must be one of"),
        ({"method": None}, "method must be one of"),
        ({"order": 3}, "order must be one of"),
        ({"diffusion_type": "banded"}, "diffusion_type must be one of"),
        ({"period": np.inf}, "period must be a positive finite"),
        ({"period": 1e-9}, "period"),
        ({"tol": 0}, "tol must be"),
        ({"kernel": "curl_free", "order": 2}, "needs order=1"),
    ],
)
def test_bad_parameters_are_named(parameters, message):
    with pytest.raises(ValueError, match=message):
        GPSDERegressor(**parameters).fit(SMALL)
