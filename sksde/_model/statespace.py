"""The model, in standard units and in Itô's sense:

    dx = f(x, t, u) dt + G(x, t, u) dW + jumps + events,        y ~ Family(h(x, t, u)).

Throughout, ``x`` is (n, states), ``t`` is (n,) and ``u`` is (n, controls). A part's ``draw`` gives
one function for each path, of ``x`` shaped (paths, n, states). All parts get the same ``seed``, so
that those which share parameters can draw the same ones.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from .._numerics.arrays import Array
from .._numerics.integrator import Leap as Leap
from .._numerics.integrator import Steps
from .layout import Layout
from .observation import Observation, PathFunction
from .resolution import Resolution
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


class Flow(NamedTuple):
    """Where the drift alone takes each of several states."""

    ends: Array  # (n, states)
    jacobian: Array  # (n, states, states) in the states that they started at
    lost: Array  # (n,) which could not be followed


class Flowing(Drift, Protocol):
    """A drift that can be followed accurately over any length of time, however stiff it is."""

    def carry(self, x: Array, t: Array, lengths: Array, u: Array) -> Array:
        """Roughly where the flow takes ``x``; NaN if it cannot be followed."""

    def flows(
        self, drifts: Sequence[Any], starts: Array, t: Array, lengths: Array, u: Array
    ) -> list[Flow]:
        """Of drifts like this one, each from its own ``starts``. Their differences are smooth."""

    def draw_leap(self, n_paths: int, seed: int, kick: Kick | None) -> Leap:
        """From the posterior: the integrator's ``leap``."""


class ParameterPosterior(Protocol):
    """That of the parameters on which inferred states depend."""

    @property
    def root(self) -> Array:
        """Of their covariance."""

    def offsets(self, n_paths: int, seed: int) -> Array:
        """How far the parts' draws are from the estimate, (paths, parameters)."""

    def nudged(self, model: Any) -> tuple[list[StateSpace], Array]:
        """The model with each parameter changed a little, and those changes."""


class Diffusion(Protocol):
    @property
    def varies(self) -> bool:
        """Whether it may depend on the states."""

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
    multistep: bool = False  # whether the steps are short enough to share their slopes
    shoots: bool = False  # whether links and steps follow the flow of a `Flowing` drift instead
    stochastic: bool = True  # if it shoots: whether there is any diffusion
    scatters: bool = False  # whether random effects may enter the diffusion
    max_gap: float = 100.0  # the equation is not followed across a longer one
    tolerance: float = 0.03  # a move of the states that leaves their linearisation good
    resolution: Resolution | None = None  # the scale of that move and of any slack, if not 1
    bounds: Array | None = None  # (2, states) which the states never pass
    floors: Array | None = None  # (states,) which simulated paths do not pass either
    parameter_posterior: ParameterPosterior | None = None

    @property
    def n_event_kinds(self) -> int:
        return 0 if self.events is None else len(self.events.added)

    def hold(self, x: Array) -> Array:
        """The nearest states within the bounds."""
        return x if self.bounds is None else x.clip(*self.bounds)

    def impulses(self, steps: Steps) -> tuple[Array, Array] | None:
        """What the integrator is to do at the events among these steps."""
        return (
            None
            if self.events is None or steps.events is None
            else self.events.effect(steps.events)
        )

    def draw(self, n_paths: int, seed: int) -> Equations:
        return Equations(self.drift.draw(n_paths, seed), self.diffusion.draw(n_paths, seed))
