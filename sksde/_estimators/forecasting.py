"""Predictions, forecasts, simulation and smoothing."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._boundary.batch import Batch, Future
from .._boundary.ends import Ends
from .._boundary.horizon import future_after, read_future
from .._numerics.sequences import Sequences
from .._prediction.predictive import Belief, Moments, Predictive
from .._prediction.query import Query
from .._prediction.workers import draws_in_parts, moments_in_parts
from .checks import check_count
from .limits import check_sample_size
from .scoring import ScoringMethods


class ForecastingRegressor(ScoringMethods):
    """Forecasting, smoothing and scoring for any estimator that can fit a `Predictive`."""

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The mean of each sequence at its own times, forecast from its first rows.

        States after the first ``n_context`` rows are never read, and may be NaN. If the model was
        fitted with ``y``, this is the posterior mean at any times: smoothed within the training
        data, and forecast beyond it. The result repeats exactly from call to call.

        Parameters
        ----------
        X : sequence or collection of sequences
            In the form given to :meth:`fit`.
        return_std : bool, default=False
            Whether to return the standard deviation of an observation too.

        Returns
        -------
        mean : like ``X``, or like ``y``
            Columns of times and controls are passed through.
        std : like ``mean``
            Only with ``return_std``.
        """
        (batch, ask), n_paths = self._asking(X), check_count(self.n_paths, "n_paths")
        model, seed = self._model, self._seed
        mean, std = moments_in_parts(
            lambda data: ask(data).moments(model, n_paths, seed), batch.data, n_paths, self.n_jobs
        )
        return (batch.write(mean), batch.write(std)) if return_std else batch.write(mean)

    def predict_distribution(
        self, X: Any, n_samples: int | None = None, *, random_state: Any = None
    ) -> Any:
        """Sample paths of what :meth:`predict` gives the mean of.

        Parameters
        ----------
        X : sequence or collection of sequences
            In the form given to :meth:`fit`.
        n_samples : int, default=None
            The number of paths; by default ``n_paths``.
        random_state : int, RandomState or Generator, default=None
            By default the seed of the fit is used, so that calls repeat.

        Returns
        -------
        forecast : Forecast, or a list with one for each sequence
            Its times are sorted.
        """
        batch, ask = self._asking(X)
        n_samples = self._n_samples(n_samples, len(batch.data.times))
        draw, seed = partial(ask(batch.data).draws, self._model), self._seed_for(random_state)
        draws = draws_in_parts(draw, batch.data, n_samples, seed, self.n_jobs)
        return batch.forecasts(*draws, self._angles)

    def forecast(
        self,
        horizon: Any,
        X: Any = None,
        n_samples: int | None = None,
        *,
        controls: Any = None,
        events: Any = None,
        random_state: Any = None,
    ) -> Any:
        """Sample paths past the end of each sequence, given its rows.

        Parameters
        ----------
        horizon : int or array-like
            A number of steps, or increasing future times: one array for all sequences, or a list
            with one for each. Steps continue an evenly spaced sequence, and are otherwise those
            of the training data.
        X : sequence or collection of sequences, default=None
            By default the training sequences.
        n_samples : int, default=None
            The number of paths; by default ``n_paths``.
        controls : array-like of shape (n_times, n_controls), default=None
            The controls from each future time on; until the first, those of the last row hold.
            One row stands for all times, a list gives each sequence its own, and a frame with a
            time index is matched by time. Needed if the model has controls.
        events : dict or frame, default=None
            Future events, such as a dosing plan: ``{column: {time: amount}}``, a frame with a time
            index, or a list with one of those for each sequence. By default there are none.
        random_state : int, RandomState or Generator, default=None
            By default the seed of the fit is used, so that calls repeat.

        Returns
        -------
        forecast : Forecast, or a list with one for each sequence
        """
        check_is_fitted(self)
        batch = None if X is None else self._read_states(X)
        ends = self._ends if batch is None else Ends.of(batch, self._schema.clock)
        if horizon is None or isinstance(horizon, int | float | np.number):
            self._n_samples(n_samples, check_count(horizon, "horizon") * len(ends.times))
        future = future_after(ends, horizon, controls, self._schema, events)
        n_samples = self._n_samples(n_samples, len(future.data.times))
        start = self._belief if batch is None else self._model.condition(batch.data)
        return self._sample(self._model, start, future, n_samples, random_state)

    def simulate(
        self,
        x0: Any,
        times: Any,
        n_samples: int | None = None,
        *,
        controls: Any = None,
        events: Any = None,
        velocity: Any = None,
        random_state: Any = None,
    ) -> Any:
        """Sample paths from an exactly known state.

        Parameters
        ----------
        x0 : array-like of shape (n_states,) or (n_starts, n_states)
            The state at the first of ``times``.
        times : array-like of shape (n_times,)
            Increasing dates, or numbers in time units. A list gives each start its own.
        n_samples : int, default=None
            The number of paths; by default ``n_paths``.
        controls : array-like of shape (n_times, n_controls), default=None
            The controls from each time on, as for :meth:`forecast`.
        events : dict or frame, default=None
            As for :meth:`forecast`.
        velocity : array-like shaped like ``x0``, default=None
            The velocity at the start. Needed if the model is of order 2.
        random_state : int, RandomState or Generator, default=None
            By default the seed of the fit is used, so that calls repeat.

        Returns
        -------
        forecast : Forecast, or a list with one for each start
        """
        x = self._states(x0, "x0")
        many = len(x) > 1 or len(getattr(x0, "shape", None) or np.shape(x0)) == 2
        styles = [self._schema.style] * len(x)
        future = read_future(times, controls, self._schema, styles, many, "times", events)
        if future.data.lengths.min() < 2:
            raise ValueError("times must hold two or more times: that of x0, and those to reach.")
        first = future.data.offsets[:-1]
        rows = future.data.windows(first, first + 1)
        rows = replace(rows, events=0 * rows.events)  # they are due once that row is shown
        start = self._simulator.belief_at(x, self._velocity(velocity, len(x)), rows)
        n_samples = self._n_samples(n_samples, len(future.data.times))
        return self._sample(self._simulator, start, future, n_samples, random_state)

    def smooth(
        self, X: Any, return_std: bool = False, *, y: Any = None, states: bool = False
    ) -> Any:
        """The states without their noise and with gaps filled, given all of each sequence.

        Parameters
        ----------
        X : sequence or collection of sequences
            In the form given to :meth:`fit`.
        return_std : bool, default=False
            Whether to return the standard deviation of the states too.
        y : array-like, default=None
            The observations, if the model was fitted with ``y``.
        states : bool, default=False
            Whether to return the equation's own states, hidden ones too, in place of the columns.

        Returns
        -------
        mean : like ``X``, or like ``y``
            With ``states`` it has one column for each state, and no others.
        std : like ``mean``
            Only with ``return_std``.
        """
        batch = self._read_states(X, y)
        if states:
            labels, (mean, std) = self._smooth_states(batch.data)
            batch = batch.labelled(labels)
        else:
            mean, std = self._model.smooth(batch.data)
        return (batch.write(mean), batch.write(std)) if return_std else batch.write(mean)

    def _smooth_states(self, data: Sequences) -> tuple[list[Hashable], Moments]:
        """The states' labels, and their posterior at each row in the user's units."""
        return self._schema.style.labels, self._model.smooth(data)

    def _asking(self, X: Any) -> tuple[Batch, Callable[[Sequences], Query]]:
        """The rows, and what is asked of any of their sequences."""
        check_is_fitted(self)
        if self._training is not None:
            return self._read(X), partial(Query.around, self._training)
        n_context = check_count(self.n_context, "n_context")
        return self._read_states(X), partial(Query.after_context, n_context=n_context)

    def _n_samples(self, n_samples: int | None, n_times: int) -> int:
        n_samples = check_count(self.n_paths if n_samples is None else n_samples, "n_samples")
        check_sample_size(n_samples, n_times, len(self.state_names_))
        return n_samples

    def _sample(
        self, model: Predictive, start: Belief, future: Future, n_samples: int, random_state: Any
    ) -> Any:
        draw, seed = partial(model.sample, start, future.data), self._seed_for(random_state)
        draws = draws_in_parts(draw, future.data, n_samples, seed, self.n_jobs)
        return future.forecasts(*draws, self._angles)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        tags.target_tags.required = False
        tags.target_tags.multi_output = True
        return tags
