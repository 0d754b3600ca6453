"""The fit that all estimators share: reading the data, and keeping the result or nothing."""

from __future__ import annotations

import copy
from abc import ABCMeta, abstractmethod
from contextlib import nullcontext
from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar, Self, cast

import numpy as np
from joblib import parallel_config
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted

from .._boundary.arguments import per_point, read_points
from .._boundary.batch import Batch
from .._boundary.clock import DateClock
from .._boundary.ends import Ends
from .._boundary.schema import Schema
from .._fitting.progress import Progress
from .._inference.grid import informative_rows
from .._numerics.arrays import Array
from .._numerics.sequences import Sequences
from .._numerics.threads import on_one_thread
from .._prediction.circular import Circular
from .._prediction.predictive import Belief, Predictive, Simulator
from .angles import read_angles
from .checks import check_count
from .likelihoods import Likelihoods, event_columns
from .limits import check_fit_size
from .progress import progress_bar


class SequenceEstimator(BaseEstimator, metaclass=ABCMeta):
    """Turns the user's data into a `Predictive`, by the subclass's ``_fit_model``."""

    time: Any
    dt: float | None
    time_unit: Any
    controls: Any
    n_context: int
    n_paths: int
    n_jobs: int | None
    random_state: Any
    verbose: int
    likelihood: Any = "auto"
    censoring: Any = None
    events: Any = None
    circular: Any = None

    _belief: Belief
    _ends: Ends
    _training: Sequences | None
    _allows_hidden_states: ClassVar[bool] = False
    _max_states: ClassVar[float] = 100

    @abstractmethod
    def _fit_model(self, data: Sequences, seed: int, progress: Progress) -> Predictive:
        """Check the subclass's own parameters, fit, and set its own fitted attributes.

        ``data`` is sorted and in the user's units. It has the rows that `_training_rows` keeps.
        """

    @property
    def _simulator(self) -> Simulator:
        """The one equation that the model is, or the best of those that it averages."""
        model = self._model
        return cast(Simulator, model.inner if isinstance(model, Circular) else model)

    def _training_rows(self, data: Sequences) -> Sequences:
        """The rows that tell something, from each sequence's first value or event to its last."""
        seen = np.append(0, np.cumsum(data.has_values))
        before_last = seen[:-1] < seen[data.offsets[1:]][data.owner]
        timed = self._knows_start()
        keep = informative_rows(data, from_start=not timed) | (timed & (data.position == 0))
        return data.select(keep & before_last).without_empty()

    def _learn_schema(self, X: Any, y: Any) -> tuple[Schema, Batch]:
        return Schema.learn(
            X,
            y,
            time=self.time,
            dt=self.dt,
            time_unit=self.time_unit,
            controls=self.controls,
            events=event_columns(self.events),
        )

    def _depends_on_time(self) -> bool:
        return False

    def _is_periodic(self) -> bool:
        """Whether the equation is."""
        return False

    def _is_autonomous(self) -> bool:
        return not (self._depends_on_time() or self._is_periodic())

    def _knows_start(self) -> bool:
        """Whether the states at a sequence's first row are given, even if it shows no values."""
        return False

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the dynamics. If the fit fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        X : sequence or collection of sequences
            One sequence (an array, a DataFrame or a Series whose rows are times), or a list or
            3-D array of them. NaN is missing. With ``y``, the times of one series.
        y : array-like of shape (n_times,) or (n_times, n_states), default=None
            The states, if ``X`` holds only times and controls.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        twin = copy.copy(self)
        twin.__dict__ = {name: value for name, value in vars(self).items() if name[-1] != "_"}
        twin._fit(X, y)
        self.__dict__ = twin.__dict__
        return self

    def update(self, X: Any, y: Any = None) -> Self:
        """Take in new rows of the training sequences, so that forecasts start after them.

        The dynamics stay as fitted. The cost is that of the new rows alone, and :meth:`forecast`
        then gives what it would if it were passed the whole history.

        Parameters
        ----------
        X : sequence or collection of sequences
            The new rows of each sequence, in the form given to :meth:`fit`. Rows without times
            follow straight on.
        y : array-like, default=None
            The observations, if the model was fitted with ``y``.

        Returns
        -------
        self : object
            The estimator.
        """
        check_is_fitted(self)
        if self._schema.has_target and y is None:
            raise ValueError("The model was fitted with y, so update needs y too.")
        batch = self._schema.read_after(X, y, self._ends.times, self._ends.steps)
        self._likelihoods.check(batch.data.values)
        ends, belief = self._ends.moved_to(batch), self._model.condition(batch.data, self._belief)
        if self._training is not None:
            self._training = self._training.followed_by(batch.data)[0]
        self._ends, self._belief = ends, belief
        return self

    @on_one_thread
    def _fit(self, X: Any, y: Any) -> None:
        self._check_parameters()
        schema, batch = self._learn_schema(X, y)
        self._likelihoods = Likelihoods.of(self.likelihood, self.censoring, schema.style.labels)
        self._angles = read_angles(self.circular, self._likelihoods, batch.data.values)
        self._likelihoods.check(batch.data.values)
        data = self._training_rows(batch.data)
        check_fit_size(data, self._max_states)
        empty = np.isnan(data.values).all(0)
        if empty.any() and not self._allows_hidden_states:
            label = schema.style.labels[empty.argmax()]
            raise ValueError(f"Column {label!r} has no values: it is NaN in every row. Drop it.")
        self._describe(schema, batch)
        self._schema, self._seed = schema, _seed_from(self.random_state)
        workers = parallel_config(n_jobs=self.n_jobs) if self.n_jobs else nullcontext()
        with workers, progress_bar(type(self).__name__, self.verbose) as progress:
            fit = partial(self._fit_model, seed=self._seed, progress=progress)
            self._model = Circular.fitted(fit, data, self._angles) if self._angles else fit(data)
        self.noise_ = self._model.noise
        self._extent = np.stack([np.fmin.reduce(data.values), np.fmax.reduce(data.values)])
        for j, turn in self._angles.turns.items():
            self._extent[:, j] = self._angles.lows[j] + np.array([0, turn])
        self._ends = Ends.of(batch, schema.clock)
        self._belief = self._model.condition(batch.data)
        self._training = data if schema.has_target else None
        # Several sequences without times all start at zero, and so may later ones.
        own_origin = schema.timed or (self._is_periodic() and len(batch.data) == 1)
        self._needs_times = own_origin and not self._is_autonomous()

    def _check_parameters(self) -> None:
        if self.dt is not None:
            check_scalar(self.dt, "dt", Real)
            if not 0 < self.dt < np.inf:
                raise ValueError(f"dt must be positive and finite, got {self.dt!r}.")
        check_count(self.n_context, "n_context")
        check_count(self.n_paths, "n_paths")
        if self.n_jobs is not None and not check_scalar(self.n_jobs, "n_jobs", Integral):
            raise ValueError("n_jobs must not be 0. Use None for one worker, or -1 for all.")
        check_scalar(self.verbose, "verbose", Integral, min_val=0)

    def _describe(self, schema: Schema, batch: Batch) -> None:
        """Set the fitted attributes that tell of the data's form."""
        labels, clock = schema.columns.labels, schema.clock
        self.n_features_in_ = len(labels)
        if schema.columns.named and all(isinstance(label, str) for label in labels):
            self.feature_names_in_ = np.array(labels, dtype=object)
        self.state_names_, self.control_names_ = schema.state_names, schema.control_names
        self.dt_ = clock.step
        self.time_unit_, self.time_origin_ = None, None
        if isinstance(clock, DateClock):
            self.time_unit_ = str(clock.unit)
            self.time_origin_ = clock.origin_like(getattr(batch.rows.stamps[0], "dtype", None))

    def _read(self, X: Any, y: Any = None) -> Batch:
        check_is_fitted(self)
        batch = self._schema.read(X, y, needs_times=self._needs_times)
        self._likelihoods.check(batch.data.values)
        return batch

    def _read_states(self, X: Any, y: Any = None) -> Batch:
        """Sequences that each show at least one state."""
        batch = self._read(X, y)
        if self._schema.has_target and y is None:
            raise ValueError("The model was fitted with y, so X holds only times, and no states.")
        counts = batch.data.select(batch.data.has_values).lengths
        if not (counts.all() or self._knows_start()):
            raise ValueError(
                f"There are no values in {batch.name(int(counts.argmin()))}, only NaN."
            )
        return batch

    def _states(self, x: Any, name: str) -> Array:
        check_is_fitted(self)
        return read_points(x, self._schema.style.labels, self._schema.state_columns.named, name)

    def _velocity(self, velocity: Any, n: int) -> Array | None:
        if self._simulator.order == 1:
            if velocity is not None:
                raise ValueError("velocity= is given, but the model is of order 1, and has none.")
            return None
        if velocity is None:
            raise ValueError(
                "The model is of order 2, so its state includes a velocity. Pass velocity=, "
                "or fit with order=1."
            )
        if np.isscalar(velocity):
            velocity = np.full(len(self.state_names_), velocity)
        return per_point(self._states(velocity, "velocity"), n, "velocity")

    def _seed_for(self, random_state: Any) -> int:
        return self._seed if random_state is None else _seed_from(random_state)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")


def _seed_from(random_state: Any) -> int:
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    return int(check_random_state(random_state).randint(2**31 - 1))
