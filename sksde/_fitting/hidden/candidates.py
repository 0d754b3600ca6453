"""One autoregression, from its start through its training to a member of the average."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from ..._model.memory import Autoregression, Member, Memory, inputs_of
from ..._numerics.arrays import Array
from ..progress import Progress
from .plans import Plan
from .record import Record, Trials, evenly
from .training import Prior, descend, forecasts, responses

_WORK = 4e8  # multiplications in the Gram matrix of one step
_MAX_ROWS = 3000  # values in one step


@dataclass(frozen=True)
class Candidate:
    plan: Plan
    model: Autoregression
    prior: Prior
    record: Record
    states: Array  # (nodes, states)

    @classmethod
    def start(
        cls,
        plan: Plan,
        memory: Memory,
        n: int,
        record: Record,
        lengthscale: float | None,
        rng: np.random.Generator,
    ) -> Candidate:
        """Least squares for the linear part, and ``n`` flat kernels near random states."""
        states = memory.states(record.nodes)
        origins = record.origins(1.5 * memory.span)
        trials = record.trials(states, evenly(origins[origins < record.cut], _MAX_ROWS), 1)
        z, y, weights = (
            inputs_of(trials.starts, trials.controls[0]),
            trials.values[0],
            trials.weights[0],
        )
        d, p, spread = z.shape[1], y.shape[1], np.sqrt(z.var(0).sum()).clip(0.1)
        ridge = 1e-6 * len(z) * np.eye(d)
        linear = np.array(
            [
                np.linalg.solve(w * z.T @ z + ridge, w * z.T @ own)
                for w, own in zip(weights.T, y.T, strict=True)
            ]
        )
        missed = np.sqrt(
            ((weights * (y - z @ linear.T) ** 2).sum(0) + 1e-3) / weights.sum(0).clip(1)
        )

        sharpness = (
            plan.sharpness
            if lengthscale is None
            else np.sqrt(p + trials.controls.shape[2]) / lengthscale
        )
        reach = np.append(np.full(d - 1, sharpness / spread), 1)
        directions = reach * rng.standard_normal((n, d))
        directions[:, -1] = directions[:, -1] / 2 - (directions * rng.choice(z, n))[:, :-1].sum(1)
        model = Autoregression(memory, np.hstack([linear, np.zeros((p, n))]), directions)

        # Kernels are expected to be as high as what the linear part misses.
        stds = np.hstack([np.full((p, d), 3 / spread), np.outer(missed, np.ones(n))])
        relevance = np.append(3 + np.arange(d - 1), 0) * (lengthscale is None)
        groups = np.append(np.tile(np.repeat([1, 2], [d, n]), p), relevance.repeat(n))
        prior = Prior(np.append(stds, reach.repeat(n)) ** -2.0, groups, np.ones(groups.max() + 1))
        return cls(plan, model, prior, record, states)

    def on(self, record: Record) -> Candidate:
        return replace(self, record=record, states=self.model.memory.states(record.nodes))

    def trained(self, n_single: int, n_multiple: int, stop: int, progress: Progress) -> Candidate:
        """After steps on single errors, then on longer trials, of the nodes before ``stop``."""
        model, prior, record = self.model, self.prior, self.record
        origins = record.origins(1.5 * model.memory.span)
        origins, p = origins[origins < stop], len(model.weights)
        n_rows = int(min(_MAX_ROWS, _WORK / len(model.parameters) ** 2) / p)
        trial = max(2, min(self.plan.trial, record.typical_length // 3, len(record) // 6, 100 // p))
        for length, n_steps in ((1, n_single), (trial, n_multiple)):
            if n_steps:
                n_trials = max(8, min(n_rows, 2 * stop) // length)
                trials = record.trials(self.states, evenly(origins, n_trials), length, stop)
                tick = partial(progress, "hidden states")
                model, prior = descend(model, prior, trials, self._bounds, n_steps, tick)
        return replace(self, model=model, prior=prior)

    @property
    def _bounds(self) -> tuple[Array, Array]:
        return self.record.extent.low - 1, self.record.extent.high + 1

    def errors(self, origins: Array, length: int) -> tuple[Array, Trials]:
        """Of forecasts with no noise."""
        trials, bounds = (
            self.record.trials(self.states, origins, length),
            self.record.extent.bounds(self.model, self.record.extent),
        )
        return trials.values - forecasts(self.model, trials, bounds)[1].clip(*bounds), trials

    @cached_property
    def _one_step_errors(self) -> tuple[Array, Trials]:
        return self.errors(self.record.origins(1.5 * self.model.memory.span), 1)

    def surprises(self) -> Array:
        """Squared one-step errors, over their variance."""
        errors, trials = self._one_step_errors
        return np.where(trials.weights[0] > 0.5, errors[0] ** 2, 0) / np.diag(self.innovation())

    def innovation(self) -> Array:
        """The covariance of one-step errors, with the held-out ones counting for half."""
        record = self.record
        errors, trials = self._one_step_errors
        weights = trials.weights[0] * np.where(trials.nodes[0] < record.cut, 1, 3)[:, None]
        scaled = errors[0] * np.sqrt(weights / weights.sum(0).clip(1))
        covariance = scaled.T @ scaled
        return covariance + np.diag(1e-3 * np.diag(covariance) + 1e-8 + ~weights.any(0))

    def member(self, innovation: Array) -> Member:
        """The white noise is the floor of the spectrum, whose inverse the model's slopes give."""
        model, states = self.model, evenly(self.states, 2000)
        some = evenly(np.arange(len(self.states)), 64)
        slopes = model.slopes(inputs_of(self.states[some], self.record.nodes.controls[some]))
        echoes = slopes[:, None] @ responses(model, model.memory.reach)
        whitening = np.concatenate(
            [np.broadcast_to(np.eye(len(innovation)), echoes[:, :1].shape), -echoes], axis=1
        )
        gains = np.fft.fft(np.linalg.solve(np.linalg.cholesky(innovation), whitening), axis=1)
        inverse = (np.abs(gains) ** 2).sum(2).mean(0)
        white = 1 / inverse.max(0)
        blur = white * (1 - white * inverse.mean(0)).clip(1 / len(self.record))
        centred = states - states.mean(0)
        start, largest = (
            (states.mean(0), centred.T @ centred / len(states)),
            2 * self.surprises().max(),
        )
        return Member(
            model, innovation, white, blur, self.record.scatter, start, self.record.extent, largest
        )
