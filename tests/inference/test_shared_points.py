import numpy as np
import pytest
from numpy.testing import assert_allclose

from sksde import GPSDERegressor, ParametricSDERegressor
from sksde.datasets import CoxIngersollRoss

MODELS = [
    GPSDERegressor(order=1, diffusion_lengthscale=np.inf),
    GPSDERegressor(order=1, diffusion_lengthscale=1.0),
    ParametricSDERegressor(
        lambda t, x, theta: theta[0] * (1 - x),
        [1, 1],
        diffusion_function=lambda t, x, theta: theta[1] * np.sqrt(np.abs(x)),
    ),
]


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("n_points", [1, 5, 6])
def test_shared_points_and_increments_give_the_kicks_of_repeated_ones(model, n_points):
    rng = np.random.default_rng(0)
    model.fit(CoxIngersollRoss().sample(2, 150, random_state=0))
    field, shape = model._equation.model.draw(6, 0), (6, n_points, 1)
    x, increments = rng.normal(size=(1, n_points, 1)), rng.normal(size=(6, 1, 1))
    t, u = np.zeros(n_points), np.empty((n_points, 0))
    repeated = field.kick(x + np.zeros(shape), t, u, increments + np.zeros(shape))
    assert_allclose(np.broadcast_to(field.kick(x, t, u, increments), shape), repeated)
