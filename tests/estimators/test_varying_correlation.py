"""A diffusion whose correlation depends on the state."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sksde import GPSDERegressor


def covariance(correlation):
    return np.eye(2) + np.multiply.outer(correlation, [[0, 1], [1, 0]])


def runs(correlation_at, seed, n_rows=400):
    rng, x, rows = np.random.default_rng(seed), np.zeros((10, 2)), []
    for step in range(5 * n_rows):
        rows += [x] * (step % 5 == 0)
        root = np.linalg.cholesky(covariance(correlation_at(x[:, 0])))
        x = 0.98 * x + np.sqrt(0.02) * (root @ rng.normal(size=(10, 2, 1)))[..., 0]
    return np.swapaxes(rows, 0, 1)


def fit(data, **options):
    return GPSDERegressor(dt=0.1, order=1, random_state=0, **options).fit(data)


def test_a_correlation_that_changes_sign_is_learned_and_simulated():
    model = fit(runs(lambda x: 0.8 * np.tanh(2 * x), 0))
    x = np.array([[-1, 0], [0, 0], [1, 0.0]])
    assert model.diffusion_type_ == "full"
    assert_allclose(model.diffusion(x), covariance(0.8 * np.tanh(2 * x[:, 0])), atol=0.2)
    for start, expected in zip(x, model.diffusion(x), strict=True):
        ends = model.simulate(start, [0, 0.01], 4000).paths[:, 1]
        assert_allclose(np.cov(ends.T) / 0.01, expected, atol=0.1)


@pytest.mark.parametrize("options", [{"diffusion_type": "diag"}, {"diffusion_lengthscale": np.inf}])
def test_it_can_be_ruled_out(options):
    model = fit(runs(lambda x: 0.8 * np.tanh(2 * x), 0, 150), **options)
    assert np.ptp(model.diffusion([[-1, 0], [1, 0]])[:, 0, 1]) == 0


def test_a_constant_correlation_stays_constant_and_has_an_honest_error():
    errors = []
    for seed in range(8):
        model = fit(runs(lambda x: 0.3 + 0 * x, seed, 100))
        mean, std = model.diffusion([[-1, 0], [1, 0]], return_std=True)
        assert mean[0, 0, 1] == mean[1, 0, 1]
        errors.append((mean[0, 0, 1] - 0.3) / std[0, 0, 1])
    assert 0.5 < np.sqrt(np.mean(np.square(errors))) < 1.8
