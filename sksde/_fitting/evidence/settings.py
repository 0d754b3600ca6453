"""What the user asked of a GP model."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import cast

import numpy as np

from ..._model.families import Family
from ..._model.inputs import Inputs
from ..._model.scale import Scale
from ..._model.units import Units
from ..._numerics.angles import Angles
from ..._numerics.arrays import Array
from .user_terms import UserTerm

KERNELS = ("rbf", "matern", "spectral_mixture", "divergence_free", "curl_free")
STRUCTURED = ("divergence_free", "curl_free")


@dataclass(frozen=True)
class Settings:
    """The estimator's parameters of the same names. None stands for ``"auto"``."""

    stochastic: bool = True
    method: str = "auto"
    kernel: str = "rbf"
    order: int | None = None
    period: float = 0.0  # zero for none
    lengthscale: Array | None = None  # one per state
    time_lengthscale: float | None = np.inf
    n_inducing: int | None = None
    diffusion_type: str | None = None
    diffusion_lengthscale: Array | None = None  # one per state; infinite for a constant one
    max_iter: int = 100
    tol: float = 0.1
    families: dict[int, Family] = field(default_factory=dict)
    robust: Array | bool = True  # which columns' noise has a heavy tail
    spiky: bool = False  # whether every spike starts in that tail, or only codes
    jumps: bool = True  # whether the steps have one
    events: Array | None = None  # (kinds, columns) what a unit of each adds
    effects: bool = False  # whether each sequence may have a level and a tempo of its own
    levels: bool = False  # whether this fit gives each a level
    terms: tuple[UserTerm, ...] | None = ()  # beside the built-in ones; None for neither
    angles: Angles = field(default_factory=Angles)  # in the user's units, always
    units: Units = field(default=cast(Units, None))  # set by `standardised`
    state_scales: Array = field(default_factory=lambda: np.ones(1))  # in the user's units

    def of_variables(self, scale: Scale) -> Settings:
        """From the columns of ``scale`` to its variables, whatever their units."""
        kept, own = scale.kept, self.families
        return replace(
            self,
            lengthscale=None if self.lengthscale is None else self.lengthscale[kept],
            diffusion_lengthscale=None
            if self.diffusion_lengthscale is None
            else self.diffusion_lengthscale[kept],
            families={i: own[column] for i, column in enumerate(kept) if column in own},
            robust=np.broadcast_to(self.robust, len(scale.mean))[kept],
            events=None if self.events is None else self.events[:, kept] / scale.size,
        )

    def reduced(self, scale: Scale) -> Settings:
        """For the variables of a reduction, which are some of the columns in their own units."""
        return replace(
            self.of_variables(scale),
            terms=self.terms and tuple(term.reduced(scale) for term in self.terms),
            angles=self.angles.renumbered({j: i for i, j in enumerate(scale.kept)}),
        )

    def standardised(self, units: Units) -> Settings:
        """From the user's columns and time to the standard ones."""
        return replace(
            self.of_variables(units.columns),
            period=self.period * units.rate,
            time_lengthscale=self.time_lengthscale and self.time_lengthscale * units.rate,
            families=units.standard_families(self.families),
            state_scales=units.columns.size,
            units=units,
        )

    @property
    def plain(self) -> bool:
        """Whether the model is `direct`, and has no angles."""
        return self.direct and not self.angles

    @property
    def direct(self) -> bool:
        """Whether the columns are the positions with Gaussian noise, and nothing else acts."""
        return not (self.families or self.levels or self.events is not None)

    @property
    def timed(self) -> bool:
        return bool(self.period) or self.time_lengthscale != np.inf

    @property
    def may_shear(self) -> bool:
        """Whether the diffusion's correlations may vary. Path matching holds them fixed."""
        return self.diffusion_type in (None, "full") and self.method != "paths"

    @property
    def constant_diffusion(self) -> bool:
        return self.diffusion_lengthscale is not None and np.inf in self.diffusion_lengthscale

    def inputs(self, n_states: int, n_controls: int) -> Inputs:
        frequency = 2 * np.pi / self.period if self.period else 0.0
        turns = self.units.standard_turns if self.angles else {}
        return Inputs(n_states, n_controls, self.time_lengthscale != np.inf, frequency, turns)
