"""An estimator that learns in a transformed space and answers in the original one."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, cast

import numpy as np
from sklearn.base import MetaEstimatorMixin, clone

from .._boundary.batch import Batch
from .._estimators.forecasting import ForecastingRegressor
from .._fitting.progress import Progress
from .._numerics.sequences import Sequences
from .._prediction.query import Query
from .._wrappers import set_innermost
from ._model import TransformedModel
from ._transformer import SequenceTransformer


def _regressors(name: str) -> Any:
    return property(lambda self: getattr(self.regressor, name), doc=":meta private:")


class TransformedStateRegressor(MetaEstimatorMixin, ForecastingRegressor):
    """Learn the dynamics of transformed states, such as principal components or logarithms.

    Every method takes and gives the original states. Paths are inverted one by one, so means and
    intervals are right under a nonlinear transform too. What the transform discards is added to
    the observation noise, and :meth:`score` is measured on the original states, so a search over
    ``transformer__n_components`` is fair. Where a path reaches a state that has no inverse, as it
    may under Box-Cox, it is read at the edge of the training data.

    Parameters
    ----------
    regressor : estimator
        One of sksde's. Its ``time``, ``controls`` and other parameters describe the original
        data. Times and controls are not transformed.
    transformer : transformer
        Any scikit-learn transformer with an ``inverse_transform``.

    Attributes
    ----------
    regressor_ : estimator
        Fitted to the transformed states. Ask it for their ``drift`` and ``diffusion``.
    transformer_ : SequenceTransformer
        Takes sequences to what ``regressor_`` reads. Its own ``transformer_`` is the fitted clone
        of ``transformer``.
    noise_ : ndarray of shape (n_states,)
        Standard deviation of the observation noise at the median state, the reconstruction error
        included.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.preprocessing import FunctionTransformer
    >>> from sksde import GPSDERegressor
    >>> from sksde.compose import TransformedStateRegressor
    >>> from sksde.datasets import load_hare_lynx
    >>> logarithm = FunctionTransformer(np.log, np.exp)
    >>> model = TransformedStateRegressor(GPSDERegressor(random_state=0), logarithm)
    >>> pelts = model.fit(load_hare_lynx()).forecast(10)
    >>> pelts.columns, bool(pelts.samples.min() > 0)
    (['hare', 'lynx'], True)
    """

    time, dt, time_unit = _regressors("time"), _regressors("dt"), _regressors("time_unit")
    controls, n_context = _regressors("controls"), _regressors("n_context")
    n_paths, random_state = _regressors("n_paths"), _regressors("random_state")
    n_jobs = _regressors("n_jobs")
    verbose = 0  # the regressor shows its own progress
    _max_states = 10_000

    def __init__(self, regressor: Any, transformer: Any) -> None:
        self.regressor = regressor
        self.transformer = transformer

    def _check_parameters(self) -> None:
        if not isinstance(self.regressor, ForecastingRegressor):
            raise TypeError(f"regressor must be one of sksde's estimators, got {self.regressor!r}.")
        if not hasattr(self.transformer, "inverse_transform"):
            raise TypeError(f"transformer must have inverse_transform, got {self.transformer!r}.")
        super()._check_parameters()

    def _fit(self, X: Any, y: Any) -> None:
        self._check_parameters()
        # Faults in the data are named here, by the user's own columns, before they are mixed.
        if self.regressor.events or getattr(self.regressor, "accumulators", None):
            raise ValueError(
                "events and accumulators act on a state, which a transform would change. Leave "
                "one out."
            )
        if self.regressor.circular:
            raise ValueError(
                "A transform would change the turn of a circular column. Leave one out."
            )
        self._check_likelihood()
        self._learn_schema(X, y)
        regressor = clone(self.regressor)
        if y is None:
            transformer = SequenceTransformer(
                self.transformer, time=self.time, controls=self.controls
            )
            transformed = transformer.fit_transform(X)
            self.regressor_ = _point_at(regressor, transformer).fit(transformed)
        else:
            transformer = SequenceTransformer(self.transformer)
            self.regressor_ = regressor.fit(X, transformer.fit_transform(y))
        self.transformer_ = transformer
        super()._fit(X, y)

    def _check_likelihood(self) -> None:
        if self.regressor.censoring:
            raise ValueError(
                "A transform would move the values away from the limits of censoring. Leave one "
                "out: likelihood='lognormal' takes the place of a logarithm."
            )
        given = self.regressor.likelihood
        names = given.values() if isinstance(given, Mapping) else [given]
        if own := [name for name in names if name in ("poisson", "negative_binomial", "lognormal")]:
            raise ValueError(
                f"likelihood={own[0]!r} describes the values as they were measured, which a "
                "transform would change. Leave one out."
            )

    def _fit_model(self, data: Sequences, seed: int, progress: Progress) -> TransformedModel:
        return TransformedModel(self.regressor_._model, self.transformer_._map, data)

    @property
    def _simulator(self) -> TransformedModel:
        return cast(TransformedModel, self._model).around(self.regressor_._simulator)

    def _depends_on_time(self) -> bool:
        return self.regressor_._depends_on_time()

    def _knows_start(self) -> bool:
        return self.regressor_._knows_start()

    def _is_periodic(self) -> bool:
        return self.regressor_._is_periodic()

    def _asking(self, X: Any) -> tuple[Batch, Callable[[Sequences], Query]]:
        batch, ask = super()._asking(X)
        known = ask(batch.data).known
        self._check_transformable(batch, known, "the first rows of ", " Raise n_context.")
        return batch, ask

    def _read_states(self, X: Any, y: Any = None) -> Batch:
        batch = super()._read_states(X, y)
        if np.isnan(batch.data.values).any():
            # The first row with the most values, so that no later one is read needlessly.
            data = batch.data
            fullest = np.lexsort((np.isnan(data.values).sum(1), data.owner))[data.offsets[:-1]]
            self._check_transformable(batch, data.windows(fullest, fullest + 1), "", "")
        return batch

    def _check_transformable(self, batch: Batch, data: Sequences, part: str, way_out: str) -> None:
        encoded = replace(data, values=self.transformer_._map.forward(data.values))
        if not (counts := encoded.select(encoded.has_values).lengths).all():
            raise ValueError(
                f"There are too many gaps in {part}{batch.name(int(counts.argmin()))} to "
                f"transform it: a row needs at least {encoded.values.shape[1]} values.{way_out}"
            )

    def residuals(self, X: Any, y: Any = None) -> Any:
        """Standardised one-step errors of the transformed states, where the noise is Gaussian.

        Parameters
        ----------
        X : sequence or collection of sequences
            In the form given to :meth:`fit`.
        y : array-like, default=None
            The observations, if the model was fitted with ``y``.

        Returns
        -------
        residuals : like the transformed ``X``, or ``y``
        """
        regressor, X, y = self._inner(X, y)
        return regressor.residuals(X, y)

    def _inner(self, X: Any, y: Any) -> tuple[Any, Any, Any]:
        """The fitted regressor, and the data as it reads them."""
        self._read_states(X, y)
        if y is None:
            return self.regressor_, self.transformer_.transform(X), None
        return self.regressor_, X, self.transformer_.transform(y)


def _point_at(regressor: Any, transformer: SequenceTransformer) -> Any:
    """Tell ``regressor`` where the time and the controls are among the transformed columns."""
    columns = transformer._new_columns
    if columns.time is not None:
        set_innermost(regressor, time=columns.labels[columns.time])
    if columns.controls:
        set_innermost(regressor, controls=columns.labels_of(columns.controls))
    return regressor
