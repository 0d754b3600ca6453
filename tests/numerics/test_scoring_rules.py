import numpy as np
from numpy.testing import assert_allclose
from scipy.integrate import quad
from scipy.stats import norm

from sksde._numerics.scoring_rules import crps, energy_score, marginal_crps, normal_crps

DRAWS = np.random.default_rng(0).normal(size=(9, 4, 3))
TRUTH = np.random.default_rng(1).normal(size=(4, 3))


def test_scores_equal_their_sums_over_pairs():
    errors, pairs = DRAWS - TRUTH, DRAWS[:, None] - DRAWS
    for rule, size in (crps, np.abs), (energy_score, lambda v: np.linalg.norm(v, axis=-1)):
        expected = size(errors).mean(0) - size(pairs).sum((0, 1)) / (2 * 9 * 8)
        assert_allclose(rule(DRAWS, TRUTH), expected)


def test_normal_crps_equals_its_integral():
    below = quad(lambda x: norm.cdf(x, 1, 2) ** 2, -np.inf, 0.3)[0]
    above = quad(lambda x: norm.sf(x, 1, 2) ** 2, 0.3, np.inf)[0]
    assert_allclose(normal_crps(1, 2, 0.3), below + above)


def test_marginal_crps_equals_the_crps_of_repeated_draws():
    population, truth = DRAWS.ravel(), 3 * TRUTH.ravel()
    assert_allclose(marginal_crps(population, truth), crps(population[:, None], truth))
