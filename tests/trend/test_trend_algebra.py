"""One draw of the trend model, without heavy tails, against a dense Gaussian process."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.linalg import solve_continuous_lyapunov
from scipy.stats import multivariate_normal, norm
from scipy.stats import t as student
from trend_cases import noise, series

from sksde._fitting.trend.importance import Sampler
from sksde._fitting.trend.sharing import shared_start
from sksde._inference.trend.copula import log_copula, normal_scores
from sksde._inference.trend.filter_state import prior_filters
from sksde._inference.trend.filtering import Innovations
from sksde._model.trend.channels import POWERS, Channels
from sksde._model.trend.parts import Layout, draw_type
from sksde._numerics.sequences import Sequences
from sksde._prediction.trend import Trend

PERIOD, FREQUENCY, NOISE, FAST, SLOW = 7.3, 0.6, 0.3, 0.4, 0.05


def model_of(data):
    harmonics = np.zeros(2, int), np.array([1, 2])
    layout = Layout(0.0, 1.0, np.array([PERIOD]), *harmonics, np.zeros(1), np.ones(1))
    channels, draws = Channels.of(data.values), np.zeros((1, 1), draw_type(layout.n_states))
    pair = solve_continuous_lyapunov(np.diag([FAST, SLOW]), 0.5 * np.array([[1, -1], [-1, 1]]))
    draws["start"] = [0, *np.diag(pair), 0.7, 0.4, 0.4, 0.01, 2, 2, 0.5, 0.5, 1.5, 0.8]
    draws["diffusion"] = [0.1, 0, 0, 0, 0, 0, 0, 0.02, 0.02, 0.01, 0.01, 0, 0]
    draws["rates"], draws["coupling"] = [FAST, SLOW, 0.5, 0.1, 0.1], pair[0, 1]
    draws["frequency"], draws["noise"], draws["unit"] = FREQUENCY, NOISE, 1 / channels.width[0]
    draws["usual"], draws["discount"], draws["dof"] = 1, 1, 1e8
    start = prior_filters(channels, draws)
    start["squares"] = start["weight"] = 1e12  # the volatility is known
    return Trend(channels, layout, draws, np.zeros((1, 1)), start, np.eye(1), None)


def kernels(data):
    """Of the trend, the season, the controls and what passes."""
    t, u = data.times - data.times[0], data.controls[:, 0]
    lag, earlier = np.abs(t[:, None] - t), np.minimum(t[:, None], t)
    before = np.array([u[t < now][-1] if now else u[0] for now in t])
    # A second-order process with rates FAST and SLOW, whose velocity has this diffusion.
    variance = 0.5 * (FAST - SLOW) ** 2 / (2 * FAST * SLOW * (FAST + SLOW))
    smooth = variance * (FAST * np.exp(-SLOW * lag) - SLOW * np.exp(-FAST * lag)) / (FAST - SLOW)
    angle = 2 * np.pi * lag / PERIOD
    return (
        1e6 + 0.1 * earlier + smooth + 0.01 * np.outer(t, t),
        (2 + 0.02 * earlier) * np.cos(angle) + (0.5 + 0.01 * earlier) * np.cos(2 * angle),
        1.5 * np.outer(u, u) + 0.8 * np.outer(before, before),
        0.7 * np.exp(-0.5 * lag) + 0.4 * np.exp(-0.1 * lag) * np.cos(FREQUENCY * lag),
    )


def messy(n, seed):
    """Irregular times with replicates and a long gap, missing values, and a control."""
    rng = np.random.default_rng(seed)
    gaps = rng.exponential(size=n) * (rng.random(n) < 0.85)
    gaps[n // 2] = 60
    data = series(np.zeros(n), 5 + gaps.cumsum(), rng.normal(size=n))
    root = np.linalg.cholesky(sum(kernels(data)) - 1e6 + 1 + NOISE * np.eye(n))
    values = root @ rng.normal(size=n).clip(-3, 3)
    data.values[:, 0] = np.where(rng.random(n) < 0.8, values, np.nan)
    data.values[:2, 0] = np.nan, values[1]
    return data


def given_rows(data, known, kernel=None, extra=0):
    """The mean and covariance of the signal, or the mean of one part of it."""
    total, y = sum(kernels(data)) + extra, data.values[:, 0]
    known = known & ~np.isnan(y)
    cross = (total if kernel is None else kernel)[:, known]
    gain = np.linalg.solve(total[np.ix_(known, known)] + NOISE * np.eye(known.sum()), cross.T).T
    return gain @ y[known], total - gain @ cross.T


def split(data, n):
    return data.select(data.position < n), data.select(data.position >= n)


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.integers(6, 150), st.integers(0, 99))
def test_one_step_errors_and_densities(n, seed):
    data = messy(n, seed)
    model, seen = model_of(data), np.flatnonzero(~np.isnan(data.values[:, 0]))
    root = np.linalg.cholesky(sum(kernels(data))[np.ix_(seen, seen)] + NOISE * np.eye(len(seen)))
    scores = np.linalg.solve(root, data.values[seen, 0])
    residuals, log_densities = model.residuals(data)[:, 0], model.log_densities(data)
    assert_allclose(residuals[seen[1:]], scores[1:], atol=2e-3)
    assert np.isnan(np.delete(residuals, seen[1:])).all()
    assert not np.delete(log_densities, seen[1:]).any()

    y, channels = data.values[seen, 0], model.channels
    gross = student.pdf(y, 1, channels.median, 3 * channels.spread)
    expected = np.log(0.997 * norm.pdf(scores) / np.diag(root) + 0.003 * gross)
    assert_allclose(log_densities[seen[1:]], expected[1:], atol=5e-3)


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.integers(6, 150), st.integers(0, 99))
def test_smoothing_and_components(n, seed):
    data, everything = messy(n, seed), np.ones(n, bool)
    model, (mean, covariance) = model_of(data), given_rows(data, everything)
    smoothed, noisy = model.smooth(data), model.smooth(data, noisy=True)
    assert_allclose(smoothed.mean[:, 0], mean, atol=2e-3)
    assert_allclose(smoothed.std[:, 0] ** 2, np.diag(covariance), atol=2e-3)
    assert_allclose(noisy.std**2, smoothed.std**2 + NOISE)
    trend, (season,), controls, _ = model.components(data)
    for part, kernel in zip((trend, season, controls), kernels(data), strict=False):
        assert_allclose(part[:, 0], given_rows(data, everything, kernel)[0], atol=2e-3)


def assert_drawn_from(draws, mean, covariance):
    std = np.sqrt(np.diag(covariance))
    assert_allclose(draws.mean(0), mean, atol=3e-3)  # antithetic pairs make it exact
    assert_allclose((np.cov(draws.T) - covariance) / np.outer(std, std), 0, atol=0.06)


def test_forecasts_have_the_joint_law():
    data = messy(90, 1)
    model, (past, future) = model_of(data), split(data, 40)
    mean, covariance = given_rows(data, data.position < 40)
    paths, samples = model.sample(model.condition(past), future, 512 * 40, 0)
    assert_drawn_from(paths[..., 0], mean[40:], covariance[40:, 40:])
    assert_drawn_from(samples[..., 0], mean[40:], covariance[40:, 40:] + NOISE * np.eye(50))


def test_draws_given_the_data_have_the_joint_law():
    data = messy(80, 2)
    paths, samples = model_of(data).sample_given(*split(data, 70), 20_000, 0)
    mean, covariance = given_rows(data, data.position < 70)
    assert_drawn_from(paths[..., 0], mean, covariance)
    assert_drawn_from(samples[..., 0], mean, covariance + NOISE * np.eye(80))


def test_a_spike_is_a_missing_value_and_a_jump_a_free_step():
    data = messy(120, 3)
    model, seen = model_of(data), np.flatnonzero(~np.isnan(data.values[:, 0]))
    spike, jump = seen[20], seen[70]
    data.values[spike] = -999
    data.values[jump:] += 50
    weights = model.weights(data)
    assert np.flatnonzero(weights.values < 1).tolist() == [spike]
    assert np.flatnonzero(weights.steps < 1).tolist() == [jump]
    step = data.position >= jump
    mean, covariance = given_rows(data, data.position != spike, extra=1e6 * np.outer(step, step))
    assert_allclose(model.smooth(data).mean[:, 0], mean, atol=3e-3)
    assert_allclose(model.smooth(data).std[:, 0] ** 2, np.diag(covariance), atol=3e-3)


def test_sequences_pool_what_they_know_of_the_controls():
    parts = [messy(30, seed) for seed in range(3)]
    data = Sequences.join(*zip(*((p.times, p.values, p.controls) for p in parts), strict=True))
    model = model_of(data)
    model.draws["start"][..., 7:11], model.draws["diffusion"][..., 7:11] = 1e-9, 0  # no season
    model.start["covariance"] = prior_filters(model.channels, model.draws)["covariance"]
    model.start["squares"] *= 100  # so that nothing is a surprise
    ends = model.condition(data).filters
    model.draws["discount"] = 0.9
    start = shared_start(model.channels, model.layout, model.draws, ends)

    precision, shift = np.diag([1 / 1.5, 1 / 0.8]), np.zeros(2)
    for part in parts:
        t, u, seen = part.times, part.controls[:, 0], ~np.isnan(part.values[:, 0])
        design = np.c_[u, [u[t < now][-1] if now > t[0] else u[0] for now in t]][seen]
        trend, _, _, passing = kernels(part)
        rest = (trend + passing + NOISE * np.eye(30))[np.ix_(seen, seen)]
        precision += design.T @ np.linalg.solve(rest, design)
        shift += design.T @ np.linalg.solve(rest, part.values[seen, 0])
    assert_allclose(start["mean"][0, 0, -2:], np.linalg.solve(precision, shift), atol=1e-3)
    assert_allclose(start["covariance"][0, 0, -2:, -2:], np.linalg.inv(precision), atol=1e-4)


@pytest.mark.parametrize("power", POWERS)
def test_scales_have_their_inverse_and_derivative(power):
    channels = Channels.of(np.exp(noise((50, 1))))
    values = np.array([[-3, 0, 1e-3, 0.5, 4, 9]], float)
    z, log_slope = channels.warp(values, power)
    assert_allclose(channels.unwarp(z, power, 9), values, atol=1e-9)
    slope = (channels.warp(values + 1e-7, power)[0] - z) / 1e-7
    assert_allclose(np.exp(log_slope), slope, rtol=1e-4)


def test_the_copula_is_a_ratio_of_normal_densities():
    correlation = np.array([[1, 0.6, -0.2], [0.6, 1, 0.1], [-0.2, 0.1, 1]])
    scores = np.where(noise((3, 30), 1) < 0.5, noise((3, 30)), np.nan)
    for row, added in zip(scores.T, log_copula(scores, correlation), strict=True):
        seen = ~np.isnan(row)
        law = seen.any() and multivariate_normal(cov=correlation[np.ix_(seen, seen)])
        expected = law.logpdf(row[seen]) - norm.logpdf(row[seen]).sum() if law else 0
        assert added == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("dof", [3, 8, 100])
def test_normal_scores_are_near_the_exact_ones(dof):
    scores = np.linspace(-6, 6, 25)
    exact = norm.ppf(student.cdf(scores * np.sqrt(dof / (dof - 2)), dof))
    found = normal_scores(Innovations(*[scores] * 6), np.array(dof))
    assert_allclose(found, exact, rtol=0.04, atol=1e-9)


def test_importance_sampling_finds_a_gaussian_evidence():
    centre, std, sampler = np.array([1.5, -1, 0, 0.5]), np.array([0.2, 0.3, 5, 1]), Sampler(1, 4)
    for _ in range(10):
        points = sampler.propose(100)
        sampler.add(points, norm.logpdf(points, centre, std).sum(2))
        sampler.adapt(1)
    evidence = np.log(np.exp(sampler.log_shares + sampler.log_likelihoods).sum())
    assert evidence == pytest.approx(norm.logpdf(centre, 0, np.hypot(1, std)).sum(), abs=0.3)
    assert_allclose(sampler.weights(1)[0] @ sampler.points[0], centre / (1 + std**2), atol=0.2)
