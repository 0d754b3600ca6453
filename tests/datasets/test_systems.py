import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import solve_ivp

from sksde import datasets

SYSTEMS = datasets.System.__subclasses__()


@pytest.mark.parametrize("kind", SYSTEMS)
def test_noiseless_paths_agree_with_scipy(kind):
    system = kind(sigma=0)
    (trial,) = system.sample(1, 20, irregular=True, random_state=0)
    times, states = trial.index.to_numpy(), trial.to_numpy()
    solution = solve_ivp(
        lambda t, x: system.drift([x])[0], times[[0, -1]], states[0], t_eval=times, rtol=1e-9
    )
    assert_allclose(states, solution.y.T, atol=2e-3 * np.ptp(states))


@pytest.mark.parametrize("kind", SYSTEMS)
def test_short_steps_spread_as_the_diffusion_says(kind):
    system, step = kind(), 1e-5
    start = np.full((20_000, len(system.names)), 1.7)
    moves = system.simulate(start, [0, step], random_state=0)[:, 1] - start
    expected = system.diffusion(start[:1])[0]
    assert_allclose(np.cov(moves.T) / step, expected, atol=0.04 * expected.max())


def test_state_dependent_noise_is_ito():
    system = datasets.CoxIngersollRoss(rate=1, mean=1, sigma=0.7)
    ends = system.simulate(np.full(20_000, 2.0), [0, 1], random_state=0)[:, 1]
    decay = np.exp(-1)
    assert ends.mean() == pytest.approx(1 + decay, abs=0.015)
    assert ends.var() == pytest.approx(0.49 * (1 - decay) * (2 * decay + (1 - decay) / 2), rel=0.04)


def test_noise_and_gaps_leave_the_hidden_paths_alone():
    system = datasets.VanDerPol()
    clean = np.array(system.sample(50, 40, irregular=True, random_state=1))
    seen = np.array(system.sample(50, 40, irregular=True, noise=0.1, missing=0.3, random_state=1))
    assert np.nanstd(seen - clean) == pytest.approx(0.1, rel=0.05)
    assert np.isnan(seen[:, 1:]).mean() == pytest.approx(0.3, abs=0.03)
    assert not np.isnan(seen[:, 0]).any()


def test_times_have_the_spacing_asked_for():
    (regular,) = datasets.DoubleWell().sample(1, 4, dt=0.5)
    assert_array_equal(regular.index, [0, 0.5, 1, 1.5])
    (uneven,) = datasets.DoubleWell().sample(1, 200, dt=0.01, irregular=True, random_state=0)
    assert np.diff(uneven.index).mean() == pytest.approx(0.01, rel=0.1)
    assert np.diff(uneven.index).std() > 0.003


@pytest.mark.parametrize("options", [{"dt": 0}, {"noise": -1}, {"missing": 2}, {"n_times": 0}])
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        datasets.Lorenz().sample(**options)


def test_bad_states_and_times_are_refused():
    with pytest.raises(ValueError, match=r"shape \(n, 3\)"):
        datasets.Lorenz().drift([[1, 2]])
    with pytest.raises(ValueError, match="increase"):
        datasets.DoubleWell().simulate([0], [1, 0])
