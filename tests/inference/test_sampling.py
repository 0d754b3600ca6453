from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from sksde._numerics.dynamics import States
from sksde._numerics.sequences import Sequences
from sksde._prediction import sampling
from sksde._prediction.sampling import sample_paths


@dataclass
class Equation:
    """Both the model and its one draw."""

    drift: object
    sigma: float = 0.0
    max_step: float = 0.05
    corrector: bool = True

    def draw(self, n_paths, rng):
        return self

    def kick(self, x, t, u, increments):
        return self.sigma * increments


def simulate(equation, x0, times, n_paths, variance=0.0, controls=None, **options):
    n = len(times)
    future = Sequences.join(times, [np.zeros((len(t), 1)) for t in times], controls)
    held = np.ones((n, future.controls.shape[1]))
    start = States(np.zeros(n), np.reshape(x0, (n, 1)), np.full((n, 1, 1), variance), held)
    result = np.zeros((n_paths, len(future.times)))
    visits = np.zeros_like(result)
    for paths, rows, states in sample_paths(equation, start, future, n_paths, 0, **options):
        result[paths, rows] = states[..., 0]
        visits[paths, rows] += 1
    assert (visits == 1).all()
    return future.split(result, axis=1)


@pytest.mark.parametrize("for_moments", [False, True])
def test_ornstein_uhlenbeck_has_its_exact_moments(for_moments):
    t = np.array([0, 0.3, 1, 2.5])
    equation = Equation(lambda x, t, u: -x, sigma=0.8)
    (x,) = simulate(equation, [2.0], [t], 20_001, variance=0.09, for_moments=for_moments)
    assert_allclose(x.mean(0), 2 * np.exp(-t), atol=0.015)
    assert_allclose(x.var(0), 0.32 + (0.09 - 0.32) * np.exp(-2 * t), rtol=0.05)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(
    st.lists(st.sets(st.integers(0, 60), max_size=6), min_size=1, max_size=7),
    st.sampled_from([3, 40, 10**6]),
)
def test_ragged_sequences_reach_their_own_times_in_blocks_of_any_size(ticks, block):
    times = [0.037 * np.array(sorted(each), float) for each in ticks]
    equation = Equation(lambda x, t, u: np.broadcast_to(2 * t[:, None], x.shape))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sampling, "_BLOCK", block)
        patch.setattr(sampling, "_WIDTH", 6)
        patch.setattr(sampling, "_PATHS", 2)
        results = simulate(equation, np.arange(len(times), dtype=float), times, 3)
    for i, (t, x) in enumerate(zip(times, results, strict=True)):
        assert_allclose(x, np.broadcast_to(i + t**2, x.shape), atol=1e-12)


def test_controls_hold_until_the_next_row():
    equation = Equation(lambda x, t, u: np.broadcast_to(u, x.shape))
    controls = [np.array([[10.0], [100.0], [1000.0]])]
    (x,) = simulate(equation, [0.0], [np.array([1.0, 3.0, 4.0])], 1, controls=controls)
    assert_allclose(x[0], [1, 21, 121])


def test_moments_of_a_sequence_do_not_depend_on_its_neighbours():
    equation, t = Equation(lambda x, t, u: x - x**3, sigma=1.0), np.array([0.5, 1.0])
    (alone,) = simulate(equation, [0.3], [t], 500, variance=0.1, for_moments=True)
    beside = simulate(equation, [1.0] * 6 + [0.3], [3 * t] * 6 + [t], 500, 0.1, for_moments=True)
    assert_allclose(beside[-1], alone)


def test_sampled_sequences_have_independent_noise():
    equation = Equation(lambda x, t, u: -x, sigma=1.0)
    first, second = simulate(equation, [0.0, 0.0], [np.ones(1)] * 2, 2000)
    assert abs(np.corrcoef(first[:, 0], second[:, 0])[0, 1]) < 0.07


@pytest.mark.parametrize("drift", [lambda x, t, u: x**5, lambda x, t, u: -3 * np.sqrt(x)])
def test_paths_stay_finite_where_the_equation_explodes_or_is_undefined(drift):
    (x,) = simulate(Equation(drift, sigma=0.5), [2.0], [np.arange(1.0, 6)], 20)
    assert np.isfinite(x).all()


@pytest.mark.parametrize(
    ("time", "n_paths", "message"), [(1e30, 1, "nearer horizon"), (1e4, 10**5, "fewer paths")]
)
def test_too_much_work_is_refused_before_the_first_block(time, n_paths, message):
    future = Sequences.join([np.array([time])], [np.zeros((1, 1))])
    start = States(np.zeros(1), np.zeros((1, 1)), np.zeros((1, 1, 1)), np.zeros((1, 0)))
    with pytest.raises(ValueError, match=message):
        sample_paths(Equation(None), start, future, n_paths, 0)
