"""Right-hand sides as people write them for solve_ivp, called on batches."""

import math
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sksde._model.known.equation import Arguments, UserFunction
from sksde._model.known.signature import parameter_names

RNG = np.random.default_rng(0)
THETA, NAMES = np.array([2.0, 0.5]), ("a", "b")
POINTS = Arguments(np.linspace(0, 9, 30), RNG.uniform(1, 2, (2, 30)), THETA, np.empty((0, 30)))
BUFFER = np.zeros(2)


def checked(function, names=None, theta=THETA):
    return UserFunction.checked(function, names, POINTS._replace(theta=theta), "equation")


def reuses_a_buffer(t, x, p):
    BUFFER[:] = p[0] * x[1], -p[1] * x[0]
    return BUFFER


def works_in_place(t, x, p):
    x *= p[0]
    p[0] = 0
    return x


def branches_on_time(t, x, p):
    return p[0] * x if t < 5 else p[1] * x


@pytest.mark.parametrize(
    ("function", "batched"),
    [
        (lambda t, x, p: [p[0] * x[1], -p[1] * x[0]], True),
        (lambda t, x, p: (p[0], 1.0), True),
        (lambda t, x, p: np.array([[0, p[0]], [-p[1], 0]]) @ x, True),
        (lambda t, x, p: p * x, True),
        (lambda t, x, p: p, True),
        (lambda t, x, p: p[0] * x * np.cos(p[1] * t), True),
        (works_in_place, True),
        (lambda t, x, p: p[0] * x / x.sum(), False),
        (lambda t, x, p: p[0] * x / np.linalg.norm(x), False),
        (lambda t, x, p: p[0] * np.roll(x, 1), False),
        (lambda t, x, p: [math.sin(x[0]), max(x[1], p[0])], False),
        (reuses_a_buffer, False),
        (branches_on_time, False),
        (lambda t, x, p: 0 * x if np.any(x < 0) else p[0] * x, False),
        (lambda t, x, p: 0 * x if np.all(x <= 0) else p[0] * x, False),
        (lambda t, x, p: 0 * x if np.max(x) > 500 else p[0] * x, False),
        (lambda t, x, p: 0 * x if np.any(t > 100) else p[0] * x, False),
    ],
)
@pytest.mark.parametrize("n", [1, 2, 7, 600])
def test_batches_equal_single_calls(function, batched, n):
    wrapped = checked(function)
    assert (wrapped.takes_points or wrapped.takes_columns) == batched
    rng = np.random.default_rng(n)
    thetas, x, t = rng.uniform(1, 2, (2, 2)), rng.uniform(1, 2, (2, n, 2)), rng.uniform(0, 9, n)
    expected = [
        [np.array(function(t[i], x[k, i].copy(), thetas[k].copy())) for i in range(n)]
        for k in range(2)
    ]
    before = x.copy()
    both = Arguments(np.tile(t, 2), x.reshape(-1, 2).T, thetas.T.repeat(n, 1), np.empty((0, 2 * n)))
    assert_allclose(wrapped(both).T, np.vstack(expected))
    assert_allclose(wrapped(both.take(slice(n))._replace(theta=thetas[0])).T, expected[0])
    assert_array_equal(x, before)


@pytest.mark.parametrize(
    ("function", "names"),
    [
        (lambda t, x, a, b: a * x + b, None),
        (lambda t, x, a=7, b=7: a * x + b, None),
        (lambda t, x, a, b, c=0: a * x + b + c, None),
        (lambda t, x, *args: args[0] * x + args[1], None),
        (lambda t, x, p, c=0: p[0] * x + p[1] + c, None),
        (partial(lambda t, x, p, c: p[0] * x + p[1] + c, c=0), None),
        (lambda t, x, b, a: a * x + b, NAMES),
        (lambda t, x, p: p["a"] * x + p["b"], NAMES),
        (lambda t, x, p: p[0] * x + p[1], NAMES),
        (lambda t, x, p: (lambda a, b: a * x + b)(**p), NAMES),
        (lambda t, x, p: (lambda a, b: a * x + b)(*p), NAMES),
        (lambda t, x, p: (p[0] * x + p[1]).reshape(2, -1), None),
    ],
)
def test_ways_to_take_parameters(function, names):
    assert_allclose(checked(function, names)(POINTS), 2 * POINTS.x + 0.5)


@pytest.mark.parametrize(
    "function",
    [
        lambda t, x, k: [x[1], -k * x[0]],
        lambda t, x, k: [x[1], -k[0] * x[0]],
        lambda t, x, k: np.array([x[1], -k * x[0]]),
    ],
)
def test_a_lone_parameter_is_a_number_or_a_vector(function):
    values = checked(function, theta=THETA[:1])(POINTS._replace(theta=THETA[:1]))
    assert_allclose(values, POINTS.x[::-1] * [[1], [-2]])


def test_parameters_are_named_after_the_arguments():
    assert parameter_names(lambda t, x, rate, level, u: x, 2, True) == ["rate", "level"]
    assert parameter_names(lambda t, x, p: x, 2, False) == ["theta0", "theta1"]


def test_dependence_on_time_is_noticed_even_past_the_data():
    assert not checked(lambda t, x, p: p[0] * x).uses_time
    assert checked(branches_on_time).uses_time
    assert checked(lambda t, x, p: x * (t > 20)).uses_time


def test_a_domain_error_away_from_the_data_is_nan():
    wrapped = checked(lambda t, x, p: [math.sqrt(x[0]), 1])
    assert np.isnan(wrapped(POINTS._replace(x=-POINTS.x))).all()
