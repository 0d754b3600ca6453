"""How well a fitted model accounts for data."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from .._boundary.batch import Batch
from .._numerics.arrays import Array
from .._prediction.query import Query
from .._prediction.skill import model_skill
from .fitting import SequenceEstimator


class ScoringMethods(RegressorMixin, SequenceEstimator):
    """The score, the likelihood and the residuals."""

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Forecast skill: 1 is perfect, and 0 is no better than a naive forecast.

        It is ``1 - CRPS / naive CRPS`` for each state, averaged. The naive forecast is the better
        of the marginal distribution of ``X`` and a random walk. Forecasts start at up to 100
        evenly spread rows, each given up to 10 rows before it, and run for twice the lag at which
        the autocorrelation of ``X`` falls under 1/e, up to 100 rows. The test and its random
        numbers depend on ``X`` alone, so all candidates of a search meet the same one.

        If the model was fitted with ``y``, the score is the R² of :meth:`predict`.

        Parameters
        ----------
        X : sequence or collection of sequences
            In the form given to :meth:`fit`.
        y : array-like, default=None
            The observations, if the model was fitted with ``y``.
        sample_weight : array-like, default=None
            One weight for each sequence of a collection, or for each row of a single sequence.

        Returns
        -------
        score : float
            Higher is better.
        """
        batch = self._read(X, y)
        weights = _row_weights(batch, sample_weight)
        if self._training is None:
            return model_skill(self._model, batch.data, weights, timed=self._knows_start())
        if y is None:
            raise ValueError("The model was fitted with y, so score needs y too.")
        mean, _ = Query.around(self._training, batch.data).moments(
            self._model, self.n_paths, self._seed
        )
        truth, seen = batch.data.values, ~np.isnan(batch.data.values)
        if not seen.any():
            raise ValueError("There are no values in y, only NaN.")
        for j in self._angles.turns:  # an angle varies about its circular mean
            centre = self._angles.mean(truth[seen[:, j]]) if seen[:, j].any() else truth
            truth = np.where(
                np.arange(truth.shape[1]) == j, self._angles.nearest(truth, centre), truth
            )
        mean = self._angles.nearest(mean, truth)
        from sklearn.metrics import r2_score  # slow to import, and seldom needed

        scores = [
            r2_score(truth[rows, j], mean[rows, j], sample_weight=weights[rows])
            for j, rows in enumerate(seen.T)
            if rows.any()
        ]
        return float(np.mean(scores))

    def log_likelihood(self, X: Any, y: Any = None) -> Array:
        """The log density of each sequence, given its first row.

        Parameters
        ----------
        X : sequence or collection of sequences
            In the form given to :meth:`fit`.
        y : array-like, default=None
            The observations, if the model was fitted with ``y``.

        Returns
        -------
        log_likelihood : ndarray of shape (n_sequences,)
        """
        data = self._read_states(X, y).data
        return np.bincount(data.owner, self._model.log_densities(data), len(data))

    def residuals(self, X: Any, y: Any = None) -> Any:
        """One-step forecast errors over their standard deviations.

        Under a sound model they are independent and standard normal.

        Parameters
        ----------
        X : sequence or collection of sequences
            In the form given to :meth:`fit`.
        y : array-like, default=None
            The observations, if the model was fitted with ``y``.

        Returns
        -------
        residuals : like ``X``, or like ``y``
            NaN where there is no error to report: at missing values, and in each first row.
        """
        batch = self._read_states(X, y)
        return batch.write(self._model.residuals(batch.data))

    def robust_weights(self, X: Any, y: Any = None) -> tuple[Any, Any]:
        """How much each value, and the step that leads to it, counts under the heavy tails.

        A weight is 1 for what is ordinary. It is near 0 for a gross error among the values, and
        for a jump among the steps.

        Parameters
        ----------
        X : sequence or collection of sequences
            In the form given to :meth:`fit`.
        y : array-like, default=None
            The observations, if the model was fitted with ``y``.

        Returns
        -------
        values, steps : like ``X``, or like ``y``
            NaN at missing values.
        """
        batch = self._read_states(X, y)
        values, steps = self._model.weights(batch.data)
        return batch.write(values), batch.write(steps)


def _row_weights(batch: Batch, sample_weight: Any) -> Array:
    if sample_weight is None:
        return np.ones(len(batch.data.times))
    weights = np.asarray(sample_weight, dtype=float)
    n, each = (len(batch.data), "sequence") if batch.many else (len(batch.rows.tables[0]), "row")
    if weights.shape != (n,) or not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError(
            f"sample_weight must be {n} finite, non-negative numbers, one for each {each} of X."
        )
    return weights[batch.data.owner] if batch.many else weights[batch.rows.source]
