"""Equations with known parameters, and a simulator that shares no code with the package."""

import numpy as np

LOTKA_VOLTERRA = np.array([2.0, 1.0, 4.0, 1.0])


def lotka_volterra(t, x, theta):
    return [x[0] * (theta[0] - theta[1] * x[1]), x[1] * (theta[3] * x[0] - theta[2])]


def reverting(t, x, theta):
    return theta[0] * (theta[1] - x)


def double_well(t, x, theta):
    return theta[0] * x * (theta[1] - x**2)


def oscillator(t, x, theta):
    return [x[1], -theta[0] * x[0] - theta[1] * x[1]]


def simulate(equation, theta, spread, start, dt, n, noise=0.0, *, count=1, seed=0, substeps=10):
    """(count, n, states). ``spread`` is the diagonal of G, or a function of the state giving it."""
    rng, h = np.random.default_rng(seed), dt / substeps
    x, rows = np.outer(start, np.ones(count)), []
    for k in range(n * substeps):
        if k % substeps == 0:
            rows.append(x + noise * rng.standard_normal(x.shape))
        size = spread(x) if callable(spread) else np.reshape(spread, (-1, 1))
        slope = np.array(equation(k * h, x, theta))
        euler = x + h * slope + size * np.sqrt(h) * rng.standard_normal(x.shape)
        x = euler + h / 2 * (np.array(equation((k + 1) * h, euler, theta)) - slope)
    return np.transpose(rows, (2, 0, 1))


def predators_and_prey(count=1, seed=0, n=51):
    """Every 0.04 time units."""
    arguments = lotka_volterra, LOTKA_VOLTERRA, [0.2, 0.3], [5, 3], 0.04, n, 0.1
    return simulate(*arguments, count=count, seed=seed)
