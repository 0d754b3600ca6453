"""Observation models, starts and events, against closed forms that SciPy maximises."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from joblib import parallel_config
from numpy.testing import assert_allclose
from scipy import stats
from scipy.optimize import brentq, minimize
from sklearn.base import clone
from truth import reverting

from sksde import ParametricSDERegressor

TIMES = np.arange(0, 10, 0.25)
CURVE = 200 * np.exp(-0.4 * TIMES)


def decay(t, x, rate, first):
    return -rate * x


def decay_model(**options):
    shared = {"bounds": (0, None), "diffusion_type": "none", "random_state": 0}
    shared["initial_state"] = lambda first: [first]
    return ParametricSDERegressor(decay, {"rate": 1, "first": 100}, **shared | options)


def maximum(log_likelihood, start):
    """Over positive parameters."""
    options = {"xatol": 1e-6, "fatol": 1e-8, "maxiter": 5000}
    found = minimize(
        lambda logs: -np.sum(log_likelihood(*np.exp(logs))),
        np.log(start),
        method="Nelder-Mead",
        options=options,
    )
    return np.exp(found.x), -found.fun


FAMILIES = {
    "gaussian": (lambda mean, noise: stats.norm(mean, noise), 3),
    "lognormal": (lambda mean, noise: stats.lognorm(noise, scale=mean), 0.2),
    "negative_binomial": (
        lambda mean, noise: stats.nbinom(noise**-2, 1 / (1 + mean * noise**2)),
        0.3,
    ),
    "poisson": (lambda mean: stats.poisson(mean),),
}


def log_density(distribution, y):
    return getattr(distribution, "logpmf" if y.dtype.kind == "i" else "logpdf")(y)


@pytest.mark.parametrize("name", FAMILIES)
def test_each_family_reaches_the_maximum_of_its_own_likelihood(name):
    family, *noise = FAMILIES[name]
    y = family(CURVE, *noise).rvs(random_state=np.random.default_rng(0))
    best, top = maximum(
        lambda rate, first, *own: log_density(family(first * np.exp(-rate * TIMES), *own), y),
        [0.4, 200, *noise],
    )
    model = decay_model(likelihood=name).fit(X := pd.Series(y, TIMES))
    assert_allclose(model.theta_, best[:2], rtol=2e-3)
    assert_allclose(model.noise_, best[2:] if noise else 0, rtol=0.02, atol=1e-5)
    assert_allclose([model.log_likelihood_, model.log_likelihood(X).sum()], top, atol=0.02)
    assert_allclose(model.aic_, 2 * len(best) - 2 * top, atol=0.04)
    assert_allclose(model.bic_, np.log(len(y)) * len(best) - 2 * top, atol=0.04)
    assert 0.7 < model.residuals(X).std() < 1.3

    samples = model.simulate([200], [0, 2], 2000).samples[:, 1, 0]
    truth = family(200 * np.exp(-2 * best[0]), *best[2:])
    assert_allclose([samples.mean(), samples.std()], [truth.mean(), truth.std()], rtol=0.15)
    assert (samples % 1 == 0).all() == (y.dtype.kind == "i")


def test_student_t_shrugs_off_gross_errors():
    y = CURVE + np.random.default_rng(0).normal(0, 1, len(TIMES))
    y[[3, 11, 20]] += 60
    robust, plain = (
        decay_model(likelihood=name).fit(pd.Series(y, TIMES)) for name in ("student_t", "gaussian")
    )
    assert_allclose(robust.theta_, [0.4, 200], rtol=0.01)
    assert abs(plain.theta_[0] / 0.4 - 1) > 0.05 and robust.aic_ < plain.aic_ - 50


@pytest.mark.parametrize("name", ["gaussian", "lognormal"])
def test_censoring_is_the_tobit_likelihood(name):
    (family, noise), low, high = FAMILIES[name], 15, 150
    y = family(CURVE, noise).rvs(random_state=np.random.default_rng(1)).clip(low, high)

    def tobit(rate, first, noise):
        own = family(first * np.exp(-rate * TIMES), noise)
        return np.select([y == low, y == high], [own.logcdf(y), own.logsf(y)], own.logpdf(y))

    best, top = maximum(tobit, [0.4, 200, noise])
    model = decay_model(likelihood=name, censoring={"level": (low, high)})
    model.fit(pd.Series(y, TIMES, name="level"))
    assert_allclose([*model.theta_, *model.noise_], best, rtol=0.01)
    assert_allclose(model.log_likelihood_, top, atol=0.02)
    forecast = model.forecast(4)
    assert forecast.samples.min() == low and forecast.paths.max() < low


def test_a_diffusion_to_near_zero_does_not_upset_a_logarithm():
    y = np.exp(5 - 0.8 * TIMES + np.random.default_rng(0).normal(0, 0.2, len(TIMES)))
    X = pd.Series(y.clip(2), TIMES, name="level")
    options = {"likelihood": "lognormal", "censoring": {"level": (2, None)}}
    ordinary, model = (decay_model(diffusion_type=k, **options).fit(X) for k in ("none", "diag"))
    assert (np.abs(model.theta_ - [0.8, np.exp(5)]) < 2 * model.theta_std_).all()
    assert model.log_likelihood_ > ordinary.log_likelihood_ - 0.1
    rate, first = ordinary.theta_
    assert_allclose(ordinary.smooth(X), first * np.exp(-rate * TIMES), rtol=0.01)
    assert model.smooth(X).iloc[-1] < 1


def test_each_column_has_its_own_function_and_family():
    rng = np.random.default_rng(2)
    counts, glow = rng.poisson(CURVE), np.sqrt(CURVE) + rng.normal(0, 0.3, len(TIMES))

    def joint(rate, first, noise):
        x = first * np.exp(-rate * TIMES)
        return stats.poisson.logpmf(counts, x) + stats.norm.logpdf(glow, np.sqrt(x), noise)

    best, top = maximum(joint, [0.4, 200, 0.3])
    model = decay_model(
        states=["atoms"],
        observation_function=lambda t, x: [np.sqrt(x[0]), x[0]],
        likelihood={"counts": "poisson", "glow": "gaussian"},
    ).fit(X := pd.DataFrame({"glow": glow, "counts": counts}, TIMES))
    assert_allclose([*model.theta_, model.noise_[0]], best, rtol=5e-3)
    assert_allclose(model.log_likelihood_, top, atol=0.02)
    assert_allclose(model.smooth(X, states=True)["atoms"], best[1] * np.exp(-best[0] * TIMES), 5e-3)


@pytest.mark.parametrize("readout", [None, lambda t, x: x / 1000], ids=["shown", "function"])
@pytest.mark.parametrize("name", ["gaussian", "lognormal", "poisson"])
def test_with_an_unknown_start_the_likelihood_is_that_of_the_later_rows(name, readout):
    family, *noise = FAMILIES[name]
    X = pd.Series(family(CURVE, *noise).rvs(random_state=np.random.default_rng(0)), TIMES)
    model = ParametricSDERegressor(lambda t, x, k: -k * x, [1], likelihood=name)
    model.set_params(diffusion_type="none", observation_function=readout).fit(X)
    y, starts = X.to_numpy(), np.linspace(100, 400, 3000)[:, None]
    means = starts * np.exp(-model.theta_ * TIMES)
    each = np.exp(log_density(family(means, *model.noise_[: len(noise)]), y))
    assert_allclose(model.log_likelihood_, np.log(each.prod(1).sum() / each[:, 0].sum()), atol=0.1)


def test_an_accumulator_holds_what_came_since_the_last_row():
    """A row of NaN is a report that was lost, so it clears the accumulator too."""
    t = np.r_[0, np.cumsum(np.random.default_rng(0).uniform(0.2, 1, 14))]

    def decays(rate, t):
        return -np.diff(5000 * np.exp(-rate * t))

    y = np.r_[np.nan, np.random.default_rng(1).poisson(decays(0.3, t))]
    y[6] = np.nan
    seen = ~np.isnan(y[1:])
    (rate,), _ = maximum(lambda k: stats.poisson.logpmf(y[1:][seen], decays(k, t)[seen]), [0.3])
    model = ParametricSDERegressor(
        lambda t, x, rate: [-rate * x[0], rate * x[0]],
        [1],
        states=["atoms", "clicks"],
        initial_state=[5000, 0],
        accumulators=["clicks"],
        likelihood="poisson",
        diffusion_type="none",
        random_state=0,
    ).fit(pd.Series(y, t, name="clicks"))
    assert_allclose(model.theta_, rate, rtol=1e-3)
    future = t[-1] + np.array([0, 1, 1.5, 4])
    assert_allclose(model.forecast(future[1:]).paths.mean(0)[:, 0], decays(rate, future), rtol=0.01)


def test_an_exposure_is_the_mean_over_a_frame():
    frames = reverting(0.5 / 50, 50 * 1500).reshape(-1, 50).mean(1)
    model = ParametricSDERegressor(
        lambda t, x, rate: [-rate * x[0], x[0]],
        {"rate": 1, "sigma": 2},
        diffusion_function=lambda t, x, sigma: [sigma, 0],
        states=["position", "exposure"],
        accumulators=["exposure"],
        observation_function=lambda t, x: x[1],
        bounds=(0, None),
        noise=0.02,
    ).fit(frames + np.random.default_rng(1).normal(0, 0.02, len(frames)))
    assert (np.abs(model.theta_ - [0.5, 1]) < 2.5 * model.theta_std_).all()
    assert (model.theta_std_ < 0.05).all()


def test_no_function_is_called_outside_the_state_bounds():
    def draining(t, x, rate):
        return -rate * np.sqrt(seen.append(np.min(x)) or x)

    seen, t = [], np.arange(0, 12, 0.25)
    y = (2 - 0.25 * t).clip(0) ** 2 + np.random.default_rng(0).normal(0, 0.05, len(t))
    model = ParametricSDERegressor(draining, [1], state_bounds=(0, None), random_state=0)
    assert_allclose(model.fit(pd.Series(y, t)).theta_, 0.5, rtol=0.05)
    assert model.forecast(20).paths.min() > -1e-12 and min(seen) >= 0 > y.min()


DOSES = {0.0: 4.0, 6.0: 2.0, 12.0: 3.0}


def blood(t, doses, absorption=1.5, elimination=0.2):
    """Bateman's function, for each dose."""
    since = (np.asarray(t, float)[:, None] - list(doses)).clip(0)
    each = np.exp(-elimination * since) - np.exp(-absorption * since)
    return each @ list(doses.values()) * absorption / (absorption - elimination)


def oral(t, x, absorption, elimination):
    return [-absorption * x[0], absorption * x[0] - elimination * x[1]]


def oral_model(**options):
    shared = {"states": ["gut", "blood"], "initial_state": [0, 0], "events": {"dose": "gut"}}
    shared |= {"bounds": (0, None), "diffusion_type": "none", "likelihood": "gaussian"}
    return ParametricSDERegressor(oral, [1, 0.1], random_state=0, **shared | options)


@pytest.fixture(scope="module")
def patient():
    t = np.arange(0, 20.0)
    y = blood(t, DOSES) + np.random.default_rng(0).normal(0, 0.02, len(t))
    return pd.DataFrame({"blood": y, "dose": pd.Series(DOSES)}, t)


@pytest.fixture(scope="module")
def dosed(patient):
    return oral_model().fit(patient)


def test_doses_add_up(patient, dosed):
    best, _ = maximum(
        lambda *rates: -1e3 * (blood(patient.index, DOSES, *rates) - patient.blood) ** 2, [1, 0.1]
    )
    assert_allclose(dosed.theta_, best, rtol=1e-3)
    # A row is observed before its dose.
    gut = dosed.smooth(patient, states=True)["gut"]
    assert_allclose(gut[[0, 6, 7]], [0, 0, 2 * np.exp(-best[0])], atol=2e-3)


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.dictionaries(st.integers(77, 120).map(lambda k: k / 4), st.floats(0.1, 9), min_size=1))
def test_a_dosing_plan_adds_to_the_past_doses(dosed, plan):
    t, options = np.arange(20, 32.0), {"n_samples": 20, "events": {"dose": plan}}
    expected = blood(t, DOSES | plan, *dosed.theta_)
    assert_allclose(dosed.forecast(t, **options).paths.mean(0)[:, 0], expected, 0.01, 0.01)
    alone = dosed.simulate([0, 0], np.r_[19, t], **options).paths.mean(0)[1:, 0]
    assert_allclose(alone, blood(t, plan, *dosed.theta_), 0.01, 0.01)


@pytest.mark.parametrize(
    "start",
    [{"gut": 0}, [0, None], lambda: {"blood": 0, "gut": 0}, pd.Series({"blood": 0, "gut": 0})],
    ids=["dict", "None", "function", "Series"],
)
def test_spellings_of_a_start(patient, dosed, start):
    assert_allclose(oral_model(initial_state=start).fit(patient).theta_, dosed.theta_, rtol=0.01)


def test_the_unit_of_a_dose_does_not_matter(patient, dosed):
    model = oral_model(observation_function=lambda t, x: 1e-6 * x[1])
    model.fit(patient * [1, 1e6])
    assert_allclose([model.theta_, model.theta_std_], [dosed.theta_, dosed.theta_std_], rtol=5e-3)


def test_profile_intervals_are_where_the_likelihood_ratio_test_rejects():
    t = np.arange(0, 10.0)
    y = np.random.default_rng(3).poisson(6 * np.exp(-0.5 * t))
    model = decay_model(likelihood="poisson").fit(pd.Series(y, t))

    def profile(rate):
        shape = np.exp(-rate * t)
        return stats.poisson.logpmf(y, shape * y.sum() / shape.sum()).sum()

    def excess(rate):
        return 2 * (profile(model.theta_[0]) - profile(rate)) - stats.chi2.ppf(0.9, 1)

    ends = [brentq(excess, model.theta_[0], far) for far in (1e-3, 10)]
    table = model.summary(0.9, method="profile")
    assert_allclose(table.loc["rate", ["lower", "upper"]], ends, rtol=0.01)
    assert np.abs(model.confidence_intervals(0.9)[0] / ends - 1).max() > 0.04
    assert f"{model.aic_:.1f}" in repr(table) and table.attrs["bic"] == model.bic_
    with parallel_config("threading"):
        spread = model.set_params(n_jobs=2).confidence_intervals(0.9, method="profile")
    assert_allclose(spread, table[["lower", "upper"]])


def test_a_rate_too_fast_for_the_samples_may_be_infinite_but_not_zero():
    t = np.array([0, 4, 6, 8, 12, 16, 20, 24.0])
    y = blood(t, {0.0: 4.0}, 20) + np.random.default_rng(0).normal(0, 0.05, len(t))
    model = oral_model().fit(pd.DataFrame({"blood": y, "dose": np.where(t, np.nan, 4)}, t))
    paths = model.forecast([26.0, 30.0], events={"dose": {24: 4}}).paths[..., 0]
    assert np.abs(paths / blood([26, 30], {0: 4, 24: 4}, 20) - 1).max() < 0.15
    (slowest, fastest), elimination = model.confidence_intervals(method="profile")
    assert 0.5 < slowest < 20 and fastest == np.inf
    assert elimination[0] < 0.2 < elimination[1] < 0.25


@pytest.mark.parametrize(
    "options, message",
    [
        ({"states": ["gut", "plasma"]}, "Column 'blood' is not one of the states"),
        ({"states": ["blood", "blood"]}, "states has 'blood' twice"),
        ({"states": ["gut", "blood", "fat"], "initial_state": None}, "one value per state"),
        ({"events": {"dose": "liver"}}, "events names 'liver'"),
        ({"events": {"pill": "gut"}}, "'pill'"),
        ({"accumulators": ["urine"]}, "accumulators names 'urine'"),
        ({"initial_state": {"liver": 0}}, "initial_state names 'liver'"),
        ({"initial_state": [0, 0, 0]}, "initial_state needs a value, or None, for each"),
        ({"initial_state": [0, np.inf]}, "initial_state must give one or more finite"),
        ({"initial_state": [-1, 0], "state_bounds": (0, None)}, "'gut' at -1, outside"),
        ({"state_bounds": {"liver": (0, 1)}}, "state_bounds names 'liver'"),
        ({"state_bounds": (1, 0)}, "state_bounds are .* low < high"),
        ({"observation_function": lambda t, x: x}, "one value per column of the data"),
        ({"observation_function": lambda t, x: x[2]}, "observation_function.* IndexError"),
        ({"likelihood": "binomial"}, "likelihood must be"),
        ({"likelihood": {"gut": "poisson"}}, "likelihood names 'gut'"),
        ({"likelihood": "poisson"}, "Column 'blood' has the value .* needs counts"),
        ({"censoring": {"blood": (2, 1)}}, "censoring needs .* low < high"),
        ({"censoring": {"urine": (0, 1)}}, "censoring names 'urine'"),
        ({"random_effects": ["volume"]}, "random_effects names 'volume'"),
        ({"random_effects": ["absorption"]}, "X has only one"),
    ],
)
def test_mistakes_are_named(patient, options, message):
    with pytest.raises(ValueError, match=message):
        oral_model(**options).fit(patient)


def test_mistakes_in_the_data_are_named(patient, dosed):
    with pytest.raises(ValueError, match="has the value -2, .* needs counts"):
        decay_model(likelihood="poisson").fit(np.array([9, 5, -2, 1, 0]))
    with pytest.raises(ValueError, match="has the value 0, .* detection limit"):
        decay_model(likelihood="lognormal").fit(np.array([9, 5, 2, 1, 0]))
    timeless = pd.concat([patient, pd.DataFrame({"blood": np.nan, "dose": 1.0}, [np.nan])])
    with pytest.raises(ValueError, match="time"):
        clone(dosed).fit(timeless)
