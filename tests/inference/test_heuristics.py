"""Each shortcut or safeguard of the evidence fit, on a case that fails without it."""

import numpy as np
import pytest
from numpy.random import default_rng
from truth import noisy, relative_error, reverting, simulate

from sksde import GPSDERegressor
from sksde._fitting.evidence import Settings
from sksde._fitting.evidence.ascent import Ascent
from sksde._fitting.evidence.coupling import coupled_weights
from sksde._fitting.evidence.start import first_estimate
from sksde._inference.grid import Grid
from sksde._numerics.sequences import Sequences


def kernel_alone(**parameters):
    return GPSDERegressor(method="evidence", terms=None, **parameters)


def with_common_kicks(own_share, n, rng):
    """Three states that each return at rate 1, seen every 0.1, and mostly kicked together."""
    kicks = reverting(0.1, (n, 4))
    return noisy(kicks[:, :1] + own_share * kicks[:, 1:], 0.01, rng)


def test_a_lengthscale_far_shorter_than_the_first_is_found():
    def drift(x, t=None, u=None):
        return 1.5 * np.sin(5 * x) - 0.3 * x

    rng = default_rng(0)
    X = noisy(simulate(drift, [[0.0]], 2000, 0.05, 1.0, rng)[0], 0.01, rng)
    grid = np.linspace(*np.quantile(X, [0.1, 0.9]), 60)[:, None]
    assert relative_error(kernel_alone(dt=0.05, order=1).fit(X).drift(grid), drift(grid)) < 0.6


def test_states_that_are_kicked_together_are_not_tied_by_the_drift():
    X = with_common_kicks(0.1, 400, default_rng(0))
    assert relative_error(kernel_alone(dt=0.1, order=1).fit(X).drift(X), -X) < 0.6


def test_weights_solved_output_by_output_come_near_the_joint_ones():
    X, settings = with_common_kicks(0.3, 300, default_rng(0)), Settings(terms=None)
    start = first_estimate(Grid.of(Sequences.join([0.1 * np.arange(300)], [X]), 1), settings, 1)
    joint, apart = (Ascent(start, settings, own, str).assess(start) for own in (True, False))
    force, gradient = apart.regression.process, apart.regression.quadratic.gradient
    before, after = (
        joint.regression.evidence - joint.regression.excess(weights)
        for weights in (force.weights, coupled_weights(force, gradient, apart.here.held, 1.0))
    )
    assert 0 <= after < before / 4


def test_a_velocity_is_found_under_noise_that_hides_it_from_row_to_row():
    X = noisy(np.sin(0.03 * np.arange(1500))[:, None], 1.0, default_rng(0))
    assert kernel_alone(dt=0.03).fit(X).order_ == 2


@pytest.mark.parametrize("seed", [1, 2])
def test_a_kernel_finds_three_controls_among_seven(seed):
    rng, x = default_rng(seed), np.zeros(800)
    u = rng.normal(size=(800, 7))
    for i in range(799):
        x[i + 1] = 0.7 * x[i] + np.tanh(u[i, :3].sum()) + 0.05 * rng.normal()
    model = kernel_alone(order=1, controls=list(range(1, 8))).fit(np.c_[x, u])
    assert model.diffusion(x[:1], controls=u[:1]).item() < 0.11**2


def test_a_kernel_among_many_states_grows_when_it_is_used():
    rng, x = default_rng(2), np.zeros((600, 13))
    for i in range(599):
        x[i + 1] = 0.9 * x[i] + 0.45 * rng.normal(size=13)
        x[i + 1, 0] = 0.7 * x[i, 0] + 0.5 * np.tanh(x[i, 1:4].sum()) + 0.05 * rng.normal()
    assert kernel_alone(order=1, n_factors=None).fit(x).n_inducing_ > 14
