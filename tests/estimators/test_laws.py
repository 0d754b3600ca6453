"""Named terms, cross terms, and what can be done with the equations that are found."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sympy
from sklearn.base import clone
from truth import noisy, relative_error, simulate

from sksde import GPODERegressor, GPSDERegressor


def runs(rates, starts, dt, columns, *, n=150, sigma=0.0, noise=0.02, seed=0):
    rng = np.random.default_rng(seed)
    drift = lambda x, t, u: np.transpose(rates(*x.T))  # noqa: E731
    states = noisy(simulate(drift, starts, n, dt, sigma, rng), noise, rng)
    return [pd.DataFrame(own, dt * np.arange(n), columns) for own in states]


def coefficients(equations, table="terms"):
    return getattr(equations, table).set_index(["state", "term"])["coefficient"].to_dict()


def swings(**options):
    def rates(x, v):
        return v, -3 * np.sin(1.5 * x) - 0.2 * v

    return runs(rates, [[2, 0], [-1.5, 1]], 0.1, ["x", "v"], **options)


@pytest.fixture(scope="module")
def pendulum():
    return GPODERegressor(random_state=0).fit(swings())


def test_a_sine_is_found_with_its_frequency(pendulum):
    equations = pendulum.equations()
    truth = {("x", "v"): 1, ("v", "v"): -0.2, ("v", "sin(a x)"): -3}
    assert coefficients(equations) == pytest.approx(truth, rel=0.03)
    value, error = equations.constants.loc["a"]
    assert abs(value - 1.5) < 3 * error < 0.03
    assert equations.kernel_share.max() < 1e-3
    assert equations.diffusion.empty
    assert "sin(a x) + kernel (0.0%), a = 1." in str(equations)


def test_terms_can_be_turned_off():
    terms = GPODERegressor(terms=None).fit(swings()).equations().terms["term"]
    assert not terms.str.contains("sin").any()


def test_a_named_term_does_not_depend_on_units_or_zeros(pendulum):
    moved = [own.assign(x=100 * own["x"] + 40)[["v", "x"]] for own in swings()]
    model, x = GPODERegressor().fit(moved), np.array([[1.0, 0.5], [-1.5, 0.0]])
    drift = model.drift(x[:, ::-1] * [1, 100] + [0, 40])[:, ::-1] / [100, 1]
    assert drift == pytest.approx(pendulum.drift(x), abs=1e-3)
    constants = model.equations().constants["value"].to_dict()
    assert constants == pytest.approx({"a": 0.015, "p": -0.6}, rel=0.02)


@pytest.mark.parametrize(
    ("rates", "starts", "dt", "truth", "constants"),
    [
        (
            lambda x: [-3 * x / (1.5 + x)],
            [[12], [6], [2]],
            0.05,
            {"x/(K + x)": -3},
            {"K": 1.5},
        ),
        (
            lambda x: [2 - 0.5 * np.exp(0.7 * x)],
            [[-6], [5], [4]],
            0.04,
            {"1": 2, "exp(a x)": -0.5},
            {"a": 0.7},
        ),
        (
            lambda x: [3 * x**4 / (16 + x**4) - 0.7 * x],
            [[2.0], [1.7], [7]],
            0.08,
            {"x": -0.7, "x^4/(K^4 + x^4)": 3},
            {"K": 2},
        ),
    ],
)
def test_saturations_and_exponentials(rates, starts, dt, truth, constants):
    equations = GPODERegressor().fit(runs(rates, starts, dt, ["x"], noise=0.003)).equations()
    assert coefficients(equations) == pytest.approx(
        {("x", k): v for k, v in truth.items()}, rel=0.05
    )
    assert equations.constants["value"].to_dict() == pytest.approx(constants, rel=0.05)


def test_a_saturation_times_another_state_has_honest_errors_and_stays_finite():
    def rates(x, y):
        eaten = x * y / (1 + x)
        return x * (1 - x / 4) - 1.5 * eaten, eaten - 0.45 * y

    data = runs(rates, [[3, 0.3], [0.5, 1]], 0.25, ["x", "y"], noise=0.01)
    model = GPODERegressor(random_state=0).fit(data)
    terms, constants = model.equations().terms, model.equations().constants
    assert list(terms["term"]) == ["x", "x^2", "y x/(K + x)", "y", "y x/(K2 + x)"]
    assert (abs(terms["coefficient"] - [1, -0.25, -1.5, -0.45, 1]) < 4 * terms["std_error"]).all()
    assert (abs(constants["value"] - 1) < 4 * constants["std_error"]).all()
    across_the_pole = np.column_stack([np.linspace(-3, 0, 3001), np.ones(3001)])
    assert np.abs(model.drift(across_the_pole)).max() < 50


def test_a_sine_is_found_in_a_path_that_only_the_diffusion_moves():
    def rates(x):
        return [-0.3 * x + 1.5 * np.sin(2 * x)]

    data = runs(rates, [[0], [1]], 0.1, ["x"], n=2500, sigma=1.2, noise=0.05)
    equations = GPSDERegressor().fit(data).equations()
    truth = {("x", "x"): -0.3, ("x", "sin(a x)"): 1.5}
    assert coefficients(equations) == pytest.approx(truth, rel=0.25)
    assert equations.constants["value"].item() == pytest.approx(2, rel=0.05)


def test_a_sine_of_many_turns_is_not_taken_for_diffusion():
    def rates(x, v):
        return v, 1.2 - 0.3 * v - 2 * np.sin(x)

    data = runs(rates, [[0, 3], [1, 5]], 0.08, ["x", "v"], n=100, noise=np.array([0.4, 0.02]))
    model, x = GPSDERegressor().fit(data), np.vstack(data)
    assert model.order_ == 1
    assert relative_error(model.drift(x)[:, 1], rates(*x.T)[1]) < 0.2


def test_rounding_is_not_taken_for_a_sine():
    data = runs(lambda x: [-x], [[0], [1]], 0.02, ["x"], n=2000, sigma=1.0, noise=0)
    terms = GPSDERegressor().fit([(3 * own).round() for own in data]).equations().terms
    assert not terms["term"].str.contains("sin|cos").any()


@pytest.mark.parametrize("seed", range(3))
def test_a_polynomial_gains_no_named_term(seed):
    def rates(x, v):
        return v, -2 * x + 0.3 * x**2 + 0.2 * x**3 - 0.2 * v

    data = runs(rates, [[2.2, 0], [-1, 1]], 0.1, ["x", "v"], seed=seed)
    terms = GPSDERegressor().fit(data).equations().terms
    assert list(terms["term"]) == ["v", "x", "v", "x^2", "x^3"]


def test_cross_terms_among_many_states():
    def rates(*x):
        return (np.roll(x, -1, 0) - np.roll(x, 2, 0)) * np.roll(x, 1, 0) - np.array(x) + 8

    names = list("abcdefgh")
    data = runs(rates, np.random.default_rng(0).normal(2, 3, (2, 8)), 0.04, names, noise=0.1)
    truth = {}
    for i, name in enumerate(names):
        truth |= {(name, "1"): 8, (name, name): -1}
        for other, sign in ((names[(i + 1) % 8], 1), (names[i - 2], -1)):
            truth[name, " ".join(sorted([other, names[i - 1]]))] = sign
    assert coefficients(GPSDERegressor().fit(data).equations()) == pytest.approx(truth, rel=0.1)


def test_the_users_own_terms_with_a_constant_and_an_odd_name():
    def rates(x, v):
        return v, -4 * x / np.sqrt(0.5 + x**2) - 0.3 * v * np.abs(v)

    data = runs(rates, [[4, 0], [-2, 3]], 0.1, ["x (m)", "v"], noise=0.01)
    spring = "`x (m)` / sqrt(L + `x (m)`**2)", {"L": 2}
    model = GPODERegressor(terms=["v * abs(v)", "cos(v)", spring]).fit(data)
    truth = {("x (m)", "v"): 1, ("v", "v abs(v)"): -0.3, ("v", "x (m)/sqrt(L + x (m)^2)"): -4}
    assert coefficients(model.equations()) == pytest.approx(truth, rel=0.02)
    assert model.equations().constants.loc["L", "value"] == pytest.approx(0.5, rel=0.05)
    copy = pickle.loads(pickle.dumps(model))
    assert (copy.drift([[1, 2]]) == model.drift([[1, 2]])).all()


def test_a_term_of_a_hidden_velocity_and_a_root_near_zero():
    data = runs(lambda x, v: (v, -x - 0.3 * v * abs(v)), [[4, 0], [0, 3]], 0.1, ["x", "v"])
    model = GPODERegressor(order=2, terms=["x' * abs(x')"]).fit([own[["x"]] for own in data])
    truth = {("x", "x"): -1, ("x", "x' abs(x')"): -0.3}
    assert coefficients(model.equations()) == pytest.approx(truth, rel=0.03)
    tank = runs(lambda h: [-0.5 * np.sqrt(h.clip(0))], [[4], [3]], 0.045, ["h"], noise=0.02)
    model = GPODERegressor(terms=["sqrt(h)"], random_state=0).fit(tank)
    assert coefficients(model.equations()) == pytest.approx({("h", "sqrt(h)"): -0.5}, rel=0.03)
    assert np.isfinite(model.forecast(100, tank[0]).samples).all()


@pytest.mark.parametrize(
    ("terms", "error", "message"),
    [
        ("x**2", TypeError, "list of formulas"),
        ([np.sin], TypeError, "A term is a formula"),
        ([("x / K", {"K": np.nan})], TypeError, "finite rough value"),
        (["spede**2"], ValueError, "'spede', which is not one of"),
        (["x +"], ValueError, "cannot be read"),
        (["erf(x)"], ValueError, "cannot be read"),
        (["max(x)"], ValueError, "cannot be read"),
        (["2 * pi"], ValueError, "none of the columns"),
        (["x'"], ValueError, "order=2"),
        ([("x", {"K": 1})], ValueError, "'K' must be in the term"),
        (["log(x - 100)"], ValueError, "NaN or infinite on most"),
    ],
)
def test_a_bad_term_is_named(terms, error, message):
    with pytest.raises(error, match=message):
        GPSDERegressor(terms=terms).fit(swings(n=20))


@pytest.fixture(scope="module")
def rates_of_interest():
    def sigma(x, t):
        return 0.5 * np.sqrt(x.clip(0))

    data = runs(lambda r: [1 - r], np.ones((6, 1)), 0.05, ["r"], n=800, sigma=sigma, noise=0.002)
    return data, GPSDERegressor(likelihood="gaussian").fit(data)


def test_the_diffusion_has_terms_too(rates_of_interest):
    equations = rates_of_interest[1].equations()
    (_, term, value, error), *others = equations.diffusion.to_numpy()
    assert term == "r" and not others and abs(value - 0.25) < 3 * error < 0.04
    assert equations.to_sympy(diffusion=True) == {"r": value * sympy.Symbol("r")}


def test_a_constant_diffusion_with_its_correlation():
    x = simulate(lambda x, t, u: -x, np.zeros((1, 2)), 4000, 0.1, 1.0, np.random.default_rng(0))[0]
    mixed = pd.DataFrame(x @ [[3, 0.8], [0, 0.6]], columns=["b", "a"])
    equations = GPSDERegressor(dt=0.1).fit(mixed).equations()
    truth = {("b", "1"): 9, ("a", "1"): 1}
    assert coefficients(equations, "diffusion") == pytest.approx(truth, rel=0.1)
    assert equations.correlation.loc["a", "b"] == pytest.approx(0.8, abs=0.04)
    assert "Corr(db, da) = 0." in str(equations)


def test_sympy_agrees_with_the_drift_and_names_stay_text():
    names = ["gamma", r"a_1 + $\b{"]
    data = [own.set_axis(names, axis=1) for own in swings()]
    model, x = GPODERegressor().fit(data), np.array([[1.0, -0.5], [-0.3, 2.0]])
    rates, symbols = model.equations().to_sympy(), list(map(sympy.Symbol, names))
    assert rates[names[1]].free_symbols == set(symbols)
    values = [[float(rates[n].subs(zip(symbols, at, strict=True))) for n in names] for at in x]
    assert np.array(values) == pytest.approx(model.drift(x), abs=0.03)
    latex = model.equations().to_latex()
    assert r"\dot{\text{a\_1 + \$\textbackslash{}b\{}} &= -0." in latex
    assert r"\, \text{gamma}\right)" in latex


def test_a_law_goes_into_the_parametric_estimator(pendulum):
    data = swings(seed=1)
    model = pickle.loads(pickle.dumps(clone(pendulum.to_parametric()))).fit(data)
    truth = {"x: v": 1, "v: v": -0.2, "v: sin(a x)": -3, "a": 1.5}
    assert model.summary()["estimate"].to_dict() == pytest.approx(truth, rel=0.02)
    assert model.diffusion_type_ == "none" and model.random_state == 0


def test_so_does_its_diffusion(rates_of_interest):
    data, found = rates_of_interest
    model = found.to_parametric(n_paths=50).fit(data[:3])
    truth = {"r: 1": 1, "r: r": -1, "Var r: r": 0.25}
    table = model.summary().loc[list(truth)]
    assert (abs(table["estimate"] - list(truth.values())) < 3 * table["std"]).all()
    assert model.n_paths == 50


def test_so_do_controls_a_season_and_a_column_that_follows_from_another():
    rng, t = np.random.default_rng(0), 0.1 * np.arange(500)
    u = rng.normal(size=50).repeat(10)

    def drift(x, t, u):
        return -x + 2 * u + np.sin(2 * np.pi * t / 5)

    x = noisy(simulate(drift, [[0]], 500, 0.1, 0.1, rng, u[None, :, None])[0, :, 0], 0.02, rng)
    data = pd.DataFrame({"u": u, "x": x, "rest": 3 - 2 * x}, t)
    found = GPSDERegressor(controls=["u"], period=5).fit(data)
    known, at = found.to_parametric(), data[["x", "rest"]].to_numpy()
    rates = known.equation(t, at.T, list(known.theta0.values()), [u])
    assert relative_error(np.transpose(rates), np.outer(drift(x, t, u), [1, -2])) < 0.05
    assert known.controls == ["u"]
