"""The family that ``likelihood="auto"`` gives a column."""

from __future__ import annotations

import numpy as np

from .._model.families import Counts, Family, Normal
from .._model.support import Support
from .._numerics.arrays import Array
from .._numerics.sequences import Sequences


def automatic_families(data: Sequences, wanted: Array, *, logarithmic: bool) -> dict[int, Family]:
    """For those of the ``wanted`` columns that a Gaussian does not suit.

    These are counts that come near zero and scatter as counts do, and values with a floor of zeros.
    """
    support, families = Support.of(data.values), dict[int, Family]()
    for j in np.flatnonzero(wanted & support.nonnegative).tolist():
        seen = data.select(data.values[:, j] >= 0)
        y, inner = seen.values[:, j], np.flatnonzero((seen.position > 0) & (seen.remaining > 0))
        # A second difference has six times the variance of the noise.
        scatter = ((y[inner - 1] - 2 * y[inner] + y[inner + 1]) ** 2).sum() / 6
        near_zero = np.quantile(y, 0.1) <= 3 and np.ptp(y) > 0
        if support.whole[j] and near_zero and scatter > 0.7 * y[inner].sum() > 0:
            families[j] = Counts(logarithmic=logarithmic)
        elif support.has_zeros[j] and not support.whole[j] and np.mean(y == 0) > 0.05:
            families[j] = Normal(low=0.0)
    return families
