"""Systems that hide most of their state, beside least-squares ARX and regression on delays.

Run ``python benchmarks/hidden.py``. Every tool learns from the first half of a noisy record.
"""

from itertools import product

import numpy as np
from measuring import print_table, timed
from numpy.lib.stride_tricks import sliding_window_view
from scipy import signal
from scipy.integrate import odeint
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_limits

from sksde import GPSDERegressor

NOISE, MAX_LAG, HORIZON, HISTORY = 0.05, 12, 30, 200


def solved(drift, start, step, inputs):
    """The first state, under inputs that each hold for one step."""
    states = [start]
    for u in inputs[:-1]:
        states.append(odeint(lambda x, t, u: drift(*x, u), states[-1], [0, step], (u,))[-1])
    return np.array(states)[:, 0]


def resonance(u):
    return signal.lfilter([0, 0.12], [1, -1.7, 0.82], u)


def tanks(lower, middle, upper, u):
    return -np.diff(np.sqrt(np.abs([(1 + u) ** 2, upper, middle, lower])))[::-1]


def hysteresis(x, v, z, u):
    return v, 1.5 * u - 0.3 * v - 0.5 * x - z, v - abs(v) * z - 0.5 * v * abs(z)


def blowflies(n):
    x = [0.5] * 151
    for _ in range(10 * n):
        x.append(x[-1] + 0.1 * (8 * x[-151] * np.exp(-x[-151]) - 0.25 * x[-1]))
    return np.array(x[-10 * n :: 10])


MACHINES = {
    "Dead time": lambda u: resonance(np.append(np.zeros(6), u[:-6])),
    "Saturating sensor": lambda u: np.tanh(2 * resonance(u)),
    "Dead zone": lambda u: resonance(u - u.clip(-0.4, 0.4)),
    "Three tanks": lambda u: solved(tanks, [1, 1, 1], 0.5, 0.8 * u),
    "Hysteresis": lambda u: solved(hysteresis, [0, 0, 0], 0.5, u),
}
SIGNALS = {
    "Beats": lambda n: np.sin(np.outer(np.arange(n), [0.33, 0.4, 0.95])) @ [1, 0.8, 0.4],
    "Rössler": lambda n: solved(
        lambda x, y, z, _: (-y - z, x + 0.2 * y, 0.2 + z * (x - 5.7)), [5, 1, 0], 0.5, range(n)
    ),
    "Lorenz": lambda n: solved(
        lambda x, y, z, _: (10 * (y - x), x * (28 - z) - y, x * y - 8 * z / 3),
        [-5, -7, 20],
        0.05,
        range(n),
    ),
    "Blowflies": blowflies,
}


def fit_arx(u, y):
    """Of the orders up to `MAX_LAG`, those whose simulation of the training record is best."""

    def fitted(orders):
        inputs, outputs = (sliding_window_view(own, MAX_LAG + 1)[:, ::-1] for own in (u, y))
        design = np.c_[outputs[:, 1 : orders[0] + 1], inputs[:, : orders[1]], np.ones(len(inputs))]
        a, b, c = np.split(np.linalg.lstsq(design, outputs[:, 0], rcond=None)[0], [orders[0], -1])

        def simulate(u, start):
            drive, feedback = signal.lfilter(b, 1, u)[MAX_LAG:] + c, np.append(1, -a)
            return signal.lfilter(
                [1], feedback, drive, zi=signal.lfiltic(1, feedback, start[::-1])
            )[0]

        return simulate

    models = map(fitted, product(range(1, MAX_LAG + 1), repeat=2))
    return min(models, key=lambda own: np.abs(own(u, y[:MAX_LAG]) - y[MAX_LAG:]).mean())


def fit_delays(y):
    """Kernel ridge regression from delays to all rows ahead, tuned on the last quarter."""
    past, future = np.split(sliding_window_view(y, 64 + HORIZON), [64], axis=1)
    split, searches = 3 * len(past) // 4, []
    folds = [(np.arange(split - HORIZON), np.arange(split, len(past)))]
    for n, lag in product((4, 8, 16), (1, 2, 4)):
        grid = {"gamma": np.array([0.3, 1, 3]) / n, "alpha": [0.003, 0.1]}
        search, delays = (
            GridSearchCV(KernelRidge(kernel="rbf"), grid, cv=folds),
            -1 - lag * np.r_[:n],
        )
        searches.append((search.fit(past[:, delays], future), delays))
    best, delays = max(searches, key=lambda own: own[0].best_score_)
    return lambda histories: best.predict(histories[:, delays])


def noisy(x, rng):
    return (x - x.mean()) / x.std() + NOISE * rng.standard_normal(len(x))


def cells(samples, seconds, peer, peer_seconds, truth):
    low, high = np.quantile(samples, [0.05, 0.95], axis=0)
    own, other = (
        f"{np.sqrt(np.mean((mean - truth) ** 2)):.3f}" for mean in (samples.mean(0), peer)
    )
    covered = np.mean((low <= truth) & (truth <= high))
    return [own, f"{covered:.0%}", f"{seconds:.1f}", other, f"{peer_seconds:.1f}"]


def machine(output, rng):
    u = rng.uniform(-1, 1, 1200).repeat(rng.integers(1, 10, 1200))[:1200]
    train, test = np.split(np.c_[u, noisy(output(u), rng)], 2)
    model, seconds = timed(GPSDERegressor(controls=[0], random_state=0).fit, train)
    past, future = np.split(test, [MAX_LAG])
    samples = model.forecast(len(future), past, controls=future[:, :1]).samples[..., 0]
    peer, peer_seconds = timed(fit_arx, *train.T)
    return cells(samples, seconds, peer(test[:, 0], past[:, 1]), peer_seconds, future[:, 1])


def channel(source, rng):
    train, test = np.split(noisy(source(2400), rng), 2)
    histories, truth = np.split(sliding_window_view(test, HISTORY + HORIZON)[::20], [HISTORY], 1)
    model, seconds = timed(GPSDERegressor(random_state=0).fit, train)
    samples = np.stack([own.samples[..., 0] for own in model.forecast(HORIZON, [*histories])], 1)
    peer, peer_seconds = timed(fit_delays, train)
    return cells(samples, seconds, peer(histories), peer_seconds, truth)


def main():
    for kind, peer, systems, run in [
        ("Machine", "ARX", MACHINES, machine),
        ("Signal", "Delays", SIGNALS, channel),
    ]:
        rows = [[name, *run(own, np.random.default_rng(0))] for name, own in systems.items()]
        header = [kind, "sksde error", "Coverage", "Fit seconds", f"{peer} error", "Fit seconds"]
        print_table([header, *rows])


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
