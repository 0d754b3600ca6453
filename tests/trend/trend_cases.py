"""Small data sets, and forecasts of them by the trend model."""

import numpy as np
from numpy.random import default_rng
from scipy.signal import lfilter

from sksde._fitting.trend import fit_trend
from sksde._numerics.sequences import Sequences


def noise(shape, seed=0):
    return default_rng(seed).normal(size=shape)


def reverting(rate, shape, seed=0):
    kept = np.exp(-rate)
    return lfilter([np.sqrt(1 - kept**2)], [1, -kept], noise(shape, seed), axis=0)


def series(values, times=None, controls=None):
    n = len(values)
    times = np.arange(n) if times is None else times
    controls = None if controls is None else [np.reshape(controls, (n, -1)).astype(float)]
    values = np.reshape(values, (n, -1)).astype(float)
    return Sequences.join([np.asarray(times, float)], [values], controls)


def several(arrays):
    parts = [series(values) for values in arrays]
    return Sequences.join([part.times for part in parts], [part.values for part in parts])


def after(data, horizon, controls=None):
    """The next rows of each sequence, one time unit apart."""
    times = [last + np.arange(1.0, horizon + 1) for last in data.times[data.offsets[1:] - 1]]
    blank = [np.full((horizon, data.values.shape[1]), np.nan)] * len(data)
    held = None if controls is None else [np.reshape(controls, (horizon, -1))] * len(data)
    return Sequences.join(times, blank, held)


def forecast(values, horizon, periods=(), history=None, n_paths=1000, **options):
    """Samples (paths, horizon) of the first column."""
    model = fit_trend(series(values), periods, **options)
    past = series(values if history is None else history)
    return model.sample(model.condition(past), after(past, horizon), n_paths, 0).samples[..., 0]


def passengers(n, seed=0):
    """Growth of 1% a month, with a season and noise in proportion."""
    t = np.arange(n)
    season = 0.2 * np.sin(t * np.pi / 6) + 0.15 * (t % 12 == 7)
    truth = 100 * np.exp(0.01 * t + season)
    return truth * np.exp(0.03 * noise(n, seed)), truth


def changed(values, where, to):
    values = np.array(values, float)
    values[where] = to
    return values
