"""An estimator with closed-form answers, which lets the shared methods be tested on their own."""

from dataclasses import dataclass

import numpy as np

from sksde._estimators.base import BaseDynamicsRegressor
from sksde._model.layout import Layout
from sksde._model.observation import Observation
from sksde._model.scale import Scale
from sksde._model.start import Start
from sksde._model.statespace import StateSpace
from sksde._model.units import Units
from sksde._numerics.blocks import symmetric_root
from sksde._prediction.fitted import Fitted


@dataclass(frozen=True)
class LinearDrift:
    """``matrix @ x + push + sum(u)``."""

    matrix: np.ndarray
    push: np.ndarray = 0.0

    def __call__(self, x, t, u):
        return x @ self.matrix.T + self.push + u.sum(-1, keepdims=True)

    def linearise(self, x, t, u):
        return self(x, t, u), np.tile(self.matrix, (len(x), 1, 1))

    def covariance(self, x, t, u):
        return np.zeros((len(x), *self.matrix.shape))

    def draw(self, n_paths, seed):
        return self


@dataclass(frozen=True)
class ConstantDiffusion:
    matrix: np.ndarray
    varies = False

    def __call__(self, x, t, u):
        return np.tile(self.matrix, (len(x), 1, 1))

    with_slack = __call__

    def draw(self, n_paths, seed):
        root = symmetric_root(self.matrix)
        return lambda x, t, u, increments: increments @ root


def linear_model(matrix, q, noise, push=0.0, **parts):
    d = len(matrix)
    parts = {
        "observation": Observation.direct(np.asarray(noise)),
        "start": Start.of(np.zeros(d), np.ones(d)),
        "max_step": 0.1,
    } | parts
    return StateSpace(
        Layout.of(position=d), LinearDrift(matrix, push), ConstantDiffusion(q), **parts
    )


def same_units(n_columns, n_controls=0):
    columns, controls = (Scale.plain(np.zeros(n), np.ones(n)) for n in (n_columns, n_controls))
    return Units(columns, columns, controls, 0.0, 1.0)


class KnownRegressor(BaseDynamicsRegressor):
    """Takes ``dx = (sum(u) - rate x) dt + sigma dW`` as given, in the data's own units."""

    def __init__(
        self,
        rate=1.0,
        sigma=1.0,
        noise=0.1,
        periodic=False,
        time=None,
        dt=None,
        time_unit="auto",
        controls=None,
        n_context=1,
        n_paths=200,
        random_state=0,
        verbose=0,
    ):
        self.rate, self.sigma, self.noise, self.periodic = rate, sigma, noise, periodic
        self.time, self.dt, self.time_unit, self.controls = time, dt, time_unit, controls
        self.n_context, self.n_paths = n_context, n_paths
        self.random_state, self.verbose = random_state, verbose

    def _is_periodic(self):
        return self.periodic

    def _fit_model(self, data, seed, progress):
        progress("looking")
        self.seen_ = data
        d, c = data.values.shape[1], data.controls.shape[1]
        unit = np.eye(d)
        model = linear_model(-self.rate * unit, self.sigma**2 * unit, np.full(d, self.noise**2))
        return Fitted(model, same_units(d, c))
