"""The banded smoother and filter against the dense Gaussian algebra of a linear system."""

from dataclasses import replace

import numpy as np
import pytest
from linear_model import linear_model
from numpy.testing import assert_allclose
from scipy.linalg import block_diag, expm, solve_continuous_lyapunov
from scipy.stats import multivariate_normal

from sksde._fitting.variances import Component, Residuals, VarianceScore
from sksde._inference.filtering import Filter
from sksde._inference.grid import Grid
from sksde._inference.links import diffusion_factors
from sksde._inference.smoothing import smooth
from sksde._inference.trajectory import Trajectory
from sksde._model.covariance import Covariance
from sksde._model.observation import Leading, Linear, Observation
from sksde._model.statespace import Events
from sksde._numerics.sequences import Sequences

TIMES = np.cumsum(np.random.default_rng(0).uniform(0.1, 0.6, 12))
VALUES = np.random.default_rng(1).standard_normal((12, 2))
VALUES[[3, 4, 8], [0, 1, 1]] = VALUES[6] = np.nan
SEEN = np.flatnonzero(~np.isnan(VALUES.ravel()))
PLAIN = {
    "matrix": np.array([[-0.5, 1.0], [-1.5, -0.2]]),
    "push": np.array([0.3, -0.1]),
    "q": np.array([[0.4, 0.1], [0.1, 0.2]]),
    "noise": np.diag([0.1, 0.05]),
    "readout": None,
    "times": TIMES,
    "controls": np.zeros((12, 0)),
    "doses": np.zeros((12, 1)),
}
CASES = {
    "plain": {},
    "controls": {"controls": np.repeat([[0.0], [2.0], [-1.0]], 4, axis=0)},
    "shared noise": {"noise": np.array([[0.1, 0.06], [0.06, 0.05]])},
    "readout": {"readout": np.array([[1.0, 0.5], [-0.3, 2.0]])},
    "doses": {"doses": np.array([[1.0], [0], [0], [2]] * 3)},
    "replicates": {
        "times": TIMES[[0, 1, 1, 2, 3, 3, 3, 4, 5, 6, 7, 7]],
        "doses": np.eye(12)[:, [1]],
    },
}
every_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


def smoothed(max_step=0.05, **case):
    c = PLAIN | case
    noise = Covariance(c["noise"], "full" if c["noise"][0, 1] else "diag")
    observation = Observation(Leading(2) if c["readout"] is None else Linear(c["readout"]), noise)
    events = Events.adding(np.array([[0.0, 1.0]]))
    model = linear_model(
        c["matrix"], c["q"], [1, 1], c["push"], observation=observation, events=events
    )
    model = replace(model, start=replace(model.start, flat=np.full(2, c["readout"] is None)))
    grid = Grid.of(Sequences.join([c["times"]], [VALUES], [c["controls"]], [c["doses"]]), max_step)
    return smooth(model, Trajectory(grid, grid.guess(np.zeros(2))))


def dense(**case):
    """The states' exact mean and covariance, and the later values' readout and covariance."""
    c = PLAIN | case
    flat = c["readout"] is None  # the first row then only sets the start
    means, covariance = ([VALUES[0]], c["noise"]) if flat else ([np.zeros(2)], np.eye(2))
    stationary = solve_continuous_lyapunov(c["matrix"], -c["q"])
    for k, gap in enumerate(np.diff(c["times"])):
        flow = expm(c["matrix"] * gap)
        rest = -np.linalg.solve(c["matrix"], c["push"] + c["controls"][k].sum())
        means.append(rest + flow @ (means[-1] + [0, c["doses"][k, 0]] - rest))
        cross = flow @ covariance[-2:]
        own = cross[:, -2:] @ flow.T + stationary - flow @ stationary @ flow.T
        covariance = np.block([[covariance, cross.T], [cross, own]])
    later = SEEN[2 * flat :]
    readout = block_diag(*[np.eye(2) if flat else c["readout"]] * 12)[later]
    total = readout @ covariance @ readout.T + block_diag(*[c["noise"]] * 12)[np.ix_(later, later)]
    return np.concatenate(means), covariance, readout, total, VALUES.ravel()[later]


def exact_log_likelihood(**case):
    mean, _, readout, total, values = dense(**case)
    return multivariate_normal(readout @ mean, total).logpdf(values)


def slope(name, change, **case):
    value = (PLAIN | case)[name]
    above, below = (
        exact_log_likelihood(**case | {name: value + s * change}) for s in (1e-5, -1e-5)
    )
    return (above - below) / 2e-5


@every_case
def test_posterior_of_the_states(case):
    mean, covariance, readout, total, values = dense(**case)
    gain, result = covariance @ readout.T @ np.linalg.inv(total), smoothed(**case)
    rows = result.grid.rows
    assert_allclose(result.mean[rows].ravel(), mean + gain @ (values - readout @ mean), atol=1e-4)
    variances = np.einsum("nii->ni", result.covariance[rows]).ravel()
    assert_allclose(variances, np.diag(covariance - gain @ readout @ covariance), rtol=1e-3)
    assert_allclose(Filter(result).mean[-1], result.mean[-1], atol=1e-4)


@every_case
def test_log_likelihood_by_the_smoother_and_by_the_filter(case):
    result, expected = smoothed(**case), exact_log_likelihood(**case)
    assert result.log_likelihood == pytest.approx(expected, rel=1e-4)
    assert Filter(result).log_densities.sum() == pytest.approx(expected, rel=1e-4)


def test_one_link_a_row_is_nearly_exact():
    assert smoothed(np.inf).log_likelihood == pytest.approx(exact_log_likelihood(), rel=2e-3)


def test_gradients_in_the_drift():
    result, direction = smoothed(0.02), np.array([[0.3, -1.0], [0.5, 0.8]])
    in_drift, in_jacobian = result.drift_score
    found = np.vdot(in_drift.T @ result.around + in_jacobian.sum(0), direction)
    assert found == pytest.approx(slope("matrix", direction), rel=1e-2)


@every_case
def test_gradients_in_the_covariances(case):
    result = smoothed(**case)
    factors = diffusion_factors(
        result.grid.steps, result.links.jacobian, np.tile(np.eye(2), (len(result.grid), 1, 1))
    )
    components = {
        "q": Component(Covariance(PLAIN["q"], "full"), factors),
        "noise": Component.noise(result),
    }
    residuals = Residuals.of(Filter(result), np.zeros((len(result.grid), 2, 1)))
    expected = [
        slope(name, np.outer(axis, axis), **case)
        for name, component in components.items()
        for axis in component.covariance.axes.T
    ]
    assert_allclose(
        VarianceScore.of(residuals, [*components.values()]).gradient, expected, rtol=2e-3
    )


@every_case
def test_whitened_shifts_give_the_fisher_information(case):
    result, (mean, _, readout, total, _) = smoothed(**case), dense(**case)
    effects = Filter(result).whiten(result.grid.steps[:, None, None] * np.eye(2))
    moved = [dense(**case | {"push": PLAIN["push"] + unit})[0] - mean for unit in np.eye(2)]
    design = readout @ np.transpose(moved)
    assert_allclose(effects.T @ effects, design.T @ np.linalg.solve(total, design), rtol=2e-3)
