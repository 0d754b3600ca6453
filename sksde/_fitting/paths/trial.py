"""Forecasts of windows of the data, to compare models and to measure what they miss."""

from __future__ import annotations

import itertools
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from ..._model.learned import LearnedModel
from ..._numerics.arrays import Array
from ..._numerics.integrator import integrate
from ..._numerics.scoring_rules import normal_crps
from .segments import Segments

_WINDOWS = 32  # in each fold
_PATHS = 24
_BEYOND = 2  # times the horizon of the training windows, since forecasts go further too
_LEVEL = 0.9  # of the interval that is made to cover


@dataclass(frozen=True)
class Trial:
    """Errors and variances of forecast observations, (steps, windows, observed), NaN if unseen."""

    errors: Array
    variances: Array
    blocks: Array  # (windows,) shared by windows that start near each other
    folds: Array  # (windows,)

    @classmethod
    def of(cls, by_fold: list[LearnedModel], segments: Segments, seed: int) -> Trial:
        """Forecast each fold's windows with that fold's model."""
        rng = np.random.default_rng(seed)
        n_steps = min(_BEYOND * segments.horizon, segments.ahead.max())
        errors, variances, windows = [], [], []
        for fold, model in enumerate(by_fold):
            own = segments.starts_in(fold)
            rows = own[:: len(own) // _WINDOWS + 1]
            start = np.tile(segments.states[rows], (_PATHS, 1, 1))
            noise = rng.standard_normal((n_steps, *start.shape))
            states = integrate(
                model.draw(_PATHS, int(rng.integers(2**62))),
                start,
                segments.steps(rows, n_steps),
                noise,
                True,
            )
            observed = states[1:, ..., : len(model.observation.noise.variances)]
            errors.append(segments.targets(rows, n_steps) - observed.mean(1))
            variances.append(observed.var(1, ddof=1) + model.observation.noise.variances)
            windows.append(rows)
        rows = np.concatenate(windows)
        ends = segments.grid.rows[rows] + segments.ahead[rows]
        blocks = np.unique(ends - segments.ahead[rows] // segments.horizon, return_inverse=True)[1]
        return cls(
            np.concatenate(errors, 1), np.concatenate(variances, 1), blocks, segments.folds[rows]
        )

    @property
    def misfit(self) -> Array:
        """The variance to add to each state for its intervals to be honest in every fold."""
        needed = (self.errors / ndtri((1 + _LEVEL) / 2)) ** 2 - self.variances
        misfit = np.zeros(needed.shape[2])
        for fold, state in itertools.product(np.unique(self.folds), range(len(misfit))):
            own = needed[:, self.folds == fold, state]
            if not np.isnan(own).all():
                misfit[state] = max(misfit[state], np.nanquantile(own, _LEVEL))
        return misfit

    def losses(self, misfit: Array | float) -> Array:
        """The CRPS of each block, with this variance added."""
        scores = normal_crps(0 * self.errors, np.sqrt(self.variances + misfit), self.errors)
        return np.bincount(self.blocks, np.nansum(scores, (0, 2)))

    def beats(self, other: Trial) -> bool:
        """In the mean of the blocks' log losses, so that one wild block cannot decide it."""
        ours = self.losses(self.misfit)
        theirs = min(other.losses(0.0), other.losses(other.misfit), key=np.sum)
        counted = (ours > 0) & (theirs > 0)
        return bool(np.log(theirs[counted] / ours[counted]).sum() > 0)
