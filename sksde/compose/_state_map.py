"""A scikit-learn transformer as a map between arrays of states that may have gaps."""

from __future__ import annotations

import threading
import warnings
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from .._numerics.arrays import Array

_N_REFITS = 10
_MAX_PROJECTIONS = 200
_TOLERANCE = 1e-6  # standard deviations
# scikit-learn swaps the process's warning filters as it checks an array. Threads that did so at
# once would leave each other's behind.
_one_at_a_time = threading.RLock()


class StateMap:
    """Fits a clone of ``transformer`` to rows of states, whose columns are ``labels``.

    Empty rows stay empty. Rows with some gaps go to the transformer as they are if it takes NaN.
    If not, as for PCA, the gaps are filled from the rest of the same row, by going there and back
    until nothing changes: for PCA that is least squares on the values present.
    """

    def __init__(self, transformer: Any, values: Array, labels: list[Hashable]) -> None:
        self.transformer, self.labels = clone(transformer), labels
        self._given, self._order = _expected_columns(transformer, labels)
        values = values[~np.isnan(values).all(1)]
        self.centre, spread = np.nanmedian(values, axis=0), np.nanstd(values, axis=0)
        self.scale = np.where(spread > 1e-12 * np.abs(self.centre), spread, 1.0)
        try:
            self._fit(values)
        except ValueError:
            if not np.isnan(values).any():
                raise
            self._fit(self.filled(values))
            for _ in range(_N_REFITS if self.invertible else 0):
                self._fit(self._completed(values))

    @property
    def invertible(self) -> bool:
        return hasattr(self.transformer, "inverse_transform")

    def filled(self, values: Array) -> Array:
        """``values`` with typical ones in their gaps."""
        return np.where(np.isnan(values), self.centre, values)

    def forward(self, values: Array) -> Array:
        """Rows of states in the transformed space."""
        result = np.full((len(values), len(self.new_labels)), np.nan)
        n_present = (~np.isnan(values)).sum(1)
        if not (shown := n_present > 0).any():
            return result
        result[shown] = self.transform(self.filled(values[shown]))
        if (lost := shown & ~np.isfinite(result).all(1)).any():
            raise ValueError(
                f"The transformer turns the states {values[lost.argmax()]} into "
                f"{result[lost.argmax()]}, which are not all finite. A logarithm, for one, needs "
                "positive values."
            )
        if (partial := shown & (n_present < values.shape[1])).any():
            try:
                result[partial] = self.transform(values[partial])
            except ValueError:
                result[partial] = np.nan
                enough = partial & (n_present >= result.shape[1])
                if self.invertible and enough.any():
                    result[enough] = self.transform(self._completed(values[enough]))
        return result

    def backward(self, states: Array) -> Array:
        """States of any leading shape in the original space."""
        rows = states.reshape(-1, states.shape[-1])
        shown = ~np.isnan(rows).all(1)
        if len(rows) and shown.all():
            result = self._invert(rows)
        else:
            result = np.full((len(rows), len(self.labels)), np.nan)
            if shown.any():
                result[shown] = self._invert(rows[shown])
        return result.reshape(*states.shape[:-1], len(self.labels))

    def transform(self, values: Array) -> Array:
        """The transformer's own answer, with no regard for gaps."""
        with np.errstate(all="ignore"), _one_at_a_time:
            return np.asarray(self.transformer.transform(self._input(values)), dtype=float)

    def _fit(self, values: Array) -> None:
        frozen = isinstance(self.transformer, FrozenEstimator)
        fit = self.transformer.transform if frozen else self.transformer.fit_transform
        with np.errstate(all="ignore"), _one_at_a_time:
            output = fit(self._input(values))
        if np.ndim(output) != 2 or output.shape[0] != len(values):
            raise ValueError(
                f"The transformer must give one row for each of the {len(values)} rows of states, "
                f"but gave shape {np.shape(output)}."
            )
        self._frame_columns = output.columns if isinstance(output, pd.DataFrame) else None
        self.new_labels = self._names(output.shape[1])

    def _names(self, width: int) -> list[Hashable]:
        if self._frame_columns is not None:
            return list(self._frame_columns)
        try:
            names = list(self.transformer.get_feature_names_out())
        except AttributeError:
            names = []
        unchanged = [f"x{j}" for j in range(len(self.labels))]
        if width == len(self.labels) and names in ([], unchanged):
            return [self.labels[j] for j in self._order]
        return names or [f"z{j}" for j in range(width)]

    def _input(self, values: Array) -> Any:
        values = values.take(self._order, 1)  # a copy, as a transformer may write into it
        return values if self._given is None else pd.DataFrame(values, columns=self._given)

    def _invert(self, rows: Array) -> Array:
        names = self._frame_columns
        given = rows.copy() if names is None else pd.DataFrame(rows, columns=names, copy=True)
        with _one_at_a_time, warnings.catch_warnings():
            # PowerTransformer and its like expect back the names that they dropped themselves.
            warnings.filterwarnings("ignore", "X does not have valid feature names")
            values = np.asarray(self.transformer.inverse_transform(given), float)
        return values.take(np.argsort(self._order), -1)

    def _completed(self, values: Array) -> Array:
        """Each row stops on its own, so that no row depends on another."""
        missing, values = np.isnan(values), self.filled(values)
        moving = np.flatnonzero(missing.any(1))
        for _ in range(_MAX_PROJECTIONS):
            if not len(moving):
                break
            rows = values[moving]
            change = np.where(missing[moving], self._invert(self.transform(rows)) - rows, 0)
            values[moving] += change
            moving = moving[(np.abs(change) > _TOLERANCE * self.scale).any(1)]
        return values


def _expected_columns(transformer: Any, labels: list[Hashable]) -> tuple[Any, list[int]]:
    """The names to give the states, if any, and their order: a frozen transformer has its own."""
    named, order = all(isinstance(label, str) for label in labels), list(range(len(labels)))
    if not (isinstance(transformer, FrozenEstimator) and hasattr(transformer, "n_features_in_")):
        return labels if named else None, order
    names = list(getattr(transformer, "feature_names_in_", []))
    if not (named and names):
        return names if len(names) == len(labels) else None, order
    if set(names) != set(labels):
        raise ValueError(
            f"The frozen transformer was fitted on {names}, but the states are {labels}."
        )
    return names, [labels.index(name) for name in names]
