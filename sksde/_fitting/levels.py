"""Whether sequences keep to levels of their own, and the units that suit them if so."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from .._model.rate import typical_rate
from .._model.scale import moments
from .._model.units import Units
from .._numerics.arrays import Array
from .._numerics.sequences import Sequences


def may_have_levels(data: Sequences) -> bool:
    """Whether, in some column, a sequence's early half says where its late half lies."""
    late = data.position >= data.remaining
    early, late = _means(data, ~late), _means(data, late)
    between, within = (moments(early + sign * late)[1] ** 2 / 4 for sign in (1, -1))
    chance = 1 + 8 / np.sqrt(len(data))
    return bool(((between > chance * within) & (between > 0.05)).any())


def within_sequences(units: Units, data: Sequences) -> Units:
    """Units in which the standardised ``data`` have unit variance around each sequence's mean."""
    centred = data.values - _means(data, np.ones(len(data.times), bool))[data.owner]
    spread = moments(centred)[1]
    columns = replace(units.columns, loading=units.columns.loading * spread[:, None])
    rate = units.rate * typical_rate(replace(data, values=centred / spread))
    return replace(units, columns=columns, states=columns, rate=rate)


def _means(data: Sequences, rows: Array) -> Array:
    """Of each sequence over these rows, and NaN where it has no value there."""
    seen = ~np.isnan(data.values) & rows[:, None]
    sums, counts = (
        np.add.reduceat(part, data.offsets[:-1])
        for part in (np.where(seen, data.values, 0), 1.0 * seen)
    )
    return sums / np.where(counts, counts, np.nan)
