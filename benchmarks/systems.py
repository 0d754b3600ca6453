"""Known systems that only the benchmarks use, and the error of a fitted drift."""

from dataclasses import dataclass

import numpy as np

from sksde.datasets import System


@dataclass(frozen=True, kw_only=True)
class ToggleSwitch(System):
    """Two genes that repress each other through Hill functions."""

    sigma: float = 0.45
    names = ("first", "second")
    dt = 0.15

    def _rates(self, x):
        return 3 / (1 + x[::-1] ** 4) - x

    def _starts(self, n, rng):
        return rng.uniform(0, 3, (n, 2))


@dataclass(frozen=True, kw_only=True)
class Ring(System):
    """Any number of states, each driven by the sine of the next."""

    n_states: int = 3
    sigma: float = 0.5

    @property
    def names(self):
        return tuple(f"x{i}" for i in range(self.n_states))

    def _rates(self, x):
        return 1.5 * np.sin(np.roll(x, -1, axis=0)) - 0.4 * x

    def _starts(self, n, rng):
        return rng.normal(0, 2, (n, self.n_states))


def drift_error(drift, system, states):
    """The root mean square error over the true drift's root mean square."""
    truth = system.drift(states)
    return np.linalg.norm(drift(states) - truth) / np.linalg.norm(truth)
