"""Subjects who differ, against linear mixed models in dense algebra and against R's nlme."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.optimize import minimize
from truth import reverting

from sksde import ParametricSDERegressor, split_sequences
from sksde.datasets import load_theophylline

AGES = np.arange(6.0)
DESIGN = np.c_[np.ones(len(AGES)), AGES]


def growth(t, x, slope, per_dose, if_male, u):
    return slope + per_dose * u[0] + if_male * u[1] + 0 * x


def child(heights, dose, sex, ages=AGES):
    return pd.DataFrame({"height": heights, "dose": dose, "sex": sex}, ages)


@pytest.fixture(scope="module")
def children():
    rng, found = np.random.default_rng(0), []
    for dose, male in zip(rng.uniform(0, 2, 16), np.arange(16) % 2, strict=True):
        line = rng.normal([50, 6 + dose + 2 * male], [3, 1])
        found.append(child(DESIGN @ line + rng.normal(0, 0.8, len(AGES)), dose, "FM"[male]))
    return found


@pytest.fixture(scope="module")
def grown(children):
    return ParametricSDERegressor(
        growth,
        {"birth": 40, "slope": 3, "per_dose": 0, "if_male": 0},
        initial_state=lambda birth: [birth],
        random_effects=["birth", "slope"],
        controls=["dose", "sex"],
        diffusion_type="none",
        likelihood="gaussian",
        random_state=0,
    ).fit(children)


class MixedModel:
    """Random intercepts and slopes, by generalised least squares."""

    def __init__(self, children):
        self.y = np.array([own.height for own in children])
        covariates = [(own.dose.iloc[0], own.sex.iloc[0] == "M") for own in children]
        self.designs = np.array([np.c_[DESIGN, np.outer(AGES, own)] for own in covariates])
        found = minimize(lambda logs: -self.at(np.exp(logs)), np.zeros(3))
        self.top = self.at(np.exp(found.x))

    def at(self, stds):
        self.stds, prior = stds, DESIGN * stds[:2] ** 2
        covariance = prior @ DESIGN.T + stds[2] ** 2 * np.eye(len(AGES))
        weighed = np.linalg.solve(covariance, self.designs)
        self.covariance = np.linalg.inv(np.einsum("nti,ntj->ij", self.designs, weighed))
        self.theta = self.covariance @ np.einsum("nti,nt->i", weighed, self.y)
        misses = self.y - self.designs @ self.theta
        self.effects = misses @ np.linalg.solve(covariance, prior)
        return stats.multivariate_normal(cov=covariance).logpdf(misses).sum()


@pytest.fixture(scope="module")
def exact(children):
    return MixedModel(children)


def test_a_linear_mixed_model_with_covariates_is_exact(grown, exact):
    errors = np.sqrt(np.diag(exact.covariance))
    assert_allclose(grown.theta_, exact.theta, atol=0.02 * errors.min())
    assert_allclose([*grown.random_effects_std_.values(), *grown.noise_], exact.stds, rtol=0.01)
    assert_allclose(grown.log_likelihood_, exact.top, atol=0.01)
    assert_allclose(grown.aic_, 2 * 7 - 2 * exact.top, atol=0.02)
    assert_allclose(grown.sequence_theta_[:, :2], exact.theta[:2] + exact.effects, atol=0.02)
    assert (grown.sequence_theta_[:, 2:] == grown.theta_[2:]).all()
    # They allow for the spreads being estimated from few subjects.
    assert (grown.theta_std_ > errors).all() and (grown.theta_std_ < 1.25 * errors).all()
    assert grown.summary()["effect_std"].tolist() == [*grown.random_effects_std_.values(), 0, 0]


def test_forecasts_for_a_known_subject_and_for_a_new_one(children, grown, exact):
    first = children[0]
    options = {"controls": [[first.dose.iloc[0], "F"]], "n_samples": 2000}
    known = grown.forecast([10.0], first, **options).paths.ravel()
    population = exact.theta @ [1, 10, 10 * first.dose.iloc[0], 0]
    assert_allclose(known.mean(), population + exact.effects[0] @ [1, 10], atol=0.15)
    unseen = first.iloc[:1].assign(height=np.nan)
    new = grown.forecast([10.0], unseen, **options).paths.ravel()
    spread = np.hypot(*exact.stds[:2] * [1, 10])
    assert_allclose(new.mean(), population, atol=0.1 * spread)
    assert spread < new.std() < 1.3 * spread and known.std() < spread / 4


def test_levels_of_their_own_do_not_hide_the_rate():
    """Each series is an Ornstein-Uhlenbeck process, whose likelihood is dense but exact."""
    y = reverting(0.5, (40, 15)).T + 2 * np.random.default_rng(1).normal(size=(15, 1))
    t = np.arange(40.0)
    y = y - y[:, :1] * np.exp(-0.5 * t)

    def log_likelihood(p):
        rate, level, (spread, sigma) = p[0], p[1], np.exp(p[2:])
        rise, (s, u) = 1 - np.exp(-rate * t[1:]), np.meshgrid(t[1:], t[1:])
        wander = (np.exp(-rate * abs(s - u)) - np.exp(-rate * (s + u))) * sigma**2 / (2 * rate)
        own = stats.multivariate_normal(level * rise, wander + spread**2 * np.outer(rise, rise))
        return own.logpdf(y[:, 1:]).sum()

    best = minimize(lambda p: -log_likelihood(p), [0.5, 0, 0.5, 0], method="Nelder-Mead").x
    model = ParametricSDERegressor(
        lambda t, x, rate, level: rate * (level - x),
        [1, 1],
        random_effects=["level"],
        initial_state=[0],
        noise=0,
        likelihood="gaussian",
    ).fit(list(y))
    assert_allclose(model.theta_, best[:2], atol=0.015)
    found = model.random_effects_std_["level"], np.sqrt(model.diffusion_.item())
    assert_allclose(found, np.exp(best[2:]), rtol=0.02)


def test_a_positive_parameter_is_log_normal():
    rng = np.random.default_rng(0)
    rates = 0.3 * np.exp(0.6 * rng.standard_normal(20))
    X = list(5 * np.exp(-np.outer(rates, AGES)) + rng.normal(0, 0.01, (20, len(AGES))))
    model = ParametricSDERegressor(
        lambda t, x, rate: -rate * x,
        [1],
        bounds=(0, None),
        random_effects=["rate"],
        diffusion_type="none",
    ).fit(X)
    assert_allclose(model.sequence_theta_[:, 0], rates, rtol=0.03)
    assert_allclose(model.theta_, stats.gmean(rates), rtol=0.01)
    assert_allclose(model.random_effects_std_["rate"], np.log(rates).std(), rtol=0.02)


def test_theophylline_agrees_with_nlme():
    """The figures are those that benchmarks/experiments.R prints with nlme 3.1.170."""
    table = load_theophylline().drop(columns="weight")
    model = ParametricSDERegressor(
        lambda t, x, ke, ka: [-ka * x[0], ka * x[0] - ke * x[1]],
        {"ke": 0.2, "ka": 1, "clearance": 0.1},
        bounds=(0, None),
        states=["gut", "blood"],
        initial_state=[0, 0],
        events={"dose": "gut"},
        observation_function=lambda t, x, ke, clearance: x[1] * ke / clearance,
        random_effects=["ka", "clearance"],
        diffusion_type="none",
        likelihood="gaussian",
    ).fit(split_sequences(table, by="subject", time="hours"))
    assert_allclose(np.log(model.theta_), [-2.455, 0.466, -3.227], atol=0.025)
    assert_allclose(model.theta_std_ / model.theta_, [0.052, 0.196, 0.059], rtol=0.2)
    found = [*model.random_effects_std_.values(), *model.noise_]
    assert_allclose(found, [0.644, 0.167, 0.709], rtol=0.05)
    assert_allclose(model.log_likelihood_, -177.02, atol=0.3)
