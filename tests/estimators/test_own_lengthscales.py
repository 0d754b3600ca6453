"""Each state's drift gets its own lengthscales where the outputs bend in different ways."""

import numpy as np
import pytest

from sksde import GPSDERegressor
from sksde._fitting.evidence import fit
from sksde.datasets import VanDerPol


def ring(x):
    """Each state relaxes in a straight line, and is driven by a rough function of the next."""
    z = np.roll(x, -1, axis=-1)
    return -x + 3 * np.exp(-2 * z**2) * (1 + np.abs(z)) - 3 * np.exp(-4 * (z - 0.9) ** 2)


@pytest.fixture(scope="module")
def runs():
    rng = np.random.default_rng(3)
    path = [rng.normal(size=(10, 3))]
    for kick in 0.8 * np.sqrt(0.02) * rng.normal(size=(750, 10, 3)):
        path.append(path[-1] + 0.02 * ring(path[-1]) + kick)
    return np.swapaxes(path[::5], 0, 1) + 0.03 * rng.normal(size=(10, 151, 3))


def fitted(data, **options):
    return GPSDERegressor(dt=0.1, order=1, terms=None, random_state=0, **options).fit(data)


@pytest.fixture(scope="module")
def model(runs):
    return fitted(runs)


def test_each_output_is_rough_only_in_the_state_that_drives_it(model):
    scales = model.output_lengthscales_
    assert scales.argmin(1).tolist() == [1, 2, 0]
    assert (np.sort(scales)[:, 1] > 3 * scales.min(1)).all()
    np.testing.assert_array_equal(model.lengthscale_, scales.min(0))


def test_the_drift_is_closer_than_with_shared_lengthscales(model, runs, monkeypatch):
    monkeypatch.setattr(fit, "with_own_lengthscales", lambda ascent, climb: climb)
    x = runs.reshape(-1, 3)
    mean, std = model.drift(x, return_std=True)
    assert np.linalg.norm(mean - ring(x)) < 0.85 * np.linalg.norm(fitted(runs).drift(x) - ring(x))
    assert np.mean(np.abs(mean - ring(x)) < 2 * std) > 0.8


def test_forecasts_and_equations_work_with_a_kernel_for_each_output(model, runs):
    assert np.abs(model.forecast(50, runs[0]).samples).max() < 2 * np.abs(runs).max()
    assert model.inducing_points_.shape == (model.n_inducing_, 3)
    assert "kernel" in str(model.equations())


def test_a_constant_column_has_no_lengthscale(runs):
    scales = fitted(np.insert(runs, 1, 7.0, axis=2)).output_lengthscales_
    assert np.isinf(scales[1]).all() and np.isinf(scales[:, 1]).all()
    assert scales[[0, 2, 3]].argmin(1).tolist() == [2, 3, 0]


def test_a_given_lengthscale_holds_for_every_output(runs):
    np.testing.assert_allclose(fitted(runs[:3], lengthscale=0.7).output_lengthscales_, 0.7)


def test_a_polynomial_drift_shares_its_lengthscales():
    data = VanDerPol().sample(2, 200, noise=0.1, random_state=0)
    np.testing.assert_array_equal(*GPSDERegressor().fit(data).output_lengthscales_)
