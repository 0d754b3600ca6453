"""What the user asked of a GP model, in standard units."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from ..._model.gp_dynamics import Inputs
from ..._numerics.arrays import Array

KERNELS = ("rbf", "matern", "spectral_mixture", "divergence_free", "curl_free")
STRUCTURED = ("divergence_free", "curl_free")


@dataclass(frozen=True)
class Settings:
    """The estimator's parameters of the same names. None stands for ``"auto"``."""

    stochastic: bool = True
    kernel: str = "rbf"
    order: int | None = None
    period: float = 0.0  # zero for none
    lengthscale: Array | None = None  # one per state
    time_lengthscale: float | None = np.inf
    n_inducing: int | None = None
    diffusion_type: str | None = None
    diffusion_lengthscale: float | None = None
    max_iter: int = 100
    tol: float = 0.1
    state_scales: Array = field(default_factory=lambda: np.ones(1))  # in the user's units

    def inputs(self, n_states: int, n_controls: int) -> Inputs:
        frequency = 2 * np.pi / self.period if self.period else 0.0
        return Inputs(n_states, n_controls, self.time_lengthscale != np.inf, frequency)
