from types import SimpleNamespace

import autograd.numpy as anp
import numpy as np
import pytest
from autograd import grad
from autograd.builtins import tuple as autograd_tuple
from numpy.testing import assert_allclose

from sksde._model.inputs import Inputs
from sksde._model.taped import TapedGP
from sksde._numerics.adjoint import rollout
from sksde._numerics.basis import Basis, PotentialBasis, divergence_free_coupling
from sksde._numerics.inducing import Recipe
from sksde._numerics.integrator import Steps, integrate
from sksde._numerics.kernels import Matern, SquaredExponential
from sksde._numerics.monomials import Monomials


def even_steps(n):
    return Steps(np.arange(n)[:, None] / n, np.full((n, 1), 1 / n), np.empty((n, 1, 0)))


def order_of(errors):
    return -np.polyfit(np.arange(len(errors)), np.log2(errors), 1)[0]


@pytest.mark.parametrize(("corrector", "order"), [(False, 1), (True, 2)])
def test_order_of_convergence_on_an_ode(corrector, order):
    field = SimpleNamespace(drift=lambda x, t, u: -2 * t[:, None] * x**2, kick=lambda *_: 0)
    ends = [
        integrate(field, np.ones((1, 1, 1)), even_steps(n), np.zeros((n, 1, 1, 1)), corrector)[-1]
        for n in (32, 64, 128, 256)
    ]
    assert order_of(np.abs(np.ravel(ends) - 0.5)) == pytest.approx(order, abs=0.1)


@pytest.mark.parametrize("corrector", [False, True])
def test_paths_converge_to_the_ito_solution_at_order_one_half(corrector):
    field = SimpleNamespace(drift=lambda x, t, u: 0.2 * x, kick=lambda x, t, u, dw: 0.8 * x * dw)
    fine = np.random.default_rng(0).standard_normal((256, 2000, 1, 1))
    exact = np.exp(0.2 - 0.32 + 0.8 * fine.sum(0) / 16)
    errors = []
    for n in (32, 64, 128, 256):
        noise = fine.reshape(n, -1, 2000, 1, 1).sum(1) * np.sqrt(n / 256)
        end = integrate(field, np.ones((2000, 1, 1)), even_steps(n), noise, corrector)[-1]
        errors.append(np.abs(end - exact).mean())
    assert order_of(errors) == pytest.approx(0.5, abs=0.07)


def problem(rng, n_states, family=SquaredExponential):
    """Two paths of three sequences with uneven steps, one control, and time as an input."""
    columns = np.arange(n_states + 2)
    recipe = Recipe(family, columns, columns, 0 * columns, columns < 0, 7)
    term = recipe.resolve(rng.uniform(0, 0.7, len(columns)), rng.normal(size=(len(columns), 50)), 0)
    lengths = rng.uniform(0.05, 0.3, (6, 3))
    lengths[4:, 0] = 0
    steps = Steps(lengths.cumsum(0) - lengths, lengths, rng.normal(size=(6, 3, 1)))
    start, noise = rng.normal(size=(2, 3, n_states)), rng.normal(size=(6, 2, 3, n_states))
    return Inputs(n_states, 1, True, 0.0), term, steps, start, noise


@pytest.mark.parametrize("corrector", [False, True])
@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("scaling", [None, "logarithmic", "scalar"])
def test_adjoint_agrees_with_a_plain_autograd_rollout(corrector, order, scaling):
    rng = np.random.default_rng(0)
    inputs, term, steps, start, noise = problem(rng, 2 * order)
    basis = Basis((term,), Monomials.of([(), (0,), (1,)]), 2 * order)
    shapes = [(2, 2, 10), (2, 2, 2)] + [(2, 1 + (scaling != "scalar"), 10)] * bool(scaling)
    parameters = tuple(0.5 * rng.normal(size=shape) for shape in shapes)

    def function(coefficients, x, t, u):
        z = anp.concatenate([x, np.tile(np.c_[u, t], (2, 1, 1))], -1)[:, :, None]
        kernel = anp.exp(-0.5 * anp.sum(((z - term.kernel.centres) / term.kernel.scales) ** 2, -1))
        features = anp.concatenate([kernel, np.ones((2, 3, 1)), x[..., :2]], -1)
        return anp.einsum("pof,pnf->pno", coefficients, features)

    def plain(parameters, x):
        def drift(x, t, u):
            return anp.concatenate([x[..., 2:], function(parameters[0], x, t, u)], -1)

        states = [x]
        for t, h, u, z in zip(steps.times, steps.lengths, steps.controls, noise, strict=True):
            kick = anp.einsum("pij,pnj->pni", parameters[1], z[..., -2:] * np.sqrt(h)[:, None])
            if scaling:
                s = function(parameters[2], x, t, u)
                kick = kick * (s if scaling == "scalar" else anp.exp(s / 2))
            moved = x + anp.concatenate([0 * x[..., 2:], kick], -1)
            slope = drift(x, t, u)
            if corrector:
                slope = (slope + drift(moved + h[:, None] * slope, t + h, u)) / 2
            x = moved + h[:, None] * slope
            states.append(x)
        return anp.sum(anp.sin(anp.stack(states)))

    def fast(parameters, x):
        field = TapedGP(inputs, basis, scaling and basis, logarithmic=scaling != "scalar")
        return anp.sum(anp.sin(rollout(parameters, x, field, steps, noise, corrector)))

    assert fast(parameters, start) == pytest.approx(plain(parameters, start))
    (ours, our_start), (theirs, their_start) = (
        grad(loss, (0, 1))(parameters, start) for loss in (fast, plain)
    )
    for a, b in zip((*ours, our_start), (*theirs, their_start), strict=True):
        assert_allclose(a, b, atol=1e-9)


@pytest.mark.parametrize("structured", [False, True])
def test_adjoint_agrees_with_finite_differences_for_other_features(structured):
    rng = np.random.default_rng(1)
    inputs, term, steps, start, noise = problem(rng, 2, Matern)
    parts = (term,), Monomials.of([(), (0,), (0, 1)]), 2
    basis = PotentialBasis(*parts, divergence_free_coupling(2)) if structured else Basis(*parts)
    coefficients, direction = 0.3 * rng.normal(size=(2, 1, 2, 10 * (1 + structured)))

    def loss(coefficients):
        parameters = autograd_tuple((coefficients, 0.3 * np.eye(2)[None]))
        return anp.sum(rollout(parameters, start, TapedGP(inputs, basis), steps, noise, True) ** 2)

    slope = (loss(coefficients + 1e-6 * direction) - loss(coefficients - 1e-6 * direction)) / 2e-6
    assert np.vdot(grad(loss)(coefficients), direction) == pytest.approx(slope, rel=1e-5)


def test_shared_slopes_cost_half_and_are_as_exact_on_uneven_steps():
    calls, lengths = [], np.random.default_rng(0).uniform(0.03, 0.07, (200, 1))
    steps = Steps(lengths.cumsum(0) - lengths, lengths, np.empty((200, 1, 0)))

    def turn(x, t, u):
        calls.append(t)
        return x[..., ::-1] * [1, -1]

    def miss(multistep):
        field, start = SimpleNamespace(drift=turn, kick=lambda *_: 0), np.array([[[0.0, 1.0]]])
        end = integrate(field, start, steps, np.zeros((200, 1, 1, 2)), True, multistep=multistep)
        return np.linalg.norm(end[-1] - [np.sin(lengths.sum()), np.cos(lengths.sum())])

    shared = miss(True)
    assert len(calls) < 210
    assert shared < 1.3 * miss(False) < 0.01


def test_shared_slopes_keep_the_stationary_variance():
    field = SimpleNamespace(drift=lambda x, t, u: -30 * x, kick=lambda x, t, u, dw: 60**0.5 * dw)
    noise = np.random.default_rng(0).standard_normal((100, 5000, 1, 1))
    paths = integrate(field, noise[0], even_steps(100), noise, True, multistep=True)
    assert paths[20:].var() == pytest.approx(1, abs=0.05)
