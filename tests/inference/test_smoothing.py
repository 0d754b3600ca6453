"""The banded smoother and filter against the dense Gaussian algebra of a linear system."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import expm, solve_continuous_lyapunov
from scipy.stats import multivariate_normal

from sksde._inference.filtering import Filter
from sksde._inference.grid import Grid
from sksde._inference.smoothing import smooth
from sksde._numerics.sequences import Sequences

TIMES = np.cumsum(np.random.default_rng(0).uniform(0.1, 0.6, 12))
VALUES = np.random.default_rng(1).standard_normal((12, 2))
VALUES[[3, 4, 8], [0, 1, 1]] = VALUES[6] = np.nan
SEEN = ~np.isnan(VALUES.ravel())


@dataclass(frozen=True)
class Linear:
    matrix: np.ndarray
    push: np.ndarray
    q: np.ndarray
    noise: np.ndarray
    start_prior = np.zeros(2), np.ones(2)

    def linearise(self, x, t, u):
        return x @ self.matrix.T + self.push + u.sum(1)[:, None], np.tile(
            self.matrix, (len(x), 1, 1)
        )

    def step_covariance(self, x, t, u, h):
        return h[:, None, None] * self.q


MODEL = Linear(
    np.array([[-0.5, 1.0], [-1.5, -0.2]]),
    np.array([0.3, -0.1]),
    np.array([[0.4, 0.1], [0.1, 0.2]]),
    np.array([0.1, 0.05]),
)


def smoothed(model=MODEL, controls=None):
    data = Sequences.join([TIMES], [VALUES], controls and [controls[0]])
    return smooth(model, Grid.of(data, 0.02))


def dense(model=MODEL, controls=None):
    """Mean and covariance of all states given the first row, from exact transitions."""
    means, covariance = [VALUES[0]], np.diag(model.noise)
    stationary = solve_continuous_lyapunov(model.matrix, -model.q)
    for k, gap in enumerate(np.diff(TIMES)):
        flow, push = (
            expm(model.matrix * gap),
            model.push + (controls[k] if controls is not None else 0),
        )
        rest = -np.linalg.solve(model.matrix, push)
        means.append(rest + flow @ (means[-1] - rest))
        cross = flow @ covariance[-2:]
        own = cross[:, -2:] @ flow.T + stationary - flow @ stationary @ flow.T
        covariance = np.block([[covariance, cross.T], [cross, own]])
    later = np.flatnonzero(SEEN)[2:]
    observed = covariance[np.ix_(later, later)] + np.diag(np.tile(model.noise, 12)[later])
    return np.concatenate(means), covariance, later, observed


def exact_log_likelihood(model=MODEL, controls=None):
    mean, _, later, observed = dense(model, controls)
    return multivariate_normal(mean[later], observed).logpdf(VALUES.ravel()[later])


def test_posterior_of_the_states():
    mean, covariance, later, observed = dense()
    gain = covariance[:, later] @ np.linalg.inv(observed)
    result = smoothed()
    rows = result.grid.rows
    expected = mean + gain @ (VALUES.ravel() - mean)[later]
    assert_allclose(result.mean[rows].ravel(), expected, atol=1e-4)
    variances = np.einsum("nii->ni", result.covariance[rows]).ravel()
    assert_allclose(variances, np.diag(covariance - gain @ covariance[later]), rtol=1e-3)


@pytest.mark.parametrize("controls", [None, np.repeat([[0.0], [2.0], [-1.0]], 4, axis=0)])
def test_log_likelihood_by_the_smoother_and_by_the_filter(controls):
    result = smoothed(controls=None if controls is None else [controls])
    expected = exact_log_likelihood(controls=controls)
    assert result.log_likelihood == pytest.approx(expected, rel=1e-4)
    assert Filter(result).log_densities.sum() == pytest.approx(expected, rel=1e-4)


def test_the_last_filtered_state_is_the_last_smoothed_one():
    result = smoothed()
    assert_allclose(Filter(result).mean[-1], result.mean[-1], atol=1e-8)


def test_gradients_agree_with_differences_of_the_exact_likelihood():
    result, direction = smoothed(), np.array([[0.3, -1.0], [0.5, 0.8]])

    def slope(name, change):
        ends = [replace(MODEL, **{name: getattr(MODEL, name) + s * change}) for s in (1e-5, -1e-5)]
        return (exact_log_likelihood(ends[0]) - exact_log_likelihood(ends[1])) / 2e-5

    for in_drift, in_jacobian in (result.drift_gradient, result.drift_score):
        found = np.vdot(in_drift.T @ result.around + in_jacobian.sum(0), direction)
        assert found == pytest.approx(slope("matrix", direction), rel=1e-2)
    excess = (
        np.einsum("ni,nj->nij", result.step_pull, result.step_pull) - result.step_pull_covariance
    )
    symmetric = direction + direction.T
    found = np.einsum("n,nij,ij", result.grid.steps, excess, symmetric) / 2
    assert found == pytest.approx(slope("q", symmetric), rel=2e-3)
    found = (result.data_pull**2 - result.data_pull_variance).sum() / 2
    assert found == pytest.approx(slope("noise", np.ones(2)), rel=2e-3)


def test_whitened_shifts_give_the_fisher_information():
    result, (mean, _, later, observed) = smoothed(), dense()
    effects = Filter(result).whiten(result.grid.steps[:, None, None] * np.eye(2))
    moved = [dense(replace(MODEL, push=MODEL.push + unit))[0] - mean for unit in np.eye(2)]
    design = np.transpose(moved)[later]
    assert_allclose(effects.T @ effects, design.T @ np.linalg.solve(observed, design), rtol=2e-3)
