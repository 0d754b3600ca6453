"""An estimator whose states need not be its columns, with known starts, events and subjects."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any, ClassVar, cast

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._boundary.arguments import read_points
from .._boundary.batch import Batch
from .._boundary.schema import Schema
from .._fitting.parametric.fit import Fit
from .._fitting.parametric.request import Request
from .._model.known.parts import KnownModel
from .._model.known.signature import check_names
from .._numerics.arrays import Array
from .._numerics.sequences import Sequences
from .._prediction.circular import Circular
from .._prediction.fitted import Fitted
from .._prediction.predictive import Moments
from . import experiment_parameters as read
from .known_equation import KnownEquationRegressor


class ExperimentMethods(KnownEquationRegressor):
    _allows_hidden_states: ClassVar[bool] = True
    _user_frame: ClassVar[int] = 7

    hidden_guess: Any
    states: Any
    observation_function: Callable[..., Any] | None
    diffusion_function: Callable[..., Any] | None
    initial_state: Any
    state_bounds: Any
    accumulators: Any
    random_effects: Any

    def _knows_start(self) -> bool:
        return self._has_initial_state

    def _learn_schema(self, X: Any, y: Any) -> tuple[Schema, Batch]:
        self._has_initial_state, (schema, batch) = (
            self.initial_state is not None,
            super()._learn_schema(X, y),
        )
        schema = replace(schema, closes_rows=bool(read.names(self.accumulators, "accumulators")))
        return schema, replace(batch, data=schema.closed(batch.data))

    def _experiment(self, data: Sequences, diffusion_type: str) -> Request:
        request, columns = self._request(data, diffusion_type), self._schema.style.labels
        self._state_labels = states = read.names(self.states, "states") or columns
        shown, hidden = None, np.ones(len(states), bool)
        if self.observation_function is None:
            shown = read.shown_states(states, columns)
            hidden[shown] = np.isnan(data.values).all(0)
        if hasattr(self.theta0, "keys"):
            for label, n_leading in (
                ("diffusion_function", 2),
                ("observation_function", 2),
                ("initial_state", 0),
            ):
                if callable(function := getattr(self, label)):
                    check_names(
                        function, tuple(self.theta_names_), request.has_controls, label, n_leading
                    )
        return replace(
            request,
            labels=states,
            shown=shown,
            observation_function=self.observation_function,
            initial_state=self.initial_state,
            guess=read.guess(self.hidden_guess, states, hidden),
            limits=read.limits(self.state_bounds, states),
            events=read.events(self.events, self.accumulators, states),
            random=read.random(self.random_effects, self.theta_names_, request.parameters, data),
            families=self._likelihoods.families(log_counts=False),
            angles=self._angles,
            robust=self._likelihoods.robust,
            jumps=not self._likelihoods.all_gaussian,
        )

    def _keep_states(self, fit: Fit) -> None:
        model = fit.top.model
        states = model.drift.system.units.states.linear(
            fit.top.smoothed.mean[:, model.layout["position"]]
        )
        self._state_extent = np.array([states.min(0), states.max(0)])
        for i, turn in (angles := model.drift.system.units.angles).turns.items():
            self._state_extent[:, i] = angles.lows[i] + np.array([0, turn])
        if self.states is not None:
            self.state_names_ = [str(label) for label in self._state_labels]

    def _fit(self, X: Any, y: Any) -> None:
        super()._fit(X, y)
        if self.states is not None or self.observation_function is not None:
            self._extent = self._state_extent
        system = cast(KnownModel, self._equation.model).drift.system
        own = np.tile(self.theta_, (len(self._ends.times), 1))
        own[:, system.effects.which] = system.effects.restore(
            self._belief.mean[:, system.layout.n_moving :]
        )
        self.sequence_theta_ = system.parameters.clip(own)

    def _states(self, x: Any, name: str) -> Array:
        check_is_fitted(self)
        if self._state_labels is self._schema.style.labels:
            return super()._states(x, name)
        return read_points(x, self._state_labels, True, name)

    def _smooth_states(self, data: Sequences) -> tuple[list[Hashable], Moments]:
        fitted = cast(Fitted, self._simulator)
        data = self._model.unwrapped(data) if isinstance(self._model, Circular) else data
        scale, moving = fitted.units.states, fitted.model.layout["position"]
        mean, std = (own[:, moving] for own in fitted.smooth_states(data))
        return self._state_labels, Moments(
            fitted.units.angles.wrapped(scale.linear(mean)), std * scale.size
        )
