"""The kind of each column: which values it can take, as its training values show."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._numerics.arrays import Array


@dataclass(frozen=True)
class Support:
    """Each field has a flag for each column. Stray negative values, such as -999, are ignored."""

    nonnegative: Array  # counts, a floor of zeros, or positive and skewed
    whole: Array  # counts
    has_zeros: Array  # zero is the least value, it recurs, and it is not the only one

    @classmethod
    def of(cls, values: Array) -> Support:
        """From (rows, columns), where NaN is missing."""
        kinds = [_kind(column[~np.isnan(column)]) for column in values.T]
        return cls(*np.array(kinds, bool).reshape(-1, 3).T)

    def hold(self, samples: Array, *, noisy: bool = True) -> Array:
        """The nearest possible values to (..., columns). Only noisy ones are rounded."""
        held = np.maximum(samples, np.where(self.nonnegative, 0.0, -np.inf))
        return np.rint(held, out=held, where=self.whole & noisy)


def without_strays(values: Array) -> Array:
    """One column less its negative values, if they are few and stand apart from the others."""
    negative, others = values[values < 0], values[values >= 0]
    if not len(negative) or len(negative) > len(values) / 4:
        return values
    lowest = others.min()
    is_code = len(np.unique(negative)) == 1 and (len(negative) > 1 or negative[0] % 1 == 0)
    # One value that recurs, or is whole, need only lie below the tail, and others below the bulk.
    reach = np.quantile(others, 0.05 if is_code else 0.5) - lowest
    spacing = np.diff(np.unique(others)).min(initial=others.max())  # -1 is next to 0, 1, 2
    return others if lowest - negative.max() > 2 * max(reach, spacing) else values


def _kind(values: Array) -> tuple[bool, bool, bool]:
    values = without_strays(values)
    if not len(values) or values.min() < 0:
        return False, False, False
    whole = bool((values == np.rint(values)).all())
    has_zeros = 1 < int(np.count_nonzero(values == 0)) < len(values)
    return whole or has_zeros or _is_skewed(values[values > 0]), whole, has_zeros


def _is_skewed(values: Array) -> bool:
    """Whether the roots are likelier than the values to be normal, the extremes left aside."""
    n_extremes = len(values) // 50
    values = np.sort(values)[n_extremes : len(values) - n_extremes]
    if values[0] == values[-1]:
        return False
    values = values / np.exp(np.log(values).mean())  # both scales now have the same Jacobian
    return bool(len(values) * np.log(values.std() / (2 * np.sqrt(values).std())) > 1)
