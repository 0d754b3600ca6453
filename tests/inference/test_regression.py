import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal

from sksde._fitting.evidence.bases import initial_drift
from sksde._fitting.evidence.regression import Quadratic, regress
from sksde._fitting.evidence.selection import averaged, select
from sksde._fitting.evidence.settings import Settings
from sksde._model.inputs import Inputs


def test_posterior_and_evidence_agree_with_function_space():
    rng = np.random.default_rng(0)
    inputs = rng.standard_normal((1, 40))
    process = initial_drift(Settings(), Inputs(1, 0, False, 0.0), 1, inputs)
    design = process.basis.whiten(process.basis.features(inputs))
    prior = design * process.variances @ design.T

    def fitted(y):
        target = (y @ design)[None]
        quadratic = Quadratic((design.T @ design)[None], target, target)
        result = regress(quadratic, process.basis, process.variances)
        exact = multivariate_normal(cov=prior + np.eye(40)).logpdf(y)
        return result.process, result.evidence - y @ y / 2 - exact

    y = np.sin(2 * inputs[0]) + rng.standard_normal(40)
    gain, (posterior, constant) = prior @ np.linalg.inv(prior + np.eye(40)), fitted(y)
    assert_allclose(posterior(inputs)[0], gain @ y, atol=1e-9)
    assert_allclose(posterior.covariance(inputs).ravel(), np.diag(gain), atol=1e-9)
    assert fitted(3 * y + 1)[1] == pytest.approx(constant)


@pytest.mark.parametrize("seed", range(5))
def test_selection_finds_the_subset_that_exhaustive_search_does(seed):
    rng = np.random.default_rng(seed)
    design = rng.standard_normal((200, 7)) + 1.5 * rng.standard_normal((200, 1))
    y = design[:, [1, 4]] @ [1.0, -0.8] + rng.standard_normal(200)

    def penalised(subset):
        return np.linalg.lstsq(design[:, subset], y, rcond=None)[1][0] + 12 * len(subset)

    subsets = (list(s) for k in range(1, 8) for s in itertools.combinations(range(7), k))
    variances = select(design.T @ design, y @ design, np.eye(7)[0], np.full(7, 4.0))
    assert list(np.flatnonzero(variances)) == min(subsets, key=penalised) == [1, 4]


def test_a_term_that_just_missed_is_let_in_by_part_and_nothing_else():
    information, z_scores, costs = 100 * np.eye(3), np.array([8.0, 2.6, 0.3]), np.full(3, 5.0)
    chosen = select(information, 10 * z_scores, np.zeros(3), costs)
    assert list(chosen > 0) == [True, False, False]
    variances = averaged(information, 10 * z_scores, chosen, costs)
    share = 100 * variances / (1 + 100 * variances)
    assert variances[0] == chosen[0] and 0.05 < share[1] < 0.5 and share[2] == 0
