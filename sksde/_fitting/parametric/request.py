"""What the user asked of a known equation, in the user's units."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..._model.families import Family
from ..._model.known.parameters import Parameters
from ..._model.statespace import Events
from ..._numerics.angles import Angles
from ..._numerics.arrays import Array


@dataclass(frozen=True)
class Request:
    equation: Callable[..., Any]
    parameters: Parameters
    names: tuple[str, ...] | None  # of the parameters, if they have any
    has_controls: bool  # whether the functions take them, even if they have no columns
    labels: Sequence[Hashable]  # of the states
    shown: Array | None  # the state that each column shows, unless a function gives the columns
    known_std: Array  # of each column's noise; NaN where it is to be estimated
    diffusion_type: str  # "none" with a function
    diffusion_function: Callable[..., Any] | None = None
    observation_function: Callable[..., Any] | None = None
    initial_state: Any = None
    guess: Array | float = np.nan  # a rough first value of each state, or NaN
    limits: Array | None = None  # (2, states)
    events: Events | None = None
    random: Array = field(default_factory=lambda: np.empty(0, int))  # among the parameters
    families: dict[int, Family] = field(default_factory=dict)
    angles: Angles = field(default_factory=Angles)  # among the columns
    robust: Array | bool = False  # which columns' noise has a heavy tail
    jumps: bool = False  # whether the steps of a stochastic equation have one
