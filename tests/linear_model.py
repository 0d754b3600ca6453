"""An estimator with closed-form answers, which lets the shared methods be tested on their own."""

from dataclasses import dataclass

import numpy as np

from sksde._estimators.base import BaseDynamicsRegressor
from sksde._model.units import Units
from sksde._prediction.fitted import Fitted


@dataclass(frozen=True)
class Relaxation:
    """``dx = (sum(u) - rate x) dt + sigma dW`` for each state."""

    rate: float
    sigma: float
    noise: np.ndarray
    max_step = 0.1
    corrector = True

    @property
    def forecast_noise(self):
        return self.noise

    @property
    def start_prior(self):
        return np.zeros(len(self.noise)), np.ones(len(self.noise))

    def _identity(self, x):
        return np.tile(np.eye(x.shape[1]), (len(x), 1, 1))

    def drift(self, x, t, u):
        return u.sum(-1, keepdims=True) - self.rate * x

    def linearise(self, x, t, u):
        return self.drift(x, t, u), -self.rate * self._identity(x)

    def drift_covariance(self, x, t, u):
        return 0 * self._identity(x)

    def diffusion(self, x, t, u):
        return self.sigma**2 * self._identity(x)

    def step_covariance(self, x, t, u, h):
        return h[:, None, None] * self.diffusion(x, t, u)

    def kick(self, x, t, u, increments):
        return self.sigma * increments

    def draw(self, n_paths, rng):
        return self


class KnownRegressor(BaseDynamicsRegressor):
    """Takes `Relaxation` as given, in the data's own units, and keeps what it was shown."""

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
        units = Units(
            np.zeros(d), np.eye(d), np.arange(d), 0.0, 1.0, np.zeros(c), np.ones(c), np.arange(c)
        )
        return Fitted(Relaxation(self.rate, self.sigma, np.full(d, self.noise**2)), units)
