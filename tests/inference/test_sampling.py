from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from linear_model import linear_model
from numpy.testing import assert_allclose

from sksde._inference.conditioning import States
from sksde._model.statespace import Events
from sksde._model.tails import Tail
from sksde._numerics.sequences import Sequences
from sksde._prediction import sampling
from sksde._prediction.sampling import sample_paths


def model_of(drift, sigma=0.0, **parts):
    model = linear_model(np.zeros((1, 1)), np.full((1, 1), sigma**2), [1.0], max_step=0.05, **parts)
    return replace(model, drift=SimpleNamespace(draw=lambda n_paths, seed: drift))


def start_at(x0, variance=0.0, n_controls=0, n_kinds=0):
    n = np.size(x0)
    rows = Sequences(
        np.zeros(n),
        np.zeros((n, 1)),
        np.ones((n, n_controls)),
        np.arange(n + 1),
        np.zeros((n, n_kinds)),
    )
    return States(rows, np.reshape(x0, (n, 1)), np.full((n, 1, 1), variance))


def simulate(equation, x0, times, n_paths, variance=0.0, controls=None, events=None, **options):
    future = Sequences.join(times, [np.zeros((len(t), 1)) for t in times], controls, events)
    start = start_at(x0, variance, future.controls.shape[1], future.events.shape[1])
    result = np.zeros((n_paths, len(future.times)))
    visits = np.zeros_like(result)
    for paths, rows, states, _ in sample_paths(equation, start, future, n_paths, 0, **options):
        result[paths, rows] = states[..., 0]
        visits[paths, rows] += 1
    assert (visits == 1).all()
    return future.split(result, axis=1)


@pytest.mark.parametrize("for_moments", [False, True])
def test_ornstein_uhlenbeck_has_its_exact_moments(for_moments):
    t = np.array([0, 0.3, 1, 2.5])
    equation = model_of(lambda x, t, u: -x, sigma=0.8)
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
    equation = model_of(lambda x, t, u: np.broadcast_to(2 * t[:, None], x.shape))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sampling, "_BLOCK", block)
        patch.setattr(sampling, "_WIDTH", 6)
        patch.setattr(sampling, "_PATHS", 2)
        results = simulate(equation, np.arange(len(times), dtype=float), times, 3)
    for i, (t, x) in enumerate(zip(times, results, strict=True)):
        assert_allclose(x, np.broadcast_to(i + t**2, x.shape), atol=1e-12)


def test_controls_hold_until_the_next_row():
    equation = model_of(lambda x, t, u: np.broadcast_to(u, x.shape))
    controls = [np.array([[10.0], [100.0], [1000.0]])]
    (x,) = simulate(equation, [0.0], [np.array([1.0, 3.0, 4.0])], 1, controls=controls)
    assert_allclose(x[0], [1, 21, 121])


def test_an_event_acts_just_after_its_row_even_between_replicates():
    events = Events(np.array([[2.0], [0.0]]), np.array([[False], [True]]))
    times, plan = np.array([1.0, 1.0, 2.0, 3.0]), np.array([[1.0, 0], [0, 0], [3, 1], [0, 0]])
    (x,) = simulate(model_of(lambda x, t, u: -x, events=events), [1.0], [times], 1, events=[plan])
    decay = np.exp(-1)
    assert_allclose(x[0], [decay, decay + 2, (decay + 2) * decay, 6 * decay], rtol=1e-3)


def test_jumps_are_a_compound_poisson_process():
    model = model_of(lambda x, t, u: -x, jumps=Tail(rate=0.5, sizes=np.array([[1.0], [3.0]])))
    (x,) = simulate(model, [0.0], [np.array([8.0])], 20_000)
    assert_allclose([x.mean(), x.var()], [0.5 * 2, 0.5 * 5 / 2], rtol=0.05)  # Campbell's theorem


def test_moments_of_a_sequence_do_not_depend_on_its_neighbours():
    equation, t = model_of(lambda x, t, u: x - x**3, sigma=1.0), np.array([0.5, 1.0])
    (alone,) = simulate(equation, [0.3], [t], 500, variance=0.1, for_moments=True)
    beside = simulate(equation, [1.0] * 6 + [0.3], [3 * t] * 6 + [t], 500, 0.1, for_moments=True)
    assert_allclose(beside[-1], alone)


def test_sampled_sequences_have_independent_noise():
    equation = model_of(lambda x, t, u: -x, sigma=1.0)
    first, second = simulate(equation, [0.0, 0.0], [np.ones(1)] * 2, 2000)
    assert abs(np.corrcoef(first[:, 0], second[:, 0])[0, 1]) < 0.07


@pytest.mark.parametrize("drift", [lambda x, t, u: x**5, lambda x, t, u: -3 * np.sqrt(x)])
def test_paths_stay_finite_where_the_equation_explodes_or_is_undefined(drift):
    (x,) = simulate(model_of(drift, sigma=0.5), [2.0], [np.arange(1.0, 6)], 20)
    assert np.isfinite(x).all()


@pytest.mark.parametrize(
    ("time", "n_paths", "message"), [(1e30, 1, "nearer horizon"), (1e4, 10**5, "fewer paths")]
)
def test_too_much_work_is_refused_before_the_first_block(time, n_paths, message):
    future = Sequences.join([np.array([time])], [np.zeros((1, 1))])
    start = start_at([0.0])
    with pytest.raises(ValueError, match=message):
        sample_paths(model_of(None), start, future, n_paths, 0)
