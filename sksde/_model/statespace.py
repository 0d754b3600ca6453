"""The model, in standard units and in Itô's sense:

    dx = f(x, t, u) dt + G(x, t, u) dW + jumps + events,        y ~ Family(h(x, t, u)).

Throughout, ``x`` is (n, states), ``t`` is (n,) and ``u`` is (n, controls). A part's ``draw`` gives
one function for each path, of ``x`` shaped (paths, n, states). All parts get the same ``seed``, so
that those which share parameters can draw the same ones.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from .._numerics.arrays import Array
from .._numerics.integrator import Steps
from .layout import Layout
from .observation import Observation, PathFunction
from .start import Start
from .tails import Tail

Kick = Callable[[Array, Array, Array, Array], Array]


class Drift(Protocol):
    def __call__(self, x: Array, t: Array, u: Array) -> Array:
        """The estimate of ``f``, (n, states)."""

    def linearise(self, x: Array, t: Array, u: Array) -> tuple[Array, Array]:
        """``f`` and its Jacobian ``df_i/dx_j``, (n, states, states)."""

    def covariance(self, x: Array, t: Array, u: Array) -> Array:
        """Posterior covariance of ``f``, (n, states, states)."""

    def draw(self, n_paths: int, seed: int) -> PathFunction:
        """From the posterior."""


class Diffusion(Protocol):
    def __call__(self, x: Array, t: Array, u: Array) -> Array:
        """``G Gᵀ``, (n, states, states)."""

    def with_slack(self, x: Array, t: Array, u: Array) -> Array:
        """The same for smoothing, which needs some diffusion even in an ODE."""

    def draw(self, n_paths: int, seed: int) -> Kick:
        """From the posterior: the integrator's ``kick``."""


class Equations(NamedTuple):
    """One equation for each path: the integrator's `Field`."""

    drift: PathFunction
    kick: Kick


@dataclass(frozen=True)
class Events:
    """What each kind of event does to the state, just after its row is observed."""

    added: Array  # (kinds, states), for each unit of the event
    cleared: Array  # (kinds, states) flags of the states that it first sets to zero

    def effect(self, events: Array) -> tuple[Array, Array]:
        """The factor on the states and what is then added, for events shaped (..., kinds)."""
        return ~((events != 0) @ self.cleared), events @ self.added

    @classmethod
    def adding(cls, added: Array) -> Events:
        return cls(added, np.zeros(added.shape, bool))


DriftT = TypeVar("DriftT", bound=Drift, covariant=True)
DiffusionT = TypeVar("DiffusionT", bound=Diffusion, covariant=True)


@dataclass(frozen=True)
class StateSpace(Generic[DriftT, DiffusionT]):
    layout: Layout
    drift: DriftT
    diffusion: DiffusionT
    observation: Observation
    start: Start
    jumps: Tail | None = None  # the heavy tail of the steps
    events: Events | None = None
    max_step: float = 0.25  # the longest step of the integrator that resolves the drift
    corrector: bool = True  # whether a step averages the drift at its ends, or is Euler's

    @property
    def n_event_kinds(self) -> int:
        return 0 if self.events is None else len(self.events.added)

    def impulses(self, steps: Steps) -> tuple[Array, Array] | None:
        """What the integrator is to do at the events among these steps."""
        return (
            None
            if self.events is None or steps.events is None
            else self.events.effect(steps.events)
        )

    def draw(self, n_paths: int, seed: int) -> Equations:
        return Equations(self.drift.draw(n_paths, seed), self.diffusion.draw(n_paths, seed))
