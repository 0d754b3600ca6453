"""The data and the request in standard units, and the models that they make."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np

from ..._inference.spikes import spikes_in
from ..._model.covariance import Covariance
from ..._model.families import ZERO_COUNT, Counts, Family, Normal
from ..._model.known.parameters import Effects
from ..._model.known.parts import KnownDiffusion, KnownDrift, KnownInitial, KnownModel, KnownReadout
from ..._model.known.system import System
from ..._model.observation import Observation
from ..._model.scale import Scale, moments
from ..._model.start import Start
from ..._model.statespace import StateSpace
from ..._model.tails import Tail
from ..._model.units import Units
from ..._numerics.angles import Angles
from ..._numerics.arrays import Array
from ..._numerics.sequences import Sequences
from .checking import checked
from .request import Request

NOISE_FLOOR = 1e-13
_VAGUE = 10.0  # standard deviations
_TOLERANCE = 3e-3


@dataclass(frozen=True)
class Problem:
    raw: Sequences  # in the user's units
    request: Request
    system: System
    spikes: Array  # flags of the values that start in the tail
    hidden: Array  # flags of the states that no column shows
    known: Array  # flags of those whose first values are given
    prior: tuple[Array, Array]  # the others' mean and standard deviation, in the user's units

    @classmethod
    def of(cls, raw: Sequences, request: Request) -> Problem:
        only_codes = bool(raw.controls.size or raw.events.size)
        spikes = spikes_in(raw.values, raw.position == 0, only_codes=only_codes) & request.robust
        ordinary = replace(raw, values=np.where(spikes, np.nan, raw.values))
        units = Units.of(ordinary, request.families, range(raw.values.shape[1]), request.angles)
        units = replace(
            units, controls=Scale.plain(*moments(raw.controls)), angles=_of_states(request)
        )
        equation, diffusion, readout, initial, hidden, known, mean, size = checked(
            ordinary, request
        )
        if (shown := request.shown) is not None:
            turning = list(request.angles.turns)
            mean[shown[turning]], size[shown[turning]] = (
                units.columns.mean[turning],
                units.columns.size[turning],
            )
        system = System(
            equation, request.parameters, units, size, request.limits, diffusion, readout, initial
        )
        prior = mean, size * np.where(np.isnan(request.guess), _VAGUE, 1)
        return cls(raw, request, system, spikes, hidden, known, prior).in_units(mean, size)

    def in_units(self, mean: Array, size: Array, effects: Effects | None = None) -> Problem:
        """With this scale for the states, which a column that shows one shares."""
        units, shown = self.system.units, self.request.shown
        if shown is not None:
            plain = ~np.isin(np.arange(len(shown)), list(units.columns.logged))
            columns = np.where(
                plain, [mean[shown], size[shown]], [units.columns.mean, units.columns.size]
            )
            units = replace(
                units, columns=replace(Scale.plain(*columns), logged=units.columns.logged)
            )
        units = replace(units, states=Scale.plain(mean, size))
        system = replace(self.system, units=units, least=self._least, effects=effects or Effects())
        return replace(self, system=system)

    def with_rows(self, rows: Array) -> Problem:
        return replace(self, raw=self.raw.select(rows).without_empty(), spikes=self.spikes[rows])

    def with_families(self, families: dict[int, Family]) -> Problem:
        """Counts may stand in as their logs, or as Gaussian. They then keep no known noise."""
        request, system, values = (
            self.request,
            self.system,
            np.where(self.spikes, np.nan, self.raw.values),
        )
        changed = [families.get(j) != request.families.get(j) for j in range(values.shape[1])]
        logged = {
            j: system.units.columns.logged.get(j, ZERO_COUNT)
            for j, own in families.items()
            if own.logarithmic
        }
        units = replace(system.units, columns=Scale.of(values, logged, range(values.shape[1])))
        request = replace(
            request, families=families, known_std=np.where(changed, np.nan, request.known_std)
        )
        problem = replace(self, request=request, system=replace(system, units=units))
        return problem.in_units(units.states.mean, units.states.size, system.effects)

    @property
    def _least(self) -> Array:
        """Logs, counts and a diffusion that scales with the state all see its smallest values."""
        least = 1e-3 if self.request.diffusion_function else 1.0
        for j, family in self.request.families.items():
            values = self.raw.values[:, j]
            if (family.logarithmic or isinstance(family, Counts)) and (values > 0).any():
                least = min(least, max(values[values > 0].min() / np.nanmax(values), 1e-9))
        return np.where(self.hidden & ~self.known, max(least, 0.03), least)

    @property
    def is_determined(self) -> bool:
        """Whether theta alone sets the whole course of the states."""
        return bool(self.known.all()) and not self.is_stochastic

    @property
    def is_stochastic(self) -> bool:
        return self.request.diffusion_type != "none" or self.request.diffusion_function is not None

    @cached_property
    def data(self) -> Sequences:
        return self.system.units.standardise(self.raw)

    @cached_property
    def typical_gap(self) -> float:
        return float(np.median(self.data.gaps()))

    @cached_property
    def known_noise(self) -> Array:
        """Variances in standard units; NaN where they are to be estimated."""
        size = self.system.units.columns.size.copy()
        # A column that only sets starts says nothing of its noise.
        fixed = np.isnan(self.raw.values[self.raw.position > 0]).all(0) & np.isnan(
            self.request.known_std
        )
        for j, family in self.request.families.items():
            size[j] = 1 if isinstance(family, Counts) else size[j]
            fixed[j] |= not family.has_noise
        return np.where(fixed, 0, self.request.known_std / size).clip(NOISE_FLOOR**0.5) ** 2

    def model(
        self, theta: Array, q: Covariance | None, noise: Array, effects: Array | tuple = ()
    ) -> KnownModel:
        """With these variances of the noise and of the random effects."""
        system, request = self.system, self.request
        part, states, layout = (system, theta, None), system.units.states, system.layout
        floors, families = np.zeros(len(noise)), system.units.standard_families(request.families)
        for j, least in system.units.columns.logged.items():
            values, limit = self.raw.values[:, j], cast(Normal, families[j]).low
            # No value holds a censored state above zero, where its logarithm could not be followed.
            floors[j] = max(least, 1e-3 * values[values > 0].min(initial=1e300), limit / 3)
            families[j] = replace(families[j], floor=floors[j])
        observation = Observation(
            KnownReadout(*part, request.shown, floors),
            Covariance.independent(np.where(np.isnan(self.known_noise), noise, self.known_noise)),
            families,
            request.robust,
        )
        flat = np.zeros(layout.size, bool)
        if request.shown is not None:
            flat[request.shown] = request.shown == np.arange(len(request.shown))
        known = system.padded(self.known)
        start = Start(
            np.r_[states.standardise(self.prior[0]), system.effects.standardise(theta)],
            np.r_[(self.prior[1] / states.size) ** 2, effects],
            system.padded(np.full(layout.n_moving, np.inf)),
            flat & ~known,
            timed=bool(known.any()),
            turns=system.units.standard_turns,
            initial=KnownInitial(*part, known) if known.any() else None,
        )
        diffusion, events = KnownDiffusion(*part, q), request.events
        if events is not None:
            added, cleared = events.added / states.size, events.cleared
            # Zero is not the origin of standard units.
            added = added + cleared * system.resolution.zero[: layout.n_moving]
            events = replace(events, added=system.padded(added), cleared=system.padded(cleared))
        return StateSpace(
            layout,
            KnownDrift(*part),
            diffusion,
            observation,
            start,
            Tail() if request.jumps and diffusion.stochastic else None,
            events,
            stochastic=diffusion.stochastic,
            scatters=bool(system.effects and system.diffusion_function),
            tolerance=_TOLERANCE,
            resolution=system.resolution,
            bounds=system.bounds,
        )


def _of_states(request: Request) -> Angles:
    """A state is an angle if a column shows it as one."""
    if (shown := request.shown) is None:
        return Angles()
    return request.angles.renumbered(dict(enumerate(shown.tolist())))
