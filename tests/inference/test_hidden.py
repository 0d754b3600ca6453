"""Hidden states, learned from systems whose answers are known."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter

from sksde._fitting.hidden import fit_hidden, may_have_hidden_states
from sksde._fitting.hidden.calibration import _sampling_variance
from sksde._numerics.sequences import Sequences

NOISE = 0.05


def rows(values, controls=None, times=None):
    times = np.arange(len(values), dtype=float) if times is None else times
    controls = None if controls is None else [controls.reshape(len(times), -1)]
    return Sequences.join([times], [values.reshape(len(times), -1)], controls)


def part(data, start, stop):
    return data.windows(np.atleast_1d(start), np.atleast_1d(stop))


def fit(data, n_hidden=None, stochastic=True, **options):
    return fit_hidden(data, n_hidden, stochastic, 0, lambda stage: None, **options)


def ahead(model, data, origins, n_context, n_ahead, n_paths=100):
    past, future = part(data, origins - n_context, origins), part(data, origins, origins + n_ahead)
    return model.sample(model.condition(past), future, n_paths, 0), future


def error(draws, truth):
    return np.sqrt(np.nanmean((draws.mean(0) - truth) ** 2))


def coverage(samples, truth):
    low, high = np.quantile(samples, [0.05, 0.95], axis=0)
    return np.mean((low < truth) & (truth < high))


def resonance(u, delay=0):
    return lfilter([0] * (1 + delay) + [0.2], [1, -1.5, 0.7], u)


def machine(n, output=lambda x: x, delay=0):
    """Noisy rows of a resonance that is driven by steps, and the values without noise."""
    rng = np.random.default_rng(0)
    u = rng.uniform(-1, 1, n).repeat(4)[:n]
    clean = output(resonance(u, delay))[:, None]
    return rows(clean + NOISE * rng.standard_normal(clean.shape), u), clean


def beats(times):
    return np.sin(0.5 * times) + 0.7 * np.sin(0.62 * times)


@pytest.fixture(scope="module")
def delayed():
    data, clean = machine(700, delay=4)
    return *fit(part(data, 0, 300)), data, clean


@pytest.fixture(scope="module")
def feedback():
    """Mackey and Glass's equation, in its chaotic regime."""
    x = [1.2] * 35
    for _ in range(12_000):
        x.append(x[-1] + 0.5 * (0.2 * x[-35] / (1 + x[-35] ** 10) - 0.1 * x[-1]))
    clean = np.array(x[::8][-1200:])
    data = rows((clean - 0.9) / 0.22 + NOISE * np.random.default_rng(0).standard_normal(1200))
    return fit(part(data, 0, 600))[0], data


def test_a_delayed_machine_is_simulated_to_its_noise_with_honest_intervals(delayed):
    model, _, data, clean = delayed
    draws, future = ahead(model, data, np.array([310]), 10, 390)
    assert error(draws.paths, clean[310:]) < 0.6 * NOISE
    assert 0.84 < coverage(draws.samples, future.values) < 0.99
    assert_allclose(model.noise, NOISE, rtol=0.3)


def test_a_context_of_one_row_starts_wide_and_the_controls_take_over(delayed):
    model, _, data, _ = delayed
    draws, future = ahead(model, data, np.arange(320, 620, 10), 1, 60)
    early, late = future.position < 6, future.position > 40
    assert draws.samples[:, early].std(0).mean() > 3 * draws.samples[:, late].std(0).mean()
    assert coverage(draws.samples[:, early], future.values[early]) > 0.8
    assert error(draws.samples[:, late], future.values[late]) < 1.3 * NOISE


def test_a_linear_machine_follows_controls_far_stronger_than_it_was_shown(delayed):
    model, _, data, clean = delayed
    loud = replace(data, values=4 * clean, controls=4 * data.controls)
    draws, future = ahead(model, loud, np.array([400]), 60, 200)
    assert error(np.median(draws.paths, 0)[None], future.values) < 0.05 * future.values.std()


def test_held_out_forecasts_are_of_the_last_rows_and_as_good_as_new_ones(delayed):
    model, held_out, data, _ = delayed
    firsts, origins, stops = held_out.windows
    assert origins.min() >= 224 and stops.max() == 300
    early, truth = held_out.model, part(data, origins, stops)
    tried = early.sample(early.condition(part(data, firsts, origins)), truth, 100, 0).samples
    draws, future = ahead(model, data, np.arange(400, 650, 10), 100, 30)
    assert_allclose(error(tried, truth.values), error(draws.samples, future.values), rtol=0.25)


def test_an_output_that_hides_the_sign_of_the_state_is_learned():
    data, clean = machine(700, np.abs)
    draws, _ = ahead(fit(part(data, 0, 400))[0], data, np.array([410]), 10, 290)
    assert error(draws.paths, clean[410:]) < 0.25 * clean.std()


def test_delayed_feedback_is_forecast_from_one_channel(feedback):
    model, data = feedback
    draws, future = ahead(model, data, np.arange(700, 1180, 16), 100, 20)
    assert error(draws.samples, future.values) < 0.15
    assert 0.82 < coverage(draws.samples, future.values) < 0.98


def test_paths_stay_near_the_data_from_any_start_and_at_any_time(feedback):
    model, data = feedback
    start = model.condition(rows(np.array([3.0, -3, 3, -3])))
    paths = model.sample(start, rows(np.zeros(3), times=np.array([3.5, 500, 1e12])), 10, 0).paths
    assert np.abs(paths).max() < 4


def test_a_long_gap_is_smoothed_with_honest_spread(feedback):
    model, data = feedback
    whole = part(data, 700, 860)
    gap = (whole.position >= 60) & (whole.position < 100)
    mean, std = model.smooth(
        replace(whole, values=np.where(gap[:, None], np.nan, whole.values)), noisy=True
    )
    assert error(mean[None, gap], whole.values[gap]) < 0.2
    assert 0.4 < np.std((mean - whole.values)[gap] / std[gap]) < 1.5


def test_a_gross_error_is_told_from_the_rest_and_does_not_move_a_forecast(delayed):
    model, _, data, _ = delayed
    past, future = part(data, 400, 460), part(data, 460, 470)
    values = past.values.copy()
    values[[30, 55], 0] += -999, 1.5
    spoilt = replace(past, values=values)
    weights = model.weights(spoilt)
    assert_array_equal(np.flatnonzero(weights.values < 0.5), [30, 55])
    assert weights.steps.min() > 0.5 and model.log_densities(spoilt).min() > -50
    means = [model.moments(model.condition(own), future, 64, 0).mean for own in (past, spoilt)]
    assert_allclose(*means, atol=NOISE)


def test_hidden_states_hold_the_state_that_no_column_shows(delayed):
    model, _, data, clean = delayed
    mean, std = model.smooth_hidden(part(data, 300, 697))
    assert mean.shape == std.shape == (397, model.n_hidden)
    design, coming = np.c_[mean, np.ones(397)][20:], clean[323:, 0]
    missed = coming - design @ np.linalg.lstsq(design, coming, rcond=None)[0]
    assert missed.std() < 0.15 * coming.std()


def test_a_model_survives_pickling_and_a_sequence_is_forecast_alike_beside_others(delayed):
    model, _, data, _ = delayed
    origins, again = np.array([400, 500, 600]), pickle.loads(pickle.dumps(model))
    past, future = (
        part(data, origins - [5, 90, 1], origins),
        part(data, origins, origins + [9, 3, 20]),
    )
    alone = again.moments(again.condition(part(data, 395, 400)), part(data, 400, 409), 32, 0)
    beside = model.moments(model.condition(past), future, 32, 0)
    assert_allclose(np.array(beside)[:, :9], alone, atol=1e-3)


def test_beats_are_learned_from_irregular_rows_with_gaps_and_gross_errors():
    rng = np.random.default_rng(0)
    times = rng.uniform(0.3, 1.7, 700).cumsum()
    values = beats(times) + NOISE * rng.standard_normal(700)
    values[rng.random(700) < 0.1], values[[50, 200, 333]] = np.nan, [3, -999, -3]
    data = rows(values, times=times)
    draws, future = ahead(fit(part(data, 0, 450))[0], data, np.arange(520, 670, 15), 70, 30)
    assert error(draws.paths, beats(future.times)[:, None]) < 0.15


def test_many_short_sequences_are_pooled_and_a_deterministic_flow_has_no_kicks():
    rng, times = np.random.default_rng(0), np.arange(30.0)
    clean = [np.sin(0.4 * times + phase)[:, None] for phase in rng.uniform(0, 7, 13)]
    data = Sequences.join([times] * 13, [y + 0.02 * rng.standard_normal(y.shape) for y in clean])
    model = fit(part(data, data.offsets[:12], data.offsets[1:13]), stochastic=False)[0]
    draws, future = ahead(model, data, np.array([375]), 15, 15)
    assert error(draws.paths, clean[-1][15:]) < 0.05
    assert coverage(draws.samples, future.values) > 0.7
    assert len(np.unique(draws.paths[:, -1].round(2))) <= 2 * len(model.members)


def test_units_and_the_order_of_columns_do_not_matter():
    rng = np.random.default_rng(0)
    u = rng.uniform(-1, 1, (40, 2)).repeat(3, axis=0)
    y = np.c_[resonance(u[:, 0]), np.tanh(resonance(u.sum(1)))] + NOISE * rng.standard_normal(
        (120, 2)
    )
    size, shift = np.array([1e-6, 3e4]), np.array([2e-6, -1e5])
    other = y[:, ::-1] * size + shift
    found = []
    for data in (
        rows(y, u),
        rows(other, np.c_[9 * u[:, ::-1] + 1, np.ones(120)], 50 + np.arange(120) / 7),
    ):
        model = fit(part(data, 0, 100), 4)[0]
        assert model.n_hidden == 4
        found.append(
            (ahead(model, data, np.array([105]), 5, 15)[0].samples, model.log_densities(data))
        )
    (samples, densities), (converted, shifted) = found
    assert_allclose(((converted - shift) / size)[..., ::-1], samples, atol=1e-6)
    assert_allclose(shifted[1:] + np.log(size).sum(), densities[1:], atol=1e-5)


def test_long_and_finely_sampled_data_are_averaged_into_fewer_steps():
    times = np.arange(40_000) / 10
    values = np.sin(0.3 * times) + 0.3 * np.random.default_rng(0).standard_normal(len(times))
    model, held_out = fit(rows(values, times=times), 3, lengthscale=5.0)
    draws, future = ahead(model, rows(values, times=times), np.array([39_000]), 1000, 300)
    assert model.members[0].frame.step > 0.25 and held_out.windows.origins.min() > 29_000
    assert error(draws.paths, np.sin(0.3 * future.times)[:, None]) < 0.12
    assert_allclose(model.noise, 0.3, rtol=0.1)


def markov_residuals(data):
    """Of least squares on the last row and its square."""
    last = np.c_[data.values, data.values**2, data.controls, np.ones(len(data.times))][:-1]
    errors = data.values[1:] - last @ np.linalg.lstsq(last, data.values[1:], rcond=None)[0]
    return np.r_[np.full_like(errors[:1], np.nan), errors / errors.std(0)]


def test_the_past_is_wanted_only_where_the_last_row_is_not_the_state():
    kicks = np.random.default_rng(0).standard_normal((20, 600))
    whole = [rows(lfilter([1], [1, -0.9], own)) for own in kicks]
    whole += [
        rows(lfilter([1], [1, -0.8], own + np.r_[0, kicks[0, :-1]]), kicks[0]) for own in kicks[1:]
    ]
    assert not any(may_have_hidden_states(data, markov_residuals) for data in whole)

    # Hénon's map needs two values.
    x = [0.1, 0.1]
    for _ in range(600):
        x.append(1 - 1.4 * x[-1] ** 2 + 0.3 * x[-2])
    for data in rows(np.array(x)), machine(150, delay=4)[0], rows(beats(np.arange(300.0))):
        assert may_have_hidden_states(data, markov_residuals)


def test_errors_that_persist_leave_more_doubt_of_their_size():
    white = np.random.default_rng(0).standard_normal((50, 64))
    errors, leads = np.c_[white.ravel(), white[:, 0].repeat(64)], np.tile(np.arange(1, 65), 50)
    doubt = _sampling_variance(errors, leads, 200)[leads == 48][0] / np.mean(errors**2, axis=0)
    assert_allclose(doubt, [4 / 200, 4 * 47.5 / 200], rtol=0.2)


def test_short_or_trending_series_are_not_worth_hidden_states():
    times = np.arange(400.0)
    for data in rows(beats(times[:150])), rows(beats(times) + times / 20):
        assert not may_have_hidden_states(data, markov_residuals)
