import pickle

import numpy as np
import pytest
from autograd import grad
from numpy.testing import assert_allclose
from scipy.special import logsumexp
from scipy.stats import multivariate_normal, norm
from sklearn.exceptions import ConvergenceWarning

from sksde import GPODERegressor, GPSDERegressor
from sksde._fitting.evidence import Settings
from sksde._inference.grid import Grid
from sksde._numerics.sequences import Sequences
from sksde._published.map import posterior as posterior_module
from sksde._published.map.posterior import N_PATHS, Posterior
from sksde._published.map.start import initial_model
from sksde.datasets import VanDerPol

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.fixture
def tiny():
    rng = np.random.default_rng(0)
    times, values = 0.15 * np.arange(8), rng.normal(size=(8, 2))
    values[3, 0] = np.nan
    data = Sequences.join([times], [values])
    grid = Grid.of(data, 1.0)
    settings = Settings(n_inducing=4, lengthscale=np.array([1.0, 2.0]), time_lengthscale=0.7)
    model = initial_model(grid, grid.guess(np.zeros(2)), settings, rng)
    posterior = Posterior(model, data, values[:1])
    return data, posterior, 0.5 * rng.normal(size=4 * 3 + 2), posterior.draw_noise(rng)


def test_the_log_posterior_is_the_formula_of_the_paper(tiny):
    data, posterior, flat, noise = tiny
    points = posterior.model.drift.force.basis.kernels[0].kernel.centres

    def process(z, scales, white):
        def kernel(a):
            return np.exp(-0.5 * (((a[:, None] - z) / scales) ** 2).sum(-1))

        gram = kernel(z) + 1e-4 * np.eye(4)
        values = np.linalg.cholesky(gram) @ white.reshape(-1, 4).T
        prior = np.sum(multivariate_normal(cov=gram).logpdf(values.T))
        return lambda a: kernel(a) @ np.linalg.solve(gram, values), prior

    drift, drift_prior = process(points, [1, 2, 0.7], flat[:8])
    sigma, sigma_prior = process(points[:, :2], [1, 2], flat[8:12])
    x, total = np.tile(data.values[0], (N_PATHS, 1)), drift_prior + sigma_prior
    for i, (t, y) in enumerate(zip(data.times, data.values, strict=True)):
        total += logsumexp(np.nansum(norm.logpdf(y, x, np.exp(flat[12:])), 1), b=1 / N_PATHS)
        if i < 7:
            kick = sigma(x) * np.sqrt(0.15) * noise[i, :, 0]
            x = x + 0.15 * drift(np.c_[x, np.full(N_PATHS, t)]) + kick
    assert posterior(flat, noise) == pytest.approx(total, rel=1e-5)


def test_its_gradient_agrees_with_finite_differences(tiny):
    _, posterior, flat, noise = tiny
    slopes = [
        (posterior(flat + step, noise) - posterior(flat - step, noise)) / 0.01
        for step in 0.005 * np.eye(len(flat))
    ]
    assert_allclose(grad(posterior)(flat, noise), slopes, atol=0.02, rtol=0.01)


@pytest.mark.parametrize("kind", [GPSDERegressor, GPODERegressor])
@pytest.mark.parametrize("time_lengthscale", [np.inf, 20.0])
def test_each_of_the_four_models_learns_a_cycle(kind, time_lengthscale):
    data = VanDerPol(sigma=0.05).sample(4, 40, dt=0.15, noise=0.02, irregular=True, random_state=0)
    options = {"method": "map", "n_inducing": 20, "time_lengthscale": time_lengthscale}
    early, model = (kind(1.0, max_iter=n, random_state=0, **options).fit(data) for n in (1, 10))
    assert model.log_posterior_ > early.log_posterior_
    assert np.sqrt(np.mean((np.vstack(model.predict(data)) - np.vstack(data)) ** 2)) < 0.5

    points, timed = model.inducing_points_, np.isfinite(time_lengthscale)
    assert points.shape == (20, 2 + timed)
    where = points[:, :2], points[:, 2] if timed else None
    assert_allclose(model.inducing_values_, model.drift(*where))
    diffusion = model.diffusion(*where)
    assert_allclose(diffusion[:, 0, 1], 0)
    assert diffusion.any() == (kind is GPSDERegressor)
    assert np.isfinite([model.score(data), *model.log_likelihood(data)]).all()
    assert_allclose(pickle.loads(pickle.dumps(model)).predict(data[0]), model.predict(data[0]))


def test_a_fit_that_is_cut_short_says_so():
    with pytest.warns(ConvergenceWarning):
        GPODERegressor(method="map", max_iter=1).fit(VanDerPol().sample(2, 20, random_state=0))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kernel": "matern"}, "matern"),
        ({"order": 2}, "order=2"),
        ({"period": 2}, "period"),
        ({"diffusion_type": "full"}, "full"),
        ({"n_inducing": 41}, "there are 40"),
    ],
)
def test_what_the_paper_has_no_place_for_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        GPSDERegressor(method="map", **options).fit(VanDerPol().sample(2, 20, random_state=0))


def test_too_long_a_tape_is_refused(monkeypatch):
    monkeypatch.setattr(posterior_module, "MAX_TAPE", 1000)
    with pytest.raises(ValueError, match="shorter sequences"):
        GPSDERegressor(method="map").fit(VanDerPol().sample(2, 20, random_state=0))
