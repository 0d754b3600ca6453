"""The named terms that may be in a drift, each with the constants that a search starts from."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.stats import qmc

from ..._numerics import shapes
from ..._numerics.arrays import Array
from ..._numerics.named_terms import NamedTerm, Shape
from .likelihood import Expansion

# Log prior odds against a term: for its form, for each constant, and for a second variable.
# They are short because its rival, the kernel, does not pay for its own fitted scales either.
# A logarithm is much like a hyperbola and rarer, so it pays one more.
_FORM, _CONSTANT, _WIDER = 0.5, 0.75, 1.5
FAR = 10.0  # standard deviations from the data, past which a zero anchors nothing
_BINS, _CHANCE = 64, 0.2  # along a variable, and of a false alarm, in the test for a ripple
_SHARPNESS = 2.5  # the shortest length at an edge of the data, in errors of the state there
_PHASES = np.pi * np.arange(4) / 4


class Candidate(NamedTuple):
    term: NamedTerm
    starts: Array  # (constants, starts)
    multipliers: Sequence[int] = ()


def built_in(
    inputs: Array, variables: Sequence[int], zeros: Array, blur: Array
) -> Iterator[Candidate]:
    """In these rows of ``inputs``, whose errors are ``blur`` and whose true zeros ``zeros``."""
    for j in variables:
        for shape, starts in _of_one(inputs[j], zeros[j], blur[j]):
            # Times its own variable, any other shape is much like one that is there already.
            own = isinstance(shape, shapes.Exponential | shapes.Logarithm)
            odds = _FORM + _CONSTANT * len(starts[0]) + isinstance(shape, shapes.Logarithm)
            multipliers = [i for i in variables if own or i != j]
            yield Candidate(NamedTerm(shape, (j,), starts[0], odds), starts.T, multipliers)
    for pair in itertools.combinations(variables, 2):
        for shape, starts in _of_two(inputs[list(pair)]):
            odds = _FORM + _CONSTANT * len(starts[0]) + _WIDER
            yield Candidate(NamedTerm(shape, pair, starts[0], odds), starts.T)


def ripples(local: Expansion, output: int) -> Iterator[NamedTerm]:
    """Sines too fine for the kernel to have found, which the fit put down to diffusion.

    The log-likelihood's slopes in the waves along each variable get Fisher's test for a hidden
    period. Rounding leaves one too, so a period must span four of the observed values' levels.
    """
    inputs, values = local.model.drift.inputs, local.grid.values
    in_drift, in_jacobian = (own[:, local.forced][:, output] for own in local.smoothed.drift_score)
    for j in inputs.plain_variables:
        x = local.inputs[j]
        low, width = x.min(), np.ptp(x) / (_BINS - 1e-6) + 1e-12
        bins, frequencies = (
            ((x - low) / width).astype(int),
            np.pi * np.arange(_BINS) / (2 * _BINS * width),
        )
        tilts = in_jacobian[:, j] if j < inputs.n_states else np.zeros(len(x))
        level, slope = (
            np.fft.rfft(np.bincount(bins, own), 4 * _BINS)[:_BINS] for own in (in_drift, tilts)
        )
        spectrum = level - 1j * frequencies * slope
        powers = np.abs(spectrum) ** 2
        peak = powers.argmax()
        clear = powers[peak] > powers.mean() * np.log(_BINS * len(inputs.plain_variables) / _CHANCE)
        if clear and (j >= values.shape[1] or peak < len(np.unique(values[:, j]))):
            phase = np.angle(spectrum[peak]) + np.pi / 2 - frequencies[peak] * (low + width / 2)
            constants = np.array([frequencies[peak], phase])
            yield NamedTerm(shapes.sine, (j,), constants, _FORM + 2 * _CONSTANT)


def of_the_user(term: NamedTerm) -> Candidate:
    """Each constant may be up to ten times more or less than the user's guess."""
    spread = qmc.Halton(len(term.constants), scramble=False).random(16 * len(term.constants))
    return Candidate(term, np.log(10) * (2 * ((spread.T + 0.5) % 1) - 1))


def multiplied(term: NamedTerm, column: int, constant: float) -> NamedTerm:
    constants, odds = np.append(term.constants, constant), term.odds + _CONSTANT + _WIDER
    return replace(term, constants=constants, odds=odds, multiplier=column)


def _of_one(x: Array, zero: float, blur: Array) -> Iterator[tuple[Shape, Array]]:
    low, high = float(x.min()), float(x.max())
    span = high - low + 1e-9
    yield shapes.sine, np.array(list(itertools.product(np.arange(3, 40, 2) / span, _PHASES)))
    yield shapes.logistic, _steps(x[None], np.ones(1), (5, 12, 30))
    lengths = np.log(span * np.array([[0.02], [0.06], [0.2], [0.6]]))
    lower, upper = (
        (low, 1, _SHARPNESS * blur[x.argmin()]),
        (high, -1, _SHARPNESS * blur[x.argmax()]),
    )
    yield from ((shapes.Exponential(*edge), lengths) for edge in (lower, upper))
    yield shapes.Hyperbola(*lower), lengths
    yield shapes.Logarithm(*lower), lengths
    if abs(zero) < FAR:
        distances = np.abs(x - zero)
        halves = np.log(distances.min() + np.ptp(distances) * np.linspace(0.2, 1, 10) ** 2 + 1e-9)
        yield shapes.Hill(zero), np.array(list(itertools.product(halves, np.log([1, 3, 8]))))


def _of_two(x: Array) -> Iterator[tuple[Shape, Array]]:
    directions = [np.array([np.cos(a), np.sin(a)]) for a in np.pi * (np.arange(8) + 0.5) / 8]
    waves = [
        [*own * size / (np.ptp(own @ x) + 1e-9), phase]
        for own, size, phase in itertools.product(directions, (3, 6, 9, 13), _PHASES)
    ]
    yield shapes.sine, np.array(waves)
    yield shapes.logistic, np.vstack([_steps(x, own, (5, 15)) for own in directions])


def _steps(x: Array, direction: Array, sharpness: Sequence[int]) -> Array:
    """The constants of logistic steps along ``direction``, of several places and widths."""
    along = direction @ x
    slopes = np.array(sharpness) / (np.ptp(along) + 1e-9)
    places = along.min() + np.ptp(along) * np.linspace(0.05, 0.95, 3 * len(sharpness))
    return np.array(
        [[*a * direction, -a * place] for a, place in itertools.product(slopes, places)]
    )
