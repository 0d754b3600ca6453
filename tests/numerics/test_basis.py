import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.gaussian_process import kernels as reference
from truth import jacobian

from sksde._fitting.evidence.bases import initial_drift
from sksde._fitting.evidence.settings import KERNELS, Settings
from sksde._model.inputs import Inputs
from sksde._numerics.box import Box
from sksde._numerics.inducing import Recipe
from sksde._numerics.kernels import Matern, SquaredExponential

POOL = np.random.default_rng(0).standard_normal((3, 200))


@pytest.mark.parametrize(
    ("family", "expected"),
    [
        (SquaredExponential, reference.RBF([1.0, 2, 3])),
        (Matern, reference.Matern([1.0, 2, 3], nu=2.5)),
    ],
)
def test_whitened_features_reproduce_the_kernel(family, expected):
    columns, log_scales = np.arange(3), np.log([1.0, 2, 3])
    recipe = Recipe(family, columns, columns, log_scales, columns >= 0, limit=200)
    term = recipe.resolve(log_scales, POOL, 1e-3)
    white = term.whitening @ term(POOL)
    assert term.size < 200
    assert np.abs(white.T @ white - expected(POOL.T)).max() < 1e-3


@pytest.fixture(params=KERNELS)
def basis(request):
    settings = Settings(kernel=request.param, state_scales=np.array([1.0, 3.0]))
    process = initial_drift(settings, Inputs(2, 1, False, 0.0), 2, POOL)
    everything = type(process)(process.basis, process.weights, np.ones_like(process.variances))
    return everything.confined(Box(-np.ones((3, 1)), np.ones((3, 1)))).basis


def test_derivatives_agree_with_differences_inside_and_outside_the_box(basis):
    inputs = POOL[:, :30]
    features = basis.features(inputs)
    expected = jacobian(lambda x: basis.features(x.T).T, inputs.T)[..., :2].T
    assert_allclose(basis.gradient(inputs, features), expected, atol=1e-5)
    cotangent = np.random.default_rng(1).standard_normal(features.shape)
    pulled = basis.pull_back(inputs, features, cotangent)
    assert_allclose(pulled, (expected * cotangent).sum(1), atol=1e-4)


def test_expand_collect_and_design_are_one_linear_map(basis):
    rng, features = np.random.default_rng(2), basis.features(POOL[:, :5])
    cotangent = rng.standard_normal((2, len(features)))
    weights = rng.standard_normal(basis.collect(cotangent).shape)
    coefficients = basis.expand(weights)
    assert np.vdot(coefficients, cotangent) == pytest.approx(
        np.vdot(weights, basis.collect(cotangent))
    )
    design = basis.design(basis.whiten(features), np.tile(np.eye(2), (5, 1, 1)))
    assert_allclose(design @ weights.ravel(), (coefficients @ features).T, atol=1e-8)
