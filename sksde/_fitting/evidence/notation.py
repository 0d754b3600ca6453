"""The inputs and the monomials of a fit, as formulas in the user's columns and units."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..._model.inputs import N_HARMONICS, Inputs
from ..._model.units import Units
from ..._numerics.arrays import Array
from ..._numerics.formula import PI, TIME, UNIT, ZERO, Formula, as_formula, call, rate_of, variable
from ..._numerics.monomials import Monomials, extra
from .candidates import FAR
from .user_terms import input_units, user_symbols


@dataclass(frozen=True)
class Notation:
    """Input ``i`` is written as ``symbols[i]``, whose value is ``sizes[i] (x - origins[i])``.

    The origin is the user's zero, unless that is too far from the data to anchor a polynomial.
    """

    units: Units
    inputs: Inputs

    @cached_property
    def sizes(self) -> Array:
        return input_units(self.units, self.inputs)[1]

    @cached_property
    def origins(self) -> Array:
        zeros = -input_units(self.units, self.inputs)[0] / self.sizes
        return zeros * ((np.abs(zeros) < FAR) | np.isin(range(len(zeros)), list(self.inputs.turns)))

    @cached_property
    def positions(self) -> list[Formula]:
        """What is modelled of each variable: its column, or that column's logarithm."""
        scale = self.units.states
        columns = [variable(int(j)) for j in scale.kept]
        return [call("log", x) if x.parts[0] in scale.logged else x for x in columns]

    @cached_property
    def symbols(self) -> list[Formula]:
        units, inputs = self.units, self.inputs
        plain = [*self.positions, *map(rate_of, self.positions)][: inputs.n_states]
        plain += [variable(len(units.states.mean) + int(j)) for j in units.controls.kept]
        means = input_units(units, inputs)[0] * (self.origins == 0)
        symbols = [x - mean for x, mean in zip(plain, means, strict=False)] + [TIME] * inputs.timed
        if inputs.frequency:
            period = float(f"{2 * np.pi / inputs.frequency / units.rate:.12g}")
            for k, wave in itertools.product(range(1, N_HARMONICS + 1), ("cos", "sin")):
                symbols.append(
                    call(wave, as_formula(2 * k) * PI * (TIME - units.time_origin) / period)
                )
        return symbols

    @cached_property
    def places(self) -> Array:
        """The order in which to write the inputs: the model's own is not the user's."""
        kept, places = self.units.states.kept, np.arange(self.inputs.size)
        for start in range(0, self.inputs.n_states, len(kept)):
            places[start : start + len(kept)] = start + kept.argsort().argsort()
        return places

    def values(self, x: Array, t: Array, u: Array) -> dict[Formula, Array]:
        """Of every symbol that a formula may hold, at these standard points."""
        standard = {variable(i): own for i, own in enumerate(self.inputs(x, t, u))}
        symbols = user_symbols(self.units, self.inputs).items()
        return {TIME: self.units.user_times(t)} | {s: own.evaluate(standard) for s, own in symbols}

    def monomial(self, monomials: Monomials, row: int) -> tuple[Formula, float]:
        """Its formula, and by how much that is larger than the feature around the origins."""
        factors, formula = monomials.tuples[row], UNIT
        plain = sorted((f for f in factors if f >= 0), key=self.places.__getitem__)
        for column, run in itertools.groupby(plain):
            formula *= self.symbols[column] ** len(list(run))
        for wave, is_cosine in (divmod(int(extra(f)), 2) for f in factors if f < 0):
            formula *= call(
                "cos" if is_cosine else "sin", self._phase(self._multiples(monomials, wave))
            )
        return formula, math.prod(self.sizes[plain])

    def rank(self, monomials: Monomials, row: int) -> tuple[int, ...]:
        """The key to sort terms by."""
        own = [self.places[f] if f >= 0 else len(self.places) - f for f in monomials.tuples[row]]
        return monomials.degrees[row], *sorted(own)

    def shift(self, monomials: Monomials) -> Array:
        """Row ``m`` writes feature ``m`` around the origins in the fit's own features."""
        number = {tuple(sorted(own)): i for i, own in enumerate(monomials.tuples)}
        shift = np.zeros((monomials.size,) * 2)
        for row, factors in zip(shift, monomials.tuples, strict=True):
            for parts in itertools.product(*(self._expanded(monomials, f) for f in factors)):
                # Only a potential lacks some lower monomials: those that give no force.
                if (rest := tuple(sorted(f for own, _ in parts for f in own))) in number:
                    row[number[rest]] += math.prod(weight for _, weight in parts)
        return shift

    def _expanded(self, monomials: Monomials, factor: int) -> list[tuple[tuple[int, ...], float]]:
        harmonics = monomials.harmonics
        if factor >= 0:
            return [((factor,), 1.0), ((), -self.origins[factor])]
        if harmonics is None or extra(factor) >= harmonics.size:
            return [((factor,), 1.0)]
        wave, is_cosine = divmod(int(extra(factor)), 2)
        sign = np.sign(self._multiples(monomials, wave) @ harmonics.multiples[wave])
        phase = -harmonics.waves[wave] @ self.origins[: self.inputs.n_states]
        phase, length = phase + is_cosine * np.pi / 2, harmonics.lengths[wave, 0]
        weights = np.array([np.sin(phase), length * np.cos(phase), -(length**2) * np.sin(phase)])
        rows = (), (int(extra(2 * wave)),), (int(extra(2 * wave + 1)),)
        return list(zip(rows, weights * (1 if is_cosine else sign), strict=True))

    def _multiples(self, monomials: Monomials, wave: int) -> Array:
        """With the sign that makes the user's first angle in it positive."""
        assert monomials.harmonics is not None
        multiples = monomials.harmonics.multiples[wave]
        return multiples * np.sign(
            multiples[min(np.flatnonzero(multiples), key=self.places.__getitem__)]
        )

    def _phase(self, multiples: Array) -> Formula:
        phase = ZERO
        for i in sorted(np.flatnonzero(multiples), key=self.places.__getitem__):
            k, turn = multiples[i], self.units.angles.turns[self.units.states.kept[i]]
            if np.isclose(turn, 2 * np.pi, rtol=1e-12):
                phase += as_formula(k) * self.symbols[i]
            else:
                phase += as_formula(2 * k) * PI * self.symbols[i] / turn
        return phase
