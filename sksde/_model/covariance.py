"""A covariance matrix to be estimated, with the form that it must keep."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._numerics.arrays import Array


@dataclass(frozen=True)
class Covariance:
    """``form`` is ``"diag"``, ``"full"``, or ``"scalar"``: known but for one factor."""

    matrix: Array
    form: str = "diag"

    @classmethod
    def independent(cls, variances: Array) -> Covariance:
        return cls(np.diag(variances))

    def __len__(self) -> int:
        return len(self.matrix)

    @property
    def variances(self) -> Array:
        return np.diag(self.matrix)

    @cached_property
    def axes(self) -> Array:
        """A root whose columns are the principal axes."""
        if self.form != "full":
            return np.diag(np.sqrt(self.variances))
        levels, axes = np.linalg.eigh(self.matrix)
        return axes * np.sqrt(levels.clip(1e-14 * levels[-1]))

    @cached_property
    def root(self) -> Array:
        """A triangular root, which unlike the axes changes smoothly with the matrix."""
        return np.linalg.cholesky(self.matrix) if self.form == "full" else self.axes
