"""Data from any equation, by a fine integration that shares no code with the package."""

import numpy as np
from scipy.signal import lfilter


def simulate(drift, x0, n_times, dt, sigma, rng, controls=None, t0=0.0):
    """States (sequences, times, states) of ``dx = drift(x, t, u) dt + sigma(x, t) dW``."""
    x, rows, h = np.array(x0, float), [], dt / 8
    spread = sigma if callable(sigma) else lambda x, t: np.asarray(sigma)
    for k in range(n_times):
        rows.append(x)
        u = None if controls is None else controls[:, k]
        for t in t0 + k * dt + h * np.arange(8):
            slope = drift(x, t, u)
            euler = x + h * slope + spread(x, t) * np.sqrt(h) * rng.standard_normal(x.shape)
            x = euler + h / 2 * (drift(euler, t + h, u) - slope)
    return np.stack(rows, axis=1)


def noisy(states, noise, rng):
    return states + noise * rng.standard_normal(states.shape)


def relative_error(estimate, truth):
    return np.sqrt(np.mean((estimate - truth) ** 2) / np.mean(truth**2))


def crps(draws, truth):
    """From draws on axis 0, by the definition: E|X - y| - E|X - X'| / 2."""
    half = len(draws) // 2
    return np.abs(draws - truth).mean() - np.abs(draws[:half] - draws[-half:]).mean() / 2


def jacobian(function, x, step=1e-5):
    """Central differences of (n, states) -> (n, outputs), shaped (n, outputs, states)."""
    nudges = step * np.eye(x.shape[1])
    return np.stack([function(x + e) - function(x - e) for e in nudges], axis=-1) / (2 * step)


def reverting(rate, shape, seed=0):
    """An exact Ornstein-Uhlenbeck process of variance 1, at steps of 1."""
    kicks = np.sqrt(1 - np.exp(-2 * rate)) * np.random.default_rng(seed).normal(size=shape)
    return lfilter([1], [1, -np.exp(-rate)], kicks, axis=0)
