"""The data and the user's equation, checked against each other and put in standard units."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..._inference.grid import Grid
from ..._model.known.diffusion import ConstantDiffusion
from ..._model.known.dynamics import NOISE_FLOOR, ParametricDynamics
from ..._model.known.equation import Points, UserFunction
from ..._model.known.system import Parameters, System
from ..._model.scale import Scale, moments
from ..._model.units import Units
from ..._numerics.arrays import Array
from ..._numerics.sequences import Sequences

UNSTABLE = (
    "The equation cannot follow the data: it is too stiff or unstable at every theta that was "
    "tried. Check the order of the columns and the unit of time, or give a closer theta0 or bounds."
)

_VAGUE = 10.0  # standard deviations
_MOST_STEPS = 1000  # across one gap, after which the states count as independent
_MOST_SUBSTEPS = 50  # across a typical gap


@dataclass(frozen=True)
class Problem:
    raw: Sequences  # in the user's units, like the next two
    known_std: Array  # of each state's observation noise; NaN where it is to be estimated
    hidden_start: tuple[Array, Array]  # prior mean and standard deviation of the unobserved states
    system: System
    diffusion_type: str

    @classmethod
    def of(
        cls,
        raw: Sequences,
        equation: Callable[..., Any],
        parameters: Parameters,
        diffusion_type: str,
        known_std: Array,
        diffusion_function: Callable[..., Any] | None = None,
        hidden_guess: Array | None = None,
    ) -> Problem:
        units, hidden = Units.of(raw, own=range(raw.values.shape[1])), _never_observed(raw)
        units = replace(units, controls=Scale.plain(*moments(raw.controls)))
        width = _VAGUE if hidden_guess is None else 1
        if hidden_guess is None:
            hidden_guess = np.full(hidden.sum(), units.states.mean[~hidden].mean())
        scale = np.maximum(np.abs(hidden_guess) / 2, units.states.size[~hidden].mean())
        units = _with_columns(units, hidden, hidden_guess, scale)
        points = Points(Grid.of(raw, np.inf).guess(units.states.mean), raw.times, raw.controls)
        at = parameters.start, parameters.names, points
        drift, diffusion = UserFunction.checked(equation, *at, label="equation"), None
        if diffusion_function is not None:
            diffusion = UserFunction.checked(
                diffusion_function, *at, label="diffusion_function", matrix=True
            )
        system = System(drift, diffusion, parameters, units)
        return cls(raw, known_std, (hidden_guess, width * scale), system, diffusion_type)

    @cached_property
    def data(self) -> Sequences:
        return self.system.units.standardise(self.raw)

    @cached_property
    def hidden(self) -> Array:
        return _never_observed(self.raw)

    @cached_property
    def known_noise(self) -> Array:
        """Variances in standard units."""
        variance = (self.known_std / self.system.units.states.size) ** 2
        return np.where(self.hidden, NOISE_FLOOR, variance.clip(NOISE_FLOOR))

    @property
    def free_noise(self) -> Array:
        return np.flatnonzero(np.isnan(self.known_noise))

    @property
    def form(self) -> ConstantDiffusion:
        own = self.system.diffusion_function is not None
        return ConstantDiffusion(
            "none" if own else self.diffusion_type, self.system.units.states.size
        )

    @cached_property
    def typical_gap(self) -> float:
        earlier, later = self.data.neighbours()
        return float(np.median(later - earlier))

    def grid(self, max_step: float) -> Grid:
        """For an integrator's step of ``max_step``. The smoother's rule allows twice that."""
        max_step = max(2 * max_step, self.typical_gap / _MOST_SUBSTEPS)
        return Grid.of(self.data, max_step, _MOST_STEPS * max_step)

    def dynamics(self, theta: Array, shape: Array, noise: Array) -> ParametricDynamics:
        units, hidden = self.system.units, self.hidden
        mean, std = np.zeros(len(noise)), np.full(len(noise), _VAGUE)
        mean[hidden] = (self.hidden_start[0] - units.states.mean[hidden]) / units.states.size[
            hidden
        ]
        std[hidden] = self.hidden_start[1] / units.states.size[hidden]
        noise = np.where(np.isnan(self.known_noise), noise, self.known_noise)
        return ParametricDynamics(self.system, theta, self.form, shape, noise, (mean, std**2))

    def with_hidden_units(self, mean: Array, scale: Array) -> Problem:
        units = _with_columns(self.system.units, self.hidden, mean, scale)
        return replace(self, system=replace(self.system, units=units))


def _never_observed(data: Sequences) -> Array:
    return np.count_nonzero(~np.isnan(data.values), axis=0) == 0


def _with_columns(units: Units, columns: Array, mean: Array, scale: Array) -> Units:
    means, scales = units.states.mean.copy(), units.states.size.copy()
    means[columns], scales[columns] = mean, scale
    both = Scale.plain(means, scales)
    return replace(units, columns=both, states=both)
